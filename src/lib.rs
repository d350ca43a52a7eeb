//! MapReduce for one machine and data larger than its memory.

mod cancel;
pub mod codec;
mod error;
pub mod input;
pub mod key;
mod memory;
pub mod platform;
pub mod simd;
mod stats;
mod storage;

pub use cancel::{Cancel, CleanupGuard};
pub use error::{Error, ErrorKind, Result, excerpt, printable};
pub use input::Input;
pub use memory::Size;
pub use stats::{Phase, Progress, Stats};
