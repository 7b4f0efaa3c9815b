//! The best split from histograms, by branch and bound (Land and Doig, 1960): a feature, an edge or a
//! bin is only looked at while its bound exceeds the best gain found so far.
//!
//! 1. Bound every feature ([`HistogramSearch::bound_feature`]).
//! 2. Take the features that could still win, the most promising first ([`search_promising_features`]).
//! 3. In each, evaluate the edges that could still win ([`HistogramSearch::search_numeric`]).
//! 4. Reopen the bins that could still hold a better split. The splitter fetches and sorts their rows,
//!    which are then swept ([`OpenBins::sweep`]).
//!
//! With no mixed bins there is no step 4, and only edges are tried, as in LightGBM.

use std::ops::Range;

use smallvec::SmallVec;

use super::bounds::GainBounds;
use super::{CumulativeHistogram, Histogram};
use crate::criterion::Criterion;
use crate::kernel::Entry;
use crate::split::candidate::{BestSplit, Missing, SampledFeature};
use crate::split::category;
use crate::split::evaluator::SplitEvaluator;
use crate::split::sweep::{OutsideStats, RowsRef, Segment, sweep};

/// The most that one feature's splits could gain in a node.
#[derive(Clone, Copy)]
pub struct FeatureBound {
    pub sampled: SampledFeature,
    /// Over the edges between bins. Some edge nearly reaches this, so it ranks the features.
    pub at_edges: f64,
    /// Over all splits, those inside bins included.
    pub overall: f64,
}

impl FeatureBound {
    /// For a feature with no bound, such as a categorical one. It is always searched, and after the others.
    pub fn unbounded(sampled: SampledFeature) -> Self {
        Self { sampled, at_edges: f64::NEG_INFINITY, overall: f64::INFINITY }
    }
}

/// Calls `search` on the features that could beat `best`, in order of promise.
///
/// The most promising feature goes first and alone, because its best split rules out most of the others.
/// Those that remain come in a second call, which may share them between threads.
#[inline]
pub fn search_promising_features(
    bounds: impl Iterator<Item = FeatureBound> + Clone,
    best: &mut BestSplit,
    mut search: impl FnMut(&[SampledFeature], &mut BestSplit),
) {
    let by_promise = |a: &FeatureBound, b: &FeatureBound| b.at_edges.total_cmp(&a.at_edges);
    let Some(first) = bounds.clone().min_by(by_promise) else { return };
    if first.overall > best.gain_floor() {
        search(&[first.sampled], best);
    }

    let gain_to_beat = best.gain_floor();
    let mut remaining: SmallVec<[FeatureBound; 16]> = bounds
        .filter(|bound| {
            bound.overall > gain_to_beat && bound.sampled.feature != first.sampled.feature
        })
        .collect();
    if !remaining.is_empty() {
        remaining.sort_by(by_promise);
        let features: SmallVec<[SampledFeature; 16]> =
            remaining.iter().map(|bound| bound.sampled).collect();
        search(&features, best);
    }
}

/// Searches one node's histograms a feature at a time, in buffers that it reuses.
pub struct HistogramSearch<'a, C: Criterion> {
    evaluator: &'a SplitEvaluator<'a, C>,
    /// Scratch for evaluating one side of a split from its stats.
    pub side: C::Side<'a>,
    bounds: Box<GainBounds>,
    cumulative: CumulativeHistogram,
    /// A run of open bins ends once it has this many rows.
    pub max_open_rows: u32,
}

impl<'a, C: Criterion> HistogramSearch<'a, C> {
    pub fn new(evaluator: &'a SplitEvaluator<'a, C>) -> Self {
        Self {
            evaluator,
            side: evaluator.side(&[]),
            bounds: GainBounds::new(evaluator.context.criterion.width()),
            cumulative: CumulativeHistogram::default(),
            max_open_rows: u32::MAX,
        }
    }

    /// Bounds a numeric feature, whichever side its missing values go to.
    pub fn bound_feature(
        &mut self,
        sampled: SampledFeature,
        histogram: &Histogram<C>,
    ) -> FeatureBound {
        let mut bound =
            FeatureBound { sampled, at_edges: f64::NEG_INFINITY, overall: f64::NEG_INFINITY };
        for &missing in histogram.missing_sides() {
            self.bounds.compute(self.evaluator, histogram, missing);
            bound.at_edges = bound.at_edges.max(self.bounds.max_at_edge);
            bound.overall = bound.overall.max(self.bounds.max_gain());
        }
        bound
    }

    /// Updates `best` with the best subset of a categorical feature's levels. `pooled_code` is the bin,
    /// if any, that holds levels too rare to have one each.
    pub fn search_categorical(
        &mut self,
        sampled: SampledFeature,
        bin_stats: &[f64],
        pooled_code: Option<u32>,
        best: &mut BestSplit,
    ) {
        category::search_histogram(
            self.evaluator,
            &mut self.side,
            sampled,
            bin_stats,
            pooled_code,
            best,
        );
    }

    /// Updates `best` with the splits at a numeric feature's edges, and calls `reopen` on each run of
    /// bins that could still hold a better one.
    pub fn search_numeric(
        &mut self,
        sampled: SampledFeature,
        histogram: &Histogram<C>,
        best: &mut BestSplit,
        mut reopen: impl FnMut(&OpenBins<C>, &mut BestSplit),
    ) {
        for &missing in histogram.missing_sides() {
            self.bounds.compute(self.evaluator, histogram, missing);
            if self.bounds.max_gain() <= best.gain_floor() {
                continue;
            }
            self.cumulative.fill(histogram.bin_stats, histogram.criterion.width(), missing);
            self.search_edges(sampled, histogram, missing, best);

            let mut first_unseen = self.bounds.bins.start;
            while let Some(bins) = self.next_open_bins(histogram, first_unseen, best.gain_floor()) {
                first_unseen = bins.end;
                reopen(&OpenBins { search: self, sampled, missing, bins }, best);
            }
        }
    }

    fn search_edges(
        &mut self,
        sampled: SampledFeature,
        histogram: &Histogram<C>,
        missing: Missing,
        best: &mut BestSplit,
    ) {
        let Self { evaluator, side, bounds, cumulative, .. } = self;
        // The edge with the greatest bound goes first, because its gain rules out most of the others.
        let most_promising =
            bounds.bins.clone().find(|&bin| bounds.after(bin) == bounds.max_at_edge);
        for bin in most_promising.into_iter().chain(bounds.bins.clone()) {
            // The edge after an empty bin parts the rows just as the edge before it does.
            if bounds.after(bin) > best.gain_floor() && histogram.rows_in(bin) > 0 {
                best.update(cumulative.candidate_after(evaluator, side, sampled, missing, bin));
            }
        }
    }

    /// The first run of consecutive bins, from the bin `from` on, inside which a split could win.
    fn next_open_bins(
        &self,
        histogram: &Histogram<C>,
        from: usize,
        gain_to_beat: f64,
    ) -> Option<Range<usize>> {
        if self.bounds.max_inside <= gain_to_beat {
            return None;
        }
        let limit = self.bounds.bins.end;
        let could_win = |bin: usize| self.bounds.inside(bin) > gain_to_beat;
        let start = (from..limit).find(|&bin| could_win(bin) && histogram.rows_in(bin) > 1)?;
        let (mut end, mut rows) = (start, 0);
        while end < limit && could_win(end) && rows < self.max_open_rows {
            rows += histogram.rows_in(end);
            end += 1;
        }
        Some(start..end)
    }
}

/// Consecutive bins of one feature whose bounds do not rule out a better split inside them.
pub struct OpenBins<'s, 'a, C: Criterion> {
    search: &'s HistogramSearch<'a, C>,
    pub sampled: SampledFeature,
    missing: Missing,
    pub bins: Range<usize>,
}

impl<C: Criterion> OpenBins<'_, '_, C> {
    /// The most that a split inside one of the bins can gain.
    pub fn bound_inside(&self, bin: usize) -> f64 {
        self.search.bounds.inside(bin)
    }

    /// Updates `best` with the best split among the rows of `bins`, which are some or all of the open
    /// ones. `sorted` gives the order of `rows` by the feature.
    pub fn sweep(
        &self,
        bins: Range<usize>,
        rows: &RowsRef<C::Sample>,
        sorted: &[Entry],
        best: &mut BestSplit,
    ) {
        let HistogramSearch { evaluator, cumulative, .. } = self.search;
        let segment = Segment {
            sampled: self.sampled,
            missing: self.missing,
            entries: sorted,
            outside: Some(OutsideStats {
                before: cumulative.before(bins.start),
                after: cumulative.after(bins.end - 1),
            }),
            first_position: 1,
        };
        sweep(evaluator, &mut evaluator.side(rows.samples), rows, &segment, best);
    }
}
