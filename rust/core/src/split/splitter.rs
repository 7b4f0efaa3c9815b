//! What the grower asks about: stopping rules, and the choice of each node's layout.

use std::marker::PhantomData;

use super::best::{Cut, Spot};
use super::binned::Binned;
use super::draw::child_seed;
use super::judge::Judge;
use super::listed::{Listed, Rows};
use super::sparse::Sparse;
use super::{LeafRows, Rules};
use crate::Result;
use crate::binning::{Codes, SharedCodes, Source};
use crate::criterion::{Criterion, Summary};
use crate::data::Features;
use crate::error::ensure;
use crate::grow::{Description, Split, Splitter, grow};
use crate::model::{Rule, Test, Tree, threshold_between};
use crate::runtime::Runtime;

/// Reopening a cell costs as much as carrying this many down a level in sorted order.
const CARRIES_PER_REOPENING: usize = 5;
/// However much it reopens, a node is only sorted if it has at most this many cells, or at most a
/// 32nd of the table's.
const SORTABLE_CELLS: usize = 1 << 23;

/// What stays the same throughout the growth of a tree.
pub struct Context<'a, C> {
    pub criterion: C,
    pub source: &'a Source<'a>,
    pub rules: &'a Rules,
    pub runtime: &'a Runtime,
    /// The table's codes, if they have been made already.
    pub codes: Option<&'a SharedCodes>,
    /// Where to note the rows of each leaf, if anywhere.
    pub leaves: Option<&'a LeafRows>,
}

/// Splits rows that are held in memory.
pub struct RowSplitter<'a, 'rows, C> {
    context: Context<'a, C>,
    /// Predictions are the criterion's times two to this power.
    value_exponent: i32,
    rows: PhantomData<&'rows ()>,
}

pub struct Node<'rows, C: Criterion> {
    summary: Summary<C::Frame>,
    depth: u32,
    seed: u64,
    bounds: (f64, f64),
    /// The features used on the way here, if interactions are limited.
    path: Box<[u32]>,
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

impl<'a, C: Criterion> RowSplitter<'a, '_, C> {
    /// Grows `empty` on the rows `ids`, which have these samples.
    pub fn grow(
        context: Context<'a, C>,
        (ids, samples): (Vec<u32>, Vec<C::Sample>),
        (empty, value_exponent): (&Tree, i32),
        max_leaves: Option<usize>,
        seed: u64,
    ) -> Result<Tree> {
        let Context { source, runtime, codes: shared, .. } = context;
        let (mut rows, mut codes) = (Rows { ids, samples }, None);
        let splitter = RowSplitter { context, value_exponent, rows: PhantomData };
        let summary = splitter.context.criterion.summarise(&rows.samples);
        let layout = if !splitter.may_split(&summary, 0) {
            splitter.leaf(&rows.ids)
        } else if let Features::Sparse(_) = source.features {
            Layout::Sparse(Sparse::new(rows).into())
        } else if C::SCREENS
            && splitter.bins_pay(rows.ids.len() / (1 + usize::from(shared.is_none())), 0)
        {
            // Binning is extra work, for which a root must be twice as large.
            let lend = |shared: &SharedCodes| shared.lend(&rows.ids, runtime);
            let codes =
                codes.insert(shared.map_or_else(|| Codes::new(source, &rows.ids, runtime), lend));
            Layout::Binned(Binned::new(&splitter.context, &summary, &mut rows, codes).into())
        } else {
            Layout::Listed(Listed::new(rows, (0..source.features.n_columns() as u32).collect()))
        };
        let bounds = (f64::NEG_INFINITY, f64::INFINITY);
        let root = Node { summary, depth: 0, seed, bounds, path: Box::default(), layout };
        let tree = runtime.check().and_then(|()| grow(&splitter, root, empty, max_leaves, runtime));
        shared.zip(codes).into_iter().for_each(|(shared, codes)| shared.take_back(codes));
        tree
    }
}

impl<'rows, C: Criterion> RowSplitter<'_, 'rows, C> {
    #[inline]
    fn may_split(&self, node: &Summary<C::Frame>, depth: u32) -> bool {
        !node.pure && self.has_room(node.rows, depth)
    }

    #[inline]
    fn has_room(&self, rows: u32, depth: u32) -> bool {
        let rules = self.context.rules;
        depth < rules.max_depth && rows >= rules.min_split_rows && rows / 2 >= rules.min_leaf_rows
    }

    /// The layout of a node that will not be split.
    #[inline]
    fn leaf(&self, ids: &[u32]) -> Layout<'rows, C::Sample> {
        self.context.leaves.inspect(|leaves| leaves.add(ids));
        Layout::Leaf
    }

    /// Whether histograms beat sorting.
    fn bins_pay(&self, rows: usize, depth: u32) -> bool {
        let Context { criterion, source, rules, runtime, .. } = &self.context;
        // A sort is paid for by the levels below it, so near the last level histograms last longer.
        let per_channel = match () {
            () if !C::HAS_IMPURITY => 4,
            () if rules.max_depth - depth <= 4 => 48,
            () => 192,
        };
        rules.suit_histograms(source.features.n_columns())
            && rows > runtime.tuning.sorted_rows.unwrap_or(per_channel * (2 + criterion.width()))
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
            keeps_bins && self.has_room(rows as u32, depth) && self.bins_pay(rows, depth)
        });
        let (mut children, summaries) = node.split(context, (&stay, n_smaller), large[0]);
        let binned = [0, 1].map(|child| large[child] && !summaries[child].pure);
        Binned::tally_children(context, parent, &mut children, &summaries, binned);
        let layout = |child: usize, node: Binned<'rows, C::Sample>| match binned[child] {
            true => Layout::Binned(node.into()),
            false if self.may_split(&summaries[child], depth) => Layout::Listed(node.to_listed()),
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

    /// The prediction that monotonic constraints apply to: the target's, or the second class's.
    fn level(&self, node: &Summary<C::Frame>) -> f64 {
        let mut value = Vec::new();
        self.context.criterion.value(node, &mut value);
        value[value.len() - 1]
    }
}

/// The table is borrowed, so another thread can write to it between a search and its split.
fn ensure_unchanged(holds: bool) -> Result<()> {
    ensure!(holds, "X was changed while the tree was being fitted");
    Ok(())
}

impl<'rows, C: Criterion> Splitter for RowSplitter<'_, 'rows, C> {
    type Node = Node<'rows, C>;
    type Plan = Cut;

    fn describe(&self, Node { summary, .. }: &Self::Node) -> Description {
        Description {
            rows: summary.rows,
            weight: summary.weight,
            impurity: summary.cost / summary.weight,
        }
    }

    #[inline]
    fn value(&self, node: &Self::Node, out: &mut Vec<f64>) {
        self.context.criterion.value(&node.summary, out);
        let (low, high) = node.bounds;
        match out.as_mut_slice() {
            [value] => *value = value.clamp(low, high),
            [first, second] if !(low..=high).contains(second) => {
                *second = second.clamp(low, high);
                *first = 1.0 - *second;
            }
            _ => {}
        }
        if self.value_exponent != 0 {
            out.iter_mut().for_each(|value| *value = libm::scalbn(*value, self.value_exponent));
        }
    }

    fn cells(&self, node: &Self::Node) -> usize {
        let features = self.context.source.features;
        let per_row = match &node.layout {
            Layout::Leaf => 0,
            Layout::Binned(binned) => binned.n_columns(),
            Layout::Listed(listed) => listed.features.len(),
            Layout::Sparse(_) => features.n_cells() / features.n_rows(),
        };
        per_row * node.summary.rows as usize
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
        let allowed = &context.rules.allowed_after(&node.path, context.source.features.n_columns());
        let judge =
            Judge { context, node: &node.summary, bounds: node.bounds, seed: node.seed, allowed };
        let best = match &mut node.layout {
            Layout::Binned(binned) if C::SCREENS => binned.search(&judge),
            Layout::Listed(listed) => {
                listed.search(&judge, context.rules.max_depth - node.depth - 1)
            }
            Layout::Sparse(sparse) => sparse.search(&judge),
            _ => return None,
        };
        let min_gain = context.rules.min_gain;
        let is_enough = |cut: &Cut| match C::HAS_IMPURITY {
            true => min_gain == 0.0 || cut.gain + judge.tolerance() >= min_gain,
            false => cut.gain > judge.tolerance(),
        };
        let mut cut = best.cut.filter(is_enough)?;

        let feature = cut.pick.feature;
        let value = |id: u32| {
            context.source.seen(feature, context.source.features.get(feature, id as usize))
        };
        let rule = match (&mut cut.spot, &node.layout) {
            (Spot::Known(rule), _) => std::mem::replace(rule, Rule::Threshold(f64::NAN)),
            (Spot::BetweenRows(low, high), _) => {
                Rule::Threshold(threshold_between(value(*low), value(*high)))
            }
            (Spot::AfterBin(bin), Layout::Binned(binned)) => {
                Rule::Threshold(binned.threshold_after(&judge, cut.pick, *bin))
            }
            (Spot::AfterBin(_), _) => unreachable!("only binned nodes leave a cut at a bin"),
        };
        let missing_left = cut.missing.goes_left(cut.left_rows, node.summary.rows);
        Some(Split { gain: cut.gain, test: Test::binary(feature, missing_left, rule), plan: cut })
    }

    #[inline]
    fn divide(
        &self,
        node: Self::Node,
        split: &Split<Cut>,
        out: &mut Vec<Self::Node>,
    ) -> Result<()> {
        let (context, depth) = (&self.context, node.depth + 1);
        let (left_rows, right_rows) =
            (split.plan.left_rows, node.summary.rows - split.plan.left_rows);
        let (larger_is_left, n_smaller) =
            (left_rows >= right_rows, left_rows.min(right_rows) as usize);

        let (mut summaries, mut layouts) = match node.layout {
            Layout::Binned(binned) if C::SCREENS => self.divide_binned(
                *binned,
                (&node.summary, depth),
                split,
                (larger_is_left, n_smaller),
            )?,
            Layout::Listed(mut larger) => {
                let mut marks = larger.marks(context, &split.plan, &split.test, larger_is_left);
                let (rows, summaries, splits) =
                    self.divide_rows(&mut larger.rows, &mut marks, n_smaller, depth)?;
                let smaller = larger.split_off(context, rows, &marks, splits);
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
        if !larger_is_left {
            summaries.swap(0, 1);
            layouts.swap(0, 1);
        }

        let path: Box<[u32]> = match context.rules.interactions.is_empty() {
            true => Box::default(),
            false => [&node.path[..], &[split.test.feature]].concat().into(),
        };
        let mut bounds = [node.bounds; 2];
        let direction = context.rules.direction(split.test.feature);
        if direction != 0 {
            let middle = self.level(&summaries[0]).midpoint(self.level(&summaries[1]));
            let middle = middle.clamp(node.bounds.0, node.bounds.1);
            bounds[usize::from(direction < 0)].1 = middle;
            bounds[usize::from(direction > 0)].0 = middle;
        }
        for (child, (summary, layout)) in summaries.into_iter().zip(layouts).enumerate() {
            out.push(Node {
                summary,
                depth,
                seed: child_seed(node.seed, child),
                bounds: bounds[child],
                path: path.clone(),
                layout,
            });
        }
        Ok(())
    }
}
