//! The choice of an output codec: names, suffixes and levels.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use super::hadoop::Algorithm;
use crate::error::{Error, Result, excerpt};

/// A file format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum CodecKind {
    #[default]
    None,
    Zstd,
    Lz4,
    Gzip,
    Bzip2,
    Xz,
    Lzop,
    Zlib,
    /// Deflate with no header or checksum, as in a zip archive. No `Codec` of a user's has it.
    BareDeflate,
    Hadoop(Algorithm),
}

impl CodecKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Zstd => "zstd",
            Self::Lz4 => "lz4",
            Self::Gzip => "gzip",
            Self::Bzip2 => "bzip2",
            Self::Xz => "xz",
            Self::Lzop => "lzo",
            Self::Zlib | Self::BareDeflate => "deflate",
            Self::Hadoop(Algorithm::Lz4) => "hadoop-lz4",
            Self::Hadoop(Algorithm::Snappy) => "hadoop-snappy",
            Self::Hadoop(Algorithm::Lzo) => "hadoop-lzo",
        }
    }

    fn levels(self) -> Option<RangeInclusive<i32>> {
        match self {
            Self::Zstd => Some(-100..=22),
            Self::Gzip | Self::Zlib | Self::BareDeflate | Self::Xz => Some(0..=9),
            Self::Bzip2 | Self::Lzop | Self::Hadoop(Algorithm::Lzo) => Some(1..=9),
            Self::Lz4 | Self::Hadoop(_) => Some(1..=1),
            Self::None => None,
        }
    }
}

/// How to compress a file: a format and a level. It parses from `CODEC[:LEVEL]`.
///
/// ```
/// use kway::codec::Codec;
///
/// assert_eq!("gzip:9".parse::<Codec>()?, Codec::GZIP.with_level(9)?);
/// assert_eq!(Codec::from_suffix(b"access.log.GZ"), Some(Codec::GZIP));
/// # Ok::<(), kway::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Codec {
    pub(super) kind: CodecKind,
    pub(super) level: i32,
}

// The default levels favour speed. On an access log, zstd 1 is a third faster than 3 for 4% more
// bytes, gzip 3 is 1.7 times as fast as 6 for 11% more, and xz 1 five times as fast as 6 for 23%.
impl Codec {
    /// No compression.
    pub const NONE: Self = Self::new(CodecKind::None, 0);
    /// Zstandard frames with checksums, `.zst`. Levels -100 to 22.
    pub const ZSTD: Self = Self::new(CodecKind::Zstd, 1);
    /// LZ4 frames with checksums, `.lz4`, as the `lz4` command writes them.
    pub const LZ4: Self = Self::new(CodecKind::Lz4, 1);
    /// gzip, `.gz`. Levels 0 to 9.
    pub const GZIP: Self = Self::new(CodecKind::Gzip, 3);
    /// bzip2, `.bz2`. Levels 1 to 9.
    pub const BZIP2: Self = Self::new(CodecKind::Bzip2, 9);
    /// xz, `.xz`, with a dictionary of at most 1 MiB. Levels 0 to 9.
    pub const XZ: Self = Self::new(CodecKind::Xz, 1);
    /// LZO in lzop's container, `.lzo`. Levels 1 to 6 are one fast setting, 7 to 9 one thorough.
    pub const LZO: Self = Self::new(CodecKind::Lzop, 3);
    /// zlib, `.deflate`: Hadoop's `DefaultCodec`. Levels 0 to 9.
    pub const DEFLATE: Self = Self::new(CodecKind::Zlib, 3);
    /// LZ4 in Hadoop's framing, `.lz4`, which the `lz4` command cannot read.
    pub const HADOOP_LZ4: Self = Self::new(CodecKind::Hadoop(Algorithm::Lz4), 1);
    /// Snappy in Hadoop's framing, `.snappy`.
    pub const HADOOP_SNAPPY: Self = Self::new(CodecKind::Hadoop(Algorithm::Snappy), 1);
    /// LZO in Hadoop's framing, `.lzo_deflate`. Levels as for [`LZO`](Self::LZO).
    pub const HADOOP_LZO: Self = Self::new(CodecKind::Hadoop(Algorithm::Lzo), 3);

    /// `LZ4` comes before `HADOOP_LZ4`, so it wins their suffix.
    pub(super) const ALL: [Self; 11] = [
        Self::NONE,
        Self::ZSTD,
        Self::LZ4,
        Self::GZIP,
        Self::BZIP2,
        Self::XZ,
        Self::LZO,
        Self::DEFLATE,
        Self::HADOOP_LZ4,
        Self::HADOOP_SNAPPY,
        Self::HADOOP_LZO,
    ];

    const fn new(kind: CodecKind, level: i32) -> Self {
        Self { kind, level }
    }

    /// The same format at another level, if the format has that level.
    pub fn with_level(self, level: i32) -> Result<Self> {
        match self.kind.levels() {
            Some(levels) if levels.contains(&level) => Ok(Self { level, ..self }),
            _ => Err(self.bad_level(&level.to_string())),
        }
    }

    /// The level, if the format is zstd.
    #[cfg(feature = "parquet")]
    pub(crate) fn zstd_level(self) -> Option<i32> {
        (self.kind == CodecKind::Zstd).then_some(self.level)
    }

    fn bad_level(self, level: &str) -> Error {
        let accepted = match self.kind.levels().map(RangeInclusive::into_inner) {
            Some((least, most)) if least < most => format!("its levels are {least} to {most}"),
            _ => "it has no choice of level".to_owned(),
        };
        let (name, level) = (self.kind.name(), excerpt(level.as_bytes()));
        Error::usage(format!("codec {name} has no level '{level}': {accepted}"))
    }

    /// How the name of such a file ends, dot included. Empty for [`NONE`](Self::NONE).
    pub fn suffix(self) -> &'static str {
        match self.kind {
            CodecKind::None => "",
            CodecKind::Zstd => ".zst",
            CodecKind::Lz4 | CodecKind::Hadoop(Algorithm::Lz4) => ".lz4",
            CodecKind::Gzip => ".gz",
            CodecKind::Bzip2 => ".bz2",
            CodecKind::Xz => ".xz",
            CodecKind::Lzop => ".lzo",
            CodecKind::Zlib | CodecKind::BareDeflate => ".deflate",
            CodecKind::Hadoop(Algorithm::Snappy) => ".snappy",
            CodecKind::Hadoop(Algorithm::Lzo) => ".lzo_deflate",
        }
    }

    /// The codec that a file's name asks for, in any letter case. `.lz4` is the frame format.
    pub fn from_suffix(name: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|codec| {
            let suffix = codec.suffix().as_bytes();
            let end = &name[name.len().saturating_sub(suffix.len())..];
            !suffix.is_empty() && end.eq_ignore_ascii_case(suffix)
        })
    }
}

impl FromStr for Codec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, level) = match text.split_once(':') {
            Some((name, level)) => (name, Some(level)),
            None => (text, None),
        };
        let codec = Self::ALL
            .into_iter()
            .find(|codec| codec.kind.name().eq_ignore_ascii_case(name))
            // People also say `gz` and `zst`.
            .or_else(|| {
                let suffix = format!(".{name}");
                Self::from_suffix(suffix.as_bytes()).filter(|c| c.suffix().len() == suffix.len())
            })
            .ok_or_else(|| {
                let name = excerpt(name.as_bytes());
                let known = Self::ALL.map(|codec| codec.kind.name()).join(", ");
                Error::usage(format!("unknown codec '{name}': the codecs are {known}"))
            })?;
        match level {
            Some(level) => codec.with_level(level.parse().map_err(|_| codec.bad_level(level))?),
            None => Ok(codec),
        }
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind.name())?;
        if Self::ALL.contains(self) {
            return Ok(());
        }
        write!(f, ":{}", self.level)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_codec_parses_from_what_it_prints() {
        let others = ["zstd:-5", "xz:9"].map(|text| text.parse().unwrap());
        for codec in Codec::ALL.into_iter().chain(others) {
            assert_eq!(codec.to_string().parse::<Codec>().unwrap(), codec);
        }
        assert_eq!("GZ".parse::<Codec>().unwrap(), Codec::GZIP);
        assert_eq!(Codec::default(), Codec::NONE);
    }

    #[test]
    fn a_refusal_says_what_is_accepted() {
        let refusal = |text: &str| text.parse::<Codec>().unwrap_err().to_string();
        assert!(refusal("x.gz").starts_with("unknown codec 'x.gz': the codecs are none, zstd,"));
        assert_eq!(
            refusal("gzip:best"),
            "codec gzip has no level 'best': its levels are 0 to 9"
        );
        assert_eq!(
            refusal("lz4:9"),
            "codec lz4 has no level '9': it has no choice of level"
        );
    }

    #[test]
    fn only_the_last_suffix_counts() {
        assert_eq!(Codec::from_suffix(b"a.gz.LZ4"), Some(Codec::LZ4));
        assert_eq!(
            Codec::from_suffix(b"a.lzo_deflate"),
            Some(Codec::HADOOP_LZO)
        );
        assert_eq!(Codec::from_suffix(b"a.gz.txt"), None);
        assert_eq!(Codec::from_suffix(b"gz"), None);
    }
}
