//! A loser tree over offset-value codes.
//!
//! Each key in the tree is represented by a code relative to the key that last beat it: the first
//! column in which the two differ, and that column's bytes. Keys that were beaten by the same key
//! order as their codes do, and the loser's code stays right relative to the winner. So a match is
//! one integer comparison, however long a prefix the keys share, and only equal codes read keys.
//!
//! ```text
//! code = 0xFFFE - column: 16 bits | the column's bytes, padded with zeros: 96 | reader: 16
//! ```

use std::hint::select_unpredictable;

use super::cuts::KeyRange;
use super::source::{Reader, Source};
use crate::error::Result;
use crate::run::{BlockReader, COLUMN, Item, MAX_SHARED, Sorted};
use crate::simd::common_prefix;

type Code = u128;

/// The reader that holds the range's upper bound. Being first, it wins against an equal key.
const BOUND: usize = 0;
const FIRST_COLUMN: usize = 0xfffe;
const EXHAUSTED: Code = 0xffff << 112;

/// For each number of bytes left in a key, the bits of a column that belong to it.
static COLUMN_BITS: [Code; COLUMN + 1] = {
    let mut masks = [0; COLUMN + 1];
    let mut len = 1;
    while len <= COLUMN {
        masks[len] = Code::MAX << (128 - 8 * len) >> 16;
        len += 1;
    }
    masks
};

/// The code of a reader's key, relative to a key that it shares `shared` bytes with.
#[inline(always)]
fn code(reader: &Reader, index: usize, shared: usize) -> Code {
    let column = shared / COLUMN;
    let start = column * COLUMN;
    let bytes = reader.padded_key()[start..]
        .first_chunk()
        .expect("a padded key");
    let bits = COLUMN_BITS[(reader.item().key.len() - start).min(COLUMN)];
    ((FIRST_COLUMN - column) as Code) << 112
        | Code::from_be_bytes(*bytes) >> 16 & bits
        | index as Code
}

/// Above all other codes, and unlike that of any other reader.
fn exhausted(index: usize) -> Code {
    EXHAUSTED | (index as Code) << 16
}

#[inline(always)]
fn reader_of(code: Code) -> usize {
    usize::from(code as u16)
}

#[inline(always)]
fn shared_of(code: Code) -> usize {
    (FIRST_COLUMN - (code >> 112) as usize) * COLUMN
}

/// Merges one range of keys at a time.
pub(crate) struct Merger {
    readers: Vec<Reader>,
    blocks: BlockReader,
    /// The loser of each match. The root is at 1, and reader `r` enters at `(readers + r) / 2`.
    losers: Vec<Code>,
    winner: Code,
    /// Whether the winner has been handed out.
    started: bool,
}

impl Merger {
    /// The most sources that one merge takes.
    pub(crate) const MAX_SOURCES: usize = 60_000;

    pub(crate) fn new(sources: &[Source]) -> Result<Self> {
        assert!(sources.len() < usize::from(u16::MAX));
        let mut readers = vec![Reader::Bound(Vec::new())];
        for (slot, source) in sources.iter().enumerate() {
            readers.push(Reader::new(source, slot)?);
        }
        Ok(Self {
            losers: vec![EXHAUSTED; readers.len()],
            readers,
            blocks: BlockReader::default(),
            winner: EXHAUSTED,
            started: false,
        })
    }

    /// Goes to just before the first record in `range`, and returns how many records lie below it.
    pub(crate) fn seek(&mut self, range: &KeyRange) -> Result<u64> {
        let count = self.readers.len();
        let mut winners: Vec<Code> = vec![0; count];
        winners.extend((0..count).map(exhausted));
        if let Some(end) = &range.end {
            self.readers[BOUND] = Reader::Bound([end, &Reader::BOUND_PADDING[..]].concat());
            winners[count + BOUND] = code(&self.readers[BOUND], BOUND, 0);
        }
        let mut below = 0;
        for (index, position) in (BOUND + 1..).zip(&range.positions) {
            let Some(position) = *position else { continue };
            let reader = &mut self.readers[index];
            reader.seek(position);
            below += position.records_before;
            while reader.advance(&mut self.blocks)? {
                if reader.item().key >= &range.start[..] {
                    winners[count + index] = code(reader, index, 0);
                    break;
                }
                below += 1;
            }
        }
        for node in (1..count).rev() {
            (winners[node], self.losers[node]) =
                play(&self.readers, winners[2 * node], winners[2 * node + 1]);
        }
        (self.winner, self.started) = (winners[1], false);
        Ok(below)
    }
}

/// Returns the winner and the loser.
#[inline(always)]
fn play(readers: &[Reader], a: Code, b: Code) -> (Code, Code) {
    if (a ^ b) >> 16 == 0 {
        return play_by_keys(readers, a, b);
    }
    let a_wins = a < b;
    (
        select_unpredictable(a_wins, a, b),
        select_unpredictable(a_wins, b, a),
    )
}

#[inline(always)]
fn play_by_keys(readers: &[Reader], a: Code, b: Code) -> (Code, Code) {
    let (a_reader, b_reader) = (&readers[reader_of(a)], &readers[reader_of(b)]);
    let (a_key, b_key) = (a_reader.item().key, b_reader.item().key);
    let (known, len) = (shared_of(a), a_key.len().min(b_key.len()));
    let shared = known
        + common_prefix(
            &a_reader.padded_key()[known..],
            &b_reader.padded_key()[known..],
            len - known,
        );
    let rank = |key: &[u8], code| {
        key.get(shared).map_or(0, |&byte| usize::from(byte) + 1) << 16 | reader_of(code)
    };
    let a_wins = rank(a_key, a) < rank(b_key, b);
    let (loser, index) =
        select_unpredictable(a_wins, (b_reader, reader_of(b)), (a_reader, reader_of(a)));
    (
        select_unpredictable(a_wins, a, b),
        code(loser, index, shared.min(MAX_SHARED)),
    )
}

impl Sorted for Merger {
    #[inline]
    fn advance(&mut self) -> Result<bool> {
        // The bound and every exhausted reader have this index in their codes.
        let index = reader_of(self.winner);
        if index == BOUND || !std::mem::replace(&mut self.started, true) {
            return Ok(index != BOUND);
        }
        let reader = &mut self.readers[index];
        let mut winner = match reader.advance(&mut self.blocks)? {
            true => code(reader, index, reader.item().shared),
            false => exhausted(index),
        };
        let losers = &mut self.losers[..];
        let mut node = (losers.len() + index) / 2;
        while node > 0 {
            (winner, losers[node]) = play(&self.readers, winner, losers[node]);
            node /= 2;
        }
        self.winner = winner;
        Ok(reader_of(winner) != BOUND)
    }

    #[inline(always)]
    fn item(&self) -> Item<'_> {
        Item {
            shared: shared_of(self.winner),
            ..self.readers[reader_of(self.winner)].item()
        }
    }
}
