//! Editing a fitted tree. Nodes are named by the numbers that users see.

use dtrs_core::{Forced, Leeway, Route, Rule, TreeBuilder, Tuning, WeakestLinks};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::call::run_within;
use crate::callbacks::Callbacks;
use crate::fit::{TreeOptions, read_criterion, read_tuning};
use crate::training::TrainingRows;
use crate::tree::{NODE_BYTES, Tree};

/// A test that a node could make.
#[pyclass(frozen, module = "dtrs._native")]
pub struct Test(pub dtrs_core::Test<Vec<u32>>);

#[pymethods]
impl Test {
    #[staticmethod]
    fn threshold(feature: u32, threshold: f64, missing: Option<usize>) -> Self {
        let missing = missing.map_or(Route::BLEND, Route::to);
        Self(dtrs_core::Test { feature, missing, rule: Rule::Threshold(threshold) })
    }

    #[staticmethod]
    fn levels(feature: u32, codes: Vec<u32>, missing_left: bool) -> Self {
        let rule = if missing_left { Rule::LevelsWithMissing(codes) } else { Rule::Levels(codes) };
        Self(dtrs_core::Test::binary(feature, missing_left, rule))
    }
}

/// Edits a copy of a tree.
fn edited(
    py: Python<'_>,
    tree: &Tree,
    edit: impl FnOnce(&mut TreeBuilder) -> dtrs_core::Result<()> + Send,
) -> PyResult<Tree> {
    let tree = tree.0.tree();
    run_within(py, tree.nodes().len(), 2 * NODE_BYTES, || {
        let mut builder = TreeBuilder::from_tree(tree.clone());
        edit(&mut builder)?;
        builder.build().map(Tree::from)
    })
}

pub fn indices_of(tree: &Tree, nodes: &[usize]) -> PyResult<Vec<usize>> {
    nodes.iter().map(|&node| tree.index_of(node)).collect()
}

#[pyfunction]
pub fn with_leaves(py: Python<'_>, tree: &Tree, nodes: Vec<usize>) -> PyResult<Tree> {
    let mut indices = indices_of(tree, &nodes)?;
    // Children go first, since a node that is below another is gone with it.
    indices.sort_unstable_by(|a, b| b.cmp(a));
    edited(py, tree, |builder| indices.into_iter().try_for_each(|index| builder.make_leaf(index)))
}

#[pyfunction]
pub fn with_forced_split(
    py: Python<'_>,
    tree: &Tree,
    leaf: usize,
    test: &Test,
    is_given: bool,
    n_levels: Vec<u32>,
) -> PyResult<Tree> {
    let (index, tree) = (tree.index_of(leaf)?, tree.0.tree());
    let forced = if is_given { Forced::Test } else { Forced::Feature };
    run_within(py, tree.nodes().len(), 2 * NODE_BYTES, || {
        dtrs_core::with_forced_split(tree, index, test.0.clone(), forced, &n_levels).map(Tree::from)
    })
}

#[pyfunction]
pub fn pruned_below(py: Python<'_>, tree: &Tree, nodes: Vec<usize>, alpha: f64) -> PyResult<Tree> {
    let (indices, tree) = (indices_of(tree, &nodes)?, tree.0.tree());
    run_within(py, tree.nodes().len(), 2 * NODE_BYTES, || {
        Ok(WeakestLinks::new(tree).pruned_below(&indices, alpha).into())
    })
}

#[pyfunction]
pub fn with_subtrees(
    py: Python<'_>,
    tree: &Tree,
    nodes: Vec<usize>,
    subtrees: Vec<Py<Tree>>,
) -> PyResult<Tree> {
    let indices = indices_of(tree, &nodes)?;
    edited(py, tree, |builder| {
        let mut pairs = indices.into_iter().zip(&subtrees);
        pairs
            .try_for_each(|(index, subtree)| builder.replace_subtree(index, subtree.get().0.tree()))
    })
}

#[pyfunction]
pub fn recount(
    tree: &Tree,
    rows: TrainingRows<'_>,
    criterion: &str,
    monotonic: Vec<i8>,
    threads: usize,
) -> PyResult<Tree> {
    let (criterion, n_classes) = (read_criterion(criterion)?, tree.0.tree().n_classes());
    rows.run(&[], n_classes, threads, Tuning::default(), |data, runtime| {
        dtrs_core::recount(&tree.0, data, criterion, &monotonic, runtime).map(Tree::from)
    })
}

#[pyfunction]
pub fn grow_leaves(
    tree: &Tree,
    leaves: Vec<usize>,
    rows: TrainingRows<'_>,
    params: TreeOptions<'_>,
    threads: usize,
) -> PyResult<Vec<Tree>> {
    let (core_params, tuning) = (params.to_core()?, read_tuning(&params.tuning)?);
    let indices = indices_of(tree, &leaves)?;
    rows.run(&params.categorical, &params.n_classes, threads, tuning, |data, runtime| {
        let subtrees = dtrs_core::grow_leaves(&tree.0, data, &core_params, &indices, runtime)?;
        Ok(subtrees.into_iter().map(Tree::from).collect())
    })
}

#[pyfunction]
pub fn weights_at<'py>(
    tree: &Tree,
    node: usize,
    rows: TrainingRows<'py>,
    threads: usize,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (index, n_classes) = (tree.index_of(node)?, tree.0.tree().n_classes());
    let weights = rows.run(&[], n_classes, threads, Tuning::default(), |data, runtime| {
        dtrs_core::weights_at(&tree.0, data, index, runtime)
    })?;
    Ok(weights.into_pyarray(rows.features.py()))
}

/// The core's [`Leeway`]. It becomes a dict.
#[derive(IntoPyObject)]
struct NodeLeeway {
    node: u32,
    feature: u32,
    threshold: f64,
    small_moves: (f64, f64),
    dividing: (f64, f64),
    is_given: bool,
    is_kept: bool,
}

#[pyfunction]
pub fn move_thresholds(
    tree: &Tree,
    rows: TrainingRows<'_>,
    choose: Py<PyAny>,
    threads: usize,
) -> PyResult<Tree> {
    let (tree, callbacks) = (tree.0.tree(), Callbacks::default());
    let ask = |leeway: Leeway| {
        let Leeway { number, feature, threshold, small_moves, dividing, is_given, is_kept } =
            leeway;
        let leeway = NodeLeeway {
            node: number,
            feature,
            threshold,
            small_moves: (small_moves.start, small_moves.end),
            dividing: (dividing.start, dividing.end),
            is_given,
            is_kept,
        };
        callbacks.call(|py| choose.call1(py, (leeway,))?.extract(py))
    };
    let outcome = rows.run(&[], tree.n_classes(), threads, Tuning::default(), |data, runtime| {
        dtrs_core::move_thresholds(tree, data, ask, runtime).map(Tree::from)
    });
    callbacks.pass_on(outcome)
}
