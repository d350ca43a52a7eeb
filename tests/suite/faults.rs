//! Whatever goes wrong, a job fails with the reason and leaves things as they were.

use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use std::{io, thread};

use kway::codec::Codec;
use kway::{
    Cancel, Destination, Engine, Error, ErrorKind, Faults, Input, Job, Operation, Phase, Result,
    SpillCodec, Stats,
};

use crate::harness::{Scratch, Tree};

/// Two inputs, a folder for runs, and the outputs of an earlier job.
struct Bench {
    scratch: Scratch,
    before: Tree,
}

/// Called with the name of each piece of user's code that runs.
type Hook = fn(&str);

impl Bench {
    fn new() -> Self {
        let scratch = Scratch::new();
        scratch.run("mkdir in spill; seq 700 > in/a; seq 400 | gzip > in/b.gz");
        let mut bench = Self {
            scratch,
            before: Tree::new(),
        };
        bench.restore();
        bench.before = bench.scratch.tree(".");
        bench
    }

    fn restore(&self) {
        let _ = std::fs::remove_dir_all(self.scratch.path("out"));
        for name in ["out/_SUCCESS", "out/old", "file"] {
            self.scratch.write(name, "old");
        }
    }

    fn destinations(&self) -> [Destination; 2] {
        let folder = Destination::folder(self.scratch.path("out")).overwrite();
        [folder, Destination::file(self.scratch.path("file"))]
    }

    /// Runs a job that merges in several passes. In a folder, it writes named files from both
    /// sides, some at once and some deferred.
    fn run(&self, to: &Destination, engine: Engine, hook: Hook) -> Result<Stats> {
        let has_names = to.is_folder();
        let job = Job::map(|line, out| {
            hook("mapper");
            if has_names && line.len() == 1 {
                out.named("digits")?.write(line)?;
            }
            out.emit(line.text(), 1u32)
        })
        .combine(move |total, more| {
            hook("combiner");
            *total += more;
        })
        .partition_by(move |key, count| {
            hook("partitioner");
            key.len() % count
        })
        .each(|key, count, out| {
            hook("reducer");
            if has_names && key.len() == 3 && key < b"135".as_slice() {
                out.file([b"some/", key].concat(), Codec::NONE)?
                    .write(count)?;
            }
            out.write((key, count))
        })
        .partitions(2)
        .then(|out| {
            hook("epilogue");
            out.write("end")
        });
        let engine = engine.memory(64 << 20).spill_size(0).merge_factor(2);
        let engine = engine.spill_dir(self.scratch.path("spill"));
        job.run(&Input::new([self.scratch.path("in")]), to, &engine)
    }

    /// What a sound run leaves.
    fn result(&self, to: &Destination) -> Tree {
        let stats = self.run(to, Engine::new(), |_| ()).unwrap();
        assert!(stats.merge_passes > 2, "{stats:?}");
        let result = self.scratch.tree(".");
        self.restore();
        result
    }

    #[track_caller]
    fn assert_untouched(&self, error: &Error) {
        let case = error.to_string();
        self.scratch.assert_tree(".", &self.before, &case);
        assert_eq!(self.scratch.list("."), ["file", "in", "out", "spill"]);
        // A spill file has no name, so only a descriptor could keep its space.
        let descriptors = std::fs::read_dir("/proc/self/fd").into_iter().flatten();
        let mut open = descriptors.filter_map(|entry| entry.ok()?.path().read_link().ok());
        let leaked = open.find(|path| path.starts_with(self.scratch.path("")));
        assert_eq!(leaked, None, "{case}");
    }
}

/// Fires at one call of those that it counts.
struct Nth {
    n: usize,
    calls: AtomicUsize,
}

impl Nth {
    fn new(n: usize) -> Self {
        Self { n, calls: 0.into() }
    }

    fn fires(&self) -> bool {
        self.calls.fetch_add(1, Relaxed) == self.n
    }

    fn has_fired(&self) -> bool {
        self.calls.load(Relaxed) > self.n
    }
}

struct Failing(Operation, Nth);

impl Faults for Failing {
    fn before(&self, operation: Operation) -> io::Result<()> {
        if operation == self.0 && self.1.fires() {
            return Err(io::Error::other("a planted fault"));
        }
        Ok(())
    }
}

fn fail_each_in_turn(operation: Operation) {
    let bench = Bench::new();
    let root = bench.scratch.path("").display().to_string();
    for (to, threads) in bench.destinations().iter().zip([3, 1]) {
        let wanted = bench.result(to);
        for n in 0.. {
            let faults = Arc::new(Failing(operation, Nth::new(n)));
            let engine = Engine::new().threads(threads).faults(faults.clone());
            let Err(error) = bench.run(to, engine, |_| ()) else {
                assert!(n > 0 && !faults.1.has_fired(), "{operation:?} {n} was lost");
                println!("{operation:?}: {n} faults on {threads} threads");
                break;
            };
            let said = error.to_string();
            assert!(said.contains("a planted fault"), "{said}");
            assert!(said.contains(&root), "{said}");
            assert_eq!(error.kind(), ErrorKind::Io, "{said}");
            bench.assert_untouched(&error);
        }
        bench.scratch.assert_tree(".", &wanted, "with no fault");
        bench.restore();
    }
}

#[test]
fn any_create_may_fail() {
    fail_each_in_turn(Operation::Create);
}

#[test]
fn any_read_may_fail() {
    fail_each_in_turn(Operation::Read);
}

#[test]
fn any_write_may_fail() {
    fail_each_in_turn(Operation::Write);
}

#[test]
fn any_close_may_fail() {
    fail_each_in_turn(Operation::Close);
}

#[test]
fn a_listing_may_fail() {
    fail_each_in_turn(Operation::List);
}

#[test]
fn any_sync_may_fail() {
    fail_each_in_turn(Operation::Sync);
}

#[test]
fn the_rename_may_fail() {
    fail_each_in_turn(Operation::Rename);
}

/// Flips one bit of one write to a spill file, chosen by the seed.
struct Flipping(Nth, u64);

impl Faults for Flipping {
    fn spilling(&self, bytes: &mut [u8]) {
        if self.0.fires() {
            let mut random = fastrand::Rng::with_seed(self.1);
            // Headers and footers are small, and would seldom be hit by chance.
            let span = [16, 64, bytes.len()][random.usize(..3)].min(bytes.len());
            let at = random.usize(..span);
            let at = if random.bool() {
                at
            } else {
                bytes.len() - 1 - at
            };
            bytes[at] ^= 1 << random.u8(..8);
        }
    }
}

#[test]
fn a_flipped_bit_in_a_run_is_never_a_wrong_answer() {
    let bench = Bench::new();
    let [_, file] = bench.destinations();
    let wanted = bench.result(&file);
    let (flips, mut noticed) = (150, 0);
    for seed in 0..flips {
        let codec = [SpillCodec::Lz4, SpillCodec::Zstd(1), SpillCodec::None][seed % 3];
        let faults = Arc::new(Flipping(Nth::new(seed / 3 % 8), seed as u64));
        let engine = Engine::new().threads(1).spill_codec(codec);
        match bench.run(&file, engine.faults(faults.clone()), |_| ()) {
            // A run that is merged whole has no use for its index.
            Ok(_) => {
                bench.scratch.assert_tree(".", &wanted, "a flip");
                bench.restore();
            }
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::Damaged, "{error}");
                assert!(error.to_string().contains("spill'"), "{error}");
                bench.assert_untouched(&error);
                noticed += 1;
            }
        }
        assert!(faults.0.has_fired());
    }
    println!("{noticed} of {flips} flips were in bytes that were read");
    assert!(noticed > flips / 2);
}

#[test]
fn a_panic_in_the_users_code_fails_the_job() {
    let bench = Bench::new();
    let hooks: [(&str, Hook); 5] = [
        ("mapper", |name| assert_ne!(name, "mapper")),
        ("combiner", |name| assert_ne!(name, "combiner")),
        ("partitioner", |name| assert_ne!(name, "partitioner")),
        ("reducer", |name| assert_ne!(name, "reducer")),
        ("epilogue", |name| assert_ne!(name, "epilogue")),
    ];
    for (name, hook) in hooks {
        for (to, threads) in bench.destinations().iter().zip([3, 1]) {
            let engine = Engine::new().threads(threads);
            let error = bench.run(to, engine, hook).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Task);
            assert!(error.to_string().contains(name), "{error}");
            bench.assert_untouched(&error);
        }
    }
}

#[test]
fn a_job_can_be_cancelled_in_each_phase() {
    let bench = Bench::new();
    for phase in [Phase::Map, Phase::Merge, Phase::Reduce, Phase::Commit] {
        for to in bench.destinations() {
            let cancel = Cancel::new();
            let engine = Engine::new().threads(3).cancel_with(cancel.clone());
            let engine = engine.on_progress(move |progress| {
                if progress.phase == phase {
                    cancel.cancel();
                }
            });
            let error = bench.run(&to, engine, |_| ()).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Cancelled);
            bench.assert_untouched(&error);
        }
    }
}

#[test]
fn a_failure_does_not_cancel_the_engines_next_job() {
    let bench = Bench::new();
    let [_, file] = bench.destinations();
    let engine = Engine::new().cancel_with(Cancel::new());
    assert!(bench.run(&file, engine.clone(), |_| panic!()).is_err());
    bench.run(&file, engine, |_| ()).unwrap();
}

fn copy<'j>() -> Job<'j> {
    Job::map_chunks(|| |chunk, out| out.main().write_records(chunk.bytes())).map_only()
}

#[test]
fn a_job_that_waits_for_a_silent_pipe_can_be_cancelled() {
    let (silent, _writer) = io::pipe().unwrap();
    let input = Input::new([format!("/dev/fd/{}", silent.as_raw_fd())]);
    let cancel = Cancel::new();
    let engine = Engine::new().cancel_with(cancel.clone());
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(100));
        cancel.cancel();
    });
    let result = copy().run(&input, &Destination::file("/dev/null"), &engine);
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn a_full_pipe_that_does_not_block_is_waited_for() {
    let scratch = Scratch::new();
    let text = "a line\n".repeat(500_000);
    let input = Input::new([scratch.write("in", &text)]);
    let (reader, writer) = io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&writer, true).unwrap();
    let late = thread::spawn(|| {
        thread::sleep(Duration::from_millis(100));
        io::read_to_string(reader).unwrap()
    });
    let result = copy().run(&input, &Destination::descriptor(writer), &Engine::new());
    result.unwrap();
    assert!(late.join().unwrap() == text);
}
