//! Keeps the mapped runs of each input, so that a later job maps only what is new.
//!
//! An entry is reused if its input has the same content and the same `recipe`. `lookup` finds such
//! entries before the map stage, and `recording` makes one for each input that is mapped. In doubt
//! an input is mapped again, and a doubtful result is not kept.

#[cfg(feature = "cli")]
mod command_line;
mod folder;
mod lookup;
mod manifest;
mod recipe;
mod recording;
mod settings;

use std::collections::HashSet;
use std::collections::hash_map::{Entry, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use twox_hash::XxHash3_128;

pub(crate) use manifest::Figures;
pub(crate) use recipe::TASK_NUMBER;
pub(crate) use recording::{Recording, Share};
pub(crate) use settings::resolved;

use self::folder::{EntryId, JobFolder};
use crate::cancel::lock;
use crate::error::Result;
use crate::input::{InputFile, Listing};
use crate::merge::SortedSource;
use crate::platform;
use crate::run::{KeptFile, Run, RunPlace};
use crate::shuffle::RunSet;
use crate::store::{Identity, is_remote};

/// A file's times move in steps of up to this, or of [`COARSE_TICK`] if they are whole seconds.
const TICK: Duration = Duration::from_millis(20);
const COARSE_TICK: Duration = Duration::from_millis(2020);
/// A file that last changed this long ago is past its tick, even by a file server's clock.
const LONG_AGO: Duration = Duration::from_secs(300);

/// One job's use of the cache.
pub(crate) struct Cache {
    folder: JobFolder,
    /// Stands for what all the job's entries depend on.
    recipe: u128,
    /// The job's runs, to which those of each input are added.
    runs: Arc<RunSet>,
    /// For each input.
    progress: Mutex<Vec<Progress>>,
    used: Mutex<HashSet<EntryId>>,
    /// How many more files of runs may stay open.
    descriptors: AtomicUsize,
    listed: Instant,
}

#[derive(Clone)]
enum Progress {
    /// With the hash of its content, if that is known.
    Waiting(Option<Box<u128>>),
    Mapping(Arc<Recording>),
    Done,
}

impl Cache {
    /// Opens the cache of the engine that `runs` belong to, if that has one. Jobs of another `shape`
    /// have entries of their own, and a job whose `dependencies` change replaces its entries.
    pub(crate) fn open(
        runs: &Arc<RunSet>,
        listing: &Listing,
        shape: impl FnOnce() -> String,
        dependencies: &[Vec<u8>],
    ) -> Result<Option<Self>> {
        let engine = &runs.context().engine;
        let Some(root) = &engine.cache.folder else {
            return Ok(None);
        };
        // Each thread may hold six, and the output needs some.
        let taken = 16 + 6 * engine.thread_limit();
        Ok(Some(Self {
            folder: JobFolder::open(root, engine.cache.job_name(&shape()))?,
            recipe: digest(dependencies),
            runs: Arc::clone(runs),
            progress: Mutex::new(vec![Progress::Waiting(None); listing.len()]),
            used: Mutex::default(),
            descriptors: (platform::descriptor_limit().saturating_sub(taken) / 4).into(),
            listed: Instant::now(),
        }))
    }

    /// Whether the input of this rank has its runs among the job's.
    pub(crate) fn has(&self, rank: usize) -> bool {
        matches!(lock(&self.progress)[rank], Progress::Done)
    }

    /// Call before reading a file whose runs may be kept. An edit within the same tick of the file
    /// system's clock as the one before leaves no trace, so this waits for that tick to end.
    pub(crate) fn let_clock_pass(&self, identity: Identity) {
        let changed = Duration::from_nanos(identity.changed.max(0) as u64);
        let age = (SystemTime::UNIX_EPOCH + changed).elapsed();
        if !age.is_ok_and(|age| age > LONG_AGO) {
            let tick = if changed.subsec_nanos() == 0 {
                COARSE_TICK
            } else {
                TICK
            };
            std::thread::sleep(tick.saturating_sub(self.listed.elapsed()));
        }
    }

    /// Once the job has succeeded: removes those of its entries that it did not use.
    pub(crate) fn shed(self) {
        self.folder.shed(&lock(&self.used));
    }

    /// Nothing if the file cannot be read, which mapping it will report.
    fn hash(&self, file: &InputFile) -> Option<u128> {
        if is_remote(file.name()) {
            // A remote file never changes under one identity, which spares fetching it twice.
            let Identity {
                device,
                inode,
                len,
                modified,
                ..
            } = file.identity()?;
            return Some(digest(
                [device, inode, len, modified as u64].map(u64::to_le_bytes),
            ));
        }
        let context = self.runs.context();
        (file.content_hash(&context.engine.stores, &context.cancel)).ok()
    }

    fn is_unchanged(&self, file: &InputFile) -> bool {
        // Every read of a remote file checks this.
        is_remote(file.name())
            || file.current_identity(&self.runs.context().engine.stores) == file.identity()
    }

    /// Opens an entry's runs for an input that has this `rank` now.
    fn reopen(&self, entry: EntryId, places: &[RunPlace], rank: usize) -> Result<Vec<Run>> {
        let (stores, stem) = (&self.runs.context().engine.stores, self.folder.stem(entry));
        let rank = self.runs.rules.layout.has_order().then_some(rank as u32);
        let mut files = HashMap::new();
        let open = |&place: &RunPlace| {
            let file = match files.entry(place.file) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => {
                    let take_one = |left: usize| left.checked_sub(1);
                    let stays_open = self.descriptors.fetch_update(Relaxed, Relaxed, take_one);
                    unknown.insert(KeptFile::open(
                        stores,
                        &stem,
                        place.file,
                        stays_open.is_ok(),
                    )?)
                }
            };
            Run::reopen(file.extent(place), rank)
        };
        places.iter().map(open).collect()
    }

    fn add(&self, runs: Vec<Run>) {
        let runs = runs.into_iter().map(Arc::new);
        self.runs.add(runs.map(SortedSource::Run));
    }
}

/// A pipe has none, and a file that claims to be empty may not be, as under `/proc`.
pub(crate) fn identity_to_keep(file: &InputFile) -> Option<Identity> {
    file.identity().filter(|identity| identity.len > 0)
}

/// A hash that tells one list of byte strings from any other.
fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> u128 {
    let mut hasher = XxHash3_128::new();
    for part in parts {
        hasher.write(&(part.as_ref().len() as u64).to_le_bytes());
        hasher.write(part.as_ref());
    }
    hasher.finish_128()
}
