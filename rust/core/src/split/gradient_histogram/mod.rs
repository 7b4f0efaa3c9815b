//! The splitter of histogram boosting, which works as LightGBM's does (Ke et al., 2017).
//!
//! Boosting grows hundreds of small trees on the same binned features, and never looks inside a bin. So
//! the codes stay where they are, in a [`BinnedTable`], and a node is only a set of rows. The smaller
//! child's histograms are built from its rows, and the larger child's come by subtraction.
//!
//! - [`columns`]: each feature's codes. [`router`] splits a [`row_set`] by them.
//! - [`table`], [`bundles`], [`dense_bins`], [`sparse_bins`]: the same codes row by row.
//! - [`builder`]: the [`histograms`] of a list of rows, by way of [`packed_bins`] if they are many.
//! - [`levels`]: the histograms of features with more levels than a byte holds. A [`level_tally`] bounds
//!   their gain, and [`level_buckets`] spare the search most of its sorting.
//! - [`bounds`], [`edges`]: the most that each feature could gain.
//! - [`search`]: the best split among them.

mod bounds;
mod builder;
mod bundles;
mod columns;
mod dense_bins;
mod edges;
mod histograms;
mod level_buckets;
mod level_tally;
mod levels;
mod packed_bins;
mod router;
mod row_set;
mod search;
mod sparse_bins;
mod table;

use std::sync::{Mutex, PoisonError};

use smallvec::SmallVec;

use super::candidate::{SplitCandidate, SplitPosition};
use super::evaluator::SplitEvaluator;
use super::histogram::{LastBuild, Subtraction};
use super::node_context::NodeContext;
use super::{Siblings, TreeContext};
use crate::Result;
use crate::criterion::{Derivatives, GradientSums, Mergeable, Newton, Summary};
use crate::grow::{Description, Split, Splitter, grow, grow_with_lookahead};
use crate::kernel::Mask;
use crate::model::{Rule, Test, Tree};
use crate::runtime::Runtime;
use bounds::{LargerChild, NodeBounder};
use builder::HistogramBuilder;
pub use columns::BinnedColumn;
use histograms::GroupHistograms;
use levels::LevelHistogram;
pub use packed_bins::round_hessian;
use router::Router;
pub use row_set::RowSet;
pub use table::{BinnedTable, Shortcuts};

/// A row's data are prefetched this many rows before its turn.
const PREFETCH_DISTANCE: usize = 48;
/// A node needs this many times a leaf's least weight to be split: two, less room for rounding.
const MIN_SPLIT_WEIGHT: f64 = 1.99;

/// The stats of one bin: its rows, hessian and gradient, and padding that fills a vector.
type BinStats = [f64; 4];
const EMPTY_BIN: BinStats = [0.0; 4];
/// The index of the number of rows in [`BinStats`].
const ROWS: usize = 0;

/// What one pass over some rows gives.
struct BuiltHistograms {
    sums: GradientSums,
    groups: Vec<GroupHistograms>,
}

/// The rows that a round's trees start from.
pub struct RootRows {
    rows: NodeRows,
    /// Those in the bag, in increasing order.
    list: Vec<u32>,
}

impl RootRows {
    /// `bag` says which of the table's rows the trees are fitted on.
    pub fn new(bag: &Mask, n_rows: usize, runtime: &Runtime) -> Self {
        let mut left_out = bag.clone();
        left_out.invert(n_rows);
        let in_bag = RowSet::of_mask(bag.clone(), runtime);
        let list = in_bag.list(runtime).into_owned();
        Self { rows: NodeRows { in_bag, left_out: RowSet::of_mask(left_out, runtime) }, list }
    }
}

/// Sets of rows that share a leaf. Together they hold each of the table's rows once.
pub struct LeafSets(Vec<(Branches, RowSet)>);

/// The way from the root to a node: at each split, whether it goes right.
type Branches = SmallVec<[bool; 32]>;

impl LeafSets {
    /// Writes each row's leaf in the `tree` that was grown, which may since have been pruned.
    pub fn write_leaves(self, tree: &Tree, leaves: &mut [u32], runtime: &Runtime) {
        let step = |index: usize, &goes_right: &bool| {
            let node = &tree.nodes[index];
            if node.test.is_some() {
                node.children().start + usize::from(goes_right)
            } else {
                index
            }
        };
        let with_leaf =
            |(branches, rows): (Branches, _)| (branches.iter().fold(0, step) as u32, rows);
        let sets: Vec<_> = self.0.into_iter().map(with_leaf).collect();
        row_set::write_labels(&sets, leaves, runtime);
    }
}

#[derive(Clone, Copy)]
pub struct Growth {
    pub max_leaves: Option<usize>,
    /// Whether other threads may come to be free, and divide leaves ahead. The tree is the same either way.
    pub has_helpers: bool,
}

pub struct GradientHistogramSplitter<'a> {
    context: TreeContext<'a, Newton>,
    table: &'a BinnedTable,
    /// By row of the table.
    derivatives: &'a [Derivatives],
    leaf_sets: Mutex<Vec<(Branches, RowSet)>>,
}

pub struct GradientNode {
    rows: NodeRows,
    stats: NodeHistograms,
    node_context: NodeContext,
    branches: Branches,
}

#[derive(Clone)]
struct NodeRows {
    in_bag: RowSet,
    /// The rows that subsampling left out. They only follow the splits, to find their leaves.
    left_out: RowSet,
}

struct NodeHistograms {
    summary: Summary<GradientSums>,
    /// By group of the table. Empty if the node is not to be split.
    histograms: Vec<GroupHistograms>,
    /// Those of the features with pooled codes that the node could be split on, in order of feature.
    levels: Vec<LevelHistogram>,
    last_build: LastBuild,
}

impl NodeHistograms {
    fn is_searched(&self) -> bool {
        !(self.histograms.is_empty() && self.levels.is_empty())
    }
}

/// The histograms that a node is to get.
struct Wanted {
    /// By slot, or empty if none is.
    slots: Vec<bool>,
    pooled_features: Vec<u32>,
}

pub struct SplitOnCodes {
    candidate: SplitCandidate,
    /// The split's test as it applies to codes, which for a pooled feature are not its levels.
    test_on_codes: Test<Vec<u32>>,
}

impl GradientHistogramSplitter<'_> {
    /// Grows `empty`, a tree without nodes.
    pub fn grow(
        context: TreeContext<Newton>,
        table: &BinnedTable,
        root: &RootRows,
        derivatives: &[Derivatives],
        empty: &Tree,
        growth: Growth,
        seed: u64,
    ) -> Result<(Tree, LeafSets)> {
        let runtime = context.runtime;
        let splitter =
            GradientHistogramSplitter { context, table, derivatives, leaf_sets: Mutex::default() };
        let pooled_features = table.pooled_features.clone();
        let all = Wanted { slots: vec![true; table.slots.len()], pooled_features };
        let stats = splitter.build_from_rows(&root.list, 0, &all);
        let root = GradientNode {
            rows: root.rows.clone(),
            stats,
            node_context: NodeContext::root(seed),
            branches: Branches::new(),
        };
        let Growth { max_leaves, has_helpers } = growth;
        let tree = match max_leaves {
            Some(max_leaves) if has_helpers => {
                grow_with_lookahead(&splitter, root, empty, max_leaves, &table.gain_cutoff, runtime)
            }
            _ => grow(&splitter, root, empty, max_leaves, runtime),
        }?;
        Ok((
            tree,
            LeafSets(splitter.leaf_sets.into_inner().unwrap_or_else(PoisonError::into_inner)),
        ))
    }

    /// `None` if a stopping rule applies to the node, so that it needs no histograms.
    fn bounder(&self, summary: &Summary<GradientSums>, depth: u32) -> Option<NodeBounder<'_>> {
        let limits = &self.context.limits;
        let may_split = !summary.pure
            && limits.allows_split(summary.rows, depth)
            && summary.weight >= MIN_SPLIT_WEIGHT * limits.min_leaf_weight;
        may_split.then(|| NodeBounder::new(&self.context, self.table, summary))
    }

    /// Sums some rows, and meanwhile builds their histograms of pooled codes.
    fn start_building<'b>(
        &'b self,
        rows: &'b [u32],
        wanted: &'b Wanted,
    ) -> (HistogramBuilder<'b>, Vec<LevelHistogram>) {
        let Self { table, derivatives, context: TreeContext { runtime, .. }, .. } = self;
        let cells = levels::CELLS_PER_ROW * rows.len() * wanted.pooled_features.len();
        let of_feature = |&feature: &u32| {
            LevelHistogram::build(feature, table.pooled(feature), rows, derivatives, runtime)
        };
        runtime.join_brief(
            cells,
            || table.histogram_builder(rows, derivatives, &wanted.slots, runtime),
            || runtime.map_brief(cells, &wanted.pooled_features, of_feature),
        )
    }

    /// Sums a node's rows, and builds its histograms.
    fn build_from_rows(&self, rows: &[u32], depth: u32, wanted: &Wanted) -> NodeHistograms {
        let (builder, levels) = self.start_building(rows, wanted);
        let summary = self.context.criterion.summary(rows.len(), builder.sums);
        let bounder = self.bounder(&summary, depth);
        let histograms = match &bounder {
            Some(bounder) if !wanted.slots.is_empty() => bounder.build_and_bound(&builder),
            _ => Vec::new(),
        };
        let levels = worth_searching(levels, bounder.is_some());
        NodeHistograms { last_build: LastBuild::at(&summary), summary, histograms, levels }
    }

    /// The stats of a node's children, which have these rows and are at `depth`.
    fn child_stats(
        &self,
        parent: NodeHistograms,
        rows: Siblings<&RowSet>,
        depth: u32,
    ) -> Siblings<NodeHistograms> {
        let TreeContext { criterion, limits, runtime, .. } = &self.context;
        let NodeHistograms { mut histograms, mut levels, .. } = parent;
        if !limits.allows_split(rows.larger.len() as u32, depth) {
            // Both children are leaves, so only their sums are needed.
            histograms.clear();
            levels.clear();
        }
        let mut slots = Vec::with_capacity(self.table.slots.len());
        for group in &histograms {
            slots.extend(group.features.iter().map(|feature| feature.is_present()));
        }
        let pooled_features = levels.iter().map(|histogram| histogram.feature).collect();
        let wanted = Wanted { slots, pooled_features };
        let smaller_rows = rows.smaller.list(runtime);
        let (builder, smaller_levels) = self.start_building(&smaller_rows, &wanted);
        let smaller = criterion.summary(rows.smaller.len(), builder.sums);
        let larger = criterion.remainder(&parent.summary, &smaller);

        let summaries = Siblings { larger: &larger, smaller: &smaller };
        let subtraction =
            Subtraction::if_precise(&self.context, parent.last_build, &parent.summary, summaries);
        let must_rebuild = subtraction.is_none();
        let larger_child = subtraction
            .zip(self.bounder(&larger, depth))
            .map(|(subtraction, bounder)| LargerChild { subtraction, bounder });
        let smaller_bounder = self.bounder(&smaller, depth);
        let may_split =
            Siblings { larger: larger_child.is_some(), smaller: smaller_bounder.is_some() };
        if !may_split.larger {
            levels.clear();
        }
        let cells = levels::CELLS_PER_ROW * smaller_rows.len() * levels.len();
        let subtract = |(whole, part): (&mut LevelHistogram, _)| {
            whole.subtract(part, runtime);
        };
        let (histograms, _) = runtime.join_brief(
            cells,
            || bounds::for_children(histograms, &builder, larger_child, smaller_bounder),
            || runtime.map_brief(cells, levels.iter_mut().zip(&smaller_levels), subtract),
        );

        Siblings {
            larger: if must_rebuild {
                self.build_from_rows(&rows.larger.list(runtime), depth, &wanted)
            } else {
                NodeHistograms {
                    summary: larger,
                    histograms: histograms.larger,
                    levels: worth_searching(levels, may_split.larger),
                    last_build: parent.last_build,
                }
            },
            smaller: NodeHistograms {
                last_build: LastBuild::at(&smaller),
                summary: smaller,
                histograms: histograms.smaller,
                levels: worth_searching(smaller_levels, may_split.smaller),
            },
        }
    }

    /// The threshold of a split between bins: halfway to the next bin that has rows, in the units of the
    /// search. It is infinite if only missing values follow.
    fn threshold(&self, candidate: &SplitCandidate, histograms: &[GroupHistograms]) -> f64 {
        let SplitPosition::AfterBin(bin) = candidate.position else {
            unreachable!("no bin is reopened")
        };
        let bins = search::bins_of(histograms, self.table.slot_of(candidate.sampled.feature));
        let Some(next_bin) = search::view(&self.context.criterion, bins).next_filled_bin(bin)
        else {
            return f64::INFINITY;
        };
        let zero_bin = self.table.columns[candidate.sampled.feature as usize].zero_bin();
        f64::from(bin).midpoint(next_bin.into()) - zero_bin
    }
}

/// Drops the histograms that neither a node nor any below it can be split on.
fn worth_searching(mut levels: Vec<LevelHistogram>, may_split: bool) -> Vec<LevelHistogram> {
    levels.retain(|histogram| may_split && histogram.tally.n_groups() > 1);
    levels
}

impl Splitter for GradientHistogramSplitter<'_> {
    type Node = GradientNode;
    type Plan = SplitOnCodes;

    fn describe(&self, node: &GradientNode) -> Description {
        self.context.describe(&node.stats.summary)
    }

    fn value(&self, node: &GradientNode, out: &mut Vec<f64>) {
        node.node_context.value(&self.context, &node.stats.summary, out);
    }

    fn cells(&self, node: &GradientNode) -> usize {
        let n_features = self.table.slots.len() + node.stats.levels.len();
        usize::from(node.stats.is_searched()) * node.rows.in_bag.len() * n_features
    }

    fn max_gain(&self, node: &GradientNode) -> Option<f64> {
        let NodeHistograms { histograms, levels, .. } = &node.stats;
        if !levels.is_empty() || histograms.is_empty() {
            return None;
        }
        let mut greatest = 0.0;
        for feature in histograms.iter().flat_map(|group| &group.features) {
            if feature.is_present() && feature.max_gain.is_nan() {
                return None;
            }
            greatest = if feature.max_gain > greatest { feature.max_gain } else { greatest };
        }
        // A leaf that has no split should free its histograms at once.
        (greatest > 0.0).then_some(greatest)
    }

    fn finish_leaf(&self, node: &GradientNode) {
        let NodeRows { in_bag, left_out } = node.rows.clone();
        let sets = [in_bag, left_out].into_iter().filter(|rows| rows.len() > 0);
        let sets = sets.map(|rows| (Branches::from_slice(&node.branches), rows));
        self.leaf_sets.lock().unwrap_or_else(PoisonError::into_inner).extend(sets);
    }

    fn search(&self, node: &mut GradientNode) -> Option<Split<SplitOnCodes>> {
        if !node.stats.is_searched() {
            return None;
        }
        let NodeHistograms { summary, histograms, levels, .. } = &mut node.stats;
        let evaluator = SplitEvaluator::new(&self.context, summary, &node.node_context);
        let best = search::best_split(&evaluator, self.table, histograms, levels);
        let locate = |candidate: &_| Rule::Threshold(self.threshold(candidate, histograms));
        let split = evaluator.split(best, locate)?;

        let test_on_codes = split.test;
        let test = match &self.table.columns[test_on_codes.feature as usize] {
            BinnedColumn::Pooled(pooled) => {
                test_on_codes.clone().map_levels(|codes| pooled.levels(&codes))
            }
            _ => test_on_codes.clone(),
        };
        Some(Split {
            gain: split.gain,
            chance_share: split.chance_share,
            test,
            plan: SplitOnCodes { candidate: split.plan, test_on_codes },
        })
    }

    fn divide(
        &self,
        node: GradientNode,
        split: &Split<SplitOnCodes>,
        out: &mut Vec<GradientNode>,
    ) -> Result<()> {
        let SplitOnCodes { candidate, test_on_codes } = &split.plan;
        let larger_is_left = candidate.larger_is_left(node.stats.summary.rows);
        let column = &self.table.columns[test_on_codes.feature as usize];
        let router = Router::new(column, test_on_codes, larger_is_left);
        let in_bag = node.rows.in_bag.split(&router, self.context.runtime);
        let left_out = node.rows.left_out.split(&router, self.context.runtime);
        let stats = self.child_stats(node.stats, in_bag.as_ref(), node.node_context.depth + 1);
        let rows = Siblings {
            larger: NodeRows { in_bag: in_bag.larger, left_out: left_out.larger },
            smaller: NodeRows { in_bag: in_bag.smaller, left_out: left_out.smaller },
        };

        let [left_rows, right_rows] = rows.left_and_right(larger_is_left);
        let [left_stats, right_stats] = stats.left_and_right(larger_is_left);
        let summaries = [&left_stats.summary, &right_stats.summary];
        let [left_context, right_context] =
            node.node_context.children(&self.context, test_on_codes.feature, summaries);
        let child = |rows, stats, node_context, goes_right| {
            let mut branches = Branches::from_slice(&node.branches);
            branches.push(goes_right);
            GradientNode { rows, stats, node_context, branches }
        };
        out.push(child(left_rows, left_stats, left_context, false));
        out.push(child(right_rows, right_stats, right_context, true));
        Ok(())
    }
}
