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
//!
//! A key that equals the one that beat it has the lowest code, zero above its reader.

use std::hint::select_unpredictable;

use super::cuts::KeyRange;
use super::source::{Reader, Source};
use crate::error::Result;
use crate::run::{BlockReader, COLUMN, Head, Item, MAX_SHARED, Sorted};
use crate::simd::common_prefix;

type Code = u128;

/// The reader that holds the range's upper bound. Being first, it wins against an equal key.
const BOUND: usize = 0;
const FIRST_COLUMN: usize = 0xfffe;
const REPEAT: Code = 0;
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

/// The code of the key of reader `index`, relative to the key that it shares `head.shared` with.
#[inline(always)]
fn code(head: Head, index: usize) -> Code {
    let column = head.shared / COLUMN;
    let bits = COLUMN_BITS[(head.key_len - column * COLUMN).min(COLUMN)];
    let code = ((FIRST_COLUMN - column) as Code) << 112 | head.column >> 16 & bits;
    select_unpredictable(head.shared == head.key_len, REPEAT, code) | index as Code
}

/// The code of a reader's key, relative to a key that it shares `shared` bytes with.
#[inline(always)]
fn code_at(item: Item<'_>, shared: usize, index: usize) -> Code {
    code(Head::of(Item { shared, ..item }), index)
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
            self.readers[BOUND] = Reader::bound(&end.key);
            winners[count + BOUND] = code_at(self.readers[BOUND].item(), 0, BOUND);
        }
        let mut below = 0;
        for (index, position) in (BOUND + 1..).zip(&range.positions) {
            let Some(position) = *position else { continue };
            let reader = &mut self.readers[index];
            reader.seek(position);
            below += position.records_before;
            while reader.advance(&mut self.blocks)?.is_some() {
                if reader.item().key >= &range.start.key[..] {
                    winners[count + index] = code_at(reader.item(), 0, index);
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
    // Two repeats of one key need no comparing.
    if ((a ^ b) >> 16 == 0) & (a >> 112 != 0) {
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
    let (a_item, b_item) = (readers[reader_of(a)].item(), readers[reader_of(b)].item());
    let (known, len) = (shared_of(a), a_item.key.len().min(b_item.key.len()));
    let shared = known
        + common_prefix(
            &a_item.padded_key[known..],
            &b_item.padded_key[known..],
            len - known,
        );
    let rank = |item: Item<'_>, code| {
        let next = select_unpredictable(
            shared < item.key.len(),
            usize::from(item.padded_key[shared]) + 1,
            0,
        );
        next << 16 | reader_of(code)
    };
    let a_wins = rank(a_item, a) < rank(b_item, b);
    let (winner, loser) = select_unpredictable(a_wins, (a, b), (b, a));
    (
        winner,
        code_at(
            readers[reader_of(loser)].item(),
            shared.min(MAX_SHARED),
            reader_of(loser),
        ),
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
        let mut winner = match self.readers[index].advance(&mut self.blocks)? {
            Some(head) => code(head, index),
            None => exhausted(index),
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
        let item = self.readers[reader_of(self.winner)].item();
        let shared = select_unpredictable(
            self.winner >> 112 == 0,
            item.key.len(),
            shared_of(self.winner),
        );
        Item { shared, ..item }
    }
}
