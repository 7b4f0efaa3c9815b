//! A node's histograms, each with a bound on its gain.
//!
//! A histogram is bounded by the task that builds or subtracts it, while it is still in cache. Where nodes
//! sample their features, only those in the sample are bounded, by the search.

use fearless_simd::{dispatch, prelude::*};

use super::builder::HistogramBuilder;
use super::edges::EdgeScan;
use super::histograms::{FeatureHistogram, GroupHistograms};
use super::level_tally::{LevelTally, leaf_gain};
use super::table::{BinnedTable, Slot};
use super::{BinStats, ROWS};
use crate::criterion::{GradientSums, Newton, Summary};
use crate::split::candidate::Missing;
use crate::split::histogram::{BOUND_MARGIN, Subtraction};
use crate::split::{Siblings, TreeContext};

/// Bounds the features of one node.
pub struct NodeBounder<'a> {
    pub context: &'a TreeContext<'a, Newton>,
    pub table: &'a BinnedTable,
    pub edges: EdgeScan,
    /// Added to every bound, to cover rounding.
    pub margin: f64,
    rows: f64,
    samples_features: bool,
}

impl<'a> NodeBounder<'a> {
    pub fn new(
        context: &'a TreeContext<'a, Newton>,
        table: &'a BinnedTable,
        node: &Summary<GradientSums>,
    ) -> Self {
        Self {
            context,
            table,
            edges: EdgeScan::new(context, node),
            margin: BOUND_MARGIN * node.cost,
            rows: node.rows.into(),
            samples_features: context.limits.max_features < table.columns.len(),
        }
    }

    /// The most that groups of levels gain when all are kept apart.
    pub fn gain_between(&self, tally: &LevelTally) -> f64 {
        tally.max_leaf_gains() - self.edges.node_gain + self.margin
    }

    /// By group, the histograms of the node whose rows `builder` has.
    pub fn build_and_bound(&self, builder: &HistogramBuilder) -> Vec<GroupHistograms> {
        let runtime = self.context.runtime;
        runtime.map_brief(builder.cells(), &self.table.groups, |group| {
            let mut histograms = builder.build_group(group, runtime);
            let slots = &self.table.slots[group.slots.clone()];
            dispatch!(runtime.level, simd => for (index, slot) in slots.iter().enumerate() {
                self.bound_unless_sampling(simd, slot, &mut histograms, index);
            });
            histograms
        })
    }

    #[inline(always)]
    fn bound_unless_sampling<S: Simd>(
        &self,
        simd: S,
        slot: &Slot,
        group: &mut GroupHistograms,
        index: usize,
    ) {
        if self.samples_features {
            group.features[index].max_gain = f64::NAN;
        } else {
            self.bound(simd, slot, group, index);
        }
    }

    /// Sets the bound of a group's feature, or makes the feature absent if no split on it is allowed.
    #[inline(always)]
    pub fn bound<S: Simd>(&self, simd: S, slot: &Slot, group: &mut GroupHistograms, index: usize) {
        let histogram = &mut group.features[index];
        let Some((&missing_stats, bins)) = group.bins[histogram.bins()].split_last() else {
            return;
        };
        let mut filled = histogram.filled();
        while !filled.is_empty() && bins[filled.start][ROWS] == 0.0 {
            filled.start += 1;
        }
        while !filled.is_empty() && bins[filled.end - 1][ROWS] == 0.0 {
            filled.end -= 1;
        }
        histogram.set_filled(filled.clone());
        let bins = &bins[filled];
        if bins.first().is_none_or(|bin| bin[ROWS] == self.rows) {
            *histogram = FeatureHistogram::ABSENT;
            return;
        }

        let mut leaf_gains = f64::NEG_INFINITY;
        if self.context.source.is_categorical(slot.feature) {
            leaf_gains = leaf_gains_apart(bins) + leaf_gains_apart(&[missing_stats]);
        } else if self.context.limits.random_splits {
            // Trying the one edge costs less than a bound would.
            leaf_gains = f64::INFINITY;
        } else {
            for &missing in Missing::sides(missing_stats[ROWS] > 0.0) {
                let at_edges = self.edges.max_leaf_gains(simd, bins, missing_stats, missing);
                leaf_gains = if at_edges > leaf_gains { at_edges } else { leaf_gains };
            }
        }
        histogram.max_gain = leaf_gains - self.edges.node_gain + self.margin;
        // No split leaves enough on both sides, here or below. But sampling goes on until it meets a feature
        // that varies, so where features are sampled only a constant one may be dropped.
        if leaf_gains == f64::NEG_INFINITY && !self.samples_features {
            *histogram = FeatureHistogram::ABSENT;
        }
    }
}

/// The leaf gains if every bin had a leaf of its own and there were no `l2`. No two sets of bins have more.
#[inline(always)]
fn leaf_gains_apart(bins: &[BinStats]) -> f64 {
    bins.iter().map(leaf_gain).sum()
}

/// A larger child that is to get its histograms by subtraction.
pub struct LargerChild<'a> {
    pub subtraction: Subtraction<'a, Newton>,
    pub bounder: NodeBounder<'a>,
}

/// Builds the smaller child's histograms with `builder`, and turns the parent's into the larger child's.
/// A child that is `None` gets none.
pub fn for_children(
    mut parent: Vec<GroupHistograms>,
    builder: &HistogramBuilder,
    larger: Option<LargerChild>,
    smaller: Option<NodeBounder>,
) -> Siblings<Vec<GroupHistograms>> {
    let either_child = smaller.as_ref().or(larger.as_ref().map(|larger| &larger.bounder));
    let (table, runtime) = match either_child {
        Some(child) if !parent.is_empty() => (child.table, child.context.runtime),
        _ => return Siblings { larger: Vec::new(), smaller: Vec::new() },
    };
    let tasks = table.groups.iter().zip(&mut parent);
    let of_smaller = runtime.map_brief(builder.cells(), tasks, |(group, parent)| {
        let slots = &table.slots[group.slots.clone()];
        if let (None, Some(LargerChild { bounder, .. })) = (&smaller, &larger)
            && let Some(row_stats) = builder.stats_of_few_rows(group)
        {
            dispatch!(runtime.level, simd => for (index, slot) in slots.iter().enumerate() {
                if parent.features[index].is_present() {
                    builder.subtract_rows(simd, slot.feature, &row_stats, parent.bins_of_mut(index));
                    bounder.bound_unless_sampling(simd, slot, parent, index);
                }
            });
            return None;
        }
        let mut built = builder.build_group(group, runtime);
        dispatch!(runtime.level, simd => for (index, slot) in slots.iter().enumerate() {
            if !parent.features[index].is_present() {
                // Dense features are built whether they are wanted or not.
                built.features[index] = FeatureHistogram::ABSENT;
                continue;
            }
            built.features[index].set_filled(parent.features[index].filled());
            if let Some(LargerChild { subtraction, bounder }) = &larger {
                let filled = parent.features[index].filled();
                let bins = parent.bins_of_mut(index);
                if let Some((missing_stats, smaller_bins)) = built.bins_of(index).split_last() {
                    subtraction.apply(&mut bins[smaller_bins.len()], missing_stats);
                    let smaller_bins = smaller_bins[filled.clone()].as_flattened();
                    subtraction.apply(bins[filled].as_flattened_mut(), smaller_bins);
                } else {
                    // All of the smaller child's rows have the default code.
                    let default_code = slot.default_code.expect("only sparse features are absent");
                    subtraction.apply(&mut bins[default_code], &builder.total_stats());
                }
                bounder.bound_unless_sampling(simd, slot, parent, index);
            }
            if let Some(bounder) = &smaller {
                bounder.bound_unless_sampling(simd, slot, &mut built, index);
            }
        });
        smaller.is_some().then(|| {
            built.shrink();
            built
        })
    });
    Siblings {
        larger: if larger.is_some() { parent } else { Vec::new() },
        smaller: of_smaller.into_iter().flatten().collect(),
    }
}
