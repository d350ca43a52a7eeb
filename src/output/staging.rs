//! The hidden folder in which an output is made, and the move that publishes it.
//!
//! The staging folder of `out` is `.out.kway-0`, beside it, or the first higher number that no
//! live job holds. A job holds its folder by a lock that dies with the process, so a folder that
//! can be locked was left by a killed job and is cleared.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags, RenameFlags, renameat_with};
use rustix::io::Errno;

use crate::cancel::{Cancel, CleanupGuard};
use crate::error::{Error, Result};
use crate::storage::{Operation, Storage};

/// After the first free number, this many more are checked for leftovers even if some are unused.
const NUMBERS_SWEPT: usize = 4;

pub(super) struct Staging {
    folder: PathBuf,
    /// What the user called the output.
    name: PathBuf,
    /// Where it goes, with links followed.
    target: PathBuf,
    storage: Storage,
    cancel: Cancel,
    _lock: File,
    _cleanup: CleanupGuard,
}

impl Staging {
    pub(super) fn new(
        name: &Path,
        target: PathBuf,
        storage: &Storage,
        cancel: &Cancel,
    ) -> Result<Self> {
        let claim = || {
            let (number, lock) = (0..)
                .find_map(|number| Some((number, claim(&folder_for(&target, number)).transpose()?)))
                .expect("an endless search");
            for later in (number + 1..)
                .map(|number| folder_for(&target, number))
                .take(NUMBERS_SWEPT)
            {
                if let Ok(Some(_lock)) = lock_folder(&later) {
                    remove(&later);
                }
            }
            Ok((folder_for(&target, number), lock?))
        };
        let claimed = storage.attempt(Operation::Create, claim);
        let (folder, lock) = claimed.map_err(|cause| Error::io("create", name, cause))?;
        let abandoned = folder.clone();
        Ok(Self {
            _cleanup: cancel.on_abandon(move || remove(&abandoned)),
            _lock: lock,
            folder,
            name: name.into(),
            target,
            storage: storage.clone(),
            cancel: cancel.clone(),
        })
    }

    /// Where to make the file or folder.
    pub(super) fn content(&self) -> PathBuf {
        self.folder.join("new")
    }

    pub(super) fn target(&self) -> &Path {
        &self.target
    }

    /// Moves a file into place, over any that is there.
    pub(super) fn publish_file(&self) -> Result<()> {
        self.publish(|| fs::rename(self.content(), &self.target))
    }

    /// Moves a folder into place. The one that it `replaces` ends up in the staging folder.
    pub(super) fn publish_folder(&self, replaces: bool) -> Result<()> {
        let (content, target) = (self.content(), &self.target);
        let flags = if replaces {
            RenameFlags::EXCHANGE
        } else {
            RenameFlags::NOREPLACE
        };
        self.publish(|| match renameat_with(CWD, &content, CWD, target, flags) {
            // Network file systems have only the plain rename.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) if replaces => {
                let old = self.folder.join("old");
                fs::rename(target, &old)?;
                fs::rename(&content, target)
                    .or_else(|cause| fs::rename(&old, target).and(Err(cause)))
            }
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => fs::rename(&content, target),
            moved => Ok(moved?),
        })
    }

    fn publish(&self, rename: impl FnOnce() -> io::Result<()>) -> Result<()> {
        self.cancel.uninterrupted(|| {
            let moved = self.storage.attempt(Operation::Rename, rename);
            moved.map_err(|cause| Error::io("move the output to", &self.name, cause))
        })
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        remove(&self.folder);
    }
}

fn folder_for(target: &Path, number: usize) -> PathBuf {
    let name = target.file_name().unwrap_or_default().as_encoded_bytes();
    // Cut so that the longest legal name still leaves room.
    let name = [
        b".",
        &name[..name.len().min(200)],
        format!(".kway-{number}").as_bytes(),
    ]
    .concat();
    target.with_file_name(OsString::from_vec(name))
}

/// Makes `folder`, or empties one that a killed job left. `None` if it is somebody else's.
fn claim(folder: &Path) -> io::Result<Option<File>> {
    let is_leftover = match fs::create_dir(folder) {
        Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => true,
        made => made.map(|()| false)?,
    };
    match lock_folder(folder) {
        Ok(Some(_lock)) if is_leftover => match fs::remove_dir_all(folder) {
            Ok(()) => claim(folder),
            Err(_) => Ok(None),
        },
        Err(cause) if is_leftover || cause.kind() == io::ErrorKind::NotFound => Ok(None),
        locked => locked,
    }
}

/// `None` if a live job holds the folder, or has replaced it since it was opened.
fn lock_folder(folder: &Path) -> io::Result<Option<File>> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let handle = File::from(rustix::fs::open(folder, flags, Mode::empty())?);
    match handle.try_lock() {
        Err(fs::TryLockError::WouldBlock) => return Ok(None),
        // Where a folder cannot be locked, as on NFS, only an empty one is taken to be free.
        Err(fs::TryLockError::Error(_)) if fs::read_dir(folder)?.next().is_some() => {
            return Ok(None);
        }
        _ => {}
    }
    Ok((handle.metadata()?.ino() == fs::symlink_metadata(folder)?.ino()).then_some(handle))
}

/// Tries again while threads that have not yet seen a cancellation add files.
fn remove(folder: &Path) {
    let is_still_filling = |cause: io::Error| cause.kind() == io::ErrorKind::DirectoryNotEmpty;
    for _ in 0..10 {
        if !fs::remove_dir_all(folder).is_err_and(is_still_filling) {
            break;
        }
    }
}
