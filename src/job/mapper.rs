//! The forms of a mapper, and the one form that the map stage calls.

use std::marker::PhantomData;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::emitter::{Emitter, TaskContext};
use super::{Job, Mapped};
use crate::cancel::Cancel;
use crate::error::{ErrorKind, Result};
use crate::input::{Chunk, InputFile, Record};
use crate::key::Data;
use crate::output::Turn;

/// A mapper with state. It sees the records of one [`Task`], in order.
pub trait Mapper {
    /// The type of the keys that it emits.
    type Key: Data;
    /// The type of the values that it emits.
    type Value: Data;

    /// Maps one record.
    fn map(
        &mut self,
        record: Record<'_>,
        out: &mut Emitter<'_, Self::Key, Self::Value>,
    ) -> Result<()>;

    /// Maps the next stretch of the task. By default it calls [`map`](Self::map) for each record.
    #[inline]
    fn map_chunk(
        &mut self,
        chunk: &Chunk<'_>,
        out: &mut Emitter<'_, Self::Key, Self::Value>,
    ) -> Result<()> {
        each_record(chunk, |record| self.map(record, out))
    }

    /// Asked before each chunk. Once it is false, the rest of the task is not read.
    fn wants_more(&self) -> bool {
        true
    }

    /// Runs after the task's last record.
    fn finish(&mut self, _out: &mut Emitter<'_, Self::Key, Self::Value>) -> Result<()> {
        Ok(())
    }
}

/// A mapper with state that takes the records of its [`Task`] a chunk at a time. Every [`Mapper`]
/// is one.
pub trait ChunkMapper {
    /// The type of the keys that it emits.
    type Key: Data;
    /// The type of the values that it emits.
    type Value: Data;

    /// Maps the next stretch of the task.
    fn map_chunk(
        &mut self,
        chunk: &Chunk<'_>,
        out: &mut Emitter<'_, Self::Key, Self::Value>,
    ) -> Result<()>;

    /// Asked before each chunk. Once it is false, the rest of the task is not read.
    fn wants_more(&self) -> bool {
        true
    }

    /// Runs after the task's last chunk.
    fn finish(&mut self, _out: &mut Emitter<'_, Self::Key, Self::Value>) -> Result<()> {
        Ok(())
    }
}

impl<M: Mapper> ChunkMapper for M {
    type Key = M::Key;
    type Value = M::Value;

    #[inline]
    fn map_chunk(
        &mut self,
        chunk: &Chunk<'_>,
        out: &mut Emitter<'_, M::Key, M::Value>,
    ) -> Result<()> {
        Mapper::map_chunk(self, chunk, out)
    }

    fn wants_more(&self) -> bool {
        Mapper::wants_more(self)
    }

    fn finish(&mut self, out: &mut Emitter<'_, M::Key, M::Value>) -> Result<()> {
        Mapper::finish(self, out)
    }
}

/// What one [`Mapper`] reads: a file, or 64 MiB of a plain one, whatever the number of threads.
#[non_exhaustive]
pub struct Task<'a> {
    /// Its position among the job's tasks, which is in the names of its files.
    pub number: usize,
    /// The file.
    pub file: &'a InputFile,
    /// It has the records that start at these offsets. The last task's range has no end.
    pub part: Range<u64>,
    /// Says when to give up.
    pub cancel: &'a Cancel,
    /// To wait for before holding a long record that did not come in a chunk.
    pub turn: &'a Turn,
    /// The longest record that this job takes, which a small budget may have lowered.
    pub record_limit: usize,
    /// If the destination is a folder: files put here are committed with the output.
    pub output_folder: Option<&'a Path>,
}

/// A mapper of any types.
pub(super) trait AnyMapper {
    fn map_chunk(&mut self, chunk: &Chunk<'_>, context: &mut TaskContext) -> Result<()>;

    fn wants_more(&self) -> bool {
        true
    }

    fn finish(&mut self, _context: &mut TaskContext) -> Result<()> {
        Ok(())
    }
}

/// Makes a mapper for one task, or for one thread if it has no state.
pub(super) type MakeMapper<'j> =
    dyn Fn(&Task<'_>) -> Result<Box<dyn AnyMapper + 'j>> + Send + Sync + 'j;

#[inline(always)]
fn each_record<'a>(
    chunk: &'a Chunk<'_>,
    mut map: impl FnMut(Record<'a>) -> Result<()>,
) -> Result<()> {
    for record in chunk.records() {
        map(record).map_err(|error| match error.kind() {
            ErrorKind::Task | ErrorKind::BadRecord => error.at(record.place()),
            _ => error,
        })?;
    }
    Ok(())
}

struct Stateful<M>(M);

impl<M: ChunkMapper> AnyMapper for Stateful<M> {
    fn map_chunk(&mut self, chunk: &Chunk<'_>, context: &mut TaskContext) -> Result<()> {
        self.0
            .map_chunk(chunk, &mut Emitter::new(context, chunk.padded()))
    }

    fn wants_more(&self) -> bool {
        self.0.wants_more()
    }

    fn finish(&mut self, context: &mut TaskContext) -> Result<()> {
        self.0.finish(&mut Emitter::new(context, &[]))
    }
}

struct ByChunk<F, K, V>(F, PhantomData<fn(K, V)>);

impl<K, V, F: FnMut(&Chunk<'_>, &mut Emitter<'_, K, V>) -> Result<()>> AnyMapper
    for ByChunk<F, K, V>
{
    fn map_chunk(&mut self, chunk: &Chunk<'_>, context: &mut TaskContext) -> Result<()> {
        self.0(chunk, &mut Emitter::new(context, chunk.padded()))
    }
}

impl<'j> Job<'j> {
    /// Starts a job whose mapper is called for each record, on any thread. An error that it
    /// returns gets the record's file and line.
    #[track_caller]
    pub fn map<K: Data, V: Data>(
        map: impl Fn(Record<'_>, &mut Emitter<'_, K, V>) -> Result<()> + Send + Sync + 'j,
    ) -> Mapped<'j, K, V> {
        let map = Arc::new(map);
        Self::map_chunks(move || {
            let map = Arc::clone(&map);
            move |chunk, out| each_record(chunk, |record| map(record, out))
        })
    }

    /// Starts a job whose mapper is called for each chunk. `make` is called on each thread, so the
    /// mapper can own scratch space, and again after a very long record, to free that space. Which
    /// chunks a mapper gets is left to chance.
    #[track_caller]
    pub fn map_chunks<K: Data, V: Data, F>(
        make: impl Fn() -> F + Send + Sync + 'j,
    ) -> Mapped<'j, K, V>
    where
        F: FnMut(&Chunk<'_>, &mut Emitter<'_, K, V>) -> Result<()> + 'j,
    {
        Mapped::new(
            Box::new(move |_| Ok(Box::new(ByChunk(make(), PhantomData)))),
            false,
        )
    }

    /// Like [`map_chunks`](Self::map_chunks), for a mapper that holds records back to combine
    /// them. Its `finish` runs before it is dropped, and may only emit, in no order.
    #[cfg(feature = "cli")]
    #[track_caller]
    pub(crate) fn map_combining<M: ChunkMapper + 'j>(
        make: impl Fn() -> M + Send + Sync + 'j,
    ) -> Mapped<'j, M::Key, M::Value> {
        Mapped::new(Box::new(move |_| Ok(Box::new(Stateful(make())))), false)
    }

    /// Starts a job that makes one [`Mapper`] or [`ChunkMapper`] for each task.
    #[track_caller]
    pub fn map_tasks<M: ChunkMapper + 'j>(
        make: impl Fn(&Task<'_>) -> Result<M> + Send + Sync + 'j,
    ) -> Mapped<'j, M::Key, M::Value> {
        Mapped::new(
            Box::new(move |task| Ok(Box::new(Stateful(make(task)?)))),
            true,
        )
    }
}
