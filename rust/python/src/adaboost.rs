//! AdaBoost, of the core's trees or of any estimator that Python fits.

use dtrs_core::{AdaBoostLoss, AdaBoostParams, AdaBoostRows, FittedRound, WeightedEstimator};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::run_within;
use crate::callbacks::Callbacks;
use crate::fit::{TreeOptions, fit_ensemble};
use crate::training::{TrainingRows, Weights, slice};
use crate::tree::Tree;

/// A row's id, its weight here and in Python, and its error in both.
const BYTES_PER_ROW: usize = 36;

/// The rounds, field by field.
#[derive(IntoPyObject)]
pub struct Rounds<E> {
    estimators: Vec<E>,
    weights: Vec<f64>,
    errors: Vec<f64>,
}

fn to_rounds<Core, E: From<Core>>(rounds: Vec<WeightedEstimator<Core>>) -> Rounds<E> {
    Rounds {
        weights: rounds.iter().map(|round| round.weight).collect(),
        errors: rounds.iter().map(|round| round.error).collect(),
        estimators: rounds.into_iter().map(|round| round.estimator.into()).collect(),
    }
}

fn read_params(learning_rate: f64, loss: &str) -> PyResult<AdaBoostParams> {
    let loss = match loss {
        "linear" => AdaBoostLoss::Linear,
        "square" => AdaBoostLoss::Square,
        "exponential" => AdaBoostLoss::Exponential,
        other => return Err(PyValueError::new_err(format!("unknown loss {other:?}"))),
    };
    Ok(AdaBoostParams { learning_rate, loss })
}

#[pyfunction]
#[pyo3(signature = (rows, params, threads, *, seeds, ccp_alpha, learning_rate, loss, on_tree))]
#[expect(clippy::too_many_arguments, reason = "keyword arguments from Python")]
pub fn fit_adaboost(
    rows: TrainingRows<'_>,
    params: TreeOptions<'_>,
    threads: usize,
    seeds: Vec<u64>,
    ccp_alpha: f64,
    learning_rate: f64,
    loss: &str,
    on_tree: Option<Py<PyAny>>,
) -> PyResult<Rounds<Tree>> {
    let boosting = read_params(learning_rate, loss)?;
    fit_ensemble(rows, &params, threads, &seeds, ccp_alpha, |data, spec, runtime, callbacks| {
        dtrs_core::fit_adaboost(data, spec, boosting, runtime, || callbacks.notify(&on_tree))
            .map(to_rounds)
    })
}

#[pyfunction]
#[pyo3(signature = (fit_round, n_rows, weights, *, n_classes, n_rounds, learning_rate, loss))]
pub fn run_adaboost(
    fit_round: Bound<'_, PyAny>,
    n_rows: usize,
    weights: Weights<'_>,
    n_classes: Option<u32>,
    n_rounds: usize,
    learning_rate: f64,
    loss: &str,
) -> PyResult<Rounds<Py<PyAny>>> {
    let (py, fit_round) = (fit_round.py(), fit_round.unbind());
    let (boosting, weights) = (read_params(learning_rate, loss)?, slice(&weights)?);
    let callbacks = Callbacks::default();
    let fit_in_python = |index: usize, rows: &AdaBoostRows| {
        callbacks.call(|py| {
            let fitted =
                fit_round.bind(py).call1((index, PyArray1::from_slice(py, &rows.weights)))?;
            let (estimator, errors): (Py<PyAny>, PyReadonlyArray1<f64>) = fitted.extract()?;
            let errors = errors.as_slice()?;
            if errors.len() != n_rows {
                return Err(PyValueError::new_err("The estimator must predict one value per row."));
            }
            let row_errors = rows.ids.iter().map(|&id| errors[id as usize]).collect();
            Ok(FittedRound { estimator, row_errors })
        })
    };
    let outcome = run_within(py, n_rows, BYTES_PER_ROW, || {
        let rows = AdaBoostRows::new(n_rows, weights)?;
        dtrs_core::run_adaboost(rows, n_classes, n_rounds, boosting, fit_in_python)
    });
    callbacks.pass_on(outcome.map(to_rounds))
}
