//! Records in memory on their way to becoming a run: the mapped buffer that they are serialized
//! into, its sort, and the hash table that combines them first.

mod buffer;
mod digest;
mod scan;
mod sort;
mod table;

pub(crate) use buffer::{SpillBuffer, Tail};
pub(crate) use scan::{BufferReader, SortedBuffer, Verdict};
pub(crate) use table::{CombineTable, Table};
