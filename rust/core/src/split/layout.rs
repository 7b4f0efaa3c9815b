//! Every choice of how rows are held while trees grow. The choices affect only the speed.
//!
//! 1. For a fit: [`with_fastest_table`] makes a sparse copy of a dense table that is nearly all zeros.
//! 2. For an ensemble: boosting takes the gradient histogram splitter if [`suits_gradient_histograms`].
//!    All else takes the exact splitter, with [`SharedColumns`].
//! 3. For a tree: [`choose_for_root`]. A sparse table stays sparse throughout, and a dense one starts
//!    binned if it is large.
//! 4. For a node: a branch stays binned while [`children_suit_bins`] holds, and is presorted after that.

use std::sync::Arc;

use super::exact::{BinnedNode, SparseTable};
use super::{BinnedColumn, GrowthLimits, Siblings, TreeContext};
use crate::Result;
use crate::binning::{SharedCodes, Source, even_sample};
use crate::criterion::Criterion;
use crate::data::Features;
use crate::data::sparsify::{SparseCopy, count_nonzero};
use crate::data::training_set::TrainingSet;
use crate::data::weights::WeightRange;
use crate::runtime::Runtime;

/// Sorting pays only if the nodes below reuse the order, which takes more depth than this.
const SHALLOW_DEPTH: u32 = 4;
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
    Codes(SharedCodes),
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
            Some(Self::Codes(SharedCodes::new(source, ids, runtime)))
        } else {
            None
        }
    }
}

/// The layout of the exact splitter's root, with the shared columns that it starts from, if there are any.
pub enum RootLayout<'a> {
    Sparse(Option<&'a Arc<SparseTable>>),
    Binned(Option<&'a SharedCodes>),
    Presorted,
}

pub fn choose_for_root<'a, C: Criterion>(
    context: &TreeContext<C>,
    rows: usize,
    depth: u32,
    shared: Option<&'a SharedColumns>,
) -> RootLayout<'a> {
    let is_sparse = matches!(context.source.features, Features::Sparse(_));
    let suits_bins = || C::HAS_GAIN_BOUNDS && histograms_beat_sorting(context, rows, depth);
    match shared {
        Some(SharedColumns::Sparse(table)) => RootLayout::Sparse(Some(table)),
        Some(SharedColumns::Codes(codes)) if suits_bins() => RootLayout::Binned(Some(codes)),
        None if is_sparse => RootLayout::Sparse(None),
        None if suits_bins() && is_worth_binning(context, rows) => RootLayout::Binned(None),
        _ => RootLayout::Presorted,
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

/// Whether a node is large enough for histograms to be faster than sorting. Their cost grows with the
/// number of sums in a bin.
fn histograms_beat_sorting<C: Criterion>(
    context: &TreeContext<C>,
    rows: usize,
    depth: u32,
) -> bool {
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
    limits.suit_histograms(n_columns) && rows > runtime.tuning.sorted_rows.unwrap_or(break_even)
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
