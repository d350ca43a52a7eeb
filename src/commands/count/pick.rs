//! `--first` and `--last`.

use std::any::Any;

use super::aggregates::{Aggregate, Reads, same_column};
use super::long::free_if_long;
use crate::commands::printer::KeyReader;
use crate::fields::Value;

/// The value with the least place, or the greatest.
#[derive(Default)]
pub struct Pick {
    is_last: bool,
    /// Encoded, and empty until there is one.
    value: Vec<u8>,
    place: Vec<u8>,
    reader: KeyReader,
}

impl Pick {
    pub fn first() -> Box<dyn Aggregate> {
        Box::<Self>::default()
    }

    pub fn last() -> Box<dyn Aggregate> {
        Box::new(Self {
            is_last: true,
            ..Self::default()
        })
    }
}

impl Aggregate for Pick {
    fn reads(&self) -> Reads {
        Reads {
            first: !self.is_last,
            last: self.is_last,
            ..Reads::default()
        }
    }

    fn clear(&mut self) {
        free_if_long(&mut self.place);
        if free_if_long(&mut self.value) {
            self.reader = KeyReader::default();
        }
        self.value.clear();
    }

    fn add_placed(&mut self, value: &[u8], place: &[u8]) {
        if self.value.is_empty() || (*place > *self.place) == self.is_last {
            for (held, new) in [(&mut self.value, value), (&mut self.place, place)] {
                held.clear();
                held.extend_from_slice(new);
            }
        }
    }

    fn add_piece(&mut self, piece: &dyn Any) {
        let piece: &Self = same_column(piece);
        if let Some(value) = piece.encoded() {
            self.add_placed(value, &piece.place);
        }
    }

    fn value(&mut self, _: u64) -> Value<'_> {
        match &self.value[..] {
            [] => Value::None,
            mut value => self.reader.take_typed(false, &mut value),
        }
    }

    fn encoded(&self) -> Option<&[u8]> {
        Some(&self.value[..]).filter(|it| !it.is_empty())
    }

    fn place(&self) -> &[u8] {
        &self.place
    }
}
