//! SHAP values.

use dtrs_core::{Cover, Explainer};
use numpy::PyArray2;
use pyo3::prelude::*;

use crate::call::to_exception;
use crate::ensemble::Ensemble;
use crate::features::Arrays;
use crate::predict::{PerRow, predict};

fn explainer(model: &Ensemble, by_rows: bool) -> PyResult<Explainer<'_>> {
    let cover = if by_rows { Cover::Rows } else { Cover::Weight };
    Explainer::new(&model.core, cover).map_err(to_exception)
}

#[pyfunction]
pub fn expected_value(py: Python<'_>, model: &Ensemble, by_rows: bool) -> PyResult<Vec<f64>> {
    let explainer = explainer(model, by_rows)?;
    Ok(py.detach(|| explainer.expected_value()))
}

#[pyfunction]
#[expect(non_snake_case, reason = "scikit-learn's name")]
pub fn shap_values<'py>(
    model: &Ensemble,
    by_rows: bool,
    X: &Bound<'py, PyAny>,
    threads: usize,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let explainer = explainer(model, by_rows)?;
    let width = Arrays::new(X)?.features()?.n_columns() * explainer.n_scores();
    // A node costs a row about as much as a whole tree does in prediction.
    let per_row = PerRow { n_trees: explainer.n_nodes(), width };
    predict(X, threads, per_row, |features, out, runtime| {
        explainer.shap_values(features, out, runtime)
    })
}
