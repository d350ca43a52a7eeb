//! Rows as CSV, as JSON and under a header.
