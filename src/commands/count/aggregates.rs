//! What can be computed from the values of a group. A new one is an [`Aggregate`], and a line
//! among the options.

use std::any::Any;

use super::sum::Sum;
use crate::fields::{Level, Number, Value};

/// What the shuffle has to carry of a field's values.
#[derive(Clone, Copy, Default)]
pub struct Reads {
    /// How many there are, which any summary says.
    pub summary: bool,
    pub sum: bool,
    pub extremes: bool,
    /// Whether the field is a condition, which has a value only where it is true.
    pub condition: bool,
    /// Each different value, in order, after all the summaries.
    pub list: bool,
    /// Values with their places in the group's order, among them the first.
    pub first: bool,
    /// The same, and the last.
    pub last: bool,
    /// Whether it wants only the values at some ranks of the list. One thread then has to see the
    /// whole group.
    pub ranks: bool,
}

impl Reads {
    pub fn picks(self) -> bool {
        self.first || self.last
    }
}

/// Some of a group's values. Only the parts that an aggregate [reads](Aggregate::reads) are set.
pub struct Digest<'a> {
    pub count: u64,
    pub sum: Addend<'a>,
    /// The least and the greatest.
    pub extremes: [Value<'a>; 2],
}

#[derive(Clone, Copy)]
pub enum Addend<'a> {
    /// A mantissa and its scale.
    Scaled(i128, u8),
    /// This number, for each of the values.
    Each(Number<'a>),
}

/// One column's state on one thread, for one group after another.
pub trait Aggregate: Any + Send {
    fn reads(&self) -> Reads;

    /// Starts a group.
    fn clear(&mut self);

    fn add_summary(&mut self, _digest: &Digest<'_>) {}

    /// Adds an encoded value that `count` records had. It is greater than the last, or may be equal
    /// to it if all who read the list want [ranks](Reads::ranks).
    fn add_listed(&mut self, _value: &[u8], _count: u64) {}

    /// For how many of the list's next records it does not need the value.
    fn skippable(&self) -> u64 {
        0
    }

    /// Passes over that many.
    fn skip(&mut self, _count: u64) {}

    /// Adds an encoded value. Places compare as bytes, and come in any order.
    fn add_placed(&mut self, _value: &[u8], _place: &[u8]) {}

    /// Adds the state that another thread has of the same column and group, unless
    /// [`Reads::ranks`] rules that out.
    fn add_piece(&mut self, _piece: &dyn Any) {}

    /// The value for a group of that many `rows`.
    fn value(&mut self, rows: u64) -> Value<'_>;

    /// The value as the shuffle had it, if it may be text, a level or JSON, which only that tells
    /// apart.
    fn encoded(&self) -> Option<&[u8]> {
        None
    }

    /// The place that the [`encoded`](Self::encoded) value came with.
    fn place(&self) -> &[u8] {
        &[]
    }

    /// The value, if it is plainly an integer. That comes back in registers, and so is quicker.
    fn integer(&self) -> Option<i64> {
        None
    }
}

/// The number of records that meet a condition, or their share.
#[derive(Default)]
pub struct Matches {
    is_share: bool,
    count: u64,
    digits: Vec<u8>,
}

impl Matches {
    pub fn count() -> Box<dyn Aggregate> {
        Box::<Self>::default()
    }

    pub fn share() -> Box<dyn Aggregate> {
        Box::new(Self {
            is_share: true,
            ..Self::default()
        })
    }
}

impl Aggregate for Matches {
    fn reads(&self) -> Reads {
        Reads {
            summary: true,
            condition: true,
            ..Reads::default()
        }
    }

    fn clear(&mut self) {
        self.count = 0;
    }

    fn add_summary(&mut self, digest: &Digest<'_>) {
        self.count += digest.count;
    }

    fn add_piece(&mut self, piece: &dyn Any) {
        self.count += same_column::<Self>(piece).count;
    }

    fn value(&mut self, rows: u64) -> Value<'_> {
        match rows {
            _ if !self.is_share => count_value(self.count),
            0 => Value::None,
            _ => {
                let mut matches = Sum::default();
                matches.add(self.count.into(), 0);
                Value::Number(matches.mean(rows, &mut self.digits))
            }
        }
    }

    fn integer(&self) -> Option<i64> {
        (!self.is_share).then_some(self.count as i64)
    }
}

/// The exact sum, or the mean.
#[derive(Default)]
pub struct Total {
    is_mean: bool,
    count: u64,
    sum: Sum,
    digits: Vec<u8>,
}

impl Total {
    pub fn sum() -> Box<dyn Aggregate> {
        Box::<Self>::default()
    }

    pub fn mean() -> Box<dyn Aggregate> {
        Box::new(Self {
            is_mean: true,
            ..Self::default()
        })
    }
}

impl Aggregate for Total {
    fn reads(&self) -> Reads {
        Reads {
            summary: true,
            sum: true,
            ..Reads::default()
        }
    }

    fn clear(&mut self) {
        self.count = 0;
        self.sum.clear();
    }

    fn add_summary(&mut self, digest: &Digest<'_>) {
        self.count += digest.count;
        match digest.sum {
            Addend::Scaled(mantissa, scale) => self.sum.add(mantissa, scale.into()),
            Addend::Each(number) => self.sum.add_long(number, digest.count),
        }
    }

    fn add_piece(&mut self, piece: &dyn Any) {
        let piece: &Self = same_column(piece);
        self.count += piece.count;
        self.sum.add_sum(&piece.sum);
    }

    fn value(&mut self, _: u64) -> Value<'_> {
        match self.count {
            0 => Value::None,
            count if self.is_mean => Value::Number(self.sum.mean(count, &mut self.digits)),
            _ => Value::Number(self.sum.total(&mut self.digits)),
        }
    }

    fn integer(&self) -> Option<i64> {
        (self.sum.integer()).filter(|_| self.count > 0 && !self.is_mean)
    }
}

/// The least value, or the greatest.
#[derive(Default)]
pub struct Extreme {
    is_greatest: bool,
    held: Held,
}

impl Extreme {
    pub fn least() -> Box<dyn Aggregate> {
        Box::<Self>::default()
    }

    pub fn greatest() -> Box<dyn Aggregate> {
        Box::new(Self {
            is_greatest: true,
            ..Self::default()
        })
    }

    #[inline]
    fn offer(&mut self, value: Value<'_>) {
        let is_better = match (value, self.held.get()) {
            (Value::None, _) => false,
            (_, Value::None) => true,
            (_, held) => (in_order(value) > in_order(held)) == self.is_greatest,
        };
        if is_better {
            self.held.set(value);
        }
    }
}

impl Aggregate for Extreme {
    fn reads(&self) -> Reads {
        Reads {
            summary: true,
            extremes: true,
            ..Reads::default()
        }
    }

    fn clear(&mut self) {
        self.held.set(Value::None);
    }

    fn add_summary(&mut self, digest: &Digest<'_>) {
        self.offer(digest.extremes[usize::from(self.is_greatest)]);
    }

    fn add_piece(&mut self, piece: &dyn Any) {
        self.offer(same_column::<Self>(piece).held.get());
    }

    fn value(&mut self, _: u64) -> Value<'_> {
        self.held.get()
    }
}

/// The number of different values.
pub struct Distinct(u64);

impl Distinct {
    pub fn count() -> Box<dyn Aggregate> {
        Box::new(Self(0))
    }
}

impl Aggregate for Distinct {
    fn reads(&self) -> Reads {
        Reads {
            list: true,
            ..Reads::default()
        }
    }

    fn clear(&mut self) {
        self.0 = 0;
    }

    fn add_listed(&mut self, _: &[u8], _: u64) {
        self.0 += 1;
    }

    fn add_piece(&mut self, piece: &dyn Any) {
        self.0 += same_column::<Self>(piece).0;
    }

    fn value(&mut self, _: u64) -> Value<'_> {
        count_value(self.0)
    }
}

pub fn same_column<A: Aggregate>(piece: &dyn Any) -> &A {
    let piece = piece.downcast_ref();
    piece.expect("every thread has the same columns")
}

#[inline]
pub fn count_value(count: u64) -> Value<'static> {
    Value::Number((count as i64).into())
}

/// The only text that is summed up or picked is the name of a level.
#[inline]
pub fn level_of(value: Value<'_>) -> Option<Level> {
    match value {
        Value::Text(name) => Level::parse(name),
        _ => None,
    }
}

/// What an aggregate's value is compared as: for a level, its place on the scale.
#[inline]
pub fn in_order(value: Value<'_>) -> Value<'_> {
    level_of(value).map_or(value, |level| count_value(level as u64))
}

/// A number, a time or a level that outlives the entry that it came from.
#[derive(Default)]
struct Held {
    small: Option<Value<'static>>,
    long: Vec<u8>,
}

impl Held {
    #[inline]
    fn get(&self) -> Value<'_> {
        match self.small {
            Some(value) => value,
            None if self.long.is_empty() => Value::None,
            None => Value::Number(Number::Long(&self.long)),
        }
    }

    #[inline]
    fn set(&mut self, value: Value<'_>) {
        self.long.clear();
        let name = || level_of(value).map(|level| Value::Text(level.name().as_bytes()));
        self.small = value.detached().or_else(name);
        if let Value::Number(Number::Long(text)) = value {
            self.long.extend_from_slice(text);
        }
    }
}
