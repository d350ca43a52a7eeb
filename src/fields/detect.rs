//! Tells a file's format from its first records.

use super::format::RecordFormat;
use super::framing::without_cr;
use super::scan::keys::Listing;
use super::scan::log::Stamps;
use super::scan::{Line, Slot, access, json, log, logfmt, syslog};
use super::time::Clock;

/// Enough lines to see past a banner, and few enough for a job with a hundred thousand files.
const SAMPLED_LINES: usize = 50;

/// The start of a file.
#[derive(Clone, Copy)]
pub struct Head<'a> {
    pub bytes: &'a [u8],
    pub terminator: u8,
}

impl<'a> Head<'a> {
    /// The lines that are not blank. The last may be cut short.
    pub fn lines(self) -> impl Iterator<Item = &'a [u8]> {
        let lines = self.bytes.split(move |&byte| byte == self.terminator);
        lines
            .map(without_cr)
            .filter(|line| !line.trim_ascii().is_empty())
    }

    /// Whether lines end as old Macs ended them, so that all would be read as one.
    pub fn has_bare_crs(self) -> bool {
        let inside = self.bytes.trim_ascii();
        self.terminator == b'\n' && !inside.contains(&b'\n') && inside.contains(&b'\r')
    }

    /// The same for a table, whose quoted cells may hold LFs all the same.
    pub fn has_bare_crs_in(self, first_row: &[u8]) -> bool {
        let mut unquoted = first_row
            .trim_ascii()
            .split(|&byte| byte == b'"')
            .step_by(2);
        self.terminator == b'\n' && unquoted.any(|text| text.contains(&b'\r'))
    }

    /// The format that most of the first lines have, of those that need no header.
    pub fn format(self, clock: &Clock) -> Option<RecordFormat> {
        let sample = self.lines().take(SAMPLED_LINES);
        let mut votes: Vec<_> = sample.map(|line| format_of(line, clock)).collect();
        let count = |format| votes.iter().filter(|&&vote| vote == Some(format)).count();
        let (syslogs, logs) = (count(RecordFormat::Syslog), count(RecordFormat::Log));
        // In a log, what continues a record can look like anything.
        let opens_with_stamp = matches!(
            votes.iter().flatten().next(),
            Some(RecordFormat::Syslog | RecordFormat::Log)
        );
        let stamped = match syslogs > logs {
            true => RecordFormat::Syslog,
            false => RecordFormat::Log,
        };
        let others = [
            RecordFormat::Logfmt,
            RecordFormat::Json,
            RecordFormat::Access,
        ];
        let best = others.into_iter().max_by_key(|&format| count(format))?;
        let is_banner = syslogs + logs == 1 && 10 * count(best) >= 9 * votes.len();
        if syslogs + logs > count(best) || opens_with_stamp && !is_banner {
            return Some(stamped);
        }
        votes.retain(|&vote| vote == Some(best));
        match votes.is_empty() {
            true => self.stamps(clock).map(|_| RecordFormat::Log),
            false => Some(best),
        }
    }

    /// Whether the second line goes on after a stamp as a log's does, and a table's row does not.
    /// The comma in `10:00:00,250` can else make a log under a banner look like a CSV.
    pub fn has_prose_after_stamp(self, clock: &Clock) -> bool {
        let clock = clock.clone();
        let stamps = Stamps {
            clock,
            epochs: false,
        };
        self.lines().nth(1).is_some_and(|line| {
            let after = stamps.find(line).and_then(|stamp| line.get(stamp.end));
            matches!(after, Some(b' ' | b']'))
        })
    }

    /// How this log's records start, or `None` if no line starts one.
    pub fn stamps(self, clock: &Clock) -> Option<Stamps> {
        let choices = [false, true].into_iter().map(|epochs| Stamps {
            clock: clock.clone(),
            epochs,
        });
        { choices }.find(|stamps| self.lines().any(|line| stamps.find(line).is_some()))
    }

    /// The keys of the first JSON or logfmt records.
    pub fn keys(self, format: RecordFormat) -> Vec<Vec<u8>> {
        let (mut listing, mut padded) = (Listing::default(), Vec::new());
        for text in self.lines().take(SAMPLED_LINES) {
            let line = Line::copied(text, &mut padded);
            match format {
                RecordFormat::Json => json::scan(line, &mut listing, &mut []),
                _ => logfmt::starts_with_pair(text) && logfmt::scan(line, &mut listing, &mut []),
            };
        }
        listing.names
    }
}

/// The format that one line has, of those that need no header.
pub fn format_of(text: &[u8], clock: &Clock) -> Option<RecordFormat> {
    let mut padded = Vec::new();
    let line = Line::copied(text, &mut padded);
    let mut slots = [Slot::default(); access::NAMES.len()];
    let stamps = Stamps {
        clock: clock.clone(),
        epochs: false,
    };
    // The first key is enough, as a long record may be cut short in the head.
    let inside_brace = text.trim_ascii_start().strip_prefix(b"{");
    if inside_brace.is_some_and(|rest| matches!(rest.trim_ascii_start(), [b'"' | b'}', ..])) {
        Some(RecordFormat::Json)
    } else if is_syslog(line, clock, &mut slots) {
        Some(RecordFormat::Syslog)
    } else if stamps.find(text).is_some() {
        Some(RecordFormat::Log)
    } else if logfmt::starts_with_pair(text) {
        Some(RecordFormat::Logfmt)
    } else {
        access::scan(line, 0, &mut slots).then_some(RecordFormat::Access)
    }
}

/// `STAMP ERROR db: ...` and `STAMP [main] INFO: ...` have syslog's shape, but no host and program.
fn is_syslog(line: Line<'_>, clock: &Clock, slots: &mut [Slot]) -> bool {
    let is_name = |slot: Slot| {
        let word = &line.text[slot.start..slot.end];
        !log::is_level(word.strip_suffix(b":").unwrap_or(word)) && !word.starts_with(b"[")
    };
    syslog::scan(line, clock, slots)
        && is_name(slots[syslog::HOST])
        && is_name(slots[syslog::PROGRAM])
}
