//! Keys that compare as C's `strtold` reads them (`-g`), but without its rounding.
//!
//! The order is: not a number at all, `-nan`, `nan`, `-inf`, finite numbers, `inf`. A finite
//! number is an exact decimal, and the others are single bytes outside a decimal's range.

use std::cell::RefCell;

use super::line::Field;
use super::number::{Digits, short_integer};
use crate::key::Encoder;

const NO_NUMBER: u8 = 0;
const NEGATIVE_NAN: u8 = 1;
const NAN: u8 = 2;
const NEGATIVE_INFINITY: u8 = 3;
const INFINITY: u8 = 0xff;

/// Written exponents saturate here.
const MAX_EXPONENT: i64 = 10i64.pow(18);

// Turning hexadecimal into decimal takes quadratic time, so both its range and its precision are
// bounded, beyond those of any long double.
const MAX_HEX_MAGNITUDE: i64 = 16_500;
const MAX_HEX_DIGITS: usize = 64;

pub(super) fn encode(field: Field<'_>, to: &mut Encoder<'_>) {
    let (negative, field) = sign(field.after_any(|byte| matches!(byte, b' ' | b'\t'..=b'\r')));
    if let Some((value, rest)) = short_integer(field)
        && rest.len() < field.len()
        && !matches!(rest.first(), b'.' | b'e' | b'E' | b'x' | b'X')
    {
        return to.decimal_integer(negative, value);
    }
    if starts_with(field, b"0x") {
        let digits = Digits::read(field.after(2), |byte| byte.is_ascii_hexdigit());
        return encode_hexadecimal(negative, &digits, to);
    }
    let digits = Digits::decimal(field);
    if !digits.is_empty() {
        let exponent = exponent(digits.rest, b"e");
        to.decimal(negative, digits.integer, digits.fraction, exponent);
    } else if starts_with(field, b"inf") {
        to.byte(infinity(negative));
    } else if starts_with(field, b"nan") {
        to.byte(if negative { NEGATIVE_NAN } else { NAN });
    } else {
        to.byte(NO_NUMBER);
    }
}

fn infinity(negative: bool) -> u8 {
    if negative {
        NEGATIVE_INFINITY
    } else {
        INFINITY
    }
}

#[inline]
fn sign(field: Field<'_>) -> (bool, Field<'_>) {
    let first = field.first();
    (
        first == b'-',
        field.after(matches!(first, b'-' | b'+').into()),
    )
}

#[inline]
fn starts_with<const N: usize>(field: Field<'_>, word: &[u8; N]) -> bool {
    field.len() >= N && field.window::<N>().eq_ignore_ascii_case(word)
}

/// The exponent that `marker` introduces, or zero.
fn exponent(field: Field<'_>, marker: &[u8; 1]) -> i64 {
    if !starts_with(field, marker) {
        return 0;
    }
    let (negative, field) = sign(field.after(1));
    let digits = field
        .bytes()
        .iter()
        .take_while(|byte| byte.is_ascii_digit());
    let magnitude = digits.fold(0i64, |value, digit| {
        let value = value
            .saturating_mul(10)
            .saturating_add((digit - b'0').into());
        value.min(MAX_EXPONENT)
    });
    if negative { -magnitude } else { magnitude }
}

fn encode_hexadecimal(negative: bool, digits: &Digits<'_>, to: &mut Encoder<'_>) {
    thread_local!(static MANTISSA: RefCell<Natural> = RefCell::default());
    let all = digits.integer.iter().chain(digits.fraction);
    let significant = all.skip_while(|&&digit| digit == b'0');
    let len = significant.clone().count();
    // The number is 0.SIGNIFICANT × 2^magnitude.
    let magnitude = exponent(digits.rest, b"p") + 4 * (len as i64 - digits.fraction.len() as i64);
    if len == 0 || magnitude < -MAX_HEX_MAGNITUDE {
        return to.decimal_integer(false, 0);
    }
    if magnitude > MAX_HEX_MAGNITUDE {
        return to.byte(infinity(negative));
    }
    MANTISSA.with_borrow_mut(|mantissa| {
        mantissa.limbs.clear();
        for &digit in significant.take(MAX_HEX_DIGITS) {
            mantissa.multiply_add(16, char::from(digit).to_digit(16).unwrap_or_default());
        }
        // 2^-n is 5^n × 10^-n.
        let twos = magnitude - 4 * len.min(MAX_HEX_DIGITS) as i64;
        mantissa.multiply_by_power(if twos < 0 { 5 } else { 2 }, twos.unsigned_abs() as u32);
        to.decimal(negative, mantissa.digits(), &[], twos.min(0));
    });
}

/// A natural number of any size, kept in a form that is quick to print.
#[derive(Default)]
struct Natural {
    /// Nine digits each, least significant first.
    limbs: Vec<u32>,
    digits: Vec<u8>,
}

impl Natural {
    const LIMB_DIGITS: u32 = 9;
    const BASE: u64 = 10u64.pow(Self::LIMB_DIGITS);

    fn multiply_add(&mut self, factor: u32, addend: u32) {
        let mut carry = u64::from(addend);
        for limb in &mut self.limbs {
            carry += u64::from(*limb) * u64::from(factor);
            *limb = (carry % Self::BASE) as u32;
            carry /= Self::BASE;
        }
        while carry > 0 {
            self.limbs.push((carry % Self::BASE) as u32);
            carry /= Self::BASE;
        }
    }

    fn multiply_by_power(&mut self, base: u32, mut exponent: u32) {
        while exponent > 0 {
            let step = exponent.min(u32::MAX.ilog(base));
            self.multiply_add(base.pow(step), 0);
            exponent -= step;
        }
    }

    /// In ASCII, with leading zeros.
    fn digits(&mut self) -> &[u8] {
        self.digits.clear();
        for limb in self.limbs.iter().rev() {
            let places = (0..Self::LIMB_DIGITS).rev();
            self.digits
                .extend(places.map(|place| b'0' + (limb / 10u32.pow(place) % 10) as u8));
        }
        &self.digits
    }
}
