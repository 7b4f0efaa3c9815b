//! A node's histograms, each with a bound on its gain, and the search among them.
//!
//! A histogram is bounded by the task that builds or subtracts it, while it is still in cache. That is the
//! first step of the shared [histogram search](crate::split::histogram), which does the rest.

use fearless_simd::dispatch;

use super::builder::HistogramBuilder;
use super::table::{BinnedTable, Slot};
use super::{BinStats, EMPTY_BIN, ROWS};
use crate::criterion::{GradientSums, Newton, Summary};
use crate::split::candidate::{BestSplit, SampledFeature};
use crate::split::evaluator::SplitEvaluator;
use crate::split::histogram::{
    BOUND_MARGIN, FeatureBound, Histogram, HistogramSearch, Subtraction, search_promising_features,
    search_random_edge,
};
use crate::split::sampling::search_sampled_features;
use crate::split::{Siblings, TreeContext};

/// One feature in one node.
#[derive(Default)]
pub struct FeatureHistogram {
    /// By code. Empty if neither the node nor any below it can be split on the feature.
    bin_stats: Vec<BinStats>,
    /// The most that a split on the feature could gain.
    max_gain: f64,
}

impl FeatureHistogram {
    pub fn is_splittable(&self) -> bool {
        !self.bin_stats.is_empty()
    }

    pub fn view<'h>(&'h self, criterion: &'h Newton) -> Histogram<'h, Newton> {
        // A bin counts as one value here, so none is mixed.
        Histogram { criterion, bin_stats: self.bin_stats.as_flattened(), mixed: &[false; 256] }
    }
}

/// Bounds the features of one node.
pub struct NodeBounder<'a> {
    pub context: &'a TreeContext<'a, Newton>,
    pub table: &'a BinnedTable,
    pub summary: &'a Summary<GradientSums>,
}

impl NodeBounder<'_> {
    /// By slot, the histograms of the node whose rows `builder` has.
    pub fn build_and_bound(&self, builder: &HistogramBuilder) -> Vec<FeatureHistogram> {
        let runtime = self.context.runtime;
        let by_group = runtime.map(builder.cells(), &self.table.groups, |group| {
            let slots = &self.table.slots[group.slots.clone()];
            let built = builder.build_group(group, runtime);
            let mut scratch = Vec::new();
            let mut histograms = Vec::with_capacity(slots.len());
            dispatch!(runtime.level, _ => for (slot, bin_stats) in slots.iter().zip(built) {
                histograms.push(self.bound(slot, bin_stats, &mut scratch));
            });
            histograms
        });
        concatenate(by_group)
    }

    /// Attaches its bound to a histogram, or drops the histogram if no split on it is allowed.
    #[inline(always)]
    fn bound(
        &self,
        slot: &Slot,
        bin_stats: Vec<BinStats>,
        scratch: &mut Vec<BinStats>,
    ) -> FeatureHistogram {
        let TreeContext { criterion, limits, source, .. } = self.context;
        let (missing, bins) = match bin_stats.split_last() {
            Some(parts) if !source.is_categorical(slot.feature) && !limits.random_splits => parts,
            _ => return FeatureHistogram { bin_stats, max_gain: f64::INFINITY },
        };

        // What lies left of the first bin: nothing if missing values go right, and them if they go left.
        let left_starts = [EMPTY_BIN, *missing];
        let n_sides = if missing[ROWS] > 0.0 { 2 } else { 1 };
        let min_rows = f64::from(limits.min_leaf_rows);
        let mut max_gain = f64::NEG_INFINITY;
        for &left in &left_starts[..n_sides] {
            let gain = if let Ok(two_bins) = <&[_; 2]>::try_from(bins) {
                // For a binary feature the loops unroll. Starting them would cost more than running them.
                criterion.max_gain_at_edges(
                    self.summary,
                    left,
                    two_bins,
                    min_rows,
                    &mut [EMPTY_BIN; 2],
                )
            } else {
                scratch.resize(scratch.len().max(bins.len()), EMPTY_BIN);
                criterion.max_gain_at_edges(
                    self.summary,
                    left,
                    bins,
                    min_rows,
                    &mut scratch[..bins.len()],
                )
            };
            max_gain = max_gain.max(gain);
        }

        if max_gain == f64::NEG_INFINITY {
            // No split leaves enough rows on both sides, here or below. But sampling goes on until it
            // meets a feature that varies, so where features are sampled only a constant one may be dropped.
            let samples_features = limits.max_features < self.table.columns.len();
            let node_rows = f64::from(self.summary.rows);
            if !samples_features || bin_stats.iter().any(|bin| bin[ROWS] == node_rows) {
                return FeatureHistogram::default();
            }
        }
        FeatureHistogram { bin_stats, max_gain: max_gain + BOUND_MARGIN * self.summary.cost }
    }
}

fn concatenate(by_group: Vec<Vec<FeatureHistogram>>) -> Vec<FeatureHistogram> {
    let mut all = Vec::with_capacity(by_group.iter().map(Vec::len).sum());
    for mut group in by_group {
        all.append(&mut group);
    }
    all
}

/// A larger child that is to get its histograms by subtraction.
pub struct LargerChild<'a> {
    pub subtraction: Subtraction<'a, Newton>,
    pub bounder: NodeBounder<'a>,
}

/// Builds the smaller child's histograms with `builder`, and turns the parent's into the larger child's.
/// A child that is `None` gets none.
pub fn for_children(
    mut parent: Vec<FeatureHistogram>,
    builder: &HistogramBuilder,
    larger: Option<LargerChild>,
    smaller: Option<NodeBounder>,
) -> Siblings<Vec<FeatureHistogram>> {
    let either_child = smaller.as_ref().or(larger.as_ref().map(|larger| &larger.bounder));
    let (table, runtime) = match either_child {
        Some(child) if !parent.is_empty() => (child.table, child.context.runtime),
        _ => return Siblings { larger: Vec::new(), smaller: Vec::new() },
    };

    let mut remaining = &mut parent[..];
    let tasks = table.groups.iter().map(|group| {
        (group, remaining.split_off_mut(..group.slots.len()).expect("the groups cover the slots"))
    });
    let smaller_by_group = runtime.map(builder.cells(), tasks, |(group, parent)| {
        let slots = &table.slots[group.slots.clone()];
        let built = builder.build_group(group, runtime);
        dispatch!(runtime.level, _ => {
            subtract_and_bound(slots, parent, built, builder, larger.as_ref(), smaller.as_ref())
        })
    });
    Siblings {
        larger: if larger.is_some() { parent } else { Vec::new() },
        smaller: concatenate(smaller_by_group),
    }
}

/// [`for_children`] on one group of slots, for which the smaller child's stats have been `built`. Changes
/// `parent` in place, and returns the smaller child's histograms.
#[inline(always)]
fn subtract_and_bound(
    slots: &[Slot],
    parent: &mut [FeatureHistogram],
    built: Vec<Vec<BinStats>>,
    builder: &HistogramBuilder,
    larger: Option<&LargerChild>,
    smaller: Option<&NodeBounder>,
) -> Vec<FeatureHistogram> {
    let mut scratch = Vec::new();
    let mut smaller_histograms = Vec::with_capacity(slots.len());
    for ((slot, histogram), mut smaller_stats) in slots.iter().zip(parent).zip(built) {
        if !histogram.is_splittable() {
            // Dense features are built whether they are wanted or not.
            smaller_stats = Vec::new();
        } else if let Some(LargerChild { subtraction, bounder }) = larger {
            let mut bin_stats = std::mem::take(&mut histogram.bin_stats);
            if smaller_stats.is_empty() {
                // All of the smaller child's rows have the default code.
                let default_code =
                    slot.default_code.expect("only sparse histograms are left empty");
                subtraction.apply(&mut bin_stats[default_code], &builder.total_stats());
            } else {
                subtraction.apply(bin_stats.as_flattened_mut(), smaller_stats.as_flattened());
            }
            *histogram = bounder.bound(slot, bin_stats, &mut scratch);
        }
        if let Some(bounder) = smaller {
            smaller_histograms.push(bounder.bound(slot, smaller_stats, &mut scratch));
        }
    }
    smaller_histograms
}

/// The features that a node may yet be split on, which are those that it samples from.
pub struct SplittableFeatures<'a> {
    table: &'a BinnedTable,
    /// In increasing order.
    features: Vec<u32>,
    /// In the same order.
    histograms: Vec<&'a FeatureHistogram>,
}

impl<'a> SplittableFeatures<'a> {
    pub fn new(table: &'a BinnedTable, by_slot: &'a [FeatureHistogram]) -> Self {
        let slots =
            table.slots_in_feature_order.iter().filter(|&&slot| by_slot[slot].is_splittable());
        let (features, histograms) =
            slots.map(|&slot| (table.slots[slot].feature, &by_slot[slot])).unzip();
        Self { table, features, histograms }
    }

    pub fn histogram(&self, sampled: SampledFeature) -> &'a FeatureHistogram {
        self.histograms[sampled.slot as usize]
    }

    pub fn search(&self, evaluator: &SplitEvaluator<Newton>) -> BestSplit {
        let TreeContext { criterion, source, .. } = evaluator.context;
        let bound_of = |&sampled: &SampledFeature| {
            if source.is_categorical(sampled.feature) {
                return FeatureBound::unbounded(sampled);
            }
            let max_gain = self.histogram(sampled).max_gain;
            FeatureBound { sampled, at_edges: max_gain, overall: max_gain }
        };
        let mut search = HistogramSearch::new(evaluator);
        search_sampled_features(evaluator, &self.features, |features, best| {
            best.any_feature_varies |=
                features.iter().any(|sampled| !source.is_categorical(sampled.feature));
            search_promising_features(features.iter().map(bound_of), best, |features, best| {
                for &sampled in features {
                    let histogram = self.histogram(sampled);
                    let view = histogram.view(criterion);
                    if source.is_categorical(sampled.feature) {
                        let pooled_code =
                            self.table.columns[sampled.feature as usize].pooled_code();
                        search.search_categorical(sampled, view.bin_stats, pooled_code, best);
                    } else if evaluator.context.limits.random_splits {
                        search_random_edge(evaluator, sampled, &view, best);
                    } else if histogram.max_gain > best.gain_floor() {
                        search.search_numeric(sampled, &view, best, |_, _| {
                            unreachable!("no bin is mixed")
                        });
                    }
                }
            });
        })
    }
}
