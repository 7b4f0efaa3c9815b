//! Random forests and extra trees: independent trees, each on its own draw of rows.

use super::{Bootstrap, TreeSpec};
use crate::Result;
use crate::data::training_set::{Targets, TrainingSet};
use crate::data::weights::WeightedRows;
use crate::error::ensure;
use crate::learn::cart::fit_on_rows;
use crate::learn::memory_estimate::{ForestMemory, Workload};
use crate::learn::trainer::Trainer;
use crate::predict::Predictor;
use crate::runtime::Runtime;
use crate::split::layout::with_fastest_table;

/// Which rows each tree of a forest sees.
#[derive(Clone, Copy)]
pub struct ForestSampling<'a> {
    /// `None` gives every tree all rows.
    pub bootstrap: Option<&'a Bootstrap>,
    /// Whether the classes are made equally heavy in each tree's draw.
    pub balances_classes: bool,
}

impl ForestSampling<'_> {
    /// A row's weight in a tree is its sample weight, times its count in the draw, times its class's
    /// balancing factor.
    fn rows_of_tree(self, data: &TrainingSet, seed: u64) -> Result<WeightedRows> {
        let n_rows = data.features.n_rows();
        let mut weights = match self.bootstrap {
            Some(bootstrap) if !self.balances_classes && data.weights.is_none() => {
                return Ok(WeightedRows::of_counts(bootstrap.counts(seed)));
            }
            Some(bootstrap) => bootstrap.counts(seed).into_iter().map(f64::from).collect(),
            None if self.balances_classes => vec![1.0; n_rows],
            None => return data.weighted_rows(),
        };
        if self.balances_classes {
            balance_classes(&mut weights, data.targets);
        }
        if let Some(sample_weights) = data.weights {
            for (weight, sample_weight) in weights.iter_mut().zip(sample_weights) {
                *weight *= sample_weight;
            }
        }
        WeightedRows::new(n_rows, Some(&weights))
    }
}

/// Grows a tree per seed, and calls `on_tree` after each.
pub fn fit_forest(
    data: &TrainingSet,
    spec: &TreeSpec,
    sampling: ForestSampling,
    runtime: &Runtime,
    on_tree: impl Fn() -> Result<()> + Sync,
) -> Result<Vec<Predictor>> {
    with_fastest_table(data, spec.params.tree_size(), runtime, |data| {
        grow_forest(data, spec, sampling, runtime, on_tree)
    })
}

fn grow_forest(
    data: &TrainingSet,
    spec: &TreeSpec,
    sampling: ForestSampling,
    runtime: &Runtime,
    on_tree: impl Fn() -> Result<()> + Sync,
) -> Result<Vec<Predictor>> {
    let workload = Workload::Forest { n_trees: spec.seeds.len() };
    let (mut trainer, rows) = Trainer::new(data, spec.params, workload, runtime)?;
    trainer.share_columns(data.targets, &rows.ids);
    trainer.share_ranks(data.targets);
    drop(rows);
    let n_rows = data.features.n_rows();
    ensure!(
        sampling.bootstrap.is_none_or(|bootstrap| bootstrap.n_rows() == n_rows),
        "the bootstrap is of other rows"
    );
    let memory_estimate = ForestMemory::new(spec.seeds.len());
    runtime.map_large(spec.seeds, |&seed| {
        let rows = sampling.rows_of_tree(data, seed)?;
        let mut tree = spec.pruned(fit_on_rows(&trainer, data.targets, rows, seed, None)?);
        tree.nodes.shrink_to_fit();
        memory_estimate.add_tree(size_of_val(&tree.nodes[..]), runtime)?;
        on_tree().map(|()| Predictor::of_binary(tree))
    })
}

/// Scales counts so that, for each output, the classes that were drawn weigh the same.
fn balance_classes(counts: &mut [f64], targets: Targets) {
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

/// By class, the factor that makes all that were drawn weigh the same, given how often each was.
pub fn balancing_factors(draws: &[f64]) -> Vec<f64> {
    let n_drawn_classes = draws.iter().filter(|&&count| count > 0.0).count();
    let mean_count = draws.iter().sum::<f64>() / n_drawn_classes as f64;
    draws.iter().map(|count| mean_count / count.max(1.0)).collect()
}
