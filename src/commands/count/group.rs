//! Folds the entries of one group, as they stream from the merge, into its aggregates.

use super::aggregates::{Addend, Aggregate, Digest, count_value};
use super::blocks::{Readers, Unsorted};
use super::entry::{Shape, Summary, take_last};
use super::long::wait_to_copy;
use super::streams::{Kind, Stream, Streams};
use crate::commands::printer::KeyReader;
use crate::fields::Value;
use crate::key::Decoder;
use crate::{Output, Result, Rows};

/// One thread's state for one group after another.
pub struct Group {
    pub rows: u64,
    pub aggregates: Vec<Box<dyn Aggregate>>,
    streams: Vec<Stream>,
    reader: KeyReader,
    unsorted: Unsorted,
    /// The number of the stream that those values are of.
    unsorted_in: usize,
}

impl Group {
    pub fn new(streams: &Streams) -> Self {
        Self {
            rows: 0,
            aggregates: streams.aggregates(),
            streams: streams.streams.clone(),
            reader: KeyReader::default(),
            unsorted: Unsorted::default(),
            unsorted_in: 0,
        }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.rows = 0;
        self.aggregates.iter_mut().for_each(|it| it.clear());
    }

    #[inline(always)]
    pub fn fold<const SUM: usize, const EXTREMES: usize>(
        &mut self,
        mut entries: Rows<'_, Vec<u8>, Summary<SUM, EXTREMES>>,
        out: &Output,
    ) -> Result<()> {
        self.clear();
        while let Some((key, summary)) = entries.next_ref() {
            if key.is_empty() {
                self.rows += summary.count;
                let digest = summary.digest(Shape::INTEGER);
                for &column in &self.streams[0].columns {
                    self.aggregates[column].add_summary(&digest);
                }
            } else {
                self.add(key, summary, out)?;
            }
        }
        if !self.unsorted.is_empty() {
            self.end_list();
        }
        Ok(())
    }

    /// Adds another piece of the same group.
    pub fn add_piece(&mut self, piece: &Self) {
        self.rows += piece.rows;
        for (aggregate, more) in self.aggregates.iter_mut().zip(&piece.aggregates) {
            aggregate.add_piece(&**more);
        }
    }

    /// The value in a column, counted from that of the count.
    #[inline]
    pub fn total(&mut self, column: usize) -> Value<'_> {
        match column.checked_sub(1) {
            None => count_value(self.rows),
            Some(index) => self.aggregates[index].value(self.rows),
        }
    }

    /// The same as the shuffle had it, where [that says more](Aggregate::encoded).
    #[inline]
    pub fn encoded(&self, column: usize) -> Option<&[u8]> {
        self.aggregates[column.checked_sub(1)?].encoded()
    }

    #[inline(never)]
    fn add<const SUM: usize, const EXTREMES: usize>(
        &mut self,
        key: &[u8],
        summary: Summary<SUM, EXTREMES>,
        out: &Output,
    ) -> Result<()> {
        let mut from = Decoder::new(key, &mut []);
        let (number, mut rest) = (from.unsigned() as usize, from.remaining());
        self.rows += if number == 0 { summary.count } else { 0 };
        match self.streams[number].kind {
            Kind::Summary | Kind::Matches => self.add_summary(number, rest, summary),
            Kind::List if self.streams[number].has_blocks => {
                self.add_block(number, take_last(&mut rest), rest, summary.count);
            }
            Kind::List if rest == Value::NONE_KEY => {}
            Kind::List => {
                for &column in &self.streams[number].columns {
                    self.aggregates[column].add_listed(rest, summary.count);
                }
            }
            Kind::Placed => return self.add_placed(number, take_last(&mut rest), rest, out),
        }
        Ok(())
    }

    /// Adds a block, or if that is empty the `value` that its entry starts with.
    #[inline(always)]
    fn add_block(&mut self, number: usize, block: &[u8], value: &[u8], count: u64) {
        if self.unsorted_in != number {
            self.end_list();
            self.unsorted_in = number;
        }
        let readers = &mut Readers {
            aggregates: &mut self.aggregates,
            columns: &self.streams[number].columns,
        };
        if !block.is_empty() {
            return self.unsorted.add(block, count, readers);
        }
        if !self.unsorted.is_empty() {
            let bound = self.reader.take_typed(false, &mut { value });
            self.unsorted.release_below(bound, readers);
        }
        if value != Value::NONE_KEY {
            readers.add(value, count);
        }
    }

    fn end_list(&mut self) {
        self.unsorted.release_all(&mut Readers {
            aggregates: &mut self.aggregates,
            columns: &self.streams[self.unsorted_in].columns,
        });
    }

    /// Adds to the stream of this `number`. `rest` is what an entry's key has after that.
    #[inline(always)]
    pub fn add_summary<const SUM: usize, const EXTREMES: usize>(
        &mut self,
        number: usize,
        rest: &[u8],
        summary: Summary<SUM, EXTREMES>,
    ) {
        let digest = match Shape(rest[0]) {
            Shape::NO_VALUE => return,
            Shape::IN_KEY => {
                let value = self.reader.take_typed(false, &mut &rest[1..]);
                let sum = match value {
                    Value::Number(number) => Addend::Each(number),
                    _ => Addend::Scaled(0, 0),
                };
                Digest {
                    count: summary.count,
                    sum,
                    extremes: [value; 2],
                }
            }
            shape => summary.digest(shape),
        };
        for &column in &self.streams[number].columns {
            self.aggregates[column].add_summary(&digest);
        }
    }

    #[inline]
    pub fn add_placed(
        &mut self,
        number: usize,
        value: &[u8],
        place: &[u8],
        out: &Output,
    ) -> Result<()> {
        if value == Value::NONE_KEY {
            return Ok(());
        }
        wait_to_copy(value.len() + place.len(), out)?;
        for &column in &self.streams[number].columns {
            self.aggregates[column].add_placed(value, place);
        }
        Ok(())
    }
}
