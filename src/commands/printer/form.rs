//! The options that choose the form of a verb's rows.

use clap::Args;

use super::Style;
use crate::cli::{FieldArgs, JobArgs};
use crate::codec::Codec;
use crate::fields::{Field, Inventory, Looking};
use crate::{Error, Input, Result};

/// How rows are written.
#[derive(Args)]
#[command(about = None, long_about = None, next_help_heading = "Output")]
pub struct TableArgs {
    /// Write CSV, with a header; so does a name that ends in .csv
    #[arg(long, conflicts_with = "json")]
    csv: bool,

    /// Write JSON Lines; so does a name that ends in .json or .jsonl
    #[arg(long)]
    json: bool,

    /// Put the columns' names above rows that are between tabs
    #[arg(long, conflicts_with = "json")]
    header: bool,

    /// In CSV, put no ' before text that a spreadsheet would take for a formula
    #[arg(long, conflicts_with = "json")]
    raw_cells: bool,
}

/// The form of a job's rows.
#[derive(Clone, Copy)]
pub struct Form {
    pub style: Style,
    /// Whether every input is a CSV, if the verb has found that out.
    pub is_from_csv: Option<bool>,
    pub(super) header: bool,
    pub(super) raw_cells: bool,
    pub(super) is_for_terminal: bool,
}

impl TableArgs {
    /// The form for a verb that always writes rows.
    pub fn form(&self, args: &JobArgs) -> Result<Form> {
        self.form_of(output_name(args), args)
    }

    /// The form and the fields for a verb that writes records as they came unless it is asked for
    /// rows.
    pub fn columns(
        &self,
        args: &JobArgs,
        field_args: &FieldArgs,
        fields: &[Field],
    ) -> Result<Option<(Form, Vec<Field>)>> {
        self.columns_of(
            &field_args.input(args).0,
            output_name(args),
            args,
            field_args,
            fields,
        )
    }

    /// The same for `input`, and files whose names end in `name`.
    pub fn columns_of(
        &self,
        input: &Input,
        name: &[u8],
        args: &JobArgs,
        field_args: &FieldArgs,
        fields: &[Field],
    ) -> Result<Option<(Form, Vec<Field>)>> {
        if fields.is_empty() && !self.wants_rows_in(name) {
            return match self.is_given() {
                true => Err(Error::usage(
                    "--header and --raw-cells are for rows, not whole records",
                )
                .with_hint("pick columns with --fields, or write all of them with --csv")),
                false => Ok(None),
            };
        }
        let mut form = self.form_of(name, args)?;
        if !fields.is_empty() {
            return Ok(Some((form, form.style.fields_for(fields))));
        }
        let looking = Looking {
            options: &field_args.options(args)?,
            names: &[],
            engine: &args.engine.engine(),
            destination: &args.destination()?,
        };
        let all = Inventory::of(input, looking)?;
        form.is_from_csv = Some(all.is_csv);
        Ok(Some((form, form.style.fields_for(&all.fields))))
    }

    /// Whether rows are asked for even without `--fields`.
    pub fn wants_rows(&self, args: &JobArgs) -> bool {
        self.wants_rows_in(output_name(args))
    }

    fn wants_rows_in(&self, _name: &[u8]) -> bool {
        self.flagged().is_some()
    }

    /// Whether the command line has any of these options.
    pub fn is_given(&self) -> bool {
        self.flagged().is_some() || self.header || self.raw_cells
    }

    fn flagged(&self) -> Option<Style> {
        let flags = [(self.csv, Style::Csv), (self.json, Style::Json)];
        flags.into_iter().find(|it| it.0).map(|it| it.1)
    }

    fn form_of(&self, name: &[u8], args: &JobArgs) -> Result<Form> {
        let is_for_terminal = args.output.is_terminal() && args.output.codec.is_none();
        let plain = match is_for_terminal {
            true => Style::Terminal,
            false => Style::Tabs,
        };
        Ok(Form {
            style: self.flagged().or(by_suffix(name)).unwrap_or(plain),
            is_from_csv: None,
            header: self.header,
            raw_cells: self.raw_cells,
            is_for_terminal,
        })
    }
}

/// The name of `-o`, or nothing.
pub fn output_name(args: &JobArgs) -> &[u8] {
    let path = args.output.output.as_ref();
    path.map_or(b"", |path| path.as_os_str().as_encoded_bytes())
}

/// The style that a file's name asks for, before any codec's suffix.
fn by_suffix(name: &[u8]) -> Option<Style> {
    let codec = Codec::from_suffix(name).unwrap_or_default();
    let name = &name[..name.len() - codec.suffix().len()];
    match &*name[memchr::memrchr(b'.', name)?..].to_ascii_lowercase() {
        b".csv" => Some(Style::Csv),
        b".json" | b".jsonl" | b".ndjson" => Some(Style::Json),
        _ => None,
    }
}
