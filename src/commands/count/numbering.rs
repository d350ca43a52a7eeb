//! Gives a number to each group that a mapper meets, a batch of rows at a time.
//!
//! Keys of short values are hashed and compared as a word for each field, a field at a time, and
//! are encoded only when they are new. Others are found by their encoding. One group may so get two
//! numbers, which does no harm, as the shuffle adds its entries up.

use std::hash::{BuildHasher, RandomState};

use crate::fields::{BATCH, Parsed, ParsedRows, bits, try_bits};
use crate::hash::{self, fold};
use crate::key::Encoder;
use crate::memory::KIB;

/// So many more than groups that a key is nearly always in the first slot that it tries.
const SLOTS: usize = 1 << 16;
pub const MOST_GROUPS: usize = SLOTS / 8;
const KEY_BYTES: usize = 320 * KIB;
/// A row with a longer key gets no number.
const LONGEST_KEY: usize = KIB;
/// What no value's word is.
const NO_WORD: u128 = u128::MAX;

/// The number of each row's group. Groups count from 1.
pub type Numbers = [u16; BATCH];

pub struct Numbering {
    /// A group's number, or 0.
    slots: Box<[u16; SLOTS]>,
    columns: Vec<Column>,
    /// The groups' encoded keys, end to end.
    keys: Vec<u8>,
    /// Where each group's ends. Number 0 has an empty one.
    ends: Vec<u32>,
    capacity: usize,
    /// Random, so that no input can be made to collide.
    seeds: [u64; 2],
}

/// The words of one field of the key.
struct Column {
    of_groups: Vec<u128>,
    of_rows: [u128; BATCH],
}

impl Numbering {
    /// The memory that it takes besides that [for each group](Self::memory_per_group).
    pub const MEMORY: usize = SLOTS * size_of::<u16>() + KEY_BYTES;

    pub fn memory_per_group(key_count: usize) -> usize {
        key_count * size_of::<u128>() + size_of::<u32>()
    }

    /// `capacity` is more than a batch, and at most [`MOST_GROUPS`].
    pub fn new(key_count: usize, capacity: usize) -> Self {
        let column = |_| Column {
            of_groups: Vec::with_capacity(capacity),
            of_rows: [0; BATCH],
        };
        let mut numbering = Self {
            slots: vec![0; SLOTS].try_into().expect("its length"),
            columns: (0..key_count).map(column).collect(),
            keys: vec![0; KEY_BYTES],
            ends: Vec::with_capacity(capacity),
            capacity,
            seeds: [0, 1].map(|n| RandomState::new().hash_one(n)),
        };
        numbering.push(0, |_| NO_WORD);
        numbering
    }

    /// One more than the greatest number.
    #[inline]
    pub fn end(&self) -> usize {
        self.ends.len()
    }

    /// Whether another batch might not fit.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.end() + BATCH > self.capacity || self.used() + BATCH * LONGEST_KEY > KEY_BYTES
    }

    #[inline]
    pub fn key(&self, group: usize) -> &[u8] {
        &self.keys[self.ends[group - 1] as usize..self.ends[group] as usize]
    }

    pub fn clear(&mut self) {
        self.slots.fill(0);
        self.ends.truncate(1);
        (self.columns.iter_mut()).for_each(|it| it.of_groups.truncate(1));
    }

    /// Numbers the groups of `rows`, which lie in `chunk`. Returns a bit for each row that got one.
    pub fn number(&mut self, rows: &ParsedRows<'_>, chunk: &[u8], numbers: &mut Numbers) -> u64 {
        let mut long = 0;
        for (index, column) in self.columns.iter_mut().enumerate() {
            long |= rows.words(index, &mut column.of_rows);
        }
        let (short, [start, seed]) = (rows.used() & !long, self.seeds);
        let mut hashes = [start; BATCH];
        for column in &self.columns {
            each_bit(short, |row| {
                let word = column.of_rows[row];
                hashes[row] = fold(hashes[row] ^ word as u64, (word >> 64) as u64 ^ seed);
            });
        }
        let slots = &*self.slots;
        each_bit(short, |row| {
            numbers[row] = slots[usize::from(home(hashes[row]))]
        });
        let mut missed = 0;
        for column in &self.columns {
            let known = &column.of_groups[..];
            missed |= try_bits(short, |row| {
                known[usize::from(numbers[row])] == column.of_rows[row]
            });
        }
        // With no fields there is nothing to differ, even from number 0.
        if self.end() == 1 {
            missed = short;
        }
        let mut numbered = rows.used();
        for row in bits(missed | long) {
            let parsed = &rows.row(row);
            numbers[row] = match long >> row & 1 {
                0 => self.find_short(row, hashes[row], parsed, chunk),
                _ => self.find_long(parsed, chunk),
            };
            numbered ^= u64::from(numbers[row] == 0) << row;
        }
        numbered
    }

    fn find_short(&mut self, row: usize, hash: u64, parsed: &Parsed<'_>, chunk: &[u8]) -> u16 {
        let is_same =
            |group: usize| (self.columns.iter()).all(|it| it.of_groups[group] == it.of_rows[row]);
        let slot = self.slot(hash, is_same);
        if self.slots[slot] == 0
            && let Some(end) = self.encode(parsed, chunk)
        {
            self.slots[slot] = self.push(end, |column| column.of_rows[row]);
        }
        self.slots[slot]
    }

    #[inline(always)]
    fn find_long(&mut self, parsed: &Parsed<'_>, chunk: &[u8]) -> u16 {
        let Some(end) = self.encode(parsed, chunk) else {
            return 0;
        };
        let key = &self.keys[self.used()..end];
        let hash = hash::of_bytes(key, self.seeds[0]);
        let slot = self.slot(hash, |group| self.key(group) == key);
        if self.slots[slot] == 0 {
            self.slots[slot] = self.push(end, |_| NO_WORD);
        }
        self.slots[slot]
    }

    /// The slot of the group that `is_same`, or else the one to put it in.
    #[inline(always)]
    fn slot(&self, hash: u64, is_same: impl Fn(usize) -> bool) -> usize {
        let mut slot = home(hash);
        while let group @ 1.. = self.slots[usize::from(slot)]
            && !is_same(group.into())
        {
            slot = slot.wrapping_add(1);
        }
        slot.into()
    }

    /// Writes a row's key after the last group's, and returns where it ends unless it is too long.
    #[inline(always)]
    fn encode(&mut self, row: &Parsed<'_>, chunk: &[u8]) -> Option<usize> {
        let start = self.used();
        let mut to = Encoder::new(&mut self.keys[start..start + LONGEST_KEY], chunk);
        row.encode_key(0..self.columns.len(), &mut to);
        (to.position() <= LONGEST_KEY).then_some(start + to.position())
    }

    /// Adds a group whose key has been written up to `end`, and returns its number.
    fn push(&mut self, end: usize, word: impl Fn(&Column) -> u128) -> u16 {
        for column in &mut self.columns {
            column.of_groups.push(word(column));
        }
        self.ends.push(end as u32);
        (self.end() - 1) as u16
    }

    #[inline]
    fn used(&self) -> usize {
        self.ends[self.end() - 1] as usize
    }
}

#[inline(always)]
pub fn each_bit(rows: u64, mut each: impl FnMut(usize)) {
    try_bits(
        rows,
        #[inline(always)]
        |row| {
            each(row);
            true
        },
    );
}

#[inline(always)]
fn home(hash: u64) -> u16 {
    (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as u16
}
