//! The unchecked changes of shape that pruning makes. [`super::TreeBuilder`] is the checked way.

use std::collections::BTreeMap;

use super::{Counts, Node, Numbering, Test, Tree};

impl Tree {
    /// A copy in which the nodes that `collapses` picks are leaves. It holds only the nodes that can
    /// be reached from the root.
    pub(crate) fn collapsed(&self, collapses: impl Fn(usize) -> bool) -> Self {
        let mut tree = Self {
            numbering: Numbering::Preorder,
            nodes: vec![Node::default()],
            level_sets: Vec::new(),
            chance_shares: BTreeMap::new(),
            values: self.values.empty_like(),
            counts: self.has_counts().then(Counts::default),
            forced: BTreeMap::new(),
            ..*self
        };
        // Each node that is yet to be copied, and the index of its copy.
        let mut pending = vec![(0, 0)];
        while let Some((source, target)) = pending.pop() {
            let node = &self.nodes[source];
            let mut copy = Node { test: None, first_child: 0, ..*node };
            if let Some(test) = self.test(node)
                && !collapses(source)
            {
                copy.test = Some(test.map_levels(|levels| tree.add_levels(levels.to_vec())));
                copy.first_child = tree.nodes.len() as u32;
                tree.forced.extend(self.forced(source).map(|forced| (target as u32, forced)));
                tree.nodes.resize(copy.children().end, Node::default());
                pending.extend(node.children().zip(copy.children()).rev());
            }
            tree.nodes[target] = copy;
            tree.set_chance_share(target, self.chance_share(node));
            tree.values.set(target, &self.values.of_subtree(&self.nodes, source, copy.is_leaf()));
            if let Some(counts) = tree.counts.as_mut().filter(|_| copy.is_leaf()) {
                counts.set(target, &self.summary(source));
            }
        }
        tree
    }

    /// Gives an inner node another test. Each child is a copy of the given node, or for `None` a leaf
    /// without rows that predicts what its parent does.
    ///
    /// Nodes are out of order afterwards, until the tree is [`Self::collapsed`].
    pub(crate) fn rebranch(
        &mut self,
        index: usize,
        test: Test<Vec<u32>>,
        children: &[Option<usize>],
    ) {
        let parent_value = self.value(index);
        let first_child = self.nodes.len();
        for (slot, &child) in (first_child..).zip(children) {
            let node = child.map_or(Node::default(), |child| self.nodes[child]);
            let value =
                child.map(|child| self.values.of_subtree(&self.nodes, child, node.is_leaf()));
            self.values.set(slot, value.as_ref().unwrap_or(&parent_value));
            self.nodes.push(node);
        }
        self.nodes[index].test = Some(test.map_levels(|levels| self.add_levels(levels)));
        self.nodes[index].first_child = first_child as u32;
    }
}
