//! Fields of records: log formats, field specs, filters, exact numbers and times.
//!
//! A [`Selection`] says which fields and records are wanted. It is the input's
//! [`Format`](crate::input::Format), and so sees the head of each file, tells its format and plans
//! how to read it. Each thread's [`Reader`] then turns chunks into [`Row`]s of [`Value`]s.
//!
//! No record vanishes: each is used, filtered or skipped, and the [`Tally`] says which.

mod batch;
mod column;
mod detect;
mod filter;
mod format;
mod framing;
mod layout;
mod number;
mod pattern;
mod plan;
mod reader;
mod report;
mod scan;
mod selection;
mod spec;
mod table;
#[cfg(test)]
mod tests;
mod time;
mod value;

pub use filter::Filter;
pub use format::RecordFormat;
pub use number::Number;
pub use pattern::Pattern;
pub use reader::{Reader, Row};
pub use report::{BadRecords, Tally};
pub use selection::{Options, Selection};
pub use spec::Field;
pub use time::{Bucket, Time, Zone};
pub use value::{DecodeBuffer, Value};
