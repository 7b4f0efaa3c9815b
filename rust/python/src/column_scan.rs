//! What the columns that a tree tests hold in a table.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::run;
use crate::features::Arrays;
use crate::predict::current_tuning;
use crate::tree::Tree;

/// Lists of features. It becomes a dict.
#[derive(IntoPyObject)]
pub struct TestedColumns {
    tested: Vec<u32>,
    without_gaps: Vec<u32>,
    whole: Vec<u32>,
}

#[pyfunction]
#[expect(non_snake_case, reason = "scikit-learn's name")]
pub fn scan_tested_columns(
    tree: &Tree,
    X: &Bound<'_, PyAny>,
    threads: usize,
) -> PyResult<TestedColumns> {
    let (py, arrays, tree) = (X.py(), Arrays::new(X)?, tree.0.tree());
    let features = arrays.features()?;
    if features.n_columns() != tree.n_features() {
        return Err(PyValueError::new_err("X does not have the tree's columns"));
    }
    let tests = tree.nodes().iter().filter_map(|node| tree.test(node));
    let mut is_tested = vec![false; tree.n_features()];
    let mut n_untested = is_tested.len();
    for test in tests {
        n_untested -= usize::from(!std::mem::replace(&mut is_tested[test.feature as usize], true));
        if n_untested == 0 {
            break;
        }
    }
    let tested =
        Vec::from_iter((0..).zip(is_tested).filter_map(|(feature, is)| is.then_some(feature)));
    // Testing a value takes a small part of the time that fitting on it does.
    let cells = features.n_cells() / 16;
    let scans = run(py, threads, cells, current_tuning(py)?, |runtime| {
        Ok(dtrs_core::scan_columns(&features, &tested, runtime))
    })?;
    let those = |holds: fn(&dtrs_core::ColumnScan) -> bool| {
        let pairs = tested.iter().zip(&scans);
        pairs.filter(|(_, scan)| holds(scan)).map(|(&feature, _)| feature).collect()
    };
    let (without_gaps, whole) = (those(|scan| !scan.has_gaps), those(|scan| scan.is_whole));
    Ok(TestedColumns { tested, without_gaps, whole })
}
