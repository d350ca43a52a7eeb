//! The formats of containers.

use std::io;
use std::sync::Arc;

use super::{Container, Table};
use crate::input::{Input, sequence};
use crate::store::File;

/// A format of containers.
pub(in crate::input) struct Kind {
    /// What its files may start with.
    magics: &'static [&'static [u8]],
    /// It is given the file's length.
    pub(super) open: fn(Arc<File>, u64) -> io::Result<Box<dyn Container>>,
}

const KINDS: &[Kind] = &[
    #[cfg(feature = "parquet")]
    Kind {
        magics: crate::parquet::read::MAGICS,
        open: crate::parquet::read::open,
    },
    Kind {
        magics: sequence::MAGICS,
        open: sequence::open,
    },
];

impl Kind {
    /// That of a file of `input` that starts with `head`, if it is a container.
    pub(in crate::input) fn of(head: &[u8], input: &Input) -> Option<&'static Self> {
        let is_it = |kind: &&Self| kind.magics.iter().any(|magic| head.starts_with(magic));
        // Binary records may start with anything.
        (KINDS.iter().find(is_it)).filter(|_| input.record_size.is_none())
    }

    /// How many threads can read a file of `len` bytes at once, and the memory that each needs.
    /// Whatever is wrong with the file is reported when it is read.
    pub(in crate::input) fn needs(&self, file: File, len: u64, input: &Input) -> (usize, usize) {
        let needs = (self.open)(Arc::new(file), len).and_then(|container| {
            let (wanted, _) = input.wanted(container.schema());
            let memory = container.memory(&wanted)? + Table::memory(&wanted);
            Ok((container.pieces().max(1) as usize, memory))
        });
        needs.unwrap_or((1, 0))
    }
}
