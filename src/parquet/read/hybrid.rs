//! The encoding of levels and of dictionary indexes: runs of one number, and of packed ones.
//!
//! ```text
//! run = varint(count << 1)  number, in whole bytes
//!     | varint(count / 8 << 1 | 1)  count numbers of `width` bits each, lowest first
//! ```

use std::io;

use bytes::Bytes;

use crate::input::container::damaged;

#[derive(Clone, Default)]
pub(super) struct Hybrid {
    bytes: Bytes,
    width: usize,
    /// Where the run after this one starts.
    next_run: usize,
    left: usize,
    run: Run,
}

#[derive(Clone, Copy)]
enum Run {
    Repeated(u32),
    /// The next number is at this bit.
    Packed(usize),
}

impl Default for Run {
    fn default() -> Self {
        Self::Repeated(0)
    }
}

impl Hybrid {
    pub(super) fn new(bytes: Bytes, width: u32) -> io::Result<Self> {
        if width > u32::BITS {
            return Err(damaged(format!("a page has numbers of {width} bits")));
        }
        Ok(Self {
            bytes,
            width: width as usize,
            ..Self::default()
        })
    }

    /// Numbers that are packed as in one long run.
    pub(super) fn packed(bytes: Bytes, width: usize) -> Self {
        Self {
            next_run: bytes.len(),
            left: bytes.len() * 8 / width,
            run: Run::Packed(0),
            bytes,
            width,
        }
    }

    /// Passes over the next `count` numbers if it is plain that all are `number`.
    pub(super) fn skip_if_all(&mut self, number: u32, count: usize) -> io::Result<bool> {
        while self.left == 0 {
            self.start_run()?;
        }
        let is_so = self.left >= count && matches!(self.run, Run::Repeated(it) if it == number);
        self.left -= if is_so { count } else { 0 };
        Ok(is_so)
    }

    /// Fills `out` with what `convert` makes of the next numbers.
    #[inline]
    pub(super) fn read<T: Copy>(
        &mut self,
        mut out: &mut [T],
        mut convert: impl FnMut(u32) -> T,
    ) -> io::Result<()> {
        while !out.is_empty() {
            while self.left == 0 {
                self.start_run()?;
            }
            let (now, later) = out.split_at_mut(self.left.min(out.len()));
            match &mut self.run {
                &mut Run::Repeated(number) => now.fill(convert(number)),
                Run::Packed(next) => {
                    let (bytes, mask, mut bit) = (&*self.bytes, (1 << self.width) - 1, *next);
                    for slot in &mut *now {
                        *slot = convert((word_at(bytes, bit / 8) >> (bit % 8) & mask) as u32);
                        bit += self.width;
                    }
                    *next = bit;
                }
            }
            self.left -= now.len();
            out = later;
        }
        Ok(())
    }

    fn start_run(&mut self) -> io::Result<()> {
        let mut rest = &self.bytes[self.next_run..];
        let header = take_varint(&mut rest).ok_or_else(too_few_values)?;
        let (count, start) = ((header >> 1) as usize, self.bytes.len() - rest.len());
        let len;
        if header & 1 == 0 {
            len = self.width.div_ceil(8);
            let number = rest.get(..len).ok_or_else(too_few_values)?;
            (self.left, self.run) = (count, Run::Repeated(word_at(number, 0) as u32));
        } else {
            // Some writers leave out the padding of the last run.
            len = (count * self.width).min(rest.len());
            let stored = (8 * len).checked_div(self.width).unwrap_or(8 * count);
            (self.left, self.run) = (stored, Run::Packed(8 * start));
        }
        self.next_run = start + len;
        Ok(())
    }
}

pub(super) fn too_few_values() -> io::Error {
    damaged("a page has fewer values than it claims")
}

/// The eight bytes at `at`, with zeros for those past the end.
#[inline(always)]
pub(super) fn word_at(bytes: &[u8], at: usize) -> u64 {
    match bytes.get(at..at + 8).and_then(<[u8]>::first_chunk) {
        Some(&word) => u64::from_le_bytes(word),
        None => (bytes.iter().skip(at).rev()).fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// Takes a number of at most 32 bits, seven to a byte, off the front of `bytes`.
pub(super) fn take_varint(bytes: &mut &[u8]) -> Option<u32> {
    let len = 1 + bytes.iter().take(5).position(|&byte| byte < 0x80)?;
    let digits = bytes.split_off(..len)?.iter().rev();
    let number = digits.fold(0, |number, &byte| number << 7 | u64::from(byte & 0x7f));
    number.try_into().ok()
}
