//! What a condition comes to for records that are known only in part.

use super::operator::Operator;
use super::rule::{Rule, Set, Test};
use super::{Filter, Node};
use crate::fields::value::Value;

impl Filter {
    /// Its result, if that follows from what `leaf` knows of each comparison's, by its number.
    pub(in crate::fields) fn foreseen(&self, leaf: &dyn Fn(usize) -> Option<bool>) -> Option<bool> {
        self.root.foreseen(leaf)
    }

    /// Whether more lines in the field of the comparison at `index` cannot make a record that has
    /// met the condition fail it.
    pub(in crate::fields) fn lasts_with_more_lines(&self, index: usize) -> bool {
        let comparison = &self.comparisons[index];
        let looks_for_end =
            |regex: &Vec<u8>| regex.contains(&b'$') || regex.windows(2).any(|it| it == br"\z");
        self.root.is_negated(index).is_some_and(|is_negated| {
            comparison.operator
                == [Operator::Matches, Operator::NotMatches][usize::from(is_negated)]
        }) && !comparison.operands.iter().any(looks_for_end)
    }
}

impl Node {
    fn foreseen(&self, leaf: &dyn Fn(usize) -> Option<bool>) -> Option<bool> {
        let (parts, decisive) = match self {
            &Self::Leaf(index) => return leaf(index),
            Self::Not(inner) => return inner.foreseen(leaf).map(|it| !it),
            Self::All(parts) => (parts, false),
            Self::Any(parts) => (parts, true),
        };
        let results: Vec<_> = parts.iter().map(|it| it.foreseen(leaf)).collect();
        match results.contains(&Some(decisive)) {
            true => Some(decisive),
            false => (!results.contains(&None)).then_some(!decisive),
        }
    }

    /// Whether an odd number of `not`s is above the comparison at `index`, if that is in this node.
    fn is_negated(&self, index: usize) -> Option<bool> {
        match self {
            &Self::Leaf(leaf) => (leaf == index).then_some(false),
            Self::Not(inner) => inner.is_negated(index).map(|it| !it),
            Self::All(parts) | Self::Any(parts) => parts.iter().find_map(|it| it.is_negated(index)),
        }
    }
}

impl Test {
    /// Its result on every value from `least` to `most`, if it is the same for all. Both are of one
    /// type, or none.
    pub(in crate::fields) fn between(&self, least: Value<'_>, most: Value<'_>) -> Option<bool> {
        match &self.rule {
            Rule::Order(bound) | Rule::TimeOrMonth(bound, _) => {
                let passes = |value: Value<'_>| {
                    value != Value::None && self.operator.accepts(value.cmp(&bound.value()))
                };
                Some(passes(least)).filter(|&it| it == passes(most))
            }
            Rule::Among(set) => {
                (set.between(least, most)).map(|it| it != (self.operator == Operator::NotEqual))
            }
            _ => None,
        }
    }
}

impl Set {
    fn between(&self, least: Value<'_>, most: Value<'_>) -> Option<bool> {
        if least == most {
            return Some(self.contains(least));
        } else if self.ignores_case || !self.networks.is_empty() || !self.days.is_empty() {
            return None;
        }
        let mut ranges = (self.values.iter().map(|it| [it.value(); 2])).chain(
            self.ranges
                .iter()
                .map(|[first, last]| [first.value(), last.value()]),
        );
        match ranges.find(|&[first, last]| first <= most && least <= last) {
            None => Some(false),
            Some([first, last]) => (first <= least && most <= last).then_some(true),
        }
    }
}
