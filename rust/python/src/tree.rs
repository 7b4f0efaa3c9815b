//! The fitted tree.

use std::collections::BTreeMap;
use std::sync::Arc;

use dtrs_core::{Node, Predictor, Rule, Tuning, WeakestLinks};
use numpy::{Element, IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyType};

use crate::branches::Condition;
use crate::call::{run, run_within};
use crate::decision::{DecisionRule, costs_of};
use crate::features::Arrays;
use crate::predict::{CELLS_PER_ROW, PerRow, current_tuning, predict};
use crate::results::{Objects, check_memory_for_objects, to_python_bytes, zeros};
use crate::training::TrainingRows;

/// The most that work over all nodes takes for each.
pub const NODE_BYTES: usize = 96;
/// What a branch and each of its levels take, in Rust and as Python's objects together.
const BRANCH_BYTES: usize = 512;
const LEVEL_BYTES: usize = 48;
/// What scikit-learn stores as a leaf's children, and as its feature and threshold.
const NO_CHILD: i64 = -1;
const UNDEFINED: i64 = -2;

type Vector<'py, T> = Bound<'py, PyArray1<T>>;
/// Each child's number and condition.
type Branches = Vec<(u32, Condition)>;
/// By node, the listed levels and whether they go left.
type CategorySets = BTreeMap<u32, (Vec<u32>, bool)>;

#[pyclass(frozen, module = "dtrs._native")]
pub struct Tree(pub Arc<Predictor>);

impl From<Predictor> for Tree {
    fn from(predictor: Predictor) -> Self {
        Self(predictor.into())
    }
}

impl From<dtrs_core::Tree> for Tree {
    fn from(tree: dtrs_core::Tree) -> Self {
        Predictor::new(tree).into()
    }
}

/// How a row that takes every branch of a node is added up. It becomes a dict.
#[derive(IntoPyObject)]
struct Blend<'py> {
    leaves: Option<Vector<'py, f64>>,
    /// By the child's number.
    shares: BTreeMap<u32, f64>,
    heaviest: u32,
}

impl Tree {
    /// Runs work over all nodes without the GIL.
    fn over_nodes<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&dtrs_core::Tree) -> R + Send,
    ) -> PyResult<R> {
        run_within(py, self.node_count(), NODE_BYTES, || Ok(work(self.0.tree())))
    }

    /// Where the node with this number is stored.
    pub fn index_of(&self, number: usize) -> PyResult<usize> {
        self.0.index_of(number).ok_or_else(|| PyIndexError::new_err("the tree has no such node"))
    }

    fn branches_at(&self, node: &Node) -> Branches {
        let Some(test) = self.0.tree().test(node) else { return Vec::new() };
        let children = self.0.numbers()[node.children()].iter().copied();
        children.zip(test.conditions().map(Condition)).collect()
    }

    /// Refuses unless the branches of these nodes can be handed to Python.
    fn check_memory_for_branches(&self, py: Python<'_>, nodes: &[Node]) -> PyResult<()> {
        let size = |node: &Node| {
            let levels = self.0.tree().test(node).and_then(|test| test.rule.levels().copied());
            // A level is named by at most two branches.
            node.children().len() * BRANCH_BYTES + 2 * levels.map_or(0, <[u32]>::len) * LEVEL_BYTES
        };
        let bytes = nodes.iter().map(size).sum();
        run_within(py, 1, bytes, || Ok(()))?;
        check_memory_for_objects(bytes)
    }

    /// An array of `property` of each node, in the order of their numbers.
    fn by_number<'py, T: Element + Default + Clone>(
        &self,
        py: Python<'py>,
        property: impl Fn(&Node) -> T,
    ) -> Vector<'py, T> {
        let mut items = vec![T::default(); self.node_count()];
        for (node, &number) in self.0.tree().nodes().iter().zip(self.0.numbers()) {
            items[number as usize] = property(node);
        }
        items.into_pyarray(py)
    }
}

#[pymethods]
#[expect(non_snake_case, reason = "scikit-learn's name")]
impl Tree {
    #[new]
    #[pyo3(signature = (data, max_size = None))]
    fn new(py: Python<'_>, data: &[u8], max_size: Option<usize>) -> PyResult<Self> {
        // A node takes several times the bytes that it was saved in.
        let tree = run_within(py, data.len(), 8, || dtrs_core::Tree::from_bytes(data))?;
        if max_size.is_some_and(|size| tree.n_features().max(tree.value_width()) > size) {
            return Err(PyValueError::new_err("the saved tree has too many features or classes"));
        }
        Ok(tree.into())
    }

    fn suits(
        &self,
        n_levels: PyReadonlyArray1<'_, u32>,
        n_classes: Vec<u32>,
        n_outputs: usize,
    ) -> PyResult<bool> {
        let tree = self.0.tree();
        let has_outputs = tree.n_classes() == n_classes && tree.n_outputs() == n_outputs;
        Ok(has_outputs && tree.reads(n_levels.as_slice()?))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        to_python_bytes(py, &self.over_nodes(py, dtrs_core::Tree::to_bytes)?)
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyType>, (Bound<'py, PyBytes>,))> {
        Ok((py.get_type::<Self>(), (self.to_bytes(py)?,)))
    }

    #[getter]
    fn node_count(&self) -> usize {
        self.0.tree().nodes().len()
    }

    #[getter]
    fn n_leaves(&self) -> usize {
        self.0.tree().n_leaves()
    }

    #[getter]
    fn max_depth(&self, py: Python<'_>) -> PyResult<u32> {
        let depths = run_within(py, self.node_count(), 4, || Ok(self.0.tree().depths()))?;
        Ok(depths.into_iter().max().unwrap_or(0))
    }

    #[getter]
    fn n_features(&self) -> usize {
        self.0.tree().n_features()
    }

    #[getter]
    fn is_binary(&self) -> bool {
        self.0.tree().is_binary()
    }

    fn branches(&self, py: Python<'_>) -> PyResult<Objects<Vec<Branches>>> {
        let nodes = self.0.tree().nodes();
        self.check_memory_for_branches(py, nodes)?;
        let mut branches = vec![Vec::new(); nodes.len()];
        for (node, &number) in nodes.iter().zip(self.0.numbers()) {
            branches[number as usize] = self.branches_at(node);
        }
        Ok(Objects(branches))
    }

    fn branches_of(&self, py: Python<'_>, node: usize) -> PyResult<Objects<Branches>> {
        let node = &self.0.tree().nodes()[self.index_of(node)?];
        self.check_memory_for_branches(py, std::slice::from_ref(node))?;
        Ok(Objects(self.branches_at(node)))
    }

    fn value_of<'py>(&self, py: Python<'py>, node: usize) -> PyResult<Vector<'py, f64>> {
        let (tree, index) = (self.0.tree(), self.index_of(node)?);
        let value = run_within(py, tree.value_width(), 8, || Ok(tree.value(index)))?;
        check_memory_for_objects(0)?;
        Ok(value.into_pyarray(py))
    }

    fn class_indices<'py>(
        &self,
        nodes: PyReadonlyArray1<'py, i64>,
        rule: &DecisionRule,
    ) -> PyResult<Bound<'py, PyArray2<i64>>> {
        let (py, rule) = (nodes.py(), rule.core());
        // A negative number wraps around to one that no node has.
        let indices = nodes.as_slice()?.iter().map(|&number| self.index_of(number as usize));
        let indices = indices.collect::<PyResult<Vec<_>>>()?;
        let classes = run_within(py, indices.len() * rule.n_outputs(), 12, || {
            Ok(Vec::from_iter(self.0.node_classes(&indices, rule)?.into_iter().map(i64::from)))
        })?;
        classes.into_pyarray(py).reshape([indices.len(), rule.n_outputs()])
    }

    fn blend_of<'py>(&self, py: Python<'py>, node: usize) -> PyResult<Objects<Blend<'py>>> {
        let blend = self.0.blend(self.index_of(node)?);
        let blend =
            blend.ok_or_else(|| PyValueError::new_err("a leaf has no branches to blend"))?;
        let numbers = self.0.numbers();
        Ok(Objects(Blend {
            leaves: blend.leaves.map(|sum| sum.into_pyarray(py)),
            shares: blend.children.iter().map(|part| (numbers[part.child], part.share)).collect(),
            heaviest: numbers[blend.heaviest],
        }))
    }

    fn leaf_values<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Vector<'py, f64>, Vector<'py, u32>, Vector<'py, u32>)> {
        let (tree, numbers) = (self.0.tree(), self.0.numbers());
        let leaves = || (0..numbers.len()).filter(|&index| tree.nodes()[index].is_leaf());
        let mut count = 0;
        leaves().for_each(|leaf| tree.for_each_in_leaf(leaf, |_, _| count += 1));
        let (values, nodes, positions) = run_within(py, count, 16, || {
            let mut values = Vec::with_capacity(count);
            let mut nodes = Vec::with_capacity(count);
            let mut positions = Vec::with_capacity(count);
            for leaf in leaves() {
                tree.for_each_in_leaf(leaf, |position, value| {
                    values.push(value);
                    nodes.push(numbers[leaf]);
                    positions.push(position);
                });
            }
            Ok((values, nodes, positions))
        })?;
        Ok((values.into_pyarray(py), nodes.into_pyarray(py), positions.into_pyarray(py)))
    }

    fn subtrees<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Vector<'py, u32>, Vector<'py, u32>, Vector<'py, u32>)> {
        let (parents, leaves, heights) = self.over_nodes(py, |tree| {
            let numbers = self.0.numbers();
            let [mut parents, mut leaves, mut heights] = [0; 3].map(|_| vec![0u32; numbers.len()]);
            for (node, &number) in tree.nodes().iter().zip(numbers).rev() {
                let children = || numbers[node.children()].iter().map(|&child| child as usize);
                children().for_each(|child| parents[child] = number);
                leaves[number as usize] = children().map(|child| leaves[child]).sum::<u32>().max(1);
                heights[number as usize] =
                    1 + children().map(|child| heights[child]).max().unwrap_or(0);
            }
            (parents, leaves, heights)
        })?;
        Ok((parents.into_pyarray(py), leaves.into_pyarray(py), heights.into_pyarray(py)))
    }

    fn node_depths<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py, i64>> {
        let depths = self.over_nodes(py, |tree| {
            let mut depths = vec![0; self.node_count()];
            for (depth, &number) in tree.depths().into_iter().zip(self.0.numbers()) {
                depths[number as usize] = depth.into();
            }
            depths
        })?;
        Ok(depths.into_pyarray(py))
    }

    fn node_arrays<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (tree, numbers) = (self.0.tree(), self.0.numbers());
        let child = |node: &Node, nth| {
            node.children().nth(nth).map_or(NO_CHILD, |child| numbers[child].into())
        };
        let feature = |node: &Node| tree.test(node).map_or(UNDEFINED, |test| test.feature.into());
        let threshold = |node: &Node| match tree.test(node).map(|test| test.rule) {
            Some(Rule::Threshold(threshold)) => threshold,
            Some(_) => f64::NAN,
            None => UNDEFINED as f64,
        };
        let missing_left =
            |node: &Node| u8::from(tree.test(node).is_some_and(|test| test.missing_left()));
        // An empty job, for its check of memory.
        self.over_nodes(py, |_| ())?;
        // The arrays take their memory from the same system as the objects that hold them.
        check_memory_for_objects(self.node_count() * NODE_BYTES)?;
        let arrays = PyDict::new(py);
        arrays.set_item("children_left", self.by_number(py, |node| child(node, 0)))?;
        arrays.set_item("children_right", self.by_number(py, |node| child(node, 1)))?;
        arrays.set_item("feature", self.by_number(py, feature))?;
        arrays.set_item("threshold", self.by_number(py, threshold))?;
        arrays.set_item("missing_go_to_left", self.by_number(py, missing_left))?;
        arrays.set_item("impurity", self.by_number(py, |node| tree.impurity(node)))?;
        arrays.set_item("n_node_samples", self.by_number(py, |node| i64::from(node.rows)))?;
        arrays.set_item("weighted_n_node_samples", self.by_number(py, |node| tree.weight(node)))?;
        Ok(arrays)
    }

    fn node_values<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let width = self.0.tree().value_width();
        let result = zeros(py, [self.node_count(), width])?;
        let mut borrowed = result.readwrite();
        let values: &mut [f64] = borrowed.as_slice_mut()?;
        self.over_nodes(py, |tree| {
            let numbers = self.0.numbers();
            tree.for_each_value(|index, value| {
                values[numbers[index] as usize * width..][..width].copy_from_slice(value)
            });
        })?;
        drop(borrowed);
        Ok(result)
    }

    fn category_sets(&self, py: Python<'_>) -> PyResult<Objects<CategorySets>> {
        let tree = self.0.tree();
        self.check_memory_for_branches(py, tree.nodes())?;
        let set = |(node, &number)| {
            let test = tree.test(node).filter(|test| test.is_binary())?;
            Some((number, (test.rule.levels()?.to_vec(), test.listed_left())))
        };
        Ok(Objects(tree.nodes().iter().zip(self.0.numbers()).filter_map(set).collect()))
    }

    #[pyo3(signature = (normalized = false))]
    fn impurity_decreases<'py>(
        &self,
        py: Python<'py>,
        normalized: bool,
    ) -> PyResult<Vector<'py, f64>> {
        let tree = self.0.tree();
        let decreases = run_within(py, tree.n_features(), 16, || Ok(tree.importances(normalized)))?;
        Ok(decreases.into_pyarray(py))
    }

    fn predict_values<'py>(
        &self,
        X: &Bound<'py, PyAny>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let width = self.0.tree().value_width();
        predict(X, threads, PerRow { n_trees: 1, width }, |features, out, runtime| {
            self.0.values(features, out, runtime)
        })
    }

    fn predict_classes<'py>(
        &self,
        X: &Bound<'py, PyAny>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<i64>>> {
        let width = self.0.tree().n_outputs();
        predict(X, threads, PerRow { n_trees: 1, width }, |features, out, runtime| {
            self.0.classes(features, self.0.tree().decision_rule(), out, runtime)
        })
    }

    fn apply<'py>(&self, X: &Bound<'py, PyAny>, threads: usize) -> PyResult<Vector<'py, i64>> {
        let leaves =
            predict(X, threads, PerRow { n_trees: 1, width: 1 }, |features, out, runtime| {
                self.0.leaves(features, out, runtime)
            })?;
        leaves.reshape(leaves.dims()[0])
    }

    fn end_nodes<'py>(&self, X: &Bound<'py, PyAny>, threads: usize) -> PyResult<Vector<'py, i64>> {
        let nodes =
            predict(X, threads, PerRow { n_trees: 1, width: 1 }, |features, out, runtime| {
                self.0.end_nodes(features, out, runtime)
            })?;
        nodes.reshape(nodes.dims()[0])
    }

    fn decision_path<'py>(
        &self,
        X: &Bound<'py, PyAny>,
        threads: usize,
    ) -> PyResult<(Vector<'py, i64>, Vector<'py, i64>)> {
        let (py, arrays) = (X.py(), Arrays::new(X)?);
        let features = arrays.features()?;
        let cells = features.n_rows() * CELLS_PER_ROW;
        let paths = run(py, threads, cells, current_tuning(py)?, |runtime| {
            self.0.paths(&features, runtime)
        })?;
        Ok((paths.nodes.into_pyarray(py), paths.offsets.into_pyarray(py)))
    }

    fn pruning_path<'py>(&self, py: Python<'py>) -> PyResult<(Vector<'py, f64>, Vector<'py, f64>)> {
        let path = self.over_nodes(py, |tree| WeakestLinks::new(tree).path())?;
        Ok((path.alphas.into_pyarray(py), path.impurities.into_pyarray(py)))
    }

    fn path_leaves<'py>(&self, alphas: PyReadonlyArray1<'py, f64>) -> PyResult<Vector<'py, i64>> {
        let (py, alphas) = (alphas.py(), alphas.as_slice()?);
        let count = |tree: &_| WeakestLinks::new(tree).sequence(alphas).totals(|_| 1.0);
        Ok(PyArray1::from_iter(py, self.over_nodes(py, count)?.into_iter().map(|n| n as i64)))
    }

    #[pyo3(signature = (rows, alphas, threads, rule = None))]
    fn path_errors<'py>(
        &self,
        rows: TrainingRows<'py>,
        alphas: PyReadonlyArray1<'py, f64>,
        threads: usize,
        rule: Option<&DecisionRule>,
    ) -> PyResult<(Vector<'py, f64>, Vector<'py, f64>)> {
        let (py, alphas, n_classes) = (alphas.py(), alphas.as_slice()?, self.0.tree().n_classes());
        let errors = rows.run(&[], n_classes, threads, Tuning::default(), |data, runtime| {
            dtrs_core::path_errors(&self.0, data, alphas, costs_of(rule), runtime)
        })?;
        Ok((errors.means.into_pyarray(py), errors.root_mean_squares.into_pyarray(py)))
    }

    #[pyo3(signature = (rows, alphas, reference_alpha, threads, rule = None))]
    fn path_differences<'py>(
        &self,
        rows: TrainingRows<'py>,
        alphas: PyReadonlyArray1<'py, f64>,
        reference_alpha: f64,
        threads: usize,
        rule: Option<&DecisionRule>,
    ) -> PyResult<(Vector<'py, f64>, Vector<'py, f64>)> {
        let (py, alphas, n_classes) = (alphas.py(), alphas.as_slice()?, self.0.tree().n_classes());
        let found = rows.run(&[], n_classes, threads, Tuning::default(), |data, runtime| {
            dtrs_core::path_differences(
                &self.0,
                data,
                alphas,
                reference_alpha,
                costs_of(rule),
                runtime,
            )
        })?;
        Ok((found.means.into_pyarray(py), found.standard_errors.into_pyarray(py)))
    }

    fn with_means_of(&self, rows: TrainingRows<'_>, threads: usize) -> PyResult<Self> {
        rows.run(&[], &[], threads, Tuning::default(), |data, runtime| {
            dtrs_core::with_means_of(&self.0, data, runtime).map(Self::from)
        })
    }

    fn with_errors_on(&self, rows: TrainingRows<'_>, threads: usize) -> PyResult<Self> {
        rows.run(&[], &[], threads, Tuning::default(), |data, runtime| {
            dtrs_core::with_errors_on(&self.0, data, runtime).map(Self::from)
        })
    }

    fn pruned_like(&self, py: Python<'_>, other: &Self, alpha: f64) -> PyResult<Self> {
        let prune = |tree: &_| WeakestLinks::new(other.0.tree()).prune_alike(tree, alpha);
        self.over_nodes(py, prune).map(Self::from)
    }

    fn priced(&self, py: Python<'_>, factors: Vec<f64>, rule: &DecisionRule) -> PyResult<Self> {
        let costs = costs_of(Some(rule));
        let costs = costs.ok_or_else(|| PyValueError::new_err("the rule has no costs"))?;
        let priced = || self.0.tree().priced(&factors, costs);
        run_within(py, self.node_count(), 2 * NODE_BYTES, priced).map(Self::from)
    }

    #[pyo3(signature = (rows, threads, rule = None))]
    fn pruned_on(
        &self,
        rows: TrainingRows<'_>,
        threads: usize,
        rule: Option<&DecisionRule>,
    ) -> PyResult<Self> {
        rows.run(&[], self.0.tree().n_classes(), threads, Tuning::default(), |data, runtime| {
            dtrs_core::prune_on(&self.0, data, costs_of(rule), runtime).map(Self::from)
        })
    }

    fn pruned(&self, py: Python<'_>, alpha: f64) -> PyResult<Self> {
        self.over_nodes(py, |tree| WeakestLinks::new(tree).pruned(alpha)).map(Self::from)
    }
}
