//! A mapper's way into the shuffle.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use crate::error::{Error, Result};
use crate::key::{Encode, Encoder};
use crate::output::{Output, Ticket};
use crate::shuffle::{Collector, Rules};

/// One mapping thread's state, whatever the job's types.
pub(super) struct MapContext {
    pub(super) output: Output,
    /// Absent in a map-only job.
    pub(super) collector: Option<Collector>,
    partition_len: usize,
    order_len: usize,
    /// The input file, the chunk or task, and a count of emits: 32 bits each.
    order: u128,
    pub(super) wants_no_more: bool,
}

/// How many bytes of arrival order tell apart the emits from that many files.
pub(super) fn order_len(files: usize) -> usize {
    8 + bytes_to_number(files)
}

/// How many bytes it takes to number `count` things.
pub(super) fn bytes_to_number(count: usize) -> usize {
    (usize::BITS - count.saturating_sub(1).leading_zeros()).div_ceil(8) as usize
}

impl MapContext {
    pub(super) fn new(output: Output, shuffling: Option<(Collector, &Rules)>) -> Self {
        let (collector, rules) = shuffling.unzip();
        Self {
            output,
            collector,
            partition_len: rules.map_or(0, |rules| rules.partition_len),
            order_len: rules.map_or(0, |rules| rules.order_len),
            order: 0,
            wants_no_more: false,
        }
    }

    pub(super) fn start_ticket(&mut self, ticket: Ticket) {
        self.order = (ticket.file as u128) << 64 | u128::from(ticket.index) << 32;
        self.output.start_ticket(ticket);
    }

    /// Fails if the count of emits has run into the next ticket's.
    pub(super) fn check_order(&self, ticket: Ticket, is_last_of_file: bool) -> Result<()> {
        if !is_last_of_file && (self.order >> 32) as u32 != ticket.index as u32 {
            return Err(Error::task(
                "one task emitted more than 2^32 records, which cannot be kept in order",
            ));
        }
        Ok(())
    }
}

/// Where a mapper emits keys and values. It dereferences to the task's [`Output`], for counters,
/// for named outputs and, in a map-only job, for the results.
pub struct Emitter<'a, K, V> {
    context: &'a mut MapContext,
    /// The chunk being mapped, which most keys are borrowed from.
    nearby: &'a [u8],
    types: PhantomData<fn(K, V)>,
}

impl<'a, K, V> Emitter<'a, K, V> {
    #[inline]
    pub(super) fn new(context: &'a mut MapContext, nearby: &'a [u8]) -> Self {
        Self {
            context,
            nearby,
            types: PhantomData,
        }
    }

    /// Sends a key and a value to the reducers. Borrowed ones cost no allocation.
    #[inline(always)]
    pub fn emit(&mut self, key: impl Encode<As = K>, value: impl Encode<As = V>) -> Result<()> {
        let MapContext {
            collector,
            partition_len,
            order_len,
            order,
            ..
        } = self.context;
        let Some(collector) = collector else {
            return Err(nowhere_to_emit());
        };
        if *partition_len | *order_len == 0 {
            return collector.push(
                self.nearby,
                #[inline(always)]
                |to| key.encode_last(to),
                #[inline(always)]
                |to| value.encode_last(to),
            );
        }
        let key = |to: &mut Encoder<'_>| {
            to.low_bytes(0, *partition_len);
            if *order_len == 0 {
                return key.encode_last(to);
            }
            key.encode(to);
            to.low_bytes(*order, *order_len);
            *order += 1;
        };
        collector.push(self.nearby, key, |to| value.encode_last(to))
    }

    /// Ends the job's input after the chunk in hand. This is for a job on one thread: on more,
    /// later chunks may have been started by then.
    pub fn stop_input(&mut self) {
        self.context.wants_no_more = true;
    }
}

#[cold]
fn nowhere_to_emit() -> Error {
    Error::usage("a map-only job has no reducer to emit to")
        .with_hint("call `write` in place of `emit`")
}

impl<K, V> Deref for Emitter<'_, K, V> {
    type Target = Output;

    #[inline]
    fn deref(&self) -> &Output {
        &self.context.output
    }
}

impl<K, V> DerefMut for Emitter<'_, K, V> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Output {
        &mut self.context.output
    }
}
