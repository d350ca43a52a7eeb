//! The operators of a test, and their spellings.

use std::cmp::Ordering;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Matches,
    NotMatches,
    In,
}

/// A spelling comes before any that it starts with.
pub const OPERATORS: [(&str, Operator); 11] = [
    ("==", Operator::Equal),
    ("<>", Operator::NotEqual),
    ("=~", Operator::Matches),
    ("!=", Operator::NotEqual),
    ("!~", Operator::NotMatches),
    ("<=", Operator::AtMost),
    (">=", Operator::AtLeast),
    ("=", Operator::Equal),
    ("<", Operator::Less),
    (">", Operator::Greater),
    ("~", Operator::Matches),
];

impl Operator {
    pub fn is_regex(self) -> bool {
        matches!(self, Self::Matches | Self::NotMatches)
    }

    pub fn orders(self) -> bool {
        matches!(
            self,
            Self::Less | Self::AtMost | Self::Greater | Self::AtLeast
        )
    }

    /// Whether a value passes that stands in this order to the operand.
    #[inline]
    pub fn accepts(self, order: Ordering) -> bool {
        use Operator::{AtLeast, AtMost, Equal, Greater, Less, NotEqual};
        match order {
            Ordering::Less => matches!(self, Less | AtMost | NotEqual),
            Ordering::Equal => matches!(self, AtMost | AtLeast | Equal),
            Ordering::Greater => matches!(self, Greater | AtLeast | NotEqual),
        }
    }
}
