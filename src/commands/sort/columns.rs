//! `--fields`: some of a record's values go through the sort in its place, and come out as a row.

use std::cell::RefCell;
use std::ops::Range;

use crate::commands::field_args::Reading;
use crate::commands::printer::{Form, KeyReader, Printer, RowWriter, Writer, labels, with_writer};
use crate::fields::Field;
use crate::key::Encoder;
use crate::{Output, Result};

use super::entries::Entry;

thread_local! {
    /// A process runs one sort, so this is never another job's.
    static WRITER: RefCell<Option<(Writer, KeyReader)>> = const { RefCell::new(None) };
}

/// The fields that are written.
pub struct Columns {
    fields: Vec<Field>,
    /// Where they are among the selection's.
    indexes: Range<usize>,
    printer: Printer,
}

impl Columns {
    /// For the fields of `reading` from `start` on, which it is readied to write in `form`.
    pub fn new(reading: &mut Reading<'_>, start: usize, form: Form) -> Result<Self> {
        let fields = reading.selection.fields()[start..].to_vec();
        Ok(Self {
            indexes: start..start + fields.len(),
            printer: reading.printer(form, &labels(&fields, &[]))?,
            fields,
        })
    }

    /// Appends the values of `entry`.
    #[inline(always)]
    pub fn encode(&self, entry: Entry<'_>, to: &mut Encoder<'_>) {
        if let Some(row) = entry.row {
            row.encode_key(self.indexes.clone(), to);
        }
    }

    /// Writes the row whose values were `encoded`.
    pub fn write(&self, encoded: &[u8], out: &mut Output) -> Result<()> {
        WRITER.with_borrow_mut(|state| {
            let (writer, reader) =
                state.get_or_insert_with(|| (self.printer.writer(), KeyReader::default()));
            with_writer!(writer, |writer| {
                writer.push_encoded(&self.fields, encoded, reader, out)?;
                writer.end_row(out)
            })
        })
    }
}
