//! A reducer's own copies of long keys and values. The budget has room for those of one thread.

use crate::memory::KIB;
use crate::{Output, Result};

/// Any thread may hold this much.
const ORDINARY: usize = 16 * KIB;

/// Waits until this thread may copy `len` bytes.
#[inline(always)]
pub fn wait_to_copy(len: usize, out: &Output) -> Result<()> {
    match len {
        ..=ORDINARY => Ok(()),
        _ => out.turn().wait(),
    }
}

/// Frees `copy` if it has held something long, and says whether it did.
#[inline(always)]
pub fn free_if_long(copy: &mut Vec<u8>) -> bool {
    let is_long = copy.capacity() > 4 * ORDINARY;
    if is_long {
        *copy = Vec::new();
    }
    is_long
}
