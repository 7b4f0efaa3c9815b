//! AdaBoost: each estimator is fitted to weights that stress the rows its predecessors got wrong. Classes
//! take SAMME (Zhu, Zou, Rosset and Hastie, 2009), and numbers AdaBoost.R2 (Drucker, 1997).
//!
//! [`run_adaboost`] updates the weights, for any kind of estimator. [`fit_adaboost`] gives it CART trees.

use super::cart::fit_on_rows;
use super::memory_estimate::Workload;
use super::row_leaves::find_leaves;
use super::trainer::Trainer;
use super::{Bootstrap, TreeSpec};
use crate::Result;
use crate::data::training_set::{Targets, TrainingSet};
use crate::data::weights::WeightedRows;
use crate::error::ensure;
use crate::kernel::indicator;
use crate::math::exponential::exp;
use crate::model::Tree;
use crate::runtime::Runtime;
use crate::split::LeafRows;

/// How to boost.
#[derive(Clone, Copy)]
pub struct AdaBoostParams {
    /// What each estimator's weight is multiplied by.
    pub learning_rate: f64,
    /// Only regression uses it.
    pub loss: AdaBoostLoss,
}

/// AdaBoost.R2's loss of a row, given its error as a share of the round's greatest.
#[derive(Clone, Copy, Debug)]
pub enum AdaBoostLoss {
    /// The share itself.
    Linear,
    /// Its square.
    Square,
    /// `1 - exp(-share)`.
    Exponential,
}

/// The rows as a round of AdaBoost weighs them.
pub struct AdaBoostRows {
    /// The rows that had weight at the start.
    pub ids: Vec<u32>,
    /// By row of the table. They add up to one.
    pub weights: Vec<f64>,
}

/// An estimator that was fitted in a round.
pub struct FittedRound<E> {
    /// The estimator.
    pub estimator: E,
    /// For each of [`AdaBoostRows::ids`]: one or zero, by whether its class is wrong, or else the size of
    /// its residual in any unit.
    pub row_errors: Vec<f64>,
}

/// A member of the ensemble.
pub struct WeightedEstimator<E> {
    /// The estimator.
    pub estimator: E,
    /// Its say in the ensemble.
    pub weight: f64,
    /// Its weighted mean loss on the training rows.
    pub error: f64,
}

/// Calls `fit_round` with the index of each round, and stops early if an estimator is perfect or no better
/// than chance. `n_classes` is `None` for regression.
pub fn run_adaboost<E>(
    mut rows: AdaBoostRows,
    n_classes: Option<u32>,
    n_rounds: usize,
    params: AdaBoostParams,
    mut fit_round: impl FnMut(usize, &AdaBoostRows) -> Result<FittedRound<E>>,
) -> Result<Vec<WeightedEstimator<E>>> {
    // Guessing is wrong so many times for each time that it is right.
    let chance_odds = n_classes.map_or(1.0, |count| f64::from(count - 1));
    let mut ensemble = Vec::new();
    for index in 0..n_rounds {
        rows.normalise();
        let FittedRound { estimator, row_errors } = fit_round(index, &rows)?;
        let losses =
            if n_classes.is_some() { row_errors } else { params.loss.of_residuals(row_errors) };
        let error = rows.weighted_mean(&losses);
        ensure!(
            !error.is_nan(),
            "The estimator predicted NaN or infinity, so it cannot be boosted."
        );
        if error <= 0.0 {
            ensemble.push(WeightedEstimator { estimator, weight: 1.0, error });
            break;
        }
        if error >= chance_odds / (chance_odds + 1.0) {
            if ensemble.is_empty() {
                // A regressor has no level of chance to beat, so its first estimator is kept.
                ensure!(
                    n_classes.is_none(),
                    "The first estimator is no better or even worse than random guessing, so there is \
                     nothing to boost. Use a stronger base estimator."
                );
                ensemble.push(WeightedEstimator { estimator, weight: 1.0, error });
            }
            break;
        }
        let weight = params.learning_rate * libm::log((1.0 - error) / error * chance_odds);
        // Lowering the rows that are right, rather than raising the others, cannot overflow.
        for (&id, loss) in rows.ids.iter().zip(losses) {
            rows.weights[id as usize] *= exp(weight * (loss - 1.0));
        }
        ensemble.push(WeightedEstimator { estimator, weight, error });
    }
    Ok(ensemble)
}

impl AdaBoostRows {
    /// Checks the weights that so many rows start with.
    pub fn new(n_rows: usize, weights: Option<&[f64]>) -> Result<Self> {
        Ok(Self::from_weighted(n_rows, WeightedRows::new(n_rows, weights)?))
    }

    fn from_weighted(n_rows: usize, rows: WeightedRows) -> Self {
        let mut weights = vec![0.0; n_rows];
        rows.iter().for_each(|(id, weight)| weights[id as usize] = weight);
        Self { ids: rows.ids, weights }
    }

    /// Makes the weights add up to one, with none so small that its row could never matter again.
    fn normalise(&mut self) {
        let total: f64 = self.weights.iter().sum();
        for &id in &self.ids {
            let weight = &mut self.weights[id as usize];
            *weight = (*weight / total).max(f64::EPSILON);
        }
    }

    fn weighted_mean(&self, losses: &[f64]) -> f64 {
        self.ids.iter().zip(losses).map(|(&id, loss)| self.weights[id as usize] * loss).sum()
    }
}

impl AdaBoostLoss {
    /// Turns the sizes of residuals into losses between zero and one.
    fn of_residuals(self, mut sizes: Vec<f64>) -> Vec<f64> {
        let greatest = sizes.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        for size in &mut sizes {
            let share = *size / greatest;
            *size = match self {
                Self::Linear => share,
                Self::Square => share * share,
                Self::Exponential => 1.0 - exp(-share),
            };
        }
        sizes
    }
}

/// Boosts CART trees for a round per seed at most, and calls `on_tree` after each.
pub fn fit_adaboost(
    data: &TrainingSet,
    spec: &TreeSpec,
    params: AdaBoostParams,
    runtime: &Runtime,
    on_tree: impl Fn() -> Result<()>,
) -> Result<Vec<WeightedEstimator<Tree>>> {
    let (mut trainer, rows) = Trainer::new(data, spec.params, Workload::AdaBoost, runtime)?;
    ensure!(data.targets.n_outputs() == 1, "AdaBoost predicts one output");
    trainer.share_columns(data.targets, &rows.ids);
    let n_rows = data.features.n_rows();
    let n_classes = match data.targets {
        Targets::Classes { n_classes, .. } => Some(n_classes[0]),
        Targets::Numbers { .. } => None,
    };
    let mut fitter = TreeFitter { trainer, spec, data, leaves: vec![0; n_rows] };
    let rows = AdaBoostRows::from_weighted(n_rows, rows);
    run_adaboost(rows, n_classes, spec.seeds.len(), params, |index, rows| {
        let round = match data.targets {
            Targets::Classes { labels, .. } => {
                fitter.fit_classifier(labels, rows, spec.seeds[index])?
            }
            Targets::Numbers { values, .. } => {
                fitter.fit_regressor(values, rows, spec.seeds[index])?
            }
        };
        on_tree()?;
        Ok(round)
    })
}

struct TreeFitter<'a> {
    trainer: Trainer<'a>,
    spec: &'a TreeSpec<'a>,
    data: &'a TrainingSet<'a>,
    /// By row of the table, its leaf in the latest tree.
    leaves: Vec<u32>,
}

impl TreeFitter<'_> {
    fn fit_classifier(
        &mut self,
        labels: &[u32],
        rows: &AdaBoostRows,
        seed: u64,
    ) -> Result<FittedRound<Tree>> {
        let weighted = WeightedRows::new(labels.len(), Some(&rows.weights))?;
        let tree = self.fit(weighted, seed, Some(LeafRows::default()))?;
        let classes = tree.values.leaf_classes(&tree.nodes, tree.decision_rule());
        let is_wrong = |id: usize| classes[self.leaves[id] as usize] != labels[id];
        let row_errors = rows.ids.iter().map(|&id| indicator(is_wrong(id as usize))).collect();
        Ok(FittedRound { estimator: tree, row_errors })
    }

    /// AdaBoost.R2 fits a draw of rows by their weights, where SAMME fits the weights themselves.
    fn fit_regressor(
        &mut self,
        y: &[f64],
        rows: &AdaBoostRows,
        seed: u64,
    ) -> Result<FittedRound<Tree>> {
        let counts = Bootstrap::new(y.len(), rows.ids.len(), Some(&rows.weights))?.counts(seed);
        let tree = self.fit(WeightedRows::of_counts(counts), seed, None)?;
        let values = tree.values.dense().expect("regression stores every value");
        // The difference of halves cannot overflow.
        let error = |id: usize| (values[self.leaves[id] as usize] / 2.0 - y[id] / 2.0).abs();
        let row_errors = rows.ids.iter().map(|&id| error(id as usize)).collect();
        Ok(FittedRound { estimator: tree, row_errors })
    }

    /// Grows and prunes a tree, and finds the rows' leaves in it.
    fn fit(&mut self, rows: WeightedRows, seed: u64, groups: Option<LeafRows>) -> Result<Tree> {
        let tree = fit_on_rows(&self.trainer, self.data.targets, rows, seed, groups.as_ref())?;
        let tree = self.spec.pruned(tree);
        find_leaves(&tree, self.data.features, groups, &mut self.leaves, self.trainer.runtime)?;
        Ok(tree)
    }
}
