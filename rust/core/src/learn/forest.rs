//! Random forests and extra trees: independent trees, each on its own draw of rows.

use super::{Bootstrap, TreeSpec};
use crate::Result;
use crate::data::training_set::{Targets, TrainingSet};
use crate::data::weights::WeightedRows;
use crate::error::ensure;
use crate::learn::cart::fit_on_rows;
use crate::learn::memory_estimate::{ForestMemory, Workload};
use crate::learn::trainer::Trainer;
use crate::model::Tree;
use crate::runtime::Runtime;
use crate::split::layout::with_fastest_table;

/// Grows a tree per seed, and calls `on_tree` after each.
///
/// A tree's weights are the rows' own times their counts in its draw and, if `balance_draws`, times
/// the factors that make the classes equally heavy in that draw.
pub fn fit_forest(
    data: &TrainingSet,
    spec: &TreeSpec,
    draws: (Option<&Bootstrap>, bool),
    runtime: &Runtime,
    on_tree: impl Fn() -> Result<()> + Sync,
) -> Result<Vec<Tree>> {
    with_fastest_table(data, spec.params.tree_size(), runtime, |data| {
        grow_forest(data, spec, draws, runtime, on_tree)
    })
}

fn grow_forest(
    data: &TrainingSet,
    spec: &TreeSpec,
    (bootstrap, balance_draws): (Option<&Bootstrap>, bool),
    runtime: &Runtime,
    on_tree: impl Fn() -> Result<()> + Sync,
) -> Result<Vec<Tree>> {
    let workload = Workload::Forest { n_trees: spec.seeds.len() };
    let (mut trainer, rows) = Trainer::new(data, spec.params, workload, runtime)?;
    trainer.share_columns(data.targets, &rows.ids);
    drop(rows);
    let n_rows = data.features.n_rows();
    ensure!(
        bootstrap.is_none_or(|draws| draws.n_rows() == n_rows),
        "the bootstrap is of other rows"
    );
    let memory_estimate = ForestMemory::new(spec.seeds.len());
    runtime.map_large(spec.seeds, |&seed| {
        let rows = match bootstrap {
            None if !balance_draws => data.weighted_rows()?,
            _ => {
                let mut weights =
                    bootstrap.map_or_else(|| vec![1.0; n_rows], |draws| draws.counts(seed));
                if balance_draws {
                    balance(&mut weights, data.targets);
                }
                let own = data.weights.unwrap_or_default();
                weights.iter_mut().zip(own).for_each(|(weight, own)| *weight *= own);
                WeightedRows::new(n_rows, Some(&weights))?
            }
        };
        let mut tree = spec.pruned(fit_on_rows(&trainer, data.targets, rows, seed, None)?);
        tree.nodes.shrink_to_fit();
        memory_estimate.add_tree(size_of_val(&tree.nodes[..]), runtime)?;
        on_tree().map(|()| tree)
    })
}

/// Scales counts so that, for each output, the classes that were drawn weigh the same.
fn balance(counts: &mut [f64], targets: Targets) {
    let Targets::Classes { labels, n_classes } = targets else { return };
    let drawn = counts.to_vec();
    for (output, &classes) in n_classes.iter().enumerate() {
        let labels = labels[output..].iter().step_by(n_classes.len()).map(|&label| label as usize);
        let mut totals = vec![0.0; classes as usize];
        labels.clone().zip(&drawn).for_each(|(class, count)| totals[class] += count);
        let factors = balancing_factors(&totals);
        labels.zip(&mut *counts).for_each(|(class, count)| *count *= factors[class]);
    }
}

/// What makes the classes that were drawn, so often each, weigh the same.
pub fn balancing_factors(draws: &[f64]) -> Vec<f64> {
    let even = draws.iter().sum::<f64>() / draws.iter().filter(|&&own| own > 0.0).count() as f64;
    draws.iter().map(|own| even / own.max(1.0)).collect()
}
