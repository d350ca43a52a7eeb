//! Frees the start of each run once every range that needs it has been merged.
//!
//! The output then grows into the disk space and the cached pages that the runs give up. Sorting
//! 400 MB in 64 MiB, runs and output together peak at 460 MB with this and 725 MB without, and the
//! time is the same within 4%.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::{KeyRange, SortedSource};
use crate::cancel::lock;
use crate::memory::MIB;
use crate::run::{RunPosition, SpillFiles};

/// Runs are freed in multiples of this.
const STEP: u64 = 2 * MIB as u64;
/// Some file systems write cached pages to disk before they free them. Freeing pauses once it has
/// taken this long, and [`TIME_PER_STEP`] more for each step.
const GRACE: Duration = Duration::from_millis(30);
const TIME_PER_STEP: Duration = Duration::from_micros(700);
/// A pause is so many times the time that was overspent. Any file system stalls now and then, and
/// stopping for good after that made the merge of a 2.5 GB join take 6.4 s in place of 3.
const PAUSE: u32 = 6;

pub(crate) struct Reclaimer<'a> {
    sources: &'a [SortedSource],
    files: &'a SpillFiles,
    /// Where each range that is being merged starts, by its number.
    in_hand: Mutex<BTreeMap<usize, Vec<Option<RunPosition>>>>,
    freed: Mutex<Freed>,
}

struct Freed {
    /// How far, in each source.
    offsets: Vec<u64>,
    time_left: Duration,
    paused_until: Instant,
}

impl<'a> Reclaimer<'a> {
    pub(crate) fn new(sources: &'a [SortedSource], files: &'a SpillFiles) -> Self {
        Self {
            sources,
            files,
            in_hand: Mutex::default(),
            freed: Mutex::new(Freed {
                offsets: vec![0; sources.len()],
                time_left: GRACE,
                paused_until: Instant::now(),
            }),
        }
    }

    /// Ranges must be started in order.
    pub(crate) fn start(&self, number: usize, range: &KeyRange) {
        lock(&self.in_hand).insert(number, range.positions.clone());
    }

    pub(crate) fn finish(&self, number: usize) {
        let mut in_hand = lock(&self.in_hand);
        let is_earliest = in_hand.keys().next() == Some(&number);
        let starts = in_hand.remove(&number).filter(|_| is_earliest);
        drop(in_hand);
        // If another thread is freeing, a later range will catch up.
        if let (Some(starts), Ok(mut freed)) = (starts, self.freed.try_lock()) {
            self.free_before(&starts, &mut freed);
        }
    }

    fn free_before(&self, starts: &[Option<RunPosition>], freed: &mut Freed) {
        for ((source, start), offset) in self.sources.iter().zip(starts).zip(&mut freed.offsets) {
            if let (SortedSource::Run(run), Some(start)) = (source, start)
                && let end = run.extent.align_down(start.offset, STEP)
                && end > *offset
                && let started = Instant::now()
                && started >= freed.paused_until
            {
                let steps = (end - *offset).div_ceil(STEP);
                self.files.free(&run.extent, *offset..end);
                let allowed = freed.time_left + TIME_PER_STEP * steps as u32;
                let taken = started.elapsed();
                (*offset, freed.time_left) = (end, allowed.saturating_sub(taken));
                freed.paused_until = started + taken + PAUSE * taken.saturating_sub(allowed);
            }
        }
    }
}
