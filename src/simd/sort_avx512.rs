//! Quicksort of 64-bit words, eight at a time, finished by a bitonic network in registers.
//!
//! `benches/stages.rs` measures it as part of the buffer sort.

use std::arch::x86_64::*;

const LANES: usize = 8;
/// The most that the network sorts: 16 of the 32 registers.
const NETWORK: usize = 16 * LANES;
/// Words read from one end before the partition chooses an end again.
const STRIDE: usize = 8 * LANES;

#[target_feature(enable = "avx512f,popcnt")]
pub(super) fn sort(words: &mut [u64]) {
    quicksort(words, 2 * (words.len() | 1).ilog2());
}

#[target_feature(enable = "avx512f,popcnt")]
fn quicksort(mut words: &mut [u64], mut levels_left: u32) {
    while words.len() > NETWORK {
        if levels_left == 0 {
            return words.sort_unstable();
        }
        levels_left -= 1;
        let below = partition(words, pivot(words));
        let (low, high) = words.split_at_mut(below);
        quicksort(low, levels_left);
        words = high;
    }
    match words.len().div_ceil(LANES) {
        0..=1 => network::<1>(words),
        2 => network::<2>(words),
        3..=4 => network::<4>(words),
        5..=8 => network::<8>(words),
        _ => network::<16>(words),
    }
}

#[target_feature(enable = "avx512f")]
fn pivot(words: &[u64]) -> u64 {
    let step = words.len() / (2 * LANES);
    let mut samples: [u64; 2 * LANES] = std::array::from_fn(|n| words[n * step + step / 2]);
    network::<2>(&mut samples);
    samples[LANES]
}

/// For each mask, the lane order that puts the masked lanes first.
static MASKED_FIRST: [[u8; LANES]; 256] = {
    let mut orders = [[0; LANES]; 256];
    let mut mask = 0usize;
    while mask < 256 {
        let (mut lane, mut next) = (0, [mask.count_ones() as usize, 0]);
        while lane < LANES {
            let side = mask >> lane & 1;
            orders[mask][next[side]] = lane as u8;
            next[side] += 1;
            lane += 1;
        }
        mask += 1;
    }
    orders
};

/// Moves the words below `pivot` to the front and counts them. Needs two strides of words.
///
/// A stride is set aside from each end. That leaves a gap on each side of the unread words, into
/// which every vector is stored whole, twice: its low words land in one gap, the rest in the other.
#[target_feature(enable = "avx512f,popcnt")]
fn partition(words: &mut [u64], pivot: u64) -> usize {
    let mut aside = [0; 3 * STRIDE];
    let (mut unread_start, mut unread_end) = (STRIDE, words.len() - STRIDE);
    aside[..STRIDE].copy_from_slice(&words[..unread_start]);
    aside[STRIDE..2 * STRIDE].copy_from_slice(&words[unread_end..]);

    let (mut low_end, mut high_start) = (0, words.len());
    while unread_end - unread_start >= STRIDE {
        // Reading next to the narrower gap leaves both at least a stride wide.
        let from = if unread_start - low_end <= high_start - unread_end {
            unread_start += STRIDE;
            unread_start - STRIDE
        } else {
            unread_end -= STRIDE;
            unread_end
        };
        let vectors: [__m512i; STRIDE / LANES] =
            bytemuck::pod_read_unaligned(bytemuck::cast_slice(&words[from..from + STRIDE]));
        for vector in vectors {
            place(vector, pivot, words, &mut low_end, &mut high_start);
        }
    }

    // The gaps now join, and what was set aside fills them exactly.
    let left = 2 * STRIDE + unread_end - unread_start;
    aside[2 * STRIDE..left].copy_from_slice(&words[unread_start..unread_end]);
    let (vectors, odd) = aside[..left].as_chunks::<LANES>();
    for &word in odd {
        (words[low_end], words[high_start - 1]) = (word, word);
        low_end += usize::from(word < pivot);
        high_start -= usize::from(word >= pivot);
    }
    for &vector in vectors {
        place(
            bytemuck::cast(vector),
            pivot,
            words,
            &mut low_end,
            &mut high_start,
        );
    }
    low_end
}

#[inline]
#[target_feature(enable = "avx512f,popcnt")]
fn place(
    vector: __m512i,
    pivot: u64,
    words: &mut [u64],
    low_end: &mut usize,
    high_start: &mut usize,
) {
    let is_low = _mm512_cmplt_epu64_mask(vector, _mm512_set1_epi64(pivot as i64));
    let order = i64::from_le_bytes(MASKED_FIRST[usize::from(is_low)]);
    let order = _mm512_cvtepu8_epi64(_mm_cvtsi64_si128(order));
    let arranged: [u64; LANES] = bytemuck::cast(_mm512_permutexvar_epi64(order, vector));
    words[*low_end..*low_end + LANES].copy_from_slice(&arranged);
    words[*high_start - LANES..*high_start].copy_from_slice(&arranged);
    let low = is_low.count_ones() as usize;
    *low_end += low;
    *high_start -= LANES - low;
}

/// Sorts up to `N` vectors of words.
#[inline]
#[target_feature(enable = "avx512f")]
fn network<const N: usize>(words: &mut [u64]) {
    let (start, len) = (words.as_mut_ptr().cast::<i64>(), words.len());
    let present = |n: usize| ((1u32 << len.saturating_sub(n * LANES).min(LANES)) - 1) as u8;
    let mut vectors = [_mm512_set1_epi64(-1); N];
    for (n, vector) in vectors.iter_mut().enumerate() {
        // SAFETY: only lanes in the mask are read, and `present` admits those inside `words`.
        let loaded =
            unsafe { _mm512_mask_loadu_epi64(*vector, present(n), start.wrapping_add(n * LANES)) };
        *vector = sort_lanes(loaded);
    }
    merge_halves::<N, 2>(&mut vectors);
    merge_halves::<N, 4>(&mut vectors);
    merge_halves::<N, 8>(&mut vectors);
    merge_halves::<N, 16>(&mut vectors);
    for (n, vector) in vectors.into_iter().enumerate() {
        // SAFETY: only lanes in the mask are written, and `present` admits those inside `words`.
        unsafe { _mm512_mask_storeu_epi64(start.wrapping_add(n * LANES), present(n), vector) };
    }
}

/// Sorts each group of `GROUP` vectors, given that its two halves are sorted.
#[inline]
#[target_feature(enable = "avx512f")]
fn merge_halves<const N: usize, const GROUP: usize>(vectors: &mut [__m512i; N]) {
    if GROUP > N {
        return;
    }
    let before = *vectors;
    for n in 0..N {
        if n & (GROUP / 2) != 0 {
            vectors[n] = swap_lanes::<7>(before[n ^ (GROUP / 2 - 1)]);
        }
    }
    exchange_vectors::<N, GROUP, 8>(vectors);
    exchange_vectors::<N, GROUP, 4>(vectors);
    exchange_vectors::<N, GROUP, 2>(vectors);
    exchange_vectors::<N, GROUP, 1>(vectors);
    for vector in vectors {
        *vector = exchange::<1>(exchange::<2>(exchange::<4>(*vector)));
    }
}

#[inline]
#[target_feature(enable = "avx512f")]
fn exchange_vectors<const N: usize, const GROUP: usize, const GAP: usize>(
    vectors: &mut [__m512i; N],
) {
    for low in 0..N {
        if GAP < GROUP && low & GAP == 0 {
            let (a, b) = (vectors[low], vectors[low + GAP]);
            (vectors[low], vectors[low + GAP]) = (_mm512_min_epu64(a, b), _mm512_max_epu64(a, b));
        }
    }
}

#[inline]
#[target_feature(enable = "avx512f")]
fn sort_lanes(vector: __m512i) -> __m512i {
    let fours = exchange::<1>(exchange::<3>(exchange::<1>(vector)));
    exchange::<1>(exchange::<2>(exchange::<7>(fours)))
}

/// Orders each pair of lanes `n` and `n ^ FLIP`.
#[inline]
#[target_feature(enable = "avx512f")]
fn exchange<const FLIP: i64>(vector: __m512i) -> __m512i {
    let upper_lanes = [0b1010_1010, 0b1100_1100, 0b1111_0000][FLIP.ilog2() as usize];
    let partner = swap_lanes::<FLIP>(vector);
    _mm512_mask_max_epu64(
        _mm512_min_epu64(vector, partner),
        upper_lanes,
        vector,
        partner,
    )
}

#[inline]
#[target_feature(enable = "avx512f")]
fn swap_lanes<const FLIP: i64>(vector: __m512i) -> __m512i {
    let lanes = _mm512_set_epi64(7, 6, 5, 4, 3, 2, 1, 0);
    _mm512_permutexvar_epi64(_mm512_xor_si512(lanes, _mm512_set1_epi64(FLIP)), vector)
}
