//! The list of formats.

use std::fmt;
use std::str::FromStr;

use super::format::{Format, Likeness};
use super::sample::Sample;
use super::scan::Line;
use crate::{Error, Result, excerpt};

pub mod access;
pub mod alb;
pub mod binary;
pub mod container;
pub mod csv;
pub mod document;
pub mod envoy;
pub mod haproxy;
pub mod json;
pub mod log;
pub mod log_format;
pub mod logfmt;
pub mod s3;
pub mod syslog;
pub mod template;
pub mod w3c;

/// Makes [`RecordFormat`], and passes its calls on to the formats.
macro_rules! formats {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $format:ty;)*) => {
        /// How a file's records are written.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum RecordFormat {
            $($(#[$doc])* $variant,)*
        }

        impl RecordFormat {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            pub(crate) fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub(super) fn is_declared(self, sample: &Sample<'_>) -> bool {
                match self { $(Self::$variant => <$format>::is_declared(sample),)* }
            }

            pub(super) fn has_header(self, sample: &Sample<'_>) -> bool {
                match self { $(Self::$variant => <$format>::has_header(sample),)* }
            }

            pub(super) fn likeness(self, line: Line<'_>, sample: &Sample<'_>) -> Likeness {
                match self { $(Self::$variant => <$format>::likeness(line, sample),)* }
            }

            pub(super) fn advice(self, sample: &Sample<'_>) -> Option<String> {
                match self { $(Self::$variant => <$format>::advice(sample),)* }
            }

            pub(super) fn open(self, sample: &Sample<'_>) -> Result<Box<dyn Format>> {
                Ok(match self { $(Self::$variant => Box::new(<$format>::open(sample)?),)* })
            }
        }
    };
}

// A format stands above any that would also take its lines.
formats! {
    /// Docker's `json-file` log of a container.
    Docker = "docker", container::Docker;
    /// JSON objects: one to a line, pretty-printed, or the items of an array.
    Json = "json", json::Json;
    /// Kubernetes' log of a container.
    Cri = "cri", container::Cri;
    /// The access log of an AWS Application or Classic Load Balancer.
    Alb = "alb", alb::Alb;
    /// Envoy's or Istio's access log.
    Envoy = "envoy", envoy::Envoy;
    /// Amazon S3's server access log.
    S3 = "s3", s3::S3;
    /// HAProxy's log.
    Haproxy = "haproxy", haproxy::Haproxy;
    /// `STAMP HOST PROGRAM[PID]: MESSAGE`
    Syslog = "syslog", syslog::Syslog;
    /// A web server's common or combined log.
    Access = "access", access::Access;
    /// `key=value` pairs.
    Logfmt = "logfmt", logfmt::Logfmt;
    /// Records that start with a stamp and may run over several lines.
    Log = "log", log::Log;
    /// Cells between `,` `;` tab or `|`, perhaps quoted.
    Csv = "csv", csv::Csv;
    /// Cells between tabs, with no quoting.
    Tsv = "tsv", csv::Tsv;
    /// Rows under a `#Fields` line, as IIS, CloudFront and Zeek write them.
    W3c = "w3c", w3c::W3c;
    /// Lines as [`Options::log_format`](super::Options::log_format) lays them out.
    Custom = "custom", log_format::Custom;
    /// The columns of a Parquet file.
    Parquet = "parquet", binary::Binary;
    /// The `key` and `value` of a Hadoop SequenceFile.
    Sequence = "sequence", binary::Binary;
}

impl RecordFormat {
    /// Every format's name, for messages.
    pub(crate) fn choices() -> String {
        let mut names: Vec<_> = Self::ALL.iter().map(|it| it.name()).collect();
        names.sort_unstable();
        names.join(", ")
    }
}

impl FromStr for RecordFormat {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_it = |it: &&Self| it.name().eq_ignore_ascii_case(text);
        Self::ALL.iter().find(is_it).copied().ok_or_else(|| {
            let (text, choices) = (excerpt(text.as_bytes()), Self::choices());
            Error::usage(format!(
                "unknown format '{text}': the formats are {choices}"
            ))
        })
    }
}

impl fmt::Display for RecordFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
