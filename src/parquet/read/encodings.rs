//! Decodes the values of a page, each to one word: a number's bits, or where its bytes are.
//!
//! Plain and dictionary pages, which are most, are read in place. The `parquet` crate reads the
//! others; it gives each text a counted reference of its own.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Encoding, Type};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::DataType;
use parquet::errors::Result;
use parquet::schema::types::{self, ColumnDescriptor};

use super::hybrid::{Hybrid, take_varint, too_few_values, word_at};
use super::pages::guarded;
use crate::input::container::damaged;

/// Where the bytes of a value are, as a word.
#[inline(always)]
fn word_of(span: Range<usize>) -> u64 {
    (span.end as u64) << 32 | span.start as u64
}

#[inline(always)]
pub(super) fn span_of(word: u64) -> Range<usize> {
    word as u32 as usize..(word >> 32) as usize
}

/// How plain values lie in a page.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Bit,
    /// Its word has its sign.
    Four,
    Eight,
    Fixed(usize),
    /// Each follows its length.
    Counted,
}

impl Shape {
    pub(super) fn of(column: &ColumnDescriptor) -> Self {
        match column.physical_type() {
            Type::BOOLEAN => Self::Bit,
            Type::INT32 | Type::FLOAT => Self::Four,
            Type::INT64 | Type::DOUBLE => Self::Eight,
            Type::INT96 => Self::Fixed(12),
            Type::FIXED_LEN_BYTE_ARRAY => Self::Fixed(column.type_length().max(0) as usize),
            Type::BYTE_ARRAY => Self::Counted,
        }
    }

    /// The fewest bytes that a value in a dictionary takes.
    pub(super) fn least_len(self) -> usize {
        match self {
            Self::Bit => 1,
            Self::Four | Self::Counted => 4,
            Self::Eight => 8,
            Self::Fixed(len) => len.max(1),
        }
    }

    /// The word of the one value that `bytes` is, as statistics have it.
    pub(super) fn word_of(self, bytes: &[u8]) -> Option<u64> {
        match (self, bytes.len()) {
            (Self::Bit, 1) | (Self::Eight, 8) => Some(word_at(bytes, 0)),
            (Self::Four, 4) => Some(word_at(bytes, 0) as i32 as u64),
            (Self::Fixed(wanted), len) if len == wanted => Some(word_of(0..len)),
            (Self::Counted, len) => Some(word_of(0..len)),
            _ => None,
        }
    }
}

/// The values that a column's later pages name by their indexes.
#[derive(Default)]
pub(super) struct Dictionary {
    words: Vec<u64>,
    bytes: Bytes,
}

impl Dictionary {
    pub(super) fn new(page: Bytes, count: usize, shape: Shape) -> io::Result<Self> {
        let mut dictionary = Self {
            words: vec![0; count],
            bytes: Bytes::new(),
        };
        let (mut values, none) = (Values::plain(page, shape), Self::default());
        dictionary.bytes = values.read(&mut dictionary.words, &none)?;
        Ok(dictionary)
    }
}

/// What is left of one page's values.
pub(super) enum Values {
    /// The next is at this offset.
    Plain(Bytes, Shape, usize),
    Bits(Hybrid),
    Indexes(Hybrid),
    Other(Box<ColumnReader>, Shape),
}

impl Values {
    fn plain(bytes: Bytes, shape: Shape) -> Self {
        match shape {
            Shape::Bit => Self::Bits(Hybrid::packed(bytes, 1)),
            _ => Self::Plain(bytes, shape, 0),
        }
    }

    /// What decoding takes beside the page, if it has `count` values and is `len` bytes long.
    pub(super) fn memory(encoding: Encoding, count: usize, len: usize) -> usize {
        match encoding {
            Encoding::DELTA_LENGTH_BYTE_ARRAY => 4 * count,
            Encoding::DELTA_BYTE_ARRAY => 8 * count + len,
            _ => 0,
        }
    }

    /// The `count` values of `column` that `bytes` has, with no levels.
    pub(super) fn new(
        bytes: Bytes,
        encoding: Encoding,
        count: impl FnOnce() -> io::Result<usize>,
        column: &ColumnDescriptor,
    ) -> io::Result<Self> {
        let shape = Shape::of(column);
        let after = |len: usize| bytes.slice(len.min(bytes.len())..);
        Ok(match encoding {
            Encoding::PLAIN => Self::plain(bytes, shape),
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                let width = bytes.first().copied().unwrap_or(0);
                Self::Indexes(Hybrid::new(after(1), width.into())?)
            }
            Encoding::RLE if shape == Shape::Bit => Self::Bits(Hybrid::new(after(4), 1)?),
            _ => Self::other(bytes, encoding, count()?, column)?,
        })
    }

    fn other(
        bytes: Bytes,
        encoding: Encoding,
        count: usize,
        column: &ColumnDescriptor,
    ) -> io::Result<Self> {
        // The crate makes room for as many lengths as the page says that it has.
        let mut header = &bytes[..];
        let claimed = (0..3).map(|_| take_varint(&mut header)).last().flatten();
        if Self::memory(encoding, 1, 0) > 0 && claimed.is_some_and(|it| it as usize > count) {
            return Err(damaged("a page has more values than it claims"));
        }
        let page = Page::DataPage {
            buf: bytes,
            num_values: count as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let stored = match (column.physical_type(), encoding) {
            // DuckDB's differences between 32-bit integers may have 33 bits.
            (Type::INT32, Encoding::DELTA_BINARY_PACKED) => {
                guarded(|| types::Type::primitive_type_builder("", Type::INT64).build())?.into()
            }
            _ => column.self_type_ptr(),
        };
        let flat = ColumnDescriptor::new(stored, 0, 0, column.path().clone());
        let reader = get_column_reader(Arc::new(flat), Box::new(OnePage(Some(page))));
        Ok(Self::Other(Box::new(reader), Shape::of(column)))
    }

    /// How many to read at once. Each of those that share a start may be as long as its page.
    pub(super) fn most_at_once(encoding: Encoding, usual: usize) -> usize {
        match encoding {
            Encoding::DELTA_BYTE_ARRAY => usual.min(32),
            _ => usual,
        }
    }

    /// Fills `words`, and gives the bytes that they point into.
    pub(super) fn read(&mut self, words: &mut [u64], dictionary: &Dictionary) -> io::Result<Bytes> {
        match self {
            _ if words.is_empty() => Ok(Bytes::new()),
            Self::Plain(bytes, shape, at) => {
                *at = read_plain(bytes, *at, *shape, words).ok_or_else(too_few_values)?;
                Ok(bytes.clone())
            }
            Self::Bits(bits) => bits.read(words, u64::from).map(|()| Bytes::new()),
            Self::Indexes(indexes) => {
                let (entries, mut is_sound) = (&dictionary.words[..], true);
                indexes.read(words, |index| {
                    entries.get(index as usize).copied().unwrap_or_else(|| {
                        is_sound = false;
                        0
                    })
                })?;
                match is_sound {
                    true => Ok(dictionary.bytes.clone()),
                    false => Err(damaged("a page names a value that its dictionary lacks")),
                }
            }
            Self::Other(reader, shape) => read_other(reader, *shape, words),
        }
    }
}

/// Reads from `start`, and says where the next value is.
fn read_plain(bytes: &[u8], start: usize, shape: Shape, words: &mut [u64]) -> Option<usize> {
    let mut at = start;
    match shape {
        Shape::Counted => {
            for word in words {
                let len = u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize;
                *word = word_of(at + 4..at + 4 + len);
                at += 4 + len;
            }
        }
        Shape::Fixed(len) => {
            for word in words {
                *word = word_of(at..at + len);
                at += len;
            }
        }
        Shape::Four => {
            at += 4 * words.len();
            for (word, &value) in words.iter_mut().zip(bytes.get(start..at)?.as_chunks().0) {
                *word = i32::from_le_bytes(value) as u64;
            }
        }
        Shape::Eight | Shape::Bit => {
            at += 8 * words.len();
            for (word, &value) in words.iter_mut().zip(bytes.get(start..at)?.as_chunks().0) {
                *word = u64::from_le_bytes(value);
            }
        }
    }
    (at <= bytes.len()).then_some(at)
}

fn read_other(reader: &mut ColumnReader, shape: Shape, words: &mut [u64]) -> io::Result<Bytes> {
    fn read<T: DataType>(
        reader: &mut ColumnReaderImpl<T>,
        words: &mut [u64],
        mut word_of: impl FnMut(&T::T) -> u64,
    ) -> io::Result<()> {
        let mut values = Vec::with_capacity(words.len());
        guarded(|| reader.read_records(words.len(), None, None, &mut values))?;
        if values.len() < words.len() {
            return Err(too_few_values());
        }
        (words.iter_mut().zip(&values)).for_each(|(word, value)| *word = word_of(value));
        Ok(())
    }
    let mut bytes = Vec::new();
    let mut copy = |value: &[u8]| {
        bytes.extend_from_slice(value);
        word_of(bytes.len() - value.len()..bytes.len())
    };
    match reader {
        ColumnReader::BoolColumnReader(it) => read(it, words, |&it| it.into()),
        ColumnReader::Int32ColumnReader(it) => read(it, words, |&it| it as u64),
        ColumnReader::Int64ColumnReader(it) if shape == Shape::Four => {
            read(it, words, |&it| it as i32 as u64)
        }
        ColumnReader::Int64ColumnReader(it) => read(it, words, |&it| it as u64),
        ColumnReader::FloatColumnReader(it) => read(it, words, |it| it.to_bits().into()),
        ColumnReader::DoubleColumnReader(it) => read(it, words, |it| it.to_bits()),
        ColumnReader::ByteArrayColumnReader(it) => read(it, words, |it| copy(it.data())),
        ColumnReader::FixedLenByteArrayColumnReader(it) => read(it, words, |it| copy(it.data())),
        ColumnReader::Int96ColumnReader(_) => Err(damaged("INT96 has no such encoding")),
    }?;
    Ok(bytes.into())
}

/// A column of one page, for the crate to read.
struct OnePage(Option<Page>);

impl Iterator for OnePage {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageReader for OnePage {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        Ok(self.0.take())
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        Ok(self.0.as_ref().map(|page| PageMetadata {
            num_rows: None,
            num_levels: Some(page.num_values() as usize),
            is_dict: false,
        }))
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.0 = None;
        Ok(())
    }
}
