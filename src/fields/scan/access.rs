//! Web servers' common and combined logs:
//! `IP IDENT USER [TIME] "METHOD URL PROTOCOL" STATUS BYTES "REFERRER" "AGENT"`.
//!
//! Values keep the server's own escapes, as `grep` would find them.

use std::net::IpAddr;

use super::{Line, Slot};

pub const NAMES: &[&str] = &[
    "ip", "user", "time", "method", "url", "path", "query", "protocol", "status", "bytes",
    "referrer", "agent",
];
const IP: usize = 0;
const USER: usize = 1;
const TIME: usize = 2;
const METHOD: usize = 3;
const URL: usize = 4;
const PATH: usize = 5;
const QUERY: usize = 6;
const PROTOCOL: usize = 7;
const STATUS: usize = 8;
const BYTES: usize = 9;
const REFERRER: usize = 10;
const AGENT: usize = 11;

const CLIENT: u32 = 1 << IP | 1 << USER;
const REQUEST: u32 = 1 << METHOD | 1 << URL | 1 << PATH | 1 << QUERY | 1 << PROTOCOL;
const HEADERS: u32 = 1 << REFERRER | 1 << AGENT;

/// From the bracket that opens the usual stamp to the quote that opens the request.
const STAMP_TO_REQUEST: usize = "[01/Mar/2026:10:00:00 +0000] ".len();

/// Fills at least the slots whose bits are set in `wanted`.
#[inline]
pub fn scan(line: Line<'_>, wanted: u32, slots: &mut [Slot]) -> bool {
    let slots = slots.first_chunk_mut();
    slots.is_some_and(|slots| fields(line, wanted, slots).is_some())
}

type Slots = [Slot; NAMES.len()];

#[inline(always)]
fn fields(line: Line<'_>, wanted: u32, slots: &mut Slots) -> Option<()> {
    let mut open = line.find(0, |block| block.eq(b'"'));
    let mut bracket = open.wrapping_sub(STAMP_TO_REQUEST);
    if line.byte(bracket) != b'[' || line.window(open - 2) != b"] " {
        (bracket, open) = unusual_start(line, slots)?;
    }
    slots[TIME] = Slot::plain(bracket + 1, open - 2);
    if wanted & CLIENT != 0 {
        client(line, bracket, slots);
    }
    let close = closing_quote(line, open)?;
    if wanted & REQUEST != 0 {
        request(line, open + 1, close, slots);
    }
    let status_end = status(line, close + 1, &mut slots[STATUS])?;
    let bytes_end = number(line, status_end, &mut slots[BYTES])?;
    // A line that was cut short does not end with a closing quote.
    let is_closed = matches!(line.text, [.., last, b'"'] if !matches!(last, b' ' | b'\\'));
    if (wanted & HEADERS == 0 && is_closed) || line.byte(bytes_end + 1) != b'"' {
        return Some(());
    }
    let referrer_end = closing_quote(line, bytes_end + 1)?;
    slots[REFERRER] = Slot::plain(bytes_end + 2, referrer_end);
    if line.byte(referrer_end + 2) == b'"' {
        slots[AGENT] = Slot::plain(referrer_end + 3, closing_quote(line, referrer_end + 2)?);
    }
    Some(())
}

/// Finds the stamp's bracket and the request's quote, or else fills in what the line does have.
#[cold]
fn unusual_start(line: Line<'_>, slots: &mut Slots) -> Option<(usize, usize)> {
    let space = line.find(0, |block| block.eq(b' '));
    let address = str::from_utf8(&line.text[..space]);
    let has_ip = space < line.len() && address.is_ok_and(|text| text.parse::<IpAddr>().is_ok());
    if has_ip {
        slots[IP] = Slot::plain(0, space);
    }
    let bracket = memchr::memmem::find(line.text, b" [")? + 1;
    let end = line.find(bracket, |block| block.eq(b']'));
    let is_stamp = end < line.len() && line.byte(bracket + 1).is_ascii_digit();
    if line.text[end..].starts_with(b"] \"") {
        return Some((bracket, end + 2));
    }
    if is_stamp && has_ip {
        client(line, bracket, slots);
        slots[TIME] = Slot::plain(bracket + 1, end);
    }
    None
}

#[inline]
fn client(line: Line<'_>, bracket: usize, slots: &mut Slots) {
    let end = bracket.saturating_sub(1);
    let word_end = |start| line.find(start, |block| block.eq(b' ')).min(end);
    let mut ip = Slot::plain(0, word_end(0));
    let mut ident_end = word_end(ip.end + 1);
    // Apache's `vhost_combined` has the server's name in front.
    if ident_end > ip.end + 2 && line.text[ident_end..end].starts_with(b" - ") {
        ip = Slot::plain(ip.end + 1, ident_end);
        ident_end += 2;
    }
    slots[IP] = ip;
    slots[USER] = Slot::plain(end.min(ident_end + 1), end);
}

#[inline(always)]
fn closing_quote(line: Line<'_>, open: usize) -> Option<usize> {
    let mut at = open + 1;
    loop {
        at = line.find(at, |block| block.eq(b'"'));
        line.text.get(at)?;
        let backslashes = line.text[..at].iter().rev().take_while(|&&it| it == b'\\');
        if line.byte(at - 1) != b'\\' || backslashes.count() % 2 == 0 {
            return Some(at);
        }
        at += 1;
    }
}

/// A request with no space in it, such as `-` or a TLS handshake, has none of its parts.
#[inline(always)]
fn request(line: Line<'_>, start: usize, end: usize, slots: &mut Slots) {
    let method_end = line.find(start, |block| block.eq(b' '));
    if method_end >= end {
        return;
    }
    let url = method_end + 1;
    let url_end = match &line.text[url..end] {
        [.., b' ', b'H', b'T', b'T', b'P', b'/', _, _, _] => end - " HTTP/1.1".len(),
        rest => memchr::memmem::rfind(rest, b" HTTP/").map_or(end, |at| url + at),
    };
    let path_end = line.up_to(url_end).find(url, |block| block.eq(b'?'));
    slots[METHOD] = Slot::plain(start, method_end);
    slots[URL] = Slot::plain(url, url_end);
    slots[PATH] = Slot::plain(url, path_end);
    slots[QUERY] = Slot::plain(url_end.min(path_end + 1), url_end);
    slots[PROTOCOL] = Slot::plain(end.min(url_end + 1), end);
}

/// [`number`], guessing three digits so that reading the next field need not wait for their end.
#[inline(always)]
fn status(line: Line<'_>, space: usize, slot: &mut Slot) -> Option<usize> {
    match line.window(space) {
        [b' ', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b' '] if space + 4 < line.len() => {
            *slot = Slot::plain(space + 1, space + 4);
            Some(space + 4)
        }
        _ => number(line, space, slot),
    }
}

/// Reads a space and then digits or a dash, and gives their end.
#[inline(always)]
fn number(line: Line<'_>, space: usize, slot: &mut Slot) -> Option<usize> {
    if line.byte(space) != b' ' {
        return None;
    }
    let start = space + 1;
    let end = line.digits_end(start) + usize::from(line.byte(start) == b'-');
    if end == start || line.byte(end) > b' ' {
        return None;
    }
    *slot = Slot::plain(start, end);
    Some(end)
}
