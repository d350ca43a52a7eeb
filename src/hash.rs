//! Hashes of keys, for the tables that are probed for every record. The seeds are drawn at random,
//! so no input can be made to collide.

use rapidhash::v3::{DEFAULT_RAPID_SECRETS, RapidSecrets, rapidhash_v3_nano_inline};

/// Mixes two words: the halves of their product, one over the other.
#[inline(always)]
pub(crate) fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

/// The hash of a key that fits in two words.
#[inline(always)]
pub(crate) fn of_words([low, high]: [u64; 2], seeds: [u64; 2]) -> u64 {
    fold(fold(low ^ seeds[0], high ^ seeds[1]), 0x9e37_79b9_7f4a_7c15)
}

/// The hash of a longer one.
#[inline(never)]
pub(crate) fn of_bytes(key: &[u8], seed: u64) -> u64 {
    let secrets = RapidSecrets {
        seed,
        ..DEFAULT_RAPID_SECRETS
    };
    rapidhash_v3_nano_inline::<true, false>(key, &secrets)
}
