//! Decides how much effort each block's LZ4 is worth.
//!
//! A full search is the largest cost of a sort. Once the starts and ends that records share are
//! gone, many leave it little to find, and a quick disk takes those bytes in less time than LZ4
//! needs to save them. `docs/tuning.md` has the measurements.

use std::time::Duration;

/// A full search always pays if it saves this much more of a block than matching tails does.
const GOOD_SAVING: f64 = 0.45;
/// Matching tails pays if it saves this much.
const GOOD_TAIL_SAVING: f64 = 0.15;
/// A run's first blocks, and then one in so many, get both, to see what each saves.
const FIRST_SAMPLES: u32 = 4;
const SAMPLED: u32 = 64;

#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub(super) enum Effort {
    None,
    Tails,
    Full,
    /// Both, and then [`Thrift::sampled`].
    #[default]
    Sample,
}

/// What compressing and writing have lately cost one run.
#[derive(Default)]
pub(super) struct Thrift {
    tail_saving: f64,
    saving: f64,
    /// In seconds per byte.
    compressing: f64,
    writing: f64,
    blocks: u32,
    effort: Effort,
}

impl Thrift {
    pub(super) fn next_effort(&mut self) -> Effort {
        self.blocks = self.blocks.wrapping_add(1);
        match self.blocks <= FIRST_SAMPLES || self.blocks.is_multiple_of(SAMPLED) {
            true => Effort::Sample,
            false => self.effort,
        }
    }

    /// Takes a block's length as it is, with tails matched and after the full search, which took
    /// `time`.
    pub(super) fn sampled(&mut self, [raw_len, tails_len, full_len]: [usize; 3], time: Duration) {
        let weight = 1.0 / f64::from(self.blocks.clamp(1, FIRST_SAMPLES));
        let saving = |len: usize| 1.0 - len as f64 / raw_len as f64;
        self.tail_saving += (saving(tails_len) - self.tail_saving) * weight;
        self.saving += (saving(full_len) - self.saving) * weight;
        self.compressing += (time.as_secs_f64() / raw_len as f64 - self.compressing) * weight;

        let (cheap, more) = match self.tail_saving >= GOOD_TAIL_SAVING {
            true => (Effort::Tails, self.saving - self.tail_saving),
            false => (Effort::None, self.saving),
        };
        let pays = more >= GOOD_SAVING || more * self.writing >= self.compressing;
        self.effort = if pays { Effort::Full } else { cheap };
    }

    /// A full page cache stalls a few writes for long, so their times are averaged over many.
    pub(super) fn wrote(&mut self, len: usize, time: Duration) {
        self.writing += (time.as_secs_f64() / len as f64 - self.writing) / 32.0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_search_needs_a_good_saving_or_a_slow_disk() {
        let effort = |lens: [usize; 3], write_micros: u64| {
            let mut thrift = Thrift::default();
            (0..200).for_each(|_| thrift.wrote(1000, Duration::from_micros(write_micros)));
            while thrift.next_effort() == Effort::Sample {
                thrift.sampled(lens, Duration::from_micros(10));
            }
            thrift.next_effort()
        };
        assert_eq!(effort([1000, 1000, 700], 1), Effort::None);
        assert_eq!(effort([1000, 500, 250], 1), Effort::Tails);
        assert_eq!(effort([1000, 1000, 400], 1), Effort::Full);
        assert_eq!(effort([1000, 1000, 700], 50), Effort::Full);
        assert_eq!(effort([1000, 500, 250], 50), Effort::Full);
    }
}
