//! One step through a skeleton: fixed text, and the value after it.

use crate::fields::scan::json::number_or_word;
use crate::fields::scan::{BATCH, Form, Line, Slot, bits};
use crate::simd::{first_of, with_wide_instructions};

pub struct Step {
    pub text: Box<[u8]>,
    /// The text's first 16 bytes, and a mask of them.
    head: u128,
    head_mask: u128,
    pub then: Then,
    slot: Option<usize>,
    /// How many joints lie between its own and the one that it leads to. `None` ends the record.
    pub skipped: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Then {
    String,
    Scalar,
    #[default]
    End,
}

/// A batch on its way through a skeleton.
pub struct Walk<'a> {
    pub lines: &'a [Line<'a>],
    pub positions: [usize; BATCH],
    /// A row of `width` for each line.
    pub slots: &'a mut [Slot],
    pub width: usize,
}

impl Step {
    /// `text` is not empty.
    pub fn new(text: &[u8], then: Then, slot: Option<usize>, skipped: Option<usize>) -> Self {
        let (mut head, len) = ([0; 16], text.len().min(16));
        head[..len].copy_from_slice(&text[..len]);
        Self {
            text: text.into(),
            head: u128::from_le_bytes(head),
            head_mask: u128::MAX >> (128 - 8 * len),
            then,
            slot,
            skipped,
        }
    }

    /// Those of `rows` that go on with the text's head. At a fork, a branch would often be missed.
    #[inline(never)]
    pub fn may_suit(&self, walk: &Walk<'_>, rows: u64) -> u64 {
        let has_head = |row: usize| self.has_head(walk.lines[row], walk.positions[row]);
        bits(rows).fold(0, |mask, row| mask | u64::from(has_head(row)) << row)
    }

    #[inline(always)]
    fn has_head(&self, line: Line<'_>, at: usize) -> bool {
        u128::from_le_bytes(*line.window(at)) & self.head_mask == self.head
    }

    /// Moves those of `rows` that fit past the text and the value, and returns a bit for each.
    pub fn take(&self, walk: &mut Walk<'_>, rows: u64) -> u64 {
        match self.then {
            Then::String => self.take_with(walk, rows, |line, start| {
                string(line, start).map(|it| (it, it.end))
            }),
            Then::Scalar => self.take_with(walk, rows, number_or_word),
            Then::End => self.take_with(walk, rows, |line, start| {
                (start == line.len()).then_some((Slot::default(), start))
            }),
        }
    }

    #[inline(always)]
    fn take_with(
        &self,
        walk: &mut Walk<'_>,
        rows: u64,
        read: impl Fn(Line<'_>, usize) -> Option<(Slot, usize)> + Copy,
    ) -> u64 {
        match (self.text.len() > 16, self.slot) {
            (false, None) => self.take_each::<false, false>(walk, rows, read),
            (false, Some(_)) => self.take_each::<false, true>(walk, rows, read),
            (true, None) => self.take_each::<true, false>(walk, rows, read),
            (true, Some(_)) => self.take_each::<true, true>(walk, rows, read),
        }
    }

    #[inline(never)]
    fn take_each<const IS_LONG: bool, const IS_WANTED: bool>(
        &self,
        walk: &mut Walk<'_>,
        rows: u64,
        read: impl Fn(Line<'_>, usize) -> Option<(Slot, usize)>,
    ) -> u64 {
        with_wide_instructions(
            #[inline(always)]
            || {
                let (lines, width, len) = (walk.lines, walk.width, self.text.len());
                let (slots, mut moved) = (&mut walk.slots[self.slot.unwrap_or(0)..], rows);
                let (head, head_mask) = (self.head, self.head_mask);
                for row in bits(rows) {
                    let (line, at) = (lines[row], walk.positions[row]);
                    let has_text = at + len <= line.len()
                        && u128::from_le_bytes(*line.window(at)) & head_mask == head
                        && (!IS_LONG || self.has_tail(line, at));
                    if has_text && let Some((value, after)) = read(line, at + len) {
                        walk.positions[row] = after;
                        if IS_WANTED {
                            slots[row * width] = value;
                        }
                    } else {
                        moved ^= 1 << row;
                    }
                }
                moved
            },
        )
    }

    /// Whether the text past its head follows too. The last piece overlaps the one before.
    #[inline(always)]
    fn has_tail(&self, line: Line<'_>, at: usize) -> bool {
        let last = self.text.len() - 16;
        let is_equal =
            |from: usize| self.text[from..].first_chunk() == Some(line.window::<16>(at + from));
        is_equal(last) && (16..last).step_by(16).all(is_equal)
    }
}

/// The string whose first byte is at `start`.
#[inline(always)]
pub fn string(line: Line<'_>, start: usize) -> Option<Slot> {
    let end = start + first_of(*line.window(start), b'"', b'\\');
    if line.byte(end) == b'"' {
        return Some(Slot::plain(start, end));
    }
    let (mut end, mut form) = (start, Form::Plain);
    loop {
        end = line.find(end, |block| block.any_of(*b"\"\\"));
        if *line.text.get(end)? == b'"' {
            return Some(Slot { start, end, form });
        }
        (end, form) = (end + 2, Form::Backslashed);
    }
}
