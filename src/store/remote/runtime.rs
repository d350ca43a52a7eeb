//! The threads that talk to servers, and how the others wait for them.

use std::io;
use std::pin::pin;
use std::sync::OnceLock;

use tokio::runtime::{Builder, Runtime};

use crate::cancel::{Cancel, PATIENCE};

/// One thread moves about a gigabyte a second.
const MOST_THREADS: usize = 8;

pub(super) fn network_threads() -> usize {
    static THREADS: OnceLock<usize> = OnceLock::new();
    *THREADS.get_or_init(|| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        cores.div_ceil(4).min(MOST_THREADS)
    })
}

/// Starts the threads on first use.
pub(in crate::store) fn runtime() -> io::Result<&'static Runtime> {
    static RUNTIME: OnceLock<io::Result<Runtime>> = OnceLock::new();
    let built = RUNTIME.get_or_init(|| {
        Builder::new_multi_thread()
            .worker_threads(network_threads())
            .max_blocking_threads(MOST_THREADS)
            .thread_name("kway-network")
            .enable_all()
            .build()
    });
    built.as_ref().map_err(copy_of)
}

/// Waits for `work`, on any thread but the runtime's own.
pub(in crate::store) fn block_on<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    // Tokio's own `block_on` panics in a program that runs its job from an async task.
    let _entered = runtime()?.enter();
    futures::executor::block_on(tokio::task::coop::unconstrained(work))
}

/// Gives `work` up when the job is cancelled.
pub(in crate::store) async fn unless_cancelled<T>(
    cancel: &Cancel,
    work: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    let mut work = pin!(work);
    loop {
        cancel.check().map_err(io::Error::other)?;
        if let Ok(outcome) = tokio::time::timeout(PATIENCE, &mut work).await {
            return outcome;
        }
    }
}

/// The same failure, for another of the threads that waited.
pub(super) fn copy_of(cause: &io::Error) -> io::Error {
    io::Error::new(cause.kind(), cause.to_string())
}
