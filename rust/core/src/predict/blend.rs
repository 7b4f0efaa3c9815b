//! Predicting with a tree that may send a row down all of a node's branches.
//!
//! That is how C4.5 treats a missing value (Quinlan, "C4.5: Programs for Machine Learning", 1993,
//! chapter 3): the row's value is a blend of the children's, by their training weights.

use foldhash::HashMap;

use super::traverse::{ONE_TREE_TASK_ROWS, for_each_row};
use crate::Result;
use crate::data::Features;
use crate::model::{Node, Tree};
use crate::runtime::Runtime;

/// A node with more children than this has its leaves blended in advance.
const MAX_NARROW_CHILDREN: usize = 16;

/// A node, and the part of a row that goes to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChildShare {
    /// The node's index.
    pub child: usize,
    /// Above zero, and at most one.
    pub share: f64,
}

/// How a row that takes every branch of a node is added up: first `leaves`, and then `children`
/// from the last to the first. Exports add in this order too, so that they round as prediction does.
#[derive(Clone, Debug, PartialEq)]
pub struct Blend {
    /// For a node with many children, the sum of the values of those that are leaves, each times
    /// its share.
    pub leaves: Option<Vec<f64>>,
    /// The children that have weight and are not in `leaves`.
    pub children: Vec<ChildShare>,
    /// The child that stands for all of them where a single leaf is asked for.
    pub heaviest: usize,
}

impl Blend {
    /// The blend at the inner node `index`.
    pub(super) fn new(tree: &Tree, index: usize) -> Self {
        let node = &tree.nodes[index];
        let mut leaves = is_wide(node).then(|| vec![0.0; tree.value_width()]);
        let mut children = Vec::new();
        for (child, share) in tree.shares(node) {
            match &mut leaves {
                Some(sum) if tree.nodes[child].is_leaf() => tree.values.add_leaf(child, share, sum),
                _ => children.push(ChildShare { child, share }),
            }
        }
        Self { leaves, children, heaviest: heaviest_child(tree, node) }
    }
}

/// Follows rows down every branch that they take.
pub struct Blender {
    /// By index, the blends of the wide nodes. Those of other nodes are as quick to work out anew.
    wide_nodes: HashMap<usize, Blend>,
}

/// What blending one row needs, kept from row to row.
#[derive(Default)]
struct Scratch {
    sum: Vec<f64>,
    pending: Vec<ChildShare>,
}

impl Blender {
    pub fn new(tree: &Tree) -> Self {
        let wide = (0..tree.nodes.len()).filter(|&index| is_wide(&tree.nodes[index]));
        Self { wide_nodes: wide.map(|index| (index, Blend::new(tree, index))).collect() }
    }

    /// One row's leaf. Where the row is blended, this follows the heaviest child.
    pub fn leaf(&self, tree: &Tree, value: impl Fn(u32) -> f64) -> usize {
        let mut index = tree.descend(0, &value);
        while !tree.nodes[index].is_leaf() {
            let heaviest = match self.wide_nodes.get(&index) {
                Some(blend) => blend.heaviest,
                None => heaviest_child(tree, &tree.nodes[index]),
            };
            index = tree.descend(heaviest, &value);
        }
        index
    }

    /// Calls `write` with each row's value and its `width` items of `out`.
    pub fn for_each_value<T: Send>(
        &self,
        tree: &Tree,
        features: &Features,
        out: &mut [T],
        width: usize,
        runtime: &Runtime,
        write: impl Fn(&[f64], &mut [T]) + Sync,
    ) -> Result<()> {
        for_each_row(out, width, ONE_TREE_TASK_ROWS, runtime, |scratch: &mut Scratch, row, out| {
            self.blend_row(tree, |feature| features.get(feature, row), scratch);
            write(&scratch.sum, out);
        })
    }

    /// Leaves a row's value in the scratch's `sum`.
    fn blend_row(&self, tree: &Tree, value: impl Fn(u32) -> f64, scratch: &mut Scratch) {
        let Scratch { sum, pending } = scratch;
        sum.clear();
        sum.resize(tree.value_width(), 0.0);
        pending.push(ChildShare { child: 0, share: 1.0 });
        while let Some(ChildShare { child: start, share: weight }) = pending.pop() {
            let index = tree.descend(start, &value);
            let node = &tree.nodes[index];
            let part_of_row = |child, share: f64| ChildShare { child, share: weight * share };
            if node.is_leaf() {
                tree.values.add_leaf(index, weight, sum);
            } else if let Some(blend) = self.wide_nodes.get(&index) {
                let leaves = blend.leaves.as_deref().unwrap_or_default();
                sum.iter_mut().zip(leaves).for_each(|(sum, leaves)| *sum += weight * leaves);
                pending
                    .extend(blend.children.iter().map(|part| part_of_row(part.child, part.share)));
            } else {
                pending.extend(tree.shares(node).map(|(child, share)| part_of_row(child, share)));
            }
        }
    }
}

fn is_wide(node: &Node) -> bool {
    node.children().len() > MAX_NARROW_CHILDREN
}

/// The first of the children with the greatest weight.
fn heaviest_child(tree: &Tree, node: &Node) -> usize {
    let weight = |child: usize| tree.nodes[child].weight;
    let heavier = |best, child| if weight(child) > weight(best) { child } else { best };
    node.children().reduce(heavier).expect("an inner node has children")
}
