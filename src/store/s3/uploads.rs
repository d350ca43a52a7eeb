//! One output's multipart uploads, which nobody sees until they are completed.
//!
//! Every upload that has begun is known here until it is completed, and is aborted otherwise.

use std::collections::HashMap;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use http::Method;
use jiff::Timestamp;
use tokio::sync::{RwLock, Semaphore};
use tokio::time::timeout;

use super::client::{Body, Client, Request, header};
use super::objects::{decoded, unless_absent};
use super::xml;
use crate::cancel::{Cancel, CleanupGuard, lock};
use crate::memory::MIB;
use crate::store::remote::block_on;

/// How many requests with little or no body are made at once.
pub(super) const REQUESTS_AT_ONCE: usize = 32;
/// How many parts are sent at once. Each connection holds up to 600 KiB.
pub(super) const PARTS_AT_ONCE: usize = 8;
const FIRST_PART: u64 = 8 * MIB as u64;
const LARGEST_PART: u64 = 5 << 30;
const MOST_PARTS: usize = 10_000;
/// Parts double in size after every so many.
const PARTS_OF_A_SIZE: usize = 500;
/// A failed job waits no longer than this for a server that has stopped answering.
const CLEANING: Duration = Duration::from_secs(10);
/// Names the output that an object was written by.
const WRITER: &str = "x-amz-meta-kway-writer";

/// The size of the part at `index`, unless it is the last. Together they hold 28 TiB.
pub(super) fn part_size(index: usize) -> io::Result<u64> {
    match index {
        ..MOST_PARTS => Ok(LARGEST_PART.min(FIRST_PART << (index / PARTS_OF_A_SIZE))),
        _ => Err(io::Error::other("it is too large for one S3 object")),
    }
}

pub(super) struct Uploads {
    pub(super) client: Arc<Client>,
    writer: String,
    /// By their keys.
    pending: Mutex<HashMap<String, Upload>>,
    /// Whether uploads may begin. It is held to read while one does, so none escapes an abort.
    is_open: RwLock<bool>,
    large_parts: Semaphore,
}

#[derive(Clone)]
struct Upload {
    id: String,
    /// The ETags of the parts, in order.
    parts: Vec<String>,
}

/// Aborts what is pending when it is dropped, or when the job is abandoned.
pub(super) struct Aborter {
    uploads: Arc<Uploads>,
    _cleanup: CleanupGuard,
}

impl Drop for Aborter {
    fn drop(&mut self) {
        self.uploads.abort_all();
    }
}

impl Uploads {
    pub(super) fn new(client: Arc<Client>, cancel: &Cancel) -> (Arc<Self>, Aborter) {
        let uploads = Arc::new(Self {
            client,
            writer: format!("{:016x}", RandomState::new().hash_one(())),
            pending: Mutex::default(),
            is_open: RwLock::new(true),
            large_parts: Semaphore::new(PARTS_AT_ONCE),
        });
        let abandoned = Arc::clone(&uploads);
        let aborter = Aborter {
            uploads: Arc::clone(&uploads),
            _cleanup: cancel.on_abandon(move || abandoned.abort_all()),
        };
        (uploads, aborter)
    }

    pub(super) async fn begin(self: &Arc<Self>, key: &str) -> io::Result<()> {
        let (uploads, key) = (Arc::clone(self), key.to_owned());
        // In a task of its own, which notes the upload even if the caller has stopped waiting.
        tokio::spawn(async move { uploads.begin_and_note(key).await }).await?
    }

    async fn begin_and_note(&self, key: String) -> io::Result<()> {
        let is_open = self.is_open.read().await;
        if !*is_open {
            return Err(given_up());
        }
        let started = Timestamp::now();
        let request = Request::new(Method::POST, &key)
            .query("uploads", "")
            .header(WRITER, &self.writer);
        let id = self.client.send(&request).await.and_then(|answer| {
            xml::read(&answer.body, "InitiateMultipartUploadResult", |it| {
                Ok(xml::text(it, "UploadId").to_owned())
            })
        });
        if let Ok(id) = &id {
            lock(&self.pending).insert(
                key.clone(),
                Upload {
                    id: id.clone(),
                    parts: Vec::new(),
                },
            );
        }
        if request.is_in_doubt() {
            let _ = timeout(
                CLEANING,
                self.abort_strays(&key, started, id.as_deref().ok()),
            )
            .await;
        }
        id.map(drop)
    }

    /// Aborts the uploads to `key` that were begun `since` then by requests whose answers were lost.
    async fn abort_strays(
        &self,
        key: &str,
        since: Timestamp,
        kept: Option<&str>,
    ) -> io::Result<()> {
        let request = Request::new(Method::GET, "")
            .query("uploads", "")
            .query("encoding-type", "url")
            .query("prefix", key);
        let strays = xml::read(
            &self.client.send(&request).await?.body,
            "ListMultipartUploadsResult",
            |page| {
                let is_stray = |upload: &_| {
                    let began = xml::text(*upload, "Initiated").parse::<Timestamp>();
                    decoded(page, xml::text(*upload, "Key")).is_some_and(|it| it == key)
                        && began.is_ok_and(|it| it.as_second() + 1 >= since.as_second())
                        && Some(xml::text(*upload, "UploadId")) != kept
                };
                let strays = xml::children(page, "Upload").filter(is_stray);
                Ok(strays
                    .map(|it| xml::text(it, "UploadId").to_owned())
                    .collect::<Vec<_>>())
            },
        )?;
        for id in strays {
            self.abort(key, &id).await?;
        }
        Ok(())
    }

    /// Sends a range of a file as the part at `index`.
    pub(super) async fn send_part(
        &self,
        key: &str,
        index: usize,
        file: Arc<File>,
        range: Range<u64>,
    ) -> io::Result<()> {
        let _permit = match range.end - range.start > MIB as u64 / 8 {
            true => self.large_parts.acquire().await.ok(),
            false => None,
        };
        let id = lock(&self.pending)
            .get(key)
            .map(|it| it.id.clone())
            .ok_or_else(given_up)?;
        let number = (index + 1).to_string();
        let request = Request::new(Method::PUT, key)
            .query("partNumber", &number)
            .query("uploadId", &id);
        let answer = self
            .client
            .send(&request.body(Body::File(file, range)))
            .await?;
        let mut pending = lock(&self.pending);
        let parts = &mut pending.get_mut(key).ok_or_else(given_up)?.parts;
        parts.resize(parts.len().max(index + 1), String::new());
        parts[index] = header(answer.response.headers(), "etag").into();
        Ok(())
    }

    /// Makes an object of `len` bytes visible. An empty one needs no upload.
    pub(super) async fn complete(&self, key: &str, len: u64) -> io::Result<()> {
        if len == 0 {
            return self.client.put_empty(key).await;
        }
        let upload = lock(&self.pending).get(key).cloned().ok_or_else(given_up)?;
        let parts = upload.parts.iter().zip(1..).map(|(etag, number)| {
            let etag = etag.replace('&', "&amp;").replace('<', "&lt;");
            format!("<Part><PartNumber>{number}</PartNumber><ETag>{etag}</ETag></Part>")
        });
        let body = format!(
            "<CompleteMultipartUpload>{}</CompleteMultipartUpload>",
            String::from_iter(parts)
        );
        let request = Request::new(Method::POST, key)
            .query("uploadId", &upload.id)
            .header("content-type", "application/xml")
            .body(Body::Bytes(body.into()));
        let sent = self.client.send(&request).await;
        let confirmed =
            sent.and_then(|it| xml::read(&it.body, "CompleteMultipartUploadResult", |_| Ok(())));
        if let Err(cause) = confirmed {
            // An attempt may have worked, and its answer been lost.
            let headers = self.client.headers(key).await;
            if !headers.is_ok_and(|it| header(&it, WRITER) == self.writer) {
                return Err(cause);
            }
        }
        lock(&self.pending).remove(key);
        Ok(())
    }

    async fn abort(&self, key: &str, id: &str) -> io::Result<()> {
        unless_absent(
            self.client
                .send(&Request::new(Method::DELETE, key).query("uploadId", id))
                .await,
        )
    }

    /// Does what it can: the job has failed already.
    fn abort_all(&self) {
        let _ = block_on(async {
            // Held to the end, so that a signal's thread does not end the process while another aborts.
            let mut is_open = timeout(CLEANING, self.is_open.write()).await;
            is_open.iter_mut().for_each(|it| **it = false);
            let pending: Vec<_> = lock(&self.pending)
                .iter()
                .map(|(key, it)| (key.clone(), it.id.clone()))
                .collect();
            let aborts = stream::iter(pending).map(async |(key, id)| {
                self.abort(&key, &id)
                    .await
                    .map(|()| lock(&self.pending).remove(&key))
            });
            let (mut aborts, mut last_success) =
                (aborts.buffer_unordered(REQUESTS_AT_ONCE), Instant::now());
            while let Some(aborted) = timeout(
                CLEANING.saturating_sub(last_success.elapsed()),
                aborts.next(),
            )
            .await?
            {
                if aborted.is_ok() {
                    last_success = Instant::now();
                }
            }
            Ok(())
        });
    }
}

fn given_up() -> io::Error {
    io::Error::other("the upload has been given up")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_of_legal_sizes_and_hold_a_huge_object() {
        let sizes: Vec<_> = (0..).map_while(|index| part_size(index).ok()).collect();
        assert_eq!(sizes.len(), 10_000);
        assert!(sizes.iter().all(|size| (5 << 20..=5 << 30).contains(size)));
        assert_eq!(sizes.iter().sum::<u64>() >> 40, 28);
    }
}
