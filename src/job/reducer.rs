//! Reducers that have state, and the one form that the reduce stage calls.

use std::path::Path;

use super::emitter::TaskContext;
use super::groups::Groups;
use super::rows::Values;
use crate::cancel::Cancel;
use crate::engine::Context;
use crate::error::Result;
use crate::key::Data;
use crate::output::{Output, Turn};

/// A reducer with state. It sees the keys of one [`Partition`], in order.
pub trait Reducer {
    /// The type of the keys.
    type Key: Data;
    /// The type of the values.
    type Value: Data;

    /// Reduces one key.
    fn reduce(
        &mut self,
        key: <Self::Key as Data>::Ref<'_>,
        values: Values<'_, Self::Value>,
        out: &mut Output,
    ) -> Result<()>;

    /// Runs after the partition's last key.
    fn finish(&mut self, _out: &mut Output) -> Result<()> {
        Ok(())
    }
}

/// What one [`Reducer`] reads.
#[non_exhaustive]
pub struct Partition<'a> {
    /// Its number, which is in the names of its files.
    pub number: usize,
    /// Says when to give up.
    pub cancel: &'a Cancel,
    /// To wait for before holding a long record of its own.
    pub turn: &'a Turn,
    /// If the destination is a folder: files put here are committed with the output.
    pub output_folder: Option<&'a Path>,
    pub(super) context: &'a Context,
    /// In a join, how many of the job's first files are its right side.
    pub(super) right_files: usize,
}

/// Reduces what a range has of one partition.
pub(super) trait ReducePartition:
    Fn(&mut Groups, &Partition<'_>, &mut TaskContext) -> Result<()> + Send + Sync
{
}

impl<F: Fn(&mut Groups, &Partition<'_>, &mut TaskContext) -> Result<()> + Send + Sync>
    ReducePartition for F
{
}
