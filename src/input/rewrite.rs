//! Files whose records are not simply their lines: JSON documents, container logs that cut long
//! lines into pieces, tables whose header changes.
//!
//! A [`Rewriter`] sees such a file from start to end and writes each record as one line, so all
//! that follows reads plain lines. A chunk's offsets are those of the rewritten bytes; its
//! [`Origin`] leads back to the lines of the file.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use super::InputFile;
use super::buffer::{ChunkBuffer, Filled, Reading};
use crate::error::{Error, ErrorKind, Result};
use crate::memory::{KIB, Size};

/// A rewriter is given about this much at a time, which stays in the cache while it is copied.
const STEP: usize = 64 * KIB;
/// A chunk ends early with this many marks, which bounds their memory.
const MAX_MARKS: usize = 4096;

/// Makes a file's rewriter, given how many lines come before its first byte.
pub type NewRewriter = Arc<dyn Fn(u64) -> Box<dyn Rewriter> + Send + Sync>;

/// Counts the lines of `padded[..len]` if none of them could need rewriting by itself. A block of
/// other bytes follows them.
pub type Untouched = fn(padded: &[u8], len: usize) -> Option<u64>;

/// Turns the bytes of one file into records of one line each.
pub trait Rewriter: Send {
    /// The most that [`rewrite`](Self::rewrite) writes, given `input_len` bytes.
    fn room_for(&self, input_len: usize) -> usize;

    /// How many lines come before the record that is under way.
    fn lines_before_open(&self) -> u64;

    /// Writes what it can, and returns how much of `input` it is done with; it is given the rest
    /// again, with more. It stops between two records once `out` is full, and otherwise takes all
    /// of an input that `is_last`. It need not end a record in the call that started it.
    fn rewrite(
        &mut self,
        input: &[u8],
        is_last: bool,
        out: &mut LineWriter<'_>,
    ) -> Result<usize, Damage>;

    /// A rewriter that leaves most lines as they are, and always takes whole lines, has a test for
    /// them. All threads can then read its file at once.
    fn untouched(&self) -> Option<Untouched> {
        None
    }

    /// Counts `lines` that passed that test, and says how many came before, unless a record that is
    /// under way needs to see them.
    fn pass_over(&mut self, _lines: u64) -> Option<u64> {
        None
    }
}

/// Why no more records can be found. It is treated as a damaged compressed file is.
pub struct Damage {
    pub(crate) error: Error,
    /// How many lines come before the fault, if it has a place.
    pub(crate) lines_before: Option<u64>,
}

impl Damage {
    fn in_file(self, file: &InputFile) -> Error {
        match self.lines_before {
            Some(lines) => self.error.at(format_args!("{file}:{}", lines + 1)),
            None => self.error.at(file),
        }
    }
}

/// Where a rewriter puts its lines.
pub struct LineWriter<'a> {
    room: &'a mut [u8],
    len: usize,
    /// The chunk is full at this length.
    wanted: usize,
    marks: Vec<Mark>,
    header: Option<Vec<u8>>,
    is_stopped: bool,
}

/// An offset in a chunk, and how many of the file's lines came before what is there.
type Mark = (usize, u64);

impl<'a> LineWriter<'a> {
    fn new(room: &'a mut [u8], wanted: usize) -> Self {
        Self {
            room,
            len: 0,
            wanted,
            marks: Vec::new(),
            header: None,
            is_stopped: false,
        }
    }

    /// Appends records, each ending with a newline, or a part of one.
    #[inline]
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.room[self.len..self.len + bytes.len()].copy_from_slice(bytes);
        self.len += bytes.len();
    }

    /// Says that the next record follows so many lines of the file, and that those up to the next
    /// mark are on the lines after it. Each call of `rewrite` marks the first record that it starts.
    #[inline]
    pub(crate) fn mark(&mut self, lines_before: u64) {
        self.marks.push((self.len, lines_before));
    }

    /// Marks and appends lines that are records as they stand. The file's last may lack its newline.
    #[inline]
    pub(crate) fn copy_lines(&mut self, lines: &[u8], lines_before: u64) {
        if let Some(&last) = lines.last() {
            self.mark(lines_before);
            self.push(lines);
            if last != b'\n' {
                self.push(b"\n");
            }
        }
    }

    /// Ends the chunk. The format is shown `header` as a file's head, for the next chunks' context.
    pub(crate) fn change_header(&mut self, header: Vec<u8>) {
        self.header = Some(header);
    }

    /// Ends the file here, as far as this job goes.
    pub(crate) fn stop(&mut self) {
        self.is_stopped = true;
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.len >= self.wanted || self.marks.len() >= MAX_MARKS || self.header.is_some()
    }
}

/// The lines that `rewriter` makes of a file's head, as far as one chunk would go and the head is
/// sound. The last may be cut short.
pub(crate) fn rewrite_head(rewriter: &mut (dyn Rewriter + 'static), head: &[u8]) -> Vec<u8> {
    // Damage is reported when the file is read.
    rewriter.rewrite_sample(head, false).0
}

impl dyn Rewriter {
    /// The same, and how much of the sample went into them or what is wrong with it.
    pub(crate) fn rewrite_sample(
        &mut self,
        sample: &[u8],
        is_whole: bool,
    ) -> (Vec<u8>, Result<usize>) {
        let mut lines = vec![0; self.room_for(sample.len())];
        let mut out = LineWriter::new(&mut lines, usize::MAX);
        let outcome = self.rewrite(sample, is_whole, &mut out);
        let len = out.len;
        lines.truncate(len);
        (lines, outcome.map_err(|damage| damage.error))
    }
}

/// What a rewritten chunk knows of its file.
pub(super) struct Origin {
    marks: Vec<Mark>,
    /// Takes the place of the layout's, once the header has changed.
    pub(super) context: Option<Arc<dyn Any + Send + Sync>>,
}

impl Origin {
    /// The last mark at or before the record at `start`.
    pub(super) fn mark_before(&self, start: usize) -> Mark {
        let after = self.marks.partition_point(|mark| mark.0 <= start);
        self.marks[..after].last().copied().unwrap_or_default()
    }
}

/// A file that is being rewritten.
pub(super) struct Rewriting {
    rewriter: Box<dyn Rewriter>,
    input: Lookahead,
    /// Of the next chunk, in rewritten bytes.
    offset: u64,
    context: Option<Arc<dyn Any + Send + Sync>>,
}

impl Rewriting {
    /// `head` is what has been read of the file's records.
    pub(super) fn new(rewriter: Box<dyn Rewriter>, head: Vec<u8>, is_whole_file: bool) -> Self {
        let input = Lookahead {
            start: 0,
            end: head.len(),
            seen: 0,
            bytes: head,
            at_end: is_whole_file,
        };
        Self {
            rewriter,
            input,
            offset: 0,
            context: None,
        }
    }

    /// Writes about `chunk_size` bytes of whole records, and says how many of the file's bytes
    /// went into them. `read` fills its buffer unless a pipe pauses, and gives 0 at the end.
    pub(super) fn fill(
        &mut self,
        buffer: &mut ChunkBuffer<'_>,
        file: &InputFile,
        chunk_size: usize,
        mut read: impl FnMut(&mut [u8]) -> Result<usize>,
    ) -> Result<(Filled, u64)> {
        let step = STEP.min(chunk_size);
        let (mut len, mut marks, mut shown, mut taken) = (0, Vec::new(), step, 0);
        let (header, is_last) = loop {
            let room = len + self.rewriter.room_for(shown);
            let mut out = LineWriter {
                len,
                marks,
                ..LineWriter::new(self.room(room, buffer, file)?, chunk_size)
            };
            let (input, is_last) = self.input.peek(shown, &mut read)?;
            let done = match self.rewriter.rewrite(input, is_last, &mut out) {
                Ok(done) => done,
                Err(damage) => {
                    file.tolerate(damage.in_file(file))?;
                    let last_end = memchr::memrchr(b'\n', &out.room[..out.len]);
                    (len, marks) = (last_end.map_or(0, |end| end + 1), out.marks);
                    break (None, true);
                }
            };
            let is_last = is_last && done == input.len() || out.is_stopped;
            let has_paused = input.len() < shown && out.len > 0;
            let is_stuck = done == 0 && input.len() == shown;
            self.input.start += done;
            taken += done as u64;
            let is_between_records = matches!(out.room[..out.len].last(), None | Some(b'\n'));
            let is_full = (out.is_full() || has_paused) && is_between_records;
            (len, marks) = (out.len, out.marks);
            if is_last || is_full {
                break (out.header, is_last);
            }
            // Growing by a fraction keeps the rescans of a long line linear.
            shown = match is_stuck {
                true => shown + shown / 8 + step,
                false if done == 0 => shown,
                false => step,
            };
        };
        let filled = self.chunk(0..len, marks, is_last, buffer, file)?;
        if let (Some(header), Some(format)) = (header, &file.input.format) {
            self.context = format.layout(file, &header, true)?.context;
        }
        Ok((filled, taken))
    }

    pub(super) fn untouched(&self) -> Option<Untouched> {
        self.rewriter.untouched()
    }

    /// Puts the records of the next `slice` in its place. `untouched` counts its lines, if they
    /// passed the rewriter's test.
    pub(super) fn fill_from_slice(
        &mut self,
        slice: Filled,
        untouched: Option<u64>,
        buffer: &mut ChunkBuffer<'_>,
        file: &InputFile,
    ) -> Result<Filled> {
        if let Some(before) = untouched.and_then(|lines| self.rewriter.pass_over(lines)) {
            return self.chunk(slice.range, vec![(0, before)], false, buffer, file);
        }
        let lines = buffer.bytes()[slice.range].to_vec();
        let room = self.room(self.rewriter.room_for(lines.len()), buffer, file)?;
        let (mut out, mut rest) = (LineWriter::new(room, usize::MAX), &lines[..]);
        loop {
            let done = self.rewriter.rewrite(rest, slice.is_last, &mut out);
            rest = &rest[done.map_err(|damage| damage.in_file(file))?..];
            if rest.is_empty() {
                let LineWriter { len, marks, .. } = out;
                return self.chunk(0..len, marks, slice.is_last, buffer, file);
            }
        }
    }

    fn room<'a>(
        &self,
        len: usize,
        buffer: &'a mut ChunkBuffer<'_>,
        file: &InputFile,
    ) -> Result<&'a mut [u8]> {
        let reading = buffer.reading;
        (buffer.grow(len, file, 0)).map_err(|error| match error.kind() {
            ErrorKind::BadRecord => too_long(reading, file, self.rewriter.lines_before_open()),
            _ => error,
        })
    }

    /// Makes the next chunk of the lines in `range`, unless one is too long.
    fn chunk(
        &mut self,
        range: Range<usize>,
        marks: Vec<Mark>,
        is_last: bool,
        buffer: &ChunkBuffer<'_>,
        file: &InputFile,
    ) -> Result<Filled> {
        let (lines, reading) = (&buffer.bytes()[range.clone()], buffer.reading);
        let origin = Origin {
            marks,
            context: self.context.clone(),
        };
        if lines.len() > reading.max_record {
            let mut start = 0;
            for end in memchr::memchr_iter(b'\n', lines) {
                if end - start > reading.max_record {
                    let (mark, before) = origin.mark_before(start);
                    let since = memchr::memchr_iter(b'\n', &lines[mark..start]).count();
                    return Err(too_long(reading, file, before + since as u64));
                }
                start = end + 1;
            }
        }
        let offset = self.offset;
        self.offset += lines.len() as u64;
        Ok(Filled {
            range,
            origin: Some(origin),
            ..Filled::empty(offset, is_last)
        })
    }
}

/// The offsets of rewritten bytes would mean nothing to the user, so this gives a line.
fn too_long(reading: &Reading, file: &InputFile, lines_before: u64) -> Error {
    let (line, limit) = (lines_before + 1, Size(reading.max_record as u64));
    let message = format!("{file}:{line}: the record that starts here is longer than {limit}");
    let usual = reading.record_too_long(file, 0);
    let hint = usual.hint().unwrap_or_default();
    Error::new(ErrorKind::BadRecord, message).with_hint(format!(
        "{hint}; in JSON, --each takes the items of an array as the records"
    ))
}

/// The bytes from `start` to `end` have been read, and the rewriter is not done with them.
struct Lookahead {
    bytes: Vec<u8>,
    start: usize,
    end: usize,
    /// The end of what the rewriter was last shown.
    seen: usize,
    at_end: bool,
}

impl Lookahead {
    /// The next `len` bytes or those that are left, and whether they are the last.
    fn peek(
        &mut self,
        len: usize,
        read: impl FnOnce(&mut [u8]) -> Result<usize>,
    ) -> Result<(&[u8], bool)> {
        // What a pipe gave before it paused is shown before more is waited for.
        if self.end - self.start < len && !self.at_end && self.seen == self.end {
            self.bytes.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
            self.bytes.resize(len, 0);
            self.bytes.shrink_to(2 * len);
            let more = read(&mut self.bytes[self.end..])?;
            (self.end, self.at_end) = (self.end + more, more == 0);
        }
        let end = self.end.min(self.start + len);
        self.seen = end;
        Ok((&self.bytes[self.start..end], self.at_end && end == self.end))
    }
}
