//! A file's bytes as they are stored, and a look at the first of any bytes.

use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::file::{Snapshot, changed};
use super::replay::Replay;
use super::{InputFile, Reading};
use crate::cancel::{Cancel, PATIENCE};
use crate::platform;
use crate::stats::Tally;
use crate::store::File;

/// Records from a pipe that has fallen silent are held back this long.
const PAUSE: Duration = Duration::from_millis(200);

pub(super) type Reader = Box<dyn Read + Send>;

/// Gives the bytes that the file had when it was listed, or fails.
pub(super) struct Stored {
    handle: Arc<File>,
    /// Unknown for a pipe.
    left: Option<u64>,
    snapshot: Option<Snapshot>,
    cancel: Cancel,
    /// Absent for a plain file, whose chunks count as its progress.
    tally: Option<Arc<Tally>>,
    /// What looks have read of a pipe, and whether this is one of them.
    replay: Option<Arc<Replay>>,
    is_look: bool,
    offset: u64,
}

impl Stored {
    pub(super) fn new(file: &InputFile, handle: &Arc<File>, reading: &Reading) -> Self {
        if let Some(pipe) = handle.local().filter(|_| file.len.is_none()) {
            platform::enlarge_pipe(pipe);
        }
        Self {
            handle: Arc::clone(handle),
            left: file.len,
            snapshot: file.snapshot,
            cancel: reading.cancel.clone(),
            tally: (!file.is_plain).then(|| Arc::clone(&reading.tally)),
            replay: match file.input.is_look {
                true => file.input.replays.of(&file.path),
                false => file.input.replays.take(&file.path),
            },
            is_look: file.input.is_look,
            offset: 0,
        }
    }

    fn read_on(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // A silent pipe must not keep a failed or cancelled job alive.
        self.cancel.check().map_err(io::Error::other)?;
        while self.left.is_none() && !is_readable(&self.handle, PATIENCE) {
            self.cancel.check().map_err(io::Error::other)?;
        }
        let wanted = self.left.unwrap_or(u64::MAX).min(buffer.len() as u64) as usize;
        let len = match wanted {
            0 => 0,
            _ => self.handle.bare().read(&mut buffer[..wanted])?,
        };
        if len == 0 && !buffer.is_empty() {
            self.snapshot
                .map_or(Ok(()), |it| it.verify(self.handle.bare()))?;
            if self.left > Some(0) {
                return Err(changed("truncated"));
            }
        }
        self.left = self.left.map(|left| left - len as u64);
        if let Some(tally) = &self.tally {
            tally.advance(len as u64);
        }
        Ok(len)
    }
}

impl Read for Stored {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let replay = self.replay.as_ref();
        let replayed = replay.and_then(|it| it.read(buffer, self.offset));
        let is_kept = self.is_look && replayed.is_none() && !buffer.is_empty();
        let len = replayed.unwrap_or_else(|| self.read_on(buffer))?;
        if let Some(replay) = self.replay.as_ref().filter(|_| is_kept) {
            replay.keep(&buffer[..len]).map_err(io::Error::other)?;
        }
        self.offset += len as u64;
        Ok(len)
    }
}

/// Whether a read would return at once, or comes to within the time.
fn is_readable(pipe: &File, patience: Duration) -> bool {
    let Some(pipe) = pipe.local() else {
        return true;
    };
    let patience = Timespec::try_from(patience).ok();
    let polled = poll(&mut [PollFd::new(pipe, PollFlags::IN)], patience.as_ref());
    !matches!(polled, Ok(0) | Err(rustix::io::Errno::INTR))
}

/// Notices that a pipe has paused while records from it are waiting.
pub(super) struct PauseWatch {
    pipe: Arc<File>,
    deadline: Option<Instant>,
}

impl PauseWatch {
    pub(super) fn new(pipe: &Arc<File>) -> Self {
        Self {
            pipe: Arc::clone(pipe),
            deadline: None,
        }
    }

    /// Waits for more, but not past [`PAUSE`] after the first call since the last reset.
    pub(super) fn has_paused(&mut self) -> bool {
        let deadline = *self.deadline.get_or_insert_with(|| Instant::now() + PAUSE);
        !is_readable(
            &self.pipe,
            deadline.saturating_duration_since(Instant::now()),
        )
    }

    /// The records that were waiting have been passed on.
    pub(super) fn reset(&mut self) {
        self.deadline = None;
    }
}

/// Bytes of which the first have been read.
pub(super) struct Peeked {
    pub(super) head: Vec<u8>,
    /// Absent if the head is all there is.
    pub(super) rest: Option<Reader>,
}

impl Peeked {
    /// Reads `len` bytes, or fewer if they are `enough`. Damage is left for whoever reads past
    /// the bytes that came before it.
    pub(super) fn new(
        mut reader: Reader,
        len: usize,
        mut enough: impl FnMut(&[u8]) -> bool,
    ) -> io::Result<Self> {
        let (mut head, mut filled) = (vec![0; len], 0);
        let rest = loop {
            if filled == len || enough(&head[..filled]) {
                break Some(reader);
            }
            match reader.read(&mut head[filled..]) {
                Ok(0) => break None,
                Ok(more) => filled += more,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) if cause.kind() == io::ErrorKind::InvalidData => {
                    break Some(Box::new(Failed(Some(cause))) as Reader);
                }
                Err(cause) => return Err(cause),
            }
        };
        head.truncate(filled);
        Ok(Self { head, rest })
    }

    /// All the bytes, from the first.
    pub(super) fn into_reader(self) -> Reader {
        match self.rest {
            Some(rest) => Box::new(Cursor::new(self.head).chain(rest)),
            None => Box::new(Cursor::new(self.head)),
        }
    }
}

struct Failed(Option<io::Error>);

impl Read for Failed {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(self
            .0
            .take()
            .unwrap_or_else(|| io::ErrorKind::InvalidData.into()))
    }
}
