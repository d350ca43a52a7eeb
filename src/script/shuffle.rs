//! What a key and a value become on their way through the engine, and back.
//!
//! The engine sorts `(order, partition, rest)` and adds up the weights of identical entries. A line
//! weighs 1, so one that repeats is stored once and equal keys need no sequence number.
//!
//! | | `order` | `rest` |
//! |---|---|---|
//! | byte order | the key | the value |
//! | a comparator | the key's rank | the key, LF, the value |
//!
//! There a CR or LF in the key, as a SequenceFile's may have, is a CR and then `r` or `n`.

use crate::key::{Encoder, TEXT_HASH_START, text_hash};
use crate::{Output, Result, hash_partition};

use super::cut::Cut;
use super::key_fields::KeyFields;

/// The engine's key.
pub(crate) type Key = (Vec<u8>, u32, Vec<u8>);

/// What decides a key's partition.
pub(crate) enum Partitioner {
    /// The whole key, as Hadoop's `HashPartitioner` does.
    Key,
    /// Likewise, but only the key's start.
    Prefix(Cut),
    Fields(KeyFields),
    /// The key is a file offset, which Hadoop hashes as a number.
    Offset,
    /// No hash: this finds the partition of a key's first field.
    Chosen(Box<Choose>),
}

pub(crate) type Choose = dyn Fn(&[u8]) -> Result<usize> + Sync;

impl Partitioner {
    #[inline]
    fn partition(&self, key: &[u8], partitions: usize) -> Result<usize> {
        let hash = match self {
            Self::Key => text_hash(TEXT_HASH_START, key),
            Self::Prefix(cut) => text_hash(TEXT_HASH_START, cut.apply(key).0),
            Self::Fields(fields) => fields.hash(key),
            Self::Offset => key.iter().fold(0i32, |low, digit| {
                low.wrapping_mul(10).wrapping_add((digit & 0xf).into())
            }),
            Self::Chosen(choose) => {
                return choose(&key[..memchr::memchr(b'\t', key).unwrap_or(key.len())]);
            }
        };
        Ok(hash_partition(hash, partitions))
    }
}

/// How keys are ordered and shared out.
pub(crate) struct KeyOrder {
    pub comparator: Option<KeyFields>,
    pub hash: Partitioner,
    pub partitions: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub order: &'a [u8],
    pub partition: u32,
    pub rest: &'a [u8],
}

/// Room for the parts of an entry that are not in the line.
#[derive(Default)]
pub(crate) struct Scratch {
    order: Vec<u8>,
    rest: Vec<u8>,
}

impl KeyOrder {
    #[inline]
    pub(crate) fn partition(&self, key: &[u8]) -> Result<u32> {
        match self.partitions {
            1 => Ok(0),
            count => Ok(self.hash.partition(key, count)? as u32),
        }
    }

    #[inline]
    pub(crate) fn entry<'a>(
        &self,
        (key, value): (&'a [u8], &'a [u8]),
        partition: u32,
        scratch: &'a mut Scratch,
    ) -> Entry<'a> {
        let (mut order, mut rest) = (key, value);
        if let Some(comparator) = &self.comparator {
            Encoder::fill(&mut scratch.order, |to| comparator.rank(key, to));
            scratch.rest.clear();
            escape(key, &mut scratch.rest);
            scratch.rest.push(b'\n');
            scratch.rest.extend_from_slice(value);
            (order, rest) = (&scratch.order, &scratch.rest);
        }
        Entry {
            order,
            partition,
            rest,
        }
    }

    /// Undoes [`entry`](Self::entry) for entries that come in order. As in Hadoop, keys that the
    /// comparator calls equal all become the first of them, which `first` remembers.
    #[inline]
    pub(crate) fn pair<'a>(
        &self,
        order: &'a [u8],
        rest: &'a [u8],
        first: &'a mut Scratch,
    ) -> (&'a [u8], &'a [u8]) {
        if self.comparator.is_none() {
            return (order, rest);
        }
        let key_len = memchr::memchr(b'\n', rest).expect("an LF after the key");
        // A rank is never empty, so the first entry always starts a group.
        if first.order != order {
            order.clone_into(&mut first.order);
            unescape(&rest[..key_len], &mut first.rest);
        }
        (&first.rest, &rest[key_len + 1..])
    }
}

#[inline]
fn escape(mut key: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr2(b'\r', b'\n', key) {
        out.extend_from_slice(&key[..at]);
        out.extend(if key[at] == b'\r' { b"\rr" } else { b"\rn" });
        key = &key[at + 1..];
    }
    out.extend_from_slice(key);
}

#[inline]
fn unescape(mut escaped: &[u8], key: &mut Vec<u8>) {
    key.clear();
    while let Some(at) = memchr::memchr(b'\r', escaped) {
        key.extend_from_slice(&escaped[..at]);
        key.push(if escaped[at + 1] == b'r' {
            b'\r'
        } else {
            b'\n'
        });
        escaped = &escaped[at + 2..];
    }
    key.extend_from_slice(escaped);
}

/// Makes a line of a key and a value.
#[derive(Clone)]
pub(crate) struct LineFormat {
    pub separator: Vec<u8>,
    pub has_value: bool,
    pub terminator: u8,
}

impl LineFormat {
    pub(crate) fn with(separator: impl Into<Vec<u8>>) -> Self {
        Self {
            separator: separator.into(),
            has_value: true,
            terminator: b'\n',
        }
    }

    pub(crate) fn key_only() -> Self {
        Self {
            has_value: false,
            ..Self::with("")
        }
    }

    #[inline]
    pub(crate) fn append(&self, (key, value): (&[u8], &[u8]), lines: &mut Vec<u8>) {
        lines.extend_from_slice(key);
        match *self.separator {
            [] => {}
            [byte] => lines.push(byte),
            _ => lines.extend_from_slice(&self.separator),
        }
        if self.has_value {
            lines.extend_from_slice(value);
        }
        lines.push(self.terminator);
    }

    /// Like [`append`](Self::append), straight into the part file.
    #[inline]
    pub(crate) fn write(&self, (key, value): (&[u8], &[u8]), out: &mut Output) -> Result<()> {
        let mut part = out.main();
        part.write_raw(key)?;
        part.write_raw(&self.separator)?;
        part.write(if self.has_value { value } else { &[] })
    }
}

/// Gathers lines into blocks, so that a child is fed in large writes.
pub(crate) struct Blocks {
    bytes: Vec<u8>,
    /// Whether a long line may be sent in pieces, which spares a copy of it.
    takes_pieces: bool,
}

impl Blocks {
    const SIZE: usize = 128 << 10;

    pub(crate) fn new(takes_pieces: bool) -> Self {
        Self {
            bytes: Vec::new(),
            takes_pieces,
        }
    }

    /// Adds a line `times` times, and hands on each block that fills.
    #[inline]
    pub(crate) fn push(
        &mut self,
        format: &LineFormat,
        pair: (&[u8], &[u8]),
        times: i64,
        mut send: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        if self.takes_pieces && pair.0.len() + pair.1.len() > Self::SIZE {
            self.flush(&mut send)?;
            let value = if format.has_value { pair.1 } else { &[] };
            let pieces = [pair.0, &format.separator, value, &[format.terminator]];
            return (0..times).try_for_each(|_| pieces.into_iter().try_for_each(&mut send));
        }
        let mut left = times as usize;
        while left > 0 {
            let start = self.bytes.len();
            format.append(pair, &mut self.bytes);
            let (len, mut copies) = (self.bytes.len() - start, 1);
            while copies < left && self.bytes.len() < Self::SIZE {
                let more = copies.min(left - copies);
                self.bytes.extend_from_within(start..start + more * len);
                copies += more;
            }
            left -= copies;
            if self.bytes.len() >= Self::SIZE {
                self.flush(&mut send)?;
            }
        }
        Ok(())
    }

    pub(crate) fn flush(&mut self, mut send: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        if !self.bytes.is_empty() {
            send(&self.bytes)?;
            self.bytes.clear();
        }
        Ok(())
    }
}
