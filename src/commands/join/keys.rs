//! A record's key, and the mapper that emits it.
//!
//! ```text
//! key    = [01, if the first field descends] | each field's value, encoded
//! no key = 00 | 00 for the left or 01 for the right
//! ```
//!
//! So records without a key match nothing, and come first.

use std::sync::Arc;

use super::half::Half;
use super::on::Compared;
use crate::commands::printer::KeyReader;
use crate::fields::{Field, Parsed, Selection, Value, Zone};
use crate::job::Side;
use crate::key::{Data, Decoder, Encode, Encoder, TEXT_HASH_START, text_hash};
use crate::simd::position_below;
use crate::{Emitter, Job, JoinKind, Mapped, Result};

const NO_KEY: u8 = 0;
const NO_KEY_LEN: usize = 2;

/// Where a side's mapper emits each key, and the side's half of a row.
pub type Halves<'a> = Emitter<'a, StoredKey, Half>;

/// How keys are made from the first fields of either side's selection.
#[derive(Clone)]
pub struct Keys {
    /// The left side's, which sort as the right's do.
    fields: Vec<Field>,
    compared: Vec<Compared>,
    /// Whether a key is one field's text, ascending.
    is_text: bool,
    kind: JoinKind,
    zone: Zone,
}

/// The key of one record.
#[derive(Clone, Copy)]
pub enum Key<'a> {
    /// The usual one.
    Text(&'a [u8]),
    Of(&'a Keys, &'a Parsed<'a>),
    Missing(Side),
}

impl<'a> Key<'a> {
    /// Its text, if that is all it is.
    #[inline(always)]
    pub fn text(self) -> Option<&'a [u8]> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

impl Encode for Key<'_> {
    type As = StoredKey;

    #[inline(always)]
    fn encode(&self, to: &mut Encoder<'_>) {
        match *self {
            Self::Text(text) => to.bytes(text),
            Self::Of(keys, row) => to.aside(|to| keys.encode(row, to)),
            Self::Missing(side) => to.array([NO_KEY, side as u8]),
        }
    }
}

/// A key as the shuffle has it. Only [`Keys::len_of`] can tell where one ends.
pub struct StoredKey(Vec<u8>);

impl Encode for StoredKey {
    type As = Self;

    fn encode(&self, to: &mut Encoder<'_>) {
        to.raw(&self.0);
    }
}

impl Data for StoredKey {
    type Ref<'a> = &'a [u8];

    fn decode<'a>(from: &mut Decoder<'a>) -> &'a [u8] {
        from.rest()
    }

    fn own(key: &[u8]) -> Self {
        Self(key.into())
    }

    /// One text has Hadoop's hash, and records without a key go to the first partition.
    fn hadoop_hash(key: &&[u8]) -> i32 {
        match key {
            [] | [NO_KEY, ..] => 0,
            [text @ .., _] => text_hash(TEXT_HASH_START, text),
        }
    }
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
    ) -> Mapped<'j, StoredKey, Half>
    where
        F: FnMut(Key<'_>, &Parsed<'_>, &mut Halves<'_>) -> Result<()> + 'j,
    {
        let keeps_keyless = self.kind.keeps_unmatched(side);
        Job::map_chunks(move || {
            let (mut reader, mut emit) = (selection.reader(), make());
            move |chunk, out| {
                let mut dropped = 0;
                let tally = reader.read(
                    chunk,
                    #[inline(always)]
                    |row| {
                        let key = match row.get(0) {
                            Value::Text(text) if self.is_text => Key::Text(text),
                            _ if self.is_in(row) => Key::Of(self, row),
                            _ if keeps_keyless => Key::Missing(side),
                            _ => {
                                dropped += 1;
                                return Ok(());
                            }
                        };
                        emit(key, row, out)
                    },
                )?;
                out.count(side.counters()[1], dropped)?;
                tally.add_to(out)
            }
        })
    }

    /// The length of the key that `stored` starts with.
    #[inline]
    pub fn len_of(&self, stored: &[u8]) -> usize {
        match stored {
            [NO_KEY, ..] => NO_KEY_LEN,
            _ if self.is_text => position_below(stored, 1, 0).expect("a terminator") + 1,
            _ => (self.fields.iter()).fold(self.mark_len(), |len, field| {
                len + Value::encoded_len(field.is_descending(), &stored[len..])
            }),
        }
    }

    /// The text of each field in a `stored` key, unless it is that of a record without one.
    pub fn texts(&self, stored: &[u8]) -> Option<Vec<Vec<u8>>> {
        let (mut texts, values) = (Vec::new(), &stored[self.mark_len()..]);
        (stored[0] != NO_KEY).then(|| {
            KeyReader::default().read(&self.fields, values, |value, _| {
                let mut text = Vec::new();
                value.write(&self.zone, &mut text);
                texts.push(text);
            });
            texts
        })
    }

    /// A value that descends could start as no key does.
    fn mark_len(&self) -> usize {
        self.fields[0].is_descending().into()
    }

    /// Whether every field has a value.
    #[inline(never)]
    fn is_in(&self, row: &Parsed<'_>) -> bool {
        (0..self.count()).all(|index| !matches!(row.get(index), Value::None))
    }

    #[inline(never)]
    fn encode(&self, row: &Parsed<'_>, to: &mut Encoder<'_>) {
        to.raw(&[NO_KEY + 1][..self.mark_len()]);
        for (index, (field, compared)) in self.fields.iter().zip(&self.compared).enumerate() {
            let mut encode = |text: &[u8]| Value::Text(text).encode(field.is_descending(), to);
            match (compared, row.integer(index)) {
                (Compared::AsValues, _) => row.encode_key(index..index + 1, to),
                (Compared::AsText, Some(it)) => encode(itoa::Buffer::new().format(it).as_bytes()),
                (Compared::AsText, None) => encode(&row.text(index)),
            }
        }
    }
}
