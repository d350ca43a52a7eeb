//! An output folder of any number of files, of which only a few are open at a time.
//!
//! The file system is the only list of them. Every append leaves a complete file, trailer and all,
//! so nothing has to be remembered about one that is closed.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::hash::BuildHasher;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::{Target, follow_links};
use crate::cancel::{Cancel, lock};
use crate::engine::Context;
use crate::error::{Error, Result, printable};
use crate::input::InputFile;
use crate::output::names::two_codecs;
use crate::output::staging::Staging;
use crate::platform;
use crate::storage::{File, Operation, Storage};

pub(in crate::output) const SUCCESS: &str = "_SUCCESS";
/// Past this many files, syncing the whole file system once is quicker than syncing each.
const SYNCED_ONE_BY_ONE: usize = 64;

pub(super) struct Folder {
    staging: Staging,
    staged: PathBuf,
    /// What the user called it.
    name: PathBuf,
    overwrite: bool,
    storage: Storage,
    cancel: Cancel,
    /// Open files that nobody is writing to, the longest unused first.
    idle: Mutex<VecDeque<OpenFile>>,
    max_idle: usize,
    opened: AtomicUsize,
    /// Hashes of the names made, kept only if the file system takes some names for others.
    made: Option<Mutex<HashSet<u64>>>,
}

struct OpenFile {
    target: Arc<Target>,
    file: File,
    /// Where its trailer starts, once it has an opening.
    end: Option<u64>,
}

impl Folder {
    pub(super) fn create(
        name: &Path,
        overwrite: bool,
        inputs: &[Arc<InputFile>],
        context: &Context,
    ) -> Result<Self> {
        let storage = &context.engine.storage;
        let target = follow_links(name);
        if may_replace(name, &target, overwrite)? {
            refuse_to_delete_inputs(name, inputs)?;
        }
        let refusal = |cause| Error::io("create", name, cause);
        let target = target.canonicalize().unwrap_or(target);
        target
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .map_err(refusal)?;
        let staging = Staging::new(name, target, storage, &context.cancel)?;
        let staged = staging.content();
        storage
            .attempt(Operation::Create, || fs::create_dir(&staged))
            .map_err(refusal)?;
        let ignores_case = staged.with_file_name("NEW").exists();
        Ok(Self {
            staging,
            staged,
            name: name.into(),
            overwrite,
            storage: storage.clone(),
            cancel: context.cancel.clone(),
            idle: Mutex::default(),
            max_idle: (platform::descriptor_limit() / 8).min(64),
            opened: 0.into(),
            made: ignores_case.then(Mutex::default),
        })
    }

    pub(super) fn staged(&self) -> &Path {
        &self.staged
    }

    pub(super) fn append(
        &self,
        target: &Arc<Target>,
        pieces: &[u8],
        opening: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<()> {
        let mut open = self.take(target)?;
        let start = match open.end {
            Some(end) => end,
            None => {
                let opening = opening()?;
                open.file.write_at(&opening, 0)?;
                opening.len() as u64
            }
        };
        let end = start + pieces.len() as u64;
        open.file.write_at(pieces, start)?;
        open.file.write_at(target.codec.trailer(), end)?;
        open.file.write_behind(start, end);
        open.end = Some(end);

        let mut idle = lock(&self.idle);
        idle.push_back(open);
        let evicted = (idle.len() > self.max_idle).then(|| idle.pop_front());
        // Closing a file can be slow, so it is done without the lock.
        drop((idle, evicted));
        Ok(())
    }

    pub(super) fn commit(&self) -> Result<()> {
        lock(&self.idle).clear();
        self.open(Path::new(SUCCESS))?;
        let is_few = self.opened.load(Relaxed) <= SYNCED_ONE_BY_ONE;
        let folder = self
            .storage
            .open(&self.staged, &self.name, OpenOptions::new().read(true))?;
        if is_few || !folder.sync_file_system()? {
            self.sync_tree(&self.staged)?;
        }
        self.staging.publish_folder(may_replace(
            &self.name,
            self.staging.target(),
            self.overwrite,
        )?)
    }

    fn take(&self, target: &Arc<Target>) -> Result<OpenFile> {
        let mut idle = lock(&self.idle);
        let position = idle
            .iter()
            .rposition(|open| open.target.name == target.name);
        if let Some(open) = position.and_then(|position| idle.remove(position)) {
            // Deferred names come in order, so one with two codecs follows itself.
            if open.target.codec != target.codec {
                return Err(two_codecs(&target.name));
            }
            return Ok(open);
        }
        drop(idle);
        let name = Path::new(OsStr::from_bytes(&target.name));
        self.refuse_alias(name)?;
        let file = self.open(name)?;
        let len = file.len()?;
        Ok(OpenFile {
            target: Arc::clone(target),
            end: (len > 0).then(|| len.saturating_sub(target.codec.trailer().len() as u64)),
            file,
        })
    }

    fn open(&self, name: &Path) -> Result<File> {
        self.cancel.check_caller()?;
        self.opened.fetch_add(1, Relaxed);
        let (path, shown) = (self.staged.join(name), self.name.join(name));
        let mut folder = self.staged.clone();
        // Not `create_dir_all`, which would bring back a staging folder that a signal has removed.
        for part in name.parent().into_iter().flatten() {
            folder.push(part);
            match fs::create_dir(&folder) {
                Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => {
                    return Err(Error::io("create", &shown, cause));
                }
                _ => {}
            }
        }
        self.storage
            .open(&path, &shown, OpenOptions::new().write(true).create(true))
    }

    /// Fails if `name` leads to a file that was made under another name.
    fn refuse_alias(&self, name: &Path) -> Result<()> {
        let Some(mut made) = self.made.as_ref().map(lock) else {
            return Ok(());
        };
        let hash = made.hasher().hash_one(name);
        if made.insert(hash) && self.staged.join(name).exists() {
            let shown = printable(self.name.join(name).as_os_str().as_bytes());
            return Err(Error::usage(format!(
                "the file system takes '{shown}' for the name of another output"
            ))
            .with_hint("write to a case-sensitive file system, or put the names in one case"));
        }
        self.open(name).map(drop)
    }

    fn sync_tree(&self, path: &Path) -> Result<()> {
        self.cancel.check()?;
        let shown = self
            .name
            .join(path.strip_prefix(&self.staged).unwrap_or(path));
        if path.is_dir() && !path.is_symlink() {
            let unlisted = |cause| Error::io("list", &shown, cause);
            for entry in fs::read_dir(path).map_err(unlisted)? {
                self.sync_tree(&entry.map_err(unlisted)?.path())?;
            }
        } else if !path.is_file() {
            return Ok(());
        }
        self.storage
            .open(path, &shown, OpenOptions::new().read(true))?
            .sync()
    }
}

/// Whether there is an earlier output at `target` to replace. Anything else there is refused.
fn may_replace(name: &Path, target: &Path, overwrite: bool) -> Result<bool> {
    if target.symlink_metadata().is_err() {
        return Ok(false);
    }
    let shown = printable(name.as_os_str().as_bytes());
    if !overwrite {
        return Err(
            Error::usage(format!("output folder '{shown}' already exists"))
                .with_hint("choose another name, or replace an earlier output with --overwrite"),
        );
    }
    let mut entries = fs::read_dir(target).map_err(|cause| Error::io("replace", name, cause))?;
    if entries.next().is_some() && !target.join(SUCCESS).exists() {
        return Err(Error::usage(format!(
            "will not replace '{shown}': it has no {SUCCESS}, so it is not a job's output"
        ))
        .with_hint("choose another name, or remove the folder yourself"));
    }
    Ok(true)
}

fn refuse_to_delete_inputs(name: &Path, inputs: &[Arc<InputFile>]) -> Result<()> {
    let folder = name
        .canonicalize()
        .map_err(|cause| Error::io("replace", name, cause))?;
    let is_inside = |path: &Path| {
        path.canonicalize()
            .is_ok_and(|path| path.starts_with(&folder))
    };
    let holds = |file: &&Arc<InputFile>| match file.path() {
        stdin if stdin == Path::new("-") => is_inside(Path::new("/dev/stdin")),
        path => is_inside(path) || path.parent().is_some_and(is_inside),
    };
    match inputs.iter().find(holds) {
        None => Ok(()),
        Some(input) => {
            let shown = printable(name.as_os_str().as_bytes());
            Err(Error::usage(format!(
                "will not replace '{shown}': it holds the input '{input}'"
            ))
            .with_hint("write to another folder"))
        }
    }
}
