//! Minimal cost-complexity pruning, in O(n log n) of the nodes.
//!
//! A node collapses at the price per leaf, alpha, at which its subtree stops paying for its leaves.
//! Working up from the leaves, each node:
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
struct Link {
    gain: f64,
    /// The number of leaves lost in collapsing the node.
    leaves: f64,
    /// The cost saved per leaf.
    strength: f64,
    /// The least that the strength could be but for rounding. Links are cut from here on, so that
    /// equally weak ones go in one step.
    least: f64,
}

/// The price at which each of a tree's nodes collapses.
pub struct WeakestLinks<'a> {
    tree: &'a Tree,
    links: Vec<Link>,
    /// Whether a node is cut in a step of its own rather than along with an ancestor.
    independent: Vec<bool>,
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
    ends: Vec<usize>,
}

impl SubtreeSequence<'_> {
    /// For each subtree, the sum over its leaves of a number given by the node's index.
    pub fn totals(&self, of: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut changes = vec![0.0; self.len + 1];
        for (index, node) in self.tree.nodes().iter().enumerate() {
            let step = if node.test.is_some() { self.ends[index] } else { 0 };
            changes[step] += of(index) - node.children().map(&of).sum::<f64>();
        }
        changes.pop();
        (1..self.len).for_each(|step| changes[step] += changes[step - 1]);
        changes
    }

    /// By node, whether it is a leaf of the first subtree.
    pub fn first_leaves(&self) -> Vec<bool> {
        let mut is_leaf = vec![false; self.ends.len()];
        is_leaf[0] = true;
        for (index, node) in self.tree.nodes().iter().enumerate() {
            if self.ends[index] > 0 {
                is_leaf[index] = false;
                is_leaf[node.children()].fill(true);
            }
        }
        is_leaf
    }
}

impl<'a> WeakestLinks<'a> {
    /// Prices every node of a tree.
    pub fn new(tree: &'a Tree) -> Self {
        let nodes = tree.nodes();
        let mut links = vec![Link::default(); nodes.len()];
        let mut independent = vec![false; nodes.len()];
        let mut heaps = Heaps::new(nodes.len());
        let mut below: Vec<Heap> = vec![None; nodes.len()];
        for (index, node) in nodes.iter().enumerate().rev().filter(|(_, node)| node.test.is_some())
        {
            let mut heap =
                node.children().fold(None, |heap, child| heaps.merge(heap, below[child]));
            let link = |gain: f64, leaves: f64| Link {
                gain,
                leaves,
                strength: gain / leaves,
                least: (gain - ROUNDING * node.cost()) / leaves,
            };
            let mut own = link(tree.gain(node), node.children().len() as f64 - 1.0);
            while let Some(top) = heap.filter(|&top| links[top as usize].strength >= own.least) {
                let taken = links[top as usize];
                own = link(own.gain + taken.gain, own.leaves + taken.leaves);
                independent[top as usize] = false;
                heap = heaps.pop(top);
            }
            (links[index], independent[index]) = (own, true);
            below[index] = heaps.push_largest(heap, index, own.strength);
        }
        Self { tree, links, independent }
    }

    /// The best subtree at `alpha`. Zero prunes nothing.
    pub fn pruned(&self, alpha: f64) -> Tree {
        self.tree.collapsed(|index| alpha > 0.0 && self.is_cut(&self.links[index], alpha))
    }

    /// Every distinct best subtree's alpha and impurity.
    pub fn path(&self) -> PruningPath {
        let steps = self.links.iter().zip(&self.independent).filter(|(_, own_step)| **own_step);
        let mut steps: Vec<Link> = steps.map(|(link, _)| *link).collect();
        steps.sort_unstable_by(|a, b| a.least.total_cmp(&b.least));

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
            inner.clone().map(|(index, _)| (self.links[index].least, index)).collect();
        weakest_first.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (mut ends, mut end) = (vec![0; self.links.len()], 0);
        for (least, index) in weakest_first {
            let least = self.tree.cost_to_impurity(least);
            end += alphas[end..].iter().take_while(|&&alpha| alpha <= 0.0 || alpha < least).count();
            ends[index] = end;
        }
        for (index, node) in inner {
            node.children().for_each(|child| ends[child] = ends[child].min(ends[index]));
        }
        SubtreeSequence { tree: self.tree, len: alphas.len(), ends }
    }

    fn is_cut(&self, link: &Link, alpha: f64) -> bool {
        self.tree.cost_to_impurity(link.least) <= alpha
    }
}
