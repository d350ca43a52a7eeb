//! The integration tests, as one binary so that they link once.

mod codecs;
mod examples;
mod folders;
#[cfg(feature = "internals")]
mod fuzz;
mod harness;
mod inputs;
mod sort;
