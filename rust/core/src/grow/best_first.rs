//! Best-first (leaf-wise) growth, which always splits the leaf with the most to gain.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Splitter;
use super::growing_tree::GrowingTree;
use crate::Result;
use crate::model::{Numbering, Tree};
use crate::runtime::Runtime;

/// Gains that differ only in this many low bits count as equal, and the older leaf is split first.
const NOISY_BITS: u32 = 12;

pub fn grow<S: Splitter>(
    splitter: &S,
    root: S::Node,
    empty: &Tree,
    max_leaves: usize,
    runtime: &Runtime,
) -> Result<Tree> {
    let mut growing = GrowingTree::new(empty);
    let mut frontier = BTreeMap::new();
    // The nodes that were made last and are yet to be searched, and the slot of the first of them.
    let mut new_nodes = vec![root];
    let mut first_slot = 0;
    let mut n_leaves = 1;
    while n_leaves < max_leaves {
        runtime.check()?;
        for (slot, node) in (first_slot..).zip(new_nodes.drain(..)) {
            // A leaf that is yet to be searched waits by its bound, and many never come first.
            let bound = splitter.max_gain(&node).map_or(u64::MAX, priority);
            frontier.insert((bound, Reverse(slot)), Box::new((node, None)));
        }
        let Some(((_, Reverse(slot)), mut best)) = frontier.pop_last() else { break };
        if let Some(split) = best.1.take() {
            first_slot = growing.set_inner(slot, splitter, best.0, split, &mut new_nodes)?;
            n_leaves += new_nodes.len() - 1;
        } else if let Some(split) = splitter.search(&mut best.0) {
            let key = (priority(split.gain), Reverse(slot));
            best.1 = Some(split);
            frontier.insert(key, best);
        } else {
            growing.set_leaf(slot, splitter, &best.0);
        }
    }
    runtime.check()?;
    for (slot, node) in (first_slot..).zip(new_nodes) {
        growing.set_leaf(slot, splitter, &node);
    }
    for ((_, Reverse(slot)), unsplit) in frontier {
        let (node, _) = *unsplit;
        growing.set_leaf(slot, splitter, &node);
    }
    Ok(Tree { numbering: Numbering::Stored, ..growing.finish() })
}

/// An integer that orders as the gain does, once its noisy bits are rounded away.
pub fn priority(gain: f64) -> u64 {
    let bits = if gain > 0.0 { gain.to_bits() } else { 0 };
    (bits + (1 << (NOISY_BITS - 1))) >> NOISY_BITS
}
