//! Time zones, and what the abbreviations in stamps mean.

use std::str::FromStr;

use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::cursor::Cursor;
use super::ending::{EndingReader, Endings};
use super::mark::{Abbreviation, ZoneMark};
use crate::{Error, Result, excerpt};

/// A time zone: a name such as `Europe/Paris`, an offset such as `+02:00`, or `local`.
/// The default is UTC.
#[derive(Clone, Debug)]
pub struct Zone(pub(super) TimeZone);

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl FromStr for Zone {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let mut text = Cursor(name.as_bytes());
        let zone = match EndingReader::new(Endings::OF_VALUE).zone(&mut text) {
            ZoneMark::Offset(offset) if text.0.is_empty() => Ok(TimeZone::fixed(offset)),
            _ if name.eq_ignore_ascii_case("local") => match std::env::var_os("TZ") {
                Some(_) => TimeZone::try_system(),
                // A system that names no zone, such as a slim container, keeps UTC.
                None => Ok(TimeZone::try_system().unwrap_or(TimeZone::UTC)),
            },
            _ => TimeZone::get(name),
        };
        zone.map(Self).map_err(|_| {
            Error::usage(format!("unknown time zone '{}'", excerpt(name.as_bytes())))
                .with_hint("use a name such as Europe/Paris, an offset such as +02:00, or 'local'")
        })
    }
}

impl Zone {
    /// Whether its clocks have never changed.
    pub(crate) fn is_fixed(&self) -> bool {
        self.0.following(Timestamp::MIN).next().is_none()
    }

    /// Bytes that differ between zones whose offsets or abbreviations differ before 2100.
    pub(crate) fn fingerprint(&self) -> Vec<u8> {
        const YEAR_2100: i64 = 4_102_444_800;
        let changes = self
            .0
            .following(Timestamp::MIN)
            .map(|change| change.timestamp());
        let starts = [Timestamp::MIN].into_iter().chain(changes);
        let periods = starts
            .take_while(|start| start.as_second() < YEAR_2100)
            .map(|start| {
                let info = self.0.to_offset_info(start);
                format!(
                    "{} {} {};",
                    start.as_second(),
                    info.offset(),
                    info.abbreviation()
                )
            });
        periods.collect::<String>().into_bytes()
    }

    /// The offset of a stamp that says `local` and `mark`, if that can be told.
    #[inline(always)]
    pub(super) fn offset(&self, local: DateTime, mark: ZoneMark<'_>) -> Option<Offset> {
        match mark {
            ZoneMark::None => Some(offset_in(&self.0, local)),
            ZoneMark::Offset(offset) => Some(offset),
            ZoneMark::Abbreviation(name) => self.meaning(name, local),
            ZoneMark::Place(name) => Some(offset_in(
                &TimeZone::get(str::from_utf8(name).ok()?).ok()?,
                local,
            )),
        }
    }

    fn meaning(&self, name: &[u8], local: DateTime) -> Option<Offset> {
        let known = Abbreviation::find(name);
        let ours = match self.0.to_fixed_offset() {
            Ok(offset) => known?.offsets().find(|&meaning| meaning == offset),
            Err(_) => self.offset_called(name, local),
        };
        ours.or_else(|| known.filter(|known| known.is_listed())?.offsets().next())
    }

    /// The offset that this zone calls `name` at that time, or else in the season before or after.
    fn offset_called(&self, name: &[u8], local: DateTime) -> Option<Offset> {
        const YEAR: SignedDuration = SignedDuration::from_hours(366 * 24);
        let near = self.0.to_timestamp(local).unwrap_or(Timestamp::MAX);
        let info = self.0.to_offset_info(near);
        if info.abbreviation().as_bytes() == name {
            return Some(info.offset());
        }
        let mut changes = self
            .0
            .following(near)
            .take(1)
            .chain(self.0.preceding(near).take(2));
        let change = changes.find(|change| {
            change.abbreviation().as_bytes() == name
                && change.timestamp().duration_since(near).abs() < YEAR
        });
        Some(change?.offset())
    }
}

/// A local time that happens twice is taken as the earlier, and one in a gap as if clocks had not moved.
#[inline(always)]
fn offset_in(zone: &TimeZone, local: DateTime) -> Offset {
    match zone.to_ambiguous_timestamp(local).offset() {
        AmbiguousOffset::Unambiguous { offset } => offset,
        AmbiguousOffset::Gap { before, .. } | AmbiguousOffset::Fold { before, .. } => before,
    }
}
