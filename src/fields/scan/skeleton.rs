//! A short cut through JSON records that one program wrote: all but their values is the same text.
//!
//! A skeleton is that text, learnt from one valid record, with a hole for each string, number or
//! word. A record that fits it is valid too, and has the same keys in the same holes, so none needs
//! to be looked up. Any other record goes to the full scanner.

use super::json::number_or_word;
use super::{Form, Line, Slot};

/// A longer record is not worth learning.
const MAX_LEN: usize = 16 << 10;

#[derive(Default)]
pub struct Skeleton {
    steps: Vec<Step>,
}

/// Up to 16 bytes of fixed text, and what follows them.
struct Step {
    text: u128,
    mask: u128,
    len: usize,
    then: Then,
    slot: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Then {
    MoreText,
    String,
    Scalar,
    End,
}

impl Skeleton {
    /// Learns from a valid `line`, whose wanted values the full scanner put in `found`. Nothing fits
    /// afterwards if one of them is an array or an object.
    pub fn learn(&mut self, line: Line<'_>, found: &[Slot]) {
        self.steps.clear();
        if line.len() > MAX_LEN {
            return;
        }
        let (mut fixed, mut at) = (0, 0);
        while at < line.len() {
            let (then, value) = match line.byte(at) {
                b'"' => (Then::String, string(line, at + 1)),
                b'{' | b'}' | b'[' | b']' | b':' | b',' | ..=b' ' => (Then::MoreText, None),
                _ => (
                    Then::Scalar,
                    number_or_word(line, at).map(|it| Slot::plain(at, it.1)),
                ),
            };
            at += 1;
            let Some(value) = value else { continue };
            at = value.end + usize::from(then == Then::String);
            if !line.text[at..].trim_ascii_start().starts_with(b":") {
                let is_it = |slot: &Slot| {
                    slot.form != Form::Absent && slot.end == value.end && slot.start >= value.start
                };
                self.push(
                    &line.text[fixed..value.start],
                    then,
                    found.iter().position(is_it),
                );
                fixed = value.end;
            }
        }
        let placed = self.steps.iter().filter(|step| step.slot.is_some()).count();
        let present = found
            .iter()
            .filter(|slot| slot.form != Form::Absent)
            .count();
        if placed < present {
            return self.steps.clear();
        }
        self.push(&line.text[fixed..], Then::End, None);
    }

    fn push(&mut self, fixed: &[u8], then: Then, slot: Option<usize>) {
        let mut pieces = fixed.chunks(16).peekable();
        while let Some(piece) = pieces.next() {
            let is_last = pieces.peek().is_none();
            let mut text = [0; 16];
            text[..piece.len()].copy_from_slice(piece);
            self.steps.push(Step {
                text: u128::from_le_bytes(text),
                mask: u128::MAX >> (128 - 8 * piece.len()),
                len: piece.len(),
                then: if is_last { then } else { Then::MoreText },
                slot: slot.filter(|_| is_last),
            });
        }
    }

    /// Fills the slots if `line` fits. If it does not, some may be filled wrongly.
    #[inline(always)]
    pub fn fits(&self, line: Line<'_>, slots: &mut [Slot]) -> bool {
        let mut at = 0;
        for step in &self.steps {
            let start = at + step.len;
            if start > line.len() || u128::from_le_bytes(*line.window(at)) & step.mask != step.text
            {
                return false;
            }
            let value = match step.then {
                Then::String => string(line, start).map(|string| (string, string.end)),
                Then::Scalar => number_or_word(line, start),
                Then::MoreText => Some((Slot::default(), start)),
                Then::End => return start == line.len(),
            };
            let Some((Slot { start, end, form }, after)) = value else {
                return false;
            };
            if let Some(slot) = step.slot {
                slots[slot] = Slot { start, end, form };
            }
            at = after;
        }
        false
    }
}

/// The string whose first byte is at `start`.
#[inline(always)]
fn string(line: Line<'_>, start: usize) -> Option<Slot> {
    let (mut end, mut form) = (start, Form::Plain);
    loop {
        end = line.find(end, |block| block.any_of(*b"\"\\"));
        if *line.text.get(end)? == b'"' {
            return Some(Slot { start, end, form });
        }
        (end, form) = (end + 2, Form::Backslashed);
    }
}
