//! The rule that gives rows and nodes their classes.

use numpy::{PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::call::{run_here, to_exception};
use crate::features::row_major;
use crate::results::zeros;

#[pyclass(frozen, module = "dtrs._native")]
pub struct DecisionRule {
    n_classes: Vec<u32>,
}

impl DecisionRule {
    pub fn core(&self) -> dtrs_core::DecisionRule<'_> {
        dtrs_core::DecisionRule::new(&self.n_classes)
    }
}

#[pymethods]
impl DecisionRule {
    #[new]
    fn new(n_classes: Vec<u32>) -> Self {
        Self { n_classes }
    }

    fn __getnewargs__(&self) -> (&[u32],) {
        (&self.n_classes,)
    }

    fn decide<'py>(
        &self,
        scores: PyReadonlyArray2<'py, f64>,
    ) -> PyResult<Bound<'py, PyArray2<i64>>> {
        let (py, rule) = (scores.py(), self.core());
        let (n_rows, n_scores) = (scores.shape()[0], scores.shape()[1]);
        rule.check_scores(n_scores).map_err(to_exception)?;
        let scores = row_major(&scores)?;
        let classes = zeros(py, [n_rows, rule.n_outputs()])?;
        let mut borrowed = classes.readwrite();
        let out = borrowed.as_slice_mut()?;
        run_here(py, scores.len(), || {
            rule.decide_rows(scores, n_scores, out);
            Ok(())
        })?;
        Ok(classes)
    }
}
