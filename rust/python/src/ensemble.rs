//! The fitted ensemble.

use dtrs_core::{Combine, Link};
use numpy::{PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::to_exception;
use crate::fit_ensemble::Bootstrap;
use crate::results::{Objects, zeros};
use crate::tree::{Tree, predict};

type Rows<'py> = Bound<'py, PyArray2<f64>>;
type Arguments = (Vec<Py<Tree>>, Vec<f64>, String, Vec<f64>, String, f64);

#[pyclass(frozen, module = "dtrs._native")]
pub struct Ensemble {
    pub core: dtrs_core::Ensemble,
    arguments: Arguments,
}

#[pymethods]
#[expect(non_snake_case, reason = "scikit-learn's name")]
impl Ensemble {
    #[new]
    #[pyo3(signature = (trees, weights, combine, base = Vec::new(), link = "identity", link_scale = 1.0))]
    fn new(
        trees: Vec<Py<Tree>>,
        weights: Vec<f64>,
        combine: &str,
        base: Vec<f64>,
        link: &str,
        link_scale: f64,
    ) -> PyResult<Self> {
        let unknown =
            |name| PyValueError::new_err(format!("unknown way to combine trees: {name:?}"));
        let combination = match combine {
            "sum" => Combine::Sum(base.clone()),
            "mean" => Combine::Mean,
            "vote" => Combine::Vote,
            "median" => Combine::Median,
            other => return Err(unknown(other)),
        };
        let function = match link {
            "identity" => Link::Identity,
            "exp" => Link::Exp,
            "logistic" => Link::Logistic,
            "softmax" => Link::Softmax,
            other => return Err(unknown(other)),
        };
        let predictors = trees.iter().map(|tree| tree.get().0.clone()).collect();
        let core = dtrs_core::Ensemble::new(
            predictors,
            weights.clone(),
            combination,
            (function, link_scale),
        );
        let arguments = (trees, weights, combine.into(), base, link.into(), link_scale);
        Ok(Self { core: core.map_err(to_exception)?, arguments })
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Objects(&self.arguments).into_pyobject(py)
    }

    #[getter]
    fn trees(&self) -> Objects<&[Py<Tree>]> {
        Objects(&self.arguments.0)
    }

    #[getter]
    fn weights(&self) -> Objects<&[f64]> {
        Objects(&self.arguments.1)
    }

    fn scores<'py>(&self, X: &Bound<'py, PyAny>, threads: usize) -> PyResult<Rows<'py>> {
        predict(
            X,
            threads,
            (self.core.n_trees(), self.core.n_scores()),
            |features, out, runtime| self.core.scores(features, out, runtime),
        )
    }

    fn predict<'py>(&self, X: &Bound<'py, PyAny>, threads: usize) -> PyResult<Rows<'py>> {
        predict(
            X,
            threads,
            (self.core.n_trees(), self.core.n_predictions()),
            |features, out, runtime| self.core.predict(features, out, runtime),
        )
    }

    fn link<'py>(&self, scores: PyReadonlyArray2<'py, f64>) -> PyResult<Rows<'py>> {
        let shape = [scores.shape()[0], self.core.n_predictions()];
        if scores.shape()[1] != self.core.n_scores() || !scores.is_c_contiguous() {
            return Err(PyValueError::new_err(
                "scores must be C-contiguous, with a column per score",
            ));
        }
        let out = zeros(scores.py(), shape)?;
        self.core.link(scores.as_slice()?, out.readwrite().as_slice_mut()?);
        Ok(out)
    }

    fn out_of_bag<'py>(
        &self,
        X: &Bound<'py, PyAny>,
        bootstrap: &Bootstrap,
        seeds: Vec<u64>,
        threads: usize,
    ) -> PyResult<Rows<'py>> {
        predict(
            X,
            threads,
            (self.core.n_trees(), self.core.n_scores()),
            |features, out, runtime| {
                bootstrap.core.out_of_bag(&self.core, &seeds, features, out, runtime)
            },
        )
    }
}
