//! How the selected fields are read from one file: which scanner runs, and where each field lands.
//!
//! The format's slots come first. Numbered fields, regex groups and `@line` take those after them.

use super::column::Column;
use super::filter::Test;
use super::format::RecordFormat;
use super::report::unknown_name;
use super::scan::columns::{Positions, Separator};
use super::scan::csv::Dialect;
use super::scan::keys::Wanted;
use super::scan::log::Stamps;
use super::selection::Selection;
use super::spec::{Field, Kind, Position, Source};
use super::table::Table;
use super::time::Clock;
use crate::Result;

/// What is known of a file before any record is read.
pub struct Shape<'a> {
    pub format: Option<RecordFormat>,
    pub table: Option<&'a Table>,
    pub stamps: Option<Stamps>,
    pub clock: Clock,
    pub file_name: &'a [u8],
    pub multi_line: bool,
}

/// The scanner of a file's format. The bits of a `u32` are the slots that are wanted.
pub enum Scanner {
    None,
    Access(u32),
    Json(Wanted),
    Logfmt(Wanted),
    /// With the number of cells in the header.
    Table(Dialect, Option<usize>),
    Syslog,
    Log(Stamps, u32),
}

pub struct Plan {
    pub format: Option<RecordFormat>,
    pub scanner: Scanner,
    /// The slots that the scanner may leave as they were, and that are read.
    pub named_slots: Vec<usize>,
    pub slot_count: usize,
    /// A table's columns, or else what `separator` cuts.
    pub positions: Positions,
    pub separator: Option<Separator>,
    /// The regex's groups, and the slot of each.
    pub groups: Vec<(usize, usize)>,
    pub line_slot: Option<usize>,
    pub columns: Vec<Column>,
    pub tests: Vec<(Column, Test)>,
    pub clock: Clock,
}

impl Plan {
    pub fn new(selection: &Selection, shape: Shape<'_>) -> Result<Self> {
        let (options, names) = (selection.options(), selection.format_names());
        let mut plan = Self {
            format: shape.format,
            scanner: Scanner::None,
            named_slots: Vec::new(),
            slot_count: (shape.format.and_then(RecordFormat::names))
                .map_or(names.len(), <[_]>::len),
            positions: Positions::default(),
            separator: None,
            groups: Vec::new(),
            line_slot: None,
            columns: Vec::new(),
            tests: Vec::new(),
            clock: shape.clock.clone(),
        };
        for field in selection.fields() {
            let mut column = plan.column(field, selection, &shape)?;
            column.kind = field.kind_given(column.kind);
            plan.columns.push(column);
        }
        for filter in &options.filters {
            let mut column = plan.column(&filter.field, selection, &shape)?;
            column.kind = filter.kind_given(column.kind);
            let test = filter.test(column.kind, &plan.clock)?;
            plan.tests.push((column, test));
        }
        if shape.table.is_none() && !plan.positions.0.is_empty() {
            plan.separator = Some(match options.separator.as_deref() {
                None => Separator::Blanks,
                Some(&[byte]) => Separator::Byte(byte),
                Some(bytes) => Separator::Bytes(bytes.into()),
            });
        }
        // Even a row of no fields needs a length to be cut from the batch's slots.
        plan.slot_count = plan.slot_count.max(1);
        let wanted = || {
            plan.named_slots
                .iter()
                .fold(0, |bits, slot| bits | 1 << slot)
        };
        plan.scanner = match (shape.format, shape.table, shape.stamps) {
            (_, Some(table), _) => {
                Scanner::Table(table.dialect, options.header.then_some(table.names.len()))
            }
            (_, _, Some(stamps)) => Scanner::Log(stamps, wanted()),
            (Some(RecordFormat::Access), ..) => Scanner::Access(wanted()),
            (Some(RecordFormat::Json), ..) => Scanner::Json(Wanted::new(&names)),
            (Some(RecordFormat::Logfmt), ..) => Scanner::Logfmt(Wanted::new(&names)),
            (Some(RecordFormat::Syslog), ..) => Scanner::Syslog,
            _ => Scanner::None,
        };
        Ok(plan)
    }

    /// Finds `field` a slot. The column has the type that the format gives it.
    fn column(
        &mut self,
        field: &Field,
        selection: &Selection,
        shape: &Shape<'_>,
    ) -> Result<Column> {
        let mut kind = Kind::Text;
        let slot = match &field.source {
            Source::File => self.new_slot(),
            Source::Line => {
                let slot = self.line_slot.unwrap_or_else(|| self.new_slot());
                *self.line_slot.insert(slot)
            }
            &Source::Position(position) => self.slot_at(position),
            Source::Name(name) => match selection.group_named(name) {
                Some(group) => {
                    let slot = self.new_slot();
                    self.groups.push((group, slot));
                    slot
                }
                None => {
                    kind = shape.format.map_or(kind, |format| format.kind_of(name));
                    self.slot_named(name, selection, shape)?
                }
            },
        };
        Ok(Column {
            slot,
            kind,
            constant: (field.source == Source::File).then(|| shape.file_name.into()),
            lower: field.lower,
            multi_line: shape.multi_line,
            dash_is_nothing: shape.format == Some(RecordFormat::Access)
                && field.source != Source::File,
        })
    }

    fn slot_named(
        &mut self,
        name: &str,
        selection: &Selection,
        shape: &Shape<'_>,
    ) -> Result<usize> {
        if let Some(table) = shape.table {
            let index = table.column(name);
            let index = index.ok_or_else(|| unknown_name(name, "the header has", &table.names))?;
            return Ok(self.slot_at(Position::only(index)));
        }
        let keys = selection.format_names();
        let names = shape.format.and_then(RecordFormat::names).unwrap_or(&keys);
        let slot = names
            .iter()
            .position(|&known| known == name)
            .ok_or_else(|| {
                let format = shape.format.map(|it| it.to_string()).unwrap_or_default();
                unknown_name(name, &format!("the {format} format has"), names)
            })?;
        self.named_slots.push(slot);
        Ok(slot)
    }

    fn slot_at(&mut self, position: Position) -> usize {
        let known = self.positions.0.iter().find(|it| it.0 == position).copied();
        known.map(|it| it.1).unwrap_or_else(|| {
            let slot = self.new_slot();
            self.positions.0.push((position, slot));
            slot
        })
    }

    fn new_slot(&mut self) -> usize {
        self.slot_count += 1;
        self.slot_count - 1
    }
}
