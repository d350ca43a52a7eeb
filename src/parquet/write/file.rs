//! Puts a file together from its spooled row groups, in the schema that all of a job's files have.

use std::io;
use std::sync::Arc;

use parquet::basic::Compression;
use parquet::file::metadata::{
    FileMetaData, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::schema::types::{SchemaDescPtr, SchemaDescriptor, Type};

use super::batch::Stretch;
use super::columns::Columns;
use super::encoder::Encoder;
use super::pages::{Sink, failed};
use super::sizes::WRITE;
use super::spool::{Description, Spooled};
use super::types::ColumnType;
use super::widen::cells_of;
use crate::error::Result;

const MAGIC: &[u8] = b"PAR1";
/// Readers refuse a file with no column, so one with no fields has this.
const ONLY_COLUMN: &str = "line";

/// The columns of a job's files, once all rows are in.
pub(super) struct Schema {
    /// The index of each among a row group's chunks, and its type.
    columns: Vec<(usize, ColumnType)>,
    descriptor: SchemaDescPtr,
    compression: Compression,
}

impl Schema {
    pub(super) fn of(columns: &Columns, is_compressed: bool) -> Result<Self> {
        let (mut types, mut fields) = (Vec::new(), Vec::new());
        for (index, column) in columns.in_order() {
            let column_type = column.seen.column_type();
            types.push((index, column_type));
            fields.push(column_type.field(&column.name, column.seen.is_binary));
        }
        if types.is_empty() {
            types.push((0, ColumnType::Text));
            fields.push(ColumnType::Text.field(ONLY_COLUMN, false));
        }
        let fields = fields
            .into_iter()
            .collect::<Result<_, _>>()
            .map_err(failed)?;
        let root = Type::group_type_builder("schema")
            .with_fields(fields)
            .build();
        Ok(Self {
            columns: types,
            descriptor: Arc::new(SchemaDescriptor::new(Arc::new(root.map_err(failed)?))),
            compression: match is_compressed {
                true => Compression::ZSTD(Default::default()),
                false => Compression::UNCOMPRESSED,
            },
        })
    }
}

/// One file that is being written, from its start to its end.
pub(super) struct FileWriter<'a> {
    schema: &'a Schema,
    out: Gathering<'a>,
    groups: Vec<RowGroupMetaData>,
}

impl<'a> FileWriter<'a> {
    pub(super) fn new(schema: &'a Schema, sink: &'a mut Sink<'a>) -> Self {
        Self {
            schema,
            out: Gathering {
                sink,
                pending: MAGIC.into(),
                sent: 0,
                failure: None,
            },
            groups: Vec::new(),
        }
    }

    /// Copies a row group's chunks. Those that are of a narrower type, or absent, are encoded anew.
    pub(super) fn add(
        &mut self,
        group: &Spooled,
        Description { rows, chunks, .. }: Description,
        encoder: &mut Encoder,
    ) -> Result<()> {
        let (schema, start, out) = (self.schema, self.out.len(), &mut self.out);
        let mut columns = Vec::new();
        for (&(index, wanted), column) in schema.columns.iter().zip(schema.descriptor.columns()) {
            let offset = out.len();
            let widened;
            let chunk = match chunks.get(index) {
                Some((chunk, place)) if chunk.column_type == wanted => {
                    group.read(*place, &mut out.pending)?;
                    chunk
                }
                narrower => {
                    let mut cells = Vec::new();
                    if let Some((chunk, place)) = narrower {
                        group.read(*place, &mut cells)?;
                        cells = cells_of(chunk, cells, rows, schema.compression).map_err(failed)?;
                    }
                    let stretch = Stretch {
                        cells: &cells,
                        rows,
                    };
                    widened = encoder.encode(&[stretch], wanted, &mut |page| out.push(page))?;
                    &widened
                }
            };
            out.push(&[])?;
            let metadata = chunk.metadata(Arc::clone(column), rows, offset, schema.compression);
            columns.push(metadata.map_err(failed)?);
        }
        let metadata = RowGroupMetaData::builder(Arc::clone(&schema.descriptor))
            .set_num_rows(rows as i64)
            .set_file_offset(start as i64)
            .set_total_byte_size(columns.iter().map(|it| it.uncompressed_size()).sum())
            .set_column_metadata(columns);
        self.groups.push(metadata.build().map_err(failed)?);
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<()> {
        let rows = self.groups.iter().map(RowGroupMetaData::num_rows).sum();
        let writer = concat!("kway version ", env!("CARGO_PKG_VERSION"));
        let schema = Arc::clone(&self.schema.descriptor);
        let file = FileMetaData::new(2, rows, Some(writer.into()), None, schema, None);
        let metadata = ParquetMetaData::new(file, self.groups);
        let written = ParquetMetaDataWriter::new(&mut self.out, &metadata).finish();
        self.out
            .failure
            .take()
            .map_or(written.map_err(failed), Err)?;
        self.out.send()
    }
}

/// Gathers small pieces for a sink.
struct Gathering<'a> {
    sink: &'a mut Sink<'a>,
    pending: Vec<u8>,
    sent: u64,
    /// What went wrong under [`io::Write`], which would lose its kind and its hint.
    failure: Option<crate::error::Error>,
}

impl Gathering<'_> {
    fn len(&self) -> u64 {
        self.sent + self.pending.len() as u64
    }

    fn push(&mut self, bytes: &[u8]) -> Result<()> {
        self.pending.extend_from_slice(bytes);
        match self.pending.len() {
            WRITE.. => self.send(),
            _ => Ok(()),
        }
    }

    fn send(&mut self) -> Result<()> {
        (self.sink)(&self.pending)?;
        self.sent = self.len();
        self.pending.clear();
        Ok(())
    }
}

impl io::Write for Gathering<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.failure.is_none() {
            self.failure = self.push(bytes).err();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
