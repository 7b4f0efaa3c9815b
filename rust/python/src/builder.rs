//! A binary tree from parallel arrays of its nodes, as other libraries keep them.

use std::collections::BTreeMap;

use dtrs_core::{Error, NodeData, Rule, Test, TreeBuilder};
use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::call::run_within;
use crate::tree::{NODE_BYTES, Tree};

/// The attributes of a Python object, each with an item per node.
#[derive(FromPyObject)]
pub struct NodeArrays<'py> {
    left: PyReadonlyArray1<'py, i64>,
    right: PyReadonlyArray1<'py, i64>,
    feature: PyReadonlyArray1<'py, i64>,
    threshold: PyReadonlyArray1<'py, f64>,
    missing_left: PyReadonlyArray1<'py, bool>,
    rows: PyReadonlyArray1<'py, u32>,
    weight: PyReadonlyArray1<'py, f64>,
    impurity: PyReadonlyArray1<'py, f64>,
    value: PyReadonlyArray2<'py, f64>,
    /// Only for the nodes that test levels.
    level_sets: BTreeMap<usize, LevelSet>,
}

/// The levels that go one way. All others go the other way.
#[derive(FromPyObject)]
struct LevelSet {
    codes: Vec<u32>,
    go_left: bool,
}

#[pyfunction]
pub fn build_tree(
    py: Python<'_>,
    nodes: NodeArrays<'_>,
    n_features: u32,
    n_classes: Vec<u32>,
) -> PyResult<Tree> {
    let (left, right) = (nodes.left.as_slice()?, nodes.right.as_slice()?);
    let (feature, threshold) = (nodes.feature.as_slice()?, nodes.threshold.as_slice()?);
    let (missing_left, rows) = (nodes.missing_left.as_slice()?, nodes.rows.as_slice()?);
    let (weight, impurity) = (nodes.weight.as_slice()?, nodes.impurity.as_slice()?);
    let (value, level_sets) = (nodes.value.as_array(), &nodes.level_sets);
    let (n_nodes, width) = (nodes.value.shape()[0], nodes.value.shape()[1]);
    let lengths = [
        left.len(),
        right.len(),
        feature.len(),
        threshold.len(),
        missing_left.len(),
        rows.len(),
        weight.len(),
        impurity.len(),
    ];

    let data = |node: usize| NodeData {
        rows: rows[node],
        weight: weight[node],
        impurity: impurity[node],
        value: value.row(node).to_vec(),
    };
    let test = |node: usize| -> dtrs_core::Result<Test<Vec<u32>>> {
        let rule = match level_sets.get(&node) {
            None => Rule::Threshold(threshold[node]),
            Some(LevelSet { codes, go_left }) if *go_left == missing_left[node] => {
                Rule::LevelsWithMissing(codes.clone())
            }
            Some(LevelSet { codes, .. }) => Rule::Levels(codes.clone()),
        };
        let feature = u32::try_from(feature[node])
            .map_err(|_| Error::Invalid(format!("a test reads feature {}", feature[node])))?;
        Ok(Test::binary(feature, missing_left[node], rule))
    };

    let tree = run_within(py, n_nodes, NODE_BYTES + width * size_of::<f64>(), || {
        if n_nodes == 0 || lengths.iter().any(|&length| length != n_nodes) {
            return Err(Error::Invalid(
                "a tree needs nodes, and each array an item for each".into(),
            ));
        }
        let mut builder = if n_classes.is_empty() {
            TreeBuilder::for_regression(n_features, data(0))?
        } else {
            TreeBuilder::for_classes(n_features, &n_classes, data(0))?
        };
        let mut is_reached = vec![false; n_nodes];
        is_reached[0] = true;
        // Each node waits with its index in the builder.
        let mut pending = vec![(0, 0)];
        while let Some((node, index)) = pending.pop() {
            if left[node] < 0 {
                continue;
            }
            let children =
                [reach(&mut is_reached, left[node])?, reach(&mut is_reached, right[node])?];
            let indices = builder.split(index, test(node)?, &children.map(data))?;
            pending.extend(children.into_iter().zip(indices).rev());
        }
        builder.build()
    })?;
    Ok(tree.into())
}

/// Marks a child as reached, which it may be only once, and returns its index.
fn reach(is_reached: &mut [bool], child: i64) -> dtrs_core::Result<usize> {
    match usize::try_from(child) {
        Ok(index) if is_reached.get(index) == Some(&false) => {
            is_reached[index] = true;
            Ok(index)
        }
        _ => Err(Error::Invalid(format!("node {child} does not exist, or has two parents"))),
    }
}
