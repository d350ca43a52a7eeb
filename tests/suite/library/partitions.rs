//! Every partitioner, and reducers that have a partition to themselves.

use std::ops::Bound::{Excluded, Included};

use kway::{Destination, Engine, ErrorKind, Job, Mapped, Output, Reducer, Result, Values};

use super::{Workload, pairs, parts, rows, setups};

type Rows = Vec<(String, u64)>;

fn written(job: Mapped<'_, String, u64>) -> Job<'_> {
    job.each(|key, n, out| out.write((key, n)))
}

fn divided(rows: &Rows, count: usize, choose: impl Fn(&str) -> usize) -> Vec<String> {
    let mut partitions = vec![Vec::new(); count];
    rows.iter()
        .for_each(|row| partitions[choose(&row.0)].push(row));
    partitions.into_iter().map(pairs).collect()
}

/// Cut at the ranks i·n/N, each moved on to the next change of key.
fn balanced(rows: &Rows, count: usize) -> Vec<String> {
    let cut = |number: usize| {
        let is_change = |&at: &usize| at == 0 || rows[at - 1].0 != rows[at].0;
        let rank = rows.len() * number / count;
        (rank..rows.len()).find(is_change).unwrap_or(rows.len())
    };
    let part = |number| pairs(&rows[cut(number)..cut(number + 1)]);
    (0..count).map(part).collect()
}

/// `(Text.hashCode() & Integer.MAX_VALUE) % count`.
fn hadoops_choice(key: &str, count: usize) -> usize {
    let step = |hash: i32, byte: u8| hash.wrapping_mul(31).wrapping_add((byte as i8).into());
    (key.bytes().fold(1, step) & i32::MAX) as usize % count
}

#[test]
fn keys_are_hashed_as_hadoop_hashes_them() {
    let load = Workload::new(10);
    for count in [3, 300] {
        let wanted = divided(&load.sorted(), count, |key| hadoops_choice(key, count));
        load.check(|| written(rows()).partitions(count), &parts('r', wanted));
    }
}

#[test]
fn partitions_follow_one_another_in_one_file() {
    let load = Workload::new(11);
    let wanted = divided(&load.sorted(), 70_000, |key| hadoops_choice(key, 70_000));
    let file = Destination::file(load.scratch.path("all"));
    for setup in setups() {
        let job = written(rows()).partitions(70_000);
        job.run(&load.input(), &file, &setup.engine).unwrap();
        assert!(load.scratch.read("all") == wanted.concat().as_bytes());
    }
}

#[test]
fn ranges_include_or_exclude_their_ends() {
    let load = Workload::new(12);
    let ends = [Excluded("hot"), Included("hot"), Included("k2")];
    let choose = |key: &str| [key >= "hot", key > "hot", key > "k2"].map(usize::from);
    let wanted = divided(&load.sorted(), 4, |key| choose(key).iter().sum());
    let ranged = |job: Mapped<'static, _, _>| {
        let ends = ends.map(|end| end.map(String::from));
        written(job.partition_ranges(ends).unwrap())
    };
    load.check(|| ranged(rows()), &parts('r', wanted));

    let largest = load.groups().into_iter();
    let largest = largest.map(|(key, all)| (key.into(), all[all.len() - 1]));
    let wanted = divided(&largest.collect(), 4, |key| choose(key).iter().sum());
    let job = || ranged(rows().combine(|most, n| *most = n.max(*most)));
    load.check(job, &parts('r', wanted));
}

#[test]
fn balanced_cuts_fall_at_exact_ranks_between_keys() {
    let load = Workload::new(13);
    for count in [7, 40] {
        let job = || written(rows().partition_balanced()).partitions(count);
        load.check(job, &parts('r', balanced(&load.sorted(), count)));
    }
}

#[test]
fn balanced_cuts_count_what_is_left_after_folding_or_a_limit() {
    let load = Workload::new(14);
    let mut sorted = load.sorted();
    let limited = || written(rows().limit(4000).partition_balanced()).partitions(5);
    load.check(limited, &parts('r', balanced(&sorted[..4000].to_vec(), 5)));

    sorted.dedup_by(|later, first| later.0 == first.0);
    let wanted = parts('r', balanced(&sorted, 5));
    let unique = || written(rows().unique().partition_balanced()).partitions(5);
    load.check(unique, &wanted);
    let combined = || {
        let job = rows().combine(|least, n| *least = n.min(*least));
        written(job.partition_balanced()).partitions(5)
    };
    load.check(combined, &wanted);
}

/// Ends its partition with the partition's number and the count of its rows.
struct Counting(usize, usize);

impl Reducer for Counting {
    type Key = String;
    type Value = u64;

    fn reduce(&mut self, key: &str, mut all: Values<'_, u64>, out: &mut Output) -> Result<()> {
        all.try_for_each(|n| {
            self.1 += 1;
            out.write((key, n))
        })
    }

    fn finish(&mut self, out: &mut Output) -> Result<()> {
        out.write((self.0, self.1))
    }
}

fn check_stateful(load: &Workload, job: fn() -> Mapped<'static, String, u64>, texts: Vec<String>) {
    let count = texts.len();
    let ended = |(number, text): (_, String)| format!("{text}{number}\t{}\n", text.lines().count());
    let wanted: Vec<_> = texts.into_iter().enumerate().map(ended).collect();
    let job = || {
        let job = job().reduce_partitions(|partition| Ok(Counting(partition.number, 0)));
        job.partitions(count)
    };
    let file = Destination::file(load.scratch.path("all"));
    for setup in setups() {
        job().run(&load.input(), &file, &setup.engine).unwrap();
        assert!(load.scratch.read("all") == wanted.concat().as_bytes());
    }
    load.check(job, &parts('r', wanted));
}

#[test]
fn a_stateful_reducer_is_made_for_every_partition_even_an_empty_one() {
    let load = Workload::new(15);
    let sorted = load.sorted();
    check_stateful(&load, rows, vec![pairs(&sorted)]);
    let sparse = || rows().partition_by(|key, _| 1 + key.len() % 5 * 64);
    let wanted = divided(&sorted, 260, |key| 1 + key.len() % 5 * 64);
    check_stateful(&load, sparse, wanted);
    check_stateful(&load, || rows().partition_balanced(), balanced(&sorted, 20));
}

#[test]
fn an_index_out_of_range_is_an_error() {
    let load = Workload::new(16);
    let job = written(rows().partition_by(|_, count| count)).partitions(3);
    let error = job.run(&load.input(), &load.folder(), &Engine::new());
    let error = error.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Task);
    assert!(error.to_string().contains("partition 3"), "{error}");
    assert_eq!(load.scratch.list("."), ["in"]);
}
