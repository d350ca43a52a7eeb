//! The parser and the evaluator of expressions, on any text and on values of every type.
//!
//! `tests/expressions.py` checks what they mean. This checks that the quick ways to a value agree
//! with the general ones.

use kway::fields::{BadRecords, Field, Let, Options, Selection, Value};

use super::choices::Choices;
use super::files;

/// Each `#` is another expression.
const FORMS: &str = "(# + #);(# - #);(# * #);(# / #);(# // #);(# % #);(- #);(# || #);(# = #);\
    (# < #);(# != #);(# and #);(# or #);(not #);(# is null);(# is not true);(# in (#, #));\
    (# between # and #);(# like 'a%_');case when # then # else # end;case # when # then # end;\
    coalesce(#, #);nullif(#, #);greatest(#, #);least(#, #, #);abs(#);round(#, #);floor(#);ceil(#);\
    length(#);lower(#);upper(#);trim(#);trim(#, #);substr(#, #);substr(#, #, #);replace(#, #, #);\
    split_part(#, #, #);split_part(#, '/', 2);split_part(#, '/', -2);starts_with(#, #);\
    contains(#, #);regexp_matches(#, '^.b');regexp_extract(#, '(.)/(.*)', 2);\
    regexp_replace(#, '(.?)b*', '\\1\\1', 'g');url_decode(#);sha256(#);epoch(#);epoch_ms(#);\
    strftime(#, '%y %j %Z %n');hour(#);isodow(#);(#)::num;(#)::time;(#)::7m;(#)::week;(#)::0.5;\
    (#)::duration;(#)::size;(#)::pattern;(#)::int;(#)::varchar;(#)::boolean";
const LEAVES: &str = "a;a;b;b;n;n;t::time;@level;@line;$-1;0;1;-2;0.5;9223372036854775807;1e400;\
    '';'/';'é';'b';'1';'2026-03';null;true;interval 1 day";
const PIECES: &str = "(|)|,|'|\"|::| |-|$|@|.|1e|case |end|not |in|--|/*|\n|é|\\|interval ";
const TEXTS: &str = "a|b|/|/|é|\u{1f980}| |%2F|%|1|-|.5|e9|true|1s|2KiB|0123456789abcdef0123456789";
const NUMBERS: [&str; 7] = [
    "0",
    "-3",
    "64",
    "2.50",
    "-9223372036854775808",
    "1e-30",
    "null",
];
const STAMPS: [&str; 4] = [
    "2026-11-01T05:30:00Z",
    "9999-12-31T23:59:59Z",
    "0001-01-01",
    "",
];
/// More than one batch.
const RECORDS: usize = 70;

/// Returns whether the text was an expression that gave some value.
pub fn check(bytes: &[u8]) -> bool {
    let choices = &mut Choices(bytes);
    let mut text = format!("x={}", expression(choices, 4)).into_bytes();
    if choices.one_in(4) {
        choices.edit(&mut text, PIECES);
    }
    let text = String::from_utf8_lossy(&text).into_owned();
    let kinds: Vec<_> = (0..5).map(|_| record(choices)).collect();
    let file: Vec<u8> = (0..RECORDS)
        .flat_map(|it| kinds[it * it % 7 % 5].clone())
        .collect();
    let definition = match text.parse::<Let>() {
        Ok(definition) if definition.name() == "x" && !text.contains("@lineno") => definition,
        Ok(_) => return false,
        Err(error) => {
            assert!(error.to_string().ends_with('^'), "{text}: {error}");
            return false;
        }
    };
    let options = |bad_records| Options {
        lets: vec![definition.clone()],
        zone: "America/St_Johns".parse().unwrap(),
        ..files::options("json", bad_records)
    };
    let Some(kept) = one_by_one(&file, options(BadRecords::Keep)) else {
        return false;
    };
    assert_eq!(kept.len(), RECORDS, "{text}");
    if !text.contains("@file") {
        let in_batches = files::read(&file, &["x"], options(BadRecords::Keep)).unwrap();
        assert_eq!(in_batches.concat(), kept, "{text}");
    }
    // A record that no bad value decides has the same value whatever is done about those.
    let mut all = kept.iter();
    let sure = one_by_one(&file, options(BadRecords::Skip)).filter(|_| !text.contains("try"));
    assert!(
        sure.iter().flatten().all(|it| all.any(|other| other == it)),
        "{text}"
    );
    kept.iter().any(|it| !it.is_empty())
}

fn expression(choices: &mut Choices<'_>, depth: usize) -> String {
    let is_leaf = depth == 0 || choices.is_empty() || choices.one_in(3);
    let forms: Vec<_> = if is_leaf { LEAVES } else { FORMS }.split(';').collect();
    let mut parts = choices.pick(&forms).split('#');
    let first = parts.next().unwrap().to_owned();
    parts.fold(first, |text, part| {
        text + &expression(choices, depth - 1) + part
    })
}

fn record(choices: &mut Choices<'_>) -> Vec<u8> {
    let (number, stamp) = (choices.pick(&NUMBERS), choices.pick(&STAMPS));
    let mut record = format!(r#"{{"level":"warn","n":{number},"t":"{stamp}""#).into_bytes();
    for name in ["a", "b"] {
        let mut text = choices.phrase(8, TEXTS);
        text.retain(|&byte| byte >= b' ' && !b"\"\\".contains(&byte));
        record.extend([format!(r#","{name}":""#).as_bytes(), &text, b"\""].concat());
    }
    [&record[..], b"}\n"].concat()
}

/// The value of `x` in each record, unless the options are refused.
fn one_by_one(file: &[u8], options: Options) -> Option<Vec<String>> {
    let selection = Selection::new(Field::list("x").unwrap(), options).ok()?;
    let mut values = Vec::new();
    let note = |row: &[Value<'_>]| values.push(row[0].to_string());
    selection.reader().read_bytes(file, note).ok()?;
    Some(values)
}
