//! Results that are the inputs' own text: the left's records, or its lines with the right's other
//! columns after them.
//!
//! A left [half](super::half) is cut text. A right half is its columns as they will be written, each
//! after a separator.

use super::half::{Spliced, cut, offset_in, push_counted, use_stand_in, write_whole};
use super::keys::Halves;
use super::outcome::WritePair;
use crate::fields::{Field, Parsed};
use crate::{JoinKind, Output, Result};

/// Emits the record as it came.
#[inline(always)]
pub fn emit_record(key: &[u8], row: &Parsed<'_>, out: &mut Halves<'_>) -> Result<()> {
    let record = row.record().raw();
    out.emit(key, cut(record, key, offset_in(record, key)))
}

/// Emits the line without its CR.
#[inline(always)]
pub fn emit_line(key: &[u8], row: &Parsed<'_>, out: &mut Halves<'_>) -> Result<()> {
    let line = row.record().text();
    out.emit(key, cut(line, key, offset_in(line, key)))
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
    stand_in: Vec<u8>,
    half: Vec<u8>,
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
            half: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn emit(&mut self, key: &[u8], row: &Parsed<'_>, out: &mut Halves<'_>) -> Result<()> {
        let line = row.record().text();
        match (self.simple, offset_in(line, key)) {
            (Some(_), Some(0)) => out.emit(key, &line[key.len()..]),
            (Some(separator), Some(start)) => {
                let (before, after) = (&line[..start - 1], &line[start + key.len()..]);
                out.emit(key, Spliced(separator, before, after))
            }
            _ => out.emit(key, self.make(key, line, row)),
        }
    }

    #[inline(never)]
    fn make(&mut self, key: &[u8], line: &[u8], row: &Parsed<'_>) -> &[u8] {
        self.half.clear();
        self.push_stand_in(key, row);
        let (separator, mut count, mut at) = (self.separator.as_deref(), 0, 0);
        if self.spans.iter().flatten().any(|&number| number < 0) {
            each_column(line, separator, |_| count += 1);
        }
        let index = |number: isize| number + if number < 0 { count } else { -1 };
        each_column(line, separator, |column| {
            if !(self.spans.iter()).any(|span| (index(span[0])..=index(span[1])).contains(&at)) {
                self.half.extend(separator.unwrap_or(b" "));
                self.half.extend(column);
            }
            at += 1;
        });
        &self.half
    }

    /// Adds a left line that has only the keys. Between blanks, an empty column is a dash.
    fn push_stand_in(&mut self, key: &[u8], row: &Parsed<'_>) {
        let Some(places) = &self.places else { return };
        let (separator, empty) =
            (self.separator.as_deref()).map_or((&b" "[..], "-"), |it| (it, ""));
        let (line, mut columns) = (&mut self.stand_in, 0);
        line.clear();
        for &(column, index) in places {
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
        let start = line.strip_suffix(key).map(<[u8]>::len);
        let Spliced(start, before, after) = cut(line, key, start);
        push_counted(&mut self.half, |half| {
            half.push(start);
            half.extend(before);
            half.extend(after);
        });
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
        left.map_or(Ok(()), |left| write_whole(left, key, &mut to))?;
        to.write(right)
    }
}
