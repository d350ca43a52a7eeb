//! The checks behind the fuzz targets. Each takes any bytes, and panics if kway is wrong.
//!
//! `tests/suite/fuzz.rs` includes this file as a module, so no path here starts with `crate`.

pub mod archives;
mod choices;
pub mod codecs;
pub mod conditions;
pub mod containers;
pub mod damage;
pub mod documents;
pub mod expressions;
pub mod fields;
mod files;
mod frames;
mod gnu;
pub mod keys;
pub mod merge;
mod numbers;
#[cfg(feature = "parquet")]
pub mod parquet;
mod records;
pub mod sequence;
pub mod stamps;
pub mod templates;
pub mod w3c;
pub mod workload;
