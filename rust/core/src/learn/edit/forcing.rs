//! Giving a leaf a split that the user chose.

use crate::Result;
use crate::error::ensure;
use crate::model::{Forced, NodeData, Test, Tree, TreeBuilder};
use crate::quinlan::with_empty_branches;

/// A copy of a tree in which the leaf `index` makes a test that pruning keeps. A multiway test gets a
/// branch for each of its feature's `n_levels`, as after a fit.
///
/// The first child is given all of the leaf's rows, until the tree is counted again.
pub fn with_forced_split(
    tree: &Tree,
    index: usize,
    test: Test<Vec<u32>>,
    forced: Forced,
    n_levels: &[u32],
) -> Result<Tree> {
    ensure!(index < tree.nodes.len(), "the tree has no node {index}");
    ensure!(n_levels.len() == tree.n_features(), "every column needs its number of levels");
    let leaf = &tree.nodes[index];
    let whole = NodeData {
        rows: leaf.rows,
        weight: tree.weight(leaf),
        impurity: 0.0,
        value: tree.value(index),
    };
    let mut children = vec![NodeData { rows: 0, weight: 0.0, ..whole.clone() }; test.branches()];
    children[0] = whole.clone();
    let mut stump = match tree.n_classes() {
        [] => TreeBuilder::for_regression(tree.n_features, whole),
        n_classes => TreeBuilder::for_classes(tree.n_features, n_classes, whole),
    }?;
    stump.split(0, test, &children)?;

    let mut builder = TreeBuilder::from_tree(tree.clone());
    builder.replace_subtree(index, &with_empty_branches(stump.build()?, n_levels))?;
    builder.set_forced(index, forced)?;
    builder.build()
}
