//! Collects rows from all the reducers, and gives back the first few, or all, in the order of keys
//! of their own.
//!
//! A short ranking stays in memory, and most rows are turned away without a lock. A long one waits
//! in an unlinked file, and is sorted once the job has given its memory back.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use byteorder::{LittleEndian, ReadBytesExt, WriteBytesExt};
use kway::{Engine, Error, Result, Sorter};

/// The rows in memory may take this much, with [`ROW_OVERHEAD`] for each.
const HELD: usize = 2 << 20;
const ROW_OVERHEAD: usize = 128;
/// What the job's output still holds while the sorter runs, at most.
const OUTPUT_MEMORY: usize = 4 << 20;

pub struct Ranking {
    limit: usize,
    engine: Engine,
    /// The first bytes of a key that `limit` others are known to precede.
    cutoff: AtomicU64,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    /// Keys, and lines with their part's number in front.
    rows: Vec<[Vec<u8>; 2]>,
    bytes: usize,
    /// Whether the rows start with the best so far, in order.
    is_cut: bool,
    spool: Option<BufWriter<File>>,
    spooled: u64,
}

impl Ranking {
    /// What the job must leave to the ranking.
    pub const MEMORY: usize = HELD;

    pub fn new(limit: usize, engine: &Engine) -> Self {
        Self {
            limit,
            engine: engine.clone(),
            cutoff: AtomicU64::new(u64::MAX),
            kept: Mutex::default(),
        }
    }

    /// Whether a row with this key is worth printing.
    #[inline]
    pub fn may_take(&self, key: &[u8]) -> bool {
        head(key) <= self.cutoff.load(Relaxed)
    }

    /// Takes a row's line, and the part that it belongs in.
    pub fn add(&self, key: &[u8], line: &[u8], part: usize) -> Result<()> {
        let kept = &mut *self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        // Many keys may agree in their first bytes. After a cut, the last of the best is known.
        if kept.is_cut
            && kept
                .rows
                .get(self.limit.wrapping_sub(1))
                .is_none_or(|last| *key > *last[0])
        {
            return Ok(());
        }
        let row = [key.to_vec(), [&part.to_le_bytes(), line].concat()];
        kept.bytes += size(&row);
        kept.rows.push(row);
        if kept.rows.len() / 2 > self.limit {
            kept.rows.sort_unstable();
            kept.rows.truncate(self.limit);
            (kept.bytes, kept.is_cut) = (kept.rows.iter().map(size).sum(), true);
            self.cutoff
                .fetch_min(kept.rows.last().map_or(0, |last| head(&last[0])), Relaxed);
        }
        if kept.bytes > HELD {
            self.spool(kept).map_err(|cause| self.failure(cause))?;
        }
        Ok(())
    }

    /// Gives `write` the lines in order, each with its part.
    pub fn finish(&self, mut write: impl FnMut(&[u8], usize) -> Result<()>) -> Result<()> {
        let mut write = |stored: &[u8]| {
            let (part, line) = stored.split_first_chunk().expect("a part's number");
            write(line, usize::from_le_bytes(*part))
        };
        let mut kept =
            std::mem::take(&mut *self.kept.lock().unwrap_or_else(PoisonError::into_inner));
        let Some(spool) = kept.spool else {
            kept.rows.sort_unstable();
            return kept
                .rows
                .iter()
                .take(self.limit)
                .try_for_each(|row| write(&row[1]));
        };
        let engine = self.engine.clone().reserve(HELD + OUTPUT_MEMORY);
        let mut sorter = Sorter::<Vec<u8>, Vec<u8>>::new(&engine)?;
        kept.rows
            .into_iter()
            .try_for_each(|[key, line]| sorter.push(key, line))?;
        let mut spool = rewound(spool).map_err(|cause| self.failure(cause))?;
        let mut row = [Vec::new(), Vec::new()];
        for _ in 0..kept.spooled {
            read_row(&mut spool, &mut row).map_err(|cause| self.failure(cause))?;
            sorter.push(&row[0], &row[1])?;
        }
        drop(spool);
        let mut sorted = sorter.finish()?;
        for _ in 0..self.limit {
            let Some((_, line)) = sorted.next_ref()? else {
                break;
            };
            write(line)?;
        }
        Ok(())
    }

    fn spool(&self, kept: &mut Kept) -> io::Result<()> {
        let spool = match &mut kept.spool {
            Some(spool) => spool,
            none => none.insert(BufWriter::with_capacity(
                1 << 16,
                tempfile::tempfile_in(self.engine.spill_folder())?,
            )),
        };
        (kept.spooled, kept.bytes, kept.is_cut) = (kept.spooled + kept.rows.len() as u64, 0, false);
        for part in kept.rows.drain(..).flatten() {
            spool.write_u64::<LittleEndian>(part.len() as u64)?;
            spool.write_all(&part)?;
        }
        Ok(())
    }

    fn failure(&self, cause: io::Error) -> Error {
        Error::io("spill the ranking to", &self.engine.spill_folder(), cause)
            .with_hint("choose another folder with --spill-dir")
    }
}

fn size([key, line]: &[Vec<u8>; 2]) -> usize {
    key.len() + line.len() + ROW_OVERHEAD
}

/// A number that never falls as keys rise.
#[inline]
fn head(key: &[u8]) -> u64 {
    let padded = || std::array::from_fn(|at| key.get(at).copied().unwrap_or(0));
    u64::from_be_bytes(key.first_chunk().copied().unwrap_or_else(padded))
}

fn rewound(spool: BufWriter<File>) -> io::Result<BufReader<File>> {
    let mut file = spool.into_inner()?;
    file.rewind()?;
    Ok(BufReader::with_capacity(1 << 16, file))
}

fn read_row(spool: &mut impl Read, row: &mut [Vec<u8>; 2]) -> io::Result<()> {
    row.iter_mut().try_for_each(|part| {
        part.resize(spool.read_u64::<LittleEndian>()? as usize, 0);
        spool.read_exact(part)
    })
}
