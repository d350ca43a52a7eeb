//! What tells one Streaming job's kept runs from another's.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use twox_hash::XxHash3_128;

use super::options::Options;
use super::paths::entries;
use super::settings::Settings;
use super::shipment::{ShippedFiles, WorkFolder};
use crate::engine::CommandLine;
use crate::script::JOB_WIDE_SETTINGS;
use crate::{Error, Result};

/// What names the job: its Streaming options, less those that change from night to night.
pub(super) fn command_line(options: &Options) -> CommandLine {
    let given = options.iter();
    let lasting = given.filter(|(name, _)| !["input", "output"].contains(name));
    let words = lasting.flat_map(|(name, value)| [OsStr::new(name), value]);
    CommandLine::new(
        [OsStr::new("hadoop")]
            .into_iter()
            .chain(words)
            .map(Into::into),
    )
}

/// A hash of what the mappers get that the command line only names: settings and shipped files.
pub(super) fn dependencies(
    settings: &Settings,
    shipped: &ShippedFiles,
    folder: Option<&WorkFolder>,
) -> Result<u128> {
    let mut hash = Hash::default();
    for (key, value) in settings.iter() {
        if !JOB_WIDE_SETTINGS.contains(&key) {
            hash.add(key.as_bytes());
            hash.add(value.as_bytes());
        }
    }
    for source in shipped.local_sources() {
        hash.add_path(source)?;
    }
    for (url, identity) in folder.iter().flat_map(|folder| &folder.downloads) {
        hash.add(format!("{url:?} {identity:?}").as_bytes());
    }
    Ok(hash.state.finish_128())
}

#[derive(Default)]
struct Hash {
    state: XxHash3_128,
    /// Links can lead back to these.
    folders: BTreeSet<PathBuf>,
}

impl Hash {
    fn add(&mut self, bytes: &[u8]) {
        self.state.write(&(bytes.len() as u64).to_le_bytes());
        self.state.write(bytes);
    }

    /// Adds a file's name and content, or all that is in a folder.
    fn add_path(&mut self, path: &Path) -> Result<()> {
        let unreadable = |cause| Error::io("read", path, cause);
        self.add(path.as_os_str().as_encoded_bytes());
        if path.is_file() {
            let content = content_hash(path).map_err(unreadable)?;
            self.add(&content.to_le_bytes());
        } else if path.is_dir()
            && self
                .folders
                .insert(path.canonicalize().map_err(unreadable)?)
        {
            entries(path)?
                .iter()
                .try_for_each(|entry| self.add_path(entry))?;
        }
        Ok(())
    }
}

fn content_hash(path: &Path) -> io::Result<u128> {
    let mut state = XxHash3_128::new();
    let mut file = BufReader::with_capacity(128 << 10, File::open(path)?);
    while let block @ [_, ..] = file.fill_buf()? {
        let len = block.len();
        state.write(block);
        file.consume(len);
    }
    Ok(state.finish_128())
}
