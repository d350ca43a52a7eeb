//! Writing: what surrounds the pieces of a file, and the encoder that makes them.

use std::{fmt, io};

use super::choice::{Codec, Kind};
use super::{KIB, MIB, bzip2, deflate, hadoop, lz4, lzop, xz, zstd};

/// Large enough that starting afresh costs little ratio, small enough to keep every core busy.
pub(super) const PIECE_SIZE: usize = MIB;

/// One format's compressor.
pub(super) trait Encode: Send {
    /// Appends `raw` to `out`, in a form that needs no other piece.
    fn encode(&mut self, raw: &[u8], out: &mut Vec<u8>) -> io::Result<()>;
}

impl Codec {
    /// The bytes before a file's first piece.
    pub fn header(self) -> &'static [u8] {
        match self.kind {
            Kind::Lzop => &lzop::HEADER,
            _ => b"",
        }
    }

    /// The bytes after a file's last piece.
    pub fn trailer(self) -> &'static [u8] {
        match self.kind {
            Kind::Lzop => &lzop::END,
            _ => b"",
        }
    }

    /// How many raw bytes to gather for a piece. Other lengths work too.
    pub fn piece_size(self) -> usize {
        match self.kind {
            Kind::Bzip2 => bzip2::piece_size(self.level),
            _ => PIECE_SIZE,
        }
    }

    /// The most memory that one [`Encoder`] keeps resident, its input and output aside.
    pub fn encoder_memory(self) -> usize {
        match self.kind {
            Kind::None => 0,
            Kind::Zstd => zstd::encoder_memory(self.level),
            Kind::Bzip2 => bzip2::encoder_memory(self.level),
            Kind::Xz => xz::encoder_memory(self.level),
            Kind::Lz4 | Kind::Gzip | Kind::Zlib => 640 * KIB,
            Kind::Lzop | Kind::Hadoop(_) => MIB,
        }
    }
}

/// Compresses pieces of files, reusing its tables from one to the next.
pub struct Encoder {
    codec: Codec,
    format: Box<dyn Encode>,
}

impl Encoder {
    /// An encoder for any number of pieces, of any number of files.
    pub fn new(codec: Codec) -> io::Result<Self> {
        let level = codec.level;
        let format: Box<dyn Encode> = match codec.kind {
            Kind::None => Box::new(Verbatim),
            Kind::Zstd => Box::new(zstd::Encoder::new(level)?),
            Kind::Lz4 => Box::new(lz4::Encoder::new()),
            Kind::Gzip => Box::new(deflate::Encoder::new(sirocco::Format::Gzip, level)),
            Kind::Zlib => Box::new(deflate::Encoder::new(sirocco::Format::Zlib, level)),
            Kind::Bzip2 => Box::new(bzip2::Encoder { level }),
            Kind::Xz => Box::new(xz::Encoder { level }),
            Kind::Lzop => Box::new(lzop::Encoder::new(level)),
            Kind::Hadoop(algorithm) => Box::new(hadoop::Encoder::new(algorithm, level)),
        };
        Ok(Self { codec, format })
    }

    /// Appends `raw` to `out` as one piece. A file needs at least one, which may be empty.
    pub fn encode(&mut self, raw: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        self.format.encode(raw, out)
    }
}

impl fmt::Debug for Encoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Encoder({})", self.codec)
    }
}

struct Verbatim;

impl Encode for Verbatim {
    fn encode(&mut self, raw: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        out.extend_from_slice(raw);
        Ok(())
    }
}
