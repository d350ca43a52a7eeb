//! Two mapped inputs, joined by their keys.

use std::marker::PhantomData;

use super::Job;
use super::emitter::Emitter;
use super::groups::Grouping;
use super::mapped::Mapped;
use super::pairing::{JoinKind, Pairs, pair_up};
use super::partition::Partitioner;
use super::reducer::ReducePartition;
use crate::error::{Error, Result};
use crate::input::Input;
use crate::key::{Data, Decoder};
use crate::output::Output;

/// A [join](Mapped::join) by keys of type `K`, of left values `L` and right values `R`.
/// [`each`](Self::each) makes it a [`Job`].
#[must_use = "a job does nothing until it is run"]
pub struct Joined<'j, K, L, R> {
    /// It has the mappers of both sides.
    mapped: Mapped<'j, K, L>,
    kind: JoinKind,
    right: PhantomData<fn(R)>,
}

impl<'j, K: Data, L: Data> Mapped<'j, K, L> {
    /// Joins what this job's mapper emits, the left side, to what the mapper of `right` emits for
    /// `input`. Either side may be of any size and order, and so may the values of one key.
    ///
    /// Set a partitioner before this call. The job's [counters](crate::Stats::counters) gain
    /// `left_matched`, `left_unmatched`, `right_matched` and `right_unmatched`.
    ///
    /// ```
    /// use kway::{Destination, Engine, Input, Job, JoinKind};
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let [orders, users, rows] = ["orders", "users", "rows"].map(|it| folder.path().join(it));
    /// # std::fs::write(&orders, "user,cents\n2,700\n9,50\n1,450\n").unwrap();
    /// # std::fs::write(&users, "id=1 name=Ann\nid=2 name=Bo\n").unwrap();
    /// let cents = Job::map_fields(["user", "cents"], |row, out| out.emit(row.i64(0)?, row.i64(1)?));
    /// let names = Job::map_fields(["id", "name"], |row, out| out.emit(row.i64(0)?, &*row.text(1)));
    /// let stats = cents
    ///     .join(JoinKind::Left, Input::new([&users]), names)
    ///     .each(|user, cents, name, out| out.write((user, cents, name)))
    ///     .run(&Input::new([&orders]), &Destination::file(&rows), &Engine::new())?;
    ///
    /// assert_eq!(std::fs::read_to_string(&rows).unwrap(), "1\t450\tAnn\n2\t700\tBo\n9\t50\t\n");
    /// assert_eq!(stats.counters["left_unmatched"], 1);
    /// # Ok::<(), kway::Error>(())
    /// ```
    pub fn join<R: Data>(
        mut self,
        kind: JoinKind,
        input: Input,
        right: Mapped<'j, K, R>,
    ) -> Joined<'j, K, L, R> {
        let emitted = std::any::type_name::<R>();
        self.job.dependencies.push(emitted.into());
        let left_inputs = self.job.mapping.mappers.len();
        self.add_input("join", input, right.job, &right.shuffling);
        self.job.mapping.put_right_side_first(left_inputs);
        if let Some(setting) = self.shuffling.first_that_drops_values() {
            let error = Error::usage(format!("{setting} cannot come before `join`"));
            (self.job).refuse(error.with_hint("set it for the next stage, after `each_into`"));
        }
        (self.shuffling.keeps_order, self.shuffling.is_join) = (true, true);
        Joined {
            mapped: self,
            kind,
            right: PhantomData,
        }
    }
}

impl<'j, K: Data, L: Data, R: Data> Joined<'j, K, L, R> {
    /// Calls `reduce` for each pair, on any thread: in key order within each partition, then in the
    /// left side's input order, then in the right's. A side that a pair lacks is `None`.
    pub fn each<F>(self, reduce: F) -> Job<'j>
    where
        F: Fn(K::Ref<'_>, Option<L::Ref<'_>>, Option<R::Ref<'_>>, &mut Output) -> Result<()>,
        F: Send + Sync + 'j,
    {
        let reduce =
            self.decoding::<(), (), _>(move |key, left, right, out| reduce(key, left, right, out));
        self.written_by(Grouping::by_first::<K>(), reduce)
    }

    /// Like [`each`](Self::each), [into a next stage](Mapped::reduce_into).
    pub fn each_into<NextK: Data, NextV: Data, F>(self, reduce: F) -> Mapped<'j, NextK, NextV>
    where
        F: Fn(
            K::Ref<'_>,
            Option<L::Ref<'_>>,
            Option<R::Ref<'_>>,
            &mut Emitter<'_, NextK, NextV>,
        ) -> Result<()>,
        F: Send + Sync + 'j,
    {
        let reduce = self.decoding(reduce);
        self.mapped.feeding(Grouping::by_first::<K>(), reduce)
    }

    /// Like [`each`](Self::each), for a reducer that has scratch space and decodes for itself.
    /// `key_len` measures the key that some bytes start with, and `make` is called for each range.
    #[cfg(feature = "cli")]
    pub(crate) fn each_encoded<P: Pairs>(
        self,
        key_len: impl Fn(&[u8]) -> usize + Send + Sync + 'static,
        make: impl Fn() -> P + Send + Sync + 'j,
    ) -> Job<'j> {
        let (kind, grouping) = (self.kind, Grouping::Prefix(std::sync::Arc::new(key_len)));
        self.written_by(grouping, move |groups, partition, task| {
            let out = &mut Emitter::new(task, &[]);
            pair_up(kind, groups, partition, make(), out)
        })
    }

    fn written_by(self, grouping: Grouping, reduce: impl ReducePartition + 'j) -> Job<'j> {
        (self.mapped).with_reducer(grouping, Some(Partitioner::hash::<K>(true)), reduce)
    }

    fn decoding<NextK: Data, NextV: Data, F>(
        &self,
        reduce: F,
    ) -> impl ReducePartition + use<'j, K, L, R, NextK, NextV, F>
    where
        F: Fn(
            K::Ref<'_>,
            Option<L::Ref<'_>>,
            Option<R::Ref<'_>>,
            &mut Emitter<'_, NextK, NextV>,
        ) -> Result<()>,
        F: Send + Sync + 'j,
    {
        let kind = self.kind;
        move |groups, partition, task| {
            let pairs = Decoding::<K, L, R, NextK, NextV, F> {
                reduce: &reduce,
                scratch: Vec::new(),
                types: PhantomData,
            };
            pair_up(kind, groups, partition, pairs, &mut Emitter::new(task, &[]))
        }
    }
}

/// Decodes each pair for a user's reducer.
struct Decoding<'a, K, L, R, NextK, NextV, F> {
    reduce: &'a F,
    scratch: Vec<u8>,
    types: PhantomData<(K, L, R, NextK, NextV)>,
}

impl<K: Data, L: Data, R: Data, NextK, NextV, F> Pairs for Decoding<'_, K, L, R, NextK, NextV, F>
where
    F: Fn(
        K::Ref<'_>,
        Option<L::Ref<'_>>,
        Option<R::Ref<'_>>,
        &mut Emitter<'_, NextK, NextV>,
    ) -> Result<()>,
{
    type Key = NextK;
    type Value = NextV;

    #[inline(always)]
    fn pair(
        &mut self,
        key: &[u8],
        left: Option<&[u8]>,
        right: Option<&[u8]>,
        out: &mut Emitter<'_, NextK, NextV>,
    ) -> Result<()> {
        let [left_len, right_len] = [left, right].map(|it| it.map_or(0, <[u8]>::len));
        let len = key.len() + left_len + right_len;
        if self.scratch.len() < len {
            // Fresh zeros take no memory until a string with escapes needs them.
            self.scratch = vec![0; 2 * len];
        }
        let (for_key, for_values) = self.scratch.split_at_mut(key.len());
        let (for_left, for_right) = for_values.split_at_mut(left_len);
        (self.reduce)(
            K::decode(&mut Decoder::new(key, for_key)),
            left.map(|it| L::decode_last(&mut Decoder::new(it, for_left))),
            right.map(|it| R::decode_last(&mut Decoder::new(it, for_right))),
            out,
        )
    }
}
