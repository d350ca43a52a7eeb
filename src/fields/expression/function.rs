//! The functions and operators that need all their arguments: their types, and what applies each.

use super::calendar::{self, Part};
use super::call::Call;
use super::choice::common_kind;
use super::regex::{self, Replacement};
use super::text::{self, Ends};
use super::{numbers, order};
use crate::fields::arithmetic::Arithmetic;
use crate::fields::cell::Cell;
use crate::fields::condition::Operator;
use crate::fields::pattern::{Matcher, Pattern};
use crate::fields::spec::FieldType;
use crate::fields::time::Period;
use crate::fields::time::TimeFormat;

/// A function of at most three arguments. What is the same for all records is part of it.
#[derive(Clone)]
pub enum Function {
    Arithmetic(Arithmetic),
    Abs,
    Compare {
        operator: Operator,
        /// Whether it is `=` or `!=` with quoted text that is no number, and so equals none.
        has_word: bool,
    },
    /// The one of two that stands in this order to the other.
    Extreme(Operator),
    Not,
    IsNull,
    Text,
    Concat,
    Length,
    Lower,
    Upper,
    Trim(Ends),
    Substring,
    Replace,
    SplitPart,
    StartsWith,
    EndsWith,
    Contains,
    UrlDecode,
    Sha256,
    Matches(Pattern),
    /// With the number of a group.
    Extract(Pattern, usize),
    Substitute(Pattern, Replacement),
    Epoch,
    EpochMs,
    Format(TimeFormat),
    Part(Part),
}

impl Function {
    /// What an argument has to be, where `has_number` says whether any is plainly a number. A time
    /// may stand for a number.
    pub(super) fn wants(&self, position: usize, has_number: bool) -> FieldType {
        match (self, position) {
            (Self::Arithmetic(_) | Self::Abs, _)
            | (Self::Substring, 1..)
            | (Self::SplitPart, 2) => FieldType::Number,
            (Self::Compare { .. } | Self::Extreme(_), _) if has_number => FieldType::Number,
            (Self::Epoch | Self::Format(_) | Self::Part(_), _) => FieldType::Time,
            _ => FieldType::AsMarked,
        }
    }

    /// The type of its values, given those of its arguments. NULL has none.
    pub fn kind(&self, arguments: &[Option<FieldType>]) -> FieldType {
        use Arithmetic::{Add, Round, RoundDown, RoundUp, Subtract};
        use FieldType::{AsMarked, Bucket, Duration, Number, Text, Time};
        let [a, b] = [0, 1].map(|at| match arguments.get(at) {
            Some(Some(Bucket(_))) => Time,
            kind => kind.copied().flatten().unwrap_or(Number),
        });
        let is_date = |at: usize| arguments.get(at) == Some(&Some(Bucket(Period::DAY)));
        match (self, a, b) {
            (Self::Arithmetic(Subtract), ..) if is_date(0) && is_date(1) => Number,
            (Self::Arithmetic(Add | Subtract), _, Number) if is_date(0) => Bucket(Period::DAY),
            (Self::Arithmetic(Add), Number, _) if is_date(1) => Bucket(Period::DAY),
            (Self::Arithmetic(Add), Text, _) | (Self::Arithmetic(Add), _, Text)
                if is_date(0) || is_date(1) =>
            {
                AsMarked
            }
            (Self::Arithmetic(Subtract), Time, Time) => Duration,
            (Self::Arithmetic(Add | Subtract), AsMarked, _)
            | (Self::Arithmetic(Add | Subtract), _, AsMarked)
            | (Self::Arithmetic(Subtract), Time, Text)
            | (Self::Arithmetic(Subtract), Text, Time)
            | (Self::EpochMs, AsMarked | Text, _) => AsMarked,
            (Self::Arithmetic(Add | Subtract), Time, _) | (Self::Arithmetic(Add), _, Time) => Time,
            (Self::Arithmetic(Add | Subtract | Round | RoundDown | RoundUp), Duration, _)
            | (Self::Arithmetic(Add | Subtract), _, Duration)
            | (Self::Abs, Duration, _) => Duration,
            (Self::EpochMs, Number, _) => Time,
            (Self::Arithmetic(_) | Self::Abs | Self::Length, ..)
            | (Self::Epoch | Self::EpochMs | Self::Part(_), ..) => Number,
            (Self::Extreme(_), ..) => common_kind(arguments.iter().flatten().copied()),
            (Self::Compare { .. } | Self::Not | Self::IsNull | Self::Matches(_), ..)
            | (Self::StartsWith | Self::EndsWith | Self::Contains, ..) => AsMarked,
            _ => Text,
        }
    }

    /// Whether it may make new text that is as long as an argument.
    pub fn copies_text(&self) -> bool {
        use Function::{Concat, Lower, Replace, Substitute, Upper, UrlDecode};
        matches!(
            self,
            Concat | Lower | Upper | Replace | UrlDecode | Substitute(..)
        )
    }

    pub fn pattern(&self) -> Option<&Pattern> {
        match self {
            Self::Matches(it) | Self::Extract(it, _) | Self::Substitute(it, _) => Some(it),
            _ => None,
        }
    }

    /// Fills the cells of the call. `matcher` is the thread's own, and is made if there is none.
    pub fn apply(&self, call: &mut Call<'_, '_>, matcher: &mut Option<Box<Matcher>>) {
        let matcher = |pattern: &Pattern| {
            let matcher = matcher;
            matcher.get_or_insert_with(|| Box::new(pattern.matcher()))
        };
        match self {
            &Self::Arithmetic(operation) => numbers::calculate(call, operation),
            Self::Abs => numbers::abs(call),
            &Self::Compare { operator, has_word } => order::compare(call, operator, has_word),
            &Self::Extreme(operator) => order::extreme(call, operator),
            Self::Not => call.each(|call, row| Ok(Cell::Truth(!call.truth(0, row)?))),
            Self::IsNull => {
                call.each(|call, row| Ok(Cell::Truth(matches!(call.cell(0, row), Cell::None))));
            }
            Self::Text => call.each(|call, row| call.text(0, row).map(Cell::text)),
            Self::Concat => text::concat(call),
            Self::Length => text::length(call),
            Self::Lower => text::change_case::<false>(call),
            Self::Upper => text::change_case::<true>(call),
            &Self::Trim(ends) => text::trim(call, ends),
            Self::Substring => text::substring(call),
            Self::Replace => text::replace(call),
            Self::SplitPart => text::split_part(call),
            Self::StartsWith => text::test(call, <[u8]>::starts_with),
            Self::EndsWith => text::test(call, <[u8]>::ends_with),
            Self::Contains => text::contains(call),
            Self::UrlDecode => text::url_decode(call),
            Self::Sha256 => text::sha256(call),
            Self::Matches(pattern) => regex::matches(call, matcher(pattern)),
            Self::Extract(pattern, group) => regex::extract(call, matcher(pattern), *group),
            Self::Substitute(pattern, with) => regex::substitute(call, matcher(pattern), with),
            Self::Epoch => calendar::epoch(call),
            Self::EpochMs => calendar::epoch_ms(call),
            Self::Format(format) => calendar::format(call, format),
            &Self::Part(part) => calendar::part(call, part),
        }
    }
}
