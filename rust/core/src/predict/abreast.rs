//! Walking one row down many trees in step.
//!
//! One tree's steps each wait for the last, but different trees' do not, so the processor overlaps
//! them and has no branch to guess.

use std::sync::Arc;

use super::Predictor;
use super::walker::Precision;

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
    let mut walking: [u8; LANES] = std::array::from_fn(|lane| lane as u8);
    let mut count = trees.len();
    while count > 0 {
        let mut remaining = 0;
        for index in 0..count {
            let lane = usize::from(walking[index]) % LANES;
            let (predictor, node) = (&trees[lane], nodes[lane]);
            let step = |node| f64::walker(predictor).step(&predictor.tree, node, row);
            let next = step(node);
            nodes[lane] = step(next);
            walking[remaining] = lane as u8;
            remaining += usize::from(nodes[lane] != next);
        }
        count = remaining;
    }
    nodes
}
