//! The formats that give fields their names.

use std::fmt;
use std::str::FromStr;

use super::scan::{access, log, syslog};
use super::spec::Kind;
use crate::{Error, Result, excerpt};

/// How a file's records are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RecordFormat {
    /// A web server's common or combined log.
    Access,
    /// One JSON object a line.
    Json,
    /// `key=value` pairs.
    Logfmt,
    /// Cells between `,` `;` tab or `|`, perhaps quoted.
    Csv,
    /// Cells between tabs, with no quoting.
    Tsv,
    /// `STAMP HOST PROGRAM[PID]: MESSAGE`
    Syslog,
    /// Records that start with a stamp and may run over several lines.
    Log,
}

const FORMATS: [(&str, RecordFormat); 7] = [
    ("access", RecordFormat::Access),
    ("json", RecordFormat::Json),
    ("logfmt", RecordFormat::Logfmt),
    ("csv", RecordFormat::Csv),
    ("tsv", RecordFormat::Tsv),
    ("syslog", RecordFormat::Syslog),
    ("log", RecordFormat::Log),
];

impl RecordFormat {
    /// Every format's name, for messages.
    pub(super) fn choices() -> String {
        FORMATS.map(|(name, _)| name).join(", ")
    }

    /// The names of the fields, where the format fixes them. A name's slot is its index.
    pub(super) fn names(self) -> Option<&'static [&'static str]> {
        match self {
            Self::Access => Some(access::NAMES),
            Self::Syslog => Some(syslog::NAMES),
            Self::Log => Some(log::NAMES),
            Self::Json | Self::Logfmt | Self::Csv | Self::Tsv => None,
        }
    }

    /// The type that the format gives the field `name`.
    pub(super) fn kind_of(self, name: &str) -> Kind {
        match (self, name) {
            (Self::Access | Self::Syslog | Self::Log, "time") => Kind::Time,
            (Self::Access, "status" | "bytes") | (Self::Syslog, "pid") => Kind::Number,
            (Self::Json, _) => Kind::AsMarked,
            _ => Kind::Text,
        }
    }
}

impl FromStr for RecordFormat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = FORMATS.iter().find(|it| it.0.eq_ignore_ascii_case(text));
        found.map(|it| it.1).ok_or_else(|| {
            let (text, choices) = (excerpt(text.as_bytes()), Self::choices());
            Error::usage(format!(
                "unknown format '{text}': the formats are {choices}"
            ))
        })
    }
}

impl fmt::Display for RecordFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let found = FORMATS.iter().find(|it| it.1 == *self);
        f.write_str(found.map_or("", |it| it.0))
    }
}
