//! Upper bounds on Poisson gains that need no logarithm.
//!
//! Sums of targets are given as shares of the node's, and gains likewise. A side then *expects* its share of
//! the node's weight, and its *excess* is what its targets exceed that by. The other side's excess is the
//! opposite.

use super::bounds::{max, min, relative_rounding};
use super::mean::Mean;
use super::poisson::{DEVIATION_SQUARES, DEVIATION_SUM, ROWS, WEIGHT};
use super::uniform_sweep::WeightedDeviation;
use super::{BinBounds, PrefixSums, SplitBounds, Summary, SweepInput, Target, WeightedTarget};
use crate::kernel::Entry;

/// A side's half deviance is at most its squared excess times this fraction.
///
/// That follows from `ln x <= (x - 1)(x + 5) / (4x + 2)` (Topsøe, 2004). It is exact for a side of zeros, and
/// within 4% for one that has up to twice what it expects.
struct Curvature {
    numerator: f64,
    denominator: f64,
}

impl Curvature {
    #[inline(always)]
    fn new(expected: f64, excess: f64) -> Self {
        let numerator = 3.0 * expected + excess;
        Self { numerator, denominator: expected * (2.0 * (numerator + excess)) }
    }
}

/// The most that a side can gain if it expects at least `least_expected`, which rounding may have made
/// negative. It grows with the size of the excess.
#[inline(always)]
fn side_bound(least_expected: f64, excess: f64) -> f64 {
    // Targets are not negative, so no side lacks more than it expects.
    let expected = max(max(least_expected, -excess), 1e-100);
    let Curvature { numerator, denominator } = Curvature::new(expected, excess);
    excess * excess * numerator / denominator
}

/// See [`super::Criterion::bound_gains`].
#[inline(always)]
pub fn bound_gains(node: &Summary<Mean>, prefix: &PrefixSums, out: &mut BinBounds) {
    let edges = prefix.edges();
    let rows = prefix.channel(ROWS);
    let weights = prefix.channel(WEIGHT);
    let sums = prefix.channel(DEVIATION_SUM);
    let squares = prefix.channel(DEVIATION_SQUARES);
    let BinBounds { edge, inside, scratch: [left_bounds, right_bounds, _] } = out;

    let mean = node.stats.value;
    let total = node.weight * mean;
    // Below this, squared deviations may have underflowed.
    if total * mean < 1e-200 {
        edge.fill(f64::MAX);
        return inside.fill(f64::MAX);
    }
    let (per_weight, per_total, per_square) =
        (1.0 / node.weight, 1.0 / total, 1.0 / (total * mean));
    let weight_error = relative_rounding(node);
    // By Pinsker's inequality the root bounds the sum of the deviations' sizes. Histograms that came by
    // subtraction carry the rounding of a much heavier node.
    let excess_error = 1024.0 * relative_rounding(node) * (2.0 * node.cost * per_total).sqrt();
    let least_left = |j: usize| weights[j] * per_weight - weight_error;
    let least_right = |j: usize| (1.0 - weight_error) - weights[j] * per_weight;

    for j in 0..edges {
        // A side's bound is convex and zero at zero, so only a larger excess can raise it.
        let excess = sums[j] * per_total;
        let excess = excess + excess_error.copysign(excess);
        let left = side_bound(least_left(j), excess);
        let right = side_bound(least_right(j), -excess);
        left_bounds[j] = if rows[j] > 0.0 { left } else { 0.0 };
        right_bounds[j] = if rows[j] < f64::from(node.rows) { right } else { 0.0 };
        edge[j] = total * (left + right);
    }
    for j in 0..edges - 1 {
        let (before, after) = (sums[j] * per_total, sums[j + 1] * per_total);
        let bin_expected = (weights[j + 1] - weights[j]) * per_weight + weight_error;
        let bin_squares = (squares[j + 1] * (1.0 + weight_error) - squares[j]) * per_square;
        // The excess strays as under squared error, but no further than the bin's rows expect.
        let bin_excess = max((after - before).abs() - excess_error, 0.0);
        let stray = max(bin_squares * bin_expected - bin_excess * bin_excess, 0.0).sqrt() * 0.5;
        let highest = min(max(before, after) + stray, after + bin_expected) + excess_error;
        let lowest = max(min(before, after) - stray, before - bin_expected) - excess_error;
        let at = |excess: f64| {
            side_bound(least_left(j), excess) + side_bound(least_right(j + 1), -excess)
        };
        let from_excess = max(at(max(highest, 0.0)), at(min(lowest, 0.0)));
        // That is of no use in the first and last bins. But no split beats giving each row of the bin a
        // leaf of its own, and a row's half deviance is at most its squared deviation over the mean.
        let from_rows = left_bounds[j] + bin_squares + right_bounds[j + 1];
        inside[j] = total * min(from_excess, from_rows);
    }
}

/// What is prepared once for a node, to bound the splits of all its sorted columns.
pub struct PoissonBounds {
    /// By row, its excess and what it expects.
    rows: Vec<WeightedDeviation>,
    /// The node's sum of targets, and a little more for rounding.
    total: f64,
    padding: f64,
}

impl PoissonBounds {
    /// `None` if the weights are so uneven that a side's weight is lost in the node's.
    pub fn new(node: &Summary<Mean>, samples: &[WeightedTarget]) -> Option<Self> {
        const MAX_ERROR: f64 = 1.0 / 128.0;
        let mean = node.stats;
        let total = node.weight * mean.value;
        let (per_weight, per_total) = (1.0 / node.weight, 1.0 / total);
        let mut least_share = 1.0;
        let of_row = |sample: &WeightedTarget| {
            let weight = sample.weight() * per_weight;
            least_share = min(least_share, weight);
            let deviation = sample.weight() * mean.deviation(sample.y()) * per_total;
            WeightedDeviation { deviation, weight }
        };
        let rows = samples.iter().map(of_row).collect();
        let error = 8.0 * f64::EPSILON * f64::from(node.rows) / least_share;
        let bounds = Self { rows, total: total * (1.0 + error), padding: error * node.cost };
        (error <= MAX_ERROR && total > 1e-200).then_some(bounds)
    }

    /// See [`super::Side::bound_splits`].
    #[inline(always)]
    pub fn bound_splits(
        &self,
        samples: &[WeightedTarget],
        input: &SweepInput,
        out: &mut SplitBounds,
    ) {
        // A split that leaves a side with only zeros is not allowed, however much it would gain.
        let is_positive = |entry: &Entry| samples[entry.row()].y() > 0.0;
        let first_positive = input.entries.iter().position(is_positive).unwrap_or(0);
        let last_positive = input.entries.iter().rposition(is_positive).unwrap_or(0);
        let start = input.positions.start.max(first_positive + 1);
        let end = input.positions.end.min(last_positive + 1);

        let floor = max((out.floor(input.gain_to_beat) - self.padding) / self.total, 0.0);
        let (mut excess, mut expected) = (0.0f64, 0.0);
        for (position, pair) in (1..end).zip(input.entries.windows(2)) {
            let row = self.rows[pair[0].row()];
            excess += row.deviation;
            expected += row.weight;
            // A side's curvature is at most 1 / (2 expected - |excess|), which rules out most splits
            // without a division.
            let is_weak =
                excess * excess < floor * (2.0 * expected * (1.0 - expected) - excess.abs());
            if (is_weak | (pair[0].rank() == pair[1].rank())) || position < start {
                continue;
            }
            let left = Curvature::new(expected, excess);
            let right = Curvature::new(1.0 - expected, -excess);
            let curvature = (left.numerator * right.denominator
                + right.numerator * left.denominator)
                / (left.denominator * right.denominator);
            out.set(position, excess * excess * self.total * curvature + self.padding);
        }
    }
}
