//! Keeps the buffers of pages that are done with. New ones cost a page fault for every 4 KiB, which
//! was a fifth of a scan's time.

use std::sync::{Arc, Mutex};

use bytes::Bytes;

use crate::cancel::lock;
use crate::memory::KIB;

/// The allocator keeps smaller ones by itself.
const SMALLEST: usize = 32 * KIB;

/// The spare buffers of one file. With those in use, they are never more than once were in use.
#[derive(Clone, Default)]
pub(super) struct Buffers(Arc<Mutex<Vec<Vec<u8>>>>);

impl Buffers {
    /// `len` bytes that `fill` has written.
    pub(super) fn filled<E>(
        &self,
        len: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<(), E>,
    ) -> Result<Bytes, E> {
        if len < SMALLEST {
            let mut bytes = vec![0; len];
            return fill(&mut bytes).map(|()| bytes.into());
        }
        let mut lent = Lent {
            bytes: self.spare(len).unwrap_or_else(|| vec![0; len + len / 16]),
            owner: self.clone(),
        };
        fill(&mut lent.bytes[..len])?;
        Ok(Bytes::from_owner(lent).slice(..len))
    }

    /// One that fits. If there is none, the oldest make way for a new one.
    fn spare(&self, len: usize) -> Option<Vec<u8>> {
        let mut spares = lock(&self.0);
        let fits = |it: &Vec<u8>| (len..len + len / 8).contains(&it.len());
        if let Some(index) = spares.iter().rposition(fits) {
            return Some(spares.remove(index));
        }
        let mut freed = 0;
        spares.retain(|it| {
            let stays = freed >= len + len / 16;
            freed += it.len();
            stays
        });
        None
    }
}

struct Lent {
    bytes: Vec<u8>,
    owner: Buffers,
}

impl AsRef<[u8]> for Lent {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        lock(&self.owner.0).push(std::mem::take(&mut self.bytes));
    }
}
