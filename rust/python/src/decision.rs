//! The rule that gives rows and nodes their classes.

use dtrs_core::{Costs, MarginCut, ScoreKind};
use numpy::{PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::call::{run_here, to_exception};
use crate::features::row_major;
use crate::results::zeros;

#[pyclass(frozen, module = "dtrs._native")]
pub struct DecisionRule {
    n_classes: Vec<u32>,
    costs: Option<Costs>,
    /// What the costs were made from, for pickling.
    matrix: Option<Vec<f64>>,
    log_scale: Option<f64>,
}

pub fn costs_of(rule: Option<&DecisionRule>) -> Option<&Costs> {
    rule?.costs.as_ref()
}

impl DecisionRule {
    pub fn core(&self) -> dtrs_core::DecisionRule<'_> {
        dtrs_core::DecisionRule::new(&self.n_classes).with_costs(self.costs.as_ref())
    }
}

#[pymethods]
impl DecisionRule {
    #[new]
    #[pyo3(signature = (n_classes, costs = None, log_scale = None))]
    fn new(n_classes: Vec<u32>, costs: Option<Vec<f64>>, log_scale: Option<f64>) -> PyResult<Self> {
        let scores =
            log_scale.map_or(ScoreKind::Probabilities, |scale| ScoreKind::Logarithms { scale });
        let side = n_classes.first().map_or(0, |&count| count as usize);
        let checked = costs.clone().map(|matrix| Costs::new(matrix, side, scores)).transpose();
        Ok(Self { n_classes, costs: checked.map_err(to_exception)?, matrix: costs, log_scale })
    }

    fn __getnewargs__(&self) -> (&[u32], Option<&[f64]>, Option<f64>) {
        (&self.n_classes, self.matrix.as_deref(), self.log_scale)
    }

    #[getter]
    fn margin_cut(&self) -> (f64, f64) {
        let MarginCut { sign, threshold } = self.core().margin_cut();
        (sign, threshold)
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
