//! The reducer of a join: it pairs the values of each key.
//!
//! The right side's files are listed first, so the arrival order in a key tells its side and brings
//! the right values first. Those are held, and the left values stream past them.

use super::cursor::{Cursor, Group};
use super::emitter::Emitter;
use super::groups::Groups;
use super::held::{Held, MoreValues};
use super::reducer::Partition;
use crate::error::Result;
use crate::run::Sorted;

/// Which pairs a [join](crate::Mapped::join) gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    /// Each left value with each right value of the same key.
    Inner,
    /// Those, and by itself each left value that has no match.
    Left,
    /// Those, and by itself each value of either side that has no match.
    Full,
    /// By itself, each left value that has a match.
    Semi,
    /// By itself, each left value that has none.
    Anti,
}

impl JoinKind {
    /// Whether a right value is ever part of a pair.
    pub(crate) fn has_right_values(self) -> bool {
        !matches!(self, Self::Semi | Self::Anti)
    }

    /// Whether a value of `side` that has no match makes a pair by itself.
    pub(crate) fn keeps_unmatched(self, side: Side) -> bool {
        match side {
            Side::Left => matches!(self, Self::Left | Self::Full | Self::Anti),
            Side::Right => self == Self::Full,
        }
    }
}

/// One of a join's two inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Left,
    Right,
}

impl Side {
    /// The names of the counters of its records that have a match, and of those that have none.
    pub(crate) fn counters(self) -> [&'static str; 2] {
        match self {
            Self::Left => ["left_matched", "left_unmatched"],
            Self::Right => ["right_matched", "right_unmatched"],
        }
    }
}

/// Takes the pairs of one range and partition, with keys and values as they were encoded.
pub(crate) trait Pairs {
    /// The types that it emits, if the job has a next stage.
    type Key;
    type Value;

    fn pair(
        &mut self,
        key: &[u8],
        left: Option<&[u8]>,
        right: Option<&[u8]>,
        out: &mut Emitter<'_, Self::Key, Self::Value>,
    ) -> Result<()>;

    /// Hears of a key that only `side` has.
    #[inline(always)]
    fn unmatched(&mut self, _side: Side, _key: &[u8]) {}
}

/// The records of one key.
struct Records<'a> {
    cursor: &'a mut Cursor,
    group: Group<'a>,
    right_files: usize,
    /// The side of the present record. There is none after the last.
    side: Option<Side>,
}

impl Records<'_> {
    #[inline(always)]
    fn advance(&mut self) -> Result<Option<Side>> {
        self.side = None;
        if self.cursor.spend_in(self.group)? {
            let item = self.cursor.records.item();
            let is_right = self.cursor.layout.input_rank(&item, self.group.len) < self.right_files;
            self.side = Some(if is_right { Side::Right } else { Side::Left });
        }
        Ok(self.side)
    }

    #[inline(always)]
    fn value(&self) -> &[u8] {
        self.cursor.value()
    }
}

/// The right values of a key, from the present one on.
struct RightValues<'a, 'b> {
    records: &'a mut Records<'b>,
    has_started: bool,
}

impl MoreValues for RightValues<'_, '_> {
    fn advance(&mut self) -> Result<bool> {
        let is_first = !std::mem::replace(&mut self.has_started, true);
        Ok(is_first || self.records.advance()? == Some(Side::Right))
    }

    fn value(&self) -> &[u8] {
        self.records.value()
    }
}

/// Gives `pairs` what `groups` have of `partition`, and counts the records of each side.
#[inline(always)]
pub(super) fn pair_up<P: Pairs>(
    kind: JoinKind,
    groups: &mut Groups,
    partition: &Partition<'_>,
    mut pairs: P,
    out: &mut Emitter<'_, P::Key, P::Value>,
) -> Result<()> {
    let mut held = Held::new(partition.context);
    let holds = kind.has_right_values();
    let (mut left_counts, mut right_counts) = ([0; 2], [0; 2]);
    groups.for_each_group(
        #[inline(always)]
        |name, cursor, group| {
            let key = name.remaining();
            let mut records = Records {
                cursor,
                group,
                right_files: partition.right_files,
                side: None,
            };
            let mut rights = 0;
            while records.advance()? == Some(Side::Right) {
                rights += 1;
                if holds && !held.push(records.value()) {
                    rights = held.spill(&mut RightValues {
                        records: &mut records,
                        has_started: false,
                    })?;
                    break;
                }
            }
            right_counts[usize::from(records.side.is_none())] += rights;
            if records.side.is_none() {
                pairs.unmatched(Side::Right, key);
                if kind.keeps_unmatched(Side::Right) {
                    held.for_each(|right| pairs.pair(key, None, Some(right), out))?;
                }
            } else if rights == 0 {
                pairs.unmatched(Side::Left, key);
            }
            let is_alone = match rights {
                0 => kind.keeps_unmatched(Side::Left),
                _ => kind == JoinKind::Semi,
            };
            while records.side.is_some() {
                let left = Some(records.value());
                left_counts[usize::from(rights == 0)] += 1;
                match is_alone {
                    true => pairs.pair(key, left, None, out)?,
                    false => held.for_each(
                        #[inline(always)]
                        |right| pairs.pair(key, left, Some(right), out),
                    )?,
                }
                records.advance()?;
            }
            held.clear();
            Ok(())
        },
    )?;
    for (side, counts) in [(Side::Left, left_counts), (Side::Right, right_counts)] {
        for (name, count) in side.counters().into_iter().zip(counts) {
            out.count(name, count as i64)?;
        }
    }
    Ok(())
}
