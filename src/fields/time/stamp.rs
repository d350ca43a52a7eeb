//! The forms of timestamp that are read without a pattern.

use jiff::Timestamp;
use jiff::civil::Time;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::Offset;

use crate::fields::number::leading_digits;

/// What a stamp says, which may leave the year and the zone open.
#[derive(Clone, Copy)]
pub enum Stamp {
    Instant(Timestamp),
    Civil {
        year: Option<i16>,
        month: i8,
        day: i8,
        time: Time,
        has_time: bool,
        offset: Option<Offset>,
    },
}

impl Stamp {
    /// Reads the stamp that `text` starts with, and gives its length.
    #[inline]
    pub fn at_start(text: &[u8]) -> Option<(Self, usize)> {
        let mut rest = Rest(text);
        let stamp = match text {
            [b'0'..=b'9', _, _, _, b'-' | b'/', ..] => rest.rfc_3339(),
            [b'0'..=b'9', _, b'/', ..] => rest.access(),
            [b'0'..=b'9', _, _, _, _, _, _, _, b'T', ..] => rest.compact(),
            [b'0'..=b'9', ..] => rest.epoch(),
            _ => rest.worded(),
        }?;
        Some((stamp, text.len() - rest.0.len()))
    }

    /// What a strptime pattern found.
    pub fn from_parts(parts: BrokenDownTime) -> Option<Self> {
        if let Some(instant) = parts.timestamp() {
            return Some(Self::Instant(instant));
        }
        if parts.iana_time_zone().is_some() {
            return Some(Self::Instant(parts.to_zoned_datetime().ok()?.timestamp()));
        }
        let (month, day) = if parts.day_of_year().is_some() || parts.iso_week().is_some() {
            let date = parts.to_date().ok()?;
            (date.month(), date.day())
        } else {
            (parts.month().unwrap_or(1), parts.day().unwrap_or(1))
        };
        let year = parts.year().or(parts.iso_week_year());
        Some(civil(
            year,
            month,
            day,
            parts.to_time().ok()?,
            parts.offset(),
        ))
    }
}

#[inline]
fn civil(year: Option<i16>, month: i8, day: i8, time: Time, offset: Option<Offset>) -> Stamp {
    Stamp::Civil {
        year,
        month,
        day,
        time,
        has_time: true,
        offset,
    }
}

/// Reads text that is an offset from UTC and nothing else.
pub fn whole_offset(text: &[u8]) -> Option<Offset> {
    let mut rest = Rest(text);
    rest.offset().filter(|_| rest.0.is_empty())
}

/// The text that is still to be read. After a `None` its position means nothing.
#[derive(Clone, Copy)]
struct Rest<'a>(&'a [u8]);

impl Rest<'_> {
    /// `2026-03-01T14:05:09.5+02:00`, where all after the day is optional.
    #[inline(always)]
    fn rfc_3339(&mut self) -> Option<Stamp> {
        let year = Some(self.year()?);
        let month = self.skip(b"-/")?.two()?;
        let day = self.skip(b"-/")?.two()?;
        let time = self.optional(|rest| rest.skip(b"T t_")?.time());
        let has_time = time.is_some();
        let time =
            time.or_else(|| self.optional(|rest| Time::new(rest.skip(b"T")?.two()?, 0, 0, 0).ok()));
        Some(Stamp::Civil {
            year,
            month,
            day,
            time: time.unwrap_or(Time::midnight()),
            has_time,
            offset: time.and_then(|_| self.optional(Self::offset)),
        })
    }

    /// `20260301T140509Z`
    fn compact(&mut self) -> Option<Stamp> {
        let (year, month, day) = (self.year()?, self.two()?, self.two()?);
        let (hour, minute, second) = (self.skip(b"T")?.two()?, self.two()?, self.two()?);
        let time = Time::new(hour, minute, second, self.nanoseconds(b".,")).ok()?;
        Some(civil(
            Some(year),
            month,
            day,
            time,
            self.optional(Self::offset),
        ))
    }

    /// `01/Mar/2026:14:05:09 +0200`
    #[inline(always)]
    fn access(&mut self) -> Option<Stamp> {
        let day = self.two()?;
        let month = self.skip(b"/")?.month()?;
        let year = self.skip(b"/")?.year()?;
        let time = self.skip(b": ")?.time()?;
        Some(civil(
            Some(year),
            month,
            day,
            time,
            self.optional(Self::offset),
        ))
    }

    /// `Mar  1 14:05:09`, `Sun Mar  1 14:05:09 2026` or `Sun, 01 Mar 2026 14:05:09 GMT`
    #[inline]
    fn worded(&mut self) -> Option<Stamp> {
        let has_weekday = self.optional(Self::weekday).is_some();
        if has_weekday && self.eat(b",") {
            let day = self.day()?;
            let month = self.skip(b" ")?.month()?;
            let year = self.skip(b" ")?.year()?;
            let time = self.skip(b" ")?.time()?;
            return Some(civil(
                Some(year),
                month,
                day,
                time,
                self.optional(Self::offset),
            ));
        }
        if has_weekday {
            self.skip(b" ")?;
        }
        let (month, day) = (self.month()?, self.day()?);
        let time = self.skip(b" ")?.time()?;
        let year = match has_weekday {
            true => self.optional(|rest| rest.skip(b" ")?.year()),
            false => None,
        };
        Some(civil(year, month, day, time, None))
    }

    /// Seconds, milliseconds, microseconds or nanoseconds, told by the number of digits.
    #[inline]
    fn epoch(&mut self) -> Option<Stamp> {
        let (digits, rest) = leading_digits(self.0);
        let unit: i64 = match digits.len() {
            9 | 10 => 1_000_000_000,
            13 => 1_000_000,
            16 => 1000,
            19 => 1,
            _ => return None,
        };
        self.0 = rest;
        let (seconds, units) = digits.split_at(digits.len().min(10));
        let part =
            value_of(units) * unit + i64::from(self.nanoseconds(b".")) * unit / 1_000_000_000;
        let instant = Timestamp::new(value_of(seconds), part as i32);
        instant.ok().map(Stamp::Instant)
    }

    /// `14:05`, `14:05:09` or `14:05:09.5`
    #[inline(always)]
    fn time(&mut self) -> Option<Time> {
        let (hour, minute) = (self.two()?, self.skip(b":")?.two()?);
        let (second, nanosecond) = match self.optional(|rest| rest.skip(b":")?.two()) {
            // A leap second counts as the second before it.
            Some(second) => (second - i8::from(second == 60), self.nanoseconds(b".,")),
            None => (0, 0),
        };
        Time::new(hour, minute, second, nanosecond).ok()
    }

    /// The fraction that follows one of `points`, if any does.
    #[inline(always)]
    fn nanoseconds(&mut self, points: &[u8]) -> i32 {
        const UNITS: [i64; 10] = {
            let (mut units, mut digits) = ([0; 10], 0);
            while digits < 10 {
                units[digits] = 10i64.pow(9 - digits as u32);
                digits += 1;
            }
            units
        };
        let fraction = self.optional(
            #[inline(always)]
            |rest| {
                let digits;
                (digits, rest.0) = leading_digits(rest.skip(points)?.0);
                let kept = &digits[..digits.len().min(9)];
                (!kept.is_empty()).then(|| value_of(kept) * UNITS[kept.len()])
            },
        );
        fraction.unwrap_or(0) as i32
    }

    /// `Z`, `UTC`, `+02`, `+0200` or `+02:00`, perhaps after a space.
    #[inline(always)]
    fn offset(&mut self) -> Option<Offset> {
        let spaced = self.eat(b" ");
        let negative = self.0.first() == Some(&b'-');
        let seconds = if self.eat(b"+-") {
            let hours = i32::from(self.two()?);
            let minutes = self.optional(|rest| {
                rest.eat(b":");
                rest.two().filter(|&minutes| minutes < 60)
            });
            // In a line, the `-12` after a stamp is more likely the start of the message.
            if spaced && minutes.is_none() && !matches!(self.0, [] | [b']', ..]) {
                return None;
            }
            self.optional(|rest| rest.skip(b" ")?.utc());
            3600 * hours + 60 * i32::from(minutes.unwrap_or(0))
        } else if self.eat(b"Zz") {
            0
        } else {
            self.utc().map(|()| 0)?
        };
        if self.0.first().is_some_and(u8::is_ascii_alphanumeric) {
            return None;
        }
        Offset::from_seconds(if negative { -seconds } else { seconds }).ok()
    }

    #[inline]
    fn utc(&mut self) -> Option<()> {
        matches!(&self.take()?, b"UTC" | b"GMT").then_some(())
    }

    #[inline]
    fn month(&mut self) -> Option<i8> {
        const NAMES: &[u8] = b"janfebmaraprmayjunjulaugsepoctnovdec";
        Some(self.one_of(NAMES)? as i8 + 1)
    }

    #[inline]
    fn weekday(&mut self) -> Option<usize> {
        self.one_of(b"montuewedthufrisatsun")
    }

    #[inline]
    fn one_of(&mut self, names: &[u8]) -> Option<usize> {
        let word = self.take::<3>()?.map(|byte| byte | 0x20);
        names.as_chunks().0.iter().position(|name| *name == word)
    }

    /// A day of one or two digits, after one or two spaces.
    #[inline]
    fn day(&mut self) -> Option<i8> {
        self.skip(b" ")?.eat(b" ");
        let digits;
        (digits, self.0) = leading_digits(self.0);
        matches!(digits.len(), 1 | 2).then(|| value_of(digits) as i8)
    }

    #[inline(always)]
    fn year(&mut self) -> Option<i16> {
        Some(100 * i16::from(self.two()?) + i16::from(self.two()?))
    }

    #[inline(always)]
    fn two(&mut self) -> Option<i8> {
        let [tens, ones] = self.take()?.map(|byte| byte.wrapping_sub(b'0'));
        (tens < 10 && ones < 10).then(|| (10 * tens + ones) as i8)
    }

    #[inline(always)]
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let taken;
        (taken, self.0) = self.0.split_first_chunk()?;
        Some(*taken)
    }

    /// Steps over one byte if it is among `bytes`.
    #[inline(always)]
    fn eat(&mut self, bytes: &[u8]) -> bool {
        match self.0 {
            [first, rest @ ..] if bytes.iter().any(|byte| byte == first) => {
                self.0 = rest;
                true
            }
            _ => false,
        }
    }

    #[inline(always)]
    fn skip(&mut self, bytes: &[u8]) -> Option<&mut Self> {
        self.eat(bytes).then_some(self)
    }

    /// Moves on only if `read` succeeds.
    #[inline(always)]
    fn optional<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        let found = read(&mut ahead)?;
        *self = ahead;
        Some(found)
    }
}

#[inline]
fn value_of(digits: &[u8]) -> i64 {
    digits
        .iter()
        .fold(0, |value, digit| 10 * value + i64::from(digit - b'0'))
}
