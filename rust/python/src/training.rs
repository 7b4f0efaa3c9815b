//! Running the core on a table, its targets and its weights, all borrowed from Python.

use dtrs_core::{Runtime, Targets, TrainingSet, Tuning};
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::call::run;
use crate::features::Arrays;

pub type Weights<'py> = Option<PyReadonlyArray1<'py, f64>>;

pub fn slice<'a>(weights: &'a Weights<'_>) -> PyResult<Option<&'a [f64]>> {
    Ok(weights.as_ref().map(PyReadonlyArray1::as_slice).transpose()?)
}

/// The rows to learn from.
#[derive(FromPyObject)]
pub struct TrainingRows<'py> {
    pub features: Bound<'py, PyAny>,
    pub y: Bound<'py, PyAny>,
    pub weights: Weights<'py>,
}

impl TrainingRows<'_> {
    /// Runs a job on the rows. `n_classes` is empty for regression.
    pub fn run<R: Send>(
        &self,
        n_levels: &[u32],
        n_classes: &[u32],
        threads: usize,
        tuning: Tuning,
        job: impl FnOnce(&TrainingSet, &Runtime) -> dtrs_core::Result<R> + Send,
    ) -> PyResult<R> {
        self.run_for_trees(1, n_levels, n_classes, threads, tuning, job)
    }

    /// Runs a job that goes over the rows once for each of `trees` trees.
    pub fn run_for_trees<R: Send>(
        &self,
        trees: usize,
        n_levels: &[u32],
        n_classes: &[u32],
        threads: usize,
        tuning: Tuning,
        job: impl FnOnce(&TrainingSet, &Runtime) -> dtrs_core::Result<R> + Send,
    ) -> PyResult<R> {
        let Self { features: table, y, weights } = self;
        let arrays = Arrays::new(table)?;
        let (labels, values): (PyReadonlyArray2<u32>, PyReadonlyArray2<f64>);
        let targets = if n_classes.is_empty() {
            values = y.extract()?;
            Targets::Numbers { values: values.as_slice()?, n_outputs: values.shape()[1] }
        } else {
            labels = y.extract()?;
            Targets::Classes { labels: labels.as_slice()?, n_classes }
        };
        let weights = slice(weights)?;
        let data = TrainingSet { features: &arrays.features()?, n_levels, targets, weights };
        // A row takes some work, however few its columns.
        let cells = (data.features.n_cells() + 4 * data.features.n_rows()).saturating_mul(trees);
        run(table.py(), threads, cells, tuning, |runtime| job(&data, runtime))
    }
}
