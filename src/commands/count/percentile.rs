//! Exact percentiles, from a group's count and then its values in order.

use super::aggregates::{Aggregate, Digest, Reads};
use crate::commands::printer::KeyReader;
use crate::fields::Value;

/// The value at the nearest rank.
#[derive(Default)]
pub struct Percentile {
    thousandths: u16,
    count: u64,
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
            whole_group: true,
            ..Reads::default()
        }
    }

    fn clear(&mut self) {
        (self.count, self.passed) = (0, 0);
        self.found.clear();
    }

    fn add_summary(&mut self, digest: &Digest<'_>) {
        self.count += digest.count;
    }

    fn add_listed(&mut self, value: &[u8], count: u64) {
        self.passed += count;
        // The rank is this over a thousand, rounded up.
        let target = u128::from(self.count) * u128::from(self.thousandths);
        if self.found.is_empty() && target <= u128::from(self.passed) * 1000 {
            self.found.extend_from_slice(value);
        }
    }

    fn value(&mut self, _: u64) -> Value<'_> {
        match &self.found[..] {
            [] => Value::None,
            mut found => self.reader.take_typed(false, &mut found),
        }
    }
}
