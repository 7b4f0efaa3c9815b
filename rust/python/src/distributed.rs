//! Training on shards, with Python carrying the messages.

use dtrs_core::distributed::{self, Cluster, DistributedTable, Message, Resampling};
use dtrs_core::{Features, Round, Runtime, TreeSpec, Tuning};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple, PyType};

use crate::call::{run, run_here};
use crate::callbacks::Callbacks;
use crate::features::Arrays;
use crate::fit::{Params, read_tuning};
use crate::fit_ensemble::{Loss, Newton, Weights, row_by_row, slice};
use crate::tree::Tree;

#[pyclass(frozen, module = "dtrs._native")]
pub struct Shard(distributed::Shard);

/// Dask sends an array without copying it, which it does not do for bytes.
type ByteArray = Py<PyArray1<u8>>;

fn byte_array(py: Python<'_>, bytes: Vec<u8>) -> ByteArray {
    bytes.into_pyarray(py).unbind()
}

/// Runs a task of a worker, which shares it between threads only if it is given several.
fn work<R: Send>(
    py: Python<'_>,
    table: Option<&Bound<'_, PyAny>>,
    threads: usize,
    job: impl FnOnce(Option<&Features>, &Runtime) -> dtrs_core::Result<R> + Send,
) -> PyResult<R> {
    let arrays = table.map(Arrays::new).transpose()?;
    let features = arrays.as_ref().map(Arrays::features).transpose()?;
    let tuning = if threads > 1 { Tuning::default() } else { Tuning::default().on_this_thread() };
    run(py, threads, 1 << 20, tuning, |runtime| job(features.as_ref(), runtime))
}

#[pymethods]
#[expect(non_snake_case, reason = "scikit-learn's name")]
impl Shard {
    #[new]
    fn new(py: Python<'_>, data: &[u8]) -> PyResult<Self> {
        run_here(py, data.len(), || distributed::Shard::from_bytes(data)).map(Self)
    }

    #[staticmethod]
    fn of_rows(
        index: usize,
        first_row: u64,
        y: PyReadonlyArray1<'_, f64>,
        weights: Weights<'_>,
        start: PyReadonlyArray2<'_, f64>,
    ) -> PyResult<Self> {
        let (py, y, weights) = (y.py(), y.as_slice()?, slice(&weights)?);
        let start = (row_by_row(&start)?, start.shape()[1]);
        run_here(py, y.len(), || distributed::Shard::new((index, first_row), y, weights, start))
            .map(Self)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (Bound<'py, PyBytes>,)) {
        (py.get_type::<Self>(), (PyBytes::new(py, &py.detach(|| self.0.to_bytes())),))
    }

    fn __sizeof__(&self) -> usize {
        self.0.size()
    }

    fn obey(
        &self,
        py: Python<'_>,
        commands: &[u8],
        X: Option<&Bound<'_, PyAny>>,
        threads: usize,
    ) -> PyResult<Self> {
        work(py, X, threads, |table, runtime| self.0.obey(commands, table, runtime)).map(Self)
    }

    fn answer(
        &self,
        py: Python<'_>,
        queries: &[u8],
        X: Option<&Bound<'_, PyAny>>,
        threads: usize,
    ) -> PyResult<ByteArray> {
        work(py, X, threads, |table, runtime| self.0.answer(queries, table, runtime))
            .map(|bytes| byte_array(py, bytes))
    }

    fn departure<'py>(&self, py: Python<'py>, nodes: Vec<u32>) -> PyResult<Bound<'py, PyTuple>> {
        let rows = run_here(py, 1 << 20, || Ok(self.0.departure(&nodes)))?;
        let weights = rows.weights.map(|weights| weights.into_pyarray(py));
        (rows.ids.into_pyarray(py), rows.owners.into_pyarray(py), rows.y.into_pyarray(py), weights)
            .into_pyobject(py)
    }
}

#[pyfunction]
pub fn merge_answers(
    py: Python<'_>,
    answers: Vec<PyReadonlyArray1<'_, u8>>,
) -> PyResult<ByteArray> {
    let answers = answers.iter().map(PyReadonlyArray1::as_slice).collect::<Result<Vec<_>, _>>()?;
    let merge = || distributed::merge_answers(&answers);
    run_here(py, answers.iter().map(|answer| answer.len()).sum(), merge)
        .map(|bytes| byte_array(py, bytes))
}

#[pyfunction]
#[expect(non_snake_case, reason = "scikit-learn's name")]
pub fn finish_subtrees(
    job: &[u8],
    X: &Bound<'_, PyAny>,
    owners: PyReadonlyArray1<'_, u32>,
    y: PyReadonlyArray1<'_, f64>,
    weights: Weights<'_>,
    threads: usize,
) -> PyResult<ByteArray> {
    let rows = (owners.as_slice()?, y.as_slice()?, slice(&weights)?);
    work(X.py(), Some(X), threads, |table, runtime| {
        distributed::finish_subtrees(job, table.expect("it was given"), rows, runtime)
    })
    .map(|bytes| byte_array(X.py(), bytes))
}

/// What Python's cluster says of itself.
#[derive(FromPyObject)]
struct Sizes {
    n_shards: usize,
    n_features: usize,
    row_bytes: usize,
    message_bytes: usize,
}

struct Carrier {
    cluster: Py<PyAny>,
    callbacks: Callbacks,
}

fn messages(list: &Bound<'_, PyAny>) -> PyResult<Vec<Vec<u8>>> {
    let messages = list.extract::<Vec<PyReadonlyArray1<u8>>>()?;
    messages.iter().map(|message| Ok(message.as_slice()?.to_vec())).collect()
}

impl Cluster for Carrier {
    fn send(
        &self,
        commands: Option<Message>,
        queries: Vec<Message>,
        level: Option<u32>,
    ) -> dtrs_core::Result<()> {
        let plain = |message: Message| (message.bytes, message.reads_table);
        let arguments =
            (commands.map(plain), Vec::from_iter(queries.into_iter().map(plain)), level);
        self.callbacks.call(|py| self.cluster.call_method1(py, "send", arguments).map(drop))
    }

    fn receive(&self) -> dtrs_core::Result<Vec<Vec<u8>>> {
        self.callbacks.call(|py| messages(&self.cluster.bind(py).call_method0("receive")?))
    }

    fn finish(&self, batches: Vec<(Vec<u32>, Vec<u8>)>) -> dtrs_core::Result<Vec<Vec<u8>>> {
        self.callbacks
            .call(|py| messages(&self.cluster.bind(py).call_method1("finish", (batches,))?))
    }
}

/// Leads a fit from the calling thread, so that Ctrl-C reaches Python while it waits.
fn lead<R: Send>(
    cluster: Bound<'_, PyAny>,
    params: &Params<'_>,
    (seeds, ccp_alpha): (&[u64], f64),
    job: impl FnOnce(DistributedTable, &TreeSpec, &Runtime, &Callbacks) -> dtrs_core::Result<R> + Send,
) -> PyResult<R> {
    let (py, Sizes { n_shards, n_features, row_bytes, message_bytes }) =
        (cluster.py(), cluster.extract()?);
    let carrier = Carrier { cluster: cluster.unbind(), callbacks: Callbacks::default() };
    let (n_levels, n_classes) = (&params.categorical, &params.n_classes);
    let spread = DistributedTable {
        cluster: &carrier,
        n_shards,
        n_features,
        n_levels,
        n_classes,
        row_bytes,
        message_bytes,
    };
    let spec = TreeSpec { params: &params.for_tree()?, seeds, ccp_alpha };
    let tuning = read_tuning(&params.tuning)?.on_this_thread();
    let outcome =
        run(py, 1, 1 << 20, tuning, |runtime| job(spread, &spec, runtime, &carrier.callbacks));
    carrier.callbacks.pass_on(outcome)
}

#[pyfunction]
#[pyo3(signature = (cluster, params, *, seeds, ccp_alpha, resampling, on_tree))]
pub fn fit_spread_trees(
    cluster: Bound<'_, PyAny>,
    params: Params<'_>,
    seeds: Vec<u64>,
    ccp_alpha: f64,
    resampling: Option<(Option<f64>, bool)>,
    on_tree: Option<Py<PyAny>>,
) -> PyResult<Vec<Tree>> {
    let resampling = resampling.map(|(draws, balances)| Resampling { draws, balances });
    lead(cluster, &params, (&seeds, ccp_alpha), |spread, spec, runtime, callbacks| {
        let trees = distributed::fit_trees(spread, spec, resampling, runtime, || {
            callbacks.notify(&on_tree)
        })?;
        Ok(trees.into_iter().map(Tree::from).collect())
    })
}

#[pyfunction]
#[pyo3(signature = (cluster, params, *, seeds, loss, learning_rate, newton, measure, on_round))]
#[expect(clippy::too_many_arguments, reason = "keyword arguments from Python")]
pub fn fit_spread_boosting(
    cluster: Bound<'_, PyAny>,
    params: Params<'_>,
    seeds: Vec<u64>,
    loss: &Loss,
    learning_rate: f64,
    newton: Newton,
    measure: bool,
    on_round: Py<PyAny>,
) -> PyResult<()> {
    let boosting = (loss.0, learning_rate, &newton.into());
    lead(cluster, &params, (&seeds, 0.0), |spread, spec, runtime, callbacks| {
        let on_round = |round: Round| callbacks.report(&on_round, round);
        distributed::fit_boosting(spread, spec, boosting, measure, runtime, on_round)
    })
}
