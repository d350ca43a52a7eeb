//! The requests that look at, read, list and delete objects.

use std::io;
use std::ops::Range;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use http::{HeaderMap, Method, StatusCode};
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use roxmltree::Node;
use twox_hash::XxHash3_128;

use super::client::{Client, Request, header};
use super::connection::reason;
use super::xml;
use crate::store::remote::changed;
use crate::store::{FileKind, Identity, Status};

/// Which keys to list.
pub(super) struct Keys<'a> {
    pub(super) prefix: &'a str,
    /// Whether those with a further slash are wanted one by one, and not as folders.
    pub(super) is_deep: bool,
}

impl Client {
    /// A folder is only a prefix that some keys share.
    pub(super) fn folder_status(&self, key: &str) -> Status {
        let identity = Identity {
            inode: hash(&format!("{}/{key}", self.bucket)),
            ..Identity::default()
        };
        Status {
            kind: FileKind::Folder,
            identity,
        }
    }

    /// Each version of an object counts as another file, as if its ETag were its device.
    fn object_status(&self, key: &str, etag: &str, len: u64, time: Option<Timestamp>) -> Status {
        // A listing may have fractions of a second, which a header lacks.
        let modified = time.map_or(0, |it| it.as_second().saturating_mul(1_000_000_000));
        let identity = Identity {
            device: version(etag),
            len,
            modified,
            changed: modified,
            ..self.folder_status(key).identity
        };
        Status {
            kind: FileKind::File,
            identity,
        }
    }

    pub(super) async fn headers(&self, key: &str) -> io::Result<HeaderMap> {
        Ok(self
            .send(&Request::new(Method::HEAD, key))
            .await?
            .response
            .headers()
            .clone())
    }

    pub(super) async fn status(&self, key: &str) -> io::Result<Status> {
        let headers = self.headers(key).await?;
        let len = header(&headers, "content-length")
            .parse()
            .map_err(|_| xml::malformed())?;
        let time = jiff::fmt::rfc2822::parse(header(&headers, "last-modified"));
        Ok(self.object_status(
            key,
            header(&headers, "etag"),
            len,
            time.ok().map(|it| it.timestamp()),
        ))
    }

    /// A range of the object that has this `identity`, and of no other version.
    pub(super) async fn read(
        &self,
        key: &str,
        identity: Identity,
        range: Range<u64>,
    ) -> io::Result<BoxStream<'static, io::Result<Bytes>>> {
        let wanted = format!("{}-{}", range.start, range.end - 1);
        let asked = format!("bytes={wanted}");
        let request = Request::new(Method::GET, key)
            .header("range", &asked)
            .streamed();
        let response = match self.send(&request).await {
            Ok(answer) => answer.response,
            Err(cause) => {
                return Err(match cause.kind() {
                    io::ErrorKind::NotFound => io::Error::other("it was deleted while the job ran"),
                    io::ErrorKind::InvalidInput => changed(),
                    _ => cause,
                });
            }
        };
        if version(header(response.headers(), "etag")) != identity.device {
            return Err(changed());
        }
        let is_as_asked = match response.status() {
            StatusCode::PARTIAL_CONTENT => {
                header(response.headers(), "content-range")
                    == format!("bytes {wanted}/{}", identity.len)
            }
            _ => range == (0..identity.len),
        };
        if !is_as_asked {
            return Err(io::Error::other(
                "the server did not send the range that was asked for",
            ));
        }
        Ok(response
            .bytes_stream()
            .map_err(|cause| io::Error::other(reason(cause)))
            .boxed())
    }

    /// Shows `take` each key and each folder, in any order. A folder's key ends with its slash.
    pub(super) async fn list(
        &self,
        keys: &Keys<'_>,
        mut take: impl FnMut(&str, Status) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut token = None;
        loop {
            token = self
                .list_page(keys, "1000", token.as_deref(), &mut take)
                .await?;
            if token.is_none() {
                return Ok(());
            }
        }
    }

    /// The first key or folder that starts with `prefix`.
    pub(super) async fn first(&self, prefix: &str) -> io::Result<Option<String>> {
        let (keys, mut first, mut token) = (
            Keys {
                prefix,
                is_deep: false,
            },
            None,
            None,
        );
        loop {
            let mut take = |key: &str, _| {
                first.get_or_insert_with(|| key.to_owned());
                Ok(())
            };
            token = self
                .list_page(&keys, "1", token.as_deref(), &mut take)
                .await?;
            // A page may be empty and not be the last.
            if first.is_some() || token.is_none() {
                return Ok(first);
            }
        }
    }

    /// Returns the token of the next page, if there is one.
    async fn list_page(
        &self,
        keys: &Keys<'_>,
        most: &str,
        token: Option<&str>,
        take: &mut impl FnMut(&str, Status) -> io::Result<()>,
    ) -> io::Result<Option<String>> {
        let mut request = Request::new(Method::GET, "")
            .query("list-type", "2")
            .query("encoding-type", "url")
            .query("max-keys", most)
            .query("prefix", keys.prefix);
        if !keys.is_deep {
            request = request.query("delimiter", "/");
        }
        if let Some(token) = token {
            request = request.query("continuation-token", token);
        }
        xml::read(
            &self.send(&request).await?.body,
            "ListBucketResult",
            |page| {
                // Whoever deletes what is listed must be able to rely on the prefix.
                let key_of = |node, name| {
                    decoded(page, xml::text(node, name)).filter(|it| it.starts_with(keys.prefix))
                };
                for object in xml::children(page, "Contents") {
                    let key = key_of(object, "Key").ok_or_else(xml::malformed)?;
                    let len = xml::text(object, "Size")
                        .parse()
                        .map_err(|_| xml::malformed())?;
                    let time = xml::text(object, "LastModified").parse().ok();
                    take(
                        &key,
                        self.object_status(&key, xml::text(object, "ETag"), len, time),
                    )?;
                }
                for folder in xml::children(page, "CommonPrefixes") {
                    let key = key_of(folder, "Prefix")
                        .filter(|it| it.ends_with('/'))
                        .ok_or_else(xml::malformed)?;
                    // Some servers name the folder itself.
                    if key != keys.prefix {
                        take(&key, self.folder_status(&key))?;
                    }
                }
                match (
                    xml::text(page, "IsTruncated"),
                    xml::text(page, "NextContinuationToken"),
                ) {
                    ("false" | "", "") | ("false", _) => Ok(None),
                    (_, next) if !next.is_empty() && Some(next) != token => Ok(Some(next.into())),
                    _ => Err(io::Error::other("the server cut its listing short")),
                }
            },
        )
    }

    pub(super) async fn put_empty(&self, key: &str) -> io::Result<()> {
        self.send(&Request::new(Method::PUT, key)).await.map(drop)
    }

    pub(super) async fn delete(&self, key: &str) -> io::Result<()> {
        unless_absent(self.send(&Request::new(Method::DELETE, key)).await)
    }
}

/// For a request that removes something.
pub(super) fn unless_absent<T>(outcome: io::Result<T>) -> io::Result<()> {
    match outcome {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause),
        _ => Ok(()),
    }
}

/// A key in a `page`. It is encoded as a form is, by the servers that can: XML has no control characters.
pub(super) fn decoded(page: Node<'_, '_>, key: &str) -> Option<String> {
    if xml::text(page, "EncodingType") != "url" {
        return Some(key.into());
    }
    Some(
        percent_decode_str(&key.replace('+', " "))
            .decode_utf8()
            .ok()?
            .into(),
    )
}

/// Servers quote an ETag in some places and not in others.
fn version(etag: &str) -> u64 {
    hash(etag.trim_start_matches("W/").trim_matches('"'))
}

fn hash(text: &str) -> u64 {
    XxHash3_128::oneshot(text.as_bytes()) as u64
}
