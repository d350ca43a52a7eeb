//! Globs, as a shell spells them and as Hadoop does.
//!
//! The `glob` crate has no braces or `[^a]`, and passes over names that are not UTF-8. In
//! `globset` a `?` or a class stands for a byte, not a character.

use std::ffi::{OsStr, OsString};
use std::ops::RangeInclusive;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use crate::store::is_remote;

/// Braces multiply, so a short pattern could otherwise stand for more names than fit in memory.
const MAX_ALTERNATIVES: usize = 100_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Shell,
    /// A wildcard also matches a leading dot, `**` is `*`, and `{a}` is `a`.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    Hadoop,
}

/// A pattern as the paths that its braces stand for, each cut at its slashes.
pub(crate) struct Glob(pub(super) Vec<Vec<Step>>);

pub(super) enum Step {
    Name(OsString),
    Wild(Wildcard),
    /// `**/`
    AnyFolders,
    /// A last slash: what matched so far must be a folder.
    Folder,
}

impl Glob {
    /// The error says what is wrong with the pattern.
    pub(crate) fn parse(pattern: &[u8], dialect: Dialect) -> Result<Self, &'static str> {
        let paths = without_braces(pattern, dialect)?;
        let steps = paths.iter().map(|path| steps(path, dialect));
        Ok(Self(steps.collect::<Result<_, _>>()?))
    }
}

/// Whether `text` has a wildcard or a brace that is not escaped.
pub(crate) fn is_glob(text: &[u8]) -> bool {
    structure(text).any(|(_, byte, _)| b"*?[{".contains(&byte))
}

/// Cuts at the commas that are outside braces.
pub(crate) fn comma_list(text: &[u8]) -> Vec<&[u8]> {
    let (mut items, mut start) = (Vec::new(), 0);
    for (at, byte, depth) in structure(text) {
        if byte == b',' && depth == 0 {
            items.push(&text[start..at]);
            start = at + 1;
        }
    }
    items.push(&text[start..]);
    items
}

/// Each byte that is not escaped, with its position and the number of braces around it.
fn structure(text: &[u8]) -> impl Iterator<Item = (usize, u8, usize)> {
    let (mut depth, mut escaped) = (0usize, false);
    text.iter().enumerate().filter_map(move |(at, &byte)| {
        if std::mem::take(&mut escaped) {
            return None;
        }
        escaped = byte == b'\\';
        depth = depth.saturating_sub((byte == b'}').into());
        let around = depth;
        depth += usize::from(byte == b'{');
        Some((at, byte, around))
    })
}

fn without_braces(pattern: &[u8], dialect: Dialect) -> Result<Vec<Vec<u8>>, &'static str> {
    let (mut pending, mut plain) = (vec![pattern.to_vec()], Vec::new());
    while let Some(text) = pending.pop() {
        let Some((open, ..)) = structure(&text).find(|&(_, byte, _)| byte == b'{') else {
            plain.push(text);
            continue;
        };
        let closes = |&(at, byte, depth): &_| at > open && byte == b'}' && depth == 0;
        let group = structure(&text).find(closes);
        match group.map(|(close, ..)| (comma_list(&text[open + 1..close]), &text[close + 1..])) {
            Some((choices, rest)) if choices.len() > 1 || dialect == Dialect::Hadoop => {
                pending.extend(
                    choices
                        .iter()
                        .map(|choice| [&text[..open], choice, rest].concat()),
                );
            }
            _ if dialect == Dialect::Hadoop => return Err("a '{' is not closed"),
            _ => pending.push([&text[..open], b"\\", &text[open..]].concat()),
        }
        if pending.len() + plain.len() > MAX_ALTERNATIVES {
            return Err("its braces stand for too many names");
        }
    }
    Ok(plain)
}

fn steps(path: &[u8], dialect: Dialect) -> Result<Vec<Step>, &'static str> {
    let (root, rest) = path.split_at(root_len(path));
    let root = (!root.is_empty()).then(|| OsString::from_vec(unescaped(root)));
    let mut steps = Vec::from_iter(root.map(Step::Name));
    let mut parts = rest
        .split(|&byte| byte == b'/')
        .filter(|part| !part.is_empty())
        .peekable();
    while let Some(part) = parts.next() {
        // A last `**` is a `*`: the folders that it matches are read recursively anyway.
        let is_recursive = part == b"**" && parts.peek().is_some() && dialect == Dialect::Shell;
        steps.push(match () {
            () if is_recursive => Step::AnyFolders,
            () if is_glob(part) => {
                Step::Wild(Wildcard::parse(part, dialect).ok_or("a [class] is malformed")?)
            }
            () => Step::Name(OsString::from_vec(unescaped(part))),
        });
    }
    if path.ends_with(b"/") && dialect == Dialect::Shell {
        steps.push(Step::Folder);
    }
    Ok(steps)
}

/// How much of a path is one step, for all its slashes. Of a URL it is the folders before the
/// first wildcard, which saves asking the server about each.
fn root_len(path: &[u8]) -> usize {
    if !is_remote(Path::new(OsStr::from_bytes(path))) {
        return usize::from(path.starts_with(b"/"));
    }
    let fixed = structure(path).take_while(|(_, byte, _)| !b"*?[".contains(byte));
    let slashes = fixed.filter(|&(_, byte, _)| byte == b'/');
    slashes.last().map_or(0, |(at, ..)| at + 1)
}

fn unescaped(part: &[u8]) -> Vec<u8> {
    let mut bytes = part.iter().copied();
    let next = || {
        bytes.next().map(|byte| match byte {
            b'\\' => bytes.next().unwrap_or(byte),
            _ => byte,
        })
    };
    std::iter::from_fn(next).collect()
}

/// A name's characters. A byte that is not UTF-8 is one of its own, from the private use area.
pub(super) fn characters(name: &[u8]) -> Vec<char> {
    let stray = |&byte: &u8| char::from_u32(0x10_ff00 + u32::from(byte));
    name.utf8_chunks()
        .flat_map(|piece| {
            piece
                .valid()
                .chars()
                .chain(piece.invalid().iter().flat_map(stray))
        })
        .collect()
}

/// One part of a path, with wildcards in it.
pub(super) struct Wildcard {
    tokens: Vec<Token>,
    matches_hidden: bool,
    /// What all the names that match start with.
    pub(super) start: String,
}

enum Token {
    Star,
    /// A character that is in one of the ranges, or in none if `is_negated`.
    One {
        ranges: Vec<RangeInclusive<char>>,
        is_negated: bool,
    },
}

/// POSIX's classes, as the ends of their ranges.
const CLASSES: [(&str, &str); 8] = [
    ("[:alnum:]", "09AZaz"),
    ("[:alpha:]", "AZaz"),
    ("[:digit:]", "09"),
    ("[:lower:]", "az"),
    ("[:punct:]", "!/:@[`{~"),
    ("[:space:]", "\t\r  "),
    ("[:upper:]", "AZ"),
    ("[:xdigit:]", "09AFaf"),
];

impl Wildcard {
    fn parse(part: &[u8], dialect: Dialect) -> Option<Self> {
        let text = String::from_iter(characters(part));
        let (mut rest, mut tokens) = (text.as_str(), Vec::new());
        while !rest.is_empty() {
            let one = |ranges, is_negated| Token::One { ranges, is_negated };
            tokens.push(match () {
                () if skip(&mut rest, "*") => Token::Star,
                () if skip(&mut rest, "?") => one(Vec::new(), true),
                () if skip(&mut rest, "[") => {
                    let is_negated = skip(&mut rest, "!") || skip(&mut rest, "^");
                    one(class(&mut rest)?, is_negated)
                }
                () => literal(&mut rest).map(|c| one(vec![c..=c], false))?,
            });
        }
        let plain = part.utf8_chunks().next()?.valid();
        let start = plain.split(['*', '?', '[', '\\']).next()?;
        Some(Self {
            tokens,
            start: start.into(),
            matches_hidden: dialect == Dialect::Hadoop || part.starts_with(b"."),
        })
    }

    pub(super) fn matches(&self, name: &[char]) -> bool {
        if name.first() == Some(&'.') && !self.matches_hidden {
            return false;
        }
        // Only the latest star ever needs to take more.
        let (mut token, mut at, mut retry) = (0, 0, None);
        while let Some(c) = name.get(at) {
            match self.tokens.get(token) {
                Some(Token::Star) => (token, retry) = (token + 1, Some((token + 1, at + 1))),
                Some(Token::One { ranges, is_negated })
                    if ranges.iter().any(|range| range.contains(c)) != *is_negated =>
                {
                    (token, at) = (token + 1, at + 1);
                }
                _ => {
                    let Some(again) = retry else { return false };
                    ((token, at), retry) = (again, Some((again.0, again.1 + 1)));
                }
            }
        }
        self.tokens[token..]
            .iter()
            .all(|token| matches!(token, Token::Star))
    }
}

fn skip(text: &mut &str, start: &str) -> bool {
    text.strip_prefix(start).map(|rest| *text = rest).is_some()
}

fn literal(text: &mut &str) -> Option<char> {
    skip(text, "\\");
    let mut chars = text.chars();
    let first = chars.next();
    *text = chars.as_str();
    first
}

/// The ranges up to a closing bracket, which stands for itself if it comes first.
fn class(text: &mut &str) -> Option<Vec<RangeInclusive<char>>> {
    let mut ranges = Vec::new();
    while ranges.is_empty() || !skip(text, "]") {
        if text.starts_with("[:") {
            let (_, ends) = CLASSES.iter().find(|(name, _)| skip(text, name))?;
            let ends = ends.as_bytes().chunks(2);
            ranges.extend(ends.map(|ends| char::from(ends[0])..=char::from(ends[1])));
            continue;
        }
        let first = literal(text)?;
        let is_range = !text.starts_with("-]") && skip(text, "-");
        let last = if is_range { literal(text)? } else { first };
        ranges.push((first <= last).then_some(first..=last)?);
    }
    Some(ranges)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, name: impl AsRef<[u8]>) -> bool {
        let wildcard = Wildcard::parse(pattern.as_bytes(), Dialect::Shell).unwrap();
        wildcard.matches(&characters(name.as_ref()))
    }

    #[test]
    fn braces_nest_and_shelter_commas() {
        assert_eq!(
            comma_list(br"a,{b,c}/d,e\,f"),
            [&b"a"[..], b"{b,c}/d", br"e\,f"]
        );
        let mut names = without_braces(br"{a,b{1,2/x}}\{", Dialect::Hadoop).unwrap();
        names.sort();
        assert_eq!(names, [&br"a\{"[..], br"b1\{", br"b2/x\{"]);
        assert!(without_braces(b"{a", Dialect::Hadoop).is_err());
        assert_eq!(
            without_braces(b"{a}{", Dialect::Shell).unwrap(),
            [br"\{a}\{"]
        );
        assert!(without_braces(&b"{a,b}".repeat(18), Dialect::Shell).is_err());
    }

    #[test]
    fn wildcards_stand_for_characters() {
        assert!(matches("*.log", b"\xff\n.log") && !matches("*.log", "a-log"));
        assert!(
            matches("?[a-c][!x][^y]", "日bzz") && !matches("[!x]", "x") && !matches("[^1]", "1")
        );
        assert!(matches(r"\*(?)", "*(a)") && !matches(r"\*?", "ab") && !matches("???", "日"));
        assert!(
            matches("[]-][[:digit:]é]*", "-é")
                && matches("*a*ab*", "aaab")
                && !matches("*a*ab", "aaba")
        );
        assert!(!matches("*", ".a") && matches(".*", ".a"));
        for malformed in ["[a", "[z-a]", "[[:none:]]"] {
            assert!(Wildcard::parse(malformed.as_bytes(), Dialect::Shell).is_none());
        }
    }
}
