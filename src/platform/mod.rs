//! System calls that differ between systems, or that have no safe wrapper.
#![allow(unsafe_code)]

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "other.rs")]
mod os;
#[cfg(feature = "cli")]
mod signals;

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, IntoRawFd};

use rustix::process::{Resource, getrlimit};

pub(crate) use os::*;
#[cfg(feature = "cli")]
pub(crate) use signals::*;

/// Lets a pipe hold a mebibyte where the system allows, so that its two ends wake less often.
pub(crate) fn enlarge_pipe(pipe: impl AsFd) {
    resize_pipe(pipe, 1 << 20);
}

/// How many files the process may have open.
pub(crate) fn descriptor_limit() -> usize {
    let limit = getrlimit(Resource::Nofile).current;
    limit.map_or(usize::MAX, |limit| limit as usize)
}

/// The tighter of `ulimit -v` and `ulimit -d`.
pub(crate) fn address_limit() -> Option<usize> {
    let limits = [Resource::As, Resource::Data].into_iter();
    let tightest = limits.filter_map(|limit| getrlimit(limit).current).min();
    tightest.map(|limit| limit as usize)
}

/// The space left on the file system that holds `file`, if it says.
pub(crate) fn free_space(file: &File) -> Option<u64> {
    let status = rustix::fs::fstatvfs(file).ok()?;
    Some(status.f_bavail.saturating_mul(status.f_frsize))
}

/// Closes a file, and reports what dropping it would not: NFS and FUSE fail a late write here.
pub(crate) fn close(file: File) -> io::Result<()> {
    // SAFETY: `into_raw_fd` gives up the descriptor, so it is open, and is closed only here.
    if unsafe { libc::close(file.into_raw_fd()) } == 0 {
        return Ok(());
    }
    match io::Error::last_os_error() {
        cause if cause.kind() == io::ErrorKind::Interrupted => Ok(()),
        cause => Err(cause),
    }
}

/// Makes freeing a long record's copy give its memory back. By itself glibc learns to keep blocks
/// of up to 32 MiB, in each thread's arena.
#[cfg(feature = "cli")]
pub(crate) fn return_large_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the calls take no pointers, and change only when the allocator goes to the system.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 << 20);
        // Each arena reserves 64 MiB of addresses.
        if address_limit().is_some_and(|limit| limit < 1 << 30) {
            libc::mallopt(libc::M_ARENA_MAX, 1);
        }
    }
}
