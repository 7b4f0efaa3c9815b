//! Upper bounds on what a feature's splits could gain, from its histogram alone.
//!
//! The formulas belong to the criteria, and `docs/architecture.md` gives them.

use std::ops::Range;

use fearless_simd::dispatch;

use super::Histogram;
use crate::criterion::{BinBounds, Criterion, PrefixSums};
use crate::split::candidate::Missing;
use crate::split::evaluator::SplitEvaluator;

/// Added to every bound, as a share of the node's cost, to cover rounding in the gains themselves.
pub const BOUND_MARGIN: f64 = 1e-9;

/// The bounds of one feature, with its missing values sent to one side. Reused from feature to feature.
pub struct GainBounds {
    /// The bins in or after which a split could leave enough rows on both sides. Only they have bounds.
    pub bins: Range<usize>,
    /// The greatest bound at an edge; minus infinity if there is none.
    pub max_at_edge: f64,
    /// The greatest bound inside a bin; minus infinity if there is none.
    pub max_inside: f64,
    /// The stats of the rows before `bins`.
    skipped_stats: Vec<f64>,
    /// The criterion's input and output, both indexed from the start of `bins`.
    prefix_sums: PrefixSums,
    by_bin: BinBounds,
}

impl GainBounds {
    /// Room for the bounds of histograms with `width` channels. Boxed, as it takes several kilobytes.
    pub fn new(width: usize) -> Box<Self> {
        Box::new(Self {
            bins: 0..0,
            max_at_edge: f64::NEG_INFINITY,
            max_inside: f64::NEG_INFINITY,
            skipped_stats: vec![0.0; width],
            prefix_sums: PrefixSums::new(width),
            by_bin: BinBounds::default(),
        })
    }

    /// The most that any split can gain.
    #[inline]
    pub fn max_gain(&self) -> f64 {
        self.max_at_edge.max(self.max_inside)
    }

    /// The most that the split at the edge after `bin` can gain.
    #[inline]
    pub fn after(&self, bin: usize) -> f64 {
        self.by_bin.edge[bin - self.bins.start + 1]
    }

    /// The most that a split between two of `bin`'s rows can gain.
    #[inline]
    pub fn inside(&self, bin: usize) -> f64 {
        self.by_bin.inside[bin - self.bins.start]
    }

    /// Bounds the splits of `histogram` that send missing values to the side `missing`.
    pub fn compute<C: Criterion>(
        &mut self,
        evaluator: &SplitEvaluator<C>,
        histogram: &Histogram<C>,
        missing: Missing,
    ) {
        let criterion = &evaluator.context.criterion;
        let width = self.skipped_stats.len();
        let (bin_stats, missing_stats) =
            histogram.bin_stats.split_at(histogram.bin_stats.len() - width);
        let missing_rows = criterion.rows_in(missing_stats);
        let missing_on_left = if missing == Missing::Left { missing_rows } else { 0.0 };
        let missing_on_right = if missing == Missing::Right { missing_rows } else { 0.0 };

        // From each end, skip to the first bin with rows that brings that side up to the size of a leaf.
        let min_leaf_rows = f64::from(evaluator.context.limits.min_leaf_rows);
        let completes_leaf = |mut side_rows: f64| {
            move |stats: &[f64]| {
                let bin_rows = criterion.rows_in(stats);
                side_rows += bin_rows;
                side_rows >= min_leaf_rows && bin_rows > 0.0
            }
        };
        let first_bin = bin_stats.chunks_exact(width).position(completes_leaf(missing_on_left));
        let last_bin = bin_stats.chunks_exact(width).rposition(completes_leaf(missing_on_right));
        self.bins = match (first_bin, last_bin) {
            (Some(first), Some(last)) => first..last + 1,
            _ => 0..0,
        };
        if self.bins.is_empty() {
            self.max_at_edge = f64::NEG_INFINITY;
            self.max_inside = f64::NEG_INFINITY;
            return;
        }

        let skipped_bins = &bin_stats[..self.bins.start * width];
        for channel in criterion.bounded_channels() {
            let initial = if missing == Missing::Left { missing_stats[channel] } else { 0.0 };
            self.skipped_stats[channel] =
                skipped_bins.chunks_exact(width).fold(initial, |sum, stats| sum + stats[channel]);
        }
        let bin_stats = &bin_stats[self.bins.start * width..self.bins.end * width];
        let mixed = &histogram.mixed[self.bins.clone()];
        // The edge after the last bin leaves too few rows on its right, unless missing values go there.
        let n_edges = if missing_on_right > 0.0 { self.bins.len() } else { self.bins.len() - 1 };
        let level = evaluator.context.runtime.level;
        dispatch!(level, _ => self.bound_bins(evaluator, bin_stats, mixed, n_edges));
    }

    /// Bounds the inside of each of the given bins, and the edges after the first `n_edges` of them.
    #[inline(always)]
    fn bound_bins<C: Criterion>(
        &mut self,
        evaluator: &SplitEvaluator<C>,
        bin_stats: &[f64],
        mixed: &[bool],
        n_edges: usize,
    ) {
        let criterion = &evaluator.context.criterion;
        self.prefix_sums.accumulate(&self.skipped_stats, bin_stats, criterion.bounded_channels());
        criterion.bound_gains(evaluator.node, &self.prefix_sums, &mut self.by_bin);

        let n_bins = mixed.len();
        let margin = evaluator.node.cost * BOUND_MARGIN;
        let BinBounds { edge, inside, .. } = &mut self.by_bin;
        edge[1..=n_edges].iter_mut().for_each(|bound| *bound += margin);
        edge[n_edges + 1..=n_bins].fill(f64::NEG_INFINITY);
        for (bound, &is_mixed) in inside.iter_mut().zip(mixed) {
            *bound = if is_mixed { *bound + margin } else { f64::NEG_INFINITY };
        }
        self.max_at_edge = max_bound(&edge[1..=n_edges]);
        self.max_inside = max_bound(&inside[..n_bins]);
    }
}

/// The greatest bound that is not negative, or else minus infinity.
///
/// Such doubles order as their bits do, and a maximum of integers vectorises where one of doubles does not.
#[inline(always)]
fn max_bound(bounds: &[f64]) -> f64 {
    let bits = bounds.iter().map(|bound| bound.to_bits() as i64);
    f64::from_bits(bits.fold(f64::NEG_INFINITY.to_bits() as i64, i64::max) as u64)
}
