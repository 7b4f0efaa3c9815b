//! The exact best split of a binned node: the shared histogram search, with bins reopened from the table.

use std::sync::atomic::Ordering;

use super::BinnedNode;
use crate::criterion::Criterion;
use crate::kernel::{rows_with_codes, sort_values};
use crate::model::threshold_between;
use crate::split::TreeContext;
use crate::split::candidate::{BestSplit, SampledFeature};
use crate::split::evaluator::SplitEvaluator;
use crate::split::exact::column::{is_constant, search_values};
use crate::split::histogram::{
    FeatureBound, HistogramSearch, OpenBins, Variation, search_promising_features,
};
use crate::split::sampling::search_sampled_features;
use crate::split::sweep::RowsRef;

/// Bounding a feature costs about as much as adding this many rows to a histogram.
const CELLS_PER_BOUND: usize = 1024;
const BOUNDS_PER_TASK: usize = 32;
/// A reopened row takes over 40 bytes, so at most about this share of the table's are reopened at once.
const OPEN_SHARE_OF_TABLE: usize = 64;
const MIN_OPEN_ROWS: usize = 1 << 13;
const ROWS_PER_READING_TASK: usize = 1 << 13;

/// What a feature's histogram says before any split is evaluated.
#[derive(Clone, Copy)]
struct FirstPass {
    bound: FeatureBound,
    variation: Variation,
}

impl<S: bytemuck::Pod + Send + Sync> BinnedNode<'_, S> {
    pub(in crate::split::exact) fn search<C: Criterion<Sample = S>>(
        &mut self,
        evaluator: &SplitEvaluator<C>,
    ) -> BestSplit {
        let features: Vec<u32> = self.columns.iter().map(|column| column.feature).collect();
        search_sampled_features(evaluator, &features, |features, best| {
            if evaluator.context.limits.random_splits {
                self.search_random(evaluator, features, best);
            } else {
                self.search_histograms(evaluator, features, best);
            }
        })
    }

    fn search_histograms<C: Criterion<Sample = S>>(
        &mut self,
        evaluator: &SplitEvaluator<C>,
        features: &[SampledFeature],
        best: &mut BestSplit,
    ) {
        let context = evaluator.context;
        if context.builds_on_demand() {
            self.build_histograms_of(evaluator, features);
        }

        let tasks = features.chunks(BOUNDS_PER_TASK);
        let by_task = context.runtime.map(features.len() * CELLS_PER_BOUND, tasks, |features| {
            let mut search = HistogramSearch::new(evaluator);
            let first_pass =
                |&sampled: &SampledFeature| self.first_pass(evaluator, &mut search, sampled);
            features.iter().map(first_pass).collect::<Vec<_>>()
        });
        let first_passes = by_task.iter().flatten();
        for pass in first_passes.clone() {
            self.columns[pass.bound.sampled.slot as usize].is_constant =
                pass.variation == Variation::Constant;
            best.any_feature_varies |= pass.variation == Variation::Varies;
        }

        let bounds = first_passes
            .filter(|pass| pass.variation != Variation::Constant)
            .map(|pass| pass.bound);
        search_promising_features(bounds, best, |features, best| {
            let cells = features.len() * self.ids.len() / 8;
            evaluator.search_all(features, cells, best, |features, best| {
                self.search_features(evaluator, features, best)
            });
        });
    }

    fn first_pass<C: Criterion<Sample = S>>(
        &self,
        evaluator: &SplitEvaluator<C>,
        search: &mut HistogramSearch<C>,
        sampled: SampledFeature,
    ) -> FirstPass {
        let context = evaluator.context;
        let unbounded = FeatureBound::unbounded(sampled);
        let Some(column) = self.coded_column(sampled.slot) else {
            return FirstPass { bound: unbounded, variation: Variation::Unknown };
        };
        let histogram = column.histogram(&context.criterion);
        let variation = histogram.variation(evaluator.node.rows);
        if variation == Variation::Constant {
            FirstPass { bound: unbounded, variation }
        } else if context.source.is_categorical(sampled.feature) {
            // Its levels may all be pooled as rare, so only its search can tell that it varies.
            FirstPass { bound: unbounded, variation: Variation::Unknown }
        } else {
            FirstPass { bound: search.bound_feature(sampled, &histogram), variation }
        }
    }

    fn search_features<C: Criterion<Sample = S>>(
        &self,
        evaluator: &SplitEvaluator<C>,
        features: &[SampledFeature],
        best: &mut BestSplit,
    ) {
        let context = evaluator.context;
        let mut search = HistogramSearch::new(evaluator);
        // Each run of bins takes a pass over the codes, so small ones are left whole.
        let share = context.source.features.n_rows() / OPEN_SHARE_OF_TABLE;
        search.max_open_rows = share.max(MIN_OPEN_ROWS) as u32;
        for &sampled in features {
            if context.runtime.stopped() {
                return;
            }
            match self.coded_column(sampled.slot) {
                None => self.search_from_table(evaluator, &mut search.side, sampled, best),
                Some(column) if context.source.is_categorical(sampled.feature) => {
                    search.search_categorical(sampled, &column.bin_stats, None, best);
                }
                Some(column) => {
                    let histogram = column.histogram(&context.criterion);
                    search.search_numeric(sampled, &histogram, best, |open, best| {
                        self.reopen(context, open, best)
                    });
                }
            }
        }
    }

    /// Searches a feature whose codes are of no use, by reading all of its values.
    pub(super) fn search_from_table<C: Criterion<Sample = S>>(
        &self,
        evaluator: &SplitEvaluator<C>,
        side: &mut C::Side<'_>,
        sampled: SampledFeature,
        best: &mut BestSplit,
    ) {
        let rows = RowsRef { ids: self.ids, samples: self.samples };
        let values = evaluator.context.source.gather(sampled.feature, self.ids);
        search_values(evaluator, side, &rows, sampled, &values, best);
    }

    /// Reads the values of the rows in some bins, sorts them and sweeps.
    fn reopen<C: Criterion<Sample = S>>(
        &self,
        context: &TreeContext<C>,
        open: &OpenBins<C>,
        best: &mut BestSplit,
    ) {
        if context.runtime.stopped() {
            return;
        }
        let column = self.numeric_column(open.sampled.slot);
        let open_codes = open.bins.start as u8..=(open.bins.end - 1) as u8;
        let rows = rows_with_codes(context.runtime.level, column.codes, open_codes);
        self.reopened_cells.fetch_add(rows.len(), Ordering::Relaxed);

        let ids = self.ids_of(&rows);
        let samples: Vec<S> = rows.iter().map(|&row| self.samples[row as usize]).collect();
        let mut sorted = bytemuck::zeroed_vec(rows.len());
        // Near the root there is no other work, so the threads share the reading.
        let mut values = vec![0.0; ids.len()];
        let tasks = ids.chunks(ROWS_PER_READING_TASK).zip(values.chunks_mut(ROWS_PER_READING_TASK));
        let (source, feature) = (context.source, open.sampled.feature);
        context
            .runtime
            .map(ids.len(), tasks, |(ids, values)| source.gather_into(feature, ids, values));
        sort_values(&values, &mut sorted);
        best.any_feature_varies |= !is_constant(&sorted);
        open.sweep(open.bins.clone(), &RowsRef { ids: &ids, samples: &samples }, &sorted, best);
    }

    /// The threshold between `bin` and the next bin that has rows. It is infinite if only missing
    /// values follow.
    pub(in crate::split::exact) fn threshold_after<C: Criterion>(
        &self,
        context: &TreeContext<C>,
        sampled: SampledFeature,
        bin: u8,
    ) -> f64 {
        let histogram = self.numeric_column(sampled.slot).histogram(&context.criterion);
        let Some(next_bin) = histogram.next_filled_bin(bin) else { return f64::INFINITY };
        let low = self.reduce_bin(context, sampled, bin, f64::max);
        let high = self.reduce_bin(context, sampled, next_bin, f64::min);
        threshold_between(low, high)
    }

    /// The least or the greatest of the node's values in a bin, as `reduce` is `f64::min` or `f64::max`.
    pub(super) fn reduce_bin<C>(
        &self,
        context: &TreeContext<C>,
        sampled: SampledFeature,
        bin: u8,
        reduce: fn(f64, f64) -> f64,
    ) -> f64 {
        let column = self.numeric_column(sampled.slot);
        if let Some(value) = column.bins.single_value(bin) {
            return value;
        }
        let rows = rows_with_codes(context.runtime.level, column.codes, bin..=bin);
        let values = context.source.gather(sampled.feature, &self.ids_of(&rows));
        values.into_iter().fold(f64::NAN, reduce)
    }
}
