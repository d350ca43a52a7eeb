//! Turns the text that a scanner found into a value of the field's type.

use super::batch::notes;
use super::number::Number;
use super::scan::{BATCH, Form, Line, Slot, low_bits};
use super::spec::Kind;
use super::time::{Bucket, Clock, Time};
use super::value::Value;

/// How one field is read from the records of one file.
pub struct Column {
    pub slot: usize,
    pub kind: Kind,
    /// The text, where it is the same for the whole file and so is in no slot.
    pub constant: Option<Box<[u8]>>,
    pub lower: bool,
    /// Whether the text may hold line ends, whose CRs are dropped.
    pub multi_line: bool,
    pub dash_is_nothing: bool,
}

/// Text that is not in the record as it stands: unescaped, in lower case, or the file's name.
pub type Copies = Vec<u8>;

/// A value that borrows nothing, so that one vector can hold those of every batch in turn.
// With a narrow tag, cells are moved in overlapping pieces that stall the processor.
#[derive(Clone, Copy)]
#[repr(u64)]
pub enum Cell {
    None,
    /// A range of the record.
    Text(usize, usize),
    OtherText(Span),
    SmallNumber(i64, u8),
    LongNumber(Span),
    Time(Time),
    Bucket(Bucket),
    /// Text that is not of the column's type.
    Bad(Span),
}

/// A range of the record, or of the copies.
#[derive(Clone, Copy)]
pub struct Span {
    start: usize,
    end: usize,
    is_copy: bool,
}

impl Span {
    #[inline]
    pub fn bytes<'a>(self, text: &'a [u8], copies: &'a [u8]) -> &'a [u8] {
        &(if self.is_copy { copies } else { text })[self.start..self.end]
    }
}

impl Cell {
    #[inline(always)]
    pub fn value<'a>(&self, text: &'a [u8], copies: &'a [u8]) -> Value<'a> {
        match *self {
            Self::None | Self::Bad(_) => Value::None,
            Self::Text(start, end) => Value::Text(&text[start..end]),
            Self::OtherText(span) => Value::Text(span.bytes(text, copies)),
            Self::SmallNumber(mantissa, scale) => Value::Number(Number::Small { mantissa, scale }),
            Self::LongNumber(span) => Value::Number(Number::Long(span.bytes(text, copies))),
            Self::Time(time) => Value::Time(time),
            Self::Bucket(bucket) => Value::Bucket(bucket),
        }
    }
}

/// One column's part of a batch.
pub struct ColumnRows<'a> {
    pub lines: &'a [Line<'a>],
    /// The column's slots are the first and each `width` after it.
    pub slots: &'a [Slot],
    pub width: usize,
    pub cells: &'a mut [Cell; BATCH],
    pub notes: &'a mut [u8; BATCH],
}

impl ColumnRows<'_> {
    /// Lets `read` fill the cells that it can, and returns a bit for each of the others.
    #[inline(never)]
    fn try_each(&mut self, read: impl Fn(Line<'_>, Slot, &mut Cell) -> bool) -> u64 {
        let (slots, width, mut left) = (self.slots, self.width, 0);
        for (row, (&line, cell)) in self.lines.iter().zip(&mut *self.cells).enumerate() {
            if self.notes[row] & notes::LEFT_OUT != 0 {
                *cell = Cell::None;
            } else if !read(line, slots[row * width], cell) {
                left |= 1 << row;
            }
        }
        left
    }
}

impl Column {
    /// Reads each slot into its cell. A record that its notes leave out has no value.
    pub fn read_all(&self, mut rows: ColumnRows<'_>, clock: &Clock, copies: &mut Copies) {
        let is_verbatim = !self.lower && self.constant.is_none();
        let multi_line = self.multi_line;
        let text = |line: Line<'_>, slot: Slot, cell: &mut Cell| {
            *cell = Cell::Text(slot.start, slot.end);
            slot.form == Form::Plain
                && slot.end - slot.start > 1
                && !(multi_line && has_cr(line, &slot))
        };
        let number = |line: Line<'_>, slot: Slot, cell: &mut Cell| {
            let integer = Number::short_integer(*line.window(slot.start), slot.end - slot.start);
            integer
                .map(|integer| *cell = Cell::SmallNumber(integer, 0))
                .is_some()
        };
        // The usual values take a loop with nothing else in it.
        let mut left = match self.kind {
            Kind::Text if is_verbatim => rows.try_each(text),
            Kind::AsMarked if is_verbatim => rows.try_each(|line, slot, cell| match slot.form {
                Form::Number => number(line, slot, cell),
                _ => text(line, slot, cell),
            }),
            Kind::Number => rows.try_each(number),
            Kind::Time if is_verbatim => rows.try_each(
                #[inline(always)]
                |line, slot, cell| {
                    let time = clock.usual_time(&line.text[slot.start..slot.end]);
                    time.map(|time| *cell = Cell::Time(time)).is_some()
                },
            ),
            Kind::Bucket(unit) if is_verbatim => rows.try_each(
                #[inline(always)]
                |line, slot, cell| {
                    let bucket = clock.usual_bucket(&line.text[slot.start..slot.end], unit);
                    bucket.map(|bucket| *cell = Cell::Bucket(bucket)).is_some()
                },
            ),
            _ => low_bits(rows.lines.len()),
        };
        let is_stamp = matches!(self.kind, Kind::Time | Kind::Bucket(_));
        let mut last_stamp: Option<(&[u8], usize)> = None;
        while left != 0 {
            let row = left.trailing_zeros() as usize;
            left &= left - 1;
            let (line, slot) = (rows.lines[row], &rows.slots[row * rows.width]);
            if rows.notes[row] & notes::LEFT_OUT != 0 {
                rows.cells[row] = Cell::None;
                continue;
            }
            let stamp =
                (is_stamp && slot.form == Form::Plain).then(|| &line.text[slot.start..slot.end]);
            match last_stamp {
                // In a busy log, most stamps are the one before.
                Some((last, last_row)) if stamp == Some(last) => {
                    rows.cells[row] = rows.cells[last_row]
                }
                _ => {
                    let more = self.read(line, slot, clock, copies, &mut rows.cells[row]);
                    rows.notes[row] |= more;
                    last_stamp = stamp.filter(|_| more == 0).map(|stamp| (stamp, row));
                }
            }
        }
    }

    /// The general case. Gives the notes to add.
    #[inline(never)]
    fn read(
        &self,
        line: Line<'_>,
        slot: &Slot,
        clock: &Clock,
        copies: &mut Copies,
        cell: &mut Cell,
    ) -> u8 {
        let &Slot { start, end, form } = slot;
        let is_copy = false;
        let mut span = Span {
            start,
            end,
            is_copy,
        };
        if self.lower | self.constant.is_some() | matches!(form, Form::Backslashed | Form::Quoted)
            || self.multi_line && has_cr(line, slot)
        {
            span = self.copy(&line.text[start..end], form, copies);
        }
        let text = span.bytes(line.text, copies);
        let is_text =
            self.kind == Kind::Text || self.kind == Kind::AsMarked && form != Form::Number;
        match (text, self.kind) {
            ([], _) => *cell = Cell::None,
            (b"-", _) if self.dash_is_nothing => *cell = Cell::None,
            _ if is_text => *cell = Cell::OtherText(span),
            (_, Kind::Time | Kind::Bucket(_)) => {
                match (clock.parse(text.trim_ascii()), self.kind) {
                    (Some(time), Kind::Bucket(unit)) => {
                        *cell = Cell::Bucket(time.bucket(unit, &clock.zone))
                    }
                    (Some(time), _) => *cell = Cell::Time(time),
                    _ if text.trim_ascii().is_empty() => *cell = Cell::None,
                    _ => *cell = Cell::Bad(span),
                }
            }
            _ => read_number(span, text, cell),
        }
        u8::from(matches!(cell, Cell::Bad(_))) * notes::BAD_VALUE
    }

    #[inline(never)]
    fn copy(&self, text: &[u8], form: Form, copies: &mut Vec<u8>) -> Span {
        let start = copies.len();
        match &self.constant {
            Some(constant) => copies.extend_from_slice(constant),
            None if self.multi_line => {
                for line in text.split_inclusive(|&byte| byte == b'\n') {
                    let bare = line.strip_suffix(b"\r\n");
                    push_value(bare.unwrap_or(line), form, copies);
                    copies.extend(bare.map(|_| b'\n'));
                }
            }
            None => push_value(text, form, copies),
        }
        if self.lower {
            lowercase_from(start, copies);
        }
        Span {
            start,
            end: copies.len(),
            is_copy: true,
        }
    }
}

#[inline]
fn has_cr(line: Line<'_>, slot: &Slot) -> bool {
    line.up_to(slot.end)
        .find(slot.start, |block| block.eq(b'\r'))
        < slot.end
}

#[inline]
fn read_number(mut span: Span, text: &[u8], cell: &mut Cell) {
    span.start += text.len() - text.trim_ascii_start().len();
    let text = text.trim_ascii();
    span.end = span.start + text.len();
    match Number::parse(text) {
        Some(Number::Small { mantissa, scale }) => *cell = Cell::SmallNumber(mantissa, scale),
        Some(Number::Long(_)) => *cell = Cell::LongNumber(span),
        None if matches!(text, b"" | b"-") => *cell = Cell::None,
        None => *cell = Cell::Bad(span),
    }
}

/// Puts the end of `text`, from `start`, in lower case.
pub fn lowercase_from(start: usize, text: &mut Vec<u8>) {
    text[start..].make_ascii_lowercase();
    if text[start..].is_ascii() {
        return;
    }
    let mixed = text.split_off(start);
    for piece in mixed.utf8_chunks() {
        text.extend_from_slice(piece.valid().to_lowercase().as_bytes());
        text.extend_from_slice(piece.invalid());
    }
}

/// Appends the value that `text` spells.
pub fn push_value(mut text: &[u8], form: Form, out: &mut Vec<u8>) {
    if form == Form::Backslashed {
        return push_unescaped(text, out);
    }
    while form == Form::Quoted
        && let Some(at) = memchr::memchr(b'"', text)
    {
        out.extend_from_slice(&text[..=at]);
        text = &text[at + 1..];
        text = text.strip_prefix(b"\"").unwrap_or(text);
    }
    out.extend_from_slice(text);
}

/// Appends `text` with JSON's escapes undone. What is not one of them stays as it is, as the
/// backslashes in a Windows path should.
pub fn push_unescaped(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(b'\\', text) {
        out.extend_from_slice(&text[..at]);
        text = &text[at..];
        let (character, len) = match text.get(1) {
            Some(&byte @ (b'"' | b'\\' | b'/')) => (byte.into(), 2),
            Some(b'n') => ('\n', 2),
            Some(b't') => ('\t', 2),
            Some(b'r') => ('\r', 2),
            Some(b'b') => ('\x08', 2),
            Some(b'f') => ('\x0c', 2),
            _ => unicode_escape(text).unwrap_or(('\\', 1)),
        };
        out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
        text = &text[len..];
    }
    out.extend_from_slice(text);
}

/// Reads `\uXXXX`, or two of them that are a surrogate pair, and gives the length.
fn unicode_escape(text: &[u8]) -> Option<(char, usize)> {
    let units = text.chunks_exact(6).map_while(|escape| {
        let digit =
            |unit: u16, &digit: &u8| Some(unit << 4 | char::from(digit).to_digit(16)? as u16);
        escape.strip_prefix(b"\\u")?.iter().try_fold(0, digit)
    });
    let character = char::decode_utf16(units).next()?.ok()?;
    Some((character, 6 * character.len_utf16()))
}
