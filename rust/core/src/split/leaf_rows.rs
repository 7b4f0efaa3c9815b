//! Which rows ended in the same leaf. Growth knows already, so boosting need not predict to find out.

use std::sync::{Mutex, PoisonError};

use crate::runtime::Runtime;

const MIN_BLOCK_ROWS: usize = 1 << 15;
/// Each block searches every leaf's ids once, which must cost little beside visiting its rows.
const MIN_BLOCK_ROWS_PER_LEAF: usize = 64;

/// The ids of each leaf's rows. A leaf's ids are in increasing order; the leaves are in no order.
#[derive(Default)]
pub struct LeafRows {
    by_leaf: Mutex<Vec<Vec<u32>>>,
}

impl LeafRows {
    pub(super) fn add(&self, ids: Vec<u32>) {
        self.by_leaf.lock().unwrap_or_else(PoisonError::into_inner).push(ids);
    }

    pub fn into_groups(self) -> Vec<Vec<u32>> {
        self.by_leaf.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Calls `visit` for every row of every leaf, with the leaf's value and the row's `width` cells of `out`.
/// Each of `leaves` is a value and the increasing ids of the leaf's rows.
pub fn for_each_row_by_leaf<V: Sync, T: Send>(
    leaves: &[(V, &[u32])],
    out: &mut [T],
    width: usize,
    runtime: &Runtime,
    visit: impl Fn(&V, &mut [T]) + Sync,
) {
    // A leaf's rows are scattered over `out`, so it is written a block at a time, which stays in cache.
    let block_rows = MIN_BLOCK_ROWS.max(MIN_BLOCK_ROWS_PER_LEAF * leaves.len());
    let cells = out.len() / 4;
    let blocks = (0..).step_by(block_rows).zip(out.chunks_mut(block_rows * width));
    runtime.map(cells, blocks, |(start, block): (u32, &mut [T])| {
        let end = start + (block.len() / width) as u32;
        for (value, ids) in leaves {
            let first_in_block = ids.partition_point(|&id| id < start);
            for id in ids[first_in_block..].iter().take_while(|&&id| id < end) {
                visit(value, &mut block[(id - start) as usize * width..][..width]);
            }
        }
    });
}
