//! What the heads of an input's files show of its fields, before any is mapped.

use crate::fields::{FieldType, Options, Survey};
use crate::input::container::ColumnType;
use crate::{Destination, Engine, Input, Result};

/// Past so many, only the names of numbers and times are added.
const MOST_NAMES: usize = 1000;

#[derive(Default)]
pub struct Glance {
    /// Each name with each type that a file's format gives it.
    pub types: Vec<(String, FieldType)>,
    /// Whether a file has rows and no lines, as Parquet does.
    pub has_schema: bool,
}

impl Glance {
    /// `destination` is that of the job, which passes over its own output.
    pub fn of(
        input: &Input,
        options: &Options,
        engine: &Engine,
        destination: &Destination,
    ) -> Result<Self> {
        Self::of_files(usize::MAX, input, options, engine, destination)
    }

    /// The same of its first `files`.
    pub fn of_files(
        mut files: usize,
        input: &Input,
        options: &Options,
        engine: &Engine,
        destination: &Destination,
    ) -> Result<Self> {
        let mut glance = Self::default();
        input.look(engine, destination.written(), |file, head, is_whole| {
            // What is wrong with a file is said when it is read.
            let survey = Survey::of_file(options, file, head, is_whole);
            // A schema's numbers are marked as JSON's are, but a whole column has them.
            let columns = file.schema().into_iter().flat_map(|it| &it.columns);
            let numbers = columns.filter(|it| it.kind == ColumnType::Number);
            let numbers = numbers.map(|it| (it.name.clone(), FieldType::Number));
            for name in survey.into_iter().flat_map(|it| it.names).chain(numbers) {
                let is_typed = matches!(name.1, FieldType::Number | FieldType::Time);
                if (is_typed || glance.types.len() < MOST_NAMES) && !glance.types.contains(&name) {
                    glance.types.push(name);
                }
            }
            glance.has_schema |= file.schema().is_some();
            files -= 1;
            Ok(files > 0)
        })?;
        // A computed field hides the input's of the same name.
        let computed = options.computed_names();
        glance.types.retain(|it| !computed.contains(&it.0));
        Ok(glance)
    }
}
