//! Looking ahead: judging a split by the tree that can be grown below it.
//!
//! At each node some candidate splits are finished greedily, the best is kept, and its children are
//! solved in the same way. That is a rollout algorithm (Bertsekas, Tsitsiklis and Wu, 1997), as in
//! LicketySPLIT (Babbar et al., 2025).

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;

use super::histogram::{Histogram, Layout};
use super::objective::Objective;
use super::settings::Settings;
use super::subtree::{Budget, ScoredSplit, Split, Subtree};
use super::table::Table;
use crate::math::rng::Rng;
use crate::runtime::Runtime;

/// Some rows of the table, in increasing order.
pub struct Node {
    pub rows: Vec<u32>,
    pub histogram: Histogram,
}

/// What decides the result of [`Search::solve`].
#[derive(PartialEq, Eq, Hash)]
struct Subproblem {
    rows_hash: u64,
    budget: Budget,
}

/// A search of one table with one layout of histograms.
pub struct Search<'a> {
    pub table: &'a Table,
    pub layout: Layout,
    pub objective: &'a Objective<'a>,
    /// By feature of the table, what a split on it must gain to be worth making.
    pub prices: Vec<f64>,
    pub min_leaf_rows: usize,
    pub settings: Settings,
    pub runtime: &'a Runtime,
    pub solved: SolvedSubproblems,
}

/// Different paths often lead to the same rows, such as the same two splits in either order.
#[derive(Default)]
pub struct SolvedSubproblems {
    trees: Mutex<HashMap<Subproblem, Subtree>>,
    /// The work that they took. One that two threads solved at once counts once, so this does not
    /// depend on the threads.
    work: AtomicU64,
}

impl SolvedSubproblems {
    pub fn work(&self) -> f64 {
        self.work.load(Ordering::Relaxed) as f64
    }
}

impl Search<'_> {
    pub fn root(&self) -> Node {
        let rows = Vec::from_iter(0..self.table.n_rows() as u32);
        Node { histogram: self.histogram(&rows), rows }
    }

    fn histogram(&self, rows: &[u32]) -> Histogram {
        let width = self.objective.width();
        self.layout.sum_of_parts(width, rows, self.runtime, &|rows| {
            let mut histogram = self.layout.empty_histogram(width);
            self.layout.add_rows(self.table, rows, &mut histogram);
            histogram
        })
    }

    /// A node's children, unless one would have too few rows.
    pub fn divide(&self, node: &Node, split: &Split) -> Option<[Node; 2]> {
        let [left, right] = self.table.partition(&node.rows, split);
        if left.len().min(right.len()) < self.min_leaf_rows {
            return None;
        }
        let is_left_smaller = left.len() <= right.len();
        let smaller = self.histogram(if is_left_smaller { &left } else { &right });
        let larger = node.histogram.minus(&smaller);
        let (of_left, of_right) =
            if is_left_smaller { (smaller, larger) } else { (larger, smaller) };
        Some([Node { rows: left, histogram: of_left }, Node { rows: right, histogram: of_right }])
    }

    pub fn scored(&self, split: Split, left: &[f64], right: &[f64]) -> ScoredSplit {
        ScoredSplit { split, gain: self.objective.gain(left, right) - self.prices[split.feature] }
    }

    /// Whether no tree can gain more on the node.
    pub fn is_perfect(&self, node: &Node, tree: &Subtree) -> bool {
        tree.gain() >= self.objective.max_gain(&node.histogram.totals) * (1.0 - 1e-6)
    }

    /// Whether a tree leaves hardly any of the node's loss.
    pub fn is_nearly_perfect(&self, node: &Node, tree: &Subtree) -> bool {
        tree.gain() >= self.objective.max_gain(&node.histogram.totals) * 0.98
    }

    /// The work of a histogram of so many rows, in additions.
    pub fn pass_work(&self, rows: usize) -> f64 {
        (rows * (self.layout.slots_per_row * self.objective.terms_per_row() + 4)) as f64
    }

    /// The work of finding a histogram's best split, in units of one addition to a histogram.
    pub fn scan_work(&self) -> f64 {
        let levels: usize = self.layout.categorical.iter().map(|slots| slots.codes.len()).sum();
        let slots = self.layout.n_slots + 8 * levels;
        400.0 + (slots * (self.objective.width() + self.objective.costs.len() / 4)) as f64 / 2.0
    }

    /// The work of growing a greedy tree.
    pub fn growth_work(&self, rows: usize, budget: Budget) -> f64 {
        let levels =
            if budget.is_full() { budget.depth - 1 } else { budget.leaves.ilog2() as usize };
        let scans = if budget.is_full() { budget.leaves } else { 2 * budget.leaves };
        levels as f64 * self.pass_work(rows) / 2.0 + 2.0 * scans as f64 * self.scan_work()
    }

    /// Finishes each split greedily.
    pub fn rollouts(&self, node: &Node, splits: &[Split], budget: Budget) -> Vec<Subtree> {
        let work = splits.len() as f64 * self.growth_work(node.rows.len(), budget);
        self.runtime.map(work as usize / 16, splits, |&split| {
            self.grow(node, &Subtree::unscored(split, [Subtree::LEAF; 2]), budget, 0)
        })
    }

    /// A good subtree for a node. It depends only on the rows and the budget.
    pub fn solve(&self, node: &Node, budget: Budget) -> Subtree {
        if budget.leaves <= 2 || self.runtime.stopped() {
            return self.grow(node, &Subtree::LEAF, budget, 0);
        }
        let hashes = node.rows.iter().map(|&row| Rng::new(0, row.into()).bits());
        let subproblem = Subproblem { rows_hash: hashes.fold(0, u64::wrapping_add), budget };
        let trees = || self.solved.trees.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(tree) = trees().get(&subproblem) {
            return tree.clone();
        }

        let (mut best, mut work, n_rows) = (Subtree::LEAF, 0.0, node.rows.len());
        if budget.leaves <= 4 {
            let n_orders = self.settings.depth_two_orders;
            best = self.depth_two(node, &best, budget.leaves, n_orders);
            work += self.depth_two_work(n_rows, n_orders);
        }
        if budget.depth > 2 && !self.is_perfect(node, &best) {
            let greedy = self.grow(node, &Subtree::LEAF, budget, 0);
            let width = self.settings.rollouts;
            let given: Vec<Split> = greedy.splits().into_iter().skip(1).take(width / 4).collect();
            let splits = self.candidates(node, &given, width);
            work += (splits.len() + 6) as f64 * self.growth_work(n_rows, budget);
            let rollouts = self.rollouts(node, &splits, budget).into_iter();
            let tree = self.solve_children(node, rollouts.fold(greedy, Subtree::or_better), budget);
            best = best.or_better(self.refit(node, tree, budget, 1));
        }
        if trees().insert(subproblem, best.clone()).is_none() {
            self.solved.work.fetch_add(work as u64, Ordering::Relaxed);
        }
        best
    }

    /// The work of [`Self::depth_two`].
    pub fn depth_two_work(&self, rows: usize, n_orders: usize) -> f64 {
        let Layout { lanes, categorical, .. } = &self.layout;
        let all_orders = (lanes.len() + categorical.len()).max(1);
        let cuts_per_order = (self.layout.n_cuts() as f64 / all_orders as f64).min(rows as f64);
        let per_order = self.pass_work(rows) + cuts_per_order * self.scan_work();
        n_orders.min(all_orders) as f64 * per_order
    }

    /// Keeps a tree's root, and solves each child with the leaves that the other does not use.
    pub fn solve_children(&self, node: &Node, tree: Subtree, budget: Budget) -> Subtree {
        let Some(branch) = tree.branch() else { return tree };
        let Some([left_rows, right_rows]) = self.divide(node, &branch.root.split) else {
            return tree;
        };
        let [left, right] = branch.children.clone();
        let left = left.or_better(self.solve(&left_rows, budget.for_child(right.leaves())));
        let right = right.or_better(self.solve(&right_rows, budget.for_child(left.leaves())));
        Subtree::new(branch.root, [left, right])
    }

    /// Solves anew each largest subtree that [`Self::depth_two`] could have made.
    pub fn solve_last_levels(&self, node: &Node, tree: &Subtree, budget: Budget) -> Subtree {
        let leaves = if budget.is_full() { budget.leaves } else { tree.leaves() };
        if (3..=4).contains(&leaves) {
            return self.depth_two(node, tree, leaves, self.settings.depth_two_orders);
        }
        let Some(branch) = tree.branch().filter(|_| leaves > 4) else { return tree.clone() };
        let Some(nodes) = self.divide(node, &branch.root.split) else { return tree.clone() };
        let children = self.runtime.map(node.rows.len() * 16, [0, 1], |side| {
            let budget = budget.for_child(branch.children[1 - side].leaves());
            self.solve_last_levels(&nodes[side], &branch.children[side], budget)
        });
        Subtree::new(branch.root, [children[0].clone(), children[1].clone()])
    }

    /// Solves each of a tree's subtrees anew with a leaf or two more and fewer, and combines the results.
    /// Returns the best trees of at most one leaf, two leaves and so on.
    pub fn trade_leaves(&self, node: &Node, tree: &Subtree, budget: Budget) -> Vec<Subtree> {
        const MAX_TRADED: usize = 2;
        let max_leaves = budget.leaves.min(tree.leaves() + MAX_TRADED);
        let sizes = tree.leaves().saturating_sub(MAX_TRADED).max(2)..max_leaves + 1;
        let mut best = vec![Subtree::LEAF; max_leaves];
        // The whole tree has been solved from many roots already.
        if node.rows.len() < self.table.n_rows() {
            let solve = |leaves| self.solve(node, Budget::new(leaves, budget.depth));
            let solved = self.runtime.map(node.rows.len() * 64, sizes.clone(), solve);
            sizes.zip(solved).for_each(|(leaves, tree)| best[leaves - 1] = tree);
        }
        if let Some(branch) = tree.branch()
            && let Some(nodes) = self.divide(node, &branch.root.split)
        {
            let [left, right] = [0, 1].map(|side| {
                self.trade_leaves(&nodes[side], &branch.children[side], budget.for_child(1))
            });
            for (left_splits, left) in left.iter().enumerate() {
                for (best, right) in best.iter_mut().skip(left_splits + 1).zip(&right) {
                    if branch.root.gain + left.gain() + right.gain() > best.gain() {
                        *best = Subtree::new(branch.root, [left.clone(), right.clone()]);
                    }
                }
            }
        }
        for size in 1..max_leaves {
            best[size] = best[size - 1].clone().or_better(best[size].clone());
        }
        best
    }
}
