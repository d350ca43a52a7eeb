//! Which part a group's row goes to.

use std::cell::RefCell;

use crate::commands::printer::KeyReader;
use crate::commands::ranges::Bounds;
use crate::fields::{Field, Options, Value, Zone};
use crate::key::{TEXT_HASH_START, text_hash};
use crate::{Error, Result, hash_partition};

thread_local! {
    static SCRATCH: RefCell<(KeyReader, Vec<u8>)> = RefCell::default();
}

/// Finds the partition of a key that starts with its group's, given the number of partitions.
pub type Partitioner = Box<dyn Fn(&[u8], usize) -> usize + Send + Sync>;

/// Hadoop's partition for a word.
pub fn hash_of_word() -> Partitioner {
    Box::new(|word, partitions| hash_partition(text_hash(TEXT_HASH_START, word), partitions))
}

/// Hadoop would hash the key's text, which here is its fields between tabs.
pub fn hash_of_fields(keys: Vec<Field>, zone: Zone) -> Partitioner {
    Box::new(move |key, partitions| {
        let mut hash = None;
        SCRATCH.with_borrow_mut(|(reader, text)| {
            reader.read(&keys, key, |value, _| {
                let bytes = if let Value::Text(own) = value {
                    own
                } else {
                    text.clear();
                    value.write(&zone, text);
                    &text[..]
                };
                let start = hash.map_or(TEXT_HASH_START, |hash| text_hash(hash, b"\t"));
                hash = Some(text_hash(start, bytes));
            })
        });
        hash_partition(hash.unwrap_or(TEXT_HASH_START), partitions)
    })
}

/// Places keys by `--ranges`, and settles the type of the first field of `by` to suit.
pub fn by_ranges(
    bounds: &Bounds<'_>,
    by: &mut [Field],
    is_words: bool,
    options: &Options,
) -> Result<Partitioner> {
    if let Some(first) = by.first_mut() {
        let ranges = bounds.of_field(first, options)?;
        return Ok(Box::new(move |key, _| ranges.find(key)));
    }
    if !is_words || bounds.are_numbers() {
        return Err(
            Error::usage("--ranges needs a field to compare with these bounds")
                .with_hint("name one with --by"),
        );
    }
    let ranges = bounds.of_text()?;
    Ok(Box::new(move |word, _| ranges.find(word)))
}
