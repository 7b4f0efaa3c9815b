//! Joining subtrees that were grown apart.

use rayon::prelude::*;

use crate::Result;
use crate::model::{Node, Tree};
use crate::runtime::Runtime;

/// Joins subtrees to a tree. Each comes with its parent's place, which is zero for `tree` and then
/// counts along `parts`, and with the slot in that parent that its root fills.
pub fn graft(
    mut tree: Tree,
    mut parts: Vec<(usize, usize, Tree)>,
    runtime: &Runtime,
) -> Result<Tree> {
    // For each part: where its root goes, and what to add to the indices of its other nodes and sets.
    let mut moves = vec![(0, 0, 0)];
    let mut total = tree.nodes.len();
    for (parent, slot, part) in &mut parts {
        let first_set = tree.level_sets.len() as u32;
        moves.push((moves[*parent].1 + *slot, total - 1, first_set));
        let chance_shares = part.chance_shares.iter();
        tree.chance_shares.extend(chance_shares.map(|(set, &share)| (first_set + set, share)));
        total += part.nodes.len() - 1;
        tree.level_sets.append(&mut part.level_sets);
    }
    let added = total - tree.nodes.len();
    let value_bytes = 8 * tree.values.dense().map_or(4, |_| tree.value_width());
    runtime.afford(added * (size_of::<Node>() + value_bytes), 0)?;

    // Touching fresh memory takes longer than copying to it, so the threads share that.
    let first = tree.nodes.len();
    tree.nodes.reserve_exact(added);
    match runtime.in_pool && runtime.is_large(added) {
        true => tree.nodes.par_extend(rayon::iter::repeat_n(Node::default(), added)),
        false => tree.nodes.resize(total, Node::default()),
    }
    let parts: Vec<_> = parts.iter().map(|(_, _, part)| part).zip(&moves[1..]).collect();
    let moved = |node: &Node, &(_, offset, sets): &(usize, usize, u32)| Node {
        test: node.test.map(|test| test.map_levels(|set| set + sets)),
        first_child: if node.test.is_some() { node.first_child + offset as u32 } else { 0 },
        ..*node
    };
    let mut room = &mut tree.nodes[first..];
    let mut tasks = vec![Err(&mut tree.values)];
    tasks.extend(parts.iter().map(|part| {
        Ok((part, room.split_off_mut(..part.0.nodes.len() - 1).expect("counted above")))
    }));
    runtime.map(added, tasks, |task| match task {
        Ok(((part, moves), room)) => room
            .iter_mut()
            .zip(&part.nodes[1..])
            .for_each(|(slot, node)| *slot = moved(node, moves)),
        Err(values) => {
            values
                .dense_mut()
                .into_iter()
                .for_each(|dense| dense.reserve_exact(added * value_bytes / 8));
            parts.iter().for_each(|(part, moves)| values.graft(moves.0, &part.values));
        }
    });
    for (part, moves) in parts {
        tree.nodes[moves.0] = moved(&part.nodes[0], moves);
    }
    Ok(tree)
}
