//! Splits a record into words by bitmask, with no branch per byte.

use crate::simd::Block;

const SEPARATORS: [u8; 5] = *b" \t\r\n\x0c";

/// The words of a [`Record`](super::Record).
pub struct Words<'a> {
    padded: &'a [u8],
    len: usize,
    /// Where the block that the masks describe starts.
    base: usize,
    /// The first bytes of the words that are still to come in this block.
    starts: u64,
    /// The bytes just past those words.
    ends: u64,
    /// 1 if the block ends inside a word.
    carry: u64,
}

impl<'a> Words<'a> {
    #[inline]
    pub(super) fn new(padded: &'a [u8], len: usize) -> Self {
        let mut words = Self {
            padded,
            len,
            base: 0,
            starts: 0,
            ends: 0,
            carry: 0,
        };
        words.load(0);
        words
    }

    #[inline(always)]
    fn load(&mut self, base: usize) {
        let left = self.len - base;
        let inside = if left < Block::LEN {
            !(u64::MAX << left)
        } else {
            u64::MAX
        };
        let letters = !Block::at(self.padded, base).any_of(SEPARATORS) & inside;
        let after_letter = letters << 1 | self.carry;
        self.starts = letters & !after_letter;
        self.ends = !letters & after_letter;
        self.carry = letters >> 63;
        self.base = base;
    }
}

impl<'a> Iterator for Words<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        while self.starts == 0 {
            if self.base + Block::LEN >= self.len {
                return None;
            }
            self.load(self.base + Block::LEN);
        }
        let start = self.base + self.starts.trailing_zeros() as usize;
        self.starts &= self.starts - 1;
        while self.ends == 0 {
            self.load(self.base + Block::LEN);
        }
        let end = self.base + self.ends.trailing_zeros() as usize;
        self.ends &= self.ends - 1;
        Some(&self.padded[start..end])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_cross_blocks_and_stop_at_the_record() {
        let mut rng = fastrand::Rng::with_seed(5);
        for len in 0..400 {
            let rarity = [10, 200][len % 2];
            let byte = |_| {
                *b" \t\r\n\x0c\x0b\0"
                    .get(rng.usize(..rarity))
                    .unwrap_or(&b'a')
            };
            let padded: Vec<_> = (0..len + Block::LEN).map(byte).collect();
            let pieces = padded[..len].split(|byte| SEPARATORS.contains(byte));
            assert!(Words::new(&padded, len).eq(pieces.filter(|word| !word.is_empty())));
        }
    }
}
