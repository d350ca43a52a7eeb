//! Counts words, as Hadoop's `WordCount` does.
//!
//! ```sh
//! cargo run --release --example word_count -- datasets/story.txt
//! ```

use std::process::ExitCode;

use kway::Job;

fn main() -> ExitCode {
    kway::cli::run(
        Job::map(|line, out| {
            for word in line.words() {
                out.emit(word, 1u64)?;
            }
            Ok(())
        })
        .combine(|total, more| *total += more)
        .reduce(|word, counts, out| out.write((word, counts.sum::<u64>()))),
    )
}
