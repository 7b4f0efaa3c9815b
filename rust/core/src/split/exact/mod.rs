//! What the grower asks about: stopping rules, and the choice of each node's layout.

pub mod binned;
mod column;
pub mod presorted;
pub mod sparse;

use std::marker::PhantomData;
use std::sync::Arc;

use crate::Result;
use crate::binning::{Codes, SharedCodes};
use crate::criterion::{Criterion, Summary};
use crate::data::Features;
use crate::error::ensure;
use crate::grow::{Description, Split, Splitter, grow};
use crate::kernel::with_zeros;
use crate::model::{Rule, Tree, threshold_between};
use crate::split::Context;
use crate::split::best::{Cut, Spot};
use crate::split::exact::presorted::{Listed, Rows};
use crate::split::judge::Judge;
use crate::split::lineage::Lineage;
use binned::Binned;
use sparse::{Sparse, Table};

/// Reopening a cell costs as much as carrying this many down a level in sorted order.
const CARRIES_PER_REOPENING: usize = 5;
/// However much it reopens, a node is only sorted if it has at most this many cells, or at most a
/// 32nd of the table's.
const SORTABLE_CELLS: usize = 1 << 23;

/// What the trees of an ensemble prepare only once.
pub enum SharedColumns {
    Codes(SharedCodes),
    Sparse(Arc<Table>),
}

/// Splits rows that are held in memory.
pub struct ExactSplitter<'a, 'rows, C> {
    context: Context<'a, C>,
    rows: PhantomData<&'rows ()>,
}

pub struct Node<'rows, C: Criterion> {
    summary: Summary<C::Frame>,
    lineage: Lineage,
    layout: Layout<'rows, C::Sample>,
}

enum Layout<'rows, S> {
    /// The node will not be split, so its rows are not kept.
    Leaf,
    Binned(Box<Binned<'rows, S>>),
    Listed(Listed<S>),
    Sparse(Box<Sparse<S>>),
}

/// A node's two children: first the one with more rows.
type Children<'rows, C> =
    ([Summary<<C as Criterion>::Frame>; 2], [Layout<'rows, <C as Criterion>::Sample>; 2]);

impl<'a, C: Criterion> ExactSplitter<'a, '_, C> {
    /// Grows `empty` on the rows `ids`, which have these samples. Their columns may be `shared`.
    pub fn grow(
        context: Context<'a, C>,
        mut rows: Rows<C::Sample>,
        shared: Option<&SharedColumns>,
        empty: &Tree,
        max_leaves: Option<usize>,
        lineage: Lineage,
    ) -> Result<Tree> {
        let Context { source, runtime, .. } = context;
        let shared_codes =
            if let Some(SharedColumns::Codes(codes)) = shared { Some(codes) } else { None };
        let mut codes = None;
        let splitter = ExactSplitter { context, rows: PhantomData };
        let summary = splitter.context.criterion.summarise(&rows.samples);
        let layout = if !splitter.may_split(&summary, lineage.depth) {
            splitter.leaf(&rows.ids)
        } else if let Features::Sparse(_) = source.features {
            let table =
                if let Some(SharedColumns::Sparse(table)) = shared { Some(table) } else { None };
            Layout::Sparse(Sparse::new(rows, table).into())
        } else if C::SCREENS
            && splitter.bins_pay(rows.ids.len(), lineage.depth)
            && (shared_codes.is_some() || splitter.binning_pays(rows.ids.len()))
        {
            let lend = |shared: &SharedCodes| shared.lend(&rows.ids, runtime);
            let codes = codes
                .insert(shared_codes.map_or_else(|| Codes::new(source, &rows.ids, runtime), lend));
            Layout::Binned(Binned::new(&splitter.context, &summary, &mut rows, codes).into())
        } else {
            Layout::Listed(Listed::new(rows, (0..source.features.n_columns() as u32).collect()))
        };
        let root = Node { summary, lineage, layout };
        let tree = runtime.check().and_then(|()| grow(&splitter, root, empty, max_leaves, runtime));
        shared_codes.zip(codes).into_iter().for_each(|(shared, codes)| shared.take_back(codes));
        tree
    }
}

impl<'rows, C: Criterion> ExactSplitter<'_, 'rows, C> {
    #[inline]
    fn may_split(&self, node: &Summary<C::Frame>, depth: u32) -> bool {
        !node.pure && self.context.rules.has_room(node.rows, depth)
    }

    /// The layout of a node that will not be split.
    #[inline]
    fn leaf(&self, ids: &[u32]) -> Layout<'rows, C::Sample> {
        self.context.leaves.inspect(|leaves| leaves.add(ids.to_vec()));
        Layout::Leaf
    }

    /// Whether histograms beat sorting.
    fn bins_pay(&self, rows: usize, depth: u32) -> bool {
        let Context { criterion, source, rules, runtime, .. } = &self.context;
        // A sort is paid for by the levels below it, so near the last level histograms last longer.
        let per_channel = match () {
            () if !C::HAS_IMPURITY => 4,
            () if rules.random_cuts => 80,
            () if rules.max_depth - depth <= 4 => 48,
            () if rules.max_features < source.features.n_columns() / 2 => 80,
            () => 192,
        };
        // Every column is split with the node, whether or not it is drawn.
        let columns = source.features.n_columns();
        let for_undrawn = 32 * (columns / rules.max_features);
        let default = per_channel * (2 + criterion.width()) + for_undrawn;
        rules.suit_histograms(columns) && rows > runtime.tuning.sorted_rows.unwrap_or(default)
    }

    /// Whether binning every column costs less than sorting those that are drawn, level by level.
    fn binning_pays(&self, rows: usize) -> bool {
        // Rough costs in nanoseconds.
        const SORT_CELL: usize = 8;
        const BIN_CELL: usize = 3;
        const BIN_COLUMN: usize = 100_000;
        let Context { source, rules, runtime, .. } = &self.context;
        let columns = source.features.n_columns();
        let levels = rules.max_depth.min(rows.ilog2()) as usize;
        let sorting = rules.max_features.min(columns) * levels * rows * SORT_CELL;
        runtime.tuning.sorted_rows.is_some() || sorting > columns * (rows * BIN_CELL + BIN_COLUMN)
    }

    /// Whether a node's bounds ruled out so little, as they do on noise, that its children had
    /// better be sorted once and for all.
    fn bounds_failed(&self, node: &Binned<C::Sample>, depth: u32) -> bool {
        let Context { source, rules, runtime, .. } = &self.context;
        let cells = node.ids().len() * node.n_columns();
        runtime.tuning.sorted_rows.is_none()
            && node.reopened() * CARRIES_PER_REOPENING > cells
            && cells <= SORTABLE_CELLS.max(source.features.n_cells() / 32)
            && rules.max_depth - depth > 4
    }

    fn divide_binned(
        &self,
        node: Binned<'rows, C::Sample>,
        (parent, depth): (&Summary<C::Frame>, u32),
        split: &Split<Cut>,
        (larger_is_left, n_smaller): (bool, usize),
    ) -> Result<Children<'rows, C>> {
        let (context, rows) = (&self.context, parent.rows as usize);
        let mut stay = node.route(context, split.plan.pick.slot, &split.test);
        ensure_unchanged(stay.count() == split.plan.left_rows as usize)?;
        if !larger_is_left {
            stay.invert(rows);
        }
        let keeps_bins = !self.bounds_failed(&node, depth);
        let large = [rows - n_smaller, n_smaller].map(|rows| {
            keeps_bins
                && self.context.rules.has_room(rows as u32, depth)
                && self.bins_pay(rows, depth)
        });
        let (mut children, summaries) = node.split(context, (&stay, n_smaller), large[0]);
        let binned = [0, 1].map(|child| large[child] && !summaries[child].pure);
        Binned::tally_children(context, parent, &mut children, &summaries, binned);
        let layout = |child: usize, node: Binned<'rows, C::Sample>| match binned[child] {
            true => Layout::Binned(node.into()),
            false if self.may_split(&summaries[child], depth) => {
                context.source.features.prefetch_rows(node.ids());
                Layout::Listed(node.to_listed())
            }
            false => self.leaf(node.ids()),
        };
        let [larger, smaller] = children;
        let layouts = [layout(0, larger), layout(1, smaller)];
        Ok((summaries, layouts))
    }

    /// Splits off the rows whose mark is zero. Returns them, and both children's summaries and
    /// whether each may be split.
    #[inline]
    #[expect(clippy::type_complexity, reason = "a private step shared by two layouts")]
    fn divide_rows(
        &self,
        rows: &mut Rows<C::Sample>,
        marks: &mut [u32],
        n_smaller: usize,
        depth: u32,
    ) -> Result<(Rows<C::Sample>, [Summary<C::Frame>; 2], [bool; 2])> {
        ensure_unchanged(marks.iter().sum::<u32>() as usize == marks.len() - n_smaller)?;
        let smaller = rows.split_off(marks, n_smaller);
        let criterion = &self.context.criterion;
        let summaries = [criterion.summarise(&rows.samples), criterion.summarise(&smaller.samples)];
        let splits = [self.may_split(&summaries[0], depth), self.may_split(&summaries[1], depth)];
        Ok((smaller, summaries, splits))
    }
}

/// The table is borrowed, so another thread can write to it between a search and its split.
fn ensure_unchanged(holds: bool) -> Result<()> {
    ensure!(holds, "X was changed while the tree was being fitted");
    Ok(())
}

impl<'rows, C: Criterion> Splitter for ExactSplitter<'_, 'rows, C> {
    type Node = Node<'rows, C>;
    type Plan = Cut;

    fn describe(&self, node: &Self::Node) -> Description {
        self.context.describe(&node.summary)
    }

    #[inline]
    fn value(&self, node: &Self::Node, out: &mut Vec<f64>) {
        node.lineage.value(&self.context, &node.summary, out);
    }

    fn cells(&self, node: &Self::Node) -> usize {
        let features = self.context.source.features;
        let per_row = match &node.layout {
            Layout::Leaf => 0,
            Layout::Binned(binned) => binned.n_columns(),
            Layout::Listed(listed) => listed.features.len(),
            Layout::Sparse(_) => features.n_cells() / features.n_rows(),
        };
        per_row.min(self.context.rules.max_features) * node.summary.rows as usize
    }

    fn settle(&self, node: &Self::Node) {
        match &node.layout {
            Layout::Leaf => return,
            Layout::Binned(binned) => self.leaf(binned.ids()),
            Layout::Listed(listed) => self.leaf(&listed.rows.ids),
            Layout::Sparse(sparse) => self.leaf(&sparse.rows.ids),
        };
    }

    #[inline]
    fn search(&self, node: &mut Self::Node) -> Option<Split<Cut>> {
        let context = &self.context;
        let judge = Judge::new(context, &node.summary, &node.lineage);
        let best = match &mut node.layout {
            Layout::Binned(binned) if C::SCREENS => binned.search(&judge),
            Layout::Listed(listed) => {
                listed.search(&judge, context.rules.max_depth - node.lineage.depth - 1)
            }
            Layout::Sparse(sparse) => sparse.search(&judge),
            _ => return None,
        };
        judge.split(best, |cut| {
            let (source, feature) = (context.source, cut.pick.feature);
            let value = |id: u32| source.seen(feature, source.features.get(feature, id as usize));
            Rule::Threshold(match (&cut.spot, &node.layout) {
                (Spot::BetweenRows(low, high), _) => threshold_between(value(*low), value(*high)),
                (Spot::AfterBin(bin), Layout::Binned(binned)) => {
                    binned.threshold_after(&judge, cut.pick, *bin)
                }
                _ => unreachable!("only binned nodes leave a cut at a bin"),
            })
        })
    }

    #[inline]
    fn divide(
        &self,
        node: Self::Node,
        split: &Split<Cut>,
        out: &mut Vec<Self::Node>,
    ) -> Result<()> {
        let (context, depth) = (&self.context, node.lineage.depth + 1);
        let (larger_is_left, n_smaller) = split.plan.sizes(node.summary.rows);
        let ([larger, smaller], [larger_layout, smaller_layout]) = match node.layout {
            Layout::Binned(binned) if C::SCREENS => self.divide_binned(
                *binned,
                (&node.summary, depth),
                split,
                (larger_is_left, n_smaller),
            )?,
            Layout::Listed(mut larger) => {
                let (smaller, summaries, splits) = with_zeros(larger.rows.ids.len(), |marks| {
                    larger.mark(context, (&split.plan, &split.test), larger_is_left, marks);
                    let divided = self.divide_rows(&mut larger.rows, marks, n_smaller, depth);
                    divided.map(|(rows, summaries, splits)| {
                        (larger.split_off(context, rows, marks, splits), summaries, splits)
                    })
                })?;
                let layout = |splits, node: Listed<_>| {
                    if splits { Layout::Listed(node) } else { self.leaf(&node.rows.ids) }
                };
                (summaries, [layout(splits[0], larger), layout(splits[1], smaller)])
            }
            Layout::Sparse(mut parent) => {
                let mut marks = parent.marks(&split.plan, &split.test, larger_is_left);
                let (smaller, summaries, splits) =
                    self.divide_rows(&mut parent.rows, &mut marks, n_smaller, depth)?;
                let larger = std::mem::replace(
                    &mut parent.rows,
                    Rows { ids: Vec::new(), samples: Vec::new() },
                );
                let layout = |splits, rows: Rows<_>| {
                    if splits {
                        Layout::Sparse(parent.child(rows).into())
                    } else {
                        self.leaf(&rows.ids)
                    }
                };
                (summaries, [layout(splits[0], larger), layout(splits[1], smaller)])
            }
            _ => unreachable!("a leaf has no split"),
        };
        let by_side = if larger_is_left { [&larger, &smaller] } else { [&smaller, &larger] };
        let [left, right] = node.lineage.children(context, split.test.feature, by_side);
        if larger_is_left {
            out.push(Node { summary: larger, lineage: left, layout: larger_layout });
            out.push(Node { summary: smaller, lineage: right, layout: smaller_layout });
        } else {
            out.push(Node { summary: smaller, lineage: left, layout: smaller_layout });
            out.push(Node { summary: larger, lineage: right, layout: larger_layout });
        }
        Ok(())
    }
}
