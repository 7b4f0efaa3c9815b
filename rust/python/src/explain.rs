//! SHAP values.

use dtrs_core::{Cover, Explainer};
use numpy::PyArray2;
use pyo3::prelude::*;

use crate::call::to_exception;
use crate::ensemble::Ensemble;
use crate::features::Arrays;
use crate::tree::{Tree, predict};

fn explainer<'a>(model: &'a Bound<'_, PyAny>, by_rows: bool) -> PyResult<Explainer<'a>> {
    let cover = if by_rows { Cover::Rows } else { Cover::Weight };
    match model.cast::<Tree>() {
        Ok(tree) => Ok(Explainer::of_tree(&tree.get().0, cover)),
        Err(_) => Explainer::of_ensemble(&model.cast::<Ensemble>()?.get().core, cover)
            .map_err(to_exception),
    }
}

#[pyfunction]
pub fn expected_value(model: &Bound<'_, PyAny>, by_rows: bool) -> PyResult<Vec<f64>> {
    let explainer = explainer(model, by_rows)?;
    Ok(model.py().detach(|| explainer.expected_value()))
}

#[pyfunction]
#[expect(non_snake_case, reason = "scikit-learn's name")]
pub fn shap_values<'py>(
    model: &Bound<'py, PyAny>,
    by_rows: bool,
    X: &Bound<'py, PyAny>,
    threads: usize,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let explainer = explainer(model, by_rows)?;
    let width = Arrays::new(X)?.features()?.n_columns() * explainer.n_scores();
    // A node costs a row about as much as a whole tree does in prediction.
    predict(X, threads, (explainer.n_nodes(), width), |features, out, runtime| {
        explainer.shap_values(features, out, runtime)
    })
}
