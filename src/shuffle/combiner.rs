//! Turns a job's typed combiner into the forms that work on bytes.

use std::sync::Arc;

use super::MakeTable;
use crate::key::{Data, Decoder, Encoder};
use crate::merge::FoldValues;
use crate::spill::CombineTable;

/// A combiner, in the two forms that the shuffle uses.
pub(crate) struct Combiner {
    pub(crate) make_table: Arc<MakeTable>,
    pub(crate) fold: Arc<FoldValues>,
}

impl Combiner {
    pub(crate) fn new<V: Data + Copy>(combine: impl Fn(&mut V, V) + Send + Sync + 'static) -> Self {
        let combine = Arc::new(combine);
        let in_table = Arc::clone(&combine);
        Self {
            make_table: Arc::new(move |limit| {
                Ok(Box::new(CombineTable::new(Arc::clone(&in_table), limit)?))
            }),
            fold: Arc::new(move |values, len| {
                let mut from = Decoder::new(&values[..len], &mut []);
                let mut total = V::own(V::decode(&mut from));
                while !from.remaining().is_empty() {
                    combine(&mut total, V::own(V::decode(&mut from)));
                }
                Encoder::write_at(values, 0, |to| total.encode(to))
            }),
        }
    }
}
