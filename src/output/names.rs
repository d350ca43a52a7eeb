//! Decides, once for each named file, how its records reach it.
//!
//! While names come a few at a time, each chunk or range appends a piece to each file. With
//! thousands at once the pieces would be tiny, so from then on new names are *deferred*: their
//! bytes go through a shuffle keyed by name and order, and each file is written at the end, whole.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use super::files::Target;
use crate::cancel::lock;
use crate::codec::Codec;
use crate::engine::Context;
use crate::error::{Error, Result, excerpt};
use crate::key::Decoder;
use crate::shuffle::{Rules, RunSet};
use crate::store::SUCCESS;

/// A chunk or range that writes to more names than this starts the deferring.
pub(super) const FEW: usize = 32;
/// What remembering a name takes beside its two copies.
const NAME_OVERHEAD: usize = 160;

pub(super) type ByName<T> = HashMap<Vec<u8>, T, rapidhash::fast::RandomState>;

pub(crate) struct Names {
    /// The names written directly, while more may be added.
    open: Mutex<ByName<Arc<Target>>>,
    /// The memory that those take.
    remembered: AtomicUsize,
    /// The same names, once no more may be.
    closed: OnceLock<ByName<Arc<Target>>>,
    /// Key: name, codec, stage, ticket and sequence number. Value: some bytes of the file.
    pub(crate) deferred: Arc<RunSet>,
    /// The codecs of deferred names, which keys refer to by position.
    codecs: Mutex<Vec<Codec>>,
}

impl Names {
    /// What remembering the direct names may take. Names past that are deferred too.
    pub(crate) const MEMORY: usize = 1 << 20;

    pub(crate) fn new(context: &Context) -> Self {
        Self {
            open: Mutex::default(),
            remembered: 0.into(),
            closed: OnceLock::new(),
            deferred: RunSet::new(context, Rules::default()),
            codecs: Mutex::default(),
        }
    }

    pub(crate) fn has_deferred(&self) -> bool {
        self.closed.get().is_some()
    }

    /// The file, if it is written directly. `is_crowded` says that the caller has many names.
    pub(super) fn direct(
        &self,
        name: &[u8],
        codec: Codec,
        is_crowded: bool,
    ) -> Result<Option<Arc<Target>>> {
        let target = match self.closed.get() {
            Some(closed) => closed.get(name).cloned(),
            None => {
                let mut open = lock(&self.open);
                let is_new = !open.contains_key(name);
                let cost = usize::from(is_new) * (2 * name.len() + NAME_OVERHEAD);
                let is_full = self.remembered.fetch_add(cost, Relaxed) + cost > Self::MEMORY;
                if is_new && (is_crowded || is_full || self.has_deferred()) {
                    self.closed
                        .get_or_init(|| std::mem::take(&mut open))
                        .get(name)
                        .cloned()
                } else {
                    check_name(name)?;
                    let new = || {
                        Arc::new(Target {
                            name: name.into(),
                            codec,
                        })
                    };
                    Some(Arc::clone(open.entry(name.into()).or_insert_with(new)))
                }
            }
        };
        match target {
            Some(target) if target.codec != codec => Err(two_codecs(name)),
            target => Ok(target),
        }
    }

    pub(super) fn codec_number(&self, codec: Codec) -> u8 {
        let mut codecs = lock(&self.codecs);
        let known = codecs.iter().position(|&known| known == codec);
        known.unwrap_or_else(|| {
            codecs.push(codec);
            codecs.len() - 1
        }) as u8
    }

    /// The file that a deferred key belongs to, and the length of the part of the key that says so.
    pub(super) fn deferred_target(&self, key: &[u8]) -> Result<(Arc<Target>, usize)> {
        let mut scratch = vec![0; key.len()];
        let mut from = Decoder::new(key, &mut scratch);
        let name = from.bytes().to_vec();
        let codec = lock(&self.codecs)[usize::from(from.byte())];
        check_name(&name)?;
        Ok((
            Arc::new(Target { name, codec }),
            key.len() - from.remaining().len(),
        ))
    }
}

pub(super) fn two_codecs(name: &[u8]) -> Error {
    Error::usage(format!(
        "the output '{}' was written with two codecs",
        excerpt(name)
    ))
}

/// Refuses a name that would lead out of the folder, or onto one of the job's own files.
pub(super) fn check_name(name: &[u8]) -> Result<()> {
    let is_odd = |part: &[u8]| matches!(part, b"" | b"." | b"..") || part.contains(&0);
    if name.split(|&byte| byte == b'/').any(is_odd) || name == SUCCESS.as_bytes() {
        return Err(Error::task(format!(
            "'{}' cannot name a file in the output folder",
            excerpt(name)
        ))
        .with_hint("a name is a relative path with no empty, '.' or '..' part"));
    }
    Ok(())
}
