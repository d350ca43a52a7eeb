//! Exact percentiles, from a group's count and then its values in order.

use super::aggregates::{Aggregate, Digest, Reads};
use crate::commands::printer::KeyReader;
use crate::fields::Value;

/// The value at the nearest rank.
#[derive(Default)]
pub struct Percentile {
    thousandths: u16,
    count: u64,
    /// From 1.
    rank: u64,
    /// How many values the list has shown.
    passed: u64,
    /// The value at the rank, encoded.
    found: Vec<u8>,
    reader: KeyReader,
}

impl Percentile {
    pub fn at(thousandths: u16) -> Box<dyn Aggregate> {
        Box::new(Self {
            thousandths,
            ..Self::default()
        })
    }
}

impl Aggregate for Percentile {
    fn reads(&self) -> Reads {
        Reads {
            summary: true,
            list: true,
            ranks: true,
            ..Reads::default()
        }
    }

    fn clear(&mut self) {
        (self.count, self.rank, self.passed) = (0, 0, 0);
        self.found.clear();
    }

    fn add_summary(&mut self, digest: &Digest<'_>) {
        self.count += digest.count;
        self.rank = (self.count * u64::from(self.thousandths)).div_ceil(1000);
    }

    fn add_listed(&mut self, value: &[u8], count: u64) {
        if count > self.skippable() {
            self.found.extend_from_slice(value);
        }
        self.passed += count;
    }

    #[inline]
    fn skippable(&self) -> u64 {
        self.rank.checked_sub(self.passed + 1).unwrap_or(u64::MAX)
    }

    fn skip(&mut self, count: u64) {
        self.passed += count;
    }

    fn value(&mut self, _: u64) -> Value<'_> {
        match &self.found[..] {
            [] => Value::None,
            mut found => self.reader.take_typed(false, &mut found),
        }
    }
}
