//! Rewrites a plain file that all threads read in slices.
//!
//! Most slices of a container log have no cut line, and need no rewriting. Each thread finds that
//! out alone. The rewriter is then handed from slice to slice in order, and only counts the lines
//! of those.

use std::sync::{Condvar, Mutex, PoisonError};

use super::buffer::{ChunkBuffer, Filled};
use super::rewrite::{Rewriting, Untouched};
use super::{InputFile, PADDING};
use crate::cancel::{PATIENCE, lock};
use crate::error::Result;

pub(super) struct Relay {
    untouched: Untouched,
    baton: Mutex<Baton>,
    passed: Condvar,
}

struct Baton {
    /// The slice whose turn it is.
    index: u64,
    /// An error ends it, and with that the file.
    rewriting: Option<Rewriting>,
}

impl Relay {
    pub(super) fn new(rewriting: Rewriting, untouched: Untouched) -> Self {
        let rewriting = Some(rewriting);
        Self {
            untouched,
            baton: Mutex::new(Baton {
                index: 0,
                rewriting,
            }),
            passed: Condvar::new(),
        }
    }

    /// Makes records of the lines that slice `index` has read into `buffer`. It is due for every
    /// slice, even one that could not be read.
    pub(super) fn rewrite(
        &self,
        index: u64,
        slice: Result<Filled>,
        buffer: &mut ChunkBuffer<'_>,
        file: &InputFile,
    ) -> Result<Filled> {
        let lines = slice
            .as_ref()
            .ok()
            .filter(|it| !it.is_last)
            .and_then(|slice| {
                let padded = &buffer.bytes()[slice.range.start..slice.range.end + PADDING];
                (self.untouched)(padded, slice.range.len())
            });
        let mut baton = lock(&self.baton);
        while baton.index < index {
            buffer.reading.cancel.check()?;
            let woken = self.passed.wait_timeout(baton, PATIENCE);
            baton = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
        let (rewriting, baton) = (baton.rewriting.take(), &mut *baton);
        let filled = slice.and_then(|slice| {
            let Some(mut rewriting) = rewriting else {
                return Ok(Filled::empty(0, slice.is_last));
            };
            let filled = rewriting.fill_from_slice(slice, lines, buffer, file)?;
            baton.rewriting = Some(rewriting);
            Ok(filled)
        });
        baton.index += 1;
        self.passed.notify_all();
        filled
    }
}
