//! When the exact splitter counts ranks. Like the other choices of [`super::layout`], these affect only speed.

use super::exact::{MAX_RANKS, RankTable};
use super::layout::SHALLOW_DEPTH;
use super::{GrowthLimits, TreeContext};
use crate::binning::{Codes, Source};
use crate::criterion::{Criterion, MAX_CHANNELS, Summary};
use crate::runtime::Runtime;

/// A subtree's ranks and counts should stay in cache, which limits its rows, and the cells that it searches.
pub const MAX_SUBTREE_ROWS: usize = MAX_RANKS;
const MAX_SUBTREE_CELLS: usize = 1 << 17;
/// A tree that is grown alone has at least this many ranked subtrees, as each takes one thread.
const MIN_SUBTREES: usize = 8;
/// Where nearly every value is distinct, counting only beats presorting by its lower cost for each node. That
/// tells in a regression, which has many more small nodes, as few of them are pure.
const MAX_ROWS_IF_ALL_DISTINCT: usize = 64;
/// A presorted node of at least this many rows is looked at for repeated values.
const MIN_ROWS_TO_SAMPLE: usize = 128;
/// A smaller subtree does not pay for ranking its sorted columns.
const MIN_PRESORTED_ROWS: usize = 12;
/// A subtree is taken to have this many levels, over which the cost of ranking is spread.
const LEVELS: u32 = 12;
/// A threshold costs more with each target channel, which it does not in a sweep of sorted rows.
const MAX_CHANNELS_IF_ALL_DISTINCT: usize = 8;

/// A node's columns, and how many of them have too many values for a bin each.
#[derive(Clone, Copy)]
pub struct ColumnCounts {
    pub all: usize,
    pub many_valued: usize,
}

impl ColumnCounts {
    /// If so, they are better presorted.
    fn are_mostly_distinct(self) -> bool {
        4 * self.many_valued > 3 * self.all
    }
}

fn limits_allow(limits: &GrowthLimits) -> bool {
    !limits.random_splits
        && limits.interactions.is_empty()
        && limits.monotonic.iter().all(|&direction| direction == 0)
}

fn can_count<C: Criterion>(context: &TreeContext<C>, node: &Summary<C::NodeStats>) -> bool {
    C::HAS_CHANNELS
        && context.limits.max_ranked_rows > 0
        && limits_allow(&context.limits)
        && context.criterion.n_channels(node) <= MAX_CHANNELS
}

/// Whether a forest should rank its whole table, of which these are the codes. Each tree then takes one thread.
pub fn suit_whole_forest(
    source: &Source,
    codes: &Codes,
    limits: &GrowthLimits,
    runtime: &Runtime,
) -> bool {
    // Nodes read scattered rows. Beyond the inner caches, large nodes are faster binned.
    const MAX_CELLS: usize = 1 << 19;
    let (n_rows, n_columns) = (source.features.n_rows(), source.features.n_columns());
    let may_have_few_ranks = n_rows <= 2 * MAX_RANKS || codes.n_few_valued_columns() == n_columns;
    can_share_ranks(source, codes, limits, runtime)
        && limits.max_features < n_columns
        && n_rows * n_columns <= MAX_CELLS
        && may_have_few_ranks
}

/// Whether a forest should sort its many-valued columns, from which its subtrees are then ranked.
pub fn suit_column_orders(
    source: &Source,
    codes: &Codes,
    limits: &GrowthLimits,
    runtime: &Runtime,
) -> bool {
    // A sorted cell takes four bytes, and a subtree reads a bit for each distinct value.
    const MAX_CELLS: usize = 1 << 25;
    const MAX_ROWS: usize = 1 << 20;
    let (n_rows, all) = (source.features.n_rows(), source.features.n_columns());
    let columns = ColumnCounts { all, many_valued: all - codes.n_few_valued_columns() };
    can_share_ranks(source, codes, limits, runtime)
        && !columns.are_mostly_distinct()
        && n_rows <= MAX_ROWS
        && (1..=MAX_CELLS).contains(&(n_rows * columns.many_valued))
}

fn can_share_ranks(
    source: &Source,
    codes: &Codes,
    limits: &GrowthLimits,
    runtime: &Runtime,
) -> bool {
    const MIN_TREES: usize = 4;
    // Shallower trees of a large table end before their nodes are small.
    let levels_to_small_nodes = (codes.n_rows() / MAX_SUBTREE_ROWS).max(1).ilog2();
    limits_allow(limits)
        && runtime.tuning.ranked_rows >= MAX_SUBTREE_ROWS
        && limits.concurrent_trees >= MIN_TREES
        && limits.max_depth > SHALLOW_DEPTH.max(levels_to_small_nodes)
        && codes.n_rows() == source.features.n_rows()
}

/// Whether one tree should be grown from its forest's ranks.
pub fn suit_whole_tree<C: Criterion>(
    context: &TreeContext<C>,
    root: &Summary<C::NodeStats>,
    table: &RankTable,
) -> bool {
    let n_sums = context.criterion.n_channels(root) * table.n_values();
    let n_cells = root.rows as usize * table.features().len();
    can_count(context, root)
        && root.rows as usize <= context.limits.max_ranked_rows
        && 2 * n_sums <= MAX_CHANNELS_IF_ALL_DISTINCT * n_cells
}

/// The most rows with which a binned node is better off ranked. Sorting beats histograms below
/// `break_even_rows`.
pub fn max_binned_rows<C: Criterion>(
    context: &TreeContext<C>,
    node: &Summary<C::NodeStats>,
    depth: u32,
    columns: ColumnCounts,
    break_even_rows: usize,
) -> usize {
    if columns.are_mostly_distinct() && !beats_sorting_each_node(context, node) {
        return 0;
    }
    let mut rows = break_even_rows;
    if context.limits.max_depth - depth > SHALLOW_DEPTH
        && context.runtime.tuning.sorted_rows.is_none()
    {
        // Only the columns with many values have to be sorted.
        let n_sorted = if context.orders.is_some() { 0 } else { columns.many_valued };
        rows = (rows * columns.all).checked_div(n_sorted).unwrap_or(usize::MAX);
    }
    rows.min(max_rows(context, node, depth, columns))
}

/// Whether a presorted node with so many columns is better off ranked. `repeated_share` estimates the share of
/// its values that equal the one before.
#[inline]
pub fn suit_presorted<C: Criterion>(
    context: &TreeContext<C>,
    node: &Summary<C::NodeStats>,
    depth: u32,
    n_columns: usize,
    repeated_share: impl FnOnce() -> f64,
) -> bool {
    let rows = node.rows as usize;
    if !C::HAS_CHANNELS || !(MIN_PRESORTED_ROWS..=MAX_SUBTREE_ROWS).contains(&rows) {
        return false;
    }
    let mut columns = ColumnCounts { all: n_columns, many_valued: n_columns };
    // Levels are counted far faster than sorted.
    let mut is_worth_it = context.limits.has_categories
        || beats_sorting_each_node(context, node)
        || (!C::HAS_CLASSES && rows <= MAX_ROWS_IF_ALL_DISTINCT);
    if rows >= MIN_ROWS_TO_SAMPLE {
        let repeated = repeated_share();
        let needed = if context.criterion.n_channels(node) == 1 { 0.25 } else { 0.75 };
        is_worth_it |= repeated >= needed;
        columns.many_valued -= (repeated * n_columns as f64) as usize;
    }
    is_worth_it && rows <= max_rows(context, node, depth, columns)
}

/// Whether ranking every column beats sorting the sampled ones at each node, however many values they have. A
/// deeper subtree samples more of them.
#[inline]
fn beats_sorting_each_node<C: Criterion>(
    context: &TreeContext<C>,
    node: &Summary<C::NodeStats>,
) -> bool {
    const MAX_COLUMNS_PER_SAMPLED: u32 = 6;
    let (limits, n_columns) = (&context.limits, context.source.features.n_columns());
    let columns_per_sampled = MAX_COLUMNS_PER_SAMPLED.min(node.rows.ilog2()) as usize;
    !limits.suit_presorting(n_columns)
        && n_columns <= limits.max_features * columns_per_sampled
        && context.criterion.n_channels(node) == 1
}

/// The most rows that a ranked subtree may have; zero if there is to be none.
fn max_rows<C: Criterion>(
    context: &TreeContext<C>,
    node: &Summary<C::NodeStats>,
    depth: u32,
    columns: ColumnCounts,
) -> usize {
    let TreeContext { criterion, source, limits, runtime, .. } = context;
    let has_few_channels = criterion.n_channels(node) * columns.many_valued
        <= MAX_CHANNELS_IF_ALL_DISTINCT * columns.all;
    // Every column is ranked, however few the nodes below will sample.
    let searched = limits.max_features.min(columns.all).max(1);
    let levels = (limits.max_depth - depth).min(LEVELS) as usize;
    let ranks_are_reused = levels > 1
        && columns.many_valued <= levels * searched
        && limits.suit_histograms(columns.all);
    if !(can_count(context, node) && has_few_channels && ranks_are_reused) {
        return 0;
    }
    let is_in_ensemble = limits.seeded_ties;
    let rows_per_task = if is_in_ensemble {
        usize::MAX
    } else {
        (source.features.n_rows() / MIN_SUBTREES)
            .max(runtime.tuning.parallel_cells / MIN_SUBTREES / searched)
    };
    runtime
        .tuning
        .ranked_rows
        .min(limits.max_ranked_rows)
        .min(MAX_SUBTREE_ROWS)
        .min(MAX_SUBTREE_CELLS / searched)
        .min(rows_per_task)
}
