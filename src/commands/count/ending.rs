//! Puts together the stages that follow the one in which groups are folded.
//!
//! ```text
//! groups ─ --having ─▶ [fill] ─▶ [ranking] ─▶ row writer
//! ```

use super::fill::Fill;
use super::partition::Partitioner;
use super::ranking::{NextStage, Ranking};
use super::results::{Results, Scratch};
use crate::key::Data;
use crate::{Job, Mapped, Output, Result, Rows};

/// Where the groups go once they are counted.
pub struct Ending<'j> {
    pub results: &'j Results,
    pub partitioner: Partitioner,
    /// There is one if there is a `fill`.
    pub ranking: Option<&'j Ranking>,
    pub fill: Option<&'j Fill>,
}

/// Where one reducer puts its rows.
pub enum Sink<'a, 'e> {
    Output(&'a mut Output),
    Ranking(&'a Ranking, &'a mut NextStage<'e>),
    Fill(&'a Ranking, &'a mut NextStage<'e>),
}

impl<'a, 'e> Sink<'a, 'e> {
    #[inline(always)]
    fn next_stage(ranking: &'a Ranking, fills: bool, out: &'a mut NextStage<'e>) -> Self {
        match fills {
            true => Self::Fill(ranking, out),
            false => Self::Ranking(ranking, out),
        }
    }

    /// Takes the row of the group in `scratch`.
    #[inline(always)]
    pub fn put(&mut self, results: &Results, key: &[u8], scratch: &mut Scratch) -> Result<()> {
        match self {
            Self::Fill(ranking, out) => Fill::emit(results, ranking, key, scratch, out),
            _ if !results.keeps(key, scratch)? => Ok(()),
            Self::Ranking(ranking, out) => ranking.emit(results, key, scratch, out),
            Self::Output(out) => results.write(key, scratch, out),
        }
    }

    #[inline(always)]
    pub fn output(&self) -> &Output {
        match self {
            Self::Output(out) => out,
            Self::Ranking(_, out) | Self::Fill(_, out) => out,
        }
    }
}

impl<'j> Ending<'j> {
    /// For groups that are one entry each, of which `rows` gives the count.
    pub fn of_counts<V: Data>(
        self,
        counts: Mapped<'j, Vec<u8>, V>,
        rows: impl Fn(V::Ref<'_>) -> u64 + Send + Sync + 'j,
    ) -> Job<'j> {
        let (results, fills) = (self.results, self.fill.is_some());
        let Some(ranking) = self.ranking else {
            let counts = counts.partition_by(self.partitioner);
            return counts.each(move |key, count, out| {
                results.with_scratch(|scratch| {
                    scratch.group.rows = rows(count);
                    Sink::Output(out).put(results, key, scratch)
                })
            });
        };
        let rows = counts.each_into(move |key, count, out| {
            results.with_scratch(|scratch| {
                scratch.group.rows = rows(count);
                Sink::next_stage(ranking, fills, out).put(results, key, scratch)
            })
        });
        self.ranked(rows, ranking)
    }

    /// For groups that `fold` makes rows of. `group_len` says how much of a key names its group.
    pub fn of_groups<K, V: Data, F>(
        self,
        records: Mapped<'j, K, V>,
        group_len: impl Fn(&[u8]) -> usize + Send + Sync + 'static,
        fold: F,
    ) -> Job<'j>
    where
        K: for<'a> Data<Ref<'a> = &'a [u8]>,
        F: Fn(&[u8], Rows<'_, K, V>, &mut Scratch, Sink<'_, '_>) -> Result<()> + Send + Sync + 'j,
    {
        let (results, fills) = (self.results, self.fill.is_some());
        let Some(ranking) = self.ranking else {
            let records = records.partition_by(self.partitioner);
            return records.reduce_prefixed(group_len, move |key, records, out| {
                results.with_scratch(|scratch| fold(key, records, scratch, Sink::Output(out)))
            });
        };
        let rows = records.reduce_prefixed_into(group_len, move |key, records, out| {
            let sink = Sink::next_stage(ranking, fills, out);
            results.with_scratch(|scratch| fold(key, records, scratch, sink))
        });
        self.ranked(rows, ranking)
    }

    fn ranked(self, mut rows: Mapped<'j, Vec<u8>, Vec<u8>>, ranking: &'j Ranking) -> Job<'j> {
        if let Some(fill) = self.fill {
            rows = fill.stage(rows, self.results, ranking);
        }
        ranking.job(rows, self.results, self.partitioner)
    }
}
