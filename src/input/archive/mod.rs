//! Archives, as one member after another. A member's name is only ever text: nothing is made of it.

mod directory;
mod tar;
mod zip;

use std::io;
use std::time::SystemTime;

pub(super) use self::tar::{Tar, is_tar};
pub(super) use self::zip::Zip;
use super::stored::Reader;

pub(super) trait Archive: Send {
    /// Goes on to the next member. It gives `None` only at the archive's proper end, or once a
    /// member's reader has failed because the archive can be read no further.
    fn next_member(&mut self) -> io::Result<Option<Member>>;

    /// The bytes of the member that it is at, and the memory that reading them takes.
    fn open_member(&mut self, memory_limit: usize) -> io::Result<(Reader, usize)>;
}

pub(super) struct Member {
    pub(super) name: Vec<u8>,
    pub(super) kind: MemberKind,
    pub(super) len: u64,
    pub(super) modified: Option<SystemTime>,
}

pub(super) enum MemberKind {
    File,
    /// Another name for the earlier member of this name.
    HardLink(Vec<u8>),
    SymbolicLink,
    /// A folder or a device.
    Other,
    /// A file that cannot be read, and why.
    Unsupported(&'static str),
}

pub(crate) fn damaged(reason: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason.into())
}

fn since_epoch(seconds: u64) -> Option<SystemTime> {
    SystemTime::UNIX_EPOCH.checked_add(std::time::Duration::from_secs(seconds))
}
