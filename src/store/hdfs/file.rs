//! An output file, which goes to the DataNodes as it is written.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::cluster::Cluster;
use super::staging::{Staging, uninterrupted};
use super::upload::{PIECE, Upload};
use crate::cancel::lock;
use crate::store::remote::block_on;
use crate::store::{FileKind, Handle, Identity, NewOutput, Staged, Status};

pub(super) struct StagedFile {
    writer: Writer,
    staging: Staging,
    spare_folder: Box<Path>,
}

#[derive(Clone)]
struct Writer {
    /// Emptied by a failure.
    file: Arc<Mutex<Option<Upload>>>,
    len: Arc<AtomicU64>,
}

impl StagedFile {
    pub(super) fn new(
        cluster: Arc<Cluster>,
        target: String,
        output: &NewOutput<'_>,
    ) -> io::Result<Self> {
        let staging = Staging::beside(Arc::clone(&cluster), target, output.cancel)?;
        if staging.old.as_ref().is_some_and(|old| old.isdir) {
            return Err(ErrorKind::IsADirectory.into());
        }
        let created = Upload::create(&cluster, &staging.hidden, staging.mode(0o666));
        let file = uninterrupted(output.cancel, created)?;
        Ok(Self {
            writer: Writer {
                file: Arc::new(Mutex::new(Some(file))),
                len: Arc::default(),
            },
            staging,
            spare_folder: output.spare_folder.into(),
        })
    }
}

impl Staged for StagedFile {
    fn open(&self, _: &Path) -> io::Result<Box<dyn Handle>> {
        Ok(Box::new(self.writer.clone()))
    }

    fn local_folder(&self) -> &Path {
        &self.spare_folder
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }

    fn commit(&self, _: bool) -> io::Result<()> {
        block_on(async {
            self.staging.copy_access().await?;
            self.staging.publish(true).await
        })
    }
}

fn only_appends() -> io::Error {
    let reason = "a file on HDFS can only be written from start to end";
    io::Error::new(ErrorKind::Unsupported, reason)
}

impl Writer {
    fn with_file(&self, step: impl AsyncFnOnce(&mut Upload) -> io::Result<()>) -> io::Result<()> {
        let mut slot = lock(&self.file);
        let mut file = (slot.take()).ok_or_else(|| io::Error::other("an earlier write failed"))?;
        block_on(step(&mut file))?;
        *slot = Some(file);
        Ok(())
    }
}

impl Handle for Writer {
    fn status(&self) -> io::Result<Status> {
        Ok(Status {
            kind: FileKind::File,
            identity: Identity {
                len: self.len.load(Relaxed),
                ..Identity::default()
            },
        })
    }

    fn read(&self, _: &mut [u8]) -> io::Result<usize> {
        Err(only_appends())
    }

    fn read_at(&self, _: &mut [u8], _: u64) -> io::Result<()> {
        Err(only_appends())
    }

    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        self.with_file(async |file| {
            for piece in bytes.chunks(PIECE) {
                file.send(piece.into(), None).await?;
                self.len.fetch_add(piece.len() as u64, Relaxed);
            }
            Ok(())
        })
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        match offset == self.len.load(Relaxed) {
            true => self.write(bytes),
            false => Err(only_appends()),
        }
    }

    fn close(self: Box<Self>) -> io::Result<()> {
        self.with_file(async |file| file.close().await)
    }

    fn local(&self) -> Option<&fs::File> {
        None
    }
}
