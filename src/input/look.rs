//! A look at the start of an input's files, for a verb that must know them to make its job.

use std::sync::Arc;

use super::stream::Stream;
use super::unpack::{Content, Unpacker};
use super::{Input, InputFile, Listing, Reading, Written};
use crate::engine::{Context, Engine};
use crate::error::Result;
use crate::stats::Tally;

impl Input {
    /// Shows `see` each file, its head as a [`Format`](super::Format) would get it, and whether that
    /// is all of it, until `see` returns false. `written` is what the job will write. A container
    /// has a [schema](InputFile::schema) in place of a head.
    ///
    /// What is read of a pipe is kept, for the next look and for a job on this input or any clone
    /// of it. Of an archive on a pipe, only the first member is shown.
    pub(crate) fn look(
        &self,
        engine: &Engine,
        mut written: Vec<Written>,
        mut see: impl FnMut(&InputFile, &[u8], bool) -> Result<bool>,
    ) -> Result<()> {
        let input = Self {
            is_look: true,
            format: None,
            // The job reports the damage.
            on_damage: (self.on_damage.as_ref()).map(|_| Arc::new(|_: &_| ()) as _),
            ..self.clone()
        };
        written.extend(engine.cache.folder.clone().map(Written::Private));
        let listing = Listing::of(&[&input], &written, engine)?;
        let mut reading = Reading::new(&Context::new(engine, true), 0, 0, 0);
        reading.decoder_memory = listing.decoder_memory().max(engine.memory_limit() / 2);
        reading.decoder_share = 2;
        reading.tally = Arc::new(Tally::new(None, false));
        for file in listing.iter() {
            let mut unpacker = Unpacker::new(&file, &file.open_shared(&reading)?);
            while let Some(content) = unpacker.next(&reading)? {
                let wants_more = match content {
                    Content::Text(text) => {
                        let mut stream = Stream::open(text)?;
                        let file_or_member = Arc::clone(stream.file());
                        let (head, is_whole) = stream.head()?;
                        see(&file_or_member, head, is_whole)?
                    }
                    // Its schema says more than its rows would, which take long to decode.
                    Content::Rows(pieces) => see(pieces.file(), b"", false)?,
                };
                if !wants_more {
                    return Ok(());
                } else if file.len.is_none() {
                    break;
                }
            }
        }
        Ok(())
    }
}
