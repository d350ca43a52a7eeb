//! What a job writes, and what follows for an input that is one of those things.

use std::path::{Path, PathBuf};

use super::walk::Found;
use crate::error::{Error, Result, printable};
use crate::store::{FileKind, Status, Stores, is_absence, is_remote, names_open_file};

/// Something that a job writes. It must cost no input its records, and double none in the next run.
pub(crate) enum Written {
    /// A file that is replaced at the end, so it may be named as an input. A folder or a glob may
    /// find it only if it is to be overwritten, and then passes over it.
    File { path: PathBuf, overwrite: bool },
    /// Folders and globs pass over it.
    Folder(PathBuf),
    /// The same, and nothing in it may be named as an input: a folder of kway's own.
    Private(PathBuf),
    /// Written where it is, so it cannot be an input at all.
    Open { status: Status, role: &'static str },
}

impl Written {
    pub(super) fn path(&self) -> Option<&Path> {
        match self {
            Self::File { path, .. } | Self::Folder(path) | Self::Private(path) => Some(path),
            Self::Open { .. } => None,
        }
    }
}

/// Those of the things written that exist already.
pub(super) struct Outputs<'a>(Vec<(&'a Written, Status)>);

impl<'a> Outputs<'a> {
    pub(super) fn new(written: &'a [Written], stores: &Stores) -> Result<Self> {
        let mut existing = Vec::new();
        for written in written {
            let status = match written {
                Written::File { path, .. } | Written::Folder(path) | Written::Private(path) => {
                    match stores.of(path)?.status(path) {
                        // Without an answer, the job might read its own output.
                        Err(cause) if is_remote(path) && !is_absence(&cause) => {
                            return Err(Error::io("write", path, cause));
                        }
                        status => status.ok(),
                    }
                }
                Written::Open { status, .. } => Some(*status),
            };
            // A terminal or a socket can well be both read and written.
            let status = status.filter(|status| status.kind != FileKind::Special);
            existing.extend(status.map(|status| (written, status)));
        }
        Ok(Self(existing))
    }

    /// Whether to read what was `found` at `path`.
    pub(super) fn admit(&self, path: &Path, status: &Status, found: Found) -> Result<bool> {
        let is_it = |(_, output): &&(_, Status)| output.identity.is_same_file(&status.identity);
        let shown = || printable(path.as_os_str().as_encoded_bytes());
        match self.0.iter().find(is_it).map(|(written, _)| written) {
            None => Ok(true),
            Some(Written::Open { role, .. }) => Err(also_an_input(role, path)),
            Some(Written::File { path: output, .. }) if names_open_file(output) => {
                Err(also_an_input("the output", path))
            }
            Some(_) if found == Found::ByName => Ok(true),
            Some(Written::File { overwrite: false, .. }) if status.kind == FileKind::File => Err(Error::usage(format!(
                "the output would replace '{}', which a folder or a glob finds among the inputs",
                shown()
            ))
            .with_hint(
                "write to another file; or, if it is an earlier result, add --overwrite to replace it unread",
            )),
            Some(Written::File { .. }) => Ok(status.kind == FileKind::Folder),
            Some(Written::Folder(_)) => Ok(status.kind != FileKind::Folder),
            Some(Written::Private(_)) => Ok(false),
        }
    }

    /// Fails if `path`, as the user wrote it, leads into a private folder.
    pub(super) fn refuse_private(&self, path: &Path, stores: &Stores) -> Result<()> {
        for (written, _) in &self.0 {
            let Written::Private(folder) = written else {
                continue;
            };
            if is_remote(path) {
                continue;
            }
            let store = stores.of(path)?;
            // A glob is judged by its longest start that exists.
            let start = path.ancestors().find_map(|start| store.resolve(start).ok());
            if start
                .zip(store.resolve(folder).ok())
                .is_some_and(|(it, folder)| it.starts_with(folder))
            {
                let [path, folder] =
                    [path, folder].map(|it| printable(it.as_os_str().as_encoded_bytes()));
                return Err(Error::usage(format!(
                    "cannot read '{path}': the cache '{folder}' is never an input"
                ))
                .with_hint("keep the cache in a folder of its own"));
            }
        }
        Ok(())
    }
}

pub(super) fn also_an_input(role: &str, input: &Path) -> Error {
    let input = printable(input.as_os_str().as_encoded_bytes());
    Error::usage(format!("{role} is also the input '{input}'")).with_hint(
        "write to a file that the job does not read; only -o can safely replace an input",
    )
}
