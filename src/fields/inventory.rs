//! All the fields of an input, as the heads of its files show them.
#![cfg_attr(not(feature = "cli"), allow(dead_code))]

use std::sync::Arc;

use super::detect::{self, Guess};
use super::finder::Finder;
use super::formats::RecordFormat;
use super::options::Options;
use super::rest::{LINE, Pairs};
use super::sample::Sample;
use super::scan::columns::ColumnRange;
use super::selection::Selection;
use super::spec::{Field, FieldSource, FieldType, Listed};
use super::time::Time;
use super::value::Value;
use crate::codec::Codec;
use crate::input::{InputFile, rewrite_head};
use crate::{Destination, Engine, Error, Input, Result};

/// A header with as many names is refused. Keys past as many are left to the rest.
const MOST_FIELDS: usize = 1000;
/// No field that a user names starts so.
const REST: &str = "\0rest";

/// What a look at an input is given.
#[derive(Clone, Copy)]
pub(crate) struct Looking<'a> {
    pub options: &'a Options,
    /// The names that the job wants anyway, which help to tell a CSV.
    pub names: &'a [String],
    pub engine: &'a Engine,
    /// Where the job will write.
    pub destination: &'a Destination,
}

/// All the fields of an input.
#[derive(Default)]
pub(crate) struct Inventory {
    /// The files' own, then the computed ones. The last may be the
    /// [rest](super::rest), which holds whatever the heads did not show.
    pub fields: Vec<Field>,
    /// The type of each, as the first file that has it says.
    pub kinds: Vec<FieldType>,
    /// That of the first file with records.
    pub format: Option<RecordFormat>,
    /// Whether every file is one.
    pub is_csv: bool,
}

/// What the head of one file shows.
#[derive(PartialEq)]
struct Head {
    format: Option<RecordFormat>,
    fields: Vec<(Field, FieldType)>,
    /// The number of its columns, if they are cut by number alone.
    width: Option<usize>,
}

impl Inventory {
    pub(crate) fn of(input: &Input, looking: Looking<'_>) -> Result<Self> {
        Self::taken(input, looking, true)
    }

    /// The same with no guess at a text's format, so that a first line is never taken for a header.
    pub(crate) fn of_plain(input: &Input, looking: Looking<'_>) -> Result<Self> {
        Self::taken(input, looking, false)
    }

    fn taken(input: &Input, looking: Looking<'_>, guesses: bool) -> Result<Self> {
        let mut all = Self {
            is_csv: true,
            ..Self::default()
        };
        let (mut first, mut width, mut has_rest) = (None::<(String, Head)>, None, false);
        looking.at(input, guesses, |file, format, sample| {
            let head = Head::of(format, sample, looking.options).map_err(|it| it.at(file))?;
            if let Some((name, first)) = &first {
                head.check_against(first, name).map_err(|it| it.at(file))?;
                has_rest |= head != *first;
            }
            all.is_csv &= format == Some(RecordFormat::Csv);
            has_rest |= head.may_have_more();
            width = width.max(head.width);
            all.add(&head);
            first.get_or_insert_with(|| (file.to_string(), head));
            Ok(true)
        })?;
        all.format = first.and_then(|it| it.1.format);
        let own_count = all.fields.len();
        for name in looking.options.computed_names() {
            let field = Field::new(FieldSource::Name(name.clone()), &name);
            match all.fields.iter().position(|it| it.stem() == name) {
                Some(index) => (all.fields[index], all.kinds[index]) = (field, FieldType::AsMarked),
                None => all.push(field, FieldType::AsMarked),
            }
        }
        if has_rest {
            // A `--let` takes the place of a late key of its name, but a lookup's column does not.
            let (own, computed) = all.fields.split_at(own_count);
            let is_let = |it: &&Field| looking.options.lets.iter().any(|by| by.name() == it.stem());
            let listed = own.iter().chain(computed.iter().filter(is_let));
            let names = listed.filter_map(|field| match &field.source {
                FieldSource::Name(name) => Some(name.clone()),
                _ => None,
            });
            let names = names.collect();
            let rest = FieldSource::Rest(Arc::new(Listed { names, width }));
            all.push(Field::new(rest, REST), FieldType::Text);
        }
        Ok(all)
    }

    /// Whether every file of `input` is a CSV. It looks no further than the first that is not.
    pub(crate) fn is_all_csv(input: &Input, looking: Looking<'_>) -> Result<bool> {
        let mut is_csv = true;
        looking.at(input, true, |_, format, _| {
            is_csv = format == Some(RecordFormat::Csv);
            Ok(is_csv)
        })?;
        Ok(is_csv)
    }

    /// Whether `label` is that of a rest.
    pub(crate) fn is_rest(label: &str) -> bool {
        label.starts_with(REST)
    }

    fn add(&mut self, head: &Head) {
        let has_keys = head.format.and_then(Pairs::of).is_some();
        let earlier = self.fields.len();
        for (field, kind) in &head.fields {
            // A header's columns are found in any letter case.
            let is_it = |it: &Field| match has_keys {
                true => it.stem() == field.stem(),
                false => it.stem().eq_ignore_ascii_case(field.stem()),
            };
            let has_room = !has_keys || self.fields.len() < MOST_FIELDS;
            if has_room && !self.fields[..earlier].iter().any(is_it) {
                self.push(field.clone(), *kind);
            }
        }
    }

    fn push(&mut self, field: Field, kind: FieldType) {
        self.fields.push(field);
        self.kinds.push(kind);
    }
}

impl Selection {
    /// The names that its files' formats have to give.
    pub(crate) fn names(&self) -> &[String] {
        &self.query.names
    }

    /// For each field, a value of the type that its modifiers or the first file's format give it,
    /// unless that is text.
    pub(crate) fn examples(
        &self,
        input: &Input,
        looking: Looking<'_>,
    ) -> Result<Vec<Value<'static>>> {
        let mut named = Vec::new();
        looking.at(input, true, |_, format, sample| {
            // What is wrong with the file is said when it is read.
            named = Head::of(format, sample, looking.options).map_or(Vec::new(), |it| it.fields);
            Ok(false)
        })?;
        let example = |field: &Field| {
            let own = match &field.source {
                FieldSource::Role(role) => Some(role.kind()),
                FieldSource::LineNumber => Some(FieldType::Number),
                source => named
                    .iter()
                    .find(|it| it.0.source == *source)
                    .map(|it| it.1),
            };
            let time = Time::from_nanoseconds(0);
            match field.kind_given(own.unwrap_or(FieldType::Text)) {
                FieldType::Number | FieldType::Duration | FieldType::Size => {
                    Some(Value::Number(0.into()))
                }
                FieldType::Time => time.map(Value::Time),
                FieldType::Bucket(period) => {
                    time.map(|it| Value::Bucket(it.bucket(period, &looking.options.zone)))
                }
                FieldType::Text | FieldType::AsMarked | FieldType::Level => None,
            }
        };
        Ok(self
            .fields()
            .iter()
            .map(|it| example(it).unwrap_or(Value::None))
            .collect())
    }
}

impl Looking<'_> {
    /// Shows `see` each file that is not blank, until it returns false.
    fn at(
        self,
        input: &Input,
        guesses: bool,
        mut see: impl FnMut(&InputFile, Option<RecordFormat>, &Sample<'_>) -> Result<bool>,
    ) -> Result<()> {
        let mut options = self.options.clone();
        options.format = (options.format)
            .or(options.each.as_ref().map(|_| RecordFormat::Json))
            .or(options.log_format.as_ref().map(|_| RecordFormat::Custom));
        let guesses = guesses && options.own_names().next().is_none();
        let look = |file: &InputFile, head: &[u8], is_whole| {
            let clock = options.clock(file.mtime());
            let sample = Sample {
                names: self.names,
                ..Sample::new(head, is_whole, &options, &clock).with_schema(file.schema())
            };
            let format = match file.schema() {
                Some(schema) => {
                    Some(detect::of_schema(schema, options.format).map_err(|it| it.at(file))?)
                }
                None if sample.lines().next().is_none() => return Ok(true),
                None if options.format.is_some() || !guesses => options.format,
                None => (Guess::of(&sample).map(|it| it.format))
                    .or((options.header && is_called_csv(file)).then_some(RecordFormat::Csv)),
            };
            see(file, format, &sample)
        };
        input.look(self.engine, self.destination.written(), look)
    }
}

/// With no names to look for, only this tells a CSV that has one column, no rows or ragged ones.
fn is_called_csv(file: &InputFile) -> bool {
    let name = file.name().as_os_str().as_encoded_bytes();
    let suffixes = name.rsplit(|&byte| byte == b'.');
    let len = 1 + usize::from(Codec::from_suffix(name).is_some());
    (suffixes.take(len))
        .any(|it| it.eq_ignore_ascii_case(b"csv") || it.eq_ignore_ascii_case(b"tsv"))
}

impl Head {
    fn of(format: Option<RecordFormat>, sample: &Sample<'_>, options: &Options) -> Result<Self> {
        let opened = format.map(|it| it.open(sample)).transpose()?;
        let is_table = matches!(format, Some(RecordFormat::Csv | RecordFormat::Tsv));
        let mut names = opened.as_ref().map_or(Vec::new(), |it| it.names(sample));
        if let (Some(pairs), Some(opened)) = (format.and_then(Pairs::of), &opened) {
            let rewriter = opened.framing(sample).rewriter;
            let lines = rewriter.map(|new| rewrite_head(&mut *new(0), sample.bytes));
            let bytes = lines.as_deref().unwrap_or(sample.bytes);
            names.truncate(if pairs == Pairs::Docker { 3 } else { 0 });
            names.extend(pairs.keys(&Sample { bytes, ..*sample }));
        }
        let mut head = Self {
            format,
            fields: Vec::new(),
            width: None,
        };
        let mut finder = Finder::new(opened, sample);
        let mut named = |name: &[u8]| {
            let name = str::from_utf8(name).ok().filter(|it| !it.is_empty())?;
            let found = finder.want(name, options, sample).ok()??;
            Some((Field::named(name), found.kind))
        };
        let own = options.own_names().filter_map(|it| named(it.as_bytes()));
        head.fields.extend(own);
        if is_table && options.header || sample.schema.is_some() {
            return head.with_header(&names, options.columns.len(), named);
        }
        for name in names.iter().take(MOST_FIELDS) {
            if !head.fields.iter().any(|it| it.0.stem().as_bytes() == name) {
                head.fields.extend(named(name));
            }
        }
        let is_cut = options.separator.is_some() && options.regex.is_none();
        if is_table || format.is_none() && (is_cut || !options.columns.is_empty()) {
            head.number_columns(sample, options)?;
        } else if format.is_none() && head.fields.is_empty() {
            (head.fields).push((Field::new(FieldSource::Line, LINE), FieldType::Text));
        }
        Ok(head)
    }

    /// Adds the columns after the first `renamed`. One whose name is empty, or is another's too,
    /// goes by its number.
    fn with_header(
        mut self,
        names: &[Vec<u8>],
        renamed: usize,
        mut named: impl FnMut(&[u8]) -> Option<(Field, FieldType)>,
    ) -> Result<Self> {
        check_width(names.len())?;
        for (index, name) in names.iter().enumerate().skip(renamed) {
            let numbered = || {
                let mut label = match String::from_utf8_lossy(name.trim_ascii()) {
                    name if name.is_empty() => format!("column_{}", index + 1),
                    name => format!("{name}_{}", index + 1),
                };
                while (names.iter()).any(|it| it.trim_ascii().eq_ignore_ascii_case(label.as_ref()))
                {
                    label.push('_');
                }
                column(index, &label)
            };
            self.fields
                .push(named(name.trim_ascii()).unwrap_or_else(numbered));
        }
        Ok(self)
    }

    /// Adds the columns that `--columns` does not name, as many as the first row has.
    fn number_columns(&mut self, sample: &Sample<'_>, options: &Options) -> Result<()> {
        let count = match (self.format, sample.separator) {
            (Some(format), _) => {
                let headed = Sample {
                    has_header: true,
                    ..*sample
                };
                format.open(&headed)?.names(&headed).len()
            }
            (None, Some(separator)) => {
                let count = |line| memchr::memmem::find_iter(line, separator).count() + 1;
                sample.lines().map(count).max().unwrap_or(0)
            }
            (None, None) => 0,
        };
        check_width(count)?;
        let numbered = |index: usize| column(index, &(index + 1).to_string());
        self.fields
            .extend((options.columns.len()..count).map(numbered));
        self.width = Some(count.max(options.columns.len()));
        Ok(())
    }

    /// Whether a record may have more than the head shows.
    fn may_have_more(&self) -> bool {
        use RecordFormat::{Csv, Tsv, W3c};
        let is_open = |it| matches!(it, Csv | Tsv | W3c) || Pairs::of(it).is_some();
        self.width.is_some() || self.format.is_some_and(is_open)
    }

    /// A field that has no name is read from every file, so all must mean the same by it.
    fn check_against(&self, first: &Self, first_name: &str) -> Result<()> {
        let is_named = |head: &Self| {
            (head.fields.iter()).all(|it| matches!(it.0.source, FieldSource::Name(_)))
        };
        let are_numbered = self.width.is_some() && first.width.is_some();
        if is_named(self) && is_named(first) || are_numbered || self == first {
            return Ok(());
        }
        let message = format!("its fields are not those of '{first_name}', and not all have names");
        Err(Error::usage(message).with_hint("pick the columns with --fields"))
    }
}

fn column(index: usize, label: &str) -> (Field, FieldType) {
    let source = FieldSource::Columns(ColumnRange::only(index));
    (Field::new(source, label), FieldType::Text)
}

fn check_width(columns: usize) -> Result<()> {
    match columns < MOST_FIELDS {
        true => Ok(()),
        false => Err(Error::usage(format!(
            "it has {MOST_FIELDS} columns or more, too many to write all"
        ))
        .with_hint("pick some with --fields")),
    }
}
