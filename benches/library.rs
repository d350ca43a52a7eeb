//! Times `Job` and `Sorter`, in memory and spilling: `cargo bench --bench library`.

mod data;

use std::fs::{self, File};
use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use kway::{Destination, Engine, Input, Job, Result, Sorter, Stats};

/// Each with its name, and whether the benches spill in it.
fn engines() -> [(&'static str, Engine, bool); 2] {
    let engine = Engine::new().memory(512 << 20);
    [
        ("in_memory", engine.clone(), false),
        ("spilling", engine.spill_size(1 << 20), true),
    ]
}

fn sort() -> Job<'static> {
    Job::map(|line, out| out.emit(line.text(), ())).each(|line, (), out| out.write(line))
}

fn word_count() -> Job<'static> {
    Job::map(|line, out| line.words().try_for_each(|word| out.emit(word, 1u64)))
        .combine(|total, more| *total += more)
        .reduce(|word, counts, out| out.write((word, counts.sum::<u64>())))
}

/// A reducer with no combiner, which gets each key's values in input order.
fn last_offset_by_host() -> Job<'static> {
    Job::map(|line, out| out.emit(line.words().next().unwrap_or_default(), line.offset()))
        .reduce(|host, offsets, out| out.write((host, offsets.last().unwrap_or_default())))
}

fn jobs(criterion: &mut Criterion) {
    let (lines, folder) = (data::log_lines(), tempfile::tempdir().unwrap());
    let path = folder.path().join("log");
    fs::write(&path, lines.join(&b'\n')).unwrap();
    let input = Input::new([path]);
    let discard = Destination::descriptor(File::create("/dev/null").unwrap());

    let mut group = criterion.benchmark_group("job");
    group.throughput(Throughput::Bytes(data::size(&lines)));
    for (name, job) in [
        ("sort", sort as fn() -> _),
        ("word_count", word_count),
        ("last_offset_by_host", last_offset_by_host),
    ] {
        for (setting, engine, spills) in engines() {
            let stats = || job().run(&input, &discard, &engine).unwrap();
            let run = || assert_eq!(stats().runs > 0, spills);
            group.bench_function(format!("{name}/{setting}"), |b| b.iter(run));
        }
    }
}

fn sort_with_positions(keys: &[Vec<u8>], engine: &Engine) -> Result<Stats> {
    let mut sorter = Sorter::<Vec<u8>, usize>::new(engine)?;
    for (position, key) in keys.iter().enumerate() {
        sorter.push(key, position)?;
    }
    let mut sorted = sorter.finish()?;
    while let Some(record) = sorted.next_ref()? {
        black_box(record);
    }
    Ok(sorted.stats())
}

fn sorter(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("sorter");
    for (name, keys) in [
        ("random", data::random()),
        ("log_lines", data::log_lines()),
        ("words", data::words(1_000_000)),
    ] {
        group.throughput(Throughput::Bytes(data::size(&keys)));
        for (setting, engine, spills) in engines() {
            let run = || {
                assert_eq!(
                    sort_with_positions(&keys, &engine).unwrap().runs > 0,
                    spills
                )
            };
            group.bench_function(format!("{name}/{setting}"), |b| b.iter(run));
        }
    }
}

criterion_group! {
    name = library;
    config = Criterion::default().sample_size(20);
    targets = jobs, sorter
}
criterion_main!(library);
