//! Upper bounds on gains, from a histogram alone.
//!
//! A screen may be loose and may round, as long as it errs upwards: whatever it lets through is
//! measured again with care. Its loops run over plain arrays so that they vectorise.

use std::ops::Range;

use super::Summary;

/// There are at most 255 bins, and so 256 edges.
pub const MAX_EDGES: usize = 256;

/// The tally to the left of each edge of some consecutive bins, a channel at a time.
pub struct PrefixSums {
    channels: Vec<[f64; MAX_EDGES]>,
    edges: usize,
}

impl PrefixSums {
    pub fn new(width: usize) -> Self {
        Self { channels: vec![[0.0; MAX_EDGES]; width], edges: 0 }
    }

    /// Starts from the tally `before`, and adds one tally from `bins` at each edge. Only the `wanted`
    /// channels are summed.
    #[inline(always)]
    pub fn accumulate(&mut self, before: &[f64], bins: &[f64], wanted: Range<usize>) {
        let width = self.channels.len();
        self.edges = bins.len() / width + 1;
        // Two channels at a time, as each sum waits for the one before it.
        let (pairs, odd) = self.channels[wanted.clone()].as_chunks_mut::<2>();
        for (channel, [first, second]) in wanted.clone().step_by(2).zip(pairs) {
            let mut sums = [before[channel], before[channel + 1]];
            (first[0], second[0]) = sums.into();
            for ((first, second), bin) in
                first[1..].iter_mut().zip(&mut second[1..]).zip(bins.chunks_exact(width))
            {
                sums = [sums[0] + bin[channel], sums[1] + bin[channel + 1]];
                (*first, *second) = sums.into();
            }
        }
        if let [last] = odd {
            let mut sum = before[wanted.end - 1];
            last[0] = sum;
            for (last, bin) in last[1..].iter_mut().zip(bins.chunks_exact(width)) {
                sum += bin[wanted.end - 1];
                *last = sum;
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

/// The most that a cut can gain at each edge, and inside the bin that follows each edge.
pub struct BinBounds {
    pub edge: [f64; MAX_EDGES],
    pub inside: [f64; MAX_EDGES],
    /// Room for a screen's intermediate results.
    pub(super) scratch: [[f64; MAX_EDGES]; 3],
}

impl Default for BinBounds {
    fn default() -> Self {
        let zeros = [0.0; MAX_EDGES];
        Self { edge: zeros, inside: zeros, scratch: [zeros; 3] }
    }
}

/// How far off a sum over the node may be, as a share of the sum of its terms' sizes.
#[inline(always)]
pub fn rounding<F>(node: &Summary<F>) -> f64 {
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
/// With `D` the left sum of weighted deviations from the node's mean, a cut gains
/// `|D|² W / (left weight * right weight)`. On entry, `edge` holds `|D|²` at each edge and `inside`
/// the most that it can be in each bin. `squares` is the part of the node's cost left of each edge,
/// and no sum of squares that went into it exceeds `size`.
#[inline(always)]
pub fn gains_from_deviations<F>(
    node: &Summary<F>,
    size: f64,
    weights: &[f64],
    squares: &[f64],
    edge: &mut [f64],
    inside: &mut [f64],
    factors: &mut [f64],
) {
    // (|D| + error)² is at most |D|² (1 + SHARE) + error² (1 + 1 / SHARE).
    const SHARE: f64 = 1.0 / (1 << 20) as f64;
    let (total, error) = (node.weight, rounding(node));
    let padding = 2.0 / SHARE * error * error * total * size;
    let padded = |square: f64| square * (1.0 + SHARE) + padding;
    let least_total = total * (1.0 - error);

    let edges = weights.len();
    let (squares, edge, factors) = (&squares[..edges], &mut edge[..edges], &mut factors[..edges]);
    for j in 0..edges {
        factors[j] = total / (max(weights[j], 0.0) * max(least_total - weights[j], 0.0));
        edge[j] = min(padded(edge[j]) * factors[j], f64::MAX);
    }
    let (inside, per_weight) = (&mut inside[..edges - 1], 1.0 / total);
    for j in 0..edges - 1 {
        // The product of the weights is concave, so it is least at one end of the bin.
        let by_reach = padded(inside[j]) * max(factors[j], factors[j + 1]);
        // Near the ends that product vanishes. There, no cut beats giving every row of the bin a
        // leaf of its own, and no side can gain more than it costs.
        let before = min(edge[j] * (1.0 + error - weights[j] * per_weight), squares[j]);
        let after = min(edge[j + 1] * weights[j + 1] * per_weight, node.cost - squares[j + 1]);
        let by_parts = before + (squares[j + 1] - squares[j]) + after + 4.0 * error * size;
        inside[j] = min(by_reach, by_parts);
    }
}
