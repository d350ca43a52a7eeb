//! Decides which blocks are worth compressing with LZ4.
//!
//! Compression is the largest cost of a sort. Once shared prefixes are gone, many keys leave LZ4
//! little to find, and a quick disk takes those bytes in less time than LZ4 needs to save them.
//! `docs/tuning.md` has the measurements.

use std::time::Duration;

/// Compression always pays if it saves this much.
const GOOD_SAVING: f64 = 0.45;
/// While it does not pay, one block in so many is compressed to see whether that has changed.
const SAMPLED: u32 = 32;

/// What compressing and writing have lately cost one run.
#[derive(Default)]
pub(super) struct Thrift {
    saving: f64,
    /// In seconds per byte.
    compressing: f64,
    writing: f64,
    blocks_seen: u32,
    /// How many more blocks to leave as they are.
    skips_left: u32,
}

impl Thrift {
    pub(super) fn wants_compression(&mut self) -> bool {
        self.skips_left = self.skips_left.saturating_sub(1);
        self.skips_left == 0
    }

    pub(super) fn compressed(&mut self, raw_len: usize, stored_len: usize, time: Duration) {
        self.blocks_seen += 1;
        let weight = 1.0 / f64::from(self.blocks_seen.min(4));
        self.saving += (1.0 - stored_len as f64 / raw_len as f64 - self.saving) * weight;
        self.compressing += (time.as_secs_f64() / raw_len as f64 - self.compressing) * weight;
        let pays = self.saving >= GOOD_SAVING || self.saving * self.writing >= self.compressing;
        self.skips_left = if pays || self.blocks_seen < 4 {
            0
        } else {
            SAMPLED
        };
    }

    /// A full page cache stalls a few writes for long, so their times are averaged over many.
    pub(super) fn wrote(&mut self, len: usize, time: Duration) {
        self.writing += (time.as_secs_f64() / len as f64 - self.writing) / 32.0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of 1000 blocks that LZ4 takes 50 µs over, how many are compressed.
    fn compressed_blocks(stored_len: usize, write_micros: u64) -> usize {
        let mut thrift = Thrift::default();
        let is_compressed = |_: &u32| {
            let is_wanted = thrift.wants_compression();
            if is_wanted {
                thrift.compressed(32_000, stored_len, Duration::from_micros(50));
            }
            thrift.wrote(32_000, Duration::from_micros(write_micros));
            is_wanted
        };
        (0..1000).filter(is_compressed).count()
    }

    #[test]
    fn poor_savings_are_wanted_only_on_a_slow_disk() {
        assert_eq!(compressed_blocks(10_000, 10), 1000);
        assert!(compressed_blocks(24_000, 10) < 50);
        assert!(compressed_blocks(24_000, 1000) > 950);
    }
}
