//! Streams a run, holding one decoded block and one record.

use std::ops::Range;
use std::sync::Arc;

use byteorder::{ByteOrder, LE};

use super::block::{BlockReader, NextBlock};
use super::{BLOCK_SIZE, Item, LONG, LONG_HEADER, Run, SHORT_HEADER};
use crate::error::{Error, Result};
use crate::memory::{Buffer, KIB};

/// Short suffixes are copied as this many bytes, which needs no branch on their length.
const SHORT_COPY: usize = 64;
/// The block, and what may be read past its end.
const BLOCK_ROOM: usize = BLOCK_SIZE + SHORT_COPY + LONG_HEADER;
/// Readers keep their records at different offsets within a page, or they would all compete for
/// the same few cache sets.
const STAGGER: usize = 4 * KIB;

pub(crate) struct RunReader {
    run: Arc<Run>,
    next_block: NextBlock,
    /// The block, then from `record_start` the current key, and its value if that spans blocks.
    memory: Buffer,
    record_start: usize,
    block_len: usize,
    /// The start of the next record; never beyond `block_len`.
    next: usize,
    key_len: usize,
    value: Range<usize>,
    shared: usize,
}

impl RunReader {
    /// The memory that reading `run` takes.
    pub(crate) fn memory(run: &Run) -> usize {
        (BLOCK_ROOM + STAGGER + run.contents.largest + SHORT_COPY).next_multiple_of(4 * KIB)
    }

    /// `slot` is the reader's position among those of its merge.
    pub(crate) fn new(run: Arc<Run>, slot: usize) -> Result<Self> {
        Ok(Self {
            next_block: NextBlock::at(0),
            memory: Buffer::sparse(Self::memory(&run))?,
            record_start: BLOCK_ROOM.next_multiple_of(64) + slot * 320 % (STAGGER - 64) / 64 * 64,
            block_len: 0,
            next: 0,
            key_len: 0,
            value: 0..0,
            shared: 0,
            run,
        })
    }

    /// Goes to just before the first record of the block at `offset`.
    pub(crate) fn seek(&mut self, offset: u64) {
        self.next_block = NextBlock::at(offset);
        self.next = self.block_len;
    }

    #[inline(always)]
    pub(crate) fn item(&self) -> Item<'_> {
        Item {
            key: &self.padded_key()[..self.key_len],
            value: &self.memory[self.value.clone()],
            shared: self.shared,
        }
    }

    /// The key, and at least 16 more bytes.
    #[inline(always)]
    pub(crate) fn padded_key(&self) -> &[u8] {
        &self.memory[self.record_start..]
    }

    /// Moves to the next record. Returns `false` only at a valid footer.
    #[inline(always)]
    pub(crate) fn advance(&mut self, blocks: &mut BlockReader) -> Result<bool> {
        if self.next == self.block_len {
            return self.start_block(blocks);
        }
        let (block, record) = self.memory.split_at_mut(self.record_start);
        let (header, shared, key_len, value_len) = read_header(&block[self.next..]);
        let suffix_start = self.next + header;
        let suffix_len = key_len.wrapping_sub(shared);
        let value_start = suffix_start.wrapping_add(suffix_len);
        let end = value_start.wrapping_add(value_len);
        if (shared > key_len) | (end > self.block_len) | (key_len > self.run.contents.largest) {
            return Err(self.overrun());
        }
        if suffix_len <= SHORT_COPY {
            record[shared..][..SHORT_COPY].copy_from_slice(&block[suffix_start..][..SHORT_COPY]);
        } else {
            record[shared..key_len].copy_from_slice(&block[suffix_start..value_start]);
        }
        (self.shared, self.key_len) = (shared, key_len);
        (self.value, self.next) = (value_start..end, end);
        Ok(true)
    }

    /// Reads a block's first record, which has its whole key and may run on into more blocks.
    #[cold]
    fn start_block(&mut self, blocks: &mut BlockReader) -> Result<bool> {
        if !self.load(blocks)? {
            return Ok(false);
        }
        let (header, shared, key_len, value_len) = read_header(&self.memory);
        if header > self.block_len
            || shared > key_len
            || key_len + value_len > self.run.contents.largest
        {
            return Err(self.overrun());
        }
        (self.next, self.shared, self.key_len) = (header, shared, key_len);
        let value_start = self.record_start + key_len;
        self.value = value_start..value_start + value_len;
        let mut filled = self.record_start;
        loop {
            let len = (self.value.end - filled).min(self.block_len - self.next);
            self.memory.copy_within(self.next..self.next + len, filled);
            self.next += len;
            filled += len;
            if filled == self.value.end {
                return Ok(true);
            }
            if !self.load(blocks)? {
                return Err(self.overrun());
            }
        }
    }

    fn load(&mut self, blocks: &mut BlockReader) -> Result<bool> {
        let len = blocks.read_data(
            &self.run,
            &mut self.next_block,
            &mut self.memory[..BLOCK_ROOM],
        )?;
        (self.next, self.block_len) = (0, len.unwrap_or(0));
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
