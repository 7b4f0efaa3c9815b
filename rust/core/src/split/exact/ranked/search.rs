//! The best split of a ranked node.

use std::ops::Range;

use super::counts::{blocks_per_bin, group_sums, n_blocks};
use super::pairs::{self, PairSearch};
use super::reader::CountedLevels;
use super::scan::{Scan, ScannedNode};
use super::table::{RankTable, RankedColumn};
use crate::criterion::{Criterion, Summary, TargetChannels};
use crate::kernel::Entry;
use crate::split::TreeContext;
use crate::split::candidate::{BestSplit, Missing, SampledFeature};
use crate::split::category;
use crate::split::evaluator::SplitEvaluator;
use crate::split::sampling::search_sampled_features;

/// Counts are kept until their node has lost all but this share of its cost or its weight. Until then, what
/// rounding leaves in them is far below the tolerance for ties.
const MIN_SHARE_LEFT: f64 = 1.0 / 8.0;
/// In a node of so few rows, keeping the counts costs more than it saves.
const MAX_UNKEPT_ROWS: usize = 24;

/// The rows of a node: a stretch of the subtree's list.
pub struct NodeRows<'a, S> {
    pub first: usize,
    pub rows: &'a [u32],
    /// By row of the table.
    pub samples: &'a [S],
}

impl<S: Copy> NodeRows<'_, S> {
    #[inline(always)]
    pub fn samples(&self) -> impl Iterator<Item = S> {
        self.rows.iter().map(|&row| self.samples[row as usize])
    }

    #[inline(always)]
    pub fn summarise<C: Criterion<Sample = S>>(
        &self,
        criterion: &C,
        buffer: &mut Vec<S>,
    ) -> Summary<C::NodeStats> {
        if let [row] = *self.rows {
            // Half of a full regression tree's nodes. With the length known, no loop is left.
            return criterion.summarise(&[self.samples[row as usize]]);
        }
        buffer.clear();
        buffer.extend(self.samples());
        criterion.summarise(buffer)
    }
}

/// The node whose counts are kept.
struct CountedNode {
    rows: Range<usize>,
    min_cost: f64,
    min_weight: f64,
}

/// Searches the nodes of one table, in buffers that it reuses.
pub struct RankSearch {
    scan: Scan,
    pairs: PairSearch,
    channels: TargetChannels,
    counted: Option<CountedNode>,
    /// Whether every node searches all of its features.
    searches_all: bool,
    /// Whether every column is one that [`PairSearch`] takes.
    is_all_plain: bool,
    /// If not, a batch of features that it takes, and the others.
    plain_features: Vec<SampledFeature>,
    other_features: Vec<SampledFeature>,
    /// A categorical feature's levels, in the form that the criterion reads.
    level_stats: Vec<f64>,
}

fn is_plain(column: RankedColumn) -> bool {
    !column.is_categorical && !column.has_missing()
}

impl RankSearch {
    pub fn new<C>(context: &TreeContext<C>, table: &RankTable) -> Self {
        let limits = &context.limits;
        Self {
            scan: Scan::new(table),
            pairs: PairSearch::default(),
            channels: TargetChannels::default(),
            counted: None,
            searches_all: limits.max_features >= context.source.features.n_columns()
                && limits.interactions.is_empty(),
            is_all_plain: table.features().iter().all(|&feature| is_plain(table.column(feature))),
            plain_features: Vec::new(),
            other_features: Vec::new(),
            level_stats: Vec::new(),
        }
    }

    /// Searches a node in which only the `live` features may vary.
    #[inline(always)]
    pub fn search<C: Criterion>(
        &mut self,
        evaluator: &SplitEvaluator<C>,
        table: &RankTable,
        node_rows: NodeRows<C::Sample>,
        live: &[u32],
    ) -> BestSplit {
        let TreeContext { criterion, limits, runtime, .. } = evaluator.context;
        let summary = evaluator.node;
        let NodeRows { first, rows, .. } = node_rows;
        let stretch = first..first + rows.len();
        if self.counted.as_ref().is_none_or(|counted| counted.rows != stretch) {
            criterion.choose_channels(summary, &mut self.channels);
            criterion.convert_rows(node_rows.samples(), &mut self.channels);
            self.counted = None;
            if self.searches_all && rows.len() > MAX_UNKEPT_ROWS {
                self.scan.keep(runtime.level, table, live, rows, &self.channels);
                self.counted = Some(CountedNode {
                    rows: stretch,
                    min_cost: summary.cost * MIN_SHARE_LEFT,
                    min_weight: summary.weight * MIN_SHARE_LEFT,
                });
            }
        }
        let compares_pairs = rows.len() <= pairs::MAX_ROWS
            && self.channels.totals.len() == 1
            && limits.min_leaf_rows == 1;

        self.scan.constants.clear();
        search_sampled_features(evaluator, live, |features, best| {
            let mut features = features;
            let node = ScannedNode {
                table,
                rows,
                channels: &self.channels,
                is_counted: self.counted.is_some(),
                weight: summary.weight,
                cost: summary.cost,
                tolerance: evaluator.tolerance(),
                limits,
            };
            if compares_pairs {
                let mut plain = std::mem::take(&mut features);
                if !self.is_all_plain {
                    self.plain_features.clear();
                    self.other_features.clear();
                    for &sampled in plain {
                        let is_plain = is_plain(table.column(sampled.feature));
                        if is_plain { &mut self.plain_features } else { &mut self.other_features }
                            .push(sampled);
                    }
                    (plain, features) = (&self.plain_features, &self.other_features);
                }
                if let Some(found) = self.pairs.run(runtime.level, &node, plain) {
                    best.any_feature_varies = true;
                    best.update(found.into());
                    if evaluator.is_settled(best) {
                        // Only an earlier feature can still win, by a tie.
                        let order = best.candidate.as_ref().map_or(0, |best| best.sampled.order);
                        features =
                            &features[..features.partition_point(|sampled| sampled.order < order)];
                    }
                }
                if features.is_empty() {
                    return;
                }
            }
            if let Some(found) = self.scan.run(runtime.level, &node, features) {
                best.update(found.into());
            }
            best.any_feature_varies |= self.scan.any_numeric_varies;
            if !self.scan.levels.features.is_empty() {
                self.search_categorical(evaluator, table, best);
            }
        })
    }

    /// Leaves the counts of the node that was just divided to its larger child, if they are kept and will serve.
    #[inline(always)]
    pub fn pass_counts_on<C: Criterion>(
        &mut self,
        context: &TreeContext<C>,
        table: &RankTable,
        smaller: NodeRows<C::Sample>,
        larger: &Summary<C::NodeStats>,
    ) {
        let Some(counted) = &mut self.counted else { return };
        let n_channels = context.criterion.n_channels(larger);
        let are_precise = larger.cost >= counted.min_cost && larger.weight >= counted.min_weight;
        if are_precise
            && larger.rows as usize > pairs::MAX_ROWS
            && n_blocks(n_channels) == blocks_per_bin(&self.channels)
        {
            context.criterion.convert_rows(smaller.samples(), &mut self.channels);
            self.channels.subtract_rows();
            self.scan.subtract(context.runtime.level, table, smaller.rows, &self.channels);
            let first = if smaller.first == counted.rows.start {
                smaller.first + smaller.rows.len()
            } else {
                counted.rows.start
            };
            counted.rows = first..first + larger.rows as usize;
        }
    }

    /// The features that the last search found to have one value.
    #[inline]
    pub fn constants(&self) -> &[u32] {
        &self.scan.constants
    }

    /// Searches the categorical features that could win, the most promising first.
    #[inline(never)]
    fn search_categorical<C: Criterion>(
        &mut self,
        evaluator: &SplitEvaluator<C>,
        table: &RankTable,
        best: &mut BestSplit,
    ) {
        let Self { scan, channels, level_stats, .. } = self;
        let criterion = &evaluator.context.criterion;
        let could_win = |sampled: SampledFeature, bound: f64, best: &BestSplit| {
            bound > best.gain_to_beat(sampled, Missing::Right, 0)
        };
        // From here on, `max_gain` is net of chance.
        scan.levels.features.retain_mut(|CountedLevels { sampled, n_groups, max_gain, .. }| {
            if could_win(*sampled, *max_gain, best) {
                *max_gain = category::bound_net_gain(evaluator, *sampled, *n_groups, *max_gain);
            }
            could_win(*sampled, *max_gain, best)
        });
        scan.levels.features.sort_by(|a, b| b.max_gain.total_cmp(&a.max_gain));

        let blocks = blocks_per_bin(channels);
        let mut side = None;
        for counted in &scan.levels.features {
            if !could_win(counted.sampled, counted.max_gain, best) {
                continue;
            }
            let bins =
                &scan.levels.bins[counted.levels.start * blocks..counted.levels.end * blocks];
            level_stats.clear();
            level_stats.resize(counted.levels.len() * criterion.width(), 0.0);
            for (bin, stats) in
                bins.chunks_exact(blocks).zip(level_stats.chunks_exact_mut(criterion.width()))
            {
                criterion.write_stats(evaluator.node, channels, group_sums(bin, channels), stats);
            }
            let column = table.column(counted.sampled.feature);
            let codes = scan.levels.ranks[counted.levels.clone()].iter().map(|&rank| {
                if rank == column.missing_rank {
                    Entry::MISSING
                } else {
                    table.value(column, rank) as u32
                }
            });
            let side = side.get_or_insert_with(|| evaluator.side(&[]));
            category::search_levels(evaluator, side, counted.sampled, codes, level_stats, best);
        }
    }
}
