//! Takes each group's totals to the output: at once in key order, or by way of a ranking.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use kway::fields::{Field, Value};
use kway::key::Encoder;
use kway::{Output, Result, Rows};

use super::aggregates::Streams;
use super::entry::State;
use super::group::{Group, KeyReader, count_value};
use super::ranking::Ranking;
use super::table::Table;
use crate::commands::printer::Printer;

/// What the reducers of a count share.
pub struct Results {
    pub keys: Vec<Field>,
    pub streams: Streams,
    pub printer: Printer,
    /// The column that ranks the rows, counted from the count's.
    pub ranked_by: Option<usize>,
    /// Also there for a table, which is drawn from all the rows in key order.
    pub ranking: Option<Ranking>,
    pub has_rows: AtomicBool,
}

struct Scratch {
    group: Group,
    keys: KeyReader,
    printer: Printer,
    rank: Vec<u8>,
}

thread_local! {
    /// A process runs one count, so this is never another job's.
    static SCRATCH: RefCell<Option<Scratch>> = const { RefCell::new(None) };
}

/// How a group is named.
#[derive(Clone, Copy)]
pub enum Name<'a> {
    Word(&'a [u8]),
    /// Encoded values of the key fields.
    Key(&'a [u8]),
}

impl Results {
    /// Writes the row of a group that has no aggregates.
    #[inline]
    pub fn write_count(&self, name: Name<'_>, count: u64, out: &mut Output) -> Result<()> {
        self.with_scratch(|scratch| {
            scratch.group.rows = count;
            self.write(name, scratch, out)
        })
    }

    #[inline]
    pub fn write_group<S: State>(
        &self,
        key: &[u8],
        entries: Rows<'_, Vec<u8>, S>,
        out: &mut Output,
    ) -> Result<()> {
        self.with_scratch(|scratch| {
            scratch.group.fold(entries);
            self.write(Name::Key(key), scratch, out)
        })
    }

    /// Writes what had to wait for the last group. A total has its row even if nothing was counted.
    pub fn finish(&self, is_total: bool, table: Option<Table>, out: &mut Output) -> Result<()> {
        if is_total && !self.has_rows.load(Relaxed) {
            self.write_count(Name::Key(&[]), 0, out)?;
        }
        match (&self.ranking, table) {
            (Some(ranking), Some(mut table)) => {
                ranking.finish(|row, _| match table.push(row) {
                    true => table.flush(|line| out.write(line)),
                    false => Ok(()),
                })?;
                table.flush(|line| out.write(line))
            }
            (Some(ranking), None) => ranking.finish(|row, part| {
                out.start_part(part)?;
                out.write(row)
            }),
            (None, _) => Ok(()),
        }
    }

    #[inline(always)]
    fn with_scratch<T>(&self, work: impl FnOnce(&mut Scratch) -> T) -> T {
        SCRATCH.with_borrow_mut(|scratch| {
            work(scratch.get_or_insert_with(|| {
                self.has_rows.store(true, Relaxed);
                Scratch {
                    group: Group::new(&self.streams),
                    keys: KeyReader::default(),
                    printer: self.printer.clone(),
                    rank: Vec::new(),
                }
            }))
        })
    }

    fn write(&self, name: Name<'_>, scratch: &mut Scratch, out: &mut Output) -> Result<()> {
        let Scratch {
            group,
            keys,
            printer,
            rank,
        } = scratch;
        if let Some(ranking) = &self.ranking {
            let (Name::Word(key) | Name::Key(key)) = name;
            let size = self.ranked_by.map(|column| match column {
                0 => count_value(group.rows),
                _ => group.aggregate(column - 1),
            });
            Encoder::fill(rank, |to| {
                size.inspect(|size| size.encode(true, to));
                to.raw(key);
            });
            if !ranking.may_take(rank) {
                return Ok(());
            }
        }
        printer.start();
        match name {
            Name::Word(word) => printer.push(Value::Text(word)),
            Name::Key(key) => _ = keys.read(&self.keys, key, |value| printer.push(value)),
        }
        printer.push(count_value(group.rows));
        for index in 0..self.streams.columns.len() {
            printer.push(group.aggregate(index));
        }
        match &self.ranking {
            Some(ranking) => ranking.add(rank, printer.finish(), out.part()),
            None => out.write(printer.finish()),
        }
    }
}
