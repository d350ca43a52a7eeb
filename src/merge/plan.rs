//! Declares what merges need, and chooses those of an intermediate pass.

use std::sync::Arc;

use super::{Merger, SortedSource};
use crate::budget::{Needs, Planner, Terms, Work};
use crate::engine::Engine;
use crate::error::Result;
use crate::memory::{KIB, MIB, Size};
use crate::run::{BLOCK_SIZE, IndexReader, Run, RunOptions, RunReader};

/// A reader's memory when its run has only short records.
const USUAL_READER: usize = BLOCK_SIZE * 5 / 4;
/// A pass has no more threads than can each have this much.
const WORTH_A_THREAD: usize = 8 * MIB;

/// Whoever reads a final merge.
pub(crate) struct Consumers {
    /// The most threads that can be put to use.
    pub(crate) threads: usize,
    /// How many copies of the largest record each thread may keep.
    pub(crate) copies: usize,
    pub(crate) needs: Needs,
}

/// How a final merge is shared out.
pub(crate) struct Shares {
    pub(crate) threads: usize,
    /// The memory left over, for output that has to wait for its turn.
    pub(crate) spare: usize,
}

/// Once the mappers have run, more of the program is resident, and each of their threads has left
/// some memory with the allocator.
pub(crate) fn after_mapping(engine: &Engine, terms: Terms) -> Needs {
    // A mapper takes about 4 MiB, and the program and the longest record have more than 12.
    let mappers = (terms.memory - 12 * MIB) / (4 * MIB);
    let threads = engine.thread_limit().min(mappers);
    Needs::new().fixed("this job", MIB + threads * 512 * KIB)
}

/// Plans the merges of one shuffle.
pub(crate) struct MergePlanner<'a> {
    pub(crate) engine: &'a Engine,
    /// How many copies of a record it takes to fold keys and to limit groups.
    pub(crate) copies: usize,
}

impl MergePlanner<'_> {
    /// Absent if one merge cannot take `sources`. Threads are given up before a pass is added.
    pub(crate) fn final_merge(
        &self,
        sources: &[SortedSource],
        consumers: &Consumers,
    ) -> Option<Shares> {
        let runs = sources
            .iter()
            .filter(|it| matches!(it, SortedSource::Run(_)));
        if runs.count() > self.limits(0).fan_in {
            return None;
        }
        let grant = self.last(sources, consumers).fit(consumers.threads)?;
        let threads = grant.terms.threads;
        Some(Shares {
            threads,
            spare: grant.spare + (threads - 1) * waiting_room(sources),
        })
    }

    /// Takes the groups that one pass merges out of `runs`, and says on how many threads. Refuses
    /// if no pass would lead to a final merge.
    pub(crate) fn pass(
        &self,
        runs: &mut Vec<Arc<Run>>,
        consumers: &Consumers,
    ) -> Result<(Vec<Vec<Arc<Run>>>, usize)> {
        runs.sort_by_key(|run| std::cmp::Reverse(run.contents.largest));
        let hardest: Vec<_> = runs
            .first()
            .cloned()
            .map(SortedSource::Run)
            .into_iter()
            .collect();
        let pair = self.limits(0).needs(runs.iter().take(2));
        let last = self.last(&hardest, consumers);
        let can_end = runs.len() > 1 && last.fit(1).is_some();
        let grant = self.intermediate(pair).fit(self.engine.thread_limit());
        let Some(grant) = grant.filter(|_| can_end) else {
            // With more memory the records fall into other runs, so this allows for the worst.
            let any_pair = self
                .limits(0)
                .needs(runs.first().into_iter().chain(runs.first()));
            let largest = Size(runs.first().map_or(0, |run| run.contents.largest) as u64);
            let what = format!("merging records of {largest}");
            return Err(last.before(self.intermediate(any_pair)).refusal(what, 1));
        };
        let threads = grant.terms.threads;
        let each = (grant.spare + fan_in_room(pair, threads)) / threads + pair;
        let mut limits = self.limits(each);

        // Aim for a final merge that all threads can share.
        let comfortable = (each / (4 * USUAL_READER)).clamp(2, limits.fan_in);
        let excess = match runs.len() > comfortable {
            true => runs.len() - comfortable,
            false => runs.len() / 2,
        };
        limits.fan_in = limits.fan_in.min(excess.div_ceil(threads) + 1);
        Ok((choose_merges(runs, excess, &limits), threads))
    }

    /// Takes groups out of `runs` whose merging, each within `memory`, leaves half as many.
    pub(crate) fn halving(&self, runs: &mut Vec<Arc<Run>>, memory: usize) -> Vec<Vec<Arc<Run>>> {
        choose_merges(runs, runs.len() / 2, &self.limits(memory.max(MIB)))
    }

    fn limits(&self, memory: usize) -> PassLimits {
        PassLimits {
            fan_in: self.engine.merge_factor.min(Merger::MAX_SOURCES),
            memory,
            copies: self.copies,
        }
    }

    fn last<'a>(&'a self, sources: &'a [SortedSource], consumers: &'a Consumers) -> Planner<'a> {
        let (mut shared, mut each, mut largest) = (0, self.engine.spill_codec.memory(), 0);
        for source in sources {
            largest = largest.max(source.contents().largest);
            match source {
                SortedSource::Run(run) => {
                    shared += IndexReader::MEMORY;
                    each += RunReader::memory(run);
                }
                SortedSource::Buffer(buffer) => shared += buffer.memory(),
            }
        }
        each += (consumers.copies + self.copies) * largest;
        Planner::new(&self.engine.budget, Work::Reducing, move |terms| {
            after_mapping(self.engine, terms)
                .fixed(
                    "merging",
                    shared + (terms.threads - 1) * waiting_room(sources),
                )
                .per_thread("merging", each)
                .and(consumers.needs.clone())
        })
    }

    /// A pass in which each thread can merge runs that take `pair` bytes.
    fn intermediate(&self, pair: usize) -> Planner<'_> {
        let writing = RunOptions::memory(self.engine.spill_codec);
        Planner::new(&self.engine.budget, Work::Merging, move |terms| {
            after_mapping(self.engine, terms)
                .fixed("merging", fan_in_room(pair, terms.threads))
                .per_thread("merging", writing + pair)
        })
    }
}

/// What each thread of a final merge but the first has for its output. With less it would do little
/// but open runs.
fn waiting_room(sources: &[SortedSource]) -> usize {
    MIB.max(2 * BLOCK_SIZE * sources.len())
}

/// What the threads of a pass need beside `pair` each, for more than one to be worth having.
fn fan_in_room(pair: usize, threads: usize) -> usize {
    usize::from(threads > 1) * threads * WORTH_A_THREAD.saturating_sub(pair)
}

/// What one merge of a pass may take.
struct PassLimits {
    fan_in: usize,
    memory: usize,
    /// How many copies of its largest record a merge keeps besides the readers'.
    copies: usize,
}

impl PassLimits {
    /// The memory that merging `runs` takes.
    fn needs<'a>(&self, runs: impl IntoIterator<Item = &'a Arc<Run>>) -> usize {
        let add = |(readers, largest): (usize, usize), run: &Arc<Run>| {
            (
                readers + RunReader::memory(run),
                largest.max(run.contents.largest),
            )
        };
        let (readers, largest) = runs.into_iter().fold((0, 0), add);
        readers + self.copies * largest
    }
}

/// Takes groups of runs out of `runs` whose merging leaves `excess` fewer, or as few as one pass
/// can. The smallest runs go first, because every byte of a group is read and written again.
fn choose_merges(
    runs: &mut Vec<Arc<Run>>,
    mut excess: usize,
    limits: &PassLimits,
) -> Vec<Vec<Arc<Run>>> {
    runs.sort_by_key(|run| std::cmp::Reverse(run.contents.bytes));
    let (mut merges, mut unmerged) = (Vec::new(), Vec::new());
    while excess > 0 && !runs.is_empty() {
        let (mut group, mut readers, mut largest) = (Vec::new(), 0, 0);
        while let Some(run) = runs
            .last()
            .filter(|_| group.len() < limits.fan_in.min(excess + 1))
        {
            readers += RunReader::memory(run);
            largest = run.contents.largest.max(largest);
            if !group.is_empty() && readers + limits.copies * largest > limits.memory {
                break;
            }
            group.extend(runs.pop());
        }
        excess -= group.len() - 1;
        match group.len() {
            1 => unmerged.append(&mut group),
            _ => merges.push(group),
        }
    }
    runs.append(&mut unmerged);
    merges
}
