//! Child processes as mappers, combiners and reducers.
//!
//! `kway run` and `kway hadoop` each describe their job as a [`Script`], which says only how lines
//! are cut and joined at each step:
//!
//! ```text
//! input ─feed─▶ mapper ─cut─▶ [buffer ─▶ combiner] ─▶ shuffle ─format─▶ reducer ─place─▶ output
//! ```

mod aggregate;
mod aliases;
mod batch;
mod child;
mod cut;
mod feed;
mod key_fields;
mod lines;
mod mapper;
mod pace;
mod pairs;
mod process;
mod program;
mod reducer;
mod reports;
mod shuffle;
mod store;

use std::sync::Arc;

use crate::budget::Needs;
use crate::fields::Selection;
use crate::{Destination, Engine, Input, Job, Output, Partition, Result, Stats, Task, platform};

pub(crate) use self::aliases::new_name;
pub(crate) use self::cut::{Cut, Separator};
pub(crate) use self::feed::{Delimiter, Feed, RecordEnd, View};
pub(crate) use self::key_fields::KeyFields;
pub(crate) use self::lines::LineEnds;
pub(crate) use self::process::{Process, ProcessState};
pub(crate) use self::program::{Environment, JOB_WIDE_SETTINGS, Program, file_uri, is_hdfs};
pub(crate) use self::reports::Reporter;
pub(crate) use self::shuffle::{KeyOrder, LineFormat, Partitioner};
pub(crate) use self::store::Placement;

use self::child::{CHILD_MEMORY, Child, Limits};
use self::lines::READ_SIZE;
use self::mapper::{ShufflingMapper, StoringMapper};
use self::program::TaskInfo;
use self::reducer::{AggregateReducer, LineReducer};

/// A job of commands.
pub(crate) struct Script {
    pub feed: Feed,
    /// Takes the place of `feed`, and must be the input's format.
    pub selection: Option<Arc<Selection>>,
    /// Without one, what it would read is the map output.
    pub mapper: Option<Program>,
    /// Where the key of a mapper's line ends.
    pub cut: Cut,
    pub combiner: Option<Combiner>,
    pub shuffle: KeyOrder,
    pub reduce: Reduce,
    pub store: Placement,
    pub environment: Environment,
    /// A hash of what the mappers get that is not on the command line, for the cache.
    pub dependencies: u128,
}

pub(crate) struct Combiner {
    pub program: Program,
    /// Makes the lines that it reads.
    pub format: LineFormat,
    /// Cuts the lines that it writes, unless they are long enough for `longer_cut`.
    pub cut: Cut,
    pub longer_cut: Option<Cut>,
    /// Whether it runs once for each partition, and its lines stay there whatever their keys.
    pub keeps_partitions: bool,
}

/// What follows the mappers. Each format makes lines of keys and values.
pub(crate) enum Reduce {
    MapOnly,
    Identity(LineFormat),
    Aggregate(LineFormat),
    Command {
        program: Program,
        format: LineFormat,
        /// Whether what it says about an empty partition is dropped.
        mutes_empty_partitions: bool,
    },
}

/// The start and length that a task's variables tell of.
pub(crate) type SplitOf<'a> = &'a (dyn Fn(&Task<'_>) -> (u64, u64) + Sync);

impl Script {
    pub(crate) fn run(
        &self,
        input: Input,
        split_of: SplitOf<'_>,
        destination: &Destination,
        engine: &Engine,
    ) -> Result<Stats> {
        let input = match &self.feed.records {
            RecordEnd::Delimited(delimiter) => delimiter.frame(input),
            RecordEnd::Pairs => input.format(Arc::new(pairs::Pairs)),
            RecordEnd::Lines | RecordEnd::HadoopLines => input,
        };
        let children = 1 + usize::from(self.combiner.is_some());
        let threads = engine.thread_limit().min(most_threads(children));
        let engine = engine.clone().threads(threads);
        let batch_memory = self.batch_memory(&engine);
        let engine = &engine.needing(self.needs(batch_memory));
        let limits = Limits {
            // No more than an ordinary chunk, of which each thread has room for as many copies.
            short_line_len: (engine.memory_limit() / 256 / engine.thread_limit()).max(READ_SIZE),
            max_line_len: engine.record_limit(),
            pipe_capacity: pace::fair_capacity(children * engine.thread_limit()),
        };
        let shared = ScriptJob {
            script: self,
            split_of,
            limits,
            batch_memory,
            is_cached: engine.cache.folder.is_some(),
        };
        let stats = shared.job().run(&input, destination, engine)?;
        process::dismiss_watchers();
        Ok(stats)
    }

    /// What the tasks hold beside the engine's own buffers.
    fn needs(&self, batch_memory: usize) -> Needs {
        // The line, and under a comparator its rank and a copy of the key and value.
        let line = |name| {
            let compared = if self.shuffle.comparator.is_some() {
                2
            } else {
                0
            };
            let line = Needs::new().record_copies(name, 1);
            line.record_copies("comparing keys", compared)
        };
        let mut mapping = line("reading a mapper's lines");
        if self.combiner.is_some() {
            // A comparator also keeps the first rank and key of a group, and the batch holds a rank.
            let compared = if self.shuffle.comparator.is_some() {
                3
            } else {
                0
            };
            mapping = mapping
                .and(line("reading a combiner's lines"))
                .record_copies("sorting lines for a combiner", 1 + compared);
        }
        let is_aggregate = matches!(self.reduce, Reduce::Aggregate(_));
        let reducing = line("reducing lines").record_copies("aggregating", is_aggregate.into());
        let combining = if self.combiner.is_some() {
            CHILD_MEMORY + batch_memory
        } else {
            0
        };
        reducing
            .or(mapping)
            .per_thread("running scripts", CHILD_MEMORY)
            .per_thread("running a combiner", combining)
    }

    /// With no reducer to finish the combiner's work, the size of a batch shows in the result, so
    /// then no engine option may change it.
    fn batch_memory(&self, engine: &Engine) -> usize {
        const LEAST: usize = 1 << 20;
        let share = engine.memory_limit() / 32 / engine.thread_limit();
        match (&self.combiner, &self.reduce) {
            (None, _) => 0,
            (Some(_), Reduce::Command { .. }) => share.clamp(LEAST, 32 * LEAST),
            (Some(_), _) => LEAST,
        }
    }

    /// Whether the input's keys and values are the map output, and never become lines to be cut.
    fn passes_pairs_on(&self) -> bool {
        self.mapper.is_none() && matches!(self.feed.records, RecordEnd::Pairs)
    }

    fn terminator(&self) -> u8 {
        self.environment.line_ends.terminator()
    }

    fn put(&self, block: &[u8], out: &mut Output) -> Result<()> {
        self.store.put(block, self.terminator(), out)
    }
}

/// How many threads have the descriptors to run `children` each.
fn most_threads(children: usize) -> usize {
    // Three pipes and a watcher's for each child, three more while one starts, and four files.
    let descriptors = platform::descriptor_limit().saturating_sub(24);
    (descriptors / (4 * children + 7)).max(1)
}

/// What the tasks of a job share.
struct ScriptJob<'a> {
    script: &'a Script,
    split_of: SplitOf<'a>,
    limits: Limits,
    batch_memory: usize,
    is_cached: bool,
}

impl<'a> ScriptJob<'a> {
    fn job(&'a self) -> Job<'a> {
        let script = self.script;
        let shuffled = Job::map_tasks(move |task| ShufflingMapper::start(self, task))
            .combine(|total, more| *total = total.wrapping_add(more))
            .partition_by(|(_, partition, _), _| partition as usize);
        let is_plain =
            script.shuffle.comparator.is_none() && matches!(script.store, Placement::Lines);
        let job = match &script.reduce {
            Reduce::MapOnly => {
                return Job::map_tasks(move |task| StoringMapper::start(self, task)).map_only();
            }
            // With no state to keep, even one partition is written on all cores.
            Reduce::Identity(format) if is_plain => {
                shuffled.each(move |(key, _, value), times, out| {
                    (0..times).try_for_each(|_| format.write((key, value), out))
                })
            }
            Reduce::Identity(format) => {
                shuffled.reduce_partitions(move |_| Ok(LineReducer::new(self, format, None, false)))
            }
            Reduce::Aggregate(format) => {
                shuffled.reduce_partitions(move |_| Ok(AggregateReducer::new(self, format)))
            }
            Reduce::Command {
                program,
                format,
                mutes_empty_partitions,
            } => shuffled.reduce_partitions(move |partition| {
                let child = self.start(program, &reduce_task_info(partition))?;
                Ok(LineReducer::new(
                    self,
                    format,
                    Some(child),
                    *mutes_empty_partitions,
                ))
            }),
        };
        job.partitions(script.shuffle.partitions)
            .depends_on(script.dependencies.to_le_bytes())
    }

    fn start(&'a self, program: &'a Program, task: &TaskInfo) -> Result<Child<'a>> {
        let limits = Limits {
            max_line_len: task.record_limit.unwrap_or(self.limits.max_line_len),
            ..self.limits
        };
        Child::start(program, task, &self.script.environment, limits)
    }

    /// Waits for the room that copies of an entry take, if it is long.
    #[inline]
    fn admit(&self, order: &[u8], rest: &[u8], out: &Output) -> Result<()> {
        match order.len() + rest.len() > self.limits.short_line_len {
            true => out.turn().wait(),
            false => Ok(()),
        }
    }

    fn map_task_info(&self, task: &Task<'_>) -> TaskInfo {
        let (start, len) = (self.split_of)(task);
        TaskInfo {
            number: task.number,
            input: Some((task.file.path().into(), start, len)),
            output_folder: task.output_folder.map(Into::into),
            cancel: task.cancel.clone(),
            turn: task.turn.clone(),
            record_limit: Some(task.record_limit),
            is_cached: self.is_cached,
        }
    }
}

fn reduce_task_info(partition: &Partition<'_>) -> TaskInfo {
    TaskInfo {
        number: partition.number,
        input: None,
        output_folder: partition.output_folder.map(Into::into),
        cancel: partition.cancel.clone(),
        turn: partition.turn.clone(),
        record_limit: None,
        is_cached: false,
    }
}
