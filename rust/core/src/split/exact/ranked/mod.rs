//! Subtrees that are searched by counting, and that never sort or move a column.
//!
//! Real columns mostly have few distinct values, and a small node has fewer still. So a subtree's values are
//! replaced by ranks once ([`ranking`], [`table`]), or a forest's once for all its trees ([`shared`]). A node is
//! then a stretch of one list of rows. Its [`search`] adds the rows up by rank ([`counts`], [`scan`]) and tries
//! a threshold between each two ranks that occur ([`reader`]). That costs a few instructions a row, and the
//! arithmetic of a split only once for each distinct value. The smallest nodes compare [`pairs`] of rows.

mod counts;
mod pairs;
mod ranking;
mod reader;
mod scan;
mod search;
mod shared;
mod table;

use std::cell::RefCell;
use std::hint::select_unpredictable;
use std::ops::Range;

use super::{ensure_table_unchanged, may_split};
use crate::Result;
use crate::criterion::{Criterion, Summary};
use crate::grow::{Description, Slot, Split, Splitter};
use crate::model::{Rule, threshold_between};
use crate::split::candidate::{SplitCandidate, SplitPosition};
use crate::split::evaluator::SplitEvaluator;
use crate::split::node_context::NodeContext;
use crate::split::{Siblings, TreeContext};
pub use ranking::{ColumnRanks, MAX_RANKS};
use search::{NodeRows, RankSearch};
pub use shared::rank_whole_table;
pub use table::RankTable;

/// The rows that a subtree is grown on.
pub struct RankedRows<'a, S> {
    pub table: &'a RankTable,
    /// Rows of the table, in increasing order.
    pub rows: Vec<u32>,
    /// By row of the table.
    pub samples: &'a [S],
    /// By row of the table; `None` if a row's id is its index.
    pub ids: Option<&'a [u32]>,
}

/// Grows one subtree, depth first and on one thread.
pub struct RankedSplitter<'a, C: Criterion> {
    context: &'a TreeContext<'a, C>,
    table: &'a RankTable,
    ids: Option<&'a [u32]>,
    samples: &'a [C::Sample],
    buffers: RefCell<Buffers<C::Sample>>,
}

struct Buffers<S> {
    /// The table's rows. Each node has a stretch of them, in increasing order.
    rows: Vec<u32>,
    /// The rows of a node that is being divided, each doubled, plus one if it goes left.
    marked_rows: Vec<u32>,
    /// The samples of a node that is being summarised.
    samples: Vec<S>,
    /// A stack of lists of features, which nodes refer to.
    live_features: Vec<u32>,
    /// By feature; all false between uses.
    is_constant: Vec<bool>,
    /// By rank, the side of a categorical split.
    goes_left: Vec<bool>,
    search: RankSearch,
}

pub struct RankedNode<C: Criterion> {
    summary: Summary<C::NodeStats>,
    node_context: NodeContext,
    first_row: usize,
    /// Its part of [`Buffers::live_features`]: the features not known to be constant, in increasing order.
    /// Empty if the node will not be split.
    live: Range<usize>,
}

impl<C: Criterion> RankedNode<C> {
    #[inline(always)]
    fn rows(&self) -> Range<usize> {
        self.first_row..self.first_row + self.summary.rows as usize
    }
}

impl<'a, C: Criterion> RankedSplitter<'a, C> {
    /// Fills `slot` with the subtree of a node that may be split.
    #[inline(never)]
    pub fn grow(
        context: &'a TreeContext<'a, C>,
        RankedRows { table, rows, samples, ids }: RankedRows<'a, C::Sample>,
        summary: Summary<C::NodeStats>,
        node_context: NodeContext,
        slot: Slot,
    ) -> Result<()> {
        let root =
            RankedNode { summary, node_context, first_row: 0, live: 0..table.features().len() };
        let buffers = Buffers {
            marked_rows: vec![0; rows.len()],
            rows,
            samples: Vec::new(),
            search: RankSearch::new(context, table),
            live_features: table.features().to_vec(),
            is_constant: vec![false; context.source.features.n_columns()],
            goes_left: Vec::new(),
        };
        let splitter = Self { context, table, ids, samples, buffers: buffers.into() };
        slot.grow(&splitter, root.into(), context.runtime)
    }

    #[inline(always)]
    fn rows_of<'b>(
        &'b self,
        all_rows: &'b [u32],
        stretch: Range<usize>,
    ) -> NodeRows<'b, C::Sample> {
        NodeRows { first: stretch.start, rows: &all_rows[stretch], samples: self.samples }
    }
}

impl<S: Copy> Buffers<S> {
    /// The list `live` without the features that the last search found to be constant.
    #[inline]
    fn drop_constants(&mut self, live: Range<usize>) -> Range<usize> {
        for &feature in self.search.constants() {
            self.is_constant[feature as usize] = true;
        }
        // Growth is depth first, so no node refers to a list above this one any more.
        self.live_features.resize(live.end + live.len(), 0);
        let (old, new) = self.live_features[live.start..].split_at_mut(live.len());
        let mut n_kept = 0;
        for &feature in &*old {
            new[n_kept] = feature;
            n_kept += usize::from(!std::mem::take(&mut self.is_constant[feature as usize]));
        }
        live.end..live.end + n_kept
    }

    /// A stable partition of a stretch of the rows, without branches.
    #[inline(always)]
    fn partition(
        &mut self,
        stretch: Range<usize>,
        n_left: usize,
        goes_left: impl Fn(u32, &[bool]) -> bool,
    ) -> Result<()> {
        let rows = &mut self.rows[stretch];
        let marked_rows = &mut self.marked_rows[..rows.len()];
        let by_rank = &self.goes_left[..];
        // In two passes, so that no store has to wait for a rank to learn its address.
        for (marked, &row) in marked_rows.iter_mut().zip(&*rows) {
            *marked = 2 * row + u32::from(goes_left(row, by_rank));
        }
        ensure_table_unchanged(
            marked_rows.iter().map(|marked| marked % 2).sum::<u32>() as usize == n_left,
        )?;
        let (mut next_left, mut next_right) = (0, n_left);
        for &marked in &*marked_rows {
            let is_left = marked as usize % 2;
            rows[select_unpredictable(is_left == 1, next_left, next_right)] = marked / 2;
            next_left += is_left;
            next_right += 1 - is_left;
        }
        Ok(())
    }
}

impl<C: Criterion> Splitter for RankedSplitter<'_, C> {
    /// Nodes are large, and the grower moves them about.
    type Node = Box<RankedNode<C>>;
    type Plan = SplitCandidate;

    /// It takes over its parent's counts.
    const LARGEST_CHILD_FIRST: bool = true;

    #[inline(always)]
    fn describe(&self, node: &Self::Node) -> Description {
        self.context.describe(&node.summary)
    }

    #[inline(always)]
    fn value(&self, node: &Self::Node, out: &mut Vec<f64>) {
        node.node_context.value(self.context, &node.summary, out);
    }

    #[inline(always)]
    fn cells(&self, node: &Self::Node) -> usize {
        node.live.len() * node.summary.rows as usize
    }

    #[inline(always)]
    fn finish_leaf(&self, node: &Self::Node) {
        if let Some(leaves) = self.context.leaves {
            let rows = &self.buffers.borrow().rows[node.rows()];
            leaves.add(
                rows.iter().map(|&row| self.ids.map_or(row, |ids| ids[row as usize])).collect(),
            );
        }
    }

    #[inline(always)]
    fn search(&self, node: &mut Self::Node) -> Option<Split<SplitCandidate>> {
        let buffers = &mut *self.buffers.borrow_mut();
        let evaluator = SplitEvaluator::new(self.context, &node.summary, &node.node_context);
        let best = buffers.search.search(
            &evaluator,
            self.table,
            self.rows_of(&buffers.rows, node.rows()),
            &buffers.live_features[node.live.clone()],
        );
        if !buffers.search.constants().is_empty() && node.summary.rows > 2 {
            node.live = buffers.drop_constants(node.live.clone());
        }
        evaluator.split(best, |candidate| {
            let SplitPosition::BetweenRanks(low, high) = candidate.position else {
                unreachable!("a ranked node leaves a threshold between ranks")
            };
            let column = self.table.column(candidate.sampled.feature);
            let value_of = |rank| self.table.value(column, rank);
            Rule::Threshold(threshold_between(value_of(low), value_of(high)))
        })
    }

    #[inline(always)]
    fn divide(
        &self,
        mut node: Self::Node,
        split: &Split<SplitCandidate>,
        children: &mut Vec<Self::Node>,
    ) -> Result<()> {
        let Self { context, table, .. } = *self;
        let buffers = &mut *self.buffers.borrow_mut();
        let Split { test, plan, .. } = split;
        let column = table.column(test.feature);
        let (ranks, row_length) = table.ranks();
        let ranks = &ranks[column.offset as usize..];
        let rank_of = |row: u32| ranks[row as usize * row_length];
        let n_left = plan.left_rows as usize;
        let rank_goes_left = |rank: u16| test.goes_left(table.value(column, rank));
        if let SplitPosition::BetweenRanks(last_left, _) = plan.position {
            let missing_if_left = select_unpredictable(test.missing_left(), column.missing_rank, 0);
            buffers.partition(node.rows(), n_left, |row, _| {
                (rank_of(row) <= last_left) | (rank_of(row) == missing_if_left)
            })?;
        } else if node.summary.rows < column.n_ranks.into() {
            buffers.partition(node.rows(), n_left, |row, _| rank_goes_left(rank_of(row)))?;
        } else {
            buffers.goes_left.clear();
            buffers.goes_left.extend((0..column.n_ranks).map(rank_goes_left));
            buffers.partition(node.rows(), n_left, |row, goes_left| {
                goes_left[usize::from(rank_of(row))]
            })?;
        }

        let larger_is_left = plan.larger_is_left(node.summary.rows);
        let sizes = plan.child_rows(node.summary.rows);
        let first_right = node.first_row + n_left;
        let first_smaller = select_unpredictable(larger_is_left, first_right, node.first_row);
        let first_larger = select_unpredictable(larger_is_left, node.first_row, first_right);
        let smaller_rows =
            self.rows_of(&buffers.rows, first_smaller..first_smaller + sizes.smaller);
        let mut smaller = Box::new(RankedNode {
            summary: smaller_rows.summarise(&context.criterion, &mut buffers.samples),
            node_context: NodeContext::root(0),
            first_row: first_smaller,
            live: node.live.clone(),
        });
        // The node itself becomes the larger child.
        node.first_row = first_larger;
        if !(context.limits.weights_add_exactly
            && context.criterion.subtract_summary(&mut node.summary, &smaller.summary))
        {
            let rows = self.rows_of(&buffers.rows, first_larger..first_larger + sizes.larger);
            node.summary = rows.summarise(&context.criterion, &mut buffers.samples);
        }

        let summaries = Siblings { larger: &node.summary, smaller: &smaller.summary }
            .left_and_right(larger_is_left);
        let contexts = node.node_context.children(context, test.feature, summaries);
        let by_side =
            Siblings { larger: &mut *node, smaller: &mut *smaller }.left_and_right(larger_is_left);
        for (child, node_context) in by_side.into_iter().zip(contexts) {
            let is_splittable = may_split(context, &child.summary, node_context.depth);
            child.live.end = select_unpredictable(is_splittable, child.live.end, child.live.start);
            child.node_context = node_context;
        }
        if !node.live.is_empty() {
            buffers.search.pass_counts_on(context, table, smaller_rows, &node.summary);
        }
        children.extend(Siblings { larger: node, smaller }.left_and_right(larger_is_left));
        Ok(())
    }
}
