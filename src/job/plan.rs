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
use crate::engine::Context;
use crate::error::Result;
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
/// Enough for `zstd --long` and `xz -9`.
pub(super) const LARGEST_GUESSED_DECODER: usize = 136 * MIB;

pub(super) struct MapPlan {
    pub(super) threads: usize,
    pub(super) reading: Reading,
    pub(super) allowance: Allowance,
    pub(super) output: OutputPlan,
    pub(super) waiting_output: usize,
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

    /// Spares the user a map stage whose results could not be written.
    pub(super) fn refuse_unless_reducing_fits(&self) -> Result<()> {
        let needed =
            self.context.fixed_memory() + self.task_memory(&self.smallest_output(true)) + 2 * MIB;
        if needed > self.context.engine.memory {
            return Err(too_small(
                format!("writing {} output", self.destination.main_codec()),
                needed,
            ));
        }
        Ok(())
    }

    /// `tasks` is their number, if each has to be read by one thread.
    pub(super) fn plan_map(
        &self,
        listing: &Listing,
        shuffles: bool,
        tasks: Option<usize>,
    ) -> Result<MapPlan> {
        let Context {
            engine,
            cancel,
            tally,
            ..
        } = &self.context;
        // An oversize record lies in its chunk, and perhaps twice more in a spill buffer.
        let copies = if shuffles { 3 } else { 2 };
        let max_record = engine.record_limit();
        let available = engine
            .memory
            .saturating_sub(self.context.fixed_memory() + copies * max_record);

        let mut output = self.smallest_output(!shuffles);
        let writing = self.task_memory(&output)
            + if shuffles {
                RunOptions::memory(engine.spill_codec)
            } else {
                0
            };
        let ordinary = |chunk: usize| 2 * chunk + 64 * KIB;
        let working_set =
            |chunk, ordinary| Context::THREAD_MEMORY + writing + chunk + copies * ordinary;
        let decoder = |threads: usize| {
            let streams = (listing.compressed + listing.pipes).min(threads);
            // What a pipe holds is not known yet, and a file's later members may need more.
            let guess = (engine.memory / 8 / streams.max(1)).min(LARGEST_GUESSED_DECODER);
            let least = if listing.pipes > 0 {
                (engine.memory / 8).min(10 * MIB)
            } else {
                0
            };
            (
                streams,
                guess
                    .max(least)
                    .max(listing.hungriest.as_ref().map_or(0, |(needed, _)| *needed)),
            )
        };
        let decoding = |threads| decoder(threads).0 * decoder(threads).1;
        let least = |threads| {
            decoding(threads) + threads * (working_set(CHUNK, ordinary(CHUNK)) + SMALLEST_SHARE)
        };

        let chunks = listing
            .plain_bytes()
            .map(|bytes| (bytes as usize / CHUNK + 1).max(listing.files.len()));
        let useful = tasks
            .or(chunks)
            .unwrap_or(usize::MAX)
            .clamp(1, engine.thread_limit());
        let Some(threads) = (1..=useful)
            .take_while(|&threads| least(threads) <= available)
            .last()
        else {
            let needed = engine.memory_for(self.context.fixed_memory() + least(1), copies);
            return Err(match &listing.hungriest {
                Some((decoder, file)) if *decoder > 4 * MIB => {
                    too_small(format!("decoding '{file}'"), needed)
                }
                _ => too_small("this job", needed),
            });
        };

        let each = (available - decoding(threads)) / threads;
        let is_compressing =
            self.destination.is_folder() || self.destination.main_codec() != Codec::NONE;
        let chunk_size = match !shuffles && is_compressing {
            true => (1 << (each / 32).ilog2()).clamp(CHUNK, LARGEST_CHUNK),
            false => CHUNK,
        };
        let ordinary_size = ordinary(chunk_size).max((each / 64).min(max_record));
        let mut share = each - working_set(chunk_size, ordinary_size);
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
                chunk_size,
                ordinary_size,
                max_record,
                decoder_memory: decoder(threads).1,
                storage: engine.storage.clone(),
                cancel: cancel.clone(),
                tally: Arc::clone(tally),
            },
            allowance: Allowance::for_engine(share - waiting, 2 * ordinary_size, engine),
            output,
            waiting_output: waiting * threads,
        })
    }
}
