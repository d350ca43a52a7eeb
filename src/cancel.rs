//! Stopping a job from outside it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::error::{Error, ErrorKind, Result};

/// How long any wait lasts before it looks for a cancellation.
pub(crate) const PATIENCE: Duration = Duration::from_millis(50);

/// A handle that stops a job. Its clones stop the same job.
#[derive(Clone, Default)]
pub struct Cancel {
    shared: Arc<Shared>,
    /// Set when one of a job's threads fails, which must not cancel the caller's other jobs.
    failed: Arc<AtomicBool>,
}

#[derive(Default)]
struct Shared {
    cancelled: Arc<AtomicBool>,
    cleanups: Mutex<Cleanups>,
}

#[derive(Default)]
struct Cleanups {
    pending: BTreeMap<u64, Box<dyn FnOnce() + Send>>,
    registered: u64,
    abandoned: bool,
}

impl Cancel {
    /// A handle that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes the job clean up and return an error of kind [`ErrorKind::Cancelled`].
    pub fn cancel(&self) {
        self.shared.cancelled.store(true, Ordering::Relaxed);
    }

    /// Whether the job was cancelled, or has failed on another thread.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.shared.cancelled.load(Ordering::Relaxed) || self.failed.load(Ordering::Relaxed)
    }

    /// The error to return if [`is_cancelled`](Self::is_cancelled).
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() {
            return Err(Error::new(ErrorKind::Cancelled, "the job was cancelled"));
        }
        Ok(())
    }

    /// Cancels, and cleans up on this thread without waiting for the job. For a process that is
    /// about to end on a signal.
    pub fn abandon(&self) {
        self.cancel();
        let mut cleanups = lock(&self.shared.cleanups);
        cleanups.abandoned = true;
        while let Some((_, cleanup)) = cleanups.pending.pop_last() {
            cleanup();
        }
    }

    /// Has [`abandon`](Self::abandon) run `cleanup`, for as long as the guard lives.
    pub fn on_abandon(&self, cleanup: impl FnOnce() + Send + 'static) -> CleanupGuard {
        let mut cleanups = lock(&self.shared.cleanups);
        cleanups.registered += 1;
        let id = cleanups.registered;
        if cleanups.abandoned {
            cleanup();
        } else {
            cleanups.pending.insert(id, Box::new(cleanup));
        }
        let shared = Arc::clone(&self.shared);
        CleanupGuard { shared, id }
    }

    /// Like [`check`](Self::check), but not for another thread's failure. A chunk that has been
    /// started is finished, so that of several bad records the earliest is the one reported.
    pub(crate) fn check_caller(&self) -> Result<()> {
        if self.shared.cancelled.load(Ordering::Relaxed) {
            self.check()
        } else {
            Ok(())
        }
    }

    /// Runs `step` unless the job is cancelled, and holds off [`abandon`](Self::abandon) meanwhile.
    pub(crate) fn uninterrupted<T>(&self, step: impl FnOnce() -> Result<T>) -> Result<T> {
        let _cleanups = lock(&self.shared.cleanups);
        self.check()?;
        step()
    }

    /// A handle that this one cancels, and that can fail without affecting this one.
    pub(crate) fn for_one_job(&self) -> Self {
        Self {
            shared: Arc::clone(&self.shared),
            failed: Arc::default(),
        }
    }

    /// The flag that [`cancel`](Self::cancel) sets, for a signal handler to set.
    #[cfg(feature = "cli")]
    pub(crate) fn flag(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.shared.cancelled)
    }

    pub(crate) fn fail(&self) {
        self.failed.store(true, Ordering::Relaxed);
    }
}

/// Withdraws a cleanup when dropped. See [`Cancel::on_abandon`].
#[must_use = "dropping the guard withdraws the cleanup"]
pub struct CleanupGuard {
    shared: Arc<Shared>,
    id: u64,
}

impl Drop for CleanupGuard {
    fn drop(&mut self) {
        lock(&self.shared.cleanups).pending.remove(&self.id);
    }
}

/// Locks a mutex even if a thread panicked in it. That panic already fails the job, and the
/// other threads need only get far enough to notice.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
