//! A record's key as one string of bytes, and the mapper that emits it.
//!
//! The usual key is one field's text as it stands. Any other is its values, encoded one after
//! another. Records that have no key get the two lowest strings, one for each side, so that they
//! match nothing and come first. A real key that starts with a NUL gets one more, to stay clear.

use std::sync::Arc;

use super::on::Compared;
use crate::commands::printer::KeyReader;
use crate::fields::{Field, Parsed, Selection, Value, Zone};
use crate::job::Side;
use crate::key::{Data, Decoder, Encoder};
use crate::{Emitter, Job, JoinKind, Mapped, Result, hash_partition};

/// Where a side's mapper emits each key, and the side's half of a row.
pub type Halves<'a> = Emitter<'a, Vec<u8>, Vec<u8>>;

/// How keys are made from the first fields of either side's selection.
pub struct Keys {
    /// The left side's, which sort as the right's do.
    fields: Vec<Field>,
    compared: Vec<Compared>,
    /// Whether a key is one field's text.
    is_text: bool,
    kind: JoinKind,
    zone: Zone,
}

/// One thread's room for keys that are not in the record.
#[derive(Default)]
struct Scratch {
    key: Vec<u8>,
    printed: Vec<u8>,
}

impl Keys {
    pub fn new(fields: &[Field], compared: Vec<Compared>, kind: JoinKind, zone: &Zone) -> Self {
        Self {
            is_text: compared == [Compared::AsText] && !fields[0].is_descending(),
            fields: fields.to_vec(),
            compared,
            kind,
            zone: zone.clone(),
        }
    }

    pub fn count(&self) -> usize {
        self.fields.len()
    }

    /// Starts the mapper of one `side`. `make` gives each thread what emits a record under its key.
    pub fn map<'j, F>(
        &'j self,
        side: Side,
        selection: &'j Arc<Selection>,
        make: impl Fn() -> F + Send + Sync + 'j,
    ) -> Mapped<'j, Vec<u8>, Vec<u8>>
    where
        F: FnMut(&[u8], &Parsed<'_>, &mut Halves<'_>) -> Result<()> + 'j,
    {
        let keyless = self.kind.keeps_unmatched(side).then_some(no_key(side));
        Job::map_chunks(move || {
            let (mut reader, mut emit, mut scratch) =
                (selection.reader(), make(), Scratch::default());
            move |chunk, out| {
                let mut dropped = 0;
                let tally = reader.read(
                    chunk,
                    #[inline(always)]
                    |row| {
                        let key = match row.get(0) {
                            Value::Text(text @ [1..=u8::MAX, ..]) if self.is_text => Some(text),
                            _ => self.make(row, &mut scratch).or(keyless),
                        };
                        dropped += i64::from(key.is_none());
                        key.map_or(Ok(()), |key| emit(key, row, out))
                    },
                )?;
                out.count(side.counters()[1], dropped)?;
                tally.add_to(out)
            }
        })
    }

    /// The key of `row`, unless one of its fields has no value.
    #[inline(never)]
    fn make<'a>(&self, row: &Parsed<'_>, scratch: &'a mut Scratch) -> Option<&'a [u8]> {
        let Scratch { key, printed } = scratch;
        // The first byte is the NUL that some keys need.
        let mut len = Encoder::write_at(key, 0, |to| to.byte(0));
        for (index, (field, compared)) in self.fields.iter().zip(&self.compared).enumerate() {
            let value = match (row.get(index), compared) {
                (Value::None, _) => return None,
                (value @ Value::Text(_), _) | (value, Compared::AsValues) => value,
                (value, Compared::AsText) => {
                    printed.clear();
                    value.write(&self.zone, printed);
                    Value::Text(printed)
                }
            };
            len = Encoder::write_at(key, len, |to| match value {
                Value::Text(text) if self.is_text => to.raw(text),
                _ => value.encode(field.is_descending(), to),
            });
        }
        Some(&key[usize::from(key[1] != 0)..len])
    }

    /// The text of each field in a key as the shuffle has it, or none for a record that had no key.
    pub fn texts(&self, stored: &[u8]) -> Vec<Vec<u8>> {
        let (mut scratch, mut texts) = (stored.to_vec(), Vec::new());
        let key = Decoder::new(stored, &mut scratch).bytes();
        match key.strip_prefix(&[0]).unwrap_or(key) {
            [] => {}
            text if self.is_text => texts.push(text.to_vec()),
            key => drop(KeyReader::default().read(&self.fields, key, |value, _| {
                let mut text = Vec::new();
                value.write(&self.zone, &mut text);
                texts.push(text);
            })),
        }
        texts
    }
}

fn no_key(side: Side) -> &'static [u8] {
    match side {
        Side::Left => b"",
        Side::Right => b"\0",
    }
}

/// As a count by one text is partitioned. Records without a key come first of all.
pub fn partition(key: &[u8], partitions: usize) -> usize {
    match [Side::Left, Side::Right].map(no_key).contains(&key) {
        true => 0,
        false => hash_partition(Vec::hadoop_hash(&key), partitions),
    }
}
