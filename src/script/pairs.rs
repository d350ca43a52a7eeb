//! The records of SequenceFiles as keys and values, either of which may hold tabs and line ends.

use std::sync::Arc;

use crate::input::container::{Schema, Wanted};
use crate::input::{Chunk, Format, InputFile, Layout};
use crate::{Error, ErrorKind, Result};

/// The format of an input whose chunks [`pairs`] is given.
pub(super) struct Pairs;

impl Format for Pairs {
    fn layout(&self, file: &InputFile, head: &[u8], _: bool) -> Result<Layout> {
        match file.container() {
            Some("sequence") => Ok(Layout::default()),
            None if head.is_empty() => Ok(Layout::default()),
            _ => {
                let error = Error::new(ErrorKind::BadRecord, "it is not a SequenceFile");
                Err(error
                    .at(file)
                    .with_hint("to read text, leave out -inputformat"))
            }
        }
    }

    fn wanted(&self, _: &Arc<Schema>) -> Option<Wanted> {
        Some(Wanted {
            columns: vec![0],
            whole_rows: true,
            ..Wanted::default()
        })
    }
}

pub(super) fn pairs<'a>(chunk: &'a Chunk<'_>) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
    let keys = chunk.table().and_then(|table| table.marks_of(0));
    let records = chunk.records().zip(keys.unwrap_or_default());
    records.map(|(record, key)| {
        let (key, rest) = record.raw().split_at((key.end - key.start) as usize);
        (key, &rest[1..])
    })
}
