//! Walks a merged range by partition, by group and by record, and decodes what a reducer sees.

use std::marker::PhantomData;
use std::sync::Arc;

use crate::engine::Context;
use crate::error::{Error, Result};
use crate::key::{Data, Decoder};
use crate::memory::{Buffer, MIB};
use crate::merge::{Folded, KeyRange, Merger};
use crate::run::{Item, KEY_PADDING, Sorted};
use crate::shuffle::{FinalMerge, GroupLen, Rules};

/// Which records one call of a reducer gets.
#[derive(Clone)]
pub(super) enum Grouping {
    /// One.
    None,
    /// Those with equal keys.
    Key,
    /// Those whose keys agree in a prefix. No such prefix starts another.
    Prefix(Arc<GroupLen>),
}

/// Where the present partition ends.
#[derive(Clone, Copy)]
pub(super) enum PartitionEnd {
    /// With the range.
    Range,
    /// At the first key that does not start with this number.
    Prefix(usize),
    /// At the first group that starts at this rank or later.
    Rank(u64),
}

/// One thread's reader of the final merge.
pub(super) struct Groups {
    cursor: Cursor,
    grouping: Grouping,
    pub(super) partition_end: PartitionEnd,
    /// The start of the present group's keys: the partition, then what names the group.
    group: Buffer,
    key_scratch: Buffer,
}

struct Cursor {
    records: Folded<Merger>,
    state: State,
    /// The rank of the next record to be handed out.
    rank: u64,
    limit: u64,
    partition_len: usize,
    order_len: usize,
    /// The names of the groups that the range starts inside and ends inside.
    shared_groups: [Option<Vec<u8>>; 2],
    /// A failure that `Iterator::next` had no way to return.
    error: Option<Error>,
    scratch: Buffer,
    /// Progress is reported for each `step` of records, as if all had the average `weight`.
    weight: u64,
    step: u64,
    unreported: u64,
    context: Context,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// The merge is at a record that has been handed out, or before the first.
    Spent,
    /// It is at a new record, which is known to be in the present group.
    InGroup,
    /// It is at a new record, which is not.
    Ahead,
    Ended,
}

impl Cursor {
    /// Whether there is a record that has not been handed out.
    #[inline(always)]
    fn peek(&mut self) -> Result<bool> {
        if self.state == State::Spent {
            let found = self.rank < self.limit && self.records.advance()?;
            self.state = if found { State::Ahead } else { State::Ended };
        }
        Ok(self.state != State::Ended)
    }

    /// Hands out the record that `peek` found.
    #[inline(always)]
    fn spend(&mut self) -> Result<()> {
        self.state = State::Spent;
        self.rank += 1;
        self.unreported += 1;
        if self.unreported == self.step {
            self.report()
        } else {
            Ok(())
        }
    }

    #[cold]
    fn report(&mut self) -> Result<()> {
        self.unreported = 0;
        self.context.tally.advance(self.step * self.weight);
        self.context.cancel.check()
    }

    /// Hands out the next record if it belongs to `group`.
    #[inline(always)]
    fn spend_in(&mut self, group: Group<'_>) -> Result<bool> {
        let belongs = match self.state {
            State::InGroup => true,
            State::Spent => self.peek()? && group.holds(self.records.item()),
            State::Ahead | State::Ended => false,
        };
        if belongs {
            self.spend().map(|()| true)
        } else {
            Ok(false)
        }
    }

    /// Decodes the present key from `start` on, and the value.
    #[inline(always)]
    fn decode<K: Data, V: Data>(&mut self, start: usize) -> (K::Ref<'_>, V::Ref<'_>) {
        let item = self.records.item();
        let (key_scratch, value_scratch) = self.scratch.split_at_mut(item.key.len());
        let key = decode_key::<K>(&item.key[start..], self.order_len, key_scratch);
        (
            key,
            V::decode_last(&mut Decoder::new(item.value, value_scratch)),
        )
    }
}

/// A key has the form of a last part unless its arrival order follows it.
#[inline(always)]
fn decode_key<'a, K: Data>(bytes: &'a [u8], order_len: usize, scratch: &'a mut [u8]) -> K::Ref<'a> {
    let mut from = Decoder::new(bytes, scratch);
    if order_len == 0 {
        K::decode_last(&mut from)
    } else {
        K::decode(&mut from)
    }
}

#[derive(Clone, Copy)]
struct Group<'a> {
    /// What its keys start with, then padding.
    padded: &'a [u8],
    len: usize,
    /// The length of its keys, if they must all have the same.
    key_len: Option<usize>,
}

impl Group<'_> {
    /// The record before `item` must have been in the group.
    #[inline(always)]
    fn holds(self, item: Item<'_>) -> bool {
        self.key_len.is_none_or(|len| len == item.key.len())
            && item.still_starts_with(self.padded, self.len)
    }
}

impl Groups {
    pub(super) fn new(
        merge: &FinalMerge,
        rules: &Rules,
        grouping: &Grouping,
        context: &Context,
    ) -> Result<Self> {
        let largest = merge.contents.largest;
        let weight = merge
            .contents
            .bytes
            .checked_div(merge.contents.records)
            .unwrap_or(1);
        Ok(Self {
            cursor: Cursor {
                records: merge.merger()?,
                state: State::Ended,
                rank: 0,
                limit: rules.limit.unwrap_or(u64::MAX),
                partition_len: rules.partition_len,
                order_len: rules.order_len,
                shared_groups: [None, None],
                error: None,
                scratch: Buffer::sparse(largest)?,
                weight,
                step: (MIB as u64).div_ceil(weight),
                unreported: 0,
                context: context.clone(),
            },
            grouping: grouping.clone(),
            partition_end: PartitionEnd::Range,
            group: Buffer::sparse(largest + KEY_PADDING)?,
            key_scratch: Buffer::sparse(largest)?,
        })
    }

    /// Goes to the start of `range`. If records are folded, only the caller can know its `rank`.
    pub(super) fn seek(&mut self, range: &KeyRange, rank: Option<u64>) -> Result<()> {
        let below = self.cursor.records.restart().seek(range)?;
        (self.cursor.rank, self.cursor.state) = (rank.unwrap_or(below), State::Spent);
        self.cursor.shared_groups =
            [Some(&range.start), range.end.as_ref()].map(|cut| cut?.group.clone());
        Ok(())
    }

    /// The rank and the whole key of the next record.
    pub(super) fn peek(&mut self) -> Result<Option<(u64, &[u8])>> {
        Ok(self
            .cursor
            .peek()?
            .then(|| (self.cursor.rank, self.cursor.records.item().key)))
    }

    /// Calls `visit` with the bytes of each key and value left in the range.
    pub(super) fn for_each_raw(
        &mut self,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<()>,
    ) -> Result<()> {
        while self.cursor.peek()? {
            self.cursor.spend()?;
            let item = self.cursor.records.item();
            visit(item.key, item.value)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn is_in_partition(&mut self) -> Result<bool> {
        let cursor = &mut self.cursor;
        Ok(cursor.peek()?
            && match self.partition_end {
                PartitionEnd::Range => true,
                PartitionEnd::Prefix(number) => {
                    partition_of(cursor.records.item().key, cursor.partition_len) == number
                }
                PartitionEnd::Rank(end) => cursor.rank < end,
            })
    }

    /// Calls `visit` with the start of each group's keys, less the partition, and with its records.
    #[inline(always)]
    fn for_each_group(
        &mut self,
        mut visit: impl FnMut(&mut Decoder<'_>, &mut Cursor, Group<'_>) -> Result<()>,
    ) -> Result<()> {
        while self.is_in_partition()? {
            let Cursor {
                partition_len,
                order_len,
                ..
            } = self.cursor;
            let item = self.cursor.records.item();
            let key = item.key;
            let (len, key_len) = match &self.grouping {
                Grouping::Prefix(prefix_len) => {
                    (partition_len + prefix_len(&key[partition_len..]), None)
                }
                Grouping::None | Grouping::Key => (key.len() - order_len, Some(key.len())),
            };
            item.copy_key(len, &mut self.group);
            let group = Group {
                padded: &self.group,
                len,
                key_len,
            };
            self.cursor.state = State::InGroup;
            let mut name = Decoder::new(&group.padded[partition_len..len], &mut self.key_scratch);
            let reduced = visit(&mut name, &mut self.cursor, group);
            self.cursor.error.take().map_or(reduced, Err)?;
            while self.cursor.spend_in(group)? {}
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn for_each_key<K: Data, V: Data>(
        &mut self,
        mut reduce: impl FnMut(K::Ref<'_>, Values<'_, V>) -> Result<()>,
    ) -> Result<()> {
        self.for_each_group(|name, cursor, group| {
            let key = if cursor.order_len == 0 {
                K::decode_last(name)
            } else {
                K::decode(name)
            };
            reduce(
                key,
                Values(Rows {
                    cursor,
                    group,
                    types: PhantomData,
                }),
            )
        })
    }

    #[inline(always)]
    pub(super) fn for_each_prefix<S: Data, V: Data>(
        &mut self,
        mut reduce: impl FnMut(&mut Decoder<'_>, Rows<'_, S, V>) -> Result<()>,
    ) -> Result<()> {
        self.for_each_group(|name, cursor, group| {
            reduce(
                name,
                Rows {
                    cursor,
                    group,
                    types: PhantomData,
                },
            )
        })
    }

    #[inline(always)]
    pub(super) fn for_each_record<K: Data, V: Data>(
        &mut self,
        mut reduce: impl FnMut(K::Ref<'_>, V::Ref<'_>) -> Result<()>,
    ) -> Result<()> {
        let start = self.cursor.partition_len;
        if let PartitionEnd::Rank(_) = self.partition_end {
            // A cut by rank must not part equal keys.
            return self.for_each_group(|_, cursor, group| {
                while cursor.spend_in(group)? {
                    let (key, value) = cursor.decode::<K, V>(start);
                    reduce(key, value)?;
                }
                Ok(())
            });
        }
        while self.is_in_partition()? {
            self.cursor.spend()?;
            let (key, value) = self.cursor.decode::<K, V>(start);
            reduce(key, value)?;
        }
        Ok(())
    }
}

/// The partition that a whole key, or a separator, starts with.
#[inline]
pub(super) fn partition_of(key: &[u8], partition_len: usize) -> usize {
    key[..partition_len]
        .iter()
        .fold(0, |number, &byte| number << 8 | usize::from(byte))
}

/// The records of one group, in order: the rest of each key, and its value.
///
/// They stream from the merge, so there may be more than fit in memory. If reading fails they end
/// early, and the job fails when the reducer returns.
pub struct Rows<'a, S, V> {
    cursor: &'a mut Cursor,
    group: Group<'a>,
    types: PhantomData<fn() -> (S, V)>,
}

/// How much of its group one [`Rows`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece {
    /// All of it.
    Whole,
    /// A stretch that others follow.
    Earlier,
    /// Its end. Once the output's [`Turn`](crate::Turn) has come, the earlier pieces are reduced.
    Last,
}

impl<S: Data, V: Data> Rows<'_, S, V> {
    /// The whole group, unless the job [shares large ones](crate::Mapped::share_large_groups).
    /// Where they are cut depends on the engine's options.
    #[inline]
    pub fn piece(&self) -> Piece {
        let is_this = |name: &[u8]| *name == self.group.padded[..self.group.len];
        match &self.cursor.shared_groups {
            [_, Some(at_end)] if is_this(at_end) => Piece::Earlier,
            [Some(at_start), _] if is_this(at_start) => Piece::Last,
            _ => Piece::Whole,
        }
    }

    /// The next record, borrowed.
    #[inline(always)]
    pub fn next_ref(&mut self) -> Option<(S::Ref<'_>, V::Ref<'_>)> {
        match self.cursor.spend_in(self.group) {
            Ok(found) => found.then(|| self.cursor.decode::<S, V>(self.group.len)),
            Err(error) => {
                (self.cursor.error, self.cursor.state) = (Some(error), State::Ended);
                None
            }
        }
    }
}

impl<S: Data, V: Data> Iterator for Rows<'_, S, V> {
    type Item = (S, V);

    #[inline(always)]
    fn next(&mut self) -> Option<(S, V)> {
        self.next_ref()
            .map(|(rest, value)| (S::own(rest), V::own(value)))
    }
}

/// The values of one key. They stream as [`Rows`] do.
pub struct Values<'a, V>(Rows<'a, (), V>);

impl<V: Data> Values<'_, V> {
    /// The next value, borrowed.
    #[inline(always)]
    pub fn next_ref(&mut self) -> Option<V::Ref<'_>> {
        self.0.next_ref().map(|((), value)| value)
    }
}

impl<V: Data> Iterator for Values<'_, V> {
    type Item = V;

    #[inline(always)]
    fn next(&mut self) -> Option<V> {
        self.next_ref().map(V::own)
    }
}
