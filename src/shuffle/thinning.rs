//! Under a limit, drops records from a collector's buffer, so that a small result never spills.

use super::{Collector, Rules};
use crate::merge::{Fold, GroupLimit};
use crate::spill::Verdict;

/// Fewer records than this are not worth sorting.
const EARLIEST: u64 = 2048;
/// A buffer is thinned early once it has this many records for each that is likely to stay.
const SURPLUS: u64 = 8;

/// When one collector thins its buffer, and what it has learned from that.
pub(super) struct Thinning {
    /// Keys from this one on cannot be in the result.
    pub(super) bound: Option<Vec<u8>>,
    /// With this many records the buffer is thinned before it is full: to have a bound early, and
    /// to sort in cache. Absent if it is never thinned.
    due: Option<u64>,
    /// Whether groups have lately kept so much of a full buffer that it had to be spilled anyway.
    is_futile: bool,
}

impl Thinning {
    pub(super) fn new(rules: &Rules) -> Self {
        let per_group = rules.group_limit.as_ref().map(|limit| limit.records);
        // A combiner needs every value of the keys that stay.
        let combines = matches!(rules.fold, Fold::Combine(_));
        let limit = rules.limit.or(per_group).filter(|_| !combines);
        Self {
            bound: None,
            due: limit.map(due_after),
            is_futile: false,
        }
    }

    pub(super) fn is_wanted(&self) -> bool {
        self.due.is_some()
    }

    /// Notes that a spill has `kept` so many of its `records`.
    pub(super) fn spilled(&mut self, records: u64, kept: u64) {
        self.is_futile &= kept > records / 4;
    }
}

fn due_after(kept: u64) -> u64 {
    kept.saturating_mul(SURPLUS).max(EARLIEST)
}

impl Collector {
    /// Thins the buffer if it has grown enough since the last time.
    pub(super) fn thin_if_due(&mut self) {
        let records = self.buffer.len() as u64;
        let Some(due) = self.thinning.due.filter(|&due| records >= due) else {
            return;
        };
        // Without a bound for new records, the buffer fills again as quickly as before.
        let fills_again = self.thin() && self.run_set.rules.group_limit.is_some();
        self.thinning.due = Some(match fills_again {
            true => due_after(self.buffer.len() as u64),
            false => due.saturating_mul(4),
        });
    }

    /// Returns whether it has made room.
    pub(super) fn thin_full_buffer(&mut self) -> bool {
        let has_room = self.thinning.is_wanted() && self.thin();
        self.thinning.is_futile = !has_room && self.run_set.rules.group_limit.is_some();
        has_room
    }

    /// Thins the buffer if that frees enough of it.
    fn thin(&mut self) -> bool {
        let is_swollen = self.buffer.resident() > self.room() + self.allowance.overshoot;
        if is_swollen || self.thinning.is_futile {
            return false;
        }
        let rules = &self.run_set.rules;
        let ignored = match rules.fold {
            Fold::First { ignored } => Some(ignored),
            Fold::None | Fold::Combine(_) => None,
        };
        let is_repeat = |key: &[u8], before: Option<&[u8]>| {
            (ignored.zip(before))
                .is_some_and(|(len, before)| key[..key.len() - len] == before[..before.len() - len])
        };
        if let Some(GroupLimit { records, group_len }) = &rules.group_limit {
            let (room, mut name_len, mut left) = (self.buffer.footprint() / 2, 0, 0);
            return self.buffer.thin(room, |key, before| {
                if !before.is_some_and(|before| key.starts_with(&before[..name_len])) {
                    (name_len, left) = (group_len(key), *records);
                }
                if left == 0 || is_repeat(key, before) {
                    return Verdict::Drop;
                }
                left -= 1;
                Verdict::Keep
            });
        }
        let (room, mut left) = (self.capacity() / 8 * 7, rules.limit.unwrap_or(u64::MAX));
        let mut highest = None;
        let is_thinned = self.buffer.thin(room, |key, before| {
            if left == 0 || is_repeat(key, before) {
                return Verdict::Drop;
            }
            left -= 1;
            if left > 0 {
                return Verdict::Keep;
            }
            highest = Some(key.to_vec());
            Verdict::KeepLast
        });
        if is_thinned && highest.is_some() {
            self.thinning.bound = highest;
        }
        is_thinned
    }
}
