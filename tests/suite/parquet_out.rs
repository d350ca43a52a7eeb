//! Parquet as an output.
