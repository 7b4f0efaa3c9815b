//! AdaBoost: each tree is fitted to weights that stress the rows its predecessors got wrong. Classes
//! take SAMME, and numbers AdaBoost.R2.

use super::{Bootstrap, TreeSpec};
use crate::Result;
use crate::data::training_set::{Targets, TrainingSet};
use crate::data::weights::WeightedRows;
use crate::error::ensure;
use crate::learn::cart::fit_on_rows;
use crate::learn::memory_estimate::Workload;
use crate::learn::row_leaves::find_leaves;
use crate::learn::trainer::Trainer;
use crate::math::exponential::exp;
use crate::model::Tree;
use crate::runtime::Runtime;
use crate::split::LeafRows;

/// How AdaBoost.R2 counts an error, as a share of the round's greatest.
#[derive(Clone, Copy, Debug)]
pub enum ErrorShape {
    /// As it is.
    Linear,
    /// Squared.
    Square,
    /// `1 - exp(-error)`.
    Exponential,
}

/// One round's tree.
pub struct Voter {
    /// The tree.
    pub tree: Tree,
    /// Its say in the ensemble.
    pub weight: f64,
    /// Its weighted error on the training rows.
    pub error: f64,
}

/// Runs a round per seed, unless a tree is perfect or no better than chance. Calls `on_tree` after
/// each.
pub fn fit_adaboost(
    data: &TrainingSet,
    spec: &TreeSpec,
    (learning_rate, shape): (f64, ErrorShape),
    runtime: &Runtime,
    on_tree: impl Fn() -> Result<()>,
) -> Result<Vec<Voter>> {
    let (mut trainer, rows) = Trainer::new(data, spec.params, Workload::AdaBoost, runtime)?;
    trainer.share_columns(data.targets, &rows.ids);
    ensure!(data.targets.n_outputs() == 1, "AdaBoost predicts one output");
    let n_rows = data.features.n_rows();
    let mut weights = vec![0.0; n_rows];
    rows.iter().for_each(|(id, weight)| weights[id as usize] = weight);
    let mut round = Round { trainer, spec, ids: rows.ids, weights, leaves: vec![0; n_rows] };
    let mut voters = Vec::new();
    for &seed in spec.seeds {
        round.normalise_weights();
        // The odds against an error that guessing achieves are one to `guess`.
        let ((tree, errors), guess) = match data.targets {
            Targets::Classes { labels, n_classes } => {
                (round.classify(data.targets, labels, seed)?, f64::from(n_classes[0] - 1))
            }
            Targets::Numbers { values, .. } => {
                (round.regress(data.targets, values, shape, seed)?, 1.0)
            }
        };
        on_tree()?;
        let weight_of = |id: &u32| round.weights[*id as usize];
        let error: f64 =
            round.ids.iter().zip(&errors).map(|(id, error)| weight_of(id) * error).sum();
        let is_useless = error >= guess / (guess + 1.0);
        if error <= 0.0 || is_useless {
            ensure!(
                error <= 0.0
                    || !voters.is_empty()
                    || matches!(data.targets, Targets::Numbers { .. }),
                "the first tree of this AdaBoostClassifier is worse than random, so it cannot be boosted"
            );
            if error <= 0.0 || voters.is_empty() {
                voters.push(Voter { tree, weight: 1.0, error });
            }
            break;
        }
        let weight = learning_rate * libm::log((1.0 - error) / error * guess);
        // Lowering the rows that are right, rather than raising the others, cannot overflow.
        for (&id, error) in round.ids.iter().zip(errors) {
            round.weights[id as usize] *= exp(weight * (error - 1.0));
        }
        voters.push(Voter { tree, weight, error });
    }
    Ok(voters)
}

struct Round<'a> {
    trainer: Trainer<'a>,
    spec: &'a TreeSpec<'a>,
    /// The rows that count.
    ids: Vec<u32>,
    /// By row of the table.
    weights: Vec<f64>,
    leaves: Vec<u32>,
}

impl Round<'_> {
    /// Makes the weights add up to one, with none so small that its row could never matter again.
    fn normalise_weights(&mut self) {
        let total: f64 = self.weights.iter().sum();
        for &id in &self.ids {
            let weight = &mut self.weights[id as usize];
            *weight = (*weight / total).max(f64::EPSILON);
        }
    }

    /// A tree, and for each row that counts, one if it is wrong.
    fn classify(
        &mut self,
        targets: Targets,
        labels: &[u32],
        seed: u64,
    ) -> Result<(Tree, Vec<f64>)> {
        let (rows, groups) =
            (WeightedRows::new(labels.len(), Some(&self.weights))?, LeafRows::default());
        let tree =
            self.spec.pruned(fit_on_rows(&self.trainer, targets, rows, seed, Some(&groups))?);
        find_leaves(
            &tree,
            self.trainer.source.features,
            Some(groups),
            &mut self.leaves,
            self.trainer.runtime,
        )?;
        let classes = tree.values.likeliest_classes(&tree.nodes);
        let is_wrong = |id: usize| classes[self.leaves[id] as usize] != labels[id];
        Ok((
            tree,
            self.ids.iter().map(|&id| crate::kernel::indicator(is_wrong(id as usize))).collect(),
        ))
    }

    /// A tree fitted to a draw of rows, and each row's error between zero and one.
    fn regress(
        &mut self,
        targets: Targets,
        y: &[f64],
        shape: ErrorShape,
        seed: u64,
    ) -> Result<(Tree, Vec<f64>)> {
        let counts = Bootstrap::new(y.len(), self.ids.len(), Some(&self.weights))?.counts(seed);
        let rows = WeightedRows::new(y.len(), Some(&counts))?;
        let tree = self.spec.pruned(fit_on_rows(&self.trainer, targets, rows, seed, None)?);
        find_leaves(
            &tree,
            self.trainer.source.features,
            None,
            &mut self.leaves,
            self.trainer.runtime,
        )?;
        let values = tree.values.dense().expect("regression stores every value");
        let error = |id: usize| (values[self.leaves[id] as usize] / 2.0 - y[id] / 2.0).abs();
        let mut errors: Vec<f64> = self.ids.iter().map(|&id| error(id as usize)).collect();
        let greatest = errors.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        for error in &mut errors {
            let share = *error / greatest;
            *error = match shape {
                ErrorShape::Linear => share,
                ErrorShape::Square => share * share,
                ErrorShape::Exponential => 1.0 - exp(-share),
            };
        }
        Ok((tree, errors))
    }
}
