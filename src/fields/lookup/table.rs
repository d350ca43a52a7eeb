//! Rows of tagged bytes in memory, found by their key.
//!
//! ```text
//! row  = end: u32 of the key and of each cell, with the cell's tag in the top bits   key   cells
//! slot = the top half of the key's hash, above the row's entry plus one
//! ```
//!
//! An entry is a row's offset in units of four bytes. The slots are open-addressed, and at most
//! half full.

use std::hash::{BuildHasher, RandomState};

use crate::fields::scan::{BATCH, Line, PADDING, bits};
use crate::memory::Buffer;
use crate::simd::{FIRST_BYTES, prefetch};
use crate::{Result, hash};

const UNIT: usize = size_of::<u32>();
const TAG_SHIFT: u32 = 30;
const END_MASK: u32 = (1 << TAG_SHIFT) - 1;
const CACHE_LINE: usize = 64;
const FIRST_SLOTS: usize = 1 << 10;
/// Entries have 32 bits.
pub const LARGEST: usize = (16 << 30) - 2 * UNIT;

pub struct Table {
    rows: Buffer,
    len: usize,
    count: usize,
    /// The length of a row's ends.
    header: usize,
    slots: Buffer,
    seeds: [u64; 2],
    /// The most memory that it may take.
    limit: usize,
}

/// A row on its way into a table.
#[derive(Default)]
pub struct NewRow {
    ends: Vec<u32>,
    bytes: Vec<u8>,
}

/// What became of a [`NewRow`].
#[derive(Debug, PartialEq, Eq)]
pub enum Added {
    /// Now, or by an earlier row that is the same.
    Yes,
    KeyIsTaken,
    NoRoom,
}

impl NewRow {
    pub fn clear(&mut self) {
        self.ends.clear();
        self.bytes.clear();
    }

    /// Adds the key, and then each cell. `write` appends its bytes, and gives a tag below 4.
    pub fn push(&mut self, write: impl FnOnce(&mut Vec<u8>) -> u8) {
        let tag = u32::from(write(&mut self.bytes));
        self.ends
            .push(self.bytes.len() as u32 & END_MASK | tag << TAG_SHIFT);
    }
}

impl Table {
    /// For rows of a key and `width` cells.
    pub fn new(width: usize, limit: usize) -> Result<Self> {
        let limit = limit.min(LARGEST);
        let random = RandomState::new();
        Ok(Self {
            rows: Buffer::new(limit + PADDING, limit)?,
            len: 0,
            count: 0,
            header: UNIT * (1 + width),
            slots: Buffer::sparse(FIRST_SLOTS * size_of::<u64>())?,
            seeds: [0, 1].map(|n| random.hash_one(n)),
            limit,
        })
    }

    /// Every row's bytes, in the order that they came.
    pub fn content(&self) -> &[u8] {
        &self.rows[..self.len]
    }

    /// Gives back the addresses that more rows would have taken.
    pub fn finish(&mut self) {
        self.rows.truncate(self.len + PADDING);
    }

    pub fn add(&mut self, row: &NewRow) -> Result<Added> {
        let (start, len) = (self.len, self.header + row.bytes.len());
        let is_crowded = 2 * (self.count + 1) > self.view().slots.len();
        let slots_len = self.slots.len() << u8::from(is_crowded);
        let end = (start + len).next_multiple_of(UNIT);
        if self.rows.resident(end) + slots_len > self.limit || len > END_MASK as usize {
            return Ok(Added::NoRoom);
        }
        let (ends, bytes) = self.rows[start..start + len].split_at_mut(self.header);
        ends.copy_from_slice(bytemuck::cast_slice(&row.ends));
        bytes.copy_from_slice(&row.bytes);
        self.rows[start + len..end].fill(0);
        let entry = (start / UNIT) as u32;
        let (view, key) = (self.view(), self.view().key(entry));
        if let Some(earlier) = view.find(key, view.hash(key)) {
            return Ok(match view.row(earlier) == view.row(entry) {
                true => Added::Yes,
                false => Added::KeyIsTaken,
            });
        }
        (self.len, self.count) = (end, self.count + 1);
        let mut next = entry;
        if is_crowded {
            // The old slots go before the new ones are touched.
            (self.slots, next) = (Buffer::new(slots_len, slots_len)?, 0);
        }
        while next <= entry {
            self.place(next);
            next += self.view().row(next).len().div_ceil(UNIT) as u32;
        }
        Ok(Added::Yes)
    }

    fn place(&mut self, entry: u32) {
        let hash = self.view().hash(self.view().key(entry));
        let slots: &mut [u64] = bytemuck::cast_slice_mut(&mut self.slots);
        let mut index = hash as usize & (slots.len() - 1);
        while slots[index] != 0 {
            index = (index + 1) & (slots.len() - 1);
        }
        slots[index] = hash >> 32 << 32 | u64::from(entry + 1);
    }

    #[inline(always)]
    pub fn view(&self) -> View<'_> {
        View {
            rows: &self.rows,
            slots: bytemuck::cast_slice(&self.slots),
            header: self.header,
            seeds: self.seeds,
        }
    }
}

/// A table as it is read, which a loop can keep in registers.
#[derive(Clone, Copy)]
pub struct View<'a> {
    rows: &'a [u8],
    slots: &'a [u64],
    header: usize,
    seeds: [u64; 2],
}

impl<'a> View<'a> {
    /// Puts the entry of each of `rows` whose key is there in `entries`. Returns a bit for each of
    /// those, and for each to which `key_of` gives no key.
    ///
    /// All keys are hashed, then all slots are read, then all rows, so that cache misses overlap.
    #[inline(always)]
    pub fn find_all<'k>(
        self,
        key_of: impl Fn(usize) -> Option<Line<'k>>,
        rows: u64,
        entries: &mut [u32; BATCH],
    ) -> (u64, u64) {
        let (mut hashes, mut words, mut others) = ([0; BATCH], [0; BATCH], 0);
        for row in bits(rows) {
            match key_of(row).and_then(short) {
                Some(word) => {
                    (words[row], hashes[row]) = (word, self.hash_short(word));
                    prefetch(self.slots, self.slot_index(hashes[row]));
                }
                None => others |= 1 << row,
            }
        }
        let mut keyless = 0;
        for row in bits(others) {
            let key = key_of(row);
            keyless |= u64::from(key.is_none()) << row;
            hashes[row] = key.map_or(0, |key| self.hash(key));
            prefetch(self.slots, self.slot_index(hashes[row]));
        }
        let mut found = rows ^ keyless;
        for row in bits(found) {
            match self.search(hashes[row], |_| true) {
                Some(entry) => {
                    entries[row] = entry;
                    prefetch(self.rows, UNIT * entry as usize);
                    prefetch(self.rows, UNIT * entry as usize + CACHE_LINE - 1);
                }
                None => found ^= 1 << row,
            }
        }
        for row in bits(found & !others) {
            if short(self.key(entries[row])) != Some(words[row]) {
                others |= 1 << row;
            }
        }
        for row in bits(found & others) {
            match key_of(row).and_then(|key| self.find(key, hashes[row])) {
                Some(entry) => entries[row] = entry,
                None => found ^= 1 << row,
            }
        }
        (found, keyless)
    }

    #[inline(always)]
    fn find(self, key: Line<'_>, hash: u64) -> Option<u32> {
        self.search(hash, |entry| self.key(entry).text == key.text)
    }

    #[inline(always)]
    fn search(self, hash: u64, is_it: impl Fn(u32) -> bool) -> Option<u32> {
        let mut probe = hash;
        loop {
            let slot = self.slots[self.slot_index(probe)];
            let entry = (slot as u32).checked_sub(1)?;
            if (slot ^ hash) >> 32 == 0 && is_it(entry) {
                return Some(entry);
            }
            probe = probe.wrapping_add(1);
        }
    }

    #[inline(always)]
    fn slot_index(self, hash: u64) -> usize {
        hash as usize & self.slots.len().wrapping_sub(1)
    }

    /// The tag and the bytes of a row's cell.
    #[inline(always)]
    pub fn cell(self, entry: u32, column: usize) -> (u8, Line<'a>) {
        let row = UNIT * entry as usize;
        let [start, end]: [u32; 2] = self.read(row + UNIT * column);
        let (tag, start, end) = (end >> TAG_SHIFT, start & END_MASK, end & END_MASK);
        let bytes = &self.rows[row + self.header + start as usize..];
        (tag as u8, Line::new(bytes, (end - start) as usize))
    }

    #[inline(always)]
    fn key(self, entry: u32) -> Line<'a> {
        let row = UNIT * entry as usize;
        let len = self.read::<u32>(row) & END_MASK;
        Line::new(&self.rows[row + self.header..], len as usize)
    }

    fn row(self, entry: u32) -> &'a [u8] {
        let row = UNIT * entry as usize;
        let len = self.read::<u32>(row + self.header - UNIT) & END_MASK;
        &self.rows[row..row + self.header + len as usize]
    }

    #[inline(always)]
    fn read<T: bytemuck::Pod>(self, at: usize) -> T {
        bytemuck::pod_read_unaligned(&self.rows[at..at + size_of::<T>()])
    }

    fn hash(self, key: Line<'_>) -> u64 {
        match short(key) {
            Some(word) => self.hash_short(word),
            None => hash::of_bytes(key.text, self.seeds[0]),
        }
    }

    #[inline(always)]
    fn hash_short(self, word: u128) -> u64 {
        hash::of_words([word as u64, (word >> 64) as u64], self.seeds)
    }
}

/// A key of under 16 bytes and its length, as one word.
#[inline(always)]
fn short(key: Line<'_>) -> Option<u128> {
    let text = FIRST_BYTES.get(key.len())? & u128::from_le_bytes(*key.window(0));
    Some((key.len() as u128) << 120 | text)
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn it_holds_what_a_map_does_until_it_is_full() {
        let mut rng = fastrand::Rng::with_seed(7);
        let key = |n: usize| "\0".repeat(n % 23) + &(n / 23).to_string();
        let (mut table, mut map) = (Table::new(1, 400_000).unwrap(), HashMap::new());
        loop {
            let (key, cell, mut row) = (key(rng.usize(..9000)), rng.u8(..3), NewRow::default());
            row.push(|to| (to.extend(key.as_bytes()), 0).1);
            row.push(|to| (to.resize(to.len() + usize::from(cell), 7), cell).1);
            match table.add(&row).unwrap() {
                Added::NoRoom => break,
                added => assert_eq!(added == Added::Yes, *map.entry(key).or_insert(cell) == cell),
            }
        }
        assert!(map.len() > 4000 && table.len + table.slots.len() <= 400_000);
        for first in (0..9000).step_by(BATCH) {
            let keys: Vec<_> = (first..first + BATCH)
                .map(|n| key(n) + &"x".repeat(PADDING))
                .collect();
            let key_of = |row: usize| Line::new(keys[row].as_bytes(), keys[row].len() - PADDING);
            let mut entries = [0; BATCH];
            let (found, _) = table
                .view()
                .find_all(|row| Some(key_of(row)), !0, &mut entries);
            for (row, &entry) in entries.iter().enumerate() {
                let cell = (found >> row & 1 == 1).then(|| table.view().cell(entry, 0));
                let wanted = map
                    .get(&key(first + row))
                    .map(|&it| (it, vec![7; it.into()]));
                assert_eq!(cell.map(|(tag, bytes)| (tag, bytes.text.to_vec())), wanted);
            }
        }
    }
}
