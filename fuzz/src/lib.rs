//! The checks behind the fuzz targets. Each takes any bytes, and panics if kway is wrong.
//!
//! `tests/suite/fuzz.rs` includes this file as a module, so paths here start with `super`.

mod choices;
pub mod merge;
pub mod workload;
