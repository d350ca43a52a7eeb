//! Compresses bare LZO1X blocks.
//!
//! The `lzokay` crate searches hash chains, which is thorough and slow, so the usual levels use
//! the greedy matcher below. A block is instructions, each a run of literals or a match:
//!
//! ```text
//! 0000LLLL                      L + 3 literals
//! LLLDDDSS  DDDDDDDD            a match of 3 to 8 bytes, within 2 KiB
//! 001LLLLL  u16 D << 2 | S      a match of L + 2 bytes, within 16 KiB
//! 0001HLLL  u16 D << 2 | S      the same, from 16 to 48 KiB back; no distance ends the block
//! ```
//!
//! `S` is the length of a run of up to three literals after the match. An `L` of zero means
//! that the length goes on in the next bytes: 255 for each zero, and then the first other byte.

use std::io;

/// The most raw bytes in a block that Hadoop's reader takes.
pub(super) const MAX_BLOCK: usize = 245_693;

/// As for `lzop`, where this level switches to the slow compressor.
const FIRST_THOROUGH_LEVEL: i32 = 7;

const HASH_BITS: u32 = 13;
const MIN_MATCH: usize = 4;
const NEAR: usize = 0x800;
const MIDDLE: usize = 0x4000;
const FAR: usize = 0xbfff;
const END: [u8; 3] = [0x11, 0, 0];

enum Matcher {
    /// The latest position of each hash of four bytes.
    Greedy(Box<[u32; 1 << HASH_BITS]>),
    Thorough(Box<lzokay::compress::Dict>),
}

pub(super) struct BlockCompressor {
    matcher: Matcher,
    scratch: Vec<u8>,
}

impl BlockCompressor {
    pub fn new(level: i32) -> Self {
        let matcher = match level {
            FIRST_THOROUGH_LEVEL.. => Matcher::Thorough(lzokay::compress::Dict::new()),
            _ => Matcher::Greedy(Box::new([0; 1 << HASH_BITS])),
        };
        let scratch = Vec::with_capacity(lzokay::compress::compress_worst_size(MAX_BLOCK));
        Self { matcher, scratch }
    }

    /// `raw` holds from one to [`MAX_BLOCK`] bytes.
    pub fn compress(&mut self, raw: &[u8]) -> io::Result<&[u8]> {
        let out = &mut self.scratch;
        match &mut self.matcher {
            Matcher::Greedy(table) => {
                out.clear();
                table.fill(0);
                compress_greedily(raw, table, out);
            }
            Matcher::Thorough(dictionary) => {
                out.resize(lzokay::compress::compress_worst_size(raw.len()), 0);
                let len = lzokay::compress::compress_no_alloc(raw, out, dictionary)
                    .map_err(|error| io::Error::other(format!("LZO failed: {error:?}")))?;
                out.truncate(len);
            }
        }
        Ok(out)
    }
}

fn compress_greedily(raw: &[u8], table: &mut [u32; 1 << HASH_BITS], out: &mut Vec<u8>) {
    let mut literals_start = 0;
    // A block opens with a literal, and position 0 is what an unused slot holds.
    let mut at = 1;
    while let Some(word) = raw.get(at..).and_then(<[u8]>::first_chunk::<MIN_MATCH>) {
        let hash = u32::from_le_bytes(*word).wrapping_mul(0x9e37_79b1) >> (32 - HASH_BITS);
        let earlier = std::mem::replace(&mut table[hash as usize], at as u32) as usize;
        if at - earlier > FAR || !raw[earlier..].starts_with(word) {
            // The longer nothing matches, the larger the steps.
            at += 1 + ((at - literals_start) >> 5);
            continue;
        }
        let len = MIN_MATCH + common_prefix(&raw[earlier + MIN_MATCH..], &raw[at + MIN_MATCH..]);
        push_literals(&raw[literals_start..at], out);
        push_match(at - earlier, len, out);
        at += len;
        literals_start = at;
    }
    push_literals(&raw[literals_start..], out);
    out.extend(END);
}

#[inline]
fn common_prefix(earlier: &[u8], later: &[u8]) -> usize {
    let mut len = 0;
    for (a, b) in earlier.as_chunks().0.iter().zip(later.as_chunks().0) {
        let difference = u64::from_le_bytes(*a) ^ u64::from_le_bytes(*b);
        if difference != 0 {
            return len + difference.trailing_zeros() as usize / 8;
        }
        len += 8;
    }
    len
}

#[inline]
fn push_literals(literals: &[u8], out: &mut Vec<u8>) {
    match (literals.len(), out.as_mut_slice()) {
        (0, _) => return,
        // The first byte of a block has a form of its own.
        (len @ ..=238, []) => out.push(17 + len as u8),
        (len @ ..=3, [.., previous_match, _]) => *previous_match |= len as u8,
        (len, _) => push_length(0, 15, len - 3, out),
    }
    out.extend_from_slice(literals);
}

#[inline]
fn push_match(distance: usize, len: usize, out: &mut Vec<u8>) {
    if len <= 8 && distance <= NEAR {
        let back = distance - 1;
        out.extend([((len - 1) << 5 | (back & 7) << 2) as u8, (back >> 3) as u8]);
        return;
    }
    let back = if distance <= MIDDLE {
        push_length(0x20, 31, len - 2, out);
        distance - 1
    } else {
        let back = distance - MIDDLE;
        push_length(0x10 | (back >> 11) as u8 & 8, 7, len - 2, out);
        back % MIDDLE
    };
    out.extend(((back << 2) as u16).to_le_bytes());
}

/// Writes an instruction whose `L` bits hold up to `max`.
#[inline]
fn push_length(instruction: u8, max: usize, len: usize, out: &mut Vec<u8>) {
    if len <= max {
        out.push(instruction | len as u8);
        return;
    }
    let beyond = len - max - 1;
    out.push(instruction);
    out.extend(std::iter::repeat_n(0, beyond / 255));
    out.push((beyond % 255 + 1) as u8);
}
