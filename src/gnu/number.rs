//! Keys that compare as plain decimals (`-n`) or as sizes such as `2K` (`-h`).
//!
//! A number is blanks, an optional `-`, digits, and optionally a point and more digits. Whatever
//! follows is ignored, and no digits at all count as zero.

use super::line::{Field, is_blank};
use crate::key::Encoder;
use crate::simd::digits;

/// Digits with an optional point, and what follows them.
pub(super) struct Digits<'a> {
    pub integer: &'a [u8],
    pub fraction: &'a [u8],
    pub rest: Field<'a>,
}

impl<'a> Digits<'a> {
    #[inline]
    pub fn read(field: Field<'a>, is_digit: impl Fn(u8) -> bool + Copy) -> Self {
        let run = |field: Field<'a>| {
            let rest = field.after_any(is_digit);
            (&field.bytes()[..field.len() - rest.len()], rest)
        };
        let (integer, rest) = run(field);
        let (fraction, rest) = match rest.first() {
            b'.' => run(rest.after(1)),
            _ => (&[][..], rest),
        };
        Self {
            integer,
            fraction,
            rest,
        }
    }

    #[inline]
    pub fn decimal(field: Field<'a>) -> Self {
        Self::read(field, |byte| byte.is_ascii_digit())
    }

    pub fn is_empty(&self) -> bool {
        self.integer.is_empty() && self.fraction.is_empty()
    }
}

/// Negating a number reverses its order, so `reverse` costs nothing.
#[inline(always)]
pub(super) fn encode_numeric(field: Field<'_>, reverse: bool, to: &mut Encoder<'_>) {
    let (negative, field) = sign(field);
    match short_integer(field) {
        Some((value, rest)) if rest.first() != b'.' => {
            to.decimal_integer(negative != reverse, value);
        }
        _ => to.aside(|to| encode_digits(negative != reverse, field, to)),
    }
}

fn encode_digits(negative: bool, field: Field<'_>, to: &mut Encoder<'_>) {
    let digits = Digits::decimal(field);
    to.decimal(negative, digits.integer, digits.fraction, 0);
}

/// The signed unit comes first, so `2000K` sorts before `1M`, as it does in GNU sort.
pub(super) fn encode_human(field: Field<'_>, folds_case: bool, to: &mut Encoder<'_>) {
    const UNITS: [u8; 256] = {
        let (mut units, letters) = ([0; 256], b"KMGTPEZYRQ");
        let mut index = 0;
        while index < letters.len() {
            units[letters[index] as usize] = index as u8 + 1;
            index += 1;
        }
        units[b'k' as usize] = 1;
        units
    };
    let (negative, field) = sign(field);
    let digits = Digits::decimal(field);
    let is_zero = digits
        .integer
        .iter()
        .chain(digits.fraction)
        .all(|&digit| digit == b'0');
    let unit = match digits.rest.first() {
        _ if is_zero => 0,
        letter if folds_case => UNITS[usize::from(letter.to_ascii_uppercase())],
        letter => UNITS[usize::from(letter)],
    };
    to.byte(if negative { 0x80 - unit } else { 0x80 + unit });
    to.decimal(negative, digits.integer, digits.fraction, 0);
}

/// Whether the number is negative, and the field from its first digit on.
#[inline(always)]
fn sign(field: Field<'_>) -> (bool, Field<'_>) {
    if field.first() > b'-' {
        return (false, field);
    }
    let field = field.after_any(is_blank);
    let negative = field.first() == b'-';
    (negative, field.after(negative.into()))
}

/// The value of the leading digits and what follows them, unless there are 16 or more.
#[inline(always)]
pub(super) fn short_integer(field: Field<'_>) -> Option<(u64, Field<'_>)> {
    const POWERS: [u64; 8] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000];
    let (high, len) = eight_digits(field);
    let rest = field.after(len);
    if len < 8 {
        return Some((high, rest));
    }
    let (low, len) = eight_digits(rest);
    Some((high * POWERS.get(len)? + low, rest.after(len)))
}

/// The value and count of up to eight leading digits, with no branch on the count.
#[inline(always)]
fn eight_digits(field: Field<'_>) -> (u64, usize) {
    let len = digits::count(*field.window()).min(field.len());
    (digits::value(*field.window(), len), len)
}
