//! Joining subtrees that were grown apart.

use crate::Result;
use crate::model::{Node, Tree, Values};
use crate::runtime::Runtime;

/// Where a subtree's pieces go in the joined tree.
#[derive(Clone, Copy, Default)]
struct Placement {
    root: usize,
    /// What to add to the indices of its other nodes.
    node_offset: usize,
    /// What to add to the indices of its level sets.
    set_offset: u32,
}

impl Placement {
    fn relocate(&self, node: &Node) -> Node {
        let first_child = node.first_child + self.node_offset as u32;
        Node {
            test: node.test.map(|test| test.map_levels(|set| set + self.set_offset)),
            first_child: if node.test.is_some() { first_child } else { 0 },
            ..*node
        }
    }
}

/// One thread's share of the copying.
enum CopyTask<'a> {
    /// Every subtree's values.
    Values(&'a mut Values),
    /// One subtree's nodes, but for its root.
    Nodes { subtree: &'a Tree, placement: Placement, destination: &'a mut [Node] },
}

/// A subtree, and where it is to be joined.
pub struct Subtree {
    /// The tree that it hangs from: zero for the main tree, or one plus an earlier subtree's index.
    pub parent: usize,
    /// The index of the node in that tree which its root replaces.
    pub slot: usize,
    pub tree: Tree,
}

/// Joins subtrees to a tree.
pub fn graft(mut tree: Tree, mut parts: Vec<Subtree>, runtime: &Runtime) -> Result<Tree> {
    let mut placements = vec![Placement::default()];
    let mut n_nodes = tree.nodes.len();
    for Subtree { parent, slot, tree: subtree } in &mut parts {
        let set_offset = tree.level_sets.len() as u32;
        placements.push(Placement {
            root: placements[*parent].node_offset + *slot,
            node_offset: n_nodes - 1,
            set_offset,
        });
        let chance_shares = subtree.chance_shares.iter();
        tree.chance_shares.extend(chance_shares.map(|(set, &share)| (set_offset + set, share)));
        n_nodes += subtree.nodes.len() - 1;
        tree.level_sets.append(&mut subtree.level_sets);
    }
    let first_added = tree.nodes.len();
    let n_added = n_nodes - first_added;
    // Sparse values are taken to need about four numbers a node.
    let value_width = if tree.values.dense().is_some() { tree.value_width() } else { 4 };
    runtime.check_memory(n_added * (size_of::<Node>() + value_width * size_of::<f64>()), 0)?;

    // Touching fresh memory takes longer than copying to it, so the threads share that.
    runtime.append_copies(&mut tree.nodes, Node::default(), n_added);

    let subtrees = parts.iter().map(|part| &part.tree);
    let placed: Vec<(&Tree, Placement)> = subtrees.zip(placements.into_iter().skip(1)).collect();
    let mut unfilled = &mut tree.nodes[first_added..];
    let mut tasks = vec![CopyTask::Values(&mut tree.values)];
    for &(subtree, placement) in &placed {
        let destination = unfilled.split_off_mut(..subtree.nodes.len() - 1).expect("counted above");
        tasks.push(CopyTask::Nodes { subtree, placement, destination });
    }
    runtime.map(n_added, tasks, |task| match task {
        CopyTask::Nodes { subtree, placement, destination } => {
            for (slot, node) in destination.iter_mut().zip(&subtree.nodes[1..]) {
                *slot = placement.relocate(node);
            }
        }
        CopyTask::Values(values) => {
            if let Some(dense) = values.dense_mut() {
                dense.reserve_exact(n_added * value_width);
            }
            for (subtree, placement) in &placed {
                values.graft(placement.root, &subtree.values);
            }
        }
    });
    for (subtree, placement) in placed {
        tree.nodes[placement.root] = placement.relocate(&subtree.nodes[0]);
    }
    Ok(tree)
}
