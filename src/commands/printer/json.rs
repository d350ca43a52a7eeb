//! Rows as JSON Lines: an object for each, with `null` for no value.

use std::io::Write;

use serde_json::value::RawValue;

use super::{RowWriter, push_escaped};
use crate::fields::{Unlisted, Value, Zone};
use crate::{Output, Result};

pub struct JsonLines {
    /// What stands before each column's value.
    leads: Vec<Vec<u8>>,
    zone: Zone,
    /// What is still to be written of the row.
    line: Vec<u8>,
    column: usize,
}

impl JsonLines {
    pub fn new(labels: &[String], zone: Zone) -> Self {
        Self {
            leads: labels
                .iter()
                .enumerate()
                .map(|(column, label)| lead(column, label))
                .collect(),
            zone,
            line: Vec::new(),
            column: 0,
        }
    }

    #[inline]
    fn start_column(&mut self) {
        self.line.extend_from_slice(&self.leads[self.column]);
        self.column += 1;
    }
}

impl RowWriter for JsonLines {
    #[inline(always)]
    fn push(&mut self, value: Value<'_>, out: &mut Output) -> Result<()> {
        self.start_column();
        let line = &mut self.line;
        match value {
            Value::None => line.extend_from_slice(b"null"),
            Value::Number(number) => number.write(line),
            _ => {
                line.push(b'"');
                match value {
                    Value::Text(text) => push_escaped(text, push_string_text, line, out)?,
                    _ => value.write(&self.zone, line),
                }
                line.push(b'"');
            }
        }
        Ok(())
    }

    fn push_json(&mut self, json: &[u8], out: &mut Output) -> Result<()> {
        // Reading is lenient, and lets `[NaN]` through. Only a string can hold that.
        if serde_json::from_str::<&RawValue>(&String::from_utf8_lossy(json)).is_err() {
            return self.push(Value::Text(json), out);
        }
        self.start_column();
        push_escaped(json, push_json_text, &mut self.line, out)
    }

    fn push_unlisted(
        &mut self,
        label: &str,
        unlisted: &Unlisted<'_>,
        out: &mut Output,
    ) -> Result<()> {
        let listed = self.leads.len();
        self.leads.push(lead(self.column, label));
        let written = std::mem::replace(&mut self.column, listed);
        let pushed = self.push_marked(unlisted.value, unlisted.is_json, out);
        self.leads.pop();
        self.column = written + 1;
        pushed
    }

    #[inline]
    fn end_row(&mut self, out: &mut Output) -> Result<()> {
        if self.column == 0 {
            self.line.push(b'{');
        }
        self.line.push(b'}');
        let written = out.write(&self.line[..]);
        self.line.clear();
        self.column = 0;
        written
    }

    fn finish(&mut self, _: &mut Output) -> Result<()> {
        Ok(())
    }
}

/// What stands before a value.
fn lead(column: usize, label: &str) -> Vec<u8> {
    let mut lead = vec![if column == 0 { b'{' } else { b',' }, b'"'];
    push_string_text(label.as_bytes(), &mut lead);
    [&lead[..], b"\":"].concat()
}

/// Appends the inside of a string.
fn push_string_text(text: &[u8], out: &mut Vec<u8>) {
    let is_odd = |byte: u8| !(b' '..0x7f).contains(&byte) | (byte == b'"') | (byte == b'\\');
    if !text.iter().fold(false, |any, &byte| any | is_odd(byte)) {
        return out.extend_from_slice(text);
    }
    for character in String::from_utf8_lossy(text).chars() {
        match character {
            '"' | '\\' | '\t' | '\r' | '\n' => out.extend((character as u8).escape_ascii()),
            _ => push_character(character, out),
        }
    }
}

/// Appends text that is JSON already, on one line.
fn push_json_text(json: &[u8], out: &mut Vec<u8>) {
    if json.iter().all(|byte| (b' '..0x7f).contains(byte)) {
        return out.extend_from_slice(json);
    }
    for character in String::from_utf8_lossy(json).chars() {
        match character {
            '\t' | '\r' | '\n' => out.push(b' '),
            _ => push_character(character, out),
        }
    }
}

fn push_character(character: char, out: &mut Vec<u8>) {
    if character.is_control() {
        // Writing to a vector cannot fail.
        let _ = write!(out, "\\u{:04x}", u32::from(character));
    } else {
        out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
    }
}
