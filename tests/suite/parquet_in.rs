//! Parquet as an input.
