//! Parquet's ways to pack small integers: runs and bits for indexes, and deltas for numbers.

/// Deltas are stored a block at a time, in miniblocks that each have a width of their own.
const BLOCK: usize = 128;
const MINIBLOCK: usize = 32;

pub(super) fn push_varint(mut number: u64, to: &mut Vec<u8>) {
    while number >= 0x80 {
        to.push(number as u8 | 0x80);
        number >>= 7;
    }
    to.push(number as u8);
}

fn push_zigzag(number: i64, to: &mut Vec<u8>) {
    push_varint((number << 1 ^ number >> 63) as u64, to);
}

/// The bits that `largest` takes.
pub(super) fn width_of(largest: u64) -> usize {
    (u64::BITS - largest.leading_zeros()) as usize
}

/// Appends `width` bits of each of `values`, from the lowest, and zeros to fill `len` bytes.
/// `width` is at most 56.
#[inline(always)]
pub(super) fn push_bits(
    values: impl Iterator<Item = u64>,
    width: usize,
    len: usize,
    to: &mut Vec<u8>,
) {
    let start = to.len();
    to.resize(start + len + 8, 0);
    let (room, mut at, mut word, mut bits) = (&mut to[start..], 0, 0u64, 0);
    for value in values {
        word |= value << bits;
        bits += width;
        room[at..at + 8].copy_from_slice(&word.to_le_bytes());
        (at, word, bits) = (at + bits / 8, word >> (bits & !7), bits % 8);
    }
    to.truncate(start + len);
}

/// Appends `values` in the hybrid of runs and packed groups of eight.
pub(super) fn push_hybrid(values: &[u32], width: usize, to: &mut Vec<u8>) {
    let value_len = width.div_ceil(8);
    // A run has to save its own bytes, and the header of the groups after it.
    let shortest_run = (8 * (value_len + 3)).div_ceil(width.max(1)).max(3);
    let push_groups = |values: &[u32], to: &mut Vec<u8>| {
        if !values.is_empty() {
            let groups = values.len().div_ceil(8);
            push_varint((groups as u64) << 1 | 1, to);
            push_bits(
                values.iter().map(|&it| it.into()),
                width,
                groups * width,
                to,
            );
        }
    };
    let (mut packed_from, mut at) = (0, 0);
    while let Some(&value) = values.get(at) {
        let could_run = values.get(at + shortest_run - 1) == Some(&value);
        let run = values[at..]
            .iter()
            .take_while(|&&it| could_run && it == value);
        let run = run.count();
        if run < shortest_run {
            at += 8;
            continue;
        }
        push_groups(&values[packed_from..at], to);
        push_varint((run as u64) << 1, to);
        to.extend_from_slice(&value.to_le_bytes()[..value_len]);
        at += run;
        packed_from = at;
    }
    push_groups(&values[packed_from..], to);
}

/// Appends `plain` integers of 64 bits as `DELTA_BINARY_PACKED`. No two may be 2^54 apart.
pub(super) fn push_deltas(plain: &[u8], to: &mut Vec<u8>) {
    let values = plain.as_chunks::<8>().0;
    for number in [BLOCK, BLOCK / MINIBLOCK, values.len()] {
        push_varint(number as u64, to);
    }
    let mut last = values.first().map_or(0, |&it| i64::from_le_bytes(it));
    push_zigzag(last, to);
    for block in values.get(1..).unwrap_or_default().chunks(BLOCK) {
        let mut room = [0; BLOCK];
        let deltas = &mut room[..block.len()];
        for (delta, &value) in deltas.iter_mut().zip(block) {
            let value = i64::from_le_bytes(value);
            (*delta, last) = (value - last, value);
        }
        let least = deltas.iter().copied().min().unwrap_or(0);
        push_zigzag(least, to);
        let widths = to.len();
        to.resize(widths + BLOCK / MINIBLOCK, 0);
        for (index, miniblock) in deltas.chunks(MINIBLOCK).enumerate() {
            let above_least = || miniblock.iter().map(|delta| (delta - least) as u64);
            let width = width_of(above_least().fold(0, |all, it| all | it));
            to[widths + index] = width as u8;
            push_bits(above_least(), width, width * MINIBLOCK / 8, to);
        }
    }
}
