//! A record with the values of the selected fields.

use std::borrow::Cow;
use std::ops::Range;

use super::cell::{Cell, Cells};
use super::number::Number;
use super::query::Query;
use super::scan::{BATCH, Line};
use super::value::Value;
use crate::input::{Chunk, Record};
use crate::key::Encoder;
use crate::{Error, Result, excerpt};

/// The rows of one batch.
pub(crate) struct ParsedRows<'a> {
    pub(super) chunk: &'a Chunk<'a>,
    pub(super) lines: &'a [Line<'a>],
    pub(super) used: u64,
    pub(super) cells: &'a [Cells],
    pub(super) copies: &'a [u8],
    pub(super) query: &'a Query,
}

impl<'a> ParsedRows<'a> {
    /// A bit for each record that is a row.
    #[inline(always)]
    pub(crate) fn used(&self) -> u64 {
        self.used
    }

    /// The row that has this bit.
    #[inline(always)]
    pub(crate) fn row(&self, index: usize) -> Parsed<'a> {
        Parsed {
            chunk: self.chunk,
            text: self.lines[index].text,
            index,
            cells: self.cells,
            copies: self.copies,
            query: self.query,
        }
    }
}

/// A record that passed the filters, and the values of the selection's fields in it.
#[derive(Clone, Copy)]
pub struct Parsed<'a> {
    pub(super) chunk: &'a Chunk<'a>,
    pub(super) text: &'a [u8],
    pub(super) index: usize,
    pub(super) cells: &'a [Cells],
    pub(super) copies: &'a [u8],
    pub(super) query: &'a Query,
}

impl<'a> Parsed<'a> {
    /// The record itself.
    #[inline]
    pub fn record(&self) -> Record<'a> {
        self.chunk.record_with(self.text)
    }

    /// The value of the selection's field at `index`.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Value<'a> {
        self.cells[index][self.index % BATCH].value(self.text, self.copies)
    }

    /// The value as it prints, which is empty if there is none.
    #[inline]
    pub fn text(&self, index: usize) -> Cow<'a, [u8]> {
        self.get(index).to_text(&self.query.options.zone)
    }

    /// The value as an exact number, or `None` if there is none. It fails for other text.
    #[inline]
    pub fn number(&self, index: usize) -> Result<Option<Number<'a>>> {
        match self.get(index) {
            Value::None | Value::Text(b"-") => Ok(None),
            value => self.named(index, value.try_into().map(Some)),
        }
    }

    /// The same as a whole number. It fails for one with a fraction.
    #[inline]
    pub fn i64(&self, index: usize) -> Result<Option<i64>> {
        self.named(index, self.number(index)?.map(i64::try_from).transpose())
    }

    /// The same as the nearest float.
    #[inline]
    pub fn f64(&self, index: usize) -> Result<Option<f64>> {
        Ok(self.number(index)?.map(f64::from))
    }

    #[inline]
    fn named<T>(&self, index: usize, result: Result<T>) -> Result<T> {
        result.map_err(|error| {
            let stem = excerpt(self.query.fields[index].stem().as_bytes());
            Error::new(error.kind(), format!("field {stem}: {error}"))
        })
    }

    /// The value, if it is a number that fits in 64 bits and has no decimals. It is quicker.
    #[inline(always)]
    pub fn integer(&self, index: usize) -> Option<i64> {
        match self.cells[index][self.index % BATCH] {
            Cell::SmallNumber(integer, 0) => Some(integer),
            _ => None,
        }
    }

    /// Whether the record meets the condition that is selected at `index`.
    #[inline(always)]
    pub(crate) fn is_true(&self, index: usize) -> bool {
        matches!(self.cells[index][self.index % BATCH], Cell::Truth(true))
    }

    /// Whether the value is the text of a JSON boolean, array or object. Only a field that is
    /// `keeping_json` can tell.
    #[inline]
    pub(crate) fn is_json(&self, index: usize) -> bool {
        matches!(self.cells[index][self.index % BATCH], Cell::Json(_))
    }

    /// Appends prefix-free bytes that sort as the fields at `indexes` do, one after another.
    #[inline(always)]
    pub fn encode_key(&self, indexes: Range<usize>, to: &mut Encoder<'_>) {
        for index in indexes {
            let descending = self.query.fields[index].is_descending();
            match self.cells[index][self.index % BATCH] {
                Cell::Text(start, end) if !descending => to.bytes(&self.text[start..end]),
                Cell::Text(start, end) => to.reversed_bytes(&self.text[start..end]),
                Cell::SmallNumber(integer, 0) if !descending => Value::encode_integer(integer, to),
                Cell::SmallNumber(integer, 0) if integer != 0 => {
                    Value::encode_reversed_integer(integer, to)
                }
                Cell::Bucket(bucket) if !descending => Value::encode_bucket(bucket, to),
                ref cell => {
                    to.aside(|to| encode_cell(cell, self.text, self.copies, descending, to))
                }
            }
        }
    }

    /// The same for a key that is never decoded. A field that can only be a number then needs no
    /// mark of its type, which is a tenth of a short record with two.
    #[cfg(feature = "cli")]
    #[inline(always)]
    pub(crate) fn encode_order(&self, indexes: Range<usize>, to: &mut Encoder<'_>) {
        for index in indexes {
            let field = &self.query.fields[index];
            let descending = field.is_descending();
            match self.cells[index][self.index % BATCH] {
                _ if field.kind != Some(super::FieldType::Number) => {
                    self.encode_key(index..index + 1, to)
                }
                Cell::SmallNumber(integer, 0) if integer != 0 => {
                    to.decimal_integer((integer < 0) != descending, integer.unsigned_abs());
                }
                _ => to.aside(|to| {
                    // No number starts with a zero byte.
                    let encode = |to: &mut Encoder<'_>| match self.get(index) {
                        Value::Number(number) => number.encode(to),
                        _ => to.byte(0),
                    };
                    if descending {
                        to.reversed(encode)
                    } else {
                        encode(to)
                    }
                }),
            }
        }
    }
}

#[inline(never)]
fn encode_cell(cell: &Cell, text: &[u8], copies: &[u8], descending: bool, to: &mut Encoder<'_>) {
    match *cell {
        Cell::Level(level) => Value::encode_level(level, descending, to),
        Cell::Json(span) => Value::encode_json(span.bytes(text, copies), descending, to),
        _ => cell.value(text, copies).encode(descending, to),
    }
}
