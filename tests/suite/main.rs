//! The integration tests, as one binary so that they link once.

mod cat;
mod codecs;
mod count;
mod docs;
mod examples;
mod faults;
mod folders;
mod formats;
#[cfg(feature = "internals")]
mod fuzz;
mod hadoop;
mod harness;
mod inputs;
mod library;
mod limits;
mod long_records;
mod run;
mod signals;
mod sort;
mod split;
