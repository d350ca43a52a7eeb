//! MapReduce for one machine and data larger than its memory.

pub mod codec;
mod error;
pub mod key;

pub use error::{Error, ErrorKind, Result, excerpt, printable};
