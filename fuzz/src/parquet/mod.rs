//! Parquet files of known rows, in each encoding and codec, whole and edited.

pub mod writer;

use kway::ErrorKind;
use kway::fields::BadRecords;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};
use serde_json::{Value, json};

use self::writer::{Entry, Stored, optional, write};
use super::choices::Choices;
use super::files::{Rows, options, read};

const FIELDS: &str = "optional int32 n; optional binary s (STRING); optional boolean b;
    optional group g { optional group l (LIST) { repeated group list { optional int64 element; } } }";
const NAMES: [&str; 5] = ["n", "s", "b", "g.l", "g.l.1"];
const MARKS: &str = "\0|\0\0\0\0|\u{7f}|\u{15}|\u{1}|\u{3}|\u{19}\u{1c}|PAR1";

fn settings(choices: &mut Choices<'_>) -> WriterPropertiesBuilder {
    use Encoding::*;
    let codecs = [
        Compression::UNCOMPRESSED,
        Compression::UNCOMPRESSED,
        Compression::SNAPPY,
        Compression::LZ4,
        Compression::LZ4_RAW,
        Compression::GZIP(Default::default()),
        Compression::ZSTD(Default::default()),
        Compression::BROTLI(Default::default()),
    ];
    let page_rows = 1 + choices.below(20);
    let (numbers, texts) = (
        choices.pick(&[PLAIN, DELTA_BINARY_PACKED, BYTE_STREAM_SPLIT]),
        choices.pick(&[PLAIN, DELTA_LENGTH_BYTE_ARRAY, DELTA_BYTE_ARRAY]),
    );
    WriterProperties::builder()
        .set_compression(choices.pick(&codecs))
        .set_writer_version(choices.pick(&[WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0]))
        .set_dictionary_enabled(choices.one_in(2))
        .set_dictionary_page_size_limit(1 + choices.below(100))
        .set_data_page_row_count_limit(page_rows)
        .set_write_batch_size(page_rows)
        .set_column_encoding("n".into(), numbers)
        .set_column_encoding("s".into(), texts)
        .set_statistics_truncate_length(Some(1 + choices.below(4)))
}

/// Adds a row to the stored `columns`, and gives it as an object.
fn add_row(columns: &mut [Vec<Entry>], choices: &mut Choices<'_>) -> Value {
    let integer = |choices: &mut Choices<'_>| {
        (!choices.one_in(4)).then(|| i64::from(choices.byte() as i8) << (8 * choices.below(4)))
    };
    let (n, b) = (integer(choices), integer(choices).map(|it| it > 0));
    let s = (!choices.one_in(4)).then(|| choices.text(5, "a|ab|\t|\n|\r|\\|\"|é|\0"));
    columns[0].extend(optional([n.map(Stored::Integer)]));
    columns[1].extend(optional([s.clone().map(|it| Stored::Bytes(it.into()))]));
    columns[2].extend(optional([b.map(|it| Stored::Integer(it.into()))]));
    let items: Vec<_> = (0..choices.below(4)).map(|_| integer(choices)).collect();
    for (index, item) in items.iter().enumerate() {
        let definition = 3 + i16::from(item.is_some());
        columns[3].push(((index > 0).into(), definition, item.map(Stored::Integer)));
    }
    let definition = if items.is_empty() {
        choices.below(3)
    } else {
        2
    };
    columns[3].extend(items.is_empty().then_some((0, definition as i16, None)));
    let g = [Value::Null, json!({"l": null}), json!({"l": items})];
    json!({"n": n, "s": s, "b": b, "g": g[definition]})
}

fn printed(object: &Value) -> Vec<String> {
    let value = |name: &str| object.pointer(&format!("/{}", name.replace('.', "/")));
    let print = |name| match value(name) {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
    };
    NAMES.map(print).into()
}

/// Returns whether the edited file was reported as damaged.
pub fn check(bytes: &[u8]) -> bool {
    let choices = &mut Choices(bytes);
    let (settings, mut groups, mut objects) = (settings(choices), Vec::new(), Vec::new());
    // Choices for the edits are made first, so that the rows cannot use them all up.
    let edits = &mut Choices(choices.0.split_off(..choices.0.len() / 4).unwrap());
    for _ in 0..=choices.below(3) {
        let mut columns = vec![Vec::new(); 4];
        objects.extend((0..=choices.below(10)).map(|_| add_row(&mut columns, choices)));
        groups.push(columns);
    }
    let (mut file, plain) = (
        write(FIELDS, &groups, settings),
        options("", BadRecords::Fail),
    );
    let rows: Rows = objects.iter().map(printed).collect();
    let lenient = options("", BadRecords::Keep);
    assert_eq!(read(&file, &NAMES, lenient.clone()).unwrap(), rows);
    let lines = read(&file, &["@line"], plain.clone()).unwrap();
    let parsed = lines.iter().map(|it| it[0].parse::<Value>().unwrap());
    assert_eq!(Vec::from_iter(parsed), objects);

    // Statistics are not used under `keep`, and change nothing.
    let words = "n>0|n<=-256|n=0|n!=0|n=|n in (1,256)|s=a|s!=|s>=ab|s<a|s=é|b=true";
    let test = |choices: &mut Choices<'_>| {
        let (words, not) = (
            Vec::from_iter(words.split('|')),
            choices.pick(&["", "not "]),
        );
        format!("{not}({})", choices.pick(&words))
    };
    let condition = [test(edits), test(edits)].join(edits.pick(&[" and ", " or "]));
    let [sieved, all] = [plain, lenient.clone()].map(|mut options| {
        options.filters = vec![condition.parse().unwrap()];
        read(&file, &["@lineno"], options).unwrap()
    });
    assert_eq!(sieved, all, "{condition}");

    for _ in 0..=edits.below(3) {
        let at = 5 + edits.below(1 << 16) % (file.len() - 5);
        match edits.below(8) {
            0 => edits.edit(&mut file, MARKS),
            1..4 => file[at] ^= 1 << edits.below(8),
            _ => file[at] = edits.byte(),
        }
        file.resize(file.len().max(6), 0);
    }
    match read(&file, &["@line"], lenient).map_err(|it| (it.kind(), it)) {
        Ok(_) | Err((ErrorKind::Memory | ErrorKind::BadRecord, _)) => false,
        Err((kind, error)) => {
            assert_eq!(kind, ErrorKind::Damaged, "{error}");
            assert!(!error.to_string().contains("cannot be decoded"), "{error}");
            true
        }
    }
}
