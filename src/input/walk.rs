//! The one walk through a store's folders, for a path and for a glob alike.
//!
//! It goes depth first in name order, and carries along every way in which the glob could still
//! match. So each path is met once, however many ways lead to it, and no list of matches is kept.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};

use super::glob::{Glob, Step, characters};
use crate::error::{Error, Result, printable};
use crate::store::{COMMITTING, Entries, FileKind, Identity, Search, Status, Store, is_remote};

/// How many remote folders are listed at once. Logs often lie in a folder for each day or hour.
const FOLDERS_AHEAD: usize = 16;

/// How the walk came to a file or a folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Found {
    /// It is the path that was given.
    ByName,
    /// It matches the glob.
    ByGlob,
    /// It is in a folder that is being read.
    InFolder,
    /// A folder that a wildcard passes through.
    OnTheWay,
}

/// Is shown what the walk finds. For a folder it says whether to go in.
pub(crate) type Visit<'a> = dyn FnMut(&Path, &Status, Found) -> Result<bool> + 'a;

/// Whether a folder is read without the entry of this name, as Hadoop reads it.
pub(crate) fn is_hidden(name: &[u8]) -> bool {
    matches!(name, [b'_' | b'.', ..])
}

/// Visits `path`, whose `status` is known, and what is in it.
pub(crate) fn walk_path(
    store: &dyn Store,
    path: &Path,
    status: &Status,
    visit: &mut Visit<'_>,
) -> Result<()> {
    Walk::new(store, visit).reach(path, status, Some(Found::ByName), &[])
}

/// Visits what `glob` matches, and what is in that.
pub(crate) fn walk_glob(store: &dyn Store, glob: &Glob, visit: &mut Visit<'_>) -> Result<()> {
    let ways: Vec<_> = glob.0.iter().map(Vec::as_slice).collect();
    let mut walk = Walk::new(store, visit);
    walk.is_recursive = glob
        .0
        .iter()
        .flatten()
        .any(|step| matches!(step, Step::AnyFolders));
    walk.enter(Path::new(""), false, &ways)
}

/// The refusal to read a folder that has [`COMMITTING`].
pub(super) fn half_committed(folder: &Path) -> Error {
    let folder = printable(folder.as_os_str().as_encoded_bytes());
    Error::usage(format!(
        "cannot read '{folder}': it has {COMMITTING}, so it may hold a mix of old files and new"
    ))
    .with_hint("wait for the job that writes it; if that has died, run it again with --overwrite")
}

/// The path of an entry. On S3 a folder's name may be empty, as in `logs//today`.
fn child(folder: &Path, name: &OsStr) -> PathBuf {
    let mut path = folder.join(name);
    if name.is_empty() {
        path.as_mut_os_string().push("/");
    }
    path
}

/// The steps of a glob that are still to match.
type Way<'g> = &'g [Step];

/// Parts the ways that go on by a plain name, under that name, from those that go on by a wildcard.
fn sort_out<'g>(ways: &[Way<'g>]) -> (BTreeMap<&'g OsStr, Vec<Way<'g>>>, Vec<Way<'g>>) {
    let (mut named, mut wild) = (BTreeMap::<&OsStr, Vec<Way<'_>>>::new(), Vec::new());
    for mut way in ways.iter().copied() {
        while let [Step::AnyFolders, rest @ ..] = way {
            wild.push(way);
            way = rest;
        }
        match way {
            [Step::Name(name), rest @ ..] => named.entry(name).or_default().push(rest),
            [Step::Wild(_), ..] => wild.push(way),
            _ => {}
        }
    }
    wild.sort_unstable_by_key(|way| way.as_ptr());
    wild.dedup_by_key(|way| way.as_ptr());
    (named, wild)
}

/// What is left of the `wild` ways after an entry of this `name`.
fn ways_on<'g>(wild: &[Way<'g>], name: &OsStr, kind: FileKind) -> Vec<Way<'g>> {
    if wild.is_empty() {
        return Vec::new();
    }
    let name = characters(name.as_encoded_bytes());
    let ways = wild.iter().filter_map(|&way| match way {
        [Step::Wild(wildcard), rest @ ..] => wildcard.matches(&name).then_some(rest),
        _ => (kind == FileKind::Folder && name.first() != Some(&'.')).then_some(way),
    });
    ways.collect()
}

/// What all the wanted names start with. A bucket may have millions of keys side by side, of which
/// a glob wants one day's.
fn common_start<'g>(is_read: bool, wild: &[Way<'g>]) -> &'g str {
    match *wild {
        [[Step::Wild(wildcard), ..]] if !is_read => &wildcard.start,
        _ => "",
    }
}

struct Walk<'a, 'v> {
    store: &'a dyn Store,
    visit: &'a mut Visit<'v>,
    /// The folders being read, so that a link back to one of them is not followed.
    folders: Vec<Identity>,
    /// Whether the glob has a `**/`.
    is_recursive: bool,
    /// Remote folders that have been listed before their turn.
    listed: Vec<(Search, Entries)>,
}

impl<'a, 'v> Walk<'a, 'v> {
    fn new(store: &'a dyn Store, visit: &'a mut Visit<'v>) -> Self {
        Self {
            store,
            visit,
            folders: Vec::new(),
            is_recursive: false,
            listed: Vec::new(),
        }
    }

    fn reach(
        &mut self,
        path: &Path,
        status: &Status,
        found: Option<Found>,
        ways: &[Way<'_>],
    ) -> Result<()> {
        if status.kind != FileKind::Folder {
            // A pipe or a device that merely lies in a folder might never end.
            return match found {
                None | Some(Found::OnTheWay) => Ok(()),
                Some(Found::InFolder) if status.kind == FileKind::Special => Ok(()),
                Some(found) => (self.visit)(path, status, found).map(drop),
            };
        }
        let is_loop = self
            .folders
            .iter()
            .any(|it| it.is_same_file(&status.identity));
        if is_loop || !found.map_or(Ok(true), |found| (self.visit)(path, status, found))? {
            return Ok(());
        }
        let is_read = found.is_some_and(|found| found != Found::OnTheWay);
        self.folders.extend(is_read.then_some(status.identity));
        self.enter(path, is_read, ways)?;
        self.folders
            .truncate(self.folders.len() - usize::from(is_read));
        Ok(())
    }

    /// Goes through a folder that `is_read` as a whole, or that some `ways` lead on from.
    fn enter(&mut self, folder: &Path, is_read: bool, ways: &[Way<'_>]) -> Result<()> {
        let (named, wild) = sort_out(ways);
        // A folder that may be entered but not listed is no obstacle to a plain name.
        let mut entries = Entries::default();
        if is_read || !wild.is_empty() {
            entries = self.list(folder, common_start(is_read, &wild))?;
        }
        let subfolders = entries.iter().filter(|&(_, kind)| kind == FileKind::Folder);
        let (mut subfolders, mut passed) = (subfolders.map(|(name, _)| name), 0);
        let mut named = named.into_iter().peekable();
        for ((name, kind), status) in entries.iter().zip(entries.statuses()) {
            while let Some((name, ways)) = named.next_if(|(next, _)| *next < name) {
                self.step(&folder.join(name), None, None, false, &ways)?;
            }
            let by_name = named.next_if(|(next, _)| *next == name);
            let is_named = by_name.is_some();
            let mut ways = by_name.map_or_else(Vec::new, |(_, ways)| ways);
            ways.extend(ways_on(&wild, name, kind));
            if kind == FileKind::Folder && is_remote(folder) {
                if passed % FOLDERS_AHEAD == 0 {
                    self.list_ahead(
                        folder,
                        subfolders.by_ref().take(FOLDERS_AHEAD),
                        is_read,
                        &wild,
                    );
                }
                passed += 1;
            }
            let is_read = is_read && !is_hidden(name.as_encoded_bytes());
            if is_read || !ways.is_empty() {
                self.step(
                    &child(folder, name),
                    Some(kind).filter(|_| is_read || !is_named),
                    status.filter(|_| !is_named),
                    is_read,
                    &ways,
                )?;
            }
        }
        named.try_for_each(|(name, ways)| self.step(&folder.join(name), None, None, false, &ways))
    }

    /// The entries in order, or at least those whose names have this `start`.
    fn list(&mut self, folder: &Path, start: &str) -> Result<Entries> {
        let path = if folder == Path::new("") {
            Path::new(".")
        } else {
            folder
        };
        let is_it = |(it, _): &(Search, _)| it.folder.as_os_str() == path && it.start == start;
        let mut entries = match self.listed.iter().position(is_it) {
            Some(position) => self.listed.swap_remove(position).1,
            None => (self.store.list_starting(path, start))
                .map_err(|cause| Error::io("list", path, cause))?,
        };
        entries.sort();
        match is_remote(folder) && entries.iter().any(|(name, _)| name == COMMITTING) {
            true => Err(half_committed(folder)),
            false => Ok(entries),
        }
    }

    /// Asks at once about those of a folder's subfolders, by their `names`, that will be listed.
    fn list_ahead<'n>(
        &mut self,
        folder: &Path,
        names: impl Iterator<Item = &'n OsStr>,
        is_read: bool,
        wild: &[Way<'_>],
    ) {
        let searches = names.filter_map(|name| {
            let ways = ways_on(wild, name, FileKind::Folder);
            let is_read = is_read && !is_hidden(name.as_encoded_bytes())
                || ways.iter().any(|way| way.is_empty());
            let (_, wild) = sort_out(&ways);
            (is_read || !wild.is_empty()).then(|| Search {
                folder: child(folder, name),
                start: common_start(is_read, &wild).into(),
            })
        });
        self.listed
            .extend(self.store.list_ahead(searches.collect()));
    }

    /// Looks at an entry of a folder. It has a `kind` if it comes from the folder's listing, and
    /// not from a name in the glob. Some listings make its status `known` too.
    fn step(
        &mut self,
        path: &Path,
        kind: Option<FileKind>,
        known: Option<Status>,
        is_read: bool,
        ways: &[Way<'_>],
    ) -> Result<()> {
        let matches = ways.iter().any(|way| way.is_empty());
        if !matches && !is_read && matches!(kind, Some(FileKind::File | FileKind::Special)) {
            return Ok(());
        }
        let status = match known.map_or_else(|| self.store.status(path), Ok) {
            Ok(status) => status,
            Err(cause) => {
                let is_wanted = kind.is_some() && (matches || is_read);
                return match cause.kind() {
                    NotFound | NotADirectory if !is_wanted => Ok(()),
                    _ => Err(Error::io("read", path, cause)),
                };
            }
        };
        let wants_folder = ways.iter().any(|way| matches!(way, [Step::Folder]));
        // `logs/**/*` is one more way to say `logs`, so a pipe in there merely lies in a folder.
        let is_stray = status.kind == FileKind::Special && kind.is_some() && self.is_recursive;
        let found = match () {
            () if matches && !is_stray => Some(Found::ByGlob),
            () if wants_folder && status.kind == FileKind::Folder => Some(Found::ByGlob),
            () if is_read => Some(Found::InFolder),
            () => kind.map(|_| Found::OnTheWay),
        };
        self.reach(path, &status, found, ways)
    }
}
