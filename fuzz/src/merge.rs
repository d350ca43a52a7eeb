//! The merge path against a sorted `Vec`.
//!
//! Records go through the real collectors, combining table, buffer sort, run writer, merge passes,
//! cutter and loser tree. Each range must hold the next records of the model, know its rank, and
//! start a new group. A workload whose records keep their order is also [joined](join).

mod join;

use std::collections::HashMap;

use kway::internals::{Collector, Merge, Rules, Shuffle};
use kway::key::Encoder;
use kway::{Engine, Result, Stats, excerpt};

use super::choices::Choices;
use super::workload::{Fold, Group, LONGEST, Settings, Step, Workload};

const ORDER_LEN: usize = 3;
const MIB: usize = 1 << 20;

/// How far a workload reached, so that tests can tell that it did.
pub struct Reach {
    pub stats: Stats,
    pub ranges: usize,
    /// The pairs that its join gave.
    pub pairs: usize,
}

/// Checks the workload that `bytes` describe.
pub fn check(bytes: &[u8]) -> Reach {
    let workload = Workload::new(&mut Choices(bytes));
    let (mut reach, settings) = (verify(&workload, Engine::new()).unwrap(), workload.settings);
    if settings.keeps_order {
        let engine = settings
            .engine(Engine::new())
            .spill_size(8 * settings.block_size);
        reach.pairs = join::verify(&workload, &engine);
    }
    reach
}

/// Runs `workload`, and panics at the first record that is not the model's.
pub fn verify(workload: &Workload, engine: Engine) -> Result<Reach> {
    let settings = workload.settings;
    let engine = settings.engine(engine).reserve(if settings.is_tight {
        21 * MIB - settings.threads * MIB / 2
    } else {
        0
    });
    let shuffle = Shuffle::new(&engine, settings.block_size, settings.rules());
    let model = Model::new(settings, collect(workload, &shuffle)?);
    let ranges = model.compare(&shuffle.final_merge()?)?;
    Ok(Reach {
        stats: shuffle.stats(),
        ranges,
        pairs: 0,
    })
}

type Record = (Vec<u8>, Vec<u8>);

/// Takes the steps, and returns the records as the merge should see them.
fn collect(workload: &Workload, shuffle: &Shuffle) -> Result<Vec<Record>> {
    let (settings, mut records) = (workload.settings, Vec::new());
    let mut collector = None;
    for step in &workload.steps {
        match (step, &mut collector) {
            (&Step::Collector { size, buffers }, collector) => {
                let next = shuffle.collector(size * buffers, size)?;
                collector.replace(next).map_or(Ok(()), Collector::finish)?;
            }
            (Step::Push { key, value }, Some(collector)) => {
                let key = settings.job_key(key);
                let order = &records.len().to_be_bytes()[8 - settings.order_len()..];
                let partition = settings.partition(&key).to_be_bytes();
                let partition = &partition[8 - settings.partition_len()..];
                let value = match settings.fold {
                    Fold::Sum => encode_number(number(value)),
                    Fold::KeepAll | Fold::Unique => value.clone(),
                };
                collector.push(&[&[0; 4][..partition.len()], &key, order].concat(), &value)?;
                records.push(([partition, &key, order].concat(), value));
            }
            (Step::Spill, Some(collector)) => collector.spill()?,
            (_, None) => panic!("a workload starts with a collector"),
        }
    }
    collector.map_or(Ok(()), Collector::finish)?;
    Ok(records)
}

fn number(bytes: &[u8]) -> u64 {
    let step = |number: u64, &byte| number.rotate_left(8) ^ u64::from(byte);
    bytes.iter().take(9).fold(1, step)
}

fn encode_number(number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    Encoder::fill(&mut bytes, |to| to.unsigned(number.into()));
    bytes
}

/// The layout of a key, as a job with these settings would have it.
impl Settings {
    fn partition_len(self) -> usize {
        (usize::BITS - (self.partitions - 1).leading_zeros()).div_ceil(8) as usize
    }

    fn order_len(self) -> usize {
        if self.keeps_order { ORDER_LEN } else { 0 }
    }

    fn partition(self, job_key: &[u8]) -> usize {
        number(job_key).wrapping_add(job_key.len() as u64 * 251) as usize % self.partitions
    }

    /// A part that something follows is escaped and ends in a zero. The last is as it came.
    fn job_key(self, key: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::new();
        Encoder::fill(&mut bytes, |to| {
            let mut rest = key;
            if let Group::Prefix(len) = self.group {
                to.bytes(rest.split_off(..len.min(key.len())).unwrap());
            }
            if self.keeps_order {
                to.bytes(rest);
            } else {
                to.raw(rest);
            }
        });
        bytes
    }

    fn group_of(self, key: &[u8]) -> &[u8] {
        let start = self.partition_len();
        &key[..match self.group {
            Group::Record => key.len(),
            Group::Key => key.len() - self.order_len(),
            Group::Prefix(_) => start + key[start..].iter().position(|&b| b == 0).unwrap() + 1,
            Group::Partition => start,
        }]
    }

    fn engine(self, engine: Engine) -> Engine {
        engine
            .memory(32 * MIB)
            .max_record_size(2 * LONGEST)
            .threads(self.threads)
            .merge_factor(self.fan_in)
            .spill_codec(self.codec)
            .spill_dir(std::env::temp_dir())
    }

    fn rules(self) -> Rules {
        let mut rules = Rules::default();
        let place = move |key: &[u8]| self.partition(key);
        rules.frame(self.partition_len(), place, self.order_len());
        rules.group(move |key| self.group_of(key).len());
        rules.limit(self.limit);
        if let Some(records) = self.group_limit {
            rules.limit_groups(records, move |key| self.group_of(key).len());
        }
        match self.fold {
            Fold::KeepAll => {}
            Fold::Unique => rules.unique(),
            Fold::Sum => rules.sum(),
        }
        rules
    }
}

/// The right answer.
struct Model {
    settings: Settings,
    keys: Vec<Vec<u8>>,
    /// How often each record may come out. Equal keys with no order may come in any.
    allowed: HashMap<Record, usize>,
}

impl Model {
    fn new(settings: Settings, mut records: Vec<Record>) -> Self {
        records.sort();
        if settings.fold == Fold::Sum {
            let decode = |value| kway::key::Decoder::new(value, &mut []).unsigned() as u64;
            let sums = records.chunk_by(|a, b| a.0 == b.0).map(|equal| {
                let values = equal.iter().map(|(_, value)| decode(value));
                let sum = values.fold(0, u64::wrapping_add);
                (equal[0].0.clone(), encode_number(sum))
            });
            records = sums.collect();
        }
        let mut keys: Vec<_> = records.iter().map(|(key, _)| key.clone()).collect();
        if settings.fold == Fold::Unique {
            let order = settings.order_len();
            keys.dedup_by(|a, b| a[..a.len() - order] == b[..b.len() - order]);
        }
        if let Some(records) = settings.group_limit {
            let groups = keys.chunk_by(|a, b| settings.group_of(a) == settings.group_of(b));
            let firsts = groups.flat_map(|group| group.iter().take(records as usize));
            keys = firsts.cloned().collect();
        }
        keys.truncate(settings.limit.map_or(usize::MAX, |limit| limit as usize));
        let mut allowed = HashMap::new();
        for record in records {
            *allowed.entry(record).or_default() += 1;
        }
        Self {
            settings,
            keys,
            allowed,
        }
    }

    /// Reads the merge, and returns the number of its ranges.
    fn compare(mut self, merge: &Merge) -> Result<usize> {
        let settings = self.settings;
        let ranges = match settings.range_bytes {
            None if settings.threads == 1 => vec![merge.whole_range()],
            bytes => merge.ranges(bytes)?,
        };
        let mergers = (0..settings.stride).map(|_| merge.merger());
        let mut mergers = mergers.collect::<Result<Vec<_>>>()?;
        let mut rank = 0;
        for (number, range) in ranges.iter().enumerate() {
            if settings.limit == Some(rank as u64) {
                break;
            }
            let merger = &mut mergers[number % settings.stride];
            let below = merger.seek(range)?;
            if settings.fold == Fold::KeepAll && settings.group_limit.is_none() {
                assert_eq!(below, rank as u64, "a range's rank, with {settings:?}");
            }
            if let (1.., Some(next)) = (rank, self.keys.get(rank)) {
                let is_inside = settings.group_of(&self.keys[rank - 1]) == settings.group_of(next);
                assert!(!is_inside, "a cut in a group at {rank}, with {settings:?}");
            }
            while settings.limit != Some(rank as u64)
                && let Some((key, value)) = merger.next_record()?
            {
                self.expect(rank, key, value);
                rank += 1;
            }
        }
        assert_eq!(rank, self.keys.len(), "records lost, with {settings:?}");
        Ok(ranges.len())
    }

    fn expect(&mut self, rank: usize, key: &[u8], value: &[u8]) {
        let (expected, settings) = (self.keys.get(rank), self.settings);
        let show = |key: &[u8]| format!("'{}' ({} bytes)", excerpt(key), key.len());
        assert!(
            expected.is_some_and(|expected| expected == key),
            "key {rank} is {}, not {}, with {settings:?}",
            show(key),
            expected.map_or("the end".into(), |key| show(key)),
        );
        match self.allowed.get_mut(&(key.to_vec(), value.to_vec())) {
            Some(left @ 1..) => *left -= 1,
            _ => panic!("value {rank} is {}, with {settings:?}", show(value)),
        }
    }
}
