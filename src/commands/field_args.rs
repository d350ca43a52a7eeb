//! What each verb does around a job that reads fields.

use std::sync::Arc;

use super::printer::{Form, GUARDED_CELLS, Printer, is_rest_label};
use crate::cli::{Damage, JobArgs};
pub(super) use crate::cli::{FIELDS_HELP, FieldArgs, parsed};
use crate::fields::{Field, Inventory, Looking, Selection, Tally, Value};
use crate::{Destination, Engine, Input, Job, Result, Stats};

/// What a verb writes of each record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writes {
    /// The inputs' header then goes at the top of every file.
    Records,
    Values,
}

impl Writes {
    /// Records, unless there is a form for rows.
    pub fn in_form(form: Option<Form>) -> Self {
        form.map_or(Self::Records, |_| Self::Values)
    }
}

impl FieldArgs {
    /// Readies a job that reads `fields`, of which there may be none.
    pub(crate) fn reading<'a>(
        &self,
        args: &'a JobArgs,
        fields: Vec<Field>,
        writes: Writes,
    ) -> Result<Reading<'a>> {
        let mut options = self.options(args)?;
        options.same_headers = writes == Writes::Records;
        let selection = Selection::new(fields, options)?;
        let takes_every_line = selection.takes_every_line();
        let ((mut input, damage), mut destination) = (self.input(args), args.destination()?);
        if let (Writes::Records, Some(size)) = (writes, args.input.record_size) {
            destination = destination.record_size(size);
        }
        if !takes_every_line {
            input = input.format(selection.clone());
            let selection = selection.clone();
            destination = destination.header(move || selection.header());
        }
        Ok(Reading {
            args,
            selection,
            takes_every_line,
            input,
            destination,
            damage,
            guarded_names: 0,
        })
    }
}

/// The parts of a job that follow from its fields.
pub struct Reading<'a> {
    args: &'a JobArgs,
    pub selection: Arc<Selection>,
    /// There is nothing to parse or leave out. The input then has no format, and the job must not
    /// use the selection's reader.
    pub takes_every_line: bool,
    pub input: Input,
    pub destination: Destination,
    damage: Damage,
    /// How many cells of a CSV's header were guarded.
    guarded_names: usize,
}

impl Reading<'_> {
    /// The printer of rows whose columns have these `labels`. The destination is made ready for them.
    pub fn printer(&mut self, mut form: Form, labels: &[String]) -> Result<Printer> {
        let options = self.selection.options();
        let looking = Looking {
            options,
            names: self.selection.names(),
            engine: &self.args.engine.engine(),
            destination: &self.destination,
        };
        if form.may_guard_formulas() && form.is_from_csv.is_none() {
            form.is_from_csv = Some(Inventory::is_all_csv(&self.input, looking)?);
        }
        let mut examples = Vec::new();
        if form.style.is_parquet() {
            let values = self.selection.examples(&self.input, looking)?;
            let example = |label: &String| {
                let is_it = |field: &Field| field.stem() == label || field.to_string() == *label;
                match self.selection.fields().iter().rposition(is_it) {
                    Some(index) => values[index],
                    None if label == "count" => Value::Number(0.into()),
                    None => Value::None,
                }
            };
            examples.extend(labels.iter().filter(|it| !is_rest_label(it)).map(example));
        }
        let printer = Printer::of(form, labels, options);
        self.guarded_names = printer.prepare(&mut self.destination, self.args, &examples)?;
        Ok(printer)
    }

    /// Runs `job`, then tells the user of the records that were not as they should be.
    pub fn run(&self, job: Job<'_>) -> Result<Stats> {
        self.supervise(|engine| self.run_on(job, &engine))
    }

    /// Like [`run`](Self::run), for a caller that needs the engine first. `job` calls
    /// [`run_on`](Self::run_on).
    pub fn supervise(&self, job: impl FnOnce(Engine) -> Result<Stats>) -> Result<Stats> {
        let stats = self.args.supervise(|engine| {
            let mut result = job(engine);
            let stats = match &mut result {
                Ok(stats) => Some(stats),
                Err(error) => error.stats_mut(),
            };
            if let Some(stats) = stats {
                let otherwise = [stats.records_in as i64, 0, 0, 0];
                for (name, count) in Tally::COUNTERS.into_iter().zip(otherwise) {
                    stats.counters.entry(name.into()).or_insert(count);
                }
            }
            result
        })?;
        let mut warnings = self.selection.warnings();
        let guarded = stats.counters.get(GUARDED_CELLS).copied().unwrap_or(0);
        warnings.extend(guard_warning(guarded as usize + self.guarded_names));
        warnings.extend(self.destination.warnings());
        self.damage.warn_with(&warnings);
        Ok(stats)
    }

    pub fn run_on(&self, job: Job<'_>, engine: &Engine) -> Result<Stats> {
        let job = self.args.output.partition(job);
        job.run(&self.input, &self.destination, engine)
    }
}

fn guard_warning(cells: usize) -> Option<String> {
    let what = match cells {
        0 => return None,
        1 => "1 cell that a spreadsheet would take for a formula".into(),
        _ => format!("{cells} cells that a spreadsheet would take for formulas"),
    };
    Some(format!("{what} got a leading '; --raw-cells leaves it out"))
}
