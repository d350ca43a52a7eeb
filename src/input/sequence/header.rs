//! What a SequenceFile says of itself.
//!
//! ```text
//! "SEQ"  version: u8  key class  value class  compressed: u8  in blocks: u8
//! [codec class]  count: u32  (name  text)*  marker: 16 bytes
//! ```
//!
//! Names are a vint and so many bytes. Version 5 brought the codec, and 6 the names and texts.

use std::io::{self, ErrorKind};

use super::stored::Stored;
use super::writable::{Writable, array, length};
use crate::codec::{Codec, Compression};
use crate::error::excerpt;
use crate::input::container::damaged;

/// Java's limit on the name of a class.
const LONGEST_CLASS: usize = 65_535;

#[derive(Clone, Copy)]
pub(super) struct Header {
    pub(super) key: Writable,
    pub(super) value: Writable,
    pub(super) compression: Option<Compression>,
    pub(super) has_blocks: bool,
    /// A sync mark, as it stands between records.
    pub(super) sync: [u8; 20],
    pub(super) len: u64,
}

impl Header {
    pub(super) fn read(mut stored: Stored) -> io::Result<Self> {
        Self::parse(&mut stored).map_err(|cause| stored.locate(cause, "header", 0))
    }

    fn parse(stored: &mut Stored) -> io::Result<Self> {
        let [.., version] = array::<4>(stored)?;
        let (key, value) = (class(stored)?, class(stored)?);
        let (is_compressed, has_blocks) = match array(stored)? {
            [0, 0] => (false, false),
            [1, blocks @ (0 | 1)] => (true, blocks == 1),
            _ => return Err(damaged("its kind of compression is unknown")),
        };
        let codec = match is_compressed {
            true if version >= 5 => Some(class(stored)?),
            true => Some("DefaultCodec".into()),
            false => None,
        };
        if version >= 6 {
            for _ in 0..2 * u64::from(u32::from_be_bytes(array(stored)?)) {
                let len = length(stored)?;
                stored.skip(len)?;
            }
        }
        let mut sync = [0xff; 20];
        sync[4..].copy_from_slice(&array::<16>(stored)?);
        Ok(Self {
            key: writable("keys", &key)?,
            value: writable("values", &value)?,
            compression: codec.as_deref().map(compression).transpose()?,
            has_blocks,
            sync,
            len: stored.offset(),
        })
    }
}

fn class(stored: &mut Stored) -> io::Result<Vec<u8>> {
    let len = length(stored)?;
    if len > LONGEST_CLASS {
        return Err(damaged("the name of a class is too long"));
    }
    let mut name = vec![0; len];
    io::Read::read_exact(stored, &mut name).map(|()| name)
}

fn writable(role: &str, class: &[u8]) -> io::Result<Writable> {
    Writable::of_class(class).ok_or_else(|| {
        let (class, known) = (excerpt(class), Writable::ALL.map(Writable::name).join(", "));
        let message = format!("its {role} are {class}; kway reads SequenceFiles of {known}");
        io::Error::new(ErrorKind::Unsupported, message)
    })
}

fn compression(class: &[u8]) -> io::Result<Compression> {
    let codec = Codec::of_hadoop_class(class).ok_or_else(|| {
        let message = format!("it is compressed by {}, which kway lacks", excerpt(class));
        io::Error::new(ErrorKind::Unsupported, message)
    })?;
    Ok(codec.compression())
}
