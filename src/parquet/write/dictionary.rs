//! The distinct values of one column of a row group.

use std::hash::{BuildHasher, RandomState};

use super::cell::array;
use crate::hash;

/// A slot has one more than a value's index in its low bits, and some of its hash in the others.
const INDEX_BITS: u32 = 18;
const INDEX_MASK: u32 = (1 << INDEX_BITS) - 1;
pub(super) const MOST_ENTRIES: usize = INDEX_MASK as usize - 1;

pub(super) struct Dictionary {
    /// The values as a dictionary page has them.
    pub(super) plain: Vec<u8>,
    /// Where each text's length is.
    starts: Vec<u32>,
    len: usize,
    slots: Vec<u32>,
    seeds: [u64; 4],
}

impl Dictionary {
    pub(super) fn new() -> Self {
        Self {
            plain: Vec::new(),
            starts: Vec::new(),
            len: 0,
            slots: Vec::new(),
            seeds: [0, 1, 2, 3].map(|it| RandomState::new().hash_one(it)),
        }
    }

    /// Empties it, with room for one more than `most` values.
    pub(super) fn reset(&mut self, most: usize) {
        self.plain.clear();
        self.starts.clear();
        self.len = 0;
        self.slots.clear();
        self.slots.resize((2 * most + 2).next_power_of_two(), 0);
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn hash(&self, value: &[u8]) -> u64 {
        let ([a, b, c, d], len) = (self.seeds, value.len());
        let word = |at: usize| u64::from_le_bytes(array(&mut &value[at..]));
        let half = |at: usize| u64::from(u32::from_le_bytes(array(&mut &value[at..])));
        let ends = match len {
            0..4 => [
                value
                    .iter()
                    .fold(0, |all, &byte| all << 8 | u64::from(byte)),
                0,
            ],
            4..8 => [half(0), half(len - 4)],
            8..=16 => [word(0), word(len - 8)],
            17..=32 => [
                word(0),
                hash::of_words([word(8), word(len - 16)], [c, d]) ^ word(len - 8),
            ],
            _ => return hash::of_bytes(value, a),
        };
        hash::of_words(ends, [a, b.wrapping_add(c.wrapping_mul(len as u64))])
    }

    /// The index of `value`, and whether it is new. A `WIDTH` of zero means text.
    #[inline(always)]
    pub(super) fn index<const WIDTH: usize>(&mut self, value: &[u8]) -> (u32, bool) {
        let hash = self.hash(value);
        let (tag, mask) = (hash as u32 & !INDEX_MASK, self.slots.len() - 1);
        let mut at = (hash >> 32) as usize & mask;
        while self.slots[at] != 0 {
            let index = (self.slots[at] & INDEX_MASK) - 1;
            if self.slots[at] & !INDEX_MASK == tag && self.get::<WIDTH>(index as usize) == value {
                return (index, false);
            }
            at = (at + 1) & mask;
        }
        if WIDTH == 0 {
            self.starts.push(self.plain.len() as u32);
        }
        push_plain::<WIDTH>(value, &mut self.plain);
        self.len += 1;
        self.slots[at] = tag | self.len as u32;
        (self.len as u32 - 1, true)
    }

    #[inline(always)]
    fn get<const WIDTH: usize>(&self, index: usize) -> &[u8] {
        if WIDTH > 0 {
            return &self.plain[index * WIDTH..][..WIDTH];
        }
        let mut from = &self.plain[self.starts[index] as usize..];
        let len = u32::from_le_bytes(array(&mut from));
        &from[..len as usize]
    }
}

/// Appends `value` in the `PLAIN` encoding.
#[inline(always)]
pub(super) fn push_plain<const WIDTH: usize>(value: &[u8], to: &mut Vec<u8>) {
    if WIDTH == 0 {
        to.extend_from_slice(&(value.len() as u32).to_le_bytes());
    }
    to.extend_from_slice(value);
}
