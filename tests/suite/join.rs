//! `kway join`.
