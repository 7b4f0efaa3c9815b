//! Having the core fill an array with an answer for each row of a table.

use dtrs_core::{Features, Runtime, Tuning};
use numpy::{Element, PyArray2, PyArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyDict;

use crate::call::run;
use crate::features::Arrays;
use crate::fit::read_tuning;
use crate::results::zeros;

/// Sending a row through a tree costs about as much as fitting on this many cells.
pub const CELLS_PER_ROW: usize = 4;

/// The size of the work for each row, and of its answer.
#[derive(Clone, Copy)]
pub struct PerRow {
    /// The work, as a number of trees that the row goes through.
    pub n_trees: usize,
    /// The number of items in the answer.
    pub width: usize,
}

/// The context variable `dtrs._native.TUNING`. Every prediction reads it, so no caller can forget to.
pub fn tuning_variable(py: Python<'_>) -> PyResult<&Bound<'_, PyAny>> {
    static VARIABLE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let variable = VARIABLE.get_or_try_init(py, || {
        py.import("contextvars")?.call_method1("ContextVar", ("dtrs_tuning",)).map(Bound::unbind)
    })?;
    Ok(variable.bind(py))
}

pub fn current_tuning(py: Python<'_>) -> PyResult<Tuning> {
    let settings = tuning_variable(py)?.call_method1(intern!(py, "get"), (py.None(),))?;
    if settings.is_none() { Ok(Tuning::default()) } else { read_tuning(settings.cast::<PyDict>()?) }
}

/// Has `fill` write over a new array of zeros, which has a row for each of the table's.
pub fn predict<'py, T: Element + Send>(
    table: &Bound<'py, PyAny>,
    threads: usize,
    per_row: PerRow,
    fill: impl FnOnce(&Features, &mut [T], &Runtime) -> dtrs_core::Result<()> + Send,
) -> PyResult<Bound<'py, PyArray2<T>>> {
    let py = table.py();
    let arrays = Arrays::new(table)?;
    let features = arrays.features()?;
    let result = zeros(py, [features.n_rows(), per_row.width])?;
    let mut borrowed = result.readwrite();
    let out = borrowed.as_slice_mut()?;
    let cells = features.n_rows() * per_row.n_trees * CELLS_PER_ROW;
    run(py, threads, cells, current_tuning(py)?, |runtime| fill(&features, out, runtime))?;
    Ok(result)
}
