//! The exact best split of one node, from what has been fetched of it so far.
//!
//! This is the shared [histogram search](crate::split::histogram), except that reopening a bin takes a round
//! trip. So a search either ends or lists what it needs, and is simply run again once that has arrived.
//!
//! A bin with too many rows to send comes back as a histogram of finer bins, which is searched in the same
//! way. A *place* is a bin at any level of this refinement.

use std::collections::BTreeMap;

use crate::binning::Bins;
use crate::criterion::Criterion;
use crate::distributed::protocol::{FINER_BINS, Place};
use crate::grow::Split;
use crate::kernel::Entry;
use crate::model::{Rule, threshold_between};
use crate::split::candidate::{BestSplit, Missing, SampledFeature, SplitCandidate};
use crate::split::evaluator::SplitEvaluator;
use crate::split::histogram::{
    FeatureBound, Histogram, HistogramSearch, Variation, search_promising_features,
};
use crate::split::sampling::search_sampled_features;
use crate::split::sweep::RowsRef;

/// What the shards have said of a node.
pub struct Fetched<S> {
    /// By feature; empty for one that has not been fetched.
    pub histograms: Vec<Vec<f64>>,
    pub contents: BTreeMap<Place, Contents<S>>,
}

/// What is inside a place.
pub enum Contents<S> {
    FinerHistogram(FinerBins),
    /// The rows themselves, and their order by value.
    Rows {
        values: Vec<f64>,
        samples: Vec<S>,
        sorted: Vec<Entry>,
    },
}

/// A place, cut into [`FINER_BINS`] bins.
pub struct FinerBins {
    pub bin_stats: Vec<f64>,
    /// By bin, its least and greatest value.
    pub extremes: Vec<[f64; 2]>,
}

/// What must be fetched before a search can end.
#[derive(Default)]
pub struct Needs {
    /// The features whose histograms are needed, in increasing order.
    pub histograms: Vec<u32>,
    /// The places whose contents are needed, each with its number of rows.
    pub places: BTreeMap<Place, u32>,
}

/// The node's best split, or `None` if it is to be a leaf, or else what is needed to tell.
pub fn search<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    bins: &[Option<Bins>],
    fetched: &Fetched<C::Sample>,
) -> Result<Option<Split<SplitCandidate>>, Needs> {
    let mut search = FetchedSearch {
        evaluator,
        bins,
        fetched,
        histogram_search: HistogramSearch::new(evaluator),
        needs: Needs::default(),
        unfetched: Vec::new(),
    };
    let features: Vec<u32> = (0..bins.len() as u32).collect();
    let best = search_sampled_features(evaluator, &features, |features, best| {
        search.search_features(features, best)
    });

    for unfetched in &search.unfetched {
        if unfetched.bound > best.gain_floor() {
            search.needs.places.insert(unfetched.place, unfetched.rows);
        }
    }
    // The best split so far is likely to stay the best, so what its threshold needs is asked for in the same
    // trip. A threshold that is not known yet is never returned.
    let split = evaluator
        .split(best, |candidate| Rule::Threshold(search.threshold(candidate).unwrap_or(f64::NAN)));
    let mut needs = search.needs;
    needs.histograms.sort_unstable();
    if needs.histograms.is_empty() && needs.places.is_empty() { Ok(split) } else { Err(needs) }
}

struct FetchedSearch<'a, C: Criterion> {
    evaluator: &'a SplitEvaluator<'a, C>,
    bins: &'a [Option<Bins>],
    fetched: &'a Fetched<C::Sample>,
    histogram_search: HistogramSearch<'a, C>,
    needs: Needs,
    unfetched: Vec<UnfetchedPlace>,
}

/// A place that could have held the best split when it was met. A later split may still rule it out.
struct UnfetchedPlace {
    place: Place,
    rows: u32,
    /// The most that a split inside it could gain.
    bound: f64,
}

/// Where the row of some rank lies in a histogram.
struct Position {
    bin: usize,
    rank_in_bin: u32,
    rows_in_bin: u32,
}

impl<'a, C: Criterion> FetchedSearch<'a, C> {
    fn search_features(&mut self, features: &[SampledFeature], best: &mut BestSplit) {
        let histograms = &self.fetched.histograms;
        let source = self.evaluator.context.source;
        let indices = features.iter().map(|sampled| sampled.feature);
        self.needs
            .histograms
            .extend(indices.filter(|&feature| histograms[feature as usize].is_empty()));
        if !self.needs.histograms.is_empty() {
            // Stops the sampling of more features until these have arrived.
            best.any_feature_varies = true;
            return;
        }

        let bounds: Vec<_> =
            features.iter().filter_map(|&sampled| self.bound_feature(sampled, best)).collect();
        search_promising_features(bounds.iter().copied(), best, |features, best| {
            for &sampled in features {
                let feature = sampled.feature;
                if source.is_categorical(feature) {
                    self.histogram_search.search_categorical(
                        sampled,
                        &histograms[feature as usize],
                        None,
                        best,
                    );
                } else {
                    let place_of = |bin| Place::of_bin(feature, bin as u8);
                    self.search_histogram(sampled, &self.histogram(feature), &place_of, best);
                }
            }
        });
    }

    /// `None` if the feature is constant in the node. Notes in `best` whether a numeric one varies.
    fn bound_feature(
        &mut self,
        sampled: SampledFeature,
        best: &mut BestSplit,
    ) -> Option<FeatureBound> {
        let feature = sampled.feature;
        if self.evaluator.context.source.is_categorical(feature) {
            return Some(FeatureBound::unbounded(sampled));
        }
        let histogram = self.histogram(feature);
        let node_rows = self.evaluator.node.rows;
        match histogram.variation(node_rows) {
            Variation::Constant => return None,
            Variation::Varies => best.any_feature_varies = true,
            Variation::Unknown => {
                let least = self.value_at_rank(feature, 0);
                let greatest = self.value_at_rank(feature, node_rows - 1);
                // Until the values arrive it is taken to vary, which stops the sampling of more features.
                best.any_feature_varies |= least.is_none() || least != greatest;
            }
        }
        Some(self.histogram_search.bound_feature(sampled, &histogram))
    }

    fn bins_of(&self, feature: u32) -> &'a Bins {
        self.bins[feature as usize].as_ref().expect("numeric features have bins")
    }

    fn histogram(&self, feature: u32) -> Histogram<'a, C> {
        Histogram {
            criterion: &self.evaluator.context.criterion,
            bin_stats: &self.fetched.histograms[feature as usize],
            mixed: self.bins_of(feature).mixed(),
        }
    }

    /// Updates `best` with the splits at a histogram's edges, and those inside its bins as far as their
    /// contents have been fetched. `place_of` gives the place of each bin.
    fn search_histogram(
        &mut self,
        sampled: SampledFeature,
        histogram: &Histogram<C>,
        place_of: &dyn Fn(usize) -> Place,
        best: &mut BestSplit,
    ) {
        let mut refined = BTreeMap::new();
        self.histogram_search.search_numeric(sampled, histogram, best, |open, best| {
            for bin in open.bins.clone() {
                let bound = open.bound_inside(bin);
                let rows = histogram.rows_in(bin);
                if bound <= best.gain_floor() || rows < 2 {
                    continue;
                }
                let place = place_of(bin);
                match self.fetched.contents.get(&place) {
                    None => self.unfetched.push(UnfetchedPlace { place, rows, bound }),
                    Some(Contents::FinerHistogram(finer)) => {
                        refined.insert(bin, finer);
                    }
                    Some(Contents::Rows { samples, sorted, .. }) => {
                        // Thresholds are found by rank, so the rows need no ids.
                        let ids = vec![0; samples.len()];
                        open.sweep(bin..bin + 1, &RowsRef { ids: &ids, samples }, sorted, best);
                    }
                }
            }
        });

        for (bin, finer) in refined {
            // The finer bins follow one that holds all lower rows, so they are numbered from one.
            let bin_stats = self.zoom_in(histogram.bin_stats, bin, &finer.bin_stats);
            let extremes_of = |finer_bin: usize| finer.extremes[finer_bin - 1];
            let mixed = std::array::from_fn(|finer_bin| {
                (1..=FINER_BINS).contains(&finer_bin)
                    && matches!(extremes_of(finer_bin), [least, greatest] if least < greatest)
            });
            let zoomed =
                Histogram { criterion: histogram.criterion, bin_stats: &bin_stats, mixed: &mixed };
            // Each level cuts a range of 64-bit keys 253 ways, so this recursion is at most nine deep.
            self.search_histogram(
                sampled,
                &zoomed,
                &|finer_bin| place_of(bin).between(extremes_of(finer_bin)),
                best,
            );
        }
    }

    /// A histogram of the whole node in which `bin` is replaced by its finer bins. All that is below it makes
    /// one bin, and all that is above it another.
    fn zoom_in(&self, coarse: &[f64], bin: usize, finer: &[f64]) -> Vec<f64> {
        let width = self.evaluator.context.criterion.width();
        let merge = |bins: &[f64]| -> Vec<f64> {
            (0..width)
                .map(|channel| bins.chunks_exact(width).map(|stats| stats[channel]).sum())
                .collect()
        };
        let (bins, missing) = coarse.split_at(coarse.len() - width);
        let below = merge(&bins[..bin * width]);
        let above = merge(&bins[(bin + 1) * width..]);
        [&below, finer, &above, missing].concat()
    }

    /// A candidate's threshold, or `None` if the values on either side of it are yet to be fetched.
    fn threshold(&mut self, candidate: &SplitCandidate) -> Option<f64> {
        let feature = candidate.sampled.feature;
        let missing_rows = self.histogram(feature).missing_rows();
        let missing_on_left = if candidate.missing == Missing::Left { missing_rows } else { 0 };
        let present_on_left = candidate.left_rows - missing_on_left;
        if present_on_left + missing_rows == self.evaluator.node.rows {
            return Some(f64::INFINITY);
        }
        // Both are looked up before either may fail, so that both are asked for in one trip.
        let low = self.value_at_rank(feature, present_on_left - 1);
        let high = self.value_at_rank(feature, present_on_left);
        Some(threshold_between(low?, high?))
    }

    /// The value that has `rank` of the node's values before it in sorted order. If that is not known
    /// yet, the place that holds it is added to the needs.
    fn value_at_rank(&mut self, feature: u32, rank: u32) -> Option<f64> {
        let mut position = self.locate(&self.fetched.histograms[feature as usize], rank);
        if let Some(value) = self.bins_of(feature).single_value(position.bin as u8) {
            return Some(value);
        }
        let mut place = Place::of_bin(feature, position.bin as u8);
        while let Some(contents) = self.fetched.contents.get(&place) {
            match contents {
                Contents::Rows { values, sorted, .. } => {
                    return Some(values[sorted[position.rank_in_bin as usize].row()]);
                }
                Contents::FinerHistogram(finer) => {
                    position = self.locate(&finer.bin_stats, position.rank_in_bin);
                    let [least, greatest] = finer.extremes[position.bin];
                    if position.rank_in_bin == 0 || least == greatest {
                        return Some(least);
                    }
                    if position.rank_in_bin == position.rows_in_bin - 1 {
                        return Some(greatest);
                    }
                    place = place.between([least, greatest]);
                }
            }
        }
        self.needs.places.insert(place, position.rows_in_bin);
        None
    }

    fn locate(&self, bin_stats: &[f64], rank: u32) -> Position {
        let criterion = &self.evaluator.context.criterion;
        let mut rank_in_bin = rank;
        for (bin, stats) in bin_stats.chunks_exact(criterion.width()).enumerate() {
            let rows_in_bin = criterion.rows_in(stats) as u32;
            if rank_in_bin < rows_in_bin {
                return Position { bin, rank_in_bin, rows_in_bin };
            }
            rank_in_bin -= rows_in_bin;
        }
        unreachable!("a histogram counts every row")
    }
}
