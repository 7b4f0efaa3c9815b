//! The best split of a ranked node.

use super::Stretch;
use super::bin::blocks_per_bin;
use super::categories::{could_win, search_levels};
use super::counts::CountedRows;
use super::features::NodeFeatures;
use super::pairs::{self, PairSearch};
use super::scan::{Scan, ScannedNode, Threshold};
use super::table::RankTable;
use crate::criterion::{Criterion, ListedRows, RowTarget, RowTargets, Summary, TargetChannels};
use crate::grow::Split;
use crate::split::TreeContext;
use crate::split::candidate::{BestSplit, SampledFeature, SplitCandidate, SplitPosition};
use crate::split::evaluator::{SplitEvaluator, TIE_TOLERANCE};
use crate::split::node_context::NodeContext;

/// Counts are kept until their node has lost all but this share of its cost or its weight. Until then, what
/// rounding leaves in them is far below the tolerance for ties.
const MIN_SHARE_LEFT: f64 = 1.0 / 8.0;
/// In a node of so few rows, keeping the counts costs more than it saves.
const MAX_UNKEPT_ROWS: usize = 48;

/// A node that may be split.
pub struct SearchedNode<'a, S> {
    pub stretch: Stretch,
    pub rows: ListedRows<'a, S>,
    /// The rows of its sibling, if its parent was the last node to be searched.
    pub sibling_rows: Option<&'a [u32]>,
    pub summary: &'a Summary<()>,
    pub channels: &'a TargetChannels,
    /// Whether its rows were converted for an ancestor whose channel it shares.
    pub is_converted: bool,
    pub seed: u64,
}

pub enum RankedSplit {
    Threshold(Threshold),
    Levels(Box<Split<SplitCandidate>>),
}

/// What the counts that are kept were made with, and the least that a node must have to use them.
struct KeptCounts {
    channels: TargetChannels,
    min_cost: f64,
    min_weight: f64,
}

/// Searches the nodes of one table, in buffers that it reuses.
pub struct RankSearch<'a, C: Criterion> {
    features: NodeFeatures,
    kept: Option<Box<KeptCounts>>,
    pub targets: RowTargets,
    batches: BatchSearch<'a, C>,
}

/// Searches some features of a node.
struct BatchSearch<'a, C: Criterion> {
    context: &'a TreeContext<'a, C>,
    table: &'a RankTable,
    scan: Scan,
    pairs: PairSearch,
    /// The features that the last search found to have one value.
    constants: Vec<u32>,
    /// Whether any feature of the last search has several.
    any_feature_varies: bool,
    has_categories: bool,
    /// If it has, a batch's features by kind.
    numeric: Vec<SampledFeature>,
    categorical: Vec<SampledFeature>,
    /// What the search of levels needs: a node's samples, and a feature's bin stats.
    samples: Vec<C::Sample>,
    level_stats: Vec<f64>,
}

impl<'a, C: Criterion> RankSearch<'a, C> {
    pub fn new(
        context: &'a TreeContext<'a, C>,
        table: &'a RankTable,
        channels: &TargetChannels,
    ) -> Self {
        let is_categorical = |&feature: &u32| table.column(feature).is_categorical();
        let batches = BatchSearch {
            context,
            table,
            scan: Scan::new(table),
            pairs: PairSearch::new(),
            constants: Vec::new(),
            any_feature_varies: false,
            has_categories: table.features().iter().any(is_categorical),
            numeric: Vec::new(),
            categorical: Vec::new(),
            samples: Vec::new(),
            level_stats: Vec::new(),
        };
        Self {
            features: NodeFeatures::new(
                table,
                context.source.features.n_columns(),
                &context.limits,
            ),
            kept: None,
            targets: RowTargets::new(table.n_rows(), channels),
            batches,
        }
    }

    #[inline(always)]
    pub fn search(&mut self, node: &SearchedNode<C::Sample>) -> Option<RankedSplit> {
        let BatchSearch { context, table, .. } = self.batches;
        let (summary, rows) = (node.summary, node.rows.rows);
        let compares_pairs =
            pairs::suit(rows.len(), node.channels) && context.limits.min_leaf_rows == 1;
        if self.kept.is_some() && (compares_pairs || !self.take_over_counts(node)) {
            self.kept = None;
        }
        if self.kept.is_none() && !node.is_converted && !node.channels.have_converted_rows() {
            context.criterion.convert_rows(node.rows, node.channels, &mut self.targets);
        }
        let own_rows = CountedRows::new(table, rows, &self.targets, node.channels);
        let keeps_counts = rows.len() > MAX_UNKEPT_ROWS && self.features.searches_all();

        self.features.start(node.seed);
        loop {
            let features = self.features.next_batch(node.stretch)?;
            if features.is_empty() {
                continue;
            }
            if keeps_counts && self.kept.is_none() {
                self.batches.scan.keep(context.runtime.level, features, own_rows);
                self.kept = Some(Box::new(KeptCounts {
                    channels: node.channels.clone(),
                    min_cost: summary.cost * MIN_SHARE_LEFT,
                    min_weight: summary.weight * MIN_SHARE_LEFT,
                }));
            }
            let channels = self.kept.as_ref().map_or(node.channels, |kept| &kept.channels);
            let scanned = ScannedNode {
                rows: CountedRows { channels, ..own_rows },
                is_counted: self.kept.is_some(),
                weight: summary.weight,
                cost: summary.cost,
                tolerance: summary.cost * TIE_TOLERANCE,
                limits: &context.limits,
            };
            let split = self.batches.search(node, &scanned, features, compares_pairs);
            for feature in self.batches.constants.drain(..) {
                self.features.note_constant(feature, node.stretch);
            }
            if self.batches.any_feature_varies {
                return split;
            }
        }
    }

    /// The weight and the one channel's sum of some rows that have been converted.
    pub fn sums_of(&self, rows: &[u32]) -> RowTarget {
        let targets = ListedRows { rows, samples: &self.targets.by_row };
        targets.iter().fold(RowTarget::default(), |sums, row| RowTarget {
            weight: sums.weight + row.weight,
            target: sums.target + row.target,
        })
    }

    /// Turns the kept counts into the node's, if they are its parent's and will serve.
    #[inline(never)]
    fn take_over_counts(&mut self, node: &SearchedNode<C::Sample>) -> bool {
        let (Some(kept), Some(rows)) = (&mut self.kept, node.sibling_rows) else { return false };
        let are_precise =
            node.summary.cost >= kept.min_cost && node.summary.weight >= kept.min_weight;
        if !are_precise || blocks_per_bin(node.channels) != blocks_per_bin(&kept.channels) {
            return false;
        }
        let BatchSearch { context, table, .. } = self.batches;
        if !node.is_converted {
            let rows = ListedRows { rows, ..node.rows };
            context.criterion.convert_rows(rows, &kept.channels, &mut self.targets);
        }
        kept.channels.subtract(rows, &self.targets);
        let sibling = CountedRows::new(table, rows, &self.targets, &kept.channels);
        self.batches.scan.subtract(context.runtime.level, sibling);
        true
    }
}

impl<C: Criterion> BatchSearch<'_, C> {
    #[inline(always)]
    fn search(
        &mut self,
        node: &SearchedNode<C::Sample>,
        scanned: &ScannedNode,
        features: &[SampledFeature],
        compares_pairs: bool,
    ) -> Option<RankedSplit> {
        let level = self.context.runtime.level;
        let threshold;
        let mut has_levels = false;
        if !compares_pairs {
            threshold = self.scan.run::<C>(level, scanned, features, &mut self.constants);
            self.any_feature_varies = self.scan.any_numeric_varies;
            has_levels = !self.scan.levels.features.is_empty();
        } else {
            let mut numeric = features;
            if self.has_categories {
                self.sort_by_kind(features, node.summary.rows);
                numeric = &self.numeric;
            }
            threshold = self.pairs.run::<C>(level, scanned, numeric, &mut self.constants);
            self.any_feature_varies = self.pairs.any_feature_varies;
            if self.has_categories {
                has_levels = self.list_levels(scanned, threshold);
            }
        }
        if has_levels {
            return self.search_levels(node, scanned, threshold);
        }
        self.if_enough(scanned, threshold)
    }

    #[inline(always)]
    fn if_enough(&self, node: &ScannedNode, threshold: Option<Threshold>) -> Option<RankedSplit> {
        let gains_enough = |found: &Threshold| node.limits.allows_gain(found.gain, node.tolerance);
        threshold.filter(gains_enough).map(RankedSplit::Threshold)
    }

    /// Leaves out the features whose levels must all be pooled in a node of so many rows.
    #[inline(never)]
    fn sort_by_kind(&mut self, features: &[SampledFeature], n_rows: u32) {
        self.numeric.clear();
        self.categorical.clear();
        for &sampled in features {
            let column = self.table.column(sampled.feature);
            if !column.is_categorical() {
                self.numeric.push(sampled);
                continue;
            }
            let limits = self.context.limits.levels[sampled.feature as usize];
            if n_rows > limits.min_rows || limits.pool_stride > 1 || column.has_missing() {
                self.categorical.push(sampled);
            }
        }
    }

    /// Scans the categorical features that could beat `threshold`, and returns whether any can be split.
    #[inline(never)]
    fn list_levels(&mut self, node: &ScannedNode, threshold: Option<Threshold>) -> bool {
        if let Some(found) = threshold.filter(|found| found.gain + node.tolerance >= node.cost) {
            // Only an earlier feature can still win, by a tie.
            self.categorical.retain(|sampled| sampled.order < found.sampled.order);
        }
        if self.categorical.is_empty() {
            return false;
        }
        self.scan.run::<C>(
            self.context.runtime.level,
            node,
            &self.categorical,
            &mut self.constants,
        );
        !self.scan.levels.features.is_empty()
    }

    /// The better of `threshold` and the best set of the levels that the scan has listed.
    #[inline(never)]
    fn search_levels(
        &mut self,
        node: &SearchedNode<C::Sample>,
        scanned: &ScannedNode,
        threshold: Option<Threshold>,
    ) -> Option<RankedSplit> {
        let mut best = BestSplit::new(scanned.tolerance);
        best.candidate = threshold.map(SplitCandidate::from);
        let levels = &mut self.scan.levels;
        if levels.features.iter().any(|counted| could_win(counted.sampled, counted.max_gain, &best))
        {
            self.samples.clear();
            self.samples.extend(node.rows.iter());
            let summary = self.context.criterion.summarise(&self.samples);
            let evaluator =
                SplitEvaluator::new(self.context, &summary, &NodeContext::root(node.seed));
            search_levels(&evaluator, scanned, levels, &mut self.level_stats, &mut best);
            self.any_feature_varies |= best.any_feature_varies;
            if let Some(SplitCandidate { position: SplitPosition::Levels { .. }, .. }) =
                best.candidate
            {
                let split = evaluator.split(best, |_| unreachable!("a set of levels has its rule"));
                return split.map(|split| RankedSplit::Levels(split.into()));
            }
        }
        self.if_enough(scanned, threshold)
    }
}
