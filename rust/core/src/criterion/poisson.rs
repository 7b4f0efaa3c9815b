//! Half the Poisson deviance.

use std::f64::consts::LN_2;

use super::bounds::{max, relative_rounding};
use super::mean::Mean;
use super::{
    BinBounds, Centres, Criterion, PrefixSums, Side, SquaredError, Summary, Target, WeightedTarget,
};
use crate::math::logarithm::{atanh_excess, log2};

// The channels of bin stats, after the number of rows. Sums of deviations and of targets are weighted.
const WEIGHT: usize = 1;
const DEVIATION_SUM: usize = 2;
const TARGET_SUM: usize = 3;
/// The number of targets above zero. Unlike their sum, it stays exact when histograms are subtracted.
const POSITIVE_ROWS: usize = 4;
const WIDTH: usize = 5;

pub struct Poisson;

/// `observed ln(observed / expected) - excess`, where `excess = observed - expected` is known to more
/// digits than that subtraction would give.
///
/// Near the expected value this uses a series, as Loader's `bd0` does in R's Poisson density.
#[inline(always)]
pub(super) fn half_deviance(observed: f64, expected: f64, excess: f64) -> f64 {
    let ratio = excess / (observed + expected);
    if ratio.abs() < 0.17 {
        // The logarithm is 2 atanh(ratio), whose first term all but cancels the excess.
        excess * ratio + 2.0 * observed * atanh_excess(ratio)
    } else {
        observed * log2(observed / expected) * LN_2 - (observed - expected)
    }
}

impl Criterion for Poisson {
    type Sample = WeightedTarget;
    type NodeStats = Mean;
    type Side<'a> = PoissonSide;

    fn summarise(&self, samples: &[WeightedTarget]) -> Summary<Mean> {
        let mut node = SquaredError::new().summarise(samples);
        // Light outliers can leave the anchor so far off that deviations from a small mean are lost.
        let Mean { anchor, value, .. } = node.stats;
        if anchor.abs() > 1024.0 * value {
            let excess: f64 = samples.iter().map(|row| row.weight() * (row.y() - value)).sum();
            node.stats = Mean { anchor: value, shift: excess / node.weight, ..node.stats };
        }
        let mean = node.stats;
        let row_cost = |sample: &WeightedTarget| {
            sample.weight() * half_deviance(sample.y(), mean.value, mean.deviation(sample.y()))
        };
        let cost = if node.pure { 0.0 } else { samples.iter().map(row_cost).sum() };
        Summary { cost, ..node }
    }

    fn value(&self, node: &Summary<Mean>, out: &mut Vec<f64>) {
        out.push(node.stats.value);
    }

    fn side(&self, node: &Summary<Mean>, _samples: &[WeightedTarget]) -> PoissonSide {
        PoissonSide { node_mean: node.stats, weight: 0.0, deviation_sum: 0.0, target_sum: 0.0 }
    }

    /// Near the mean, half the deviance is the squared error over twice the mean. The variance is
    /// measured rather than assumed, because real counts are overdispersed.
    fn null_gain(&self, node: &Summary<Mean>) -> f64 {
        SquaredError::<WeightedTarget>::new().null_gain(node) / (2.0 * node.stats.value)
    }

    fn width(&self) -> usize {
        WIDTH
    }

    fn stats_accumulator(&self, &mean: &Mean) -> impl Fn(&mut [f64], usize, WeightedTarget) {
        move |histogram, bin, sample| {
            let weight = sample.weight();
            let y = sample.y();
            let row_stats =
                [1.0, weight, weight * mean.deviation(y), weight * y, f64::from(y > 0.0)];
            for (sum, term) in histogram[bin * WIDTH..][..WIDTH].iter_mut().zip(row_stats) {
                *sum += term;
            }
        }
    }

    fn accumulate(&self, sums: &mut [f64], sign: f64, part: &[f64], centres: Centres<Mean>) {
        let recentre = |mut bin_stats: [f64; WIDTH], old_mean: &Mean| {
            bin_stats[DEVIATION_SUM] -= bin_stats[WEIGHT] * centres.result.minus(old_mean);
            bin_stats
        };
        let (bins, _) = sums.as_chunks_mut();
        let (part_bins, _) = part.as_chunks();
        for (bin, &part_bin) in bins.iter_mut().zip(part_bins) {
            let first = recentre(*bin, centres.sums);
            let second = recentre(part_bin, centres.part);
            *bin = std::array::from_fn(|channel| first[channel] + sign * second[channel]);
        }
    }

    /// The gain grows with the gap between a side's sum of targets and the sum that its weight leads one to
    /// expect. So no split inside a bin beats giving the bin's targets to one side and its weight to the
    /// other. Edges get no useful bound, so all are evaluated.
    fn bound_gains(&self, node: &Summary<Mean>, prefix: &PrefixSums, out: &mut BinBounds) {
        let weights = prefix.channel(WEIGHT);
        let target_sums = prefix.channel(TARGET_SUM);
        let mean = node.stats.value;
        let total = node.weight * mean;
        // Histograms that came by subtraction carry the rounding of a much heavier node.
        let error = 1024.0 * relative_rounding(node) * node.weight * mean;
        // A split's gain if one side's targets add up to more than expected, and otherwise zero.
        let gain_of_excess = |observed: f64, expected: f64| {
            let observed = (observed + error).min(total);
            let expected = expected - error;
            let excess = observed - expected;
            if expected <= 0.0 {
                f64::MAX
            } else if excess <= 0.0 {
                0.0
            } else {
                half_deviance(observed, expected, excess)
                    + half_deviance(total - observed, total - expected, -excess)
            }
        };
        out.edge.fill(f64::MAX);
        for j in 0..prefix.edges() - 1 {
            let left = gain_of_excess(target_sums[j + 1], weights[j] * mean);
            let right = gain_of_excess(total - target_sums[j], total - weights[j + 1] * mean);
            out.inside[j] = max(left, right);
        }
    }
}

pub struct PoissonSide {
    node_mean: Mean,
    weight: f64,
    deviation_sum: f64,
    target_sum: f64,
}

impl Side<WeightedTarget> for PoissonSide {
    fn clear(&mut self) {
        self.weight = 0.0;
        self.deviation_sum = 0.0;
        self.target_sum = 0.0;
    }

    #[inline(always)]
    fn add(&mut self, _row: usize, sample: WeightedTarget) {
        self.weight += sample.weight();
        self.deviation_sum += sample.weight() * self.node_mean.deviation(sample.y());
        self.target_sum += sample.weight() * sample.y();
    }

    fn add_stats(&mut self, bin_stats: &[f64]) {
        self.weight += bin_stats[WEIGHT];
        self.deviation_sum += bin_stats[DEVIATION_SUM];
        if bin_stats[POSITIVE_ROWS] > 0.0 {
            self.target_sum += bin_stats[TARGET_SUM].max(f64::MIN_POSITIVE);
        }
    }

    fn weight(&self) -> f64 {
        self.weight
    }

    /// A leaf may not predict zero, which has no finite deviance from any other count.
    #[inline(always)]
    fn gain_term(&self) -> f64 {
        if self.target_sum > 0.0 {
            half_deviance(self.target_sum, self.weight * self.node_mean.value, self.deviation_sum)
        } else {
            f64::NEG_INFINITY
        }
    }

    fn multiway_gain_term(&self) -> f64 {
        if self.target_sum > 0.0 { self.gain_term() } else { self.weight * self.node_mean.value }
    }

    fn value(&self) -> f64 {
        self.target_sum / self.weight
    }

    fn append_sort_key(&self, out: &mut Vec<f64>) {
        out.push(self.deviation_sum / self.weight);
    }
}
