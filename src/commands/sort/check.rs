//! Checks that input is in order, on all threads: `-c`, `-C`, and `-m` with `--by`.
//!
//! Each chunk is checked by itself and leaves a *stretch*: its first and last records. Stretches
//! that touch are compared and joined, so a file never has more of them than there are threads.

use std::collections::BTreeMap;
use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::sync::{Mutex, MutexGuard, PoisonError};

use clap::ValueEnum;
use kway::input::Place;
use kway::{Chunk, Destination, Error, ErrorKind, Job, Result, excerpt};

use super::batch::KeyBatch;
use super::entries::{Entries, Keyed, Keys, Ordering, count};
use crate::commands::field_args::Reading;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Verbosity {
    DiagnoseFirst,
    #[value(alias = "silent")]
    Quiet,
}

/// Runs `-c` or `-C`.
pub fn run(
    mut reading: Reading<'_>,
    ordering: &Ordering,
    verbosity: Verbosity,
) -> Result<ExitCode> {
    // Not even a header is written.
    reading.destination = Destination::stdout();
    let checker = Checker {
        forbids_repeats: ordering.is_unique,
        ..Checker::new(ordering)
    };
    let (reading, checker) = (&reading, &checker);
    let job = Job::map_chunks(|| {
        let mut entries = Entries::new(reading, ordering);
        let mut batch = KeyBatch::default();
        move |chunk, out| {
            let tally = batch.fill(&mut entries, chunk, |_| Ok(()))?;
            checker.check(chunk, &batch)?;
            count(tally, out)
        }
    });
    let result = reading.run(job.map_only().then(|_| checker.check_between_files()));
    let Some((place, record)) = checker.state().first_disorder.take() else {
        return result.map(|_| ExitCode::SUCCESS);
    };
    if verbosity == Verbosity::DiagnoseFirst {
        let mut stderr = std::io::stderr();
        let shown = if stderr.is_terminal() {
            excerpt(&record).into()
        } else {
            record
        };
        let message = [
            format!("kway sort: {place}: disorder: ").as_bytes(),
            &shown,
            b"\n",
        ]
        .concat();
        // The status says it all if this cannot be written.
        let _ = stderr.write_all(&message);
    }
    Ok(ExitCode::FAILURE)
}

pub struct Checker<'a> {
    ordering: &'a Ordering,
    /// Whether a record that `-u` would drop is out of order.
    forbids_repeats: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// By file and starting offset.
    stretches: BTreeMap<(usize, u64), Stretch>,
    first_disorder: Option<(Place, Vec<u8>)>,
}

/// A part of a file that is known to be in order.
struct Stretch {
    end: u64,
    /// Absent if all its records were filtered out.
    edges: Option<Edges>,
}

struct Edges {
    first_place: Place,
    first: Edge,
    last: Edge,
}

struct Edge {
    keys: Vec<u8>,
    record: Vec<u8>,
}

impl Edge {
    fn new((keys, record): Keyed<'_>) -> Self {
        Self {
            keys: keys.into(),
            record: record.into(),
        }
    }

    fn keyed(&self) -> Keyed<'_> {
        (&self.keys, &self.record)
    }
}

impl<'a> Checker<'a> {
    pub fn new(ordering: &'a Ordering) -> Self {
        Self {
            ordering,
            forbids_repeats: false,
            state: Mutex::default(),
        }
    }

    /// Fails if the file of `chunk`, whose keys are in `batch`, is known to be out of order.
    pub fn check(&self, chunk: &Chunk<'_>, batch: &KeyBatch) -> Result<()> {
        let keyed = |index| batch.keyed(index, chunk.bytes());
        let place = |index| {
            let offset = chunk.offset() + batch.record_start(index) as u64;
            let record = chunk.records().find(|record| record.offset() == offset);
            record.expect("a record of the chunk").place()
        };
        let mut previous_rank = 0;
        let is_misplaced = |&index: &usize| {
            let rank = batch.rank(index, chunk.bytes(), self.ordering);
            std::mem::replace(&mut previous_rank, rank) >= rank
                && index > 0
                && !self.may_follow(keyed(index - 1), keyed(index))
        };
        // The chunk's first record may be out of order too, so its stretch is added in any case.
        if let Some(index) = (0..batch.len()).find(is_misplaced) {
            self.state().disorder(place(index), keyed(index).1);
        }
        let stretch = Stretch {
            end: chunk.offset() + chunk.bytes().len() as u64,
            edges: batch.len().checked_sub(1).map(|last| Edges {
                first_place: place(0),
                first: Edge::new(keyed(0)),
                last: Edge::new(keyed(last)),
            }),
        };
        self.add(chunk.file().index(), chunk.offset(), stretch)
    }

    #[inline]
    fn may_follow(&self, earlier: Keyed<'_>, later: Keyed<'_>) -> bool {
        let is_repeat = || !matches!(self.ordering.keys, Keys::Fields(_)) || earlier.1 == later.1;
        let order = self.ordering.compare(earlier, later);
        order.is_lt() || order.is_eq() && !(self.forbids_repeats && is_repeat())
    }

    fn add(&self, file: usize, mut start: u64, mut stretch: Stretch) -> Result<()> {
        let state = &mut *self.state();
        let before = state.stretches.range((file, 0)..(file, start)).next_back();
        let before = before
            .filter(|(_, before)| before.end == start)
            .map(|(key, _)| *key);
        if let Some((key, before)) = before.and_then(|key| state.stretches.remove_entry(&key)) {
            (start, stretch) = (key.1, self.join(before, stretch, state));
        }
        if let Some(after) = state.stretches.remove(&(file, stretch.end)) {
            stretch = self.join(stretch, after, state);
        }
        state.stretches.insert((file, start), stretch);
        state.verdict()
    }

    /// Checks that the files, which have all been read, follow one another too.
    fn check_between_files(&self) -> Result<()> {
        let state = &mut *self.state();
        let files = std::mem::take(&mut state.stretches).into_values();
        files.reduce(|earlier, later| self.join(earlier, later, state));
        state.verdict()
    }

    fn join(&self, earlier: Stretch, later: Stretch, state: &mut State) -> Stretch {
        let edges = match (earlier.edges, later.edges) {
            (Some(earlier), Some(later)) => {
                if !self.may_follow(earlier.last.keyed(), later.first.keyed()) {
                    state.disorder(later.first_place, &later.first.record);
                }
                Some(Edges {
                    last: later.last,
                    ..earlier
                })
            }
            (earlier, later) => earlier.or(later),
        };
        Stretch {
            end: later.end,
            edges,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// Notes a record that is out of order.
    fn disorder(&mut self, place: Place, record: &[u8]) {
        if self
            .first_disorder
            .as_ref()
            .is_none_or(|(first, _)| place < *first)
        {
            self.first_disorder = Some((place, record.into()));
        }
    }

    /// Fails once any disorder is known.
    fn verdict(&self) -> Result<()> {
        let Some((place, record)) = &self.first_disorder else {
            return Ok(());
        };
        let error = Error::new(
            ErrorKind::BadRecord,
            format!("disorder: {}", excerpt(record)),
        );
        Err(error
            .at(place)
            .with_hint("leave out -m to sort inputs that are not in order"))
    }
}
