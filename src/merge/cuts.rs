//! Cuts the keys into ranges of about equal size that can be merged independently.
//!
//! The sources' indexes are themselves merged, one entry per block, and a cut is made at a
//! separator whenever enough bytes have gone by. No separator lies inside a group, so no cut does.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::Source;
use crate::error::Result;
use crate::run::{
    self, BLOCK_SIZE, BlockReader, Contents, IndexEntry, IndexReader, Position, Run, Sorted,
};
use crate::spill::BufferReader;

/// The keys from `start` up to, but without, `end`.
pub(crate) struct KeyRange {
    pub(crate) start: Vec<u8>,
    pub(crate) end: Option<Vec<u8>>,
    /// For each source, a place at or before its first record in the range, unless it has no
    /// record below the range's end.
    pub(super) positions: Vec<Option<Position>>,
}

impl KeyRange {
    /// Every key of that many sources.
    pub(crate) fn whole(sources: usize) -> Self {
        Self {
            start: Vec::new(),
            end: None,
            positions: vec![Some(Position::default()); sources],
        }
    }
}

/// Hands out the ranges in order.
pub(crate) struct Cutter<'a> {
    indexes: Vec<Index>,
    group_len: &'a (dyn Fn(&[u8]) -> usize + Send + Sync),
    blocks: BlockReader,
    range_bytes: u64,
    /// The next entry of each index: its separator and source.
    ahead: BinaryHeap<Reverse<(Vec<u8>, usize)>>,
    /// Where the next range starts, if there is one.
    start: Option<Vec<u8>>,
}

struct Index {
    entries: Entries,
    contents: Contents,
    /// The last entry that has gone by.
    passed: Option<Position>,
    next: Position,
}

enum Entries {
    Stored(Arc<Run>, IndexReader),
    /// A buffer has no index, but every so many of its records serve as one.
    Sampled {
        reader: BufferReader,
        step: u64,
        next: u64,
    },
}

impl<'a> Cutter<'a> {
    pub(crate) fn new(
        sources: &[Source],
        range_bytes: u64,
        group_len: &'a (dyn Fn(&[u8]) -> usize + Send + Sync),
    ) -> Result<Self> {
        let mut cutter = Self {
            indexes: Vec::new(),
            group_len,
            blocks: BlockReader::default(),
            range_bytes,
            ahead: BinaryHeap::new(),
            start: Some(Vec::new()),
        };
        for (number, source) in sources.iter().enumerate() {
            let contents = source.contents();
            let entries = match source {
                Source::Run(run) => {
                    Entries::Stored(Arc::clone(run), IndexReader::open(run, &mut cutter.blocks)?)
                }
                Source::Buffer(buffer) => {
                    let step_bytes = (range_bytes / 16).min(BLOCK_SIZE as u64);
                    Entries::Sampled {
                        reader: BufferReader::new(Arc::clone(buffer)),
                        step: (contents.records * step_bytes / contents.bytes.max(1)).max(1),
                        next: 0,
                    }
                }
            };
            cutter.indexes.push(Index {
                entries,
                contents,
                passed: None,
                next: Position::default(),
            });
            cutter.read_entry(number, Vec::new())?;
        }
        Ok(cutter)
    }

    pub(crate) fn next_range(&mut self) -> Result<Option<KeyRange>> {
        let Some(start) = self.start.take() else {
            return Ok(None);
        };
        let mut positions: Vec<_> = self.indexes.iter().map(|index| index.passed).collect();
        let (mut bytes, mut last_separator) = (0, start.clone());
        while let Some(Reverse((separator, _))) = self.ahead.peek() {
            // A range starts at the blocks whose separators are strictly below its first key.
            if bytes >= self.range_bytes && *separator > last_separator {
                self.start = Some(separator.clone());
                break;
            }
            let Reverse((mut separator, number)) = self.ahead.pop().expect("just seen");
            std::mem::swap(&mut separator, &mut last_separator);
            let passed = self.indexes[number].next;
            self.indexes[number].passed = Some(passed);
            positions[number].get_or_insert(passed);
            self.read_entry(number, separator)?;
            bytes += self.indexes[number].next.bytes_before - passed.bytes_before;
        }
        Ok(Some(KeyRange {
            start,
            end: self.start.clone(),
            positions,
        }))
    }

    /// Queues the next entry of one index, reusing the allocation of `separator`.
    fn read_entry(&mut self, number: usize, separator: Vec<u8>) -> Result<()> {
        let Index {
            entries,
            contents,
            next: position,
            ..
        } = &mut self.indexes[number];
        let mut entry = IndexEntry {
            separator,
            position: *position,
        };
        let found = match entries {
            Entries::Stored(run, index) => index.read(run, &mut self.blocks, &mut entry)?,
            Entries::Sampled { next, .. } if *next >= contents.records => false,
            Entries::Sampled { reader, step, next } => {
                reader.seek(*next);
                reader.advance()?;
                let item = reader.item();
                run::separator(&item, (self.group_len)(item.key)).clone_into(&mut entry.separator);
                entry.position.records_before = *next;
                entry.position.bytes_before = *next * (contents.bytes / contents.records);
                *next += *step;
                true
            }
        };
        *position = entry.position;
        if found {
            self.ahead.push(Reverse((entry.separator, number)));
        } else {
            position.bytes_before = contents.bytes;
        }
        Ok(())
    }
}
