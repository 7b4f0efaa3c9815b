//! Fitting forests.

use dtrs_core::ForestSampling;
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::call::run_within;
use crate::fit::{TreeOptions, fit_ensemble};
use crate::training::{TrainingRows, Weights, slice};
use crate::tree::Tree;

#[pyclass(frozen, module = "dtrs._native")]
pub struct Bootstrap {
    pub core: dtrs_core::Bootstrap,
    /// What it was made from, for pickling.
    rows: usize,
    draws: usize,
    weights: Option<Vec<f64>>,
}

#[pymethods]
impl Bootstrap {
    #[new]
    fn new(py: Python<'_>, rows: usize, draws: usize, weights: Weights<'_>) -> PyResult<Self> {
        let weights = slice(&weights)?;
        let bytes_per_row = if weights.is_some() { 24 } else { 4 };
        let core = run_within(py, rows, bytes_per_row, || {
            dtrs_core::Bootstrap::new(rows, draws, weights)
        })?;
        Ok(Self { core, rows, draws, weights: weights.map(<[f64]>::to_vec) })
    }

    fn __getnewargs__<'py>(
        &self,
        py: Python<'py>,
    ) -> (usize, usize, Option<Bound<'py, PyArray1<f64>>>) {
        let Self { rows, draws, weights, .. } = self;
        (*rows, *draws, weights.as_ref().map(|weights| PyArray1::from_slice(py, weights)))
    }

    fn sample<'py>(&self, py: Python<'py>, seed: u64) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let draw = || Ok(Vec::from_iter(self.core.sample(seed).map(i64::from)));
        Ok(PyArray1::from_vec(py, run_within(py, self.draws, 8, draw)?))
    }
}

#[pyfunction]
#[pyo3(signature = (rows, params, threads, *, seeds, ccp_alpha, bootstrap, balances_classes, on_tree))]
#[expect(clippy::too_many_arguments, reason = "keyword arguments from Python")]
pub fn fit_forest(
    rows: TrainingRows<'_>,
    params: TreeOptions<'_>,
    threads: usize,
    seeds: Vec<u64>,
    ccp_alpha: f64,
    bootstrap: Option<Py<Bootstrap>>,
    balances_classes: bool,
    on_tree: Option<Py<PyAny>>,
) -> PyResult<Vec<Tree>> {
    let bootstrap = bootstrap.as_ref().map(|bootstrap| &bootstrap.get().core);
    let sampling = ForestSampling { bootstrap, balances_classes };
    fit_ensemble(rows, &params, threads, &seeds, ccp_alpha, |data, spec, runtime, callbacks| {
        let trees =
            dtrs_core::fit_forest(data, spec, sampling, runtime, || callbacks.notify(&on_tree))?;
        Ok(trees.into_iter().map(Tree::from).collect())
    })
}
