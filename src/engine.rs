//! The options that trade time, memory and disk, and never change a result.

use std::path::PathBuf;
use std::sync::Arc;

use crate::cancel::Cancel;
use crate::memory::{KIB, MIB};
use crate::platform;
use crate::run::{BLOCK_SIZE, SpillCodec};
use crate::stats::{Progress, ProgressCallback, Tally};
use crate::storage::{Faults, SpillFiles, Storage};

const MIN_MEMORY: usize = 32 * MIB;
const MAX_MEMORY: usize = 1 << 46;
const MIN_SPILL_SIZE: usize = 4 * KIB;
/// Lengths are stored in 32 bits, and an encoded record may be twice its input.
const MAX_RECORD_SIZE: usize = 1024 * MIB;

/// How much memory, disk and processor a [`Job`](crate::Job) or a [`Sorter`](crate::Sorter) may
/// use. Each has the whole budget to itself.
///
/// ```
/// use kway::{Engine, SpillCodec};
///
/// let engine = Engine::new().memory(512 << 20).threads(4).spill_codec(SpillCodec::Zstd(1));
/// ```
#[derive(Clone)]
pub struct Engine {
    pub(crate) memory: usize,
    pub(crate) reserved: usize,
    pub(crate) record_copies: usize,
    pub(crate) threads: usize,
    pub(crate) spill_size: Option<usize>,
    pub(crate) spill_codec: SpillCodec,
    pub(crate) merge_factor: usize,
    pub(crate) block_size: usize,
    pub(crate) cancel: Cancel,
    pub(crate) storage: Storage,
    spill_dirs: Vec<PathBuf>,
    pub(crate) max_record_size: Option<usize>,
    on_progress: Option<Arc<ProgressCallback>>,
}

impl Default for Engine {
    fn default() -> Self {
        Self::new()
    }
}

impl Engine {
    /// A quarter of the machine's or the container's memory, and all the cores that the process
    /// may use.
    pub fn new() -> Self {
        Self {
            memory: ((platform::usable_memory() / 4) as usize).max(MIN_MEMORY),
            reserved: 0,
            record_copies: 0,
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            spill_size: None,
            spill_codec: SpillCodec::default(),
            merge_factor: usize::MAX,
            block_size: BLOCK_SIZE,
            cancel: Cancel::new(),
            storage: Storage::default(),
            spill_dirs: Vec::new(),
            max_record_size: None,
            on_progress: None,
        }
    }

    /// The ceiling on resident memory, in bytes, including a small program around the job. Less
    /// than 32 MiB counts as 32 MiB.
    #[must_use]
    pub fn memory(mut self, bytes: usize) -> Self {
        self.memory = bytes.clamp(MIN_MEMORY, MAX_MEMORY);
        self
    }

    /// Leaves this much more of the memory to the caller's own data.
    #[must_use]
    pub fn reserve(mut self, bytes: usize) -> Self {
        self.reserved += bytes;
        self
    }

    /// Leaves room for this many more copies of the longest record, for the one task whose
    /// [`Turn`](crate::Turn) it is. More than two in all lower the default record limit.
    #[must_use]
    pub fn reserve_records(mut self, copies: usize) -> Self {
        self.record_copies += copies;
        self
    }

    /// For a [`Sorter`](crate::Sorter) inside one task of a job that runs on this engine and has
    /// [reserved](crate::Job::reserve_per_thread) `bytes` for it. Long records take two
    /// [reserved copies](Self::reserve_records) more.
    #[must_use]
    pub fn for_task(&self, bytes: usize) -> Self {
        let mut engine = self.clone().threads(1).max_record_size(self.record_limit());
        engine.record_copies = 0;
        let needed = Context::BASE_MEMORY + self.max_encoded() + bytes;
        (engine.reserved, engine.on_progress) = (self.memory.saturating_sub(needed), None);
        engine
    }

    /// The most threads to use. Fewer run when memory or descriptors are short.
    #[must_use]
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads.max(1);
        self
    }

    /// The bytes in one spill buffer, and so in one run: from 4 KiB, up to a thread's share of the
    /// memory. Input past it spills.
    #[must_use]
    pub fn spill_size(mut self, bytes: usize) -> Self {
        self.spill_size = Some(bytes.max(MIN_SPILL_SIZE));
        self
    }

    /// How runs are compressed.
    #[must_use]
    pub fn spill_codec(mut self, codec: SpillCodec) -> Self {
        self.spill_codec = codec;
        self
    }

    /// Adds a folder for runs. Several take turns. With none it is `$TMPDIR`, or else `/var/tmp`,
    /// because `/tmp` is often in memory.
    #[must_use]
    pub fn spill_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.spill_dirs.push(folder.into());
        self
    }

    /// The most runs in one merge, from 2. By default it is as many as fit in memory.
    #[must_use]
    pub fn merge_factor(mut self, runs: usize) -> Self {
        self.merge_factor = runs.max(2);
        self
    }

    /// Refuses input records that are longer than this, at most 1 GiB. The default is an eighth of
    /// the memory, or down to a thirty-second for a job that would not fit otherwise. An emitted key and value may take twice as much together.
    #[must_use]
    pub fn max_record_size(mut self, bytes: usize) -> Self {
        self.max_record_size = Some(bytes);
        self
    }

    /// Lets `cancel` stop the job.
    #[must_use]
    pub fn cancel_with(mut self, cancel: Cancel) -> Self {
        self.cancel = cancel;
        self
    }

    /// Calls `callback` often, from the threads that do the work.
    #[must_use]
    pub fn on_progress(mut self, callback: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.on_progress = Some(Arc::new(callback));
        self
    }

    /// For tests: makes storage misbehave.
    #[doc(hidden)]
    #[must_use]
    pub fn faults(mut self, faults: Arc<dyn Faults>) -> Self {
        self.storage.faults = Some(faults);
        self
    }

    /// The handle that stops its jobs.
    pub fn cancel_handle(&self) -> &Cancel {
        &self.cancel
    }

    /// The ceiling on resident memory.
    pub fn memory_limit(&self) -> usize {
        self.memory
    }

    /// The most threads that a job will use. Each may hold a few files and pipes open.
    pub fn thread_limit(&self) -> usize {
        let descriptors = platform::descriptor_limit().saturating_sub(12 + self.spill_dirs.len());
        self.threads.min(descriptors / 6).max(1)
    }

    /// The longest input record that a job takes.
    pub fn record_limit(&self) -> usize {
        self.max_record_size
            .unwrap_or(self.memory / (2 * self.record_copies + 4).max(8))
            .min(MAX_RECORD_SIZE)
    }

    /// If a job has lowered the default record limit to `limit`, the memory with which it would
    /// take records of an eighth of the present memory, as other jobs do, and have room to merge them.
    pub(crate) fn memory_for_usual_records(&self, limit: usize) -> Option<usize> {
        let usual = (self.memory / 8).min(MAX_RECORD_SIZE);
        (self.max_record_size.is_none() && limit < usual)
            .then(|| (usual.div_ceil(limit) + 1) * self.memory)
    }

    /// The least memory, from this engine's up, with which it `fits`. A refusal names this, so it
    /// allows for the program starting a little larger next time.
    pub(crate) fn memory_that(&self, fits: impl Fn(&Self) -> bool) -> usize {
        let (mut too_few, mut enough) = (self.memory / MIB, MAX_MEMORY / MIB);
        while too_few + 1 < enough {
            let middle = too_few.midpoint(enough);
            match fits(&self.clone().memory(middle * MIB).reserve(MIB)) {
                true => enough = middle,
                false => too_few = middle,
            }
        }
        enough * MIB
    }

    /// The memory that no buffer can have.
    pub(crate) fn fixed_memory(&self) -> usize {
        self.program_memory() + self.record_copies * self.record_limit()
    }

    /// The same once the mappers have run. By then more of the program is resident, and each of
    /// their threads has left some memory with the allocator.
    pub(crate) fn merging_memory(&self) -> usize {
        let threads = self.thread_limit().min(self.memory / (4 * MIB));
        self.fixed_memory() + MIB + threads * 512 * KIB
    }

    /// The part of the fixed memory which is not for copies of records.
    pub(crate) fn program_memory(&self) -> usize {
        Context::BASE_MEMORY + self.reserved
    }

    /// The most bytes in an encoded key and value: a key may repeat the record that it is from.
    pub(crate) fn max_encoded(&self) -> usize {
        2 * self.record_limit() + 64 * KIB
    }

    /// The first of the folders that runs go to.
    pub fn spill_folder(&self) -> PathBuf {
        self.spill_dirs.first().cloned().unwrap_or_else(|| {
            let named = std::env::var_os("TMPDIR").filter(|folder| !folder.is_empty());
            named.unwrap_or_else(|| "/var/tmp".into()).into()
        })
    }

    fn spill_files(&self) -> SpillFiles {
        let mut folders = self.spill_dirs.clone();
        if folders.is_empty() {
            folders.push(self.spill_folder());
        }
        SpillFiles::new(self.storage.clone(), folders)
    }
}

/// What all parts of one running job share.
#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) engine: Engine,
    pub(crate) cancel: Cancel,
    pub(crate) tally: Arc<Tally>,
    pub(crate) spill_files: Arc<SpillFiles>,
}

impl Context {
    /// What a small program has resident before its job starts.
    pub(crate) const PROGRAM_MEMORY: usize = 4608 * KIB;
    /// That, and the code and the small allocations of the job.
    const BASE_MEMORY: usize = Self::PROGRAM_MEMORY + 2 * MIB;
    /// A thread's stack and its share of the allocator.
    pub(crate) const THREAD_MEMORY: usize = 192 * KIB;

    pub(crate) fn new(engine: &Engine, is_map_only: bool) -> Self {
        Self {
            engine: engine.clone(),
            cancel: engine.cancel.for_one_job(),
            tally: Arc::new(Tally::new(engine.on_progress.clone(), is_map_only)),
            spill_files: Arc::new(engine.spill_files()),
        }
    }

    pub(crate) fn stats(&self) -> crate::Stats {
        crate::Stats {
            spilled_bytes: self.spill_files.written(),
            peak_spill_bytes: self.spill_files.peak(),
            memory: self.engine.memory as u64,
            ..self.tally.snapshot()
        }
    }
}
