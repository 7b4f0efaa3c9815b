//! Upper bounds on the gains of absolute error, for every split of sorted rows in one vectorised pass.
//!
//! Move a side's prediction away from the node's median. Its cost falls at a rate equal to the weight
//! ahead less the weight behind, until that *balance* is zero at the side's own median. So its gain is the
//! integral of the balance where that is positive. The balance only falls on the way, and so a Riemann sum
//! over a few intervals, each at the balance where it starts, bounds the gain from above.

use fearless_simd::{Level, dispatch, f32x8, i32x8, prelude::*};

use super::absolute::Median;
use super::{SplitBounds, Summary, SweepInput, Target, WeightedTarget};
use crate::math::scaling::scaler;

const INTERVALS: usize = 8;
/// Where the intervals start, as shares of the distinct targets on one side of the node's median. They are
/// narrowest near it, where most sides have their own medians.
const INTERVAL_STARTS: [f64; INTERVALS] = [0.0, 0.05, 0.11, 0.19, 0.30, 0.44, 0.62, 0.85];
/// Covers the rounding of the sums in single precision.
const SLACK: f64 = 1.0 + 1.0 / (1 << 18) as f64;

/// The intervals from the node's median to its greatest target, or to its least.
struct Intervals {
    /// A row lies ahead of an interval's start if its rank, negated for the way down, is above this.
    passed_ranks: [i32; INTERVALS],
    /// As shares of the targets' range.
    widths: [f32; INTERVALS],
    /// Those of the whole node.
    balances: [i32; INTERVALS],
}

impl Intervals {
    /// `distance(i)` is how far the `i`th of `n_ahead` distinct targets lies from the node's median, and the
    /// one before the first has the rank `passed_rank`.
    fn new(n_ahead: usize, passed_rank: i32, distance: impl Fn(usize) -> f64) -> Self {
        let start = |interval: usize| match INTERVAL_STARTS.get(interval) {
            Some(share) => ((share * n_ahead as f64) as usize).max(interval).min(n_ahead),
            None => n_ahead,
        };
        let reached = |interval: usize| start(interval).checked_sub(1).map_or(0.0, &distance);
        Self {
            passed_ranks: std::array::from_fn(|interval| passed_rank + start(interval) as i32),
            widths: std::array::from_fn(|interval| {
                (reached(interval + 1) - reached(interval)) as f32
            }),
            balances: [0; INTERVALS],
        }
    }
}

/// A row, with its weight rounded to an integer so that balances add up exactly.
#[derive(Clone, Copy)]
struct RankedRow {
    rank: i32,
    weight: i32,
}

impl RankedRow {
    /// What the row adds to the balances on the way up and on the way down.
    #[inline(always)]
    fn balances<S: Simd>(self, simd: S, passed_ranks: [i32x8<S>; 2]) -> [i32x8<S>; 2] {
        let ahead = i32x8::splat(simd, self.weight);
        let behind = i32x8::splat(simd, -self.weight);
        [
            passed_ranks[0].simd_lt(self.rank).select(ahead, behind),
            passed_ranks[1].simd_lt(-self.rank).select(ahead, behind),
        ]
    }
}

/// What is prepared once for a node, to bound the splits of all its features.
pub struct MedianBounds {
    rows: Vec<RankedRow>,
    /// Up, then down.
    intervals: [Intervals; 2],
    /// The gain that a Riemann sum of one stands for.
    unit: f64,
    /// The most that rounding the weights can take off a gain.
    padding: f64,
}

impl MedianBounds {
    pub fn new(node: &Summary<Median>, samples: &[WeightedTarget], level: Level) -> Self {
        let Median { ranks, deviations, .. } = &node.stats;
        let range = deviations[deviations.len() - 1] - deviations[0];
        let n_below = deviations.partition_point(|&deviation| deviation < 0.0);
        let first_above = n_below + usize::from(deviations[n_below] == 0.0);
        let up = Intervals::new(deviations.len() - first_above, first_above as i32 - 1, |ahead| {
            deviations[first_above + ahead] / range
        });
        let down = Intervals::new(n_below, -(n_below as i32), |ahead| {
            -deviations[n_below - 1 - ahead] / range
        });

        // The node then weighs less than 2^30.
        let exponent = 29 - libm::ilogb(node.weight);
        let scaled = scaler(exponent);
        let mut weight_error = 0.0;
        let rank_row = |(sample, &rank): (&WeightedTarget, &u32)| {
            let exact = scaled(sample.weight());
            let weight = (exact + 0.5) as i32;
            weight_error += (exact - f64::from(weight)).abs();
            RankedRow { rank: rank as i32, weight }
        };
        let rows = samples.iter().zip(ranks).map(rank_row).collect();
        let unit = libm::scalbn(range * SLACK, -exponent);
        let mut bounds = Self { rows, intervals: [up, down], unit, padding: weight_error * unit };
        dispatch!(level, simd => bounds.sum_balances(simd));
        bounds
    }

    #[inline(always)]
    fn passed_ranks<S: Simd>(&self, simd: S) -> [i32x8<S>; 2] {
        let [up, down] = &self.intervals;
        [i32x8::from_slice(simd, &up.passed_ranks), i32x8::from_slice(simd, &down.passed_ranks)]
    }

    #[inline(always)]
    fn sum_balances<S: Simd>(&mut self, simd: S) {
        let passed_ranks = self.passed_ranks(simd);
        let mut sums = [i32x8::splat(simd, 0); 2];
        for row in &self.rows {
            let [up, down] = row.balances(simd, passed_ranks);
            sums = [sums[0] + up, sums[1] + down];
        }
        self.intervals[0].balances = sums[0].to_array();
        self.intervals[1].balances = sums[1].to_array();
    }

    /// See [`super::Side::bound_splits`].
    #[inline(always)]
    pub fn bound_splits<S: Simd>(&self, simd: S, input: &SweepInput, out: &mut SplitBounds) {
        let passed_ranks = self.passed_ranks(simd);
        let [up, down] = &self.intervals;
        let totals =
            [i32x8::from_slice(simd, &up.balances), i32x8::from_slice(simd, &down.balances)];
        let widths = [f32x8::from_slice(simd, &up.widths), f32x8::from_slice(simd, &down.widths)];
        let zero = i32x8::splat(simd, 0);
        let mut left = [zero; 2];
        for (position, pair) in (1..input.positions.end).zip(input.entries.windows(2)) {
            let [up, down] = self.rows[pair[0].row()].balances(simd, passed_ranks);
            left = [left[0] + up, left[1] + down];
            if pair[0].rank() == pair[1].rank() || position < input.positions.start {
                continue;
            }
            let up: f32x8<S> = (left[0].max(zero) + (totals[0] - left[0]).max(zero)).to_float();
            let down: f32x8<S> = (left[1].max(zero) + (totals[1] - left[1]).max(zero)).to_float();
            let (low, high) = (up * widths[0] + down * widths[1]).split();
            let [a, b, c, d] = (low + high).to_array();
            out.set(position, f64::from((a + c) + (b + d)) * self.unit + self.padding);
        }
    }
}
