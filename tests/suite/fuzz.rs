//! Runs the fuzz targets' checks on seeded bytes and on their saved corpus.

#[path = "../../fuzz/src/lib.rs"]
mod checks;

use std::panic::catch_unwind;

use checks::merge;
use checks::workload::{Fold, Settings, Step, Workload};
use kway::Engine;

/// Runs `check` on `count` random inputs. `KWAY_FUZZ_SCALE=10` tries ten times as many.
fn seeded<T>(count: u64, longest: usize, check: fn(&[u8]) -> T) -> Vec<T> {
    let scale = std::env::var("KWAY_FUZZ_SCALE").map_or(1, |scale| scale.parse().unwrap());
    let attempt = |seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut bytes = vec![0; rng.usize(..=longest)];
        rng.fill(&mut bytes);
        catch_unwind(|| check(&bytes)).unwrap_or_else(|_| panic!("seed {seed} fails"))
    };
    (0..count * scale).map(attempt).collect()
}

#[test]
fn the_merge_agrees_with_its_model() {
    let reached = seeded(600, 600, merge::check);
    let count = |test: fn(&&merge::Reach) -> bool| reached.iter().filter(test).count();
    assert!(count(|reach| reach.stats.runs == 0) > 10);
    assert!(count(|reach| reach.stats.merge_passes > 2) > 50);
    assert!(count(|reach| reach.ranges > 10) > 50);
}

/// A workload that is too long for the fuzzer to build: one collector, and a record for each key.
fn long_workload(fold: Fold, size: usize, keys: impl Iterator<Item = u32>) -> Workload {
    let pushes = keys.map(|key| Step::Push {
        key: key.to_le_bytes().to_vec(),
        value: Vec::new(),
    });
    let first = Step::Collector { size, buffers: 1 };
    Workload {
        settings: Settings {
            fold,
            partitions: 3,
            block_size: 4096,
            fan_in: usize::MAX,
            threads: 2,
            stride: 2,
            ..Settings::default()
        },
        steps: std::iter::once(first).chain(pushes).collect(),
    }
}

#[test]
fn a_table_that_steps_aside_loses_no_count() {
    let keys = (0..270_000).chain((0..10_000).map(|n| n % 5000));
    let workload = long_workload(Fold::Sum, 1 << 19, keys);
    let reach = merge::verify(&workload, Engine::new()).unwrap();
    assert!(reach.stats.runs > 1);
}

#[test]
fn a_collector_with_thousands_of_runs_merges_some_early() {
    let workload = long_workload(Fold::KeepAll, 1024, (0..110_000).map(|n| n % 999));
    let reach = merge::verify(&workload, Engine::new()).unwrap();
    assert!(reach.stats.runs > 2000 && reach.stats.merge_passes > 1);
}
