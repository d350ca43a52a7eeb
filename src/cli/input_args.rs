//! The options that say what a job reads.

use std::path::PathBuf;

use clap::Args;
use clap::builder::RangedU64ValueParser;

use crate::Input;
use crate::input::Replays;

/// What to read.
#[derive(Args)]
#[command(about = None, long_about = None, next_help_heading = "Input")]
pub struct InputArgs {
    /// Files, folders, tar or zip archives or quoted globs, compressed or not; none, or '-', is standard input
    #[arg(value_name = "INPUT")]
    pub paths: Vec<PathBuf>,

    /// Records end with NUL, not newline
    #[arg(short = 'z', long)]
    pub zero_terminated: bool,

    /// Records are binary, N bytes each, with nothing between them
    #[arg(long, value_name = "N", conflicts_with = "zero_terminated", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1 << 30))]
    pub record_size: Option<usize>,

    /// Drop each file's first N lines
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    pub skip: u64,

    #[arg(skip)]
    replays: Replays,
}

impl InputArgs {
    /// The input that the options name.
    pub fn input(&self) -> Input {
        let input = if self.paths.is_empty() {
            Input::new(["-"])
        } else {
            Input::new(&self.paths)
        };
        match self.record_size {
            Some(size) => input.record_size(size),
            None => input.terminator(self.terminator()),
        }
        .skip(self.skip)
        .replaying(&self.replays)
    }

    /// The byte that ends a record.
    pub fn terminator(&self) -> u8 {
        if self.zero_terminated { 0 } else { b'\n' }
    }
}
