//! Counts the first two tokens of each line.
//!
//! ```sh
//! cargo run --release --example first_two_words -- datasets/story.txt -O first-two
//! ```

use std::process::ExitCode;

use kway::Job;

/// The tokens of Java's `line.split(" ")`. Each space ends one, so they can be empty. Empty ones
/// at the end are dropped, except that an empty line is one empty token.
fn tokens(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let len = line.iter().rposition(|&byte| byte != b' ').map(|at| at + 1);
    let kept = len
        .map(|len| &line[..len])
        .or(line.is_empty().then_some(line));
    kept.into_iter()
        .flat_map(|kept| kept.split(|&byte| byte == b' '))
}

fn main() -> ExitCode {
    kway::cli::run(
        Job::map(|line, out| {
            for token in tokens(&line).take(2) {
                out.emit(token, 1u64)?;
            }
            Ok(())
        })
        .combine(|total, more| *total += more)
        .reduce(|token, counts, out| out.write((token, counts.sum::<u64>()))),
    )
}
