//! Reads the fuzzer's bytes as a series of choices. Once they run out, every choice is the first.

/// The bytes that have not been used yet.
pub struct Choices<'a>(pub &'a [u8]);

impl<'a> Choices<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    /// A number below `end`, from as few bytes as can reach it.
    pub fn below(&mut self, end: usize) -> usize {
        let width = (usize::BITS - (end - 1).leading_zeros()).div_ceil(8);
        (0..width).fold(0, |number, _| number << 8 | usize::from(self.byte())) % end
    }

    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == times - 1
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    /// Up to `most` bytes, as they are.
    pub fn bytes(&mut self, most: usize) -> &'a [u8] {
        let len = self.below(most + 1).min(self.0.len());
        self.0.split_off(..len).unwrap_or_default()
    }
}
