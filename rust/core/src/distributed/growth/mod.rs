//! The splitter of rows that are spread over shards: data-parallel learning, as LightGBM calls it. The
//! shards build histograms of their rows, and the leader adds them up and searches.
//!
//! A round trip to the shards costs the same for one node as for hundreds. So when the grower divides a
//! node, every other node that it may come to divide is divided too, and their children are searched. The
//! grower then finds those ready. Without a limit on leaves, this works out as a level at a time.
//!
//! - [`frontier`]: the nodes so far, and which of them to divide next.
//! - [`divide`]: dividing a batch of nodes.
//! - [`search`]: one node's best split, or what the shards must still be asked.
//! - [`fetch`]: asking them.

mod divide;
mod fetch;
mod frontier;
mod search;

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::connection::Connection;
use crate::Result;
use crate::binning::Bins;
use crate::criterion::Mergeable;
use crate::grow::{Description, Split, Splitter, grow};
use crate::model::Tree;
use crate::split::TreeContext;
use crate::split::node_context::NodeContext;
use frontier::Frontier;

/// The error for shards whose answers count other rows than their earlier answers did.
const PARTITION_CHANGED: &str = "a partition changed during the fit: computing it again must give the same rows in the same order";

/// How to grow the trees that the shards have started.
pub struct Plan<'a, C> {
    pub context: &'a TreeContext<'a, C>,
    /// By feature. A categorical feature may have none.
    pub bins: &'a [Option<Bins>],
    pub max_leaves: Option<usize>,
    /// Whether a small node's rows may be moved to one machine, for its subtree to be grown there.
    pub may_move: bool,
    /// By tree, a guess at the least gain that a limit on leaves will let in. May be empty.
    pub expected_least_gains: &'a [f64],
}

/// A tree whose thresholds are in the units of the search, and where its leaves' rows are.
pub struct Grown {
    pub tree: Tree,
    pub leaves: Vec<Leaf>,
    /// Of any of its splits.
    pub least_gain: f64,
}

pub struct Leaf {
    /// Its index among the tree's nodes.
    pub slot: usize,
    /// The shards' nodes that hold its rows. There are several if it was divided ahead of the grower.
    pub nodes: Vec<u32>,
    /// Set if its subtree is yet to be grown on one machine.
    pub node_context: Option<NodeContext>,
}

/// Grows `empty`, a tree without nodes, once for each tree that the shards have started. Each has a seed.
pub fn grow_started_trees<C: Mergeable>(
    connection: &mut Connection,
    plan: Plan<C>,
    seeds: &[u64],
    empty: &Tree,
) -> Result<Vec<Grown>> {
    let max_leaves = plan.max_leaves;
    let runtime = plan.context.runtime;
    let splitter = RemoteSplitter(Mutex::new(Frontier::new(connection, plan, seeds)?));
    let grow_from = |root: u32| {
        let tree = grow(&splitter, root, empty, max_leaves, runtime)?;
        Ok(splitter.frontier().grown(root, tree))
    };
    let trees = (0..seeds.len() as u32).map(grow_from).collect();
    splitter.frontier().connection.level = None;
    trees
}

struct RemoteSplitter<'a, 'connection, C: Mergeable>(Mutex<Frontier<'a, 'connection, C>>);

impl<'a, 'connection, C: Mergeable> RemoteSplitter<'a, 'connection, C> {
    fn frontier(&self) -> MutexGuard<'_, Frontier<'a, 'connection, C>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<C: Mergeable> Splitter for RemoteSplitter<'_, '_, C> {
    /// The number by which the shards know the node.
    type Node = u32;
    type Plan = ();

    fn describe(&self, &id: &u32) -> Description {
        let frontier = self.frontier();
        frontier.plan.context.describe(&frontier.node(id).summary)
    }

    fn value(&self, &id: &u32, out: &mut Vec<f64>) {
        let frontier = self.frontier();
        let node = frontier.node(id);
        node.node_context.value(frontier.plan.context, &node.summary, out);
    }

    /// The work is the shards', so this only tells a leaf from a node that will be split.
    fn cells(&self, &id: &u32) -> usize {
        usize::from(self.frontier().node(id).split().is_some())
    }

    /// The node was searched when it was made.
    fn search(&self, &mut id: &mut u32) -> Option<Split<()>> {
        self.frontier().node(id).split().map(Split::without_plan)
    }

    fn divide(&self, id: u32, _split: &Split<()>, children: &mut Vec<u32>) -> Result<()> {
        let left_child = self.frontier().left_child(id)?;
        children.extend([left_child, left_child + 1]);
        Ok(())
    }
}
