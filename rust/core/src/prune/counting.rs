//! Counting the rows that reach each leaf of a fitted tree.

use super::node_rows::RowsByNode;
use crate::Result;
use crate::data::training_set::{Targets, TrainingSet};
use crate::error::ensure;
use crate::math::scaling::scaler;
use crate::model::{Counts, RowSummary, Tree};
use crate::predict::Predictor;
use crate::runtime::Runtime;

/// The leaves are shared out among at most this many tasks.
const MAX_TASKS: usize = 64;
/// Summarising a row or a leaf costs about as much as adding this many cells to histograms.
const CELLS_PER_ITEM: usize = 8;

/// A copy of a tree that holds the counts of the rows of `data`, and predicts as before. A class that
/// the tree does not know may have any index beyond its own.
pub fn with_counts_of(model: &Predictor, data: &TrainingSet, runtime: &Runtime) -> Result<Tree> {
    data.check_shapes()?;
    let (tree, rows) = (model.tree(), data.weighted_rows()?);
    let is_suitable = match data.targets {
        Targets::Classes { n_classes, .. } => n_classes == tree.n_classes(),
        Targets::Numbers { n_outputs, .. } => {
            tree.n_classes().is_empty() && n_outputs == tree.n_outputs()
        }
    };
    ensure!(is_suitable, "y does not have the tree's outputs");
    runtime.check_memory(16 * rows.ids.len() + 160 * tree.nodes.len(), 0)?;
    let by_node = RowsByNode::new(model, data, &rows, runtime)?;
    let (unscaled, is_binary) = (scaler(rows.range.exponent()), tree.is_binary());
    let summarize = |leaf: usize, summary: &mut RowSummary| {
        let span = by_node.spans[leaf].clone();
        let (ids, weights) = (&by_node.ids[span.clone()], &by_node.weights[span]);
        let in_leaf = || ids.iter().map(|&id| id as usize).zip(weights.iter().copied());
        let weight: f64 = weights.iter().fold(0.0, |sum, weight| sum + weight);
        summary.clear();
        summary.weight = unscaled(weight);
        summary.rows = match data.weights {
            _ if is_binary => ids.len() as f64,
            Some(whole) => in_leaf().fold(0.0, |sum, (id, part)| sum + unscaled(part) / whole[id]),
            None => weight,
        };
        match data.targets {
            Targets::Classes { labels, n_classes } => {
                let mut remaining = &mut summary.figures[..];
                for (output, &count) in n_classes.iter().enumerate() {
                    let by_class = remaining.split_off_mut(..count as usize).unwrap_or_default();
                    for (id, weight) in in_leaf() {
                        let class = labels[id * n_classes.len() + output] as usize;
                        if let Some(sum) = by_class.get_mut(class) {
                            *sum += unscaled(weight);
                        }
                    }
                }
            }
            Targets::Numbers { values, n_outputs } => {
                for output in 0..n_outputs {
                    let shares = in_leaf()
                        .map(|(id, part)| (values[id * n_outputs + output], part / weight));
                    (summary.figures[output], summary.figures[n_outputs + output]) =
                        mean_and_deviation(shares);
                }
            }
        }
    };
    let leaves = Vec::from_iter(tree.leaf_indices());
    let cells = CELLS_PER_ITEM * (rows.ids.len() + leaves.len());
    let parts = runtime.map(cells, leaves.chunks(leaves.len().div_ceil(MAX_TASKS)), |leaves| {
        let (mut part, mut summary) = (Counts::default(), tree.empty_summary());
        for (position, &leaf) in leaves.iter().enumerate() {
            summarize(leaf, &mut summary);
            part.set(position, &summary);
        }
        part
    });
    Ok(Tree { counts: Some(Counts::joined(parts, tree)), ..tree.clone() })
}

/// The mean and the standard deviation of targets, each with its share of the weight.
fn mean_and_deviation(shares: impl Iterator<Item = (f64, f64)> + Clone) -> (f64, f64) {
    let Some((first, _)) = shares.clone().next() else { return (0.0, 0.0) };
    // Measuring from one of the targets makes the mean of equal ones exact.
    let (offset, reach) = shares.clone().fold((0.0, 0.0f64), |(offset, reach), (y, share)| {
        (offset + share * (y - first), reach.max((y - first).abs()))
    });
    if reach == 0.0 {
        return (first, 0.0);
    }
    // In units of `reach`, no square overflows.
    let square = |(y, share): (f64, f64)| {
        let deviation = (y - first - offset) / reach;
        share * deviation * deviation
    };
    (first + offset, reach * shares.map(square).sum::<f64>().sqrt())
}
