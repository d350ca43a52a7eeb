//! Puts a job's final lines into its output.

use crate::{Error, ErrorKind, Output, Result, excerpt};

use super::cut::{Cut, Separator};
use super::lines::lines;
use super::shuffle::LineFormat;

pub(crate) enum Placement {
    /// As they are.
    Lines,
    /// Cut into key and value and joined again, as Hadoop does.
    Rejoined(Cut, LineFormat),
    /// In the file that each line's first field names.
    Named,
    Nowhere,
}

impl Placement {
    /// Stores a key and a value that need no cutting. Only a Streaming job has such.
    pub(crate) fn put_pair(&self, pair: (&[u8], &[u8]), out: &mut Output) -> Result<()> {
        match self {
            Self::Rejoined(_, format) => format.write(pair, out),
            Self::Lines | Self::Named => LineFormat::with("\t").write(pair, out),
            Self::Nowhere => Ok(()),
        }
    }

    /// Stores a block of lines that end with `terminator`.
    pub(crate) fn put(&self, block: &[u8], terminator: u8, out: &mut Output) -> Result<()> {
        match self {
            Self::Lines => out.main().write_records(block),
            Self::Rejoined(cut, format) => {
                lines(block, terminator).try_for_each(|line| format.write(cut.apply(line), out))
            }
            Self::Named => {
                let cut = Cut::dropping(Separator::tab(), 1);
                lines(block, terminator).try_for_each(|line| match cut.apply(line) {
                    ([], _) => Err(nameless(line)),
                    (name, rest) => out.named(name)?.write(rest),
                })
            }
            Self::Nowhere => Ok(()),
        }
    }
}

fn nameless(line: &[u8]) -> Error {
    let message = format!("the output line '{}' names no file", excerpt(line));
    Error::new(ErrorKind::BadRecord, message)
        .with_hint("with --named, a line is a name, a tab and the record")
}
