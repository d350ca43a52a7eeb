//! The options that say how the right side is read.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use clap::{ArgMatches, Args, Command, FromArgMatches};

use crate::cli::{InputArgs, parsed};
use crate::fields::{Filter, Options, Pattern, RecordFormat};
use crate::{Error, Input, Result, printable};

#[derive(Args)]
#[command(about = None, long_about = None, next_help_heading = "The right side")]
pub struct WithArgs {
    #[command(flatten)]
    late: LateInput,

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
    /// Refuses `left` inputs that are unlikely to be what the user meant.
    pub fn check(&self, left: &[PathBuf]) -> Result<()> {
        let names_stdin = |paths: &[PathBuf]| {
            (paths.iter()).any(|path| ["-", "/dev/stdin"].map(Path::new).contains(&path.as_path()))
        };
        let message = match &self.late.0 {
            Some(late) => format!(
                "the input '{}' comes after --with, and could be meant for either side",
                printable(late.as_os_str().as_encoded_bytes())
            ),
            None if left.is_empty() && std::io::stdin().is_terminal() => {
                "there is no left input".into()
            }
            None if (left.is_empty() || names_stdin(left)) && names_stdin(&self.with) => {
                "both sides cannot be standard input".into()
            }
            None => return Ok(()),
        };
        let hint = "put the left inputs before --with, and the right ones straight after it";
        Err(Error::usage(message).with_hint(hint))
    }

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

/// An `error` about the right side, whose hint may name options that are not for that side alone.
pub fn reworded(error: Error) -> Error {
    let hint = error.hint().unwrap_or_default();
    if !hint.contains("--") {
        return error;
    }
    let more = "the right side takes --with-format and --with-regex, and --skip is for both";
    let hint = format!("{hint}; {more}");
    error.with_hint(hint)
}

/// The first left input that comes after `--with`. It has to be parsed before the options that it
/// looks at.
struct LateInput(Option<PathBuf>);

impl Args for LateInput {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

impl FromArgMatches for LateInput {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let with = matches.index_of("with").unwrap_or(usize::MAX);
        let paths = matches.get_many::<PathBuf>("paths").into_iter().flatten();
        let mut placed = paths.zip(matches.indices_of("paths").into_iter().flatten());
        Ok(Self(placed.find(|it| it.1 > with).map(|it| it.0.clone())))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
