//! Writes SequenceFiles as Hadoop does.

use kway::codec::{Codec, Encoder};

pub const MARKER: &[u8; 16] = b"\x01a file's marker";

pub const CODECS: [(&str, Codec); 8] = [
    ("org.apache.hadoop.io.compress.DefaultCodec", Codec::DEFLATE),
    ("org.apache.hadoop.io.compress.GzipCodec", Codec::GZIP),
    ("org.apache.hadoop.io.compress.ZStandardCodec", Codec::ZSTD),
    (
        "org.apache.hadoop.io.compress.SnappyCodec",
        Codec::HADOOP_SNAPPY,
    ),
    ("org.apache.hadoop.io.compress.Lz4Codec", Codec::HADOOP_LZ4),
    ("com.hadoop.compression.lzo.LzoCodec", Codec::HADOOP_LZO),
    ("com.hadoop.compression.lzo.LzopCodec", Codec::LZO),
    ("org.apache.hadoop.io.compress.BZip2Codec", Codec::BZIP2),
];

/// A key and a value, as they are stored.
pub type Pair = [Vec<u8>; 2];

#[derive(Clone, Copy)]
pub struct Writer {
    /// Of the keys and the values, in `org.apache.hadoop.io`.
    pub classes: [&'static str; 2],
    pub codec: Option<(&'static str, Codec)>,
    pub has_blocks: bool,
    /// How many records there are between two sync marks.
    pub synced: usize,
}

impl Writer {
    pub const TEXTS: Self = Self {
        classes: ["Text", "Text"],
        codec: None,
        has_blocks: false,
        synced: 1000,
    };

    pub fn write(&self, pairs: &[Pair]) -> Vec<u8> {
        let mut file = b"SEQ\x06".to_vec();
        for class in self.classes {
            file.extend(text(format!("org.apache.hadoop.io.{class}")));
        }
        file.extend([self.codec.is_some(), self.has_blocks].map(u8::from));
        file.extend(self.codec.iter().flat_map(|(class, _)| text(class)));
        file.extend([&[0, 0, 0, 1], &*text("made by"), &text("a test"), MARKER].concat());
        let codec = self.codec.map_or(Codec::NONE, |(_, codec)| codec);
        let mut encoder = Encoder::new(codec).unwrap();
        let mut compress = |raw: &[u8]| {
            let mut stream = codec.header().to_vec();
            encoder.encode(raw, &mut stream).unwrap();
            [&stream, codec.trailer()].concat()
        };
        for (index, pairs) in pairs.chunks(self.synced).enumerate() {
            if index > 0 || self.has_blocks {
                file.extend([0xff; 4].iter().chain(MARKER));
            }
            if self.has_blocks {
                file.extend(vint(pairs.len() as i64));
                for side in 0..2 {
                    let lengths = pairs.iter().flat_map(|it| vint(it[side].len() as i64));
                    let contents: Vec<_> = pairs.iter().map(|it| &*it[side]).collect();
                    for part in [lengths.collect(), contents.concat()] {
                        file.extend(text(compress(&part)));
                    }
                }
                continue;
            }
            for [key, value] in pairs {
                let value = compress(value);
                let lengths = [key.len() + value.len(), key.len()];
                file.extend(lengths.map(|len| (len as u32).to_be_bytes()).as_flattened());
                file.extend_from_slice(key);
                file.extend_from_slice(&value);
            }
        }
        file
    }
}

pub fn vint(number: i64) -> Vec<u8> {
    let (magnitude, first) = match number {
        -112..=127 => return vec![number as u8],
        128.. => (number, -112),
        _ => (!number, -120),
    };
    let digits = &magnitude.to_be_bytes()[magnitude.leading_zeros() as usize / 8..];
    [&[(first - digits.len() as i8) as u8], digits].concat()
}

pub fn text(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&vint(bytes.as_ref().len() as i64), bytes.as_ref()].concat()
}
