//! Training ensembles.

use dtrs_core::{Boosting, ErrorShape, NewtonParams, Runtime, TrainingSet, TreeSpec};
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::run_within;
use crate::callbacks::Callbacks;
use crate::fit::{Params, read_tuning};
use crate::training::Rows;
use crate::tree::Tree;

pub type Weights<'py> = Option<PyReadonlyArray1<'py, f64>>;

pub fn slice<'a>(weights: &'a Weights<'_>) -> PyResult<Option<&'a [f64]>> {
    Ok(weights.as_ref().map(PyReadonlyArray1::as_slice).transpose()?)
}

#[pyclass(frozen, module = "dtrs._native")]
pub struct Bootstrap {
    pub core: dtrs_core::Bootstrap,
    arguments: (usize, usize, Option<Vec<f64>>),
}

#[pymethods]
impl Bootstrap {
    #[new]
    fn new(py: Python<'_>, rows: usize, draws: usize, weights: Weights<'_>) -> PyResult<Self> {
        let weights = slice(&weights)?;
        let per_row = if weights.is_some() { 24 } else { 4 };
        let core =
            run_within(py, rows, per_row, || dtrs_core::Bootstrap::new(rows, draws, weights))?;
        Ok(Self { core, arguments: (rows, draws, weights.map(<[f64]>::to_vec)) })
    }

    fn __getnewargs__<'py>(
        &self,
        py: Python<'py>,
    ) -> (usize, usize, Option<Bound<'py, PyArray1<f64>>>) {
        let (rows, draws, weights) = &self.arguments;
        (*rows, *draws, weights.as_ref().map(|weights| PyArray1::from_slice(py, weights)))
    }

    fn sample<'py>(&self, py: Python<'py>, seed: u64) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let draw = || Ok(Vec::from_iter(self.core.sample(seed).map(i64::from)));
        Ok(PyArray1::from_vec(py, run_within(py, self.arguments.1, 8, draw)?))
    }
}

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
            (y.py(), y.as_slice()?, row_by_row(&scores)?, slice(&weights)?);
        run_within(py, y.len(), 20 + 16 * self.0.n_scores(), || self.0.mean(y, scores, weights))
    }
}

pub fn row_by_row<'a>(scores: &'a PyReadonlyArray2<'_, f64>) -> PyResult<&'a [f64]> {
    match scores.is_c_contiguous() {
        true => Ok(scores.as_slice()?),
        false => Err(PyValueError::new_err("scores must be C-contiguous")),
    }
}

/// Runs a fit of a tree or round per seed.
fn fit<R: Send>(
    rows: Rows<'_>,
    params: &Params<'_>,
    threads: usize,
    (seeds, ccp_alpha): (&[u64], f64),
    job: impl FnOnce(&TrainingSet, &TreeSpec, &Runtime, &Callbacks) -> dtrs_core::Result<R> + Send,
) -> PyResult<R> {
    let spec = TreeSpec { params: &params.for_tree()?, seeds, ccp_alpha };
    let (callbacks, tuning) = (Callbacks::default(), read_tuning(&params.tuning)?);
    let columns = (params.categorical.as_slice(), params.n_classes.as_slice());
    let outcome = rows.lend_for(seeds.len(), columns, threads, tuning, |data, runtime| {
        job(data, &spec, runtime, &callbacks)
    });
    callbacks.pass_on(outcome)
}

#[pyfunction]
#[pyo3(signature = (X, y, weights, params, threads, *, seeds, ccp_alpha, bootstrap, balance_samples, on_tree))]
#[expect(non_snake_case, clippy::too_many_arguments, reason = "keyword arguments from Python")]
pub fn fit_forest<'py>(
    X: Bound<'py, PyAny>,
    y: Bound<'py, PyAny>,
    weights: Weights<'py>,
    params: Params<'py>,
    threads: usize,
    seeds: Vec<u64>,
    ccp_alpha: f64,
    bootstrap: Option<Py<Bootstrap>>,
    balance_samples: bool,
    on_tree: Option<Py<PyAny>>,
) -> PyResult<Vec<Tree>> {
    let draws = (bootstrap.as_ref().map(|bootstrap| &bootstrap.get().core), balance_samples);
    fit(
        Rows(X, y, weights),
        &params,
        threads,
        (&seeds, ccp_alpha),
        |data, spec, runtime, callbacks| {
            let trees =
                dtrs_core::fit_forest(data, spec, draws, runtime, || callbacks.notify(&on_tree))?;
            Ok(trees.into_iter().map(Tree::from).collect())
        },
    )
}

#[pyfunction]
#[pyo3(signature = (X, y, weights, params, threads, *, seeds, ccp_alpha, learning_rate, loss, on_tree))]
#[expect(non_snake_case, clippy::too_many_arguments, reason = "keyword arguments from Python")]
pub fn fit_adaboost<'py>(
    X: Bound<'py, PyAny>,
    y: Bound<'py, PyAny>,
    weights: Weights<'py>,
    params: Params<'py>,
    threads: usize,
    seeds: Vec<u64>,
    ccp_alpha: f64,
    learning_rate: f64,
    loss: &str,
    on_tree: Option<Py<PyAny>>,
) -> PyResult<(Vec<Tree>, Vec<f64>, Vec<f64>)> {
    let shape = match loss {
        "linear" => ErrorShape::Linear,
        "square" => ErrorShape::Square,
        "exponential" => ErrorShape::Exponential,
        other => return Err(PyValueError::new_err(format!("unknown loss {other:?}"))),
    };
    fit(
        Rows(X, y, weights),
        &params,
        threads,
        (&seeds, ccp_alpha),
        |data, spec, runtime, callbacks| {
            let on_tree = || callbacks.notify(&on_tree);
            let voters =
                dtrs_core::fit_adaboost(data, spec, (learning_rate, shape), runtime, on_tree)?;
            Ok(voters
                .into_iter()
                .map(|voter| (Tree::from(voter.tree), voter.weight, voter.error))
                .collect())
        },
    )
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
    X, y, weights, params, threads, *,
    seeds, ccp_alpha, loss, start, learning_rate, subsample, newton, measure, on_round
))]
#[expect(non_snake_case, clippy::too_many_arguments, reason = "keyword arguments from Python")]
pub fn fit_boosting<'py>(
    X: Bound<'py, PyAny>,
    y: Bound<'py, PyAny>,
    weights: Weights<'py>,
    params: Params<'py>,
    threads: usize,
    seeds: Vec<u64>,
    ccp_alpha: f64,
    loss: &Loss,
    start: PyReadonlyArray2<'py, f64>,
    learning_rate: f64,
    subsample: f64,
    newton: Option<Newton>,
    measure: bool,
    on_round: Py<PyAny>,
) -> PyResult<()> {
    let boosting = Boosting {
        loss: loss.0,
        start: row_by_row(&start)?,
        learning_rate,
        subsample,
        newton: newton.map(Newton::into),
        measure,
    };
    let rows = Rows(X, y.call_method1("reshape", (-1, 1))?, weights);
    fit(rows, &params, threads, (&seeds, ccp_alpha), |data, spec, runtime, callbacks| {
        dtrs_core::fit_boosting(data, spec, &boosting, runtime, |round| {
            callbacks.report(&on_round, round)
        })
    })
}
