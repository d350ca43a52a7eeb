//! The terms of an expression, and how a function's name and arguments make one.

use super::calendar::Part;
use super::choice::Chooser;
use super::function::Function;
use super::regex::{self, Replacement};
use super::syntax::Text;
use super::text::Ends;
use crate::fields::arithmetic::Arithmetic;
use crate::fields::clue::nearest;
use crate::fields::condition::Operator;
use crate::fields::constant::Constant;
use crate::fields::number::Number;
use crate::fields::pattern::Pattern;
use crate::fields::spec::{Field, FieldType};
use crate::fields::time::TimeFormat;
use crate::fields::value::Value;
use crate::{Error, Result, excerpt};

/// Each function, with the fewest and the most arguments that it takes.
#[rustfmt::skip]
const FUNCTIONS: &[(&str, usize, usize)] = &[
    ("coalesce", 1, ANY), ("ifnull", 2, 2), ("nullif", 2, 2), ("if", 3, 3), ("try", 1, 1),
    ("greatest", 1, ANY), ("least", 1, ANY),
    ("abs", 1, 1), ("round", 1, 2), ("floor", 1, 1), ("ceil", 1, 1), ("ceiling", 1, 1),
    ("length", 1, 1), ("lower", 1, 1), ("upper", 1, 1), ("trim", 1, 2), ("ltrim", 1, 2),
    ("rtrim", 1, 2), ("substr", 2, 3), ("substring", 2, 3), ("replace", 3, 3), ("split_part", 3, 3),
    ("concat", 1, ANY), ("starts_with", 2, 2), ("ends_with", 2, 2), ("contains", 2, 2),
    ("regexp_matches", 2, 3), ("regexp_extract", 2, 4), ("regexp_replace", 3, 4),
    ("url_decode", 1, 1), ("sha256", 1, 1),
    ("epoch", 1, 1), ("epoch_ms", 1, 1), ("strftime", 2, 2),
    ("year", 1, 1), ("month", 1, 1), ("day", 1, 1), ("hour", 1, 1), ("minute", 1, 1), ("isodow", 1, 1),
];
const ANY: usize = usize::MAX;

/// One value of an expression.
#[derive(Clone)]
pub struct Term {
    pub operation: Operation,
    /// Earlier terms. Several may share one.
    pub arguments: Vec<usize>,
    /// Its place in the text.
    pub(super) at: usize,
}

#[derive(Clone)]
pub enum Operation {
    Field(Field),
    Constant(Constant),
    /// The argument, with the modifiers of this field.
    Cast(Field),
    Call(Function),
    Choose(Chooser),
}

/// The terms so far.
pub struct Terms<'a> {
    pub text: Text<'a>,
    pub list: Vec<Term>,
    /// The place of what was read last.
    pub at: usize,
}

impl Terms<'_> {
    pub fn push(&mut self, operation: Operation, arguments: &[usize]) -> usize {
        self.list.push(Term {
            operation,
            arguments: arguments.into(),
            at: self.at,
        });
        self.list.len() - 1
    }

    pub fn constant(&mut self, constant: impl Into<Constant>) -> usize {
        self.push(Operation::Constant(constant.into()), &[])
    }

    pub fn choose(&mut self, chooser: Chooser, arguments: &[usize]) -> usize {
        self.push(Operation::Choose(chooser), arguments)
    }

    /// A field that has to be a number or a time is read as one at once, which is quicker than
    /// converting its text, and names the field if it is none.
    pub fn call(&mut self, function: Function, arguments: &[usize]) -> usize {
        let has_number = arguments.iter().any(|&it| self.is_number(it));
        // What is taken from a time may be another.
        let may_be_time = matches!(function, Function::Arithmetic(Arithmetic::Subtract))
            && arguments.iter().any(|&it| self.is_time(it));
        for (position, &argument) in arguments.iter().enumerate() {
            if let Operation::Field(field) = &mut self.list[argument].operation {
                match function.wants(position, has_number) {
                    FieldType::Number if may_be_time => {}
                    FieldType::Number => field.numeric = true,
                    FieldType::Time => field.kind = field.kind.or(Some(FieldType::Time)),
                    _ => {}
                }
            }
        }
        self.push(Operation::Call(function), arguments)
    }

    pub fn compare(&mut self, operator: Operator, arguments: [usize; 2]) -> usize {
        let is_word = |it| (self.literal(it)).is_some_and(|text| Number::parse(text).is_none());
        let has_word = !operator.orders() && arguments.into_iter().any(is_word);
        self.call(Function::Compare { operator, has_word }, &arguments)
    }

    pub fn round(&mut self, how: Arithmetic, number: usize, by: i64) -> usize {
        let by = self.constant(by);
        self.call(Function::Arithmetic(how), &[number, by])
    }

    fn is_number(&self, term: usize) -> bool {
        match &self.list[term].operation {
            Operation::Constant(constant) => matches!(constant.value(), Value::Number(_)),
            _ => false,
        }
    }

    fn is_time(&self, term: usize) -> bool {
        match &self.list[term].operation {
            Operation::Field(field) | Operation::Cast(field) => field.is_time(),
            _ => false,
        }
    }

    /// The text of a term that is text in quotes.
    fn literal(&self, term: usize) -> Option<&[u8]> {
        match &self.list[term].operation {
            Operation::Constant(Constant::Text(text)) => Some(text),
            _ => None,
        }
    }

    /// The same, for `what` is read once for all records.
    pub fn fixed_text(&self, term: usize, what: &str) -> Result<String> {
        let reason = || format!("{what} has to be text in single quotes");
        let text = self
            .literal(term)
            .ok_or_else(|| self.refusal(term, reason()))?;
        Ok(String::from_utf8_lossy(text).into())
    }

    pub fn refusal(&self, term: usize, reason: impl std::fmt::Display) -> Error {
        self.text.refusal(self.list[term].at, reason)
    }

    /// Refuses a call, at the latest place, unless there is such a function.
    pub fn check_call(&self, name: &str, count: usize) -> Result<()> {
        let Some(&(_, fewest, most)) = FUNCTIONS.iter().find(|it| it.0 == name) else {
            let names: Vec<_> = FUNCTIONS.iter().map(|it| it.0.to_owned()).collect();
            let hint = match nearest(name, &names) {
                Some(near) => format!("did you mean '{near}'?"),
                None => format!("the functions are {}", names.join(", ")),
            };
            let reason = format!("unknown function '{}'", excerpt(name.as_bytes()));
            return Err(self.text.refusal(self.at, reason).with_hint(hint));
        };
        let takes = match (fewest, most) {
            _ if (fewest..=most).contains(&count) => return Ok(()),
            (1, 1) => "1 argument".into(),
            (_, ANY) => "at least 1 argument".into(),
            _ if fewest == most => format!("{most} arguments"),
            _ => format!("{fewest} to {most} arguments"),
        };
        let reason = format!("{name} takes {takes}, not {count}");
        Err(self.text.refusal(self.at, reason))
    }

    /// A call that [`check_call`](Self::check_call) has accepted.
    pub fn named_call(&mut self, name: &str, arguments: &[usize]) -> Result<usize> {
        let first = arguments[0];
        let function = match (name, arguments) {
            ("coalesce" | "ifnull", _) => return Ok(self.choose(Chooser::Coalesce, arguments)),
            ("if", _) => return Ok(self.choose(Chooser::Case, arguments)),
            ("try", _) => return Ok(self.choose(Chooser::Try, arguments)),
            ("nullif", &[_, other]) => {
                let is_equal = self.compare(Operator::Equal, [first, other]);
                let null = self.constant(Constant::NULL);
                return Ok(self.choose(Chooser::Case, &[is_equal, null, first]));
            }
            ("concat", _) => return Ok(self.concat(arguments)),
            ("greatest", _) => return Ok(self.extreme(Operator::Greater, arguments)),
            ("least", _) => return Ok(self.extreme(Operator::Less, arguments)),
            ("round", [_]) => return Ok(self.round(Arithmetic::Round, first, 0)),
            ("floor", _) => return Ok(self.round(Arithmetic::RoundDown, first, 1)),
            ("ceil" | "ceiling", _) => return Ok(self.round(Arithmetic::RoundUp, first, 1)),
            ("regexp_matches" | "regexp_extract" | "regexp_replace", _) => {
                let function = self.regex_function(name, arguments)?;
                return Ok(self.call(function, &[first]));
            }
            ("strftime", &[_, second]) => return self.strftime(first, second),
            ("round", _) => Function::Arithmetic(Arithmetic::Round),
            ("abs", _) => Function::Abs,
            ("length", _) => Function::Length,
            ("lower", _) => Function::Lower,
            ("upper", _) => Function::Upper,
            ("trim", _) => Function::Trim(Ends::Both),
            ("ltrim", _) => Function::Trim(Ends::Start),
            ("rtrim", _) => Function::Trim(Ends::End),
            ("substr" | "substring", _) => Function::Substring,
            ("replace", _) => Function::Replace,
            ("split_part", _) => Function::SplitPart,
            ("starts_with", _) => Function::StartsWith,
            ("ends_with", _) => Function::EndsWith,
            ("contains", _) => Function::Contains,
            ("url_decode", _) => Function::UrlDecode,
            ("sha256", _) => Function::Sha256,
            ("epoch", _) => Function::Epoch,
            ("epoch_ms", _) => Function::EpochMs,
            ("year", _) => Function::Part(Part::Year),
            ("month", _) => Function::Part(Part::Month),
            ("day", _) => Function::Part(Part::Day),
            ("hour", _) => Function::Part(Part::Hour),
            ("minute", _) => Function::Part(Part::Minute),
            _ => Function::Part(Part::Weekday),
        };
        Ok(self.call(function, arguments))
    }

    /// Unlike `||`, it passes over NULL.
    fn concat(&mut self, arguments: &[usize]) -> usize {
        let empty = self.constant(Constant::Text([].into()));
        arguments.iter().fold(empty, |start, &next| {
            let text = self.call(Function::Text, &[next]);
            let text = self.choose(Chooser::Coalesce, &[text, empty]);
            match start == empty {
                true => text,
                false => self.call(Function::Concat, &[start, text]),
            }
        })
    }

    /// A number goes first, so that all the others are compared as numbers.
    fn extreme(&mut self, operator: Operator, arguments: &[usize]) -> usize {
        let mut arguments = arguments.to_vec();
        arguments.sort_by_key(|&it| !self.is_number(it));
        let pair = |best, &next| self.call(Function::Extreme(operator), &[best, next]);
        arguments[1..].iter().fold(arguments[0], pair)
    }

    fn strftime(&mut self, first: usize, second: usize) -> Result<usize> {
        let is_swapped = self.literal(first).is_some() && self.literal(second).is_none();
        let (time, format) = if is_swapped {
            (second, first)
        } else {
            (first, second)
        };
        let text = self.fixed_text(format, "a time's format")?;
        let format = TimeFormat::new(&text).map_err(|directive| {
            let reason = format!("unknown directive '{}'", excerpt(directive.as_bytes()));
            (self.refusal(format, reason)).with_hint("write a format such as '%Y-%m-%d %H:%M:%S'")
        })?;
        Ok(self.call(Function::Format(format), &[time]))
    }

    fn regex_function(&self, name: &str, arguments: &[usize]) -> Result<Function> {
        let mut rest = &arguments[2..];
        let third = match (name, rest) {
            ("regexp_matches", _) | (_, []) => None,
            ("regexp_extract", &[flags]) if self.literal(flags).is_some() => None,
            _ => rest.split_off_first().copied(),
        };
        let flags = rest
            .first()
            .map(|&it| self.fixed_text(it, "a regex's options"));
        let mut flags = flags.transpose()?.unwrap_or_default();
        let is_global = name == "regexp_replace" && flags.contains('g');
        flags.retain(|it| !(is_global && it == 'g'));
        let text = self.fixed_text(arguments[1], "a regex")?;
        let text = regex::translated(&text, &flags)
            .map_err(|flag| self.refusal(rest[0], format!("{name} has no option {flag:?}")))?;
        let pattern = self.pattern(arguments[1], &text)?;
        Ok(match (name, third) {
            ("regexp_matches", _) => Function::Matches(pattern),
            ("regexp_replace", Some(term)) => {
                let text = self.fixed_text(term, "a replacement")?;
                let replacement = Replacement::new(&text, &pattern, is_global);
                let replacement = replacement.map_err(|reason| self.refusal(term, reason))?;
                Function::Substitute(pattern, replacement)
            }
            (_, None) => Function::Extract(pattern, 0),
            (_, Some(term)) => {
                let group = match &self.list[term].operation {
                    Operation::Constant(constant) => i64::try_from(constant.value()).ok(),
                    _ => None,
                };
                let group = group.and_then(|it| usize::try_from(it).ok());
                let reason = "a group has to be a number from 0";
                Function::Extract(pattern, group.ok_or_else(|| self.refusal(term, reason))?)
            }
        })
    }

    /// Compiles `regex`, which stands for the text of `term`.
    pub fn pattern(&self, term: usize, regex: &str) -> Result<Pattern> {
        Pattern::new(regex).map_err(|reason| self.refusal(term, format!("in the regex, {reason}")))
    }
}
