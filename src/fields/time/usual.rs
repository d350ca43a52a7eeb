//! Short cuts for the commonest stamps, which check eight bytes at a time: `2026-03-01T14:05:09` and
//! those of access logs, syslog, klog and Android, perhaps with a fraction and a plain zone. Anything else, valid
//! or not, is left to [`stamp`](super::stamp).

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;

use super::cursor::{Cursor, month_of};
use super::ending::Endings;
use super::mark::Abbreviation;

const ONES: u64 = u64::MAX / 0xff;

/// A stamp whose parts are digits, and whose time of day is a real one.
#[derive(Clone, Copy)]
pub(super) struct Usual {
    /// `YYYY-MM-` and `DDThh:mm`, with each digit's value in its byte.
    date: u64,
    clock: u64,
    second: u64,
    nanosecond: u64,
    pub len: usize,
}

impl Usual {
    #[inline(always)]
    pub fn at_start(text: &[u8]) -> Option<Self> {
        Self::shaped(text).filter(Self::is_real)
    }

    /// The same, whatever its digits are.
    #[inline(always)]
    fn shaped(text: &[u8]) -> Option<Self> {
        let (start, mut rest) = text.split_first_chunk::<19>()?;
        let word = |at: usize| u64::from_le_bytes(*start[at..].first_chunk().expect("eight bytes"));
        let spaced = u64::from(start[10] == b' ') * (u64::from(b' ' ^ b'T') << 16);
        let date = digits(word(0), *b"0000-00-").or_else(|| digits(word(0), *b"0000/00/"))?;
        let clock = digits(word(8) ^ spaced, *b"00T00:00")?;
        let second = pair(digits(word(11), *b"00:00:00")?, 6);
        let mut nanosecond = 0;
        if let [b'.' | b',', b'0'..=b'9', ..] = rest {
            let mut unit = 1_000_000_000;
            rest = &rest[1..];
            while let [digit @ b'0'..=b'9', after @ ..] = rest {
                unit /= 10;
                nanosecond += u64::from(digit - b'0') * unit;
                rest = after;
            }
        }
        Some(Self {
            date,
            clock,
            second,
            nanosecond,
            len: text.len() - rest.len(),
        })
    }

    /// An access log's `01/Mar/2026:14:05:09 +0200`, and its offset.
    #[inline]
    pub fn of_access_log(text: &[u8]) -> Option<(Self, Offset)> {
        let text: &[u8; 26] = text.try_into().ok()?;
        let word = |at: usize| u64::from_le_bytes(*text[at..].first_chunk().expect("eight bytes"));
        let month = month_of([text[3], text[4], text[5]])? as u64;
        let day = digits(word(0) & 0xff_ffff, *b"00/\0\0\0\0\0")?;
        let year = digits(word(6), *b"/0000:00")? >> 8 & 0xffff_ffff;
        let time = digits(word(12), *b"00:00:00")?;
        let (_, offset) = plain_zone(&[text[21], text[22], text[23], b':', text[24], text[25]])
            .filter(|_| text[20] == b' ' && text[21] != b' ')?;
        let usual = Self {
            date: year | (month / 10) << 40 | (month % 10) << 48,
            clock: day | time << 24,
            second: pair(time, 6),
            nanosecond: 0,
            len: text.len(),
        };
        usual.is_real().then_some((usual, offset))
    }

    #[inline(always)]
    fn is_real(&self) -> bool {
        pair(self.clock, 3) < 24 && pair(self.clock, 6) < 60 && self.second < 60
    }

    /// Gives `then` the date and time, unless there is no such day or it is so late that it may be
    /// no instant.
    #[inline(always)]
    pub fn with_local<T>(self, then: impl FnOnce(DateTime) -> Option<T>) -> Option<T> {
        let year = (100 * pair(self.date, 0) + pair(self.date, 2)) as i16;
        let [month, day] = [pair(self.date, 5) as i8, pair(self.clock, 0) as i8];
        let [hour, minute] = [pair(self.clock, 3) as i8, pair(self.clock, 6) as i8];
        let time = Time::new(hour, minute, self.second as i8, self.nanosecond as i32);
        match (Date::new(year, month, day), time) {
            (Ok(date), Ok(time)) if year < 9999 => then(DateTime::from_parts(date, time)),
            _ => None,
        }
    }
}

/// Whether `text` starts as a usual stamp does, whatever follows.
#[inline(always)]
pub(super) fn starts(text: &[u8]) -> bool {
    Usual::shaped(&text[..text.len().min(19)]).is_some() || yearless_len(text).is_some()
}

/// The length of the usual stamp that `line` starts with, if nothing after it may belong to it.
#[inline(always)]
pub(super) fn stamp_len(line: &[u8], endings: Endings) -> Option<usize> {
    let Some(Usual { len, .. }) = Usual::at_start(line) else {
        let mut rest = Cursor(&line[yearless_len(line).filter(|_| !endings.year)?..]);
        rest.fraction(b".");
        return endings
            .rule_out(rest.0)
            .then_some(line.len() - rest.0.len());
    };
    match line[len..] {
        [b'Z'] | [b'Z', b' ' | b']' | b'\t', ..] => Some(len + 1),
        _ if endings.rule_out(&line[len..]) => Some(len),
        _ => Some(len + zone_len(&line[len..], endings)?),
    }
}

/// The length of a plain zone, if nothing that follows may add to it.
#[inline(never)]
fn zone_len(text: &[u8], endings: Endings) -> Option<usize> {
    let (len, _) = plain_zone(text)?;
    let ends = match text[len..] {
        [b' ', b'(', ..] => false,
        [b' ', b'[', ..] => true,
        _ => endings.rule_out(&text[len..]),
    };
    ends.then_some(len)
}

/// The length of `+02:00` or of an unmistakable ` CET`, and the offset that it has by the list.
#[inline(always)]
pub(super) fn plain_zone(text: &[u8]) -> Option<(usize, Offset)> {
    let (len, minutes) = match *text {
        [sign @ (b'+' | b'-'), a, b, b':', c, d, ..] => {
            let parts = digits(
                u64::from_le_bytes([a, b, c, d, 0, 0, 0, 0]),
                *b"0000\0\0\0\0",
            );
            let parts = parts.filter(|&parts| pair(parts, 0) <= 14 && pair(parts, 2) < 60)?;
            let minutes = (60 * pair(parts, 0) + pair(parts, 2)) as i16;
            (6, if sign == b'-' { -minutes } else { minutes })
        }
        [b' ', _, _, _, b'T', ..] => (5, Abbreviation::find(&text[1..5])?.unmistakable_minutes()?),
        [b' ', _, _, _, ..] => (4, Abbreviation::find(&text[1..4])?.unmistakable_minutes()?),
        _ => return None,
    };
    Some((len, Offset::from_seconds(60 * i32::from(minutes)).ok()?))
}

/// The length up to the last second of `Mar  1 14:05:09`, `I0301 14:05:09` or `03-01 14:05:09.250`.
#[inline(always)]
fn yearless_len(text: &[u8]) -> Option<usize> {
    let word = |at: usize| Some(u64::from_le_bytes(*text.get(at..)?.first_chunk()?));
    let is_day = |month, day| (1..=12).contains(&month) && (1..=31).contains(&day);
    let (start, is_date) = match *text {
        [a, b, c, b' ', b' ' | b'0'..=b'3', b'0'..=b'9', b' ', ..] => {
            (7, month_of([a, b, c]).is_some())
        }
        [b'I' | b'W' | b'E' | b'F', ..] => {
            let date = digits(word(1)?, *b"0000 00:")?;
            (6, is_day(pair(date, 0), pair(date, 2)))
        }
        [_, _, b'-', ..] => {
            let date = digits(word(0)?, *b"00-00 00")?;
            digits(word(10)?, *b"0:00.000")?;
            (6, is_day(pair(date, 0), pair(date, 3)))
        }
        _ => return None,
    };
    let time = digits(word(start)?, *b"00:00:00")?;
    (is_date && pair(time, 0) < 24 && pair(time, 3) < 60 && pair(time, 6) < 60).then_some(start + 8)
}

/// The values of the digits, if `word` has one for each `0` of `pattern`, and its other bytes.
#[inline(always)]
pub(super) fn digits(word: u64, pattern: [u8; 8]) -> Option<u64> {
    let pattern = u64::from_le_bytes(pattern);
    let is_other = ((pattern ^ (0x30 * ONES)) + 0x7f * ONES) >> 7 & ONES;
    let digits = word ^ pattern;
    let overflows = digits.wrapping_add(0x76 * ONES + 9 * is_other) | digits;
    (overflows & (0x80 * ONES) == 0).then_some(digits)
}

/// The number of two digits that starts at a byte.
#[inline(always)]
fn pair(digits: u64, at: u32) -> u64 {
    (digits * 10 + (digits >> 8)) >> (8 * at) & 0xff
}

#[cfg(test)]
mod tests {
    use super::super::mark::ZoneMark;
    use super::super::stamp::{self, Civil, Detail, Stamp};
    use super::super::zone::Zone;
    use super::*;

    #[test]
    fn an_access_logs_stamp_agrees_with_the_general_reader() {
        let (mut rng, mut taken) = (fastrand::Rng::with_seed(7), 0);
        for _ in 0..20_000 {
            let stamps = [b"29/Feb/2024:21:59:58 -0330", b"10/Nov/1999:00:00:00 +1400"];
            let mut text = *rng.choice(stamps).unwrap();
            for _ in 0..rng.u8(..3) {
                text[rng.usize(..text.len())] = rng.choice(*b"0123569 :-+/TMac\xff").unwrap();
            }
            let quick = Usual::of_access_log(&text).and_then(|(usual, offset)| {
                usual.with_local(|local| super::super::Time::of(local, offset))
            });
            if quick.is_some() {
                let general = super::super::Clock::default().parse(&text);
                assert_eq!(quick, general, "{}", text.escape_ascii());
                taken += 1;
            }
        }
        assert!(taken > 7000, "{taken}");
    }

    #[test]
    fn they_agree_with_the_general_reader() {
        let mut rng = fastrand::Rng::with_seed(6);
        let endings = "|Z|.5Z x|,250 INFO|] a|.0123456789123 +02:00| UTC x| PM x| CEST x| p.m. x| 2020 x|-03:30 UTC x|+02:00] x| CET [1]| UTC +0200 x|.250 W Tag";
        let endings: Vec<_> = endings.split('|').collect();
        let mut taken = 0;
        for _ in 0..100_000 {
            let start = rng
                .choice([
                    "2024-02-29T11:59:58",
                    "2024/02/29 11:59:58",
                    "Feb  9 11:59:58",
                    "E0209 11:59:58",
                    "02-09 11:59:58.250",
                ])
                .unwrap();
            let mut text = [start, rng.choice(&endings).unwrap()].concat().into_bytes();
            for _ in 0..rng.u8(..3) {
                let at = rng.usize(..text.len());
                text[at] = rng.choice(*b"0123569 TZz:-+.,]/G\xff").unwrap();
            }
            let allowed = rng.choice([Endings::default(), Endings::DOUBTFUL]).unwrap();
            let Some(len) = stamp_len(&text, allowed) else {
                continue;
            };
            let shown = text.escape_ascii().to_string();
            let found = stamp::at_start(&text, allowed).expect(&shown);
            let Stamp::Civil(
                civil @ Civil {
                    detail: Detail::Time,
                    ..
                },
            ) = found.stamp
            else {
                panic!("{shown}");
            };
            assert_eq!(found.len, len, "{shown}");
            if let Some(usual) = Usual::at_start(&text) {
                let offset = match &text[usual.len..len] {
                    b"" => None,
                    b"Z" => Some(Offset::UTC),
                    zone => Some(plain_zone(zone).unwrap().1),
                };
                let general = Zone::default().offset(DateTime::ZERO, civil.zone);
                assert_eq!(
                    offset,
                    general.filter(|_| civil.zone != ZoneMark::None),
                    "{shown}"
                );
                let date = Date::new(civil.year.unwrap(), civil.month, civil.day).ok();
                let local = date.map(|date| DateTime::from_parts(date, civil.time));
                assert_eq!(usual.with_local(Some), local, "{shown}");
            }
            taken += 1;
        }
        assert!(taken > 8000, "{taken}");
    }
}
