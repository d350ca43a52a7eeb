//! Writes Parquet files from the entries of their stored columns.

use std::sync::Arc;

use parquet::column::writer::ColumnWriter;
use parquet::data_type::{ByteArray, Int96};
use parquet::file::properties::WriterPropertiesBuilder;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

/// A value as it is stored.
#[derive(Clone, Debug)]
pub enum Stored {
    Integer(i64),
    Float(f64),
    Bytes(Vec<u8>),
}

/// The repetition level, the definition level, and the value if there is one.
pub type Entry = (i16, i16, Option<Stored>);

/// The entries of an optional column that is in nothing else.
pub fn optional(values: impl IntoIterator<Item = Option<Stored>>) -> Vec<Entry> {
    let entry = |value: Option<Stored>| (0, value.is_some().into(), value);
    values.into_iter().map(entry).collect()
}

/// A file of `fields`, spelled as Parquet's own tools do. Each row group has each stored column.
pub fn write(
    fields: &str,
    groups: &[Vec<Vec<Entry>>],
    settings: WriterPropertiesBuilder,
) -> Vec<u8> {
    let schema = parse_message_type(&format!("message m {{ {fields} }}")).unwrap();
    let settings = Arc::new(settings.build());
    let mut file = SerializedFileWriter::new(Vec::new(), schema.into(), settings).unwrap();
    for columns in groups {
        let mut group = file.next_row_group().unwrap();
        for entries in columns {
            let mut column = group.next_column().unwrap().unwrap();
            write_column(column.untyped(), entries);
            column.close().unwrap();
        }
        group.close().unwrap();
    }
    file.into_inner().unwrap()
}

fn write_column(column: &mut ColumnWriter<'_>, entries: &[Entry]) {
    let (repetitions, definitions): (Vec<_>, Vec<_>) =
        entries.iter().map(|it| (it.0, it.1)).unzip();
    macro_rules! batch {
        ($writer:ident, $variant:ident, $convert:expr) => {{
            let values = entries
                .iter()
                .flat_map(|it| &it.2)
                .map(|value| match value {
                    Stored::$variant(it) => $convert(it.clone()),
                    other => panic!("{other:?} does not fit its column"),
                });
            let values: Vec<_> = values.collect();
            $writer.write_batch(&values, Some(&definitions), Some(&repetitions))
        }};
    }
    let int96 = |bytes: Vec<u8>| {
        let words = bytes.as_chunks().0.iter().map(|&it| u32::from_le_bytes(it));
        Int96::from(words.collect::<Vec<_>>())
    };
    let written = match column {
        ColumnWriter::BoolColumnWriter(it) => batch!(it, Integer, |it| it != 0),
        ColumnWriter::Int32ColumnWriter(it) => batch!(it, Integer, |it| it as i32),
        ColumnWriter::Int64ColumnWriter(it) => batch!(it, Integer, i64::from),
        ColumnWriter::Int96ColumnWriter(it) => batch!(it, Bytes, int96),
        ColumnWriter::FloatColumnWriter(it) => batch!(it, Float, |it| it as f32),
        ColumnWriter::DoubleColumnWriter(it) => batch!(it, Float, f64::from),
        ColumnWriter::ByteArrayColumnWriter(it) => batch!(it, Bytes, ByteArray::from),
        ColumnWriter::FixedLenByteArrayColumnWriter(it) => batch!(it, Bytes, Vec::into),
    };
    written.unwrap();
}
