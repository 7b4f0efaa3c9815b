//! Permutation importance.

use dtrs_core::Permutations;
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::ensemble::Ensemble;
use crate::predict::current_tuning;
use crate::training::TrainingRows;

/// By feature. It becomes a dict.
#[derive(IntoPyObject)]
pub struct Importances<'py> {
    means: Bound<'py, PyArray1<f64>>,
    standard_errors: Bound<'py, PyArray1<f64>>,
}

#[pyfunction]
#[pyo3(signature = (model, rows, threads, *, n_classes, n_repeats, seed))]
pub fn permutation_importances<'py>(
    model: &Ensemble,
    rows: TrainingRows<'py>,
    threads: usize,
    n_classes: Vec<u32>,
    n_repeats: usize,
    seed: u64,
) -> PyResult<Importances<'py>> {
    let (py, model) = (rows.features.py(), &model.core);
    let passes = model.n_trees().saturating_mul(n_repeats);
    let tuning = current_tuning(py)?;
    let found = rows.run_for_trees(passes, &[], &n_classes, threads, tuning, |data, runtime| {
        dtrs_core::permutation_importances(model, data, Permutations { n_repeats, seed }, runtime)
    })?;
    Ok(Importances {
        means: found.means.into_pyarray(py),
        standard_errors: found.standard_errors.into_pyarray(py),
    })
}
