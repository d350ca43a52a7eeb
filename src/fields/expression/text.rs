//! The functions of text. A part of a text is a span of it, and no copy.
//!
//! They count characters, and a byte that is not UTF-8 is one.

use std::collections::HashSet;

use memchr::memmem;
use sha2::{Digest, Sha256};

use super::call::Call;
use crate::fields::cell::{Cell, Span};
use crate::fields::scan::low_bits;
use crate::fields::value::Value;

/// Which ends of a text are trimmed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ends {
    Start,
    End,
    Both,
}

/// The bytes of each character.
fn characters(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.utf8_chunks().flat_map(|piece| {
        let valid = piece.valid().split_inclusive(|_| true).map(str::as_bytes);
        valid.chain(piece.invalid().chunks(1))
    })
}

fn count_characters(text: &[u8]) -> usize {
    if text.is_ascii() {
        text.len()
    } else {
        characters(text).count()
    }
}

/// Where the characters from `start` to `end` are.
fn part_of(text: &[u8], start: usize, end: usize) -> (usize, usize) {
    let offset = |count| characters(text).take(count).map(<[u8]>::len).sum();
    match text.is_ascii() {
        true => (start.min(text.len()), end.min(text.len())),
        false => (offset(start), offset(end)),
    }
}

/// Where each `needle` starts that does not overlap the one before. It is not empty.
#[inline]
fn occurrences<'a>(text: &'a [u8], needle: &'a [u8]) -> impl Iterator<Item = usize> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let at = from
            + match needle {
                &[byte] => memchr::memchr(byte, &text[from..])?,
                _ => memmem::find(&text[from..], needle)?,
            };
        from = at + needle.len();
        Some(at)
    })
}

pub fn length(call: &mut Call<'_, '_>) {
    call.each(|call, row| {
        let span = call.text(0, row)?;
        let count = count_characters(call.context.bytes(span, row));
        Ok(Cell::SmallNumber(count as i64, 0))
    });
}

pub fn concat(call: &mut Call<'_, '_>) {
    call.each(|call, row| {
        let (first, second) = (call.text(0, row)?, call.text(1, row)?);
        if first.len() + second.len() > call.room(row) {
            return Err(call.too_long(row));
        }
        let start = call.context.copy(first, row).start;
        let end = call.context.copy(second, row).end;
        Ok(Cell::OtherText(Span { start, end }))
    });
}

/// Each character becomes one other, as in DuckDB.
pub fn change_case<const UPPER: bool>(call: &mut Call<'_, '_>) {
    let changed = |it: char| match it {
        'ß' if UPPER => 'ẞ',
        _ if UPPER && it.to_uppercase().len() > 1 => it,
        _ if UPPER => it.to_uppercase().next().unwrap_or(it),
        _ => it.to_lowercase().next().unwrap_or(it),
    };
    let changed_byte = |it: &u8| {
        if UPPER {
            it.to_ascii_uppercase()
        } else {
            it.to_ascii_lowercase()
        }
    };
    call.each(|call, row| {
        let span = call.text(0, row)?;
        let made = call.context.rewrite(span, row, |text, to| {
            if text.is_ascii() {
                return to.extend(text.iter().map(changed_byte));
            }
            for piece in text.utf8_chunks() {
                for character in piece.valid().chars().map(changed) {
                    to.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                }
                to.extend_from_slice(piece.invalid());
            }
        });
        Ok(Cell::OtherText(made))
    });
}

pub fn trim(call: &mut Call<'_, '_>, ends: Ends) {
    /// Unicode's space separators. A tab is none.
    const SPACES: &str = " \u{a0}\u{1680}\u{2000}\u{2001}\u{2002}\u{2003}\u{2004}\u{2005}\u{2006}\
                          \u{2007}\u{2008}\u{2009}\u{200a}\u{202f}\u{205f}\u{3000}";
    call.each(|call, row| {
        let span = call.text(0, row)?;
        let set = (call.arguments.len() > 1)
            .then(|| call.text(1, row))
            .transpose()?;
        let set = set.map_or(SPACES.as_bytes(), |it| call.context.bytes(it, row));
        let text = call.context.bytes(span, row);
        // Searching a long set for each character would take quadratic time.
        let many = (set.len() > 64).then(|| characters(set).collect::<HashSet<_>>());
        let is_trimmed = |character: &[u8]| match (character, &many) {
            (_, Some(many)) => many.contains(character),
            ([byte @ ..0x80], _) => set.contains(byte),
            _ => characters(set).any(|it| it == character),
        };
        let (mut start, mut end) = (0, text.len());
        // No character is longer than four bytes.
        while ends != Ends::End
            && let Some(first) = characters(&text[start..end.min(start + 4)]).next()
            && is_trimmed(first)
        {
            start += first.len();
        }
        while ends != Ends::Start
            && let Some(last) = last_character(&text[start..end])
            && is_trimmed(last)
        {
            end -= last.len();
        }
        Ok(Cell::text(span.part(start, end)))
    });
}

fn last_character(text: &[u8]) -> Option<&[u8]> {
    match text {
        [.., ..0x80] => Some(&text[text.len() - 1..]),
        _ => characters(&text[text.len().saturating_sub(4)..]).last(),
    }
}

/// A start counts from 1, or from the end if it is negative. A negative length runs backwards.
pub fn substring(call: &mut Call<'_, '_>) {
    call.each(|call, row| {
        let (span, start) = (call.text(0, row)?, call.integer(1, row)?);
        let len = (call.arguments.len() > 2).then(|| call.integer(2, row));
        let (len, text) = (len.transpose()?, call.context.bytes(span, row));
        let from = match start {
            0.. => start - 1,
            _ => start + count_characters(text) as i64,
        };
        let to = len.map_or(i64::MAX, |len| from.saturating_add(len));
        let [start, end] = [from.min(to), from.max(to)].map(|it| it.max(0) as usize);
        let (start, end) = part_of(text, start, end);
        Ok(Cell::text(span.part(start, end)))
    });
}

pub fn replace(call: &mut Call<'_, '_>) {
    call.each(|call, row| {
        let (span, old, new) = (call.text(0, row)?, call.text(1, row)?, call.text(2, row)?);
        let (room, context) = (call.room(row), &mut *call.context);
        let (mut done, mut made) = (0, Span::made(context.copies, |_| {}));
        while old.len() > 0 && made.len() <= room {
            let rest = span.part(done, span.len());
            let found = occurrences(context.bytes(rest, row), context.bytes(old, row)).next();
            let Some(at) = found else { break };
            context.copy(rest.part(0, at), row);
            made.end = context.copy(new, row).end;
            done += at + old.len();
        }
        if done == 0 {
            return Ok(Cell::text(span));
        }
        made.end = context.copy(span.part(done, span.len()), row).end;
        Ok(Cell::OtherText(made))
    });
}

/// Parts count from 1, or from the end if negative. With no separator, each character is one.
pub fn split_part(call: &mut Call<'_, '_>) {
    if let Some(Value::Text(&[separator])) = call.constant(1)
        && let (Some(_), &Cell::SmallNumber(part @ (-64..=-1 | 1..=64), 0)) =
            (call.constant(2), call.cell(2, 0))
    {
        split_short(call, separator, part);
    }
    call.each(|call, row| {
        let (span, separator) = (call.text(0, row)?, call.text(1, row)?);
        let part = call.integer(2, row)?;
        let (text, separator) = (
            call.context.bytes(span, row),
            call.context.bytes(separator, row),
        );
        let index = match (part, separator) {
            (-1, &[byte]) => {
                let start = memchr::memrchr(byte, text).map_or(0, |at| at + 1);
                return Ok(Cell::text(span.part(start, text.len())));
            }
            (0.., _) => part - 1,
            (_, []) => part + count_characters(text) as i64,
            _ => part + 1 + occurrences(text, separator).count() as i64,
        };
        let found = usize::try_from(index).ok().and_then(|index| {
            if separator.is_empty() {
                return Some(part_of(text, index, index + 1));
            }
            let mut cuts = occurrences(text, separator);
            let start = match index {
                0 => 0,
                _ => cuts.nth(index - 1)? + separator.len(),
            };
            Some((start, cuts.next().unwrap_or(text.len())))
        });
        let (start, end) = found.unwrap_or_default();
        Ok(Cell::text(span.part(start, end)))
    });
}

/// Splits text of the record whose separators fit in one mask.
fn split_short(call: &mut Call<'_, '_>, separator: u8, part: i64) {
    let texts = call.arguments[0].cells;
    call.try_each(|context, row, cell| {
        let Cell::Text(start, end) = texts[row] else {
            return false;
        };
        let len = (end - start).min(63);
        // A bit for the end of each part.
        let mut ends = context.lines[row].block(start).eq(separator) & low_bits(len) | 1 << len;
        let passed = match part {
            1.. => part - 1,
            _ => part + i64::from(ends.count_ones()),
        };
        let mut first = 0;
        for _ in 0..passed {
            first = ends.trailing_zeros() as usize + 1;
            ends &= ends.wrapping_sub(1);
        }
        let last = ends.trailing_zeros() as usize;
        *cell = match ends == 0 || passed < 0 {
            true => Cell::Text(start, start),
            false => Cell::Text(start + first, start + last),
        };
        end - start == len || part > 0 && last < len
    });
}

#[inline(always)]
pub fn test(call: &mut Call<'_, '_>, passes: impl Fn(&[u8], &[u8]) -> bool) {
    call.each(|call, row| {
        let spans = [call.text(0, row)?, call.text(1, row)?];
        let [text, part] = spans.map(|it| call.context.bytes(it, row));
        Ok(Cell::Truth(passes(text, part)))
    });
}

pub fn contains(call: &mut Call<'_, '_>) {
    if let Some(Value::Text(part)) = call.constant(1) {
        let finder = memmem::Finder::new(part).into_owned();
        return test(call, |text, _| finder.find(text).is_some());
    }
    test(call, |text, part| memmem::find(text, part).is_some());
}

/// A `+` stays, and so does a `%` that starts no escape.
pub fn url_decode(call: &mut Call<'_, '_>) {
    call.each(|call, row| {
        let mut span = call.text(0, row)?;
        if memchr::memchr(b'%', call.context.bytes(span, row)).is_some() {
            let decode =
                |text: &[u8], to: &mut Vec<u8>| to.extend(percent_encoding::percent_decode(text));
            span = call.context.rewrite(span, row, decode);
        }
        Ok(Cell::text(span))
    });
}

pub fn sha256(call: &mut Call<'_, '_>) {
    call.each(|call, row| {
        let span = call.text(0, row)?;
        let digest = Sha256::digest(call.context.bytes(span, row));
        let hex = |byte: &u8| [byte >> 4, byte & 15].map(|it| b"0123456789abcdef"[usize::from(it)]);
        let made = Span::made(call.context.copies, |to| {
            to.extend(digest.iter().flat_map(hex))
        });
        Ok(Cell::OtherText(made))
    });
}
