//! `--having`: tests a finished row.

use super::aggregates::count_value;
use super::group::Group;
use crate::Result;
use crate::commands::printer::KeyReader;
use crate::fields::{Field, RowFilter, RowJudge, Value};

/// One thread's means of testing rows.
pub struct Having {
    judges: Vec<RowJudge<'static>>,
    /// The columns that the conditions read.
    columns: Vec<usize>,
    /// For each key, whether it descends, and what holds its value.
    keys: Vec<(bool, KeyReader)>,
    is_words: bool,
    /// Room for a row's values.
    values: Vec<Value<'static>>,
}

impl Having {
    pub fn new(filters: &'static [RowFilter], keys: &[Field], is_words: bool) -> Self {
        let keys = keys
            .iter()
            .map(|it| (it.is_descending(), KeyReader::default()));
        Self {
            judges: filters.iter().map(RowFilter::judge).collect(),
            columns: filters.iter().flat_map(RowFilter::columns).collect(),
            keys: keys.collect(),
            is_words,
            values: Vec::new(),
        }
    }

    /// Whether the row of `key` and `group` meets every condition.
    #[inline(never)]
    pub fn passes(&mut self, mut key: &[u8], group: &mut Group) -> Result<bool> {
        let mut values: Vec<Value<'_>> = std::mem::take(&mut self.values);
        if self.is_words {
            values.push(Value::Text(key));
        }
        let reads_keys = self.columns.iter().any(|&it| it < self.keys.len());
        for (is_descending, reader) in &mut self.keys {
            values.push(match reads_keys {
                true => reader.take_typed(*is_descending, &mut key),
                false => Value::None,
            });
        }
        values.push(count_value(group.rows));
        for aggregate in &mut group.aggregates {
            values.push(match self.columns.contains(&values.len()) {
                true => aggregate.value(group.rows),
                false => Value::None,
            });
        }
        let mut passes = true;
        for judge in &mut self.judges {
            passes = passes && judge.passes(|column| values[column])?;
        }
        // Collecting an emptied vector keeps its allocation.
        values.clear();
        self.values = values.into_iter().map(|_| Value::None).collect();
        Ok(passes)
    }
}
