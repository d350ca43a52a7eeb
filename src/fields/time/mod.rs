//! Times as instants, and the zone and calendar that turn stamps into them.

mod bucket;
mod pattern;
mod stamp;
mod usual;

use std::io::Write;
use std::str::FromStr;
use std::time::SystemTime;

use jiff::civil::DateTime;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

pub use bucket::Bucket;
pub(super) use bucket::Unit;
pub(super) use stamp::Stamp;
use usual::Usual;

use crate::{Error, Result, excerpt};

/// An instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(Timestamp);

impl Time {
    /// The instant this long after 1970 began in UTC, if its year has at most four digits.
    pub fn from_nanoseconds(nanoseconds: i128) -> Option<Self> {
        Timestamp::from_nanosecond(nanoseconds).ok().map(Self)
    }

    /// The time since 1970 began in UTC.
    #[inline]
    pub fn nanoseconds(self) -> i128 {
        self.0.as_nanosecond()
    }

    /// Appends the time in RFC 3339 form.
    pub fn write(self, zone: &Zone, out: &mut Vec<u8>) {
        // Writing to a vector cannot fail.
        let _ = match zone.0.to_offset(self.0) {
            Offset::UTC => write!(out, "{}", self.0),
            offset => write!(out, "{}", self.0.display_with_offset(offset)),
        };
    }

    #[inline]
    pub(super) fn bucket(self, unit: Unit, zone: &Zone) -> Bucket {
        Bucket::of(zone.0.to_datetime(self.0), unit)
    }
}

/// A time zone: a name such as `Europe/Paris`, an offset such as `+02:00`, or `local`.
/// The default is UTC.
#[derive(Clone, Debug)]
pub struct Zone(TimeZone);

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl FromStr for Zone {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let zone = match stamp::whole_offset(name.as_bytes()) {
            Some(offset) => Ok(TimeZone::fixed(offset)),
            None if name.eq_ignore_ascii_case("local") => TimeZone::try_system(),
            None => TimeZone::get(name),
        };
        zone.map(Self).map_err(|_| {
            Error::usage(format!("unknown time zone '{}'", excerpt(name.as_bytes())))
                .with_hint("use a name such as Europe/Paris, an offset such as +02:00, or 'local'")
        })
    }
}

/// Reads the stamps of one file.
#[derive(Clone)]
pub(super) struct Clock {
    pub zone: Zone,
    /// The zone's offset, if it never changes.
    fixed_offset: Option<Offset>,
    /// A strptime pattern, tried before the built-in forms.
    pattern: Option<Box<str>>,
    /// No stamp without a year is later than this.
    latest: Timestamp,
    latest_year: i16,
}

impl Clock {
    pub fn new(zone: &Zone, pattern: Option<&str>, modified: SystemTime) -> Self {
        let latest = Timestamp::try_from(modified)
            .and_then(|modified| modified.checked_add(SignedDuration::from_hours(24)))
            .unwrap_or(Timestamp::MAX);
        Self {
            zone: zone.clone(),
            fixed_offset: zone.0.to_fixed_offset().ok(),
            pattern: pattern.map(Box::from),
            latest,
            latest_year: Offset::MAX.to_datetime(latest).year(),
        }
    }

    /// Refuses a strptime pattern that no text could match.
    pub fn check_pattern(pattern: &str) -> Result<()> {
        let sample = Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC);
        let reason = match jiff::fmt::strtime::format(pattern, &sample) {
            Ok(_) if pattern.contains('%') => return Ok(()),
            Ok(_) => "it has no % directive".to_owned(),
            Err(error) => excerpt(error.to_string().as_bytes()),
        };
        let pattern = excerpt(pattern.as_bytes());
        Err(
            Error::usage(format!("invalid time format '{pattern}': {reason}"))
                .with_hint("it is a strptime pattern, such as '%d.%m.%Y %H:%M:%S'"),
        )
    }

    /// Reads text that is one stamp and nothing else, but for brackets.
    #[inline]
    pub fn parse(&self, text: &[u8]) -> Option<Time> {
        let bare = text.strip_prefix(b"[").unwrap_or(text);
        let bare = bare.strip_suffix(b"]").unwrap_or(bare);
        if self.pattern.is_some() {
            let whole = |text: &[u8]| self.patterned(text).filter(|it| it.1 == text.len());
            if let Some((stamp, _)) = whole(text).or_else(|| whole(bare)) {
                return self.instant(stamp);
            }
        }
        let (stamp, len) = Stamp::at_start(bare)?;
        self.instant(stamp).filter(|_| len == bare.len())
    }

    /// What [`parse`](Self::parse) would give, if `text` is a usual stamp.
    #[inline(always)]
    pub fn usual_time(&self, text: &[u8]) -> Option<Time> {
        self.with_usual(
            text,
            #[inline(always)]
            |local, offset| offset.to_timestamp(local).ok().map(Time),
        )
    }

    /// The bucket of that time, if the stamp is in the zone of the buckets already.
    #[inline(always)]
    pub fn usual_bucket(&self, text: &[u8], unit: Unit) -> Option<Bucket> {
        self.with_usual(
            text,
            #[inline(always)]
            |local, offset| (Some(offset) == self.fixed_offset).then(|| Bucket::of(local, unit)),
        )
    }

    #[inline(always)]
    fn with_usual<T>(
        &self,
        text: &[u8],
        then: impl FnOnce(DateTime, Offset) -> Option<T>,
    ) -> Option<T> {
        let usual = self.usual_at_start(text)?;
        if usual.len < text.len() {
            return None;
        }
        let offset = if usual.is_utc {
            Offset::UTC
        } else {
            self.fixed_offset?
        };
        usual.with_local(
            #[inline(always)]
            |local| then(local, offset),
        )
    }

    /// A pattern comes before the built-in forms, so it rules out their short cut.
    #[inline(always)]
    fn usual_at_start(&self, text: &[u8]) -> Option<Usual> {
        match self.pattern {
            Some(_) => None,
            None => Usual::at_start(text),
        }
    }

    /// Reads a time that the user typed, which may also be just a year or a month.
    pub fn parse_bound(&self, text: &[u8]) -> Option<Time> {
        let completed = |rest: &[u8]| self.parse(&[text, rest].concat());
        self.parse(text)
            .or_else(|| completed(b"-01"))
            .or_else(|| completed(b"-01-01"))
    }

    /// The length of the stamp that `line` starts with. A date alone does not count, and an epoch
    /// number only if `epochs` says so: too many other things look like those.
    #[inline(always)]
    pub fn stamp_len(&self, line: &[u8], epochs: bool) -> Option<usize> {
        match self.usual_at_start(line) {
            Some(usual) => Some(usual.len),
            None => self.any_stamp_len(line, epochs),
        }
    }

    #[inline(never)]
    fn any_stamp_len(&self, line: &[u8], epochs: bool) -> Option<usize> {
        if let Some((_, len)) = self.patterned(line) {
            return Some(len);
        }
        let (stamp, len) = Stamp::at_start(line)?;
        let counts = match stamp {
            Stamp::Instant(_) => epochs,
            Stamp::Civil { has_time, .. } => has_time,
        };
        (counts && !line.get(len).is_some_and(u8::is_ascii_alphanumeric)).then_some(len)
    }

    #[inline]
    fn patterned(&self, text: &[u8]) -> Option<(Stamp, usize)> {
        let pattern = self.pattern.as_deref();
        let pattern = pattern.filter(|pattern| pattern::may_start(pattern, text))?;
        let (parts, len) = BrokenDownTime::parse_prefix(pattern, text).ok()?;
        Some((Stamp::from_parts(parts)?, len))
    }

    #[inline(always)]
    fn instant(&self, stamp: Stamp) -> Option<Time> {
        let (year, month, day, time, offset) = match stamp {
            Stamp::Instant(instant) => return Some(Time(instant)),
            Stamp::Civil {
                year,
                month,
                day,
                time,
                offset,
                ..
            } => (year, month, day, time, offset),
        };
        let in_year = |year| {
            let date = jiff::civil::Date::new(year, month, day).ok()?;
            let local = DateTime::from_parts(date, time);
            match offset {
                Some(offset) => offset.to_timestamp(local).ok(),
                None => self.zone.0.to_timestamp(local).ok(),
            }
        };
        match year {
            Some(year) => in_year(year),
            // Leap days can be eight years apart.
            None => (0..=9)
                .filter_map(|back| in_year(self.latest_year - back))
                .find(|&instant| instant <= self.latest),
        }
        .map(Time)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// The file was last changed at 2026-01-02T00:00:00Z.
    fn read(zone: &str, pattern: Option<&str>, text: &str) -> Option<String> {
        let modified = SystemTime::UNIX_EPOCH + Duration::from_secs(1_767_312_000);
        let clock = Clock::new(&zone.parse().unwrap(), pattern, modified);
        Some(clock.parse(text.as_bytes())?.0.to_string())
    }

    #[test]
    fn the_usual_forms_give_one_instant() {
        let forms = "2026-03-01T00:00:00Z|2026-03-01 02:00:00+02:00|2026-02-28t19:00:00.000-0500|\
            2026-03-01|2026/03/01 00:00|2026-03-01T00|2026-03-01 01:00:00,0 +01|20260301T000000Z|\
            2026-03-01 00:00:00 +0000 UTC|[01/Mar/2026:05:30:00 +0530]|Sun Mar  1 00:00:00 2026|\
            Sun, 01 Mar 2026 00:00:00 GMT|1772323200|1772323200.0|1772323200000|1772323200000000|\
            1772323200000000000";
        for form in forms.split('|') {
            let instant = read("UTC", None, form);
            assert_eq!(instant.as_deref(), Some("2026-03-01T00:00:00Z"), "{form}");
        }
        let nonsense = "2026-02-30|2026-03-01T25:00|17723232|177232320000|01/02/2026|2026-03-01x";
        for form in nonsense.split('|') {
            assert_eq!(read("UTC", None, form), None, "{form}");
        }
    }

    #[test]
    fn a_missing_year_is_the_latest_that_is_not_in_the_future() {
        let year = |text| read("UTC", None, text).unwrap()[..4].to_owned();
        assert_eq!(year("Jan  3 00:00:00"), "2026");
        assert_eq!(year("Jan  3 00:00:01"), "2025");
        assert_eq!(year("Feb 29 12:00:00"), "2024");
    }

    #[test]
    fn patterns_and_zones_fill_in_what_a_stamp_leaves_out() {
        let instant = read("+02:00", Some("%d.%m. %H:%M"), "31.12. 10:00");
        assert_eq!(instant.as_deref(), Some("2025-12-31T08:00:00Z"));
        let instant = read("+02:00", Some("%d.%m.%Y"), "2026-03-01T00:00:00Z");
        assert_eq!(instant.as_deref(), Some("2026-03-01T00:00:00Z"));
    }
}
