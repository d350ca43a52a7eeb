//! A quick LZ4 encoder that matches only the ends of records.
//!
//! The run format drops the start that a key shares with the one before. Much of what is left to
//! find in a log is at the other end, in a last field that takes few values. Looking once for each
//! record finds that in a tenth of the time that a full search takes.
//!
//! ```text
//! sequence = literals' length: 4 bits  match's length - 4: 4 bits  more of the first  literals
//!            distance: u16  more of the second
//! ```

use crate::simd::common_suffix;

/// Records are found by this many last bytes, and no shorter match is taken.
pub(super) const TAIL: usize = 32;
const HASH_BITS: u32 = 10;
/// LZ4 ends a block with literals.
const LAST_LITERALS: usize = 12;

/// Compresses `raw`, in which records end at `ends`, and returns the length written. `out` must
/// have room for LZ4's worst case.
pub(super) fn compress(raw: &[u8], ends: &[u16], out: &mut [u8]) -> usize {
    let mut latest = [0u16; 1 << HASH_BITS];
    let mut out = Sequences { out, len: 0 };
    let mut literals_start = 0;
    for &end in ends {
        let Some(tail) = raw[..end.into()]
            .last_chunk()
            .filter(|_| usize::from(end) + LAST_LITERALS <= raw.len())
        else {
            continue;
        };
        let earlier_end = usize::from(std::mem::replace(&mut latest[hash(tail)], end));
        let end = usize::from(end);
        let len = common_suffix(&raw[..earlier_end], &raw[literals_start..end]);
        if len >= TAIL {
            out.literals(&raw[literals_start..end - len], len - 4);
            out.bytes(&((end - earlier_end) as u16).to_le_bytes());
            out.more_length(len - 4);
            literals_start = end;
        }
    }
    out.literals(&raw[literals_start..], 0);
    out.len
}

#[inline]
fn hash(tail: &[u8; TAIL]) -> usize {
    let mix = |hash: u64, word: &[u8; 8]| {
        (hash ^ u64::from_le_bytes(*word)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    (tail.as_chunks().0.iter().fold(0, mix) >> (64 - HASH_BITS)) as usize
}

struct Sequences<'a> {
    out: &'a mut [u8],
    len: usize,
}

impl Sequences<'_> {
    /// Starts a sequence.
    #[inline(always)]
    fn literals(&mut self, literals: &[u8], match_len: usize) {
        self.bytes(&[(literals.len().min(15) << 4 | match_len.min(15)) as u8]);
        self.more_length(literals.len());
        self.bytes(literals);
    }

    /// What four bits could not hold: 255 for each such byte, and then the first other.
    #[inline(always)]
    fn more_length(&mut self, len: usize) {
        if let Some(more) = len.checked_sub(15) {
            (0..more / 255).for_each(|_| self.bytes(&[255]));
            self.bytes(&[(more % 255) as u8]);
        }
    }

    #[inline(always)]
    fn bytes(&mut self, bytes: &[u8]) {
        self.out[self.len..][..bytes.len()].copy_from_slice(bytes);
        self.len += bytes.len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lz4_reads_it_back_and_repeated_ends_are_dropped() {
        let mut rng = fastrand::Rng::with_seed(5);
        for longest in [1, 20, 40, 300, 900] {
            let text = |rng: &mut fastrand::Rng| -> Vec<u8> {
                (0..rng.usize(..longest)).map(|_| rng.u8(..)).collect()
            };
            let tails = [(); 3].map(|()| [text(&mut rng), vec![b'"'; longest]].concat());
            let (mut raw, mut ends) = (Vec::new(), Vec::new());
            while raw.len() < 30_000 {
                raw.extend(text(&mut rng));
                raw.extend(rng.choice(&tails).unwrap());
                ends.push(raw.len() as u16);
            }
            let mut out = vec![0; lz4_flex::block::get_maximum_output_size(raw.len())];
            let len = compress(&raw, &ends, &mut out);
            assert_eq!(
                lz4_flex::block::decompress(&out[..len], raw.len()).unwrap(),
                raw
            );
            assert!(longest < TAIL || len < raw.len() / 2, "{longest}: {len}");
        }
    }
}
