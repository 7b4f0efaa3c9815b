//! Growth that always splits the leaf with the most to gain.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Splitter;
use super::sapling::Sapling;
use crate::Result;
use crate::model::{Numbering, Tree};
use crate::runtime::Runtime;

/// Gains that differ only in so many low bits count as equal, and the older leaf goes first.
const NOISY_BITS: u32 = 12;

pub fn grow<S: Splitter>(
    splitter: &S,
    root: S::Node,
    empty: &Tree,
    max_leaves: usize,
    runtime: &Runtime,
) -> Result<Tree> {
    let mut sapling = Sapling::new(empty);
    let mut frontier = BTreeMap::new();
    let (mut newborn, mut first_slot, mut leaves) = (vec![root], 0, 1);
    loop {
        runtime.check()?;
        for (slot, mut node) in (first_slot..).zip(newborn.drain(..)) {
            match (leaves < max_leaves).then(|| splitter.search(&mut node)).flatten() {
                Some(split) => {
                    frontier.insert((priority(split.gain), Reverse(slot)), Box::new((node, split)));
                }
                None => sapling.set_leaf(slot, splitter, &node),
            }
        }
        if leaves >= max_leaves {
            break;
        }
        let Some(((_, Reverse(slot)), best)) = frontier.pop_last() else { break };
        let (node, split) = *best;
        first_slot = sapling.set_inner(slot, splitter, node, split, &mut newborn)?;
        leaves += newborn.len() - 1;
    }
    for ((_, Reverse(slot)), unsplit) in frontier {
        sapling.set_leaf(slot, splitter, &unsplit.0);
    }
    Ok(Tree { numbering: Numbering::Stored, ..sapling.finish() })
}

fn priority(gain: f64) -> u64 {
    let bits = if gain > 0.0 { gain.to_bits() } else { 0 };
    (bits + (1 << (NOISY_BITS - 1))) >> NOISY_BITS
}
