//! GNU sort's orders against plain comparators that go through a line a byte at a time.

use std::cell::RefCell;
use std::cmp::Ordering;

use kway::gnu::{Order, PADDING};

use super::choices::Choices;
use super::keys::{encoded, same_order};
use super::numbers::{Exact, exponent, groups};

/// The letters of each order, and the words that tell its lines apart.
const ORDERS: [(&[&str], &str); 6] = [
    (&["n"], "0|00|1|2|9|10|-|-|.|.|+|99999999|1234567| |,"),
    (&["h", "hf"], "0|1|5|1023|.|.5|-|K|k|M|m|G|Y|R|Q|q| |,"),
    (
        &["g"],
        "0|1|2|8|-|+|.|e|E-|0x|0X|p|p-|a|F|inf|NaN|\r|99999999| |,",
    ),
    (&["M"], "jan|JAN|Feb|mar|MAY|dec|December|ja|n| |\t|,"),
    (
        &["V", "V", "Vf", "Vd", "Vi"],
        "a|b|Z|0|00|1|9|256|.|.|.|~|-|.gz|9999999999999999999| |,",
    ),
    (
        &["", "f", "d", "i", "df", "di"],
        "a|A|z|_|1|\0|\x01|\x02|\x7f|é|\n|aaaaaaaaaaaaaaa| |\t|,",
    ),
];
const SPEC_WORDS: &str = "1|2|0|.|,|,|b|d|f|g|h|i|M|n|r|V|R| |+|é|99999999999999999999";
const MONTHS: &str = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC";

/// `FIELD.CHARACTER`, both from one. At a key's end, character 0 is the field's last.
#[derive(Clone, Copy)]
struct Position {
    field: usize,
    character: usize,
    skips_blanks: bool,
}

struct Key {
    start: Position,
    end: Option<Position>,
    letters: String,
}

/// What a key comes to. Only values of one kind meet.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Meaning {
    Text(Vec<u8>),
    /// A class or unit, then the number.
    Number(i8, Exact),
    Month(Option<usize>),
    Version(Vec<u8>),
}

pub fn check(choices: &mut Choices<'_>) -> usize {
    let (letters, words) = choices.pick(&ORDERS);
    let separator = choices.pick(&[None, Some(b','), Some(b' '), Some(0)]);
    let keys: Vec<_> = (0..=choices.below(2))
        .map(|_| Key::new(choices, letters))
        .collect();
    let specs: Vec<_> = keys.iter().map(Key::spec).collect();
    let order = Order::new("", &specs, separator).unwrap();
    let (mut line, mut keyed) = (Vec::new(), Vec::new());
    for _ in 0..6 {
        match choices.below(4) {
            0 => choices.edit(&mut line, words),
            1 => line.extend(choices.phrase(80, words)),
            _ => line = choices.phrase(6, words),
        }
        let key = encode(&order, &line, choices);
        let meanings = keys.iter().map(|key| key.meaning(&line, separator));
        if let Some(meanings) = meanings.collect::<Option<Vec<_>>>() {
            let shown = line.escape_ascii().to_string();
            keyed.push(((&specs, separator, shown, meanings), key));
        }
    }
    same_order(&keyed, true, |(.., a), (.., b)| {
        let orders = keys.iter().zip(a.iter().zip(b)).map(|(key, (a, b))| {
            let (a, b) = if key.has('r') { (b, a) } else { (a, b) };
            match (a, b) {
                (Meaning::Version(a), Meaning::Version(b)) => compare_versions(a, b),
                _ => a.cmp(b),
            }
        });
        orders.fold(Ordering::Equal, Ordering::then)
    })
}

/// Any text is refused as a key spec, or gives keys that do not depend on what follows the line.
pub fn check_any_spec(choices: &mut Choices<'_>) -> usize {
    let flags = choices.text(2, "b|d|f|g|h|i|M|n|r|V");
    let specs: Vec<_> = (0..choices.below(3))
        .map(|_| choices.text(7, SPEC_WORDS))
        .collect();
    let separator = kway::gnu::parse_separator(&choices.phrase(2, r",|\|t|0")).ok();
    let Ok(order) = Order::new(&flags, &specs, separator) else {
        return 0;
    };
    let line = choices.bytes(200);
    assert_eq!(encode(&order, line, choices), encode(&order, line, choices));
    1
}

fn encode(order: &Order, line: &[u8], choices: &mut Choices<'_>) -> Vec<u8> {
    let padding = choices.pick(&["\0", "1 ,", "an", ".5K", "x1", "e9", "f"]);
    let padded = [line, &padding.repeat(PADDING).as_bytes()[..PADDING]].concat();
    let copied = RefCell::default();
    let key =
        encoded(|to| _ = copied.replace(order.encode_keys(&padded, line.len(), to).line_start));
    assert!(line.starts_with(&key[copied.take()]), "{order:?}");
    key
}

fn is_blank(byte: u8) -> bool {
    b" \t\n".contains(&byte)
}

impl Position {
    fn new(choices: &mut Choices<'_>, field: usize, least_character: usize) -> Self {
        Self {
            field,
            character: least_character + choices.pick(&[0, 0, 0, 0, 0, 1, 2, 70]),
            skips_blanks: choices.one_in(4),
        }
    }

    fn spec(self) -> String {
        let letter = if self.skips_blanks { "b" } else { "" };
        format!("{}.{}{letter}", self.field, self.character)
    }

    /// Where the field ends if `character` is `None`, or else where so many of its bytes do.
    fn find(self, character: Option<usize>, line: &[u8], separator: Option<u8>) -> usize {
        let past = |at: usize, test: &dyn Fn(u8) -> bool| {
            at + line[at..].iter().take_while(|&&byte| test(byte)).count()
        };
        let end_of_field = |start| match separator {
            Some(separator) => past(start, &|byte| byte != separator),
            None => past(past(start, &is_blank), &|byte| !is_blank(byte)),
        };
        let next = |start, _| (end_of_field(start) + separator.map_or(0, |_| 1)).min(line.len());
        let start = (1..self.field).fold(0, next);
        match character {
            None => end_of_field(start),
            Some(count) if self.skips_blanks => line.len().min(past(start, &is_blank) + count),
            Some(count) => line.len().min(start + count),
        }
    }
}

impl Key {
    fn new(choices: &mut Choices<'_>, letters: &[&str]) -> Self {
        let field = choices.pick(&[1, 1, 1, 1, 2, 2, 3, 9, 30]);
        let last = choices.pick(&[None, Some(field), Some(field), Some(field + 1), Some(1)]);
        Self {
            start: Position::new(choices, field, 1),
            end: last.map(|field| Position::new(choices, field, 0)),
            letters: [choices.pick(letters), choices.pick(&["", "r"])].concat(),
        }
    }

    fn spec(&self) -> String {
        let end = self.end.map(|end| format!(",{}", end.spec()));
        [
            self.start.spec(),
            self.letters.clone(),
            end.unwrap_or_default(),
        ]
        .concat()
    }

    fn has(&self, letter: char) -> bool {
        self.letters.contains(letter)
    }

    /// `None` for a number past the range in which `-g` is exact.
    fn meaning(&self, line: &[u8], separator: Option<u8>) -> Option<Meaning> {
        let start = self
            .start
            .find(Some(self.start.character - 1), line, separator);
        let end = self.end.map_or(line.len(), |end| {
            end.find(
                Some(end.character).filter(|&count| count > 0),
                line,
                separator,
            )
        });
        let mut text = line[start..end.max(start)].to_vec();
        if self.has('d') {
            text.retain(|&byte| byte.is_ascii_alphanumeric() || is_blank(byte));
        } else if self.has('i') {
            text.retain(|&byte| byte.is_ascii_graphic() || byte == b' ');
        }
        if self.has('f') || self.has('M') {
            text.make_ascii_uppercase();
        }
        Some(match self.letters.chars().next() {
            Some('n' | 'h') => plain_number(&text, self.has('h')),
            Some('g') => general_number(&text)?,
            Some('M') => {
                let [name] = groups!(r"[ \t\n]*(.*)", &text).unwrap();
                let mut months = MONTHS.split(' ');
                Meaning::Month(months.position(|month| name.starts_with(month.as_bytes())))
            }
            Some('V') => Meaning::Version(text),
            _ => Meaning::Text(text),
        })
    }
}

fn plain_number(text: &[u8], has_unit: bool) -> Meaning {
    let [sign, integer, fraction, unit] =
        groups!(r"[ \t\n]*(-?)(\d*)\.?(\d*)([kKMGTPEZYRQ]?)", text).unwrap();
    let number = Exact::new(sign, integer, fraction, 0);
    let is_unit = |letter| has_unit && unit.eq_ignore_ascii_case(letter);
    let power = b"KMGTPEZYRQ".chunks(1).position(is_unit);
    Meaning::Number(
        power.map_or(0, |index| index as i8 + 1) * number.sign,
        number,
    )
}

fn general_number(text: &[u8]) -> Option<Meaning> {
    let [sign, text] = groups!(r"(?s)\s*([-+]?)(.*)", text).unwrap();
    let text = &text.to_ascii_lowercase();
    let hexadecimal = groups!(r"0x([0-9a-f]*)\.?([0-9a-f]*)((?:p[-+]?\d+)?)", text);
    let [integer, fraction, power] = groups!(r"(\d*)\.?(\d*)((?:e[-+]?\d+)?)", text).unwrap();
    let finite = match hexadecimal {
        Some([integer, fraction, _]) if integer.len() + fraction.len() > 64 => return None,
        Some([integer, fraction, power]) => {
            Exact::hexadecimal(sign, integer, fraction, exponent(power, 2000)?)
        }
        None if integer.len() + fraction.len() > 0 => {
            Exact::new(sign, integer, fraction, exponent(power, 10i128.pow(18))?)
        }
        None => {
            let class = match (sign, text.get(..3)) {
                (b"-", Some(b"nan")) => -3,
                (_, Some(b"nan")) => -2,
                (b"-", Some(b"inf")) => -1,
                (_, Some(b"inf")) => 1,
                _ => -4,
            };
            return Some(Meaning::Number(class, Exact::default()));
        }
    };
    Some(Meaning::Number(0, finite))
}

/// Special names first, then names without their suffixes, then whole names.
fn compare_versions(a: &[u8], b: &[u8]) -> Ordering {
    let class = |name: &[u8]| match name {
        b"" | b"." | b".." => name.len(),
        [b'.', ..] => 3,
        _ => 4,
    };
    let [a_stem, b_stem] = [a, b].map(|name| {
        let stem = groups!(r"(?s)(.+?)(?:\.[A-Za-z~][A-Za-z0-9~]*)*$", name);
        stem.map_or(name, |[stem]| stem)
    });
    (class(a).cmp(&class(b)))
        .then_with(|| compare_alternating(a_stem, b_stem))
        .then_with(|| compare_alternating(a, b))
}

/// Debian's rule: text and numbers take turns. In text, `~` is below the end, and letters below
/// other bytes.
fn compare_alternating(mut a: &[u8], mut b: &[u8]) -> Ordering {
    fn next_part(name: &mut &[u8]) -> (Vec<i32>, Exact) {
        let [text, digits, rest] = groups!(r"(?s)(\D*)(\d*)(.*)", name).unwrap();
        *name = rest;
        let ranks = text.iter().map(|&byte| match byte {
            b'~' => -1,
            _ if byte.is_ascii_alphabetic() => byte.into(),
            _ => 256 + i32::from(byte),
        });
        (ranks.chain([0]).collect(), Exact::new(b"", digits, b"", 0))
    }
    let mut order = Ordering::Equal;
    while order.is_eq() && a.len() + b.len() > 0 {
        order = next_part(&mut a).cmp(&next_part(&mut b));
    }
    order
}
