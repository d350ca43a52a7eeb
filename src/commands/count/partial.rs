//! What a mapper holds back of one stream, for each of its numbered groups.
//!
//! Each kind takes a batch in a loop of its own, and leaves what it cannot hold to be emitted.

use super::blocks::Packer;
use super::entry::{Shape, Summary, entry_key, with_len, written};
use super::numbering::{Numbering, Numbers};
use super::streams::{Entries, Kind, Stream, Streams};
use crate::Result;
use crate::fields::{BATCH, Number, ParsedRows, Value, bits};
use crate::key::Encoder;
use crate::memory::KIB;

/// Sums are not taken to a finer scale, at which the usual numbers might not fit.
const FINEST_SCALE: u8 = 9;
/// The most that a stream holds of places and their values, and the most for one.
const PICKED_BYTES: usize = 512 * KIB;
const LONGEST_PICK: usize = KIB;

/// The rows of a batch that have a group's number.
pub struct Batch<'a> {
    pub rows: &'a ParsedRows<'a>,
    pub numbered: u64,
    pub numbers: &'a Numbers,
    /// What the rows lie in.
    pub chunk: &'a [u8],
}

impl Batch<'_> {
    /// Gives `take` each row's bit and group, and returns the bits of those that it did not take.
    #[inline(always)]
    fn offer(&self, mut take: impl FnMut(usize, usize) -> bool) -> u64 {
        let mut left = 0;
        for row in bits(self.numbered) {
            if !take(row, self.numbers[row % BATCH].into()) {
                left |= 1 << row;
            }
        }
        left
    }
}

/// Where a stream's entries go when it lets go of them.
pub struct Outlet<'a, 'e, const SUM: usize, const EXTREMES: usize> {
    pub groups: &'a Numbering,
    /// For each group, the rows that no entry of the first stream has counted yet.
    pub uncounted: &'a mut [u64],
    pub out: &'a mut Entries<'e, SUM, EXTREMES>,
}

pub struct Partial<const SUM: usize, const EXTREMES: usize> {
    /// The stream's.
    number: usize,
    held: Held<SUM, EXTREMES>,
}

enum Held<const SUM: usize, const EXTREMES: usize> {
    Nothing,
    /// All have the same shape.
    Summaries(Shape, Vec<Summary<SUM, EXTREMES>>),
    Numbers(Packer),
    Picks(Picks),
}

impl<const SUM: usize, const EXTREMES: usize> Partial<SUM, EXTREMES> {
    pub fn new(streams: &Streams, number: usize, capacity: usize) -> Self {
        let stream = &streams.streams[number];
        let held = match stream.kind {
            Kind::Summary | Kind::Matches => {
                Held::Summaries(Shape::INTEGER, Vec::with_capacity(capacity))
            }
            Kind::List if stream.has_blocks => Held::Numbers(Packer::new()),
            Kind::List => Held::Nothing,
            Kind::Placed => Held::Picks(Picks::new(streams, stream, capacity)),
        };
        Self { number, held }
    }

    /// The memory that one of `stream` takes in all, and besides for each group.
    pub fn memory(stream: &Stream) -> (usize, usize) {
        match stream.kind {
            Kind::Summary | Kind::Matches => (0, size_of::<Summary<SUM, EXTREMES>>()),
            Kind::List => (usize::from(stream.has_blocks) * Packer::MEMORY, 0),
            Kind::Placed => (PICKED_BYTES, 2 * size_of::<Vec<u8>>()),
        }
    }

    /// Takes what it can of `batch`, and returns a bit for each of the other rows.
    #[inline]
    pub fn add(
        &mut self,
        streams: &Streams,
        batch: &Batch<'_>,
        outlet: &mut Outlet<'_, '_, SUM, EXTREMES>,
    ) -> Result<u64> {
        let stream = &streams.streams[self.number];
        let (rows, field, end) = (batch.rows, stream.field, outlet.groups.end());
        let (left, is_full) = match &mut self.held {
            Held::Nothing => (batch.numbered, false),
            Held::Summaries(shape, summaries) => {
                summaries.resize(end, Summary::empty());
                if stream.kind == Kind::Matches {
                    return Ok(add_matches(field, summaries, batch));
                }
                let left = add_summaries(field, *shape, summaries, batch);
                if left != 0 {
                    self.change_shape(stream, batch, left, outlet)?;
                }
                (left, false)
            }
            Held::Numbers(packer) => {
                let left = batch.offer(|row, group| match rows.row(row).get(field) {
                    Value::Number(Number::Small { mantissa, scale }) => {
                        packer.push(group, mantissa, scale)
                    }
                    value => matches!(value, Value::None),
                });
                (left, packer.room() < BATCH)
            }
            Held::Picks(picks) => (picks.add(streams, stream, batch, end), picks.is_full()),
        };
        if is_full {
            self.flush(outlet)?;
        }
        Ok(left)
    }

    /// Starts again with the shape of one of the rows `left`, if that suits later rows better.
    #[cold]
    fn change_shape(
        &mut self,
        stream: &Stream,
        batch: &Batch<'_>,
        left: u64,
        outlet: &mut Outlet<'_, '_, SUM, EXTREMES>,
    ) -> Result<()> {
        let shapes = bits(left).map(|row| stream.shape(&batch.rows.row(row)).0);
        let holdable = |it: &Shape| it.0 <= FINEST_SCALE || !it.is_scale() && *it != Shape::IN_KEY;
        if let Held::Summaries(shape, _) = self.held
            && let Some(new) = shapes.filter(holdable).find(|it| it.0 > shape.0)
        {
            self.flush(outlet)?;
            if let Held::Summaries(shape, _) = &mut self.held {
                *shape = new;
            }
        }
        Ok(())
    }

    /// Emits all that it holds.
    pub fn flush(&mut self, outlet: &mut Outlet<'_, '_, SUM, EXTREMES>) -> Result<()> {
        let (number, groups, out) = (self.number, outlet.groups, &mut *outlet.out);
        match &mut self.held {
            Held::Nothing => {}
            Held::Summaries(shape, summaries) => {
                for (group, summary) in summaries.drain(..).enumerate().filter(|it| it.1.count > 0)
                {
                    let key = groups.key(group);
                    match (number, *shape) {
                        (0, Shape::INTEGER) => out.emit(written(|to| to.raw(key)), summary),
                        _ => out.emit(entry_key(key, number, |to| to.byte(shape.0)), summary),
                    }?;
                    outlet.uncounted[group] -= if number == 0 { summary.count } else { 0 };
                }
            }
            Held::Numbers(packer) => packer.flush(number, groups, out)?,
            Held::Picks(picks) => {
                picks.bytes = 0;
                for (group, picked) in picks.picked.drain(..).enumerate() {
                    for rest in picked.iter().filter(|it| !it.is_empty()) {
                        let key = entry_key(groups.key(group), number, |to| to.raw(rest));
                        out.emit(key, Summary::counting(0))?;
                    }
                }
            }
        }
        Ok(())
    }
}

#[inline(never)]
fn add_matches<const SUM: usize, const EXTREMES: usize>(
    field: usize,
    summaries: &mut [Summary<SUM, EXTREMES>],
    batch: &Batch<'_>,
) -> u64 {
    batch.offer(|row, group| {
        let matches = batch.rows.row(row).is_true(field);
        summaries[group] = Summary::counting(summaries[group].count + u64::from(matches));
        true
    })
}

#[inline(never)]
fn add_summaries<const SUM: usize, const EXTREMES: usize>(
    field: usize,
    shape: Shape,
    summaries: &mut [Summary<SUM, EXTREMES>],
    batch: &Batch<'_>,
) -> u64 {
    let mut add = |group: usize, integer: Option<i64>| {
        (integer.map(|it| summaries[group].merge(Summary::of(it)))).is_some()
    };
    let numbered = match shape {
        Shape::INTEGER => batch.offer(|row, group| add(group, batch.rows.row(row).integer(field))),
        _ => batch.numbered,
    };
    Batch { numbered, ..*batch }.offer(|row, group| {
        match Shape::of(batch.rows.row(row).get(field)) {
            (Shape::NO_VALUE, _) => true,
            (Shape::IN_KEY, _) => false,
            (own, integer) if own == shape => add(group, Some(integer)),
            (own, mantissa) if own.0 < shape.0 && shape.is_scale() => add(
                group,
                mantissa.checked_mul(10i64.pow((shape.0 - own.0).into())),
            ),
            _ => false,
        }
    })
}

/// The first and the last of each group's values so far.
struct Picks {
    /// Whether the first is wanted, and whether the last is.
    wanted: [bool; 2],
    /// What the key of each one's entry has after the stream's number, or nothing.
    picked: Vec<[Vec<u8>; 2]>,
    /// What the heap has given for those.
    bytes: usize,
    scratch: Box<[u8; LONGEST_PICK]>,
}

impl Picks {
    fn new(streams: &Streams, stream: &Stream, capacity: usize) -> Self {
        let reads = || (stream.columns.iter()).map(|&it| streams.requests.0[it].reads());
        Self {
            wanted: [reads().any(|it| it.first), reads().any(|it| it.last)],
            picked: Vec::with_capacity(capacity),
            bytes: 0,
            scratch: Box::new([0; LONGEST_PICK]),
        }
    }

    fn is_full(&self) -> bool {
        self.bytes + 4 * BATCH * LONGEST_PICK > PICKED_BYTES
    }

    #[inline(never)]
    fn add(&mut self, streams: &Streams, stream: &Stream, batch: &Batch<'_>, end: usize) -> u64 {
        self.picked.resize(end, Default::default());
        let mut left = 0;
        for (which, is_last) in [false, true].into_iter().enumerate() {
            // The last is sought from the batch's end, so that a group's is replaced less often.
            let rows = match is_last {
                _ if !self.wanted[which] => 0,
                true => batch.numbered.reverse_bits(),
                false => batch.numbered,
            };
            for index in bits(rows).map(|it| if is_last { BATCH - 1 - it } else { it }) {
                let row = &batch.rows.row(index);
                if matches!(row.get(stream.field), Value::None) {
                    continue;
                }
                let picked = &mut self.picked[usize::from(batch.numbers[index])][which];
                let mut to = Encoder::new(&mut self.scratch[..], batch.chunk);
                streams.encode_place(row, &mut to);
                let len = to.position();
                // Places differ before either ends, so what follows one does not count.
                let place = self.scratch.get(..len).filter(|_| !picked.is_empty());
                if place.is_some_and(|place| (*place > **picked) != is_last) {
                    continue;
                }
                let mut to = Encoder::new(&mut self.scratch[len.min(LONGEST_PICK)..], batch.chunk);
                with_len(&mut to, |to| stream.encode_value(row, Shape::IN_KEY, to));
                let len = len + to.position();
                let Some(rest) = self.scratch.get(..len) else {
                    left |= 1 << index;
                    continue;
                };
                picked.clear();
                if picked.capacity() < len {
                    self.bytes -= picked.capacity().min(self.bytes);
                    picked.reserve_exact(len.next_power_of_two());
                    self.bytes += picked.capacity() + 16;
                }
                picked.extend_from_slice(rest);
            }
        }
        left
    }
}
