//! What the head of one file shows, read as any job would read it.

use std::time::SystemTime;

use serde_json::json;

use super::column::Column;
use super::suggestion;
use crate::fields::{FieldType, Options, RecordFormat, Selection, Survey, Time, Value};
use crate::input::InputFile;
use crate::input::container::ColumnType;
use crate::{Error, Result};

/// Of a wider file, only so many fields are shown.
const MOST_FIELDS: usize = 200;
/// Plain lines are shown by their first columns.
const NUMBERED_FIELDS: usize = 9;
pub const ROLES: [&str; 3] = ["@time", "@level", "@message"];

#[derive(Default)]
pub struct Description {
    pub path: Vec<u8>,
    /// What the text was packed in, outermost first.
    pub layers: Vec<&'static str>,
    /// `None` for plain lines.
    pub format: Option<RecordFormat>,
    /// The array that holds the records, if the file is one JSON object and the user named none.
    pub each: Option<String>,
    /// Whether the sample is all of the file.
    pub is_whole: bool,
    pub records: u64,
    pub broken: u64,
    pub columns: Vec<Column>,
    pub has_more_columns: bool,
    /// Each of [`ROLES`] that some record has, and the name that holds it.
    pub roles: Vec<(&'static str, String)>,
    /// The first and last `@time`, and each as it prints.
    pub times: Option<[(Time, String); 2]>,
    /// Why the file or its times cannot be read, and what to try.
    pub problem: Option<Error>,
    pub command: Option<String>,
}

#[derive(Clone, Copy)]
struct Head<'a> {
    /// A binary file's rows are JSON Lines.
    bytes: &'a [u8],
    file: &'a InputFile,
    is_whole: bool,
    modified: SystemTime,
}

impl Description {
    /// `arguments` are the user's options, for the suggested command to repeat.
    pub fn of(
        file: &InputFile,
        head: &[u8],
        is_whole: bool,
        options: &Options,
        arguments: &[String],
    ) -> Self {
        let mut description = Self {
            path: file.path().as_os_str().as_encoded_bytes().to_vec(),
            layers: file.layers().to_vec(),
            is_whole,
            ..Self::default()
        };
        let objects = (file.container() == Some("sequence")).then(|| pairs_as_json(file, head));
        let head = Head {
            bytes: objects.as_deref().unwrap_or(head),
            file,
            is_whole,
            modified: file.modified(),
        };
        if let Err(error) = description.fill(head, options.clone()) {
            description.problem = Some(error);
        } else if description.records > 0 {
            description.command = Some(suggestion::command(&description, file.path(), arguments));
        } else if !is_whole {
            let message = "its first record is longer than the sample";
            description.problem = Some(Error::usage(message));
        }
        if file.notes() & InputFile::DAMAGED != 0 {
            let hint = "--bad-records skip takes the records before the damage";
            description.problem = Some(Error::usage("it is damaged").with_hint(hint));
            description.is_whole = false;
        }
        description
    }

    fn fill(&mut self, head: Head<'_>, mut options: Options) -> Result<()> {
        let mut survey = head.survey(&options)?;
        if let Some(path) = survey.arrays.first() {
            (self.each, options.each) = (Some(path.clone()), Some(path.clone()));
            survey = head.survey(&options)?;
        }
        (self.format, self.is_whole) = (survey.format, survey.is_whole);
        if self.format.is_none() && options.terminator != 0 && head.bytes.contains(&0) {
            return Err(
                Error::usage("it is binary data, and not lines of text").with_hint(
                    "-z reads records that end with NUL, and --record-size N those of one length",
                ),
            );
        }
        self.has_more_columns = survey.names.len() > MOST_FIELDS;
        let names = survey.names.iter().take(MOST_FIELDS);
        self.columns = names
            .map(|(name, kind)| Column::named(name.clone(), *kind))
            .collect();
        self.columns.retain(|column| column.fields().is_ok());
        let is_numbered = self.columns.is_empty();
        if is_numbered {
            let numbers =
                (1..=NUMBERED_FIELDS).map(|it| Column::spelled(it.to_string(), FieldType::Text));
            self.columns = numbers.collect();
        }
        for name in options.computed_names() {
            self.columns.retain(|column| column.name != name);
            self.columns.push(Column::named(name, FieldType::AsMarked));
        }
        let schema = head.file.schema();
        options.format = schema.map_or(self.format, |_| Some(RecordFormat::Json));
        let outcome = self.read_columns(head, &options);
        if is_numbered {
            self.columns.retain(|column| column.filled > 0);
        }
        if let Some(advice) = survey.advice.as_ref().filter(|_| self.records > 0) {
            self.problem = Some(Error::usage("its format cannot be told").with_hint(advice));
        }
        outcome?;
        if self.add_inner_columns() {
            self.read_columns(head, &options)?;
        }
        // An object's keys say more than its text.
        let names: Vec<_> = self.columns.iter().map(|it| it.name.clone()).collect();
        self.columns.retain(|column| {
            let prefix = format!("{}.", column.name);
            column.type_and_modifier().0 != "object"
                || !names.iter().any(|it| it.starts_with(&prefix))
        });
        for column in &mut self.columns {
            let mut stored = schema.iter().flat_map(|it| &it.columns);
            column.stored_as = stored
                .find(|it| it.name == column.name)
                .map(|it| it.stored_as.clone());
        }
        self.read_roles(head, &options, &survey)?;
        if !survey.roles[0].is_empty() {
            // The user should hear now of a stamp that would fail a job.
            options.bad_records = None;
            let mut reader = Selection::new(vec![ROLES[0].parse()?], options)?.reader();
            let outcome = reader.read_head(head.bytes, head.is_whole, head.modified, |_| ());
            self.problem = outcome.err().or(self.problem.take());
        }
        Ok(())
    }

    fn read_columns(&mut self, head: Head<'_>, options: &Options) -> Result<()> {
        let mut columns: Vec<_> = self
            .columns
            .iter_mut()
            .filter(|it| it.filled == 0)
            .collect();
        let fields: Result<Vec<_>> = columns.iter().map(|it| it.fields()).collect();
        let mut reader = Selection::new(fields?.concat(), options.clone())?.reader();
        self.records = 0;
        let tally = reader.read_head(head.bytes, head.is_whole, head.modified, |values| {
            self.records += 1;
            for (column, values) in columns.iter_mut().zip(values.chunks(Column::FIELDS)) {
                column.add(values, &options.zone);
            }
        })?;
        self.broken = self.broken.max(tally.broken);
        Ok(())
    }

    /// Adds what a dot reaches in the fields whose text is mostly JSON, logfmt or a query string.
    fn add_inner_columns(&mut self) -> bool {
        let (mut index, before) = (0, self.columns.len());
        while index < self.columns.len() && self.format.is_some() {
            let (outer, room) = (
                &self.columns[index],
                MOST_FIELDS.saturating_sub(self.columns.len()),
            );
            let names = inner_names(outer)
                .into_iter()
                .map(|it| format!("{}.{it}", outer.name));
            let is_new = |name: &String| self.columns.iter().all(|it| it.name != *name);
            let inner = names
                .filter(is_new)
                .map(|name| Column::named(name, FieldType::AsMarked));
            let inner: Vec<_> = inner.filter(|it| it.fields().is_ok()).take(room).collect();
            index += 1;
            self.columns.splice(index..index, inner);
        }
        self.columns.len() > before
    }

    fn read_roles(&mut self, head: Head<'_>, options: &Options, survey: &Survey) -> Result<()> {
        for (role, names) in ROLES.into_iter().zip(&survey.roles) {
            let Some(name) = names.first() else { continue };
            let mut reader = Selection::new(vec![role.parse()?], options.clone())?.reader();
            let (mut is_had, mut times) = (false, Vec::new());
            reader.read_head(head.bytes, head.is_whole, head.modified, |values| {
                is_had |= values[0] != Value::None;
                if let Value::Time(time) = values[0] {
                    times.push(time);
                }
            })?;
            if is_had {
                let own = self
                    .columns
                    .iter()
                    .find(|it| it.name.eq_ignore_ascii_case(name));
                let name = own.map_or_else(
                    || name.replace(' ', " with ").replace(":head", "'s head"),
                    |it| it.name.clone(),
                );
                self.roles.push((role, name));
            }
            if let Some((&first, &last)) = times.iter().min().zip(times.iter().max()) {
                self.times = Some([first, last].map(|time| {
                    let mut text = Vec::new();
                    time.write(&options.zone, &mut text);
                    (time, String::from_utf8_lossy(&text).into_owned())
                }));
            }
        }
        Ok(())
    }
}

impl Head<'_> {
    fn survey(self, options: &Options) -> Result<Survey> {
        Survey::of_file(options, self.file, self.bytes, self.is_whole)
    }
}

/// The lines `KEY<TAB>VALUE` of a SequenceFile, as objects.
fn pairs_as_json(file: &InputFile, head: &[u8]) -> Vec<u8> {
    let columns = file.schema().map_or(&[][..], |it| &it.columns);
    let mut objects = String::new();
    for line in String::from_utf8_lossy(head).split_terminator(char::from(file.terminator())) {
        let members = columns
            .iter()
            .zip(line.splitn(2, '\t'))
            .map(|(column, text)| {
                let typed = (column.kind != ColumnType::Text).then(|| text.parse().ok());
                (
                    column.name.clone(),
                    typed.flatten().unwrap_or_else(|| json!(text)),
                )
            });
        objects += &serde_json::Value::Object(members.collect()).to_string();
        objects.push(file.terminator().into());
    }
    objects.into()
}

fn inner_names(column: &Column) -> Vec<String> {
    if !matches!(column.type_and_modifier().0, "text" | "object") {
        return Vec::new();
    }
    let mut lines = column.values().join(&b'\n');
    if column.name == "query" {
        lines
            .iter_mut()
            .filter(|it| **it == b'&')
            .for_each(|it| *it = b' ');
    }
    let options = Options {
        format: (column.name == "query").then_some(RecordFormat::Logfmt),
        ..Options::default()
    };
    match Survey::of(&options, SystemTime::now(), &lines, true) {
        Ok(Survey {
            format: Some(RecordFormat::Json | RecordFormat::Logfmt),
            names,
            ..
        }) => names.into_iter().map(|it| it.0).collect(),
        _ => Vec::new(),
    }
}
