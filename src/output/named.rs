//! The bytes that one thread is gathering for named files.

use std::sync::Arc;

use super::delivery::Delivery;
use super::files::Target;
use super::names::{ByName, FEW, Names};
use super::{OutputPlan, Part, Stage};
use crate::codec::Codec;
use crate::error::{Error, Result, excerpt};
use crate::key::Encoder;
use crate::memory::KIB;
use crate::shuffle::{Allowance, Collector};

/// The position that stands for whichever deferred name was used last.
const DEFERRED: usize = 0;
/// A deferred name's bytes enter the shuffle in records of at most this size.
const DEFERRED_PIECE: usize = 8 * KIB;
/// The longest name, with its folders.
const LONGEST_NAME: usize = 4 * KIB;
/// A thread forgets the names that it has used when it has this many.
const MOST_KNOWN: usize = 512;

/// How a task's name becomes a file's name.
#[derive(Clone, Copy)]
pub(super) enum Naming {
    /// With the part and the codec's suffix added, and the codec declared for it if none is given.
    Numbered(Option<Codec>),
    Exact(Codec),
}

pub(super) struct Named {
    names: Arc<Names>,
    plan: OutputPlan,
    /// Positions in `files`, by the name that the task used: numbered ones, then exact ones.
    positions: [ByName<usize>; 2],
    files: Vec<Gathered>,
    /// The files that have been used since all were last sent.
    active: Vec<usize>,
    /// The sum of the files' capacities.
    capacity: usize,
    full_name: Vec<u8>,
    deferred: Deferred,
}

struct Gathered {
    /// Absent at [`DEFERRED`].
    target: Option<Arc<Target>>,
    bytes: Vec<u8>,
    piece_size: usize,
    is_active: bool,
}

#[derive(Default)]
struct Deferred {
    name: Vec<u8>,
    codec: Option<(Codec, u8)>,
    is_reducing: bool,
    sequence: u64,
    collector: Option<Collector>,
}

impl Gathered {
    fn new(target: Option<Arc<Target>>, piece_size: usize) -> Self {
        Self {
            target,
            bytes: Vec::new(),
            piece_size,
            is_active: false,
        }
    }
}

impl Named {
    pub(super) fn new(names: &Arc<Names>, plan: OutputPlan) -> Self {
        Self {
            names: Arc::clone(names),
            plan,
            positions: Default::default(),
            files: vec![Gathered::new(None, DEFERRED_PIECE)],
            active: Vec::new(),
            capacity: 0,
            full_name: Vec::new(),
            deferred: Deferred::default(),
        }
    }

    /// The position at which to [`write`](Self::write) to `name`, until the next call.
    #[inline]
    pub(super) fn find(
        &mut self,
        name: &[u8],
        naming: Naming,
        part: Part,
        delivery: &mut Delivery,
    ) -> Result<usize> {
        let (positions, codec) = match naming {
            Naming::Numbered(codec) => (&self.positions[0], codec),
            Naming::Exact(codec) => (&self.positions[1], Some(codec)),
        };
        let has_codec = |file: &Gathered| {
            codec.is_none() || file.target.as_ref().map(|target| target.codec) == codec
        };
        let position = match positions.get(name) {
            Some(&position) if has_codec(&self.files[position]) => position,
            _ => self.find_new(name, naming, part, delivery)?,
        };
        if !std::mem::replace(&mut self.files[position].is_active, true) {
            self.active.push(position);
        }
        Ok(position)
    }

    #[inline(never)]
    fn find_new(
        &mut self,
        name: &[u8],
        naming: Naming,
        part: Part,
        delivery: &mut Delivery,
    ) -> Result<usize> {
        let codec = self.complete_name(name, naming, part, delivery)?;
        let Some(target) = self
            .names
            .direct(&self.full_name, codec, self.active.len() >= FEW)?
        else {
            if self.full_name != self.deferred.name {
                self.send(DEFERRED, delivery)?;
                std::mem::swap(&mut self.full_name, &mut self.deferred.name);
            }
            if self.deferred.codec.is_none_or(|(last, _)| last != codec) {
                self.deferred.codec = Some((codec, self.names.codec_number(codec)));
            }
            self.deferred.is_reducing = part.stage == Stage::Reduce;
            return Ok(DEFERRED);
        };
        if self.files.len() > MOST_KNOWN {
            self.forget(delivery)?;
        }
        self.files
            .push(Gathered::new(Some(target), codec.piece_size()));
        let position = self.files.len() - 1;
        self.positions[usize::from(matches!(naming, Naming::Exact(_)))]
            .insert(name.into(), position);
        Ok(position)
    }

    /// Puts the file's name in `full_name`, and returns its codec.
    fn complete_name(
        &mut self,
        name: &[u8],
        naming: Naming,
        part: Part,
        delivery: &Delivery,
    ) -> Result<Codec> {
        let destination = &delivery.sink.files.destination;
        let refusal = |reason| {
            Err(Error::usage(format!(
                "cannot write the output '{}': {reason}",
                excerpt(name)
            )))
        };
        if !destination.is_folder() {
            return refusal("named outputs need an output folder (-O)");
        }
        if name.len() > LONGEST_NAME {
            return refusal("the name is too long");
        }
        name.clone_into(&mut self.full_name);
        match naming {
            Naming::Exact(_) if delivery.sink.is_independent => {
                refusal("tasks that run side by side cannot share a file; use a numbered name")
            }
            Naming::Exact(codec) => Ok(codec),
            Naming::Numbered(_) if name == b"part" => refusal("the part files have that name"),
            Naming::Numbered(codec) => {
                let codec = codec.or_else(|| destination.declared.get(name).copied());
                let codec = codec.unwrap_or(destination.codec);
                part.push_suffix(&mut self.full_name, codec);
                Ok(codec)
            }
        }
    }

    #[inline(always)]
    pub(super) fn write(
        &mut self,
        position: usize,
        bytes: &[u8],
        delivery: &mut Delivery,
    ) -> Result<()> {
        let gathered = &mut self.files[position].bytes;
        if gathered.capacity() - gathered.len() < bytes.len() {
            return self.write_with_room(position, bytes, delivery);
        }
        gathered.extend_from_slice(bytes);
        Ok(())
    }

    #[cold]
    fn write_with_room(
        &mut self,
        position: usize,
        mut bytes: &[u8],
        delivery: &mut Delivery,
    ) -> Result<()> {
        loop {
            let file = &mut self.files[position];
            let capacity = file.bytes.capacity();
            let (fitting, rest) = bytes.split_at(bytes.len().min(capacity - file.bytes.len()));
            file.bytes.extend_from_slice(fitting);
            bytes = rest;
            if bytes.is_empty() {
                return Ok(());
            }
            let most = file.piece_size.min(self.plan.named_memory / 2);
            let more = capacity.max(KIB).min(most.saturating_sub(capacity));
            if more == 0 {
                self.send(position, delivery)?;
            } else if self.capacity + capacity + more <= self.plan.named_memory {
                file.bytes.reserve_exact(more);
                self.capacity += file.bytes.capacity() - capacity;
            } else {
                for position in 0..self.files.len() {
                    self.send(position, delivery)?;
                    self.files[position].bytes = Vec::new();
                }
                self.capacity = 0;
            }
        }
    }

    /// Sends everything that has been gathered.
    pub(super) fn flush(&mut self, delivery: &mut Delivery) -> Result<()> {
        while let Some(position) = self.active.pop() {
            self.files[position].is_active = false;
            self.send(position, delivery)?;
        }
        Ok(())
    }

    /// Sends everything, and forgets which file each name means.
    pub(super) fn forget(&mut self, delivery: &mut Delivery) -> Result<()> {
        self.flush(delivery)?;
        self.positions.iter_mut().for_each(ByName::clear);
        self.files.truncate(DEFERRED + 1);
        self.capacity = self.files[DEFERRED].bytes.capacity();
        Ok(())
    }

    /// Ends the thread's part in the deferred names' shuffle.
    pub(super) fn close(self) -> Result<()> {
        let Some(mut collector) = self.deferred.collector else {
            return Ok(());
        };
        if !self.plan.has_main {
            // The reducers are still to come, and their plan does not know of this memory.
            collector.spill()?;
        }
        collector.finish()
    }

    fn send(&mut self, position: usize, delivery: &mut Delivery) -> Result<()> {
        let Gathered { target, bytes, .. } = &mut self.files[position];
        match target {
            _ if bytes.is_empty() => {}
            Some(target) => delivery.send(target, bytes)?,
            None => self
                .deferred
                .push(bytes, delivery, &self.names, self.plan.deferred_memory)?,
        }
        bytes.clear();
        Ok(())
    }
}

impl Deferred {
    fn push(
        &mut self,
        bytes: &[u8],
        delivery: &Delivery,
        names: &Names,
        memory: usize,
    ) -> Result<()> {
        let collector = match &mut self.collector {
            Some(collector) => collector,
            None => self
                .collector
                .insert(Collector::new(&names.deferred, Allowance::within(memory))?),
        };
        self.sequence += 1;
        let key = |to: &mut Encoder<'_>| {
            to.bytes(&self.name);
            to.byte(self.codec.map_or(0, |(_, number)| number));
            to.byte(self.is_reducing.into());
            to.unsigned(delivery.ticket.file as u128);
            to.unsigned(delivery.ticket.index.into());
            to.unsigned(self.sequence.into());
        };
        collector.push(&[], key, |to| to.raw(bytes))
    }
}
