//! The operations whose first arguments decide for which records the others are needed.
//!
//! So `case when qty > 0 then total / qty end` never looks at a `total` that it does not use. As in
//! a condition, a bad value spoils `and` and `or` only where it could change the result.

use super::call::truth_of;
use crate::fields::cell::{Cell, Cells};
use crate::fields::column::Column;
use crate::fields::context::Context;
use crate::fields::scan::bits;
use crate::fields::spec::FieldType;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Chooser {
    And,
    Or,
    /// Conditions and their results by turns, and last the result for all other records.
    Case,
    Coalesce,
    /// The one argument, with NULL for a bad value.
    Try,
}

impl Chooser {
    /// Whether the argument at `position`, of `count`, may become the result.
    fn is_result(self, position: usize, count: usize) -> bool {
        match self {
            Self::And | Self::Or => false,
            Self::Case => position % 2 == 1 || position + 1 == count,
            Self::Coalesce | Self::Try => true,
        }
    }

    /// The types of the arguments that may become the result. NULL has none.
    fn results(
        self,
        arguments: impl ExactSizeIterator<Item = Option<FieldType>>,
    ) -> impl Iterator<Item = FieldType> {
        let count = arguments.len();
        (arguments.enumerate()).filter_map(move |(at, it)| it.filter(|_| self.is_result(at, count)))
    }

    /// The type of its values, given those of its arguments.
    pub fn kind(self, arguments: &[Option<FieldType>]) -> FieldType {
        common_kind(self.results(arguments.iter().copied()))
    }
}

/// The type of a column with values of all these types.
pub fn common_kind(kinds: impl Iterator<Item = FieldType>) -> FieldType {
    use FieldType::{AsMarked, Duration, Number, Size};
    let common = kinds.reduce(|a, b| match (a, b) {
        _ if a == b => a,
        (Number, unit @ (Duration | Size)) | (unit @ (Duration | Size), Number) => unit,
        _ => AsMarked,
    });
    common.unwrap_or(AsMarked)
}

/// One such operation on one batch. It is given its arguments in order.
pub struct Choice {
    chooser: Chooser,
    count: usize,
    /// If some results are numbers or times, text that reads as one is one too. Otherwise `0` and
    /// `'0'` would be two groups.
    preferred: Option<FieldType>,
    /// The records whose result is not known yet.
    open: u64,
    /// Those that met the last condition of a `case`.
    met: u64,
    /// Those of the open ones that have met NULL or a bad value, which is in their cell.
    doubtful: u64,
    bad: u64,
}

impl Choice {
    pub fn new(
        chooser: Chooser,
        kinds: impl ExactSizeIterator<Item = Option<FieldType>>,
        rows: u64,
    ) -> Self {
        let count = kinds.len();
        let preferred = chooser.results(kinds).find_map(|kind| match kind {
            FieldType::Number | FieldType::Duration | FieldType::Size => Some(FieldType::Number),
            FieldType::Time => Some(kind),
            _ => None,
        });
        Self {
            chooser,
            count,
            preferred,
            open: rows,
            met: 0,
            doubtful: 0,
            bad: 0,
        }
    }

    /// The records for which the next argument, at `position`, is needed.
    pub fn wanted(&self, position: usize) -> u64 {
        match self.chooser {
            Chooser::Case if position % 2 == 1 => self.met,
            _ => self.open,
        }
    }

    /// Takes the cells of that argument.
    pub fn take(
        &mut self,
        (position, from): (usize, &Cells),
        (column, cells): (&Column, &mut Cells),
        context: &mut Context<'_>,
    ) {
        let rows = self.wanted(position);
        if self.chooser.is_result(position, self.count) {
            return self.take_results(rows, from, (column, cells), context);
        }
        let (mut true_rows, mut unknown, mut bad) = (0, 0, 0);
        for row in bits(rows) {
            match truth_of(&from[row], row, column, context) {
                Ok(truth) => true_rows |= u64::from(truth) << row,
                Err(cell) => {
                    unknown |= 1 << row;
                    bad |= u64::from(cell.is_bad()) << row;
                    if self.bad >> row & 1 == 0 {
                        cells[row] = cell;
                    }
                }
            }
        }
        self.bad |= bad;
        if self.chooser == Chooser::Case {
            (self.met, self.open) = (true_rows, self.open & !(true_rows | bad));
            return;
        }
        let deciding = self.chooser == Chooser::Or;
        let decided = if deciding {
            true_rows
        } else {
            rows & !(true_rows | unknown)
        };
        self.doubtful |= unknown;
        self.bad &= !decided;
        self.open &= !decided;
        let is_last = position + 1 == self.count;
        let others = if is_last {
            self.open & !self.doubtful
        } else {
            0
        };
        for row in bits(decided | others) {
            cells[row] = Cell::Truth((decided >> row & 1 == 1) == deciding);
        }
    }

    fn take_results(
        &mut self,
        rows: u64,
        from: &Cells,
        (column, cells): (&Column, &mut Cells),
        context: &mut Context<'_>,
    ) {
        let preferred = self.preferred.map(|kind| Column::plain(column.index, kind));
        let mut null = 0;
        for row in bits(rows) {
            let cell = &mut cells[row];
            *cell = from[row];
            match (&*cell, &preferred) {
                (Cell::Bad(..), _) if self.chooser == Chooser::Try => *cell = Cell::None,
                (Cell::Bad(..), _) => self.bad |= 1 << row,
                (Cell::Text(..) | Cell::OtherText(_), Some(preferred)) => {
                    preferred.cast(cell, row, context);
                    if cell.is_bad() {
                        *cell = from[row];
                    }
                }
                _ => {}
            }
            null |= u64::from(matches!(cell, Cell::None)) << row;
        }
        if self.chooser == Chooser::Coalesce {
            self.open = null;
        }
    }

    /// A bit for each bad cell, once all the arguments are taken.
    pub fn bad(&self) -> u64 {
        self.bad
    }
}
