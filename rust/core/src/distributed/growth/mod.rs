//! The splitter of rows that are spread over shards.
//!
//! A trip to the shards costs the same for one node as for hundreds. So when the grower divides a node,
//! every other node that it may come to divide is divided too, and their children are searched. The
//! grower finds those ready. Without a limit on leaves, that works out as a level at a time.

mod frontier;
mod inquiry;
mod search;

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::link::Link;
use crate::Result;
use crate::binning::Bins;
use crate::criterion::Mergeable;
use crate::grow::{Description, Split, Splitter, grow};
use crate::model::Tree;
use crate::split::Context;
use crate::split::lineage::Lineage;
use frontier::{Fate, Frontier};

/// How to grow the trees that the shards have planted.
pub struct Plan<'a, C> {
    pub context: &'a Context<'a, C>,
    pub bins: &'a [Option<Bins>],
    pub max_leaves: Option<usize>,
    /// Whether small nodes may be left to be finished on one machine.
    pub may_move: bool,
}

/// A tree whose thresholds are as the search sees them, and where its leaves' rows are.
pub struct Grown {
    pub tree: Tree,
    pub leaves: Vec<Leaf>,
}

pub struct Leaf {
    pub slot: usize,
    /// The shards' nodes that hold its rows.
    pub nodes: Vec<u32>,
    /// Set if it is yet to be finished.
    pub lineage: Option<Lineage>,
}

/// Grows `empty` once for each planted tree's seed.
pub fn grow_planted<C: Mergeable>(
    link: &mut Link,
    plan: Plan<C>,
    seeds: &[u64],
    empty: &Tree,
) -> Result<Vec<Grown>> {
    let (max_leaves, runtime) = (plan.max_leaves, plan.context.runtime);
    let splitter = RemoteSplitter(Mutex::new(Frontier::new(link, plan, seeds)?));
    let grown = |root: u32| {
        let tree = grow(&splitter, root, empty, max_leaves, runtime)?;
        Ok(Grown { leaves: splitter.frontier().leaves(root, &tree), tree })
    };
    let all = (0..seeds.len() as u32).map(grown).collect();
    splitter.frontier().link.level = None;
    all
}

struct RemoteSplitter<'a, 'link, C: Mergeable>(Mutex<Frontier<'a, 'link, C>>);

impl<'a, 'link, C: Mergeable> RemoteSplitter<'a, 'link, C> {
    fn frontier(&self) -> MutexGuard<'_, Frontier<'a, 'link, C>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<C: Mergeable> Splitter for RemoteSplitter<'_, '_, C> {
    type Node = u32;
    type Plan = ();

    fn describe(&self, &node: &u32) -> Description {
        let frontier = self.frontier();
        frontier.plan.context.describe(&frontier.nodes[node as usize].summary)
    }

    fn value(&self, &node: &u32, out: &mut Vec<f64>) {
        let frontier = self.frontier();
        let node = &frontier.nodes[node as usize];
        node.lineage.value(frontier.plan.context, &node.summary, out);
    }

    fn cells(&self, &node: &u32) -> usize {
        matches!(self.frontier().nodes[node as usize].fate, Fate::Splits { .. }).into()
    }

    fn search(&self, &mut node: &mut u32) -> Option<Split<()>> {
        let Fate::Splits { gain, test, .. } = &self.frontier().nodes[node as usize].fate else {
            return None;
        };
        Some(Split { gain: *gain, test: test.clone(), plan: () })
    }

    fn divide(&self, node: u32, _split: &Split<()>, children: &mut Vec<u32>) -> Result<()> {
        let first = self.frontier().first_child(node)?;
        children.extend([first, first + 1]);
        Ok(())
    }
}
