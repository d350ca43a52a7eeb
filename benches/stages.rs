//! Times each stage of the shuffle by itself, on one thread: `cargo bench --bench stages`.

mod data;

use std::hint::black_box;

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use kway::internals::{BLOCK_SIZE, Collector, Rules, Shuffle};
use kway::{Engine, SpillCodec};

/// Holds every record, so that only the bench decides when to spill.
const BUFFER: usize = 64 << 20;
const CODECS: [SpillCodec; 3] = [SpillCodec::None, SpillCodec::Lz4, SpillCodec::Zstd(1)];

fn shuffle(codec: SpillCodec, rules: Rules) -> Shuffle {
    let engine = Engine::new().memory(4 * BUFFER).threads(1);
    Shuffle::new(&engine.spill_codec(codec), BLOCK_SIZE, rules)
}

/// A collector that has taken `keys`, each with a count of one.
fn filled(shuffle: &Shuffle, keys: &[Vec<u8>]) -> Collector {
    let mut collector = shuffle.collector(BUFFER, BUFFER).unwrap();
    for key in keys {
        collector.push(key, &[1]).unwrap();
    }
    collector
}

fn buffer_sort(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("buffer_sort");
    let mut in_order = data::log_lines();
    in_order.sort();
    for (name, keys) in [
        ("random", data::random()),
        ("log_lines", data::log_lines()),
        ("words", data::words(1_000_000)),
        ("in_order", in_order),
    ] {
        group.throughput(Throughput::Bytes(data::size(&keys)));
        let fill = || {
            let shuffle = shuffle(SpillCodec::None, Rules::default());
            (filled(&shuffle, &keys), shuffle)
        };
        // The shuffle is returned so that unmapping its buffer is not timed.
        let sort = |(collector, shuffle): (Collector, _)| (collector.finish().unwrap(), shuffle);
        group.bench_function(name, |b| {
            b.iter_batched(fill, sort, BatchSize::PerIteration)
        });
    }
}

fn combine_table(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("combine_table");
    group.throughput(Throughput::Elements(data::RECORDS as u64));
    for (name, keys) in [
        ("few_words", data::words(1000)),
        ("many_words", data::words(1_000_000)),
        ("long_distinct_keys", data::random()),
    ] {
        let mut rules = Rules::default();
        rules.sum();
        let shuffle = shuffle(SpillCodec::None, rules);
        group.bench_function(name, |b| b.iter(|| filled(&shuffle, &keys)));
    }
}

/// The keys are in order already, which leaves encoding, compressing and writing them.
fn run_writing(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("run_writing");
    let mut keys = data::log_lines();
    keys.sort();
    group.throughput(Throughput::Bytes(data::size(&keys)));
    for codec in CODECS {
        let fill = || filled(&shuffle(codec, Rules::default()), &keys);
        let spill = |collector: &mut Collector| collector.spill().unwrap();
        group.bench_function(codec.to_string(), |b| {
            b.iter_batched_ref(fill, spill, BatchSize::PerIteration);
        });
    }
}

fn merge(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("merge");
    let keys = data::log_lines();
    group.throughput(Throughput::Bytes(data::size(&keys)));
    let by_width = [2, 256].map(|runs| (SpillCodec::Lz4, runs));
    for (codec, runs) in CODECS.map(|codec| (codec, 16)).into_iter().chain(by_width) {
        let shuffle = shuffle(codec, Rules::default());
        for keys in keys.chunks(keys.len().div_ceil(runs)) {
            let mut collector = filled(&shuffle, keys);
            collector.spill().and_then(|()| collector.finish()).unwrap();
        }
        let merge = shuffle.final_merge().unwrap();
        let stats = shuffle.stats();
        assert_eq!((stats.runs, stats.merge_passes), (runs as u64, 1));
        let mut merger = merge.merger().unwrap();
        group.bench_function(format!("{runs}_runs/{codec}"), |b| {
            b.iter(|| {
                merger.seek(&merge.whole_range()).unwrap();
                while let Some(record) = merger.next_record().unwrap() {
                    black_box(record);
                }
            });
        });
    }
}

criterion_group! {
    name = stages;
    config = Criterion::default().sample_size(20);
    targets = buffer_sort, combine_table, run_writing, merge
}
criterion_main!(stages);
