//! Application logs: a record starts with a stamp, bracketed or not, and may run over many lines.
//!
//! The message is all that follows the stamp, less the level if that comes first.

use super::{Line, Slot};
use crate::fields::time::Clock;

pub const NAMES: &[&str] = &["time", "level", "message"];
const TIME: usize = 0;
const LEVEL: usize = 1;
const MESSAGE: usize = 2;

/// Tells the lines that start a record from those that continue one.
#[derive(Clone)]
pub struct Stamps {
    pub clock: Clock,
    /// Whether an epoch number is a stamp, which it is in a file that has no other kind.
    pub epochs: bool,
}

impl Stamps {
    /// Where the stamp is, if `line` starts with one.
    #[inline(always)]
    pub fn find(&self, line: &[u8]) -> Option<Slot> {
        match line.first()? {
            0x1b | b'[' => self.find_past_opening(line),
            _ => Some(Slot::plain(0, self.clock.stamp_len(line, self.epochs)?)),
        }
    }

    fn find_past_opening(&self, line: &[u8]) -> Option<Slot> {
        let from = |start: usize| {
            let len = self.clock.stamp_len(&line[start..], self.epochs)?;
            Some(Slot::plain(start, start + len))
        };
        let start = after_colours(line, 0);
        match line.get(start)? {
            // A user's pattern may have the bracket in it.
            b'[' => from(after_colours(line, start + 1)).or_else(|| from(start)),
            _ => from(start),
        }
    }
}

#[inline]
pub fn scan(line: Line<'_>, stamps: &Stamps, wanted: u32, slots: &mut [Slot]) -> bool {
    let text = line.text.trim_ascii_end();
    let Some(stamp) = stamps.find(text) else {
        slots[MESSAGE] = Slot::plain(0, text.len());
        return false;
    };
    slots[TIME] = stamp;
    if wanted & !(1 << TIME) == 0 {
        return true;
    }
    let mut message = stamp.end;
    if let Some((level, is_first)) = first_level(text, stamp.end) {
        slots[LEVEL] = level;
        if is_first {
            message = level.end;
        }
    }
    if wanted & 1 << MESSAGE != 0 {
        slots[MESSAGE] = Slot::plain(
            text.len() - without_lead(&text[message..]).len(),
            text.len(),
        );
    }
    true
}

/// Steps over a terminal's colour codes, which some programs write even to a file.
#[inline]
fn after_colours(text: &[u8], mut at: usize) -> usize {
    while let [0x1b, b'[', code @ ..] = &text[at..] {
        let len = code
            .iter()
            .take_while(|&&byte| byte.is_ascii_digit() || byte == b';')
            .count();
        if code.get(len) != Some(&b'm') {
            break;
        }
        at += len + 3;
    }
    at
}

/// Drops what closes a stamp or a level and sets it off from the message, as in `] - `.
#[inline]
fn without_lead(text: &[u8]) -> &[u8] {
    let text = text[after_colours(text, 0)..].trim_ascii_start();
    let text = text.strip_prefix(b"]").unwrap_or(text).trim_ascii_start();
    match text {
        [b':' | b'-' | b'|', b' ' | b'\t', rest @ ..] => rest.trim_ascii_start(),
        _ => text,
    }
}

/// The first level word from `at` to the end of that line, and whether no other word precedes it.
#[inline]
fn first_level(text: &[u8], mut at: usize) -> Option<(Slot, bool)> {
    let mut is_first = true;
    while *text.get(at)? != b'\n' {
        at = after_colours(text, at);
        let len = text[at..].iter().take_while(|&&byte| is_word(byte)).count();
        let (word, end) = (&text[at..at + len], at + len);
        // `app.ERROR` has a level, but `/debug/vars` and `error-page` have none.
        let is_joined = |at: usize| matches!(text.get(at), Some(b'.' | b'/' | b'-'));
        if is_level(word)
            && (!(is_joined(at.wrapping_sub(1)) || is_joined(end))
                || word.iter().all(u8::is_ascii_uppercase))
        {
            return Some((Slot::plain(at, end), is_first));
        }
        is_first &= len == 0;
        // A space cannot start a word, and is what usually follows one.
        at += len + usize::from(len == 0 || text.get(end) == Some(&b' '));
    }
    None
}

#[inline(always)]
fn is_word(byte: u8) -> bool {
    const WORD_BYTES: [bool; 256] = {
        let (mut table, mut byte) = ([true; 256], 0u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
            byte += 1;
        }
        table
    };
    WORD_BYTES[usize::from(byte)]
}

/// A word of up to eight letters as a number, whatever their case. No other bytes make the same.
#[inline(always)]
const fn folded(word: &[u8]) -> u64 {
    let (mut number, mut at) = (0, 0);
    while at < word.len() {
        number = number << 8 | (word[at] | 0x20) as u64;
        at += 1;
    }
    number
}

#[inline(always)]
pub fn is_level(word: &[u8]) -> bool {
    const LEVELS: [u64; 11] = [
        folded(b"TRACE"),
        folded(b"DEBUG"),
        folded(b"INFO"),
        folded(b"NOTICE"),
        folded(b"WARN"),
        folded(b"WARNING"),
        folded(b"ERROR"),
        folded(b"SEVERE"),
        folded(b"CRIT"),
        folded(b"CRITICAL"),
        folded(b"FATAL"),
    ];
    (4..=8).contains(&word.len()) && LEVELS.contains(&folded(word))
}
