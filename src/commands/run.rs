//! `kway run`: shell commands as mapper, combiner and reducer.

use std::ffi::OsString;

use crate::cli::JobArgs;
use crate::{Error, Result, Stats, Task};
use clap::Args;
use clap::builder::RangedU64ValueParser;

use super::field_args::{FieldArgs, Reading, Writes};
use super::lookup::LookupArgs;
use super::ranges::{Bounds, RangeArgs};
use crate::script::{
    Combiner, Cut, Environment, Feed, KeyOrder, LineEnds, LineFormat, Partitioner, Placement,
    Program, Reduce, Reporter, Script,
};

pub(crate) const EXAMPLES: &str = "\
Map, combine and reduce with shell commands

Examples:
  kway run --map \"tr ' ' '\\n'\" --reduce 'uniq -c' book.txt                 count words
  kway run --map ./map.py --reduce ./reduce.py --partitions 4 -O out logs/   four reducers at once
  kway run --key-fields 2 --partition-fields 1 --reduce ./visits.py in.tsv   secondary sort
  kway run --map-only --map 'jq -c .user' events.json.gz                     a filter on all cores

A line's key ends at its first tab. A reducer reads its partition's lines in order of key, then
of the rest. A command that exits with any status but 0 fails the job.";

#[derive(Args)]
#[command(about = EXAMPLES.lines().next(), long_about = EXAMPLES)]
pub(crate) struct Run {
    /// Runs on each file, or each 64 MiB of one [default: the input is the map output]
    #[arg(long, value_name = "COMMAND")]
    map: Option<OsString>,

    /// Runs on sorted batches of map output; must be associative and commutative
    #[arg(long, value_name = "COMMAND")]
    combine: Option<OsString>,

    /// Runs on each sorted partition [default: the sorted lines are the result]
    #[arg(long, value_name = "COMMAND")]
    reduce: Option<OsString>,

    /// Skip the sort: the map output is the result, in input order
    #[arg(long, conflicts_with_all = ["combine", "reduce", "key_fields", "partition_fields", "partitions", "ranges"])]
    map_only: bool,

    /// A line's key ends at its Nth tab
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = field_count())]
    key_fields: usize,

    /// Choose a line's partition by its first N fields [default: its whole key]
    #[arg(long, value_name = "N", value_parser = field_count(), conflicts_with = "ranges")]
    partition_fields: Option<usize>,

    /// Take the first field off each output line, and write the rest to the file of that name
    #[arg(long, requires = "output_dir")]
    named: bool,

    #[command(flatten)]
    field_args: FieldArgs,

    #[command(flatten)]
    lookup: LookupArgs,

    #[command(flatten)]
    ranges: RangeArgs,

    #[command(flatten)]
    args: JobArgs,
}

fn field_count() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..)
}

impl Run {
    pub(crate) fn run(mut self) -> Result<Stats> {
        if self.args.input.record_size.is_some() {
            let error = Error::usage("commands read lines, so run cannot take --record-size");
            return Err(error.with_hint("`kway sort` and `kway cat` take binary records"));
        }
        self.lookup.load(&mut self.field_args, &self.args)?;
        let reading = self
            .field_args
            .reading(&self.args, Vec::new(), Writes::Values)?;
        let (script, mut destination) = (self.script(&reading)?, self.args.destination()?);
        if self.named {
            destination = destination.lazy_parts();
        }
        reading
            .supervise(|engine| script.run(reading.input.clone(), &split_of, &destination, &engine))
    }

    fn script(&self, reading: &Reading<'_>) -> Result<Script> {
        let program =
            |role, text: &Option<OsString>| text.as_deref().map(|text| Program::shell(role, text));
        let (cut, terminator) = (
            Cut::after_tabs(self.key_fields),
            self.args.input.terminator(),
        );
        // The value starts with its tab, if the line had one.
        let format = LineFormat {
            terminator,
            ..LineFormat::with("")
        };
        let bounds = self.ranges.bounds(&self.args)?;
        let partitions = bounds
            .as_ref()
            .map(Bounds::count)
            .or(self.args.output.partitions)
            .unwrap_or(1);
        let reducers = if self.map_only { 0 } else { partitions };
        Ok(Script {
            feed: Feed::LINES,
            selection: (!reading.takes_every_line).then(|| reading.selection.clone()),
            mapper: program("mapper", &self.map),
            combiner: program("combiner", &self.combine).map(|program| Combiner {
                program,
                format: format.clone(),
                cut: cut.clone(),
                longer_cut: None,
                keeps_partitions: false,
            }),
            cut,
            shuffle: KeyOrder {
                comparator: None,
                hash: self.hash(bounds)?,
                partitions,
            },
            reduce: match program("reducer", &self.reduce) {
                Some(program) => Reduce::Command {
                    program,
                    format,
                    mutes_empty_partitions: false,
                },
                None if self.map_only => Reduce::MapOnly,
                None => Reduce::Identity(format),
            },
            store: if self.named {
                Placement::Named
            } else {
                Placement::Lines
            },
            dependencies: 0,
            environment: Environment {
                folder: None,
                settings: vec![("mapreduce.job.reduces".into(), reducers.to_string().into())],
                map_variables: Vec::new(),
                reduce_variables: Vec::new(),
                line_ends: LineEnds::Byte(terminator),
                reporter: Reporter {
                    prefix: "reporter:".into(),
                    takes_status: false,
                },
                forgives_exit_status: false,
                grep_hint: "grep exits 1 when no line matches; allow that with `grep ... || [ $? = 1 ]`",
            },
        })
    }

    fn hash(&self, bounds: Option<Bounds<'_>>) -> Result<Partitioner> {
        if let Some(bounds) = bounds {
            let ranges = bounds.of_text()?;
            let choose = move |key: &[u8]| ranges.check(key).map(|()| ranges.find(key));
            return Ok(Partitioner::Chosen(Box::new(choose)));
        }
        match self.partition_fields {
            Some(fields) if fields > self.key_fields => {
                let error = Error::usage(format!(
                    "--partition-fields {fields} would part lines that have the same key"
                ));
                Err(error.with_hint(format!("add --key-fields {fields} or more")))
            }
            Some(fields) => Ok(Partitioner::Prefix(Cut::after_tabs(fields))),
            None => Ok(Partitioner::Key),
        }
    }
}

/// The start and length of a task's part of its file. A pipe's length is not known.
fn split_of(task: &Task<'_>) -> (u64, u64) {
    let end = task.part.end.min(task.file.size().unwrap_or(0));
    (task.part.start, end.saturating_sub(task.part.start))
}
