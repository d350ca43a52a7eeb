//! A record whose lines come through a pipe one by one, and which is mapped before it has ended.
//!
//! Only the start of the next record shows that one of a log has ended. When the pipe pauses, the
//! lines so far make a chunk of their own, a draft. They come again in a later chunk, with any that
//! have followed, and the mapper writes only what it has not yet.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// What a chunk knows of the drafts that were made of its first record.
#[derive(Clone)]
pub(super) struct Early {
    /// Whether the record may go on.
    pub(super) is_draft: bool,
    /// The offset up to which mappers have claimed the file's bytes.
    claimed: Arc<AtomicU64>,
}

impl Early {
    /// Claims the record that has these offsets, and says how much of it had been.
    pub(super) fn claim(&self, start: u64, end: u64) -> usize {
        self.claimed.fetch_max(end, Relaxed).saturating_sub(start) as usize
    }
}

/// The drafts of one pipe.
#[derive(Default)]
pub(super) struct Drafts {
    /// How long the last draft of the open record was, if there was one.
    last: Option<(usize, Arc<AtomicU64>)>,
}

impl Drafts {
    /// Whether `len` bytes of the open record are more than any draft of it has had.
    pub(super) fn is_news(&self, len: usize) -> bool {
        len > self.last.as_ref().map_or(0, |it| it.0)
    }

    /// Whether the next chunk has to wait until the one before is mapped.
    pub(super) fn is_open(&self) -> bool {
        self.last.is_some()
    }

    /// For a chunk that is a draft of `len` bytes.
    pub(super) fn draft(&mut self, len: usize) -> Early {
        let last = self.last.get_or_insert_default();
        last.0 = len;
        Early {
            is_draft: true,
            claimed: Arc::clone(&last.1),
        }
    }

    /// For a chunk of whole records.
    pub(super) fn close(&mut self) -> Option<Early> {
        self.last.take().map(|(_, claimed)| Early {
            is_draft: false,
            claimed,
        })
    }
}
