//! The fitted tree.

use std::collections::BTreeMap;
use std::sync::Arc;

use dtrs_core::{Features, Node, Predictor, Rule, Runtime, Tuning, WeakestLinks};
use numpy::{Element, IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyType};

use crate::branches::{Plain, plain};
use crate::call::{run, run_within};
use crate::features::Arrays;
use crate::results::{to_python_bytes, zeros};
use crate::training::Rows;

/// Predicting a row costs about as much as fitting on this many cells.
const CELLS_PER_ROW: usize = 4;
/// The most that work over all nodes takes for each.
pub const NODE_BYTES: usize = 96;
/// What scikit-learn stores as a leaf's children, and as its feature and threshold.
const NO_CHILD: i64 = -1;
const UNDEFINED: i64 = -2;

type Vector<'py, T> = Bound<'py, PyArray1<T>>;

#[pyclass(frozen, module = "dtrs._native")]
pub struct Tree(pub Arc<Predictor>);

impl From<dtrs_core::Tree> for Tree {
    fn from(tree: dtrs_core::Tree) -> Self {
        Self(Predictor::new(tree).into())
    }
}

/// Has the core fill a new array with a row for each of the table's, from so many trees.
pub fn predict<'py, T: Element + Send>(
    table: &Bound<'py, PyAny>,
    threads: usize,
    (trees, width): (usize, usize),
    fill: impl FnOnce(&Features, &mut [T], &Runtime) -> dtrs_core::Result<()> + Send,
) -> PyResult<Bound<'py, PyArray2<T>>> {
    let arrays = Arrays::new(table)?;
    let features = arrays.features()?;
    let result = zeros(table.py(), [features.n_rows(), width])?;
    let mut borrowed = result.readwrite();
    let out = borrowed.as_slice_mut()?;
    let cells = features.n_rows() * trees * CELLS_PER_ROW;
    run(table.py(), threads, cells, Tuning::default(), |runtime| fill(&features, out, runtime))?;
    drop(borrowed);
    Ok(result)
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

    /// Something of each node, in the order of their numbers.
    fn by_number<'py, T: Element + Default + Clone>(
        &self,
        py: Python<'py>,
        of: impl Fn(&Node) -> T,
    ) -> Vector<'py, T> {
        let mut items = vec![T::default(); self.node_count()];
        for (node, &number) in self.0.tree().nodes().iter().zip(self.0.numbers()) {
            items[number as usize] = of(node);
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
        let predicts = tree.n_classes() == n_classes && tree.n_outputs() == n_outputs;
        Ok(predicts && tree.reads(n_levels.as_slice()?))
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
    fn max_depth(&self) -> u32 {
        self.0.tree().depths().into_iter().max().unwrap_or(0)
    }

    #[getter]
    fn n_features(&self) -> usize {
        self.0.tree().n_features()
    }

    #[getter]
    fn is_binary(&self) -> bool {
        self.0.tree().is_binary()
    }

    fn branches(&self, py: Python<'_>) -> PyResult<Vec<Vec<(u32, Plain)>>> {
        run_within(py, self.node_count(), 2 * NODE_BYTES, || Ok(()))?;
        let (tree, numbers) = (self.0.tree(), self.0.numbers());
        let mut branches = vec![Vec::new(); numbers.len()];
        for (node, &number) in tree.nodes().iter().zip(numbers) {
            if let Some(test) = tree.test(node) {
                let children = numbers[node.children()].iter().copied();
                branches[number as usize].extend(children.zip(test.conditions().map(plain)));
            }
        }
        Ok(branches)
    }

    fn node_depths<'py>(&self, py: Python<'py>) -> Vector<'py, i64> {
        let mut depths = vec![0; self.node_count()];
        for (depth, &number) in self.0.tree().depths().into_iter().zip(self.0.numbers()) {
            depths[number as usize] = depth.into();
        }
        depths.into_pyarray(py)
    }

    fn node_arrays<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (tree, numbers) = (self.0.tree(), self.0.numbers());
        let child =
            |node: &Node, nth| node.children().nth(nth).map_or(NO_CHILD, |c| numbers[c].into());
        let feature = |node: &Node| tree.test(node).map_or(UNDEFINED, |test| test.feature.into());
        let threshold = |node: &Node| match tree.test(node).map(|test| test.rule) {
            Some(Rule::Threshold(threshold)) => threshold,
            Some(_) => f64::NAN,
            None => UNDEFINED as f64,
        };
        let missing_left =
            |node: &Node| u8::from(tree.test(node).is_some_and(|test| test.missing_left()));
        self.over_nodes(py, |_| ())?;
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

    fn category_sets(&self) -> BTreeMap<u32, (Vec<u32>, bool)> {
        let tree = self.0.tree();
        let set = |(node, &number)| {
            let test = tree.test(node).filter(|test| test.is_binary())?;
            Some((number, (test.rule.levels()?.to_vec(), test.listed_left())))
        };
        tree.nodes().iter().zip(self.0.numbers()).filter_map(set).collect()
    }

    #[pyo3(signature = (normalized = false))]
    fn impurity_decreases<'py>(&self, py: Python<'py>, normalized: bool) -> Vector<'py, f64> {
        self.0.tree().importances(normalized).into_pyarray(py)
    }

    fn predict_values<'py>(
        &self,
        X: &Bound<'py, PyAny>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let width = self.0.tree().value_width();
        predict(X, threads, (1, width), |features, out, runtime| {
            self.0.values(features, out, runtime)
        })
    }

    fn predict_classes<'py>(
        &self,
        X: &Bound<'py, PyAny>,
        threads: usize,
    ) -> PyResult<Bound<'py, PyArray2<i64>>> {
        let width = self.0.tree().n_outputs();
        predict(X, threads, (1, width), |features, out, runtime| {
            self.0.classes(features, out, runtime)
        })
    }

    fn apply<'py>(&self, X: &Bound<'py, PyAny>, threads: usize) -> PyResult<Vector<'py, i64>> {
        let leaves = predict(X, threads, (1, 1), |features, out, runtime| {
            self.0.leaves(features, out, runtime)
        })?;
        leaves.reshape(leaves.dims()[0])
    }

    fn decision_path<'py>(
        &self,
        X: &Bound<'py, PyAny>,
        threads: usize,
    ) -> PyResult<(Vector<'py, i64>, Vector<'py, i64>)> {
        let (py, arrays) = (X.py(), Arrays::new(X)?);
        let features = arrays.features()?;
        let cells = features.n_rows() * CELLS_PER_ROW;
        let (visits, starts) =
            run(py, threads, cells, Tuning::default(), |runtime| self.0.paths(&features, runtime))?;
        Ok((visits.into_pyarray(py), starts.into_pyarray(py)))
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

    fn path_errors<'py>(
        &self,
        rows: Rows<'py>,
        alphas: PyReadonlyArray1<'py, f64>,
        threads: usize,
    ) -> PyResult<(Vector<'py, f64>, Vector<'py, f64>)> {
        let (py, alphas, n_classes) = (alphas.py(), alphas.as_slice()?, self.0.tree().n_classes());
        let errors = rows.lend((&[], n_classes), threads, Tuning::default(), |data, runtime| {
            dtrs_core::path_errors(&self.0, data, alphas, runtime)
        })?;
        Ok((errors.means.into_pyarray(py), errors.root_mean_squares.into_pyarray(py)))
    }

    fn pruned_on(&self, rows: Rows<'_>, threads: usize) -> PyResult<Self> {
        rows.lend((&[], self.0.tree().n_classes()), threads, Tuning::default(), |data, runtime| {
            dtrs_core::prune_on(&self.0, data, runtime).map(Self::from)
        })
    }

    fn pruned(&self, py: Python<'_>, alpha: f64) -> PyResult<Self> {
        self.over_nodes(py, |tree| WeakestLinks::new(tree).pruned(alpha)).map(Self::from)
    }
}
