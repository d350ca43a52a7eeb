//! What `docs/library.md` promises of mappers, reducers and partitioners.

use std::cmp::Reverse;
use std::ops::Bound::{Excluded, Included};

use kway::codec::Codec;
use kway::{
    Destination, Emitter, Engine, Error, ErrorKind, Input, Job, Mapped, Mapper, Output, Record,
    Reducer, Result, Stats, Values,
};

use crate::harness::Scratch;

const COUNT: u32 = 50_000;

/// Has the numbers below [`COUNT`] in `in`, in order.
fn with_numbers() -> Scratch {
    let scratch = Scratch::new();
    scratch.run(&format!("seq 0 {} > in", COUNT - 1));
    scratch
}

fn number(line: Record<'_>) -> u32 {
    str::from_utf8(&line).unwrap().parse().unwrap()
}

fn numbers() -> Mapped<'static, u32, ()> {
    Job::map(|line, out| out.emit(number(line), ()))
}

/// Runs `job` from `in` to the folder `out`, with enough runs for several merge passes.
fn attempt(scratch: &Scratch, job: Job<'_>) -> Result<Stats> {
    let engine = Engine::new().threads(3).spill_size(16 << 10);
    let folder = Destination::folder(scratch.path("out")).overwrite();
    let input = Input::new([scratch.path("in")]);
    job.run(&input, &folder, &engine.merge_factor(4))
}

/// The part files, one to a line, with commas between their records.
fn parts(scratch: &Scratch, job: Job<'_>) -> String {
    let stats = attempt(scratch, job).unwrap();
    assert!(stats.merge_passes > 1, "too small to need a second pass");
    scratch.run("paste -sd, out/part*")
}

#[test]
fn a_second_inputs_values_follow_the_firsts_in_order() {
    let scratch = with_numbers();
    let more = Input::new([scratch.write("more", "0\n1\n2\n3\n")]);
    let shifted = |by| Job::map(move |line, out| out.emit(number(line) % 2, number(line) + by));
    let job = shifted(0).with_input(more, shifted(COUNT));
    let job = job.reduce(|key, values, out| {
        let is_in_order = values.eq((key..COUNT + 4).step_by(2));
        out.write((key, is_in_order))
    });
    assert_eq!(parts(&scratch, job), "0\ttrue,1\ttrue\n");
}

#[test]
fn secondary_sort_keeps_a_group_in_one_partition_and_may_stop_early() {
    let job = Job::map(|line, out| out.emit((number(line) % 3, Reverse(number(line))), ()))
        .reduce_grouped(|group, rows, out| {
            rows.take(2).try_for_each(|(n, ())| out.write((group, n)))
        });
    assert_eq!(
        parts(&with_numbers(), job.partitions(2)),
        "0\t49998,0\t49995,2\t49997,2\t49994\n1\t49999,1\t49996\n"
    );
}

/// Writes how many keys its partition had, and the last of them.
#[derive(Default)]
struct Summary(u32, Option<u32>);

impl Reducer for Summary {
    type Key = u32;
    type Value = ();

    fn reduce(&mut self, key: u32, _: Values<'_, ()>, _: &mut Output) -> Result<()> {
        assert!(self.1 < Some(key));
        *self = Self(self.0 + 1, Some(key));
        Ok(())
    }

    fn finish(&mut self, out: &mut Output) -> Result<()> {
        out.write((self.0, self.1))
    }
}

#[test]
fn a_stateful_reducer_sees_the_whole_of_each_kind_of_partition() {
    let scratch = with_numbers();
    let summaries = |mapped: Mapped<'static, u32, ()>| {
        let job = mapped.reduce_partitions(|_| Ok(Summary::default()));
        parts(&scratch, job.partitions(3))
    };
    let ranges = numbers().partition_ranges([Excluded(60), Included(80)]);
    assert_eq!(summaries(ranges.unwrap()), "60\t59\n21\t80\n49919\t49999\n");
    assert_eq!(
        summaries(numbers().partition_balanced()),
        "16666\t16665\n16667\t33332\n16667\t49999\n"
    );
    assert_eq!(
        summaries(numbers().partition_by(|key, _| key as usize % 2 * 2)),
        "25000\t49998\n0\t\n25000\t49999\n"
    );
}

/// Numbers the lines of its task.
struct LineNumbers(u32);

impl Mapper for LineNumbers {
    type Key = ();
    type Value = ();

    fn map(&mut self, line: Record<'_>, out: &mut Emitter<'_, (), ()>) -> Result<()> {
        self.0 += 1;
        out.count("lines", 1)?;
        out.write((self.0, line))
    }
}

#[test]
fn a_map_only_job_writes_a_part_for_each_task() {
    let scratch = Scratch::new();
    scratch.run("mkdir in; seq 200000 > in/1; : > in/2; seq 7 9 | gzip > in/3");
    let job = Job::map_tasks(|_| Ok(LineNumbers(0))).map_only();
    assert_eq!(attempt(&scratch, job).unwrap().counters["lines"], 200_003);
    scratch.run("paste in/1 in/1 | cmp - out/part-m-00000");
    assert_eq!(scratch.read("out/part-m-00001"), b"");
    assert_eq!(scratch.read("out/part-m-00002"), b"1\t7\n2\t8\n3\t9\n");
}

#[test]
fn a_file_shared_by_partitions_is_in_their_order() {
    let scratch = with_numbers();
    let job = numbers().partition_balanced();
    let job = job.each(|key, (), out| out.file("all.gz", Codec::GZIP)?.write(key));
    attempt(&scratch, job.partitions(5)).unwrap();
    scratch.run("gzip -dc out/all.gz | cmp - in");
}

#[test]
fn a_users_error_or_panic_fails_the_job_and_leaves_nothing() {
    let scratch = with_numbers();
    let write = |key: u32, (), out: &mut Output| out.write(key);
    let failing = Job::map(|line, out| match number(line) {
        40_000.. => Err(Error::task("too large")),
        key => out.emit(key, ()),
    });
    let astray = numbers().partition_by(|_, partitions| partitions);
    for (job, said) in [
        (failing.each(write), "in:40001: too large"),
        (astray.each(write).partitions(2), "partition 2"),
        (numbers().each(|_, (), _| panic!("my bug")), "my bug"),
    ] {
        let error = attempt(&scratch, job).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Task);
        assert!(error.to_string().contains(said), "{error}");
        assert_eq!(scratch.list("."), ["in"]);
    }
}
