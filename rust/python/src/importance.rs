//! Permutation importance.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::ensemble::Ensemble;
use crate::predict::current_tuning;
use crate::training::TrainingRows;

/// Permuting every column takes about as long as so many predictions.
const PASSES_PER_TREE: usize = 8;

/// By feature. It becomes a dict.
#[derive(IntoPyObject)]
pub struct Importances<'py> {
    means: Bound<'py, PyArray1<f64>>,
    standard_errors: Bound<'py, PyArray1<f64>>,
}

#[pyfunction]
#[pyo3(signature = (model, rows, threads, *, n_classes, seed))]
pub fn permutation_importances<'py>(
    model: &Ensemble,
    rows: TrainingRows<'py>,
    threads: usize,
    n_classes: Vec<u32>,
    seed: u64,
) -> PyResult<Importances<'py>> {
    let (py, model) = (rows.features.py(), &model.core);
    let passes = model.n_trees().saturating_mul(PASSES_PER_TREE);
    let tuning = current_tuning(py)?;
    let found = rows.run_for_trees(passes, &[], &n_classes, threads, tuning, |data, runtime| {
        dtrs_core::permutation_importances(model, data, seed, runtime)
    })?;
    Ok(Importances {
        means: found.means.into_pyarray(py),
        standard_errors: found.standard_errors.into_pyarray(py),
    })
}
