//! The columns that a container has, and those that a job wants.

/// The columns of a container.
#[derive(Debug)]
pub struct Schema {
    /// As `--format` spells it.
    pub(crate) format: &'static str,
    pub(crate) columns: Vec<Column>,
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
}

impl Wanted {
    /// Where the schema's column at `index` is among those that are wanted.
    pub(crate) fn position(&self, index: usize) -> Option<usize> {
        self.columns.iter().position(|&it| it == index)
    }
}
