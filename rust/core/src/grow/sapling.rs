//! A tree while it grows.

use super::{Split, Splitter};
use crate::Result;
use crate::model::{Node, Tree};
use crate::runtime::Runtime;

/// A tree some of whose slots still wait for their nodes.
pub struct Sapling {
    tree: Tree,
    value: Vec<f64>,
}

impl Sapling {
    /// A tree with a slot for its root.
    pub fn new(empty: &Tree) -> Self {
        let mut tree = empty.clone();
        tree.nodes.push(Node::default());
        Self { tree, value: Vec::new() }
    }

    /// Puts a leaf in a slot.
    pub fn set_leaf<S: Splitter>(&mut self, slot: usize, splitter: &S, node: &S::Node) {
        splitter.settle(node);
        self.record(slot, splitter, node, true);
    }

    /// Puts an inner node in a slot, and fills `children`. Returns the first child's slot.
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
        self.tree.nodes[slot].first_child = first_child as u32;
        self.tree.nodes.extend(children.iter().map(|_| Node::default()));
        Ok(first_child)
    }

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

/// Joins subtrees to a tree. Each comes with its parent's place, which is zero for `tree` and then
/// counts along `parts`, and with the slot in that parent that its root fills.
pub fn graft(mut tree: Tree, mut parts: Vec<(usize, usize, Tree)>, runtime: &Runtime) -> Tree {
    // For each part: where its root goes, and what to add to the indices of its other nodes and sets.
    let mut moves = vec![(0, 0, 0)];
    let mut total = tree.nodes.len();
    for (parent, slot, part) in &mut parts {
        moves.push((moves[*parent].1 + *slot, total - 1, tree.level_sets.len() as u32));
        total += part.nodes.len() - 1;
        tree.level_sets.append(&mut part.level_sets);
    }
    let parts: Vec<_> = parts.iter().map(|(_, _, part)| part).zip(&moves[1..]).collect();
    let moved = |node: &Node, &(_, offset, sets): &(usize, usize, u32)| Node {
        test: node.test.map(|test| test.map_levels(|set| set + sets)),
        first_child: if node.test.is_some() { node.first_child + offset as u32 } else { 0 },
        ..*node
    };

    // Touching fresh memory takes longer than copying to it, so the threads share that.
    let added = total - tree.nodes.len();
    tree.nodes.reserve_exact(added);
    let mut room = &mut tree.nodes.spare_capacity_mut()[..added];
    let mut tasks = vec![Err(&mut tree.values)];
    tasks.extend(parts.iter().map(|part| {
        Ok((part, room.split_off_mut(..part.0.nodes.len() - 1).expect("counted above")))
    }));
    runtime.map(added, tasks, |task| match task {
        Ok(((part, moves), room)) => {
            room.iter_mut()
                .zip(&part.nodes[1..])
                .for_each(|(slot, node)| _ = slot.write(moved(node, moves)));
        }
        Err(values) => {
            values
                .dense_mut()
                .into_iter()
                .for_each(|dense| dense.reserve_exact(added * (dense.len() / (total - added))));
            parts.iter().for_each(|(part, moves)| values.graft(moves.0, &part.values));
        }
    });
    // SAFETY: the tasks were given consecutive slices that add up to `added`, and each filled its own.
    unsafe { tree.nodes.set_len(total) };
    for (part, moves) in parts {
        tree.nodes[moves.0] = moved(&part.nodes[0], moves);
    }
    tree
}
