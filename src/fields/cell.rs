//! The values of one column in a batch.

use super::arithmetic::MAX_DIGITS;
use super::level::Level;
use super::number::Number;
use super::scan::{BATCH, MADE, Slot};
use super::spec::FieldType;
use super::time::{Bucket, Time};
use super::value::Value;

/// A cell for each record of a batch.
pub type Cells = [Cell; BATCH];

/// A value that borrows nothing, so that one vector can hold those of every batch in turn.
// With a narrow tag, cells are moved in overlapping pieces that stall the processor.
#[derive(Clone, Copy)]
#[repr(u64)]
pub enum Cell {
    None,
    /// A range of the record. Text is empty only inside an expression.
    Text(usize, usize),
    OtherText(Span),
    /// The text of a JSON boolean, array or object.
    Json(Span),
    Level(Level),
    SmallNumber(i64, u8),
    LongNumber(Span),
    Time(Time),
    Bucket(Bucket),
    Truth(bool),
    /// The text of a value that some column could not take. It spoils all that depends on it.
    Bad(Span, Blame),
}

/// A range of the record, or of the copies: its ends are as a [`Slot`]'s.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

/// The column that could not take a value, and why not.
#[derive(Clone, Copy)]
pub struct Blame {
    pub column: u32,
    pub wanted: Wanted,
}

/// What a bad value should have been.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wanted {
    Number,
    Time,
    Duration,
    Size,
    TimeOrDuration,
    Level,
    Truth,
    Integer,
    FewerDigits,
    NearerTime,
    LessText,
}

impl Wanted {
    pub fn of(kind: FieldType) -> Self {
        match kind {
            FieldType::Time | FieldType::Bucket(_) => Self::Time,
            FieldType::Duration => Self::Duration,
            FieldType::Size => Self::Size,
            FieldType::Level => Self::Level,
            _ => Self::Number,
        }
    }

    /// What is wrong with the value, to follow "which".
    pub fn complaint(self) -> String {
        match self {
            Self::Number => "is not a number".into(),
            Self::Time => "is not a time".into(),
            Self::Duration => "is not a duration".into(),
            Self::Size => "is not a size".into(),
            Self::TimeOrDuration => "is not a time or a duration".into(),
            Self::Level => "is not a level".into(),
            Self::Truth => "is neither true nor false".into(),
            Self::Integer => "is not a whole number of 64 bits".into(),
            Self::NearerTime => "leads to a time outside the years of four digits".into(),
            Self::LessText => "makes more text than one record may have".into(),
            Self::FewerDigits => format!("needs a number of more than {MAX_DIGITS} digits"),
        }
    }
}

impl Span {
    #[inline]
    pub fn of(Slot { start, end, .. }: Slot) -> Self {
        Self { start, end }
    }

    /// What `write` appends to `copies`.
    #[inline]
    pub fn made(copies: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) -> Self {
        Self::of(Slot::made(copies, write))
    }

    #[inline]
    pub fn len(self) -> usize {
        self.end - self.start
    }

    #[inline]
    pub fn is_made(self) -> bool {
        self.start >= MADE
    }

    #[inline]
    pub fn bytes<'a>(self, text: &'a [u8], copies: &'a [u8]) -> &'a [u8] {
        Slot::plain(self.start, self.end).text(text, copies)
    }

    /// The bytes of this span from `start` to `end`.
    #[inline]
    pub fn part(self, start: usize, end: usize) -> Self {
        Self {
            start: self.start + start,
            end: self.start + end,
        }
    }

    /// Appends what `write` makes of the span's bytes to `copies`, in which they may lie.
    #[inline]
    pub fn rewritten(
        self,
        text: &[u8],
        copies: &mut Vec<u8>,
        spare: &mut Vec<u8>,
        write: impl FnOnce(&[u8], &mut Vec<u8>),
    ) -> Self {
        if !self.is_made() {
            return Self::made(copies, |to| write(&text[self.start..self.end], to));
        }
        spare.clear();
        spare.extend_from_slice(self.bytes(text, copies));
        Self::made(copies, |to| write(spare, to))
    }
}

impl Cell {
    /// Any text of `value` goes to the end of `copies`.
    #[inline]
    pub fn of(value: Value<'_>, copies: &mut Vec<u8>) -> Self {
        let mut copied = |text| Span::made(copies, |to| to.extend_from_slice(text));
        match value {
            Value::None => Self::None,
            Value::Number(Number::Small { mantissa, scale }) => Self::SmallNumber(mantissa, scale),
            Value::Number(Number::Long(text)) => Self::LongNumber(copied(text)),
            Value::Time(time) => Self::Time(time),
            Value::Bucket(bucket) => Self::Bucket(bucket),
            Value::Text(text) => Self::OtherText(copied(text)),
        }
    }

    #[inline]
    pub fn text(span: Span) -> Self {
        match span.is_made() {
            true => Self::OtherText(span),
            false => Self::Text(span.start, span.end),
        }
    }

    /// Where its text is, if it is text.
    #[inline(always)]
    pub fn span(&self) -> Option<Span> {
        match *self {
            Self::Text(start, end) => Some(Span { start, end }),
            Self::OtherText(span) | Self::Json(span) => Some(span),
            _ => None,
        }
    }

    #[inline]
    pub fn is_bad(&self) -> bool {
        matches!(self, Self::Bad(..))
    }

    #[inline(always)]
    pub fn value<'a>(&self, text: &'a [u8], copies: &'a [u8]) -> Value<'a> {
        match *self {
            Self::None | Self::Bad(..) => Value::None,
            Self::Text(start, end) => Value::Text(&text[start..end]),
            Self::OtherText(span) | Self::Json(span) => Value::Text(span.bytes(text, copies)),
            Self::Level(level) => Value::Text(level.name().as_bytes()),
            Self::SmallNumber(mantissa, scale) => Value::Number(Number::Small { mantissa, scale }),
            Self::LongNumber(span) => Value::Number(Number::Long(span.bytes(text, copies))),
            Self::Time(time) => Value::Time(time),
            Self::Bucket(bucket) => Value::Bucket(bucket),
            Self::Truth(true) => Value::Text(b"true"),
            Self::Truth(false) => Value::Text(b"false"),
        }
    }
}
