//! Half the Poisson deviance.

use std::f64::consts::LN_2;

use super::bounds::{max, rounding};
use super::squared::Mean;
use super::{
    BinBounds, Centres, Criterion, PrefixSums, Side, SquaredError, Summary, Target, WeightedTarget,
};
use crate::math::logarithm::{atanh_excess, log2};

/// The tally is rows, weight, the weighted sums of deviations and of targets, and the number of
/// targets above zero, which stays exact when tallies are subtracted.
const WIDTH: usize = 5;

pub struct Poisson;

/// `observed ln(observed / expected) - excess`, where `excess = observed - expected` is known to
/// more digits than the subtraction would give.
#[inline(always)]
pub(super) fn half_deviance(observed: f64, expected: f64, excess: f64) -> f64 {
    let s = excess / (observed + expected);
    if s.abs() < 0.17 {
        // The logarithm is 2 atanh(s), whose first term all but cancels the excess.
        excess * s + 2.0 * observed * atanh_excess(s)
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
        if let Mean { anchor, value, .. } = node.stats
            && anchor.abs() > 1024.0 * value
        {
            let excess: f64 = samples.iter().map(|row| row.weight() * (row.y() - value)).sum();
            node.stats = Mean { anchor: value, shift: excess / node.weight, ..node.stats };
        }
        let mean = node.stats;
        let cost = |sample: &WeightedTarget| {
            sample.weight() * half_deviance(sample.y(), mean.value, mean.deviation(sample.y()))
        };
        Summary { cost: if node.pure { 0.0 } else { samples.iter().map(cost).sum() }, ..node }
    }

    fn value(&self, node: &Summary<Mean>, out: &mut Vec<f64>) {
        out.push(node.stats.value);
    }

    fn side(&self, node: &Summary<Mean>, _samples: &[WeightedTarget]) -> PoissonSide {
        PoissonSide { mean: node.stats, weight: 0.0, excess: 0.0, observed: 0.0 }
    }

    /// Near the mean, half the deviance is the squared error over twice the mean. The variance is
    /// measured, as real counts vary more than Poisson's.
    fn null_gain(&self, node: &Summary<Mean>) -> f64 {
        SquaredError::<WeightedTarget>::new().null_gain(node) / (2.0 * node.stats.value)
    }

    fn width(&self) -> usize {
        WIDTH
    }

    fn stats_accumulator(&self, &mean: &Mean) -> impl Fn(&mut [f64], usize, WeightedTarget) {
        move |tallies, index, sample| {
            let (weight, y) = (sample.weight(), sample.y());
            let terms = [1.0, weight, weight * mean.deviation(y), weight * y, f64::from(y > 0.0)];
            let tally = &mut tallies[index * WIDTH..][..WIDTH];
            tally.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
    }

    fn accumulate(&self, sums: &mut [f64], sign: f64, part: &[f64], centres: Centres<Mean>) {
        let Centres { sums: of_sums, part: of_part, result: to } = centres;
        let restate = |from: &Mean, mut tally: [f64; WIDTH]| {
            tally[2] -= tally[1] * to.less(from);
            tally
        };
        for (sums, &part) in sums.as_chunks_mut().0.iter_mut().zip(part.as_chunks().0) {
            let (own, terms) = (restate(of_sums, *sums), restate(of_part, part));
            *sums = std::array::from_fn(|i| own[i] + sign * terms[i]);
        }
    }

    /// The gain grows as the left side's targets and its weight part ways. So no cut inside a bin beats
    /// giving the bin's targets to one side and its weight to the other. No edge is ruled out.
    fn bound_gains(&self, node: &Summary<Mean>, prefix: &PrefixSums, out: &mut BinBounds) {
        let (weights, observed, mean) = (prefix.channel(1), prefix.channel(3), node.stats.value);
        // Tallies had by subtraction carry the rounding of a much heavier node.
        let (total, error) = (node.weight * mean, 1024.0 * rounding(node) * node.weight * mean);
        // The gain of a side that has this much where that much is expected, if it has too much.
        let gain = |has: f64, expected: f64| {
            let (has, expected) = ((has + error).min(total), expected - error);
            match has - expected {
                _ if expected <= 0.0 => f64::MAX,
                ..=0.0 => 0.0,
                excess => {
                    half_deviance(has, expected, excess)
                        + half_deviance(total - has, total - expected, -excess)
                }
            }
        };
        out.edge.fill(f64::MAX);
        for j in 0..prefix.edges() - 1 {
            let left = gain(observed[j + 1], weights[j] * mean);
            out.inside[j] = max(left, gain(total - observed[j], total - weights[j + 1] * mean));
        }
    }
}

pub struct PoissonSide {
    mean: Mean,
    weight: f64,
    excess: f64,
    observed: f64,
}

impl Side<WeightedTarget> for PoissonSide {
    fn clear(&mut self) {
        (self.weight, self.excess, self.observed) = (0.0, 0.0, 0.0);
    }

    #[inline(always)]
    fn add(&mut self, _row: usize, sample: WeightedTarget) {
        self.weight += sample.weight();
        self.excess += sample.weight() * self.mean.deviation(sample.y());
        self.observed += sample.weight() * sample.y();
    }

    fn add_stats(&mut self, tally: &[f64]) {
        self.weight += tally[1];
        self.excess += tally[2];
        if tally[4] > 0.0 {
            self.observed += tally[3].max(f64::MIN_POSITIVE);
        }
    }

    fn weight(&self) -> f64 {
        self.weight
    }

    /// A leaf may not predict zero, which has no finite deviance from any other count.
    #[inline(always)]
    fn gain_term(&self) -> f64 {
        if self.observed > 0.0 {
            half_deviance(self.observed, self.weight * self.mean.value, self.excess)
        } else {
            f64::NEG_INFINITY
        }
    }

    fn separation(&self) -> f64 {
        if self.observed > 0.0 { self.gain_term() } else { self.weight * self.mean.value }
    }

    fn value(&self) -> f64 {
        self.observed / self.weight
    }

    fn profile(&self, out: &mut Vec<f64>) {
        out.push(self.excess / self.weight);
    }
}
