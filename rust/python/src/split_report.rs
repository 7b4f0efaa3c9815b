//! The splits that a learner weighs at each node.

use dtrs_core::NodeReport;
use pyo3::prelude::*;

use crate::branches::Condition;
use crate::edit::Test;
use crate::fit::{TreeOptions, read_tuning};
use crate::results::Objects;
use crate::training::TrainingRows;
use crate::tree::Tree;

/// A column for each field, with a row for each feature of each node.
#[derive(Default, IntoPyObject)]
pub struct SplitReport {
    node: Vec<u32>,
    feature: Vec<u32>,
    branches: Vec<Vec<Condition>>,
    impurity: Vec<f64>,
    gain: Vec<f64>,
    split_info: Vec<f64>,
    chosen: Vec<bool>,
    test: Vec<Option<Test>>,
}

pub fn to_columns(nodes: Vec<NodeReport>) -> Objects<SplitReport> {
    let mut report = SplitReport::default();
    for NodeReport { number, chosen, candidates } in nodes {
        for (feature, candidate) in (0..).zip(candidates) {
            let conditions =
                candidate.test.iter().flat_map(|test| test.conditions().map(Condition));
            report.node.push(number);
            report.feature.push(feature);
            report.branches.push(conditions.collect());
            report.impurity.push(candidate.impurity);
            report.gain.push(candidate.gain);
            report.split_info.push(candidate.split_info);
            report.chosen.push(chosen == Some(feature));
            report.test.push(candidate.test.map(Test));
        }
    }
    Objects(report)
}

#[pyfunction]
pub fn split_report(
    tree: &Tree,
    rows: TrainingRows<'_>,
    params: TreeOptions<'_>,
    node: Option<usize>,
    threads: usize,
) -> PyResult<Objects<SplitReport>> {
    let (core_params, tuning) = (params.to_core()?, read_tuning(&params.tuning)?);
    rows.run(&params.categorical, &params.n_classes, threads, tuning, |data, runtime| {
        dtrs_core::split_report(tree.0.tree(), data, &core_params, node, runtime).map(to_columns)
    })
}
