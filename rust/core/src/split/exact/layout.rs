//! The ways in which a node can hold its rows, and the choice among them.
//!
//! A sparse table stays sparse throughout. A dense one starts binned if it is large, and each branch
//! changes to presorted once its nodes are small. The choice affects only the speed.

use std::sync::Arc;

use super::{BinnedNode, PresortedNode, Rows, SparseNode, SparseTable, may_split};
use crate::binning::{Codes, SharedCodes};
use crate::criterion::{Criterion, Summary};
use crate::data::Features;
use crate::split::{Siblings, TreeContext};

/// Sorting is paid for by the levels that reuse the order, and this many are too few.
const FEW_LEVELS: u32 = 4;

/// What the trees of an ensemble prepare only once.
pub enum SharedColumns {
    Codes(SharedCodes),
    Sparse(Arc<SparseTable>),
}

pub enum Layout<'rows, S> {
    /// The node will not be split, so its rows are not kept.
    Leaf,
    Binned(Box<BinnedNode<'rows, S>>),
    Presorted(PresortedNode<S>),
    Sparse(Box<SparseNode<S>>),
}

impl<'rows, S: bytemuck::Pod + Send + Sync> Layout<'rows, S> {
    /// A binned root borrows `rows`, and puts its codes in `codes`. The other layouts take the rows away.
    pub fn for_root<C: Criterion<Sample = S>>(
        context: &TreeContext<C>,
        summary: &Summary<C::NodeStats>,
        depth: u32,
        rows: &'rows mut Rows<S>,
        codes: &'rows mut Option<Codes>,
        shared: Option<&SharedColumns>,
    ) -> Self {
        let TreeContext { source, runtime, .. } = *context;
        if !may_split(context, summary, depth) {
            return Self::leaf(context, &rows.ids);
        }
        if let Features::Sparse(_) = source.features {
            let table = match shared {
                Some(SharedColumns::Sparse(table)) => Some(table),
                _ => None,
            };
            return Self::Sparse(SparseNode::new(std::mem::take(rows), table).into());
        }
        if C::HAS_GAIN_BOUNDS && histograms_beat_sorting(context, rows.len(), depth) {
            if let Some(SharedColumns::Codes(shared)) = shared {
                *codes = Some(shared.lend(&rows.ids, runtime));
            } else if is_worth_binning(context, rows.len()) {
                *codes = Some(Codes::new(source, &rows.ids, runtime));
            }
            if let Some(codes) = codes {
                return Self::Binned(BinnedNode::new(context, summary, rows, codes).into());
            }
        }
        let features = (0..source.features.n_columns() as u32).collect();
        Self::Presorted(PresortedNode::new(std::mem::take(rows), features))
    }

    /// The layout of a node with the rows `ids` that will not be split.
    #[inline]
    pub fn leaf<C>(context: &TreeContext<C>, ids: &[u32]) -> Self {
        record_leaf(context, ids);
        Self::Leaf
    }
}

/// Notes which rows share a leaf, if the caller asked to be told.
#[inline]
pub fn record_leaf<C>(context: &TreeContext<C>, ids: &[u32]) {
    if let Some(leaves) = context.leaves {
        leaves.add(ids.to_vec());
    }
}

/// Whether each child of a binned node should be binned too, given its number of rows. If the smaller
/// child should, so should the larger.
pub fn children_suit_bins<C: Criterion>(
    context: &TreeContext<C>,
    parent: &BinnedNode<C::Sample>,
    rows: Siblings<usize>,
    depth: u32,
) -> Siblings<bool> {
    let bounds_work = !bounds_pruned_too_little(context, parent, depth);
    rows.map(|rows| {
        bounds_work
            && context.limits.allows_split(rows as u32, depth)
            && histograms_beat_sorting(context, rows, depth)
    })
}

/// Whether a node is large enough for histograms, whose cost grows with their channels, to be the faster.
fn histograms_beat_sorting<C: Criterion>(
    context: &TreeContext<C>,
    rows: usize,
    depth: u32,
) -> bool {
    let TreeContext { criterion, source, limits, runtime, .. } = context;
    let n_columns = source.features.n_columns();
    let rows_per_channel = if !C::HAS_IMPURITY {
        // Boosting's features are binned already, so no bin is ever reopened.
        4
    } else if limits.random_cuts {
        80
    } else if limits.max_depth - depth <= FEW_LEVELS {
        48
    } else if limits.max_features < n_columns / 2 {
        80
    } else {
        192
    };
    // A binned node partitions the codes of every column, even of those that it does not sample.
    let rows_for_unsampled = 32 * (n_columns / limits.max_features);
    let break_even = rows_per_channel * (2 + criterion.width()) + rows_for_unsampled;
    limits.suit_histograms(n_columns) && rows > runtime.tuning.sorted_rows.unwrap_or(break_even)
}

/// Whether binning every column once costs less than sorting the sampled ones at every level.
fn is_worth_binning<C>(context: &TreeContext<C>, rows: usize) -> bool {
    // Rough costs in nanoseconds.
    const SORT_CELL: usize = 8;
    const BIN_CELL: usize = 3;
    const BIN_COLUMN: usize = 100_000;
    let TreeContext { source, limits, runtime, .. } = context;
    if runtime.tuning.sorted_rows.is_some() {
        return true;
    }
    let n_columns = source.features.n_columns();
    let levels = limits.max_depth.min(rows.ilog2()) as usize;
    let sorting = limits.max_features.min(n_columns) * levels * rows * SORT_CELL;
    let binning = n_columns * (rows * BIN_CELL + BIN_COLUMN);
    sorting > binning
}

/// Whether a node had to reopen so many bins, as happens on noise, that its children had better be sorted
/// once and for all.
fn bounds_pruned_too_little<C: Criterion>(
    context: &TreeContext<C>,
    node: &BinnedNode<C::Sample>,
    child_depth: u32,
) -> bool {
    /// Reopening a cell costs as much as partitioning this many presorted ones.
    const PARTITIONS_PER_REOPENING: usize = 5;
    /// Sorted columns take eight bytes a cell, so a node above this size, and above a 32nd of the table,
    /// stays binned however much it reopens.
    const MAX_SORTED_CELLS: usize = 1 << 23;
    let TreeContext { source, limits, runtime, .. } = context;
    let cells = node.ids().len() * node.n_columns();
    runtime.tuning.sorted_rows.is_none()
        && node.reopened_cells() * PARTITIONS_PER_REOPENING > cells
        && cells <= MAX_SORTED_CELLS.max(source.features.n_cells() / 32)
        && limits.max_depth - child_depth > FEW_LEVELS
}
