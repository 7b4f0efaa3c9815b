//! Absolute error about the weighted median.

use std::f64::consts::FRAC_PI_4;

use super::median_side::MedianSide;
use super::{Criterion, Summary, Target, WeightedTarget};

/// Two halves whose weights are within this ratio count as equal, and the median lies midway between them.
pub(super) const BALANCED_RATIO: f64 = 1.0 + 1e-13;

pub struct AbsoluteError;

#[derive(Clone, Copy)]
pub struct Median {
    pub(super) value: f64,
    /// The sum of the rows' squared weights.
    squared_weights: f64,
}

impl Criterion for AbsoluteError {
    type Sample = WeightedTarget;
    type NodeStats = Median;
    type Side<'a> = MedianSide;

    const ADDITIVE: bool = false;

    fn summarise(&self, samples: &[WeightedTarget]) -> Summary<Median> {
        let mut sorted = samples.to_vec();
        sorted.sort_by(|a, b| a.y().total_cmp(&b.y()));
        let pure = sorted[0].y() == sorted[sorted.len() - 1].y();
        let median = weighted_median(&sorted);
        let weight = samples.iter().map(|sample| sample.weight()).sum();
        let cost = samples.iter().map(|sample| sample.weight() * (sample.y() - median).abs()).sum();
        let squared_weights = samples.iter().map(|sample| sample.weight().powi(2)).sum();
        let stats = Median { value: median, squared_weights };
        Summary { rows: samples.len() as u32, weight, cost, pure, stats }
    }

    fn value(&self, node: &Summary<Median>, out: &mut Vec<f64>) {
        out.push(node.stats.value);
    }

    fn side(&self, node: &Summary<Median>, samples: &[WeightedTarget]) -> MedianSide {
        MedianSide::new(node, samples)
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
fn weighted_median(sorted: &[WeightedTarget]) -> f64 {
    let mut low = 0;
    let mut high = sorted.len() - 1;
    let mut weight_below = sorted[low].weight();
    let mut weight_above = sorted[high].weight();
    while high - low > 1 {
        if weight_below <= weight_above {
            low += 1;
            weight_below += sorted[low].weight();
        } else {
            high -= 1;
            weight_above += sorted[high].weight();
        }
    }
    if weight_below > weight_above * BALANCED_RATIO {
        sorted[low].y()
    } else if weight_above > weight_below * BALANCED_RATIO {
        sorted[high].y()
    } else {
        sorted[low].y().midpoint(sorted[high].y())
    }
}
