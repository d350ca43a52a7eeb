//! Times written as `strftime` says, with DuckDB's directives.

use jiff::fmt::strtime::BrokenDownTime;

use super::Time;
use super::zone::Zone;

/// A `strftime` format.
#[derive(Clone, Debug)]
pub struct TimeFormat {
    /// In jiff's spelling. The zone's abbreviation goes between one and the next.
    pieces: Vec<String>,
}

impl TimeFormat {
    /// The error is a directive that is not known.
    pub fn new(mut text: &str) -> Result<Self, String> {
        let (mut pieces, mut piece) = (Vec::new(), String::new());
        while let Some(at) = text.find('%') {
            piece += &text[..at];
            let len = 2 + usize::from(text[at + 1..].starts_with('-'));
            let directive: String = text[at..].chars().take(len).collect();
            text = &text[at + directive.len()..];
            let spelling = match directive.as_bytes() {
                b"%Z" => {
                    pieces.push(std::mem::take(&mut piece));
                    ""
                }
                b"%f" => "%6f",
                b"%g" => "%3f",
                b"%n" => "%9f",
                b"%c" => "%F %T",
                b"%x" => "%F",
                b"%X" => "%T",
                b"%h" => "%b",
                b"%z" => "%:::z",
                [_, letter] if b"aAwudbBmyYGHIpMSjUVWTF%".contains(letter) => &directive,
                [_, _, letter] if b"dmyHIMSj".contains(letter) && len == 3 => &directive,
                _ => return Err(directive),
            };
            piece += spelling;
        }
        pieces.push(piece + text);
        Ok(Self { pieces })
    }

    /// Appends `time` as it is in `zone`.
    pub fn write(&self, time: Time, zone: &Zone, out: &mut Vec<u8>) {
        let (instant, more_years) = time.within_jiff();
        let offset = zone.0.to_offset(instant);
        let local = offset.to_datetime(instant);
        let mut parts = BrokenDownTime::from(local);
        parts.set_offset(Some(offset));
        // The last hours of 9999 are in that year for as long as a year has four digits.
        let _ = parts.set_year(Some((local.year() + more_years).min(9999)));
        for (index, piece) in self.pieces.iter().enumerate() {
            if index > 0 {
                out.extend(zone.0.to_offset_info(instant).abbreviation().bytes());
            }
            // Only `%y` can fail, outside the years that it could be read back as.
            if piece.contains('y') && !(1969..=2068).contains(&local.year()) {
                let year = local.year().rem_euclid(100);
                let plain = |part: &str| {
                    (part.replace("%y", &format!("{year:02}"))).replace("%-y", &year.to_string())
                };
                let piece: Vec<_> = piece.split("%%").map(plain).collect();
                let _ = parts.format(piece.join("%%"), &mut *out);
            } else {
                let _ = parts.format(piece, &mut *out);
            }
        }
    }
}
