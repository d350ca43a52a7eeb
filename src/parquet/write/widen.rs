//! Reads back a column chunk that was encoded before a later value widened its column's type.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::DataType;
use parquet::errors::Result;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{ColumnDescriptor, ColumnPath};

use super::cell::{Cell, array};
use super::chunk::Chunk;
use super::types::ColumnType;

const ROWS_AT_A_TIME: usize = 4096;

/// The cells that `pages` hold. Text is the widest type, so it is never read back.
pub(super) fn cells_of(
    chunk: &Chunk,
    pages: Vec<u8>,
    rows: usize,
    compression: Compression,
) -> Result<Vec<u8>> {
    let stored = chunk.column_type;
    let column = ColumnDescriptor::new(stored.field("", false)?, 1, 0, ColumnPath::from(""));
    let column = Arc::new(column);
    let metadata = chunk.metadata(Arc::clone(&column), rows, 0, compression)?;
    let pages = SerializedPageReader::new(Arc::new(Bytes::from(pages)), &metadata, rows, None)?;
    match get_column_reader(column, Box::new(pages)) {
        ColumnReader::BoolColumnReader(reader) => read(reader, stored, |&it| it.into()),
        ColumnReader::Int32ColumnReader(reader) => read(reader, stored, |&it| it.into()),
        ColumnReader::Int64ColumnReader(reader) => read(reader, stored, |&it| it.into()),
        ColumnReader::FixedLenByteArrayColumnReader(reader) => read(reader, stored, |it| {
            i128::from_be_bytes(array(&mut it.data()))
        }),
        // Such a chunk is from before the column's first value.
        _ => Ok(Vec::new()),
    }
}

fn read<T: DataType>(
    mut reader: ColumnReaderImpl<T>,
    stored: ColumnType,
    number: impl Fn(&T::T) -> i128,
) -> Result<Vec<u8>> {
    let (mut cells, mut levels, mut values) = (Vec::new(), Vec::new(), Vec::new());
    while reader
        .read_records(ROWS_AT_A_TIME, Some(&mut levels), None, &mut values)?
        .0
        > 0
    {
        let mut values = values.drain(..);
        for level in levels.drain(..) {
            let value = (level > 0).then(|| values.next()).flatten();
            let cell = value.map_or(Cell::None, |it| stored.cell(number(&it)));
            cell.push_to(&mut cells);
        }
    }
    Ok(cells)
}
