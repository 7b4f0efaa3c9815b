//! The core's checks of input, for Python to make before it works on that input itself.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::call::{run_here, to_exception};

#[pyfunction]
pub fn check_table_size(rows: usize, columns: usize) -> PyResult<()> {
    dtrs_core::check_table_size(rows, columns).map_err(to_exception)
}

#[pyfunction]
pub fn check_weights(weights: PyReadonlyArray1<'_, f64>) -> PyResult<()> {
    let (py, weights) = (weights.py(), weights.as_slice()?);
    run_here(py, weights.len(), || dtrs_core::check_weights(weights))
}

#[pyfunction]
#[pyo3(signature = (y, *, are_counts = false))]
pub fn check_targets(y: PyReadonlyArray1<'_, f64>, are_counts: bool) -> PyResult<()> {
    let (py, y) = (y.py(), y.as_slice()?);
    run_here(py, y.len(), || {
        if are_counts {
            dtrs_core::check_counts(y, y.iter())
        } else {
            dtrs_core::check_finite_targets(y)
        }
    })
}
