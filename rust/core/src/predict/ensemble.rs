//! Trees that predict together.

use std::ops::Range;
use std::sync::Arc;

use super::Predictor;
use super::grove::Grove;
use crate::Result;
use crate::data::Features;
use crate::error::ensure;
use crate::math::exponential::{exp, logistic, softmax};
use crate::math::quantile::{Interpolation, quantile};
use crate::runtime::Runtime;

/// How trees' values make a row of scores.
#[derive(Clone, Debug, PartialEq)]
pub enum Combine {
    /// These base scores plus each tree's value times its weight. Trees narrower than the scores
    /// take them in turn.
    Sum(Vec<f64>),
    /// The weighted mean of the values.
    Mean,
    /// Each class's share of the weight of the trees that find it likeliest.
    Vote,
    /// The lowest value at which the trees' weight reaches half.
    Median,
}

/// How scores, times a scale, make a prediction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    /// As they are.
    Identity,
    /// Their exponential.
    Exp,
    /// One score is the log odds of the second of two classes.
    Logistic,
    /// The scores are the logarithms of the classes' probabilities, but for a common term.
    Softmax,
}

/// Trees, their weights, and how they are combined.
pub struct Ensemble {
    trees: Vec<Arc<Predictor>>,
    weights: Vec<f64>,
    combine: Combine,
    link: (Link, f64),
    width: usize,
}

impl Ensemble {
    /// Checks that the trees fit together.
    pub fn new(
        trees: Vec<Arc<Predictor>>,
        weights: Vec<f64>,
        combine: Combine,
        link: (Link, f64),
    ) -> Result<Self> {
        let shape = |tree: &Arc<Predictor>| (tree.tree.n_features(), tree.tree.value_width());
        let first = trees.first().map(shape);
        ensure!(trees.len() == weights.len(), "every tree needs a weight");
        ensure!(trees.iter().all(|tree| Some(shape(tree)) == first), "the trees differ in shape");
        ensure!(trees.iter().all(|tree| tree.blender.is_none()), "an ensemble takes binary trees");
        let tree_width = first.map_or(0, |(_, width)| width);
        let width = if let Combine::Sum(base) = &combine { base.len() } else { tree_width };
        let fits = match combine {
            Combine::Sum(_) => width % tree_width.max(1) == 0,
            Combine::Mean => true,
            Combine::Vote => trees.iter().all(|tree| tree.tree.values.n_classes().len() == 1),
            Combine::Median => width == 1,
        };
        let links = link.0 != Link::Logistic || width == 1;
        ensure!(width > 0 && fits && links, "these trees cannot be combined in this way");
        Ok(Self { trees, weights, combine, link, width })
    }

    /// The trees, their weights, and how they are combined.
    pub(crate) fn parts(&self) -> (&[Arc<Predictor>], &[f64], &Combine) {
        (&self.trees, &self.weights, &self.combine)
    }

    /// The number of trees.
    pub fn n_trees(&self) -> usize {
        self.trees.len()
    }

    /// The number of scores per row.
    pub fn n_scores(&self) -> usize {
        self.width
    }

    /// The number of predictions per row.
    pub fn n_predictions(&self) -> usize {
        if self.link.0 == Link::Logistic { 2 } else { self.width }
    }

    /// Writes each row's scores over zeros.
    pub fn scores(&self, features: &Features, out: &mut [f64], runtime: &Runtime) -> Result<()> {
        self.for_each_task(features, out, self.width, runtime, |grove, rows, out| {
            self.combine(grove, rows, out)
        })
    }

    /// Writes each row's prediction.
    pub fn predict(&self, features: &Features, out: &mut [f64], runtime: &Runtime) -> Result<()> {
        self.for_each_task(features, out, self.n_predictions(), runtime, |grove, rows, out| {
            let mut scores = vec![0.0; rows.len() * self.width];
            self.combine(grove, rows, &mut scores);
            self.link(&scores, out);
        })
    }

    /// Writes the predictions that rows of scores stand for.
    pub fn link(&self, scores: &[f64], out: &mut [f64]) {
        let (link, scale) = self.link;
        let scores = scores.iter().map(|score| score * scale);
        match link {
            Link::Logistic => {
                out.as_chunks_mut().0.iter_mut().zip(scores).for_each(|(out, s)| *out = logistic(s))
            }
            Link::Exp => out.iter_mut().zip(scores).for_each(|(out, score)| *out = exp(score)),
            Link::Identity | Link::Softmax => {
                out.iter_mut().zip(scores).for_each(|(out, score)| *out = score)
            }
        }
        if link == Link::Softmax {
            out.chunks_exact_mut(self.width).for_each(softmax);
        }
    }

    /// Writes over zeros each row's mean value among the trees for which `counts` holds, given the
    /// tree's index and the row; NaN if there are none.
    pub(crate) fn partial_means(
        &self,
        features: &Features,
        counts: impl Fn(usize, usize) -> bool + Sync,
        out: &mut [f64],
        runtime: &Runtime,
    ) -> Result<()> {
        ensure!(self.combine == Combine::Mean, "only a forest has out-of-bag predictions");
        self.for_each_task(features, out, self.width, runtime, |grove, rows, out| {
            let mut totals = vec![0.0; rows.len()];
            grove.for_each_leaves(rows.clone(), |tree, first, leaves| {
                for (row, &leaf) in (first..).zip(leaves).filter(|&(row, _)| counts(tree, row)) {
                    let sums = &mut out[(row - rows.start) * self.width..][..self.width];
                    self.trees[tree].tree.values.add_leaf(leaf as usize, self.weights[tree], sums);
                    totals[row - rows.start] += self.weights[tree];
                }
            });
            for (sums, total) in out.chunks_exact_mut(self.width).zip(totals) {
                sums.iter_mut().for_each(|sum| *sum /= total);
            }
        })
    }

    fn for_each_task(
        &self,
        features: &Features,
        out: &mut [f64],
        width: usize,
        runtime: &Runtime,
        work: impl Fn(&Grove, Range<usize>, &mut [f64]) + Sync,
    ) -> Result<()> {
        self.trees.first().map_or(Ok(()), |tree| tree.check_columns(features))?;
        assert_eq!(out.len(), features.n_rows() * width);
        self.trees
            .first()
            .map_or(Ok(()), |tree| tree.check_memory_for_layouts(features, runtime))?;
        let grove = Grove::new(&self.trees, features, runtime);
        let tasks = (0..).step_by(grove.task_rows).zip(out.chunks_mut(grove.task_rows * width));
        runtime.map(usize::MAX, tasks, |(start, out)| {
            if !runtime.stopped() {
                work(&grove, start..start + out.len() / width, out);
            }
        });
        runtime.check()
    }

    fn combine(&self, grove: &Grove, rows: Range<usize>, out: &mut [f64]) {
        if self.combine == Combine::Median {
            return self.write_medians(grove, rows, out);
        }
        if let Combine::Sum(base) = &self.combine {
            out.iter_mut().zip(base.iter().cycle()).for_each(|(score, base)| *score = *base);
        }
        grove.for_each_leaves(rows.clone(), |tree, first, leaves| {
            self.add(tree, leaves, &mut out[(first - rows.start) * self.width..]);
        });
        if !matches!(self.combine, Combine::Sum(_)) {
            let total: f64 = self.weights.iter().sum();
            out.iter_mut().for_each(|sum| *sum /= total);
        }
    }

    /// Adds one tree's part to the scores of consecutive rows.
    #[inline]
    fn add(&self, index: usize, leaves: &[u32], out: &mut [f64]) {
        let (tree, weight) = (&self.trees[index], self.weights[index]);
        let (values, width) = (&tree.tree.values, tree.tree.value_width());
        let first = if width == self.width { 0 } else { index * width % self.width };
        let rows = out.chunks_exact_mut(self.width).zip(leaves.iter().map(|&leaf| leaf as usize));
        match (values.dense(), width) {
            _ if self.combine == Combine::Vote => {
                let classes = tree.likeliest_classes();
                rows.for_each(|(votes, leaf)| votes[classes[leaf] as usize] += weight);
            }
            (_, 2..) if leaves.len() > 1 && !tree.sure_classes().is_empty() => {
                let classes = tree.sure_classes();
                rows.for_each(|(sums, leaf)| {
                    match sums[first..][..width].get_mut(usize::from(classes[leaf])) {
                        Some(sum) => *sum += weight,
                        None => values.add_leaf(leaf, weight, &mut sums[first..][..width]),
                    }
                });
            }
            (Some(values), 1) => rows.for_each(|(sums, leaf)| sums[first] += weight * values[leaf]),
            (Some(values), 2) => rows.for_each(|(sums, leaf)| {
                sums[first] += weight * values[2 * leaf];
                sums[first + 1] += weight * values[2 * leaf + 1];
            }),
            _ => rows.for_each(|(sums, leaf)| {
                values.add_leaf(leaf, weight, &mut sums[first..][..width])
            }),
        }
    }

    fn write_medians(&self, grove: &Grove, rows: Range<usize>, out: &mut [f64]) {
        let mut votes = vec![(0.0, 0.0); rows.len() * self.trees.len()];
        grove.for_each_leaves(rows.clone(), |tree, first, leaves| {
            let slots = votes[(first - rows.start) * self.trees.len() + tree..].iter_mut();
            for (vote, &leaf) in slots.step_by(self.trees.len()).zip(leaves) {
                let mut value = [0.0];
                self.trees[tree].tree.values.write_leaf(leaf as usize, &mut value);
                *vote = (value[0], self.weights[tree]);
            }
        });
        for (median, votes) in out.iter_mut().zip(votes.chunks_exact_mut(self.trees.len())) {
            *median = quantile(votes, 0.5, Interpolation::Lower);
        }
    }
}
