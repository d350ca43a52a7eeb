//! Folder listings and globs, in name order.
//!
//! The `glob` crate's own walk silently passes over names that are not UTF-8, which would lose
//! their records, so only its matcher is used.

use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind::NotADirectory, ErrorKind::NotFound};
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use crate::error::{Error, Result, printable};

pub(super) fn names_in(folder: &Path) -> io::Result<Vec<OsString>> {
    let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name()));
    let mut names = entries.collect::<io::Result<Vec<_>>>()?;
    names.sort_unstable();
    Ok(names)
}

/// The paths that match `pattern`, in which `**` stands for any number of folders.
pub(super) fn expand(pattern: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = vec![PathBuf::new()];
    let mut parts = pattern.iter().map(|part| part.to_string_lossy()).peekable();
    while let Some(part) = parts.next() {
        if !part.contains(['*', '?', '[']) {
            paths.iter_mut().for_each(|path| path.push(&*part));
            continue;
        }
        let matcher = Pattern::new(&part).map_err(|fault| {
            let shown = printable(pattern.as_os_str().as_encoded_bytes());
            Error::usage(format!(
                "'{shown}' is neither a file nor a glob: {}",
                fault.msg
            ))
        })?;
        // A last `**` is a `*`: the folders that it matches are read recursively anyway.
        let is_recursive = part == "**" && parts.peek().is_some();
        let mut folders = std::mem::take(&mut paths);
        while let Some(folder) = folders.pop() {
            let matches = matches_in(&folder, &matcher)?;
            if is_recursive {
                folders.extend(
                    matches
                        .into_iter()
                        .filter(|path| path.is_dir() && !path.is_symlink()),
                );
                paths.push(folder);
            } else {
                paths.extend(matches);
            }
        }
    }
    paths.retain(|path| path.symlink_metadata().is_ok());
    paths.sort_unstable();
    Ok(paths)
}

fn matches_in(folder: &Path, matcher: &Pattern) -> Result<Vec<PathBuf>> {
    let as_a_shell = MatchOptions {
        require_literal_leading_dot: true,
        ..MatchOptions::new()
    };
    let names = match names_in(&Path::new(".").join(folder)) {
        Ok(names) => names.into_iter(),
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => return Ok(Vec::new()),
        Err(cause) => return Err(Error::io("list", folder, cause)),
    };
    let matches = names.filter(|name| matcher.matches_with(&name.to_string_lossy(), as_a_shell));
    Ok(matches.map(|name| folder.join(name)).collect())
}
