//! What a clock learns from a sample of a file's stamps, and its advice on those it cannot read.

use std::sync::Arc;

use jiff::SignedDuration;

use super::Clock;
use crate::excerpt;
use crate::fields::time::bucket::Unit;
use crate::fields::time::ending::Endings;
use crate::fields::time::mark::{Abbreviation, ZoneMark};
use crate::fields::time::pattern::TimePattern;
use crate::fields::time::stamp::{Civil, Found, Stamp};
use crate::fields::time::{Time, readings};

/// One way to read a date whose order the text does not give.
struct Reading {
    text: String,
    pattern: TimePattern,
    /// How many of the sample's dates it reads, and the first of them.
    count: usize,
    first: Time,
}

impl Clock {
    /// Whether `text` starts with a stamp that has nothing to teach: none of its endings is doubtful.
    pub fn starts_plainly(&self, text: &[u8]) -> bool {
        self.in_line(text, false, Endings::DOUBTFUL)
            .is_some_and(|found| {
                let Endings {
                    zone_name,
                    year,
                    meridiem,
                    offset,
                    ..
                } = found.endings;
                // The colon in `+10:00` leaves no doubt.
                !(zone_name
                    || year
                    || meridiem
                    || offset && !matches!(text[..found.len], [.., b':', _, _]))
            })
    }

    /// Learns which doubtful endings belong to this file's stamps, from a sample of text that
    /// starts with them.
    pub fn learn_endings<'a>(&mut self, sample: impl Iterator<Item = &'a [u8]>) {
        let stamps =
            sample.filter_map(|text| match self.in_line(text, false, Endings::DOUBTFUL)? {
                Found {
                    stamp: Stamp::Civil(civil),
                    endings,
                    ..
                } => Some((civil, endings)),
                _ => None,
            });
        let stamps: Vec<_> = stamps.collect();
        let count = |has: fn(&(Civil<'_>, Endings)) -> bool| {
            stamps.iter().filter(|stamp| has(stamp)).count()
        };
        // `PM:` also starts the kernel's messages on power management.
        let is_clearly_twelve_hour =
            stamps.len() > 2 || count(|(civil, _)| civil.time.hour() < 12) > 0;
        self.endings = Endings {
            offset: 2 * count(|(_, has)| has.offset) > stamps.len(),
            zone_name: 2 * count(|(_, has)| has.zone_name) > stamps.len(),
            year: count(|(_, has)| has.year) > count(|(civil, _)| civil.year.is_none()),
            meridiem: count(|(_, has)| has.meridiem) == stamps.len() && is_clearly_twelve_hour,
            is_value: false,
        };
    }

    /// Learns the order of dates such as `30.01.2026` from a sample of text that starts with them.
    /// If more than one order fits, the clock finds such stamps but does not read them.
    pub fn learn_order(&mut self, sample: &[&[u8]]) {
        let readings = self.readings(sample).into_iter();
        let patterns: Arc<[_]> = readings.map(|reading| reading.pattern).collect();
        if self.patterns.is_none() && !patterns.is_empty() {
            self.patterns = Some(patterns);
        }
    }

    /// Whether `text` starts with a date whose order it does not give, and a time of day.
    pub fn starts_with_open_date(&self, text: &[u8]) -> bool {
        let mut patterns = readings::patterns(text)
            .into_iter()
            .filter(|pattern| pattern.contains("%H"));
        let reads = |pattern: TimePattern| pattern.at_start(text, self.endings).is_some();
        self.patterns.is_none()
            && patterns.any(|pattern| TimePattern::new(&pattern).is_ok_and(reads))
    }

    /// Whether the number that starts `text` is a time at which this file could have been written,
    /// and the same time as any `other` stamp on its line.
    pub fn is_likely_epoch(&self, text: &[u8], other: Option<&[u8]>) -> bool {
        const DAY: SignedDuration = SignedDuration::from_hours(24);
        let stamp = |text| Some(self.in_line(text, true, self.endings)?.stamp);
        let Some(time) = stamp(text).and_then(|stamp| self.instant(stamp)) else {
            return false;
        };
        let agrees = match other.and_then(stamp) {
            Some(Stamp::Civil(civil)) => {
                let year = civil.year.unwrap_or(time.local(&self.zone).0.year());
                let other = self.civil_instant(&civil, year);
                other.is_some_and(|other| (other.0 - time.0).abs() < DAY)
            }
            _ => true,
        };
        agrees && time.0.as_secs() >= 1_000_000_000 && time <= self.latest
    }

    /// The readings that fit the most texts of the sample.
    fn readings(&self, sample: &[&[u8]]) -> Vec<Reading> {
        let shapes = sample.iter().map(|text| readings::patterns(text));
        // The first with a time of day, as that makes a stamp likelier than a date alone does.
        let shape = shapes
            .rev()
            .max_by_key(|patterns| patterns.first().map(|first| first.contains("%H")));
        let reading = |text: String| {
            let pattern = TimePattern::new(&text).ok()?;
            let stamps = || {
                sample
                    .iter()
                    .filter_map(|text| pattern.at_start(text, self.endings))
            };
            let first = stamps().find_map(|found| match found.stamp {
                // The order does not depend on whether the zone is known.
                Stamp::Civil(civil) => self.instant(Stamp::Civil(Civil {
                    zone: ZoneMark::None,
                    ..civil
                })),
                _ => None,
            })?;
            let count = stamps().count();
            Some(Reading {
                text,
                pattern,
                count,
                first,
            })
        };
        let mut readings: Vec<_> = shape.into_iter().flatten().filter_map(reading).collect();
        let most = readings.iter().map(|reading| reading.count).max();
        readings.retain(|reading| Some(reading.count) == most);
        readings
    }

    /// What would let `text` be read as a time, if that can be told.
    pub fn explain(&self, text: &[u8]) -> Option<String> {
        let text = text.trim_ascii();
        let Some(Stamp::Civil(civil)) = self.whole_stamp(text) else {
            return self.explain_lines([text].into_iter());
        };
        match civil.zone {
            ZoneMark::Abbreviation(name) => {
                let zones = match Abbreviation::find(name) {
                    Some(known) => known.example?,
                    None => "a zone that uses it",
                };
                Some(format!(
                    "say what '{}' means with --timezone: {zones}",
                    excerpt(name)
                ))
            }
            ZoneMark::Place(name) => Some(format!("no time zone is called '{}'", excerpt(name))),
            _ => None,
        }
    }

    /// The `--time-format` for each reading of the dates that these lines start with, if they do.
    pub fn explain_lines<'a>(&self, lines: impl Iterator<Item = &'a [u8]>) -> Option<String> {
        const SAMPLED_LINES: usize = 200;
        let lines = lines.take(SAMPLED_LINES);
        let texts: Vec<_> = lines
            .map(|line| line.strip_prefix(b"[").unwrap_or(line))
            .collect();
        let choice = |reading: &Reading| {
            let mut day = Vec::new();
            reading
                .first
                .bucket(Unit::Day.into(), &self.zone)
                .write(&mut day);
            format!(
                "--time-format '{}' for {}",
                reading.text,
                day.escape_ascii()
            )
        };
        let choices: Vec<_> = self.readings(&texts).iter().map(choice).collect();
        let choices = choices.join(", or ");
        (!choices.is_empty()).then(|| format!("give the order of the date: {choices}"))
    }
}
