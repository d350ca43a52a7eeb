//! The pages of one column of a row group, each of which is known to fit before it is read.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::column::page::{Page, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::buffers::Buffers;
use super::hybrid::take_varint;
use crate::cancel::lock;
use crate::codec::Shortage;
use crate::input::container::damaged;
use crate::memory::KIB;
use crate::store::File;

/// So much is read for a page's header, in the hope of small pages after it.
const LOOKAHEAD: usize = 4 * KIB;

/// Calls the `parquet` crate, whose panics are damage as its errors are.
pub(super) fn guarded<T>(call: impl FnOnce() -> Result<T>) -> io::Result<T> {
    let result = catch_unwind(AssertUnwindSafe(call));
    result.map_or_else(
        |_| Err(damaged("it cannot be decoded")),
        |result| {
            result.map_err(|error| match error {
                ParquetError::External(cause) => match cause.downcast::<Unread>() {
                    Ok(unread) => unread.0,
                    Err(cause) => damaged(cause.to_string()),
                },
                ParquetError::General(reason)
                | ParquetError::NYI(reason)
                | ParquetError::EOF(reason) => damaged(reason),
                other => damaged(other.to_string()),
            })
        },
    )
}

/// An error that is not the fault of the file's bytes, on its way through the crate.
#[derive(Debug)]
struct Unread(io::Error);

impl std::fmt::Display for Unread {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Unread {}

fn unread(cause: io::Error) -> ParquetError {
    ParquetError::External(Box::new(Unread(cause)))
}

/// The memory that the columns of one row group share.
pub(super) struct Allowance {
    limit: usize,
    held: AtomicUsize,
}

impl Allowance {
    pub(super) fn new(limit: usize) -> Arc<Self> {
        let held = 0.into();
        Arc::new(Self { limit, held })
    }

    /// Fails unless so many more `bytes` fit.
    pub(super) fn check(&self, bytes: usize) -> io::Result<()> {
        match self.held.load(Relaxed).saturating_add(bytes) {
            needed if needed > self.limit => Err(Shortage::error("Parquet", needed)),
            _ => Ok(()),
        }
    }

    pub(super) fn hold(&self, bytes: usize) -> io::Result<()> {
        self.check(bytes)?;
        self.held.fetch_add(bytes, Relaxed);
        Ok(())
    }

    pub(super) fn release(&self, bytes: usize) {
        self.held.fetch_sub(bytes, Relaxed);
    }
}

/// What a page's header says of it.
#[derive(Clone, Copy, Default)]
pub(super) struct PageSize {
    pub(super) is_dictionary: bool,
    pub(super) decoded: usize,
    /// What is held beside that for a moment.
    pub(super) compressed: usize,
}

impl PageSize {
    /// The crate keeps headers to itself, but each starts with these three numbers.
    fn of(mut header: &[u8]) -> Option<Self> {
        let mut next = || {
            header = header.strip_prefix(b"\x15")?;
            Some((take_varint(&mut header)? >> 1) as usize)
        };
        Some(Self {
            is_dictionary: next()? == 2,
            decoded: next()?,
            compressed: next()?,
        })
    }
}

pub(super) struct Pages {
    reader: SerializedPageReader<Source>,
    source: Arc<Source>,
    /// Absent if there is none, or if the crate does it.
    decompress: Option<Decompress>,
}

/// Fills its second argument from its first, and says how far.
type Decompress = fn(&[u8], &mut [u8]) -> Option<usize>;

/// The quick codecs write into kept buffers, which the crate cannot.
fn decompress_of(codec: Compression) -> Option<Decompress> {
    Some(match codec {
        Compression::SNAPPY => |from, to| snap::raw::Decoder::new().decompress(from, to).ok(),
        Compression::ZSTD(_) => |from, to| zstd::zstd_safe::decompress(to, from).ok(),
        Compression::LZ4_RAW => |from, to| lz4_flex::block::decompress_into(from, to).ok(),
        _ => return None,
    })
}

impl Pages {
    /// The pages of `chunk` are in `range`.
    pub(super) fn open(
        (file, buffers): (&Arc<File>, &Buffers),
        chunk: &ColumnChunkMetaData,
        range: Range<u64>,
        allowance: &Arc<Allowance>,
    ) -> io::Result<Self> {
        let source = Arc::new(Source {
            bytes: Arc::new(Stored {
                file: Arc::clone(file),
                end: range.end,
                state: Mutex::default(),
            }),
            allowance: Arc::clone(allowance),
            buffers: buffers.clone(),
            is_compressed: chunk.compression() != Compression::UNCOMPRESSED,
        });
        let decompress = decompress_of(chunk.compression());
        let reader = guarded(|| {
            let shown = ColumnChunkMetaData::builder(chunk.column_descr_ptr())
                .set_compression(
                    decompress.map_or(chunk.compression(), |_| Compression::UNCOMPRESSED),
                )
                .set_data_page_offset(range.start as i64)
                .set_total_compressed_size(chunk.compressed_size());
            SerializedPageReader::new(Arc::clone(&source), &shown.build()?, 0, None)
        })?;
        Ok(Self {
            reader,
            source,
            decompress,
        })
    }

    /// The caller holds the page's bytes against the allowance.
    pub(super) fn next(&mut self) -> io::Result<Option<Page>> {
        let page = guarded(|| self.reader.get_next_page());
        let mut page = page.map_err(|cause| self.source.bytes.failure().unwrap_or(cause))?;
        let (bytes, levels_len, decompress) = match (&mut page, self.decompress) {
            (Some(Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. }), Some(it)) => {
                (buf, 0, it)
            }
            (
                Some(Page::DataPageV2 {
                    buf,
                    def_levels_byte_len,
                    rep_levels_byte_len,
                    is_compressed: true,
                    ..
                }),
                Some(it),
            ) => (
                buf,
                *def_levels_byte_len as usize + *rep_levels_byte_len as usize,
                it,
            ),
            _ => return Ok(page),
        };
        let len = lock(&self.source.bytes.state).size.decoded;
        let decoded = self.source.buffers.filled(len, |to| {
            let parts =
                (bytes.split_at_checked(levels_len)).zip(to.split_at_mut_checked(levels_len));
            let ((levels, values), (first, rest)) = parts.ok_or(())?;
            first.copy_from_slice(levels);
            (rest.is_empty() || decompress(values, rest) == Some(rest.len()))
                .then_some(())
                .ok_or(())
        });
        *bytes = decoded.map_err(|()| damaged("a page cannot be decompressed"))?;
        Ok(page)
    }

    /// Passes over a page, and reads only its header.
    pub(super) fn next_size(&mut self) -> io::Result<Option<PageSize>> {
        if guarded(|| self.reader.peek_next_page())?.is_none() {
            return Ok(None);
        }
        guarded(|| self.reader.skip_next_page())?;
        Ok(Some(lock(&self.source.bytes.state).size))
    }
}

/// A column's bytes as the crate asks for them.
struct Source {
    bytes: Arc<Stored>,
    allowance: Arc<Allowance>,
    buffers: Buffers,
    is_compressed: bool,
}

impl Length for Source {
    fn len(&self) -> u64 {
        self.bytes.end
    }
}

impl ChunkReader for Source {
    type T = BufReader<Header>;

    /// It is called for each page's header.
    fn get_read(&self, offset: u64) -> Result<Self::T> {
        let bytes = Arc::clone(&self.bytes);
        let mut header = BufReader::with_capacity(256, Header { bytes, offset });
        let Some(mut size) = PageSize::of(header.fill_buf()?) else {
            let reason = format!("no page starts at byte {offset}");
            return Err(ParquetError::General(reason));
        };
        if !self.is_compressed {
            size.decoded = std::mem::take(&mut size.compressed);
        }
        lock(&self.bytes.state).size = size;
        Ok(header)
    }

    fn get_bytes(&self, offset: u64, len: usize) -> Result<Bytes> {
        let size = lock(&self.bytes.state).size;
        (self.allowance.check(size.decoded + size.compressed)).map_err(unread)?;
        (self.buffers.filled(len, |to| self.bytes.read(to, offset))).map_err(unread)
    }
}

/// Reads each byte of a column once, so that a remote file is read from start to end.
struct Stored {
    file: Arc<File>,
    end: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The last bytes that were read for a header, and where they start.
    ahead: Vec<u8>,
    offset: u64,
    size: PageSize,
    /// Why a header could not be read, which the crate does not pass on.
    failure: Option<io::Error>,
}

impl State {
    fn known_from(&self, offset: u64) -> &[u8] {
        let skipped = offset.checked_sub(self.offset);
        let known = skipped.and_then(|it| self.ahead.get(usize::try_from(it).ok()?..));
        known.unwrap_or_default()
    }
}

impl Stored {
    fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let state = lock(&self.state);
        let known = state.known_from(offset);
        let (first, rest) = buffer.split_at_mut(known.len().min(buffer.len()));
        first.copy_from_slice(&known[..first.len()]);
        match rest {
            [] => Ok(()),
            _ => self.file.bare().read_at(rest, offset + first.len() as u64),
        }
    }

    fn failure(&self) -> Option<io::Error> {
        lock(&self.state).failure.take()
    }
}

/// Reads on from the start of a page.
struct Header {
    bytes: Arc<Stored>,
    offset: u64,
}

impl Read for Header {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (stored, offset) = (&self.bytes, self.offset);
        let left = stored.end.saturating_sub(offset).min(LOOKAHEAD as u64) as usize;
        let len = left.min(buffer.len());
        if lock(&stored.state).known_from(offset).len() < len {
            let mut ahead = vec![0; left];
            let read = stored.read(&mut ahead, offset);
            let mut state = lock(&stored.state);
            if let Err(cause) = read {
                return Err(state.failure.insert(cause).kind().into());
            }
            (state.ahead, state.offset) = (ahead, offset);
        }
        stored.read(&mut buffer[..len], offset)?;
        self.offset += len as u64;
        Ok(len)
    }
}
