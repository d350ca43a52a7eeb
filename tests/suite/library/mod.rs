//! The typed API against answers worked out in memory, under engines that must not change them.

mod guide;
mod joining;
mod mapping;
mod misuse;
mod named;
mod partitions;
mod reducing;
mod settings;
mod sorter;
mod stages;

use std::collections::BTreeMap;
use std::fmt::Display;

use kway::{Destination, Engine, Input, Job, Record, SpillCodec, Stats};

use crate::harness::{Scratch, Tree};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// An engine, and the fewest merge passes that it takes for a [`Workload`]: 0 if nothing spills.
struct Setup {
    engine: Engine,
    passes: u64,
    name: String,
}

fn setups() -> impl Iterator<Item = Setup> {
    let table = [
        (32, 1, None, SpillCodec::Lz4, usize::MAX, 0),
        (512, 7, None, SpillCodec::Lz4, usize::MAX, 0),
        (32, 1, Some(4), SpillCodec::Lz4, 16, 2),
        (32, 2, Some(40), SpillCodec::Zstd(1), usize::MAX, 1),
        (64, 3, Some(8), SpillCodec::None, 2, 3),
        (256, 5, Some(16), SpillCodec::Zstd(1), 3, 2),
        (256, 7, Some(24), SpillCodec::Lz4, usize::MAX, 1),
    ];
    table.into_iter().map(|row| {
        let (memory, threads, spill_size, codec, merge_factor, passes) = row;
        let engine = Engine::new().memory(memory * MIB).threads(threads);
        let engine = engine.spill_codec(codec).merge_factor(merge_factor);
        Setup {
            engine: match spill_size {
                Some(size) => engine.spill_size(size * KIB),
                None => engine,
            },
            passes,
            name: format!("{row:?}"),
        }
    })
}

impl Setup {
    #[track_caller]
    fn assert_spilled_as_meant(&self, stats: &Stats) {
        let name = &self.name;
        assert_eq!(stats.runs > 0, self.passes > 0, "{name}: {stats:?}");
        assert!(stats.merge_passes >= self.passes, "{name}: {stats:?}");
    }
}

/// Lines of `key number`, where the number is the line's position, in plain and compressed files.
/// One key is hot, some start others, some share a long prefix, and some hold bytes to escape.
struct Workload {
    scratch: Scratch,
    rows: Vec<(String, u64)>,
}

impl Workload {
    const FILES: usize = 8;

    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut key = || match random.u8(..10) {
            0 | 1 => "hot".into(),
            2 => "\0\u{1}é".repeat(random.usize(..4)),
            3 => format!("{}{}", "prefix".repeat(12), random.u8(..)),
            _ => format!("k{}", random.u16(..3000)),
        };
        let rows: Vec<_> = (0..12_000).map(|number| (key(), number)).collect();
        let scratch = Scratch::new();
        for (file, rows) in rows.chunks(rows.len() / Self::FILES).enumerate() {
            let text = lines(rows.iter().map(|(key, number)| format!("{key} {number}")));
            scratch.write(&format!("in/{file}"), text);
        }
        scratch.run("gzip in/1 in/6; zstd -q --rm in/2");
        Self { scratch, rows }
    }

    fn input(&self) -> Input {
        Input::new([self.scratch.path("in")])
    }

    /// The rows in key order, and in input order within a key.
    fn sorted(&self) -> Vec<(String, u64)> {
        let mut rows = self.rows.clone();
        rows.sort();
        rows
    }

    fn groups(&self) -> BTreeMap<&str, Vec<u64>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (key, number) in &self.rows {
            groups.entry(key.as_str()).or_default().push(*number);
        }
        groups
    }

    fn folder(&self) -> Destination {
        Destination::folder(self.scratch.path("out")).overwrite()
    }

    /// Checks under every setup that `job` spills as meant and writes the files of `wanted`.
    #[track_caller]
    fn check<'j>(&self, job: impl Fn() -> Job<'j>, wanted: &Tree) {
        for (setup, stats) in self.check_files(job, wanted) {
            setup.assert_spilled_as_meant(&stats);
        }
    }

    /// The same, leaving the spilling for the caller to judge.
    #[track_caller]
    fn check_files<'j>(&self, job: impl Fn() -> Job<'j>, wanted: &Tree) -> Vec<(Setup, Stats)> {
        let mut results = Vec::new();
        for setup in setups() {
            let stats = job().run(&self.input(), &self.folder(), &setup.engine);
            let stats = stats.unwrap_or_else(|error| panic!("{}: {error}", setup.name));
            self.scratch.assert_tree("out", wanted, &setup.name);
            assert_eq!(stats.records_in, self.rows.len() as u64);
            results.push((setup, stats));
        }
        results
    }
}

fn parse(line: Record<'_>) -> (&str, u64) {
    let text = str::from_utf8(line.text()).unwrap();
    let (key, number) = text.split_once(' ').unwrap();
    (key, number.parse().unwrap())
}

/// A job whose mapper emits each row as it is.
fn rows<'j>() -> kway::Mapped<'j, String, u64> {
    Job::map(|line, out| {
        let (key, number) = parse(line);
        out.emit(key, number)
    })
}

fn lines(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| format!("{item}\n")).collect()
}

fn pairs<'a>(rows: impl IntoIterator<Item = &'a (String, u64)>) -> String {
    lines(rows.into_iter().map(|(key, n)| format!("{key}\t{n}")))
}

/// A finished folder with these part files.
fn parts(stage: char, texts: impl IntoIterator<Item = String>) -> Tree {
    let named = |(number, text)| (format!("part-{stage}-{number:05}"), text);
    let parts = texts.into_iter().enumerate().map(named);
    parts.chain([("_SUCCESS".into(), String::new())]).collect()
}
