//! Reducers that emit into the shuffle of a next stage, in place of writing.

use super::emitter::Emitter;
use super::groups::Grouping;
use super::mapped::Mapped;
use super::reducer::ReducePartition;
use super::rows::{Rows, Values};
use crate::error::{Error, Result};
use crate::key::Data;

impl<'j, K: Data, V: Data> Mapped<'j, K, V> {
    /// Like [`reduce`](Self::reduce), but what the reducer emits is shuffled for a next stage, within
    /// the same memory. There, the values of a key come in the order of this stage's keys.
    ///
    /// ```
    /// use std::cmp::Reverse;
    ///
    /// // The ten commonest words.
    /// let job = kway::Job::map(|line, out| line.words().try_for_each(|word| out.emit(word, 1u64)))
    ///     .combine(|total, more| *total += more)
    ///     .reduce_into(|word, counts, out| out.emit(Reverse(counts.sum::<u64>()), word))
    ///     .limit(10)
    ///     .each(|Reverse(count), word, out| out.write((word, count)));
    /// ```
    pub fn reduce_into<NextK: Data, NextV: Data, F>(self, reduce: F) -> Mapped<'j, NextK, NextV>
    where
        F: Fn(K::Ref<'_>, Values<'_, V>, &mut Emitter<'_, NextK, NextV>) -> Result<()>,
        F: Send + Sync + 'j,
    {
        self.feeding(Grouping::Key, move |groups, _, next| {
            let mut out = Emitter::new(next, &[]);
            groups.for_each_key::<K, V>(|key, values| reduce(key, values, &mut out))
        })
    }

    /// Like [`each`](Self::each), [into a next stage](Self::reduce_into).
    pub fn each_into<NextK: Data, NextV: Data, F>(self, reduce: F) -> Mapped<'j, NextK, NextV>
    where
        F: Fn(K::Ref<'_>, V::Ref<'_>, &mut Emitter<'_, NextK, NextV>) -> Result<()>,
        F: Send + Sync + 'j,
    {
        self.feeding(Grouping::None, move |groups, _, next| {
            let mut out = Emitter::new(next, &[]);
            groups.for_each_record::<K, V>(|key, value| reduce(key, value, &mut out))
        })
    }

    pub(super) fn feeding<NextK: Data, NextV: Data>(
        mut self,
        grouping: Grouping,
        reduce: impl ReducePartition + 'j,
    ) -> Mapped<'j, NextK, NextV> {
        if self.shuffling.partitioner.is_some() {
            let error = Error::usage("only the last stage of a job has partitions");
            self.job
                .refuse(error.with_hint("set the partitioner after `reduce_into`"));
        }
        Mapped::after(self.with_reducer(grouping, None, reduce))
    }
}

impl<'j, G: Data, S: Data, V: Data> Mapped<'j, (G, S), V> {
    /// Like [`reduce_grouped`](Self::reduce_grouped), [into a next stage](Self::reduce_into).
    pub fn reduce_grouped_into<NextK: Data, NextV: Data, F>(
        self,
        reduce: F,
    ) -> Mapped<'j, NextK, NextV>
    where
        F: Fn(G::Ref<'_>, Rows<'_, S, V>, &mut Emitter<'_, NextK, NextV>) -> Result<()>,
        F: Send + Sync + 'j,
    {
        self.feeding(Grouping::by_first::<G>(), move |groups, _, next| {
            let mut out = Emitter::new(next, &[]);
            groups.for_each_prefix(|prefix, rows| reduce(G::decode(prefix), rows, &mut out))
        })
    }
}

#[cfg(feature = "cli")]
impl<'j, K: Data, V: Data> Mapped<'j, K, V> {
    /// Like [`reduce_prefixed`](Self::reduce_prefixed), [into a next stage](Self::reduce_into).
    pub(crate) fn reduce_prefixed_into<NextK: Data, NextV: Data, F>(
        self,
        prefix_len: impl Fn(&[u8]) -> usize + Send + Sync + 'static,
        reduce: F,
    ) -> Mapped<'j, NextK, NextV>
    where
        F: Fn(&[u8], Rows<'_, K, V>, &mut Emitter<'_, NextK, NextV>) -> Result<()>,
        F: Send + Sync + 'j,
    {
        let grouping = Grouping::Prefix(std::sync::Arc::new(prefix_len));
        self.feeding(grouping, move |groups, _, next| {
            let mut out = Emitter::new(next, &[]);
            groups.for_each_prefix(|prefix, rows| reduce(prefix.rest(), rows, &mut out))
        })
    }
}
