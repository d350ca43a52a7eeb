//! An output that its store is keeping out of sight, with errors that name it as the user did.

use std::io;
use std::path::{Path, PathBuf};

use crate::cancel::Cancel;
use crate::engine::Context;
use crate::error::{Error, Result};
use crate::store::{File, NewOutput, Staged, is_remote};

pub(super) struct StagedOutput {
    staged: Box<dyn Staged>,
    path: PathBuf,
    cancel: Cancel,
}

impl StagedOutput {
    pub(super) fn new(path: &Path, is_folder: bool, context: &Context) -> Result<Self> {
        let staged = context.engine.stores.of(path)?.stage(&NewOutput {
            path,
            is_folder,
            spare_folder: &context.engine.spill_folder(),
            cancel: &context.cancel,
        });
        Ok(Self {
            staged: staged.map_err(|cause| Error::io("create", path, cause))?,
            path: path.into(),
            cancel: context.cancel.clone(),
        })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn local_folder(&self) -> &Path {
        self.staged.local_folder()
    }

    /// Opens the file of that `name` in a folder, or the one file.
    pub(super) fn open(&self, name: Option<&Path>) -> Result<File> {
        self.cancel.check_caller()?;
        let shown = name.map_or_else(|| self.path.clone(), |name| self.path.join(name));
        match self.staged.open(name.unwrap_or(Path::new(""))) {
            Ok(handle) => Ok(File::new(handle, &shown)),
            Err(cause) => Err(Error::io("create", &shown, cause)),
        }
    }

    pub(super) fn sync(&self) -> Result<()> {
        let synced = self.staged.sync();
        self.cancel.check()?;
        let action = if is_remote(&self.path) {
            "upload"
        } else {
            "sync"
        };
        synced.map_err(|cause| self.error(action, cause))
    }

    pub(super) fn commit(&self, replaces: bool) -> Result<()> {
        self.cancel.uninterrupted(|| {
            let moved = self.staged.commit(replaces);
            moved.map_err(|cause| self.error("move the output to", cause))
        })
    }

    fn error(&self, action: &str, cause: io::Error) -> Error {
        Error::io(action, &self.path, cause)
    }
}
