//! Absolute error about the weighted median.

use std::f64::consts::FRAC_PI_4;

use super::median_side::MedianSide;
use super::{Criterion, Summary, Target, WeightedTarget};
use crate::kernel::sort_values;

/// Two halves whose weights are within this ratio count as equal, and the median lies midway between them.
pub(super) const BALANCED_RATIO: f64 = 1.0 + 1e-13;

pub struct AbsoluteError;

#[derive(Clone)]
pub struct Median {
    pub(super) value: f64,
    /// The sum of the rows' squared weights.
    squared_weights: f64,
    /// By row, the rank of its target among the distinct ones. Empty if the node is pure.
    pub(super) ranks: Vec<u32>,
    /// By rank, the target minus the median.
    pub(super) deviations: Vec<f64>,
}

impl Criterion for AbsoluteError {
    type Sample = WeightedTarget;
    type NodeStats = Median;
    type Side<'a> = MedianSide<'a>;

    const ADDITIVE: bool = false;
    const HAS_SPLIT_BOUNDS: bool = true;

    fn summarise(&self, samples: &[WeightedTarget]) -> Summary<Median> {
        let squared_weights = samples.iter().map(|sample| sample.weight().powi(2)).sum();
        let value = samples[0].y();
        let mut stats =
            Median { value, squared_weights, ranks: Vec::new(), deviations: Vec::new() };
        let pure = samples.iter().all(|sample| sample.y() == value);
        if !pure {
            let targets: Vec<f64> = samples.iter().map(|sample| sample.y()).collect();
            let mut sorted = bytemuck::zeroed_vec(samples.len());
            sort_values(&targets, &mut sorted);
            stats.value = weighted_median(sorted.len(), |index| samples[sorted[index].row()]);
            stats.ranks = vec![0; samples.len()];
            stats.deviations.reserve(samples.len());
            for tied in sorted.chunk_by(|a, b| a.rank() == b.rank()) {
                for entry in tied {
                    stats.ranks[entry.row()] = stats.deviations.len() as u32;
                }
                stats.deviations.push(targets[tied[0].row()] - stats.value);
            }
        }
        let weight = samples.iter().map(|sample| sample.weight()).sum();
        let cost = samples.iter().map(|row| row.weight() * (row.y() - stats.value).abs()).sum();
        Summary { rows: samples.len() as u32, weight, cost, pure, stats }
    }

    fn value(&self, node: &Summary<Median>, out: &mut Vec<f64>) {
        out.push(node.stats.value);
    }

    /// The samples must be those that the node was summarised from, in the same order.
    fn side<'a>(&self, node: &'a Summary<Median>, _samples: &[WeightedTarget]) -> MedianSide<'a> {
        MedianSide::new(node)
    }

    /// On noise, fitting one more median gains a quarter over the targets' density at the median. That is
    /// taken to be the density of a normal distribution with the node's mean absolute error.
    fn null_gain(&self, node: &Summary<Median>) -> f64 {
        FRAC_PI_4 * (node.cost / node.weight) * (node.stats.squared_weights / node.weight)
    }

    fn width(&self) -> usize {
        unreachable!("absolute error has no bin stats")
    }

    fn stats_accumulator(&self, _median: &Median) -> impl Fn(&mut [f64], usize, WeightedTarget) {
        |_, _, _| unreachable!("absolute error has no bin stats")
    }
}

/// Two cursors close in from the ends. The one that has passed less weight moves next.
fn weighted_median(n_rows: usize, sorted: impl Fn(usize) -> WeightedTarget) -> f64 {
    let mut low = 0;
    let mut high = n_rows - 1;
    let mut weight_below = sorted(low).weight();
    let mut weight_above = sorted(high).weight();
    while high - low > 1 {
        if weight_below <= weight_above {
            low += 1;
            weight_below += sorted(low).weight();
        } else {
            high -= 1;
            weight_above += sorted(high).weight();
        }
    }
    if weight_below > weight_above * BALANCED_RATIO {
        sorted(low).y()
    } else if weight_above > weight_below * BALANCED_RATIO {
        sorted(high).y()
    } else {
        sorted(low).y().midpoint(sorted(high).y())
    }
}
