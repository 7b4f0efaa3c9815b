//! Training on shards, with Python carrying the messages.

use dtrs_core::distributed::{self, Cluster, DistributedTable, ShardRows};
use dtrs_core::{BoostingParams, Features, Round, Runtime, TreeSpec, Tuning};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyType};

use crate::boosting::{Loss, NewtonOptions};
use crate::call::{run, run_here};
use crate::callbacks::Callbacks;
use crate::features::{Arrays, row_major};
use crate::fit::{TreeOptions, read_tuning};
use crate::training::{Weights, slice};
use crate::tree::Tree;

#[pyclass(frozen, module = "dtrs._native")]
pub struct Shard(distributed::Shard);

/// Stands for the size of a job that is not known, and that is long enough to release the GIL for.
const MANY_CELLS: usize = 1 << 20;

/// Dask sends an array without copying it, which it does not do for bytes.
type ByteArray = Py<PyArray1<u8>>;

fn byte_array(py: Python<'_>, bytes: Vec<u8>) -> ByteArray {
    bytes.into_pyarray(py).unbind()
}

/// Runs a task of a worker, which shares it between threads only if it is given several.
fn run_task<R: Send>(
    py: Python<'_>,
    table: Option<&Bound<'_, PyAny>>,
    threads: usize,
    job: impl FnOnce(Option<&Features>, &Runtime) -> dtrs_core::Result<R> + Send,
) -> PyResult<R> {
    let arrays = table.map(Arrays::new).transpose()?;
    let features = arrays.as_ref().map(Arrays::features).transpose()?;
    let tuning = if threads > 1 { Tuning::default() } else { Tuning::default().on_this_thread() };
    run(py, threads, MANY_CELLS, tuning, |runtime| job(features.as_ref(), runtime))
}

#[pymethods]
#[expect(non_snake_case, reason = "scikit-learn's name")]
impl Shard {
    #[new]
    fn new(py: Python<'_>, data: &[u8]) -> PyResult<Self> {
        run_here(py, data.len(), || distributed::Shard::from_bytes(data)).map(Self)
    }

    #[staticmethod]
    fn from_rows(
        index: usize,
        first_row: u64,
        y: PyReadonlyArray1<'_, f64>,
        weights: Weights<'_>,
        initial_scores: PyReadonlyArray2<'_, f64>,
    ) -> PyResult<Self> {
        let (py, y, weights) = (y.py(), y.as_slice()?, slice(&weights)?);
        let n_scores = initial_scores.shape()[1];
        let initial_scores = row_major(&initial_scores)?;
        let rows = ShardRows { index, first_row, y, weights, n_scores, initial_scores };
        run_here(py, y.len(), || distributed::Shard::new(rows)).map(Self)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (Bound<'py, PyBytes>,)) {
        (py.get_type::<Self>(), (PyBytes::new(py, &py.detach(|| self.0.to_bytes())),))
    }

    fn __sizeof__(&self) -> usize {
        self.0.size()
    }

    fn apply(
        &self,
        py: Python<'_>,
        commands: &[u8],
        X: Option<&Bound<'_, PyAny>>,
        threads: usize,
    ) -> PyResult<Self> {
        run_task(py, X, threads, |table, runtime| self.0.apply(commands, table, runtime)).map(Self)
    }

    fn answer(
        &self,
        py: Python<'_>,
        queries: &[u8],
        X: Option<&Bound<'_, PyAny>>,
        threads: usize,
    ) -> PyResult<ByteArray> {
        run_task(py, X, threads, |table, runtime| self.0.answer(queries, table, runtime))
            .map(|bytes| byte_array(py, bytes))
    }

    fn moved_rows<'py>(&self, py: Python<'py>, nodes: Vec<u32>) -> PyResult<MovedRows<'py>> {
        let rows = run_here(py, MANY_CELLS, || Ok(self.0.moved_rows(&nodes)))?;
        Ok(MovedRows {
            ids: rows.ids.into_pyarray(py),
            node_indices: rows.node_indices.into_pyarray(py),
            y: rows.y.into_pyarray(py),
            weights: rows.weights.map(|weights| weights.into_pyarray(py)),
        })
    }
}

#[derive(IntoPyObject)]
struct MovedRows<'py> {
    ids: Bound<'py, PyArray1<u32>>,
    node_indices: Bound<'py, PyArray1<u32>>,
    y: Bound<'py, PyArray1<f64>>,
    weights: Option<Bound<'py, PyArray1<f64>>>,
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
    node_indices: PyReadonlyArray1<'_, u32>,
    y: PyReadonlyArray1<'_, f64>,
    weights: Weights<'_>,
    threads: usize,
) -> PyResult<ByteArray> {
    let (node_indices, y, weights) = (node_indices.as_slice()?, y.as_slice()?, slice(&weights)?);
    run_task(X.py(), Some(X), threads, |table, runtime| {
        distributed::finish_subtrees(
            job,
            table.expect("it was given"),
            node_indices,
            y,
            weights,
            runtime,
        )
    })
    .map(|bytes| byte_array(X.py(), bytes))
}

/// What Python's cluster says of itself.
#[derive(FromPyObject)]
struct ClusterSizes {
    n_shards: usize,
    n_features: usize,
    row_bytes: usize,
    message_bytes: usize,
}

/// The object in Python that carries messages.
struct PythonCluster {
    cluster: Py<PyAny>,
    callbacks: Callbacks,
}

fn replies(list: &Bound<'_, PyAny>) -> PyResult<Vec<Vec<u8>>> {
    let replies = list.extract::<Vec<PyReadonlyArray1<u8>>>()?;
    replies.iter().map(|message| Ok(message.as_slice()?.to_vec())).collect()
}

#[derive(IntoPyObject)]
struct Message {
    data: Vec<u8>,
    reads_table: bool,
    answer_bytes: usize,
}

#[derive(IntoPyObject)]
struct SubtreeBatch {
    nodes: Vec<u32>,
    job: Vec<u8>,
}

impl Cluster for PythonCluster {
    fn send(
        &self,
        commands: Option<distributed::Message>,
        queries: Vec<distributed::Message>,
        level: Option<u32>,
    ) -> dtrs_core::Result<()> {
        let convert = |distributed::Message { bytes, reads_table, answer_bytes }| Message {
            data: bytes,
            reads_table,
            answer_bytes,
        };
        let arguments =
            (commands.map(convert), Vec::from_iter(queries.into_iter().map(convert)), level);
        self.callbacks.call(|py| self.cluster.call_method1(py, "send", arguments).map(drop))
    }

    fn receive(&self) -> dtrs_core::Result<Vec<Vec<u8>>> {
        self.callbacks.call(|py| replies(&self.cluster.bind(py).call_method0("receive")?))
    }

    fn finish(&self, batches: Vec<distributed::SubtreeBatch>) -> dtrs_core::Result<Vec<Vec<u8>>> {
        let convert = |distributed::SubtreeBatch { nodes, job }| SubtreeBatch { nodes, job };
        let batches: Vec<_> = batches.into_iter().map(convert).collect();
        self.callbacks
            .call(|py| replies(&self.cluster.bind(py).call_method1("finish", (batches,))?))
    }
}

/// Leads a fit from the calling thread, so that Ctrl-C reaches Python while it waits.
fn lead<R: Send>(
    cluster: Bound<'_, PyAny>,
    params: &TreeOptions<'_>,
    seeds: &[u64],
    ccp_alpha: f64,
    job: impl FnOnce(DistributedTable, &TreeSpec, &Runtime, &Callbacks) -> dtrs_core::Result<R> + Send,
) -> PyResult<R> {
    let (py, ClusterSizes { n_shards, n_features, row_bytes, message_bytes }) =
        (cluster.py(), cluster.extract()?);
    let python_cluster =
        PythonCluster { cluster: cluster.unbind(), callbacks: Callbacks::default() };
    let (n_levels, n_classes) = (&params.categorical, &params.n_classes);
    let table = DistributedTable {
        cluster: &python_cluster,
        n_shards,
        n_features,
        n_levels,
        n_classes,
        row_bytes,
        message_bytes,
    };
    let spec = TreeSpec { params: &params.to_core()?, seeds, ccp_alpha };
    let tuning = read_tuning(&params.tuning)?.on_this_thread();
    let outcome = run(py, 1, MANY_CELLS, tuning, |runtime| {
        job(table, &spec, runtime, &python_cluster.callbacks)
    });
    python_cluster.callbacks.pass_on(outcome)
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Resampling {
    draws: Option<f64>,
    balances_classes: bool,
}

#[pyfunction]
#[pyo3(signature = (cluster, params, *, seeds, ccp_alpha, resampling, on_tree))]
pub fn fit_distributed_trees(
    cluster: Bound<'_, PyAny>,
    params: TreeOptions<'_>,
    seeds: Vec<u64>,
    ccp_alpha: f64,
    resampling: Option<Resampling>,
    on_tree: Option<Py<PyAny>>,
) -> PyResult<Vec<Tree>> {
    let resampling = resampling.map(|Resampling { draws, balances_classes }| {
        distributed::Resampling { draws, balances_classes }
    });
    lead(cluster, &params, &seeds, ccp_alpha, |table, spec, runtime, callbacks| {
        let trees = distributed::fit_trees(table, spec, resampling, runtime, || {
            callbacks.notify(&on_tree)
        })?;
        Ok(trees.into_iter().map(Tree::from).collect())
    })
}

#[pyfunction]
#[pyo3(signature = (cluster, params, *, seeds, loss, learning_rate, newton, measure_losses, on_round))]
#[expect(clippy::too_many_arguments, reason = "keyword arguments from Python")]
pub fn fit_distributed_boosting(
    cluster: Bound<'_, PyAny>,
    params: TreeOptions<'_>,
    seeds: Vec<u64>,
    loss: &Loss,
    learning_rate: f64,
    newton: NewtonOptions,
    measure_losses: bool,
    on_round: Py<PyAny>,
) -> PyResult<()> {
    let newton = Some(newton.into());
    let boosting =
        BoostingParams { loss: loss.0, learning_rate, subsample: 1.0, newton, measure_losses };
    lead(cluster, &params, &seeds, 0.0, |table, spec, runtime, callbacks| {
        let on_round = |round: Round| callbacks.report(&on_round, round);
        distributed::fit_boosting(table, spec, &boosting, runtime, on_round)
    })
}
