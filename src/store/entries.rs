//! The names in one folder, kept end to end because a folder may have millions.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::{FileKind, Identity, Status};

#[derive(Default)]
pub(crate) struct Entries {
    names: Vec<u8>,
    entries: Vec<Entry>,
    /// Only from a store that tells them with the names.
    identities: Vec<Identity>,
}

struct Entry {
    start: usize,
    len: u32,
    kind: FileKind,
    /// Its place before sorting.
    number: u32,
}

impl Entry {
    fn name<'a>(&self, names: &'a [u8]) -> &'a OsStr {
        OsStr::from_bytes(&names[self.start..][..self.len as usize])
    }
}

impl Entries {
    pub(crate) fn push(&mut self, name: &OsStr, kind: FileKind) {
        self.entries.push(Entry {
            start: self.names.len(),
            len: name.len() as u32,
            kind,
            number: self.entries.len() as u32,
        });
        self.names.extend_from_slice(name.as_bytes());
    }

    /// For a store that knows the status of every entry, and so never calls [`push`](Self::push).
    #[cfg(any(feature = "s3", feature = "hdfs"))]
    pub(crate) fn push_known(&mut self, name: &OsStr, status: Status) {
        self.push(name, status.kind);
        self.identities.push(status.identity);
    }

    /// Puts the names in byte order, which no store can be relied on to give.
    pub(crate) fn sort(&mut self) {
        let names = &self.names;
        self.entries
            .sort_unstable_by_key(|entry| (entry.name(names), entry.kind));
        // Two pages of a remote listing may name one folder.
        self.entries
            .dedup_by_key(|entry| (entry.name(names), entry.kind));
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&OsStr, FileKind)> {
        let entries = self.entries.iter();
        entries.map(|entry| (entry.name(&self.names), entry.kind))
    }

    /// The status of each entry in turn, if the store told it.
    pub(crate) fn statuses(&self) -> impl Iterator<Item = Option<Status>> {
        self.entries.iter().map(|&Entry { kind, number, .. }| {
            let identity = *self.identities.get(number as usize)?;
            Some(Status { kind, identity })
        })
    }
}
