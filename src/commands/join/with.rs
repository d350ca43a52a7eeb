//! The options that say how the right side is read.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{ArgMatches, Args, Command, FromArgMatches};

use crate::cli::{InputArgs, parsed};
use crate::fields::{Filter, Options, Pattern, RecordFormat};
use crate::{Input, Result};

#[derive(Args)]
#[command(about = None, long_about = None, next_help_heading = "The right side")]
pub struct WithArgs {
    #[command(flatten)]
    _order: LeftComesFirst,

    /// The right side's inputs: every path up to the next option
    #[arg(long, value_name = "RIGHT", required = true, num_args = 1..)]
    pub with: Vec<PathBuf>,

    /// As --format, for the right side
    #[arg(long, value_name = "FORMAT", value_parser = parsed::<RecordFormat>)]
    with_format: Option<RecordFormat>,

    /// As --regex, for the right side
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true, value_parser = parsed::<Pattern>)]
    with_regex: Option<Pattern>,

    /// As --where, for the right side
    #[arg(long, value_name = "CONDITION", allow_hyphen_values = true)]
    with_where: Vec<OsString>,
}

impl WithArgs {
    /// The right side's input, whose records end as the `left` side's do.
    pub fn input(&self, left: &InputArgs) -> Input {
        let input = Input::new(&self.with).skip(left.skip);
        match left.record_size {
            Some(size) => input.record_size(size),
            None => input.terminator(left.terminator()),
        }
    }

    /// The right side's options, of which some are those of the `left`.
    pub fn options(&self, left: &Options) -> Result<Options> {
        let filters = self.with_where.iter();
        let filters = filters.map(|it| Filter::from_bytes(it.as_encoded_bytes()));
        Ok(Options {
            format: self.with_format,
            regex: self.with_regex.clone(),
            filters: filters.collect::<Result<_>>()?,
            separator: left.separator.clone(),
            zone: left.zone.clone(),
            year: left.year,
            time_format: left.time_format.clone(),
            bad_records: left.bad_records,
            terminator: left.terminator,
            ..Options::default()
        })
    }
}

/// Refuses an input after `--with`, which could be meant for either side. It has to be parsed
/// before the options that it looks at.
struct LeftComesFirst;

impl Args for LeftComesFirst {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

impl FromArgMatches for LeftComesFirst {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let with = matches.index_of("with").unwrap_or(usize::MAX);
        let paths = matches.get_many::<PathBuf>("paths").into_iter().flatten();
        let mut placed = paths.zip(matches.indices_of("paths").into_iter().flatten());
        let Some((late, _)) = placed.find(|it| it.1 > with) else {
            return Ok(Self);
        };
        let late = crate::printable(late.as_os_str().as_encoded_bytes());
        let message = format!(
            "the input '{late}' comes after --with, and could be meant for either side\n\
             hint: put the left inputs before --with, and the right ones straight after it"
        );
        Err(clap::Error::raw(ErrorKind::ArgumentConflict, message))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(drop)
    }
}
