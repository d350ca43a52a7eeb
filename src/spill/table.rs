//! The hash table that combines the values of equal keys before they are sorted.
//!
//! It takes records out of the end of the spill buffer a batch at a time: first it hashes every key
//! and prefetches its slot, then it probes. A record that finds no room stays in the buffer.

use std::sync::Arc;

use super::buffer::{SpillBuffer, Tail};
use crate::error::Result;
use crate::key::{Data, Decoder, Encoder};
use crate::memory::{Array, Buffer, KIB};
use crate::simd::prefetch;

/// Keys up to this long lie in their slot.
const INLINE: usize = 15;
/// Longer keys are left to the sort.
const LONGEST_KEY: usize = KIB;
const FIRST_SLOTS: usize = 64;
/// The top byte of a slot's key: 0 if vacant, the length plus one if inline, or this.
const IN_ARENA: u64 = 0xff << 56;

/// For each length, the bits of 16 bytes that belong to the key.
static KEY_BITS: [[u64; 2]; INLINE + 1] = {
    let mut masks = [[0; 2]; INLINE + 1];
    let mut len = 0;
    while len <= INLINE {
        let mask = (1u128 << (8 * len)) - 1;
        masks[len] = [mask as u64, (mask >> 64) as u64];
        len += 1;
    }
    masks
};

/// Takes a key and a function that encodes its value.
type Drain<'a> = dyn FnMut(&[u8], &dyn Fn(&mut Encoder<'_>)) -> Result<()> + 'a;

/// A combining table, whatever its type of value.
pub(crate) trait Table: Send {
    /// Takes in what it can of `tail`, ignoring each key's first `skip` bytes. Returns how many
    /// records were combined with an earlier one.
    fn absorb(&mut self, buffer: &mut SpillBuffer, tail: Tail, skip: usize) -> Result<usize>;

    /// The number of keys held.
    fn len(&self) -> usize;

    /// Whether it has no room for some new key.
    fn is_full(&self) -> bool;

    /// The memory that it may keep resident.
    fn memory(&self) -> usize;

    /// The memory that [`grow`](Self::grow) would take at its peak, given `limit`, if it could.
    fn growth_peak(&self, limit: usize) -> Option<usize>;

    /// Makes more room, using at most `limit` bytes in all.
    fn grow(&mut self, limit: usize) -> Result<()>;

    /// Hands over every key and value.
    fn drain(self: Box<Self>, take: &mut Drain<'_>) -> Result<()>;
}

#[derive(Clone, Copy)]
struct Slot<V> {
    /// The key itself; or its hash, then [`IN_ARENA`], its length and its offset.
    key: [u64; 2],
    value: V,
}

/// A record of the batch in hand.
#[derive(Clone, Copy, Default)]
struct Probe {
    /// As in a slot, but with no offset.
    key: [u64; 2],
    slot: usize,
    offset: usize,
}

/// An open-addressed [`Table`] of `V`s, which `C` combines.
pub(crate) struct CombineTable<V, C> {
    combine: Arc<C>,
    /// Made at the first record, whose value fills the vacant slots.
    slots: Option<Array<Slot<V>>>,
    len: usize,
    /// The long keys, end to end.
    arena: Buffer,
    arena_len: usize,
    arena_capacity: usize,
    /// Random, so that no input can be made to collide.
    seeds: [u64; 2],
    batch: Vec<Probe>,
}

impl<V: Data + Copy, C: Fn(&mut V, V) + Send + Sync> CombineTable<V, C> {
    /// A table that will never be allowed more than `limit` bytes.
    pub(crate) fn new(combine: Arc<C>, limit: usize) -> Result<Self> {
        use std::hash::{BuildHasher, RandomState};
        Ok(Self {
            combine,
            slots: None,
            len: 0,
            arena: Buffer::sparse(limit.min(u32::MAX as usize))?,
            arena_len: 0,
            arena_capacity: LONGEST_KEY,
            seeds: [0, 1].map(|n| RandomState::new().hash_one(n)),
            batch: Vec::new(),
        })
    }

    fn slot_count(&self) -> usize {
        self.slots.as_ref().map_or(FIRST_SLOTS, |slots| slots.len())
    }

    fn lacks_slots(&self) -> bool {
        self.len >= max_len(self.slot_count())
    }

    /// The slots and the arena that growing within `limit` would give, unless it gains too little.
    fn grown(&self, limit: usize) -> Option<(usize, usize)> {
        let (spare, slots) = (limit.checked_sub(self.memory())?, self.slot_count());
        if self.lacks_slots() {
            let factor = if slots < 64 * KIB { 4 } else { 2 };
            let grown = (factor * slots).min(spare / size_of::<Slot<V>>());
            (grown > slots + slots / 4).then_some((grown, self.arena_capacity))
        } else {
            let grown =
                (self.arena_capacity + spare.min(self.arena_capacity)).min(self.arena.len());
            (grown >= self.arena_capacity + LONGEST_KEY).then_some((slots, grown))
        }
    }
}

fn max_len(slots: usize) -> usize {
    // Small tables are kept emptier: they cost no cache misses, so collisions are what is left.
    if slots < 64 * KIB {
        slots / 4
    } else {
        slots / 8 * 5
    }
}

#[inline(always)]
fn home([low, high]: [u64; 2], seeds: [u64; 2], slots: usize) -> usize {
    let hash = if high >= IN_ARENA {
        low
    } else {
        let product = u128::from(low ^ seeds[0]) * u128::from(high ^ seeds[1]);
        (product as u64 ^ (product >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    ((u128::from(hash) * slots as u128) >> 64) as usize
}

#[inline(always)]
fn arena_key(arena: &[u8], location: u64) -> &[u8] {
    &arena[location as u32 as usize..][..usize::from((location >> 32) as u16)]
}

#[inline(always)]
fn decode<V: Data>(bytes: &[u8]) -> V {
    V::own(V::decode_last(&mut Decoder::new(bytes, &mut [])))
}

impl<V: Data + Copy, C: Fn(&mut V, V) + Send + Sync> Table for CombineTable<V, C> {
    fn absorb(&mut self, buffer: &mut SpillBuffer, tail: Tail, skip: usize) -> Result<usize> {
        let before = buffer.len();
        let end = buffer.cut(tail);
        self.batch.resize(
            self.batch.len().max(before - buffer.len()),
            Probe::default(),
        );
        let batch = &mut self.batch[..before - buffer.len()];
        let records = buffer.records();
        let slots = match &mut self.slots {
            Some(slots) => &mut slots[..],
            None if end == tail.offset => return Ok(0),
            None => {
                let value = decode(records.item(tail.offset, 0).value);
                self.slots
                    .insert(Array::filled(Slot { key: [0; 2], value }, FIRST_SLOTS)?)
            }
        };

        let (seeds, mut offset, mut has_long_keys) = (self.seeds, tail.offset, false);
        for probe in &mut *batch {
            let (key, value) = records.spans(offset);
            let (start, len) = (key.start + skip, key.end - key.start - skip);
            let key = if let Some([low_bits, high_bits]) = KEY_BITS.get(len) {
                let bytes: [u64; 2] = bytemuck::pod_read_unaligned(&records.0[start..start + 16]);
                let [low, high] = bytes.map(u64::from_le);
                [low & low_bits, high & high_bits | (len as u64 + 1) << 56]
            } else {
                has_long_keys = true;
                let len = len.min(LONGEST_KEY + 1);
                let secrets = &rapidhash::v3::DEFAULT_RAPID_SECRETS;
                let secrets = rapidhash::v3::RapidSecrets {
                    seed: seeds[0],
                    ..*secrets
                };
                let hash = rapidhash::v3::rapidhash_v3_inline::<true, false, false>(
                    &records.0[start..start + len],
                    &secrets,
                );
                [hash, IN_ARENA | (len as u64) << 32]
            };
            let slot = home(key, seeds, slots.len());
            prefetch(slots, slot);
            prefetch(slots, slot + 1);
            *probe = Probe { key, slot, offset };
            offset = value.end;
        }
        if has_long_keys {
            for probe in &*batch {
                let [hash, location] = slots[probe.slot].key;
                prefetch(
                    &self.arena,
                    location as u32 as usize * usize::from(hash == probe.key[0]),
                );
            }
        }

        let (room, mut left_over, len_before) = (max_len(slots.len()), 0, self.len);
        let combine = &*self.combine;
        for index in 0..batch.len() {
            let Probe {
                mut key,
                mut slot,
                offset,
            } = batch[index];
            let (key_span, value_span) = records.spans(offset);
            let value = decode(&records.0[value_span]);
            let bytes = || &records.0[key_span.start + skip..key_span.end];
            loop {
                let found = &mut slots[slot];
                let is_match = if key[1] < IN_ARENA {
                    (found.key[0] ^ key[0]) | (found.key[1] ^ key[1]) == 0
                } else {
                    found.key[0] == key[0]
                        && found.key[1] >= IN_ARENA
                        && arena_key(&self.arena, found.key[1]) == bytes()
                };
                if is_match {
                    break combine(&mut found.value, value);
                }
                if found.key[1] != 0 {
                    slot = if slot + 1 == slots.len() { 0 } else { slot + 1 };
                    continue;
                }
                let stored = if key[1] < IN_ARENA { &[] } else { bytes() };
                let arena_end = self.arena_len + stored.len();
                if self.len >= room || stored.len() > LONGEST_KEY || arena_end > self.arena_capacity
                {
                    batch[left_over].offset = offset;
                    left_over += 1;
                    break;
                }
                if !stored.is_empty() {
                    self.arena[self.arena_len..arena_end].copy_from_slice(stored);
                    key[1] |= std::mem::replace(&mut self.arena_len, arena_end) as u64;
                }
                *found = Slot { key, value };
                self.len += 1;
                break;
            }
        }
        for probe in &batch[..left_over] {
            buffer.restore(probe.offset);
        }
        Ok(batch.len() - left_over - (self.len - len_before))
    }

    fn len(&self) -> usize {
        self.len
    }

    fn is_full(&self) -> bool {
        self.lacks_slots()
            || (self.arena_len > 0 && self.arena_len + LONGEST_KEY > self.arena_capacity)
    }

    fn memory(&self) -> usize {
        self.slot_count() * size_of::<Slot<V>>() + self.arena_capacity
    }

    fn growth_peak(&self, limit: usize) -> Option<usize> {
        let (slots, arena) = self.grown(limit)?;
        let new_slots = if slots > self.slot_count() { slots } else { 0 };
        Some((self.slot_count() + new_slots) * size_of::<Slot<V>>() + arena)
    }

    fn grow(&mut self, limit: usize) -> Result<()> {
        let (Some((count, arena)), Some(old)) = (self.grown(limit), &self.slots) else {
            return Ok(());
        };
        self.arena_capacity = arena;
        if count == old.len() {
            return Ok(());
        }
        let mut slots = Array::filled(
            Slot {
                key: [0; 2],
                ..old[0]
            },
            count,
        )?;
        for occupied in old.iter().filter(|slot| slot.key[1] != 0) {
            let mut slot = home(occupied.key, self.seeds, count);
            while slots[slot].key[1] != 0 {
                slot = if slot + 1 == count { 0 } else { slot + 1 };
            }
            slots[slot] = *occupied;
        }
        self.slots = Some(slots);
        Ok(())
    }

    fn drain(self: Box<Self>, take: &mut Drain<'_>) -> Result<()> {
        let slots = self.slots.as_deref().unwrap_or_default();
        for (index, Slot { key, value }) in slots.iter().enumerate() {
            if let Some(&Slot {
                key: [_, location @ (IN_ARENA..)],
                ..
            }) = slots.get(index + 32)
            {
                prefetch(&self.arena, location as u32 as usize);
            }
            let inline: [u8; 16] = bytemuck::cast(key.map(u64::to_le));
            let key = match key[1] {
                0 => continue,
                IN_ARENA.. => arena_key(&self.arena, key[1]),
                _ => &inline[..usize::from(inline[INLINE] - 1)],
            };
            take(key, &|to| value.encode_last(to))?;
        }
        Ok(())
    }
}
