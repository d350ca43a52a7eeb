//! Compares the encodings with the `sort` on the path, and pins what its releases disagree on.

use std::io::Write;
use std::process::{Command, Stdio};

use fastrand::Rng;

use super::*;

/// What lines are made of, in families, so that one input has many near misses.
const PIECES: [&str; 6] = [
    "0|00|1|2|9|10|007|-|-|.|.|+|,|5|99999999|1234567",
    "0|1|5|1023|.|.5|-|K|k|M|m|G|T|P|E|Z|Y|g",
    "0|1|2|-|+|.|e|E|e-|0x|0X|p|p-|a|F|8|inf|INFINITY|in|\r|\x0b",
    "jan|JAN|Feb|mar|MAY|dec|December|ja|n|x",
    "a|b|Z|0|00|1|9|10|256|.|.|.|~|-|_|.tar|.gz|rc|18446744073709551616",
    "a|A|b|B|z|_|[|1|\x01|\x02|\x7f|é|ÿ|\r|-|aaaaaaaaaaaaaaa|\0",
];

fn keys(order: &Order, line: &[u8]) -> Vec<u8> {
    // Padding that would change the key if it were taken for part of the line.
    let padding = [b"1 ,", b"an\0", b".5K"][line.len() % 3].repeat(PADDING);
    let padded = [line, &padding[..PADDING]].concat();
    let mut keys = Vec::new();
    Encoder::fill(&mut keys, |to| {
        _ = order.encode_keys(&padded, line.len(), to)
    });
    keys
}

fn gnu_sort(arguments: &[String], input: &[u8]) -> Option<Vec<u8>> {
    let mut command = Command::new("sort");
    command
        .args(arguments)
        .env("LC_ALL", "C")
        .stdin(Stdio::piped());
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    // A sort that refuses its arguments reads nothing.
    let _ = child.stdin.take().unwrap().write_all(input);
    let output = child.wait_with_output().unwrap();
    output.status.success().then_some(output.stdout)
}

fn random_letters(rng: &mut Rng, likely: &str) -> String {
    let mut letters = String::from(if rng.bool() { likely } else { "" });
    letters.extend("bbfr".chars().filter(|_| rng.u8(..7) == 0));
    letters.extend("dghiMnV".chars().filter(|_| rng.u8(..40) == 0));
    letters
}

fn random_spec(rng: &mut Rng, likely: &str, fields: usize) -> String {
    let position = |rng: &mut Rng, field: usize, least_offset: usize| {
        let offset = (rng.u8(..4) == 0).then(|| format!(".{}", rng.usize(least_offset..5)));
        format!(
            "{field}{}{}",
            offset.unwrap_or_default(),
            random_letters(rng, likely)
        )
    };
    let first = rng.usize(1..=fields);
    let start = position(rng, first, 1);
    let last = match rng.u8(..4) {
        0 => return start,
        1 => rng.usize(1..=fields),
        _ => first,
    };
    format!("{start},{}", position(rng, last, 0))
}

fn random_line(rng: &mut Rng, pieces: &[&str], fields: usize) -> String {
    let mut line = String::new();
    for _ in 0..rng.usize(..=2 * fields) {
        line.extend((0..rng.usize(..6)).map(|_| pieces[rng.usize(..pieces.len())]));
        line.push_str([" ", "  ", "\t", ",", ",", "\n", ""][rng.usize(..7)]);
    }
    line
}

/// Whether every GNU sort since 9.1 reads the line's keys as we do.
fn is_settled(order: &Order, line: &[u8]) -> bool {
    let padded = [line, &[0; PADDING]].concat();
    let line = Line::new(&padded, line.len(), order.separator);
    order.keys.iter().all(|key| {
        let field = line.field(key).bytes();
        match key.comparison {
            Comparison::Version => field.iter().find(|byte| byte.is_ascii_graphic()) != Some(&b'.'),
            // More digits than these could overflow a long double, or be rounded by it.
            Comparison::General => field
                .split(|byte| !byte.is_ascii_digit())
                .all(|run| run.len() < 4),
            Comparison::Human => !field.iter().any(|byte| b"rq".contains(byte)),
            _ => true,
        }
    })
}

#[test]
fn random_keys_order_and_equate_lines_as_gnu_sort_does() {
    let mut compared = 0;
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let family = rng.usize(..PIECES.len());
        let likely = ["n", "h", "g", "M", "V", ["", "f", "d", "i"][rng.usize(..4)]][family];
        let fields = [1, 2, 3, 20][rng.usize(..4)];
        let flags = random_letters(rng, likely);
        let specs: Vec<_> = (0..rng.usize(..3))
            .map(|_| random_spec(rng, likely, fields))
            .collect();
        let separator = [None, None, Some(b','), Some(b' ')][rng.usize(..4)];
        let (terminator, unique) = (if rng.bool() { '\n' } else { '\0' }, rng.bool());

        let mut arguments = vec![format!("-{flags}{}", if unique { 'u' } else { 's' })];
        arguments.extend((terminator == '\0').then(|| "-z".into()));
        arguments.extend(specs.iter().map(|spec| format!("-k{spec}")));
        arguments.extend(separator.map(|byte| format!("-t{}", char::from(byte))));
        let Ok(order) = Order::new(&flags, &specs, separator) else {
            assert_eq!(gnu_sort(&arguments, b""), None, "{arguments:?}");
            continue;
        };
        if order.is_whole_line() {
            continue;
        }

        let pieces: Vec<_> = PIECES[family].split('|').collect();
        let lines = (0..150).map(|_| random_line(rng, &pieces, fields).replace(terminator, ""));
        let mut lines: Vec<_> = lines
            .filter(|line| is_settled(&order, line.as_bytes()))
            .collect();
        let join = |lines: &[String]| -> String {
            lines
                .iter()
                .map(|line| format!("{line}{terminator}"))
                .collect()
        };
        let expected = gnu_sort(&arguments, join(&lines).as_bytes()).expect("GNU sort accepts it");
        lines.sort_by_cached_key(|line| keys(&order, line.as_bytes()));
        lines.dedup_by(|later, earlier| {
            let (later, earlier) = (
                keys(&order, later.as_bytes()),
                keys(&order, earlier.as_bytes()),
            );
            assert_eq!(
                later.starts_with(&earlier),
                later == earlier,
                "not prefix-free"
            );
            unique && later == earlier
        });
        let expected = String::from_utf8(expected).unwrap();
        let ours = join(&lines);
        let mut pairs = ours.split(terminator).zip(expected.split(terminator));
        assert_eq!(
            pairs.find(|(a, b)| a != b),
            None,
            "seed {seed}: {arguments:?}"
        );
        assert_eq!(ours.len(), expected.len(), "seed {seed}: {arguments:?}");
        compared += 1;
    }
    assert!(compared > 400, "only {compared} command lines were valid");
}

/// Checks a chain such as `a < b = c`.
fn assert_chain(flags: &str, chain: &str) {
    let order = Order::new(flags, &["1"], None).unwrap();
    let words: Vec<_> = chain.split_whitespace().collect();
    for step in words.windows(3).step_by(2) {
        let found = keys(&order, step[0].as_bytes()).cmp(&keys(&order, step[2].as_bytes()));
        assert_eq!(
            ["<", "=", ">"][(found as i8 + 1) as usize],
            step[1],
            "{step:?}"
        );
    }
}

#[test]
fn what_changed_between_releases_follows_the_latest() {
    assert_chain("g", "x < -nan = -nan(1) < nan = NAN(2) < -inf");
    assert_chain("h", "-1Q < -1Y < 0Q < 9 < 9Y < 1R < 1Q");
    assert_chain(
        "V",
        ". < .. < .~ < ..a < .1 < .a < .a.b < .a1 < .a- < ~ < a = a0 < a0.x < a.x",
    );
}

#[test]
fn general_numbers_are_exact_past_a_long_double() {
    assert_chain(
        "g",
        "-inf = -0x1p99999 < -1e99999 < -1e-99999 < 0 = 0x = 0x1p-99999999999999999999 \
         < 1e-99999999999999999999 < 1e-4951 < 0x1p-16445 < 1e-4950 < 0.1 \
         < 0.1000000000000000000000000001 < 0x.2 = 125e-3 < 18446744073709551616 = 0x1p64 \
         < 0x10000000000000001 = 18446744073709551617 < 1e4932 < 0x1p16384 < 1e4933 \
         < 1e99999999999999999999 < inf",
    );
}

#[test]
fn a_bad_key_is_shown_with_a_caret() {
    let message = |spec| Order::new("", &[spec], None).unwrap_err().to_string();
    assert_eq!(
        message("2,2x"),
        "invalid key: unexpected 'x'\n  -k 2,2x\n        ^"
    );
    assert_eq!(
        message("1.0"),
        "invalid key: characters are numbered from 1\n  -k 1.0\n       ^"
    );
    assert_eq!(
        message("1,"),
        "invalid key: expected a number\n  -k 1,\n       ^"
    );
    assert_eq!(message("1rn,1Mf"), "options '-fMn' are incompatible");
}

#[test]
fn positions_past_any_line_are_empty() {
    let order = Order::new("", &["99999999999999999999.99999999999999999999"], None).unwrap();
    assert_eq!(keys(&order, &b"a ".repeat(100)), keys(&order, b""));
}

#[test]
fn a_separator_is_one_byte_or_an_escape() {
    let parsed =
        [",", r"\t", r"\0", r"\", "", "ab"].map(|text| parse_separator(text.as_bytes()).ok());
    assert_eq!(
        parsed,
        [Some(b','), Some(9), Some(0), Some(b'\\'), None, None]
    );
}
