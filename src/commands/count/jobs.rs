//! The jobs behind a count: of words, of groups, and of groups with aggregates.

use std::sync::Arc;

use super::ending::Ending;
use super::entry::{Ones, Summary, written};
use super::results::keys_len;
use super::streams::{Kind, Streams};
use crate::fields::{Parsed, Selection};
use crate::key::Encode;
use crate::{Job, Mapped};

/// With no `selection`, the words of every line. `is_plain` if rows need no more than a tab.
pub fn words<'j>(
    selection: Option<&'j Arc<Selection>>,
    is_plain: bool,
    ending: Ending<'j>,
) -> Job<'j> {
    let one = Ones::of(0);
    let words = match selection {
        None => Job::map(|line, out| line.words().try_for_each(|it| out.emit(it, Ones::of(0)))),
        Some(selection) => selection.map_rows(move || {
            move |row, out| row.record().words().try_for_each(|it| out.emit(it, one))
        }),
    };
    let words = words.combine(Ones::merge);
    if is_plain && ending.ranking.is_none() && ending.results.having.is_empty() {
        let words = words.partition_by(ending.partitioner);
        return words.each(|word, ones, out| out.write((word, ones.count)));
    }
    ending.of_counts(words, |ones| ones.count)
}

pub fn groups<'j>(selection: &'j Arc<Selection>, ending: Ending<'j>) -> Job<'j> {
    let streams = &ending.results.streams;
    let requests = &streams.requests;
    match (requests.any(|it| it.sum), requests.any(|it| it.extremes)) {
        _ if streams.streams.is_empty() => {
            let counts = entries::<0, 0>(selection, streams).combine(Ones::merge);
            ending.of_counts(counts, |ones| ones.count)
        }
        (false, false) => aggregated(entries::<0, 0>(selection, streams), ending),
        (false, true) => aggregated(entries::<0, 1>(selection, streams), ending),
        (true, false) => aggregated(entries::<1, 0>(selection, streams), ending),
        (true, true) => aggregated(entries::<1, 1>(selection, streams), ending),
    }
}

/// Folds the `entries` of each group into its row.
pub fn aggregated<'j, const SUM: usize, const EXTREMES: usize>(
    entries: Mapped<'j, Vec<u8>, Summary<SUM, EXTREMES>>,
    ending: Ending<'j>,
) -> Job<'j> {
    let results = ending.results;
    let mut entries = entries.combine(Summary::merge);
    if !results.streams.requests.any(|it| it.whole_group) {
        entries = entries.share_large_groups();
    }
    let keys = results.keys.clone();
    ending.of_groups(
        entries,
        move |key| keys_len(&keys, key),
        #[inline(always)]
        move |key, entries, scratch, mut sink| {
            let piece = entries.piece();
            scratch.group.fold(entries, sink.output())?;
            match results.complete(key, piece, &mut scratch.group, sink.output())? {
                true => sink.put(results, key, scratch),
                false => Ok(()),
            }
        },
    )
}

fn entries<'j, const SUM: usize, const EXTREMES: usize>(
    selection: &'j Arc<Selection>,
    streams: &'j Streams,
) -> Mapped<'j, Vec<u8>, Summary<SUM, EXTREMES>> {
    let key_count = streams.key_count;
    // The usual jobs have loops of their own, with little in them.
    match &streams.streams[..] {
        [] if SUM + EXTREMES == 0 => selection
            .map_rows(move || move |row, out| out.emit(group_key(row, key_count), Summary::of(0))),
        [only] if SUM + EXTREMES > 0 && only.kind == Kind::Summary => {
            selection.map_rows(move || {
                let field = only.field;
                move |row, out| match row.integer(field) {
                    Some(integer) => out.emit(group_key(row, key_count), Summary::of(integer)),
                    None => streams.emit_row(*row, out),
                }
            })
        }
        _ => selection.map_rows(move || move |row, out| streams.emit_row(*row, out)),
    }
}

#[inline(always)]
fn group_key(row: &Parsed<'_>, key_count: usize) -> impl Encode<As = Vec<u8>> {
    written(
        #[inline(always)]
        move |to| row.encode_key(0..key_count, to),
    )
}
