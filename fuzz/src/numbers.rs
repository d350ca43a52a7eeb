//! Exact numbers for the models, read by regular expressions and compared as strings of digits.

use std::cmp::Ordering;

use num_bigint::BigUint;

/// Matches a pattern at the start of some bytes, and gives its groups.
macro_rules! groups {
    ($pattern:literal, $bytes:expr) => {{
        use regex::bytes::Regex;
        thread_local!(static REGEX: Regex = Regex::new(concat!("(?-u)^", $pattern)).unwrap());
        REGEX.with(|regex| regex.captures($bytes).map(|found| found.extract().1))
    }};
}
pub(super) use groups;

/// ±0.`digits` × 10^`point`. Each number has one form.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exact {
    pub sign: i8,
    pub point: i128,
    pub digits: Vec<u8>,
}

impl Exact {
    pub fn new(sign: &[u8], integer: &[u8], fraction: &[u8], exponent: i128) -> Self {
        let all = String::from_utf8([integer, fraction].concat()).unwrap();
        let leading_zeros = all.len() - all.trim_start_matches('0').len();
        match all.trim_matches('0') {
            "" => Self::default(),
            digits => Self {
                sign: if sign == b"-" { -1 } else { 1 },
                point: exponent + integer.len() as i128 - leading_zeros as i128,
                digits: digits.into(),
            },
        }
    }

    /// The same from hexadecimal digits and a power of two.
    pub fn hexadecimal(sign: &[u8], integer: &[u8], fraction: &[u8], exponent: i128) -> Self {
        let whole = BigUint::parse_bytes(&[b"0", integer, fraction].concat(), 16).unwrap();
        let twos = exponent - 4 * fraction.len() as i128;
        let factor = BigUint::from(if twos < 0 { 5u8 } else { 2 }).pow(twos.unsigned_abs() as u32);
        Self::new(
            sign,
            (whole * factor).to_string().as_bytes(),
            b"",
            twos.min(0),
        )
    }

    /// Reads a field that is one decimal and nothing else.
    pub fn of_field(text: &[u8], largest_exponent: i128) -> Option<Self> {
        let [sign, integer, fraction, power] =
            groups!(r"([-+]?)(\d*)\.?(\d*)((?:[eE][-+]?\d+)?)$", text)?;
        let power = exponent(power, largest_exponent)?;
        (integer.len() + fraction.len() > 0).then(|| Self::new(sign, integer, fraction, power))
    }
}

/// The value of text such as `e-5`, or of none, unless it is beyond `largest`.
pub fn exponent(text: &[u8], largest: i128) -> Option<i128> {
    let digits = str::from_utf8(text.get(1..).unwrap_or(b"0")).unwrap();
    let range = -largest..=largest;
    digits.parse().ok().filter(|value| range.contains(value))
}

impl Ord for Exact {
    fn cmp(&self, other: &Self) -> Ordering {
        let magnitudes = (self.point, &self.digits).cmp(&(other.point, &other.digits));
        self.sign.cmp(&other.sign).then(match self.sign {
            -1 => magnitudes.reverse(),
            _ => magnitudes,
        })
    }
}

impl PartialOrd for Exact {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
