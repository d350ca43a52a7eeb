//! An output folder, which is made on the local disk, uploaded out of sight, and then committed.
//!
//! S3 cannot rename, so the commit takes many requests. `_COMMITTING` is there for all of them,
//! and `_SUCCESS` for none at which the files are a mix of old and new.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use futures::{StreamExt, TryStreamExt, stream};

use super::client::{Client, refuse_dots};
use super::objects::Keys;
use super::uploads::{Aborter, PARTS_AT_ONCE, REQUESTS_AT_ONCE, Uploads, part_size};
use crate::cancel::Cancel;
use crate::error::printable;
use crate::platform;
use crate::store::remote::{Spool, block_on, unless_cancelled};
use crate::store::{COMMITTING, Handle, NewOutput, SUCCESS, Staged};

const LONGEST_KEY: usize = 1024;

pub(super) struct StagedFolder {
    spool: Spool,
    uploads: Arc<Uploads>,
    /// What all of its keys start with.
    prefix: String,
    cancel: Cancel,
    /// The names and lengths of the files but `_SUCCESS`, in order, once they are uploaded.
    uploaded: OnceLock<Vec<(String, u64)>>,
    _aborter: Aborter,
}

impl StagedFolder {
    pub(super) fn new(
        client: Arc<Client>,
        prefix: String,
        output: &NewOutput<'_>,
    ) -> io::Result<Self> {
        let (uploads, aborter) = Uploads::new(client, output.cancel);
        Ok(Self {
            spool: Spool::new(output)?,
            uploads,
            prefix,
            cancel: output.cancel.clone(),
            uploaded: OnceLock::new(),
            _aborter: aborter,
        })
    }

    fn key(&self, name: &str) -> String {
        [&self.prefix, name].concat()
    }

    async fn upload(&self, name: &str, len: u64) -> io::Result<()> {
        let (mut parts, mut start) = (Vec::new(), 0);
        while start < len {
            let end = len.min(start + part_size(parts.len())?);
            parts.push(std::mem::replace(&mut start, end)..end);
        }
        if parts.is_empty() {
            return Ok(());
        }
        let (key, file) = (
            self.key(name),
            Arc::new(File::open(self.spool.path().join(name))?),
        );
        self.uploads.begin(&key).await?;
        let parts = stream::iter(parts).enumerate().map(Ok);
        let send = |(index, range)| {
            self.uploads
                .send_part(&key, index, Arc::clone(&file), range)
        };
        parts.try_for_each_concurrent(PARTS_AT_ONCE, send).await
    }

    /// The keys in the folder that the new `files` will not replace.
    async fn stale_keys(&self, files: &[(String, u64)]) -> io::Result<Vec<String>> {
        let (keys, mut stale) = (
            Keys {
                prefix: &self.prefix,
                is_deep: true,
            },
            Vec::new(),
        );
        let listed = self.uploads.client.list(&keys, |key, _| {
            let name = &key[self.prefix.len()..];
            let is_new = files.binary_search_by_key(&name, |(name, _)| name).is_ok();
            if !is_new && !["", SUCCESS, COMMITTING].contains(&name) {
                refuse_dots(key)?;
                stale.push(key.to_owned());
            }
            Ok(())
        });
        listed.await.map(|()| stale)
    }

    async fn commit_marked(&self, files: &[(String, u64)], stale: &[String]) -> io::Result<()> {
        let client = &self.uploads.client;
        client.delete(&self.key(SUCCESS)).await?;
        for_each(files, async |(name, len)| {
            let completed = self.uploads.complete(&self.key(name), *len).await;
            completed.map_err(|cause| about(name, &cause))
        })
        .await?;
        for_each(stale, async |key| {
            client.delete(key).await.map_err(|cause| about(key, &cause))
        })
        .await?;
        client.put_empty(&self.key(SUCCESS)).await?;
        client.delete(&self.key(COMMITTING)).await
    }
}

impl Staged for StagedFolder {
    fn open(&self, name: &Path) -> io::Result<Box<dyn Handle>> {
        self.spool.open(name)
    }

    fn local_folder(&self) -> &Path {
        self.spool.path()
    }

    fn sync(&self) -> io::Result<()> {
        let mut files = self.spool.files()?;
        files.retain(|(name, _)| name != SUCCESS);
        for (name, _) in &files {
            // An empty file is made only by the commit, which is too late to find this out.
            if self.key(name).len() > LONGEST_KEY {
                return Err(about(
                    name,
                    &io::Error::other("its key would be too long for S3"),
                ));
            }
            if name.rsplit('/').next() == Some(COMMITTING) {
                return Err(about(
                    name,
                    &io::Error::other("that name marks an unfinished folder"),
                ));
            }
        }
        let uploading = for_each(&files, async |(name, len)| {
            self.upload(name, *len)
                .await
                .map_err(|cause| about(name, &cause))
        });
        block_on(unless_cancelled(&self.cancel, uploading))?;
        self.uploaded.get_or_init(|| files);
        Ok(())
    }

    fn commit(&self, replaces: bool) -> io::Result<()> {
        let files = self
            .uploaded
            .get()
            .expect("a folder is synced before its commit");
        block_on(async {
            // Before the new files are there, because MinIO lists no `a/b` once there is an `a`.
            let stale = match replaces {
                true => unless_cancelled(&self.cancel, self.stale_keys(files)).await?,
                false => Vec::new(),
            };
            self.uploads.client.put_empty(&self.key(COMMITTING)).await?;
            self.commit_marked(files, &stale).await.map_err(|cause| {
                io::Error::other(format!(
                    "{cause}; the folder has {COMMITTING}, and cannot be read until a job replaces it with --overwrite"
                ))
            })
        })
    }
}

/// Does several at once, and stops at the first failure. Each may hold a file and a connection.
async fn for_each<T>(items: &[T], work: impl AsyncFn(&T) -> io::Result<()>) -> io::Result<()> {
    let at_once = (platform::descriptor_limit() / 8).clamp(1, REQUESTS_AT_ONCE);
    stream::iter(items)
        .map(Ok)
        .try_for_each_concurrent(at_once, |item| work(item))
        .await
}

fn about(name: &str, cause: &io::Error) -> io::Error {
    io::Error::other(format!("'{}': {cause}", printable(name.as_bytes())))
}
