//! Gradient boosting, and its losses.

use dtrs_core::{BoostingParams, NewtonParams};
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::{run_here, run_within};
use crate::features::row_major;
use crate::fit::{Params, fit_ensemble};
use crate::training::{Rows, Weights, slice};

#[pyclass(frozen, module = "dtrs._native")]
pub struct Loss(pub dtrs_core::Loss);

#[pymethods]
impl Loss {
    #[new]
    #[pyo3(signature = (name, parameter = 0.0, ties = None))]
    fn new(name: &str, parameter: f64, ties: Option<(f64, usize)>) -> PyResult<Self> {
        use dtrs_core::{Loss as Core, Ties};
        let ties = ties.map_or(Ties::Rare, |(start, round)| Ties::Common { start, round });
        let is_share = (0.0..=1.0).contains(&parameter);
        Ok(Self(match name {
            "squared_error" => Core::SquaredError,
            "absolute_error" => Core::AbsoluteError(ties),
            "huber" if is_share => Core::Huber(parameter),
            "quantile" if is_share => Core::Quantile(parameter, ties),
            "poisson" => Core::Poisson,
            "gamma" => Core::Gamma,
            "log_loss" if parameter > 2.0 => Core::Multinomial(parameter as usize),
            "log_loss" => Core::Binomial,
            "exponential" => Core::Exponential,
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
pub struct Newton {
    l2_regularization: f64,
    interactions: Vec<Vec<u32>>,
}

impl From<Newton> for NewtonParams {
    fn from(given: Newton) -> Self {
        Self { l2: given.l2_regularization, interactions: given.interactions }
    }
}

#[pyfunction]
#[pyo3(signature = (
    rows, params, threads, *,
    seeds, ccp_alpha, loss, initial_scores, learning_rate, subsample, newton, measure_losses, on_round
))]
#[expect(clippy::too_many_arguments, reason = "keyword arguments from Python")]
pub fn fit_boosting(
    rows: Rows<'_>,
    params: Params<'_>,
    threads: usize,
    seeds: Vec<u64>,
    ccp_alpha: f64,
    loss: &Loss,
    initial_scores: PyReadonlyArray2<'_, f64>,
    learning_rate: f64,
    subsample: f64,
    newton: Option<Newton>,
    measure_losses: bool,
    on_round: Py<PyAny>,
) -> PyResult<()> {
    let newton = newton.map(Newton::into);
    let boosting =
        BoostingParams { loss: loss.0, learning_rate, subsample, newton, measure_losses };
    let initial_scores = row_major(&initial_scores)?;
    fit_ensemble(rows, &params, threads, &seeds, ccp_alpha, |data, spec, runtime, callbacks| {
        let on_round = |round| callbacks.report(&on_round, round);
        dtrs_core::fit_boosting(data, spec, &boosting, initial_scores, runtime, on_round)
    })
}
