//! Writes known values in each format and each form of time. Reading must give them back.

use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use kway::fields::{BadRecords, Field, Options, Selection, Zone};

use super::choices::Choices;

const TEXT: &str = "a|b|1|é|😀| |,|;|=|\"|\\|\t|\n|{|]|:|\x01|abcdefghijklmnopqrstuvwxyz01234";
const WORD: &str = "a|b|1|é|.|/|_|%20|abcdefghijklmnopqrstuvwxyz01234";
/// Forms with an offset and, if they have `%.f`, with a fraction.
const STAMPS: [&str; 6] = [
    "%Y-%m-%dT%H:%M:%S%.f%:z",
    "%Y-%m-%d %H:%M:%S%.f %z",
    "%Y/%m/%d %H:%M:%S%z",
    "%Y%m%dT%H%M%S%z",
    "%d/%b/%Y:%H:%M:%S %z",
    "%a, %d %b %Y %H:%M:%S %z",
];

/// Returns the number of rows.
pub fn check(choices: &mut Choices<'_>) -> usize {
    type Writer = fn(&mut Choices<'_>) -> (String, Vec<String>);
    let formats: [(&str, &str, &str, Writer); 7] = [
        ("json", "", "a,b.c,d", json),
        ("logfmt", "", "a,bb,c", logfmt),
        ("csv", "a,b,c\n", "a,B,3", csv),
        ("tsv", "t\tx\n", "t:time,t:minute,t:day,t:year", times),
        ("access", "", "ip,time,path,query,status,agent", access),
        ("syslog", "", "time,host,program,pid,message", syslog),
        ("log", "", "time,level,message", log),
    ];
    let (format, header, fields, write) = choices.pick(&formats);
    let (line_end, has_last_end) = (choices.pick(&["\n", "\r\n"]), choices.one_in(2));
    let (lines, expected): (Vec<_>, Vec<_>) =
        (0..=choices.below(4)).map(|_| write(choices)).unzip();
    let file = [
        header,
        &lines.join(line_end),
        if has_last_end { line_end } else { "" },
    ]
    .concat();

    let options = Options {
        format: format.parse().ok(),
        bad_records: Some(BadRecords::Fail),
        ..Options::default()
    };
    let selection = Selection::new(Field::list(fields).unwrap(), options).unwrap();
    let mut rows: Vec<Vec<String>> = Vec::new();
    let read = selection.reader().read_bytes(file.as_bytes(), |values| {
        let printed = values.iter().map(|value| {
            let mut text = Vec::new();
            value.write(&Zone::default(), &mut text);
            String::from_utf8(text).unwrap()
        });
        rows.push(printed.collect());
    });
    read.unwrap_or_else(|error| panic!("{error} in {file:?}"));
    assert_eq!(rows, expected, "{file:?}");
    rows.len()
}

/// A CR is left out, because one before a newline is part of the line's end.
fn text(choices: &mut Choices<'_>) -> String {
    choices.text(8, TEXT).replace('\r', "")
}

fn word(choices: &mut Choices<'_>) -> String {
    let is_special = |c: char| c.is_ascii() && !c.is_alphanumeric() && !"./_%".contains(c);
    format!("w{}", choices.text(4, WORD).replace(is_special, ""))
}

fn quoted(choices: &mut Choices<'_>, text: &str) -> String {
    if choices.one_in(4) {
        let escapes = text.encode_utf16().map(|unit| format!("\\u{unit:04X}"));
        return format!("\"{}\"", escapes.collect::<String>());
    }
    serde_json::to_string(text).unwrap()
}

fn json(choices: &mut Choices<'_>) -> (String, Vec<String>) {
    let (a, c, noise) = (text(choices), text(choices), text(choices));
    let d = (choices.below(1 << 24) as i64 - 99).to_string();
    let [key, a_text, c_text, noise] = ["a", &a, &c, &noise].map(|it| quoted(choices, it));
    let gap = choices.pick(&["", " ", "\t "]);
    let mut members = [
        format!("{key}{gap}:{gap}{a_text}"),
        format!("\"b\":{{\"a\":{noise},{gap}\"c\":{c_text}{gap}}}"),
        format!("\"d\":{d}{gap}"),
        format!("\"x\":[{noise},{{\"d\":null}},[{gap}],-1.5e3]"),
    ];
    members.rotate_left(choices.below(4));
    (format!("{{{}}}", members.join(",")), vec![a, c, d])
}

fn logfmt(choices: &mut Choices<'_>) -> (String, Vec<String>) {
    let (a, b, c, noise) = (text(choices), word(choices), text(choices), text(choices));
    let [a_text, c_text, noise] = [&a, &c, &noise].map(|it| quoted(choices, it));
    let mut pairs = [("a", &a_text), ("bb", &b), ("b", &noise), ("c", &c_text)];
    pairs.rotate_left(choices.below(4));
    let pairs = pairs.map(|(key, value)| format!("{key}={value}"));
    (pairs.join(choices.pick(&[" ", "  "])), vec![a, b, c])
}

fn csv(choices: &mut Choices<'_>) -> (String, Vec<String>) {
    let values = vec![text(choices), word(choices), text(choices)];
    let cells = values.iter().map(|value| {
        if value.contains([',', '\n']) || value.starts_with('"') || choices.one_in(3) {
            format!("\"{}\"", value.replace('"', "\"\""))
        } else {
            value.clone()
        }
    });
    (cells.collect::<Vec<_>>().join(","), values)
}

/// An instant from 1974 to 2242, and the same written in `form`.
fn stamp(choices: &mut Choices<'_>, form: &str) -> (Timestamp, String) {
    let seconds = (1 << 27) + 2 * choices.below(1 << 32) as i64 + choices.below(2) as i64;
    let fraction = choices.below(1000) as i32 * choices.pick(&[0, 1, 1000, 1_000_000]);
    let fraction = if form.contains("%.f") { fraction } else { 0 };
    let instant = Timestamp::UNIX_EPOCH + SignedDuration::new(seconds, fraction);
    let offset = Offset::from_seconds((choices.below(105) as i32 - 48) * 900).unwrap();
    let local = instant.to_zoned_datetime(TimeZone::fixed(offset));
    (instant, jiff::fmt::strtime::format(form, &local).unwrap())
}

fn times(choices: &mut Choices<'_>) -> (String, Vec<String>) {
    let form = choices.pick(&STAMPS);
    let (instant, mut written) = stamp(choices, form);
    if instant.as_second() >= 1_000_000_000 && choices.one_in(4) {
        written = instant.as_nanosecond().to_string();
    }
    let printed = instant.to_string();
    let values = [printed.len(), 16, 10, 4].map(|len| printed[..len].to_owned());
    (format!("{written}\tx"), values.into())
}

fn access(choices: &mut Choices<'_>) -> (String, Vec<String>) {
    let (instant, written) = stamp(choices, STAMPS[4]);
    let [ip, path, query] = [(); 3].map(|()| word(choices));
    let status = (100 + choices.below(500)).to_string();
    // The server's escapes stay as they are written.
    let agent = format!("w{}", text(choices).escape_default());
    let request = format!("GET {path}?{query} HTTP/1.1");
    let line = format!("{ip} - - [{written}] \"{request}\" {status} - \"-\" \"{agent}\"");
    (
        line,
        vec![ip, instant.to_string(), path, query, status, agent],
    )
}

fn message(choices: &mut Choices<'_>, newline: &str) -> String {
    format!("w{}w", text(choices).replace('\n', newline))
}

fn syslog(choices: &mut Choices<'_>) -> (String, Vec<String>) {
    let (instant, written) = stamp(choices, STAMPS[0]);
    let (host, program, message) = (word(choices), word(choices), message(choices, " "));
    let pid = choices.below(1 << 16).to_string();
    let line = format!("{written} {host} {program}[{pid}]: {message}");
    (line, vec![instant.to_string(), host, program, pid, message])
}

fn log(choices: &mut Choices<'_>) -> (String, Vec<String>) {
    let form = choices.pick(&STAMPS);
    let (instant, written) = stamp(choices, form);
    let (open, close) = choices.pick(&[("", ""), ("[", "]")]);
    let level = choices.pick(&["INFO", "warn", "Warning", "CRITICAL"]);
    let message = message(choices, "\n  at ");
    let line = format!("{open}{written}{close} {level} {message}");
    (line, vec![instant.to_string(), level.into(), message])
}
