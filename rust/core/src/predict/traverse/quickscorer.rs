//! Sending a block of rows through a small tree by having every node test every row.
//!
//! This is QuickScorer in its vector form (Lucchese and others, SIGIR 2015 and 2016), a tree at a
//! time. Each row keeps a bit per leaf. A node that would send it right clears the leaves on its
//! left, and the first leaf that remains is the row's. That is more comparisons than a descent
//! makes, but they are of whole vectors of one column.

use super::BLOCK_ROWS;
use super::precision::Precision;
use crate::model::{Rule, Tree};

const MAX_LEAVES: usize = u32::BITS as usize;
/// The number of rows whose bits stay in registers while all nodes test them.
const GROUP_ROWS: usize = 64;

struct MaskedTest<T> {
    feature: usize,
    threshold: T,
    /// A bit for each leaf that is not under the node's left child.
    mask: u32,
}

pub struct QuickScorer<T> {
    /// The tests that send missing values left.
    missing_left: Vec<MaskedTest<T>>,
    missing_right: Vec<MaskedTest<T>>,
    /// By bit, the leaf's index. Bits number the leaves from left to right.
    leaves: [u32; MAX_LEAVES],
}

/// Whether a binary tree has few leaves and no sets of levels.
pub fn suits_quickscorer(tree: &Tree) -> bool {
    tree.nodes.len() < 2 * MAX_LEAVES && tree.level_sets.is_empty()
}

impl<T: Precision> QuickScorer<T> {
    /// `None` unless the binary tree has few leaves and only tests thresholds.
    pub fn new(tree: &Tree) -> Option<Self> {
        if !suits_quickscorer(tree) {
            return None;
        }
        let mut n_leaves = vec![1; tree.nodes.len()];
        for (index, node) in tree.nodes.iter().enumerate().rev() {
            n_leaves[index] = n_leaves[node.children()].iter().sum::<usize>().max(1);
        }
        let mut scorer =
            Self { missing_left: Vec::new(), missing_right: Vec::new(), leaves: [0; MAX_LEAVES] };
        // By node, the bit of its leftmost leaf.
        let mut first_bits = vec![0; tree.nodes.len()];
        for (index, node) in tree.nodes.iter().enumerate() {
            let first_bit = first_bits[index];
            let Some(test) = node.test else {
                scorer.leaves[first_bit] = index as u32;
                continue;
            };
            let Rule::Threshold(threshold) = test.rule else { return None };
            let left = node.children().start;
            first_bits[left] = first_bit;
            first_bits[left + 1] = first_bit + n_leaves[left];
            let left_leaves: u32 = ((1 << n_leaves[left]) - 1) << first_bit;
            let tests = if test.missing_left() {
                &mut scorer.missing_left
            } else {
                &mut scorer.missing_right
            };
            tests.push(MaskedTest {
                feature: test.feature as usize,
                threshold: T::round_down(threshold),
                mask: !left_leaves,
            });
        }
        Some(scorer)
    }

    /// Finds the leaves of a block of rows, given its columns.
    #[inline(always)]
    pub fn find_leaves(&self, columns: &[[T; BLOCK_ROWS]], leaves: &mut [u32]) {
        for (group, leaves) in leaves.chunks_mut(GROUP_ROWS).enumerate() {
            let mut bits = [u32::MAX; GROUP_ROWS];
            let values = |feature: usize| &columns[feature].as_chunks::<GROUP_ROWS>().0[group];
            // In both loops the last term is all ones for a row that goes left, which keeps its bits.
            // Every comparison with NaN is false.
            for &MaskedTest { feature, threshold, mask } in &self.missing_left {
                let values = values(feature);
                for row in 0..GROUP_ROWS {
                    bits[row] &= mask | u32::from(values[row] > threshold).wrapping_sub(1);
                }
            }
            for &MaskedTest { feature, threshold, mask } in &self.missing_right {
                let values = values(feature);
                for row in 0..GROUP_ROWS {
                    bits[row] &= mask | u32::from(values[row] <= threshold).wrapping_neg();
                }
            }
            for (leaf, bits) in leaves.iter_mut().zip(bits) {
                *leaf = self.leaves[bits.trailing_zeros() as usize % MAX_LEAVES];
            }
        }
    }
}
