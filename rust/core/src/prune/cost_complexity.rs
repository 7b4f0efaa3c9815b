//! Minimal cost-complexity pruning (Breiman et al., 1984), in O(n log n) of the nodes.
//!
//! A node collapses at the price per leaf, alpha, at which its subtree stops paying for its leaves.
//! Such a subtree is a *link*, and that price is its *strength*. The textbook method cuts the weakest link
//! and prices the tree again, which takes quadratic time. Here, working up from the leaves, each node:
//!
//! 1. starts with the gain of its own split, for one extra leaf;
//! 2. takes over the strongest link below it for as long as that would outlive the node itself,
//!    adding that link's gain and leaves to its own;
//! 3. joins the links that remain below it, in a heap that its parent will draw from.
//!
//! The links left at the root, in order of alpha, are the pruning sequence.

use super::heap::{Heap, Heaps};
use crate::model::Tree;

/// A link's gain is a difference of costs, so it is known to about this share of its node's cost.
const ROUNDING: f64 = 1.0 / (1u64 << 46) as f64;

#[derive(Clone, Copy, Default)]
struct WeakLink {
    gain: f64,
    /// The number of leaves lost in collapsing the node.
    leaves: f64,
    /// The cost saved per leaf.
    strength: f64,
    /// The least that the strength could be but for rounding. Links are cut from here on, so that
    /// equally weak ones go in one step.
    least_strength: f64,
}

/// The price at which each of a tree's nodes collapses.
pub struct WeakestLinks<'a> {
    tree: &'a Tree,
    links: Vec<WeakLink>,
    /// Whether a node is cut in a step of its own rather than along with an ancestor.
    has_own_step: Vec<bool>,
}

/// The sequence of best subtrees.
#[derive(Debug, PartialEq)]
pub struct PruningPath {
    /// The alpha from which each is the best: zero first, then strictly increasing.
    pub alphas: Vec<f64>,
    /// The total impurity of its leaves, each weighted by its share of the root's weight.
    pub impurities: Vec<f64>,
}

/// Nested subtrees, from large to small.
pub struct SubtreeSequence<'a> {
    tree: &'a Tree,
    len: usize,
    /// By inner node, the number of subtrees in which it is split.
    split_until: Vec<usize>,
}

impl SubtreeSequence<'_> {
    /// For each subtree, the sum over its leaves of a number given by the node's index.
    pub fn totals(&self, of: impl Fn(usize) -> f64) -> Vec<f64> {
        // A difference array: each node adds its change at the step where it becomes a leaf.
        let mut changes = vec![0.0; self.len + 1];
        for (index, node) in self.tree.nodes().iter().enumerate() {
            let step = if node.test.is_some() { self.split_until[index] } else { 0 };
            changes[step] += of(index) - node.children().map(&of).sum::<f64>();
        }
        changes.pop();
        for step in 1..self.len {
            changes[step] += changes[step - 1];
        }
        changes
    }

    /// By node, whether it is a leaf of the first subtree.
    pub fn first_leaves(&self) -> Vec<bool> {
        let mut is_leaf = vec![false; self.split_until.len()];
        is_leaf[0] = true;
        for (index, node) in self.tree.nodes().iter().enumerate() {
            if self.split_until[index] > 0 {
                is_leaf[index] = false;
                is_leaf[node.children()].fill(true);
            }
        }
        is_leaf
    }
}

impl<'a> WeakestLinks<'a> {
    /// Prices every node of a tree. No price removes a forced split, or one that leads to it.
    pub fn new(tree: &'a Tree) -> Self {
        let nodes = tree.nodes();
        let mut links = vec![WeakLink::default(); nodes.len()];
        let mut has_own_step = vec![false; nodes.len()];
        let mut heaps = Heaps::new(nodes.len());
        let mut heap_of: Vec<Heap> = vec![None; nodes.len()];
        let is_kept = tree.kept_splits();
        for (index, node) in nodes.iter().enumerate().rev() {
            if is_kept[index] {
                links[index].least_strength = f64::INFINITY;
            }
            if node.test.is_none() || is_kept[index] {
                continue;
            }
            let mut heap =
                node.children().fold(None, |heap, child| heaps.merge(heap, heap_of[child]));
            let new_link = |gain: f64, leaves: f64| WeakLink {
                gain,
                leaves,
                strength: gain / leaves,
                least_strength: (gain - ROUNDING * node.cost()) / leaves,
            };
            let mut link = new_link(tree.gain(node), node.children().len() as f64 - 1.0);
            while let Some(top) =
                heap.filter(|&top| links[top as usize].strength >= link.least_strength)
            {
                let absorbed = links[top as usize];
                link = new_link(link.gain + absorbed.gain, link.leaves + absorbed.leaves);
                has_own_step[top as usize] = false;
                heap = heaps.pop(top);
            }
            links[index] = link;
            has_own_step[index] = true;
            heap_of[index] = heaps.push_largest(heap, index, link.strength);
        }
        Self { tree, links, has_own_step }
    }

    /// The best subtree at `alpha`. Zero prunes nothing.
    pub fn pruned(&self, alpha: f64) -> Tree {
        self.prune_alike(self.tree, alpha)
    }

    /// Makes the cuts of [`Self::pruned`] only at the nodes `roots` and below them.
    pub fn pruned_below(&self, roots: &[usize], alpha: f64) -> Tree {
        let mut is_below = vec![false; self.links.len()];
        roots.iter().for_each(|&root| is_below[root] = true);
        for (index, node) in self.tree.nodes().iter().enumerate() {
            if is_below[index] {
                is_below[node.children()].fill(true);
            }
        }
        self.tree.collapsed(|index| {
            is_below[index] && alpha > 0.0 && self.is_cut(&self.links[index], alpha)
        })
    }

    /// Makes the cuts of [`Self::pruned`] in a tree that has the same splits.
    pub fn prune_alike(&self, tree: &Tree, alpha: f64) -> Tree {
        tree.collapsed(|index| alpha > 0.0 && self.is_cut(&self.links[index], alpha))
    }

    /// Every distinct best subtree's alpha and impurity.
    pub fn path(&self) -> PruningPath {
        let steps =
            self.links.iter().zip(&self.has_own_step).filter(|&(_, &has_own_step)| has_own_step);
        let mut steps: Vec<WeakLink> = steps.map(|(link, _)| *link).collect();
        steps.sort_unstable_by(|a, b| a.least_strength.total_cmp(&b.least_strength));

        let leaves = self.tree.nodes().iter().filter(|node| node.test.is_none());
        let mut cost: f64 = leaves.map(|leaf| leaf.cost()).sum();
        let mut path = PruningPath { alphas: vec![0.0], impurities: Vec::new() };
        for link in &steps {
            if !self.is_cut(link, path.alphas[path.alphas.len() - 1]) {
                path.impurities.push(self.tree.cost_to_impurity(cost));
                path.alphas.push(self.tree.cost_to_impurity(link.strength));
            }
            cost += link.gain;
        }
        path.impurities.push(self.tree.cost_to_impurity(cost));
        path
    }

    /// The best subtrees at some increasing `alphas`.
    pub fn sequence(&self, alphas: &[f64]) -> SubtreeSequence<'a> {
        let inner = self.tree.nodes().iter().enumerate().filter(|(_, node)| node.test.is_some());
        // Sorting and merging is several times as fast as a binary search for each node.
        let mut weakest_first: Vec<_> =
            inner.clone().map(|(index, _)| (self.links[index].least_strength, index)).collect();
        weakest_first.sort_unstable_by(|(a, _), (b, _)| a.total_cmp(b));
        let mut split_until = vec![0; self.links.len()];
        let mut end = 0;
        for (least, index) in weakest_first {
            let least = self.tree.cost_to_impurity(least);
            end += alphas[end..].iter().take_while(|&&alpha| alpha <= 0.0 || alpha < least).count();
            split_until[index] = end;
        }
        for (index, node) in inner {
            // A node goes when its parent becomes a leaf, if not before.
            for child in node.children() {
                split_until[child] = split_until[child].min(split_until[index]);
            }
        }
        SubtreeSequence { tree: self.tree, len: alphas.len(), split_until }
    }

    fn is_cut(&self, link: &WeakLink, alpha: f64) -> bool {
        link.least_strength < f64::INFINITY
            && self.tree.cost_to_impurity(link.least_strength) <= alpha
    }
}
