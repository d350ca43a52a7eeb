//! The options that ask for aggregates.

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use super::aggregates::{Aggregate, Distinct, Extreme, Matches, Reads, Total};
use super::percentile::Percentile;
use super::pick::Pick;
use crate::commands::field_args::parsed;
use crate::fields::{Field, Filter};

type Make = fn() -> Box<dyn Aggregate>;

const HEADING: &str = "Aggregates (repeatable)";
const AS: &str = "as";

#[rustfmt::skip]
const OPTIONS: [(&str, Make, &str); 14] = [
    ("count-if", Matches::count, "The number of records that meet the condition"),
    ("share", Matches::share, "Their share of the count, from 0 to 1, rounded as a mean is"),
    ("sum", Total::sum, "The exact sum"),
    ("min", Extreme::least, "The least number, or the earliest time"),
    ("max", Extreme::greatest, "The greatest number, or the latest time"),
    ("mean", Total::mean, "The mean, rounded half to even at six decimals"),
    ("distinct", Distinct::count, "The number of different values"),
    ("p50", || Percentile::at(500), "The median, by nearest rank"),
    ("p90", || Percentile::at(900), "The 90th percentile"),
    ("p95", || Percentile::at(950), "The 95th percentile"),
    ("p99", || Percentile::at(990), "The 99th percentile"),
    ("p999", || Percentile::at(999), "The 99.9th percentile"),
    ("first", Pick::first, "The first value, in input order or that of --sort-by"),
    ("last", Pick::last, "The last value"),
];

/// One aggregate as it was asked for.
#[derive(Clone)]
pub struct Request {
    pub name: &'static str,
    pub make: Make,
    /// A condition is a field too.
    pub field: Field,
    /// What `--as` calls its column.
    pub label: Option<String>,
}

impl Request {
    pub fn reads(&self) -> Reads {
        (self.make)().reads()
    }
}

/// The aggregates in the order of the command line, which derived options would lose.
#[derive(Clone, Default)]
pub struct Requests(pub Vec<Request>);

impl Requests {
    /// Whether any of them `reads` a thing.
    pub fn any(&self, reads: impl Fn(Reads) -> bool) -> bool {
        self.0.iter().any(|request| reads(request.reads()))
    }
}

impl Args for Requests {
    fn augment_args(command: Command) -> Command {
        let option = |name: &'static str, help: &'static str| {
            let option = Arg::new(name).long(name).action(ArgAction::Append);
            option.help(help).help_heading(HEADING)
        };
        let aggregates = OPTIONS.map(|(name, make, help)| {
            let option = option(name, help).allow_hyphen_values(true);
            match make().reads().condition {
                true => (option.value_name("CONDITION"))
                    .value_parser(|text: &str| parsed::<Filter>(text).map(|it| it.as_field())),
                false => option.value_name("FIELD").value_parser(parsed::<Field>),
            }
        });
        let label = option(AS, "Name the column of the aggregate before it").value_name("NAME");
        command.args(aggregates).arg(label)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Requests {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut requests = Vec::new();
        for (name, make, _) in OPTIONS {
            requests.extend(placed::<Field>(matches, name).map(|(place, field)| {
                let (field, label) = (field.clone(), None);
                let request = Request {
                    name,
                    make,
                    field,
                    label,
                };
                (place, request)
            }));
        }
        requests.sort_by_key(|it| it.0);
        for (place, label) in placed::<String>(matches, AS) {
            let reason = match requests.iter_mut().rfind(|it| it.0 < place) {
                _ if label.trim().is_empty() => "--as needs a name",
                Some((_, request)) if request.label.is_none() => {
                    request.label = Some(label.clone());
                    continue;
                }
                _ => "each --as follows an aggregate of its own, as in --p99 ms --as slow",
            };
            return Err(clap::Error::raw(ErrorKind::ArgumentConflict, reason));
        }
        Ok(Self(requests.into_iter().map(|it| it.1).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

/// The values of an option, each with its place on the command line.
fn placed<'a, T: Clone + Send + Sync + 'static>(
    matches: &'a ArgMatches,
    name: &str,
) -> impl Iterator<Item = (usize, &'a T)> + use<'a, T> {
    let places = matches.indices_of(name).into_iter().flatten();
    places.zip(matches.get_many(name).into_iter().flatten())
}
