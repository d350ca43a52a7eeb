//! The fields and records that a job wants.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use super::filter::{Filter, typed_operand};
use super::format::RecordFormat;
use super::number::Number;
use super::pattern::Pattern;
use super::plan::{Plan, Shape};
use super::reader::Reader;
use super::report::{BadRecords, Report, unknown_name};
use super::spec::{Field, Kind, Source};
use super::table::Table;
use super::time::{Clock, Zone};
use crate::cancel::lock;
use crate::key::Encoder;
use crate::{Error, Result, excerpt};

/// How records are read, and which are wanted.
#[derive(Clone, Debug)]
pub struct Options {
    /// `None` tells the format from each file, if a name is used that `regex` does not give.
    pub format: Option<RecordFormat>,
    /// Its named groups are fields, and a record that it does not match is left out.
    pub regex: Option<Pattern>,
    /// What lies between numbered fields, in place of blanks, or between a CSV's cells.
    pub separator: Option<Vec<u8>>,
    /// Conditions that a record must all meet.
    pub filters: Vec<Filter>,
    /// A strptime pattern for stamps in none of the usual forms.
    pub time_format: Option<String>,
    /// The zone of buckets, and of stamps without an offset.
    pub zone: Zone,
    /// `None` keeps a record that breaks its format, and fails on a value of the wrong type.
    pub bad_records: Option<BadRecords>,
    /// Whether a CSV or TSV file starts with a header.
    pub header: bool,
    /// Whether to refuse files whose headers differ, as a job that writes whole records must.
    pub same_headers: bool,
    /// A line that this does not match continues the record before it.
    pub record_start: Option<Pattern>,
    /// The byte that ends the input's lines.
    pub terminator: u8,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            format: None,
            regex: None,
            separator: None,
            filters: Vec::new(),
            time_format: None,
            zone: Zone::default(),
            bad_records: None,
            header: true,
            same_headers: false,
            record_start: None,
            terminator: b'\n',
        }
    }
}

impl Options {
    /// Encodes values that a user typed as keys of `field`, and settles the field's type to suit:
    /// numbers make it a number.
    pub fn encode_bounds(&self, field: &mut Field, bounds: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
        let clock = self.clock(SystemTime::now());
        let is_time = field.source == Source::Name("time".into())
            && bounds
                .iter()
                .all(|bound| clock.parse_bound(bound).is_some());
        let kind = *field.kind.get_or_insert(match () {
            () if is_time => Kind::Time,
            () if bounds.iter().all(|bound| Number::parse(bound).is_some()) => Kind::Number,
            () => Kind::Text,
        });
        let encode = |bound: &&[u8]| {
            let (value, mut key) = (typed_operand(field, kind, bound, &clock)?, Vec::new());
            Encoder::fill(&mut key, |to| value.encode(field.is_descending(), to));
            Ok(key)
        };
        bounds.iter().map(encode).collect()
    }

    fn clock(&self, modified: SystemTime) -> Clock {
        Clock::new(&self.zone, self.time_format.as_deref(), modified)
    }
}

/// The fields that one job reads. Give it to the input as its [`Format`](crate::input::Format).
pub struct Selection {
    fields: Vec<Field>,
    pub(super) options: Options,
    report: Mutex<Report>,
    /// Of the files seen so far, the first one's index, name and header.
    pub(super) first_header: Mutex<Option<(usize, String, Option<Table>)>>,
}

impl Selection {
    /// Refuses what can be seen to be wrong without reading a file.
    pub fn new(fields: Vec<Field>, options: Options) -> Result<Arc<Self>> {
        let selection = Self {
            fields,
            options,
            report: Mutex::default(),
            first_header: Mutex::default(),
        };
        selection.check()?;
        Ok(Arc::new(selection))
    }

    /// The fields, in the order that a [`Parsed`](super::Parsed) row has them.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// How records are read.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// A reader for one thread.
    pub fn reader(self: &Arc<Self>) -> Reader {
        Reader::new(Arc::clone(self))
    }

    /// The header of the inputs as the first of them has it, with its terminator.
    /// There is none unless [`Options::same_headers`] is set.
    pub fn header(&self) -> Option<Vec<u8>> {
        let first = lock(&self.first_header);
        let row = &first.as_ref()?.2.as_ref()?.first_row;
        Some([row, &[self.options.terminator][..]].concat())
    }

    /// What the user should be told once the job is done: broken records, keys that none had.
    pub fn warnings(&self) -> Vec<String> {
        self.report().warnings(self)
    }

    pub(super) fn report(&self) -> MutexGuard<'_, Report> {
        lock(&self.report)
    }

    /// The names that the regex does not give, each once.
    pub(super) fn format_names(&self) -> Vec<&str> {
        let filtered = self.options.filters.iter().map(|filter| &filter.field);
        let mut names = Vec::new();
        for field in self.fields.iter().chain(filtered) {
            if let Source::Name(name) = &field.source
                && self.group_named(name).is_none()
                && !names.contains(&name.as_str())
            {
                names.push(name.as_str());
            }
        }
        names
    }

    pub(super) fn group_named(&self, name: &str) -> Option<usize> {
        let mut names = self.options.regex.as_ref()?.group_names();
        names.position(|group| group == Some(name))
    }

    fn check(&self) -> Result<()> {
        let options = &self.options;
        if let Some(pattern) = &options.time_format {
            Clock::check_pattern(pattern)?;
        }
        let is_table = matches!(options.format, Some(RecordFormat::Csv | RecordFormat::Tsv));
        match options.separator.as_deref() {
            Some([]) => return Err(Error::usage("the separator is empty")),
            Some([_, _, ..] | b"\"") if is_table => {
                return Err(Error::usage(
                    "a CSV's separator is one byte, and not the quote",
                ));
            }
            _ => {}
        }
        match (self.format_names().first(), &options.regex) {
            (Some(name), Some(regex)) if options.format.is_none() => {
                let groups: Vec<_> = regex.group_names().flatten().collect();
                Err(unknown_name(name, "the regex has", &groups))
            }
            (Some(name), _) if is_table && !options.header => {
                let name = excerpt(name.as_bytes());
                Err(
                    Error::usage(format!("unknown field '{name}': there is no header"))
                        .with_hint("give the column's number, or leave out --no-header"),
                )
            }
            (Some(_), _) if options.format.is_none() => Ok(()),
            _ => Plan::new(self, self.shape(options.format, b"", SystemTime::now())).map(drop),
        }
    }

    pub(super) fn shape<'a>(
        &self,
        format: Option<RecordFormat>,
        name: &'a [u8],
        modified: SystemTime,
    ) -> Shape<'a> {
        Shape {
            format,
            table: None,
            stamps: None,
            clock: self.options.clock(modified),
            file_name: name,
            multi_line: false,
        }
    }
}
