//! One step through a skeleton: fixed text, and the value after it.

use crate::fields::scan::json::number_or_word;
use crate::fields::scan::{BATCH, Form, Line, PADDING, Slot, bits, try_bits};
use crate::simd::{digits, equal_prefix, first_of, with_wide_instructions};

/// So much of a text is compared at once.
const HEAD: usize = 16;
/// A usual value, and the byte after it, fit in this.
const VALUE: usize = 33;

pub struct Step {
    pub text: Box<[u8]>,
    head: [u8; HEAD],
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
pub struct Walk<'a, 'b> {
    /// What is left of each object, and the padding after it.
    rests: [&'a [u8]; BATCH],
    /// Where each of those ends in its record.
    ends: [usize; BATCH],
    /// A row of `width` for each record.
    slots: &'b mut [Slot],
    width: usize,
}

impl<'a, 'b> Walk<'a, 'b> {
    #[inline(always)]
    pub fn new(slots: &'b mut [Slot], width: usize) -> Self {
        let (rests, ends) = ([&[][..]; BATCH], [0; BATCH]);
        Self {
            rests,
            ends,
            slots,
            width,
        }
    }

    /// Sets out on the object from `start` to `end` of a row's `line`.
    #[inline(always)]
    pub fn start(&mut self, row: usize, line: Line<'a>, start: usize, end: usize) {
        self.rests[row % BATCH] = line.part(start, end).padded;
        self.ends[row % BATCH] = end + PADDING;
    }

    #[inline(always)]
    pub fn slot(&self, row: usize, slot: usize) -> Slot {
        self.slots[row * self.width + slot]
    }
}

impl Step {
    /// `text` is not empty.
    pub fn new(text: &[u8], then: Then, slot: Option<usize>, skipped: Option<usize>) -> Self {
        Self {
            text: text.into(),
            head: std::array::from_fn(|at| text.get(at).copied().unwrap_or(0)),
            then,
            slot,
            skipped,
        }
    }

    /// Those of `rows` that go on with the text's head. At a fork, a branch would often be missed.
    #[inline(never)]
    pub fn may_suit(&self, walk: &Walk<'_, '_>, rows: u64) -> u64 {
        let (head, len) = (self.head, self.text.len().min(HEAD));
        let has_head = |row: usize| {
            (walk.rests[row].first_chunk()).is_some_and(|&it| equal_prefix(it, head) >= len)
        };
        with_wide_instructions(
            #[inline(always)]
            || bits(rows).fold(0, |mask, row| mask | u64::from(has_head(row)) << row),
        )
    }

    /// Moves those of `rows` that fit past the text and the value, and returns a bit for each.
    pub fn take(&self, walk: &mut Walk<'_, '_>, rows: u64) -> u64 {
        match self.then {
            Then::String => self.take_with(walk, rows, Form::Plain, |rest| {
                let [near, far] = [0, 16].map(|at| first_of(window(rest, at), b'"', b'\\'));
                let len = if near < 16 { near } else { 16 + far };
                (rest[len] == b'"').then_some(len)
            }),
            Then::Scalar => self.take_with(walk, rows, Form::Number, |rest| {
                let [near, far] = [0, 8].map(|at| digits::count(window(rest, at)));
                let len = if near < 8 { near } else { 8 + far };
                (len > 0 && matches!(rest[len], b',' | b'}')).then_some(len)
            }),
            Then::End => {
                let (text, head) = (&*self.text, self.head);
                let is_end = |rest: &[u8]| {
                    rest.len() == text.len() + PADDING
                        && equal_prefix(window(rest, 0), head) >= text.len().min(HEAD)
                        && (text.len() <= HEAD || self.has_tail(rest))
                };
                rows ^ try_bits(rows, |row| is_end(walk.rests[row]))
            }
        }
    }

    /// `usual` gives the length of a short value of this `form`, which is most of them.
    #[inline(always)]
    fn take_with(
        &self,
        walk: &mut Walk<'_, '_>,
        rows: u64,
        form: Form,
        usual: impl Fn(&[u8; VALUE]) -> Option<usize> + Copy,
    ) -> u64 {
        with_wide_instructions(
            #[inline(always)]
            || match (self.text.len() > HEAD, self.slot) {
                (false, None) => self.take_each::<false, false>(walk, rows, form, usual),
                (false, Some(_)) => self.take_each::<false, true>(walk, rows, form, usual),
                (true, None) => self.take_each::<true, false>(walk, rows, form, usual),
                (true, Some(_)) => self.take_each::<true, true>(walk, rows, form, usual),
            },
        )
    }

    #[inline(always)]
    fn take_each<const IS_LONG: bool, const IS_WANTED: bool>(
        &self,
        walk: &mut Walk<'_, '_>,
        rows: u64,
        form: Form,
        usual: impl Fn(&[u8; VALUE]) -> Option<usize>,
    ) -> u64 {
        let (head, head_len) = (self.head, self.text.len().min(HEAD));
        let len = if IS_LONG { self.text.len() } else { head_len };
        let (width, slots) = (walk.width, &mut walk.slots[self.slot.unwrap_or(0)..]);
        let (rests, ends) = (&mut walk.rests, &walk.ends);
        let others = try_bits(
            rows,
            #[inline(always)]
            |row| {
                let rest = rests[row];
                if rest.len() >= len + PADDING
                    && equal_prefix(window(rest, 0), head) >= head_len
                    && (!IS_LONG || self.has_tail(rest))
                    && let Some(value_len) = rest[len..].first_chunk().and_then(&usual)
                    && let Some(after) = rest.get(len + value_len..).filter(|it| it.len() > PADDING)
                {
                    rests[row] = after;
                    if IS_WANTED {
                        let end = ends[row] - after.len();
                        let start = end - value_len;
                        slots[row * width] = Slot { start, end, form };
                    }
                    return true;
                }
                false
            },
        );
        match others {
            0 => rows,
            _ => rows ^ others | self.take_unusual(walk, others),
        }
    }

    /// Whether the text past its head follows too. The last piece overlaps the one before.
    #[inline(always)]
    fn has_tail(&self, rest: &[u8]) -> bool {
        let last = self.text.len() - HEAD;
        let is_equal = |at: usize| window::<HEAD>(&self.text, at) == window(rest, at);
        is_equal(last) && (HEAD..last).step_by(HEAD).all(is_equal)
    }

    /// The same as [`take`](Self::take), for any value.
    #[inline(never)]
    fn take_unusual(&self, walk: &mut Walk<'_, '_>, rows: u64) -> u64 {
        let (len, mut moved) = (self.text.len(), 0);
        for row in bits(rows) {
            let rest = Line::new(walk.rests[row], walk.rests[row].len() - PADDING);
            let has_text = rest.len() >= len
                && equal_prefix(*rest.window(0), self.head) >= len.min(HEAD)
                && (len <= HEAD || self.has_tail(rest.padded));
            let value = match self.then {
                _ if !has_text => None,
                Then::String => string(rest, len).map(|it| (it, it.end)),
                _ => number_or_word(rest, len),
            };
            if let Some((value, after)) = value {
                if let Some(slot) = self.slot {
                    walk.slots[row * walk.width + slot] =
                        value.moved(walk.ends[row] - rest.padded.len());
                }
                (walk.rests[row], moved) = (&rest.padded[after..], moved | 1 << row);
            }
        }
        moved
    }
}

#[inline(always)]
fn window<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    *bytes[at..].first_chunk().expect("padding")
}

/// The string whose first byte is at `start`.
#[inline(always)]
pub fn string(line: Line<'_>, start: usize) -> Option<Slot> {
    let (mut end, mut form) = (start, Form::Plain);
    loop {
        end = line.find(end, |block| block.any_of(*b"\"\\"));
        if *line.text.get(end)? == b'"' {
            return Some(Slot { start, end, form });
        }
        (end, form) = (end + 2, Form::Backslashed);
    }
}
