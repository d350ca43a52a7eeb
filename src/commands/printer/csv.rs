//! Rows as CSV, quoted as RFC 4180 says.
//!
//! Whoever sends a request chooses what a log says, so text that a spreadsheet would run as a
//! formula is guarded: it gets a leading `'`.

use super::{PIECE, RowWriter, write_in_pieces};
use crate::fields::{Number, Value, Zone};
use crate::{Output, Result, printable};

/// The counter of the cells that were guarded.
pub const GUARDED_CELLS: &str = "cells_guarded";

/// How a value is spelled as a cell.
#[derive(Clone, Copy)]
pub struct Quoting {
    pub guards_formulas: bool,
    pub is_for_terminal: bool,
}

impl Quoting {
    /// Appends `text` as a cell, and says whether it was guarded.
    #[inline(always)]
    pub fn push(self, text: &[u8], line: &mut Vec<u8>) -> bool {
        if !(needs_quotes(text) | starts_like_formula(text) | self.is_for_terminal) {
            line.extend_from_slice(text);
            return false;
        }
        self.push_unusual(text, line)
    }

    #[inline(never)]
    fn push_unusual(self, text: &[u8], line: &mut Vec<u8>) -> bool {
        let (has_quotes, is_guarded) = self.open(text, line);
        self.escape(text, line);
        line.extend(has_quotes.then_some(b'"'));
        is_guarded
    }

    /// Appends what stands before `text`, and says whether that has a quote, and a guard.
    fn open(self, text: &[u8], line: &mut Vec<u8>) -> (bool, bool) {
        let (has_quotes, is_guarded) =
            (needs_quotes(text), self.guards_formulas && is_formula(text));
        line.extend(has_quotes.then_some(b'"'));
        line.extend(is_guarded.then_some(b'\''));
        (has_quotes, is_guarded)
    }

    fn escape(self, text: &[u8], line: &mut Vec<u8>) {
        let shown = self.is_for_terminal.then(|| printable(text));
        let text = shown.as_ref().map_or(text, String::as_bytes);
        let mut start = 0;
        for quote in memchr::memchr_iter(b'"', text) {
            line.extend_from_slice(&text[start..=quote]);
            start = quote;
        }
        line.extend_from_slice(&text[start..]);
    }

    /// The line that names the columns, and how many of its cells were guarded.
    pub fn header(self, labels: &[String]) -> (Vec<u8>, usize) {
        let (mut line, mut guarded) = (Vec::new(), 0);
        for (column, label) in labels.iter().enumerate() {
            // A name such as `@timestamp` can call nothing, and programs look for it as it is.
            let is_word = |byte: u8| byte.is_ascii_alphanumeric() || b"_.:".contains(&byte);
            let is_name = label
                .strip_prefix(['@', '-'])
                .is_some_and(|it| it.bytes().all(is_word));
            let quoting = Self {
                guards_formulas: self.guards_formulas && !is_name,
                ..self
            };
            line.extend((column > 0).then_some(b','));
            guarded += usize::from(quoting.push(label.as_bytes(), &mut line));
        }
        (line, guarded)
    }
}

#[inline(always)]
fn needs_quotes(text: &[u8]) -> bool {
    let is_special = |byte: u8| (byte == b',') | (byte == b'"') | (byte == b'\r') | (byte == b'\n');
    text.iter().fold(false, |any, &byte| any | is_special(byte))
}

#[inline(always)]
fn starts_like_formula(text: &[u8]) -> bool {
    matches!(
        text,
        [b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r' | b'\n', ..]
    )
}

fn is_formula(text: &[u8]) -> bool {
    starts_like_formula(text) && text != b"-" && Number::parse(text).is_none()
}

pub struct Csv {
    quoting: Quoting,
    zone: Zone,
    /// What is still to be written of the row.
    line: Vec<u8>,
    columns: usize,
    has_long_text: bool,
}

impl Csv {
    pub fn new(quoting: Quoting, zone: Zone) -> Self {
        Self {
            quoting,
            zone,
            line: Vec::new(),
            columns: 0,
            has_long_text: false,
        }
    }

    #[cold]
    fn push_long(&mut self, text: &[u8], out: &mut Output) -> Result<bool> {
        let (quoting, line) = (self.quoting, &mut self.line);
        let (has_quotes, is_guarded) = quoting.open(text, line);
        write_in_pieces(text, &|piece, line| quoting.escape(piece, line), line, out)?;
        line.extend(has_quotes.then_some(b'"'));
        self.has_long_text = true;
        Ok(is_guarded)
    }
}

impl RowWriter for Csv {
    #[inline(always)]
    fn push(&mut self, value: Value<'_>, out: &mut Output) -> Result<()> {
        if self.columns > 0 {
            self.line.push(b',');
        }
        self.columns += 1;
        let is_guarded = match value {
            Value::Text(text) if text.len() > PIECE => self.push_long(text, out)?,
            Value::Text(text) => self.quoting.push(text, &mut self.line),
            _ => {
                value.write(&self.zone, &mut self.line);
                false
            }
        };
        match is_guarded {
            true => out.count(GUARDED_CELLS, 1),
            false => Ok(()),
        }
    }

    #[inline]
    fn end_row(&mut self, out: &mut Output) -> Result<()> {
        // Readers pass over an empty line.
        if self.line.is_empty() && !self.has_long_text {
            self.line.extend_from_slice(b"\"\"");
        }
        let written = out.write(&self.line[..]);
        self.line.clear();
        (self.columns, self.has_long_text) = (0, false);
        written
    }

    fn finish(&mut self, _: &mut Output) -> Result<()> {
        Ok(())
    }
}
