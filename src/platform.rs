//! Every call that only Linux has, each beside what other systems do in its place.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsFd;

use memmap2::MmapMut;
use rustix::process::{Resource, getrlimit};

pub(crate) use os::*;
pub use os::{resize_pipe, splice};

/// Lets a pipe hold a mebibyte where the system allows, so that its two ends wake less often.
pub(crate) fn enlarge_pipe(pipe: impl AsFd) {
    resize_pipe(pipe, 1 << 20);
}

/// How many files the process may have open.
pub(crate) fn descriptor_limit() -> usize {
    let limit = getrlimit(Resource::Nofile).current;
    limit.map_or(usize::MAX, |limit| limit as usize)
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
    }
}

/// Whether the process was started with `signal` ignored.
#[cfg(feature = "cli")]
pub(crate) fn is_ignored(signal: libc::c_int) -> bool {
    let mut action = std::mem::MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only writes the old one, to a whole `sigaction`, for
    // which all zeros is a valid value.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(target_os = "linux")]
mod os {
    use std::fs::read_to_string;
    use std::num::NonZero;
    use std::path::Path;

    use memmap2::Advice;
    use rustix::fs::{FallocateFlags, fadvise, fallocate};

    use super::*;

    /// The machine's memory, or the tightest limit of a control group that holds this process.
    pub(crate) fn usable_memory() -> u64 {
        let system = rustix::system::sysinfo();
        let installed = (system.totalram as u64).saturating_mul(system.mem_unit.into());
        let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
        group_limit(Path::new("/sys/fs/cgroup"), &groups)
            .map_or(installed, |limit| limit.min(installed))
    }

    fn group_limit(root: &Path, groups: &str) -> Option<u64> {
        let mut files = Vec::new();
        for line in groups.lines() {
            let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
            let (mount, names): (_, &[_]) = match controllers {
                "" => ("", &["memory.max", "memory.high"]),
                _ if controllers.split(',').any(|name| name == "memory") => {
                    ("memory", &["memory.limit_in_bytes"])
                }
                _ => continue,
            };
            for folder in Path::new(group).ancestors() {
                files.extend(
                    names
                        .iter()
                        .map(|name| root.join(mount).join(folder).join(name)),
                );
            }
        }
        let limits = files
            .iter()
            .filter_map(|file| read_to_string(file).ok()?.trim().parse().ok());
        limits.min()
    }

    /// The most that this process has had resident so far.
    #[cfg(feature = "cli")]
    pub(crate) fn peak_memory() -> Option<u64> {
        let status = read_to_string("/proc/self/status").ok()?;
        let mut words = status.split_once("VmHWM:")?.1.split_whitespace();
        Some(words.next()?.parse::<u64>().ok()? * 1024)
    }

    /// Backs `part` with huge pages, and nothing else: a huge page becomes resident whole, which
    /// only that part is budgeted for.
    pub(crate) fn use_huge_pages(map: &MmapMut, part: &Range<usize>) {
        // Advice only: a kernel without huge pages refuses it.
        let _ = map.advise(Advice::NoHugePage);
        if !part.is_empty() {
            let _ = map.advise_range(Advice::HugePage, part.start, part.len());
        }
    }

    /// Lets a pipe hold `capacity` bytes, and returns what it now holds unless the system refused.
    pub fn resize_pipe(pipe: impl AsFd, capacity: usize) -> Option<usize> {
        rustix::pipe::fcntl_setpipe_size(pipe, capacity).ok()
    }

    /// Lends a pipe the cached pages of up to `len` bytes of a file, without waiting for room.
    pub fn splice(
        file: impl AsFd,
        mut offset: u64,
        len: usize,
        pipe: impl AsFd,
    ) -> io::Result<usize> {
        let flags = rustix::pipe::SpliceFlags::NONBLOCK;
        Ok(rustix::pipe::splice(
            file,
            Some(&mut offset),
            pipe,
            None,
            len,
            flags,
        )?)
    }

    /// Returns a range's disk space, where the file system can.
    pub(crate) fn discard(file: &File, offset: u64, len: u64) {
        let _ = fallocate(
            file,
            FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE,
            offset,
            len,
        );
    }

    /// Sets disk space aside past a file's end, which makes writing there a third cheaper on ext4.
    /// Elsewhere it can cost more than it saves: on btrfs it turns compression off.
    pub(crate) fn preallocate(file: &File, offset: u64, len: u64) {
        const EXT4: u64 = 0xef53;
        if rustix::fs::fstatfs(file).is_ok_and(|system| system.f_type as u64 == EXT4) {
            let _ = fallocate(file, FallocateFlags::KEEP_SIZE, offset, len);
        }
    }

    /// Starts writing a range to disk without waiting, so that a later sync has less to do.
    pub(crate) fn start_writeback(file: &File, offset: u64, len: u64) {
        let _ = fadvise(
            file,
            offset,
            NonZero::new(len),
            rustix::fs::Advice::DontNeed,
        );
    }

    /// Syncs the whole file system that holds `file`. `None` if there is no call for that.
    pub(crate) fn sync_file_system(file: &File) -> Option<io::Result<()>> {
        Some(rustix::fs::syncfs(file).map_err(Into::into))
    }

    #[test]
    fn the_tightest_enclosing_group_sets_the_limit() {
        let root = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("a/b/memory.max", "max"),
            ("a/b/memory.high", "900"),
            ("a/memory.max", "700\n"),
            ("memory/memory.limit_in_bytes", "500"),
        ] {
            let file = root.path().join(file);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, limit).unwrap();
        }
        assert_eq!(group_limit(root.path(), "0::/a/b\n"), Some(700));
        assert_eq!(
            group_limit(root.path(), "3:cpu:/a\n2:memory:/x\n"),
            Some(500)
        );
        assert_eq!(group_limit(root.path(), "0::/\n"), None);
    }
}

#[cfg(not(target_os = "linux"))]
mod os {
    use super::*;

    pub(crate) fn usable_memory() -> u64 {
        // SAFETY: `sysconf` takes no pointer and has no precondition.
        let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
        pages.max(0) as u64 * rustix::param::page_size() as u64
    }

    #[cfg(feature = "cli")]
    pub(crate) fn peak_memory() -> Option<u64> {
        let mut usage = std::mem::MaybeUninit::<libc::rusage>::zeroed();
        // SAFETY: the pointer is to a whole `rusage`, for which all zeros is a valid value.
        let usage = unsafe {
            libc::getrusage(libc::RUSAGE_SELF, usage.as_mut_ptr());
            usage.assume_init()
        };
        let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
        Some(usage.ru_maxrss as u64 * unit)
    }

    pub(crate) fn use_huge_pages(_: &MmapMut, _: &Range<usize>) {}

    /// Does nothing: only Linux can resize a pipe.
    pub fn resize_pipe(_: impl AsFd, _: usize) -> Option<usize> {
        None
    }

    /// Fails: only Linux can lend a file's pages to a pipe.
    pub fn splice(_: impl AsFd, _: u64, _: usize, _: impl AsFd) -> io::Result<usize> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn discard(_: &File, _: u64, _: u64) {}

    pub(crate) fn preallocate(_: &File, _: u64, _: u64) {}

    pub(crate) fn start_writeback(_: &File, _: u64, _: u64) {}

    pub(crate) fn sync_file_system(_: &File) -> Option<io::Result<()>> {
        None
    }
}
