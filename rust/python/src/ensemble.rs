//! The fitted model: one tree, or several.

use dtrs_core::{Combine, Grid, Link, LinkFunction};
use numpy::{PyArray2, PyArrayMethods, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::{run, to_exception};
use crate::decision::DecisionRule;
use crate::features::row_major;
use crate::forest::Bootstrap;
use crate::predict::{PerRow, current_tuning, predict};
use crate::results::{Objects, zeros};
use crate::tree::Tree;

type Matrix<'py, T = f64> = Bound<'py, PyArray2<T>>;

#[pyclass(frozen, module = "dtrs._native")]
pub struct Ensemble {
    pub core: dtrs_core::Ensemble,
    /// The objects that hold the core's trees, kept so that models go on sharing them.
    trees: Vec<Py<Tree>>,
    /// The name of the core's `Combine`.
    #[pyo3(get)]
    combine: String,
    /// The name of the core's `LinkFunction`.
    #[pyo3(get)]
    link_function: String,
}

impl Ensemble {
    /// The work for an answer of `width` items.
    fn per_row(&self, width: usize) -> PerRow {
        PerRow { n_trees: self.core.n_trees(), width }
    }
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
            "tree" => Combine::Tree,
            "sum" => Combine::Sum(base),
            "mean" => Combine::Mean,
            "vote" => Combine::Vote,
            "median" => Combine::Median,
            other => return Err(unknown(other)),
        };
        let function = match link {
            "identity" => LinkFunction::Identity,
            "exp" => LinkFunction::Exp,
            "logistic" => LinkFunction::Logistic,
            "softmax" => LinkFunction::Softmax,
            other => return Err(unknown(other)),
        };
        let predictors = trees.iter().map(|tree| tree.get().0.clone()).collect();
        let core = dtrs_core::Ensemble::new(
            predictors,
            weights,
            combination,
            Link { function, scale: link_scale },
        )
        .map_err(to_exception)?;
        Ok(Self { core, trees, combine: combine.into(), link_function: link.into() })
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let (trees, weights, base) = (self.trees(), self.weights(), self.base_scores());
        Objects((trees, weights, &self.combine, base, &self.link_function, self.link_scale()))
            .into_pyobject(py)
    }

    fn with_trees(&self, trees: Vec<Py<Tree>>) -> PyResult<Self> {
        let (weights, base) = (self.core.weights().to_vec(), self.base_scores().to_vec());
        Self::new(trees, weights, &self.combine, base, &self.link_function, self.link_scale())
    }

    #[getter]
    fn trees(&self) -> Objects<&[Py<Tree>]> {
        Objects(&self.trees)
    }

    #[getter]
    fn n_trees(&self) -> usize {
        self.core.n_trees()
    }

    #[getter]
    fn weights(&self) -> Objects<&[f64]> {
        Objects(self.core.weights())
    }

    #[getter]
    fn base_scores(&self) -> &[f64] {
        match self.core.combine() {
            Combine::Sum(base_scores) => base_scores,
            _ => &[],
        }
    }

    #[getter]
    fn link_scale(&self) -> f64 {
        self.core.link().scale
    }

    fn scores<'py>(&self, X: &Bound<'py, PyAny>, threads: usize) -> PyResult<Matrix<'py>> {
        predict(X, threads, self.per_row(self.core.n_scores()), |features, out, runtime| {
            self.core.scores(features, out, runtime)
        })
    }

    fn predict<'py>(&self, X: &Bound<'py, PyAny>, threads: usize) -> PyResult<Matrix<'py>> {
        predict(X, threads, self.per_row(self.core.n_predictions()), |features, out, runtime| {
            self.core.predict(features, out, runtime)
        })
    }

    fn predict_classes<'py>(
        &self,
        X: &Bound<'py, PyAny>,
        threads: usize,
        rule: &DecisionRule,
    ) -> PyResult<Matrix<'py, i64>> {
        let rule = rule.core();
        predict(X, threads, self.per_row(rule.n_outputs()), |features, out, runtime| {
            self.core.classes(features, rule, out, runtime)
        })
    }

    fn link<'py>(&self, scores: PyReadonlyArray2<'py, f64>) -> PyResult<Matrix<'py>> {
        let n_scores = self.core.n_scores();
        if scores.shape()[1] != n_scores {
            return Err(PyValueError::new_err("scores must have a column per score"));
        }
        let out = zeros(scores.py(), [scores.shape()[0], self.core.n_predictions()])?;
        self.core.link().apply(row_major(&scores)?, n_scores, out.readwrite().as_slice_mut()?);
        Ok(out)
    }

    fn out_of_bag<'py>(
        &self,
        X: &Bound<'py, PyAny>,
        bootstrap: &Bootstrap,
        seeds: Vec<u64>,
        threads: usize,
    ) -> PyResult<Matrix<'py>> {
        predict(X, threads, self.per_row(self.core.n_scores()), |features, out, runtime| {
            bootstrap.core.out_of_bag(&self.core, &seeds, features, out, runtime)
        })
    }

    fn partial_dependence<'py>(
        &self,
        points: PyReadonlyArray2<'py, f64>,
        features: Vec<u32>,
    ) -> PyResult<Matrix<'py>> {
        let (py, n_points) = (points.py(), points.shape()[0]);
        let grid = Grid { features: &features, values: row_major(&points)? };
        let result = zeros(py, [n_points, self.core.n_scores()])?;
        let mut borrowed = result.readwrite();
        let out = borrowed.as_slice_mut()?;
        let n_nodes: usize = self.core.trees().iter().map(|tree| tree.tree().nodes().len()).sum();
        run(py, 1, n_nodes.saturating_mul(n_points), current_tuning(py)?, |runtime| {
            self.core.partial_dependence(grid, out, runtime)
        })?;
        Ok(result)
    }
}

#[pyfunction]
pub fn weighted_medians<'py>(
    values: &Bound<'py, PyAny>,
    weights: Vec<f64>,
) -> PyResult<Matrix<'py>> {
    predict(values, 1, PerRow { n_trees: weights.len(), width: 1 }, |values, out, runtime| {
        dtrs_core::weighted_medians(values, &weights, out, runtime)
    })
}
