//! Key encodings: byte order must be value order, and decoding must give the value back.

use std::cmp::{Ordering, Reverse};
use std::fmt::Debug;

use kway::fields::{DecodeBuffer, Number, Value};
use kway::key::{Data, Decoder, Encoder};

use super::choices::Choices;
use super::gnu;
use super::numbers::Exact;

const DIGITS: &str = "0|0|1|5|9|000000|999999|9223372036854775807|18446744073709551616";
const NUMERALS: &str = "0|0|1|5|9|000000000|999999999|.|.|-|+|e|E-|e1|e-63|9223372036854775807";

/// Returns how many pairs of keys were compared.
pub fn check(bytes: &[u8]) -> usize {
    let choices = &mut Choices(bytes);
    match choices.below(12) {
        0 => typed(choices, |c| (integer(c), Reverse(integer(c) as u64))),
        1 => typed(choices, |c| {
            (integer(c) as u128, integer(c) as i8, c.one_in(2))
        }),
        2 => typed(choices, |c| (float(c), Reverse(float(c) as f32))),
        3 => typed(choices, |c| {
            let optional = c.one_in(2).then(|| Reverse(string(c)));
            let text = String::from_utf8_lossy(&string(c)).into_owned();
            (optional, Reverse((Reverse(text), string(c))), string(c))
        }),
        4 => decimals(choices),
        5 => field_values(choices),
        6 => gnu::check_any_spec(choices),
        _ => gnu::check(choices),
    }
}

pub fn encoded(encode: impl Fn(&mut Encoder<'_>)) -> Vec<u8> {
    let mut bytes = Vec::new();
    Encoder::fill(&mut bytes, encode);
    bytes
}

/// Checks every pair of values and their keys, and returns the number of pairs.
pub fn same_order<T: Debug>(
    keyed: &[(T, Vec<u8>)],
    is_prefix_free: bool,
    compare: impl Fn(&T, &T) -> Ordering,
) -> usize {
    for (a, a_key) in keyed {
        for (b, b_key) in keyed {
            assert_eq!(a_key.cmp(b_key), compare(a, b), "{a:?} and {b:?}");
            let starts = a_key != b_key && b_key.starts_with(a_key);
            assert!(!(starts && is_prefix_free), "{a:?} starts {b:?}");
        }
    }
    keyed.len() * keyed.len().saturating_sub(1) / 2
}

/// Near a power of two, where the width changes.
fn integer(choices: &mut Choices<'_>) -> i128 {
    let step = |value: i128, &byte| value << 8 | i128::from(byte);
    let low = choices.bytes(2).iter().fold(0, step);
    let value = match choices.below(4) {
        0 => low,
        1 => (1i128 << choices.below(128)).wrapping_add(low),
        2 => (1i128 << choices.below(128)).wrapping_sub(low),
        _ => choices.bytes(16).iter().fold(0, step),
    };
    if choices.one_in(2) { !value } else { value }
}

fn float(choices: &mut Choices<'_>) -> f64 {
    let any = f64::from_bits((integer(choices) as u64).rotate_right(choices.pick(&[0, 12])));
    let any = if any.is_nan() { f64::INFINITY } else { any };
    choices.pick(&[any, -any, 0.0, -0.0])
}

fn string(choices: &mut Choices<'_>) -> Vec<u8> {
    let most = choices.pick(&[1, 2, 9]);
    choices.phrase(most, "\0|\x01|\x02|a|é|aaaaaaa|aaaaaaaaaaaaaaa")
}

fn typed<T: Data + PartialOrd + Debug>(
    choices: &mut Choices<'_>,
    make: fn(&mut Choices<'_>) -> T,
) -> usize {
    let values: Vec<_> = (0..6).map(|_| make(choices)).collect();
    let in_form = |is_last: bool| {
        let encode = if is_last { T::encode_last } else { T::encode };
        let decode = if is_last { T::decode_last } else { T::decode };
        let keyed = values.iter().map(|value| {
            let key = encoded(|to| encode(value, to));
            let mut scratch = vec![0; key.len()];
            let mut from = Decoder::new(&key, &mut scratch);
            assert_eq!(&T::own(decode(&mut from)), value);
            assert!(from.remaining().is_empty(), "{value:?}");
            (value, key)
        });
        let keyed: Vec<_> = keyed.collect();
        same_order(&keyed, !is_last, |a, b| a.partial_cmp(b).unwrap())
    };
    in_form(false) + in_form(true)
}

fn decimals(choices: &mut Choices<'_>) -> usize {
    let keyed = (0..6).map(|_| {
        let [whole, fraction] = [(); 2].map(|()| {
            let mut digits = choices.phrase(4, DIGITS);
            digits.retain(u8::is_ascii_digit);
            digits
        });
        let exponent = match choices.below(3) {
            0 => 0,
            1 => choices.below(60) as i64 - 30,
            _ => integer(choices) as i64 / 2,
        };
        let sign = |negative| if negative { b"-" } else { b"+" };
        let negative = choices.one_in(2);
        let exact = Exact::new(sign(negative), &whole, &fraction, exponent.into());
        let key = encoded(|to| to.decimal(negative, &whole, &fraction, exponent));
        let (mut from, mut digits) = (Decoder::new(&key, &mut []), Vec::new());
        let (negative, exponent) = from.decimal(&mut digits);
        let decoded = Exact::new(sign(negative), &digits, b"", exponent.into());
        assert_eq!((&decoded, from.remaining()), (&exact, &[][..]));
        (exact, key)
    });
    same_order(&keyed.collect::<Vec<_>>(), true, Ord::cmp)
}

/// Encodes a field's value, and checks that it comes back.
pub fn key_of_value(value: Value<'_>, descending: bool) -> Vec<u8> {
    let key = encoded(|to| value.encode(descending, to));
    let (mut scratch, mut buffer) = (vec![0; key.len()], DecodeBuffer::default());
    let mut from = Decoder::new(&key, &mut scratch);
    assert_eq!(Value::decode(descending, &mut from, &mut buffer), value);
    assert!(from.remaining().is_empty(), "{value:?}");
    key
}

/// Numbers and text in one field, as a JSON key may hold them.
fn field_values(choices: &mut Choices<'_>) -> usize {
    let descending = choices.one_in(2);
    let texts: Vec<_> = (0..6).map(|_| choices.phrase(6, NUMERALS)).collect();
    let keyed = texts.iter().filter(|text| !text.is_empty()).map(|text| {
        let (number, exact) = (Number::parse(text), Exact::of_field(text, 9999));
        let shown = text.escape_ascii();
        assert_eq!(number.is_some(), exact.is_some(), "{shown}");
        if let Some(number) = number {
            let mut printed = Vec::new();
            number.write(&mut printed);
            assert_eq!(Exact::of_field(&printed, 0), exact, "{shown}");
        }
        let value = number.map_or(Value::Text(text), Value::Number);
        ((exact.ok_or(text), value), key_of_value(value, descending))
    });
    same_order(&keyed.collect::<Vec<_>>(), true, |a, b| {
        let (a, b) = if descending { (b, a) } else { (a, b) };
        assert_eq!(a.1.cmp(&b.1), a.0.cmp(&b.0), "{a:?} and {b:?}");
        a.0.cmp(&b.0)
    })
}
