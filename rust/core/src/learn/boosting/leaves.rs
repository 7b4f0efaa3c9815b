//! Setting a tree's leaves to what lowers the loss, where growth only found their rows.

use super::loss::Loss;
use super::scores::Scores;
use crate::criterion::Derivatives;
use crate::data::weights::WeightRange;
use crate::kernel::Mask;
use crate::math::quantile::{Interpolation, quantile};
use crate::model::Node;

/// How a tree's leaves get their values once it is grown.
#[derive(Clone, Copy)]
pub enum LeafUpdate {
    /// Growth has already found the best values.
    AsGrown,
    /// A quantile of the leaf's residuals.
    Quantile { level: f64, interpolation: Interpolation },
    /// One Newton step, times a factor.
    NewtonStep { factor: f64 },
}

impl LeafUpdate {
    pub fn choose(loss: Loss, grown_by_newton: bool, weights: WeightRange) -> Self {
        if let Some(level) = loss.leaf_quantile() {
            // As in scikit-learn, only histogram boosting without weights interpolates.
            let interpolates = grown_by_newton && weights.is_even();
            let interpolation =
                if interpolates { Interpolation::Linear } else { Interpolation::Lower };
            return Self::Quantile { level, interpolation };
        }
        if grown_by_newton || loss == Loss::SquaredError {
            return Self::AsGrown;
        }
        // One class's step changes the others' probabilities too: Friedman (2001), algorithm 6.
        let classes = loss.n_scores() as f64;
        Self::NewtonStep { factor: if classes > 1.0 { (classes - 1.0) / classes } else { 1.0 } }
    }
}

/// The rows that a tree was fitted on.
pub struct InBagRows<'a> {
    pub scores: Scores<'a>,
    pub bag: Option<&'a Mask>,
    /// By position, the index of the row's leaf.
    pub leaves: &'a [u32],
}

impl InBagRows<'_> {
    /// Each row's position and leaf.
    fn rows(&self) -> impl Iterator<Item = (usize, usize)> {
        let rows = self.leaves.iter().map(|&leaf| leaf as usize).enumerate();
        rows.filter(|&(position, _)| self.bag.is_none_or(|bag| bag.get(position)))
    }

    /// Gives each leaf one Newton step, times `factor`.
    pub fn set_newton_steps(&self, derivatives: &[Derivatives], factor: f64, values: &mut [f64]) {
        let mut sums = vec![None::<(f64, f64)>; values.len()];
        for (position, leaf) in self.rows() {
            let (gradient, hessian) = sums[leaf].get_or_insert_default();
            *gradient += derivatives[position].gradient;
            *hessian += derivatives[position].hessian;
        }
        for (value, sums) in values.iter_mut().zip(sums) {
            if let Some((gradient, hessian)) = sums {
                *value = -factor * gradient / hessian.max(f64::MIN_POSITIVE);
            }
        }
    }

    /// Gives each leaf the quantile of its residuals. For the Huber loss, that is the median, moved
    /// by the mean of the residuals' distances from it, each clipped to `huber_delta`.
    pub fn set_quantiles(&self, level: f64, interpolation: Interpolation, values: &mut [f64]) {
        let Scores { loss, y, scores, huber_delta, runtime, .. } = &self.scores;
        let mut residuals = vec![Vec::new(); values.len()];
        for (position, leaf) in self.rows() {
            residuals[leaf].push((y[position] - scores[position], self.scores.weight(position)));
        }
        let leaves = values.iter_mut().zip(residuals).filter(|(_, rows)| !rows.is_empty());
        runtime.map(y.len(), leaves, |(value, mut rows)| {
            *value = quantile(&mut rows, level, interpolation);
            if let Loss::Huber(_) = loss {
                let clipped = |&(residual, weight): &(f64, f64)| {
                    weight * (residual - *value).clamp(-huber_delta, *huber_delta)
                };
                let weight: f64 = rows.iter().map(|&(_, weight)| weight).sum();
                *value += rows.iter().map(clipped).sum::<f64>() / weight;
            }
        });
    }
}

/// From the leaves up, gives each inner node the mean of its children.
pub fn set_inner_means(nodes: &[Node], values: &mut [f64]) {
    for (index, node) in nodes.iter().enumerate().rev().filter(|(_, node)| node.test.is_some()) {
        values[index] =
            node.children().map(|child| values[child] * (nodes[child].weight / node.weight)).sum();
    }
}

/// Moves leaves that were set after growth back into the order that `directions` demands. At each
/// constrained node, the midpoint of the children's means parts their ranges.
pub fn restore_monotonicity(nodes: &[Node], directions: &[i8], values: &mut [f64]) {
    if directions.iter().all(|&direction| direction == 0) {
        return;
    }
    set_inner_means(nodes, values);
    // From the root down, each node is clipped to the bounds that its ancestors set.
    let mut lower = vec![f64::NEG_INFINITY; nodes.len()];
    let mut upper = vec![f64::INFINITY; nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        let (low, high) = (lower[index], upper[index]);
        values[index] = values[index].clamp(low, high);
        lower[node.children()].fill(low);
        upper[node.children()].fill(high);
        let direction = node.test.map_or(0, |test| directions[test.feature as usize]);
        if direction != 0 {
            let (left, right) = (node.children().start, node.children().start + 1);
            let middle = values[left].midpoint(values[right]).clamp(low, high);
            let (smaller, greater) = if direction > 0 { (left, right) } else { (right, left) };
            upper[smaller] = middle;
            lower[greater] = middle;
        }
    }
}
