//! Streams a run, holding one decoded block and one record.

use std::ops::Range;
use std::sync::Arc;

use byteorder::{ByteOrder, LE};

use super::block::{BlockReader, NextBlock};
use super::rank::set_rank;
use super::{
    BLOCK_SIZE, COLUMN, Code, KEY_PADDING, LONG, LONG_HEADER, Run, SHORT_HEADER, copy_padded,
    sixteen,
};
use crate::error::{Error, Result};
use crate::memory::{Buffer, KIB};
use crate::simd::{FIRST_BYTES, prefetch};

/// A block starts here, so that a column's worth of bytes can be read before any record.
const BLOCK_START: usize = 64;
/// The block, and what may be read past its end.
const BLOCK_ROOM: usize = BLOCK_START + BLOCK_SIZE + KEY_PADDING + LONG_HEADER;
/// Readers keep their records at different offsets within a page, or they would all compete for
/// the same few cache sets.
const STAGGER: usize = 4 * KIB;

pub(crate) struct RunReader {
    run: Arc<Run>,
    largest: usize,
    next_block: NextBlock,
    /// The block, then from `record_start` the current key, and its value if that spans blocks.
    memory: Buffer,
    record_start: usize,
    block_end: usize,
    key_len: usize,
    value: Range<usize>,
    /// Where the next record starts in the block, or else `block_end`.
    next: usize,
    /// That record, once it has been looked at. Its code is worked out early, because the merge can
    /// do nothing between choosing this reader and having that.
    ahead: Option<Ahead>,
}

struct Ahead {
    code: Code,
    shared: usize,
    suffix_start: usize,
    value: Range<usize>,
}

impl RunReader {
    /// The memory that reading `run` takes.
    pub(crate) fn memory(run: &Run) -> usize {
        (BLOCK_ROOM + STAGGER + run.contents.largest + KEY_PADDING).next_multiple_of(4 * KIB)
    }

    /// `slot` is the reader's position among those of its merge.
    pub(crate) fn new(run: Arc<Run>, slot: usize) -> Result<Self> {
        Ok(Self {
            next_block: NextBlock::at(0),
            memory: Buffer::sparse(Self::memory(&run))?,
            record_start: BLOCK_ROOM.next_multiple_of(64) + slot * 320 % (STAGGER - 64) / 64 * 64,
            block_end: 0,
            key_len: 0,
            value: 0..0,
            next: 0,
            ahead: None,
            largest: run.contents.largest,
            run,
        })
    }

    /// Goes to just before the first record of the block at `offset`.
    pub(crate) fn seek(&mut self, offset: u64) {
        self.next_block = NextBlock::at(offset);
        (self.next, self.ahead) = (self.block_end, None);
    }

    /// The current key with padding after it, and its length.
    #[inline(always)]
    pub(crate) fn key(&self) -> (&[u8], usize) {
        (&self.memory[self.record_start..], self.key_len)
    }

    #[inline(always)]
    pub(crate) fn value(&self) -> &[u8] {
        &self.memory[self.value.clone()]
    }

    /// Moves to the next record, and gives its code relative to the last. Returns `None` only at a
    /// valid footer.
    #[inline(always)]
    pub(crate) fn advance(&mut self, blocks: &mut BlockReader) -> Result<Option<Code>> {
        if self.ahead.is_none() {
            self.look_ahead_late()?;
        }
        let Some(Ahead {
            code,
            shared,
            suffix_start,
            value,
        }) = self.ahead.take()
        else {
            return self.start_block(blocks);
        };
        let (block, record) = self.memory.split_at_mut(self.record_start);
        let suffix_len = value.start - suffix_start;
        copy_padded::<KEY_PADDING>(&block[suffix_start..], suffix_len, &mut record[shared..]);
        (self.key_len, self.next, self.value) = (shared + suffix_len, value.end, value);
        Ok(Some(code))
    }

    #[inline(never)]
    fn look_ahead_late(&mut self) -> Result<()> {
        self.look_ahead()
    }

    /// Readies the next record, so that `advance` need not. It reads the current key, which stalls
    /// while that is being stored, so a merge is 5 to 10% quicker if it plays its matches first.
    #[inline(always)]
    pub(crate) fn look_ahead(&mut self) -> Result<()> {
        let start = self.next;
        if start == self.block_end {
            return Ok(());
        }
        let (block, record) = self.memory.split_at(self.record_start);
        let (header, shared, key_len, value_len) = read_header(&block[start..]);
        let suffix_start = start + header;
        let value_start = suffix_start.wrapping_add(key_len).wrapping_sub(shared);
        let end = value_start.wrapping_add(value_len);
        if shared > key_len || end > self.block_end || key_len > self.largest {
            return Err(self.overrun());
        }
        let kept = shared % COLUMN;
        let old = u128::from_le_bytes(sixteen(record, shared - kept));
        let new = u128::from_le_bytes(sixteen(block, suffix_start - kept));
        let column = (new ^ (old ^ new) & FIRST_BYTES[kept]).swap_bytes();
        prefetch(block, end + 128);
        self.ahead = Some(Ahead {
            code: Code::from_column(column, key_len, shared),
            shared,
            suffix_start,
            value: value_start..end,
        });
        Ok(())
    }

    /// Reads a block's first record, which has its whole key and may run on into more blocks.
    #[cold]
    fn start_block(&mut self, blocks: &mut BlockReader) -> Result<Option<Code>> {
        if !self.load(blocks)? {
            return Ok(None);
        }
        let (header, shared, key_len, value_len) = read_header(&self.memory[BLOCK_START..]);
        let mut next = BLOCK_START + header;
        if next > self.block_end || shared > key_len || key_len + value_len > self.largest {
            return Err(self.overrun());
        }
        let value_start = self.record_start + key_len;
        (self.key_len, self.value) = (key_len, value_start..value_start + value_len);
        let mut filled = self.record_start;
        loop {
            let len = (self.value.end - filled).min(self.block_end - next);
            self.memory.copy_within(next..next + len, filled);
            filled += len;
            if filled == self.value.end {
                if let Some(rank) = self.run.rank {
                    self.set_ranks(rank, next + len)?;
                }
                self.next = next + len;
                return Ok(Some(Code::of(self.key().0, key_len, shared)));
            }
            if !self.load(blocks)? {
                return Err(self.overrun());
            }
            next = BLOCK_START;
        }
    }

    /// Writes `rank` into the current key, and into the block's records from `start` on.
    fn set_ranks(&mut self, rank: u32, mut start: usize) -> Result<()> {
        let key = &mut self.memory[self.record_start..][..self.key_len];
        set_rank(rank, key, 0, self.key_len);
        while start < self.block_end {
            let (header, shared, key_len, value_len) = read_header(&self.memory[start..]);
            let suffix = start + header..(start + header + key_len).wrapping_sub(shared);
            if shared > key_len || suffix.end > self.block_end {
                return Err(self.overrun());
            }
            start = suffix.end + value_len;
            set_rank(rank, &mut self.memory[suffix], shared, key_len);
        }
        Ok(())
    }

    fn load(&mut self, blocks: &mut BlockReader) -> Result<bool> {
        let len = blocks.read_data(
            &self.run,
            &mut self.next_block,
            &mut self.memory[BLOCK_START..BLOCK_ROOM],
        )?;
        self.block_end = BLOCK_START + len.unwrap_or(0);
        self.next = self.block_end;
        Ok(len.is_some())
    }

    #[cold]
    fn overrun(&self) -> Error {
        self.run
            .damaged(self.next_block.offset, "a record overruns its block")
    }
}

/// The header's own length, the shared prefix, the key's length and the value's length.
#[inline(always)]
fn read_header(bytes: &[u8]) -> (usize, usize, usize, usize) {
    let bytes = &bytes[..LONG_HEADER];
    if bytes[0] != LONG {
        return (
            SHORT_HEADER,
            bytes[0].into(),
            bytes[1].into(),
            bytes[2].into(),
        );
    }
    let (key_len, value_len) = (LE::read_u32(&bytes[3..]), LE::read_u32(&bytes[7..]));
    (
        LONG_HEADER,
        LE::read_u16(&bytes[1..]).into(),
        key_len as usize,
        value_len as usize,
    )
}
