//! What tasks write to.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;

use super::delivery::Delivery;
use super::files::Target;
use super::named::{Named, Naming};
use super::names::check_name;
use super::sink::{SEGMENT, Sink, Ticket, Turn};
use super::{Names, OutputPlan, Part, Row};
use crate::codec::Codec;
use crate::error::{Error, Result, excerpt};
use crate::memory::Buffer;
#[cfg(feature = "parquet")]
use crate::parquet::write::{Batch, ParquetFiles};
use crate::simd::copy;
use crate::stats::Tally;

const MOST_COUNTERS: usize = 1000;
const LONGEST_COUNTER_NAME: usize = 256;

/// Where a reducer, or the mapper of a map-only job, writes: its part file (or the job's one
/// file), named files, and counters.
pub struct Output {
    /// The bytes for the part file or the one file, not compressed yet.
    main: Buffer,
    main_len: usize,
    /// Zero if this stage has no such file.
    main_capacity: usize,
    main_target: Arc<Target>,
    /// The named file that takes what is written to the main one.
    diversion: Option<usize>,
    terminator: u8,
    /// If present, records are written without their terminators.
    record_size: Option<usize>,
    records: u64,
    part: Part,
    was_asked_for_part: Cell<bool>,
    named: Named,
    /// Present if the main file is Parquet.
    #[cfg(feature = "parquet")]
    batch: Option<Batch>,
    delivery: Delivery,
    counters: HashMap<String, i64, rapidhash::fast::RandomState>,
}

impl Output {
    /// Writes one record: the text of `row`, and a terminator.
    #[inline(always)]
    pub fn write(&mut self, row: impl Row) -> Result<()> {
        self.main().write(row)
    }

    /// The part file, or the job's one file.
    #[inline(always)]
    pub fn main(&mut self) -> Writer<'_> {
        Writer {
            output: self,
            named: None,
        }
    }

    /// The file `NAME-r-00000`, or from a mapper `NAME-m-00000`, numbered as the part is. `name`
    /// may have folders in it. The file is made when it first gets bytes, with the codec
    /// [declared](super::Destination::declare) for it or else the destination's.
    #[inline]
    pub fn named(&mut self, name: impl AsRef<[u8]>) -> Result<Writer<'_>> {
        self.find(name.as_ref(), Naming::Numbered(None))
    }

    /// Like [`named`](Self::named), with a codec of its own. Unless the destination declares some
    /// name with that codec, its encoder is not counted in the memory budget.
    #[inline]
    pub fn named_with(&mut self, name: impl AsRef<[u8]>, codec: Codec) -> Result<Writer<'_>> {
        self.find(name.as_ref(), Naming::Numbered(Some(codec)))
    }

    /// The file of exactly this name, which all tasks share: its records are in input order, or in
    /// key order. Not for stateful mappers and reducers, which run side by side.
    #[inline]
    pub fn file(&mut self, name: impl AsRef<[u8]>, codec: Codec) -> Result<Writer<'_>> {
        self.find(name.as_ref(), Naming::Exact(codec))
    }

    /// Adds to one of the job's [counters](crate::Stats::counters), of which there may be 1000.
    #[inline]
    pub fn count(&mut self, name: &str, amount: i64) -> Result<()> {
        if let Some(total) = self.counters.get_mut(name) {
            *total = total.wrapping_add(amount);
        } else if self.counters.len() < MOST_COUNTERS && name.len() <= LONGEST_COUNTER_NAME {
            self.counters.insert(name.into(), amount);
        } else {
            return Err(too_many_counters(name));
        }
        Ok(())
    }

    /// The number of the map task or the partition that is being written.
    pub fn part(&self) -> usize {
        self.was_asked_for_part.set(true);
        self.part.number
    }

    /// Whether what was written may depend on the [`part`](Self::part).
    pub(crate) fn was_asked_for_part(&self) -> bool {
        self.was_asked_for_part.get()
    }

    /// The turn of the chunk, task or range of keys that is being worked on.
    pub fn turn(&self) -> Turn {
        Turn {
            sink: Arc::clone(&self.delivery.sink),
            ticket: self.delivery.ticket,
        }
    }

    pub(crate) fn new(
        sink: &Arc<Sink>,
        names: &Arc<Names>,
        plan: OutputPlan,
        part: Part,
    ) -> Result<Self> {
        let destination = &sink.files.destination;
        let size = if destination.codec == Codec::NONE {
            SEGMENT
        } else {
            destination.codec.piece_size()
        };
        Ok(Self {
            main: Buffer::sparse(size)?,
            main_len: 0,
            main_capacity: if plan.has_main { size } else { 0 },
            main_target: Arc::new(part.target(destination)),
            diversion: None,
            terminator: destination.terminator,
            record_size: destination.record_size,
            was_asked_for_part: false.into(),
            records: 0,
            part,
            named: Named::new(names, plan),
            #[cfg(feature = "parquet")]
            batch: (sink.files.parquet.as_ref().filter(|_| plan.has_main)).map(ParquetFiles::join),
            delivery: Delivery::new(sink)?,
            counters: HashMap::default(),
        })
    }

    pub(crate) fn start_ticket(&mut self, ticket: Ticket) {
        self.delivery.ticket = ticket;
    }

    pub(crate) fn finish_ticket(&mut self, is_last_of_file: bool) -> Result<()> {
        self.flush_main()?;
        self.named.flush(&mut self.delivery)?;
        self.delivery.finish_ticket(is_last_of_file)?;
        #[cfg(feature = "parquet")]
        if let (Some(parquet), Some(_)) = (&self.delivery.sink.files.parquet, &self.batch) {
            parquet.help()?;
        }
        Ok(())
    }

    /// Goes on to another part. The engine does this for tasks; it is for an
    /// [epilogue](crate::Job::then) that has something for each partition.
    pub(crate) fn start_part(&mut self, number: usize) -> Result<()> {
        let previous = std::mem::replace(&mut self.part.number, number);
        if number != previous && self.delivery.sink.files.destination.is_folder() {
            self.flush_main()?;
            self.named.forget(&mut self.delivery)?;
            self.main_target = Arc::new(self.part.target(&self.delivery.sink.files.destination));
        }
        Ok(())
    }

    /// Points [`main`](Self::main) at the file that a deferred `key` belongs to. Returns the length
    /// of the prefix that all that file's keys have.
    pub(crate) fn start_deferred(&mut self, names: &Names, key: &[u8]) -> Result<usize> {
        self.flush_main()?;
        let (target, prefix_len) = names.deferred_target(key)?;
        self.main_target = target;
        Ok(prefix_len)
    }

    /// Points [`main`](Self::main) at the file of exactly this name, for a stage that writes its
    /// files one after another.
    #[inline]
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub(crate) fn start_file(&mut self, name: &[u8]) -> Result<()> {
        if self.main_target.name != name {
            check_name(name)?;
            self.flush_main()?;
            let (name, codec) = (name.into(), self.main_target.codec);
            self.main_target = Arc::new(Target { name, codec });
        }
        Ok(())
    }

    /// Sends the next record that is written to [`main`](Self::main) to a [`file`](Self::file). A
    /// task that does this must do it before each.
    #[inline]
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub(crate) fn divert(&mut self, name: &[u8], codec: Codec) -> Result<()> {
        self.diversion = self.file(name, codec)?.named;
        // That takes every write past the usual path, which so needs no test of its own.
        self.main_capacity = 0;
        Ok(())
    }

    /// Adds this thread's figures to the job's.
    pub(crate) fn close(self, tally: &Tally) -> Result<()> {
        #[cfg(feature = "parquet")]
        if let (Some(parquet), Some(_)) = (&self.delivery.sink.files.parquet, &self.batch) {
            parquet.leave()?;
        }
        tally.update(|stats| {
            stats.records_out += self.records;
            stats.bytes_out += self.delivery.bytes;
            for (name, amount) in self.counters {
                if stats.counters.len() >= MOST_COUNTERS && !stats.counters.contains_key(&name) {
                    return Err(too_many_counters(&name));
                }
                let total = stats.counters.entry(name).or_default();
                *total = total.wrapping_add(amount);
            }
            Ok(())
        })?;
        self.named.close()
    }

    #[inline]
    fn find(&mut self, name: &[u8], naming: Naming) -> Result<Writer<'_>> {
        let named = Some(
            self.named
                .find(name, naming, self.part, &mut self.delivery)?,
        );
        Ok(Writer {
            output: self,
            named,
        })
    }

    #[inline(always)]
    fn write_main(&mut self, bytes: &[u8]) -> Result<()> {
        let end = self.main_len + bytes.len();
        if end > self.main_capacity {
            return self.write_main_in_pieces(bytes);
        }
        copy(bytes, &mut self.main[self.main_len..end]);
        self.main_len = end;
        Ok(())
    }

    #[cold]
    fn write_main_in_pieces(&mut self, mut bytes: &[u8]) -> Result<()> {
        if let Some(position) = self.diversion {
            return self.named.write(position, bytes, &mut self.delivery);
        }
        if self.main_capacity == 0 {
            return Err(Error::usage(
                "a mapper cannot write to the main output of a job that reduces",
            )
            .with_hint("emit the record, write it to a named output, or make the job map-only"));
        }
        while let Some((fitting, rest)) = bytes.split_at_checked(self.main_capacity - self.main_len)
        {
            self.write_main(fitting)?;
            self.send_main()?;
            bytes = rest;
        }
        self.write_main(bytes)
    }

    fn flush_main(&mut self) -> Result<()> {
        #[cfg(feature = "parquet")]
        self.drain_batch()?;
        self.send_main()
    }

    fn send_main(&mut self) -> Result<()> {
        let len = std::mem::take(&mut self.main_len);
        self.delivery
            .send_buffer(&self.main_target, &mut self.main, len)
    }
}

#[cfg(feature = "parquet")]
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
impl Output {
    /// Where the values of a Parquet file's rows go.
    #[inline(always)]
    pub(crate) fn batch(&mut self) -> Result<&mut Batch> {
        self.batch.as_mut().ok_or_else(no_batch)
    }

    #[inline(always)]
    pub(crate) fn end_batched_row(&mut self) -> Result<()> {
        self.records += 1;
        match self.batch()?.end_row()? {
            true => self.drain_batch(),
            false => Ok(()),
        }
    }

    #[inline(never)]
    fn drain_batch(&mut self) -> Result<()> {
        let Some(mut batch) = self.batch.take() else {
            return Ok(());
        };
        let drained = batch.drain(|bytes| self.write_main(bytes));
        self.batch = Some(batch);
        drained
    }
}

#[cfg(feature = "parquet")]
#[cold]
fn no_batch() -> Error {
    Error::usage("this stage of the job writes no Parquet")
}

#[cold]
fn too_many_counters(name: &str) -> Error {
    Error::task(format!(
        "cannot add the counter '{}': a job has at most {MOST_COUNTERS}, with names of up to {LONGEST_COUNTER_NAME} bytes",
        excerpt(name.as_bytes())
    ))
}

/// Writes to one file of an [`Output`].
pub struct Writer<'a> {
    output: &'a mut Output,
    named: Option<usize>,
}

impl Writer<'_> {
    /// Writes one record: the text of `row`, and a terminator.
    #[inline(always)]
    pub fn write(&mut self, row: impl Row) -> Result<()> {
        row.write_text(self)?;
        self.output.records += 1;
        if self.output.record_size.is_some() {
            return Ok(());
        }
        self.write_raw(&[self.output.terminator])
    }

    /// Writes records that already have their terminators, or any stretch of such records. Those
    /// of a [fixed size](super::Destination::record_size) must be whole.
    pub fn write_records(&mut self, bytes: &[u8]) -> Result<()> {
        if let Some(size) = self.output.record_size {
            let mut records = bytes.chunks(size + 1);
            return records.try_for_each(|record| self.write(&record[..record.len() - 1]));
        }
        self.output.records += memchr::memchr_iter(self.output.terminator, bytes).count() as u64;
        self.write_raw(bytes)
    }

    /// Writes bytes as they are, as part of a record that [`write`](Self::write) will end.
    #[inline(always)]
    pub fn write_raw(&mut self, bytes: &[u8]) -> Result<()> {
        let output = &mut *self.output;
        match self.named {
            None => output.write_main(bytes),
            Some(position) => output.named.write(position, bytes, &mut output.delivery),
        }
    }
}
