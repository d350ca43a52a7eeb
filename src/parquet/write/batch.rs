//! Rows as one thread makes them, kept column by column so that the encoder reads straight on.
//!
//! A batch goes through the output's ordering as bytes, little-endian:
//!
//! ```text
//! batch = length: u64  rows: u32  columns: u32  (length: u32)*  (cell*)*
//! ```

use std::collections::HashMap;
use std::sync::Arc;

use super::cell::{Cell, array, bytes};
use super::columns::Columns;
use super::sizes::{BATCH_ROWS, BATCH_SIZE, KEPT_CAPACITY, memory_for_row};
use super::types::Seen;
use crate::error::Result;
use crate::memory::{Size, too_small};

const HEADER: usize = 16;

pub(crate) struct Batch {
    shared: Arc<Columns>,
    columns: Vec<Filling>,
    /// The column of the row's next value.
    next: usize,
    rows: usize,
    /// Of the cells of the whole rows, and of the row that is being made.
    size: usize,
    row_size: usize,
    longest_row: usize,
    late: HashMap<String, usize, rapidhash::fast::RandomState>,
}

#[derive(Default)]
struct Filling {
    cells: Vec<u8>,
    seen: Seen,
    /// For a late column: how many cells it has, and where the last starts.
    count: usize,
    last_start: usize,
}

impl Batch {
    pub(super) fn new(columns: &Arc<Columns>, longest_row: usize) -> Self {
        Self {
            columns: (0..columns.fixed).map(|_| Filling::default()).collect(),
            shared: Arc::clone(columns),
            next: 0,
            rows: 0,
            size: 0,
            row_size: 0,
            longest_row,
            late: HashMap::default(),
        }
    }

    /// Adds the row's next value.
    #[inline(always)]
    pub(crate) fn push(&mut self, cell: Cell<'_>) {
        let column = &mut self.columns[self.next];
        let before = column.cells.len();
        column.seen.add(cell);
        cell.push_to(&mut column.cells);
        self.row_size += column.cells.len() - before;
        self.next += 1;
    }

    /// Gives the row a value in a column that other rows need not have. Of two, the last counts.
    pub(crate) fn push_late(&mut self, name: &str, cell: Cell<'_>) -> Result<()> {
        let index = match self.late.get(name) {
            Some(&index) => index,
            None => *(self.late.entry(name.into())).or_insert(self.shared.late(name)?),
        };
        (self.columns).resize_with(self.columns.len().max(index + 1), Filling::default);
        let column = &mut self.columns[index];
        let before = column.cells.len();
        column.last_start = match self.rows.checked_sub(column.count) {
            Some(rows_without) => before + rows_without,
            None => column.last_start,
        };
        column.cells.resize(column.last_start, 0);
        column.count = self.rows + 1;
        column.seen.add(cell);
        cell.push_to(&mut column.cells);
        self.row_size += column.cells.len().saturating_sub(before);
        Ok(())
    }

    /// Says whether it is time to [`drain`](Self::drain).
    #[inline(always)]
    pub(crate) fn end_row(&mut self) -> Result<bool> {
        let row_size = std::mem::take(&mut self.row_size);
        if row_size > self.longest_row {
            let what = format!("a Parquet row of {}", Size(row_size as u64));
            return Err(too_small(what, memory_for_row(row_size)));
        }
        (self.rows, self.next, self.size) = (self.rows + 1, 0, self.size + row_size);
        Ok(self.size >= BATCH_SIZE || self.rows == BATCH_ROWS)
    }

    /// Gives `write` the bytes of the whole rows, a piece at a time, and starts afresh.
    pub(crate) fn drain(&mut self, mut write: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        if self.rows == 0 {
            return Ok(());
        }
        // Whoever encodes these rows must already know how wide a type they need.
        self.shared.learn(self.columns.iter().map(|it| it.seen));
        let lengths = || self.columns.iter().map(|it| it.cells.len());
        let len = HEADER + lengths().map(|len| 4 + len).sum::<usize>();
        write(&(len as u64).to_le_bytes())?;
        for number in [self.rows, self.columns.len()].into_iter().chain(lengths()) {
            write(&(number as u32).to_le_bytes())?;
        }
        let capacity: usize = self.columns.iter().map(|it| it.cells.capacity()).sum();
        for column in &mut self.columns {
            write(&column.cells)?;
            column.cells.clear();
            column.count = 0;
            if capacity > KEPT_CAPACITY {
                column.cells = Vec::new();
            }
        }
        (self.rows, self.size) = (0, 0);
        Ok(())
    }
}

/// The length and the rows of the batch that `bytes` start with, once that much of it is there.
pub(super) fn measure(bytes: &[u8]) -> Option<(usize, usize)> {
    let from = &mut bytes.get(..HEADER)?;
    let len = u64::from_le_bytes(array(from));
    Some((len as usize, u32::from_le_bytes(array(from)) as usize))
}

/// Some rows of one column. Those past the end of its cells have no value.
#[derive(Clone, Copy)]
pub(super) struct Stretch<'a> {
    pub(super) cells: &'a [u8],
    pub(super) rows: usize,
}

/// Reads whole batches, one column after another.
pub(super) struct ByColumn<'a> {
    /// What is left of each batch's lengths and cells, and its rows.
    batches: Vec<(&'a [u8], &'a [u8], usize)>,
    stretches: Vec<Stretch<'a>>,
}

impl<'a> ByColumn<'a> {
    pub(super) fn new(mut all: &'a [u8]) -> Self {
        let mut batches = Vec::new();
        while let Some((len, rows)) = measure(all) {
            let mut batch = &bytes(&mut all, len)[HEADER - 4..];
            let columns = u32::from_le_bytes(array(&mut batch));
            batches.push((bytes(&mut batch, 4 * columns as usize), batch, rows));
        }
        Self {
            batches,
            stretches: Vec::new(),
        }
    }

    pub(super) fn rows(&self) -> usize {
        self.batches.iter().map(|it| it.2).sum()
    }

    /// `None` once no batch has another.
    pub(super) fn next_column(&mut self) -> Option<&[Stretch<'a>]> {
        self.batches.iter().find(|it| !it.0.is_empty())?;
        self.stretches.clear();
        for (lengths, cells, rows) in &mut self.batches {
            let len = match lengths.is_empty() {
                true => 0,
                false => u32::from_le_bytes(array(lengths)),
            };
            let (cells, rows) = (bytes(cells, len as usize), *rows);
            self.stretches.push(Stretch { cells, rows });
        }
        Some(&self.stretches)
    }
}
