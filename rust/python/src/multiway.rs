//! ID3 and C4.5.

use dtrs_core::{Learner, MultiwayParams};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::edit::indices_of;
use crate::fit::read_tuning;
use crate::results::Objects;
use crate::split_report::{SplitReport, to_columns};
use crate::training::TrainingRows;
use crate::tree::Tree;

#[derive(FromPyObject)]
enum LearnerParams {
    #[pyo3(from_item_all)]
    Id3 { gini: bool, min_samples_split: usize, min_gain: f64 },
    #[pyo3(from_item_all)]
    C45 {
        min_samples_leaf: f64,
        confidence: Option<f64>,
        subtree_raising: bool,
        declared_classes: usize,
    },
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct MultiwayOptions<'py> {
    learner: LearnerParams,
    max_depth: Option<usize>,
    n_classes: Vec<u32>,
    categorical: Vec<u32>,
    tuning: Bound<'py, PyDict>,
}

impl MultiwayOptions<'_> {
    fn to_core(&self) -> MultiwayParams {
        let learner = match self.learner {
            LearnerParams::Id3 { gini, min_samples_split, min_gain } => {
                Learner::Id3 { gini, min_samples_split, min_gain }
            }
            LearnerParams::C45 {
                min_samples_leaf,
                confidence,
                subtree_raising,
                declared_classes,
            } => Learner::C45 { min_samples_leaf, confidence, subtree_raising, declared_classes },
        };
        MultiwayParams { learner, max_depth: self.max_depth }
    }
}

#[pyfunction]
pub fn fit_multiway(
    rows: TrainingRows<'_>,
    params: MultiwayOptions<'_>,
    threads: usize,
) -> PyResult<Tree> {
    let (core_params, tuning) = (params.to_core(), read_tuning(&params.tuning)?);
    rows.run(&params.categorical, &params.n_classes, threads, tuning, |data, runtime| {
        dtrs_core::fit_multiway(data, &core_params, runtime).map(Tree::from)
    })
}

#[pyfunction]
pub fn grow_multiway_leaves(
    tree: &Tree,
    leaves: Vec<usize>,
    rows: TrainingRows<'_>,
    params: MultiwayOptions<'_>,
    threads: usize,
) -> PyResult<Vec<Tree>> {
    let (core_params, tuning) = (params.to_core(), read_tuning(&params.tuning)?);
    let indices = indices_of(tree, &leaves)?;
    rows.run(&params.categorical, &params.n_classes, threads, tuning, |data, runtime| {
        let subtrees =
            dtrs_core::grow_multiway_leaves(&tree.0, data, &core_params, &indices, runtime)?;
        Ok(subtrees.into_iter().map(Tree::from).collect())
    })
}

#[pyfunction]
pub fn multiway_split_report(
    tree: &Tree,
    rows: TrainingRows<'_>,
    params: MultiwayOptions<'_>,
    node: Option<usize>,
    threads: usize,
) -> PyResult<Objects<SplitReport>> {
    let (core_params, tuning) = (params.to_core(), read_tuning(&params.tuning)?);
    rows.run(&params.categorical, &params.n_classes, threads, tuning, |data, runtime| {
        dtrs_core::multiway_split_report(tree.0.tree(), data, &core_params, node, runtime)
            .map(to_columns)
    })
}
