//! Sending a block of rows through a small tree by asking every node about every row.
//!
//! That is more comparisons than walking makes, but they are of whole vectors of one column. Each
//! row keeps a bit per leaf. A node that would send it right clears the leaves on its left, and the
//! first leaf that remains is the row's.

use super::walker::{BLOCK_ROWS, Precision};
use crate::model::{Rule, Tree};

const MAX_LEAVES: usize = u32::BITS as usize;
/// The rows whose bits stay in registers while all nodes are asked.
const STRIP_ROWS: usize = 64;

struct Question<T> {
    feature: usize,
    threshold: T,
    /// The leaves that are not on the node's left.
    others: u32,
}

pub struct Strips<T> {
    missing_left: Vec<Question<T>>,
    missing_right: Vec<Question<T>>,
    /// The leaves' indices, from left to right.
    leaves: [u32; MAX_LEAVES],
}

impl<T: Precision> Strips<T> {
    /// `None` unless the tree has few leaves and only tests thresholds.
    pub fn new(tree: &Tree) -> Option<Self> {
        if tree.nodes.len() >= 2 * MAX_LEAVES {
            return None;
        }
        let mut counts = vec![1; tree.nodes.len()];
        for (index, node) in tree.nodes.iter().enumerate().rev() {
            counts[index] = counts[node.children()].iter().sum::<usize>().max(1);
        }
        let mut strips =
            Self { missing_left: Vec::new(), missing_right: Vec::new(), leaves: [0; MAX_LEAVES] };
        let mut firsts = vec![0; tree.nodes.len()];
        for (index, node) in tree.nodes.iter().enumerate() {
            let (first, left) = (firsts[index], node.children().start);
            let Some(test) = node.test else {
                strips.leaves[first] = index as u32;
                continue;
            };
            let Rule::Threshold(threshold) = test.rule else { return None };
            (firsts[left], firsts[left + 1]) = (first, first + counts[left]);
            let others = !(((1 << counts[left]) - 1) << first);
            let questions = if test.missing_left() {
                &mut strips.missing_left
            } else {
                &mut strips.missing_right
            };
            questions.push(Question {
                feature: test.feature as usize,
                threshold: T::round_down(threshold),
                others,
            });
        }
        Some(strips)
    }

    /// Finds the leaves of a block of rows, given its columns.
    #[inline(always)]
    pub fn find(&self, columns: &[[T; BLOCK_ROWS]], leaves: &mut [u32]) {
        for (strip, leaves) in leaves.chunks_mut(STRIP_ROWS).enumerate() {
            let mut bits = [u32::MAX; STRIP_ROWS];
            let values = |feature: usize| &columns[feature].as_chunks::<STRIP_ROWS>().0[strip];
            for &Question { feature, threshold, others } in &self.missing_left {
                let values = values(feature);
                for row in 0..STRIP_ROWS {
                    bits[row] &= others | u32::from(values[row] > threshold).wrapping_sub(1);
                }
            }
            for &Question { feature, threshold, others } in &self.missing_right {
                let values = values(feature);
                for row in 0..STRIP_ROWS {
                    bits[row] &= others | u32::from(values[row] <= threshold).wrapping_neg();
                }
            }
            for (leaf, bits) in leaves.iter_mut().zip(bits) {
                *leaf = self.leaves[bits.trailing_zeros() as usize % MAX_LEAVES];
            }
        }
    }
}
