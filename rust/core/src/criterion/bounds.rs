//! Upper bounds on gains, from a histogram alone.
//!
//! A bound may be loose and may round, as long as it errs upwards: any split that it does not rule out is
//! evaluated precisely afterwards. The loops run over plain arrays so that they vectorise.

use std::ops::Range;

use super::Summary;

/// There are at most 255 bins, and so 256 edges.
pub const MAX_EDGES: usize = 256;

/// The bin stats to the left of each edge of some consecutive bins, stored a channel at a time.
pub struct PrefixSums {
    channels: Vec<[f64; MAX_EDGES]>,
    edges: usize,
}

impl PrefixSums {
    pub fn new(width: usize) -> Self {
        Self { channels: vec![[0.0; MAX_EDGES]; width], edges: 0 }
    }

    /// Starts from the stats `before`, and adds one bin of the histogram `bins` at each edge. Only the
    /// `wanted` channels are summed.
    #[inline(always)]
    pub fn accumulate(&mut self, before: &[f64], bins: &[f64], wanted: Range<usize>) {
        let width = self.channels.len();
        self.edges = bins.len() / width + 1;
        // Each addition waits for the one before it, so two channels take no longer than one.
        let (pairs, unpaired) = self.channels[wanted.clone()].as_chunks_mut::<2>();
        for (channel, [first, second]) in wanted.clone().step_by(2).zip(pairs) {
            let mut sums = [before[channel], before[channel + 1]];
            first[0] = sums[0];
            second[0] = sums[1];
            let later_edges = first[1..].iter_mut().zip(&mut second[1..]);
            for ((first, second), bin) in later_edges.zip(bins.chunks_exact(width)) {
                sums = [sums[0] + bin[channel], sums[1] + bin[channel + 1]];
                *first = sums[0];
                *second = sums[1];
            }
        }
        if let [last] = unpaired {
            let channel = wanted.end - 1;
            let mut sum = before[channel];
            last[0] = sum;
            for (edge, bin) in last[1..].iter_mut().zip(bins.chunks_exact(width)) {
                sum += bin[channel];
                *edge = sum;
            }
        }
    }

    #[inline(always)]
    pub fn edges(&self) -> usize {
        self.edges.clamp(1, MAX_EDGES)
    }

    #[inline(always)]
    pub fn channel(&self, channel: usize) -> &[f64] {
        &self.channels[channel][..self.edges()]
    }
}

/// The most that a split can gain at each edge, and inside the bin that follows each edge.
pub struct BinBounds {
    pub edge: [f64; MAX_EDGES],
    pub inside: [f64; MAX_EDGES],
    /// For a criterion's intermediate results.
    pub(super) scratch: [[f64; MAX_EDGES]; 3],
}

impl Default for BinBounds {
    fn default() -> Self {
        let zeros = [0.0; MAX_EDGES];
        Self { edge: zeros, inside: zeros, scratch: [zeros; 3] }
    }
}

/// The most that each split of some sorted rows can gain. A split that is never set cannot win.
pub struct SplitBounds<'a> {
    /// By the number of rows on the left. Zero stands for a split that is not set.
    by_position: &'a mut [f64],
    margin: f64,
    greatest: f64,
}

impl<'a> SplitBounds<'a> {
    /// `margin` is added to each bound.
    #[inline(always)]
    pub fn new(zeros: &'a mut [f64], margin: f64) -> Self {
        Self { by_position: zeros, margin: max(margin, f64::MIN_POSITIVE), greatest: 0.0 }
    }

    /// A split need not be set if its bound is below this.
    #[inline(always)]
    pub(super) fn floor(&self, gain_to_beat: f64) -> f64 {
        gain_to_beat - self.margin
    }

    #[inline(always)]
    pub(super) fn set(&mut self, position: usize, bound: f64) {
        let bound = bound + self.margin;
        self.by_position[position] = bound;
        self.greatest = max(self.greatest, bound);
    }

    /// The positions from the first to the last that could gain more than `gain_to_beat`.
    #[inline(always)]
    pub fn could_beat(&self, gain_to_beat: f64) -> Option<Range<usize>> {
        let could_win = |&bound: &f64| bound > max(gain_to_beat, 0.0);
        if !could_win(&self.greatest) {
            return None;
        }
        let bounds = || self.by_position.iter();
        Some(bounds().position(could_win)?..bounds().rposition(could_win)? + 1)
    }

    /// The position that has the greatest bound.
    pub fn most_promising(&self) -> Option<usize> {
        self.by_position.iter().position(|&bound| bound == self.greatest)
    }
}

/// The most rounding error in a sum over the node's rows, relative to the sum of its terms' magnitudes.
#[inline(always)]
pub fn relative_rounding<S>(node: &Summary<S>) -> f64 {
    f64::EPSILON * (f64::from(node.rows) + 1024.0)
}

/// One instruction, where `f64::max` takes three to care for NaN.
#[inline(always)]
pub fn max(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[inline(always)]
pub fn min(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// Turns squared sums of deviations into gains, for squared error and for Gini.
///
/// With `D` the left sum of weighted deviations from the node's mean and `W` the node's weight, a split
/// gains `|D|² W / (left weight * right weight)`.
///
/// - `weights` and `costs` are the parts of the node's weight and cost to the left of each edge.
/// - `magnitude` is at least every sum of squares that went into `costs`.
/// - `edge` comes with `|D|²` at each edge, and `inside` with the most that it can be in each bin. Both
///   leave with bounds on the gain.
/// - `factors` is scratch.
#[inline(always)]
pub fn gains_from_deviations<S>(
    node: &Summary<S>,
    magnitude: f64,
    weights: &[f64],
    costs: &[f64],
    edge: &mut [f64],
    inside: &mut [f64],
    factors: &mut [f64],
) {
    // By Young's inequality, (|D| + error)² is at most |D|² (1 + SLACK) + error² (1 + 1 / SLACK).
    const SLACK: f64 = 1.0 / (1 << 20) as f64;
    let total_weight = node.weight;
    let error = relative_rounding(node);
    let padding = 2.0 / SLACK * error * error * total_weight * magnitude;
    let padded = |square: f64| square * (1.0 + SLACK) + padding;
    let least_total_weight = total_weight * (1.0 - error);

    // Slices of a known length need no bounds checks in the loops.
    let edges = weights.len();
    let costs = &costs[..edges];
    let edge = &mut edge[..edges];
    let factors = &mut factors[..edges];
    for j in 0..edges {
        let weight_product = max(weights[j], 0.0) * max(least_total_weight - weights[j], 0.0);
        factors[j] = total_weight / weight_product;
        edge[j] = min(padded(edge[j]) * factors[j], f64::MAX);
    }

    let inside = &mut inside[..edges - 1];
    let inverse_weight = 1.0 / total_weight;
    for j in 0..edges - 1 {
        // The product of the two sides' weights is concave, so it is least at one end of the bin.
        let from_deviation = padded(inside[j]) * max(factors[j], factors[j + 1]);
        // In the first and last bins that product vanishes, so a second bound is needed. No split beats
        // giving each row of the bin a leaf of its own, and no side can gain more than it costs.
        let before = min(edge[j] * (1.0 + error - weights[j] * inverse_weight), costs[j]);
        let after = min(edge[j + 1] * weights[j + 1] * inverse_weight, node.cost - costs[j + 1]);
        let from_costs = before + (costs[j + 1] - costs[j]) + after + 4.0 * error * magnitude;
        inside[j] = min(from_deviation, from_costs);
    }
}
