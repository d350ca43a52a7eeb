//! A file's bytes from some offset on, read through a buffer.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::ops::Range;
use std::sync::Arc;

use memchr::memmem;

use crate::codec::StreamDecoder;
use crate::input::container::damaged;
use crate::memory::KIB;
use crate::store::File;

pub(super) const BUFFER: usize = 128 * KIB;

/// The part of a file that is yet to be read.
struct Unread {
    file: Arc<File>,
    range: Range<u64>,
}

impl Read for Unread {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.range.end.saturating_sub(self.range.start);
        let len = left.min(buffer.len() as u64) as usize;
        if len > 0 {
            let read = self.file.read_at(&mut buffer[..len], self.range.start);
            read.map_err(io::Error::other)?;
            self.range.start += len as u64;
        }
        Ok(len)
    }
}

/// Going past its end is an `UnexpectedEof`.
pub(super) struct Stored(BufReader<Unread>);

impl Stored {
    pub(super) fn new(file: &Arc<File>, range: Range<u64>) -> Self {
        let file = Arc::clone(file);
        Self(BufReader::with_capacity(BUFFER, Unread { file, range }))
    }

    #[inline]
    pub(super) fn offset(&self) -> u64 {
        self.0.get_ref().range.start - self.0.buffer().len() as u64
    }

    #[inline]
    pub(super) fn left(&self) -> u64 {
        self.0.get_ref().range.end.saturating_sub(self.offset())
    }

    /// Fails unless `len` more bytes are there.
    #[inline]
    pub(super) fn expect(&self, len: usize) -> io::Result<()> {
        match len as u64 <= self.left() {
            true => Ok(()),
            false => Err(ErrorKind::UnexpectedEof.into()),
        }
    }

    #[inline]
    pub(super) fn skip(&mut self, len: usize) -> io::Result<()> {
        self.expect(len)?;
        let buffered = len.min(self.0.buffer().len());
        self.0.consume(buffered);
        self.0.get_mut().range.start += (len - buffered) as u64;
        Ok(())
    }

    /// Moves to the first `sync` mark that starts before `end`, or to the end of the file.
    pub(super) fn seek_sync(&mut self, sync: &[u8], end: u64) -> io::Result<()> {
        let finder = memmem::Finder::new(sync);
        while self.offset() < end && self.left() >= sync.len() as u64 {
            let bytes = self.0.fill_buf()?;
            let (found, len) = (finder.find(bytes), bytes.len());
            if let Some(at) = found {
                return self.skip(at);
            }
            // A mark may lie across two reads.
            self.skip(len)?;
            self.0.get_mut().range.start -= sync.len() as u64 - 1;
        }
        self.skip(self.left() as usize)
    }

    /// Has `decoder` read the next `len` bytes, and moves past them.
    pub(super) fn hand_over(&mut self, len: usize, decoder: &mut StreamDecoder) -> io::Result<()> {
        self.expect(len)?;
        self.0.fill_buf()?;
        let (offset, buffered) = (self.offset(), self.0.buffer());
        match buffered.get(..len) {
            Some(whole) => decoder.start(offset, whole, Box::new(io::empty())),
            None => {
                let rest = Unread {
                    file: Arc::clone(&self.0.get_ref().file),
                    range: offset + buffered.len() as u64..offset + len as u64,
                };
                decoder.start(offset, buffered, Box::new(rest));
            }
        }
        self.skip(len)
    }

    /// Words the damage that was found in the `part` that starts at `offset`.
    #[cold]
    pub(super) fn locate(&self, cause: io::Error, part: &str, offset: u64) -> io::Error {
        let (len, place) = (
            self.0.get_ref().range.end,
            format!("in the {part} at byte {offset}"),
        );
        match cause.kind() {
            ErrorKind::UnexpectedEof => damaged(format!(
                "the SequenceFile is cut short at byte {len}, {place}"
            )),
            ErrorKind::InvalidData => {
                damaged(format!("the SequenceFile is damaged {place}: {cause}"))
            }
            _ => cause,
        }
    }
}

impl Read for Stored {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }

    #[inline]
    fn read_exact(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        self.0.read_exact(buffer)
    }
}

impl BufRead for Stored {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.0.fill_buf()
    }

    #[inline]
    fn consume(&mut self, len: usize) {
        self.0.consume(len);
    }
}
