//! Turns chunks of input into the lines that a mapper reads.

use std::sync::Arc;

use crate::fields::{Reader, Tally};
use crate::input::{Chunk, Format, Framer, InputFile, Layout};
use crate::{Input, Result};
use memchr::{memchr, memchr2, memmem};

use super::cut::{Cut, Separator};
use super::pairs::pairs;
use super::shuffle::LineFormat;

const BLOCK_SIZE: usize = 128 << 10;

/// What ends a record.
pub(crate) enum RecordEnd {
    /// LF or CRLF.
    Lines,
    /// Those, or a lone CR.
    HadoopLines,
    /// This string, and CR and LF are data.
    Delimited(Delimiter),
    /// Nothing: the records are those of SequenceFiles, and come as keys and values.
    Pairs,
}

/// What a mapper is shown of a record.
pub(crate) enum View {
    Text,
    /// Its offset as the key, and its text as the value.
    Offset(LineFormat),
    Pair(Cut, LineFormat),
    /// Only the value of that pair.
    Value(Cut),
}

pub(crate) struct Feed {
    pub records: RecordEnd,
    pub view: View,
    /// Records of this size or more, with their end, are left out.
    pub skipped_size: Option<usize>,
}

impl Feed {
    /// Lines as they are, but for the CR of a CRLF.
    pub(crate) const LINES: Self = Self {
        records: RecordEnd::Lines,
        view: View::Text,
        skipped_size: None,
    };

    /// Whether the mapper reads the chunk just as it is.
    pub(crate) fn is_verbatim(&self, chunk: &Chunk<'_>) -> bool {
        let has_no_cr =
            || chunk.file().terminator() != b'\n' || memchr(b'\r', chunk.bytes()).is_none();
        matches!(self.view, View::Text)
            && self.skipped_size.is_none()
            && match self.records {
                // In a binary file a CR is data.
                RecordEnd::Lines => chunk.table().is_some() || has_no_cr(),
                RecordEnd::HadoopLines => has_no_cr(),
                RecordEnd::Delimited(_) | RecordEnd::Pairs => false,
            }
    }

    /// Hands `send` the chunk's lines in blocks, and returns how many records were left out.
    pub(crate) fn rewrite(
        &self,
        chunk: &Chunk<'_>,
        starts_file: bool,
        block: &mut Vec<u8>,
        mut send: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<i64> {
        if matches!(self.records, RecordEnd::Pairs) {
            return self.view.send_pairs(chunk, block, send).map(|()| 0);
        }
        let bytes = chunk.bytes();
        let bytes = &bytes[..bytes.len() - usize::from(!chunk.is_terminated())];
        let (mut start, mut skipped) = (0, 0);
        while start < bytes.len() {
            let (text, size) = self.records.first(&bytes[start..]);
            if self.skipped_size.is_some_and(|limit| size >= limit) {
                skipped += 1;
            } else {
                // A byte-order mark counts in every offset but the first.
                let offset = if starts_file && start == 0 {
                    0
                } else {
                    chunk.offset() + start as u64
                };
                self.view.append(offset, text, block);
            }
            start += size;
            if block.len() >= BLOCK_SIZE || start == bytes.len() {
                send(block)?;
                block.clear();
            }
        }
        Ok(skipped)
    }
}

/// Hands `send` the lines of the records that `reader` selects, in blocks.
pub(crate) fn select(
    reader: &mut Reader,
    chunk: &Chunk<'_>,
    block: &mut Vec<u8>,
    mut send: impl FnMut(&[u8]) -> Result<()>,
) -> Result<Tally> {
    let terminator = chunk.file().terminator();
    let strips_cr = terminator == b'\n' && chunk.table().is_none();
    let tally = reader.read(chunk, |row| {
        let record = row.record();
        let (text, mut start) = (record.text(), 0);
        for end in memchr::memchr_iter(b'\r', text) {
            if strips_cr && text[end..].starts_with(b"\r\n") {
                block.extend_from_slice(&text[start..end]);
                start = end + 1;
            }
        }
        block.extend_from_slice(&text[start..]);
        block.push(terminator);
        if block.len() >= BLOCK_SIZE {
            send(block)?;
            block.clear();
        }
        Ok(())
    })?;
    send(block)?;
    block.clear();
    Ok(tally)
}

impl RecordEnd {
    /// The first record's text, and its size with its end.
    #[inline]
    fn first<'a>(&self, bytes: &'a [u8]) -> (&'a [u8], usize) {
        let end = match self {
            Self::Lines | Self::Pairs => {
                let end = memchr(b'\n', bytes);
                let line = &bytes[..end.unwrap_or(bytes.len())];
                let size = end.map_or(bytes.len(), |at| at + 1);
                return (line.strip_suffix(b"\r").unwrap_or(line), size);
            }
            Self::HadoopLines => memchr2(b'\n', b'\r', bytes)
                .map(|at| (at, 1 + usize::from(bytes[at..].starts_with(b"\r\n")))),
            Self::Delimited(Delimiter(end)) => end.find(bytes).map(|at| (at, end.len())),
        };
        let (text_len, end_len) = end.unwrap_or((bytes.len(), 0));
        (&bytes[..text_len], text_len + end_len)
    }
}

impl View {
    fn send_pairs(
        &self,
        chunk: &Chunk<'_>,
        block: &mut Vec<u8>,
        mut send: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        for (key, value) in pairs(chunk) {
            match self {
                Self::Pair(_, format) => format.append((key, value), block),
                _ => LineFormat::key_only().append((value, &[]), block),
            }
            if block.len() >= BLOCK_SIZE {
                send(block)?;
                block.clear();
            }
        }
        send(block).map(|()| block.clear())
    }

    #[inline]
    fn append(&self, offset: u64, text: &[u8], lines: &mut Vec<u8>) {
        match self {
            Self::Text => LineFormat::key_only().append((text, &[]), lines),
            Self::Value(cut) => LineFormat::key_only().append((cut.apply(text).1, &[]), lines),
            Self::Pair(cut, format) => format.append(cut.apply(text), lines),
            Self::Offset(format) => {
                format.append((itoa::Buffer::new().format(offset).as_bytes(), text), lines);
            }
        }
    }
}

/// Keeps the engine from ending a chunk inside a record.
#[derive(Clone)]
pub(crate) struct Delimiter(pub Separator);

impl Delimiter {
    pub(crate) fn frame(&self, input: Input) -> Input {
        let last_byte = self.0.bytes()[self.0.len() - 1];
        input.terminator(last_byte).format(Arc::new(self.clone()))
    }
}

impl Format for Delimiter {
    fn layout(&self, _: &InputFile, _: &[u8], _: bool) -> Result<Layout> {
        Ok(Layout {
            framer: Some(Arc::new(self.clone())),
            ..Layout::default()
        })
    }
}

impl Framer for Delimiter {
    fn whole_records(&self, bytes: &[u8]) -> usize {
        // Searching backwards would go wrong with a delimiter that overlaps itself.
        let last = memmem::find_iter(bytes, self.0.bytes()).last();
        last.map_or(0, |at| at + self.0.len())
    }

    fn first_record(&self, bytes: &[u8]) -> usize {
        self.0
            .find(bytes)
            .map_or(bytes.len(), |at| at + self.0.len())
    }
}
