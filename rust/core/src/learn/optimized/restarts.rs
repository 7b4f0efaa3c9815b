//! Searching from several roots, until the work that was allowed is done.

use super::search::{Node, Search};
use super::subtree::{Budget, Split, Subtree};

/// The most rounds of refitting a whole tree.
pub const MAX_REFITS: usize = 3;
const MAX_TRADES: usize = 2;
/// The shares of the work that go to the best pair of splits, and to finishing roots greedily.
const PAIR_SHARE: f64 = 0.1;
const ROOT_SHARE: f64 = 0.25;
/// The few features that are best alone are tried as roots anyway.
const MIN_PAIR_ORDERS: usize = 4;
const MIN_ROOTS: usize = 12;
const MAX_ROOTS: usize = 4096;
/// This many of a new best tree's splits are tried as roots.
const PROMOTED_SPLITS: usize = 6;
/// A nearly perfect tree may be made perfect, which is worth so many times the work.
const NEARLY_PERFECT_WORK: f64 = 4.0;
/// Refitting a tree takes about as long as growing so many.
const TREES_PER_REFIT: f64 = 12.0;

/// A root that is yet to be searched from.
struct Start {
    /// Its greedy tree.
    tree: Subtree,
    /// The number of roots on the same feature that have been searched from.
    rivals: usize,
}

impl Start {
    fn feature(&self) -> Option<usize> {
        self.tree.branch().map(|branch| branch.root.split.feature)
    }
}

impl Search<'_> {
    /// Good trees for the whole table, the best first. `on_progress` is told the share of the work done.
    pub fn restarts(
        &self,
        budget: Budget,
        allowed_work: f64,
        on_progress: &mut dyn FnMut(f64),
    ) -> Vec<Subtree> {
        let root = self.root();
        if budget.leaves <= 2 {
            return vec![self.solve(&root, budget)];
        }
        let affordable_orders =
            |work: f64| (work / self.depth_two_work(root.rows.len(), 1)) as usize;
        let depth_two =
            |n_orders| self.depth_two(&root, &Subtree::LEAF, budget.leaves.min(4), n_orders);
        if budget.depth == 2 {
            let n_orders =
                affordable_orders(4.0 * allowed_work).max(self.settings.depth_two_orders);
            return vec![self.refit(&root, depth_two(n_orders), budget, MAX_REFITS)];
        }
        let greedy = self.grow(&root, &Subtree::LEAF, budget, 0);
        // The best pair of splits finds features that tell nothing alone.
        let n_orders = affordable_orders(PAIR_SHARE * allowed_work);
        let n_orders = if n_orders < MIN_PAIR_ORDERS { 0 } else { n_orders };
        let given = [depth_two(n_orders).splits(), greedy.splits()].concat();
        let mut work = self.depth_two_work(root.rows.len(), n_orders);

        let growth_work = self.growth_work(root.rows.len(), budget);
        let n_roots =
            ((ROOT_SHARE * allowed_work / growth_work) as usize).clamp(MIN_ROOTS, MAX_ROOTS);
        let mut untried = self.candidates(&root, &given[..given.len().min(n_roots / 2)], n_roots);
        let (mut tried, mut starts, mut found) = (Vec::<Split>::new(), Vec::new(), vec![greedy]);
        // Even a perfect greedy tree is searched on, as another may be smaller.
        loop {
            let rollouts = self.rollouts(&root, &untried, budget);
            starts.extend(rollouts.into_iter().map(|tree| Start { tree, rivals: 0 }));
            let batch = take_batch(&mut starts, self.settings.batch);
            work += (untried.len() as f64 + TREES_PER_REFIT * batch.len() as f64) * growth_work;
            tried.append(&mut untried);

            let previous_best = found[0].clone();
            found.extend(
                self.runtime.map(usize::MAX, batch, |tree| self.descend(&root, tree, budget)),
            );
            keep_distinct_best_first(&mut found);
            // A split that serves well lower down may serve better at the root.
            if found[0].beats(&previous_best) {
                let splits = found[0].splits().into_iter().skip(1).take(PROMOTED_SPLITS);
                untried.extend(splits.filter(|split| !tried.contains(split)));
            }
            let share_done = (work + self.solved.work()) / allowed_work;
            on_progress(share_done);
            let is_near = self.is_nearly_perfect(&root, &found[0]);
            let limit = if is_near { NEARLY_PERFECT_WORK } else { 1.0 };
            let is_done =
                share_done >= limit || starts.is_empty() || self.is_perfect(&root, &found[0]);
            if is_done || self.runtime.stopped() {
                break;
            }
        }
        if !budget.is_full() && self.settings.is_thorough() {
            found.truncate(self.settings.finalists);
            found = self
                .runtime
                .map(usize::MAX, found, |tree| self.with_leaves_traded(&root, tree, budget));
            keep_distinct_best_first(&mut found);
        }
        found
    }

    /// Solves the root's children and refits the tree in turn, until refitting gains nothing.
    fn descend(&self, root: &Node, mut tree: Subtree, budget: Budget) -> Subtree {
        for _ in 0..self.settings.descents {
            let solved = self.solve_children(root, tree, budget);
            tree = self.refit(root, solved.clone(), budget, MAX_REFITS);
            if !tree.beats(&solved) {
                break;
            }
        }
        tree
    }

    /// Trades leaves between branches and refits the tree in turn, for as long as that gains.
    fn with_leaves_traded(&self, root: &Node, mut tree: Subtree, budget: Budget) -> Subtree {
        for _ in 0..MAX_TRADES {
            let traded = self.trade_leaves(root, &tree, budget).pop().unwrap_or_default();
            if !traded.beats(&tree) {
                break;
            }
            tree = self.refit(root, traded, budget, MAX_REFITS);
        }
        tree
    }
}

/// Removes the next few starts. Those with the best greedy trees come first, but a start is put back for
/// each one on its feature that has been taken.
fn take_batch(starts: &mut Vec<Start>, size: usize) -> Vec<Subtree> {
    starts.sort_by(|a, b| b.tree.gain().total_cmp(&a.tree.gain()));
    let mut batch = Vec::new();
    while batch.len() < size {
        let place = |&index: &usize| (index + 1) * (1 + 2 * starts[index].rivals);
        let Some(index) = (0..starts.len()).min_by_key(place) else { break };
        let taken = starts.remove(index);
        for start in starts.iter_mut().filter(|start| start.feature() == taken.feature()) {
            start.rivals += 1;
        }
        batch.push(taken.tree);
    }
    batch
}

/// Sorts trees by falling gain. Of those that gain the same, the smallest is kept.
pub fn keep_distinct_best_first(trees: &mut Vec<Subtree>) {
    trees.sort_by(|a, b| b.gain().total_cmp(&a.gain()));
    trees.dedup_by(|later, earlier| {
        let is_tied = !earlier.beats(later);
        if is_tied && later.leaves() < earlier.leaves() {
            std::mem::swap(earlier, later);
        }
        is_tied
    });
}
