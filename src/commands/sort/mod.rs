//! `kway sort`.

use clap::Args;
use kway::cli::JobArgs;
use kway::{Job, Result, Stats};

/// Order records; takes GNU sort's flags
#[derive(Args)]
pub struct Sort {
    #[command(flatten)]
    job: JobArgs,
}

impl Sort {
    pub fn run(self) -> Result<Stats> {
        let lines = Job::map(|line, out| out.emit(line.raw(), ()));
        self.job.run(
            lines
                .partition_balanced()
                .each(|line, (), out| out.write(line)),
        )
    }
}
