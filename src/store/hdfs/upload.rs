//! Writes one new file to the DataNodes, with little of it in memory.

use std::io;
use std::sync::Arc;

use bytes::Bytes;
use hdfs_native::WriteOptions;
use hdfs_native::file::FileWriter;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::cluster::Cluster;
use crate::memory::{KIB, MIB};

/// How much may be sent and not yet stored. The client's writer by itself would queue 13 MiB.
pub(super) const IN_FLIGHT: usize = 3 * MIB;
/// The most that is sent at once. All of it is kept until its last byte is stored.
pub(super) const PIECE: usize = 256 * KIB;

/// A part of some memory, which is free again once the DataNodes have all that was sent with it.
pub(super) type Share = Arc<OwnedSemaphorePermit>;

pub(super) struct Upload {
    cluster: Arc<Cluster>,
    writer: FileWriter,
    room: Arc<Semaphore>,
}

/// The writer drops it when it is stored.
struct Piece {
    bytes: Vec<u8>,
    _room: Option<OwnedSemaphorePermit>,
    _share: Option<Share>,
}

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Upload {
    /// Makes no folders, which would bring back a staging folder that a signal has removed.
    pub(super) async fn create(cluster: &Arc<Cluster>, path: &str, mode: u32) -> io::Result<Self> {
        let options = WriteOptions::default().permission(mode);
        let created = cluster.client.create(path, options.create_parent(false));
        Ok(Self {
            cluster: Arc::clone(cluster),
            writer: cluster.call(created).await?,
            room: Arc::new(Semaphore::new(IN_FLIGHT)),
        })
    }

    /// Appends up to a [`PIECE`]. After a failure the upload must be dropped.
    pub(super) async fn send(&mut self, bytes: Vec<u8>, share: Option<Share>) -> io::Result<()> {
        let room = Arc::clone(&self.room).acquire_many_owned(bytes.len() as u32);
        // The writer turns from a failed DataNode only when it is given more.
        let room = tokio::time::timeout(self.cluster.silence_limit, room).await;
        let piece = Bytes::from_owner(Piece {
            bytes,
            _room: room.ok().and_then(Result::ok),
            _share: share,
        });
        let sent = self.cluster.send(self.writer.write_bytes(piece)).await;
        sent.map(drop)
    }

    pub(super) async fn close(&mut self) -> io::Result<()> {
        self.cluster.send(self.writer.close()).await
    }
}
