//! Growing a fitted tree further, from some of its leaves.

use super::monotonic::node_bounds;
use crate::Result;
use crate::data::training_set::{Targets, TrainingSet};
use crate::data::weights::WeightedRows;
use crate::error::ensure;
use crate::learn::TreeParams;
use crate::learn::cart::fit_subtree;
use crate::learn::memory_estimate::Workload;
use crate::learn::trainer::{Trainer, TreeUnits};
use crate::math::rng::child_seed;
use crate::math::scaling::{scaler, target_exponent};
use crate::model::Tree;
use crate::predict::Predictor;
use crate::prune::RowsByNode;
use crate::runtime::Runtime;
use crate::split::layout::with_fastest_table;
use crate::split::node_context::{NodeContext, ValueBounds};

/// Grows a subtree for each of the leaves at `indices`, as a fit of the whole tree would have: with
/// their depths, seeds and monotonic bounds, and with limits that are relative to all the rows.
///
/// The tree must be binary, and counted on the rows of `data`.
pub fn grow_leaves(
    model: &Predictor,
    data: &TrainingSet,
    params: &TreeParams,
    indices: &[usize],
    runtime: &Runtime,
) -> Result<Vec<Tree>> {
    let tree = model.tree();
    ensure!(tree.is_binary(), "only a binary tree can be grown as CART");
    let is_leaf = |&index: &usize| tree.nodes.get(index).is_some_and(|node| node.is_leaf());
    ensure!(indices.iter().all(is_leaf), "only a leaf can be grown");
    let spare_splits = params.max_leaf_nodes.map(|most| most.saturating_sub(tree.n_leaves()));
    let params = &TreeParams { max_leaf_nodes: spare_splits.map(|n| n + 1), ..params.clone() };

    let subtrees = with_fastest_table(data, params.tree_size(), runtime, |table| {
        let (trainer, rows) = Trainer::new(table, params, Workload::OneTree, runtime)?;
        let target_exponent = match data.targets {
            Targets::Classes { .. } => 0,
            Targets::Numbers { values, .. } => target_exponent(values)?,
        };
        let units = TreeUnits { range: rows.range, weight: rows.total(), target_exponent };
        let by_node = RowsByNode::new(model, data, &rows, runtime)?;
        let grow = |&index: &usize| {
            let span = by_node.spans[index].clone();
            ensure!(!span.is_empty(), "no row reaches the leaf that is to be grown");
            let leaf_rows = WeightedRows {
                ids: by_node.ids[span.clone()].to_vec(),
                weights: rows.weights.as_ref().map(|_| by_node.weights[span].to_vec()),
                range: rows.range,
            };
            let context = node_context(tree, index, params, target_exponent);
            fit_subtree(&trainer, data.targets, leaf_rows, units, context, None)
        };
        indices.iter().map(grow).collect::<Result<Vec<_>>>()
    })?;
    Ok(match spare_splits {
        Some(splits) if subtrees.len() > 1 => keep_best_splits(&subtrees, splits),
        _ => subtrees,
    })
}

/// Each row's weight in the node `index`: zero if it does not get there, and a part if it is blended.
pub fn weights_at(
    model: &Predictor,
    data: &TrainingSet,
    index: usize,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    data.check_shapes()?;
    let rows = data.weighted_rows()?;
    let RowsByNode { ids, weights, spans } = RowsByNode::new(model, data, &rows, runtime)?;
    let unscaled = scaler(rows.range.exponent());
    let mut by_row = vec![0.0; data.features.n_rows()];
    for position in spans[index].clone() {
        by_row[ids[position] as usize] += unscaled(weights[position]);
    }
    Ok(by_row)
}

/// What the node `index` inherits from the splits above it.
fn node_context(tree: &Tree, index: usize, params: &TreeParams, exponent: i32) -> NodeContext {
    let mut seeds = vec![params.seed; tree.nodes.len()];
    for (parent, node) in tree.nodes.iter().enumerate() {
        for (branch, child) in node.children().enumerate() {
            seeds[child] = child_seed(seeds[parent], branch);
        }
    }
    let ValueBounds { lower, upper } = node_bounds(tree, &params.monotonic)[index];
    let scaled = scaler(-exponent);
    NodeContext {
        depth: tree.depths()[index],
        bounds: ValueBounds { lower: scaled(lower), upper: scaled(upper) },
        ..NodeContext::root(seeds[index])
    }
}

/// Cuts subtrees that were each grown best first down to the `splits` that growing them together would
/// have made.
fn keep_best_splits(subtrees: &[Tree], splits: usize) -> Vec<Tree> {
    // Best-first growth stores the children of its k-th split at 2k + 1 and 2k + 2.
    let turn_of = |tree: &Tree, index: usize| tree.nodes[index].children().start / 2;
    let gains_in_turn = |tree: &Tree| {
        let mut gains = vec![0.0; tree.nodes.len() / 2];
        for (index, node) in tree.nodes.iter().enumerate().filter(|(_, node)| !node.is_leaf()) {
            gains[turn_of(tree, index)] = tree.gain(node) * (1.0 - tree.chance_share(node));
        }
        gains
    };
    let gains: Vec<_> = subtrees.iter().map(gains_in_turn).collect();
    let mut taken = vec![0; subtrees.len()];
    for _ in 0..splits {
        let next = (0..gains.len()).filter_map(|tree| Some((tree, gains[tree].get(taken[tree])?)));
        // The first subtree wins a tie.
        let Some((best, _)) = next.rev().max_by(|a, b| a.1.total_cmp(b.1)) else { break };
        taken[best] += 1;
    }
    let cut = |(tree, taken): (&Tree, usize)| tree.collapsed(|index| turn_of(tree, index) >= taken);
    subtrees.iter().zip(taken).map(cut).collect()
}
