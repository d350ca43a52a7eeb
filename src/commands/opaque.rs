//! Keys and values that a verb encodes itself.

use crate::key::{Data, Decoder, Encode, Encoder};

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
