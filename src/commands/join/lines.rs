//! Results that are the inputs' own text: the left's records, or its lines with the right's other
//! columns after them.
//!
//! A left [half](super::half) is cut text. A right half is its columns as they will be written, each
//! after a separator.

use super::half::{Written, cut, end_counted, offset_in, start_counted, use_stand_in, write_whole};
use super::keys::{Halves, Key};
use super::outcome::WritePair;
use crate::fields::{Field, Parsed};
use crate::key::Encoder;
use crate::{JoinKind, Output, Result};

/// Emits the record as it came.
#[inline(always)]
pub fn emit_record(key: Key<'_>, row: &Parsed<'_>, out: &mut Halves<'_>) -> Result<()> {
    emit_cut(key, row.record().raw(), out)
}

/// Emits the line without its CR.
#[inline(always)]
pub fn emit_line(key: Key<'_>, row: &Parsed<'_>, out: &mut Halves<'_>) -> Result<()> {
    emit_cut(key, row.record().text(), out)
}

/// Emits the key alone.
#[inline(always)]
pub fn emit_key(key: Key<'_>, _: &Parsed<'_>, out: &mut Halves<'_>) -> Result<()> {
    out.emit(key, &[][..])
}

#[inline(always)]
fn emit_cut(key: Key<'_>, text: &[u8], out: &mut Halves<'_>) -> Result<()> {
    let half = Written(
        #[inline(always)]
        |to| cut(text, key.text(), to),
    );
    out.emit(key, half)
}

/// Shows `visit` the columns of `line`, between each `separator` or else between blanks.
#[inline(always)]
fn each_column(line: &[u8], separator: Option<&[u8]>, mut visit: impl FnMut(&[u8])) {
    match separator {
        None => (line.split(|it| matches!(it, b' ' | b'\t' | b'\r' | b'\n')))
            .filter(|column| !column.is_empty())
            .for_each(visit),
        Some(&[byte]) => line.split(|&it| it == byte).for_each(visit),
        Some(bytes) => {
            let mut start = 0;
            for end in memchr::memmem::find_iter(line, bytes).chain([line.len()]) {
                visit(&line[start..end]);
                start = end + bytes.len();
            }
        }
    }
}

/// Makes the right halves of a join of plain lines.
#[derive(Clone)]
pub struct OtherColumns {
    separator: Option<Vec<u8>>,
    /// The columns that the keys are.
    spans: Vec<[isize; 2]>,
    /// The separator, if a line less its key is all that is needed.
    simple: Option<u8>,
    /// In a full join, each key's index beside the left's column for it, in the order of those.
    places: Option<Vec<(usize, usize)>>,
    /// The line of a record's keys, and that as a counted half.
    key_line: Vec<u8>,
    stand_in: Vec<u8>,
}

impl OtherColumns {
    /// `left_columns` are those of the left's keys, from 0, if they have one. In a full join, the
    /// right's selection has each key again after the keys, as it is written.
    pub fn new(
        separator: Option<&[u8]>,
        left_columns: &[Option<usize>],
        right_keys: &[Field],
        kind: JoinKind,
    ) -> Self {
        let span = |key: &Field| match key.stem() {
            "@line" => Some([1, -1]),
            _ => key.column_span(),
        };
        let spans: Vec<_> = right_keys.iter().filter_map(span).collect();
        let places = left_columns.iter().map(|it| it.unwrap_or(0));
        let mut places: Vec<_> = places.zip(left_columns.len()..).collect();
        places.sort_unstable();
        Self {
            simple: match (separator, &spans[..], left_columns) {
                (Some(&[byte]), [_], [_]) if kind != JoinKind::Full => Some(byte),
                _ => None,
            },
            separator: separator.map(Into::into),
            spans,
            places: (kind == JoinKind::Full).then_some(places),
            stand_in: Vec::new(),
            key_line: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn emit(&mut self, key: Key<'_>, row: &Parsed<'_>, out: &mut Halves<'_>) -> Result<()> {
        let line = row.record().text();
        if self.places.is_some() {
            self.make_stand_in(key, row);
        }
        let half = Written(
            #[inline(always)]
            |to| {
                let (Some(separator), Some(key)) = (self.simple, key.text()) else {
                    return to.aside(|to| self.write_each(line, to));
                };
                let Some(start) = offset_in(line, key) else {
                    return to.aside(|to| self.write_each(line, to));
                };
                if start > 0 {
                    to.byte(separator);
                    to.raw(&line[..start - 1]);
                }
                to.raw(&line[start + key.len()..]);
            },
        );
        out.emit(key, half)
    }

    #[inline(never)]
    fn write_each(&self, line: &[u8], to: &mut Encoder<'_>) {
        to.raw(&self.stand_in);
        let (separator, mut count, mut at) = (self.separator.as_deref(), 0, 0);
        if self.spans.iter().flatten().any(|&number| number < 0) {
            each_column(line, separator, |_| count += 1);
        }
        let index = |number: isize| number + if number < 0 { count } else { -1 };
        each_column(line, separator, |column| {
            if !(self.spans.iter()).any(|span| (index(span[0])..=index(span[1])).contains(&at)) {
                to.raw(separator.unwrap_or(b" "));
                to.raw(column);
            }
            at += 1;
        });
    }

    /// Makes a left line that has only the keys. Between blanks, an empty column is a dash.
    #[inline(never)]
    fn make_stand_in(&mut self, key: Key<'_>, row: &Parsed<'_>) {
        let (separator, empty) =
            (self.separator.as_deref()).map_or((&b" "[..], "-"), |it| (it, ""));
        let (line, mut columns) = (&mut self.key_line, 0);
        line.clear();
        for &(column, index) in self.places.iter().flatten() {
            for _ in columns..column {
                line.extend(empty.as_bytes());
                line.extend(separator);
            }
            columns = columns.max(column) + 1;
            let text = row.text(index);
            line.extend(if text.is_empty() {
                empty.as_bytes()
            } else {
                &text
            });
            line.extend(separator);
        }
        let line = &line[..line.len() - separator.len()];
        let key = key.text().filter(|key| line.ends_with(key));
        let key = key.map(|key| &line[line.len() - key.len()..]);
        self.stand_in.clear();
        let start = start_counted(&mut self.stand_in);
        let end = Encoder::write_at(&mut self.stand_in, start, |to| cut(line, key, to));
        self.stand_in.truncate(end);
        end_counted(&mut self.stand_in, start);
    }
}

/// Writes each pair's halves end to end.
pub struct LineWriter {
    pub has_stand_ins: bool,
}

impl WritePair for LineWriter {
    #[inline(always)]
    fn write<'a>(
        &mut self,
        key: &[u8],
        mut left: Option<&'a [u8]>,
        mut right: Option<&'a [u8]>,
        out: &mut Output,
    ) -> Result<()> {
        if self.has_stand_ins {
            use_stand_in(&mut left, &mut right);
        }
        let mut to = out.main();
        if let Some(left) = left {
            write_whole(left, key, &mut to)?;
        }
        to.write(right.unwrap_or_default())
    }
}
