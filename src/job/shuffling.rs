//! What a job asks of one shuffle, and which of those requests cannot go together.

use std::sync::Arc;

use super::groups::Grouping;
use super::partition::Partitioner;
use super::reducer::ReducePartition;
use crate::error::{Error, Result};
use crate::merge::{Fold, GroupLimit};
use crate::shuffle::{Combiner, GroupLen, KeyLayout, Rules};

/// The settings that a job gives between a mapper and its reducer.
#[derive(Default)]
pub(super) struct Shuffling {
    pub(super) combiner: Option<Combiner>,
    pub(super) partitioner: Option<Partitioner>,
    pub(super) keeps_order: bool,
    pub(super) is_unique: bool,
    pub(super) shares_groups: bool,
    pub(super) is_join: bool,
    pub(super) limit: Option<u64>,
    /// If the limit is for each group, what measures a group's name in the job's key.
    pub(super) limited_group: Option<Arc<GroupLen>>,
}

impl Shuffling {
    /// The first method that was called for these settings and not, to the same effect, for `other`.
    pub(super) fn first_not_in(&self, other: &Self) -> Option<&'static str> {
        let combines_alike = match (&self.combiner, &other.combiner) {
            (Some(ours), Some(theirs)) => ours.is_same_as(theirs),
            (ours, _) => ours.is_none(),
        };
        let partitions_alike = matches!(
            (&self.partitioner, &other.partitioner),
            (None, _) | (Some(Partitioner::Balanced), Some(Partitioner::Balanced))
        );
        let differences = [
            ("`combine`", !combines_alike),
            ("a partitioner", !partitions_alike),
            ("`unique`", self.is_unique && !other.is_unique),
            ("`limit`", self.limit.is_some() && self.limit != other.limit),
            (
                "`share_large_groups`",
                self.shares_groups && !other.shares_groups,
            ),
        ];
        let first = differences.into_iter().find(|(_, differs)| *differs);
        first.map(|(method, _)| method)
    }

    /// The first method that was called, of those that keep some of a key's values from its reducer.
    pub(super) fn first_that_drops_values(&self) -> Option<&'static str> {
        let settings = [
            ("`combine`", self.combiner.is_some()),
            ("`unique`", self.is_unique),
            ("`limit`", self.limit.is_some()),
            ("`share_large_groups`", self.shares_groups),
        ];
        settings.into_iter().find(|it| it.1).map(|it| it.0)
    }

    /// Refuses a setting that a reducer of such groups would leave without effect.
    pub(super) fn check(&self, grouping: &Grouping) -> Result<()> {
        if self.is_unique && self.combiner.is_some() {
            return Err(Error::usage(
                "`unique` keeps a key's first value and `combine` merges them all: choose one",
            ));
        }
        if self.shares_groups && !matches!(grouping, Grouping::Prefix(_)) {
            return Err(
                Error::usage("`share_large_groups` needs a reducer that takes `Rows`")
                    .with_hint("use `reduce_grouped`, or leave it out"),
            );
        }
        Ok(())
    }
}

/// One stage of a job after its mappers: a shuffle and its reducer.
pub(super) struct Reduction<'j> {
    pub(super) shuffling: Shuffling,
    pub(super) grouping: Grouping,
    /// Whether one reducer has to see a whole partition.
    pub(super) is_stateful: bool,
    pub(super) reduce: Box<dyn ReducePartition + 'j>,
}

impl Reduction<'_> {
    /// For a shuffle into that many `partitions`, of records from that many `inputs`.
    pub(super) fn rules(&self, partitions: usize, inputs: usize) -> Rules {
        let shuffling = &self.shuffling;
        let place = (shuffling.partitioner.as_ref())
            .and_then(|partitioner| partitioner.placer(partitions, !shuffling.keeps_order));
        let mut layout = KeyLayout::numbering(
            place.as_ref().map_or(1, |_| partitions),
            shuffling.keeps_order.then_some(inputs),
        );
        let is_balanced = self.is_balanced(partitions);
        let needs_key_end = match self.grouping {
            Grouping::None => is_balanced,
            Grouping::Key => true,
            Grouping::Prefix(_) => false,
        };
        if !needs_key_end && !shuffling.is_unique {
            layout = layout.packed();
        }
        let mut group_len: Box<GroupLen> = match self.grouping.clone() {
            _ if self.is_stateful => Box::new(move |_| layout.partition_len()),
            Grouping::Prefix(prefix_len) => {
                Box::new(move |key| layout.prefix_end(key, &*prefix_len))
            }
            Grouping::None if !shuffling.is_unique && !is_balanced => Box::new(<[u8]>::len),
            Grouping::None | Grouping::Key => Box::new(move |key| layout.job_key_end(key)),
        };
        let per_group = shuffling.limit.zip(shuffling.limited_group.clone());
        let group_limit = per_group.map(|(records, name_len)| GroupLimit {
            records,
            group_len: Arc::new(move |key| layout.prefix_end(key, &*name_len)),
        });
        if let Some(limit) = group_limit.clone() {
            // A group's records are counted in one range.
            group_len = Box::new(move |key| group_len(key).min((limit.group_len)(key)));
        }
        let combiner = shuffling.combiner.as_ref();
        let fold = match combiner {
            Some(combiner) => Fold::Combine(Arc::clone(&combiner.fold)),
            None if shuffling.is_unique => Fold::First {
                ignored: layout.order_len(),
            },
            None => Fold::None,
        };
        Rules {
            layout,
            place,
            group_len,
            shares_groups: shuffling.shares_groups && !is_balanced && group_limit.is_none(),
            fold,
            make_table: combiner.map(|combiner| Arc::clone(&combiner.make_table)),
            limit: shuffling.limit.filter(|_| group_limit.is_none()),
            group_limit,
        }
    }

    /// All that shapes its runs, but for what is inside closures.
    pub(super) fn describe(&self, partitions: usize) -> String {
        let own = &self.shuffling;
        let partitioner = own.partitioner.as_ref().map(Partitioner::describe);
        let grouping = match self.grouping {
            Grouping::None => "records",
            Grouping::Key => "keys",
            Grouping::Prefix(_) => "prefixes",
        };
        let flags = [
            own.combiner.is_some(),
            own.keeps_order,
            own.is_unique,
            self.is_stateful,
            own.limited_group.is_some(),
        ];
        format!(
            "{:?}",
            (partitions, partitioner, grouping, flags, own.limit)
        )
    }

    pub(super) fn is_balanced(&self, partitions: usize) -> bool {
        matches!(self.shuffling.partitioner, Some(Partitioner::Balanced)) && partitions > 1
    }

    /// A limit counts in key order, and chosen partitions come in another. If this stage has both,
    /// takes the limit out into a stage to go before it.
    pub(super) fn split_off_limit(&mut self, partitions: usize) -> Option<Self> {
        let own = &mut self.shuffling;
        let is_chosen = matches!(own.partitioner, Some(Partitioner::Chosen(_))) && partitions > 1;
        let limit = own.limit.take_if(|_| is_chosen)?;
        Some(Self {
            shuffling: Shuffling {
                combiner: own.combiner.take(),
                keeps_order: own.keeps_order,
                is_unique: std::mem::take(&mut own.is_unique),
                limit: Some(limit),
                limited_group: own.limited_group.take(),
                ..Shuffling::default()
            },
            // The reducer needs to find the end of each key.
            grouping: Grouping::Key,
            is_stateful: false,
            reduce: Box::new(|groups, _, next| {
                let layout = groups.layout();
                groups.for_each_raw(|key, value| next.emit_encoded(layout.job_key(key), value))
            }),
        })
    }
}
