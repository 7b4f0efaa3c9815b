//! The one grower. It asks a [`Splitter`] about nodes and never sees rows.

mod best_first;
mod depth_first;
mod graft;
mod growing_tree;
mod lookahead;

use crate::Result;
use crate::model::{Test, Tree};
use crate::runtime::Runtime;
pub use depth_first::Slot;
pub use graft::{Subtree, graft};
pub use growing_tree::GrowingTree;
pub use lookahead::{GainCutoff, grow_with_lookahead};

/// What a tree records of the rows in a node.
#[derive(Clone, Copy)]
pub struct Description {
    pub rows: u32,
    pub weight: f64,
    pub impurity: f64,
}

/// A node's chosen split. `plan` is whatever the splitter needs to carry it out.
pub struct Split<P> {
    /// The cost that it removes, less what a set of many levels would remove from pure noise.
    pub gain: f64,
    /// The share of the whole gain that was taken off for that.
    pub chance_share: f64,
    pub test: Test<Vec<u32>>,
    pub plan: P,
}

impl<P> Split<P> {
    /// For a splitter that keeps the plan to itself.
    pub fn without_plan(&self) -> Split<()> {
        Split {
            gain: self.gain,
            chance_share: self.chance_share,
            test: self.test.clone(),
            plan: (),
        }
    }
}

/// Knows the training rows, and how and when to split them.
pub trait Splitter {
    /// The rows in a node.
    type Node;
    /// What `search` hands to `divide`, beside the test.
    type Plan;

    /// The node's rows, weight and impurity.
    fn describe(&self, node: &Self::Node) -> Description;

    /// Appends what the node predicts.
    fn value(&self, node: &Self::Node, out: &mut Vec<f64>);

    /// The size of the work of growing from the node, in cells; zero if it is sure to be a leaf.
    fn cells(&self, node: &Self::Node) -> usize;

    /// How many trees are grown side by side with this one, itself included.
    fn concurrent_trees(&self) -> usize {
        1
    }

    /// Whether depth-first growth is to hand the node to [`Self::grow_whole`] instead of searching it.
    fn grows_whole(&self, _node: &Self::Node) -> bool {
        false
    }

    /// Fills `slot` with the node's whole subtree.
    fn grow_whole(&self, _node: Self::Node, _slot: Slot) -> Result<()> {
        unreachable!("the splitter grows no subtree whole")
    }

    /// No split of the node gains more. If that is known, best-first growth puts off the node's search.
    fn max_gain(&self, _node: &Self::Node) -> Option<f64> {
        None
    }

    /// The best split, or `None` if the node is to be a leaf.
    fn search(&self, node: &mut Self::Node) -> Option<Split<Self::Plan>>;

    /// Called for each node that stays a leaf.
    fn finish_leaf(&self, _node: &Self::Node) {}

    /// Appends the node's children, in the order of the test's branches.
    fn divide(
        &self,
        node: Self::Node,
        split: &Split<Self::Plan>,
        children: &mut Vec<Self::Node>,
    ) -> Result<()>;
}

/// Grows `empty`, a tree without nodes, from `root`: best first if the leaves are limited.
pub fn grow<S: Splitter<Node: Send> + Sync>(
    splitter: &S,
    root: S::Node,
    empty: &Tree,
    max_leaves: Option<usize>,
    runtime: &Runtime,
) -> Result<Tree> {
    match max_leaves {
        Some(max_leaves) => best_first::grow(splitter, root, empty, max_leaves, runtime),
        None => depth_first::grow(splitter, root, empty, runtime),
    }
}
