//! An output folder. Its files are not written in order, so it is made on the local disk and then sent.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::Semaphore;

use super::cluster::Cluster;
use super::staging::{Staging, discard, refuse_colons, rename, uninterrupted};
use super::upload::{IN_FLIGHT, PIECE, Upload};
use crate::cancel::Cancel;
use crate::error::printable;
use crate::memory::KIB;
use crate::platform;
use crate::store::remote::{Spool, block_on};
use crate::store::{Handle, NewOutput, Staged};

/// How many files are under way at once. Closing one often sleeps half a second, until the
/// NameNode has heard of its last block.
const UPLOADS: usize = 128;
/// What the connection and the queues of even the smallest file take.
const LEAST_MEMORY: usize = 64 * KIB;

pub(super) struct StagedFolder {
    spool: Spool,
    staging: Staging,
    cancel: Cancel,
}

impl StagedFolder {
    pub(super) fn new(
        cluster: Arc<Cluster>,
        target: String,
        output: &NewOutput<'_>,
    ) -> io::Result<Self> {
        let staging = Staging::beside(Arc::clone(&cluster), target, output.cancel)?;
        // Made now, so that a job that may not write there fails before its work.
        let made = (cluster.client).mkdirs(&staging.hidden, staging.mode(0o777), false);
        uninterrupted(output.cancel, cluster.call(made))?;
        // Before it is filled, so that its files inherit what they would have in the old one.
        block_on(staging.copy_access())?;
        Ok(Self {
            spool: Spool::new(output)?,
            staging,
            cancel: output.cancel.clone(),
        })
    }

    async fn make_folders(&self, files: &[(String, u64)]) -> io::Result<()> {
        let Staging {
            cluster, hidden, ..
        } = &self.staging;
        let mut folders = BTreeSet::new();
        for (name, _) in files {
            folders.extend(name.match_indices('/').map(|(end, _)| &name[..end]));
        }
        // In name order, each comes after the one that holds it.
        for folder in folders {
            self.cancel.check().map_err(io::Error::other)?;
            let path = format!("{hidden}/{folder}");
            (cluster.call(cluster.client.mkdirs(&path, 0o777, false))).await?;
        }
        Ok(())
    }

    async fn upload(&self, name: &str, len: u64, memory: &Arc<Semaphore>) -> io::Result<()> {
        let share = len.clamp(LEAST_MEMORY as u64, IN_FLIGHT as u64) as u32;
        let share = Arc::clone(memory).acquire_many_owned(share).await;
        let share = Arc::new(share.map_err(io::Error::other)?);
        self.cancel.check().map_err(io::Error::other)?;
        let mut local = fs::File::open(self.spool.path().join(name))?;
        let path = format!("{}/{name}", self.staging.hidden);
        let mut upload = Upload::create(&self.staging.cluster, &path, 0o666).await?;
        for offset in (0..len).step_by(PIECE) {
            self.cancel.check().map_err(io::Error::other)?;
            let mut piece = vec![0; (len - offset).min(PIECE as u64) as usize];
            local.read_exact(&mut piece)?;
            upload.send(piece, Some(Arc::clone(&share))).await?;
        }
        // The next file need not wait for all of the closing.
        drop((share, local));
        upload.close().await
    }

    /// HDFS cannot rename over a folder that has files, so that one first steps aside. It stays
    /// out of the staging folder, which a failure removes.
    async fn exchange(&self) -> io::Result<String> {
        let Staging {
            cluster,
            hidden,
            target,
            ..
        } = &self.staging;
        let aside = format!("{hidden}.old");
        let moved = rename(cluster, target, &aside, false).await;
        let published = match moved {
            Ok(()) => self.staging.publish(false).await,
            Err(cause) if cause.kind() == ErrorKind::NotFound => self.staging.publish(false).await,
            Err(cause) => Err(cause),
        };
        let Err(cause) = published else {
            return Ok(aside);
        };
        match rename(cluster, &aside, target, false).await {
            Err(again) if again.kind() != ErrorKind::NotFound => {
                let aside = printable(aside.as_bytes());
                let reason = format!("{cause}; the old folder may have been left as '{aside}'");
                Err(io::Error::new(cause.kind(), reason))
            }
            _ => Err(cause),
        }
    }
}

impl Staged for StagedFolder {
    fn open(&self, name: &Path) -> io::Result<Box<dyn Handle>> {
        refuse_colons(&name.to_string_lossy())?;
        self.spool.open(name)
    }

    fn local_folder(&self) -> &Path {
        self.spool.path()
    }

    fn sync(&self) -> io::Result<()> {
        let files = self.spool.files()?;
        let memory = Arc::new(Semaphore::new(IN_FLIGHT));
        let uploads = stream::iter(&files).map(|(name, len)| self.upload(name, *len, &memory));
        // Each has a socket and a local file open.
        let at_once = UPLOADS.min(platform::descriptor_limit() / 8).max(1);
        block_on(async {
            self.make_folders(&files).await?;
            uploads.buffer_unordered(at_once).try_collect().await
        })
    }

    fn commit(&self, replaces: bool) -> io::Result<()> {
        if !replaces {
            return block_on(self.staging.publish(false));
        }
        let old = block_on(self.exchange())?;
        discard(&self.staging.cluster, &old);
        Ok(())
    }
}
