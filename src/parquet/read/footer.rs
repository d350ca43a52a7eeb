//! The end of a Parquet file, which says where all else is.
//!
//! ```text
//! file = "PAR1"  pages  footer  footer's length: u32  "PAR1"
//! ```

use std::io;
use std::ops::Range;

use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};

use super::pages::guarded;
use crate::input::container::damaged;
use crate::memory::{KIB, MIB, Size};
use crate::store::File;

/// Most footers come with one read of so much of the file's end.
const TAIL: u64 = 64 * KIB as u64;
const LONGEST: u64 = 256 * MIB as u64;
const MAGIC_LEN: u64 = 4;

pub(super) struct Footer {
    pub(super) metadata: ParquetMetaData,
    /// For each row group and then for the file's end, how many rows come before.
    pub(super) rows_before: Vec<u64>,
    /// Where the pages end.
    pub(super) start: u64,
    /// What it takes while it is parsed, and at most afterwards.
    pub(super) memory: usize,
}

impl Footer {
    pub(super) fn read(file: &File, len: u64) -> io::Result<Self> {
        let bytes = read_bytes(file, len)?;
        let metadata = guarded(|| ParquetMetaDataReader::decode_metadata(&bytes))
            .map_err(|cause| damaged(format!("its Parquet footer is damaged: {cause}")))?;
        let (mut rows_before, mut rows) = (vec![0], Some(0u64));
        for group in metadata.row_groups() {
            let more = u64::try_from(group.num_rows()).ok();
            rows = rows.zip(more).and_then(|it| it.0.checked_add(it.1));
            rows_before.extend(rows);
        }
        // A job with no field reads nothing else, so the counts have to bear each other out.
        let has_rows_it_claims = metadata.row_groups().iter().all(|group| {
            let is_flat = |it: &&ColumnChunkMetaData| it.column_descr().max_rep_level() == 0;
            let mut flat = group.columns().iter().filter(is_flat);
            flat.all(|it| it.num_values() == group.num_rows())
        });
        let total = u64::try_from(metadata.file_metadata().num_rows()).ok();
        // Some writers leave the total at zero.
        if rows.is_none() || !has_rows_it_claims || total != rows && total != Some(0) {
            return Err(damaged(
                "its Parquet footer is damaged: its counts of rows differ",
            ));
        }
        Ok(Self {
            rows_before,
            start: len - 2 * MAGIC_LEN - bytes.len() as u64,
            memory: bytes.len() + metadata.memory_size(),
            metadata,
        })
    }

    /// Where the pages of one column of a row group are.
    pub(super) fn range_of(&self, chunk: &ColumnChunkMetaData) -> io::Result<Range<u64>> {
        if chunk.file_path().is_some_and(|it| !it.is_empty()) {
            return Err(damaged("it is a summary, whose rows are in other files"));
        }
        // Some writers put zero for a dictionary that is not there.
        let dictionary = chunk.dictionary_page_offset().filter(|&it| it > 0);
        let start = u64::try_from(dictionary.unwrap_or(chunk.data_page_offset())).ok();
        let len = u64::try_from(chunk.compressed_size()).ok();
        let range = start.zip(len).map(|(start, len)| start..start + len);
        range
            .filter(|it| it.end <= self.start)
            .ok_or_else(|| damaged("the footer puts its pages outside the file"))
    }
}

fn read_bytes(file: &File, len: u64) -> io::Result<Vec<u8>> {
    let mut tail = vec![0; len.min(TAIL) as usize];
    let tail_start = len - tail.len() as u64;
    file.will_read(tail_start..len);
    file.bare().read_at(&mut tail, tail_start)?;
    let Some((before, &[a, b, c, d, b'P', b'A', b'R', b'1'])) = tail.split_last_chunk() else {
        return Err(damaged(
            "it is a Parquet file with no footer: it is cut short, or still being written",
        ));
    };
    let footer_len = u64::from(u32::from_le_bytes([a, b, c, d]));
    let Some(start) = len.checked_sub(footer_len + 2 * MAGIC_LEN) else {
        return Err(damaged("its Parquet footer is longer than the file"));
    };
    if footer_len > LONGEST {
        let longest = Size(LONGEST);
        return Err(damaged(format!(
            "its Parquet footer is longer than {longest}"
        )));
    }
    if start >= tail_start {
        return Ok(before[(start - tail_start) as usize..].to_vec());
    }
    let mut bytes = vec![0; footer_len as usize];
    let (first, rest) = bytes.split_at_mut((tail_start - start) as usize);
    file.will_read(start..tail_start);
    file.bare().read_at(first, start)?;
    rest.copy_from_slice(before);
    Ok(bytes)
}
