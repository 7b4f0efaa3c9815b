//! Judging a tree's subtrees by their errors on given rows.
//!
//! Each node is scored once, as if it were a leaf, on the rows that reach it. Any subtree's error is
//! then a sum over its leaves, so a whole pruning sequence costs one pass.

use super::WeakestLinks;
use super::node_rows::RowsByNode;
use super::row_losses::{ClassLoss, Observed, RowLosses};
use crate::data::training_set::TrainingSet;
use crate::math::scaling::scaler;
use crate::model::{Costs, Tree};
use crate::predict::Predictor;
use crate::runtime::Runtime;
use crate::{Error, Result};

/// The errors of the subtree at each of some alphas.
pub struct PathErrors {
    /// The weighted mean of the rows' losses.
    pub means: Vec<f64>,
    /// The root of the weighted mean of their squares.
    pub root_mean_squares: Vec<f64>,
}

/// Scores the best subtree at each of some increasing `alphas` on the rows of `data`. A row's loss is
/// its squared error or its Brier score, averaged over outputs; with `costs`, what its answer costs.
pub fn path_errors(
    model: &Predictor,
    data: &TrainingSet,
    alphas: &[f64],
    costs: Option<&Costs>,
    runtime: &Runtime,
) -> Result<PathErrors> {
    let losses = RowLosses::new(model, data, ClassLoss::Brier.unless_costs(costs), runtime)?;
    let sums = losses.node_sums(|_, weight, loss| [weight * loss, weight * loss * loss]);
    let sequence = WeakestLinks::new(model.tree()).sequence(alphas);
    let means = |column: usize| {
        let totals = sequence.totals(|index| sums[index][column]);
        totals.into_iter().map(|total| total.max(0.0) / losses.weight)
    };
    Ok(PathErrors {
        means: means(0).map(|mean| losses.unscaled(mean)).collect(),
        root_mean_squares: means(1).map(|mean| losses.unscaled(mean.sqrt())).collect(),
    })
}

/// How the subtree at each of some alphas compares with another, row by row.
pub struct PathDifferences {
    /// The weighted mean of each row's loss less its loss in the other subtree.
    pub means: Vec<f64>,
    /// The standard error of that mean, if the two subtrees are in truth equally good.
    pub standard_errors: Vec<f64>,
}

/// Compares the best subtree at each of some increasing `alphas` with the one at `reference_alpha`,
/// by the losses of [`path_errors`]. The tree must send each row to one leaf.
pub fn path_differences(
    model: &Predictor,
    data: &TrainingSet,
    alphas: &[f64],
    reference_alpha: f64,
    costs: Option<&Costs>,
    runtime: &Runtime,
) -> Result<PathDifferences> {
    let losses = RowLosses::new(model, data, ClassLoss::Brier.unless_costs(costs), runtime)?;
    let links = WeakestLinks::new(model.tree());
    let is_reference_leaf = links.sequence(&[reference_alpha]).first_leaves();
    let mut reference = vec![0.0; losses.by_node.ids.len()];
    losses.for_each_node(
        |node| is_reference_leaf[node],
        |_, span, losses| reference[span].copy_from_slice(losses),
    );
    let sums = losses.node_sums(|position, weight, loss| {
        let difference = weight * (loss - reference[position]);
        [difference, difference * difference]
    });
    let sequence = links.sequence(alphas);
    let totals = |column: usize| sequence.totals(|index| sums[index][column]).into_iter();
    let mean = |total: f64| losses.unscaled(total / losses.weight);
    Ok(PathDifferences {
        means: totals(0).map(mean).collect(),
        standard_errors: totals(1).map(|squares| mean(squares.max(0.0).sqrt())).collect(),
    })
}

/// A copy of a regression tree in which each node predicts the mean of the rows of `data` that reach
/// it. Its splits and its pruning sequence stay as they are.
pub fn with_means_of(model: &Predictor, data: &TrainingSet, runtime: &Runtime) -> Result<Tree> {
    let losses = RowLosses::new(model, data, ClassLoss::Brier, runtime)?;
    let (mut tree, outputs) = (model.tree().clone(), model.tree().n_outputs());
    let (Observed::Numbers(targets), Some(values)) = (&losses.observed, tree.values.dense_mut())
    else {
        return Err(Error::Invalid("only a regression tree predicts means".into()));
    };
    let RowsByNode { spans, weights, .. } = &losses.by_node;
    let unscaled = scaler(losses.exponent);
    for (means, span) in values.chunks_exact_mut(outputs).zip(spans) {
        let weights = &weights[span.clone()];
        let total: f64 = weights.iter().sum();
        for (output, mean) in means.iter_mut().enumerate().filter(|_| total > 0.0) {
            let column = targets[span.start * outputs + output..].iter().step_by(outputs);
            *mean = unscaled(weights.iter().zip(column).map(|(w, y)| w * y).sum::<f64>() / total);
        }
    }
    Ok(tree)
}

/// A copy of a regression tree whose impurities, and so its pruning sequence, are its nodes' mean
/// squared errors on the rows of `data`, which are the rows that it was grown on.
pub fn with_errors_on(model: &Predictor, data: &TrainingSet, runtime: &Runtime) -> Result<Tree> {
    let losses = RowLosses::new(model, data, ClassLoss::Brier, runtime)?;
    let sums = losses.node_sums(|_, weight, loss| [weight, weight * loss]);
    let mut tree = model.tree().clone();
    for (node, [weight, loss]) in tree.nodes.iter_mut().zip(sums) {
        node.impurity = if weight > 0.0 { loss / weight } else { 0.0 };
    }
    tree.impurity_exponent = 2 * losses.exponent;
    Ok(tree)
}

/// Reduced-error pruning: the smallest subtree with the fewest misclassified rows of `data`, or the
/// least cost or squared error on them.
///
/// A class that the tree does not know may have any index beyond its own.
pub fn prune_on(
    model: &Predictor,
    data: &TrainingSet,
    costs: Option<&Costs>,
    runtime: &Runtime,
) -> Result<Tree> {
    const ROUNDING: f64 = 1.0 / (1u64 << 40) as f64;
    let (tree, losses) = (
        model.tree(),
        RowLosses::new(model, data, ClassLoss::Errors.unless_costs(costs), runtime)?,
    );
    let mut least_loss = losses.node_sums(|_, weight, loss| [weight * loss]).into_flattened();
    let (mut collapses, is_kept) = (vec![false; least_loss.len()], tree.kept_splits());
    for (index, node) in tree.nodes.iter().enumerate().rev().filter(|(_, n)| n.test.is_some()) {
        let below: f64 = least_loss[node.children()].iter().sum();
        collapses[index] = !is_kept[index] && least_loss[index] <= below * (1.0 + ROUNDING);
        least_loss[index] = least_loss[index].min(below);
    }
    Ok(tree.collapsed(|index| collapses[index]))
}
