//! Newton trees on a table whose features are all binned already.
//!
//! Boosting grows hundreds of small trees on the same codes, and never looks inside a bin. So the
//! codes stay where they are, and a node is only a list of rows. The smaller child's rows are
//! fetched and tallied, and the larger child is its parent less that.

mod builder;
mod columns;
mod dense_bins;
mod feature_histogram;
mod sparse_bins;
mod table;

use crate::Result;
use crate::criterion::{Derivatives, Mergeable, Newton, Summary, Sums};
use crate::grow::{Description, Split, Splitter, grow};
use crate::kernel::partition;
use crate::model::{Rule, Test, Tree};
use crate::split::Context;
use crate::split::best::{Cut, Spot};
use crate::split::histogram::subtract::Tallied;
use crate::split::judge::Judge;
use crate::split::lineage::Lineage;
pub use columns::Column;
pub use dense_bins::round_hessian;
use feature_histogram::{Prospect, Surveyor};
pub use table::BinnedTable;

/// Rows are asked for from memory this long before their turn.
const ROWS_AHEAD: usize = 32;
const ROUTED_PER_TASK: usize = 1 << 14;

/// By code, a tally of Newton's criterion.
type Histogram = Vec<[f64; 4]>;

pub struct GradientHistogramSplitter<'a> {
    context: Context<'a, Newton>,
    table: &'a BinnedTable,
    /// By row of the table.
    ids: &'a [u32],
    derivatives: &'a [Derivatives],
}

pub struct Node<'a> {
    /// In increasing order.
    rows: &'a mut [u32],
    /// As long, for a partition to move the rows to.
    spare: &'a mut [u32],
    summary: Summary<Sums>,
    lineage: Lineage,
    /// By slot; empty if the node is not to be split.
    prospects: Vec<Prospect>,
    tallied_at: Tallied,
}

impl GradientHistogramSplitter<'_> {
    /// Grows `empty` on all of the table's rows. Hessians must have been through [`round_hessian`].
    pub fn grow(
        context: Context<Newton>,
        table: &BinnedTable,
        ids: &[u32],
        derivatives: &[Derivatives],
        empty: &Tree,
        max_leaves: Option<usize>,
        seed: u64,
    ) -> Result<Tree> {
        let (mut rows, runtime) = (Vec::from_iter(0..derivatives.len() as u32), context.runtime);
        let splitter = GradientHistogramSplitter { context, table, ids, derivatives };
        let (summary, prospects) = splitter.afresh(&rows, 0, &vec![true; table.slots.len()]);
        let (lineage, tallied_at) = (Lineage::root(seed), Tallied::at(&summary));
        let root = Node {
            spare: &mut vec![0; rows.len()],
            rows: &mut rows,
            summary,
            lineage,
            prospects,
            tallied_at,
        };
        grow(&splitter, root, empty, max_leaves, runtime)
    }

    fn surveyor(&self, summary: &Summary<Sums>, depth: u32) -> Option<Surveyor<'_>> {
        let splits = !summary.pure && self.context.rules.has_room(summary.rows, depth);
        splits.then(|| Surveyor::new(&self.context, self.table, summary.clone()))
    }

    /// Tallies and screens the `wanted` slots of a node from its own rows.
    fn afresh(&self, rows: &[u32], depth: u32, wanted: &[bool]) -> (Summary<Sums>, Vec<Prospect>) {
        let Context { criterion, runtime, .. } = &self.context;
        let tally = self.table.tally(rows, self.derivatives, wanted, runtime);
        let summary = criterion.summary(rows.len(), tally.sums);
        let surveyor = self.surveyor(&summary, depth).filter(|_| !wanted.is_empty());
        (summary, surveyor.map_or(Vec::new(), |surveyor| surveyor.survey(&tally)))
    }

    /// Puts the `n_staying` rows that a test on the codes sends to the side `left` first. Returns the
    /// rows, and whichever slice is now spare.
    fn partition<'r>(
        &self,
        [rows, spare]: [&'r mut [u32]; 2],
        test: &Test<Vec<u32>>,
        (left, n_staying): (bool, usize),
    ) -> [&'r mut [u32]; 2] {
        let (runtime, column) = (self.context.runtime, &self.table.columns[test.feature as usize]);
        let (departures, cells) = (column.departures(test, left), rows.len());
        let staying = runtime.map(cells, rows.chunks_mut(ROUTED_PER_TASK), |rows| {
            let stay = column.staying(rows, &departures, runtime.level);
            partition(runtime.level, rows, &stay, rows.len() - stay.count());
            stay.count()
        });
        if staying.len() == 1 {
            return [rows, spare];
        }
        let (mut front, mut back) = spare.split_at_mut(n_staying);
        let moves = rows.chunks(ROUTED_PER_TASK).zip(staying).map(|(rows, staying)| {
            let (stay, leave) = rows.split_at(staying);
            [(stay, front.split_off_mut(..staying)), (leave, back.split_off_mut(..leave.len()))]
        });
        runtime.map(cells, moves, |moves| {
            for (from, to) in moves {
                to.expect("the cut counted the rows").copy_from_slice(from);
            }
        });
        [spare, rows]
    }
}

impl<'a> Splitter for GradientHistogramSplitter<'a> {
    type Node = Node<'a>;
    /// With the test as it applies to codes.
    type Plan = (Cut, Test<Vec<u32>>);

    fn describe(&self, node: &Node) -> Description {
        self.context.describe(&node.summary)
    }

    fn value(&self, node: &Node, out: &mut Vec<f64>) {
        node.lineage.value(&self.context, &node.summary, out);
    }

    fn cells(&self, node: &Node) -> usize {
        node.rows.len() * node.prospects.len()
    }

    fn settle(&self, node: &Node) {
        let ids = || match self.ids.last() {
            Some(&last) if last as usize + 1 == self.ids.len() => node.rows.to_vec(),
            _ => node.rows.iter().map(|&row| self.ids[row as usize]).collect(),
        };
        self.context.leaves.inspect(|leaves| leaves.add(ids()));
    }

    fn search(&self, node: &mut Node) -> Option<Split<Self::Plan>> {
        node.prospects.first()?;
        let judge = Judge::new(&self.context, &node.summary, &node.lineage);
        let (best, slots) = feature_histogram::search(&judge, self.table, &node.prospects);
        let Split { gain, test, plan } = judge.split(best, |cut| {
            let Spot::AfterBin(bin) = cut.spot else { unreachable!("no bin is reopened") };
            let next = node.prospects[slots[cut.pick.slot as usize]].view().next_bin(&judge, bin);
            let origin = self.table.columns[cut.pick.feature as usize].origin();
            Rule::Threshold(
                next.map_or(f64::INFINITY, |next| f64::from(bin).midpoint(next.into()) - origin),
            )
        })?;
        let on_levels = match &self.table.columns[test.feature as usize] {
            Column::Pooled(pooled) => test.clone().map_levels(|codes| pooled.levels(&codes)),
            _ => test.clone(),
        };
        Some(Split { gain, test: on_levels, plan: (plan, test) })
    }

    fn divide(
        &self,
        node: Node<'a>,
        split: &Split<Self::Plan>,
        out: &mut Vec<Node<'a>>,
    ) -> Result<()> {
        let (Context { criterion, rules, runtime, .. }, (cut, test)) = (&self.context, &split.plan);
        let Node { rows, spare, summary, lineage, mut prospects, mut tallied_at } = node;
        let ((larger_is_left, n_smaller), depth) = (cut.sizes(summary.rows), lineage.depth + 1);
        let n_larger = rows.len() - n_smaller;
        let [(larger, smaller), spares] = self
            .partition([rows, spare], test, (larger_is_left, n_larger))
            .map(|rows| rows.split_at_mut(n_larger));

        prospects.truncate(if rules.has_room(larger.len() as u32, depth) { usize::MAX } else { 0 });
        let wanted: Vec<bool> = prospects.iter().map(Prospect::is_open).collect();
        let tally = self.table.tally(smaller, self.derivatives, &wanted, runtime);
        let small = criterion.summary(smaller.len(), tally.sums);
        let mut large = criterion.remainder(&summary, &small);
        let surveyors = [&large, &small].map(|child| self.surveyor(child, depth));
        let small_prospects = feature_histogram::hand_down(&tally, &mut prospects, surveyors);
        if !tallied_at.serves(&large) {
            (large, prospects) = self.afresh(larger, depth, &wanted);
            tallied_at = Tallied::at(&large);
        }

        let mut children = [
            ((larger, spares.0), large, prospects, tallied_at),
            ((smaller, spares.1), small.clone(), small_prospects, Tallied::at(&small)),
        ];
        children.swap(0, usize::from(!larger_is_left));
        let lineages = lineage.children(
            &self.context,
            test.feature,
            children.each_ref().map(|child| &child.1),
        );
        for (((rows, spare), summary, prospects, tallied_at), lineage) in
            children.into_iter().zip(lineages)
        {
            out.push(Node { rows, spare, summary, lineage, prospects, tallied_at });
        }
        Ok(())
    }
}
