//! Outputs, which are made as `.NAME.kway-RANDOM` beside their place and renamed into it.

use std::collections::BTreeSet;
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use hdfs_native::WriteOptions;
use hdfs_native::client::FileStatus;
use hdfs_native::file::FileWriter;
use tokio::sync::Semaphore;

use super::cluster::Cluster;
use super::failure::NO_COLONS;
use crate::cancel::{Cancel, CleanupGuard, lock};
use crate::error::printable;
use crate::memory::{KIB, MIB};
use crate::store::remote::{Spool, block_on};
use crate::store::{FileKind, Handle, Identity, NewOutput, Staged, Status};

/// A writer queues up to 200 packets of 64 KiB.
pub(super) const WRITER_MEMORY: usize = 13 * MIB;
/// The most that a writer is handed at once. It keeps all of that until the last byte is stored.
const PIECE: usize = 256 * KIB;
/// A small file's time goes on waiting for the servers, so many are sent at once.
const UPLOADS: usize = 16;
/// A job that is ending does not wait longer than this to remove what it staged.
const CLEANUP_LIMIT: Duration = Duration::from_secs(10);

/// The hidden file or folder. Dropping it removes what was not renamed.
struct Staging {
    cluster: Arc<Cluster>,
    hidden: String,
    target: String,
    /// What was at `target` when the job began.
    old: Option<FileStatus>,
    is_renamed: AtomicBool,
    _cleanup: CleanupGuard,
}

impl Staging {
    /// Picks the name, and makes the folders above it.
    fn beside(cluster: Arc<Cluster>, target: String, cancel: &Cancel) -> io::Result<Self> {
        let Some((parent, name)) = target.rsplit_once('/').filter(|it| !it.1.is_empty()) else {
            return Err(io::Error::other("the root of HDFS cannot be replaced"));
        };
        refuse_colons(&target)?;
        let old = match block_on(cluster.examine(&target)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => None,
            found => Some(found?),
        };
        if old.is_none() && !parent.is_empty() {
            block_on(cluster.call(cluster.client.mkdirs(parent, 0o777, true)))?;
        }
        // Cut so that the longest legal name still leaves room.
        let name: String = name.chars().take(50).collect();
        let random = RandomState::new().hash_one(std::process::id());
        let hidden = format!("{parent}/.{name}.kway-{random:016x}");
        let abandoned = (Arc::clone(&cluster), hidden.clone());
        Ok(Self {
            _cleanup: cancel.on_abandon(move || discard(&abandoned.0, &abandoned.1)),
            cluster,
            hidden,
            target,
            old,
            is_renamed: false.into(),
        })
    }

    /// The permissions to make it with. What will replace something is private until then.
    fn mode(&self, usual: u32) -> u32 {
        match self.old {
            Some(_) => usual & 0o700,
            None => usual,
        }
    }

    /// Gives it the owner, the group and the permissions of what it replaces.
    async fn copy_access(&self) -> io::Result<()> {
        let (Some(old), cluster, new) = (&self.old, &*self.cluster, &*self.hidden) else {
            return Ok(());
        };
        let client = &cluster.client;
        // Only the superuser may give a file away, but anyone may keep a group that they are in.
        let _ = (cluster.call(client.set_owner(new, Some(&old.owner), None))).await;
        let regrouped = (cluster.call(client.set_owner(new, None, Some(&old.group)))).await;
        // A cluster that has access control lists turned off refuses the question.
        if let Ok(acl) = cluster.call(client.get_acl_status(&self.target)).await {
            cluster.call(client.remove_acl(new)).await?;
            if !acl.entries.is_empty() {
                (cluster.call(client.modify_acl_entries(new, acl.entries))).await?;
            }
        }
        let mut mode = u32::from(old.permission) & 0o1777;
        if regrouped.is_err() && cluster.examine(new).await?.group != old.group {
            // The members of this other group were among "others".
            mode &= !0o070 | (mode & 0o7) << 3;
        }
        cluster.call(client.set_permission(new, mode)).await
    }

    /// Moves it to its place, over a file or an empty folder if it `replaces` one.
    async fn publish(&self, replaces: bool) -> io::Result<()> {
        rename(&self.cluster, &self.hidden, &self.target, replaces).await?;
        self.is_renamed.store(true, Relaxed);
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if !self.is_renamed.load(Relaxed) {
            discard(&self.cluster, &self.hidden);
        }
    }
}

/// There is nobody to tell of a failure: the job has failed already, or is done.
fn discard(cluster: &Cluster, path: &str) {
    let delete = || cluster.call(cluster.client.delete(path, true));
    // The first try may meet the broken connection that failed the job.
    let twice = async { delete().await.is_ok() || delete().await.is_ok() };
    let _ = block_on(async { Ok(tokio::time::timeout(CLEANUP_LIMIT, twice).await) });
}

/// A rename whose answer was lost may have been made all the same.
async fn rename(cluster: &Cluster, from: &str, to: &str, replaces: bool) -> io::Result<()> {
    let renamed = cluster
        .call(cluster.client.rename(from, to, replaces))
        .await;
    let is_gone = |cause: io::Error| cause.kind() == ErrorKind::NotFound;
    match renamed {
        Err(cause)
            if cause.kind() != ErrorKind::NotFound
                && cluster.examine(from).await.is_err_and(is_gone) =>
        {
            cluster.examine(to).await.map(drop).or(Err(cause))
        }
        renamed => renamed,
    }
}

fn refuse_colons(path: &str) -> io::Result<()> {
    match path.contains(':') {
        true => Err(io::Error::new(ErrorKind::InvalidFilename, NO_COLONS)),
        false => Ok(()),
    }
}

/// Makes no folders, which would bring back a staging folder that a signal has removed.
async fn create(cluster: &Cluster, path: &str, mode: u32) -> io::Result<FileWriter> {
    let options = WriteOptions::default().permission(mode);
    (cluster.call(cluster.client.create(path, options.create_parent(false)))).await
}

/// Has a signal wait for `step`, so that it finds whatever that makes.
fn uninterrupted<T>(cancel: &Cancel, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let outcome = cancel.uninterrupted(|| Ok(block_on(step)));
    outcome.map_err(io::Error::other)?
}

/// A file that goes to the DataNodes as it is written.
pub(super) struct StagedFile {
    writer: Writer,
    staging: Staging,
    spare_folder: Box<Path>,
}

#[derive(Clone)]
struct Writer {
    cluster: Arc<Cluster>,
    /// Emptied by a failure, after which the client's writer must not be used.
    file: Arc<Mutex<Option<FileWriter>>>,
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
        let created = create(&cluster, &staging.hidden, staging.mode(0o666));
        let file = uninterrupted(output.cancel, created)?;
        Ok(Self {
            writer: Writer {
                cluster,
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
    fn with_file(
        &self,
        step: impl AsyncFnOnce(&mut FileWriter) -> io::Result<()>,
    ) -> io::Result<()> {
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
            for piece in bytes.chunks(PIECE).map(Bytes::copy_from_slice) {
                let len = self.cluster.send(file.write_bytes(piece)).await?;
                self.len.fetch_add(len as u64, Relaxed);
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
        self.with_file(async |file| self.cluster.send(file.close()).await)
    }

    fn local(&self) -> Option<&fs::File> {
        None
    }
}

/// A folder that is made on the local disk, as its files are not written in order, and then sent.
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

    async fn upload(&self, name: &str, len: u64, memory: &Semaphore) -> io::Result<()> {
        let held = len.min(WRITER_MEMORY as u64) as u32;
        let _held = memory.acquire_many(held).await.map_err(io::Error::other)?;
        let (cluster, path) = (&self.staging.cluster, &self.staging.hidden);
        let mut local = fs::File::open(self.spool.path().join(name))?;
        let mut file = create(cluster, &format!("{path}/{name}"), 0o666).await?;
        for offset in (0..len).step_by(PIECE) {
            self.cancel.check().map_err(io::Error::other)?;
            let mut piece = vec![0; (len - offset).min(PIECE as u64) as usize];
            local.read_exact(&mut piece)?;
            cluster.send(file.write_bytes(piece.into())).await?;
        }
        cluster.send(file.close()).await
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
        let (files, memory) = (self.spool.files()?, Semaphore::new(WRITER_MEMORY));
        block_on(async {
            self.make_folders(&files).await?;
            let uploads = stream::iter(&files).map(|(name, len)| self.upload(name, *len, &memory));
            uploads.buffer_unordered(UPLOADS).try_collect().await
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
