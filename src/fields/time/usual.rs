//! A short cut for the commonest stamp: `2026-03-01T14:05:09`, perhaps with a space for the `T`, a
//! fraction and a `Z`. Anything else, valid or not, is left to [`Stamp`](super::Stamp).

use jiff::civil::{Date, DateTime, Time};

const ONES: u64 = u64::MAX / 0xff;

/// A stamp whose parts are digits, and whose time of day is a real one.
#[derive(Clone, Copy)]
pub(super) struct Usual {
    /// `YYYY-MM-` and `DDThh:mm`, with each digit's value in its byte.
    date: u64,
    clock: u64,
    second: u64,
    nanosecond: u64,
    pub is_utc: bool,
    pub len: usize,
}

impl Usual {
    #[inline(always)]
    pub fn at_start(text: &[u8]) -> Option<Self> {
        let (start, mut rest) = text.split_first_chunk::<19>()?;
        let word = |at: usize| u64::from_le_bytes(*start[at..].first_chunk().expect("eight bytes"));
        let spaced = u64::from(start[10] == b' ') * (u64::from(b' ' ^ b'T') << 16);
        let date = digits(word(0), *b"0000-00-")?;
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
        let is_utc = match rest {
            [b'Z'] | [b'Z', b' ' | b']', ..] => true,
            [] | [b']', ..] => false,
            // What could start an offset or name a zone is not usual.
            [b' ', next, ..] if !matches!(next, b'+' | b'-' | b'Z' | b'z' | b'U' | b'G') => false,
            _ => return None,
        };
        (pair(clock, 3) < 24 && pair(clock, 6) < 60 && second < 60).then_some(Self {
            date,
            clock,
            second,
            nanosecond,
            is_utc,
            len: text.len() - rest.len() + usize::from(is_utc),
        })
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

/// The values of the digits, if `word` has one for each `0` of `pattern`, and its other bytes.
#[inline(always)]
fn digits(word: u64, pattern: [u8; 8]) -> Option<u64> {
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
    use jiff::tz::Offset;

    use super::super::Stamp;
    use super::*;

    #[test]
    fn it_agrees_with_the_general_reader() {
        let mut rng = fastrand::Rng::with_seed(6);
        let mut taken = 0;
        for _ in 0..200_000 {
            let ending = [
                "",
                "Z",
                ".5Z x",
                ",250 INFO",
                "] a",
                ".0123456789123 +02:00",
                " UTC",
            ];
            let mut text = [
                b"2024-02-29T23:59:58",
                rng.choice(ending).unwrap().as_bytes(),
            ]
            .concat();
            for _ in 0..rng.u8(..3) {
                let at = rng.usize(..text.len());
                text[at] = rng.choice(*b"0123569 TZz:-+.,]/G\xff").unwrap();
            }
            let Some(usual) = Usual::at_start(&text) else {
                continue;
            };
            let Some((
                Stamp::Civil {
                    year,
                    month,
                    day,
                    time,
                    has_time: true,
                    offset,
                },
                len,
            )) = Stamp::at_start(&text)
            else {
                panic!("{}", text.escape_ascii());
            };
            let local = Date::new(year.unwrap(), month, day)
                .ok()
                .map(|day| DateTime::from_parts(day, time));
            let found = (
                usual.with_local(Some),
                usual.is_utc.then_some(Offset::UTC),
                usual.len,
            );
            assert_eq!(found, (local, offset, len), "{}", text.escape_ascii());
            taken += 1;
        }
        assert!(taken > 50_000);
    }
}
