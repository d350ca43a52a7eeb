//! What became of each record, and the words for what went wrong.

use std::str::FromStr;

use super::detect::Head;
use super::format::RecordFormat;
use super::selection::Selection;
use super::spec::MODIFIERS;
use crate::input::Place;
use crate::{Error, Result, excerpt};

/// What to do with a record that breaks its format, or whose value is not of the type asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BadRecords {
    /// Use the fields that could be read.
    Keep,
    /// Leave the record out.
    Skip,
    /// Fail the job.
    Fail,
}

impl FromStr for BadRecords {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "keep" => Ok(Self::Keep),
            "skip" => Ok(Self::Skip),
            "fail" => Ok(Self::Fail),
            _ => Err(Error::usage("the choices are keep, skip and fail")),
        }
    }
}

/// What became of the records of a chunk. Each is in exactly one of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// Handed on as rows.
    pub used: u64,
    /// Left out by a filter or the regex, or blank in a format where that is not a record.
    pub filtered: u64,
    /// Bad, and left out by [`BadRecords::Skip`].
    pub skipped: u64,
}

impl Tally {
    /// The names that [`add_to`](Self::add_to) counts under.
    pub const COUNTERS: [&str; 3] = ["records_used", "records_filtered", "records_skipped"];

    /// Adds the three numbers to the job's counters.
    pub fn add_to(self, out: &mut crate::Output) -> crate::Result<()> {
        let counts = [self.used, self.filtered, self.skipped];
        let mut counts = Self::COUNTERS.into_iter().zip(counts);
        counts.try_for_each(|(name, count)| out.count(name, count as i64))
    }
}

/// Records with one kind of fault.
#[derive(Default)]
pub(super) struct Faults {
    count: u64,
    /// The earliest, and what was wrong with it.
    first: Option<(Option<Place>, String)>,
}

impl Faults {
    /// Records must come in input order.
    pub fn add(&mut self, first: impl FnOnce() -> (Option<Place>, String)) {
        self.count += 1;
        self.first.get_or_insert_with(first);
    }

    fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.first = self.first.take().into_iter().chain(other.first).min();
    }
}

/// What a reader noticed in one chunk, or all readers in all.
#[derive(Default)]
pub(super) struct Findings {
    pub broken: Faults,
    pub bad_values: Faults,
    pub unmatched: u64,
    /// Whether a record had each of the selection's names.
    pub seen: Vec<bool>,
}

#[derive(Default)]
pub(super) struct Report {
    findings: Findings,
    /// The first JSON or logfmt file's index, and the keys at its start.
    keys: Option<(usize, Vec<Vec<u8>>)>,
    /// A file of any other format has every name, or the job has failed.
    has_fixed_names: bool,
}

impl Report {
    pub fn merge(&mut self, more: Findings) {
        let all = &mut self.findings;
        all.broken.merge(more.broken);
        all.bad_values.merge(more.bad_values);
        all.unmatched += more.unmatched;
        all.seen.resize(all.seen.len().max(more.seen.len()), false);
        for (seen, now) in all.seen.iter_mut().zip(more.seen) {
            *seen |= now;
        }
    }

    /// Refuses `t:week` where the key is `t`, which would else be a key that no record has.
    pub fn note_file(
        &mut self,
        selection: &Selection,
        index: usize,
        format: RecordFormat,
        head: Head<'_>,
    ) -> Result<()> {
        if !matches!(format, RecordFormat::Json | RecordFormat::Logfmt) {
            self.has_fixed_names = true;
        } else if self.keys.as_ref().is_none_or(|first| index < first.0) {
            let keys = &self.keys.insert((index, head.keys(format))).1;
            let has = |name: &str| keys.iter().any(|key| key == name.as_bytes());
            let has_bad_modifier = |name: &&str| {
                !has(name) && name.rsplit_once(':').is_some_and(|(stem, _)| has(stem))
            };
            if let Some(name) = selection.format_names().into_iter().find(has_bad_modifier) {
                return Err(unknown_name(name, "the first records have", keys));
            }
        }
        Ok(())
    }

    pub fn warnings(&self, selection: &Selection) -> Vec<String> {
        let findings = &self.findings;
        let records = |count| format!("{count} record{}", if count == 1 { "" } else { "s" });
        let is_skipping = selection.options().bad_records == Some(BadRecords::Skip);
        let faults = [
            (
                &findings.broken,
                "broke the format",
                "with the fields that did parse",
            ),
            (
                &findings.bad_values,
                "had a bad value",
                "without that value",
            ),
        ];
        let mut warnings = Vec::new();
        for (faults, what, how) in faults {
            if let Some((Some(place), detail)) = &faults.first {
                let fate = if is_skipping {
                    "skipped".into()
                } else {
                    format!("kept {how}")
                };
                let records = records(faults.count);
                warnings.push(format!(
                    "{records} {what} ({fate}); the first is {place}: {detail}"
                ));
            }
        }
        if findings.unmatched > 0 {
            let records = records(findings.unmatched);
            warnings.push(format!("{records} did not match the regex (left out)"));
        }
        if let (Some((_, keys)), false) = (&self.keys, self.has_fixed_names) {
            let names = selection.format_names().into_iter().zip(&findings.seen);
            for (name, _) in names.filter(|(_, seen)| !**seen) {
                let guess = nearest(name, keys).map(|it| format!("; did you mean '{it}'?"));
                let (name, keys, guess) = (
                    excerpt(name.as_bytes()),
                    listed(keys),
                    guess.unwrap_or_default(),
                );
                warnings.push(format!(
                    "no record has the key '{name}': the first have {keys}{guess}"
                ));
            }
        }
        warnings
    }
}

/// The error for a `name` that is not among `known`. `owner` is worded like "the header has".
pub(super) fn unknown_name(name: &str, owner: &str, known: &[impl AsRef<[u8]>]) -> Error {
    let (shown, list) = (excerpt(name.as_bytes()), listed(known));
    let error = Error::usage(format!("unknown field '{shown}': {owner} {list}"));
    match nearest(name, known) {
        _ if name.contains(':') => error.with_hint(format!("the modifiers are {MODIFIERS}")),
        Some(nearest) => error.with_hint(format!("did you mean '{nearest}'?")),
        None if owner.contains("header") => {
            error.with_hint("if lines stand above the header, drop them with --skip N")
        }
        None if owner.contains("regex") => error.with_hint("name a group as in (?<name>...)"),
        None => error.with_hint("fields also go by number; --format or --regex give other names"),
    }
}

fn listed(names: &[impl AsRef<[u8]>]) -> String {
    const SHOWN: usize = 100;
    let mut shown: Vec<_> = names
        .iter()
        .take(SHOWN)
        .map(|it| excerpt(it.as_ref()))
        .collect();
    match names.len() {
        0 => shown.push("no names".into()),
        1..=SHOWN => {}
        all => shown.push(format!("and {} more", all - SHOWN)),
    }
    shown.join(", ")
}

fn nearest(name: &str, known: &[impl AsRef<[u8]>]) -> Option<String> {
    let name = excerpt(name.as_bytes()).to_lowercase();
    let scored = known.iter().map(|it| excerpt(it.as_ref())).map(|known| {
        let likeness = strsim::jaro_winkler(&name, &known.to_lowercase());
        (likeness, known)
    });
    let (likeness, best) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
    (likeness > 0.8).then_some(best)
}
