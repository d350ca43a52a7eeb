//! `--lookup`.
