//! Ranges of one file's bytes, checked against the identity that it was listed with.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt};
use hdfs_native::client::FileStatus;
use hdfs_native::file::FileReader;
use tokio::sync::Mutex;

use super::cluster::Cluster;
use super::failure::explain;
use crate::store::Identity;
use crate::store::remote::{Source, block_on, changed};

/// The blocks that are read stay those of the listed file. So the NameNode, which all of a cluster
/// shares, is asked about a change only this often, and before the last range.
const VERIFIED_FOR: Duration = Duration::from_millis(100);

pub(super) struct HdfsFile {
    cluster: Arc<Cluster>,
    path: String,
    identity: Identity,
    /// Knows where the blocks are, and when the file was last verified.
    reader: Mutex<Option<(FileReader, Instant)>>,
    /// A reader never goes back to a DataNode that failed it, so a retry needs a new one.
    has_failed: Arc<AtomicBool>,
}

impl HdfsFile {
    pub(super) fn new(cluster: Arc<Cluster>, path: String, identity: Identity) -> io::Result<Self> {
        let file = Self {
            cluster,
            path,
            identity,
            reader: Mutex::new(None),
            has_failed: Arc::default(),
        };
        if identity.len == 0 {
            // No range of it will be read, and it may only look empty.
            block_on(async { file.refuse_unfinished(&file.verify().await?).await })?;
        }
        Ok(file)
    }

    /// Fails unless the path still names the listed file.
    async fn verify(&self) -> io::Result<FileStatus> {
        match self.cluster.examine(&self.path).await {
            Ok(now) if self.cluster.status_of(&now).identity == self.identity => Ok(now),
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause),
            _ => Err(changed()),
        }
    }

    /// The length of a file that is open for writing leaves out its last block, which is charged
    /// in full to its quota. The client shows no other sign of it.
    async fn refuse_unfinished(&self, file: &FileStatus) -> io::Result<()> {
        let (len, block) = (file.length as u64, file.blocksize.unwrap_or(0));
        let copies = u64::from(file.replication.unwrap_or(0));
        // The parity of two erasure-coded blocks can be charged as much as a third.
        let is_ambiguous = copies <= 1 && len == 2 * block;
        if block == 0 || len % block != 0 || is_ambiguous {
            return Ok(());
        }
        let summary = self.cluster.client.get_content_summary(&self.path);
        let charged = self.cluster.call(summary).await?.space_consumed;
        match charged > 0 && charged == (len + block) * copies {
            true => Err(unfinished()),
            false => Ok(()),
        }
    }

    async fn open(&self) -> io::Result<FileReader> {
        let opened = self
            .cluster
            .call(self.cluster.client.read(&self.path))
            .await;
        // Afterwards, so that the blocks are known to be the listed file's.
        let file = self.verify().await?;
        let reader = opened?;
        if reader.file_length() != file.length {
            return Err(unfinished());
        }
        self.refuse_unfinished(&file).await?;
        Ok(reader)
    }

    async fn stream(&self, range: Range<u64>) -> io::Result<BoxStream<'static, io::Result<Bytes>>> {
        let mut slot = self.reader.lock().await;
        if self.has_failed.swap(false, Relaxed) {
            *slot = None;
        }
        let (reader, is_due) = match &mut *slot {
            Some((reader, verified)) => {
                let is_due = verified.elapsed() > VERIFIED_FOR || range.end == self.identity.len;
                if is_due {
                    *verified = Instant::now();
                }
                (&*reader, is_due)
            }
            slot => (&slot.insert((self.open().await?, Instant::now())).0, false),
        };
        let packets =
            reader.read_range_stream(range.start as usize, (range.end - range.start) as usize);
        drop(slot);
        if is_due {
            self.verify().await?;
        }
        let has_failed = Arc::clone(&self.has_failed);
        let packets = packets.map_err(move |error| {
            has_failed.store(true, Relaxed);
            explain(error, "a DataNode")
        });
        Ok(packets.boxed())
    }
}

impl Source for HdfsFile {
    fn read(
        &self,
        range: Range<u64>,
    ) -> BoxFuture<'_, io::Result<BoxStream<'static, io::Result<Bytes>>>> {
        self.stream(range).boxed()
    }
}

fn unfinished() -> io::Error {
    io::Error::other(
        "it is still being written, so its end cannot be read; leave it out, or if its writer \
         is gone, close it with `hdfs debug recoverLease -path PATH`",
    )
}
