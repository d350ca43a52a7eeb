//! What a user says about the cache, and what is refused before a job starts.

use std::path::{Path, PathBuf};

use super::{digest, folder};
use crate::budget::Needs;
use crate::engine::{CacheSettings, Engine};
use crate::error::{Error, Result};
use crate::input::Listing;
use crate::memory::KIB;
use crate::store::{Stores, is_remote, refuse_url};

/// For an input's place in the catalog, and for its runs.
const MEMORY_PER_INPUT: usize = KIB;

impl CacheSettings {
    /// Readies the folder, if there is one, for a job that writes to `output`.
    pub(crate) fn prepare(
        &self,
        shuffles: bool,
        has_user_code: bool,
        output: Option<&Path>,
    ) -> Result<()> {
        let Some(root) = &self.folder else {
            return Ok(());
        };
        refuse_url(root)?;
        if !shuffles {
            return Err(
                Error::usage("this job only maps, so it has no runs for --cache to keep")
                    .with_hint("leave out --cache"),
            );
        }
        if has_user_code && self.key.is_none() {
            return Err(Error::usage("--cache needs --cache-key here, as kway cannot see when a script or a closure changes")
                .with_hint("give any text, such as a version, and change it whenever the mapper, the combiner or what they read does"));
        }
        let (cache, output) = (resolved(root), output.map(resolved));
        if output.is_some_and(|output| output.starts_with(&cache) || cache.starts_with(&output)) {
            return Err(
                Error::usage("the cache and the output cannot be one inside the other")
                    .with_hint("give --cache a folder of its own"),
            );
        }
        folder::claim(root)
    }

    pub(crate) fn needs(&self, listing: &Listing) -> Needs {
        let inputs = listing.len() * usize::from(self.folder.is_some());
        Needs::new().fixed(
            format!("keeping the runs of {inputs} files"),
            inputs * MEMORY_PER_INPUT,
        )
    }

    /// What the job of this `shape` is called in the cache. It shows nothing of the key.
    pub(super) fn job_name(&self, shape: &str) -> u128 {
        let words = self.command_line.0.iter().map(|it| it.as_encoded_bytes());
        let key = digest(&self.key).to_le_bytes();
        digest([shape.as_bytes(), &key].into_iter().chain(words))
    }
}

impl Engine {
    /// Keeps the mapped runs of each input file in `folder`, so that the same job maps only new
    /// and changed files when it is run again. It needs a [`cache_key`](Self::cache_key).
    #[must_use]
    pub fn cache(mut self, folder: impl Into<PathBuf>) -> Self {
        self.cache.folder = Some(folder.into());
        self
    }

    /// Names the job in the [`cache`](Self::cache). Change it whenever the mapper, the combiner or
    /// the partitioner changes, or anything that they read beside their records.
    #[must_use]
    pub fn cache_key(mut self, key: impl AsRef<[u8]>) -> Self {
        self.cache.key = Some(key.as_ref().into());
        self
    }
}

/// The absolute form of `path`, with no links in as much of it as exists.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    if is_remote(path) {
        let stores = Stores::default();
        let resolved = stores.of(path).ok().and_then(|it| it.resolve(path).ok());
        return resolved.unwrap_or_else(|| path.into());
    }
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let through = |above: &Path| {
        Some(
            above
                .canonicalize()
                .ok()?
                .join(path.strip_prefix(above).ok()?),
        )
    };
    path.ancestors().find_map(through).unwrap_or(path.clone())
}
