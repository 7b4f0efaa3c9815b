//! Which rows ended in the same leaf. Growth knows already, so boosting need not predict to find out.

use std::sync::{Mutex, PoisonError};

use crate::runtime::Runtime;

const TASK_ROWS: usize = 1 << 15;

/// The ids of each leaf's rows. Ids are in increasing order, and leaves in none.
#[derive(Default)]
pub struct LeafRows(Mutex<Vec<Vec<u32>>>);

impl LeafRows {
    pub(super) fn add(&self, ids: Vec<u32>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(ids);
    }

    pub fn into_groups(self) -> Vec<Vec<u32>> {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Calls `visit` with what each group of increasing ids carries, and with each member's row of `out`.
pub fn for_each_row_by_leaf<V: Sync, T: Send>(
    groups: &[(V, &[u32])],
    out: &mut [T],
    width: usize,
    runtime: &Runtime,
    visit: impl Fn(&V, &mut [T]) + Sync,
) {
    // A stretch of rows at a time stays in cache, which pays unless groups are tiny.
    let task_rows = TASK_ROWS.max(64 * groups.len());
    let (cells, tasks) =
        (out.len() / 4, (0..).step_by(task_rows).zip(out.chunks_mut(task_rows * width)));
    runtime.map(cells, tasks, |(start, out): (u32, &mut [T])| {
        let end = start + (out.len() / width) as u32;
        for (carried, ids) in groups {
            let from = &ids[ids.partition_point(|&id| id < start)..];
            for id in from.iter().take_while(|&&id| id < end) {
                visit(carried, &mut out[(id - start) as usize * width..][..width]);
            }
        }
    });
}
