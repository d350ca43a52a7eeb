//! Runs one piece of work on several threads, and turns their failures into one error.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread;

use crate::cancel::{Cancel, lock};
use crate::error::{Error, ErrorKind, Result};

/// Where a thread is in the input. Of several errors, the earliest is reported.
pub(crate) type Whereabouts = (usize, u64);

/// Runs `work` on `threads` threads, this one included. The first failure cancels the rest.
pub(crate) fn run_on(
    threads: usize,
    cancel: &Cancel,
    work: impl Fn(&mut Whereabouts) -> Result<()> + Sync,
) -> Result<()> {
    let failures = Mutex::new(Vec::new());
    let run = || {
        let mut whereabouts = Whereabouts::default();
        if let Err(error) = catching(|| work(&mut whereabouts)) {
            cancel.fail();
            lock(&failures).push((whereabouts, error));
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads {
            // The work is shared out on demand, so it gets done by however many threads start.
            let _ = thread::Builder::new().spawn_scoped(scope, run);
        }
        run();
    });
    let failures = std::mem::take(&mut *lock(&failures)).into_iter();
    let first = failures
        .min_by_key(|(whereabouts, error)| (error.kind() == ErrorKind::Cancelled, *whereabouts));
    first.map_or(Ok(()), |(_, error)| Err(error))
}

/// Does `work` to every item, on up to `threads` threads.
pub(crate) fn for_each<T: Send>(
    items: Vec<T>,
    threads: usize,
    cancel: &Cancel,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    let threads = threads.min(items.len());
    let items = Mutex::new(items.into_iter());
    run_on(threads, cancel, |_| {
        std::iter::from_fn(|| lock(&items).next()).try_for_each(&work)
    })
}

/// Runs code that may call the user's, and makes a panic an error.
pub(crate) fn catching<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(panic_error(&*panic)))
}

fn panic_error(panic: &dyn Any) -> Error {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or_else(|| panic.downcast_ref::<&str>().copied());
    Error::task(format!(
        "a task panicked: {}",
        message.unwrap_or("no message")
    ))
}
