//! Where a piece puts its rows.

use std::io;

use super::{Mark, Spelling, Table};
use crate::input::{InputFile, Reading};

/// Writes the rows of one chunk.
pub(crate) struct RowWriter<'a> {
    bytes: &'a mut [u8],
    len: usize,
    /// The chunk is full at this length.
    wanted: usize,
    /// It may grow to this length with no more ado.
    room: usize,
    table: &'a mut Table,
    file: &'a InputFile,
    reading: &'a Reading,
    /// Blocks until this thread may hold an oversize chunk. Taken once that is so.
    wait_turn: Option<&'a dyn Fn() -> crate::Result<()>>,
}

impl<'a> RowWriter<'a> {
    /// `bytes` has room for the largest chunk.
    pub(super) fn new(
        bytes: &'a mut [u8],
        wanted: usize,
        table: &'a mut Table,
        (file, reading): (&'a InputFile, &'a Reading),
        wait_turn: Option<&'a dyn Fn() -> crate::Result<()>>,
    ) -> Self {
        Self {
            bytes,
            len: 0,
            wanted,
            room: reading.ordinary_size,
            table,
            file,
            reading,
            wait_turn,
        }
    }

    /// Whether the chunk has waited for its turn, to grow past an ordinary one.
    pub(super) fn is_oversize(&self) -> bool {
        self.wait_turn.is_none()
    }

    /// Whether no more rows should be started.
    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.len >= self.wanted || self.table.rows() == self.table.most_rows
    }

    /// The length of the chunk so far.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Appends to the row that is under way.
    #[inline]
    pub(crate) fn text(&mut self, text: &[u8]) -> io::Result<()> {
        let end = self.len + text.len();
        if end > self.room {
            self.make_room(end)?;
        }
        self.bytes[self.len..end].copy_from_slice(text);
        self.len = end;
        Ok(())
    }

    /// The same for the first `len` of a few `bytes`, which are copied with no call.
    #[inline(always)]
    pub(crate) fn short<const N: usize>(&mut self, bytes: &[u8; N], len: usize) -> io::Result<()> {
        if self.len + N > self.room {
            return self.text(&bytes[..len]);
        }
        self.bytes[self.len..self.len + N].copy_from_slice(bytes);
        self.len += len;
        Ok(())
    }

    /// The same for the first `len` of any `bytes`.
    #[inline(always)]
    pub(crate) fn start_of(&mut self, bytes: &[u8], len: usize) -> io::Result<()> {
        match bytes.first_chunk::<32>() {
            Some(window) if len <= window.len() => self.short(window, len),
            _ => self.text(&bytes[..len]),
        }
    }

    /// Passes over `rows` that a [`Sieve`](super::Sieve) has ruled out, in a chunk with no others.
    pub(crate) fn leave_out(&mut self, rows: u64) {
        self.table.left_out += rows;
    }

    /// Says that the text from `start` on is this row's value of the wanted column at `position`.
    #[inline]
    pub(crate) fn mark(&mut self, position: usize, start: usize, spelling: Spelling) {
        let at = position * self.table.most_rows + self.table.rows();
        self.table.marks[at] = Mark {
            start: start as u32,
            end: self.len as u32,
            spelling,
        };
    }

    #[inline]
    pub(crate) fn end_row(&mut self) {
        self.bytes[self.len] = self.file.terminator();
        self.table.ends.push(self.len as u32);
        self.len += 1;
    }

    #[cold]
    fn make_room(&mut self, len: usize) -> io::Result<()> {
        // Marks are of 32 bits, and rows that are empty still end.
        let largest = (self.reading.largest_chunk().min(u32::MAX as usize)) - self.table.most_rows;
        if len > largest {
            return Err(io::Error::other(self.reading.row_too_long(self.file)));
        }
        if let Some(wait_turn) = self.wait_turn.take() {
            wait_turn().map_err(io::Error::other)?;
        }
        self.room = largest;
        Ok(())
    }
}
