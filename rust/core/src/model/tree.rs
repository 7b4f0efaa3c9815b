//! A tree's nodes, and what can be read off them.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Counts, DecisionRule, Forced, Test, Values};

/// One node. Its children are stored next to each other, after it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Node {
    /// `None` in a leaf. Levels are an index into the tree's sets.
    pub(crate) test: Option<Test<u32>>,
    pub(crate) first_child: u32,
    /// The number of training rows that reached the node.
    pub rows: u32,
    /// Their total weight, in the tree's weight unit.
    pub(crate) weight: f64,
    /// Their impurity, in the tree's impurity unit.
    pub(crate) impurity: f64,
}

impl Node {
    /// Whether the node has no children.
    #[inline]
    pub fn is_leaf(&self) -> bool {
        self.test.is_none()
    }

    /// The indices of the children; empty for a leaf.
    pub fn children(&self) -> Range<usize> {
        let first = self.first_child as usize;
        self.test.as_ref().map_or(0..0, |test| first..first + test.branches())
    }

    /// The index of the set of levels that the node tests, if any.
    pub(super) fn level_set(&self) -> Option<u32> {
        self.test?.rule.levels().copied()
    }

    /// The weighted impurity, in the tree's units.
    pub(crate) fn cost(&self) -> f64 {
        self.weight * self.impurity
    }
}

/// How nodes are numbered for users.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Numbering {
    /// Depth first, left before right.
    Preorder,
    /// In the order of storage, which is the order of best-first growth.
    Stored,
}

/// A fitted tree. Node 0 is the root.
#[derive(Clone, Debug, PartialEq)]
pub struct Tree {
    pub(crate) n_features: u32,
    pub(crate) numbering: Numbering,
    /// Weights and impurities are stored divided by these powers of two, so that products of them
    /// stay in range whatever units the user measures in.
    pub(crate) weight_exponent: i32,
    pub(crate) impurity_exponent: i32,
    pub(crate) nodes: Vec<Node>,
    pub(crate) level_sets: Vec<Vec<u32>>,
    /// By index of a set of levels, the share of its split's gain that chance explains, if any.
    pub(crate) chance_shares: BTreeMap<u32, f32>,
    pub(crate) values: Values,
    /// The leaves' training rows, where the weights and values above do not describe them.
    pub(crate) counts: Option<Counts>,
    /// By index of an inner node, what the user chose of its split, if anything.
    pub(crate) forced: BTreeMap<u32, Forced>,
}

impl Tree {
    /// The nodes in the order of storage, parents before children.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The number of columns that the tree was fitted on.
    pub fn n_features(&self) -> usize {
        self.n_features as usize
    }

    /// The length of a node's value.
    pub fn value_width(&self) -> usize {
        self.values.width()
    }

    /// Each output's number of classes; empty for regression.
    pub fn n_classes(&self) -> &[u32] {
        self.values.n_classes()
    }

    /// The number of predicted columns.
    pub fn n_outputs(&self) -> usize {
        self.values.n_outputs()
    }

    /// The rule that gives a node its class.
    pub fn decision_rule(&self) -> DecisionRule<'_> {
        DecisionRule::new(self.n_classes())
    }

    /// A node's test; `None` for a leaf.
    #[inline]
    pub fn test(&self, node: &Node) -> Option<Test<&[u32]>> {
        Some(node.test?.map_levels(|set| self.level_sets[set as usize].as_slice()))
    }

    /// Whether every row goes either left or right at every node, as in CART.
    pub fn is_binary(&self) -> bool {
        self.nodes.iter().all(|node| node.test.is_none_or(|test| test.is_binary()))
    }

    /// Follows a row down from the node `index`, to a leaf or to a node that blends it. `value` gives
    /// the row's value of a feature.
    #[inline]
    pub(crate) fn descend(&self, mut index: usize, value: impl Fn(u32) -> f64) -> usize {
        while let Some(test) = self.test(&self.nodes[index]) {
            let Some(branch) = test.route(value(test.feature)).branch() else { break };
            index = self.nodes[index].first_child as usize + branch;
        }
        index
    }

    /// The children that a row goes to if the node blends it, each with its share of the row.
    /// Below a node without weight all leaves are alike, and the first child takes the whole row.
    pub(crate) fn shares(&self, node: &Node) -> impl Iterator<Item = (usize, f64)> {
        let shares = node.children().map(|child| {
            let is_first = child == node.first_child as usize;
            let weight = self.nodes[child].weight;
            (child, if node.weight > 0.0 { weight / node.weight } else { is_first.into() })
        });
        shares.filter(|&(_, share)| share > 0.0)
    }

    /// The total weight of a node's training rows.
    pub fn weight(&self, node: &Node) -> f64 {
        libm::scalbn(node.weight, self.weight_exponent)
    }

    /// The impurity of a node's training rows.
    pub fn impurity(&self, node: &Node) -> f64 {
        libm::scalbn(node.impurity, self.impurity_exponent)
    }

    /// Every node's value, row by row in the order of storage.
    pub fn node_values(&self) -> Vec<f64> {
        let width = self.value_width();
        let mut values = vec![0.0; self.nodes.len() * width];
        self.for_each_value(|index, value| values[index * width..][..width].copy_from_slice(value));
        values
    }

    /// Calls `visit` with each node's index and value, children before parents.
    pub fn for_each_value(&self, visit: impl FnMut(usize, &[f64])) {
        self.values.for_each(&self.nodes, visit);
    }

    /// One node's value.
    pub fn value(&self, index: usize) -> Vec<f64> {
        self.values.of_subtree(&self.nodes, index, true)
    }

    /// Calls `visit` with each position in a leaf's value and its number. Zeros may be left out.
    pub fn for_each_in_leaf(&self, leaf: usize, visit: impl FnMut(u32, f64)) {
        self.values.for_each_in_leaf(leaf, visit);
    }

    /// The number of leaves.
    pub fn n_leaves(&self) -> usize {
        self.nodes.iter().filter(|node| node.is_leaf()).count()
    }

    /// Each node's distance from the root.
    pub fn depths(&self) -> Vec<u32> {
        let mut depths = vec![0; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            let child_depth = depths[index] + 1;
            depths[node.children()].fill(child_depth);
        }
        depths
    }

    /// Each node's number as users see it.
    pub fn numbers(&self) -> Vec<u32> {
        let mut numbers: Vec<u32> = (0..self.nodes.len() as u32).collect();
        if self.numbering == Numbering::Preorder {
            for (number, index) in (0..).zip(preorder(&self.nodes, 0)) {
                numbers[index] = number;
            }
        }
        numbers
    }

    /// Each feature's total decrease in weighted impurity beyond chance: as a share of all features' if
    /// `normalized`, and else over the root's weight.
    pub fn importances(&self, normalized: bool) -> Vec<f64> {
        let mut decreases = vec![0.0; self.n_features()];
        for node in &self.nodes {
            if let Some(test) = node.test {
                decreases[test.feature as usize] +=
                    self.gain(node) * (1.0 - self.chance_share(node));
            }
        }
        let total: f64 = decreases.iter().sum();
        let scale = |decrease: f64| {
            if normalized && total > 0.0 {
                decrease / total
            } else {
                self.cost_to_impurity(decrease)
            }
        };
        decreases.into_iter().map(scale).collect()
    }

    /// How much an inner node's split lowers the cost. Zero where that is only rounding.
    pub(crate) fn gain(&self, node: &Node) -> f64 {
        let gain = node.cost() - self.nodes[node.children()].iter().map(Node::cost).sum::<f64>();
        if gain > node.cost() * 8.0 * f64::EPSILON { gain } else { 0.0 }
    }

    /// The share of a node's gain that chance explains. Only a set of levels has any.
    pub(crate) fn chance_share(&self, node: &Node) -> f64 {
        let share = node.level_set().and_then(|set| self.chance_shares.get(&set));
        share.map_or(0.0, |&share| share.into())
    }

    /// Records [`Self::chance_share`] for a node that has its test.
    pub(crate) fn set_chance_share(&mut self, index: usize, share: f64) {
        if share > 0.0
            && let Some(set) = self.nodes[index].level_set()
        {
            self.chance_shares.insert(set, share.min(1.0) as f32);
        }
    }

    /// A cost over the root's weight, in the user's units.
    pub(crate) fn cost_to_impurity(&self, cost: f64) -> f64 {
        libm::scalbn(cost / self.nodes[0].weight, self.impurity_exponent)
    }

    /// Stores a set of levels and returns its index.
    pub(crate) fn add_levels(&mut self, levels: Vec<u32>) -> u32 {
        self.level_sets.push(levels);
        self.level_sets.len() as u32 - 1
    }
}

/// The indices of a subtree's nodes, depth first and left before right.
pub(super) fn preorder(nodes: &[Node], root: usize) -> impl Iterator<Item = usize> {
    let mut pending = vec![root];
    std::iter::from_fn(move || {
        let index = pending.pop()?;
        pending.extend(nodes[index].children().rev());
        Some(index)
    })
}
