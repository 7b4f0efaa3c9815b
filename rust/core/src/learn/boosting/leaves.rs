//! Setting a tree's leaves to what lowers the loss, where growth only found their rows.

use super::loss::Loss;
use super::scores::Scores;
use crate::criterion::Derivatives;
use crate::math::quantile::{Interpolation, quantile};
use crate::model::Node;

/// The rows that a tree was fitted on.
pub struct Fitted<'a> {
    pub scores: Scores<'a>,
    pub ids: &'a [u32],
    pub bag: Option<&'a [bool]>,
    /// By row of the table, the index of its leaf.
    pub leaves: &'a [u32],
}

impl Fitted<'_> {
    /// Each row's position and leaf.
    fn rows(&self) -> impl Iterator<Item = (usize, usize)> {
        let rows = self.ids.iter().enumerate();
        let rows = rows.filter(|&(position, _)| self.bag.is_none_or(|bag| bag[position]));
        rows.map(|(position, &id)| (position, self.leaves[id as usize] as usize))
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
    /// by the mean of the residuals' distances from it, each held within the knee.
    pub fn set_quantiles(&self, share: f64, between: Interpolation, values: &mut [f64]) {
        let Scores { loss, y, scores, huber_delta, runtime, .. } = &self.scores;
        let mut residuals = vec![Vec::new(); values.len()];
        for (position, leaf) in self.rows() {
            residuals[leaf].push((y[position] - scores[position], self.scores.weight(position)));
        }
        let leaves = values.iter_mut().zip(residuals).filter(|(_, rows)| !rows.is_empty());
        runtime.map(y.len(), leaves, |(value, mut rows)| {
            *value = quantile(&mut rows, share, between);
            if let Loss::Huber(_) = loss {
                let pull = |&(residual, weight): &(f64, f64)| {
                    weight * (residual - *value).clamp(-huber_delta, *huber_delta)
                };
                *value +=
                    rows.iter().map(pull).sum::<f64>() / rows.iter().map(|row| row.1).sum::<f64>();
            }
        });
    }
}

/// Moves leaves that were set after growth back into the order that `directions` demands. At each
/// constrained node, the midpoint of the children's means parts their ranges.
pub fn restore_monotonicity(nodes: &[Node], directions: &[i8], values: &mut [f64]) {
    if directions.iter().all(|&direction| direction == 0) {
        return;
    }
    for (index, node) in nodes.iter().enumerate().rev().filter(|(_, node)| node.test.is_some()) {
        values[index] = node.children().map(|c| values[c] * (nodes[c].weight / node.weight)).sum();
    }
    let mut bounds = vec![(f64::NEG_INFINITY, f64::INFINITY); nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        let ((low, high), left) = (bounds[index], node.children().start);
        values[index] = values[index].clamp(low, high);
        bounds[node.children()].fill((low, high));
        let direction = node.test.map_or(0, |test| directions[test.feature as usize]);
        if direction != 0 {
            let middle = values[left].midpoint(values[left + 1]).clamp(low, high);
            bounds[left + usize::from(direction < 0)].1 = middle;
            bounds[left + usize::from(direction > 0)].0 = middle;
        }
    }
}
