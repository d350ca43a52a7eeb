//! How keys and lines lie in the shuffle, and how lines come back out of it.

use kway::key::{Data, Decoder, Encode, Encoder};
use kway::{Output, Result};

use super::entries::Direction;

/// Bytes that are an encoding already, so that they need no escaping. A reducer sees them with
/// whatever the engine has put after them.
pub struct Opaque(Vec<u8>);

impl Encode for Opaque {
    type As = Self;

    fn encode(&self, to: &mut Encoder<'_>) {
        to.raw(&self.0);
    }
}

impl Data for Opaque {
    type Ref<'a> = &'a [u8];

    #[inline(always)]
    fn decode<'a>(from: &mut Decoder<'a>) -> &'a [u8] {
        from.rest()
    }

    fn own(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }

    fn hadoop_hash(bytes: &&[u8]) -> i32 {
        Vec::<u8>::hadoop_hash(bytes)
    }
}

/// What a closure writes, straight into the spill buffer.
pub struct Written<F: Fn(&mut Encoder<'_>)>(pub F);

impl<F: Fn(&mut Encoder<'_>)> Encode for Written<F> {
    type As = Opaque;

    #[inline(always)]
    fn encode(&self, to: &mut Encoder<'_>) {
        self.0(to);
    }
}

/// Appends a line that nothing follows, so that it sorts in `direction`.
#[inline(always)]
pub fn encode_last_line(line: &[u8], direction: Direction, to: &mut Encoder<'_>) {
    match direction {
        Direction::Ascending => to.raw(line),
        Direction::Descending => encode_line(line, direction, to),
    }
}

/// Appends a line, prefix-free, so that it sorts in `direction`.
#[inline(always)]
pub fn encode_line(line: &[u8], direction: Direction, to: &mut Encoder<'_>) {
    match direction {
        Direction::Ascending => to.bytes(line),
        Direction::Descending => to.reversed(|to| to.bytes(line)),
    }
}

/// Undoes [`encode_last_line`].
#[inline(always)]
pub fn write_last_line(encoded: &[u8], direction: Direction, out: &mut Output) -> Result<()> {
    match direction {
        Direction::Ascending => out.write(encoded),
        Direction::Descending => write_line(encoded, direction, out),
    }
}

/// Undoes [`encode_line`], whatever follows it.
pub fn write_line(encoded: &[u8], direction: Direction, out: &mut Output) -> Result<()> {
    let (mut small, mut large) = ([0; 256], Vec::new());
    let scratch = small.get_mut(..encoded.len()).unwrap_or_else(|| {
        large = vec![0; encoded.len()];
        &mut large
    });
    let mut from = Decoder::new(encoded, scratch);
    out.write(match direction {
        Direction::Ascending => from.bytes(),
        Direction::Descending => from.reversed(Decoder::bytes),
    })
}
