//! The prefix and suffix sums of a histogram: the stats on either side of each edge between bins.

use crate::criterion::Criterion;
use crate::split::candidate::{Missing, SampledFeature, SplitCandidate, SplitPosition};
use crate::split::evaluator::{SideScore, SplitEvaluator};

/// Edge `i` lies just before bin `i`, and the last edge after the last bin.
///
/// The right side is summed from the right rather than taken from the node's total, so that a light
/// side stays exact beside a heavy one.
#[derive(Default)]
pub struct CumulativeHistogram {
    /// The number of channels in a bin's stats.
    width: usize,
    /// By edge, the stats of the rows on its left.
    left: Vec<f64>,
    /// By edge, the stats of the rows on its right.
    right: Vec<f64>,
}

impl CumulativeHistogram {
    /// Sums a histogram. Its last stats are those of the missing rows, which join the side `missing`.
    pub fn fill(&mut self, bin_stats: &[f64], width: usize, missing: Missing) {
        self.width = width;
        self.left.resize(bin_stats.len(), 0.0);
        self.right.resize(bin_stats.len(), 0.0);
        // Each addition waits for the one before it in its channel, so four channels are summed at once.
        let first_leftover = width - width % 4;
        for first_channel in (0..first_leftover).step_by(4) {
            self.fill_channels::<4>(bin_stats, first_channel, missing);
        }
        match width % 4 {
            0 => {}
            1 => self.fill_channels::<1>(bin_stats, first_leftover, missing),
            2 => self.fill_channels::<2>(bin_stats, first_leftover, missing),
            _ => self.fill_channels::<3>(bin_stats, first_leftover, missing),
        }
    }

    fn fill_channels<const N: usize>(
        &mut self,
        bin_stats: &[f64],
        first_channel: usize,
        missing: Missing,
    ) {
        let width = self.width;
        let channels = first_channel..first_channel + N;
        let read =
            |stats: &[f64]| -> [f64; N] { stats[channels.clone()].try_into().expect("N channels") };
        let add_and_store = |sums: &mut [f64; N], bin: &[f64], edge: &mut [f64]| {
            sums.iter_mut().zip(read(bin)).for_each(|(sum, term)| *sum += term);
            edge[channels.clone()].copy_from_slice(sums);
        };
        let (bins, missing_stats) = bin_stats.split_at(bin_stats.len() - width);

        let mut left_sums = if missing == Missing::Left { read(missing_stats) } else { [0.0; N] };
        let (first_edge, later_edges) = self.left.split_at_mut(width);
        first_edge[channels.clone()].copy_from_slice(&left_sums);
        for (bin, edge) in bins.chunks_exact(width).zip(later_edges.chunks_exact_mut(width)) {
            add_and_store(&mut left_sums, bin, edge);
        }

        let mut right_sums = if missing == Missing::Left { [0.0; N] } else { read(missing_stats) };
        let (earlier_edges, last_edge) = self.right.split_at_mut(bins.len());
        last_edge[channels.clone()].copy_from_slice(&right_sums);
        for (bin, edge) in bins.rchunks_exact(width).zip(earlier_edges.rchunks_exact_mut(width)) {
            add_and_store(&mut right_sums, bin, edge);
        }
    }

    /// The stats of the rows before `bin`.
    #[inline]
    pub fn before(&self, bin: usize) -> &[f64] {
        &self.left[bin * self.width..][..self.width]
    }

    /// The stats of the rows after `bin`.
    #[inline]
    pub fn after(&self, bin: usize) -> &[f64] {
        &self.right[(bin + 1) * self.width..][..self.width]
    }

    /// The split at the edge after `bin`. Its gain is minus infinity if it breaks a constraint.
    pub fn candidate_after<C: Criterion>(
        &self,
        evaluator: &SplitEvaluator<C>,
        side: &mut C::Side<'_>,
        sampled: SampledFeature,
        missing: Missing,
        bin: usize,
    ) -> SplitCandidate {
        let direction = evaluator.context.limits.direction(sampled.feature);
        let left_stats = self.before(bin + 1);
        let left_rows = evaluator.context.criterion.rows_in(left_stats) as u32;
        let left = SideScore::of_stats(side, left_stats, direction);
        let right = SideScore::of_stats(side, self.after(bin), direction);
        let gain = evaluator.gain(left, right, left_rows, direction);
        SplitCandidate {
            gain,
            sampled,
            missing,
            left_rows,
            position: SplitPosition::AfterBin(bin as u8),
        }
    }
}
