//! Every choice of how rows are held while trees grow. The choices affect only the speed.
//!
//! 1. For a fit: [`with_fastest_table`] makes a sparse copy of a dense table that is nearly all zeros.
//! 2. For an ensemble: boosting takes the gradient histogram splitter if [`suits_gradient_histograms`].
//!    All else takes the exact splitter, with [`SharedColumns`].
//! 3. For a tree: [`choose_for_root`]. A sparse table stays sparse throughout, and a dense one starts
//!    binned if it is large.
//! 4. For a node: [`choose_for_children`] keeps a branch binned while it is large. Its subtree is then
//!    ranked if it can be, and else presorted; [`ranks`] decides that.

use std::sync::Arc;

use super::exact::{BinnedNode, ColumnOrders, RankTable, SparseTable, rank_whole_table};
use super::ranks::{self, ColumnCounts};
use super::{BinnedColumn, GrowthLimits, Siblings, TreeContext};
use crate::Result;
use crate::binning::{SharedCodes, Source, even_sample};
use crate::criterion::{Criterion, Summary};
use crate::data::Features;
use crate::data::sparsify::{SparseCopy, count_nonzero};
use crate::data::training_set::TrainingSet;
use crate::data::weights::WeightRange;
use crate::runtime::Runtime;

/// Sorting pays only if the nodes below reuse the order, which takes more depth than this.
pub(super) const SHALLOW_DEPTH: u32 = 4;
/// A table is copied as a sparse one if at most one cell in this many is not zero.
const CELLS_PER_VALUE: usize = 25;

/// The parameters that limit a tree's size.
#[derive(Clone, Copy)]
pub struct TreeSize {
    pub max_depth: Option<usize>,
    pub max_leaves: Option<usize>,
    pub max_bins: Option<usize>,
}

/// Runs a fit on the table, or on a sparse copy if it is nearly all zeros, as one-hot columns are. The
/// trees are the same, except among splits that gain only a few times the tolerance for ties.
pub fn with_fastest_table<R>(
    data: &TrainingSet,
    size: TreeSize,
    runtime: &Runtime,
    fit: impl FnOnce(&TrainingSet) -> Result<R>,
) -> Result<R> {
    data.check_shapes()?;
    if suits_sparse_copy(data.features, size)
        && let Some(copy) = SparseCopy::new(data.features, CELLS_PER_VALUE, runtime)?
    {
        return fit(&TrainingSet { features: &copy.features()?, ..*data });
    }
    fit(data)
}

fn suits_sparse_copy(features: &Features, size: TreeSize) -> bool {
    // A smaller table or tree does not pay for the copy.
    const MIN_COLUMNS: usize = 32;
    const MIN_ROWS: usize = 512;
    const MIN_DEPTH: usize = 16;
    const MIN_LEAVES: usize = 256;
    // Enough to tell, however large the table is.
    const SAMPLED_ROWS: usize = 32;
    const SAMPLED_COLUMNS: usize = 1024;
    let (n_rows, n_columns) = (features.n_rows(), features.n_columns());
    let is_small = n_columns < MIN_COLUMNS
        || n_rows < MIN_ROWS
        || size.max_depth.is_some_and(|depth| depth < MIN_DEPTH)
        || size.max_leaves.is_some_and(|leaves| leaves < MIN_LEAVES);
    // With `max_bins`, a sparse table's bins would have other edges.
    if is_small || size.max_bins.is_some() || matches!(features, Features::Sparse(_)) {
        return false;
    }
    let columns: Vec<u32> =
        even_sample(n_columns, SAMPLED_COLUMNS).map(|column| column as u32).collect();
    let ids: Vec<u32> = even_sample(n_rows, SAMPLED_ROWS).map(|row| row as u32).collect();
    let nonzero = count_nonzero(features, &columns, &ids) * n_columns / columns.len();
    nonzero * CELLS_PER_VALUE <= ids.len() * n_columns
}

/// Whether trees that split by Newton's criterion can take the gradient histogram splitter, which is the
/// fastest. Unless every feature fits in a byte, it gets some bins by subtraction, which `weights` must allow.
pub fn suits_gradient_histograms(source: &Source, weights: WeightRange) -> bool {
    BinnedColumn::can_encode(source) && (weights.is_subtractable() || has_byte_codes(source))
}

/// Whether the shards of a cluster can build their histograms as that splitter does. They make its table
/// from byte codes, so every feature must have them.
pub fn shards_suit_gradient_histograms(source: &Source, weights: WeightRange) -> bool {
    weights.is_subtractable() && has_byte_codes(source)
}

fn has_byte_codes(source: &Source) -> bool {
    let mut features = 0..source.features.n_columns() as u32;
    !matches!(source.features, Features::Sparse(_))
        && features.all(|feature| matches!(source.n_codes(feature), Some(..=255)))
}

/// What the trees of an ensemble prepare only once.
pub enum SharedColumns {
    Codes {
        codes: SharedCodes,
        /// Of every row of the table, if the trees of a forest are better off starting from them.
        ranks: Option<Box<RankTable>>,
        /// Failing that, what lets their subtrees be ranked without sorting.
        orders: Option<ColumnOrders>,
    },
    Sparse(Arc<SparseTable>),
}

impl SharedColumns {
    /// For trees on some of the rows `ids`; `None` if every tree will sort from its root.
    pub fn new(
        source: &Source,
        ids: &[u32],
        has_gain_bounds: bool,
        limits: &GrowthLimits,
        runtime: &Runtime,
    ) -> Option<Self> {
        if let Features::Sparse(_) = source.features {
            Some(Self::Sparse(SparseTable::new(source, ids, runtime).into()))
        } else if has_gain_bounds && limits.suit_histograms(source.features.n_columns()) {
            Some(Self::Codes {
                codes: SharedCodes::new(source, ids, runtime),
                ranks: None,
                orders: None,
            })
        } else {
            None
        }
    }

    /// Ranks or sorts the table too, if that suits a forest whose criterion has target channels.
    pub fn add_ranks(&mut self, source: &Source, limits: &GrowthLimits, runtime: &Runtime) {
        let Self::Codes { codes, ranks, orders } = self else { return };
        let codes = codes.codes();
        if ranks::suit_whole_forest(source, codes, limits, runtime) {
            *ranks = rank_whole_table(source, codes, runtime).map(Box::new);
        }
        if ranks.is_none() && ranks::suit_column_orders(source, codes, limits, runtime) {
            *orders = Some(ColumnOrders::new(source, codes, runtime));
        }
    }

    pub fn orders(&self) -> Option<&ColumnOrders> {
        if let Self::Codes { orders, .. } = self { orders.as_ref() } else { None }
    }
}

/// The layout of the exact splitter's root, with the shared columns that it starts from, if there are any.
pub enum RootLayout<'a> {
    Sparse(Option<&'a Arc<SparseTable>>),
    Binned(Option<&'a SharedCodes>),
    InSharedRanks(&'a RankTable),
    Presorted,
}

pub fn choose_for_root<'a, C: Criterion>(
    context: &TreeContext<C>,
    root: &Summary<C::NodeStats>,
    depth: u32,
    shared: Option<&'a SharedColumns>,
    is_depth_first: bool,
) -> RootLayout<'a> {
    let rows = root.rows as usize;
    let is_sparse = matches!(context.source.features, Features::Sparse(_));
    let suits_bins = || C::HAS_GAIN_BOUNDS && histograms_beat_sorting(context, rows, depth);
    match shared {
        Some(SharedColumns::Sparse(table)) => RootLayout::Sparse(Some(table)),
        Some(SharedColumns::Codes { ranks: Some(table), .. })
            if is_depth_first && ranks::suit_whole_tree(context, root, table) =>
        {
            RootLayout::InSharedRanks(table)
        }
        Some(SharedColumns::Codes { codes, .. }) if suits_bins() => RootLayout::Binned(Some(codes)),
        None if is_sparse => RootLayout::Sparse(None),
        None if suits_bins() && is_worth_binning(context, rows) => RootLayout::Binned(None),
        _ => RootLayout::Presorted,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChildLayout {
    Binned,
    ToRank,
    Presorted,
}

/// The layout of each child of a binned node, given its number of rows. If the smaller child stays binned,
/// so does the larger.
pub fn choose_for_children<C: Criterion>(
    context: &TreeContext<C>,
    parent: &BinnedNode<C::Sample>,
    summary: &Summary<C::NodeStats>,
    rows: Siblings<usize>,
    depth: u32,
    is_depth_first: bool,
) -> Siblings<ChildLayout> {
    let bounds_work = !bounds_pruned_too_little(context, parent, depth);
    let mut ranked_rows = 0;
    if C::HAS_CHANNELS && is_depth_first && rows.smaller <= 2 * ranks::MAX_SUBTREE_ROWS {
        let columns =
            ColumnCounts { all: parent.n_columns(), many_valued: parent.n_many_valued_columns() };
        ranked_rows = ranks::max_binned_rows(
            context,
            summary,
            depth,
            columns,
            break_even_rows(context, depth),
        );
    }
    // With many classes, histograms would give way to sorting just before ranks can take over.
    let waits_for_ranks = ranked_rows >= ranks::MAX_SUBTREE_ROWS / 4
        && ranked_rows > break_even_rows(context, depth) / 8;
    rows.map(|rows| {
        if !context.limits.allows_split(rows as u32, depth) {
            ChildLayout::Presorted
        } else if rows <= ranked_rows {
            ChildLayout::ToRank
        } else if bounds_work && (waits_for_ranks || histograms_beat_sorting(context, rows, depth))
        {
            ChildLayout::Binned
        } else {
            ChildLayout::Presorted
        }
    })
}

/// Whether a node is large enough for histograms to be faster than sorting. Their cost grows with the
/// number of sums in a bin.
fn histograms_beat_sorting<C: Criterion>(
    context: &TreeContext<C>,
    rows: usize,
    depth: u32,
) -> bool {
    context.limits.suit_histograms(context.source.features.n_columns())
        && rows > break_even_rows(context, depth)
}

/// The number of rows at which histograms and sorting cost the same.
fn break_even_rows<C: Criterion>(context: &TreeContext<C>, depth: u32) -> usize {
    let TreeContext { criterion, source, limits, runtime, .. } = context;
    let n_columns = source.features.n_columns();
    let rows_per_sum = if !C::HAS_IMPURITY {
        // Boosting's features are binned already, so no bin is ever reopened.
        4
    } else if limits.random_splits {
        80
    } else if limits.max_depth - depth <= SHALLOW_DEPTH {
        48
    } else if limits.max_features < n_columns / 2 {
        80
    } else {
        192
    };
    // A binned node partitions the codes of every column, even of those that it does not sample.
    let rows_for_unsampled = 32 * (n_columns / limits.max_features);
    let break_even = rows_per_sum * (2 + criterion.width()) + rows_for_unsampled;
    runtime.tuning.sorted_rows.unwrap_or(break_even)
}

/// Whether binning every column once costs less than sorting the sampled ones at every depth.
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
    let depth = limits.max_depth.min(rows.ilog2()) as usize;
    let sorting = limits.max_features.min(n_columns) * depth * rows * SORT_CELL;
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
        && limits.max_depth - child_depth > SHALLOW_DEPTH
}
