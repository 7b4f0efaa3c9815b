//! A tree while it grows.

use super::{Description, Split, Splitter};
use crate::Result;
use crate::model::{Node, Rule, Test, Tree, Values};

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

    pub fn reserve(&mut self, n_nodes: usize) {
        self.tree.nodes.reserve(n_nodes);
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
        self.set_test(slot, split.test, split.chance_share);
        Ok(self.add_children(slot, children.len()))
    }

    /// Puts a node in a slot, without its test and its value.
    #[inline(always)]
    pub fn describe(&mut self, slot: usize, Description { rows, weight, impurity }: Description) {
        self.tree.nodes[slot] = Node { test: None, first_child: 0, rows, weight, impurity };
    }

    #[inline(always)]
    pub fn set_test(&mut self, slot: usize, test: Test<Vec<u32>>, chance_share: f64) {
        self.tree.nodes[slot].test = Some(test.map_levels(|set| self.tree.add_levels(set)));
        self.tree.set_chance_share(slot, chance_share);
    }

    /// [`Self::set_test`] for a test that has no levels.
    #[inline(always)]
    pub fn set_threshold(&mut self, slot: usize, feature: u32, missing_left: bool, threshold: f64) {
        self.tree.nodes[slot].test =
            Some(Test::binary(feature, missing_left, Rule::Threshold(threshold)));
    }

    /// Gives a node slots for its children, and returns the first.
    #[inline(always)]
    pub fn add_children(&mut self, slot: usize, n_children: usize) -> usize {
        // A constant is copied faster than a node that has just been written.
        static EMPTY: Node =
            Node { test: None, first_child: 0, rows: 0, weight: 0.0, impurity: 0.0 };
        let first_child = self.tree.nodes.len();
        self.tree.nodes[slot].first_child = first_child as u32;
        for _ in 0..n_children {
            self.tree.nodes.push(*std::hint::black_box(&EMPTY));
        }
        first_child
    }

    #[inline(always)]
    pub fn values(&mut self) -> &mut Values {
        &mut self.tree.values
    }

    #[inline(always)]
    fn record<S: Splitter>(&mut self, slot: usize, splitter: &S, node: &S::Node, is_leaf: bool) {
        self.describe(slot, splitter.describe(node));
        if self.tree.values.stores(is_leaf) {
            self.value.clear();
            splitter.value(node, &mut self.value);
            self.tree.values.set(slot, &self.value);
        }
    }

    pub fn finish(mut self) -> Tree {
        self.tree.values.resize(self.tree.nodes.len());
        self.tree
    }
}
