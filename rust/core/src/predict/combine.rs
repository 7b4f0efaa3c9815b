//! From the leaves that a row reaches to its scores.

use std::ops::Range;

use super::Ensemble;
use super::traverse::{BLOCK_ROWS, Traversal, for_each_row};
use crate::Result;
use crate::data::Features;
use crate::error::ensure;
use crate::math::quantile::{Interpolation, quantile};
use crate::runtime::Runtime;

/// How trees' values make a row of scores.
#[derive(Clone, Debug, PartialEq)]
pub enum Combine {
    /// The value of the only tree. Only here may a tree have multiway tests or blend rows.
    Tree,
    /// These base scores plus each tree's value times its weight, as in gradient boosting. Trees
    /// narrower than the scores take them in turn.
    Sum(Vec<f64>),
    /// The weighted mean of the values, as in a forest.
    Mean,
    /// Each class's share of the weight of the trees that choose it, as in AdaBoost's SAMME.
    Vote,
    /// The weighted median of the values, as in AdaBoost.R2.
    Median,
}

impl Ensemble {
    /// Writes the scores of `rows` to `out`, which must hold zeros.
    pub(super) fn write_scores(&self, traversal: &Traversal, rows: Range<usize>, out: &mut [f64]) {
        if self.combine == Combine::Median {
            return self.write_medians(traversal, rows, out);
        }
        if let Combine::Sum(base_scores) = &self.combine {
            out.iter_mut().zip(base_scores.iter().cycle()).for_each(|(score, base)| *score = *base);
        }
        traversal.find_leaves(rows.clone(), |block| {
            let out = &mut out[(block.first_row - rows.start) * self.n_scores..];
            self.add_tree(block.tree, block.leaves, out);
        });
        if !matches!(self.combine, Combine::Sum(_)) {
            let divisor = self.divisor();
            out.iter_mut().for_each(|sum| *sum /= divisor);
        }
    }

    /// Adds one tree's part to the scores of consecutive rows.
    #[inline]
    fn add_tree(&self, index: usize, leaves: &[u32], out: &mut [f64]) {
        let (predictor, weight) = (&self.trees[index], self.weights[index]);
        let (values, width) = (&predictor.tree.values, predictor.tree.value_width());
        let first = self.scores_of(index).start;
        let rows =
            out.chunks_exact_mut(self.n_scores).zip(leaves.iter().map(|&leaf| leaf as usize));
        if self.combine == Combine::Vote {
            let classes = predictor.leaf_classes();
            return rows.for_each(|(votes, leaf)| votes[classes[leaf] as usize] += weight);
        }
        // Most leaves of a fully grown tree are pure, and add to just one score.
        if width > 1 && leaves.len() > 1 && !predictor.pure_classes().is_empty() {
            let classes = predictor.pure_classes();
            return rows.for_each(|(sums, leaf)| {
                let sums = &mut sums[first..][..width];
                match sums.get_mut(usize::from(classes[leaf])) {
                    Some(sum) => *sum += weight,
                    None => values.add_leaf(leaf, weight, sums),
                }
            });
        }
        // The commonest widths have loops of their own, with no inner loop.
        match (values.dense(), width) {
            (Some(values), 1) => rows.for_each(|(sums, leaf)| sums[first] += weight * values[leaf]),
            (Some(values), 2) => rows.for_each(|(sums, leaf)| {
                sums[first] += weight * values[2 * leaf];
                sums[first + 1] += weight * values[2 * leaf + 1];
            }),
            _ => rows.for_each(|(sums, leaf)| {
                values.add_leaf(leaf, weight, &mut sums[first..][..width]);
            }),
        }
    }

    fn write_medians(&self, traversal: &Traversal, rows: Range<usize>, out: &mut [f64]) {
        let n_trees = self.trees.len();
        // By row and tree, the tree's value and its weight.
        let mut table = vec![(0.0, 0.0); rows.len() * n_trees];
        traversal.find_leaves(rows.clone(), |block| {
            let cells = table[(block.first_row - rows.start) * n_trees + block.tree..].iter_mut();
            for (cell, &leaf) in cells.step_by(n_trees).zip(block.leaves) {
                let mut value = [0.0];
                self.trees[block.tree].tree.values.write_leaf(leaf as usize, &mut value);
                *cell = (value[0], self.weights[block.tree]);
            }
        });
        for (median, row) in out.iter_mut().zip(table.chunks_exact_mut(n_trees)) {
            *median = weighted_median(row);
        }
    }
}

/// Writes the weighted median of each row of `values`, whose columns have these weights.
pub fn weighted_medians(
    values: &Features,
    weights: &[f64],
    out: &mut [f64],
    runtime: &Runtime,
) -> Result<()> {
    ensure!(
        !weights.is_empty() && values.n_columns() == weights.len(),
        "a median needs values, and a weight for each"
    );
    for_each_row(out, 1, BLOCK_ROWS, runtime, |pairs: &mut Vec<(f64, f64)>, row, out| {
        pairs.clear();
        pairs.extend((0..).zip(weights).map(|(column, &weight)| (values.get(column, row), weight)));
        out[0] = weighted_median(pairs);
    })
}

/// The lowest value at which the running weight reaches half of the total. Reorders its argument.
fn weighted_median(values_and_weights: &mut [(f64, f64)]) -> f64 {
    quantile(values_and_weights, 0.5, Interpolation::Lower)
}
