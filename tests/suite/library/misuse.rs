//! A caller that ignores an error must not get a short result that looks whole.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use kway::{Engine, Faults, Job, Operation, Sorter};

use super::{KIB, MIB, Workload, parse};

/// A disk that is full for a moment.
#[derive(Default)]
struct OneFailedWrite(AtomicBool);

impl Faults for OneFailedWrite {
    fn before(&self, operation: Operation) -> io::Result<()> {
        match operation == Operation::Write && !self.0.swap(true, Relaxed) {
            true => Err(io::ErrorKind::StorageFull.into()),
            false => Ok(()),
        }
    }
}

fn faulty(threads: usize) -> Engine {
    let engine = Engine::new().memory(32 * MIB).threads(threads);
    engine
        .spill_size(16 * KIB)
        .faults(Arc::new(OneFailedWrite::default()))
}

#[test]
fn a_job_fails_though_its_mapper_ignores_the_error() {
    let load = Workload::new(50);
    let wide = "-".repeat(KIB);
    let emits = Job::map(|line, out| {
        let _ = out.emit(parse(line).1, &wide);
        Ok(())
    });
    let writes = Job::map(|_, out| {
        let _ = out.write(&wide);
        Ok(())
    });
    for job in [emits.each(|n, _, out| out.write(n)), writes.map_only()] {
        let result = job.run(&load.input(), &load.folder(), &faulty(1));
        let error = result.unwrap_err();
        assert!(!error.to_string().contains("panicked"), "{error}");
        assert_eq!(load.scratch.list("."), ["in"]);
    }
}

#[test]
fn a_sorter_fails_though_its_caller_ignores_the_error() {
    let wide = "-".repeat(KIB);
    for threads in [1, 3] {
        let mut sorter = Sorter::<u32, String>::new(&faulty(threads)).unwrap();
        let errors = (0..20_000u32).filter_map(|n| sorter.push(n, &wide).err());
        let errors: Vec<_> = errors.collect();
        assert!(errors[0].to_string().contains("spilling"), "{}", errors[0]);
        assert!(sorter.finish().is_err());
    }
}
