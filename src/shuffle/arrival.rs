//! The arrival order, which ends a key so that equal keys stay in input order.
//!
//! ```text
//! order  = the input's rank (0 to 4 bytes) | step | count
//! fixed    step: u32                                      count: u32
//! packed   step: u16 below C000 | C00000 + u22 | FF u40   count: u16 below FF00 | FF u40
//! ```
//!
//! A step is a chunk, a task or a range, and the count is of the emits before in that step. All are
//! big-endian. A packed order is half as long, but only its start can be found from outside.

use crate::key::Encoder;

const SHORT_STEPS: u64 = 0xc000;
const MEDIUM_STEPS: u64 = 0x3f_0000;
const SHORT_COUNTS: u64 = 0xff00;

/// The order of the next record of one step.
#[derive(Default)]
pub(crate) struct Arrival {
    /// The order, in the highest `len` bytes.
    bytes: u128,
    len: usize,
    /// What each record adds to `bytes`.
    unit: u128,
    count: u64,
    /// The count that needs more bytes, or zero if none does.
    widens_at: u64,
}

impl Arrival {
    /// For keys that end in `len` bytes of order.
    pub(super) fn fixed(rank: usize, step: u64, len: usize) -> Self {
        Self::new((rank as u128) << 64 | u128::from(step) << 32, len)
    }

    /// For packed orders whose rank takes `rank_len` bytes.
    pub(super) fn packed(rank: usize, step: u64, rank_len: usize) -> Self {
        let (step, step_len) = match step {
            ..SHORT_STEPS => (step, 2),
            SHORT_STEPS..MEDIUM_STEPS => ((SHORT_STEPS << 8) + step, 3),
            _ => (0xff << 40 | step, 6),
        };
        let first = ((rank as u128) << (8 * step_len) | u128::from(step)) << 16;
        Self {
            widens_at: SHORT_COUNTS,
            ..Self::new(first, rank_len + step_len + 2)
        }
    }

    /// Starts from the lowest `len` bytes of `first`.
    fn new(first: u128, len: usize) -> Self {
        let unused_bits = u128::BITS - 8 * len as u32;
        Self {
            bytes: first.unbounded_shl(unused_bits),
            len,
            unit: 1u128.unbounded_shl(unused_bits),
            count: 0,
            widens_at: 0,
        }
    }

    /// Appends the order, and moves on to the next.
    #[inline(always)]
    pub(crate) fn append(&mut self, to: &mut Encoder<'_>) {
        to.start_of(self.bytes.to_be_bytes(), self.len);
        self.bytes = self.bytes.wrapping_add(self.unit);
        self.count += 1;
        if self.count == self.widens_at {
            self.len += 4;
            self.unit >>= 32;
        }
    }

    /// Whether the count may have run into the next step's orders.
    pub(crate) fn has_overflowed(&self) -> bool {
        self.len > 0 && self.count > 1 << 32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packed_orders_rise_across_every_change_of_width() {
        let steps = [SHORT_STEPS, MEDIUM_STEPS, 1 << 32].map(|step| [step - 1, step]);
        let (mut previous, mut order) = (Vec::new(), [0; 32]);
        for (rank, rank_len) in [(0, 4), (1 << 31, 4)] {
            for &step in [0].iter().chain(steps.as_flattened()) {
                let mut arrival = Arrival::packed(rank, step, rank_len);
                for _ in 0..SHORT_COUNTS + 300 {
                    let mut to = Encoder::new(&mut order, &[]);
                    arrival.append(&mut to);
                    let len = to.position();
                    assert!(previous[..] < order[..len], "step {step}");
                    order[..len].clone_into(&mut previous);
                }
            }
        }
        assert_eq!(Arrival::packed(0, SHORT_STEPS - 1, 0).len, 4);
    }
}
