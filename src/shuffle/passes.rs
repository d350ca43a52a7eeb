//! Plans the final merge, and first merges runs with each other until it fits.

use std::sync::Arc;

use super::Shuffle;
use crate::cancel::lock;
use crate::engine::Context;
use crate::error::Result;
use crate::memory::{MIB, Size, too_small};
use crate::merge::{
    Cutter, Fold, Folded, KeyRange, Merger, PassLimits, RangeSize, Reclaimer, Source, choose_merges,
};
use crate::run::{BLOCK_SIZE, Contents, IndexReader, Item, Run, RunOptions, RunReader, Sorted};
use crate::spill::BufferReader;
use crate::stats::{Phase, Tally};
use crate::workers;

/// A reader's memory when its run has only short records.
const USUAL_READER: usize = BLOCK_SIZE * 5 / 4;

/// What whoever reads the final merge needs beside it.
pub(crate) struct ReduceNeeds {
    /// The most threads that can be put to use.
    pub(crate) threads: usize,
    pub(crate) per_thread: usize,
    /// How many copies of the largest record each thread may keep.
    pub(crate) copies: usize,
    /// Memory that something else holds meanwhile.
    pub(crate) fixed: usize,
}

/// Sources that one merge can take, and how to share that merge out.
pub(crate) struct FinalMerge {
    shuffle: Arc<Shuffle>,
    sources: Vec<Source>,
    pub(crate) contents: Contents,
    pub(crate) threads: usize,
    /// The memory left over, for output that has to wait for its turn.
    pub(crate) spare: usize,
}

impl FinalMerge {
    /// One thread's reader of ranges.
    pub(crate) fn merger(&self) -> Result<Folded<Merger>> {
        Folded::new(
            Merger::new(&self.sources)?,
            &self.shuffle.rules.fold,
            self.contents.largest,
        )
    }

    /// For a merge that reads the runs for the last time.
    pub(crate) fn reclaimer(&self) -> Reclaimer<'_> {
        Reclaimer::new(&self.sources, &self.shuffle.context.spill_files)
    }

    pub(crate) fn whole_range(&self) -> KeyRange {
        KeyRange::whole(self.sources.len())
    }

    /// Ranges small enough to wait in the spare memory and to keep all threads busy to the end,
    /// and large enough that opening every run for each costs little.
    pub(crate) fn ranges(&self) -> Result<Cutter<'_>> {
        let threads = self.threads as u64;
        let worth_opening = (8 * MIB).max(32 * BLOCK_SIZE * self.sources.len()) as u64;
        let can_wait = self.spare as u64 / (threads + 1);
        let bytes = worth_opening
            .min(can_wait)
            .min(self.contents.bytes / (4 * threads));
        self.ranges_of(match threads {
            // Records are counted from the start.
            _ if self.shuffle.rules.limit.is_some() => u64::MAX,
            // Even one thread has ranges, so that the runs are freed behind it.
            1 => worth_opening,
            _ => bytes.max(1),
        })
    }

    /// Ranges of about so many bytes.
    pub(crate) fn ranges_of(&self, bytes: u64) -> Result<Cutter<'_>> {
        let rules = &self.shuffle.rules;
        let size = RangeSize {
            between_groups: bytes,
            // The last piece of a group waits for the others, so only a group that would hold up
            // the whole merge is worth sharing.
            inside_group: match rules.shares_groups {
                true => bytes.max(self.contents.bytes / (8 * self.threads as u64)),
                false => u64::MAX,
            },
        };
        Cutter::new(&self.sources, size, &rules.group_len)
    }
}

impl Shuffle {
    /// Call once every collector has finished.
    pub(crate) fn final_merge(self: &Arc<Self>, needs: &ReduceNeeds) -> Result<FinalMerge> {
        let engine = &self.context.engine;
        let sources = self.take_sources();
        let (mut runs, mut buffers) = (Vec::new(), Vec::new());
        for source in &sources {
            match source {
                Source::Run(run) => runs.push(Arc::clone(run)),
                Source::Buffer(buffer) => buffers.push(Arc::clone(buffer)),
            }
        }
        let threads = self.threads_that_fit(&sources, needs);
        // Under a limit, most of what the buffers hold is not wanted.
        let spill_size = engine.spill_size.filter(|_| self.rules.limit.is_none());
        let is_past_spill_size = spill_size.is_some_and(|size| {
            buffers
                .iter()
                .map(|buffer| buffer.footprint())
                .sum::<usize>()
                > size
        });
        let fits = threads == needs.threads || (threads > 0 && runs.is_empty());
        let too_many = runs.len() > engine.merge_factor.min(Merger::MAX_SOURCES);
        if fits && !too_many && !is_past_spill_size {
            return Ok(self.plan(sources, threads, needs));
        }
        drop(sources);

        workers::for_each(buffers, needs.threads, &self.context.cancel, |buffer| {
            let largest = buffer.contents().largest;
            self.add([Source::Run(self.write_run(
                BufferReader::new(buffer),
                largest,
                0,
            )?)]);
            Ok(())
        })?;
        loop {
            runs.extend(self.take_sources().into_iter().filter_map(Source::into_run));
            let sources: Vec<_> = runs.iter().cloned().map(Source::Run).collect();
            let threads = self.threads_that_fit(&sources, needs);
            if threads > 0 && runs.len() <= engine.merge_factor.min(Merger::MAX_SOURCES) {
                return Ok(self.plan(sources, threads, needs));
            }
            drop(sources);
            self.merge_pass(&mut runs, needs)?;
        }
    }

    /// Merges the smallest of one collector's runs, within its `memory`.
    pub(super) fn merge_some(&self, runs: &mut Vec<Arc<Run>>, memory: usize) -> Result<()> {
        let limits = PassLimits {
            fan_in: self.context.engine.merge_factor,
            memory: memory.max(MIB),
            copies: self.fold_copies(),
        };
        for group in choose_merges(runs, runs.len() / 2, &limits) {
            runs.push(self.merge(group, None)?);
        }
        Ok(())
    }

    fn take_sources(&self) -> Vec<Source> {
        std::mem::take(&mut lock(&self.sources))
    }

    fn fold_copies(&self) -> usize {
        usize::from(!matches!(self.rules.fold, Fold::None))
    }

    /// The whole budget that a final merge of `sources` takes, with no output waiting.
    fn memory_needed(&self, sources: &[Source], threads: usize, needs: &ReduceNeeds) -> usize {
        let (mut shared, mut each) = (
            self.context.engine.merging_memory() + needs.fixed,
            needs.per_thread,
        );
        for source in sources {
            match source {
                Source::Run(run) => {
                    shared += IndexReader::MEMORY;
                    each += RunReader::memory(run);
                }
                Source::Buffer(buffer) => shared += buffer.memory(),
            }
        }
        each += (needs.copies + self.fold_copies()) * total(sources).largest;
        shared
            + threads * (each + Context::THREAD_MEMORY + self.context.engine.spill_codec.memory())
    }

    /// Threads are given up before a merge pass is added. None fit if this is 0.
    fn threads_that_fit(&self, sources: &[Source], needs: &ReduceNeeds) -> usize {
        // With less waiting room than this, a thread would do little but open runs.
        let waiting_room = MIB.max(2 * BLOCK_SIZE * sources.len());
        let fits = |&threads: &usize| {
            self.memory_needed(sources, threads, needs) + (threads - 1) * waiting_room
                <= self.context.engine.memory
        };
        (1..=needs.threads).take_while(fits).count()
    }

    fn plan(
        self: &Arc<Self>,
        sources: Vec<Source>,
        threads: usize,
        needs: &ReduceNeeds,
    ) -> FinalMerge {
        let level = |source: &Source| source.clone().into_run().map_or(0, |run| run.level);
        let passes = sources.iter().map(level).max().unwrap_or(0) + 1;
        self.context
            .tally
            .update(|stats| stats.merge_passes = stats.merge_passes.max(passes.into()));
        FinalMerge {
            shuffle: Arc::clone(self),
            contents: total(&sources),
            spare: self.context.engine.memory - self.memory_needed(&sources, threads, needs),
            threads,
            sources,
        }
    }

    /// Makes fewer runs, or refuses if even one would be too much for the final merge.
    fn merge_pass(&self, runs: &mut Vec<Arc<Run>>, needs: &ReduceNeeds) -> Result<()> {
        let Context {
            engine,
            cancel,
            tally,
            ..
        } = &self.context;
        let fixed = self.context.engine.merging_memory() + needs.fixed;
        let available = engine.memory.saturating_sub(fixed);
        let overhead = Context::THREAD_MEMORY + RunOptions::memory(engine.spill_codec);
        let mut limits = PassLimits {
            fan_in: engine.merge_factor.min(Merger::MAX_SOURCES),
            memory: 0,
            copies: self.fold_copies(),
        };
        runs.sort_by_key(|run| std::cmp::Reverse(run.contents.largest));
        let hardest_pair = limits.needs(runs.iter().take(2)) + overhead;
        let hardest: Vec<_> = runs.first().cloned().map(Source::Run).into_iter().collect();
        let last_merge = self.memory_needed(&hardest, 1, needs);
        if runs.len() < 2 || hardest_pair > available || last_merge > engine.memory {
            // With more memory the records fall into other runs, so this allows for the worst.
            let any_pair = limits.needs(runs.first().into_iter().chain(runs.first())) + overhead;
            let merging = last_merge.max(fixed + any_pair) - engine.merging_memory();
            let needed =
                engine.memory_that(|engine| engine.merging_memory() + merging <= engine.memory);
            let largest = Size(total(&hardest).largest as u64);
            return Err(too_small(format!("merging records of {largest}"), needed));
        }
        let threads = (available / hardest_pair.max(8 * MIB)).clamp(1, engine.thread_limit());
        limits.memory = available / threads - overhead;

        // Aim for a final merge that all threads can share.
        let comfortable = (available / (4 * threads * USUAL_READER)).clamp(2, limits.fan_in);
        let excess = if runs.len() > comfortable {
            runs.len() - comfortable
        } else {
            runs.len() / 2
        };
        limits.fan_in = limits.fan_in.min(excess.div_ceil(threads) + 1);
        let merges = choose_merges(runs, excess, &limits);
        tally.begin(
            Phase::Merge,
            Some(merges.iter().flatten().map(|run| run.contents.bytes).sum()),
        );
        workers::for_each(merges, threads, cancel, |group| {
            let run = self.merge(group, Some(tally))?;
            self.add([Source::Run(run)]);
            Ok(())
        })
    }

    /// Merges `runs` into one, and frees their disk space.
    fn merge(&self, runs: Vec<Arc<Run>>, tally: Option<&Tally>) -> Result<Arc<Run>> {
        let level = runs.iter().map(|run| run.level + 1).max().unwrap_or(1);
        let sources: Vec<_> = runs.iter().cloned().map(Source::Run).collect();
        let mut merger = Merger::new(&sources)?;
        merger.seek(&KeyRange::whole(sources.len()))?;
        let records = Reporting {
            merger,
            tally,
            unreported: 0,
        };
        let merged = self.write_run(records, total(&sources).largest, level)?;
        drop(sources);
        for run in runs.into_iter().filter_map(Arc::into_inner) {
            self.context
                .spill_files
                .free(&run.extent, 0..run.extent.len());
        }
        Ok(merged)
    }
}

/// A merge that tells `tally` how far it has come.
struct Reporting<'a> {
    merger: Merger,
    tally: Option<&'a Tally>,
    unreported: usize,
}

impl Sorted for Reporting<'_> {
    #[inline(always)]
    fn advance(&mut self) -> Result<bool> {
        let found = self.merger.advance()?;
        self.unreported += if found { self.item().weight() } else { 0 };
        if self.unreported >= MIB || !found {
            let bytes = std::mem::take(&mut self.unreported) as u64;
            self.tally.inspect(|tally| tally.advance(bytes));
        }
        Ok(found)
    }

    #[inline(always)]
    fn item(&self) -> Item<'_> {
        self.merger.item()
    }
}

fn total(sources: &[Source]) -> Contents {
    sources
        .iter()
        .map(Source::contents)
        .fold(Contents::default(), |sum, more| Contents {
            records: sum.records + more.records,
            bytes: sum.bytes + more.bytes,
            largest: sum.largest.max(more.largest),
        })
}
