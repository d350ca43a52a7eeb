//! A job that has its mapper and still needs its reducer.

use std::marker::PhantomData;
use std::ops::Bound;
use std::panic::Location;
use std::sync::Arc;

use super::groups::{Grouping, Groups};
use super::mapper::MakeMapper;
use super::partition::{Partitioner, RangeEnd};
use super::reducer::{Partition, ReducePartition, Reducer};
use super::rows::{Rows, Values};
use super::shuffling::{Reduction, Shuffling};
use super::{Job, Mapping, TASK_SIZE};
use crate::error::{Error, Result};
use crate::input::Input;
use crate::key::{Data, with_decoded};
use crate::output::Output;
use crate::shuffle::Combiner;

/// A job whose mappers emit keys of type `K` and values of type `V`. One of the `reduce` methods,
/// [`each`](Self::each) or [`map_only`](Self::map_only) makes it a [`Job`].
#[must_use = "a job does nothing until it is run"]
pub struct Mapped<'j, K, V> {
    /// The stages so far.
    pub(super) job: Job<'j>,
    pub(super) shuffling: Shuffling,
    types: PhantomData<fn(K, V)>,
}

impl<'j, K: Data, V: Data> Mapped<'j, K, V> {
    #[track_caller]
    pub(super) fn new(mapper: Box<MakeMapper<'j>>, is_stateful: bool) -> Self {
        let job = Job::new(Mapping {
            mappers: vec![mapper],
            more_inputs: Vec::new(),
            right_inputs: 0,
            formats: vec![None],
            is_stateful,
            task_size: TASK_SIZE,
            emitted: std::any::type_name::<(K, V)>(),
        });
        // Two jobs of one program may have the same types and the same cache key.
        Self::after(job.depends_on(Location::caller().to_string()))
    }

    /// Has the job's own input read in `format`.
    pub(crate) fn reading(mut self, format: Arc<dyn super::MapperFormat>) -> Self {
        self.job.mapping.formats[0] = Some(format);
        self
    }

    /// The shuffle of what the last stage of `job` emits.
    pub(super) fn after(job: Job<'j>) -> Self {
        Self {
            job,
            shuffling: Shuffling {
                // Values with no bytes cannot show their order.
                keeps_order: size_of::<V>() > 0,
                ..Shuffling::default()
            },
            types: PhantomData,
        }
    }

    /// Also reads `input`, after the job's own, with the mapper of `other`. The two share one
    /// shuffle, so a combiner, a limit and the like come after this call.
    pub fn with_input(mut self, input: Input, other: Self) -> Self {
        self.add_input("with_input", input, other.job, &other.shuffling);
        self
    }

    /// Takes over the mappers of `other` for the `method` of that name.
    pub(super) fn add_input(
        &mut self,
        method: &str,
        input: Input,
        other: Job<'j>,
        settings: &Shuffling,
    ) {
        let (job, mut theirs) = (&mut self.job, other.mapping);
        other.misuse.into_iter().for_each(|error| job.refuse(error));
        if !job.stages.is_empty() || !other.stages.is_empty() {
            let error = Error::usage("only the first stage of a job reads inputs");
            job.refuse(error.with_hint(format!("call `{method}` before `reduce_into`")));
        }
        let has_own_tasks = ![TASK_SIZE, job.mapping.task_size].contains(&theirs.task_size);
        let setting = settings.first_not_in(&self.shuffling);
        if let Some(setting) = setting.or(has_own_tasks.then_some("`task_size`")) {
            let error = Error::usage(format!("{setting} cannot be for one input alone"));
            job.refuse(error.with_hint(match method {
                "join" => "set it on the left side, for both",
                _ => "set it for all of them, after `with_input`",
            }));
        }
        job.mapping.mappers.append(&mut theirs.mappers);
        job.mapping.formats.append(&mut theirs.formats);
        job.dependencies.extend(other.dependencies);
        job.mapping.more_inputs.push(input);
        job.mapping.more_inputs.append(&mut theirs.more_inputs);
        job.mapping.is_stateful |= theirs.is_stateful;
    }

    /// Makes each task this many bytes of a plain file, rounded up to 4 MiB, in place of 64 MiB.
    /// `u64::MAX` makes each file one task.
    pub fn task_size(mut self, bytes: u64) -> Self {
        let unit = super::plan::LARGEST_CHUNK as u64;
        self.job.mapping.task_size = bytes.clamp(1, 1 << 62).next_multiple_of(unit);
        self
    }

    /// Merges the values of equal keys as early as possible, so that a reducer gets exactly one.
    /// `combine` must be associative and commutative.
    pub fn combine(mut self, combine: impl Fn(&mut V, V) + Send + Sync + 'static) -> Self
    where
        V: Copy,
    {
        self.shuffling.combiner = Some(Combiner::new(combine));
        self
    }

    /// Lets a key's values come in any order, which saves storing their order.
    pub fn any_order(mut self) -> Self {
        self.shuffling.keeps_order = false;
        self
    }

    /// Keeps only the first value of each key.
    pub fn unique(mut self) -> Self {
        self.shuffling.is_unique = true;
        self
    }

    /// Keeps only the first `records` in key order, of all partitions together, counted after
    /// combining and [`unique`](Self::unique). Without a combiner, nothing spills if those fit in a
    /// spill buffer.
    pub fn limit(mut self, records: u64) -> Self {
        self.shuffling.limit = Some(records);
        self
    }

    /// Like [`limit`](Self::limit), for each group: `group_len` says how much of an encoded key
    /// names its group. No such name may start another.
    #[cfg(feature = "cli")]
    pub(crate) fn limit_per_group(
        mut self,
        records: u64,
        group_len: impl Fn(&[u8]) -> usize + Send + Sync + 'static,
    ) -> Self {
        self.shuffling.limited_group = Some(Arc::new(group_len));
        self.limit(records)
    }

    /// Lets the threads share a group that is a large part of the job, by calling a reducer that
    /// takes [`Rows`] once for each [piece](Rows::piece) of it.
    pub fn share_large_groups(mut self) -> Self {
        self.shuffling.shares_groups = true;
        self
    }

    /// Chooses each key's partition with `choose`, which also gets their number. The default is
    /// Hadoop's `HashPartitioner`. With one partition it is never called.
    pub fn partition_by(
        mut self,
        choose: impl Fn(K::Ref<'_>, usize) -> usize + Send + Sync + 'static,
    ) -> Self {
        self.shuffling.partitioner = Some(Partitioner::Chosen(Arc::new(
            move |key, is_last, partitions| {
                with_decoded::<K, _>(key, is_last, |key, _| choose(key, partitions))
            },
        )));
        self
    }

    /// Makes one partition for each upper bound, and one more for the keys above them all.
    ///
    /// Fails unless the bounds rise.
    pub fn partition_ranges(mut self, ends: impl IntoIterator<Item = Bound<K>>) -> Result<Self> {
        let ends = ends.into_iter().filter_map(|end| match end {
            Bound::Included(key) => Some(RangeEnd::new(&key, true)),
            Bound::Excluded(key) => Some(RangeEnd::new(&key, false)),
            Bound::Unbounded => None,
        });
        let ends: Arc<[_]> = ends.collect();
        if !ends.is_sorted_by(RangeEnd::is_below) {
            return Err(Error::usage("the bounds of the ranges must rise"));
        }
        self.shuffling.partitioner = Some(Partitioner::Ranges(ends));
        Ok(self)
    }

    /// Cuts the sorted records into partitions of equal count, each cut moved on to the start of
    /// the next group. The partitions in order are the sorted whole.
    pub fn partition_balanced(mut self) -> Self {
        self.shuffling.partitioner = Some(Partitioner::Balanced);
        self
    }

    /// Calls `reduce` for each key, in key order within each partition, on any thread. Without a
    /// combiner the values come in input order.
    pub fn reduce(
        self,
        reduce: impl Fn(K::Ref<'_>, Values<'_, V>, &mut Output) -> Result<()> + Send + Sync + 'j,
    ) -> Job<'j> {
        self.reduced(
            Grouping::Key,
            Partitioner::hash::<K>(true),
            move |groups, out| groups.for_each_key::<K, V>(|key, values| reduce(key, values, out)),
        )
    }

    /// Calls `reduce` for each record, in key order. It is quicker than [`reduce`](Self::reduce),
    /// and even the records of one key are shared among the threads.
    pub fn each(
        self,
        reduce: impl Fn(K::Ref<'_>, V::Ref<'_>, &mut Output) -> Result<()> + Send + Sync + 'j,
    ) -> Job<'j> {
        self.reduced(
            Grouping::None,
            Partitioner::hash::<K>(true),
            move |groups, out| groups.for_each_record::<K, V>(|key, value| reduce(key, value, out)),
        )
    }

    /// Makes one [`Reducer`] for each partition, even an empty one.
    pub fn reduce_partitions<R: Reducer<Key = K, Value = V>>(
        self,
        make: impl Fn(&Partition<'_>) -> Result<R> + Send + Sync + 'j,
    ) -> Job<'j> {
        let mut job = self.with_reducer(
            Grouping::Key,
            Some(Partitioner::hash::<K>(true)),
            move |groups, partition, task| {
                let (mut reducer, out) = (make(partition)?, &mut task.output);
                groups.for_each_key::<K, V>(|key, values| reducer.reduce(key, values, out))?;
                reducer.finish(out)
            },
        );
        if let Some(stage) = job.stages.last_mut() {
            stage.is_stateful = true;
        }
        job
    }

    fn reduced(
        self,
        grouping: Grouping,
        default: Partitioner,
        reduce: impl Fn(&mut Groups, &mut Output) -> Result<()> + Send + Sync + 'j,
    ) -> Job<'j> {
        self.with_reducer(grouping, Some(default), move |groups, _, task| {
            reduce(groups, &mut task.output)
        })
    }

    /// Adds a stage, which has the `default` partitioner unless one was set.
    pub(super) fn with_reducer(
        self,
        grouping: Grouping,
        default: Option<Partitioner>,
        reduce: impl ReducePartition + 'j,
    ) -> Job<'j> {
        let Self {
            mut job,
            mut shuffling,
            ..
        } = self;
        if let Err(error) = shuffling.check(&grouping) {
            job.refuse(error);
        }
        // A balanced partition ends between groups, and should not part those of a limit.
        let grouping = match (grouping, &shuffling.limited_group) {
            (Grouping::None, Some(name_len)) => Grouping::Prefix(Arc::clone(name_len)),
            (grouping, _) => grouping,
        };
        shuffling.keeps_order &= shuffling.combiner.is_none();
        shuffling.partitioner = shuffling.partitioner.or(default);
        job.stages.push(Reduction {
            shuffling,
            grouping,
            is_stateful: false,
            reduce: Box::new(reduce),
        });
        job
    }
}

impl<'j, G: Data, S: Data, V: Data> Mapped<'j, (G, S), V> {
    /// Secondary sort: calls `reduce` for each first part of the key, with the second parts in order
    /// beside their values. The default partitioner hashes the first part only.
    pub fn reduce_grouped(
        self,
        reduce: impl Fn(G::Ref<'_>, Rows<'_, S, V>, &mut Output) -> Result<()> + Send + Sync + 'j,
    ) -> Job<'j> {
        self.reduced(
            Grouping::by_first::<G>(),
            Partitioner::hash::<G>(false),
            move |groups, out| {
                groups.for_each_prefix(|prefix, rows| reduce(G::decode(prefix), rows, out))
            },
        )
    }
}

#[cfg(feature = "cli")]
impl<'j, K: Data, V: Data> Mapped<'j, K, V> {
    /// Like [`reduce_grouped`](Self::reduce_grouped), for keys whose layout is known only at run
    /// time: `prefix_len` says how much of a key names its group. No such prefix may start another.
    /// The rest of each key is read as a `K`.
    pub(crate) fn reduce_prefixed(
        self,
        prefix_len: impl Fn(&[u8]) -> usize + Send + Sync + 'static,
        reduce: impl Fn(&[u8], Rows<'_, K, V>, &mut Output) -> Result<()> + Send + Sync + 'j,
    ) -> Job<'j> {
        use super::hash_partition;
        use crate::key::{TEXT_HASH_START, text_hash};

        let prefix_len = Arc::new(prefix_len);
        let grouping = Grouping::Prefix(Arc::clone(&prefix_len) as _);
        let hash = Partitioner::Chosen(Arc::new(move |key, _, partitions| {
            hash_partition(
                text_hash(TEXT_HASH_START, &key[..prefix_len(key)]),
                partitions,
            )
        }));
        self.reduced(grouping, hash, move |groups, out| {
            groups.for_each_prefix(|prefix, rows| reduce(prefix.rest(), rows, out))
        })
    }
}

impl<'j> Mapped<'j, (), ()> {
    /// Makes a job with no shuffle: what the mappers [write](Output::write) is the result, in input
    /// order. In a folder, each task has its own part file.
    pub fn map_only(mut self) -> Job<'j> {
        let setting = self.shuffling.first_not_in(&Shuffling::default());
        if let Some(setting) = setting.or(self.job.stages.first().map(|_| "`reduce_into`")) {
            let error = Error::usage(format!(
                "{setting} needs a shuffle, and a map-only job has none"
            ));
            self.job
                .refuse(error.with_hint("emit the records, and end with `each` or `reduce`"));
        }
        self.job
    }
}
