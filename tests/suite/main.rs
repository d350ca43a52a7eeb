//! The integration tests, as one binary so that they link once.

mod codecs;
mod examples;
mod folders;
mod harness;
mod inputs;
