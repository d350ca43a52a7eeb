//! Rows as lines of values between tabs.
//!
//! A tab, CR or LF inside a value is escaped, so that a row stays one line of its columns.

use super::{KeyReader, RowWriter, push_escaped};
use crate::fields::{Field, Value, Zone};
use crate::simd::position_below;
use crate::{Output, Result, printable};

pub struct Tabs {
    zone: Zone,
    is_for_terminal: bool,
    /// What is still to be written of the row.
    line: Vec<u8>,
    has_column: bool,
}

impl Tabs {
    pub fn new(zone: Zone, is_for_terminal: bool) -> Self {
        Self {
            zone,
            is_for_terminal,
            line: Vec::new(),
            has_column: false,
        }
    }

    #[inline(never)]
    fn push_unusual(&mut self, value: Value<'_>, out: &mut Output) -> Result<()> {
        let escape = |text: &[u8], line: &mut Vec<u8>| line.extend(printable(text).bytes());
        match value {
            Value::Text(text) => return push_escaped(text, escape, &mut self.line, out),
            _ => value.write(&self.zone, &mut self.line),
        }
        Ok(())
    }
}

impl RowWriter for Tabs {
    #[inline(always)]
    fn push(&mut self, value: Value<'_>, out: &mut Output) -> Result<()> {
        if std::mem::replace(&mut self.has_column, true) {
            self.line.push(b'\t');
        }
        match value {
            Value::Text(text) if !self.is_for_terminal => {
                return push_escaped(text, push_on_one_line, &mut self.line, out);
            }
            Value::Number(number) => number.write(&mut self.line),
            _ => return self.push_unusual(value, out),
        }
        Ok(())
    }

    #[inline(always)]
    fn push_encoded(
        &mut self,
        fields: &[Field],
        encoded: &[u8],
        reader: &mut KeyReader,
        out: &mut Output,
    ) -> Result<()> {
        // One plain text is the usual key. Any other has a control byte before its end.
        if let ([field], [text @ .., 0]) = (fields, encoded)
            && !(field.is_descending() | self.has_column | self.is_for_terminal)
            && is_on_one_line(text)
        {
            self.has_column = true;
            return out.main().write_raw(text);
        }
        reader.push_to(self, fields, encoded, out)
    }

    #[inline(always)]
    fn end_row(&mut self, out: &mut Output) -> Result<()> {
        let written = out.write(&self.line[..]);
        self.line.clear();
        self.has_column = false;
        written
    }

    fn finish(&mut self, _: &mut Output) -> Result<()> {
        Ok(())
    }
}

#[inline(always)]
fn is_on_one_line(text: &[u8]) -> bool {
    position_below(text, b'\r' + 1, 0).is_none()
}

#[inline(always)]
pub fn push_on_one_line(text: &[u8], out: &mut Vec<u8>) {
    match is_on_one_line(text) {
        true => out.extend_from_slice(text),
        false => push_with_escapes(text, out),
    }
}

#[inline(never)]
fn push_with_escapes(text: &[u8], out: &mut Vec<u8>) {
    for &byte in text {
        match byte {
            b'\t' | b'\r' | b'\n' => out.extend(byte.escape_ascii()),
            _ => out.push(byte),
        }
    }
}
