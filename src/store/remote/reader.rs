//! An open remote file, which turns many small reads into a few large requests made in advance.
//!
//! Threads that take slices in turn, and a decoder, both move through a file as one front. The
//! farther that has come, the more is fetched ahead of it, so a look at a file's head costs
//! little. A caller that jumps about says which ranges it will read, and only those are fetched.

use std::collections::VecDeque;
use std::fs;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::fetch::{Source, fetch};
use super::runtime::{block_on, unless_cancelled};
use super::window::{PAGE, Segment, Window};
use crate::cancel::{Cancel, lock};
use crate::memory::MIB;
use crate::store::{FileKind, Handle, Identity, Status};

const FIRST_SEGMENT: u64 = MIB as u64;
/// 500 MB from S3 took 7.4 s in ranges of 256 KiB, and 1.0 s in ranges of this size.
const LARGEST_SEGMENT: u64 = 8 * MIB as u64;
/// Threads reach the file a little out of turn, so a read this near to the front is a part of it.
const NEAR: u64 = MIB as u64;
/// After this many reads in a row that are elsewhere, and near each other, the front is there.
const STRAYS_TO_FOLLOW: u32 = 2;

pub(super) struct Reader {
    origin: Origin,
    identity: Identity,
    cancel: Cancel,
    plan: Mutex<Plan>,
    /// Where [`Handle::read`] goes on.
    position: Mutex<u64>,
}

/// Where segments come from, and where they are kept.
struct Origin {
    source: Arc<dyn Source>,
    window: Arc<Window>,
}

enum Plan {
    /// Follows the reads. `strays` of them in a row were elsewhere, the last ending at `stray_end`.
    Following {
        front: Stretch,
        strays: u32,
        stray_end: u64,
    },
    Advised(Vec<Stretch>),
}

/// A range that is read roughly in order.
struct Stretch {
    range: Range<u64>,
    /// Whether all of it is sure to be read.
    is_certain: bool,
    /// Where the farthest read ended.
    reached: u64,
    /// End to end, up to `fetched`.
    segments: VecDeque<Arc<Segment>>,
    fetched: u64,
    claim: Option<Arc<()>>,
}

impl Stretch {
    fn new(range: Range<u64>, is_certain: bool) -> Self {
        Self {
            is_certain,
            reached: range.start,
            segments: VecDeque::new(),
            fetched: range.start,
            claim: None,
            range,
        }
    }

    fn is_near(&self, offset: u64) -> bool {
        let start = self
            .segments
            .front()
            .map_or(self.fetched, |it| it.range.start);
        (start.saturating_sub(NEAR)..self.fetched.max(self.reached) + NEAR).contains(&offset)
    }

    /// Moves on to a read, and returns the segments that have some of it.
    fn advance(&mut self, read: &Range<u64>, origin: &Origin) -> Vec<Arc<Segment>> {
        let lag = NEAR
            .min(origin.window.share() as u64 / 8)
            .max(PAGE as u64 / 4);
        while self
            .segments
            .front()
            .is_some_and(|it| it.range.end + lag <= read.start)
        {
            self.segments.pop_front();
        }
        if self.segments.is_empty() {
            // What the window had no room for has been read directly.
            self.fetched = self.fetched.max(self.reached.min(read.start));
        }
        self.reached = self.reached.max(read.end);
        self.fetch_ahead(origin);
        let has_some = |it: &&Arc<Segment>| it.range.start < read.end && read.start < it.range.end;
        self.segments.iter().filter(has_some).cloned().collect()
    }

    fn fetch_ahead(&mut self, origin: &Origin) {
        self.claim.get_or_insert_with(|| origin.window.claim());
        let share = origin.window.share() as u64;
        let earned = match self.is_certain {
            true => u64::MAX,
            false => 3 * (self.reached - self.range.start),
        };
        // About four requests at once, but none very small while the share has room for two.
        let usual = (share / 5)
            .max(FIRST_SEGMENT.min(share / 2))
            .min(LARGEST_SEGMENT);
        let size = usual
            .min(earned.max(FIRST_SEGMENT))
            .next_multiple_of(PAGE as u64);
        let goal = self.reached + earned.min(share.saturating_sub(2 * size)).max(1);
        while self.fetched < goal.min(self.range.end) && self.fetch(size, origin) {}
        if self.fetched >= self.range.end {
            self.claim = None;
        }
    }

    /// Asks for up to `size` bytes more, if the window has room.
    fn fetch(&mut self, size: u64, origin: &Origin) -> bool {
        let range = self.fetched..self.range.end.min(self.fetched + size);
        let Some(segment) = Segment::start(&origin.source, range, &origin.window) else {
            return false;
        };
        self.fetched = segment.range.end;
        self.segments.push_back(Arc::new(segment));
        true
    }
}

impl Plan {
    /// The stretch that a read belongs to.
    fn stretch(&mut self, read: &Range<u64>) -> Option<&mut Stretch> {
        match self {
            Self::Advised(stretches) => stretches
                .iter_mut()
                .rfind(|it| it.range.contains(&read.start)),
            Self::Following {
                front,
                strays,
                stray_end,
            } => {
                if !front.is_near(read.start) {
                    *strays = *strays * u32::from(read.start.abs_diff(*stray_end) <= NEAR) + 1;
                    *stray_end = read.end;
                    if *strays < STRAYS_TO_FOLLOW {
                        return None;
                    }
                    *front = Stretch::new(read.start..front.range.end, false);
                }
                *strays = 0;
                Some(front)
            }
        }
    }
}

impl Reader {
    pub(super) fn new(
        source: Arc<dyn Source>,
        identity: Identity,
        window: &Arc<Window>,
        cancel: &Cancel,
    ) -> Self {
        Self {
            origin: Origin {
                source,
                window: Arc::clone(window),
            },
            identity,
            cancel: cancel.clone(),
            plan: Mutex::new(Plan::Following {
                front: Stretch::new(0..identity.len, false),
                strays: 0,
                stray_end: 0,
            }),
            position: Mutex::default(),
        }
    }

    pub(super) fn identity(&self) -> Identity {
        self.identity
    }

    /// How much [`begin`](Self::begin) fetches.
    pub(super) fn first_len(&self) -> usize {
        self.identity.len.min(FIRST_SEGMENT) as usize
    }

    /// Fetches the first bytes before anything is read, if the window has room.
    pub(super) fn begin(&self) -> bool {
        let mut plan = lock(&self.plan);
        let front = plan.stretch(&(0..0));
        self.identity.len == 0 || front.is_some_and(|it| it.fetch(FIRST_SEGMENT, &self.origin))
    }

    fn read_directly(&self, mut buffer: &mut [u8], offset: u64) -> io::Result<()> {
        if buffer.is_empty() {
            return Ok(());
        }
        let range = offset..offset + buffer.len() as u64;
        let fetched = fetch(&*self.origin.source, range, |bytes| {
            let (filled, rest) = std::mem::take(&mut buffer).split_at_mut(bytes.len());
            filled.copy_from_slice(bytes);
            buffer = rest;
        });
        block_on(unless_cancelled(&self.cancel, fetched))
    }
}

impl Handle for Reader {
    /// Every request is for this very version, so no other is ever seen.
    fn status(&self) -> io::Result<Status> {
        Ok(Status {
            kind: FileKind::File,
            identity: self.identity,
        })
    }

    fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut position = lock(&self.position);
        let len = (self.identity.len - *position).min(buffer.len() as u64);
        self.read_at(&mut buffer[..len as usize], *position)?;
        *position += len;
        Ok(len as usize)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let read = offset..offset.saturating_add(buffer.len() as u64);
        if buffer.is_empty() {
            return Ok(());
        }
        if read.end > self.identity.len {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let segments = lock(&self.plan)
            .stretch(&read)
            .map(|it| it.advance(&read, &self.origin));
        let mut done = 0;
        for segment in segments.unwrap_or_default() {
            let start = segment.range.start.saturating_sub(offset) as usize;
            let end = (segment.range.end.min(read.end) - offset) as usize;
            self.read_directly(&mut buffer[done..start], offset + done as u64)?;
            segment.read_at(&mut buffer[start..end], offset + start as u64, &self.cancel)?;
            done = end;
        }
        self.read_directly(&mut buffer[done..], offset + done as u64)
    }

    fn will_read(&self, range: Range<u64>) {
        let range = range.start..range.end.min(self.identity.len);
        if range.is_empty() {
            return;
        }
        let mut plan = lock(&self.plan);
        let mut stretches = match &mut *plan {
            Plan::Advised(stretches) => std::mem::take(stretches),
            Plan::Following { .. } => Vec::new(),
        };
        stretches.retain(|it| it.reached < it.range.end);
        let mut stretch = Stretch::new(range, true);
        // Only one request for now, so that the ranges advised next find room as well.
        stretch.fetch(
            FIRST_SEGMENT.min(self.origin.window.size() as u64 / 32),
            &self.origin,
        );
        stretches.push(stretch);
        *plan = Plan::Advised(stretches);
    }

    fn write(&self, _: &[u8]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn write_at(&self, _: &[u8], _: u64) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn close(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }

    fn local(&self) -> Option<&fs::File> {
        None
    }
}
