//! What the first files of an input show of its fields, before any is mapped.

use crate::fields::{FieldType, Options, Survey};
use crate::{Destination, Engine, Input, Result};

/// A key is of one type in all the files, so the first few settle it.
const MOST_FILES: usize = 100;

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
        let (mut glance, mut files) = (Self::default(), 0);
        input.look(engine, destination.written(), |file, head, is_whole| {
            // What is wrong with a file is said when it is read.
            let survey = Survey::of_file(options, file, head, is_whole);
            for name in survey.into_iter().flat_map(|it| it.names) {
                if !glance.types.contains(&name) {
                    glance.types.push(name);
                }
            }
            glance.has_schema |= file.schema().is_some();
            files += 1;
            Ok(files < MOST_FILES)
        })?;
        // A computed field hides the input's of the same name.
        let computed = options.computed_names();
        glance.types.retain(|it| !computed.contains(&it.0));
        Ok(glance)
    }
}
