//! Taking one row down many trees in step.
//!
//! One tree's steps each wait for the last, but different trees' do not, so the processor overlaps
//! them and has no branch to predict. It is [`super::across_rows`] with trees in the place of rows.

use std::sync::Arc;

use crate::predict::Predictor;

/// The number of trees that descend together.
const LANES: usize = 128;

/// Calls `visit` with each binary tree's index, in order, and the leaf that `row` reaches in it.
#[inline(always)]
pub fn for_each_leaf(trees: &[Arc<Predictor>], row: &[f64], mut visit: impl FnMut(usize, u32)) {
    for (first, trees) in (0..).step_by(LANES).zip(trees.chunks(LANES)) {
        let leaves = find_leaves(trees, row);
        (first..).zip(&leaves[..trees.len()]).for_each(|(tree, &leaf)| visit(tree, leaf));
    }
}

fn find_leaves(trees: &[Arc<Predictor>], row: &[f64]) -> [u32; LANES] {
    let mut nodes = [0; LANES];
    // The first `n_active` of these are the lanes that may not have reached a leaf.
    let mut active: [u8; LANES] = std::array::from_fn(|lane| lane as u8);
    let mut n_active = trees.len();
    while n_active > 0 {
        let mut n_kept = 0;
        for index in 0..n_active {
            let lane = usize::from(active[index]) % LANES;
            let predictor = &trees[lane];
            let step = |node| predictor.compact::<f64>().step(&predictor.tree, node, row);
            let child = step(nodes[lane]);
            nodes[lane] = step(child);
            // Only a leaf leads to itself. The lane is kept or dropped without a branch.
            active[n_kept] = lane as u8;
            n_kept += usize::from(nodes[lane] != child);
        }
        n_active = n_kept;
    }
    nodes
}
