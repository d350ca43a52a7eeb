//! Lists the input files and cuts them into map tasks as Hadoop does in local mode, because a
//! map-only job has one part file for each.

use std::cmp::Reverse;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::input::glob::{Dialect, Glob, comma_list, is_glob};
use crate::input::walk::{Found, is_hidden, walk_glob};
use crate::script::is_hdfs;
use crate::store::{FileKind, Stores, is_remote};
use crate::{Error, Result};

use super::options::Options;
use super::paths::FileSystem;
use super::settings::Settings;
use super::shown;

const RECURSIVE: &str = "mapreduce.input.fileinputformat.input.dir.recursive";
const IGNORE_SUBFOLDERS: &str =
    "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs";
pub const INPUT_DIR: &str = "mapreduce.input.fileinputformat.inputdir";
const COMPRESSED: [&str; 9] = [
    "gz",
    "bz2",
    "deflate",
    "zst",
    "lz4",
    "snappy",
    "lzo",
    "lzo_deflate",
    "xz",
];
/// Each task costs a process and some memory outside the budget.
const MAX_TASKS: usize = 1_000_000;

/// What decides which split a record belongs to.
#[derive(Clone, Copy, PartialEq)]
pub enum Records {
    /// Where it starts.
    Lines,
    /// Where the sync mark before it starts.
    Synced,
}

/// A map task's part of a file, in Hadoop's terms: it owns the lines that start after `start` and
/// up to `start + len`.
pub struct Split {
    path: PathBuf,
    pub start: u64,
    pub len: u64,
    /// The same as offsets at which lines start. A file's first split also owns the line at 0.
    owned: Range<u64>,
}

impl Split {
    pub fn part(&self) -> (PathBuf, Range<u64>) {
        (self.path.clone(), self.owned.clone())
    }
}

pub struct InputFile {
    path: PathBuf,
    /// 0 for a pipe.
    len: u64,
    is_pipe: bool,
}

impl InputFile {
    /// The split with the lines that start in `owned`.
    fn split(&self, owned: Range<u64>) -> Split {
        let start = owned.start.saturating_sub(1);
        let len = (owned.end - 1).min(self.len) - start;
        Split {
            path: self.path.clone(),
            start,
            len,
            owned,
        }
    }

    /// The setting for the size of a block where the file is, and Hadoop's default.
    fn block_size(&self) -> (&'static str, u64) {
        match is_remote(&self.path) {
            true if is_hdfs(&self.path) => ("dfs.blocksize", 128 << 20),
            true => ("fs.s3a.block.size", 32 << 20),
            false => ("fs.local.block.size", 32 << 20),
        }
    }

    fn can_be_cut(&self) -> bool {
        let suffix = self.path.extension().unwrap_or_default();
        self.len > 0
            && !COMPRESSED
                .iter()
                .any(|known| suffix.eq_ignore_ascii_case(known))
    }
}

/// The paths and patterns that the job names.
pub fn patterns(
    options: &Options,
    settings: &Settings,
    file_system: &FileSystem,
) -> Result<Vec<PathBuf>> {
    let lists = settings
        .name(INPUT_DIR)
        .into_iter()
        .chain(options.all(&["input"]));
    let patterns = lists.flat_map(|list| comma_list(list.as_bytes()));
    let locate = |pattern: &[u8]| match pattern {
        b"-" => Ok("-".into()),
        _ => file_system.locate(pattern),
    };
    patterns.map(locate).collect()
}

pub fn list(patterns: &[PathBuf], settings: &Settings) -> Result<Vec<InputFile>> {
    let mut files = Vec::new();
    for pattern in patterns {
        match pattern.as_os_str().as_bytes() {
            b"-" => files.push(InputFile {
                path: "-".into(),
                len: 0,
                is_pipe: true,
            }),
            _ => add_matches(pattern, settings, &mut files)?,
        }
    }
    Ok(files)
}

fn add_matches(path: &Path, settings: &Settings, files: &mut Vec<InputFile>) -> Result<()> {
    let (name, pattern) = (shown(path), path.as_os_str().as_bytes());
    let glob = Glob::parse(pattern, Dialect::Hadoop)
        .map_err(|reason| Error::usage(format!("bad pattern '{name}': {reason}")))?;
    let (mut has_match, mut has_hidden) = (false, false);
    walk_glob(
        Stores::default().of(path)?,
        &glob,
        &mut |path, status, found| {
            if found == Found::ByGlob && is_hidden(path.file_name().unwrap_or_default().as_bytes())
            {
                has_hidden = true;
                return Ok(false);
            }
            has_match |= found == Found::ByGlob;
            if status.kind != FileKind::Folder {
                let is_pipe = status.kind != FileKind::File;
                let len = if is_pipe { 0 } else { status.identity.len };
                files.push(InputFile {
                    path: path.into(),
                    len,
                    is_pipe,
                });
            } else if found == Found::InFolder && !settings.flag(RECURSIVE, false) {
                if settings.flag(IGNORE_SUBFOLDERS, false) {
                    return Ok(false);
                }
                let error = Error::usage(format!("not a file: '{}'", shown(path)));
                return Err(error.with_hint(format!("to read subfolders, add -D {RECURSIVE}=true")));
            }
            Ok(true)
        },
    )?;
    if has_match {
        return Ok(());
    }
    let error = Error::usage(match is_glob(pattern) {
        true => format!("input pattern '{name}' matches 0 files"),
        false => format!("input path does not exist: '{name}'"),
    });
    Err(match has_hidden {
        true => error.with_hint("Hadoop passes over names that start with _ or ."),
        false => error,
    })
}

/// Splits of a block each. Local mode takes no notice of `mapreduce.job.maps`.
pub fn split_by_size(
    files: &[InputFile],
    settings: &Settings,
    records: Records,
) -> Result<Vec<Split>> {
    let least = settings.integer(
        "mapreduce.input.fileinputformat.split.minsize",
        0..=i64::MAX,
    )?;
    let mut splits = Vec::new();
    for file in files {
        let (key, usual) = file.block_size();
        let block = settings.size(key)?.unwrap_or(usual);
        let size = block.max(least.unwrap_or(0) as u64);
        let can_be_cut = records == Records::Synced || file.can_be_cut();
        // A line that starts right at a cut is still the earlier split's.
        let overlap = u64::from(records == Records::Lines);
        let split = |start: u64, end: u64| Split {
            path: file.path.clone(),
            start,
            len: end.min(file.len) - start,
            owned: start + overlap.min(start)..end.saturating_add(overlap),
        };
        let (mut cut, remedy) = (0, format!("raise {key}"));
        while can_be_cut && (file.len - cut) as f64 / size as f64 > 1.1 {
            push(&mut splits, split(cut, cut + size), &remedy)?;
            cut += size;
        }
        splits.push(split(cut, u64::MAX));
    }
    Ok(largest_first(splits))
}

/// Splits of so many lines each, as `NLineInputFormat` makes them.
pub fn split_by_lines(files: &[InputFile], settings: &Settings) -> Result<Vec<Split>> {
    const KEY: &str = "mapreduce.input.lineinputformat.linespermap";
    let lines = settings.count(KEY, 1)?.unwrap_or(1);
    let remedy = format!("raise {KEY}");
    let mut splits = Vec::new();
    for file in files.iter().filter(|file| file.len > 0 || file.is_pipe) {
        if !file.can_be_cut() {
            let error = Error::usage("NLineInputFormat needs a plain, uncompressed file");
            return Err(error.at(shown(&file.path)));
        }
        let unreadable = |cause| Error::io("read", &file.path, cause);
        let mut reader = BufReader::new(Stores::default().open(&file.path)?);
        let mut start = 0;
        loop {
            let mut len = 0;
            for _ in 0..lines {
                match reader.skip_until(b'\n').map_err(unreadable)? {
                    0 => break,
                    line => len += line as u64,
                }
            }
            if len == 0 {
                break;
            }
            push(&mut splits, file.split(start..start + len), &remedy)?;
            start += len;
        }
    }
    Ok(largest_first(splits))
}

fn push(splits: &mut Vec<Split>, split: Split, remedy: &str) -> Result<()> {
    if splits.len() >= MAX_TASKS {
        let error = Error::usage(format!("the job has more than {MAX_TASKS} map tasks"));
        return Err(error.with_hint(remedy));
    }
    splits.push(split);
    Ok(())
}

fn largest_first(mut splits: Vec<Split>) -> Vec<Split> {
    splits.sort_by_key(|split| Reverse(split.len));
    splits
}
