//! Chooses the merges of one intermediate pass.

use std::sync::Arc;

use crate::run::{Run, RunReader};

/// What one merge of a pass may take.
pub(crate) struct PassLimits {
    pub(crate) fan_in: usize,
    pub(crate) memory: usize,
    /// How many copies of its largest record a merge keeps besides the readers'.
    pub(crate) copies: usize,
}

impl PassLimits {
    /// The memory that merging `runs` takes.
    pub(crate) fn needs<'a>(&self, runs: impl IntoIterator<Item = &'a Arc<Run>>) -> usize {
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
pub(crate) fn choose_merges(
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
