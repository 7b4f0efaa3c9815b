//! One tree's part in a model that is a sum.

use std::ops::Range;

use crate::model::{Node, Tree};

/// How a row is shared among a node's children when the tested feature is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cover {
    /// By their training weights.
    Weight,
    /// By their numbers of training rows, for trees whose weights are hessians.
    Rows,
}

/// A tree, times a weight, added to some of the model's scores.
pub struct Term<'a> {
    pub tree: &'a Tree,
    pub weight: f64,
    /// The scores that the tree adds to.
    pub scores: Range<usize>,
    /// Whether a leaf gives one to its class, in place of its fractions.
    pub votes: bool,
    pub cover: Cover,
}

impl Term<'_> {
    /// The part of a node's cover that is a child's.
    #[inline]
    pub fn share(&self, node: &Node, child: &Node) -> f64 {
        let (part, whole) = match self.cover {
            Cover::Weight => (child.weight, node.weight),
            Cover::Rows => (child.rows.into(), node.rows.into()),
        };
        if whole > 0.0 { part / whole } else { 1.0 / node.children().len() as f64 }
    }

    /// Writes a leaf's value, before the tree's weight.
    #[inline(always)]
    pub fn write_leaf(&self, leaf: usize, value: &mut [f64]) {
        if !self.votes
            && let Some(values) = self.tree.values.dense()
            && let [single] = value
        {
            *single = values[leaf];
            return;
        }
        value.fill(0.0);
        self.tree.values.write_leaf(leaf, value);
        if self.votes {
            let class =
                self.tree.decision_rule().decide(value).next().expect("a voter has classes");
            value.fill(0.0);
            value[class as usize] = 1.0;
        }
    }

    /// The tree's value when no feature is known, before its weight.
    pub fn mean(&self) -> Vec<f64> {
        let (nodes, width) = (self.tree.nodes(), self.tree.value_width());
        let (mut mean, mut value) = (vec![0.0; width], vec![0.0; width]);
        // By node, the part of a row that reaches it.
        let mut reach = vec![1.0; nodes.len()];
        for (index, node) in nodes.iter().enumerate() {
            for child in node.children() {
                reach[child] = reach[index] * self.share(node, &nodes[child]);
            }
            if node.is_leaf() {
                self.write_leaf(index, &mut value);
                mean.iter_mut().zip(&value).for_each(|(mean, value)| *mean += reach[index] * value);
            }
        }
        mean
    }
}
