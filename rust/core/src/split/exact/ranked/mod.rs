//! Subtrees that are searched by counting, and that never sort or move a column.
//!
//! Real columns mostly have few distinct values, and a small node has fewer still. So a subtree's values are
//! replaced by ranks once ([`ranking`], [`table`]), or a forest's once for all its trees ([`shared`]). A node is
//! then a stretch of a list of rows. Its [`search`] adds the rows up by rank ([`counts`], [`scan`]) and tries
//! a threshold between each two ranks that occur ([`reader`]). That costs a few instructions a row, and the
//! arithmetic of a split ([`scorers`]) only once for each distinct value. The smallest nodes compare [`pairs`]
//! of rows.
//!
//! Nearly all of a full tree's nodes are here, and most have a handful of rows. So a node is a few numbers,
//! and growing it allocates nothing unless it has [`categories`] to search.

mod bin;
mod categories;
mod counts;
mod divider;
mod features;
mod orders;
mod packed;
mod pairs;
mod ranking;
mod reader;
mod scan;
mod scorers;
mod search;
mod shared;
mod table;
mod vectors;

use std::hint::select_unpredictable;
use std::ops::Range;

use crate::Result;
use crate::criterion::{Criterion, ListedRows, Summary, TargetChannels, TwoClassCounts};
use crate::grow::{Description, GrowingTree, Slot};
use crate::math::rng::child_seed;
use crate::split::TreeContext;
use crate::split::node_context::NodeContext;
use divider::Divider;
pub use orders::ColumnOrders;
pub use ranking::MAX_RANKS;
use search::{RankSearch, RankedSplit, SearchedNode};
pub use shared::rank_whole_table;
pub use table::RankTable;

/// Only nodes of at least this many rows look whether the fit is to stop.
const MIN_ROWS_TO_CHECK: u32 = 64;
/// The tree's values grow by this many nodes at a time.
const VALUES_PER_EXTENSION: usize = 64;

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

/// A node's place in a list of rows, which lies within its parent's.
#[derive(Clone, Copy)]
struct Stretch {
    start: u32,
    end: u32,
}

impl Stretch {
    #[inline(always)]
    fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline(always)]
    fn contains(self, other: Self) -> bool {
        (self.start <= other.start) & (other.end <= self.end)
    }
}

#[derive(Clone, Copy)]
struct PendingNode {
    slot: usize,
    stretch: Stretch,
    depth: u32,
    seed: u64,
    counts: Option<TwoClassCounts>,
}

/// Fills `slot` with a node's subtree, depth first and on this thread.
#[inline(never)]
pub fn grow_subtree<C: Criterion>(
    context: &TreeContext<C>,
    RankedRows { table, mut rows, samples, ids }: RankedRows<C::Sample>,
    &NodeContext { depth: root_depth, seed, .. }: &NodeContext,
    Slot { growing, index }: Slot,
) -> Result<()> {
    let TreeContext { criterion, limits, runtime, .. } = context;
    let mut channels = criterion.prepare_channels(&mut rows, samples, limits.weights_are_counts);
    let mut search = RankSearch::new(context, table, &channels);
    let mut divider = Divider::new(table);
    let n_rows = rows.len();
    // Two lists, end to end. A node divides its rows into the same stretch of the one that it is not in.
    rows.resize(2 * n_rows, 0);
    let (even_list, odd_list) = rows.split_at_mut(n_rows);

    let stretch = Stretch { start: 0, end: n_rows as u32 };
    let mut node = PendingNode { slot: index, stretch, depth: root_depth, seed, counts: None };
    let mut pending: Vec<PendingNode> = Vec::new();
    let mut follows_parent = false;
    loop {
        let PendingNode { slot, stretch, depth, seed, counts } = node;
        let (list, next_list) = if (depth - root_depth) % 2 == 0 {
            (&*even_list, &mut *odd_list)
        } else {
            (&*odd_list, &mut *even_list)
        };
        let rows = ListedRows { rows: &list[stretch.range()], samples };
        let counts = counts.filter(|_| C::HAS_CLASSES);
        let summary = match counts {
            Some(counts) => {
                criterion.choose_channel_of_counts(rows.rows.len() as u32, counts, &mut channels)
            }
            None => criterion.choose_channels(rows, &mut search.targets.by_row, &mut channels),
        };
        let mut split = None;
        if !summary.pure && channels.allows_split() && limits.allows_split(summary.rows, depth) {
            let sibling = pending.last().filter(|_| follows_parent);
            let sibling_rows = sibling.map(|sibling| &list[sibling.stretch.range()]);
            let (summary, channels) = (&summary, &channels);
            split = search.search(&SearchedNode {
                stretch,
                rows,
                sibling_rows,
                summary,
                channels,
                is_converted: counts.is_some(),
                seed,
            });
        }
        if summary.rows >= MIN_ROWS_TO_CHECK {
            runtime.check()?;
        }
        record(context, growing, slot, &summary, &channels, split.is_none());

        follows_parent = split.is_some();
        let Some(split) = split else {
            if let Some(leaves) = context.leaves {
                leaves.add(sorted_ids(rows.rows, ids));
            }
            let Some(next) = pending.pop() else { break };
            node = next;
            continue;
        };
        let left_sums = match &split {
            RankedSplit::Threshold(found) => Some(found.left_sums),
            RankedSplit::Levels(_) => None,
        };
        let left_rows =
            divider.divide(split, rows.rows, &mut next_list[stretch.range()], growing, slot);
        let first_child = growing.add_children(slot, 2);

        // The larger child comes first, as it may take over its parent's counts.
        let middle = stretch.start + left_rows;
        let counts = channels.two_class_counts().filter(|_| C::HAS_CLASSES).map(|counts| {
            let left = &next_list[stretch.start as usize..middle as usize];
            (counts, left_sums.unwrap_or_else(|| search.sums_of(left)))
        });
        let child = |is_right: bool| PendingNode {
            slot: first_child + usize::from(is_right),
            stretch: Stretch {
                start: select_unpredictable(is_right, middle, stretch.start),
                end: select_unpredictable(is_right, stretch.end, middle),
            },
            depth: depth + 1,
            seed: child_seed(seed, is_right.into()),
            counts: counts.map(|(counts, left_sums)| counts.part(left_sums, is_right)),
        };
        let larger_is_right = 2 * left_rows < summary.rows;
        pending.push(child(!larger_is_right));
        node = child(larger_is_right);
    }
    divider.set_thresholds(context.source, growing);
    runtime.check()
}

/// Puts a node in its slot, but for its test.
#[inline(always)]
fn record<C: Criterion>(
    context: &TreeContext<C>,
    growing: &mut GrowingTree,
    slot: usize,
    &Summary { rows, weight, cost, .. }: &Summary<()>,
    channels: &TargetChannels,
    is_leaf: bool,
) {
    growing.describe(slot, Description { rows, weight, impurity: cost / weight });
    let values = growing.values();
    if values.stores(is_leaf) {
        values.extend_to((slot + 1).next_multiple_of(VALUES_PER_EXTENSION));
        if C::HAS_CLASSES {
            values.set_numbers(slot, channels.class_shares(weight));
        } else if channels.are_outputs() {
            let predictions = channels.predictions().iter();
            values
                .set_numbers(slot, (0..).zip(predictions.map(|&mean| context.in_user_units(mean))));
        } else {
            values.set_numbers(slot, [(0, context.in_user_units(channels.mean()))].into_iter());
        }
    }
}

fn sorted_ids(rows: &[u32], ids: Option<&[u32]>) -> Vec<u32> {
    let mut ids: Vec<_> =
        rows.iter().map(|&row| ids.map_or(row, |ids| ids[row as usize])).collect();
    ids.sort_unstable();
    ids
}
