//! Searching for a small tree, and shrinking any tree's values.

use dtrs_core::SearchParams;
use pyo3::prelude::*;

use crate::call::run_within;
use crate::callbacks::Callbacks;
use crate::fit::{TreeOptions, read_tuning};
use crate::training::TrainingRows;
use crate::tree::{NODE_BYTES, Tree};

/// A search goes over the rows about as often as this many trees do.
const TREES_PER_SEARCH: usize = 200;

/// The dict that `_native.pyi` calls `SearchParams`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct SearchOptions {
    counts_errors: bool,
    brier_share: f64,
    costs: Vec<f64>,
    split_price: f64,
    chance_factor: f64,
    effort: f64,
    features: Vec<u32>,
}

#[pyfunction]
pub fn optimize_tree(
    greedy: &Tree,
    rows: TrainingRows<'_>,
    limits: TreeOptions<'_>,
    search: SearchOptions,
    threads: usize,
    on_step: Option<Py<PyAny>>,
) -> PyResult<Option<Tree>> {
    let (core_limits, tuning) = (limits.to_core()?, read_tuning(&limits.tuning)?);
    let params = SearchParams {
        counts_errors: search.counts_errors,
        brier_share: search.brier_share,
        costs: &search.costs,
        split_price: search.split_price,
        chance_factor: search.chance_factor,
        effort: search.effort,
        features: &search.features,
    };
    let trees = (TREES_PER_SEARCH as f64 * search.effort.clamp(1.0, 1e6)) as usize;
    let (n_levels, n_classes) = (&limits.categorical, &limits.n_classes);
    let callbacks = Callbacks::default();
    let outcome =
        rows.run_for_trees(trees, n_levels, n_classes, threads, tuning, |data, runtime| {
            let on_step = || callbacks.notify(&on_step);
            dtrs_core::optimize_tree(data, &core_limits, &params, greedy.0.tree(), runtime, on_step)
        });
    Ok(callbacks.pass_on(outcome)?.map(Tree::from))
}

#[pyfunction]
pub fn shrink_tree(py: Python<'_>, tree: &Tree, strength: f64) -> PyResult<Tree> {
    let tree = tree.0.tree();
    let bytes_per_node = NODE_BYTES + 32 * tree.value_width();
    run_within(py, tree.nodes().len(), bytes_per_node, || Ok(tree.shrunk(strength).into()))
}
