//! Reading: tells a file's compression from its first bytes and its name.

use std::fmt;
use std::io::{self, Read};
use std::path::Path;

use super::choice::{Codec, Kind};
use super::decoder::{Decode, Reader};
use super::hadoop::Algorithm;
use super::source::Source;
use super::{bzip2, deflate, hadoop, lz4, lzop, xz, zstd};

/// The format of a compressed input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Compression(pub(super) Kind);

/// `?` stands for bzip2's level, a digit. Its first three bytes alone could be text, so the magic
/// number of its first block, or of its end, is included.
const MAGIC_NUMBERS: [(Kind, &[u8]); 8] = [
    (Kind::Gzip, deflate::GZIP_MAGIC),
    (Kind::Zstd, zstd::MAGIC),
    (Kind::Lz4, &lz4::MAGIC),
    (Kind::Lz4, &lz4::LEGACY_MAGIC),
    (Kind::Bzip2, b"BZh?\x31\x41\x59\x26\x53\x59"),
    (Kind::Bzip2, b"BZh?\x17\x72\x45\x38\x50\x90"),
    (Kind::Xz, b"\xfd7zXZ\0"),
    (Kind::Lzop, lzop::MAGIC),
];

impl Compression {
    /// The compression of the file at `path`, or `None` for plain data. `head` is the file's
    /// first 4 KiB, or all of a shorter file.
    ///
    /// A magic number decides. Without one, the suffixes `.deflate`, `.snappy`, `.lz4` and
    /// `.lzo_deflate` mean Hadoop's formats. A magic number that is cut short or has one wrong
    /// byte still counts where the suffix agrees, so that the file fails as damaged. A file of no
    /// bytes is plain whatever its name.
    pub fn detect(head: &[u8], path: &Path) -> Option<Self> {
        if head.is_empty() {
            return None;
        }
        let named = Codec::from_suffix(path.as_os_str().as_encoded_bytes()).map(|codec| codec.kind);
        if lz4::is_skippable(head) {
            // Both zstd and LZ4 have these. One longer than the head leaves only the name to go by.
            let frame = lz4::after_skippable(head);
            let is_lz4 = frame.starts_with(&lz4::MAGIC)
                || (named == Some(Kind::Lz4) && !frame.starts_with(zstd::MAGIC));
            return Some(Self(if is_lz4 { Kind::Lz4 } else { Kind::Zstd }));
        }
        let by_magic = MAGIC_NUMBERS.into_iter().find(|&(kind, magic)| {
            let is_named = named == Some(kind);
            match (wrong_bytes(head, magic), head.len() >= magic.len()) {
                (0, true) => true,
                (0, false) => is_named || (head.len() > 1 && !head.is_ascii()),
                (1, true) => is_named,
                _ => false,
            }
        });
        match (by_magic, named) {
            (Some((kind, _)), _) | (_, Some(kind @ (Kind::Zlib | Kind::Hadoop(_)))) => {
                Some(Self(kind))
            }
            (_, Some(Kind::Lz4)) => Some(Self(Kind::Hadoop(Algorithm::Lz4))),
            _ => None,
        }
    }

    /// The memory that a decoder keeps resident for the member that starts with `head`. It is
    /// enough for every member of a file that [`Encoder`](super::Encoder) wrote; in other files a
    /// later member may need more.
    pub fn decoder_memory(self, head: &[u8]) -> usize {
        match self.0 {
            Kind::None => 0,
            Kind::Gzip | Kind::Zlib => deflate::DECODER_MEMORY,
            Kind::Zstd => zstd::decoder_memory(lz4::after_skippable(head)),
            Kind::Lz4 => lz4::decoder_memory(lz4::after_skippable(head)),
            Kind::Bzip2 => bzip2::DECODER_MEMORY,
            Kind::Xz => xz::decoder_memory(head),
            Kind::Lzop => lzop::DECODER_MEMORY,
            Kind::Hadoop(_) => hadoop::decoder_memory(head),
        }
    }

    /// The decoded bytes of `source`, which starts at the file's first byte and needs no buffer.
    ///
    /// A read fails with [`InvalidData`](io::ErrorKind::InvalidData) if the data is cut, damaged
    /// or followed by other bytes, and with [`OutOfMemory`](io::ErrorKind::OutOfMemory) at a
    /// member that needs more than `memory_limit`. Errors of `source` pass through.
    pub fn decoder(
        self,
        source: Box<dyn Read + Send>,
        memory_limit: usize,
    ) -> io::Result<Box<dyn Read + Send>> {
        let format: Box<dyn Decode> = match self.0 {
            Kind::None => return Ok(source),
            Kind::Gzip => Box::new(deflate::Decoder::new(sirocco::Format::Gzip)),
            Kind::Zlib => Box::new(deflate::Decoder::new(sirocco::Format::Zlib)),
            Kind::Zstd => Box::new(zstd::Decoder::new()?),
            Kind::Lz4 => Box::<lz4::Decoder>::default(),
            Kind::Bzip2 => Box::<bzip2::Decoder>::default(),
            Kind::Xz => Box::new(xz::Decoder::new(memory_limit)?),
            Kind::Lzop => Box::<lzop::Decoder>::default(),
            Kind::Hadoop(algorithm) => Box::new(hadoop::Decoder::new(algorithm)),
        };
        let source = Source::new(source, self.0.name(), memory_limit);
        Ok(Box::new(Reader::new(source, format)))
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name())
    }
}

fn wrong_bytes(head: &[u8], magic: &[u8]) -> usize {
    let is_wrong = |&(&found, &wanted): &(&u8, &u8)| match wanted {
        b'?' => !found.is_ascii_digit(),
        _ => found != wanted,
    };
    head.iter().zip(magic).filter(is_wrong).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detect(head: &[u8], name: &str) -> String {
        Compression::detect(head, name.as_ref()).map_or("plain".into(), |found| found.to_string())
    }

    #[test]
    fn text_is_text_whatever_it_resembles() {
        for text in ["", "BZh", "BZh9 is a name\n", "(", "P*M", "x\u{9c}"] {
            assert_eq!(detect(text.as_bytes(), "notes"), "plain", "{text:?}");
        }
        assert_eq!(detect(b"already unpacked\n", "log.gz"), "plain");
        assert_eq!(detect(b"", "part.snappy"), "plain");
    }

    #[test]
    fn a_magic_number_beats_the_suffix() {
        assert_eq!(detect(b"\x1f\x8b\x08\0", "a.snappy"), "gzip");
        assert_eq!(detect(b"\x04\x22\x4d\x18", "a.lz4"), "lz4");
        assert_eq!(detect(b"\0\0\0\x05", "a.LZ4"), "hadoop-lz4");
    }

    #[test]
    fn a_broken_magic_number_is_not_taken_for_text() {
        assert_eq!(detect(b"BZh", "a.bz2"), "bzip2");
        assert_eq!(detect(b"\x1f\x8b", "-"), "gzip");
        assert_eq!(detect(b"\x1f\x8c\x08\0", "a.gz"), "gzip");
    }

    #[test]
    fn the_frame_after_skippable_ones_decides() {
        let skippable = b"\x5a\x2a\x4d\x18\x02\0\0\0hi".as_slice();
        assert_eq!(detect(&[skippable, &lz4::MAGIC].concat(), "-"), "lz4");
        assert_eq!(detect(&[skippable, zstd::MAGIC].concat(), "a.lz4"), "zstd");
        assert_eq!(detect(&skippable[..9], "a.lz4"), "lz4");
    }
}
