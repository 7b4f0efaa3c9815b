//! Newton trees on a table whose features are all binned already.
//!
//! Boosting grows hundreds of small trees on the same codes, and never looks inside a bin. So the
//! codes stay where they are, and a node is only a list of rows. The smaller child's rows are
//! fetched and tallied, and the larger child is its parent less that.

mod table;

use super::best::{Best, Cut, Pick, Spot};
use super::draw::search_drawn;
use super::judge::Judge;
use super::ladder::Ladder;
use super::lineage::Lineage;
use super::screen::{Histogram, Screen};
use super::tallied::Tallied;
use super::{Context, category};
use crate::Result;
use crate::criterion::{Criterion, Derivatives, Mergeable, Newton, Summary, Sums};
use crate::grow::{Description, Split, Splitter, grow};
use crate::kernel::{Mask, partition};
use crate::model::{Rule, Tree};
pub use table::{IndexedTable, round_hessian};

/// Screening a feature costs about as much as tallying this many cells.
const SCREEN_CELLS: usize = 2048;
const SCREENS_PER_TASK: usize = 64;
const ROUTED_PER_TASK: usize = 1 << 15;

pub struct IndexedSplitter<'a> {
    context: Context<'a, Newton>,
    table: &'a IndexedTable,
    /// By row of the table.
    ids: &'a [u32],
    derivatives: &'a [Derivatives],
    features: Vec<u32>,
}

pub struct Node<'a> {
    /// In increasing order.
    rows: &'a mut [u32],
    summary: Summary<Sums>,
    lineage: Lineage,
    /// Every feature's, end to end; empty if the node is not to be split.
    histograms: Vec<f64>,
    tallied_at: Tallied,
}

impl IndexedSplitter<'_> {
    /// Grows `empty` on all of the table's rows. Hessians must have been through [`round_hessian`].
    pub fn grow(
        context: Context<Newton>,
        (table, ids, derivatives): (&IndexedTable, &[u32], &[Derivatives]),
        (empty, max_leaves): (&Tree, Option<usize>),
        seed: u64,
    ) -> Result<Tree> {
        let mut rows: Vec<u32> = (0..derivatives.len() as u32).collect();
        let (runtime, features) = (context.runtime, (0..empty.n_features).collect());
        let splitter = IndexedSplitter { context, table, ids, derivatives, features };
        let (sums, histograms) = table.tally(&rows, derivatives, true, runtime);
        let summary = splitter.context.criterion.summary(rows.len(), sums);
        let tallied = (histograms, Tallied::at(&summary));
        let root = splitter.node(&mut rows, summary, Lineage::root(seed), tallied);
        grow(&splitter, root, empty, max_leaves, runtime)
    }
}

impl<'a> IndexedSplitter<'a> {
    fn node(
        &self,
        rows: &'a mut [u32],
        summary: Summary<Sums>,
        lineage: Lineage,
        (histograms, tallied_at): (Vec<f64>, Tallied),
    ) -> Node<'a> {
        let splits = !summary.pure && self.context.rules.has_room(summary.rows, lineage.depth);
        let histograms = if splits { histograms } else { Vec::new() };
        Node { rows, summary, lineage, histograms, tallied_at }
    }

    fn histogram<'n>(&self, node: &'n Node, feature: u32) -> Histogram<'n> {
        Histogram { tallies: &node.histograms[self.table.span(feature)], mixed: &[false; 256] }
    }

    /// Searches the likeliest features first, as their cuts rule out most others.
    fn search_picks(&self, judge: &Judge<Newton>, node: &Node, picks: &[Pick], best: &mut Best) {
        let (mut screen, mut ladder) =
            (Screen::new(judge.context.criterion.width()), Ladder::default());
        let mut side = judge.side(&[]);
        let mut outlooks = Vec::with_capacity(picks.len());
        for &pick in picks {
            let histogram = self.histogram(node, pick.feature);
            if histogram.only_bin(judge).is_some() {
                continue;
            }

            if self.context.source.is_categorical(pick.feature) {
                category::search_histogram(judge, &mut side, pick, histogram.tallies, best);
                continue;
            }
            best.varied = true;
            for &missing in histogram.missing_sides(judge) {
                screen.measure(judge, histogram, missing);
                outlooks.push((screen.top, pick, missing));
            }
        }
        outlooks.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (top, pick, missing) in outlooks {
            if top > best.floor() {
                let histogram = self.histogram(node, pick.feature);
                screen.measure(judge, histogram, missing);
                screen.offer_edges(judge, &mut side, &mut ladder, (histogram, pick, missing), best);
            }
        }
    }

    /// Moves the rows that a split sends to the side `left` to the front.
    fn partition(&self, rows: &mut [u32], split: &Split<Cut>, left: bool, n_others: usize) {
        let (runtime, (codes, n_bins)) =
            (self.context.runtime, self.table.column(split.test.feature));
        let value = |code: usize| if code < n_bins { code as f64 } else { f64::NAN };
        let leaves: [u8; 256] =
            std::array::from_fn(|code| u8::from(split.test.goes_left(value(code)) != left));
        let mut flags = vec![0; rows.len()];
        let tasks = flags.chunks_mut(ROUTED_PER_TASK).zip(rows.chunks(ROUTED_PER_TASK));
        runtime.map(rows.len() / 2, tasks, |(flags, rows)| {
            for (flag, &row) in flags.iter_mut().zip(rows) {
                *flag = leaves[usize::from(codes[row as usize])];
            }
        });
        partition(runtime.level, rows, &Mask::of_codes(runtime.level, &flags, 1, None), n_others);
    }
}

impl<'a> Splitter for IndexedSplitter<'a> {
    type Node = Node<'a>;
    type Plan = Cut;

    fn describe(&self, node: &Node) -> Description {
        self.context.describe(&node.summary)
    }

    fn value(&self, node: &Node, out: &mut Vec<f64>) {
        node.lineage.value(&self.context, &node.summary, out);
    }

    fn cells(&self, node: &Node) -> usize {
        if node.histograms.is_empty() { 0 } else { node.rows.len() * self.features.len() }
    }

    fn settle(&self, node: &Node) {
        let ids = || match self.ids.last() {
            Some(&last) if last as usize + 1 == self.ids.len() => node.rows.to_vec(),
            _ => node.rows.iter().map(|&row| self.ids[row as usize]).collect(),
        };
        self.context.leaves.inspect(|leaves| leaves.add(ids()));
    }

    fn search(&self, node: &mut Node) -> Option<Split<Cut>> {
        node.histograms.first()?;
        let judge = Judge::new(&self.context, &node.summary, &node.lineage);
        let best = search_drawn(&judge, &self.features, |picks, best| {
            let runs = picks.chunks(picks.len().div_ceil(2).clamp(1, SCREENS_PER_TASK));
            judge.search_runs(runs, picks.len() * SCREEN_CELLS, best, |picks, best| {
                self.search_picks(&judge, node, picks, best);
            });
        });
        judge.split(best, |cut| {
            let Spot::AfterBin(bin) = cut.spot else { unreachable!("no bin is reopened") };
            let next = self.histogram(node, cut.pick.feature).next_bin(&judge, bin);
            Rule::Threshold(next.map_or(f64::INFINITY, |next| f64::from(bin).midpoint(next.into())))
        })
    }

    fn divide(&self, node: Node<'a>, split: &Split<Cut>, out: &mut Vec<Node<'a>>) -> Result<()> {
        let Context { criterion, rules, runtime, .. } = &self.context;
        let Node { rows, summary, lineage, mut histograms, mut tallied_at } = node;
        let (larger_is_left, n_smaller) = split.plan.sizes(summary.rows);
        self.partition(rows, split, larger_is_left, n_smaller);
        let (larger, smaller) = rows.split_at_mut(rows.len() - n_smaller);

        let wanted = rules.has_room(larger.len() as u32, lineage.depth + 1);
        let (small_sums, small_histograms) =
            self.table.tally(smaller, self.derivatives, wanted, runtime);
        let small = criterion.summary(smaller.len(), small_sums);
        let mut large = criterion.remainder(&summary, &small);
        if !tallied_at.serves(&large) {
            let sums;
            (sums, histograms) = self.table.tally(larger, self.derivatives, wanted, runtime);
            large = criterion.summary(larger.len(), sums);
            tallied_at = Tallied::at(&large);
        } else if wanted {
            let frames = [&summary.frame, &small.frame, &large.frame];
            fearless_simd::dispatch!(runtime.level, _ => {
                criterion.accumulate(&mut histograms, -1.0, &small_histograms, frames)
            });
        }

        let small_tallied = (small_histograms, Tallied::at(&small));
        let mut children =
            [(larger, large, (histograms, tallied_at)), (smaller, small, small_tallied)];
        if !larger_is_left {
            children.swap(0, 1);
        }
        let summaries = children.each_ref().map(|child| &child.1);
        let lineages = lineage.children(&self.context, split.test.feature, summaries);
        for ((rows, summary, tallied), lineage) in children.into_iter().zip(lineages) {
            out.push(self.node(rows, summary, lineage, tallied));
        }
        Ok(())
    }
}
