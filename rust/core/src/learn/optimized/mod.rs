//! Searching for a small tree that fits better than the greedy one.
//!
//! 1. The rows are binned ([`table`]), and a sample of them gets coarse histograms ([`histogram`]).
//! 2. Many roots are finished greedily ([`candidates`], [`greedy`]). From the best of them
//!    ([`restarts`]), the tree is solved top down by looking ahead ([`search`], [`depth_two`]), and
//!    each split is chosen anew given its subtrees ([`refit`]).
//! 3. The best few trees are refitted with fine histograms of all rows ([`stages`]).
//! 4. Their thresholds are moved among the real values ([`thresholds`]), and the best replaces the
//!    greedy tree if it scores better ([`objective`]).
//!
//! The first three steps work in single precision, as they only propose trees. A tree has at most
//! [`MAX_LEAVES`] leaves, so the search may recurse over it.

mod candidates;
mod depth_two;
mod draft;
mod greedy;
mod histogram;
mod levels;
mod objective;
mod refit;
mod restarts;
mod scan;
mod search;
mod settings;
mod stages;
mod stump;
mod subtree;
mod table;
mod thresholds;

use super::pooling::VERY_FEW_LEVELS;
use super::{TreeParams, recount};
use crate::Result;
use crate::binning::{Source, even_sample};
use crate::data::training_set::TrainingSet;
use crate::error::ensure;
use crate::model::Tree;
use crate::predict::Predictor;
use crate::runtime::Runtime;
use draft::Draft;
use objective::Objective;
use stages::Stages;
use subtree::Budget;
use table::Table;
use thresholds::{ROUNDING, Refiner, ScoredDraft};

/// The largest tree that is searched for.
const MAX_LEAVES: usize = 256;
/// The most features that a search may use.
const MAX_FEATURES: usize = 1024;
const N_STEPS: u32 = 10;
/// A larger table is sampled, for all but the last step. Single precision counts this many rows exactly.
const MAX_CELLS: usize = 1 << 25;
const MAX_ROWS: usize = 1 << 22;
/// The best subset of `k` levels gains about `k - 1` times this many variances on pure noise.
const SUBSET_GAIN_ON_NOISE: f64 = 0.64;

/// What is minimised, and how hard.
pub struct SearchParams<'a> {
    /// Whether a classifier's loss is its errors. Otherwise it is the Brier score.
    pub counts_errors: bool,
    /// The multiple of the Brier score that is added to the errors.
    pub brier_share: f64,
    /// By actual class and then by predicted class, what the errors cost. Empty if each costs one.
    pub costs: &'a [f64],
    /// A split must gain this many times what a split of noise does.
    pub split_price: f64,
    /// A set of many levels must also gain this many times what the best set does on noise.
    pub chance_factor: f64,
    /// Multiplies the work.
    pub effort: f64,
    /// The features that the search may use, in increasing order.
    pub features: &'a [u32],
}

/// Searches for a tree within the limits on leaves, depth and leaf size of `limits`, which `greedy`
/// was grown with. Returns `None` if it finds none that is better than that. `on_step` is called
/// ten times as the search goes on.
pub fn optimize_tree(
    data: &TrainingSet,
    limits: &TreeParams,
    params: &SearchParams,
    greedy: &Tree,
    runtime: &Runtime,
    on_step: impl Fn() -> Result<()>,
) -> Result<Option<Tree>> {
    data.check_shapes()?;
    let rows = data.weighted_rows()?;
    limits.check_targets(data, &rows.ids)?;
    let budget = Budget::new(
        limits.max_leaf_nodes.unwrap_or(usize::MAX).max(1),
        limits.max_depth.unwrap_or(usize::MAX),
    );
    check(data, params, greedy, budget)?;
    let objective = Objective::new(data, &rows, params)?;
    let min_leaf_rows = limits.min_samples_leaf.max(1);
    let (features, ids) = (data.features, &rows.ids[..]);
    let refiner = Refiner { features, ids, objective: &objective, min_leaf_rows, runtime };
    let mut greedy_draft = refiner.measure(Draft::of_tree(greedy));

    let table_rows = (MAX_CELLS / params.features.len()).min(MAX_ROWS);
    let table_ids: Vec<u32> = even_sample(ids.len(), table_rows).map(|row| ids[row]).collect();
    let n_bins = params.features.len() * Table::max_codes(params.features.len(), &objective);
    let histogram_bytes = size_of::<f32>() * objective.width() * n_bins;
    let histograms = 2 * budget.leaves * runtime.threads();
    runtime.check_memory(
        6 * table_ids.len() * params.features.len() + histograms * histogram_bytes,
        0,
    )?;
    let source = Source { features, n_levels: data.n_levels, quantisers: Vec::new() };
    let min_level_rows = limits.min_level_rows(data, ids);
    let table =
        Table::new(&source, params.features, table_ids, &min_level_rows, &objective, runtime);

    let prices = split_prices(&table, &refiner, &greedy_draft, params);
    let (mut steps_done, mut reported) = (0, Ok(()));
    let stages =
        Stages { table: &table, refiner: &refiner, prices: &prices, budget, effort: params.effort };
    let finalists = stages.search(&mut |share| {
        while reported.is_ok() && f64::from(steps_done + 1) < share.min(1.0) * f64::from(N_STEPS) {
            (steps_done, reported) = (steps_done + 1, on_step());
        }
    });
    reported?;
    runtime.check()?;

    let score = |tree: &ScoredDraft| {
        let tests =
            tree.draft.reached().into_iter().filter_map(|index| tree.draft.nodes[index].as_ref());
        let price: f64 = tests.map(|inner| prices[inner.test.feature as usize]).sum();
        tree.leaf_stats.iter().map(|stats| objective.score(stats)).sum::<f64>() - price
    };
    let greedy_score = score(&greedy_draft);
    let mut refined = runtime.map(features.n_cells(), &finalists, |tree| {
        let mut tree = refiner.measure(Draft::of_subtree(tree, &table, features));
        refiner.refine(&mut tree);
        refiner.merge_equal_leaves(&mut tree);
        tree
    });
    // A leaf that is large enough in a sample of the rows may not be in all of them.
    refined.retain(|tree| refiner.has_large_enough_leaves(tree));
    // The greedy tree may have splits that the bins cannot make.
    if refined.iter().all(|tree| score(tree) < greedy_score) {
        refiner.refine(&mut greedy_draft);
        refined.push(greedy_draft);
    }
    runtime.check()?;
    (steps_done..N_STEPS).try_for_each(|_| on_step())?;
    let (mut best, mut best_score) = (None, greedy_score);
    for tree in refined {
        if score(&tree) > best_score + ROUNDING * best_score.abs() {
            (best_score, best) = (score(&tree), Some(tree.draft));
        }
    }
    let counted = |draft: Draft| {
        recount(&Predictor::new(draft.to_tree(greedy)?), data, limits.criterion, &[], runtime)
    };
    best.map(counted).transpose()
}

fn check(data: &TrainingSet, params: &SearchParams, greedy: &Tree, budget: Budget) -> Result<()> {
    let n_features = data.features.n_columns();
    ensure!(
        budget.leaves <= MAX_LEAVES,
        "a tree of more than {MAX_LEAVES} leaves is too large to search"
    );
    ensure!(
        (1..=MAX_FEATURES).contains(&params.features.len())
            && params.features.is_sorted_by(|a, b| a < b)
            && params.features.iter().all(|&feature| (feature as usize) < n_features),
        "a search needs from 1 to {MAX_FEATURES} of the table's features, in order"
    );
    ensure!(
        greedy.is_binary() && greedy.n_features() == n_features,
        "the greedy tree is not of this table"
    );
    ensure!(
        params.costs.is_empty()
            || matches!(greedy.n_classes(), [n] if (*n as usize).pow(2) == params.costs.len()),
        "costs need a row and a column for each class"
    );
    Ok(())
}

/// By feature of the training table, what a split on it must gain.
fn split_prices(
    table: &Table,
    refiner: &Refiner,
    greedy: &ScoredDraft,
    params: &SearchParams,
) -> Vec<f64> {
    let mut prices = vec![0.0; refiner.features.n_columns()];
    if params.split_price == 0.0 && params.chance_factor == 0.0 {
        return prices;
    }
    let objective = refiner.objective;
    let explained = greedy.leaf_stats.iter().map(|stats| objective.squared_score(stats)).sum();
    let noise =
        objective.noise(refiner.ids, explained) * (objective.mix.errors + objective.mix.squared);
    prices.fill(params.split_price * noise);
    for coded in &table.features {
        let n_levels = coded.levels.as_ref().map_or(0, |levels| usize::from(levels.pooled));
        if n_levels > VERY_FEW_LEVELS {
            let on_noise = SUBSET_GAIN_ON_NOISE * (n_levels - 2) as f64 * noise;
            prices[coded.feature as usize] += params.chance_factor * on_noise;
        }
    }
    prices
}
