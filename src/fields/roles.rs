//! Which of a file's fields are its `@time`, `@level` and `@message`.

use super::finder::{Finder, Made, Workspace};
use super::format::Found;
use super::formats::RecordFormat;
use super::level::Level;
use super::options::Options;
use super::sample::Sample;
use super::scan::text::push_value;
use super::scan::{Form, Line};
use super::spec::Role;
use crate::Result;
use crate::input::container::{ColumnType, Schema};
use crate::input::rewrite_head;

/// The first of so many records that has a fitting value shows which names a file uses.
const TRIED_RECORDS: usize = 8;
/// So many of the likeliest names are looked for even in a file whose start has another.
const LIKELIEST: usize = 5;

/// What the first records have under a name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trial {
    Nothing,
    /// Such as a `time` that is a duration.
    SomethingElse,
    Fits,
}

/// Makes `finder` find the first of `names` that a record has.
pub fn want(
    finder: &mut Finder,
    role: Role,
    names: &[&str],
    options: &Options,
    sample: &Sample<'_>,
) -> Result<Option<Found>> {
    let mut choices = Vec::new();
    for name in names {
        choices.extend(want_one(finder, name, options, sample)?);
    }
    let slot = match choices[..] {
        [] => return Ok(None),
        [only] => only.slot,
        _ => finder.make(Made::FirstOf(choices.iter().map(|it| it.slot).collect())),
    };
    Ok(Some(Found {
        slot,
        kind: role.kind(),
        is_promised: choices.iter().any(|it| it.is_promised),
    }))
}

fn want_one(
    finder: &mut Finder,
    name: &str,
    options: &Options,
    sample: &Sample<'_>,
) -> Result<Option<Found>> {
    let Some((date, time)) = name.split_once(' ') else {
        return finder.want(name, options, sample);
    };
    let date = finder.want(date, options, sample)?;
    let both = date.zip(finder.want(time, options, sample)?);
    Ok(both.map(|(date, time)| Found {
        slot: finder.make(Made::Joined(date.slot, time.slot)),
        ..date
    }))
}

/// Those of `names` that are worth looking for in this file.
pub fn likely_names(
    format: Option<RecordFormat>,
    role: Role,
    names: &[&'static str],
    options: &Options,
    sample: &Sample<'_>,
) -> Result<Vec<&'static str>> {
    if names.len() < 2 {
        return Ok(names.to_vec());
    }
    if let Some(schema) = sample.schema {
        return Ok(likely_columns(role, names, options, schema));
    }
    // Most files use one of the first few, and a job may have thousands of files.
    let mut trials = try_names(
        format,
        role,
        &names[..names.len().min(LIKELIEST)],
        options,
        sample,
    )?;
    if names.len() > LIKELIEST && !trials.contains(&Trial::Fits) {
        trials = try_names(format, role, names, options, sample)?;
    }
    let best = trials.iter().copied().max().unwrap_or(Trial::Nothing);
    let is_kept = |index: usize| match (trials[index], best) {
        (Trial::Nothing, _) => best == Trial::Nothing || index < LIKELIEST,
        // If nothing fits, the job is to fail on the value that does not.
        (trial, _) => trial == best && (best == Trial::Fits || role == Role::Time),
    };
    let mut kept: Vec<_> = (0..trials.len()).filter(|&index| is_kept(index)).collect();
    kept.sort_by_key(|&index| trials[index] == Trial::Nothing);
    Ok(kept.into_iter().map(|index| names[index]).collect())
}

/// The same for a binary file, whose columns' types say what its first records would.
fn likely_columns(
    role: Role,
    names: &[&'static str],
    options: &Options,
    schema: &Schema,
) -> Vec<&'static str> {
    let kind_of = |name: &str| Some(schema.columns.iter().find(|it| it.name == name)?.kind);
    let is_stamp = |name: &&str| role == Role::Time && kind_of(name) == Some(ColumnType::Time);
    // One letter could mean anything.
    let may_fit = |name: &&str| {
        options.own_names().any(|own| own == *name)
            || name.len() > 1 && kind_of(name) != Some(ColumnType::Json)
    };
    match names.iter().any(is_stamp) {
        true => names.iter().copied().filter(is_stamp).collect(),
        false => names.iter().copied().filter(may_fit).collect(),
    }
}

fn try_names(
    format: Option<RecordFormat>,
    role: Role,
    names: &[&str],
    options: &Options,
    sample: &Sample<'_>,
) -> Result<Vec<Trial>> {
    let format = format.map(|it| it.open(sample)).transpose()?;
    let framing = format.as_ref().map(|it| it.framing(sample));
    let clock = format.as_ref().and_then(|it| it.clock());
    let clock = clock.unwrap_or(sample.clock).clone();
    let (framing, mut finder) = (framing.unwrap_or_default(), Finder::new(format, sample));
    let slots = (names.iter()).map(|name| want_one(&mut finder, name, options, sample));
    let slots: Vec<_> = slots.map(|found| Some(found.ok()??.slot)).collect();
    let records = &sample.bytes[framing.header_len..];
    let rewritten = framing
        .rewriter
        .map(|new| rewrite_head(&mut *new(0), records));
    let bytes = rewritten.as_deref().unwrap_or(records);

    let (mut trials, mut space) = (vec![Trial::Nothing; names.len()], Workspace::new(options));
    let mut value = Vec::new();
    Sample { bytes, ..*sample }.each_line(TRIED_RECORDS, |line: Line<'_>| {
        if trials.contains(&Trial::Fits) {
            return;
        }
        finder.find(&[line], &mut space);
        for ((trial, slot), name) in trials.iter_mut().zip(&slots).zip(names) {
            let slot = slot.map(|slot| space.slots[slot]).unwrap_or_default();
            value.clear();
            push_value(
                slot.text(line.text, &space.scratch.copies),
                slot.form,
                &mut value,
            );
            *trial = (*trial).max(match value.trim_ascii() {
                b"" | b"-" => Trial::Nothing,
                _ if slot.form == Form::Json => Trial::SomethingElse,
                text if role == Role::Time && clock.parse(text).is_none() => Trial::SomethingElse,
                // One letter could mean anything.
                text if name.len() == 1 && role == Role::Level && Level::parse(text).is_none() => {
                    Trial::SomethingElse
                }
                _ => Trial::Fits,
            });
        }
    });
    Ok(trials)
}
