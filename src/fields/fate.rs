//! Settles the fate of a record that is not plainly a row.

use super::batch::Batch;
use super::cell::{Blame, Cell, Wanted};
use super::graph::Step;
use super::options::BadRecords;
use super::plan::Plan;
use super::query::Query;
use super::report::{Fault, Faults, Tally};
use super::scan::notes;
use super::spec::{Field, FieldType};
use super::units;
use crate::input::Chunk;
use crate::{Error, ErrorKind, Result, excerpt};

/// A record that has a note or a bad value.
pub struct Unusual<'a> {
    pub query: &'a Query,
    pub plan: &'a Plan,
    pub batch: &'a Batch,
    pub row: usize,
    pub chunk: Option<&'a Chunk<'a>>,
    pub text: &'a [u8],
}

impl Unusual<'_> {
    /// Notes the record's faults, or fails for them.
    #[inline(never)]
    pub fn is_skipped(&self, faults: &mut Faults, tally: &mut Tally) -> Result<bool> {
        let &Self {
            query,
            plan,
            batch,
            row,
            chunk,
            text,
        } = self;
        let policy = query.options.bad_records;
        let has = |note| batch.space.notes[row] & note != 0;
        if has(notes::NOT_A_RECORD) {
            if has(notes::UNMATCHED) {
                faults.add(Fault::Unmatched, || None);
            }
            return Ok(false);
        }
        let place = || chunk.map(|chunk| chunk.record_with(text).place());
        let refusal = |detail, hint: &str| {
            let error = Error::new(ErrorKind::BadRecord, detail).with_hint(hint);
            place().into_iter().fold(error, Error::at)
        };
        if has(notes::BROKEN | notes::BROKEN_INSIDE) {
            let detail = || describe_broken(plan, has(notes::BROKEN), text);
            match policy {
                None | Some(BadRecords::Fail) if has(notes::RUNS_ON) => {
                    let hint = "a stray quote may have taken in other rows: mend it, or use \
                                --format tsv for tabs without quoting, or --bad-records skip";
                    return Err(refusal(detail(), hint));
                }
                Some(BadRecords::Fail) => {
                    return Err(refusal(
                        detail(),
                        "--bad-records skip leaves such records out",
                    ));
                }
                _ => faults.add(Fault::Broken, || Some((place()?, detail()))),
            }
            tally.broken += 1;
            if policy == Some(BadRecords::Skip) {
                return Ok(true);
            }
        }
        if has(notes::ODD_LEVEL) {
            let columns = plan.columns.iter().zip(&query.graph.nodes);
            let mut read = columns.filter(|it| matches!(it.1.step, Step::Read));
            let column = read.find(|it| it.0.kind == FieldType::Level).map(|it| it.0);
            let slot = column.map(|it| batch.space.slots[row * plan.finder.width() + it.slot]);
            let level = slot
                .unwrap_or_default()
                .text(text, &batch.space.scratch.copies);
            let detail = || format!("the level is '{}'", excerpt(level));
            if policy == Some(BadRecords::Fail) {
                return Err(refusal(
                    detail(),
                    "use the field's own name in place of @level",
                ));
            }
            faults.add(Fault::OddLevel, || Some((place()?, detail())));
        }
        if batch.bad >> row & 1 == 0 {
            return Ok(false);
        }
        let describe = || describe_bad_value(query, plan, batch, row, text);
        if matches!(policy, None | Some(BadRecords::Fail)) {
            let (detail, hint) = describe();
            return Err(refusal(detail, &hint));
        }
        faults.add(Fault::BadValue, || Some((place()?, describe().0)));
        Ok(policy == Some(BadRecords::Skip))
    }
}

#[cold]
fn describe_broken(plan: &Plan, is_itself_broken: bool, text: &[u8]) -> String {
    let what = match plan.format.filter(|_| is_itself_broken) {
        Some(format) => format!("not valid {format}"),
        None => "the JSON inside is not valid".into(),
    };
    // One unclosed quote can take in the rest of a file, which an excerpt would not show.
    let extent = match memchr::memchr_iter(b'\n', text).count() {
        0 => String::new(),
        newlines => format!(", and {} lines long", newlines + 1),
    };
    format!("{what}{extent}: '{}'", excerpt(text))
}

/// What is wrong with a record's bad value, and what gets past it.
#[cold]
fn describe_bad_value(
    query: &Query,
    plan: &Plan,
    batch: &Batch,
    row: usize,
    text: &[u8],
) -> (String, String) {
    let Cell::Bad(span, Blame { column, wanted }) = batch.culprits[row] else {
        panic!("a bad record has no bad value");
    };
    let value = span.bytes(text, &batch.space.scratch.copies);
    let node = &query.graph.nodes[column as usize];
    let (stem, shown) = (excerpt(node.field.stem().as_bytes()), excerpt(value));
    let verb = match node.step {
        Step::Read | Step::Fetch(..) => "is",
        Step::Cast if node.field.source != Field::computed("").source => "is",
        _ => "cannot be computed from",
    };
    let detail = format!(
        "field {stem} {verb} '{shown}', which {}",
        wanted.complaint()
    );
    let is_computing = !query.options.lets.is_empty() && wanted == Wanted::Number;
    let hint = match wanted {
        Wanted::Time => {
            "--time-format describes other stamps; --bad-records skip leaves such records out"
        }
        _ if is_computing && plan.clock.parse(value).is_some() => {
            "in an expression, a cast reads it as a time: start::time"
        }
        _ if is_computing && units::parse_duration(value).is_some() => {
            "in an expression, a cast reads it as seconds: took::duration"
        }
        _ => "--bad-records skip leaves such records out; keep takes them as having no value",
    };
    let explained = plan.clock.explain(value).filter(|_| wanted == Wanted::Time);
    let explained = explained.map(|it| it + "; --bad-records keep takes it as having no time");
    (detail, explained.unwrap_or_else(|| hint.into()))
}
