//! The options that every job takes.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use clap::builder::RangedU64ValueParser;

use super::progress::Bar;
use super::{report, signals, size};
use crate::codec::Codec;
use crate::engine::Context;
use crate::{Destination, Engine, Error, Input, Job, Result, SpillCodec, Stats, platform};

/// The input, output and engine options together.
#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct JobArgs {
    /// What to read.
    #[command(flatten)]
    pub input: InputArgs,
    /// Where to write.
    #[command(flatten)]
    pub output: OutputArgs,
    /// What the job may use.
    #[command(flatten)]
    pub engine: EngineArgs,
}

impl JobArgs {
    /// The destination that the options name, with the input's record terminator.
    pub fn destination(&self) -> Result<Destination> {
        Ok(self
            .output
            .destination()?
            .terminator(self.input.terminator()))
    }

    /// Runs `job` as the options say.
    pub fn run(&self, job: Job<'_>) -> Result<Stats> {
        self.run_with(job, &self.input.input(), &self.destination()?)
    }

    /// Runs `job` on an input and a destination that the caller has adjusted.
    pub fn run_with(
        &self,
        job: Job<'_>,
        input: &Input,
        destination: &Destination,
    ) -> Result<Stats> {
        self.supervise(|engine| self.output.partition(job).run(input, destination, &engine))
    }

    /// [`EngineArgs::supervise`], for a job that writes where the output options say.
    pub fn supervise(&self, job: impl FnOnce(Engine) -> Result<Stats>) -> Result<Stats> {
        self.engine.supervise(self.output.is_terminal(), job)
    }
}

/// What to read.
#[derive(Args)]
#[command(about = None, long_about = None, next_help_heading = "Input")]
pub struct InputArgs {
    /// Files, folders or quoted globs, compressed or not; none, or '-', is standard input
    #[arg(value_name = "INPUT")]
    pub paths: Vec<PathBuf>,

    /// Records end with NUL, not newline
    #[arg(short = 'z', long)]
    pub zero_terminated: bool,

    /// Drop each file's first N lines
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    pub skip: u64,
}

impl InputArgs {
    /// The input that the options name.
    pub fn input(&self) -> Input {
        let input = if self.paths.is_empty() {
            Input::new(["-"])
        } else {
            Input::new(&self.paths)
        };
        input.terminator(self.terminator()).skip(self.skip)
    }

    /// The byte that ends a record.
    pub fn terminator(&self) -> u8 {
        if self.zero_terminated { 0 } else { b'\n' }
    }
}

/// Where to write.
#[derive(Args)]
#[command(about = None, long_about = None, next_help_heading = "Output")]
pub struct OutputArgs {
    /// Write one file, compressed as its suffix says, in place of standard output
    #[arg(short = 'o', long, value_name = "FILE", conflicts_with = "output_dir")]
    pub output: Option<PathBuf>,

    /// Write a new folder of part files and named files
    #[arg(short = 'O', long, value_name = "DIR")]
    pub output_dir: Option<PathBuf>,

    /// Replace DIR if it is empty or an earlier job's output
    #[arg(long)]
    pub overwrite: bool,

    /// Compress with none, zstd, lz4, gzip, bzip2, xz, lzo, deflate, hadoop-lz4, hadoop-snappy
    /// or hadoop-lzo
    #[arg(long, value_name = "CODEC[:LEVEL]")]
    pub codec: Option<Codec>,

    /// Write N part files [default: 1]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    pub partitions: Option<usize>,
}

impl OutputArgs {
    /// The destination that the options name.
    pub fn destination(&self) -> Result<Destination> {
        let destination = match (&self.output, &self.output_dir) {
            (_, Some(folder)) if self.overwrite => Destination::folder(folder).overwrite(),
            (_, Some(folder)) => Destination::folder(folder),
            (Some(file), None) => Destination::file(file),
            (None, None) => Destination::stdout(),
        };
        let Some(codec) = self.codec else {
            return Ok(destination);
        };
        let by_suffix = destination.main_codec();
        if by_suffix != Codec::NONE && by_suffix.suffix() != codec.suffix() {
            let suffix = by_suffix.suffix();
            return Err(Error::usage(format!(
                "--codec {codec} contradicts the output's suffix '{suffix}'"
            ))
            .with_hint("leave --codec out, or rename the output"));
        }
        Ok(destination.codec(codec))
    }

    /// Gives `job` the number of partitions, if the options have one.
    pub fn partition<'j>(&self, job: Job<'j>) -> Job<'j> {
        match self.partitions {
            Some(count) => job.partitions(count),
            None => job,
        }
    }

    /// Whether the results go to a terminal.
    pub fn is_terminal(&self) -> bool {
        self.output.is_none() && self.output_dir.is_none() && std::io::stdout().is_terminal()
    }
}

/// What a job may use. None of it changes a result.
#[derive(Args)]
#[command(about = None, long_about = None, next_help_heading = "Engine")]
pub struct EngineArgs {
    /// Ceiling on resident memory: 512M, 2G, 25% [default: 25% of RAM or of the container]
    #[arg(short = 'S', long, alias = "buffer-size", value_name = "SIZE", value_parser = size::memory)]
    pub memory: Option<usize>,

    /// Most threads to use [default: all cores]
    #[arg(long, alias = "parallel", value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    pub threads: Option<usize>,

    /// Folder for runs; repeatable [default: $TMPDIR, else /var/tmp]
    #[arg(short = 'T', long, alias = "temporary-directory", value_name = "DIR")]
    pub spill_dir: Vec<PathBuf>,

    /// Bytes in one spill buffer, and so in one run [default: from memory and threads]
    #[arg(long, value_name = "SIZE", value_parser = size::bytes)]
    pub spill_size: Option<usize>,

    /// Compress runs with lz4, zstd or none [default: lz4]
    #[arg(long, value_name = "CODEC[:LEVEL]")]
    pub spill_codec: Option<SpillCodec>,

    /// Most runs in one merge [default: from memory]
    #[arg(long, alias = "batch-size", value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(2..))]
    pub merge_factor: Option<usize>,

    /// Refuse longer records [default: an eighth of the memory, or less if the job needs it]
    #[arg(long, value_name = "SIZE", value_parser = size::bytes)]
    pub max_record_size: Option<usize>,

    /// Print counters, times, peak memory and spill figures on standard error
    #[arg(long)]
    pub stats: bool,

    /// Write those figures as JSON
    #[arg(long, value_name = "FILE")]
    pub stats_file: Option<PathBuf>,

    /// Show no progress bar
    #[arg(short, long)]
    pub quiet: bool,
}

impl EngineArgs {
    /// The engine that the options describe.
    pub fn engine(&self) -> Engine {
        fn set<T>(engine: Engine, value: Option<T>, setter: fn(Engine, T) -> Engine) -> Engine {
            value.into_iter().fold(engine, setter)
        }
        let mut engine = self.spill_dir.iter().fold(Engine::new(), Engine::spill_dir);
        engine = set(engine, self.memory, Engine::memory);
        engine = set(engine, self.threads, Engine::threads);
        engine = set(engine, self.spill_size, Engine::spill_size);
        engine = set(engine, self.spill_codec, Engine::spill_codec);
        engine = set(engine, self.merge_factor, Engine::merge_factor);
        set(engine, self.max_record_size, Engine::max_record_size)
    }

    /// Runs `job` as a program's main work: signals clean up after it, a bar shows its progress,
    /// and its figures are reported. The bar makes way for a job that `prints_to_terminal`.
    pub fn supervise(
        &self,
        prints_to_terminal: bool,
        job: impl FnOnce(Engine) -> Result<Stats>,
    ) -> Result<Stats> {
        let stats_file = self
            .stats_file
            .as_deref()
            .map(report::StatsFile::check)
            .transpose()?;
        platform::return_large_blocks();
        // The ceiling is on the whole process, and a long command line is already part of it.
        let in_use = platform::peak_memory().unwrap_or(0) as usize;
        let mut engine = self
            .engine()
            .reserve(in_use.saturating_sub(Context::PROGRAM_MEMORY));
        engine = engine.cancel_with(signals::cancel_on_signals()?);
        let bar =
            (!self.quiet && std::io::stderr().is_terminal()).then(|| Bar::new(prints_to_terminal));
        if let Some(bar) = bar.clone() {
            engine = engine.on_progress(move |progress| bar.show(progress));
        }
        let on_signal = |bar: Arc<Bar>| engine.cancel.on_abandon(move || bar.close());
        let _closing = bar.clone().map(on_signal);
        let threads = engine.thread_limit();
        let result = job(engine);
        bar.inspect(|bar| bar.close());
        signals::yield_to_signal();

        let stats = result?;
        if self.stats {
            report::print(&stats, self, threads);
        }
        stats_file
            .map_or(Ok(()), |file| file.write(&stats))
            .map(|()| stats)
    }
}
