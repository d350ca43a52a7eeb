//! Keeps the first records of each group.
//!
//! A record that is not among the first of its group in some of the records is not among them in
//! all, so every spill and every merge may drop it.

use std::sync::Arc;

use crate::error::Result;
use crate::memory::Buffer;
use crate::run::{Item, KEY_PADDING};

/// Finds how much of a key names its group. No such name may start another.
pub(crate) type GroupLen = dyn Fn(&[u8]) -> usize + Send + Sync;

/// Only so many of the lowest records of each group are wanted.
#[derive(Clone)]
pub(crate) struct GroupLimit {
    pub(crate) records: u64,
    pub(crate) group_len: Arc<GroupLen>,
}

/// Counts the records of a sorted sequence against a [`GroupLimit`].
pub(super) struct Quota {
    limit: GroupLimit,
    /// The name of the present group, then padding.
    name: Buffer,
    /// Absent before the first record.
    name_len: Option<usize>,
    /// How many records the present group has had.
    seen: u64,
}

impl Quota {
    /// For keys of at most `largest` bytes.
    pub(super) fn new(limit: &GroupLimit, largest: usize) -> Result<Self> {
        Ok(Self {
            limit: limit.clone(),
            name: Buffer::sparse(largest + KEY_PADDING)?,
            name_len: None,
            seen: 0,
        })
    }

    pub(super) fn restart(&mut self) {
        self.name_len = None;
    }

    /// Whether `item`, the next of the sequence, is kept.
    ///
    /// The record after a dropped one starts a group, so it shares as much with the last one kept
    /// as with the one before it.
    #[inline(always)]
    pub(super) fn admits(&mut self, item: Item<'_>) -> bool {
        let is_in_group = match self.name_len {
            Some(len) => item.still_starts_with(&self.name, len),
            None => false,
        };
        if !is_in_group {
            let len = (self.limit.group_len)(item.key);
            item.copy_key(len, &mut self.name);
            (self.name_len, self.seen) = (Some(len), 0);
        }
        self.seen += 1;
        self.seen <= self.limit.records
    }
}
