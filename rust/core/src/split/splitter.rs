//! What the grower asks about: stopping rules, and the choice of each node's layout.

use std::marker::PhantomData;

use super::Rules;
use super::best::{Cut, Spot};
use super::binned::Binned;
use super::draw::child_seed;
use super::judge::Judge;
use super::listed::{Listed, Rows};
use super::sparse::Sparse;
use crate::Result;
use crate::binning::Source;
use crate::criterion::{Criterion, Summary};
use crate::data::Features;
use crate::error::ensure;
use crate::grow::{Description, Split, Splitter, grow};
use crate::model::{Rule, Test, Tree, threshold_between};
use crate::runtime::Runtime;

/// Histograms keep all features tallied, which pays unless a node draws less than one in this many.
const TALLIES_PER_SORT: usize = 48;

/// What stays the same throughout the growth of a tree.
pub struct Context<'a, C> {
    pub criterion: C,
    pub source: &'a Source<'a>,
    pub rules: &'a Rules,
    pub runtime: &'a Runtime,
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
        let (mut rows, mut codes) = (Rows { ids, samples }, Vec::new());
        let splitter = RowSplitter { context, value_exponent, rows: PhantomData };
        let context = &splitter.context;
        let summary = context.criterion.summarise(&rows.samples);
        let features = context.source.features;
        let layout = if !splitter.may_split(&summary, 0) {
            Layout::Leaf
        } else if let Features::Sparse(_) = features {
            Layout::Sparse(Sparse::new(rows).into())
        } else if C::SCREENS && splitter.bins_pay(&summary, 0, 2) {
            Layout::Binned(Binned::new(context, &summary, &mut rows, &mut codes).into())
        } else {
            Layout::Listed(Listed::new(rows, (0..features.n_columns() as u32).collect()))
        };
        let root =
            Node { summary, depth: 0, seed, bounds: (f64::NEG_INFINITY, f64::INFINITY), layout };
        context.runtime.check()?;
        grow(&splitter, root, empty, max_leaves, context.runtime)
    }
}

impl<'rows, C: Criterion> RowSplitter<'_, 'rows, C> {
    #[inline]
    fn may_split(&self, node: &Summary<C::Frame>, depth: u32) -> bool {
        let rules = self.context.rules;
        !node.pure && depth < rules.max_depth && node.rows >= rules.min_split_rows
    }

    /// Whether histograms beat sorting by a `margin`. A root needs more, as it has yet to be binned.
    fn bins_pay(&self, node: &Summary<C::Frame>, depth: u32, margin: usize) -> bool {
        let Context { criterion, source, rules, runtime } = &self.context;
        // A sort is paid for by the levels below it, so near the last level histograms last longer.
        let per_channel = if rules.max_depth - depth <= 4 { 48 } else { 192 };
        let default = margin * per_channel * (2 + criterion.width());
        !rules.random_cuts
            && rules.max_features.saturating_mul(TALLIES_PER_SORT) >= source.features.n_columns()
            && node.rows as usize > runtime.tuning.sorted_rows.unwrap_or(default)
    }

    fn divide_binned(
        &self,
        mut node: Binned<'rows, C::Sample>,
        (parent, depth): (&Summary<C::Frame>, u32),
        split: &Split<Cut>,
        (larger_is_left, n_smaller): (bool, usize),
    ) -> Result<Children<'rows, C>> {
        let context = &self.context;
        let mut stay = node.route(context, split.plan.pick.slot, &split.test);
        ensure_unchanged(stay.count() == split.plan.left_rows as usize)?;
        if !larger_is_left {
            stay.invert(parent.rows as usize);
        }
        let samples = node.partition_samples(context, &stay, n_smaller);
        let summaries = samples.map(|samples| context.criterion.summarise(samples));
        let splits = summaries.each_ref().map(|summary| self.may_split(summary, depth));
        if splits == [false; 2] {
            return Ok((summaries, [Layout::Leaf, Layout::Leaf]));
        }
        let binned =
            [0, 1].map(|child| splits[child] && self.bins_pay(&summaries[child], depth, 1));
        let mut children = node.split(context, &stay, n_smaller, binned != [false; 2]);
        Binned::tally_children(context, parent, &mut children, &summaries, binned);
        let layout =
            |child: usize, node: Binned<'rows, C::Sample>| match (splits[child], binned[child]) {
                (_, true) => Layout::Binned(node.into()),
                (true, false) => Layout::Listed(node.to_listed()),
                (false, false) => Layout::Leaf,
            };
        let [larger, smaller] = children;
        Ok((summaries, [layout(0, larger), layout(1, smaller)]))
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

    #[inline]
    fn search(&self, node: &mut Self::Node) -> Option<Split<Cut>> {
        let context = &self.context;
        let judge = Judge { context, node: &node.summary, bounds: node.bounds, seed: node.seed };
        let best = match &mut node.layout {
            Layout::Binned(binned) if C::SCREENS => binned.search(&judge),
            Layout::Listed(listed) => {
                listed.search(&judge, context.rules.max_depth - node.depth - 1)
            }
            Layout::Sparse(sparse) => sparse.search(&judge),
            _ => return None,
        };
        let min_gain = context.rules.min_gain;
        let mut cut =
            best.cut.filter(|cut| min_gain == 0.0 || cut.gain + judge.tolerance() >= min_gain)?;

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
        let unless_leaf = |splits: bool, layout| if splits { layout } else { Layout::Leaf };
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
                let smaller = Layout::Listed(larger.split_off(context, rows, &marks, splits));
                (
                    summaries,
                    [
                        unless_leaf(splits[0], Layout::Listed(larger)),
                        unless_leaf(splits[1], smaller),
                    ],
                )
            }
            Layout::Sparse(mut parent) => {
                let mut marks = parent.marks(&split.plan, &split.test, larger_is_left);
                let (smaller, summaries, splits) =
                    self.divide_rows(&mut parent.rows, &mut marks, n_smaller, depth)?;
                let larger = std::mem::replace(
                    &mut parent.rows,
                    Rows { ids: Vec::new(), samples: Vec::new() },
                );
                let [larger, smaller] =
                    [larger, smaller].map(|rows| Layout::Sparse(parent.child(rows).into()));
                (summaries, [unless_leaf(splits[0], larger), unless_leaf(splits[1], smaller)])
            }
            _ => unreachable!("a leaf has no split"),
        };
        if !larger_is_left {
            summaries.swap(0, 1);
            layouts.swap(0, 1);
        }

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
                layout,
            });
        }
        Ok(())
    }
}
