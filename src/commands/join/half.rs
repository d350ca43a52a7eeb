//! How one side's half of a row is stored in the shuffle.
//!
//! ```text
//! cut text = where the key was: u8, or 255 if it is still there | the text before | the text after
//! counted  = length: u32 | bytes
//! ```
//!
//! Cutting the key out saves storing it twice.

use crate::key::{Encode, Encoder};
use crate::simd::position_below;
use crate::{Result, Writer};

pub const WHOLE: u8 = u8::MAX;

/// A half as the shuffle has it: bytes that nothing follows.
pub type Half = Vec<u8>;

/// A half that a closure writes straight into the shuffle.
pub struct Written<F: Fn(&mut Encoder<'_>)>(pub F);

impl<F: Fn(&mut Encoder<'_>)> Encode for Written<F> {
    type As = Half;

    fn encode(&self, to: &mut Encoder<'_>) {
        let mut bytes = Vec::new();
        Encoder::fill(&mut bytes, &self.0);
        to.bytes(&bytes);
    }

    #[inline(always)]
    fn encode_last(&self, to: &mut Encoder<'_>) {
        self.0(to);
    }
}

/// Where `part` starts in `text`, if it is a slice of it.
#[inline(always)]
pub fn offset_in(text: &[u8], part: &[u8]) -> Option<usize> {
    let start = part.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
    (start < text.len() && part.len() <= text.len() - start).then_some(start)
}

/// Whether a key at `start` could be put back. The shuffle escapes the two lowest bytes.
#[inline(always)]
pub fn can_cut(key: &[u8], start: usize) -> bool {
    start < WHOLE.into() && position_below(key, 2, 0).is_none()
}

/// Writes `text` less its `key`, if that is a slice of it and can be put back.
#[inline(always)]
pub fn cut(text: &[u8], key: Option<&[u8]>, to: &mut Encoder<'_>) {
    let mut rest = text;
    if let Some(key) = key
        && let Some(start) = offset_in(text, key)
        && can_cut(key, start)
    {
        to.byte(start as u8);
        if start > 0 {
            to.raw(&text[..start]);
        }
        rest = &text[start + key.len()..];
    } else {
        to.byte(WHOLE);
    }
    to.raw(rest);
}

/// Writes what was [`cut`], given its key as the shuffle has it.
#[inline(always)]
pub fn write_whole(cut: &[u8], stored_key: &[u8], to: &mut Writer<'_>) -> Result<()> {
    let (start, mut text) = (cut[0], &cut[1..]);
    if start != WHOLE {
        if start > 0 {
            to.write_raw(&text[..start.into()])?;
            text = &text[start.into()..];
        }
        to.write_raw(&stored_key[..stored_key.len() - 1])?;
    }
    to.write_raw(text)
}

/// Starts counted bytes, and says where.
#[inline(always)]
pub fn start_counted(half: &mut Vec<u8>) -> usize {
    half.extend([0; size_of::<u32>()]);
    half.len()
}

/// Ends those that started at `start`.
#[inline(always)]
pub fn end_counted(half: &mut [u8], start: usize) {
    let len = (half.len() - start) as u32;
    half[start - size_of::<u32>()..start].copy_from_slice(&len.to_le_bytes());
}

/// Takes counted bytes from the start of `half`.
#[inline(always)]
pub fn take_counted<'a>(half: &mut &'a [u8]) -> &'a [u8] {
    let (len, rest) = half.split_first_chunk().expect("a length");
    let taken;
    (taken, *half) = rest.split_at(u32::from_le_bytes(*len) as usize);
    taken
}

/// In a full join a right half starts with a counted left half that has only the key. This takes
/// that off, to stand in for a left half that is missing.
#[inline(always)]
pub fn use_stand_in<'a>(left: &mut Option<&'a [u8]>, right: &mut Option<&'a [u8]>) {
    let stand_in = right.as_mut().map(take_counted);
    *left = left.or(stand_in);
}
