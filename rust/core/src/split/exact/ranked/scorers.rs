//! From the sums over a group of a node's rows to what parting it from the others gains, for each
//! [`ChannelCost`](crate::criterion::ChannelCost).
//!
//! A split's *score* is its gain times a factor that is fixed for the node, and that saves some arithmetic.

use fearless_simd::{SimdFloat, f64x4, prelude::*};

use super::bin::Block;
use super::scan::ScannedNode;
use crate::criterion::{CountLogarithms, half_deviance};
use crate::kernel::unlikely;

/// The score of a split that the criterion does not allow. Those that it allows are not negative.
pub const REFUSED: f64 = -1.0;

/// The sums over a group of a node's rows.
#[derive(Clone, Copy)]
pub struct Group<'a, S, const ONE_CHANNEL: bool> {
    pub simd: S,
    pub weight: f64,
    pub only_sum: f64,
    /// With several channels, the group's sums and the node's.
    pub sums: &'a [Block],
    pub totals: &'a [Block],
}

/// Scores the splits of one node.
pub trait Scorer: Copy {
    fn new(node: &ScannedNode) -> Self;

    fn score_per_gain(self) -> f64;

    /// The score of parting a group from the other rows, if that is allowed and the score is above `floor`.
    /// Few splits are that good, so only those are asked whether they are allowed.
    fn score_above<S: Simd, const ONE_CHANNEL: bool>(
        self,
        group: Group<S, ONE_CHANNEL>,
        floor: f64,
        is_allowed: impl FnOnce() -> bool,
    ) -> Option<f64>;

    /// With one channel, the scores of a group in each lane. That of an empty or a whole node means nothing.
    fn score_lanes<S: Simd, V: SimdFloat<S, Element = f64>>(self, simd: S, weight: V, sum: V) -> V;

    /// A group's part in [`Self::multiway_gain`].
    fn multiway_term<S: Simd, const ONE_CHANNEL: bool>(self, group: Group<S, ONE_CHANNEL>) -> f64;

    /// The gain of keeping any number of groups apart, given the sum of their terms.
    fn multiway_gain(self, terms: f64) -> f64;
}

/// A score is `(s W - S w)²`, summed over the channels, over the product of the sides' weights. The terms are
/// those of [`crate::criterion::TargetChannels`].
#[derive(Clone, Copy)]
pub struct SquaredScorer {
    weight: f64,
    only_total: f64,
    score_per_gain: f64,
}

impl SquaredScorer {
    #[inline(always)]
    fn squared_difference<S: Simd, const ONE_CHANNEL: bool>(
        self,
        Group { simd, weight, only_sum, sums, totals }: Group<S, ONE_CHANNEL>,
    ) -> f64 {
        if ONE_CHANNEL {
            let difference = only_sum * self.weight - self.only_total * weight;
            return difference * difference;
        }
        let mut squares = f64x4::splat(simd, 0.0);
        for (sum, total) in sums.iter().zip(totals) {
            let difference = sum.load(simd) * self.weight - total.load(simd) * weight;
            squares += difference * difference;
        }
        let [a, b, c, d] = squares.to_array();
        (a + c) + (b + d)
    }

    /// One channel's part in the numerators of the scores of a group in each lane.
    #[inline(always)]
    pub fn numerators<S: Simd, V: SimdFloat<S, Element = f64>>(
        self,
        weight: V,
        sum: V,
        total: f64,
    ) -> V {
        let difference = sum * self.weight - weight * total;
        difference * difference
    }

    #[inline(always)]
    pub fn denominators<S: Simd, V: SimdFloat<S, Element = f64>>(self, simd: S, weight: V) -> V {
        weight * (V::splat(simd, self.weight) - weight)
    }
}

impl Scorer for SquaredScorer {
    #[inline(always)]
    fn new(node: &ScannedNode) -> Self {
        Self {
            weight: node.weight,
            only_total: node.rows.channels.totals()[0],
            score_per_gain: node.weight / node.rows.channels.multiplicity,
        }
    }

    #[inline(always)]
    fn score_per_gain(self) -> f64 {
        self.score_per_gain
    }

    #[inline(always)]
    fn score_above<S: Simd, const ONE_CHANNEL: bool>(
        self,
        group: Group<S, ONE_CHANNEL>,
        floor: f64,
        is_allowed: impl FnOnce() -> bool,
    ) -> Option<f64> {
        let numerator = self.squared_difference(group);
        let denominator = group.weight * (self.weight - group.weight);
        // The comparison needs no division.
        if numerator > floor * denominator {
            unlikely();
            if is_allowed() {
                return Some(numerator / denominator);
            }
        }
        None
    }

    #[inline(always)]
    fn score_lanes<S: Simd, V: SimdFloat<S, Element = f64>>(self, simd: S, weight: V, sum: V) -> V {
        self.numerators(weight, sum, self.only_total) / self.denominators(simd, weight)
    }

    #[inline(always)]
    fn multiway_term<S: Simd, const ONE_CHANNEL: bool>(self, group: Group<S, ONE_CHANNEL>) -> f64 {
        self.squared_difference(group) / group.weight
    }

    #[inline(always)]
    fn multiway_gain(self, terms: f64) -> f64 {
        terms / (self.score_per_gain * self.weight)
    }
}

/// A score is the gain in the units of [`CountLogarithms`].
#[derive(Clone, Copy)]
pub struct EntropyScorer {
    logarithms: CountLogarithms,
    weight: f64,
    only_total: f64,
    cost: i64,
}

impl EntropyScorer {
    #[inline(always)]
    fn two_class_score(self, weight: f64, second: f64) -> f64 {
        let left = self.logarithms.cost_of_two(weight, second);
        let right = self.logarithms.cost_of_two(self.weight - weight, self.only_total - second);
        self.score_of(left.wrapping_add(right))
    }

    #[inline(always)]
    fn score_of(self, remaining_cost: i64) -> f64 {
        self.cost.wrapping_sub(remaining_cost).max(0) as f64
    }

    #[inline(always)]
    fn cost_of<S: Simd, const ONE_CHANNEL: bool>(self, group: Group<S, ONE_CHANNEL>) -> i64 {
        if ONE_CHANNEL {
            return self.logarithms.cost_of_two(group.weight, group.only_sum);
        }
        self.logarithms.cost(group.weight, group.sums.iter().map(|sums| sums.0))
    }
}

impl Scorer for EntropyScorer {
    #[inline(always)]
    fn new(node: &ScannedNode) -> Self {
        let (weight, channels) = (node.weight, node.rows.channels);
        let logarithms = CountLogarithms::new(channels.count_unit());
        let cost = match channels.totals() {
            &[second] => logarithms.cost_of_two(weight, second),
            totals => logarithms.cost(weight, totals.iter().map(|&total| [total])),
        };
        Self { logarithms, weight, only_total: channels.totals()[0], cost }
    }

    #[inline(always)]
    fn score_per_gain(self) -> f64 {
        self.logarithms.units_per_bit()
    }

    #[inline(always)]
    fn score_above<S: Simd, const ONE_CHANNEL: bool>(
        self,
        group: Group<S, ONE_CHANNEL>,
        floor: f64,
        is_allowed: impl FnOnce() -> bool,
    ) -> Option<f64> {
        let Group { simd, weight, only_sum, sums, totals } = group;
        let score = if ONE_CHANNEL {
            self.two_class_score(weight, only_sum)
        } else {
            let others = totals.iter().zip(sums).map(
                #[inline(always)]
                |(total, sum)| (total.load(simd) - sum.load(simd)).to_array(),
            );
            let right = self.logarithms.cost(self.weight - weight, others);
            self.score_of(self.cost_of(group).wrapping_add(right))
        };
        if score > floor {
            unlikely();
            return is_allowed().then_some(score);
        }
        None
    }

    #[inline(always)]
    fn score_lanes<S: Simd, V: SimdFloat<S, Element = f64>>(self, simd: S, weight: V, sum: V) -> V {
        V::from_fn(
            simd,
            #[inline(always)]
            |lane| self.two_class_score(weight[lane], sum[lane]),
        )
    }

    #[inline(always)]
    fn multiway_term<S: Simd, const ONE_CHANNEL: bool>(self, group: Group<S, ONE_CHANNEL>) -> f64 {
        self.cost_of(group) as f64
    }

    #[inline(always)]
    fn multiway_gain(self, terms: f64) -> f64 {
        (self.cost as f64 - terms).max(0.0) / self.score_per_gain()
    }
}

/// A score is the gain. The node must have one channel.
#[derive(Clone, Copy)]
pub struct PoissonScorer {
    weight: f64,
    /// The node's mean, and how far that is above the one that the channel deviates from.
    mean: f64,
    offset: f64,
    /// A group whose targets seem to add up to less has only zeros.
    least_observed: f64,
}

impl PoissonScorer {
    /// How far a group's targets add up to more than the node's mean would.
    #[inline(always)]
    fn excess(self, weight: f64, sum: f64) -> f64 {
        sum - weight * self.offset
    }

    #[inline(always)]
    fn score(self, weight: f64, sum: f64) -> f64 {
        let excess = self.excess(weight, sum);
        let (left, right) = (weight * self.mean, (self.weight - weight) * self.mean);
        let gain = half_deviance(left + excess, left, excess)
            + half_deviance(right - excess, right, -excess);
        let has_only_zeros =
            (left + excess < self.least_observed) | (right - excess < self.least_observed);
        if has_only_zeros { REFUSED } else { gain }
    }
}

impl Scorer for PoissonScorer {
    #[inline(always)]
    fn new(node: &ScannedNode) -> Self {
        let channels = node.rows.channels;
        let offset = channels.totals()[0] / node.weight;
        let least_observed = channels.least_observed();
        Self { weight: node.weight, mean: channels.mean() + offset, offset, least_observed }
    }

    #[inline(always)]
    fn score_per_gain(self) -> f64 {
        1.0
    }

    /// A side that is expected to have `E`, and has `e` more, gains at most `e² / 2E`. With `e` less, it gains
    /// at most `e² / (2E - e)`. That rules out most splits without a logarithm.
    #[inline(always)]
    fn score_above<S: Simd, const ONE_CHANNEL: bool>(
        self,
        Group { weight, only_sum, .. }: Group<S, ONE_CHANNEL>,
        floor: f64,
        is_allowed: impl FnOnce() -> bool,
    ) -> Option<f64> {
        let excess = self.excess(weight, only_sum).abs();
        let denominator = 2.0 * self.mean * weight * (self.weight - weight) - excess * self.weight;
        if excess * excess * self.weight < floor.max(0.0) * denominator {
            return None;
        }
        unlikely();
        is_allowed().then(|| self.score(weight, only_sum)).filter(|&score| score > floor)
    }

    #[inline(always)]
    fn score_lanes<S: Simd, V: SimdFloat<S, Element = f64>>(self, simd: S, weight: V, sum: V) -> V {
        V::from_fn(
            simd,
            #[inline(always)]
            |lane| self.score(weight[lane], sum[lane]),
        )
    }

    #[inline(always)]
    fn multiway_term<S: Simd, const ONE_CHANNEL: bool>(self, group: Group<S, ONE_CHANNEL>) -> f64 {
        let (expected, excess) =
            (group.weight * self.mean, self.excess(group.weight, group.only_sum));
        half_deviance((expected + excess).max(0.0), expected, excess)
    }

    #[inline(always)]
    fn multiway_gain(self, terms: f64) -> f64 {
        terms
    }
}
