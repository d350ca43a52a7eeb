//! A destination that is one stream of bytes: standard output, a device, or a file.

use std::fs::{self, OpenOptions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;
use std::sync::Mutex;

use rustix::fs::{Access, access};

use super::follow_links;
use crate::cancel::lock;
use crate::engine::Context;
use crate::error::{Error, Result};
use crate::output::staging::Staging;
use crate::platform;
use crate::storage::File;

pub(super) struct Single {
    file: File,
    /// The bytes written, once the opening has been.
    len: Mutex<Option<u64>>,
    /// Absent if the bytes go straight to where they belong.
    staging: Option<Staging>,
    /// A power cut must not cost both the old file and the new.
    replaces: bool,
}

impl Single {
    pub(super) fn open(descriptor: impl AsFd, name: &str, context: &Context) -> Result<Self> {
        let name = Path::new(name);
        let handle = descriptor.as_fd().try_clone_to_owned();
        let handle = handle.map_err(|cause| Error::io("write", name, cause))?;
        Ok(Self::direct(
            context.engine.storage.adopt(handle.into(), name),
        ))
    }

    pub(super) fn create(path: &Path, context: &Context) -> Result<Self> {
        let storage = &context.engine.storage;
        let refusal = |cause| Error::io("write", path, cause);
        let old = match fs::metadata(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound && path.file_name().is_some() => {
                None
            }
            found => Some(found.map_err(refusal)?),
        };
        let target = follow_links(path);
        if let Some(old) = &old {
            if old.is_dir() {
                let error = refusal(io::ErrorKind::IsADirectory.into());
                return Err(error.with_hint("-o names a file; -O names a folder to make"));
            }
            // A name such as /dev/stdout means the open file, which renaming would not reach.
            if !old.is_file()
                || ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"]
                    .iter()
                    .any(|open| path.starts_with(open))
            {
                return Ok(Self::direct(storage.open(
                    path,
                    path,
                    OpenOptions::new().append(true),
                )?));
            }
            access(path, Access::WRITE_OK).map_err(|cause| refusal(cause.into()))?;
        }

        let staging = Staging::new(path, target, storage, &context.cancel)?;
        let mode = if old.is_some() { 0o600 } else { 0o666 };
        let file = storage.open(
            &staging.content(),
            path,
            OpenOptions::new().write(true).create_new(true).mode(mode),
        )?;
        if let Some(old) = &old {
            // Only root may give a file away, but anyone may keep a group that they are in.
            let _ = fchown(file.handle(), Some(old.uid()), None);
            let _ = fchown(file.handle(), None, Some(old.gid()));
            file.handle()
                .set_permissions(old.permissions())
                .map_err(refusal)?;
        }
        Ok(Self {
            staging: Some(staging),
            replaces: old.is_some(),
            ..Self::direct(file)
        })
    }

    fn direct(file: File) -> Self {
        platform::enlarge_pipe(file.handle());
        Self {
            file,
            len: Mutex::new(None),
            staging: None,
            replaces: false,
        }
    }

    pub(super) fn append(
        &self,
        bytes: &[u8],
        opening: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<()> {
        let mut len = lock(&self.len);
        if len.is_none() {
            self.file.write(&opening()?)?;
        }
        self.file.write(bytes)?;
        let len = len.get_or_insert(0);
        let old_len = std::mem::replace(len, *len + bytes.len() as u64);
        if self.staging.is_some() {
            self.file.allocate_ahead(old_len, *len);
        }
        if self.replaces {
            self.file.write_behind(old_len, *len);
        }
        Ok(())
    }

    pub(super) fn commit(
        &self,
        empty: impl FnOnce() -> Result<Vec<u8>>,
        trailer: &[u8],
    ) -> Result<()> {
        self.append(trailer, empty)?;
        let Some(staging) = &self.staging else {
            return Ok(());
        };
        self.file.trim()?;
        if self.replaces {
            self.file.sync()?;
        }
        staging.publish_file()
    }
}
