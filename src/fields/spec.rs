//! A FIELD as the user writes it: where its text comes from, and what to read that text as.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::number::Number;
use super::scan::columns::ColumnRange;
use super::time::{Bucket, Period, Zone};
use super::units;
use crate::{Error, Result, excerpt};

pub(super) const MODIFIERS: &str = "num, time, duration, size, lower, pattern, desc, the buckets \
    year, month, week, day, hour, minute, second and such as 5m, and a bin's width such as 100";

const WIDTHS: &str = "write a bucket as time:10s, 5m, 6h, 2d or 2w, and a bin as ms:100, \
    took:duration:100ms or bytes:size:1MB; a name with a colon goes in double quotes";

/// One field of a record, such as `3`, `-1`, `2-4`, `status`, `@file` or `time:day:desc`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub(super) source: FieldSource,
    /// `None` leaves the type to the format.
    pub(super) kind: Option<FieldType>,
    /// Whether a field that the format has as text is read as a number.
    pub(super) numeric: bool,
    pub(super) lower: bool,
    pub(super) pattern: bool,
    bin: Option<Number<'static>>,
    pub(super) keeps_json: bool,
    descending: bool,
    spelling: String,
    stem_len: usize,
}

/// Where a field's text comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum FieldSource {
    Columns(ColumnRange),
    Name(String),
    Role(Role),
    Line,
    LineNumber,
    File,
    /// Whether the record meets the condition with this text.
    Condition(Box<[u8]>),
    /// Other columns of a query. The number tells one such value from another.
    Computed(usize),
    /// What a record has beyond these.
    Rest(Arc<Listed>),
}

/// The fields that a record's rest is not.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Listed {
    pub names: Vec<String>,
    /// How many numbered columns are listed, if no header says.
    pub width: Option<usize>,
}

/// What most formats have a field for, under one name or another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Time,
    Level,
    Message,
}

impl Role {
    /// What formats that fix their names call it.
    pub fn plain_name(self) -> &'static [&'static str] {
        match self {
            Self::Time => &["time"],
            Self::Level => &["level"],
            Self::Message => &["message"],
        }
    }

    /// What loggers call it, the likeliest first. Two names with a space between are joined.
    #[rustfmt::skip]
    pub fn usual_names(self) -> &'static [&'static str] {
        match self {
            Self::Time => &[
                "date time", "@timestamp", "timestamp", "time", "ts", "@time", "@t", "t", "t.$date",
                "Timestamp", "TimeStamp", "timeStamp", "Time", "datetime", "dateTime", "asctime",
                "eventTime", "event_time", "log_time", "time_iso8601", "time_local", "timeMillis",
                "__REALTIME_TIMESTAMP", "requestReceivedTimestamp", "start_time", "StartUTC",
                "timestamp(ms)", "EdgeStartTimestamp", "started_at", "created_at", "date",
            ],
            Self::Level => &[
                "level", "lvl", "severity", "log.level", "@level", "@l", "levelname", "level_name",
                "loglevel", "log_level", "logLevel", "LogLevel", "Level", "Severity", "severityText",
                "error_severity", "PRIORITY", "s",
            ],
            Self::Message => &[
                "message", "msg", "@message", "@m", "@mt", "Message", "MESSAGE", "textPayload",
                "short_message", "fields.message", "event", "log",
            ],
        }
    }

    pub fn kind(self) -> FieldType {
        match self {
            Self::Time => FieldType::Time,
            Self::Level => FieldType::Level,
            Self::Message => FieldType::Text,
        }
    }
}

/// What a field's text is read as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FieldType {
    Text,
    /// Text, unless the record marks it as a number, as JSON does.
    AsMarked,
    Number,
    /// Such as `1m30s`, read as a number of seconds.
    Duration,
    /// Such as `1.5MB`, read as a number of bytes.
    Size,
    /// A level on the one scale.
    Level,
    Time,
    Bucket(Period),
}

impl Field {
    pub(super) fn new(source: FieldSource, spelling: &str) -> Self {
        Self {
            source,
            kind: None,
            numeric: false,
            lower: false,
            pattern: false,
            bin: None,
            keeps_json: false,
            descending: false,
            spelling: spelling.to_owned(),
            stem_len: spelling.len(),
        }
    }

    pub(super) fn of_condition(text: &[u8]) -> Self {
        let spelling = String::from_utf8_lossy(text);
        Self::new(FieldSource::Condition(text.into()), &spelling)
    }

    /// A value on the way to the field `name`.
    pub(super) fn computed(name: &str) -> Self {
        Self::new(FieldSource::Computed(usize::MAX), name)
    }

    /// The same field, called `name` in messages.
    pub(super) fn spelled(self, name: &str) -> Self {
        Self {
            spelling: name.into(),
            stem_len: name.len(),
            ..self
        }
    }

    /// The field with one more modifier, if `modifier` is one that changes values.
    pub(super) fn with_modifier(&self, modifier: &str) -> Option<Result<Self>> {
        let mut field = self.clone();
        field.spelling = format!("{self}:{modifier}");
        (is_modifier(modifier) && modifier != "desc")
            .then(|| field.modify([modifier].into_iter()).map(|()| field))
    }

    /// The field with this very name, whatever is in it.
    pub(crate) fn named(name: &str) -> Self {
        Self::new(FieldSource::Name(name.into()), name)
    }

    /// Parses fields that are separated by commas.
    pub fn list(text: &str) -> Result<Vec<Self>> {
        text.split(',').map(str::parse).collect()
    }

    /// Reads the field as a number, unless it is a time.
    #[must_use]
    pub fn or_number(mut self) -> Self {
        self.numeric = true;
        self
    }

    /// Reads the field as a number, whatever it is. A duration and a size are numbers already.
    #[must_use]
    pub fn as_number(mut self) -> Self {
        if !matches!(self.kind, Some(FieldType::Duration | FieldType::Size)) {
            self.kind = Some(FieldType::Number);
        }
        self
    }

    /// Keeps JSON's booleans, arrays and objects apart from text that is spelled the same.
    #[must_use]
    pub(crate) fn keeping_json(mut self) -> Self {
        self.keeps_json = true;
        self
    }

    /// Turns the field's order round.
    #[must_use]
    pub fn reversed(mut self) -> Self {
        self.descending = !self.descending;
        self
    }

    /// Whether the field sorts from the largest value down.
    #[inline]
    pub fn is_descending(&self) -> bool {
        self.descending
    }

    /// Whether the field is a time or a time bucket in every format.
    pub fn is_time(&self) -> bool {
        matches!(self.kind, Some(FieldType::Time | FieldType::Bucket(_)))
            || self.kind.is_none() && self.source == FieldSource::Role(Role::Time)
    }

    /// Whether the field is a time bucket.
    pub(crate) fn is_bucket(&self) -> bool {
        matches!(self.kind, Some(FieldType::Bucket(_)))
    }

    /// The first of the field's buckets after `bucket` that `zone` has any time in.
    pub(crate) fn next_bucket(&self, bucket: Bucket, zone: &Zone) -> Option<Bucket> {
        match self.kind {
            Some(FieldType::Bucket(period)) => bucket.next(period, zone),
            _ => None,
        }
    }

    /// How many of its buckets `later` is after `first`, but for changes of the clock.
    pub(crate) fn buckets_between(&self, first: Bucket, later: Bucket) -> u64 {
        match self.kind {
            Some(FieldType::Bucket(period)) => first.steps_to(later, period).unwrap_or(0),
            _ => 0,
        }
    }

    /// The width of its bins, if its values are their lower bounds.
    pub(crate) fn bin_width(&self) -> Option<Number<'static>> {
        self.bin
    }

    /// Whether its values are seconds.
    pub(crate) fn is_duration(&self) -> bool {
        self.kind == Some(FieldType::Duration)
    }

    /// Its type, as far as that can be told with no file.
    pub(super) fn typical_kind(&self) -> FieldType {
        match self.source {
            FieldSource::Role(role) => self.kind_given(role.kind()),
            _ if self.kind.is_none() => FieldType::AsMarked,
            _ => self.kind_given(FieldType::AsMarked),
        }
    }

    /// Whether both fields give the same value for every record.
    pub fn reads_as(&self, other: &Self) -> bool {
        let reading = |it: &Self| {
            (
                it.kind,
                it.numeric,
                it.lower,
                it.pattern,
                it.bin,
                it.keeps_json,
            )
        };
        self.source == other.source && reading(self) == reading(other)
    }

    /// The first and the last of the numbered columns that the field is, if it is any.
    #[cfg(feature = "cli")]
    pub(crate) fn column_span(&self) -> Option<[isize; 2]> {
        match self.source {
            FieldSource::Columns(range) => Some([range.first, range.last]),
            _ => None,
        }
    }

    /// The field as it was written, without its modifiers.
    pub fn stem(&self) -> &str {
        &self.spelling[..self.stem_len]
    }

    /// The type that the field has where its format gives it the type `own`.
    pub(super) fn kind_given(&self, own: FieldType) -> FieldType {
        match self.kind {
            Some(kind) => kind,
            None if own == FieldType::Level => own,
            None if self.numeric && !matches!(own, FieldType::Time | FieldType::Bucket(_)) => {
                FieldType::Number
            }
            None if self.lower => FieldType::Text,
            None => own,
        }
    }

    /// Whether this is a rest that leaves `name` out. Some file has that field, so it is no fault
    /// if another lacks it.
    pub(super) fn lists(&self, name: &String) -> bool {
        matches!(&self.source, FieldSource::Rest(listed) if listed.names.contains(name))
    }

    /// Applies modifiers in the order in which they are written.
    fn modify<'a>(&mut self, modifiers: impl Iterator<Item = &'a str>) -> Result<()> {
        for modifier in modifiers {
            let is_bin = Number::parse(modifier.as_bytes()).is_some()
                || matches!(self.kind, Some(FieldType::Duration | FieldType::Size))
                    && modifier.starts_with(|it: char| it.is_ascii_digit());
            match modifier {
                "desc" => self.descending = true,
                "lower" => self.lower = true,
                "pattern" => {
                    self.pattern = true;
                    self.read_as(FieldType::Text)?;
                }
                "num" => self.read_as(FieldType::Number)?,
                "time" => self.read_as(FieldType::Time)?,
                "duration" => self.read_as(FieldType::Duration)?,
                "size" => self.read_as(FieldType::Size)?,
                _ if is_bin => self.bin_by(modifier.as_bytes())?,
                _ => match Period::named(modifier) {
                    Some(period) => self.read_as(FieldType::Bucket(period))?,
                    None => {
                        let error = self.refusal(format!("'{modifier}' is no bucket or bin"));
                        return Err(error.with_hint(WIDTHS));
                    }
                },
            }
        }
        Ok(())
    }

    fn bin_by(&mut self, width: &[u8]) -> Result<()> {
        let mut digits = Vec::new();
        let has_unit = match self.kind {
            Some(FieldType::Duration) => units::duration(width, &mut digits),
            Some(FieldType::Size) => units::size(width, &mut digits),
            _ => self.read_as(FieldType::Number).map(|()| false)?,
        };
        match Number::parse(if has_unit { &digits } else { width }) {
            _ if self.bin.is_some() => return Err(self.refusal("it has two widths")),
            Some(Number::Small { mantissa, scale }) if mantissa > 0 => {
                self.bin = Some(Number::Small { mantissa, scale });
            }
            _ => {
                let reason = "a bin's width is above zero, and has at most 18 digits";
                return Err(self.refusal(reason).with_hint(WIDTHS));
            }
        }
        Ok(())
    }

    fn read_as(&mut self, kind: FieldType) -> Result<()> {
        match (self.kind, kind) {
            (None, _) | (Some(FieldType::Time), FieldType::Bucket(_)) => self.kind = Some(kind),
            (Some(FieldType::Bucket(_)), FieldType::Time) => {}
            (Some(earlier), _) if earlier == kind => {}
            _ => return Err(self.refusal("it has two types")),
        }
        Ok(())
    }

    fn refusal(&self, reason: impl fmt::Display) -> Error {
        let field = excerpt(self.spelling.as_bytes());
        Error::usage(format!("invalid field '{field}': {reason}"))
    }
}

impl FromStr for Field {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut stem = text.trim();
        let mut field = Self::new(FieldSource::Line, stem);
        // What is not a modifier belongs to the name: `dc:title` is a fair JSON key.
        while let Some((rest, modifier)) = stem.rsplit_once(':')
            && is_modifier(modifier)
        {
            stem = rest;
        }
        field.modify(text.trim()[stem.len()..].split(':').skip(1))?;
        field.stem_len = stem.len();
        let (base, unknown) = stem.split_at(stem.find(':').unwrap_or(stem.len()));
        let quoted = stem.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
        field.source = match (base, parse_range(base)) {
            _ if stem.is_empty() => {
                let hint = "a field is a number, a name, or one such as @line or @time";
                return Err(field.refusal("it is empty").with_hint(hint));
            }
            _ if quoted.is_some() => FieldSource::Name(quoted.unwrap_or_default().to_owned()),
            ("@line", _) => FieldSource::Line,
            ("@lineno", _) => FieldSource::LineNumber,
            ("@time", _) => FieldSource::Role(Role::Time),
            ("@level", _) => FieldSource::Role(Role::Level),
            ("@message", _) => FieldSource::Role(Role::Message),
            ("@file", _) => FieldSource::File,
            (_, Some(Ok(range))) => FieldSource::Columns(range),
            (_, Some(Err(reason))) => return Err(field.refusal(reason)),
            (_, None) => FieldSource::Name(stem.to_owned()),
        };
        if !unknown.is_empty() && !matches!(field.source, FieldSource::Name(_)) {
            let error = field.refusal("unknown modifier");
            return Err(error.with_hint(format!("the modifiers are {MODIFIERS}")));
        }
        Ok(field)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelling)
    }
}

/// Whether `word` is a modifier, or is meant as a width.
fn is_modifier(word: &str) -> bool {
    let text = word.as_bytes();
    let is_amount = || units::duration(text, &mut Vec::new()) || units::size(text, &mut Vec::new());
    [
        "desc", "lower", "pattern", "num", "time", "duration", "size",
    ]
    .contains(&word)
        || Period::named(word).is_some()
        || Number::parse(text).is_some()
        || is_amount()
}

/// `None` for text that is not shaped like a number or a span, and so is a name.
fn parse_range(text: &str) -> Option<Result<ColumnRange, &'static str>> {
    let dash = text.get(1..)?.find('-').map(|at| at + 1);
    let (first, last) = match dash.map(|at| (&text[..at], &text[at + 1..])) {
        Some((first, "")) => (first, "-1"),
        Some(span) => span,
        None => (text, text),
    };
    let is_integer = |text: &str| {
        let digits = text.strip_prefix('-').unwrap_or(text);
        !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
    };
    if !is_integer(first) || !is_integer(last) {
        return None;
    }
    Some(match (first.parse::<i32>(), last.parse::<i32>()) {
        (Ok(0), _) | (_, Ok(0)) => Err("fields count from 1, and @line is the whole record"),
        (Ok(first), Ok(last)) if first > last && (first < 0) == (last < 0) => {
            Err("the span runs backwards")
        }
        (Ok(first), Ok(last)) => Ok(ColumnRange {
            first: first as isize,
            last: last as isize,
        }),
        _ => Err("the number is too large"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(text: &str) -> FieldSource {
        text.parse::<Field>().unwrap().source
    }

    #[test]
    fn numbers_and_spans_are_told_from_names() {
        let span = |first, last| FieldSource::Columns(ColumnRange { first, last });
        assert_eq!(source("2:num:desc"), span(2, 2));
        assert_eq!(source("-1"), span(-1, -1));
        assert_eq!(source("6-"), span(6, -1));
        assert_eq!(source("-3--2"), span(-3, -2));
        for name in ["x-1", "2xx", "@timestamp", "dc:title", "é", "-", "time"] {
            assert_eq!(
                source(&format!("{name}:day")),
                FieldSource::Name(name.into())
            );
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", ":num", "0", "3-2", "2:nmu", "a:num:day", "99999999999"] {
            assert!(text.parse::<Field>().is_err(), "{text}");
        }
    }
}
