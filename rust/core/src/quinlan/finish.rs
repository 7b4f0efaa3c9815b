//! The last steps of a fit, which change the tree but not the leaf of any training row.

use crate::binning::Source;
use crate::model::{Route, Rule, Test, Tree};
use crate::runtime::Runtime;

/// A tree that would have more empty leaves than this has at most one under each node.
const MAX_EMPTY_LEAVES: usize = 1 << 17;

/// Gives the levels that did not reach a node leaves of their own, which predict what the node does.
pub fn with_empty_branches(mut tree: Tree, n_levels: &[u32]) -> Tree {
    let n_unreached_levels = |tree: &Tree, index: usize| {
        let test = tree.test(&tree.nodes[index])?;
        let Rule::Multiway { levels, .. } = test.rule else { return None };
        Some((n_levels[test.feature as usize] as usize).saturating_sub(levels.len()))
    };
    let n_empty: Vec<usize> =
        (0..tree.nodes.len()).map(|index| n_unreached_levels(&tree, index).unwrap_or(0)).collect();
    let leaf_per_level = n_empty.iter().sum::<usize>() <= MAX_EMPTY_LEAVES;
    // Children go first, because `rebranch` copies them.
    for index in (0..n_empty.len()).rev().filter(|&index| n_empty[index] > 0) {
        let node = tree.nodes[index];
        let old = tree.test(&node).expect("only inner nodes lack levels");
        let mut test = old.map_levels(<[u32]>::to_vec);
        let Rule::Multiway { levels, branches, others } = &mut test.rule else { continue };
        let child = |value: f64| old.route(value).branch().map(|at| node.children().start + at);
        if leaf_per_level {
            *levels = (0..n_levels[test.feature as usize]).collect();
        }
        let mut children: Vec<_> = levels.iter().map(|&level| child(level.into())).collect();
        if !leaf_per_level {
            *others = Route::to(children.len());
            children.push(None);
        }
        if let Some(missing) = child(f64::NAN) {
            let branch = children.iter().position(|&child| child == Some(missing));
            test.missing = Route::to(branch.unwrap_or(children.len()));
            if branch.is_none() {
                children.push(Some(missing));
            }
        }
        *branches = children.len() as u32;
        tree.rebranch(index, test, &children);
    }
    tree.collapsed(|_| false)
}

/// Lowers each threshold to the greatest value of the rows `ids` that does not exceed it, so that it
/// is a value from the data, as in C4.5.
pub fn lower_thresholds<'t, L: 't>(
    tests: impl Iterator<Item = &'t mut Test<L>>,
    source: &Source,
    ids: &[u32],
    runtime: &Runtime,
) {
    let mut by_feature = Vec::from_iter((0..source.features.n_columns()).map(|_| Vec::new()));
    for test in tests {
        if let Rule::Threshold(threshold) = &mut test.rule {
            by_feature[test.feature as usize].push(threshold);
        }
    }
    let used = (0..).zip(by_feature).filter(|(_, thresholds)| !thresholds.is_empty());
    runtime.map(
        source.features.n_cells(),
        used,
        |(feature, mut thresholds): (u32, Vec<&mut f64>)| {
            thresholds.sort_unstable_by(|a, b| a.total_cmp(b));
            let limits = Vec::from_iter(thresholds.iter().map(|threshold| **threshold));
            // By threshold, the greatest value that is above the one before it.
            let mut greatest = vec![f64::NEG_INFINITY; limits.len() + 1];
            for ids in ids.chunks(4096).take_while(|_| !runtime.stopped()) {
                for value in source.gather(feature, ids) {
                    let slot = &mut greatest[limits.partition_point(|&limit| limit < value)];
                    *slot = slot.max(value);
                }
            }
            let mut below = f64::NEG_INFINITY;
            for (threshold, value) in thresholds.into_iter().zip(greatest) {
                below = below.max(value);
                // Adding zero turns minus zero into zero.
                *threshold = below + 0.0;
            }
        },
    );
}
