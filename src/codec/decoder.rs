//! Turns one format's decoding steps into a [`Read`] that cannot mistake failure for the end.

use std::io::{self, Read};
use std::ops::Range;

use super::source::Compressed;

/// One format's decompressor.
pub(super) trait Decode: Send {
    /// Makes some progress, and says how many bytes it wrote to `out`, which is not empty. That
    /// may be none. `None` is the proper end of the input.
    fn step(&mut self, source: &mut Compressed, out: &mut [u8]) -> io::Result<Option<usize>>;
}

pub(super) struct Reader {
    source: Compressed,
    format: Box<dyn Decode>,
    state: State,
}

enum State {
    Reading,
    Ended,
    /// Every later read fails in the same way.
    Failed(io::ErrorKind, String),
}

impl Reader {
    pub fn new(source: Compressed, format: Box<dyn Decode>) -> Self {
        Self {
            source,
            format,
            state: State::Reading,
        }
    }

    /// Reads on after the end, from other bytes: see [`Compressed::replace`].
    pub fn restart(&mut self, offset: u64, head: &[u8], rest: Box<dyn Read + Send>) {
        self.source.replace(offset, head, rest);
        self.state = State::Reading;
    }
}

impl Read for Reader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            match &self.state {
                State::Failed(kind, message) => return Err(io::Error::new(*kind, message.clone())),
                State::Reading if !out.is_empty() => {}
                State::Reading | State::Ended => return Ok(0),
            }
            match self.format.step(&mut self.source, out) {
                Ok(Some(0)) => {}
                Ok(Some(len)) => return Ok(len),
                Ok(None) => self.state = State::Ended,
                Err(error) => {
                    self.state = State::Failed(error.kind(), error.to_string());
                    return Err(error);
                }
            }
        }
    }
}

/// Decoded bytes that the caller has not yet had room for.
#[derive(Default)]
pub(super) struct Backlog {
    pub bytes: Vec<u8>,
    pub unread: Range<usize>,
}

impl Backlog {
    /// Moves what fits to `out`. `None` if nothing waits.
    pub fn drain(&mut self, out: &mut [u8]) -> Option<usize> {
        let len = self.unread.len().min(out.len());
        out[..len].copy_from_slice(&self.bytes[self.unread.start..][..len]);
        self.unread.start += len;
        (len > 0).then_some(len)
    }

    /// Has `decode` write a block of at most `max_len` bytes: straight to `out` where that has
    /// room, and here otherwise. Returns how many bytes went to `out`.
    pub fn decode_block<E>(
        &mut self,
        out: &mut [u8],
        max_len: usize,
        decode: impl FnOnce(&mut [u8]) -> Result<usize, E>,
    ) -> Result<usize, E> {
        if let Some(room) = out.get_mut(..max_len) {
            return decode(room);
        }
        if self.bytes.len() < max_len {
            // Freed first, and then zeroed by the system: only what is written becomes resident.
            self.bytes = Vec::new();
            self.bytes = vec![0; max_len];
        }
        self.unread = 0..decode(&mut self.bytes[..max_len])?;
        Ok(0)
    }
}
