//! Eight decimal digits at a time, in one little-endian word and with no branch on their count.

const ONES: u64 = u64::MAX / 0xff;
const ZEROS: u64 = b'0' as u64 * ONES;

/// How many of the first bytes are digits.
#[inline(always)]
pub(crate) fn count(bytes: [u8; 8]) -> usize {
    let values = u64::from_le_bytes(bytes) ^ ZEROS;
    // A carry can only spoil bytes after one that is not a digit.
    let others = (values.wrapping_add((0x80 - 10) * ONES) | values) & (0x80 * ONES);
    others.trailing_zeros() as usize / 8
}

/// The number that the first `len` bytes spell. They must be digits.
#[inline(always)]
pub(crate) fn value(bytes: [u8; 8], len: usize) -> u64 {
    let digits = (u64::from_le_bytes(bytes) ^ ZEROS).unbounded_shl(64 - 8 * len as u32);
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// The digits of a number below 10^8, and how many they are.
#[inline(always)]
pub(crate) fn text(value: u64) -> ([u8; 8], usize) {
    // Each step halves the lanes of the word, dividing all of them at once by a multiplication.
    let fours = (value / 10_000) | (value % 10_000) << 32;
    let high = (fours * 10_486) >> 20 & 0x7f_0000_007f;
    let pairs = high | (fours - 100 * high) << 16;
    let high = (pairs * 103) >> 10 & 0x000f_000f_000f_000f;
    let digits = high | (pairs - 10 * high) << 8;
    let zeros = (digits | 1 << 56).trailing_zeros() / 8;
    (
        ((digits | ZEROS) >> (8 * zeros)).to_le_bytes(),
        8 - zeros as usize,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_written_and_read_back() {
        for number in (0..20_000)
            .chain((0..100_000_000).step_by(9973))
            .chain([99_999_999])
        {
            let (bytes, len) = text(number);
            assert_eq!(&bytes[..len], number.to_string().as_bytes());
            assert_eq!((count(bytes), value(bytes, len)), (len, number));
        }
        assert_eq!(
            [*b"/2345678", *b"12:45678", *b"123\xff5678"].map(count),
            [0, 2, 3]
        );
    }
}
