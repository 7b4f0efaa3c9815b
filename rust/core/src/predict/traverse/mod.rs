//! Finding the leaf that each row reaches in each tree.
//!
//! Following one row down one tree is slow: each step waits for the last, and its branch cannot be
//! predicted. Each kernel here avoids that in another way, and all of them find the same leaves.
//!
//! | Kernel | Idea | Suits |
//! | --- | --- | --- |
//! | [`across_rows`] | A block of rows descends one tree in step | Any binary tree |
//! | [`integer_keys`] | The same, comparing integers | Thresholds only, and few columns |
//! | [`quickscorer`] | Every node tests every row, in vectors | Small trees |
//! | [`bitsliced`] | Each distinct test is answered once, a bit for each row | A sum of many small trees |
//! | [`across_trees`] | One row descends many trees in step | Few or sparse rows |
//! | [`hot_path`] | Guess that the row takes the larger child | One lopsided tree |
//!
//! [`choose`] is the one place that picks among them. [`one_tree`] and [`tiles`] feed them the table.
//! [`rerouting`] finds the leaves of rows whose values are permuted.

mod across_rows;
mod across_trees;
mod bitsliced;
mod choose;
mod hot_path;
mod integer_keys;
mod layouts;
mod one_tree;
mod precision;
mod quickscorer;
mod rerouting;
mod row_masks;
#[cfg(test)]
mod tests;
mod tiles;

use std::ops::Range;
use std::sync::Arc;

use super::Predictor;
use crate::Result;
use crate::data::Features;
use crate::runtime::Runtime;
pub use bitsliced::BitslicedSum;
pub use choose::{bitsliced_sum, bitsliced_task_rows};
pub use layouts::Layouts;
use one_tree::TreeKernel;
pub use rerouting::{GROUP_ROWS, Rerouter, RowGroups};
use tiles::Tiles;

/// The number of rows that a kernel takes at once.
pub const BLOCK_ROWS: usize = 256;
/// The number of rows that a thread takes at once through a single tree.
pub const ONE_TREE_TASK_ROWS: usize = 32 * BLOCK_ROWS;

/// Some trees, prepared for one table.
pub struct Traversal<'a> {
    method: Method<'a>,
    features: &'a Features<'a>,
    runtime: &'a Runtime,
    /// The number of rows that a thread takes at once.
    task_rows: usize,
}

enum Method<'a> {
    OneTree { predictor: &'a Predictor, kernel: TreeKernel },
    AcrossTrees(&'a [Arc<Predictor>]),
    TilesF32(Tiles<'a, f32>),
    TilesF64(Tiles<'a, f64>),
}

/// The leaves that some consecutive rows reach in one tree.
pub struct LeafBlock<'a> {
    /// The tree's index.
    pub tree: usize,
    pub first_row: usize,
    /// By row, the leaf's index.
    pub leaves: &'a [u32],
}

impl Traversal<'_> {
    /// Shares the rows among threads. `work` is given some rows, and their `width` items each of `out`.
    pub fn for_each_task<T: Send>(
        &self,
        out: &mut [T],
        width: usize,
        work: impl Fn(Range<usize>, &mut [T]) + Sync,
    ) -> Result<()> {
        assert_eq!(out.len(), self.features.n_rows() * width);
        for_each_task(out, width, self.task_rows, self.runtime, work)
    }

    /// Calls `visit` with the leaves of `rows`. Each row meets the trees in order, so sums over trees
    /// round alike whatever the kernel.
    #[inline(always)]
    pub fn find_leaves(&self, rows: Range<usize>, mut visit: impl FnMut(LeafBlock)) {
        let (features, runtime) = (self.features, self.runtime);
        match &self.method {
            Method::OneTree { predictor, kernel } => {
                let (mut leaves, mut scratch) = ([0; BLOCK_ROWS], Vec::new());
                for block in blocks(rows).take_while(|_| !runtime.stopped()) {
                    let leaves = &mut leaves[..block.len()];
                    kernel.find_leaves(
                        predictor,
                        features,
                        block.start,
                        leaves,
                        &mut scratch,
                        runtime,
                    );
                    visit(LeafBlock { tree: 0, first_row: block.start, leaves });
                }
            }
            Method::AcrossTrees(trees) => {
                let mut scratch = Vec::new();
                for row in rows.take_while(|_| !runtime.stopped()) {
                    features.with_row(row, &mut scratch, |values| {
                        across_trees::for_each_leaf(trees, values, |tree, leaf| {
                            visit(LeafBlock { tree, first_row: row, leaves: &[leaf] });
                        });
                    });
                }
            }
            Method::TilesF32(tiles) => tiles.find_leaves(features, rows, runtime, &mut visit),
            Method::TilesF64(tiles) => tiles.find_leaves(features, rows, runtime, &mut visit),
        }
    }
}

/// Cuts rows into blocks of at most [`BLOCK_ROWS`].
fn blocks(rows: Range<usize>) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
    let end = rows.end;
    rows.step_by(BLOCK_ROWS).map(move |start| start..end.min(start + BLOCK_ROWS))
}

/// Calls `work` with some rows and their `width` items each of `out`, across threads.
pub fn for_each_task<T: Send>(
    out: &mut [T],
    width: usize,
    task_rows: usize,
    runtime: &Runtime,
    work: impl Fn(Range<usize>, &mut [T]) + Sync,
) -> Result<()> {
    let tasks = (0..).step_by(task_rows).zip(out.chunks_mut(task_rows * width));
    runtime.map(usize::MAX, tasks, |(first_row, out)| {
        if !runtime.stopped() {
            work(first_row..first_row + out.len() / width, out);
        }
    });
    runtime.check()
}

/// Calls `work` with a scratch value, a row, and the row's `width` items of `out`, across threads.
/// The rows of a task share its scratch value.
pub fn for_each_row<T: Send, Scratch: Default>(
    out: &mut [T],
    width: usize,
    task_rows: usize,
    runtime: &Runtime,
    work: impl Fn(&mut Scratch, usize, &mut [T]) + Sync,
) -> Result<()> {
    for_each_task(out, width, task_rows, runtime, |rows, out| {
        let mut scratch = Scratch::default();
        for (row, out) in rows.zip(out.chunks_exact_mut(width)) {
            if row % BLOCK_ROWS == 0 && runtime.stopped() {
                return;
            }
            work(&mut scratch, row, out);
        }
    })
}
