//! Counts words and writes each to a file named after it, as Hadoop's `MultipleOutputs` does.
//!
//! ```sh
//! cargo run --release --example named_outputs -- datasets/story.txt --codec lzo -O words
//! ```

use std::collections::HashMap;
use std::process::ExitCode;

use kway::cli::clap::{self, Parser};
use kway::cli::{JobArgs, exit_code};
use kway::{Emitter, Job, Mapper, Record, Result, Stats};

/// Counts words, and writes each to a file named after it.
#[derive(Parser)]
struct Options {
    /// Have each mapper write its own task's totals, as WORD-m-00000
    #[arg(long)]
    map_side: bool,

    #[command(flatten)]
    job: JobArgs,
}

/// Writes `WORD-r-00000`, numbered by partition.
fn from_reducers() -> Job<'static> {
    Job::map(|line, out| line.words().try_for_each(|word| out.emit(word, 1u64)))
        .combine(|total, more| *total += more)
        .reduce(|word, counts, out| out.named(word)?.write((word, counts.sum::<u64>())))
}

/// Writes `WORD-m-00000`, numbered by task. The reducers get nothing and leave empty part files.
fn from_mappers() -> Job<'static> {
    Job::map_tasks(|_task| Ok(TaskTotals::default())).each(|(), (), _out| Ok(()))
}

/// A mapper's own data is outside `--memory`: here, the distinct words of one task.
#[derive(Default)]
struct TaskTotals(HashMap<Vec<u8>, u64>);

impl Mapper for TaskTotals {
    type Key = ();
    type Value = ();

    fn map(&mut self, line: Record<'_>, _out: &mut Emitter<'_, (), ()>) -> Result<()> {
        for word in line.words() {
            if let Some(total) = self.0.get_mut(word) {
                *total += 1;
            } else {
                self.0.insert(word.to_vec(), 1);
            }
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Emitter<'_, (), ()>) -> Result<()> {
        for (word, total) in &self.0 {
            out.named(word)?.write((word, total))?;
        }
        Ok(())
    }
}

fn run(Options { map_side, job }: Options) -> Result<Stats> {
    if !map_side {
        return job.run(from_reducers());
    }
    let destination = job.destination()?.old_part_names();
    job.run_with(from_mappers(), &job.input.input(), &destination)
}

fn main() -> ExitCode {
    exit_code(run(Options::parse()))
}
