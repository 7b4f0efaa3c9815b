//! The training rows of a tree's nodes.

use std::sync::Arc;

use dtrs_core::{Predictor, Tuning};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;

use crate::call::run_within;
use crate::training::TrainingRows;
use crate::tree::{NODE_BYTES, Tree};

type Vector<'py, T = f64> = Bound<'py, PyArray1<T>>;

/// The leaves' rows and weights by node, and their figures that are not zero. It becomes a dict.
#[derive(IntoPyObject)]
struct LeafCounts<'py> {
    rows: Vector<'py>,
    weights: Vector<'py>,
    figures: Vector<'py>,
    nodes: Vector<'py, u32>,
    positions: Vector<'py, u32>,
}

#[pyclass(frozen, module = "dtrs._native")]
pub struct Counts(Arc<Predictor>);

#[pymethods]
impl Counts {
    #[new]
    fn new(tree: &Tree) -> Self {
        Self(tree.0.clone())
    }

    #[getter]
    fn are_stored(&self) -> bool {
        self.0.tree().has_counts()
    }

    fn of_leaves<'py>(&self, py: Python<'py>) -> PyResult<LeafCounts<'py>> {
        let (tree, numbers) = (self.0.tree(), self.0.numbers());
        let (mut rows, mut weights) = (Vec::new(), Vec::new());
        let (mut figures, mut nodes, mut positions) = (Vec::new(), Vec::new(), Vec::new());
        run_within(py, numbers.len(), NODE_BYTES, || {
            (rows, weights) = (vec![0.0; numbers.len()], vec![0.0; numbers.len()]);
            let mut summary = tree.empty_summary();
            for leaf in tree.leaf_indices() {
                tree.summarize_leaf(leaf, &mut summary);
                rows[numbers[leaf] as usize] = summary.rows;
                weights[numbers[leaf] as usize] = summary.weight;
                for (position, &figure) in (0..).zip(&summary.figures) {
                    if figure != 0.0 {
                        figures.push(figure);
                        nodes.push(numbers[leaf]);
                        positions.push(position);
                    }
                }
            }
            Ok(())
        })?;
        Ok(LeafCounts {
            rows: rows.into_pyarray(py),
            weights: weights.into_pyarray(py),
            figures: figures.into_pyarray(py),
            nodes: nodes.into_pyarray(py),
            positions: positions.into_pyarray(py),
        })
    }

    fn figures_of<'py>(&self, py: Python<'py>, node: usize) -> PyResult<Vector<'py>> {
        let index = self.0.index_of(node);
        let index = index.ok_or_else(|| PyIndexError::new_err("the tree has no such node"))?;
        let tree = self.0.tree();
        let summary = run_within(py, tree.value_width(), 32, || Ok(tree.summary(index)))?;
        Ok(summary.figures.into_pyarray(py))
    }

    fn figures<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (tree, numbers) = (self.0.tree(), self.0.numbers());
        let width = tree.empty_summary().figures.len();
        let figures = run_within(py, numbers.len(), NODE_BYTES + 16 * width, || {
            let mut figures = vec![0.0; numbers.len() * width];
            for (summary, &number) in tree.summaries().iter().zip(numbers) {
                figures[number as usize * width..][..width].copy_from_slice(&summary.figures);
            }
            Ok(figures)
        })?;
        figures.into_pyarray(py).reshape([numbers.len(), width])
    }

    fn subtree_sums<'py>(&self, by_node: PyReadonlyArray1<'py, f64>) -> PyResult<Vector<'py>> {
        let (py, given, numbers) = (by_node.py(), by_node.as_slice()?, self.0.numbers());
        if given.len() != numbers.len() {
            return Err(PyValueError::new_err("every node needs a number"));
        }
        let sums = run_within(py, given.len(), 8, || {
            let mut sums = given.to_vec();
            for (node, &number) in self.0.tree().nodes().iter().zip(numbers).rev() {
                for &child in &numbers[node.children()] {
                    sums[number as usize] += sums[child as usize];
                }
            }
            Ok(sums)
        })?;
        Ok(sums.into_pyarray(py))
    }
}

#[pyfunction]
pub fn with_counts_of(tree: &Tree, rows: TrainingRows<'_>, threads: usize) -> PyResult<Tree> {
    rows.run(&[], tree.0.tree().n_classes(), threads, Tuning::default(), |data, runtime| {
        dtrs_core::with_counts_of(&tree.0, data, runtime).map(Tree::from)
    })
}

#[pyfunction]
pub fn with_summed_counts(py: Python<'_>, tree: &Tree, parts: Vec<Py<Tree>>) -> PyResult<Tree> {
    let tree = tree.0.tree();
    let parts: Vec<_> = parts.iter().map(|part| part.get().0.tree()).collect();
    run_within(py, tree.nodes().len(), 2 * NODE_BYTES, || tree.with_summed_counts(&parts))
        .map(Tree::from)
}
