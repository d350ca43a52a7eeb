//! Keys that compare as versions (`-V`).
//!
//! GNU puts the empty name first, then `.`, `..`, other names that start with a dot, and the rest.
//! Within a class it compares the *stems*, which are the names without their file suffixes, and
//! then the whole names. The encoding is the class, the stem, how the suffix joins it, the suffix.
//!
//! A stem or suffix alternates text and numbers, and a missing number is zero. Text is its bytes'
//! ranks: `~`, then the ten tags that start a number, then letters, then all other bytes. A tag
//! gives the width of the big-endian number after it. A second zero marks the end.

use crate::key::Encoder;

const TILDE: u8 = 0;
/// The tag of a number that takes no bytes. Those for one to eight bytes follow.
const ZERO: u8 = 1;
/// The tag of a number too long for a `u64`: its count of digits follows, then the digits.
const LONG_NUMBER: u8 = ZERO + 9;
const MAX_SHORT_DIGITS: usize = 19;

const RANKS: [u8; 256] = {
    let mut ranks = [TILDE; 256];
    let (mut last_letter, mut last_other) = (LONG_NUMBER, LONG_NUMBER + 52);
    let mut byte = 0;
    while byte < ranks.len() {
        match byte as u8 {
            b'~' | b'0'..=b'9' => {}
            b'A'..=b'Z' | b'a'..=b'z' => {
                last_letter += 1;
                ranks[byte] = last_letter;
            }
            _ => {
                last_other += 1;
                ranks[byte] = last_other;
            }
        }
        byte += 1;
    }
    ranks
};

pub(super) fn encode(name: &[u8], to: &mut Encoder<'_>) {
    match name {
        b"" => return to.byte(0),
        b"." => return to.byte(1),
        b".." => return to.byte(2),
        [b'.', ..] => to.byte(3),
        _ => to.byte(4),
    }
    let (stem, suffix) = name.split_at(stem_len(name));
    encode_parts(stem, to);
    if suffix.is_empty() {
        return to.byte(0);
    }
    // Whole names with equal stems can differ before their suffixes in one way only: the stems
    // `a0` and `a` are equal, yet `a0.x` comes before `a.x`.
    to.byte(if stem.last().is_some_and(u8::is_ascii_digit) {
        1
    } else {
        2
    });
    encode_parts(suffix, to);
}

/// The suffix is the longest match of `(\.[A-Za-z~][A-Za-z0-9~]*)*$` that leaves a stem.
fn stem_len(name: &[u8]) -> usize {
    let in_suffix = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'~';
    let mut stem = name;
    while let Some(dot @ 1..) = stem.iter().rposition(|byte| !in_suffix(byte))
        && matches!(stem[dot..], [b'.', first, ..] if !first.is_ascii_digit())
    {
        stem = &stem[..dot];
    }
    stem.len()
}

fn encode_parts(mut rest: &[u8], to: &mut Encoder<'_>) {
    while !rest.is_empty() {
        while let [byte, after @ ..] = rest
            && !byte.is_ascii_digit()
        {
            to.byte(RANKS[usize::from(*byte)]);
            rest = after;
        }
        rest = encode_number(rest, to);
    }
    to.byte(ZERO);
}

/// Encodes the leading digits, and returns what follows them.
#[inline]
fn encode_number<'a>(mut text: &'a [u8], to: &mut Encoder<'_>) -> &'a [u8] {
    while let [b'0', after @ ..] = text {
        text = after;
    }
    let (mut value, mut len) = (0u64, 0);
    while let Some(digit @ b'0'..=b'9') = text.get(len) {
        value = value.wrapping_mul(10).wrapping_add((digit - b'0').into());
        len += 1;
    }
    let (digits, rest) = text.split_at(len);
    if len > MAX_SHORT_DIGITS {
        to.byte(LONG_NUMBER);
        to.unsigned(len as u128);
        to.raw(digits);
    } else {
        let width = 8 - value.leading_zeros() / 8;
        let aligned = value.unbounded_shl(64 - 8 * width);
        to.byte(ZERO + width as u8);
        to.start_of((u128::from(aligned) << 64).to_be_bytes(), width as usize);
    }
    rest
}
