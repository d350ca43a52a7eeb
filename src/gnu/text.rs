//! Keys that compare as text: plain, folded (`-f`), filtered (`-d`, `-i`) and months (`-M`).
//!
//! Text is encoded as [`Encoder::bytes`] encodes it.

use std::cell::RefCell;

use super::line::{Field, is_blank};
use crate::key::Encoder;
use crate::simd::first_below_two;

/// Text is copied this many bytes at a time, however few are wanted.
const WINDOW: usize = 16;

#[inline(always)]
pub(super) fn encode(field: Field<'_>, reverse: bool, to: &mut Encoder<'_>) {
    let inversion = if reverse { u128::MAX } else { 0 };
    encode_mapped(field, |word| word ^ inversion, to);
}

/// Applies `map` to words of the encoding. It must leave escapes as they are, or invert everything.
#[inline(always)]
fn encode_mapped(mut field: Field<'_>, map: impl Fn(u128) -> u128, to: &mut Encoder<'_>) {
    let mut write = |word, len| to.start_of(map(word).to_le_bytes(), len);
    loop {
        let window: [u8; WINDOW] = *field.window();
        let plain = first_below_two(window);
        write(u128::from_le_bytes(window), plain.min(field.len()));
        if plain >= field.len() {
            return write(0, 1);
        }
        field = field.after(plain);
        if plain < WINDOW {
            write(1 | u128::from(field.first() + 1) << 8, 2);
            field = field.after(1);
        }
    }
}

#[inline(always)]
fn to_upper_case(word: u128) -> u128 {
    const ONES: u128 = u128::MAX / 0xff;
    let at_least = |byte: u8| (word & (0x7f * ONES)) + u128::from(0x80 - byte) * ONES;
    let lower_case = at_least(b'a') & !at_least(b'z' + 1) & !word & (0x80 * ONES);
    word ^ lower_case >> 2
}

/// What `-d`, `-f` and `-i` make of each byte.
#[derive(Clone, Debug)]
pub(super) struct Alphabet {
    /// Zero for a byte that is ignored. `None` if none is, which leaves only folding.
    translation: Option<[u8; 256]>,
}

impl Alphabet {
    /// `None` if the letters leave every byte as it is.
    pub fn for_letters(letters: &str) -> Option<Self> {
        let folds = letters.contains('f');
        let is_kept: fn(u8) -> bool = if letters.contains('d') {
            |byte| byte.is_ascii_alphanumeric() || is_blank(byte)
        } else if letters.contains('i') {
            |byte| matches!(byte, b' '..=b'~')
        } else {
            return folds.then_some(Self { translation: None });
        };
        let translation = std::array::from_fn(|byte| match byte as u8 {
            byte if !is_kept(byte) => 0,
            byte if folds => byte.to_ascii_uppercase(),
            byte => byte,
        });
        Some(Self {
            translation: Some(translation),
        })
    }

    pub fn encode(&self, field: Field<'_>, to: &mut Encoder<'_>) {
        let Some(translation) = &self.translation else {
            return encode_mapped(field, to_upper_case, to);
        };
        // The bytes that would need escaping are among the ignored.
        let mut kept = [0; 256];
        for piece in field.bytes().chunks(kept.len() - 1) {
            let mut len = 0u8;
            for &byte in piece {
                let translated = translation[usize::from(byte)];
                kept[usize::from(len)] = translated;
                len += u8::from(translated != 0);
            }
            to.raw(&kept[..len.into()]);
        }
        to.byte(0);
    }

    /// Lends `text` as this alphabet sees it.
    pub fn with_translation(&self, text: &[u8], borrower: impl FnOnce(&[u8])) {
        thread_local!(static TRANSLATED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
        TRANSLATED.with_borrow_mut(|translated| {
            translated.clear();
            match &self.translation {
                None => translated.extend(text.iter().map(u8::to_ascii_uppercase)),
                Some(translation) => {
                    let bytes = text.iter().map(|&byte| translation[usize::from(byte)]);
                    translated.extend(bytes.filter(|&byte| byte != 0));
                }
            }
            borrower(translated);
        });
    }
}

/// One byte: the month's number, or zero.
pub(super) fn encode_month(field: Field<'_>, to: &mut Encoder<'_>) {
    const MONTHS: [[u8; 3]; 12] = [
        *b"JAN", *b"FEB", *b"MAR", *b"APR", *b"MAY", *b"JUN", *b"JUL", *b"AUG", *b"SEP", *b"OCT",
        *b"NOV", *b"DEC",
    ];
    let field = field.after_any(is_blank);
    let name = field.window().map(|byte| byte.to_ascii_uppercase());
    // A sum, where a search would branch on the month.
    let numbers = (1..)
        .zip(MONTHS)
        .map(|(number, month)| number * u8::from(month == name));
    to.byte(if field.len() < name.len() {
        0
    } else {
        numbers.sum()
    });
}
