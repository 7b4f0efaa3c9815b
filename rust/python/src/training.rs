//! Lending the core a table with its targets and weights.

use dtrs_core::{Runtime, Targets, TrainingSet, Tuning};
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::call::run;
use crate::features::Arrays;

/// `X`, `y` and the weights.
#[derive(FromPyObject)]
pub struct Rows<'py>(
    pub Bound<'py, PyAny>,
    pub Bound<'py, PyAny>,
    pub Option<PyReadonlyArray1<'py, f64>>,
);

impl Rows<'_> {
    /// Runs a job on the rows. `n_classes` is empty for regression.
    pub fn lend<R: Send>(
        &self,
        columns: (&[u32], &[u32]),
        threads: usize,
        tuning: Tuning,
        job: impl FnOnce(&TrainingSet, &Runtime) -> dtrs_core::Result<R> + Send,
    ) -> PyResult<R> {
        self.lend_for(1, columns, threads, tuning, job)
    }

    /// Runs a job that goes over the rows once for each of so many trees.
    pub fn lend_for<R: Send>(
        &self,
        trees: usize,
        (n_levels, n_classes): (&[u32], &[u32]),
        threads: usize,
        tuning: Tuning,
        job: impl FnOnce(&TrainingSet, &Runtime) -> dtrs_core::Result<R> + Send,
    ) -> PyResult<R> {
        let Self(table, y, weights) = self;
        let arrays = Arrays::new(table)?;
        let (labels, values): (PyReadonlyArray2<u32>, PyReadonlyArray2<f64>);
        let targets = if n_classes.is_empty() {
            values = y.extract()?;
            Targets::Numbers { values: values.as_slice()?, n_outputs: values.shape()[1] }
        } else {
            labels = y.extract()?;
            Targets::Classes { labels: labels.as_slice()?, n_classes }
        };
        let weights = weights.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
        let data = TrainingSet { features: &arrays.features()?, n_levels, targets, weights };
        // A row takes some work of its own, however few its columns.
        let cells = (data.features.n_cells() + 4 * data.features.n_rows()).saturating_mul(trees);
        run(table.py(), threads, cells, tuning, |runtime| job(&data, runtime))
    }
}
