//! A comparison that is ready for one file, and its verdict on a batch of values.

use std::cmp::Ordering;
use std::net::{IpAddr, SocketAddr};
use std::ops::Range;

use ipnet::IpNet;

use super::operator::Operator;
use crate::fields::cell::{Cell, Wanted};
use crate::fields::constant::Constant;
use crate::fields::level::Level;
use crate::fields::number::Number;
use crate::fields::pattern::Matcher;
use crate::fields::scan::{BATCH, Line, bits};
use crate::fields::time::{Clock, Time, Zone};
use crate::fields::units;
use crate::fields::value::Value;

/// A comparison whose operands have the type that its field has in one file.
pub struct Test {
    pub(super) operator: Operator,
    pub(super) rule: Rule,
    pub(super) wanted: Wanted,
}

/// `!=` and `!~` have the rules of `=` and `~`, and invert the result.
pub enum Rule {
    /// With the zone in which a time is printed for the regex.
    Matches(Zone),
    Among(Set),
    Order(Constant),
    Level(Level),
    /// For a field that only its operand makes a time, and that may hold months: `2026-03`.
    TimeOrMonth(Constant, Box<Clock>),
    /// For `-1h` against a field of text.
    TimeOrDuration {
        time: Constant,
        duration: Constant,
        clock: Box<Clock>,
    },
}

/// What `=` or `in` accepts.
#[derive(Default)]
pub struct Set {
    /// In order.
    pub values: Vec<Constant>,
    /// The first and last value of each.
    pub ranges: Vec<[Constant; 2]>,
    /// For a field of text, which may hold stamps: dates, and what reads those.
    pub days: Vec<(Range<Time>, Clock)>,
    /// In order, and apart.
    pub networks: Vec<IpNet>,
    pub ignores_case: bool,
    /// The values again, if they are all that it accepts, and are few and short.
    pub words: Option<Words>,
}

/// Values that fit in a register or two.
#[derive(Default)]
pub struct Words {
    /// Each with the mask of its bytes, and their number.
    texts: Vec<(u128, u128, usize)>,
    integers: Vec<i64>,
}

impl Set {
    /// What [`words`](Self::words) should be, once the rest is settled.
    pub fn as_words(&self) -> Option<Words> {
        let is_plain = self.ranges.is_empty() && self.days.is_empty() && self.networks.is_empty();
        let mut words = Words::default();
        for value in &self.values {
            match value.value() {
                Value::Text(text @ [_, ..]) if text.len() <= 16 => {
                    let word = (text.iter().rev()).fold(0, |word, &it| word << 8 | u128::from(it));
                    (words.texts).push((word, u128::MAX >> (128 - 8 * text.len()), text.len()));
                }
                Value::Number(number) => words.integers.extend(i64::try_from(number)),
                Value::None => {}
                _ => return None,
            }
        }
        (is_plain && !self.ignores_case && self.values.len() <= 8).then_some(words)
    }

    #[inline]
    pub(super) fn contains(&self, value: Value<'_>) -> bool {
        let is_listed = match (value, &self.values[..]) {
            (Value::Text(text), values) if self.ignores_case => (values.iter())
                .any(|it| matches!(it, Constant::Text(it) if it.eq_ignore_ascii_case(text))),
            (_, values @ ([] | [_] | [_, _])) => values.iter().any(|it| it.value() == value),
            (_, values) => values.binary_search_by(|it| it.value().cmp(&value)).is_ok(),
        };
        let covers =
            |[first, last]: &[Constant; 2]| first.value() <= value && value <= last.value();
        is_listed
            || self.ranges.iter().any(covers)
            || !self.networks.is_empty() && self.has_address(value)
            || !self.days.is_empty() && self.has_stamp(value)
    }

    fn has_stamp(&self, value: Value<'_>) -> bool {
        let clock = &self.days[0].1;
        let time = clock.parse(value.to_text(&clock.zone).trim_ascii());
        time.is_some_and(|time| self.days.iter().any(|(day, _)| day.contains(&time)))
    }

    /// An address may have a port, and an IPv4 address may be written as an IPv6 one.
    fn has_address(&self, value: Value<'_>) -> bool {
        let Value::Text(text) = value else {
            return false;
        };
        let address = str::from_utf8(text).ok().and_then(|text| {
            let with_port = || text.parse().ok().map(|it: SocketAddr| it.ip());
            text.parse().ok().or_else(with_port)
        });
        let has = |address: IpAddr| {
            let after = self.networks.partition_point(|it| it.network() <= address);
            (self.networks[..after].last()).is_some_and(|it| it.contains(&address))
        };
        address.is_some_and(|it: IpAddr| has(it.to_canonical()) || it.is_ipv6() && has(it))
    }
}

impl Test {
    /// What a value has to be if it is not to be a bad one.
    pub fn wanted(&self) -> Wanted {
        self.wanted
    }
}

/// A bit for each record of a batch.
#[derive(Clone, Copy, Default)]
pub struct Verdict {
    pub(super) passed: u64,
    /// The records with a bad value. In `passed` they count as having none.
    pub(super) bad: u64,
}

/// What one thread needs in order to apply one comparison.
pub struct Tester {
    pub(super) matcher: Option<Matcher>,
    pub(super) printed: Vec<u8>,
}

/// The records of a batch that a test is to judge, and their values.
#[derive(Clone, Copy)]
struct Values<'a> {
    rows: u64,
    lines: &'a [Line<'a>],
    cells: &'a [Cell; BATCH],
    copies: &'a [u8],
}

impl<'a> Values<'a> {
    /// Takes out the values that `test` has a quick way for, and gives those that pass.
    fn take_usual(&mut self, test: &Test) -> u64 {
        let bound = match &test.rule {
            Rule::Order(bound) | Rule::TimeOrMonth(bound, _) => bound,
            Rule::Among(Set {
                words: Some(words), ..
            }) => return self.take_listed(words),
            _ => return 0,
        };
        match bound.value() {
            Value::Number(Number::Small { mantissa, scale: 0 }) => {
                self.take(test.operator, |cell| match cell {
                    Cell::SmallNumber(integer, 0) => Some(integer.cmp(&mantissa)),
                    _ => None,
                })
            }
            Value::Time(bound) => self.take(test.operator, |cell| match cell {
                Cell::Time(time) => Some(time.cmp(&bound)),
                _ => None,
            }),
            _ => 0,
        }
    }

    /// Takes out the integers and the text of the record, with no branch on what they are equal to.
    #[inline(never)]
    fn take_listed(&mut self, words: &Words) -> u64 {
        let (mut listed, mut taken) = (0, 0);
        for row in bits(self.rows) {
            let is_listed = match self.cells[row % BATCH] {
                Cell::Text(start, end) => {
                    let window = u128::from_le_bytes(*self.lines[row].window(start));
                    (words.texts.iter()).fold(false, |is_any, &(word, mask, len)| {
                        is_any | (window & mask == word) & (end - start == len)
                    })
                }
                Cell::SmallNumber(integer, 0) => {
                    (words.integers.iter()).fold(false, |is_any, &it| is_any | (it == integer))
                }
                _ => continue,
            };
            taken |= 1 << row;
            listed |= u64::from(is_listed) << row;
        }
        self.rows &= !taken;
        listed
    }

    #[inline(never)]
    fn take(&mut self, operator: Operator, compare: impl Fn(&Cell) -> Option<Ordering>) -> u64 {
        let (mut less, mut greater, mut taken) = (0, 0, 0);
        for row in bits(self.rows) {
            if let Some(order) = compare(&self.cells[row % BATCH]) {
                taken |= 1 << row;
                less |= u64::from(order.is_lt()) << row;
                greater |= u64::from(order.is_gt()) << row;
            }
        }
        self.rows &= !taken;
        let accepted = |order, rows| if operator.accepts(order) { rows } else { 0 };
        accepted(Ordering::Less, less)
            | accepted(Ordering::Equal, taken & !(less | greater))
            | accepted(Ordering::Greater, greater)
    }

    /// A loop of its own for each rule. `passes` gives `None` for a value that it finds bad, and
    /// `mend` may find a value in the text of a bad one.
    #[inline(never)]
    fn judge(
        self,
        mend: impl Fn(&[u8]) -> Option<Value<'static>>,
        mut passes: impl FnMut(Value<'a>) -> Option<bool>,
    ) -> Verdict {
        let mut verdict = Verdict::default();
        for row in bits(self.rows) {
            let (cell, text) = (&self.cells[row % BATCH], self.lines[row].text);
            let value = match cell {
                Cell::Bad(span, _) => mend(span.bytes(text, self.copies)),
                _ => Some(cell.value(text, self.copies)),
            };
            let passed = passes(value.unwrap_or(Value::None));
            verdict.passed |= u64::from(passed == Some(true)) << row;
            verdict.bad |= u64::from(value.is_none() | passed.is_none()) << row;
        }
        verdict
    }

    #[inline]
    fn select(self, mut passes: impl FnMut(Value<'a>) -> bool) -> Verdict {
        self.judge(|_| None, |value| Some(passes(value)))
    }
}

impl Tester {
    /// Judges the `cells` of the `lines` that have a bit in `rows`.
    pub fn test(
        &mut self,
        test: &Test,
        rows: u64,
        lines: &[Line<'_>],
        cells: &[Cell; BATCH],
        copies: &[u8],
    ) -> Verdict {
        let mut values = Values {
            rows,
            lines,
            cells,
            copies,
        };
        let passed = values.take_usual(test);
        let mut verdict = self.apply(test, values);
        verdict.passed |= passed;
        if matches!(test.operator, Operator::NotEqual | Operator::NotMatches) {
            verdict.passed ^= rows;
        }
        verdict
    }

    fn apply(&mut self, test: &Test, values: Values<'_>) -> Verdict {
        let (operator, printed) = (test.operator, &mut self.printed);
        let in_order = move |value: Value<'_>, bound: Value<'_>| {
            !matches!(value, Value::None) && operator.accepts(value.cmp(&bound))
        };
        match &test.rule {
            Rule::Matches(zone) => values.select(|value| {
                let text = text_of(value, zone, printed);
                let matcher = self.matcher.as_mut();
                !text.is_empty() && matcher.is_some_and(|matcher| matcher.is_match(text))
            }),
            Rule::Among(set) => values.select(|value| set.contains(value)),
            Rule::Order(bound) => values.select(|value| in_order(value, bound.value())),
            Rule::Level(bound) => values.select(|value| {
                let Value::Text(text) = value else {
                    return false;
                };
                Level::parse(text).is_some_and(|level| operator.accepts(level.cmp(bound)))
            }),
            Rule::TimeOrMonth(bound, clock) => values.judge(
                |text| match text {
                    [_, _, _, _, b'-', _, _] => clock.parse_bound(text).map(Value::Time),
                    _ => None,
                },
                |value| Some(in_order(value, bound.value())),
            ),
            Rule::TimeOrDuration {
                time,
                duration,
                clock,
            } => values.judge(
                |_| None,
                |value| {
                    let text = match value {
                        Value::Text(text) if text != b"-" => text.trim_ascii(),
                        _ => return Some(false),
                    };
                    if let Some(instant) = clock.parse(text) {
                        return Some(in_order(Value::Time(instant), time.value()));
                    }
                    printed.clear();
                    units::duration(text, printed);
                    let seconds = Value::Number(Number::parse(printed)?);
                    Some(in_order(seconds, duration.value()))
                },
            ),
        }
    }
}

#[inline]
fn text_of<'a>(value: Value<'a>, zone: &Zone, printed: &'a mut Vec<u8>) -> &'a [u8] {
    if let Value::Text(text) = value {
        return text;
    }
    printed.clear();
    value.write(zone, printed);
    printed
}
