//! Divides the memory budget for the map stage, before anything is read.
//!
//! ```text
//! budget = fixed + one oversize record + decoders + threads × (working set + share)
//! ```
//!
//! A thread's share is its spill buffers and combining table, or in a map-only job the output that
//! waits for its turn. Threads are given up until each has a share worth having.

use std::sync::Arc;

use super::Running;
use crate::codec::Codec;
use crate::engine::{Context, Engine};
use crate::error::{Error, Result};
use crate::input::{Listing, Reading};
use crate::memory::{KIB, MIB, too_small};
use crate::output::OutputPlan;
use crate::run::RunOptions;
use crate::shuffle::Allowance;

/// A chunk is mapped while it is still in the second-level cache.
const CHUNK: usize = 256 * KIB;
/// Each chunk of a map-only job is compressed by itself, which larger ones do better.
pub(super) const LARGEST_CHUNK: usize = 4 * MIB;
const SMALLEST_SHARE: usize = MIB;
/// What a pipe holds is not known yet, and a file's later members may need more than its first, so
/// the decoders get one part in this many of the memory.
pub(super) const DECODERS_SHARE: usize = 8;

/// Enough to decode what most pipes hold.
pub(super) const PIPE_DECODER: usize = 10 * MIB;

pub(super) struct MapPlan {
    pub(super) threads: usize,
    pub(super) reading: Reading,
    pub(super) allowance: Allowance,
    pub(super) output: OutputPlan,
    pub(super) waiting_output: usize,
}

/// What the map stage cannot do without, whatever the budget.
#[derive(Clone, Copy)]
struct Needs<'a> {
    listing: &'a Listing,
    /// An oversize record lies in its chunk, and perhaps twice more in a spill buffer and in
    /// the copies that the user has reserved.
    copies: usize,
    /// For one thread's output and runs.
    writing: usize,
    /// For one reducer, so that no map stage is run whose results could not be written.
    reducing: usize,
    /// Divides what is kept for long records and for decoders that may never come.
    divisor: usize,
}

/// The largest chunk that a thread may hold without waiting for its turn, at least.
pub(super) const fn ordinary(chunk_size: usize) -> usize {
    2 * chunk_size + 64 * KIB
}

impl Needs<'_> {
    fn max_record(&self, engine: &Engine) -> usize {
        match engine.max_record_size {
            Some(_) => engine.record_limit(),
            None => engine.record_limit() / self.divisor,
        }
    }

    fn available(&self, engine: &Engine) -> usize {
        let taken = engine.program_memory() + self.copies * self.max_record(engine);
        engine.memory.saturating_sub(taken)
    }

    fn working_set(&self, chunk_size: usize, ordinary_size: usize) -> usize {
        let chunks = chunk_size + self.copies * ordinary_size;
        Context::THREAD_MEMORY + self.writing + chunks
    }

    /// How many decoders may be open at once.
    fn streams(&self, threads: usize) -> usize {
        (self.listing.compressed + self.listing.pipes).min(threads)
    }

    /// The memory of each.
    fn decoder(&self, engine: &Engine, threads: usize) -> usize {
        let all = engine.memory / DECODERS_SHARE / self.divisor;
        let unknown = if self.listing.pipes > 0 {
            all.min(PIPE_DECODER)
        } else {
            0
        };
        let known = self.listing.decoder_memory();
        (all / self.streams(threads).max(1)).max(unknown).max(known)
    }

    fn decoding(&self, engine: &Engine, threads: usize) -> usize {
        self.streams(threads)
            .saturating_mul(self.decoder(engine, threads))
    }

    fn fit(&self, engine: &Engine, threads: usize) -> bool {
        let each = self.working_set(CHUNK, ordinary(CHUNK)) + SMALLEST_SHARE;
        let left = self
            .available(engine)
            .saturating_sub(self.decoding(engine, threads));
        let can_reduce =
            self.reducing == 0 || engine.merging_memory() + self.reducing <= engine.memory;
        threads * each <= left && can_reduce
    }

    /// Names the likely cause, and a budget that is enough.
    fn refusal(&self, engine: &Engine, codec: Codec) -> Error {
        let Listing {
            files, hungriest, ..
        } = self.listing;
        let what = match hungriest {
            Some((decoder, file)) if *decoder > 4 * MIB => format!("decoding '{file}'"),
            _ if self.listing.memory() > 2 * MIB => format!("reading {} files", files.len()),
            _ if codec.encoder_memory() > 2 * MIB => format!("writing {codec} output"),
            _ => "this job".into(),
        };
        too_small(what, engine.memory_that(|engine| self.fit(engine, 1)))
    }
}

impl Running {
    /// The least that a thread needs for writing.
    pub(super) fn smallest_output(&self, has_main: bool) -> OutputPlan {
        let for_names = if self.destination.is_folder() {
            512 * KIB
        } else {
            0
        };
        OutputPlan {
            has_main,
            named_memory: for_names,
            deferred_memory: for_names,
        }
    }

    /// What a thread needs for writing as `output` says, and for the user's own data.
    pub(super) fn task_memory(&self, output: &OutputPlan) -> usize {
        let deferring = if self.destination.is_folder() {
            RunOptions::memory(self.context.engine.spill_codec)
        } else {
            0
        };
        output.memory(&self.destination) + deferring + self.reserved_per_thread
    }

    /// How to read plain files. The caller adds what it has for decoders.
    pub(super) fn reading(&self, chunk_size: usize, max_record: usize) -> Reading {
        let Context {
            engine,
            cancel,
            tally,
            ..
        } = &self.context;
        Reading {
            chunk_size,
            ordinary_size: ordinary(chunk_size),
            max_record,
            memory_for_usual_records: engine.memory_for_usual_records(max_record),
            decoder_memory: 0,
            decoder_share: DECODERS_SHARE,
            storage: engine.storage.clone(),
            cancel: cancel.clone(),
            tally: Arc::clone(tally),
        }
    }

    /// `tasks` is their number, if each has to be read by one thread.
    pub(super) fn plan_map(
        &self,
        listing: &Listing,
        shuffles: bool,
        tasks: Option<usize>,
    ) -> Result<MapPlan> {
        let engine = &self.context.engine;
        let mut output = self.smallest_output(!shuffles);
        let needs = match shuffles {
            true => Needs {
                listing,
                copies: 3 + engine.record_copies,
                writing: self.task_memory(&output) + RunOptions::memory(engine.spill_codec),
                reducing: self.task_memory(&self.smallest_output(true)) + 2 * MIB,
                divisor: 1,
            },
            false => Needs {
                listing,
                copies: 2 + engine.record_copies,
                writing: self.task_memory(&output),
                reducing: 0,
                divisor: 1,
            },
        };
        let chunks = listing
            .plain_bytes()
            .map(|bytes| (bytes as usize / CHUNK + 1).max(listing.files.len()));
        let useful = tasks
            .or(chunks)
            .unwrap_or(usize::MAX)
            .clamp(1, engine.thread_limit());
        // A job is not refused for the sake of records that it will probably never see.
        let choices = [1, 2, 4].map(|divisor| Needs { divisor, ..needs });
        let Some(needs) = choices.iter().find(|needs| needs.fit(engine, 1)) else {
            return Err(needs.refusal(engine, self.destination.main_codec()));
        };
        let fitting = (1..=useful).take_while(|&threads| needs.fit(engine, threads));
        let threads = if needs.divisor == 1 {
            fitting.count()
        } else {
            1
        };
        let max_record = needs.max_record(engine);

        let each = (needs.available(engine) - needs.decoding(engine, threads)) / threads;
        let is_compressing =
            self.destination.is_folder() || self.destination.main_codec() != Codec::NONE;
        let chunk_size = match !shuffles && is_compressing {
            true => (1 << ((each - needs.writing) / 32).ilog2()).clamp(CHUNK, LARGEST_CHUNK),
            false => CHUNK,
        };
        let ordinary_size = ordinary(chunk_size).max(((each - needs.writing) / 64).min(max_record));
        let mut share = each - needs.working_set(chunk_size, ordinary_size);
        if self.destination.is_folder() {
            let (named, deferred) = if shuffles {
                (share / 32, share / 16)
            } else {
                (4 * chunk_size, share / 2)
            };
            output.named_memory += named.min(share / 4);
            output.deferred_memory += deferred;
            share -= named.min(share / 4) + deferred;
        }
        let waiting = if !shuffles {
            share
        } else if self.destination.is_folder() {
            share / 32
        } else {
            0
        };
        Ok(MapPlan {
            threads,
            reading: Reading {
                ordinary_size,
                decoder_memory: needs.decoder(engine, threads),
                decoder_share: DECODERS_SHARE * needs.divisor * needs.streams(useful).max(1),
                ..self.reading(chunk_size, max_record)
            },
            allowance: Allowance::for_engine(
                share - waiting,
                2 * ordinary_size,
                engine,
                listing.plain_bytes(),
            ),
            output,
            waiting_output: waiting * threads,
        })
    }
}
