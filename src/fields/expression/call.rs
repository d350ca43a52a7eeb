//! One function's work on one batch: its arguments as the types that it needs, and its cells.

use crate::fields::cell::{Cell, Cells, Span, Wanted};
use crate::fields::column::Column;
use crate::fields::context::Context;
use crate::fields::number::Number;
use crate::fields::scan::{BATCH, bits};
use crate::fields::spec::FieldType;
use crate::fields::time::Time;
use crate::fields::value::Value;
use crate::memory::KIB;

/// The error is a cell that settles the result: NULL, or a bad value.
pub type Outcome<T = Cell> = Result<T, Cell>;

/// How much text expressions may still make for each record of a batch.
pub struct Allowance {
    /// They may make this many times the record's length, and [`BASE`](Self::BASE).
    copies: usize,
    used: [usize; BATCH],
}

impl Allowance {
    pub const BASE: usize = 16 * KIB;

    /// The copies of a record that this many functions which copy text may make. Ten fit in 32 MiB.
    pub fn copies_for(functions: usize) -> usize {
        (2 * functions).min(10)
    }

    pub fn new(copies: usize) -> Self {
        let used = [0; BATCH];
        Self { copies, used }
    }

    pub fn renew(&mut self) {
        self.used = [0; BATCH];
    }
}

/// One argument's column.
#[derive(Clone, Copy)]
pub struct Argument<'a> {
    pub cells: &'a Cells,
    pub kind: FieldType,
    pub is_constant: bool,
}

pub struct Call<'a, 'c> {
    /// None of their cells is bad in `rows`.
    pub arguments: &'a [Argument<'a>],
    /// A bit for each cell that is still to fill.
    pub rows: u64,
    pub cells: &'a mut Cells,
    /// A bit for each that has turned out bad.
    pub bad: u64,
    pub column: &'a Column,
    pub context: &'a mut Context<'c>,
    pub allowance: &'a mut Allowance,
}

impl<'a> Call<'a, '_> {
    /// Fills the cells that `quick` can, in a loop with nothing else in it.
    #[inline(never)]
    pub fn try_each(&mut self, quick: impl Fn(&Context<'_>, usize, &mut Cell) -> bool) {
        let mut left = 0;
        for row in bits(self.rows) {
            if !quick(self.context, row, &mut self.cells[row]) {
                left |= 1 << row;
            }
        }
        self.rows = left;
    }

    /// Fills the cells that are left.
    #[inline(never)]
    pub fn each(&mut self, mut result: impl FnMut(&mut Self, usize) -> Outcome) {
        for row in bits(self.rows) {
            let before = self.context.copies.len();
            match result(self, row) {
                Ok(cell) => self.cells[row] = cell,
                Err(cell) => self.settle(row, cell),
            }
            let made = self.context.copies.len() - before;
            if made > 0 {
                self.charge(row, made);
            }
        }
    }

    #[inline]
    fn settle(&mut self, row: usize, cell: Cell) {
        self.cells[row] = cell;
        self.bad |= u64::from(cell.is_bad()) << row;
    }

    #[inline]
    fn charge(&mut self, row: usize, made: usize) {
        if made <= self.room(row) {
            self.allowance.used[row] += made;
            return;
        }
        (self.context.copies).truncate(self.context.copies.len() - made);
        let cell = self.too_long(row);
        self.settle(row, cell);
    }

    /// The bytes that may still be made for a record.
    #[inline]
    pub fn room(&self, row: usize) -> usize {
        let Allowance { copies, used } = &*self.allowance;
        Allowance::BASE + copies * self.context.lines[row].len() - used[row]
    }

    #[cold]
    pub fn too_long(&mut self, row: usize) -> Cell {
        let span = self.cell(0, row).span().unwrap_or_default();
        self.column.bad(span, Wanted::LessText)
    }

    /// The result for a `cell` that is not as `wanted`.
    #[cold]
    pub fn refuse(&mut self, cell: &Cell, row: usize, wanted: Wanted) -> Cell {
        self.column.bad(self.context.printed(cell, row), wanted)
    }

    #[inline(always)]
    pub fn cell(&self, argument: usize, row: usize) -> &'a Cell {
        &self.arguments[argument].cells[row % BATCH]
    }

    /// The value of an argument that is the same for all records.
    pub fn constant(&self, argument: usize) -> Option<Value<'_>> {
        let Argument {
            cells, is_constant, ..
        } = self.arguments[argument];
        is_constant.then(|| self.context.value(&cells[0], 0))
    }

    /// An argument as it prints.
    #[inline(always)]
    pub fn text(&mut self, argument: usize, row: usize) -> Outcome<Span> {
        match self.cell(argument, row) {
            Cell::None => Err(Cell::None),
            cell => Ok(self.context.printed(cell, row)),
        }
    }

    /// `cell` as a modifier would read it.
    #[inline]
    pub fn converted(&mut self, cell: &Cell, row: usize, kind: FieldType) -> Outcome {
        let mut converted = *cell;
        Column::plain(self.column.index, kind).cast(&mut converted, row, self.context);
        match converted {
            Cell::None | Cell::Bad(..) => Err(converted),
            _ => Ok(converted),
        }
    }

    #[inline(always)]
    pub fn number(&mut self, argument: usize, row: usize) -> Outcome {
        match self.cell(argument, row) {
            &Cell::SmallNumber(mantissa, scale) => Ok(Cell::SmallNumber(mantissa, scale)),
            cell => self.converted(cell, row, FieldType::Number),
        }
    }

    #[inline(always)]
    pub fn integer(&mut self, argument: usize, row: usize) -> Outcome<i64> {
        let cell = match self.number(argument, row)? {
            Cell::SmallNumber(integer, 0) => return Ok(integer),
            cell => cell,
        };
        let integer = i64::try_from(self.context.value(&cell, row));
        integer.map_err(|_| self.refuse(&cell, row, Wanted::Integer))
    }

    #[inline(always)]
    pub fn time(&mut self, argument: usize, row: usize) -> Outcome<Time> {
        match self.cell(argument, row) {
            Cell::Time(time) => Ok(*time),
            cell => self.other_time(cell, row),
        }
    }

    /// A year or a month is a time too, as in a condition.
    fn other_time(&mut self, cell: &Cell, row: usize) -> Outcome<Time> {
        match self.converted(cell, row, FieldType::Time) {
            Ok(Cell::Time(time)) => Ok(time),
            Err(bad @ Cell::Bad(span, _)) if cell.span().is_some() => (self
                .context
                .clock
                .parse_bound(self.context.bytes(span, row)))
            .ok_or(bad),
            Ok(cell) | Err(cell) => Err(cell),
        }
    }

    #[inline(always)]
    pub fn truth(&mut self, argument: usize, row: usize) -> Outcome<bool> {
        truth_of(self.cell(argument, row), row, self.column, self.context)
    }
}

/// Whether a cell is true. `column` is blamed if it is neither that nor false.
#[inline(always)]
pub fn truth_of(
    cell: &Cell,
    row: usize,
    column: &Column,
    context: &mut Context<'_>,
) -> Outcome<bool> {
    match *cell {
        Cell::Truth(truth) => Ok(truth),
        Cell::None | Cell::Bad(..) => Err(*cell),
        _ => {
            let truth = read_truth(context.value(cell, row));
            truth.ok_or_else(|| column.bad(context.printed(cell, row), Wanted::Truth))
        }
    }
}

fn read_truth(value: Value<'_>) -> Option<bool> {
    let is_any = |text: &[u8], words: [&str; 5]| {
        (words.iter()).any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
    };
    match value {
        Value::Number(number) => Some(number != Number::from(0)),
        Value::Text(text) if is_any(text, ["true", "t", "yes", "y", "1"]) => Some(true),
        Value::Text(text) if is_any(text, ["false", "f", "no", "n", "0"]) => Some(false),
        _ => None,
    }
}
