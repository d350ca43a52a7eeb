//! One `FIELD OP VALUE`: which type it makes its field, and what its value is as that type.

use std::net::IpAddr;
use std::time::SystemTime;

use ipnet::IpNet;

use super::operator::Operator;
use super::rule::{Rule, Set, Test};
use crate::fields::cell::Wanted;
use crate::fields::constant::Constant;
use crate::fields::level::Level;
use crate::fields::number::Number;
use crate::fields::pattern::Pattern;
use crate::fields::scan::text::lowercase_from;
use crate::fields::spec::{Field, FieldType};
use crate::fields::time::{Clock, Time};
use crate::fields::units;
use crate::fields::value::Value;
use crate::{Error, Result, excerpt};

/// A leaf of a condition.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub field: Field,
    pub(super) operator: Operator,
    /// One, unless it is a list.
    pub(super) operands: Vec<Vec<u8>>,
    pattern: Option<Pattern>,
    networks: Vec<IpNet>,
}

/// What a comparison needs to know of the job and of one file.
pub struct Setting<'a> {
    pub clock: &'a Clock,
    /// What a relative time counts back from.
    pub began: SystemTime,
    /// Whether `=` ignores the case of the field, as it does for a log's `level`.
    pub ignores_case: bool,
}

impl Comparison {
    pub(super) fn new(field: Field, operator: Operator, operands: Vec<Vec<u8>>) -> Result<Self> {
        let (mut pattern, mut networks) = (None, Vec::new());
        for operand in &operands {
            if operator.is_regex() {
                let refusal =
                    |_| Error::usage(format!("regex '{}' is not UTF-8", excerpt(operand)));
                pattern = Some(str::from_utf8(operand).map_err(refusal)?.parse()?);
            } else if operator == Operator::In {
                networks.extend(network(operand)?);
            } else if !operator.orders() && operand.contains(&b'/') {
                networks.extend(network(operand).ok().flatten());
            }
        }
        Ok(Self {
            field,
            operator,
            operands,
            pattern,
            networks: IpNet::aggregate(&networks),
        })
    }

    pub fn pattern(&self) -> Option<&Pattern> {
        self.pattern.as_ref()
    }

    /// The field and the value, if the comparison is `FIELD=VALUE`.
    pub(super) fn as_equality(&self) -> Option<(&Field, String)> {
        (self.operator == Operator::Equal).then(|| (&self.field, excerpt(&self.operands[0])))
    }

    pub fn may_use_clock(&self) -> bool {
        self.pattern.is_none() && self.operands.iter().any(|it| is_relative(it))
    }

    /// The type that the field is read as, where its format gives it the type `own`.
    pub fn kind_given(&self, own: FieldType, clock: &Clock) -> FieldType {
        // A regex sees a number or a time as it was written, unless a modifier says otherwise.
        if self.pattern.is_some() {
            return self.field.kind_given(FieldType::Text);
        }
        let (kind, operand) = (self.field.kind_given(own), self.operands[0].trim_ascii());
        if !self.operator.orders() || self.is_level() {
            return kind;
        }
        if Number::parse(operand).is_some() {
            return self.field.clone().or_number().kind_given(own);
        }
        match kind {
            FieldType::Text | FieldType::AsMarked if self.field.lower => kind,
            // Only each value can tell whether `-1h` is a time or a duration.
            FieldType::Text | FieldType::AsMarked if is_relative(operand) => FieldType::Text,
            FieldType::Text | FieldType::AsMarked if reads(units::duration, operand) => {
                FieldType::Duration
            }
            FieldType::Text | FieldType::AsMarked if reads(units::size, operand) => FieldType::Size,
            FieldType::Text | FieldType::AsMarked if clock.parse_bound(operand).is_some() => {
                FieldType::Time
            }
            _ => kind,
        }
    }

    fn is_level(&self) -> bool {
        self.field.stem().rsplit('.').next() == Some("@level")
    }

    /// As text, `level>=WARN` would leave out ERROR. Under another name, a level has to be spelled as
    /// `@level` prints it.
    fn orders_level_words(&self) -> bool {
        let name = self.field.stem().rsplit('.').next().unwrap_or_default();
        let is_level = ["level", "lvl", "severity"].map(|it| name.eq_ignore_ascii_case(it));
        let is_meant = |level: Level| {
            is_level.contains(&true) || level.name().as_bytes() == &self.operands[0][..]
        };
        Level::of_word(&self.operands[0]).is_some_and(is_meant)
    }

    /// Reads the operands as `kind`, the type that the field has in one file.
    pub fn test(&self, kind: FieldType, setting: &Setting<'_>) -> Result<Test> {
        let rule = match self.operator {
            Operator::Matches | Operator::NotMatches => Rule::Matches(setting.clock.zone.clone()),
            Operator::Equal | Operator::NotEqual | Operator::In => {
                Rule::Among(self.set(kind, setting)?)
            }
            _ => self.order(kind, setting)?,
        };
        let wanted = match rule {
            Rule::TimeOrDuration { .. } => Wanted::TimeOrDuration,
            _ => Wanted::of(kind),
        };
        Ok(Test {
            operator: self.operator,
            rule,
            wanted,
        })
    }

    fn order(&self, kind: FieldType, setting: &Setting<'_>) -> Result<Rule> {
        let operand = &self.operands[0][..];
        let bound = |kind| self.constant(kind, operand, setting);
        let clock = || Box::new(setting.clock.clone());
        Ok(match kind {
            _ if self.is_level() => Rule::Level(self.level(operand)?),
            FieldType::Level => Rule::Level(self.level(operand)?),
            FieldType::Text | FieldType::AsMarked if self.field.lower => Rule::Order(bound(kind)?),
            FieldType::Text if is_relative(operand) => Rule::TimeOrDuration {
                time: bound(FieldType::Time)?,
                duration: bound(FieldType::Duration)?,
                clock: clock(),
            },
            // As text, a mistyped time would select the wrong records without a word.
            FieldType::Text | FieldType::AsMarked if starts_as_time(operand) => {
                Rule::Order(bound(FieldType::Time)?)
            }
            FieldType::Text | FieldType::AsMarked if is_nearly_an_amount(operand) => {
                let (field, value) = (excerpt(self.field.stem().as_bytes()), excerpt(operand));
                let message = format!("cannot compare '{field}' with '{value}'");
                return Err(Error::usage(message).with_hint(format!(
                    "write it as 1000, 1.5s, 2MB, -30d or 2026-03-01; {field}:lower compares as text"
                )));
            }
            FieldType::Text | FieldType::AsMarked if self.orders_level_words() => {
                Rule::Level(self.level(operand)?)
            }
            FieldType::Time if !self.field.is_time() => Rule::TimeOrMonth(bound(kind)?, clock()),
            _ => Rule::Order(bound(kind)?),
        })
    }

    fn set(&self, kind: FieldType, setting: &Setting<'_>) -> Result<Set> {
        let clock = setting.clock;
        let mut set = Set {
            networks: self.networks.clone(),
            ignores_case: setting.ignores_case || self.is_level(),
            ..Set::default()
        };
        for operand in &self.operands {
            match kind {
                _ if operand.is_empty() => set.values.push(Constant::from(Value::None)),
                _ if self.is_level() => {
                    let name = self.level(operand)?.name().as_bytes();
                    set.values.push(Value::Text(name).into());
                }
                FieldType::Time | FieldType::Bucket(_) => match first_and_last(operand, clock) {
                    Some(ends @ [first, last]) if first < last => {
                        set.ranges
                            .push(ends.map(|it| time_as(kind, it, clock).into()));
                    }
                    _ => set.values.push(self.constant(kind, operand, setting)?),
                },
                _ => {
                    set.values.push(self.constant(kind, operand, setting)?);
                    let number = Number::parse(operand).filter(|_| kind == FieldType::AsMarked);
                    set.values.extend(number.map(|it| Value::Number(it).into()));
                    if matches!(operand[..], [_, _, _, _, b'-', _, _, b'-', _, _]) {
                        set.days
                            .extend(clock.span(operand).map(|day| (day, clock.clone())));
                    }
                }
            }
        }
        set.values.sort_by(|a, b| a.value().cmp(&b.value()));
        set.words = set.as_words();
        Ok(set)
    }

    fn constant(&self, kind: FieldType, operand: &[u8], setting: &Setting<'_>) -> Result<Constant> {
        if matches!(kind, FieldType::Time | FieldType::Bucket(_)) && is_relative(operand) {
            let time = relative_time(operand, setting.began);
            let time = time.ok_or_else(|| not_a("a time", &self.field, operand))?;
            return Ok(time_as(kind, time, setting.clock).into());
        }
        let mut text = operand.to_vec();
        if self.field.lower && matches!(kind, FieldType::Text | FieldType::AsMarked) {
            lowercase_from(0, &mut text);
        }
        typed_operand(&self.field, kind, &text, setting.clock).map(Constant::from)
    }

    fn level(&self, operand: &[u8]) -> Result<Level> {
        Level::parse(operand).ok_or_else(|| {
            let levels = Level::ALL.map(Level::name).join(" ");
            not_a("a level", &self.field, operand).with_hint(format!("the levels are {levels}"))
        })
    }
}

/// Reads a value that the user typed for `field`, whose type is `kind`.
pub fn typed_operand<'a>(
    field: &Field,
    kind: FieldType,
    text: &'a [u8],
    clock: &Clock,
) -> Result<Value<'a>> {
    match kind {
        FieldType::Text | FieldType::AsMarked | FieldType::Level => Ok(Value::text(text)),
        FieldType::Time | FieldType::Bucket(_) => {
            let forms = "write it as 2026-03-01, 2026-03-01T14:05:09+02:00 or, in a condition, -1h";
            let time = clock.parse_bound(text.trim_ascii());
            let hint = || clock.explain(text).unwrap_or(forms.into());
            let time = time.ok_or_else(|| not_a("a time", field, text).with_hint(hint()))?;
            Ok(time_as(kind, time, clock))
        }
        _ => match Number::parse(text.trim_ascii()) {
            Some(number) => Ok(Value::Number(number)),
            None => with_unit(field, kind, text),
        },
    }
}

/// Reads a duration as seconds, or a size as bytes. Any field of numbers may be one of bytes.
fn with_unit(field: &Field, kind: FieldType, text: &[u8]) -> Result<Value<'static>> {
    let (read, what, hint): (ReadUnit, _, _) = match kind {
        FieldType::Duration => (
            units::duration,
            "a duration",
            "write it as 250ms, 1.5s or 1h30m",
        ),
        FieldType::Size => (units::size, "a size", "write it as 512, 1.5MB or 2KiB"),
        _ if reads(units::duration, text) => {
            let hint = "a bare number is no duration: give a number in the field's own unit";
            return Err(not_a("a number", field, text).with_hint(hint));
        }
        _ => (
            units::size,
            "a number",
            "write it as 500, 1.5e3 or, for bytes, 2MB",
        ),
    };
    let mut digits = Vec::new();
    read(text, &mut digits);
    let number = Number::parse(&digits).and_then(|it| Value::Number(it).detached());
    number.ok_or_else(|| not_a(what, field, text).with_hint(hint))
}

fn not_a(what: &str, field: &Field, text: &[u8]) -> Error {
    let (field, text) = (excerpt(field.to_string().as_bytes()), excerpt(text));
    Error::usage(format!(
        "cannot compare '{field}' with '{text}', which is not {what}"
    ))
}

fn time_as(kind: FieldType, time: Time, clock: &Clock) -> Value<'static> {
    match kind {
        FieldType::Bucket(period) => Value::Bucket(time.bucket(period, &clock.zone)),
        _ => Value::Time(time),
    }
}

/// The first and the last instant of the time that `text` names, which may be a whole day.
fn first_and_last(text: &[u8], clock: &Clock) -> Option<[Time; 2]> {
    let span = clock.span(text.trim_ascii())?;
    Some([
        span.start,
        Time::from_nanoseconds(span.end.nanoseconds() - 1)?,
    ])
}

type ReadUnit = fn(&[u8], &mut Vec<u8>) -> bool;

fn reads(read: ReadUnit, text: &[u8]) -> bool {
    read(text, &mut Vec::new())
}

/// Whether `text` is a number, a duration, a size or a time.
pub fn is_quantity(text: &[u8]) -> bool {
    let text = text.trim_ascii();
    let quoted = |quote: &[u8]| text.strip_prefix(quote)?.strip_suffix(quote);
    let text = quoted(b"'").or(quoted(b"\"")).unwrap_or(text);
    Number::parse(text).is_some()
        || reads(units::duration, text)
        || reads(units::size, text)
        || starts_as_time(text)
        || Clock::default().parse_bound(text).is_some()
}

/// Whether `text` is shaped as a date, alone or before an hour.
fn starts_as_time(text: &[u8]) -> bool {
    let digit_as_9 = |byte: &u8| if byte.is_ascii_digit() { b'9' } else { *byte };
    let shape: Vec<u8> = text.iter().take(12).map(digit_as_9).collect();
    shape.split_at_checked(10).is_some_and(|(date, rest)| {
        matches!(date, b"9999-99-99" | b"99/99/9999" | b"99.99.9999")
            && matches!(rest, b"" | b"T9" | b" 9")
    })
}

fn is_relative(text: &[u8]) -> bool {
    text.starts_with(b"-") && Number::parse(text).is_none() && reads(units::duration, text)
}

fn relative_time(text: &[u8], began: SystemTime) -> Option<Time> {
    let offset = units::parse_duration(text)?;
    let began = jiff::Timestamp::try_from(began).ok()?;
    Time::from_nanoseconds(began.as_nanosecond() + offset)
}

/// Whether `text` is meant as a number, a duration or a time but is none: `1,000`, `-1y`, `now-1h`.
fn is_nearly_an_amount(text: &[u8]) -> bool {
    let text = text.trim_ascii().to_ascii_lowercase();
    let digits = text.strip_prefix(b"-").unwrap_or(&text);
    let len = digits
        .iter()
        .take_while(|byte| b"0123456789.,_".contains(byte))
        .count();
    let (number, unit) = digits.split_at(len);
    if !number.first().is_some_and(u8::is_ascii_digit) {
        let word = text.split(|byte| !byte.is_ascii_alphabetic()).next();
        return matches!(word, Some(b"now" | b"today" | b"yesterday"));
    }
    match unit.trim_ascii() {
        b"" => number.iter().any(|byte| b",_".contains(byte)),
        b"y" | b"yr" | b"year" | b"years" | b"mo" | b"month" | b"months" | b"%" => true,
        _ => reads(units::duration, &text) || unit.ends_with(b" ago"),
    }
}

/// The addresses that an item of a list stands for, if it is an address or a network.
fn network(item: &[u8]) -> Result<Option<IpNet>> {
    let item = String::from_utf8_lossy(item);
    let (address, bits) = item.split_once('/').unzip();
    let Ok(address) = address.unwrap_or(&item).parse::<IpAddr>() else {
        return Ok(None);
    };
    match bits {
        None => Ok(Some(address.into())),
        // An address with a path, as in a URL.
        Some(bits) if bits.parse::<u64>().is_err() => Ok(None),
        Some(_) => item.parse().map(Some).map_err(|_| {
            Error::usage(format!("invalid network '{}'", excerpt(item.as_bytes())))
                .with_hint("an IPv4 network has at most 32 bits, and an IPv6 network 128")
        }),
    }
}
