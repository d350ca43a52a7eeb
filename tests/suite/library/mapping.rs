//! How input reaches mappers: tasks, several inputs, map-only jobs and long records.

use kway::{Destination, Emitter, Engine, Input, Job, Mapper, Record, Result};

use super::{KIB, MIB, Workload, lines, pairs, parse, parts, rows, setups};
use crate::harness::Scratch;

fn copy<'j>() -> Job<'j> {
    Job::map(|line, out| out.write(line)).map_only()
}

/// What `job` writes to one file.
#[track_caller]
fn output_of(job: Job<'_>, input: &Input, engine: &Engine) -> String {
    let scratch = Scratch::new();
    let file = Destination::file(scratch.path("out"));
    job.run(input, &file, engine).unwrap();
    String::from_utf8(scratch.read("out")).unwrap()
}

fn engines() -> [Engine; 3] {
    [(32, 1), (48, 3), (256, 7)]
        .map(|(memory, threads)| Engine::new().memory(memory * MIB).threads(threads))
}

/// Writes its task's number and the offsets of its first record and its last.
struct Extent(usize, Option<(u64, u64)>);

impl Mapper for Extent {
    type Key = ();
    type Value = ();

    fn map(&mut self, record: Record<'_>, _: &mut Emitter<'_, (), ()>) -> Result<()> {
        let at = record.offset();
        let (_, last) = self.1.get_or_insert((at, at));
        assert!(at >= std::mem::replace(last, at));
        Ok(())
    }

    fn finish(&mut self, out: &mut Emitter<'_, (), ()>) -> Result<()> {
        out.write((self.0, self.1))
    }
}

#[test]
fn a_task_has_the_lines_that_start_in_it_whatever_the_threads() {
    let scratch = Scratch::new();
    let line = |len: usize| "x".repeat(len - 1) + "\n";
    // The second task starts with a line, and that line runs two bytes into the third.
    let long = line(KIB).repeat(8 * KIB - 1) + &line(KIB + 2) + &line(10);
    scratch.write("in/a", &long);
    scratch.write("in/b", "");
    scratch.write("in/c", &long);
    scratch.run("zstd -q --rm in/c");
    let (second, third) = (4 * MIB, 8 * MIB + 2);
    let wanted = [
        format!("0\t0\t{}\n", second - KIB),
        format!("1\t{second}\t{}\n", 8 * MIB - KIB),
        format!("2\t{third}\t{third}\n"),
        "3\t\n".into(),
        format!("4\t0\t{third}\n"),
    ];
    let job = || {
        let job = Job::map_tasks(|task| Ok(Extent(task.number, None)));
        job.task_size(1).map_only()
    };
    let input = Input::new([scratch.path("in")]);
    let folder = Destination::folder(scratch.path("out")).overwrite();
    for engine in engines() {
        assert_eq!(output_of(job(), &input, &engine), wanted.concat());
        job().run(&input, &folder, &engine).unwrap();
        scratch.assert_tree("out", &parts('m', wanted.clone()), "stateful");

        let stateless = Job::map(|line, out| out.write(line)).task_size(1);
        stateless.map_only().run(&input, &folder, &engine).unwrap();
        let texts = [
            0..second,
            second..third,
            third..long.len(),
            0..0,
            0..long.len(),
        ];
        let texts = texts.map(|range| long[range].to_owned());
        scratch.assert_tree("out", &parts('m', texts), "stateless");
    }
}

/// Emits its task's rows when it has seen them all.
struct Hoard(Vec<(String, u64)>);

impl Mapper for Hoard {
    type Key = String;
    type Value = u64;

    fn map(&mut self, line: Record<'_>, _: &mut Emitter<'_, String, u64>) -> Result<()> {
        let (key, n) = parse(line);
        self.0.push((key.into(), n));
        Ok(())
    }

    fn finish(&mut self, out: &mut Emitter<'_, String, u64>) -> Result<()> {
        self.0.iter().try_for_each(|(key, n)| out.emit(key, n))
    }
}

#[test]
fn each_input_has_its_own_mapper_and_its_place_in_the_order() {
    let mut load = Workload::new(20);
    let more = Input::new([load.scratch.write("more", "hot 1\nk5 2\nnew 3\n")]);
    let added = [("hot", 1), ("k5", 2), ("new", 3)];
    load.rows
        .extend(added.map(|(key, n)| (key.into(), n << 20)));
    let scaled = || {
        Job::map(|line, out| {
            let (key, n) = parse(line);
            out.emit(key, n << 20)
        })
    };
    let wanted = parts('r', [pairs(&load.sorted())]);
    for first in [rows, || Job::map_tasks(|_| Ok(Hoard(Vec::new())))] {
        let job = || {
            let job = first().with_input(more.clone(), scaled());
            job.each(|key, n, out| out.write((key, n)))
        };
        load.check(job, &wanted);
    }
}

#[test]
fn a_map_only_job_keeps_the_input_order() {
    let load = Workload::new(21);
    let wanted = lines(load.rows.iter().map(|(key, n)| format!("{key} {n}")));
    let large = wanted.repeat(6);
    load.scratch.write("in/0-large", &large);
    load.scratch.run("lz4 -q in/0-large in/9.lz4");
    let (first, rest) = wanted.split_at(load.scratch.read("in/0").len());
    for setup in setups() {
        let copied = output_of(copy(), &load.input(), &setup.engine);
        assert!(copied == [first, &large, rest, &large].concat());
    }
}

#[test]
fn long_records_survive_at_any_boundary() {
    const CHUNK: usize = 256 * KIB;
    let scratch = Scratch::new();
    let mut random = fastrand::Rng::with_seed(22);
    // With their newlines, these end just before, on and just after the edges of chunks.
    let lengths = [CHUNK - 2, 0, 0, CHUNK - 2, CHUNK, 5, 3 * CHUNK - 8, MIB, 1];
    let lengths = lengths.into_iter().chain([MIB, 32 * KIB, 0, MIB - 1, MIB]);
    let line = |len| random.alphanumeric().to_string().repeat(len);
    let records: Vec<_> = lengths.map(line).collect();
    scratch.write("in/plain", records.join("\n"));
    scratch.run("zstd -q in/plain");
    let mut wanted = [&records[..], &records[..]].concat();
    let copied = lines(&wanted);
    wanted.sort();
    let input = Input::new([scratch.path("in")]);
    for engine in engines() {
        let engine = engine.max_record_size(MIB).spill_size(MIB).merge_factor(3);
        assert!(output_of(copy(), &input, &engine) == copied);
        let job = Job::map(|line, out| out.emit(line.raw(), line.raw()));
        let job = job.each(|_, line, out| out.write(line));
        assert!(output_of(job, &input, &engine) == lines(&wanted));
    }
}

#[test]
fn a_part_that_holds_no_records_does_not_end_the_input() {
    let scratch = Scratch::new();
    scratch.run("seq 3 > plain; seq 4 5 | gzip > packed.gz; touch empty");
    let parts = [
        ("packed.gz", 0..9),
        ("packed.gz", 9..99),
        ("empty", 1..2),
        ("plain", 1..3),
        ("plain", 50..60),
        ("plain", 0..1),
    ];
    let input = Input::parts(parts.map(|(name, range)| (scratch.path(name), range)));
    for engine in engines() {
        assert_eq!(output_of(copy(), &input, &engine), "4\n5\n2\n1\n");
    }
}

#[test]
fn stopping_the_input_strands_no_thread() {
    let scratch = Scratch::new();
    scratch.run("seq 300000 | gzip > a.gz; head -c 3000000 /dev/zero > b");
    let input = Input::new(["a.gz", "b"].map(|name| scratch.path(name)));
    let job = Job::map(|line, out| {
        if line.offset() == 0 && line.file().index() == 0 {
            // Meanwhile the other thread starts to wait for its long record's turn.
            std::thread::sleep(std::time::Duration::from_millis(100));
            out.stop_input();
        }
        out.write(line)
    });
    let engine = Engine::new().memory(64 * MIB).threads(2);
    assert!(output_of(job.map_only(), &input, &engine).starts_with("1\n2\n"));
}
