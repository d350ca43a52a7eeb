//! What one of an input's paths stands for: standard input, a file, a folder, or else a glob.

use std::io;
use std::path::{Path, PathBuf};

use super::Input;
use super::file::STDIN;
use super::glob::{Dialect, Glob, Step, is_glob};
use super::walk::{Found, Visit, half_committed, walk_glob, walk_path};
use super::written::also_an_input;
use crate::error::{Error, Result, printable};
use crate::store::{
    COMMITTING, Entries, FileKind, Search, Stores, is_absence, is_remote, status_of,
};

/// Visits all that one of an input's paths stands for.
pub(super) fn find(
    input: &Input,
    path: &Path,
    stores: &Stores,
    visit: &mut Visit<'_>,
) -> Result<()> {
    let unreadable = |path: &Path, cause| Error::io("read", path, cause);
    if path == Path::new(STDIN) {
        let mut status = status_of(io::stdin()).map_err(|cause| unreadable(path, cause))?;
        if status.kind == FileKind::Folder {
            status.kind = FileKind::Special;
        }
        return visit(path, &status, Found::ByName).map(drop);
    }
    let (store, pattern) = (stores.of(path)?, path.as_os_str().as_encoded_bytes());
    match store.status(path) {
        Ok(status) => return walk_path(store, path, &status, visit),
        // A server that has failed to answer would only fail again.
        Err(cause) if is_remote(path) && !is_absence(&cause) => {
            return Err(unreadable(path, cause));
        }
        Err(_) if input.parts.is_none() && is_glob(pattern) => {}
        Err(cause) => return Err(unreadable(path, cause)),
    }
    let shown = printable(pattern);
    let glob = Glob::parse(pattern, Dialect::Shell).map_err(|fault| {
        Error::usage(format!("'{shown}' is neither a file nor a glob: {fault}"))
    })?;
    // `{a,b}` names two files, and both must be there.
    for steps in &glob.0 {
        let names = steps.iter().map(|step| match step {
            Step::Name(name) => Some(name),
            _ => None,
        });
        if let Some(path) = names.collect::<Option<PathBuf>>() {
            store
                .status(&path)
                .map_err(|cause| unreadable(&path, cause))?;
        }
    }
    let (mut has_match, mut has_output) = (false, false);
    walk_glob(store, &glob, &mut |path, status, found| {
        let is_admitted = visit(path, status, found)?;
        has_match |= is_admitted && found == Found::ByGlob;
        has_output |= !is_admitted;
        Ok(is_admitted)
    })?;
    match (has_match, has_output) {
        (true, _) => Ok(()),
        (false, true) => Err(Error::usage(format!(
            "no file matches '{shown}', the job's own output aside"
        ))),
        (false, false) => Err(Error::usage(format!("no file matches '{shown}'"))),
    }
}

/// Fails if a remote `path` is inside a folder whose commit has not ended. The walk sees only the
/// folders below it.
pub(super) fn refuse_half_committed(path: &Path, stores: &Stores) -> Result<()> {
    let above = path.ancestors().skip(1).take_while(|it| is_remote(it));
    let searches = above.map(|folder| Search {
        folder: folder.into(),
        start: COMMITTING.into(),
    });
    let listed = stores.of(path)?.list_ahead(searches.collect());
    let is_marked = |entries: &Entries| entries.iter().any(|(name, _)| name == COMMITTING);
    let marked = listed.iter().find(|(_, entries)| is_marked(entries));
    marked.map_or(Ok(()), |(search, _)| Err(half_committed(&search.folder)))
}

impl Input {
    /// Fails if `path` is one of the files to read. `role` says what would write it. An input that
    /// is missing is left for the job to find.
    pub(crate) fn refuse_as_output(&self, path: &Path, role: &str) -> Result<()> {
        let stores = Stores::default();
        let output = stores.of(path)?.status(path).ok();
        let Some(output) = output.filter(|status| status.kind == FileKind::File) else {
            return Ok(());
        };
        for path in self.paths.iter() {
            let (mut clash, mut has_begun) = (None, false);
            let listed = find(self, path, &stores, &mut |path, status, _| {
                has_begun = true;
                if status.identity.is_same_file(&output.identity) {
                    clash = Some(also_an_input(role, path));
                }
                Ok(clash.is_none())
            });
            if let Some(clash) = clash {
                return Err(clash);
            }
            // A walk that fails midway might have met the file further on.
            if has_begun {
                listed?;
            }
        }
        Ok(())
    }
}
