//! Turns a chunk's records into rows, and settles the fate of each that is not plainly one.

use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use super::batch::{Batch, notes};
use super::column::Cell;
use super::framing::without_cr;
use super::plan::{Plan, Scanner};
use super::report::{BadRecords, Findings, Tally};
use super::scan::{BATCH, Line};
use super::selection::Selection;
use super::spec::{Field, Kind};
use super::value::Value;
use crate::input::{Chunk, Record, Records};
use crate::key::Encoder;
use crate::{Error, ErrorKind, Result, excerpt};

/// A record that passed the filters, and the values of the selection's fields in it.
#[derive(Clone, Copy)]
pub struct Parsed<'a> {
    chunk: &'a Chunk<'a>,
    text: &'a [u8],
    index: usize,
    cells: &'a [[Cell; BATCH]],
    copies: &'a [u8],
    fields: &'a [Field],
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

    /// The same, if it fits in 64 bits and has no decimals. It is quicker.
    #[inline(always)]
    pub fn integer(&self, index: usize) -> Option<i64> {
        match self.cells[index][self.index % BATCH] {
            Cell::SmallNumber(integer, 0) => Some(integer),
            _ => None,
        }
    }

    /// Appends prefix-free bytes that sort as the fields at `indexes` do, one after another.
    #[inline(always)]
    pub fn encode_key(&self, indexes: Range<usize>, to: &mut Encoder<'_>) {
        for index in indexes {
            let descending = self.fields[index].is_descending();
            match self.cells[index][self.index % BATCH] {
                Cell::Text(start, end) if !descending => to.bytes(&self.text[start..end]),
                Cell::SmallNumber(integer, 0) if !descending => Value::encode_integer(integer, to),
                Cell::Bucket(bucket) if !descending => Value::encode_bucket(bucket, to),
                ref cell => {
                    to.aside(|to| encode_cell(cell, self.text, self.copies, descending, to))
                }
            }
        }
    }
}

#[inline(never)]
fn encode_cell(cell: &Cell, text: &[u8], copies: &[u8], descending: bool, to: &mut Encoder<'_>) {
    cell.value(text, copies).encode(descending, to);
}

/// Reads the fields of a [`Selection`] on one thread.
pub struct Reader {
    selection: Arc<Selection>,
    batch: Batch,
    /// Of the chunk being read, as the tally is.
    findings: Findings,
    tally: Tally,
}

impl Reader {
    pub(super) fn new(selection: Arc<Selection>) -> Self {
        Self {
            batch: Batch::new(selection.fields().len(), selection.options()),
            selection,
            findings: Findings::default(),
            tally: Tally::default(),
        }
    }

    /// Gives `each` the rows of `chunk` in order.
    #[inline]
    pub fn read(
        &mut self,
        chunk: &Chunk<'_>,
        each: impl FnMut(&Parsed<'_>) -> Result<()>,
    ) -> Result<Tally> {
        self.read_at_most(u64::MAX, chunk, each)
    }

    /// Like [`read`](Self::read), but the records after the first `limit` rows count as filtered,
    /// whatever is in them.
    #[inline]
    pub fn read_at_most(
        &mut self,
        mut limit: u64,
        chunk: &Chunk<'_>,
        mut each: impl FnMut(&Parsed<'_>) -> Result<()>,
    ) -> Result<Tally> {
        let Some(plan) = chunk.context::<Plan>() else {
            return Err(Error::usage("the selection is not the input's format"));
        };
        self.start(plan);
        let mut room = [Line::new(chunk.padded(), 0); BATCH];
        let mut remaining = chunk.records();
        while let lines @ [_, ..] = take_batch(&mut remaining, &mut room) {
            self.read_batch(plan, lines);
            let mut index = 0;
            while index < lines.len() {
                if limit == 0 {
                    self.leave_out(false);
                    index += 1;
                    continue;
                }
                if !self.is_used(plan, index, Some(chunk), lines[index].text)? {
                    index += 1;
                    continue;
                }
                // Rows with nothing noted go by without a look at the reader.
                let notes = &self.batch.notes[index + 1..lines.len()];
                let plain = notes.iter().take_while(|&&notes| notes == 0).count();
                let rows = index..index + (1 + plain as u64).min(limit) as usize;
                (index, limit) = (rows.end, limit - rows.len() as u64);
                let (cells, copies) = (&self.batch.cells[..], &self.batch.copies[..]);
                let fields = self.selection.fields();
                for (index, line) in rows.clone().zip(&lines[rows]) {
                    each(&Parsed {
                        chunk,
                        text: line.text,
                        index,
                        cells,
                        copies,
                        fields,
                    })?;
                }
            }
        }
        let findings = std::mem::take(&mut self.findings);
        self.selection.report().merge(findings);
        // What a huge record needed is not kept on every thread.
        self.batch.copies.clear();
        self.batch.copies.shrink_to(1 << 16);
        Ok(self.tally)
    }

    /// Reads `bytes` as one whole file, with no job around it. For fuzzing and tests.
    #[doc(hidden)]
    pub fn read_bytes(&mut self, bytes: &[u8], mut each: impl FnMut(&[Value<'_>])) -> Result<()> {
        let (layout, plan) = self
            .selection
            .lay_out(0, b"", SystemTime::now(), bytes, true)?;
        self.start(&plan);
        let (mut rest, mut padded) = (&bytes[layout.header_len..], Vec::new());
        while !rest.is_empty() {
            let len = match &layout.framer {
                Some(framer) => framer.first_record(rest),
                None => memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1),
            };
            let text = without_cr(rest[..len].strip_suffix(b"\n").unwrap_or(&rest[..len]));
            self.read_batch(&plan, &[Line::copied(text, &mut padded)]);
            if self.is_used(&plan, 0, None, text)? {
                let cells = self.batch.cells[..plan.columns.len()].iter();
                let values = cells.map(|cells| cells[0].value(text, &self.batch.copies));
                each(&values.collect::<Vec<_>>());
            }
            rest = &rest[len..];
        }
        Ok(())
    }

    fn start(&mut self, plan: &Plan) {
        (self.findings, self.tally) = Default::default();
        self.batch.forget_plan();
        if matches!(plan.scanner, Scanner::Json(_) | Scanner::Logfmt(_)) {
            self.findings.seen = vec![false; self.selection.format_names().len()];
        }
    }

    /// Records count as used until they turn out not to be.
    fn read_batch(&mut self, plan: &Plan, lines: &[Line<'_>]) {
        self.tally.used += lines.len() as u64;
        self.batch.read(
            plan,
            self.selection.options(),
            lines,
            &mut self.findings.seen,
        );
    }

    #[inline(always)]
    fn is_used(
        &mut self,
        plan: &Plan,
        index: usize,
        chunk: Option<&Chunk<'_>>,
        text: &[u8],
    ) -> Result<bool> {
        match self.batch.notes[index % BATCH] {
            0 => Ok(true),
            notes::FILTERED => Ok(self.leave_out(false)),
            _ => self.settle(plan, index, chunk, text),
        }
    }

    #[inline]
    fn leave_out(&mut self, is_bad: bool) -> bool {
        self.tally.used -= 1;
        self.tally.skipped += u64::from(is_bad);
        self.tally.filtered += u64::from(!is_bad);
        false
    }

    #[inline(never)]
    fn settle(
        &mut self,
        plan: &Plan,
        index: usize,
        chunk: Option<&Chunk<'_>>,
        text: &[u8],
    ) -> Result<bool> {
        let has = |note| self.batch.notes[index] & note != 0;
        let [is_broken, is_filtered, has_bad_value] =
            [notes::BROKEN, notes::FILTERED, notes::BAD_VALUE].map(has);
        if has(notes::NOT_A_RECORD) {
            self.findings.unmatched += u64::from(has(notes::UNMATCHED));
            return Ok(self.leave_out(false));
        }
        let place = || chunk.map(|chunk| chunk.record_with(text).place());
        let policy = self.selection.options().bad_records;
        let is_skipping = policy == Some(BadRecords::Skip);
        let refusal = |detail, hint| {
            let error = Error::new(ErrorKind::BadRecord, detail).with_hint(hint);
            place().into_iter().fold(error, Error::at)
        };
        if is_broken {
            let detail = || {
                let format = plan.format.map(|it| it.to_string()).unwrap_or_default();
                // One unclosed quote can take in the rest of a file, which an excerpt would not show.
                let extent = match memchr::memchr_iter(b'\n', text).count() {
                    0 => String::new(),
                    newlines => format!(", and {} lines long", newlines + 1),
                };
                format!("not valid {format}{extent}: '{}'", excerpt(text))
            };
            if policy == Some(BadRecords::Fail) {
                return Err(refusal(
                    detail(),
                    "--bad-records skip leaves such records out",
                ));
            }
            self.findings.broken.add(|| (place(), detail()));
            if is_skipping {
                return Ok(self.leave_out(true));
            }
        }
        if has_bad_value && (!is_filtered || policy == Some(BadRecords::Keep)) {
            let describe = || bad_value(&self.selection, plan, &self.batch, index, text);
            if matches!(policy, None | Some(BadRecords::Fail)) {
                let (detail, hint) = describe();
                return Err(refusal(detail, hint));
            }
            self.findings.bad_values.add(|| (place(), describe().0));
            if is_skipping {
                return Ok(self.leave_out(true));
            }
        }
        Ok(!is_filtered || self.leave_out(false))
    }
}

#[inline(never)]
fn take_batch<'a, 'b>(from: &mut Records<'a>, room: &'b mut [Line<'a>; BATCH]) -> &'b [Line<'a>] {
    let count = from.fill(room, |record| Line::new(record.padded(), record.len()));
    &room[..count]
}

/// What is wrong with a record's first bad value, and what gets past it.
#[cold]
fn bad_value(
    selection: &Selection,
    plan: &Plan,
    batch: &Batch,
    index: usize,
    text: &[u8],
) -> (String, &'static str) {
    let filtered = selection.options().filters.iter().map(|it| &it.field);
    let fields = selection.fields().iter().chain(filtered);
    let columns = plan.columns.iter().chain(plan.tests.iter().map(|it| &it.0));
    for ((field, column), cells) in fields.zip(columns).zip(&batch.cells) {
        let Cell::Bad(span) = cells[index] else {
            continue;
        };
        let (kind, hint) = match column.kind {
            Kind::Time | Kind::Bucket(_) => (
                "a time",
                "--time-format describes other stamps; --bad-records skip leaves such records out",
            ),
            _ => (
                "a number",
                "--bad-records skip leaves such records out; keep takes them as having no value",
            ),
        };
        let (stem, value) = (
            excerpt(field.stem().as_bytes()),
            excerpt(span.bytes(text, &batch.copies)),
        );
        return (
            format!("field {stem} is '{value}', which is not {kind}"),
            hint,
        );
    }
    Default::default()
}
