//! The columns of a job's Parquet files, and what the job has learnt of them so far.

use std::collections::HashMap;
use std::sync::Mutex;

use super::cell::Cell;
use super::types::Seen;
use crate::cancel::lock;
use crate::error::{Error, ErrorKind, Result, excerpt};

/// Past this, keys are taken to be data, as in an object of ids.
const MOST_COLUMNS: usize = 2000;
const LONGEST_LATE_NAME: usize = 256;

/// What the threads that make rows and those that encode them share.
#[derive(Default)]
pub(crate) struct Columns {
    /// How many columns every row has, which are the first.
    pub(super) fixed: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    all: Vec<Column>,
    late: HashMap<String, usize>,
}

#[derive(Clone)]
pub(super) struct Column {
    pub(super) name: String,
    pub(super) seen: Seen,
}

impl Columns {
    /// Adds one that every row has. If it gets no value, it has the type of the `example`.
    pub(crate) fn add(&mut self, name: String, example: Cell<'_>) {
        let seen = Seen::expecting(example);
        lock(&self.state).all.push(Column { name, seen });
        self.fixed += 1;
    }

    /// What the user should be told once the files are written.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let warning = |(_, column): (usize, Column)| {
            let name = excerpt(column.name.as_bytes());
            Some(format!("the column '{name}' {}", column.seen.surprise()?))
        };
        self.in_order().into_iter().filter_map(warning).collect()
    }

    /// The index of a column that only some rows have, which is added if it is new.
    pub(super) fn late(&self, name: &str) -> Result<usize> {
        let State { all, late } = &mut *lock(&self.state);
        if let Some(&index) = late.get(name) {
            return Ok(index);
        }
        if all.len() >= MOST_COLUMNS || name.len() > LONGEST_LATE_NAME {
            let message = format!(
                "cannot add the column '{}': there may be {MOST_COLUMNS}, with names of up to {LONGEST_LATE_NAME} bytes",
                excerpt(name.as_bytes())
            );
            return Err(Error::new(ErrorKind::BadRecord, message)
                .with_hint("name the columns with --fields"));
        }
        late.insert(name.into(), all.len());
        all.push(Column {
            name: name.into(),
            seen: Seen::default(),
        });
        Ok(all.len() - 1)
    }

    /// Adds what was `seen` of each column, from the first.
    pub(super) fn learn(&self, seen: impl Iterator<Item = Seen>) {
        for (column, seen) in lock(&self.state).all.iter_mut().zip(seen) {
            column.seen.merge(seen);
        }
    }

    pub(super) fn seen(&self) -> Vec<Seen> {
        lock(&self.state).all.iter().map(|it| it.seen).collect()
    }

    pub(super) fn count(&self) -> usize {
        lock(&self.state).all.len()
    }

    /// The columns as the files have them, each with its index. Late ones go by name, as the order
    /// in which threads came upon them is chance.
    pub(super) fn in_order(&self) -> Vec<(usize, Column)> {
        let mut all: Vec<_> = lock(&self.state).all.iter().cloned().enumerate().collect();
        all[self.fixed..].sort_by(|a, b| a.1.name.cmp(&b.1.name));
        all
    }
}
