//! The exact splitter, for rows in memory: it finds the best of all thresholds.
//!
//! Each node keeps its rows in the [`layout`] that is fastest for it, and all layouts find the same split:
//!
//! - [`binned`]: byte codes and histograms, for large nodes;
//! - [`ranked`]: ranks that are counted, for smaller nodes;
//! - [`presorted`]: columns in sorted order, for other nodes;
//! - [`sparse`]: only the values other than zero.

mod binned;
mod column;
mod layout;
mod presorted;
mod ranked;
mod rows;
mod sparse;

use std::marker::PhantomData;

use super::candidate::{SplitCandidate, SplitPosition};
use super::evaluator::SplitEvaluator;
use super::layout::{ChildLayout, SharedColumns, choose_for_children};
use super::node_context::NodeContext;
use super::{Siblings, TreeContext, ranks};
use crate::Result;
use crate::criterion::{Criterion, Summary};
use crate::error::ensure;
use crate::grow::{Description, Slot, Split, Splitter, grow};
use crate::kernel::with_zeros;
use crate::model::{Rule, Tree, threshold_between};
pub use binned::BinnedNode;
use layout::Layout;
use presorted::PresortedNode;
use ranked::RankedRows;
pub use ranked::{ColumnOrders, MAX_RANKS, RankTable, rank_whole_table};
pub use rows::Rows;
use sparse::SparseNode;
pub use sparse::SparseTable;

pub struct ExactSplitter<'a, 'rows, C> {
    context: TreeContext<'a, C>,
    /// Only then can a subtree be grown whole, from ranks.
    is_depth_first: bool,
    /// Binned nodes borrow stretches of the root's rows and codes for this long.
    rows: PhantomData<&'rows ()>,
}

pub struct ExactNode<'rows, C: Criterion> {
    summary: Summary<C::NodeStats>,
    node_context: NodeContext,
    layout: Layout<'rows, C::Sample>,
}

/// A split that is to be carried out, with what follows from it.
struct PendingSplit<'a> {
    split: &'a Split<SplitCandidate>,
    larger_is_left: bool,
    rows: Siblings<usize>,
    child_depth: u32,
}

/// The outcome of a [`PendingSplit`].
struct Children<'rows, C: Criterion> {
    summaries: Siblings<Summary<C::NodeStats>>,
    layouts: Siblings<Layout<'rows, C::Sample>>,
}

impl<'a, C: Criterion> ExactSplitter<'a, '_, C> {
    /// Grows `empty`, a tree without nodes, on `rows`.
    pub fn grow(
        context: TreeContext<'a, C>,
        mut rows: Rows<C::Sample>,
        shared: Option<&SharedColumns>,
        empty: &Tree,
        max_leaves: Option<usize>,
        node_context: NodeContext,
    ) -> Result<Tree> {
        let runtime = context.runtime;
        let summary = context.criterion.summarise(&rows.samples);
        // Set if the root is binned. Its descendants borrow the codes, so they have to live out here.
        let mut codes = None;
        let is_depth_first = max_leaves.is_none();
        let depth = node_context.depth;
        let layout = Layout::for_root(
            &context,
            &summary,
            depth,
            &mut rows,
            &mut codes,
            shared,
            is_depth_first,
        );
        let splitter = ExactSplitter { context, is_depth_first, rows: PhantomData };
        let root = ExactNode { summary, node_context, layout };
        let tree = runtime.check().and_then(|()| grow(&splitter, root, empty, max_leaves, runtime));
        if let (Some(SharedColumns::Codes { codes: shared, .. }), Some(codes)) = (shared, codes) {
            shared.take_back(codes);
        }
        tree
    }
}

impl<'rows, C: Criterion> ExactSplitter<'_, 'rows, C> {
    fn divide_binned(
        &self,
        node: BinnedNode<'rows, C::Sample>,
        parent: &Summary<C::NodeStats>,
        pending: &PendingSplit,
    ) -> Result<Children<'rows, C>> {
        let context = &self.context;
        let &PendingSplit { split, larger_is_left, rows, child_depth } = pending;
        let mut in_larger = node.rows_going_left(context, split.plan.sampled.slot, &split.test);
        ensure_table_unchanged(in_larger.count() == split.plan.left_rows as usize)?;
        if !larger_is_left {
            in_larger.invert(parent.rows as usize);
        }

        let chosen =
            choose_for_children(context, &node, parent, rows, child_depth, self.is_depth_first);
        let needs_codes = chosen.map(|layout| layout != ChildLayout::Presorted);
        let (mut children, summaries) = node.partition(
            context,
            parent,
            &in_larger,
            rows,
            needs_codes.larger || needs_codes.smaller,
        );
        let suits_bins = chosen.map(|layout| layout == ChildLayout::Binned);
        let stays_binned = Siblings {
            larger: suits_bins.larger && !summaries.larger.pure,
            smaller: suits_bins.smaller && !summaries.smaller.pure,
        };
        BinnedNode::update_histograms(
            context,
            parent,
            &mut children,
            summaries.as_ref(),
            stays_binned,
        );

        let layout_of = |child: BinnedNode<'rows, C::Sample>, summary, chosen| match chosen {
            _ if !may_split(context, summary, child_depth) => Layout::leaf(context, child.ids()),
            ChildLayout::Binned => Layout::Binned(child.into()),
            ChildLayout::ToRank => Layout::ToRank(child.into()),
            ChildLayout::Presorted => {
                context.source.features.prefetch_rows(child.ids());
                Layout::Presorted(child.to_presorted())
            }
        };
        let layouts = Siblings {
            larger: layout_of(children.larger, &summaries.larger, chosen.larger),
            smaller: layout_of(children.smaller, &summaries.smaller, chosen.smaller),
        };
        Ok(Children { summaries, layouts })
    }

    /// The node itself becomes the larger child.
    #[inline(always)]
    fn divide_presorted(
        &self,
        mut node: PresortedNode<C::Sample>,
        pending: &PendingSplit,
    ) -> Result<Children<'rows, C>> {
        let context = &self.context;
        let (smaller, summaries, splittable) = with_zeros(node.rows.len(), |marks| -> Result<_> {
            node.mark_larger_child(context, pending.split, pending.larger_is_left, marks);
            let (smaller_rows, summaries) = self.divide_rows(&mut node.rows, marks, pending)?;
            let splittable =
                summaries.as_ref().map(|child| may_split(context, child, pending.child_depth));
            Ok((node.split_off(context, smaller_rows, marks, splittable), summaries, splittable))
        })?;
        let layout_of = |child: PresortedNode<_>, is_splittable: bool| {
            if is_splittable {
                Layout::Presorted(child)
            } else {
                Layout::leaf(context, &child.rows.ids)
            }
        };
        let layouts = Siblings {
            larger: layout_of(node, splittable.larger),
            smaller: layout_of(smaller, splittable.smaller),
        };
        Ok(Children { summaries, layouts })
    }

    fn divide_sparse(
        &self,
        node: &mut SparseNode<C::Sample>,
        pending: &PendingSplit,
    ) -> Result<Children<'rows, C>> {
        let context = &self.context;
        let mut marks = node.mark_larger_child(pending.split, pending.larger_is_left);
        let (smaller_rows, summaries) = self.divide_rows(&mut node.rows, &mut marks, pending)?;
        let larger_rows = std::mem::take(&mut node.rows);
        let layout_of = |rows: Rows<_>, summary| {
            if may_split(context, summary, pending.child_depth) {
                Layout::Sparse(node.child(rows).into())
            } else {
                Layout::leaf(context, &rows.ids)
            }
        };
        let layouts = Siblings {
            larger: layout_of(larger_rows, &summaries.larger),
            smaller: layout_of(smaller_rows, &summaries.smaller),
        };
        Ok(Children { summaries, layouts })
    }

    /// Leaves in `rows` the larger child's, whose `marks` are one. Returns the smaller child's, and the
    /// summaries of both.
    #[inline]
    fn divide_rows(
        &self,
        rows: &mut Rows<C::Sample>,
        marks: &mut [u32],
        pending: &PendingSplit,
    ) -> Result<(Rows<C::Sample>, Summaries<C>)> {
        ensure_table_unchanged(marks.iter().sum::<u32>() as usize == pending.rows.larger)?;
        let smaller_rows = rows.split_off(marks, pending.rows.smaller);
        let criterion = &self.context.criterion;
        let summaries = Siblings {
            larger: criterion.summarise(&rows.samples),
            smaller: criterion.summarise(&smaller_rows.samples),
        };
        Ok((smaller_rows, summaries))
    }
}

type Summaries<C> = Siblings<Summary<<C as Criterion>::NodeStats>>;

/// Whether no stopping rule applies to a node.
#[inline]
fn may_split<C: Criterion>(
    context: &TreeContext<C>,
    node: &Summary<C::NodeStats>,
    depth: u32,
) -> bool {
    !node.pure && context.limits.allows_split(node.rows, depth)
}

/// The table is borrowed from the caller, so another thread can write to it between a search and its
/// split. That shows as a child with other than the expected number of rows.
fn ensure_table_unchanged(counts_agree: bool) -> Result<()> {
    ensure!(counts_agree, "X was changed while the tree was being fitted");
    Ok(())
}

impl<'rows, C: Criterion> Splitter for ExactSplitter<'_, 'rows, C> {
    type Node = ExactNode<'rows, C>;
    type Plan = SplitCandidate;

    fn describe(&self, node: &Self::Node) -> Description {
        self.context.describe(&node.summary)
    }

    #[inline]
    fn value(&self, node: &Self::Node, out: &mut Vec<f64>) {
        node.node_context.value(&self.context, &node.summary, out);
    }

    fn cells(&self, node: &Self::Node) -> usize {
        let features = self.context.source.features;
        let cells_per_row = match &node.layout {
            Layout::Leaf => 0,
            Layout::Binned(binned) | Layout::ToRank(binned) => binned.n_columns(),
            Layout::InSharedRanks(table, _) => table.features().len(),
            Layout::Presorted(presorted) => presorted.n_columns(),
            Layout::Sparse(_) => features.n_cells() / features.n_rows(),
        };
        cells_per_row.min(self.context.limits.max_features) * node.summary.rows as usize
    }

    fn concurrent_trees(&self) -> usize {
        self.context.limits.concurrent_trees
    }

    fn finish_leaf(&self, node: &Self::Node) {
        let ids = match &node.layout {
            // Its rows were recorded when it was made.
            Layout::Leaf => return,
            Layout::Binned(binned) | Layout::ToRank(binned) => binned.ids(),
            Layout::InSharedRanks(_, rows) => &rows.ids,
            Layout::Presorted(presorted) => &presorted.rows.ids,
            Layout::Sparse(sparse) => &sparse.rows.ids,
        };
        layout::record_leaf(&self.context, ids);
    }

    #[inline]
    fn grows_whole(&self, node: &Self::Node) -> bool {
        match &node.layout {
            Layout::ToRank(_) | Layout::InSharedRanks(..) => true,
            Layout::Presorted(presorted) => ranks::suit_presorted(
                &self.context,
                &node.summary,
                node.node_context.depth,
                presorted.n_columns(),
                || presorted.repeated_share(),
            ),
            _ => false,
        }
    }

    fn grow_whole(&self, node: Self::Node, slot: Slot) -> Result<()> {
        let context = &self.context;
        // This is a constant, which spares compiling the ranked splitter for other criteria.
        if !C::HAS_CHANNELS {
            unreachable!("only a criterion with target channels is searched from ranks");
        }
        let (own_table, own_rows, scattered_samples);
        let rows = if let Layout::InSharedRanks(table, rows) = node.layout {
            scattered_samples = rows.samples_by_id(context.source.features.n_rows());
            RankedRows {
                table,
                rows: std::mem::take(&mut rows.ids),
                samples: &scattered_samples,
                ids: None,
            }
        } else {
            (own_table, own_rows) = match &node.layout {
                Layout::ToRank(binned) => (binned.to_ranks(context), binned.rows()),
                Layout::Presorted(presorted) => {
                    (presorted.to_ranks(context), presorted.rows.as_ref())
                }
                _ => unreachable!("only these layouts are ranked"),
            };
            let rows = (0..own_rows.ids.len() as u32).collect();
            RankedRows {
                table: &own_table,
                rows,
                samples: own_rows.samples,
                ids: Some(own_rows.ids),
            }
        };
        ranked::grow_subtree(context, rows, &node.node_context, slot)
    }

    #[inline]
    fn search(&self, node: &mut Self::Node) -> Option<Split<SplitCandidate>> {
        let context = &self.context;
        let evaluator = SplitEvaluator::new(context, &node.summary, &node.node_context);
        let best = match &mut node.layout {
            // The guard is a constant, which spares compiling this arm for criteria that never reach it.
            Layout::Binned(binned) if C::HAS_GAIN_BOUNDS => binned.search(&evaluator),
            Layout::Presorted(presorted) => {
                let levels_below = context.limits.max_depth - node.node_context.depth - 1;
                presorted.search(&evaluator, levels_below)
            }
            Layout::Sparse(sparse) => sparse.search(&evaluator),
            _ => return None,
        };
        evaluator.split(best, |candidate| {
            let source = context.source;
            let feature = candidate.sampled.feature;
            let value_of =
                |id: u32| source.quantised(feature, source.features.get(feature, id as usize));
            Rule::Threshold(match (&candidate.position, &node.layout) {
                (SplitPosition::BetweenRows(low, high), _) => {
                    threshold_between(value_of(*low), value_of(*high))
                }
                (SplitPosition::AfterBin(bin), Layout::Binned(binned)) => {
                    binned.threshold_after(context, candidate.sampled, *bin)
                }
                _ => unreachable!("only binned nodes leave a split at a bin"),
            })
        })
    }

    #[inline]
    fn divide(
        &self,
        node: Self::Node,
        split: &Split<SplitCandidate>,
        out: &mut Vec<Self::Node>,
    ) -> Result<()> {
        let larger_is_left = split.plan.larger_is_left(node.summary.rows);
        let rows = split.plan.child_rows(node.summary.rows);
        let pending =
            PendingSplit { split, larger_is_left, rows, child_depth: node.node_context.depth + 1 };
        let Children { summaries, layouts } = match node.layout {
            Layout::Binned(binned) if C::HAS_GAIN_BOUNDS => {
                self.divide_binned(*binned, &node.summary, &pending)?
            }
            Layout::Presorted(presorted) => self.divide_presorted(presorted, &pending)?,
            Layout::Sparse(mut sparse) => self.divide_sparse(&mut sparse, &pending)?,
            _ => unreachable!("a leaf has no split"),
        };
        let by_side = summaries.as_ref().left_and_right(larger_is_left);
        let [left, right] = node.node_context.children(&self.context, split.test.feature, by_side);
        // Nodes are large and many, so each is put together in its place rather than swapped into it.
        if larger_is_left {
            out.push(ExactNode {
                summary: summaries.larger,
                node_context: left,
                layout: layouts.larger,
            });
            out.push(ExactNode {
                summary: summaries.smaller,
                node_context: right,
                layout: layouts.smaller,
            });
        } else {
            out.push(ExactNode {
                summary: summaries.smaller,
                node_context: left,
                layout: layouts.smaller,
            });
            out.push(ExactNode {
                summary: summaries.larger,
                node_context: right,
                layout: layouts.larger,
            });
        }
        Ok(())
    }
}
