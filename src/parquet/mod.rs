//! Parquet files, read and written.

pub(crate) mod read;
