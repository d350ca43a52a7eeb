//! The memory for bytes that are fetched before they are read, and the segments that fill it.
//!
//! Nothing waits for this memory. A read that finds none goes straight to the reader's own buffer.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::Instant;

use tokio::sync::Semaphore;
use tokio::task::AbortHandle;

use super::fetch::{Source, fetch};
use super::runtime::{copy_of, network_threads, runtime};
use crate::cancel::{Cancel, PATIENCE, lock};
use crate::memory::{KIB, MIB};
use crate::platform;

/// Readers see a segment's bytes a page at a time.
pub(super) const PAGE: usize = 256 * KIB;
/// The window is one part in this many of the memory that a job has above [`SMALL_JOB`].
const SHARE: usize = 5;
const SMALL_JOB: usize = 32 * MIB;
const MOST_REQUESTS: usize = 32;
/// Enough for as many of the largest.
const LARGEST: usize = 256 * MIB;
/// What is worth fetching ahead, for each network thread, from a server that answers at once.
/// Reading 600 MB over loopback took 0.41 s of CPU with this, and 0.65 s with 250 MiB.
const NEARBY: usize = 40 * MIB;
/// And how much more for each millisecond that it takes. AWS takes 15 or more.
const PER_MILLISECOND: usize = 12 * MIB;

pub(super) struct Window {
    size: usize,
    pool: Mutex<Pool>,
    /// Has a clone for each stretch that has still to be fetched.
    claims: Arc<()>,
    /// Each request holds a connection, with its descriptor and its buffer.
    requests: Semaphore,
    /// The shortest wait so far for a request's first bytes, in milliseconds.
    delay: AtomicUsize,
}

#[derive(Default)]
struct Pool {
    taken: usize,
    /// Whole pages, which are used again because a fresh one costs a fault for every 4 KiB.
    spare: Vec<Vec<u8>>,
}

impl Window {
    pub(super) fn new(memory: usize) -> Self {
        Self {
            size: (memory.saturating_sub(SMALL_JOB) / SHARE).clamp(4 * MIB, LARGEST),
            pool: Mutex::default(),
            claims: Arc::default(),
            delay: usize::MAX.into(),
            requests: Semaphore::new((platform::descriptor_limit() / 8).clamp(1, MOST_REQUESTS)),
        }
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    /// Its size, and the buffers of the connections that fill it.
    pub(super) fn memory(&self) -> usize {
        self.size + self.size / 4
    }

    /// Counts its holder among those who share the window.
    pub(super) fn claim(&self) -> Arc<()> {
        Arc::clone(&self.claims)
    }

    /// What each claim may fill.
    pub(super) fn share(&self) -> usize {
        let for_delay = self.delay.load(Relaxed).saturating_mul(PER_MILLISECOND);
        let useful = for_delay.max(NEARBY * network_threads());
        useful.min(self.size / (Arc::strong_count(&self.claims) - 1).max(1))
    }

    /// Empty pages for `len` bytes, if there is room.
    fn take(&self, len: usize) -> Option<Vec<Vec<u8>>> {
        let mut pool = lock(&self.pool);
        pool.taken = Some(pool.taken + len).filter(|&taken| taken <= self.size)?;
        let pages = (0..len).step_by(PAGE).map(|start| match len - start {
            PAGE.. => pool.spare.pop().unwrap_or_else(|| Vec::with_capacity(PAGE)),
            rest => Vec::with_capacity(rest),
        });
        let pages = pages.collect();
        let room = (self.size - pool.taken) / PAGE;
        pool.spare.truncate(room);
        Some(pages)
    }
}

/// A range of a file that one request is fetching or has fetched. Dropping it ends the request.
pub(super) struct Segment {
    pub(super) range: Range<u64>,
    arrivals: Arc<Arrivals>,
    request: AbortHandle,
}

/// What a segment shares with its request.
struct Arrivals {
    pages: Vec<OnceLock<Vec<u8>>>,
    len: usize,
    failure: Mutex<Option<io::Error>>,
    news: Condvar,
    window: Arc<Window>,
}

impl Segment {
    /// `None` if the window has no room for it.
    pub(super) fn start(
        source: &Arc<dyn Source>,
        range: Range<u64>,
        window: &Arc<Window>,
    ) -> Option<Self> {
        let (runtime, len) = (runtime().ok()?, (range.end - range.start) as usize);
        let pages = window.take(len)?;
        let arrivals = Arc::new(Arrivals {
            pages: pages.iter().map(|_| OnceLock::new()).collect(),
            len,
            failure: Mutex::default(),
            news: Condvar::new(),
            window: Arc::clone(window),
        });
        let filling = Filling(Arc::clone(&arrivals));
        let request = runtime.spawn(filling.run(Arc::clone(source), range.clone(), pages));
        Some(Self {
            range,
            arrivals,
            request: request.abort_handle(),
        })
    }

    /// Fills `buffer` from `offset`, both inside the segment, as soon as those bytes are here.
    pub(super) fn read_at(
        &self,
        mut buffer: &mut [u8],
        offset: u64,
        cancel: &Cancel,
    ) -> io::Result<()> {
        let mut at = (offset - self.range.start) as usize;
        while !buffer.is_empty() {
            let bytes = &self.arrivals.page(at / PAGE, cancel)?[at % PAGE..];
            let len = bytes.len().min(buffer.len());
            buffer[..len].copy_from_slice(&bytes[..len]);
            (buffer, at) = (&mut buffer[len..], at + len);
        }
        Ok(())
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        self.request.abort();
    }
}

impl Arrivals {
    fn page(&self, index: usize, cancel: &Cancel) -> io::Result<&[u8]> {
        let mut failure = lock(&self.failure);
        loop {
            match (self.pages[index].get(), &*failure) {
                (Some(page), _) => return Ok(page),
                (None, Some(cause)) => return Err(copy_of(cause)),
                (None, None) => cancel.check().map_err(io::Error::other)?,
            }
            let woken = self.news.wait_timeout(failure, PATIENCE);
            failure = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

impl Drop for Arrivals {
    fn drop(&mut self) {
        let mut pool = lock(&self.window.pool);
        pool.taken -= self.len;
        for mut page in self.pages.drain(..).filter_map(OnceLock::into_inner) {
            if page.len() == PAGE {
                page.clear();
                pool.spare.push(page);
            }
        }
    }
}

/// A request's hold on its segment. However it ends, nobody is left waiting.
struct Filling(Arc<Arrivals>);

impl Filling {
    async fn run(self, source: Arc<dyn Source>, range: Range<u64>, mut pages: Vec<Vec<u8>>) {
        let (arrivals, mut index) = (&*self.0, 0);
        let _permit = arrivals.window.requests.acquire().await;
        let mut asked = Some(Instant::now());
        let fetched = fetch(&*source, range, |mut bytes| {
            if let Some(asked) = asked.take() {
                arrivals
                    .window
                    .delay
                    .fetch_min(asked.elapsed().as_millis() as usize, Relaxed);
            }
            while !bytes.is_empty() {
                let (page, len) = (&mut pages[index], PAGE.min(arrivals.len - index * PAGE));
                let fitting;
                (fitting, bytes) = bytes.split_at(bytes.len().min(len - page.len()));
                page.extend_from_slice(fitting);
                if page.len() == len {
                    arrivals.pages[index].get_or_init(|| std::mem::take(page));
                    index += 1;
                    drop(lock(&arrivals.failure));
                    arrivals.news.notify_all();
                }
            }
        });
        let failure = fetched.await.err();
        *lock(&arrivals.failure) = failure;
    }
}

impl Drop for Filling {
    fn drop(&mut self) {
        lock(&self.0.failure).get_or_insert_with(|| io::ErrorKind::ConnectionAborted.into());
        self.0.news.notify_all();
    }
}
