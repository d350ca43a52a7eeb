//! Builds a workload for the shuffle from the fuzzer's bytes: settings, then a list of steps.
//!
//! Each key is an edit of an earlier one, so that a few bytes make duplicates and long shared
//! prefixes. Lengths gather around the sizes at which the engine changes its ways.

use kway::SpillCodec;
use kway::internals::{BLOCK_SIZE, MAX_SHARED};

use super::choices::Choices;

/// An inline key in the combining table, a short copy, a short record header, the longest
/// separator and table key, a batch, a block, the longest shared prefix, and 16 bits.
const THRESHOLDS: [usize; 8] = [15, 64, 255, 1024, 4096, BLOCK_SIZE, MAX_SHARED, 1 << 16];
pub const LONGEST: usize = 70_000;
const MOST_STEPS: usize = 3000;

/// What becomes of records with equal keys.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Fold {
    #[default]
    KeepAll,
    Unique,
    Sum,
}

/// The records that no cut may part.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Group {
    #[default]
    Key,
    /// Even equal keys may be parted, if they carry their order.
    Record,
    /// Keys that agree in so many first bytes, as in a secondary sort.
    Prefix(usize),
    Partition,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub fold: Fold,
    pub group: Group,
    /// Whether each key ends with its arrival order.
    pub keeps_order: bool,
    pub partitions: usize,
    pub limit: Option<u64>,
    /// How many records are kept of each prefix, if groups are those and there is no `limit`.
    pub group_limit: Option<u64>,
    pub codec: SpillCodec,
    pub block_size: usize,
    pub fan_in: usize,
    pub threads: usize,
    /// Whether memory is short enough to limit the fan-in.
    pub is_tight: bool,
    /// The size of a range, unless the engine chooses it.
    pub range_bytes: Option<u64>,
    /// How many ranges a merger passes over, as it would if other threads took them.
    pub stride: usize,
}

pub enum Step {
    /// Finishes the collector, if any, and starts one with `buffers` buffers of `size` bytes.
    Collector {
        size: usize,
        buffers: usize,
    },
    Push {
        key: Vec<u8>,
        value: Vec<u8>,
    },
    Spill,
}

pub struct Workload {
    pub settings: Settings,
    /// The first starts a collector.
    pub steps: Vec<Step>,
}

impl Workload {
    pub fn new(choices: &mut Choices<'_>) -> Self {
        let settings = settings(choices);
        let mut builder = Builder {
            steps: vec![collector(choices)],
            keys: vec![Vec::new()],
            // Every block costs system calls, so small blocks get less data.
            bytes_left: (settings.block_size * 1000).min(500_000),
        };
        while !choices.is_empty() && builder.has_room() {
            builder.step(choices);
        }
        Self {
            settings,
            steps: builder.steps,
        }
    }
}

fn settings(choices: &mut Choices<'_>) -> Settings {
    let fold = choices.pick(&[Fold::KeepAll, Fold::KeepAll, Fold::Unique, Fold::Sum]);
    let prefix = Group::Prefix(choices.pick(&[1, 2, 5, 12, 13, 30, 1100]));
    let finest = match fold {
        Fold::Unique => Group::Key,
        Fold::KeepAll | Fold::Sum => Group::Record,
    };
    let mut settings = Settings {
        fold,
        group: choices.pick(&[finest, finest, Group::Key, prefix, Group::Partition]),
        keeps_order: choices.one_in(2) && fold != Fold::Sum,
        partitions: choices.pick(&[1, 1, 1, 2, 7, 256, 1000, 70_000]),
        limit: (choices.one_in(5)).then(|| choices.pick(&[0, 1, 2, 3, 10, 40, 300])),
        group_limit: None,
        codec: choices.pick(&[SpillCodec::None, SpillCodec::Lz4, SpillCodec::Zstd(1)]),
        block_size: choices.pick(&[64, 16, 256, 1024, 4096, BLOCK_SIZE - 16]) + choices.below(17),
        fan_in: choices.pick(&[usize::MAX, 2, 3, 4, 7, 16]),
        threads: choices.pick(&[1, 1, 1, 2, 3]),
        is_tight: choices.one_in(4),
        range_bytes: choices.pick(&[Some(1), Some(100), Some(3000), Some(100_000), None]),
        stride: 1 + choices.below(3),
    };
    if matches!(settings.group, Group::Prefix(_)) && choices.one_in(2) {
        let records = settings.limit.take();
        settings.group_limit = records.or_else(|| Some(choices.pick(&[1, 1, 2, 7])));
    }
    settings
}

fn collector(choices: &mut Choices<'_>) -> Step {
    Step::Collector {
        size: choices.pick(&[1 << 20, 1024, 2048, 4096, 10_000, 65_536]),
        buffers: choices.pick(&[1, 1, 2, 5]),
    }
}

fn length(choices: &mut Choices<'_>) -> usize {
    match choices.below(4) {
        0 => {
            let reach = choices.pick(&[0, 1, 1, 14]);
            choices.pick(&THRESHOLDS) + reach - choices.below(2 * reach + 1)
        }
        1 => choices.below(256),
        _ => choices.below(26),
    }
}

/// `len` bytes that either compress well or do not compress at all.
fn filler(choices: &mut Choices<'_>, len: usize) -> Vec<u8> {
    let seed = choices.byte();
    let mut bytes = vec![seed; len];
    match seed % 4 {
        0 => bytes.fill(0),
        1 => fastrand::Rng::with_seed(seed.into()).fill(&mut bytes),
        _ => {}
    }
    bytes
}

struct Builder {
    steps: Vec<Step>,
    /// The keys that later ones may be made from.
    keys: Vec<Vec<u8>>,
    bytes_left: usize,
}

impl Builder {
    fn has_room(&self) -> bool {
        self.bytes_left > 0 && self.steps.len() < MOST_STEPS
    }

    fn step(&mut self, choices: &mut Choices<'_>) {
        match choices.below(16) {
            0 | 1 => self.steps.push(Step::Spill),
            2 => self.steps.push(collector(choices)),
            3 => self.burst(choices),
            _ => {
                let key = self.edited_key(choices);
                let value = if choices.one_in(8) {
                    let len = length(choices);
                    filler(choices, len)
                } else {
                    choices.bytes(2).to_vec()
                };
                self.keys.push(key.clone());
                self.push(key, value);
            }
        }
    }

    fn earlier_key(&self, choices: &mut Choices<'_>) -> Vec<u8> {
        let back = usize::from(choices.byte()) % self.keys.len();
        self.keys[self.keys.len() - 1 - back].clone()
    }

    fn edited_key(&self, choices: &mut Choices<'_>) -> Vec<u8> {
        let mut key = self.earlier_key(choices);
        match choices.below(8) {
            0 => {}
            1 => key.truncate(length(choices)),
            2 => key.resize(key.len() + 1 + choices.below(13), 0),
            3 => {
                let len = length(choices);
                key.extend(filler(choices, len));
                if choices.one_in(2) {
                    key.truncate(len);
                }
            }
            4 => {
                if let Some(byte) = key.get_mut(length(choices)) {
                    *byte = choices.byte();
                }
            }
            5 => key = choices.bytes(16).to_vec(),
            _ => {
                key.truncate(key.len().saturating_sub(choices.below(4)));
                key.extend(choices.bytes(4));
            }
        }
        key.truncate(LONGEST);
        key
    }

    /// Many keys with one stem, enough to fill buffers and tables and to reach the vector sort.
    fn burst(&mut self, choices: &mut Choices<'_>) {
        let mut stem = self.earlier_key(choices);
        let count = choices.pick(&[5, 9, 20, 40, 130, 600]);
        let alphabet = choices.pick(&[&b"\0\x01"[..], b"\0\0\0\0\0\0a", b"ab\xff", b"0123456789"]);
        let longest = choices.pick(&[1, 3, 8, 20, 60]);
        // Keys that leave a growing stem one at a time are the radix sort's worst case.
        let growth = choices.pick(&[0, 0, 0, 1, 8]);
        let mut rng = fastrand::Rng::with_seed(choices.byte().into());
        for number in 0..count {
            if !self.has_room() {
                break;
            }
            let tail = (0..rng.usize(..=longest)).map(|_| alphabet[rng.usize(..alphabet.len())]);
            let key = stem.iter().copied().chain(tail).collect();
            self.push(key, vec![number as u8]);
            stem.resize(stem.len() + growth, b'a');
        }
    }

    fn push(&mut self, key: Vec<u8>, value: Vec<u8>) {
        self.bytes_left = self.bytes_left.saturating_sub(key.len() + value.len());
        self.steps.push(Step::Push { key, value });
    }
}
