//! Sorts lines of `name score` into three part files: below 60, 60 to 80, and above 80.
//!
//! A line with no score is skipped, and stderr gets their number.
//!
//! ```sh
//! cargo run --release --example score_bands -- datasets/scores.txt -O bands
//! ```

use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kway::{Error, Job, Result, excerpt};

fn parse_score(word: &[u8]) -> Result<i32> {
    let score = str::from_utf8(word).ok().and_then(|text| text.parse().ok());
    score.ok_or_else(|| Error::task(format!("'{}' is not a whole score", excerpt(word))))
}

fn main() -> ExitCode {
    let skipped = AtomicU64::new(0);
    let status = kway::cli::run(
        Job::map(|line, out| match line.words().nth(1) {
            Some(score) => out.emit(parse_score(score)?, line.text()),
            None => {
                skipped.fetch_add(1, Relaxed);
                out.count("lines with no score", 1)
            }
        })
        .partition_by(|score, _partitions| match score {
            ..60 => 0,
            60..=80 => 1,
            81.. => 2,
        })
        .each(|_score, line, out| out.write(line))
        .partitions(3),
    );
    let skipped = skipped.into_inner();
    if skipped > 0 && status == ExitCode::SUCCESS {
        eprintln!("warning: lines skipped for having no score: {skipped}");
    }
    status
}
