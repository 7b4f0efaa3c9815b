//! A tree while it grows.

use super::{Split, Splitter};
use crate::Result;
use crate::model::{Node, Tree};

/// A tree some of whose slots still wait for their nodes.
pub struct GrowingTree {
    tree: Tree,
    value: Vec<f64>,
}

impl GrowingTree {
    /// A tree with a slot for its root.
    pub fn new(empty: &Tree) -> Self {
        let mut tree = empty.clone();
        tree.nodes.push(Node::default());
        Self { tree, value: Vec::new() }
    }

    /// Puts a leaf in a slot.
    #[inline(always)]
    pub fn set_leaf<S: Splitter>(&mut self, slot: usize, splitter: &S, node: &S::Node) {
        splitter.finish_leaf(node);
        self.record(slot, splitter, node, true);
    }

    /// Puts an inner node in a slot, and fills `children`. Returns the first child's slot.
    #[inline(always)]
    pub fn set_inner<S: Splitter>(
        &mut self,
        slot: usize,
        splitter: &S,
        node: S::Node,
        split: Split<S::Plan>,
        children: &mut Vec<S::Node>,
    ) -> Result<usize> {
        self.record(slot, splitter, &node, false);
        splitter.divide(node, &split, children)?;
        let first_child = self.tree.nodes.len();
        self.tree.nodes[slot].test = Some(split.test.map_levels(|set| self.tree.add_levels(set)));
        self.tree.set_chance_share(slot, split.chance_share);
        self.tree.nodes[slot].first_child = first_child as u32;
        self.tree.nodes.extend(children.iter().map(|_| Node::default()));
        Ok(first_child)
    }

    #[inline(always)]
    fn record<S: Splitter>(&mut self, slot: usize, splitter: &S, node: &S::Node, is_leaf: bool) {
        let super::Description { rows, weight, impurity } = splitter.describe(node);
        self.tree.nodes[slot] = Node { test: None, first_child: 0, rows, weight, impurity };
        if self.tree.values.stores(is_leaf) {
            self.value.clear();
            splitter.value(node, &mut self.value);
            self.tree.values.set(slot, &self.value);
        }
    }

    pub fn finish(mut self) -> Tree {
        self.tree.values.extend_to(self.tree.nodes.len());
        self.tree
    }
}
