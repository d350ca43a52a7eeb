//! Reads the fields of a few dozen records at a time: scan all, filter all, convert all.
//!
//! Each step is a tight loop that knows its format or its type, so nothing is decided per record,
//! and the steps' results are still in the cache for the next. Faults are only noted here; the
//! reader acts on them in record order.

use regex::bytes::CaptureLocations;

use super::column::{Cell, Column, ColumnRows, Copies};
use super::pattern::Pattern;
use super::plan::{Plan, Scanner};
use super::report::BadRecords;
use super::scan::columns::{self, Separator};
use super::scan::keys::Wanted;
use super::scan::skeleton::Skeleton;
use super::scan::{BATCH, Form, Line, Slot, access, json, log, logfmt, syslog};
use super::selection::Options;
use super::value::Value;
use crate::simd::with_wide_instructions;

/// What can be noted of a record, as bits.
pub mod notes {
    /// Blank, or not matched by the regex: no other note counts.
    pub const NOT_A_RECORD: u8 = 1;
    pub const UNMATCHED: u8 = 2;
    pub const BROKEN: u8 = 4;
    pub const FILTERED: u8 = 8;
    pub const BAD_VALUE: u8 = 16;
    /// With any of these, a record's values are never looked at.
    pub const LEFT_OUT: u8 = NOT_A_RECORD | FILTERED;
}

/// Buffers that each batch reuses, and the thread's own copy of each regex, which it need not take
/// turns on.
pub struct Batch {
    pub notes: [u8; BATCH],
    /// A column for each field, then one for each filter.
    pub cells: Vec<[Cell; BATCH]>,
    pub copies: Copies,
    /// A row for each record.
    slots: Vec<Slot>,
    skeleton: Skeleton,
    masks: Vec<u64>,
    printed: Vec<u8>,
    regex: Option<(Pattern, [CaptureLocations; 2])>,
    filter_patterns: Vec<Option<Pattern>>,
}

impl Batch {
    pub fn new(field_count: usize, options: &Options) -> Self {
        let regex = options.regex.clone().map(|regex| {
            let locations = regex.forms().map(|form| form.capture_locations());
            (regex, locations)
        });
        let filters = options.filters.iter();
        Self {
            notes: [0; BATCH],
            cells: vec![[Cell::None; BATCH]; field_count + filters.len()],
            copies: Copies::new(),
            slots: Vec::new(),
            skeleton: Skeleton::default(),
            masks: Vec::new(),
            printed: Vec::new(),
            regex,
            filter_patterns: filters.map(|filter| filter.pattern.clone()).collect(),
        }
    }

    /// Call this when the plan may have changed: a slot that nothing fills has to be empty.
    pub fn forget_plan(&mut self) {
        self.slots.clear();
        self.skeleton = Skeleton::default();
    }

    /// Fills the notes and cells for `lines`, and sets `seen` for each key that one of them has.
    pub fn read(&mut self, plan: &Plan, options: &Options, lines: &[Line<'_>], seen: &mut [bool]) {
        self.notes = [0; BATCH];
        self.copies.clear();
        self.slots.resize(BATCH * plan.slot_count, Slot::default());
        self.scan(plan, lines);
        self.capture(plan, lines);
        for (slot, seen) in seen.iter_mut().enumerate().filter(|it| !*it.1) {
            let mut rows = self.slots.chunks_exact(plan.slot_count).take(lines.len());
            *seen = rows.any(|row| row[slot].form != Form::Absent);
        }
        for filter in 0..plan.tests.len() {
            self.filter(plan, options, lines, filter);
        }
        for (index, column) in plan.columns.iter().enumerate() {
            self.convert(plan, lines, column, index);
        }
    }

    fn scan(&mut self, plan: &Plan, lines: &[Line<'_>]) {
        let (positions, masks) = (&plan.positions, &mut self.masks);
        let mut rows = Rows {
            plan,
            lines,
            slots: &mut self.slots,
            notes: &mut self.notes,
        };
        match &plan.scanner {
            Scanner::None => {}
            &Scanner::Access(wanted) => rows.named(|line, slots| access::scan(line, wanted, slots)),
            Scanner::Json(keys) => rows.json(keys, &mut self.skeleton),
            Scanner::Logfmt(keys) => rows.named(|line, slots| logfmt::scan(line, keys, slots)),
            Scanner::Syslog => rows.named(|line, slots| syslog::scan(line, &plan.clock, slots)),
            Scanner::Log(stamps, wanted) => {
                rows.named(|line, slots| log::scan(line, stamps, *wanted, slots));
            }
            &Scanner::Table(dialect, width) => rows.each_counting_bits(
                #[inline(always)]
                |line, slots, notes| {
                    if dialect.is_blank(line.text) {
                        *notes = notes::NOT_A_RECORD;
                    } else if !dialect.scan(line, width, positions, masks, slots) {
                        *notes = notes::BROKEN;
                    }
                },
            ),
        }
        match &plan.separator {
            None => {}
            Some(Separator::Blanks) => {
                rows.each_counting_bits(
                    #[inline(always)]
                    |line, slots, _| columns::at_blanks(line, positions, masks, slots),
                );
            }
            &Some(Separator::Byte(byte)) => {
                rows.each_counting_bits(
                    #[inline(always)]
                    |line, slots, _| columns::at_byte(line, byte, positions, masks, slots),
                );
            }
            Some(Separator::Bytes(bytes)) => {
                rows.each(|line, slots, _| columns::at_bytes(line, bytes, positions, masks, slots));
            }
        }
        if let Some(slot) = plan.line_slot {
            rows.each(|line, slots, _| slots[slot] = Slot::plain(0, line.len()));
        }
    }

    fn capture(&mut self, plan: &Plan, lines: &[Line<'_>]) {
        let Some((pattern, locations)) = &mut self.regex else {
            return;
        };
        let mut rows = Rows {
            plan,
            lines,
            slots: &mut self.slots,
            notes: &mut self.notes,
        };
        rows.each(|line, slots, notes| {
            let (regex, form) = pattern.suited_to(line.text);
            let locations = &mut locations[form];
            let matched = match plan.groups[..] {
                [] => regex.is_match(line.text),
                _ => regex.captures_read(locations, line.text).is_some(),
            };
            if !matched && *notes & notes::NOT_A_RECORD == 0 {
                *notes = notes::NOT_A_RECORD | notes::UNMATCHED;
            }
            for &(group, slot) in &plan.groups {
                let (start, end) = locations.get(group).unwrap_or_default();
                slots[slot] = Slot::plain(start, end);
            }
        });
    }

    fn convert(&mut self, plan: &Plan, lines: &[Line<'_>], column: &Column, index: usize) {
        let rows = ColumnRows {
            lines,
            slots: &self.slots[column.slot..],
            width: plan.slot_count,
            cells: &mut self.cells[index],
            notes: &mut self.notes,
        };
        column.read_all(rows, &plan.clock, &mut self.copies);
    }

    /// A bad value decides nothing unless it is to count as no value. So a record that another
    /// filter leaves out cannot fail the job, whichever filter comes first.
    fn filter(&mut self, plan: &Plan, options: &Options, lines: &[Line<'_>], filter: usize) {
        let ((column, test), index) = (&plan.tests[filter], plan.columns.len() + filter);
        self.convert(plan, lines, column, index);
        let keeps_bad = options.bad_records == Some(BadRecords::Keep);
        let pattern = self.filter_patterns[filter].as_ref();
        for ((line, cell), notes) in lines.iter().zip(&self.cells[index]).zip(&mut self.notes) {
            if *notes & notes::LEFT_OUT != 0 || matches!(cell, Cell::Bad(_)) && !keeps_bad {
                continue;
            }
            let passes = match (cell.value(line.text, &self.copies), pattern) {
                (value, None) => test.passes(value),
                (Value::None, Some(_)) => test.passes_match(false),
                (Value::Text(text), Some(pattern)) => test.passes_match(pattern.is_match(text)),
                (value, Some(pattern)) => {
                    self.printed.clear();
                    value.write(&options.zone, &mut self.printed);
                    test.passes_match(pattern.is_match(&self.printed))
                }
            };
            *notes |= u8::from(!passes) * notes::FILTERED;
        }
    }
}

/// Each record of a batch, with its slots and notes.
struct Rows<'a> {
    plan: &'a Plan,
    lines: &'a [Line<'a>],
    slots: &'a mut [Slot],
    notes: &'a mut [u8],
}

impl Rows<'_> {
    /// A function of its own for each scanner, which then has all the registers to itself.
    #[inline(never)]
    fn each(&mut self, scan: impl FnMut(Line<'_>, &mut [Slot], &mut u8)) {
        self.each_inline(scan);
    }

    /// For the scanners that count columns, which a processor's own bit counting makes twice as quick.
    #[inline(never)]
    fn each_counting_bits(&mut self, scan: impl FnMut(Line<'_>, &mut [Slot], &mut u8)) {
        with_wide_instructions(
            #[inline(always)]
            || self.each_inline(scan),
        );
    }

    #[inline(always)]
    fn each_inline(&mut self, mut scan: impl FnMut(Line<'_>, &mut [Slot], &mut u8)) {
        let rows = self.slots.chunks_exact_mut(self.plan.slot_count);
        for ((line, slots), notes) in self.lines.iter().zip(rows).zip(&mut *self.notes) {
            scan(*line, slots, notes);
        }
    }

    /// For the formats that no blank line keeps to.
    #[inline]
    fn named(&mut self, scan: impl Fn(Line<'_>, &mut [Slot]) -> bool) {
        let named_slots = &self.plan.named_slots[..];
        self.each(|line, slots, notes| *notes = scan_afresh(named_slots, line, slots, &scan));
    }

    fn json(&mut self, keys: &Wanted, skeleton: &mut Skeleton) {
        let (named_slots, count) = (&self.plan.named_slots[..], self.lines.len());
        let width = self.plan.slot_count;
        for &slot in named_slots {
            let rows = self.slots.chunks_exact_mut(width);
            rows.for_each(|row| row[slot] = Slot::default());
        }
        let fits = skeleton.fit(self.lines, self.slots, width);
        for (notes, fits) in self.notes.iter_mut().zip(&fits[..count]) {
            *notes = u8::from(!fits) * notes::BROKEN;
        }
        let misfits = fits[..count].iter().filter(|&&fits| !fits).count();
        if misfits == 0 {
            return;
        }
        let mut should_learn = 2 * misfits > count;
        self.each(|line, slots, notes| {
            if *notes != 0 {
                *notes = scan_afresh(named_slots, line, slots, |line, slots| {
                    json::scan(line, keys, slots)
                });
                if *notes == 0 && std::mem::take(&mut should_learn) {
                    skeleton.learn(line, &slots[..keys.slot_count]);
                }
            }
        });
    }
}

/// Gives the record's notes.
#[inline(always)]
fn scan_afresh(
    named_slots: &[usize],
    line: Line<'_>,
    slots: &mut [Slot],
    scan: impl FnOnce(Line<'_>, &mut [Slot]) -> bool,
) -> u8 {
    for &slot in named_slots {
        slots[slot] = Slot::default();
    }
    match scan(line, slots) {
        true => 0,
        false if line.text.trim_ascii_start().is_empty() => notes::NOT_A_RECORD,
        false => notes::BROKEN,
    }
}
