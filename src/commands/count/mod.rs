//! `kway count`.

use clap::Args;
use kway::cli::JobArgs;
use kway::{Job, Result, Stats};

/// Group, count and aggregate
#[derive(Args)]
pub struct Count {
    /// Count words, split at space, tab, CR, LF and FF
    #[arg(long, required = true)]
    words: bool,

    #[command(flatten)]
    job: JobArgs,
}

impl Count {
    pub fn run(self) -> Result<Stats> {
        self.job.run(
            Job::map(|line, out| line.words().try_for_each(|word| out.emit(word, 1u64)))
                .combine(|total, more| *total += more)
                .each(|word, count, out| out.write((word, count))),
        )
    }
}
