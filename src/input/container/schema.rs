//! The columns that a container has, and those that a job wants.

use std::sync::Arc;

use super::Spelling;

/// The columns of a container.
#[derive(Debug)]
pub struct Schema {
    /// As `--format` spells it.
    pub(crate) format: &'static str,
    pub(crate) columns: Vec<Column>,
}

impl Schema {
    /// Whether other columns are nested in the one at `index`. They come straight after it.
    pub(crate) fn has_members(&self, index: usize) -> bool {
        let next = self.columns.get(index + 1).filter(|it| it.is_nested);
        let rest = next.and_then(|it| it.name.strip_prefix(&self.columns[index].name));
        rest.is_some_and(|it| it.starts_with('.'))
    }
}

#[derive(Debug)]
pub(crate) struct Column {
    /// With dots, if it is nested.
    pub(crate) name: String,
    pub(crate) kind: ColumnType,
    /// What the format calls its type.
    pub(crate) stored_as: String,
    /// Whether it is a member of another column.
    pub(crate) is_nested: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ColumnType {
    Text,
    Number,
    /// Its values are written as RFC 3339 has them.
    Time,
    /// Booleans, arrays or objects.
    Json,
}

/// What a job reads of a container.
#[derive(Clone, Default)]
pub struct Wanted {
    /// The indexes in the schema of the columns whose values are to be marked, each once.
    pub(crate) columns: Vec<usize>,
    /// Whether a record's text is used. If not, it may be anything.
    pub(crate) whole_rows: bool,
    pub(crate) row_numbers: bool,
    pub(crate) sieve: Option<Arc<dyn Sieve>>,
}

impl Wanted {
    /// Where the schema's column at `index` is among those that are wanted.
    pub(crate) fn position(&self, index: usize) -> Option<usize> {
        self.columns.iter().position(|&it| it == index)
    }
}

/// Tells which pieces have no row that the job wants.
pub(crate) trait Sieve: Send + Sync {
    /// `bounds_of` gives what is known of the schema's column at an index, in one piece.
    fn rules_out(&self, bounds_of: &dyn Fn(usize) -> Option<Bounds>) -> bool;
}

/// What is certain of the values that a column has in one piece.
pub(crate) struct Bounds {
    /// No value is below the first or above the second, as numbers or as bytes. Absent if there is
    /// no value at all.
    pub(crate) ends: Option<([Vec<u8>; 2], Spelling)>,
    /// Whether the values are dates or stamps, which then have that order as times too.
    pub(crate) are_stamps: bool,
    /// Whether a row may have no value.
    pub(crate) may_lack: bool,
}
