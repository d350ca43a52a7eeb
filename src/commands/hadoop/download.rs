//! Copies a shipped file or folder from a remote store, as the commands can only open local ones.

use std::fs::{DirBuilder, OpenOptions};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::memory::KIB;
use crate::store::{FileKind, Identity, Status, Stores};
use crate::{Cancel, Error, Result};

use super::shown;

/// Hadoop lets the user run whatever it ships. Nobody else may read the copy.
const MODE: u32 = 0o700;

/// Each file that was copied, and which version of it.
pub(super) type Downloads = Vec<(PathBuf, Identity)>;

pub(super) struct Downloader<'a> {
    stores: Stores,
    cancel: &'a Cancel,
    pub(super) done: Downloads,
}

impl<'a> Downloader<'a> {
    pub(super) fn new(cancel: &'a Cancel) -> Self {
        Self {
            stores: Stores::default(),
            cancel,
            done: Vec::new(),
        }
    }

    pub(super) fn download(&mut self, url: &Path, target: &Path) -> Result<()> {
        let status = self.stores.of(url)?.status(url);
        let status = status.map_err(|cause| Error::io("ship", url, cause))?;
        self.copy(url, status, target)
    }

    fn copy(&mut self, url: &Path, status: Status, target: &Path) -> Result<()> {
        let failure = |cause| Error::io("ship", url, cause);
        if status.kind != FileKind::Folder {
            let file = self.stores.open_listed(url, status.identity)?;
            self.done.push((url.into(), status.identity));
            let copied = self.copy_bytes(BufReader::with_capacity(256 * KIB, file), target);
            return self.cancel.check().and(copied.map_err(failure));
        }
        (DirBuilder::new().mode(MODE).create(target)).map_err(failure)?;
        let mut entries = self.stores.of(url)?.list(url).map_err(failure)?;
        entries.sort();
        for ((name, _), status) in entries.iter().zip(entries.statuses()) {
            // An object's key may have `..` in it.
            if Path::new(name).file_name() != Some(name) {
                let message = format!("no local file can be named '{}'", shown(name));
                return Err(failure(io::Error::other(message)));
            }
            match status {
                Some(status) => self.copy(&url.join(name), status, &target.join(name))?,
                None => self.download(&url.join(name), &target.join(name))?,
            }
        }
        Ok(())
    }

    fn copy_bytes(&self, mut source: impl BufRead, target: &Path) -> io::Result<()> {
        let mut options = OpenOptions::new();
        let mut copy = (options.write(true).create_new(true).mode(MODE)).open(target)?;
        while let block @ [_, ..] = source.fill_buf()? {
            let len = block.len();
            copy.write_all(block)?;
            source.consume(len);
            self.cancel.check().map_err(io::Error::other)?;
        }
        Ok(())
    }
}
