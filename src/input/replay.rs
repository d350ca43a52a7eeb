//! Keeps what a look has read of a pipe, so that the job can read the pipe from its start.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::cancel::lock;
use crate::error::Result;
use crate::memory::KIB;
use crate::store::{File, Stores};

/// More goes to a temporary file: a zip or a Parquet file is read to its end for its first record.
const IN_MEMORY: usize = 256 * KIB;

/// The pipes of an input that have been looked at.
#[derive(Clone, Default)]
pub(crate) struct Replays(Arc<Mutex<HashMap<PathBuf, Arc<Replay>>>>);

impl Replays {
    pub(super) fn of(&self, path: &Path) -> Option<Arc<Replay>> {
        lock(&self.0).get(path).cloned()
    }

    /// For its last reader.
    pub(super) fn take(&self, path: &Path) -> Option<Arc<Replay>> {
        lock(&self.0).remove(path)
    }

    pub(super) fn add(&self, path: &Path, pipe: &Arc<File>, stores: &Stores, spill_folder: &Path) {
        let replay = Replay {
            pipe: Arc::clone(pipe),
            stores: stores.clone(),
            spill_folder: spill_folder.into(),
            kept: Mutex::default(),
        };
        lock(&self.0).insert(path.into(), Arc::new(replay));
    }
}

pub(super) struct Replay {
    /// It stays open: a FIFO that lost its only reader would end its writer.
    pub(super) pipe: Arc<File>,
    stores: Stores,
    spill_folder: PathBuf,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    start: Vec<u8>,
    rest: Option<File>,
    len: u64,
    /// A terminal gives its end only once.
    has_ended: bool,
}

impl Replay {
    /// Reads from `offset` as the pipe once did, unless no look has come that far.
    pub(super) fn read(&self, buffer: &mut [u8], offset: u64) -> Option<io::Result<usize>> {
        let kept = lock(&self.kept);
        let in_memory = kept.start.len() as u64;
        let wanted = buffer.len() as u64;
        let room = |end: u64| (end - offset).min(wanted) as usize;
        if offset < in_memory {
            let len = room(in_memory);
            buffer[..len].copy_from_slice(&kept.start[offset as usize..][..len]);
            return Some(Ok(len));
        }
        let Some(rest) = kept.rest.as_ref().filter(|_| offset < kept.len) else {
            return kept.has_ended.then_some(Ok(0));
        };
        let len = room(kept.len);
        let read = rest.bare().read_at(&mut buffer[..len], offset - in_memory);
        Some(read.map(|()| len))
    }

    /// Adds what the pipe's next read gave.
    pub(super) fn keep(&self, bytes: &[u8]) -> Result<()> {
        let kept = &mut *lock(&self.kept);
        kept.has_ended = bytes.is_empty();
        if kept.rest.is_none() && kept.start.len() + bytes.len() > IN_MEMORY {
            kept.rest = Some(self.stores.create_temporary(&self.spill_folder)?);
        }
        match &kept.rest {
            Some(rest) => rest.write_at(bytes, kept.len - kept.start.len() as u64)?,
            None => kept.start.extend_from_slice(bytes),
        }
        kept.len += bytes.len() as u64;
        Ok(())
    }
}
