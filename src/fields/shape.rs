//! The `pattern` of a message or a path: its text, with `*` for what varies.
//!
//! A pattern depends on one value alone, so it is the same on every thread and in every job. Only
//! words with a digit, `@`, `.` or `?`, or a long run of hex letters, are looked at.

use std::ops::Range;

use super::scan::low_bits;
use crate::simd::{Block, with_wide_instructions};

/// A word of this many hex letters is a hash or a mask, and not English.
const HEX_WORD: usize = 8;
/// In a message, a path of more segments is taken for a file's, which varies as a whole.
const DEEPEST_ROUTE: usize = 4;
const METHODS: [&[u8]; 7] = [
    b"GET ",
    b"POST ",
    b"PUT ",
    b"DELETE ",
    b"PATCH ",
    b"HEAD ",
    b"OPTIONS ",
];
/// Those that are not also the endings of file names.
const DOMAINS: [&[u8]; 8] = [
    b".com",
    b".org",
    b".net",
    b".edu",
    b".gov",
    b".io",
    b".internal",
    b".local",
];
const DATE_WORDS: &[u8] = b"MonTueWedThuFriSatSunJanFebMarAprMayJunJulAugSepOctNovDec";

/// Appends the pattern of `text`, which is at most twice as long.
pub fn push_pattern(text: &[u8], to: &mut Vec<u8>) {
    let mut masker = Masker {
        text,
        origin: to.len(),
        to,
        done: 0,
    };
    with_wide_instructions(
        #[inline(always)]
        || {
            let mut base = 0;
            while base < text.len() {
                base = masker.block(base).max(masker.done);
            }
        },
    );
    masker.keep_until(text.len());
}

struct Masker<'a> {
    text: &'a [u8],
    to: &'a mut Vec<u8>,
    /// Where the pattern starts in `to`.
    origin: usize,
    /// How much of the text is in the pattern.
    done: usize,
}

impl Masker<'_> {
    /// Masks the words that end within a block of `base`, and returns where the next one starts.
    #[inline(always)]
    fn block(&mut self, base: usize) -> usize {
        let (rest, mut last) = (&self.text[base..], [b' '; Block::LEN]);
        let bytes = rest.first_chunk().unwrap_or_else(|| {
            last[..rest.len()].copy_from_slice(rest);
            &last
        });
        let gaps = selected(bytes, is_gap);
        if gaps == 0 {
            let end = base + rest.iter().position(|&it| is_gap(it)).unwrap_or(rest.len());
            self.word(base..end);
            return end;
        }
        let digits = selected(bytes, |byte| byte.wrapping_sub(b'0') < 10);
        let hex = selected(bytes, |byte| (byte | 0x20).wrapping_sub(b'a') < 6);
        let hex_words = [1, 2, 4].iter().fold(hex, |run, len| run & run >> len);
        let signs = selected(bytes, |byte| (byte == b'.') | (byte.wrapping_sub(b'?') < 2));
        let (slashes, colons) = (Block::load(bytes).eq(b'/'), Block::load(bytes).eq(b':'));
        let whole = Block::LEN - gaps.leading_zeros() as usize;
        let mut marks = (digits | hex_words | signs & !(gaps >> 1)) & low_bits(whole);
        while marks != 0 {
            let mark = marks.trailing_zeros() as usize;
            let start = Block::LEN - (gaps & low_bits(mark)).leading_zeros() as usize;
            let end = mark + (gaps >> mark).trailing_zeros() as usize;
            let inside = low_bits(end) & !low_bits(start);
            let is_simple = digits & inside != 0
                && (slashes | colons & low_bits(mark)) & inside == 0
                && (colons & inside == 0 || digits >> mark & 1 == 1);
            match base + start..base + end {
                word if word.start < self.done => {}
                word if is_simple => self.mask(word),
                word => self.word(word),
            }
            marks &= !low_bits(end);
        }
        base + whole
    }

    #[inline(never)]
    fn word(&mut self, word: Range<usize>) {
        let text = &self.text[word.clone()];
        if text.iter().fold(false, |any, &byte| any | (byte == b'/')) {
            return self.path(word);
        }
        if has_digit(text) {
            // `port:80` keeps its name, and `fe:80` has none.
            let letters = text.iter().take_while(|it| it.is_ascii_alphabetic());
            let (name, rest) = text.split_at(letters.count());
            let is_named = rest.starts_with(b":") && !is_hex(name);
            self.mask(word.start + usize::from(is_named) * (name.len() + 1)..word.end);
        } else if is_id(text) || DOMAINS.iter().any(|it| bare(text).ends_with(it)) {
            self.mask(word);
        }
    }

    /// Masks a path's varying segments, and its query's values.
    fn path(&mut self, word: Range<usize>) {
        let text = self.text;
        let query = memchr::memchr(b'?', &text[word.clone()]).map(|at| word.start + at);
        let path = &text[word.start..query.unwrap_or(word.end)];
        let segments = || path.split(|&byte| byte == b'/');
        let varies = |it: &[u8]| (has_digit(it) || is_id(it)) && !is_version(it);
        let is_route = word.start == 0 && (word.end == text.len() || query.is_some())
            || segments().count() <= DEEPEST_ROUTE + 1
            || segments().any(|it| is_version(it) || it.starts_with(b"http"))
            || METHODS.iter().any(|it| text[..word.start].ends_with(it));
        let is_number = path.first().is_some_and(u8::is_ascii_digit) && query.is_none();
        if (is_number || !is_route) && segments().any(varies) {
            return self.mask(word);
        }
        let mut start = word.start;
        for segment in segments() {
            if varies(segment) {
                self.star(start..start + without_extension(segment).len());
            }
            start += segment.len() + 1;
        }
        if query.is_some() {
            let is_inside = |byte: &&u8| **byte > b' ' && !b"\"'<>".contains(byte);
            let len = text[start..].iter().take_while(is_inside).count();
            for pair in text[start..start + len].split(|&byte| byte == b'&') {
                match memchr::memchr(b'=', pair) {
                    Some(at) => self.star(start + at + 1..start + pair.len()),
                    None if varies(pair) => self.star(start..start + pair.len()),
                    None => self.keep_until(start + pair.len()),
                }
                start += pair.len() + 1;
            }
        }
    }

    /// Puts `*` for a word. A list of values, or a date, is one value, however it is padded.
    #[inline(always)]
    fn mask(&mut self, word: Range<usize>) {
        self.keep_until(word.start);
        let mut kept = &self.to[self.origin..];
        loop {
            kept = match kept {
                [.., b' ', b' '] => &kept[..kept.len() - 1],
                [front @ .., b'*', b' ' | b','] | [front @ .., b'*', b',', b' '] => front,
                [front @ .., a @ b'A'..=b'Z', b, c, b' ']
                | [front @ .., a @ b'A'..=b'Z', b, c, b',', b' ']
                    if !front.last().is_some_and(u8::is_ascii_alphabetic)
                        && DATE_WORDS.as_chunks().0.contains(&[*a, *b, *c]) =>
                {
                    front
                }
                _ => break,
            };
        }
        self.to.truncate(self.origin + kept.len());
        self.to.push(b'*');
        self.done = word.start + bare(&self.text[word]).len();
        while self.text[self.done..].starts_with(b"  ") {
            self.done += 1;
        }
    }

    fn star(&mut self, value: Range<usize>) {
        self.keep_until(value.start);
        self.to.push(b'*');
        self.done = value.end;
    }

    #[inline]
    fn keep_until(&mut self, end: usize) {
        self.to.extend_from_slice(&self.text[self.done..end]);
        self.done = end;
    }
}

/// Whether a byte ends a word: a blank, or one of `"&'(),;<=>[]{|}`.
#[inline(always)]
fn is_gap(byte: u8) -> bool {
    let is_among = |first: u8, count: u8| byte.wrapping_sub(first) < count;
    is_among(0, b' ' + 1)
        | is_among(b'&', 4)
        | is_among(b';', 4)
        | is_among(b'{', 3)
        | is_among(b'"', 1)
        | is_among(b',', 1)
        | is_among(b'[', 1)
        | is_among(b']', 1)
}

/// A bit for each byte that passes `test`, which has no branches and so is done on many at once.
#[inline(always)]
fn selected(bytes: &[u8; Block::LEN], test: impl Fn(u8) -> bool) -> u64 {
    let mut flags = [0; Block::LEN];
    for (flag, &byte) in flags.iter_mut().zip(bytes) {
        *flag = u8::from(test(byte)).wrapping_neg();
    }
    Block::load(&flags).eq(u8::MAX)
}

/// A word without the punctuation that ends a clause.
#[inline]
fn bare(mut word: &[u8]) -> &[u8] {
    while let [front @ .., b'.' | b':' | b'!' | b'?'] = word {
        word = front;
    }
    word
}

fn has_digit(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_digit)
}

fn is_hex(text: &[u8]) -> bool {
    text.iter().all(u8::is_ascii_hexdigit)
}

/// Whether a word without digits is a hash or a mail address.
fn is_id(word: &[u8]) -> bool {
    let word = bare(word);
    word.len() >= HEX_WORD && is_hex(word) || word.get(1..).is_some_and(|it| it.contains(&b'@'))
}

/// Such as `v2`, `v2.1` and `v1beta1`.
fn is_version(segment: &[u8]) -> bool {
    let [b'v' | b'V', rest @ ..] = segment else {
        return false;
    };
    let is_part = |byte: &&u8| byte.is_ascii_digit() || **byte == b'.';
    let (number, stage) = rest.split_at(rest.iter().take_while(is_part).count());
    let is_stage = stage.is_empty() || stage.starts_with(b"alpha") || stage.starts_with(b"beta");
    is_stage && matches!(number, [b'0'..=b'9'] | [b'0'..=b'9', _] | [_, b'.', ..])
}

/// `photo-7` of `photo-7.png`.
fn without_extension(segment: &[u8]) -> &[u8] {
    let segment = bare(segment);
    let letters = segment
        .iter()
        .rev()
        .take_while(|it| it.is_ascii_alphabetic());
    match segment.split_at(segment.len() - letters.count()) {
        ([stem @ .., b'.'], extension) if extension.len() <= 5 && !stem.contains(&b'@') => stem,
        _ => segment,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(text: &[u8]) -> Vec<u8> {
        let mut to = b"* ".to_vec();
        push_pattern(text, &mut to);
        to.split_off(2)
    }

    const EXAMPLES: [(&str, &str); 20] = [
        ("lost 10.0.0.7:443 after 31 ms", "lost * after * ms"),
        ("7 left.", "* left."),
        ("took 1,204.5ms.", "took *."),
        ("drop blk_1 blk_-2, blk_3 now", "drop * now"),
        ("id=ab12 mask=ffffffff ok=yes", "id=* mask=* ok=yes"),
        ("port:80 on fe:80::1", "port:* on *"),
        ("mail ann@b.example at db.internal!", "mail * at *!"),
        ("java.io.IOException: decade", "java.io.IOException: decade"),
        ("at Sun Jul  3 10:00:01 2005  in", "at * in"),
        ("{\"n\":[1,2],\"s\":\"é9\"}", "{\"n\":[*],\"s\":\"*\"}"),
        ("/api/v2/users/42/orders", "/api/v2/users/*/orders"),
        ("/apis/v1beta1/v2026/x", "/apis/v1beta1/*/x"),
        ("/a/b/c/d/e/photo-7.png", "/a/b/c/d/e/*.png"),
        ("/find?q=tea&page=2&all&e=", "/find?q=*&page=*&all&e=*"),
        ("/u/ann@b.com/cart", "/u/*/cart"),
        ("https://b.com/p/7", "https://b.com/p/*"),
        ("GET /a/b/c/d/7 HTTP/1.1", "GET /a/b/c/d/* HTTP/*"),
        ("no /data/x/y/z/part-7: gone", "no *: gone"),
        ("on 03/02/2026, 3/4 done", "on * done"),
        ("why? and/or", "why? and/or"),
    ];

    #[test]
    fn what_varies_is_masked_wherever_a_block_ends() {
        for (text, wanted) in EXAMPLES {
            let found = pattern(text.as_bytes());
            assert_eq!(String::from_utf8_lossy(&found), wanted);
            for len in (0..130).filter(|_| !text.starts_with("/a/b")) {
                let front = "x".repeat(len) + ";";
                let found = pattern(format!("{front}{text}").as_bytes());
                assert_eq!(String::from_utf8_lossy(&found), front + wanted);
            }
        }
        assert_eq!(pattern(&b"x7".repeat(100)), b"*");
    }

    #[test]
    fn any_text_has_a_pattern_of_bounded_length() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..5000 {
            let alphabet = &b"7v/?&= .:@*,fJul\xff"[..rng.usize(3..18)];
            let byte = |_| alphabet[fastrand::usize(..alphabet.len())];
            fastrand::seed(rng.u64(..));
            let text: Vec<_> = (0..rng.usize(..150)).map(byte).collect();
            assert!(pattern(&text).len() <= 2 * text.len());
        }
    }
}
