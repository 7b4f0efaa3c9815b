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
    loop {
        runtime.check()?;
        for (slot, mut node) in (first_slot..).zip(new_nodes.drain(..)) {
            let split = if n_leaves < max_leaves { splitter.search(&mut node) } else { None };
            match split {
                Some(split) => {
                    frontier.insert((priority(split.gain), Reverse(slot)), Box::new((node, split)));
                }
                None => growing.set_leaf(slot, splitter, &node),
            }
        }
        if n_leaves >= max_leaves {
            break;
        }
        let Some(((_, Reverse(slot)), best)) = frontier.pop_last() else { break };
        let (node, split) = *best;
        first_slot = growing.set_inner(slot, splitter, node, split, &mut new_nodes)?;
        n_leaves += new_nodes.len() - 1;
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
