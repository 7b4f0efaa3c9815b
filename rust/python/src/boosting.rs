//! Gradient boosting, and its losses.

use dtrs_core::{BoostingParams, NewtonParams, Ties};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::{run_here, run_within};
use crate::features::row_major;
use crate::fit::{TreeOptions, fit_ensemble};
use crate::training::{TrainingRows, Weights, slice};

#[pyclass(frozen, module = "dtrs._native")]
pub struct Loss(pub dtrs_core::Loss);

#[pymethods]
impl Loss {
    #[new]
    #[pyo3(signature = (name, parameter = 0.0, ties = None))]
    fn new(name: &str, parameter: f64, ties: Option<(f64, usize)>) -> PyResult<Self> {
        let ties = ties.map_or(Ties::Rare, |(start, round)| Ties::Common { start, round });
        let is_share = (0.0..=1.0).contains(&parameter);
        Ok(Self(match name {
            "squared_error" => dtrs_core::Loss::SquaredError,
            "absolute_error" => dtrs_core::Loss::AbsoluteError(ties),
            "huber" if is_share => dtrs_core::Loss::Huber(parameter),
            "quantile" if is_share => dtrs_core::Loss::Quantile(parameter, ties),
            "poisson" => dtrs_core::Loss::Poisson,
            "gamma" => dtrs_core::Loss::Gamma,
            "tweedie" if parameter == 1.0 => dtrs_core::Loss::Poisson,
            "tweedie" if parameter == 2.0 => dtrs_core::Loss::Gamma,
            "tweedie" if (1.0..2.0).contains(&parameter) => dtrs_core::Loss::Tweedie(parameter),
            "log_loss" if parameter > 2.0 => dtrs_core::Loss::Multinomial(parameter as usize),
            "log_loss" => dtrs_core::Loss::Binomial,
            "exponential" => dtrs_core::Loss::Exponential,
            _ => return Err(PyValueError::new_err(format!("unknown loss {name}({parameter})"))),
        }))
    }

    fn check(&self, y: PyReadonlyArray1<'_, f64>) -> PyResult<()> {
        let (py, y) = (y.py(), y.as_slice()?);
        run_here(py, y.len(), || self.0.check(y))
    }

    fn baseline(&self, y: PyReadonlyArray1<'_, f64>, weights: Weights<'_>) -> PyResult<Vec<f64>> {
        let (py, y, weights) = (y.py(), y.as_slice()?, slice(&weights)?);
        run_within(py, y.len(), 28, || self.0.baseline(y, weights))
    }

    fn mean(
        &self,
        y: PyReadonlyArray1<'_, f64>,
        scores: PyReadonlyArray2<'_, f64>,
        weights: Weights<'_>,
    ) -> PyResult<f64> {
        let (py, y, scores, weights) =
            (y.py(), y.as_slice()?, row_major(&scores)?, slice(&weights)?);
        run_within(py, y.len(), 20 + 16 * self.0.n_scores(), || self.0.mean(y, scores, weights))
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct NewtonOptions {
    l2_regularization: f64,
    interactions: Vec<Vec<u32>>,
    #[pyo3(default)]
    random_splits: bool,
    #[pyo3(default)]
    smoothing_rows: f64,
}

impl From<NewtonOptions> for NewtonParams {
    fn from(given: NewtonOptions) -> Self {
        Self {
            l2: given.l2_regularization,
            interactions: given.interactions,
            random_splits: given.random_splits,
            smoothing_rows: given.smoothing_rows,
        }
    }
}

#[pyfunction]
#[pyo3(signature = (
    rows, params, threads, *,
    seeds, ccp_alpha, loss, initial_scores, learning_rate, subsample, newton, measure_losses, on_round
))]
#[expect(clippy::too_many_arguments, reason = "keyword arguments from Python")]
pub fn fit_boosting(
    rows: TrainingRows<'_>,
    params: TreeOptions<'_>,
    threads: usize,
    seeds: Vec<u64>,
    ccp_alpha: f64,
    loss: &Loss,
    initial_scores: PyReadonlyArray2<'_, f64>,
    learning_rate: f64,
    subsample: f64,
    newton: Option<NewtonOptions>,
    measure_losses: bool,
    on_round: Py<PyAny>,
) -> PyResult<()> {
    let newton = newton.map(NewtonOptions::into);
    let boosting =
        BoostingParams { loss: loss.0, learning_rate, subsample, newton, measure_losses };
    let initial_scores = row_major(&initial_scores)?;
    fit_ensemble(rows, &params, threads, &seeds, ccp_alpha, |data, spec, runtime, callbacks| {
        let on_round = |round| callbacks.report(&on_round, round);
        let fit =
            || dtrs_core::fit_boosting(data, spec, &boosting, initial_scores, runtime, on_round);
        // This keeps Python's state for the thread, which every round's callback would make and free.
        Python::attach(|py| py.detach(fit))
    })
}
