//! An open input file, from which any number of threads take numbered chunks.

use std::ops::Range;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::buffer::{ChunkBuffer, Filled, LaidOut, ReadBuffer, Reading};
use super::slices::Slices;
use super::stream::Stream;
use super::unpack::{Text, Unpacker};
use super::{Chunk, InputFile, Layout, PADDING};
use crate::cancel::lock;
use crate::error::Result;

/// A chunk and its place among those of its source.
pub(crate) struct Taken<'a> {
    pub(crate) chunk: Chunk<'a>,
    pub(crate) index: u64,
    pub(crate) is_last: bool,
    /// Where the chunk's slice starts, or 0 if the file is read as a stream.
    pub(crate) slice_start: u64,
    /// The buffer has grown past its budget, and must be replaced before the turn is passed on.
    pub(crate) is_oversize: bool,
}

pub(crate) struct OpenInput {
    /// Of an archive, only the file counts.
    own: LaidOut,
    is_archive: bool,
    access: Access,
    next_index: AtomicU64,
    exhausted: AtomicBool,
}

enum Access {
    Slices(Slices),
    /// Emptied at the end of the file, to free the decoder.
    Sequence(Mutex<Option<Box<Sequence>>>),
    /// A later part of a file that cannot be cut. It has one empty chunk, to pass the turn on.
    Void,
}

/// A file that is read from start to end.
enum Sequence {
    One(Stream),
    Members(Members),
}

/// An archive's members, as if they were one file: offsets run on from each to the next, so that
/// they still give the order of any two records.
struct Members {
    unpacker: Unpacker,
    current: Option<(Stream, Arc<LaidOut>)>,
    /// Where the current member starts.
    offset: u64,
}

impl Members {
    fn open(text: Text) -> Result<(Stream, Arc<LaidOut>)> {
        let mut stream = Stream::open(text)?;
        let (layout, file) = (stream.layout()?, Arc::clone(stream.file()));
        Ok((stream, Arc::new(LaidOut { file, layout })))
    }

    /// Reads a chunk, and says which member it is from. The last chunk is empty and from none.
    fn fill(&mut self, buffer: &mut ChunkBuffer<'_>) -> Result<(Filled, Option<Arc<LaidOut>>)> {
        let (mut stream, member) = match self.current.take() {
            Some(current) => current,
            None => match self.unpacker.next(buffer.reading)? {
                Some(text) => Self::open(text)?,
                None => return Ok((Filled::empty(self.offset, true), None)),
            },
        };
        let mut filled = stream.fill(buffer, &member.layout, buffer.reading.chunk_size)?;
        filled.offset += self.offset;
        if std::mem::take(&mut filled.is_last) {
            let last = buffer.bytes()[filled.range.clone()].last();
            let is_unterminated = last.is_some_and(|&byte| byte != member.file.terminator());
            self.offset = filled.offset + filled.range.len() as u64 + u64::from(is_unterminated);
        } else {
            self.current = Some((stream, Arc::clone(&member)));
        }
        Ok((filled, Some(member)))
    }
}

impl OpenInput {
    /// Opens the records that start in `part` of a file. A file that cannot be cut belongs wholly
    /// to the part that starts at 0, and gives the other parts nothing.
    pub(crate) fn open(file: &Arc<InputFile>, part: Range<u64>, reading: &Reading) -> Result<Self> {
        let new = |file: &Arc<_>, layout, access| Self {
            own: LaidOut {
                file: Arc::clone(file),
                layout,
            },
            is_archive: false,
            access,
            next_index: 0.into(),
            exhausted: false.into(),
        };
        let in_sequence = |sequence| Access::Sequence(Mutex::new(Some(Box::new(sequence))));
        if part.start > 0 && !file.is_plain {
            return Ok(new(file, Layout::default(), Access::Void));
        }
        let handle = file.open_shared(reading)?;
        let mut unpacker = Unpacker::new(file, &handle);
        let text = match unpacker.next(reading)? {
            Some(text) if !unpacker.is_in_archive() => text,
            first => {
                let members = Members {
                    unpacker,
                    current: first.map(Members::open).transpose()?,
                    offset: 0,
                };
                let access = in_sequence(Sequence::Members(members));
                return Ok(Self {
                    is_archive: true,
                    ..new(file, Layout::default(), access)
                });
            }
        };
        let mut stream = Stream::open(text)?;
        let (layout, file) = (stream.layout()?, Arc::clone(stream.file()));
        let can_cut = match file.input.record_size {
            // A stream is left to find out about a last record that is cut short.
            Some(size) => file.len.is_some_and(|len| len % size as u64 == 0),
            None => layout.framer.is_none() && !file.format().is_some_and(|it| it.numbers_lines()),
        };
        let is_read_already = stream.at_end() && part == (0..u64::MAX);
        let access = match file.len {
            Some(len) if can_cut && file.is_plain && !stream.is_rewritten() && !is_read_already => {
                let part = part.start.min(len)..part.end.max(part.start).min(len);
                Access::Slices(Slices::new(
                    handle,
                    stream.offset()..len,
                    part,
                    reading.chunk_size,
                ))
            }
            _ if part.start > 0 => Access::Void,
            _ => in_sequence(Sequence::One(stream)),
        };
        Ok(new(&file, layout, access))
    }

    pub(crate) fn file(&self) -> &InputFile {
        &self.own.file
    }

    /// The file's layout, unless it is an archive, whose members each have their own.
    pub(crate) fn layout(&self) -> Option<&Layout> {
        Some(&self.own.layout).filter(|_| !self.is_archive)
    }

    /// Whether another part has all the file's records.
    pub(crate) fn is_void(&self) -> bool {
        matches!(self.access, Access::Void)
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.exhausted.load(Relaxed)
    }

    /// Whether any number of threads can read it without waiting for each other.
    pub(super) fn is_sliced(&self) -> bool {
        matches!(self.access, Access::Slices(_))
    }

    /// Reads the next chunk. `wait_turn` gets the chunk's index if it is oversize, and must block
    /// until no other thread can hold such a chunk.
    pub(crate) fn take<'a>(
        &'a self,
        buffer: &'a mut ReadBuffer,
        reading: &Reading,
        wait_turn: impl Fn(u64) -> Result<()>,
    ) -> Result<Option<Taken<'a>>> {
        let mut sequence = match &self.access {
            Access::Sequence(sequence) => Some(lock(sequence)),
            Access::Slices(_) | Access::Void => None,
        };
        let index = self.next_index.fetch_add(1, Relaxed);
        let wait_turn = || wait_turn(index);
        buffer.member = None;
        let mut target = ChunkBuffer {
            buffer: &mut buffer.bytes,
            reading,
            wait_turn: Some(&wait_turn),
        };
        let (filled, slice_start) = match (&self.access, sequence.as_deref_mut()) {
            (Access::Slices(slices), _) if index < slices.count() => {
                let bounds = slices.bounds(index);
                reading.tally.advance(bounds.end - bounds.start);
                (slices.fill(index, &mut target, self.file())?, bounds.start)
            }
            (Access::Void, _) if index == 0 => (Filled::empty(0, true), 0),
            (_, Some(slot @ Some(_))) => {
                // After an error the slot stays empty, so that nobody reads on from a broken state.
                let mut open = slot.take().expect("matched as present");
                let filled;
                (filled, buffer.member) = match &mut *open {
                    Sequence::One(stream) => (self.fill_from(stream, &mut target)?, None),
                    Sequence::Members(members) => members.fill(&mut target)?,
                };
                *slot = Some(open).filter(|_| !filled.is_last);
                (filled, 0)
            }
            _ => {
                self.exhausted.store(true, Relaxed);
                return Ok(None);
            }
        };
        drop(sequence);
        Ok(Some(Taken {
            index,
            is_last: filled.is_last,
            slice_start,
            is_oversize: target.wait_turn.is_none(),
            chunk: self.chunk(buffer, filled, reading)?,
        }))
    }

    fn fill_from(&self, stream: &mut Stream, buffer: &mut ChunkBuffer<'_>) -> Result<Filled> {
        let (start, reading) = (stream.offset(), buffer.reading);
        let filled = stream.fill(buffer, &self.own.layout, reading.chunk_size)?;
        if self.file().is_plain {
            reading.tally.advance(stream.offset() - start);
        }
        Ok(filled)
    }

    fn chunk<'a>(
        &'a self,
        buffer: &'a mut ReadBuffer,
        filled: Filled,
        reading: &Reading,
    ) -> Result<Chunk<'a>> {
        let LaidOut { file, layout } = buffer.member.as_deref().unwrap_or(&self.own);
        let (bytes, Range { start, mut end }) = (&mut buffer.bytes, filled.range);
        let record_size = file.input.record_size;
        if let Some(size) = record_size {
            // What is left of a record that damage has cut short is no record.
            end -= (end - start) % (size + 1);
        }
        let is_terminated = end == start || bytes[end - 1] == file.terminator();
        if !is_terminated {
            bytes[end] = file.terminator();
            end += 1;
        }
        let chunk = Chunk {
            padded: &bytes[start..end + PADDING],
            len: end - start,
            is_terminated,
            file,
            layout,
            offset: filled.offset,
            stored_in: match &self.access {
                Access::Slices(slices) if is_terminated && record_size.is_none() => {
                    slices.handle.local().map(AsFd::as_fd)
                }
                _ => None,
            },
            lines_before: filled.lines_before,
            origin: filled.origin,
            counted: None.into(),
        };
        if chunk.len > reading.max_record
            && let Some(long) = chunk
                .records()
                .find(|record| record.raw().len() > reading.max_record)
        {
            return Err(reading.record_too_long(file, long.offset()));
        }
        Ok(chunk)
    }
}
