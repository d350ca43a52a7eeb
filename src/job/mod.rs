//! The typed API, and the two stages that run a job.
//!
//! The builder erases the user's types into boxed pieces that are called once per chunk or per
//! range, so only those inner loops are compiled for each job.

mod cursor;
mod emitter;
mod groups;
mod map_stage;
mod mapped;
mod mapper;
mod partition;
mod plan;
mod reduce_stage;
mod reducer;
mod rows;
mod streamed;

use std::sync::Arc;

pub use emitter::Emitter;
pub use mapped::Mapped;
pub use mapper::{Mapper, Task};
pub use partition::hash_partition;
pub use reducer::{Partition, Reducer};
pub use rows::{Piece, Rows, Values};
pub use streamed::{Batch, Streams};

use self::mapper::MakeMapper;
use self::reduce_stage::Reduction;
use self::streamed::Streamed;
use crate::engine::{Context, Engine};
use crate::error::{Error, Result};
use crate::input::{Input, Listing};
use crate::memory::MIB;
use crate::output::{Destination, Files, Names, Output, Part, Stage};
use crate::shuffle::Shuffle;
use crate::stats::{Phase, Stats};
use crate::workers::catching;

/// A stateful mapper sees this much of a plain file.
const TASK_SIZE: u64 = 64 * MIB as u64;
const MOST_PARTITIONS: usize = 1_000_000;

type Epilogue<'j> = dyn FnOnce(&mut Output) -> Result<()> + Send + 'j;

/// A MapReduce job, ready to run. Start one with [`Job::map`].
///
/// ```
/// use kway::{Destination, Engine, Input, Job};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let (text, counts) = (folder.path().join("text"), folder.path().join("counts"));
/// # std::fs::write(&text, "to be or\nnot to be\n").unwrap();
/// let stats = Job::map(|line, out| line.words().try_for_each(|word| out.emit(word, 1u64)))
///     .combine(|total, more| *total += more)
///     .reduce(|word, counts, out| out.write((word, counts.sum::<u64>())))
///     .run(&Input::new([&text]), &Destination::file(&counts), &Engine::new())?;
///
/// assert_eq!(std::fs::read_to_string(&counts).unwrap(), "be\t2\nnot\t1\nor\t1\nto\t2\n");
/// assert_eq!(stats.records_in, 2);
/// # Ok::<(), kway::Error>(())
/// ```
#[must_use = "a job does nothing until it is run"]
pub struct Job<'j> {
    mapping: Mapping<'j>,
    reduction: Option<Reduction<'j>>,
    partitions: Option<usize>,
    reserved_per_thread: usize,
    epilogue: Option<Box<Epilogue<'j>>>,
    streamed: Option<Box<Streamed<'j>>>,
}

/// The mappers of a job.
struct Mapping<'j> {
    /// One for the input given to [`Job::run`], then one for each of `more_inputs`.
    mappers: Vec<Box<MakeMapper<'j>>>,
    more_inputs: Vec<Input>,
    /// Whether each mapper sees one whole task.
    is_stateful: bool,
    task_size: u64,
}

/// What the stages of a running job share.
struct Running {
    context: Context,
    files: Arc<Files>,
    destination: Destination,
    names: Arc<Names>,
    reserved_per_thread: usize,
}

impl<'j> Job<'j> {
    fn new(mapping: Mapping<'j>, reduction: Option<Reduction<'j>>) -> Self {
        Self {
            mapping,
            reduction,
            partitions: None,
            reserved_per_thread: 0,
            epilogue: None,
            streamed: None,
        }
    }

    /// The number of partitions, each with its own part file. The default is one, or as many as
    /// the job's [ranges](Mapped::partition_ranges) make.
    pub fn partitions(mut self, count: usize) -> Self {
        self.partitions = Some(count);
        self
    }

    /// Leaves each thread this much of the memory for its mapper's or reducer's own data.
    pub fn reserve_per_thread(mut self, bytes: usize) -> Self {
        self.reserved_per_thread += bytes;
        self
    }

    /// Runs `epilogue` once, after everything else. What it writes follows the rest in part 0.
    pub fn then(mut self, epilogue: impl FnOnce(&mut Output) -> Result<()> + Send + 'j) -> Self {
        self.epilogue = Some(Box::new(epilogue));
        self
    }

    /// Runs the job to its end. If it fails, a file or folder `destination` is left as it was.
    pub fn run(self, input: &Input, destination: &Destination, engine: &Engine) -> Result<Stats> {
        catching(|| self.run_stages(input, destination, engine))
    }

    fn run_stages(
        self,
        input: &Input,
        destination: &Destination,
        engine: &Engine,
    ) -> Result<Stats> {
        let partitions = self.partition_count()?;
        let inputs: Vec<_> = [input]
            .into_iter()
            .chain(&self.mapping.more_inputs)
            .collect();
        let listing = Listing::new(&inputs, destination.path())?;
        let names_memory = if destination.is_folder() {
            Names::MEMORY
        } else {
            0
        };
        let context = Context::new(
            &engine.clone().reserve(listing.memory() + names_memory),
            self.reduction.is_none(),
        );
        let job = Running {
            files: Arc::new(Files::open(destination, &listing.files, &context)?),
            destination: destination.clone(),
            names: Arc::new(Names::new(&context)),
            reserved_per_thread: self.reserved_per_thread,
            context,
        };

        let streamed = self.streamed.filter(|_| partitions == 1);
        let is_streamed = streamed.map_or(Ok(false), |stream| stream(&job, &listing))?;
        let (stage, parts) = match &self.reduction {
            _ if is_streamed => (Stage::Reduce, 1),
            None => (Stage::Map, job.map(&self.mapping, &listing, None)?),
            Some(reduction) => {
                let rules = reduction.rules(partitions, listing.files.len());
                let shuffle = Shuffle::new(&job.context, rules);
                job.map(&self.mapping, &listing, Some(&shuffle))?;
                job.reduce(reduction, partitions, &shuffle)?;
                (Stage::Reduce, partitions)
            }
        };
        if let Some(epilogue) = self.epilogue {
            job.write_alone(stage, epilogue)?;
        }
        job.write_deferred()?;

        job.context.tally.begin(Phase::Commit, None);
        job.context.cancel.check()?;
        job.files
            .commit((0..parts).map(|number| Part { stage, number }))?;
        Ok(job.context.stats())
    }

    fn partition_count(&self) -> Result<usize> {
        let implied = match &self.reduction {
            Some(reduction) => reduction.partitioner.implied_count(),
            None if self.partitions.is_some_and(|count| count != 1) => {
                return Err(Error::usage(
                    "a job that only maps has no partitions: it writes one part for each task",
                ));
            }
            None => None,
        };
        match (self.partitions, implied) {
            (Some(asked), Some(implied)) if asked != implied => Err(Error::usage(format!(
                "the ranges make {implied} partitions, not {asked}"
            ))),
            (asked, implied) => match asked.or(implied).unwrap_or(1) {
                count @ 1..=MOST_PARTITIONS => Ok(count),
                count => Err(Error::usage(format!(
                    "a job has from 1 to {MOST_PARTITIONS} partitions, not {count}"
                ))),
            },
        }
    }
}
