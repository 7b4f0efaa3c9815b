//! The best split of one sparse column.

use super::table::SparseColumn;
use crate::criterion::{Criterion, Side};
use crate::model::{Rule, threshold_between};
use crate::split::candidate::{BestSplit, Missing, SampledFeature, SplitCandidate, SplitPosition};
use crate::split::evaluator::SplitEvaluator;
use crate::split::exact::column::{is_constant, search_values};
use crate::split::histogram::CumulativeHistogram;
use crate::split::sweep::{OutsideStats, RowsRef, Segment, sweep};
use crate::split::{TreeContext, random};

const NEGATIVE_BIN: usize = 0;
const ZERO_BIN: usize = 1;
const POSITIVE_BIN: usize = 2;
const MISSING_BIN: usize = 3;

/// The zeros' stats come by subtraction, so they carry the rounding error of the whole node. That cannot
/// decide a split if the node weighs at most this many times the zeros, or no row this many times another.
const MAX_WEIGHT_RATIO: f64 = 256.0;

/// Searches one node's columns in turn, in buffers that it reuses.
pub struct SparseSearch<'a, C: Criterion> {
    evaluator: &'a SplitEvaluator<'a, C>,
    rows: &'a RowsRef<'a, C::Sample>,
    /// The stats of all the rows. `None` for a criterion that cannot work from sums.
    total_stats: Option<&'a [f64]>,
    side: C::Side<'a>,
    /// The histogram of the column being searched.
    bin_stats: Vec<f64>,
    cumulative: CumulativeHistogram,
}

impl<'a, C: Criterion> SparseSearch<'a, C> {
    pub fn new(
        evaluator: &'a SplitEvaluator<'a, C>,
        rows: &'a RowsRef<'a, C::Sample>,
        total_stats: Option<&'a [f64]>,
    ) -> Self {
        Self {
            evaluator,
            rows,
            total_stats,
            side: evaluator.side(rows.samples),
            bin_stats: Vec::new(),
            cumulative: CumulativeHistogram::default(),
        }
    }

    /// Updates `best` with the best split of a column. Where the zeros cannot be taken as one bin, the
    /// column is searched as a dense one.
    #[inline]
    pub fn search_column(
        &mut self,
        sampled: SampledFeature,
        column: &SparseColumn,
        best: &mut BestSplit,
    ) {
        let TreeContext { source, limits, .. } = self.evaluator.context;
        if let Some(total_stats) = self.total_stats
            && !source.is_categorical(sampled.feature)
        {
            self.build_histogram(column, total_stats);
            if !self.has_zeros(column) || self.zero_stats_are_precise() {
                if limits.random_splits {
                    self.search_random(sampled, column, best);
                } else {
                    self.search_bins(sampled, column, best);
                }
                return;
            }
        }
        let values = column.to_dense(self.rows.ids.len());
        search_values(self.evaluator, &mut self.side, self.rows, sampled, &values, best);
    }

    #[inline]
    fn has_zeros(&self, column: &SparseColumn) -> bool {
        column.values.len() < self.rows.ids.len()
    }

    #[inline]
    fn build_histogram(&mut self, column: &SparseColumn, total_stats: &[f64]) {
        let &SparseColumn { ref entries, first_positive, first_missing, .. } = column;
        let width = total_stats.len();
        let samples = self.rows.samples;
        self.bin_stats.clear();
        self.bin_stats.resize((MISSING_BIN + 1) * width, 0.0);
        let add_row =
            self.evaluator.context.criterion.stats_accumulator(&self.evaluator.node.stats);
        for (bin, in_bin) in [
            (NEGATIVE_BIN, 0..first_positive),
            (POSITIVE_BIN, first_positive..first_missing),
            (MISSING_BIN, first_missing..entries.len()),
        ] {
            for entry in &entries[in_bin] {
                add_row(&mut self.bin_stats, bin, samples[entry.row()]);
            }
        }
        if self.has_zeros(column) {
            for (channel, total) in total_stats.iter().enumerate() {
                let stored: f64 = self.bin_stats[channel..].iter().step_by(width).sum();
                self.bin_stats[ZERO_BIN * width + channel] = total - stored;
            }
        }
    }

    #[inline]
    fn zero_stats_are_precise(&mut self) -> bool {
        let TreeContext { criterion, limits, .. } = self.evaluator.context;
        if limits.weight_ratio <= MAX_WEIGHT_RATIO {
            return true;
        }
        self.side.clear();
        self.side.add_stats(zero_stats(&self.bin_stats, criterion.width()));
        // With weights too uneven for subtraction at large, the zeros must be half of the node's weight.
        let max_ratio = if limits.subtractable { MAX_WEIGHT_RATIO } else { 2.0 };
        self.side.weight() * max_ratio >= self.evaluator.node.weight
    }

    fn search_random(
        &mut self,
        sampled: SampledFeature,
        column: &SparseColumn,
        best: &mut BestSplit,
    ) {
        let width = self.evaluator.context.criterion.width();
        let zeros = self.has_zeros(column).then(|| zero_stats(&self.bin_stats, width));
        let stored_rows: Vec<usize> = column.entries.iter().map(|entry| entry.row()).collect();
        let column =
            random::FeatureValues { rows: Some(&stored_rows), values: &column.values, zeros };
        random::RandomSplitter::new(self.evaluator, self.rows.samples).search(
            &mut self.side,
            sampled,
            &column,
            best,
        );
    }

    /// Evaluates the edge after each of the three bins, and sweeps the negative and the positive values.
    fn search_bins(
        &mut self,
        sampled: SampledFeature,
        column: &SparseColumn,
        best: &mut BestSplit,
    ) {
        let Self { evaluator, rows, .. } = *self;
        let &SparseColumn { ref entries, ref values, first_positive, first_missing } = column;
        let has_zeros = self.has_zeros(column);
        best.any_feature_varies |= has_zeros || !is_constant(entries);

        // By bin, the values on either side of the edge after it, unless one side has none. The upper value
        // may be a missing one.
        let zero = has_zeros.then_some(0.0);
        let last_negative = values[..first_positive].last().copied();
        let after_zeros = values.get(first_positive).copied();
        let last_positive = values[first_positive..first_missing].last().copied();
        let after_positives = values.get(first_missing).copied();
        let edges = [
            last_negative.zip(zero.or(after_zeros)),
            zero.zip(after_zeros),
            last_positive.zip(after_positives),
        ];

        let negatives = &entries[..first_positive];
        let positives = &entries[first_positive..first_missing];
        for &missing in Missing::sides(first_missing < values.len()) {
            self.cumulative.fill(&self.bin_stats, evaluator.context.criterion.width(), missing);
            for (bin, edge) in edges.into_iter().enumerate() {
                let Some((low, high)) = edge else { continue };
                let candidate = self.cumulative.candidate_after(
                    evaluator,
                    &mut self.side,
                    sampled,
                    missing,
                    bin,
                );
                if candidate.gain > best.gain_floor() {
                    let position =
                        SplitPosition::Known(Rule::Threshold(threshold_between(low, high)));
                    best.update(SplitCandidate { position, ..candidate });
                }
            }
            for (bin, entries) in [(NEGATIVE_BIN, negatives), (POSITIVE_BIN, positives)] {
                if entries.len() > 1 && !is_constant(entries) {
                    let outside = Some(OutsideStats {
                        before: self.cumulative.before(bin),
                        after: self.cumulative.after(bin),
                    });
                    let segment = Segment { sampled, missing, entries, outside, first_position: 1 };
                    sweep(evaluator, &mut self.side, rows, &segment, best);
                }
            }
        }
    }
}

#[inline]
fn zero_stats(bin_stats: &[f64], width: usize) -> &[f64] {
    &bin_stats[ZERO_BIN * width..][..width]
}
