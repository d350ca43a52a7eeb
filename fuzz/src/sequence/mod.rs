//! SequenceFiles of known keys and values, in each kind of compression, whole and edited.

pub mod writer;

use kway::ErrorKind;
use kway::fields::BadRecords;

use self::writer::{CODECS, Writer, text, vint};
use super::choices::Choices;
use super::files::{Rows, options, read};

const CLASSES: [&str; 6] = [
    "Text",
    "BytesWritable",
    "NullWritable",
    "IntWritable",
    "VLongWritable",
    "BooleanWritable",
];
const MARKS: &str = "\0|\0\0\0\0|\u{7f}|\t|\n|\r|SEQ|\u{1}a file's marker";

/// One of `class` as it is stored, and as it prints.
fn writable(class: &str, choices: &mut Choices<'_>) -> (Vec<u8>, String) {
    let number = i64::from(choices.byte() as i8) << choices.below(57);
    match class {
        "Text" => {
            let words = choices.text(5, "a|\t|\n|\r\n|\\|\"|é| ");
            (text(&words), words)
        }
        "BytesWritable" => {
            let bytes = choices.bytes(5);
            let pairs: Vec<_> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
            let stored = [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
            (stored, pairs.join(" "))
        }
        "NullWritable" => (Vec::new(), "(null)".into()),
        "IntWritable" => {
            let number = number as i32;
            (number.to_be_bytes().into(), number.to_string())
        }
        "VLongWritable" => (vint(number), number.to_string()),
        _ => (vec![u8::from(number > 0)], (number > 0).to_string()),
    }
}

/// Returns whether the edited file was reported as damaged.
pub fn check(bytes: &[u8]) -> bool {
    let choices = &mut Choices(bytes);
    let codec = (!choices.one_in(3)).then(|| choices.pick(&CODECS));
    let writer = Writer {
        classes: [choices.pick(&CLASSES), choices.pick(&CLASSES)],
        codec,
        has_blocks: codec.is_some() && choices.one_in(2),
        synced: 1 + choices.below(6),
    };
    let (mut pairs, mut rows) = (Vec::new(), Rows::new());
    for _ in 0..choices.below(12) {
        let [key, value] = writer.classes.map(|class| writable(class, choices));
        pairs.push([key.0, value.0]);
        rows.push(vec![key.1, value.1]);
    }
    let (mut file, options) = (writer.write(&pairs), options("", BadRecords::Keep));
    let fields = ["key", "value"];
    assert_eq!(read(&file, &fields, options.clone()).unwrap(), rows);

    // A cut is seen unless it is between records, and never changes one.
    let cut = 4 + choices.below(file.len() - 4);
    match read(&file[..cut], &fields, options.clone()) {
        Ok(start) => assert!(rows.starts_with(&start)),
        Err(error) => assert_eq!(error.kind(), ErrorKind::Damaged, "{error}"),
    }
    choices.edit(&mut file, MARKS);
    let side = choices.below(2);
    read(&file, &fields[side..], options).is_err_and(|error| error.kind() == ErrorKind::Damaged)
}
