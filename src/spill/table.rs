//! The hash table that combines the values of equal keys before they are sorted.
//!
//! Entries lie in the order in which their keys were first seen, so the frequent ones share cache
//! lines and pages. An open-addressed index of 32-bit slots leads to them.
//!
//! The table takes records out of the end of the spill buffer, a batch at a time, through a
//! pipeline: a key is hashed and its slot prefetched; some records later its entry is prefetched;
//! later still the two are combined. So the cache misses overlap. A record that finds no room stays
//! in the buffer.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::Arc;

use super::buffer::{RecordBytes, SpillBuffer, Tail};
use crate::error::Result;
use crate::hash;
use crate::key::{Data, Encoder, decode_owned};
use crate::memory::{Buffer, KIB, MappedVec};
use crate::simd::{FIRST_BYTES, prefetch};

/// Keys up to this long lie in their entry.
const INLINE: usize = 15;
/// Longer keys are left to the sort.
const LONGEST_KEY: usize = KIB;
/// The top byte of an entry's key is the length plus one if it is inline, or else this.
const IN_ARENA: u64 = 0xff << 56;
/// How many records are in the pipeline.
const IN_FLIGHT: usize = 128;
/// Leaves a slot at least four bits of hash.
const MOST_ENTRIES: usize = 1 << 26;

/// Takes a key and a function that encodes its value.
type Drain<'a> = dyn FnMut(&[u8], &dyn Fn(&mut Encoder<'_>)) -> Result<()> + 'a;

/// A combining table, whatever its type of value.
pub(crate) trait Table: Send {
    /// Takes in what it can of `tail`, ignoring each key's first `skip` bytes. Returns how many
    /// records were combined with an earlier one.
    fn absorb(&mut self, buffer: &mut SpillBuffer, tail: Tail, skip: usize) -> usize;

    /// The number of keys held.
    fn len(&self) -> usize;

    /// Whether it has no room for some new key.
    fn is_full(&self) -> bool;

    /// The memory that it may keep resident.
    fn memory(&self) -> usize;

    /// The same after [`grow`](Self::grow), if it can grow.
    fn grown_memory(&self) -> Option<usize>;

    /// Makes more room.
    fn grow(&mut self) -> Result<()>;

    /// Hands over every key and value.
    fn drain(self: Box<Self>, take: &mut Drain<'_>) -> Result<()>;
}

/// A key itself; or its hash, then [`IN_ARENA`], its length and its offset.
type Key = [u64; 2];

#[derive(Clone, Copy)]
struct Entry<V> {
    key: Key,
    value: V,
}

/// A record in the pipeline.
#[derive(Clone, Copy)]
struct Probe<V> {
    /// A long key has an offset that none in the arena has.
    entry: Entry<V>,
    hash: u64,
    /// The entry that probably has the same key.
    candidate: u32,
    offset: u32,
}

/// How many entries, and how many bytes of long keys, a table has room for.
#[derive(Clone, Copy)]
struct Room {
    entries: usize,
    arena: usize,
}

impl Room {
    /// Small tables are kept emptier: they cost no cache misses, so collisions are what is left.
    fn slots(self) -> usize {
        (self.entries * if self.entries <= 32 * KIB { 8 } else { 2 }).next_power_of_two()
    }
}

/// A slot is 0, or an entry's position plus one under as many bits of its hash as fit.
#[derive(Clone, Copy)]
struct Index<'a>(&'a [u32]);

impl Index<'_> {
    #[inline(always)]
    fn mask(self) -> usize {
        self.0.len() - 1
    }

    #[inline(always)]
    fn home(self, hash: u64) -> usize {
        (hash >> 32) as usize & self.mask()
    }

    /// The first slot from `start` that is vacant or has the bits of `hash`, and the position in it.
    #[inline(always)]
    fn find(self, hash: u64, mut start: usize) -> (usize, Option<usize>) {
        loop {
            let slot = self.0[start & self.mask()];
            if (slot ^ hash as u32) as usize <= self.mask() || slot == 0 {
                return (
                    start & self.mask(),
                    (slot as usize & self.mask()).checked_sub(1),
                );
            }
            start += 1;
        }
    }

    fn slot_for(self, hash: u64, position: usize) -> u32 {
        hash as u32 & !(self.mask() as u32) | (position + 1) as u32
    }
}

/// A [`Table`] of `V`s, which `C` combines.
pub(crate) struct CombineTable<V, C> {
    combine: Arc<C>,
    index: Buffer,
    entries: MappedVec<Entry<V>>,
    /// The long keys, end to end.
    arena: Buffer,
    arena_len: usize,
    room: Room,
    limit: usize,
    /// Random, so that no input can be made to collide.
    seeds: [u64; 2],
    /// The offsets of the records of a batch that found no room.
    left_over: Vec<u32>,
}

impl<V: Data + Copy, C: Fn(&mut V, V) + Send + Sync> CombineTable<V, C> {
    /// A table that grows to at most `limit` bytes.
    pub(crate) fn new(combine: Arc<C>, limit: usize) -> Result<Self> {
        let room = Room {
            entries: 16,
            arena: LONGEST_KEY,
        };
        let arena = limit.clamp(room.arena, u32::MAX as usize - 1);
        let entries = (limit / size_of::<Entry<V>>()).clamp(room.entries, MOST_ENTRIES);
        Ok(Self {
            combine,
            index: Buffer::sparse(4 * room.slots())?,
            entries: MappedVec::with_capacity(entries)?,
            arena: Buffer::growing(arena)?,
            arena_len: 0,
            room,
            limit,
            seeds: [0, 1].map(|n| RandomState::new().hash_one(n)),
            left_over: Vec::new(),
        })
    }

    fn memory_with(&self, room: Room) -> usize {
        4 * room.slots() + self.entries.resident(room.entries) + self.arena.resident(room.arena)
    }

    /// Twice the room of the kind that has run out, or else the most that is worth a step.
    fn grown(&self) -> Option<Room> {
        let Room { entries, arena } = self.room;
        let rooms = [8, 4, 2, 1].map(|eighths| match self.entries.len() == entries {
            true => Room {
                entries: entries + entries / 8 * eighths,
                arena,
            },
            false => Room {
                entries,
                arena: arena + (arena / 8 * eighths).max(LONGEST_KEY),
            },
        });
        let is_mapped =
            |room: &Room| room.entries <= self.entries.capacity() && room.arena <= self.arena.len();
        rooms
            .into_iter()
            .find(|room| is_mapped(room) && self.memory_with(*room) <= self.limit)
    }

    #[inline(never)]
    fn absorb_records<const HAS_LONG_KEYS: bool>(
        &mut self,
        records: RecordBytes<'_>,
        mut offset: usize,
        count: usize,
        skip: usize,
    ) {
        let entry = Entry {
            key: [0; 2],
            value: decode_owned(records.item(offset, 0).value),
        };
        let mut ring = [Probe {
            entry,
            hash: 0,
            candidate: 0,
            offset: 0,
        }; IN_FLIGHT];
        let mut step = 0;
        // The inner loop is left for whatever changes the table, so that it can keep all in registers.
        while step < count + IN_FLIGHT {
            let (index, entries) = (
                Index(bytemuck::cast_slice(&self.index)),
                &mut self.entries[..],
            );
            let (seeds, combine, mut stranger) = (self.seeds, &*self.combine, None);
            while step < count + IN_FLIGHT && stranger.is_none() {
                let probe = &mut ring[step % IN_FLIGHT];
                let is_same = |found: Key| {
                    (found[0] ^ probe.entry.key[0]) | (found[1] ^ probe.entry.key[1]) == 0
                        || HAS_LONG_KEYS && is_long_match(found, probe, &self.arena, records, skip)
                };
                match entries.get_mut(probe.candidate as usize) {
                    Some(found) if is_same(found.key) => {
                        combine(&mut found.value, probe.entry.value)
                    }
                    _ if step >= IN_FLIGHT => stranger = Some(*probe),
                    _ => {}
                }
                if step < count {
                    let (key, value) = records.spans(offset);
                    let key = key_at(records.0, key.start + skip..key.end, seeds);
                    let next = value.end;
                    probe.entry = Entry {
                        key,
                        value: decode_owned(&records.0[value]),
                    };
                    (probe.hash, probe.offset) = (hash::of_words(key, seeds), offset as u32);
                    prefetch(index.0, index.home(probe.hash));
                    offset = next;
                }
                let probe = &mut ring[(step + IN_FLIGHT / 2) % IN_FLIGHT];
                probe.candidate = index
                    .find(probe.hash, index.home(probe.hash))
                    .1
                    .map_or(u32::MAX, |position| position as u32);
                let position = (probe.candidate as usize).min(entries.len());
                prefetch(entries, position);
                prefetch(entries, position + 1);
                if HAS_LONG_KEYS
                    && let Some(found) =
                        entries.get(ring[(step + IN_FLIGHT / 4) % IN_FLIGHT].candidate as usize)
                {
                    let location = if found.key[1] >= IN_ARENA {
                        found.key[1]
                    } else {
                        0
                    };
                    let (start, len) = (
                        location as u32 as usize,
                        usize::from((location >> 32) as u16),
                    );
                    prefetch(&self.arena, start);
                    prefetch(&self.arena, start + len.min(64));
                }
                step += 1;
            }
            stranger.inspect(|probe| self.add(probe, records, skip));
        }
    }

    /// Deals with a record whose key was not its candidate's.
    #[inline]
    fn add(&mut self, probe: &Probe<V>, records: RecordBytes<'_>, skip: usize) {
        let index = Index(bytemuck::cast_slice(&self.index));
        let (mut slot, mut position) = index.find(probe.hash, index.home(probe.hash));
        while let Some(found) = position.map(|position| &mut self.entries[position]) {
            if found.key == probe.entry.key
                || is_long_match(found.key, probe, &self.arena, records, skip)
            {
                return (self.combine)(&mut found.value, probe.entry.value);
            }
            (slot, position) = index.find(probe.hash, slot + 1);
        }
        let mut entry = probe.entry;
        let long_key = if entry.key[1] >= IN_ARENA {
            &records.key(probe.offset as usize)[skip..]
        } else {
            &[]
        };
        let arena_end = self.arena_len + long_key.len();
        if self.entries.len() == self.room.entries
            || long_key.len() > LONGEST_KEY
            || arena_end > self.room.arena
        {
            return self.left_over.push(probe.offset);
        }
        if !long_key.is_empty() {
            self.arena[self.arena_len..arena_end].copy_from_slice(long_key);
            entry.key[1] =
                entry.key[1] >> 32 << 32 | std::mem::replace(&mut self.arena_len, arena_end) as u64;
        }
        let filled = index.slot_for(probe.hash, self.entries.len());
        bytemuck::cast_slice_mut(&mut self.index)[slot] = filled;
        self.entries.push(entry);
    }
}

/// The key at `span`, as a probe holds it.
#[inline(always)]
fn key_at(records: &[u8], span: Range<usize>, seeds: [u64; 2]) -> Key {
    let len = span.end - span.start;
    let Some(bits) = FIRST_BYTES.get(len) else {
        let len = len.min(LONGEST_KEY + 1);
        let hash = hash::of_bytes(&records[span.start..][..len], seeds[0]);
        return [hash, IN_ARENA | (len as u64) << 32 | u64::from(u32::MAX)];
    };
    let bytes = u128::from_le(bytemuck::pod_read_unaligned(
        &records[span.start..span.start + 16],
    )) & bits;
    [bytes as u64, (bytes >> 64) as u64 | (len as u64 + 1) << 56]
}

#[inline(always)]
fn is_long_match<V>(
    found: Key,
    probe: &Probe<V>,
    arena: &[u8],
    records: RecordBytes<'_>,
    skip: usize,
) -> bool {
    let [hash, location] = probe.entry.key;
    (found[0] == hash) & (found[1] >> 32 == location >> 32) & (location >= IN_ARENA)
        && arena_key(arena, found[1]) == &records.key(probe.offset as usize)[skip..]
}

#[inline(always)]
fn arena_key(arena: &[u8], location: u64) -> &[u8] {
    &arena[location as u32 as usize..][..usize::from((location >> 32) as u16)]
}

impl<V: Data + Copy, C: Fn(&mut V, V) + Send + Sync> Table for CombineTable<V, C> {
    fn absorb(&mut self, buffer: &mut SpillBuffer, tail: Tail, skip: usize) -> usize {
        let (count, len_before) = (buffer.len_of(tail), self.len());
        buffer.cut(tail);
        match (count, self.arena_len) {
            (0, _) => {}
            (_, 0) => self.absorb_records::<false>(buffer.records(), tail.offset, count, skip),
            _ => self.absorb_records::<true>(buffer.records(), tail.offset, count, skip),
        }
        let hits = count - self.left_over.len() - (self.len() - len_before);
        self.left_over
            .drain(..)
            .for_each(|offset| buffer.restore(offset as usize));
        hits
    }

    fn len(&self) -> usize {
        self.entries.len()
    }

    fn is_full(&self) -> bool {
        self.len() == self.room.entries
            || (self.arena_len > 0 && self.arena_len + LONGEST_KEY > self.room.arena)
    }

    fn memory(&self) -> usize {
        self.memory_with(self.room)
    }

    fn grown_memory(&self) -> Option<usize> {
        self.grown().map(|room| self.memory_with(room))
    }

    fn grow(&mut self) -> Result<()> {
        self.room = self.grown().unwrap_or(self.room);
        let bytes = 4 * self.room.slots();
        if bytes <= self.index.len() {
            return Ok(());
        }
        self.index = Buffer::new(bytes, bytes)?;
        let hash_of = |&Entry {
                           key: [low, high], ..
                       }: &Entry<V>| {
            hash::of_words(
                [
                    low,
                    if high >= IN_ARENA {
                        high | u64::from(u32::MAX)
                    } else {
                        high
                    },
                ],
                self.seeds,
            )
        };
        for (position, hash) in self.entries.iter().map(hash_of).enumerate() {
            let index = Index(bytemuck::cast_slice(&self.index));
            if let Some(ahead) = self.entries.get(position + IN_FLIGHT / 2) {
                prefetch(index.0, index.home(hash_of(ahead)));
            }
            let mut slot = index.home(hash);
            while index.0[slot] != 0 {
                slot = (slot + 1) & index.mask();
            }
            let filled = index.slot_for(hash, position);
            bytemuck::cast_slice_mut(&mut self.index)[slot] = filled;
        }
        Ok(())
    }

    fn drain(self: Box<Self>, take: &mut Drain<'_>) -> Result<()> {
        self.entries.iter().try_for_each(|Entry { key, value }| {
            let inline: [u8; 16] = bytemuck::cast(key.map(u64::to_le));
            let key = match key[1] {
                IN_ARENA.. => arena_key(&self.arena, key[1]),
                _ => &inline[..usize::from(inline[INLINE] - 1)],
            };
            take(key, &|to| value.encode_last(to))
        })
    }
}
