//! The fitted model: trees, how their values combine into scores, and a link.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::traverse::{BitslicedSum, Traversal, bitsliced_sum, bitsliced_task_rows, for_each_task};
use super::{Combine, Link, LinkFunction, Predictor};
use crate::Result;
use crate::data::Features;
use crate::error::ensure;
use crate::model::DecisionRule;
use crate::runtime::Runtime;

/// One or more trees that predict together.
pub struct Ensemble {
    pub(super) trees: Vec<Arc<Predictor>>,
    pub(super) weights: Vec<f64>,
    pub(super) combine: Combine,
    link: Link,
    pub(super) n_scores: usize,
    /// Made when it is first needed; `None` inside if the trees do not suit it.
    pub(super) bitsliced: OnceLock<Option<BitslicedSum>>,
}

impl Ensemble {
    /// Checks that the trees fit together.
    pub fn new(
        trees: Vec<Arc<Predictor>>,
        weights: Vec<f64>,
        combine: Combine,
        link: Link,
    ) -> Result<Self> {
        ensure!(trees.len() == weights.len(), "every tree needs a weight");
        let shape = |tree: &Arc<Predictor>| (tree.tree.n_features(), tree.tree.value_width());
        ensure!(
            trees.iter().all(|tree| shape(tree) == shape(&trees[0])),
            "the trees differ in shape"
        );
        ensure!(
            combine == Combine::Tree || trees.iter().all(|tree| tree.blender.is_none()),
            "only binary trees can be combined"
        );
        let value_width = trees.first().map_or(0, |tree| tree.tree.value_width());
        let n_scores = match &combine {
            Combine::Sum(base_scores) => base_scores.len(),
            _ => value_width,
        };
        let trees_suit = match combine {
            Combine::Tree => weights == [1.0] && link == Link::IDENTITY,
            Combine::Sum(_) => n_scores % value_width.max(1) == 0,
            Combine::Mean => true,
            Combine::Vote => trees.iter().all(|tree| tree.tree.n_classes().len() == 1),
            Combine::Median => n_scores == 1,
        };
        let link_suits = link.function != LinkFunction::Logistic || n_scores == 1;
        ensure!(
            n_scores > 0 && trees_suit && link_suits,
            "these trees cannot be combined in this way"
        );
        Ok(Self { trees, weights, combine, link, n_scores, bitsliced: OnceLock::new() })
    }

    /// The trees.
    pub fn trees(&self) -> &[Arc<Predictor>] {
        &self.trees
    }

    /// Each tree's weight.
    pub fn weights(&self) -> &[f64] {
        &self.weights
    }

    /// How the trees' values make scores.
    pub fn combine(&self) -> &Combine {
        &self.combine
    }

    /// How scores make predictions.
    pub fn link(&self) -> Link {
        self.link
    }

    /// The number of trees.
    pub fn n_trees(&self) -> usize {
        self.trees.len()
    }

    /// The number of scores per row.
    pub fn n_scores(&self) -> usize {
        self.n_scores
    }

    /// The number of predictions per row.
    pub fn n_predictions(&self) -> usize {
        self.link.n_predictions(self.n_scores)
    }

    /// The scores that the tree at `index` adds to.
    #[inline]
    pub(crate) fn scores_of(&self, index: usize) -> Range<usize> {
        let width = self.trees[index].tree.value_width();
        // The test saves a division for each tree of a forest.
        let first = if width == self.n_scores { 0 } else { index * width % self.n_scores };
        first..first + width
    }

    /// What the trees' weighted sum is divided by.
    pub(crate) fn divisor(&self) -> f64 {
        if matches!(self.combine, Combine::Sum(_)) { 1.0 } else { self.weights.iter().sum() }
    }

    /// Writes each row's scores to `out`, which must hold zeros.
    pub fn scores(&self, features: &Features, out: &mut [f64], runtime: &Runtime) -> Result<()> {
        if self.combine == Combine::Tree {
            return self.trees[0].values(features, out, runtime);
        }
        self.for_each_task(features, out, self.n_scores, runtime, |write_scores, out| {
            write_scores(out)
        })
    }

    /// Writes each row's predictions to `out`, which must hold zeros.
    pub fn predict(&self, features: &Features, out: &mut [f64], runtime: &Runtime) -> Result<()> {
        if self.link == Link::IDENTITY {
            return self.scores(features, out, runtime);
        }
        self.convert_scores(features, out, self.n_predictions(), runtime, |scores, out| {
            self.link.apply(scores, self.n_scores, out);
        })
    }

    /// Writes the class that `rule` gives each row, for each output.
    pub fn classes(
        &self,
        features: &Features,
        rule: DecisionRule,
        out: &mut [i64],
        runtime: &Runtime,
    ) -> Result<()> {
        rule.check_scores(self.n_scores)?;
        if self.combine == Combine::Tree {
            return self.trees[0].classes(features, rule, out, runtime);
        }
        self.convert_scores(features, out, rule.n_outputs(), runtime, |scores, out| {
            rule.decide_rows(scores, self.n_scores, out);
        })
    }

    /// Has `convert` turn the rows' scores into their `width` items of `out`, a task at a time, so
    /// that the scores of the whole table are never held.
    fn convert_scores<T: Send>(
        &self,
        features: &Features,
        out: &mut [T],
        width: usize,
        runtime: &Runtime,
        convert: impl Fn(&[f64], &mut [T]) + Sync,
    ) -> Result<()> {
        self.for_each_task(features, out, width, runtime, |write_scores, out| {
            let mut scores = vec![0.0; out.len() / width * self.n_scores];
            write_scores(&mut scores);
            convert(&scores, out);
        })
    }

    /// Shares the rows among threads. `work` is given a function that writes some rows' scores over
    /// zeros, and those rows' `width` items each of `out`.
    fn for_each_task<T: Send>(
        &self,
        features: &Features,
        out: &mut [T],
        width: usize,
        runtime: &Runtime,
        work: impl Fn(&dyn Fn(&mut [f64]), &mut [T]) + Sync,
    ) -> Result<()> {
        if let Some(sum) = bitsliced_sum(self, features, runtime)? {
            let task_rows = bitsliced_task_rows(features, runtime);
            return for_each_task(out, width, task_rows, runtime, |rows, out| {
                work(&|scores| sum.write_scores(features, rows.clone(), runtime, scores), out);
            });
        }
        let traversal = Traversal::new(&self.trees, features, runtime)?;
        traversal.for_each_task(out, width, |rows, out| {
            work(&|scores| self.write_scores(&traversal, rows.clone(), scores), out);
        })
    }

    /// Writes each row's mean value among the trees for which `includes(tree, row)` holds, or NaN if
    /// there are none. `out` must hold zeros.
    pub(crate) fn partial_means(
        &self,
        features: &Features,
        includes: impl Fn(usize, usize) -> bool + Sync,
        out: &mut [f64],
        runtime: &Runtime,
    ) -> Result<()> {
        ensure!(self.combine == Combine::Mean, "only a forest has out-of-bag predictions");
        let traversal = Traversal::new(&self.trees, features, runtime)?;
        traversal.for_each_task(out, self.n_scores, |rows, out| {
            let mut total_weights = vec![0.0; rows.len()];
            traversal.find_leaves(rows.clone(), |block| {
                let values = &self.trees[block.tree].tree.values;
                let weight = self.weights[block.tree];
                for (row, &leaf) in (block.first_row..).zip(block.leaves) {
                    if includes(block.tree, row) {
                        let offset = row - rows.start;
                        let sums = &mut out[offset * self.n_scores..][..self.n_scores];
                        values.add_leaf(leaf as usize, weight, sums);
                        total_weights[offset] += weight;
                    }
                }
            });
            for (sums, total) in out.chunks_exact_mut(self.n_scores).zip(total_weights) {
                sums.iter_mut().for_each(|sum| *sum /= total);
            }
        })
    }
}
