//! The random thresholds of extra trees (Geurts, Ernst and Wehenkel, 2006) in a binned node.
//!
//! The codes tell nearly every row's side, so values are only read in the threshold's bin and in the bins
//! at the feature's two ends.

use fearless_simd::dispatch;

use super::BinnedNode;
use crate::criterion::Criterion;
use crate::split::candidate::{BestSplit, SampledFeature};
use crate::split::evaluator::SplitEvaluator;
use crate::split::random::{Extent, RandomSplitter};
use crate::split::{TreeContext, category};

impl<S: bytemuck::Pod + Send + Sync> BinnedNode<'_, S> {
    pub(super) fn search_random<C: Criterion<Sample = S>>(
        &mut self,
        evaluator: &SplitEvaluator<C>,
        features: &[SampledFeature],
        best: &mut BestSplit,
    ) {
        let context = evaluator.context;
        let is_categorical =
            |sampled: &SampledFeature| context.source.is_categorical(sampled.feature);
        let categorical: Vec<SampledFeature> =
            features.iter().copied().filter(is_categorical).collect();
        if !categorical.is_empty() {
            self.build_histograms_of(evaluator, &categorical);
        }

        let mut side = evaluator.side(&[]);
        let mut random_splitter = RandomSplitter::new(evaluator, self.samples);
        for &sampled in features {
            if is_categorical(&sampled)
                && let Some(column) = self.coded_column(sampled.slot)
            {
                category::search_histogram(
                    evaluator,
                    &mut side,
                    sampled,
                    &column.bin_stats,
                    None,
                    best,
                );
            } else if let Some(extent) = self.finite_extent(context, sampled) {
                let rows_going_left = |test: &_| self.rows_going_left(context, sampled.slot, test);
                random_splitter.search_with_router(
                    &mut side,
                    sampled,
                    extent,
                    rows_going_left,
                    best,
                );
            } else {
                self.search_from_table(evaluator, &mut side, sampled, best);
            }
        }
        for feature in best.constants.drain(..) {
            let slot = self.columns.partition_point(|column| column.feature < feature);
            self.columns[slot].is_constant = true;
        }
    }

    /// The range of a feature's values in the node. `None` if the feature has no codes, if all its values
    /// are missing, or if one is infinite.
    fn finite_extent<C>(
        &self,
        context: &TreeContext<C>,
        sampled: SampledFeature,
    ) -> Option<Extent> {
        let column = self.coded_column(sampled.slot)?;
        let missing_code = column.bins.n_bins();
        let codes = &*column.codes;
        let range = dispatch!(context.runtime.level, _ => CodeRange::of(codes, missing_code));
        if range.least >= missing_code {
            return None;
        }
        let extent = Extent {
            low: self.reduce_bin(context, sampled, range.least, f64::min),
            high: self.reduce_bin(context, sampled, range.greatest_present, f64::max),
            any_missing: range.greatest == missing_code,
        };
        extent.is_finite().then_some(extent)
    }
}

struct CodeRange {
    least: u8,
    /// The greatest code other than that of missing values.
    greatest_present: u8,
    greatest: u8,
}

impl CodeRange {
    #[inline(always)]
    fn of(codes: &[u8], missing_code: u8) -> Self {
        let (mut least, mut greatest_present, mut greatest) = (u8::MAX, 0, 0);
        for &code in codes {
            // All ones unless the value is missing. A mask vectorises where a branch would not.
            let present_mask = u8::from(code == missing_code).wrapping_sub(1);
            least = least.min(code);
            greatest_present = greatest_present.max(code & present_mask);
            greatest = greatest.max(code);
        }
        Self { least, greatest_present, greatest }
    }
}
