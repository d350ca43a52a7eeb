//! Turns the records of each key into one.

use std::sync::Arc;

use crate::error::Result;
use crate::key::Encoder;
use crate::memory::{Buffer, KIB};
use crate::run::{Item, KEY_PADDING, MAX_SHARED, Sorted};
use crate::simd::copy;

/// Replaces the encoded values that lie end to end in so many first bytes with the one value that
/// they combine to, and returns its length.
pub(crate) type FoldValues = dyn Fn(&mut Vec<u8>, usize) -> usize + Send + Sync;

/// Values are gathered up to this size, so that the combiner is called once for many.
const GATHERED: usize = 4 * KIB;

/// What becomes of records with equal keys.
#[derive(Clone, Default)]
pub(crate) enum Fold {
    /// All are kept.
    #[default]
    None,
    /// The lowest is kept, of those that differ only in this many last bytes of key.
    First { ignored: usize },
    /// Their values are combined.
    Combine(Arc<FoldValues>),
}

/// A sorted sequence with a [`Fold`] applied.
pub(crate) struct Folded<S> {
    inner: S,
    state: Option<State>,
}

/// A fold reads past the record that it hands out, so it holds a copy.
struct State {
    combine: Option<Arc<FoldValues>>,
    ignored: usize,
    /// The key, and the value unless it is combined.
    record: Buffer,
    key_len: usize,
    len: usize,
    /// Values to combine, in the first `combined_len` bytes.
    combined: Vec<u8>,
    combined_len: usize,
    shared: usize,
    /// Whether `inner` is at a record, if it has been advanced at all.
    ahead: Option<bool>,
}

impl<S: Sorted> Folded<S> {
    /// No record of `inner` may be longer than `largest`.
    pub(crate) fn new(inner: S, fold: &Fold, largest: usize) -> Result<Self> {
        let (combine, ignored) = match fold {
            Fold::None => return Ok(Self { inner, state: None }),
            Fold::First { ignored } => (None, *ignored),
            Fold::Combine(combine) => (Some(Arc::clone(combine)), 0),
        };
        let state = State {
            combine,
            ignored,
            record: Buffer::sparse(largest + KEY_PADDING)?,
            key_len: 0,
            len: 0,
            combined: Vec::new(),
            combined_len: 0,
            shared: 0,
            ahead: None,
        };
        Ok(Self {
            inner,
            state: Some(state),
        })
    }

    /// Starts afresh, and returns the inner sequence for the caller to reposition.
    pub(crate) fn restart(&mut self) -> &mut S {
        if let Some(state) = &mut self.state {
            state.ahead = None;
        }
        &mut self.inner
    }
}

impl State {
    #[inline]
    fn advance(&mut self, inner: &mut impl Sorted) -> Result<bool> {
        if !self.ahead.map_or_else(|| inner.advance(), Ok)? {
            return Ok(false);
        }
        let first = inner.item();
        (self.shared, self.key_len, self.len) = (first.shared, first.key.len(), first.key.len());
        first.copy_key(self.key_len, &mut self.record);
        if self.combine.is_some() {
            self.combined_len = put(first.value, &mut self.combined, 0);
        } else {
            self.len += first.value.len();
            copy(first.value, &mut self.record[self.key_len..self.len]);
        }

        let len = self.key_len - self.ignored;
        let mut repeated = false;
        self.ahead = Some(loop {
            if !inner.advance()? {
                break false;
            }
            let next = inner.item();
            let is_repeat = match self.ignored == 0 && len <= MAX_SHARED {
                true => (next.shared == next.key.len()) & (next.shared == len),
                false => {
                    next.key.len() == self.key_len && next.still_starts_with(&self.record, len)
                }
            };
            if !is_repeat {
                break true;
            }
            if let Some(combine) = &self.combine {
                if self.combined_len >= GATHERED {
                    self.combined_len = combine(&mut self.combined, self.combined_len);
                }
                self.combined_len = put(next.value, &mut self.combined, self.combined_len);
                repeated = true;
            }
        });
        if let (true, Some(combine)) = (repeated, &self.combine) {
            self.combined_len = combine(&mut self.combined, self.combined_len);
        }
        Ok(true)
    }
}

/// Writes `value` at `start`, and returns where it ends.
#[inline(always)]
fn put(value: &[u8], values: &mut Vec<u8>, start: usize) -> usize {
    Encoder::write_at(
        values,
        start,
        #[inline(always)]
        |to| to.raw(value),
    )
}

impl<S: Sorted> Sorted for Folded<S> {
    #[inline(always)]
    fn advance(&mut self) -> Result<bool> {
        match &mut self.state {
            None => self.inner.advance(),
            Some(state) => state.advance(&mut self.inner),
        }
    }

    #[inline(always)]
    fn item(&self) -> Item<'_> {
        let Some(state) = &self.state else {
            return self.inner.item();
        };
        let (key, first_value) = state.record[..state.len].split_at(state.key_len);
        Item {
            key,
            padded_key: &state.record,
            value: if state.combine.is_some() {
                &state.combined[..state.combined_len]
            } else {
                first_value
            },
            shared: state.shared,
        }
    }
}
