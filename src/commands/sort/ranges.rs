//! `--ranges`: partitions by the value of the first key.
//!
//! The bounds are on values, so the first part has the lowest whichever way the key runs.

use std::cmp::Ordering;

use kway::fields::{Field, Number, Options};
use kway::gnu::Order;
use kway::{Error, Result, excerpt};

/// The upper bounds as they were typed, and whether each is inside its range.
pub struct Bounds<'a> {
    values: Vec<&'a [u8]>,
    included: Vec<bool>,
}

impl<'a> Bounds<'a> {
    pub fn parse(text: &'a [u8]) -> Result<Self> {
        let bounds = text
            .split(|&byte| byte == b',')
            .map(|bound| match bound.trim_ascii() {
                [b'<', b'=', value @ ..] if !value.is_empty() => Ok((value.trim_ascii(), true)),
                [b'<', value @ ..] if !matches!(value, b"" | b"=") => {
                    Ok((value.trim_ascii(), false))
                }
                _ => Err(
                    Error::usage(format!("invalid bound '{}' in --ranges", excerpt(bound)))
                        .with_hint("a bound is <VALUE or <=VALUE, as in --ranges '<60,<=80'"),
                ),
            });
        let (values, included) = bounds.collect::<Result<_>>()?;
        Ok(Self { values, included })
    }

    /// Settles the type of `field` to suit the bounds.
    pub fn of_field(&self, field: &mut Field, options: &Options) -> Result<Ranges> {
        self.encoded(
            options.encode_bounds(field, &self.values)?,
            field.is_descending(),
        )
    }

    /// Makes a first key of plain text numeric if the bounds are numbers.
    pub fn of_first_key(&self, order: &mut Order) -> Result<Ranges> {
        if self
            .values
            .iter()
            .all(|value| Number::parse(value).is_some())
        {
            order.imply_numeric();
        }
        let keys = self
            .values
            .iter()
            .map(|value| order.encode_first_key(value));
        self.encoded(keys.collect(), order.starts_descending())
    }

    fn encoded(&self, keys: Vec<Vec<u8>>, is_descending: bool) -> Result<Ranges> {
        let ranges = Ranges {
            ends: keys
                .into_iter()
                .zip(self.included.iter().copied())
                .collect(),
            is_descending,
        };
        let rises = |(a, a_included): &(Vec<u8>, bool), (b, b_included): &(Vec<u8>, bool)| {
            ranges
                .compare(a, b)
                .then(a_included.cmp(b_included))
                .is_lt()
        };
        if !ranges.ends.is_sorted_by(rises) {
            return Err(Error::usage("the bounds of --ranges must rise"));
        }
        Ok(ranges)
    }
}

#[derive(Clone)]
pub struct Ranges {
    ends: Vec<(Vec<u8>, bool)>,
    is_descending: bool,
}

impl Ranges {
    pub fn count(&self) -> usize {
        self.ends.len() + 1
    }

    /// The partition of a record whose encoding starts with `keys`.
    pub fn find(&self, keys: &[u8]) -> usize {
        self.ends
            .partition_point(|(end, is_included)| match self.compare(keys, end) {
                Ordering::Equal => !is_included,
                unequal => unequal.is_gt(),
            })
    }

    /// Compares first keys by value. They are prefix-free, so what follows one never decides.
    fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        let len = a.len().min(b.len());
        let by_bytes = a[..len].cmp(&b[..len]);
        if self.is_descending {
            by_bytes.reverse()
        } else {
            by_bytes
        }
    }
}
