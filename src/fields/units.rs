//! Durations and sizes, as exact numbers of seconds and of bytes.

use super::number::{Digits, Number, leading_digits};

/// Nanoseconds in each unit of time. Case counts: `5m` is a duration and `5M` a size.
fn nanoseconds_in(unit: &[u8]) -> Option<u128> {
    const SECOND: u128 = 1_000_000_000;
    Some(match unit {
        b"ns" | b"nsec" => 1,
        // The micro sign, and the Greek letter that looks the same.
        b"us" | b"usec" | b"\xc2\xb5s" | b"\xce\xbcs" => 1000,
        b"ms" | b"msec" | b"millis" | b"millisecond" | b"milliseconds" => 1_000_000,
        b"s" | b"sec" | b"secs" | b"second" | b"seconds" => SECOND,
        b"m" | b"min" | b"mins" | b"minute" | b"minutes" => 60 * SECOND,
        b"h" | b"hr" | b"hrs" | b"hour" | b"hours" => 3600 * SECOND,
        b"d" | b"day" | b"days" => 86_400 * SECOND,
        b"w" | b"week" | b"weeks" => 604_800 * SECOND,
        _ => return None,
    })
}

/// Bytes in each unit of size, in any case. `KB` is 1000; `KiB`, `Ki` and `K` are 1024, as in `du`.
fn bytes_in(unit: &[u8]) -> Option<u128> {
    let is_any = |text: &[u8], words: &[&str]| {
        (words.iter()).any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
    };
    if is_any(unit, &["", "b", "byte", "bytes"]) {
        return Some(1);
    }
    let prefix = unit[0].to_ascii_lowercase();
    let power = b"kmgtpe".iter().position(|&it| it == prefix)? as u32 + 1;
    match &unit[1..] {
        rest if is_any(rest, &["b"]) => Some(1000u128.pow(power)),
        rest if is_any(rest, &["", "i", "ib"]) => Some(1024u128.pow(power)),
        _ => None,
    }
}

/// Appends the seconds in `28.6ms`, `1m30s` or `2 hours` as a plain decimal, if `text` is a
/// duration. A bare number is none, unless it is zero.
pub fn duration(text: &[u8], out: &mut Vec<u8>) -> bool {
    let (negative, mut rest) = without_sign(text);
    let mut read = || {
        let (mut total, mut last_unit) = (Amount::default(), u128::MAX);
        loop {
            let (amount, unit) = term(&mut rest)?;
            if unit.is_empty() && rest.is_empty() && amount.digits == 0 && last_unit == u128::MAX {
                return Some(total);
            }
            // Units fall from left to right, so that an id such as `1d2d` is not one.
            last_unit = nanoseconds_in(unit).filter(|&unit| unit < last_unit)?;
            total = total.plus(amount.times(last_unit)?)?;
            if rest.is_empty() {
                return Some(total);
            }
        }
    };
    read().map(|it| it.write(negative, -9, out)).is_some()
}

/// The whole nanoseconds in a duration.
pub(crate) fn parse_duration(text: impl AsRef<[u8]>) -> Option<i128> {
    let mut seconds = Vec::new();
    duration(text.as_ref(), &mut seconds);
    let Number::Small { mantissa, scale } = Number::parse(&seconds)? else {
        return None;
    };
    Some(i128::from(mantissa) * 1_000_000_000 / 10i128.checked_pow(scale.into())?)
}

/// Appends the bytes in `1.5MB`, `2 KiB` or `512` as a plain decimal, if `text` is a size.
pub fn size(text: &[u8], out: &mut Vec<u8>) -> bool {
    let (negative, mut rest) = without_sign(text);
    let bytes = term(&mut rest).and_then(|(amount, unit)| amount.times(bytes_in(unit)?));
    let bytes = bytes.filter(|_| rest.is_empty());
    bytes.map(|it| it.write(negative, 0, out)).is_some()
}

fn without_sign(text: &[u8]) -> (bool, &[u8]) {
    match text.trim_ascii() {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        rest => (false, rest),
    }
}

/// Takes a number, the word after it, and the blanks after each.
fn term<'a>(text: &mut &'a [u8]) -> Option<(Amount, &'a [u8])> {
    let (integer, rest) = leading_digits(text);
    let (fraction, rest) = match rest {
        [b'.', rest @ ..] => leading_digits(rest),
        _ => (&[][..], rest),
    };
    if integer.is_empty() && fraction.is_empty() {
        return None;
    }
    let push = |n: u128, digit: &u8| n.checked_mul(10)?.checked_add((digit - b'0').into());
    let mut amount = Amount {
        digits: integer.iter().chain(fraction).try_fold(0, push)?,
        exponent: -i64::from(u8::try_from(fraction.len()).ok()?),
    };
    // Programs that print a float write `5e-05s`.
    let rest = match rest {
        [b'e' | b'E', sign @ (b'+' | b'-'), rest @ ..] => {
            let (digits, rest) = leading_digits(rest);
            let power = i64::from(str::from_utf8(digits).ok()?.parse::<u8>().ok()?);
            amount.exponent += if *sign == b'-' { -power } else { power };
            rest
        }
        _ => rest,
    };
    let rest = rest.trim_ascii_start();
    let is_letter = |byte: &&u8| byte.is_ascii_alphabetic() || !byte.is_ascii();
    let (unit, rest) = rest.split_at(rest.iter().take_while(is_letter).count());
    *text = rest.trim_ascii_start();
    Some((amount, unit))
}

/// `digits` × 10^`exponent`. What does not fit is refused, never rounded.
#[derive(Clone, Copy, Default)]
struct Amount {
    digits: u128,
    exponent: i64,
}

impl Amount {
    fn times(self, factor: u128) -> Option<Self> {
        let digits = self.digits.checked_mul(factor)?;
        Some(Self { digits, ..self })
    }

    fn plus(self, other: Self) -> Option<Self> {
        if self.digits == 0 {
            return Some(other);
        }
        let exponent = self.exponent.min(other.exponent);
        let aligned = |it: Self| it.times(10u128.checked_pow((it.exponent - exponent) as u32)?);
        let digits = aligned(self)?.digits.checked_add(aligned(other)?.digits)?;
        Some(Self { digits, exponent })
    }

    fn write(self, negative: bool, shift: i64, out: &mut Vec<u8>) {
        let mut buffer = itoa::Buffer::new();
        let digits = Digits {
            negative,
            integer: buffer.format(self.digits).as_bytes(),
            fraction: &[],
            exponent: self.exponent + shift,
        };
        digits.write(out);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(read: fn(&[u8], &mut Vec<u8>) -> bool, cases: &str, nonsense: &str) {
        for (text, want) in cases.split('|').map(|case| case.split_once('=').unwrap()) {
            let mut out = Vec::new();
            assert!(read(text.as_bytes(), &mut out), "{text}");
            assert_eq!(String::from_utf8_lossy(&out), want, "{text}");
        }
        for text in nonsense.split('|') {
            let mut out = Vec::new();
            assert!(!read(text.as_bytes(), &mut out) && out.is_empty(), "{text}");
        }
    }

    #[test]
    fn durations_are_exact_seconds() {
        check(
            duration,
            "28.6ms=0.0286|1m30s=90|1h 2min 3.5s=3723.5|-1.5h=-5400|2 days=172800|1w=604800|\
             7µs=0.000007|.5ns=0.0000000005|0=0|-0s=0|5e-05s=0.00005|0h0m1s=1",
            "|5|s|1m30|1s1m|1d2d|5M|1.2.3s|1s-|1x|--1s|1e+s|999999999999999999999999999999999999w",
        );
    }

    #[test]
    fn sizes_are_exact_bytes() {
        check(
            size,
            "1.5MB=1500000|2KiB=2048|2 kb=2000|4K=4096|128Mi=134217728|512=512|7B=7|3 bytes=3|\
             0.1KiB=102.4|-1G=-1073741824|16EiB=18446744073709551616",
            "|MB|1MB2|1XB|1Mbit|1,5MB|1ms|1 2",
        );
    }
}
