//! The splitter of histogram boosting, which works as LightGBM's does (Ke et al., 2017).
//!
//! Boosting grows hundreds of small trees on the same binned features, and never looks inside a bin. So
//! the codes stay where they are, in a [`BinnedTable`], and a node is only a list of rows. The smaller
//! child's histograms are built from its rows, and the larger child's come by subtraction.
//!
//! - [`columns`]: each feature's codes, by which rows are routed.
//! - [`table`], [`dense_bins`], [`sparse_bins`]: the same codes row by row, for building histograms.
//! - [`builder`]: the histograms of a list of rows.
//! - [`feature_histogram`]: a node's histograms with their bounds, and the search among them.

mod builder;
mod columns;
mod dense_bins;
mod feature_histogram;
mod sparse_bins;
mod table;

use super::candidate::{SplitCandidate, SplitPosition};
use super::evaluator::SplitEvaluator;
use super::histogram::{LastBuild, Subtraction};
use super::node_context::NodeContext;
use super::{Siblings, TreeContext};
use crate::Result;
use crate::criterion::{Derivatives, GradientSums, Mergeable, Newton, Summary};
use crate::grow::{Description, Split, Splitter, grow};
use crate::kernel::partition;
use crate::model::{Rule, Test, Tree};
pub use columns::BinnedColumn;
pub use dense_bins::round_hessian;
use feature_histogram::{FeatureHistogram, LargerChild, NodeBounder};
pub use table::BinnedTable;

/// A row's data are prefetched this many rows before its turn.
const PREFETCH_DISTANCE: usize = 32;
const PARTITION_BLOCK_ROWS: usize = 1 << 14;

/// The stats of one bin: its rows, hessian and gradient, and padding that fills a vector.
type BinStats = [f64; 4];
const EMPTY_BIN: BinStats = [0.0; 4];
/// The index of the number of rows in [`BinStats`].
const ROWS: usize = 0;

/// What one pass over some rows gives.
struct BuiltHistograms {
    sums: GradientSums,
    /// For each of some features, the stats of each of its codes.
    histograms: Vec<Vec<BinStats>>,
}

pub struct GradientHistogramSplitter<'a> {
    context: TreeContext<'a, Newton>,
    table: &'a BinnedTable,
    /// For each row of the table, its id in the training set. These increase.
    ids: &'a [u32],
    /// By row of the table.
    derivatives: &'a [Derivatives],
}

pub struct GradientNode<'a> {
    rows: RowBuffers<'a>,
    stats: NodeHistograms,
    node_context: NodeContext,
}

struct RowBuffers<'a> {
    /// The node's rows in the table, in increasing order.
    current: &'a mut [u32],
    /// As long as `current`, for a partition to move the rows to.
    spare: &'a mut [u32],
}

struct NodeHistograms {
    summary: Summary<GradientSums>,
    /// By slot of the table. Empty if the node is not to be split.
    histograms: Vec<FeatureHistogram>,
    last_build: LastBuild,
}

pub struct SplitOnCodes {
    candidate: SplitCandidate,
    /// The split's test as it applies to codes, which for a pooled feature are not its levels.
    test_on_codes: Test<Vec<u32>>,
}

impl GradientHistogramSplitter<'_> {
    /// Grows `empty`, a tree without nodes, on all of the table's rows. Hessians must have been through
    /// [`round_hessian`].
    pub fn grow(
        context: TreeContext<Newton>,
        table: &BinnedTable,
        ids: &[u32],
        derivatives: &[Derivatives],
        empty: &Tree,
        max_leaves: Option<usize>,
        seed: u64,
    ) -> Result<Tree> {
        let runtime = context.runtime;
        let splitter = GradientHistogramSplitter { context, table, ids, derivatives };
        let mut rows = Vec::from_iter(0..derivatives.len() as u32);
        let stats = splitter.build_from_rows(&rows, 0, &vec![true; table.slots.len()]);
        let mut spare = vec![0; rows.len()];
        let rows = RowBuffers { current: &mut rows, spare: &mut spare };
        let root = GradientNode { rows, stats, node_context: NodeContext::root(seed) };
        grow(&splitter, root, empty, max_leaves, runtime)
    }

    /// `None` if a stopping rule applies to the node, so that it needs no histograms.
    fn bounder<'n>(
        &'n self,
        summary: &'n Summary<GradientSums>,
        depth: u32,
    ) -> Option<NodeBounder<'n>> {
        let may_split = !summary.pure && self.context.limits.allows_split(summary.rows, depth);
        may_split.then_some(NodeBounder { context: &self.context, table: self.table, summary })
    }

    /// Sums a node's rows, and builds its histograms of the slots that are `wanted`.
    fn build_from_rows(&self, rows: &[u32], depth: u32, wanted: &[bool]) -> NodeHistograms {
        let TreeContext { criterion, runtime, .. } = &self.context;
        let builder = self.table.histogram_builder(rows, self.derivatives, wanted, runtime);
        let summary = criterion.summary(rows.len(), builder.sums);
        let histograms = match self.bounder(&summary, depth) {
            Some(bounder) if !wanted.is_empty() => bounder.build_and_bound(&builder),
            _ => Vec::new(),
        };
        NodeHistograms { last_build: LastBuild::at(&summary), summary, histograms }
    }

    /// The stats of a node's children, which have these rows and are at `depth`.
    fn child_stats(
        &self,
        parent: NodeHistograms,
        rows: Siblings<&[u32]>,
        depth: u32,
    ) -> Siblings<NodeHistograms> {
        let TreeContext { criterion, limits, runtime, .. } = &self.context;
        let mut histograms = parent.histograms;
        if !limits.allows_split(rows.larger.len() as u32, depth) {
            // Both children are leaves, so only their sums are needed.
            histograms.clear();
        }
        let wanted: Vec<bool> = histograms.iter().map(FeatureHistogram::is_splittable).collect();
        let builder =
            self.table.histogram_builder(rows.smaller, self.derivatives, &wanted, runtime);
        let smaller = criterion.summary(rows.smaller.len(), builder.sums);
        let larger = criterion.remainder(&parent.summary, &smaller);

        let summaries = Siblings { larger: &larger, smaller: &smaller };
        let subtraction =
            Subtraction::if_precise(&self.context, parent.last_build, &parent.summary, summaries);
        let must_rebuild = subtraction.is_none();
        let larger_child = subtraction
            .zip(self.bounder(&larger, depth))
            .map(|(subtraction, bounder)| LargerChild { subtraction, bounder });
        let histograms = feature_histogram::for_children(
            histograms,
            &builder,
            larger_child,
            self.bounder(&smaller, depth),
        );

        Siblings {
            larger: if must_rebuild {
                self.build_from_rows(rows.larger, depth, &wanted)
            } else {
                NodeHistograms {
                    summary: larger,
                    histograms: histograms.larger,
                    last_build: parent.last_build,
                }
            },
            smaller: NodeHistograms {
                last_build: LastBuild::at(&smaller),
                summary: smaller,
                histograms: histograms.smaller,
            },
        }
    }

    /// A stable partition of a node's rows between its children, of which the larger has `larger_rows`.
    fn partition<'r>(
        &self,
        rows: RowBuffers<'r>,
        test_on_codes: &Test<Vec<u32>>,
        larger_is_left: bool,
        larger_rows: usize,
    ) -> Siblings<RowBuffers<'r>> {
        let runtime = self.context.runtime;
        let RowBuffers { mut current, mut spare } = rows;
        let n_rows = current.len();
        let column = &self.table.columns[test_on_codes.feature as usize];
        let to_smaller = column.codes_to_smaller_child(test_on_codes, larger_is_left);

        // Each block is partitioned in place, with the larger child's rows first.
        let larger_by_block =
            runtime.map(n_rows, current.chunks_mut(PARTITION_BLOCK_ROWS), |block| {
                let in_larger = column.rows_in_larger_child(block, &to_smaller, runtime.level);
                let n_larger = in_larger.count();
                partition(runtime.level, block, &in_larger, block.len() - n_larger);
                n_larger
            });
        // The parts of several blocks are then joined in the spare buffer, and the buffers change roles.
        if larger_by_block.len() > 1 {
            let (mut larger_out, mut smaller_out) = spare.split_at_mut(larger_rows);
            let copies = current.chunks(PARTITION_BLOCK_ROWS).zip(larger_by_block).map(
                |(block, n_larger)| {
                    let (larger, smaller) = block.split_at(n_larger);
                    [
                        (larger, larger_out.split_off_mut(..larger.len())),
                        (smaller, smaller_out.split_off_mut(..smaller.len())),
                    ]
                },
            );
            runtime.map(n_rows, copies, |copies| {
                for (from, to) in copies {
                    to.expect("the search counted the rows").copy_from_slice(from);
                }
            });
            std::mem::swap(&mut current, &mut spare);
        }

        let (larger, smaller) = current.split_at_mut(larger_rows);
        let (larger_spare, smaller_spare) = spare.split_at_mut(larger_rows);
        Siblings {
            larger: RowBuffers { current: larger, spare: larger_spare },
            smaller: RowBuffers { current: smaller, spare: smaller_spare },
        }
    }

    /// The threshold of a split between bins: halfway to the next bin that has rows, in the units of the
    /// search. It is infinite if only missing values follow.
    fn threshold(&self, candidate: &SplitCandidate, histogram: &FeatureHistogram) -> f64 {
        let SplitPosition::AfterBin(bin) = candidate.position else {
            unreachable!("no bin is reopened")
        };
        let Some(next_bin) = histogram.view(&self.context.criterion).next_filled_bin(bin) else {
            return f64::INFINITY;
        };
        let zero_bin = self.table.columns[candidate.sampled.feature as usize].zero_bin();
        f64::from(bin).midpoint(next_bin.into()) - zero_bin
    }
}

impl<'a> Splitter for GradientHistogramSplitter<'a> {
    type Node = GradientNode<'a>;
    type Plan = SplitOnCodes;

    fn describe(&self, node: &GradientNode) -> Description {
        self.context.describe(&node.stats.summary)
    }

    fn value(&self, node: &GradientNode, out: &mut Vec<f64>) {
        node.node_context.value(&self.context, &node.stats.summary, out);
    }

    fn cells(&self, node: &GradientNode) -> usize {
        node.rows.current.len() * node.stats.histograms.len()
    }

    fn finish_leaf(&self, node: &GradientNode) {
        let Some(leaves) = self.context.leaves else { return };
        let rows = &*node.rows.current;
        let rows_are_ids = self.ids.last().is_some_and(|&last| last as usize + 1 == self.ids.len());
        if rows_are_ids {
            leaves.add(rows.to_vec());
        } else {
            leaves.add(rows.iter().map(|&row| self.ids[row as usize]).collect());
        }
    }

    fn search(&self, node: &mut GradientNode) -> Option<Split<SplitOnCodes>> {
        let NodeHistograms { summary, histograms, .. } = &node.stats;
        if histograms.is_empty() {
            return None;
        }
        let evaluator = SplitEvaluator::new(&self.context, summary, &node.node_context);
        let splittable = feature_histogram::SplittableFeatures::new(self.table, histograms);
        let best = splittable.search(&evaluator);
        let split = evaluator.split(best, |candidate| {
            Rule::Threshold(self.threshold(candidate, splittable.histogram(candidate.sampled)))
        })?;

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
        node: GradientNode<'a>,
        split: &Split<SplitOnCodes>,
        out: &mut Vec<GradientNode<'a>>,
    ) -> Result<()> {
        let SplitOnCodes { candidate, test_on_codes } = &split.plan;
        let larger_is_left = candidate.larger_is_left(node.stats.summary.rows);
        let larger_rows = candidate.child_rows(node.stats.summary.rows).larger;
        let rows = self.partition(node.rows, test_on_codes, larger_is_left, larger_rows);
        let stats = self.child_stats(
            node.stats,
            rows.as_ref().map(|rows| &*rows.current),
            node.node_context.depth + 1,
        );

        let [left_rows, right_rows] = rows.left_and_right(larger_is_left);
        let [left_stats, right_stats] = stats.left_and_right(larger_is_left);
        let summaries = [&left_stats.summary, &right_stats.summary];
        let [left_context, right_context] =
            node.node_context.children(&self.context, test_on_codes.feature, summaries);
        out.push(GradientNode { rows: left_rows, stats: left_stats, node_context: left_context });
        out.push(GradientNode {
            rows: right_rows,
            stats: right_stats,
            node_context: right_context,
        });
        Ok(())
    }
}
