//! The fields and records that a job wants, and what it learns of them across its files.

use std::sync::{Arc, Mutex, MutexGuard};

use super::clue::Clue;
use super::format::Header;
use super::lookup::Lookup;
use super::options::Options;
use super::plan::Plan;
use super::query::Query;
use super::report::Reports;
use super::spec::{Field, FieldSource};
use super::time::Clock;
use crate::cancel::lock;
use crate::{Error, Result, excerpt};

/// The fields that one job reads. Give it to the input as its [`Format`](crate::input::Format).
pub struct Selection {
    pub(super) query: Query,
    reports: Mutex<Reports>,
    /// Of the files seen so far, the first one's rank, name and header.
    pub(super) first_header: Mutex<Option<(usize, String, Option<Header>)>>,
    pub(super) times: Mutex<Times>,
}

/// A field that is a time in one input is a time in all.
#[derive(Default)]
pub(super) struct Times {
    pub names: Vec<String>,
    /// The selected fields that have been read as something else, and in which file.
    pub others: Vec<(String, String)>,
}

impl Selection {
    /// Refuses what can be seen to be wrong without reading a file.
    pub fn new(fields: Vec<Field>, options: Options) -> Result<Arc<Self>> {
        let query = Query::new(fields, options)?;
        check(&query)?;
        Ok(Arc::new(Self {
            query,
            reports: Mutex::default(),
            first_header: Mutex::default(),
            times: Mutex::default(),
        }))
    }

    /// The fields, in the order that a [`Parsed`](super::Parsed) row has them.
    pub fn fields(&self) -> &[Field] {
        &self.query.fields
    }

    /// How records are read.
    pub fn options(&self) -> &Options {
        &self.query.options
    }

    /// The header of the inputs as the first of them has it, with its terminator.
    /// There is none unless [`Options::same_headers`] is set.
    pub fn header(&self) -> Option<Vec<u8>> {
        let first = lock(&self.first_header);
        let text = &first.as_ref()?.2.as_ref()?.text;
        Some([text, &[self.options().terminator][..]].concat())
    }

    /// What the user should be told once the job is done: broken records, fields that a file lacks.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.reports().whole.warnings(&self.query);
        warnings.extend(self.options().lookup.as_ref().and_then(Lookup::warning));
        warnings
    }

    /// Whether there is nothing to parse or to leave out.
    #[cfg(feature = "cli")]
    pub(crate) fn takes_every_line(&self) -> bool {
        let (query, options) = (&self.query, self.options());
        let has_pattern = options.regex.is_some() || options.record_start.is_some();
        !query.needs_format && !has_pattern && query.all_fields().next().is_none()
    }

    /// Whether a file's format has to be known, so that its records are more than lines of columns.
    #[cfg(feature = "cli")]
    pub(crate) fn needs_format(&self) -> bool {
        self.query.needs_format
    }

    pub(super) fn reports(&self) -> MutexGuard<'_, Reports> {
        lock(&self.reports)
    }
}

fn check(query: &Query) -> Result<()> {
    let options = &query.options;
    if let Some(pattern) = &options.time_format {
        Clock::check_pattern(pattern)?;
    }
    if options.separator.as_deref() == Some(&[]) {
        return Err(Error::usage("the separator is empty"));
    }
    let own: Vec<_> = options.own_names().filter(|it| !it.is_empty()).collect();
    if let Some(twice) = (1..own.len()).find(|&at| own[..at].contains(&own[at])) {
        let name = excerpt(own[twice].as_bytes());
        return Err(Error::usage(format!("two fields are called '{name}'")));
    }
    if options.format.is_none() && query.needs_format {
        let (owner, hint) = match options.regex {
            Some(_) => ("the regex has", "name a group as in (?<name>...)"),
            None => (
                "--columns has",
                "add --format to use a format's names as well",
            ),
        };
        return match query.names.first() {
            Some(name) if options.regex.is_some() || !own.is_empty() => {
                Err(Clue::of_name(name, owner, &own).or_hint(hint).refusal(name))
            }
            _ => Ok(()),
        };
    }
    let clock = options.clock(query.began);
    let sample = query.sample(b"", true, &clock);
    let plan = Plan::new(query, options.format, &sample, b"", &[])?;
    for (column, found) in plan.found.iter().enumerate() {
        if let (FieldSource::Name(name), None) = (&query.field(column).source, found) {
            return Err(plan.clue_to_unknown(name, &sample).refusal(name));
        }
    }
    Ok(())
}
