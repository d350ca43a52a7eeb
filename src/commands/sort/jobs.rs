//! The jobs that sort, each storing no more than its order needs.
//!
//! | Order | Key | Value |
//! |---|---|---|
//! | whole lines | the line | |
//! | keys, then the last resort | the keys and the line, less a start that a key holds | offsets |
//! | keys, then input order | the keys; the engine adds the order | the line |

use std::cell::Cell;
use std::cmp::Reverse;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kway::key::{Data, Encode, Encoder};
use kway::{Emitter, Engine, Job, Mapped, Result, Stats};

use super::check::Checker;
use super::entries::{Direction, Entries, Entry, Keys, Ordering};
use super::ranges::Ranges;
use super::stored::{Opaque, Written, encode_last_line, write_last_line};
use super::{distinct, merge};
use crate::commands::field_args::Reading;

/// Everything that the command line asks of a sort.
pub struct Plan<'a> {
    pub reading: &'a Reading<'a>,
    pub ordering: &'a Ordering,
    pub ranges: Option<Ranges>,
    pub partitions: usize,
    pub limit: Option<u64>,
    pub is_merge: bool,
}

impl Plan<'_> {
    pub fn run(&self) -> Result<Stats> {
        let Ordering {
            keys,
            last_resort,
            is_unique,
        } = self.ordering;
        let is_by_fields = matches!(keys, Keys::Fields(_));
        let checker = (self.is_merge && is_by_fields).then(|| Checker::new(self.ordering));
        let checker = checker.as_ref();
        self.reading.supervise(|mut engine| {
            let job = match (keys, *last_resort) {
                (Keys::Fields(_), _) if *is_unique => distinct::job(self, checker, &mut engine),
                _ if self.is_merge && !is_by_fields => merge::job(self, &mut engine),
                (_, None) => self.stable(checker),
                (Keys::None, Some(direction)) => self.whole_lines(direction),
                (_, Some(direction)) if self.is_balanced() => self.keys_kept_together(direction),
                (_, Some(direction)) => self.keys_then_lines(direction),
            };
            let count = self.ranges.as_ref().map_or(self.partitions, Ranges::count);
            self.reading.run_on(job.partitions(count), &engine)
        })
    }

    fn is_balanced(&self) -> bool {
        self.partitions > 1 && self.ranges.is_none()
    }

    fn whole_lines(&self, direction: Direction) -> Job<'_> {
        match direction {
            Direction::Ascending => {
                let mapped = self.map(
                    None,
                    #[inline(always)]
                    |entry, _, out| out.emit(entry.record.raw(), ()),
                );
                self.thinned(mapped.partition_balanced())
                    .each(|line, (), out| out.write(line))
            }
            Direction::Descending => {
                let mapped = self.map(None, |entry, _, out| {
                    out.emit(Reverse(entry.record.raw()), ())
                });
                self.thinned(mapped.partition_balanced())
                    .each(|line, (), out| out.write(line.0))
            }
        }
    }

    fn keys_then_lines(&self, direction: Direction) -> Job<'_> {
        let mapped = self.map(
            None,
            #[inline(always)]
            move |entry, _, out| {
                let offsets = Cell::default();
                out.emit(
                    KeysThenLine {
                        entry,
                        direction,
                        offsets: &offsets,
                    },
                    Late(&offsets),
                )
            },
        );
        let mapped = self.partitioned(mapped.any_order(), |ranges, key| ranges.find(key));
        self.thinned(mapped)
            .each(move |key, (copy_start, copy_end, rest), out| {
                out.main().write_raw(&key[copy_start..copy_end])?;
                write_last_line(&key[rest..], direction, out)
            })
    }

    /// Like [`keys_then_lines`](Self::keys_then_lines), with the engine told where the keys end, so
    /// that no part ends between equal ones.
    fn keys_kept_together(&self, direction: Direction) -> Job<'_> {
        let mapped = self.map(None, move |entry, keys, out| {
            entry.fill_keys(keys);
            let line = Written(|to| encode_last_line(entry.record.raw(), direction, to));
            out.emit((&keys[..], line), ())
        });
        self.thinned(mapped.partition_balanced())
            .reduce_grouped(move |_, mut lines, out| {
                while let Some((line, ())) = lines.next_ref() {
                    write_last_line(line, direction, out)?;
                }
                Ok(())
            })
    }

    fn stable<'j>(&'j self, checker: Option<&'j Checker<'_>>) -> Job<'j> {
        let mapped = self.map(
            checker,
            #[inline(always)]
            |entry, _, out| out.emit(Written(|to| _ = entry.encode_keys(to)), entry.record.raw()),
        );
        let mapped = self.partitioned(mapped, |ranges, keys| ranges.find(keys));
        self.thinned(mapped).each(|_, line, out| out.write(line))
    }

    /// Starts a job that calls `emit` with each entry and some scratch space.
    pub fn map<'j, K: Data, V: Data>(
        &'j self,
        checker: Option<&'j Checker<'_>>,
        emit: impl Fn(Entry<'_>, &mut Vec<u8>, &mut Emitter<'_, K, V>) -> Result<()>
        + Copy
        + Send
        + Sync
        + 'j,
    ) -> Mapped<'j, K, V> {
        Job::map_chunks(move || {
            let mut entries = Entries::new(self.reading, self.ordering);
            let mut scratch = Vec::new();
            move |chunk, out| match checker {
                None => entries.for_each(
                    chunk,
                    out,
                    #[inline(always)]
                    |entry, out| emit(entry, &mut scratch, out),
                ),
                Some(checker) => checker.check(&mut entries, chunk, out, |entry, out| {
                    emit(entry, &mut scratch, out)
                }),
            }
        })
    }

    /// Applies `--ranges`, where `find` looks a key up in them, or else balances the parts.
    pub fn partitioned<'j, K: Data, V: Data>(
        &self,
        mapped: Mapped<'j, K, V>,
        find: impl Fn(&Ranges, K::Ref<'_>) -> usize + Send + Sync + 'static,
    ) -> Mapped<'j, K, V> {
        match self.ranges.clone() {
            Some(ranges) => mapped.partition_by(move |key, _| find(&ranges, key)),
            None => mapped.partition_balanced(),
        }
    }

    /// Applies `-u` and `--limit`.
    pub fn thinned<'j, K: Data, V: Data>(&self, mapped: Mapped<'j, K, V>) -> Mapped<'j, K, V> {
        let mapped = if self.ordering.is_unique {
            mapped.unique()
        } else {
            mapped
        };
        self.limit.into_iter().fold(mapped, Mapped::limit)
    }

    /// `--limit` for a reducer that drops or reorders records, where the engine cannot count for
    /// it. Counting in order takes a single thread.
    pub fn quota(&self, engine: &mut Engine) -> Quota {
        if self.limit.is_some() {
            *engine = engine.clone().threads(1);
        }
        Quota(self.limit.map(AtomicU64::new))
    }
}

/// How many more records may be written, if there is a limit.
pub struct Quota(Option<AtomicU64>);

impl Quota {
    /// Whether one more may be, which is then counted.
    #[inline]
    pub fn take(&self) -> bool {
        let take_one = |left: u64| left.checked_sub(1);
        self.0
            .as_ref()
            .is_none_or(|left| left.fetch_update(Relaxed, Relaxed, take_one).is_ok())
    }
}

/// Where in a key the copy of its line's start begins and ends, and where the line's rest begins.
type Offsets = (usize, usize, usize);

struct KeysThenLine<'a> {
    entry: Entry<'a>,
    direction: Direction,
    offsets: &'a Cell<Offsets>,
}

impl Encode for KeysThenLine<'_> {
    type As = Opaque;

    #[inline(always)]
    fn encode(&self, to: &mut Encoder<'_>) {
        let keys = self.entry.encode_keys(to);
        let copy = keys.line_start;
        encode_last_line(&self.entry.record.raw()[copy.len()..], self.direction, to);
        self.offsets.set((copy.start, copy.end, keys.len));
    }
}

/// A value that is known only once its key has been encoded.
struct Late<'a>(&'a Cell<Offsets>);

impl Encode for Late<'_> {
    type As = Offsets;

    #[inline(always)]
    fn encode(&self, to: &mut Encoder<'_>) {
        self.0.get().encode(to);
    }
}
