//! The splits that a learner weighs at each node.

use dtrs_core::NodeReport;
use pyo3::prelude::*;

use crate::branches::Condition;
use crate::fit::{Params, read_tuning};
use crate::results::Objects;
use crate::training::Rows;
use crate::tree::Tree;

/// Node, feature, the branches' conditions, impurity, gain, split information, and whether chosen.
pub type Row = (u32, u32, Vec<Condition>, f64, f64, f64, bool);

pub fn to_rows(nodes: Vec<NodeReport>) -> Objects<Vec<Row>> {
    let mut rows = Vec::new();
    for NodeReport { number, chosen, candidates } in nodes {
        for (feature, offer) in (0..).zip(candidates) {
            let branches =
                offer.test.iter().flat_map(|test| test.conditions().map(Condition)).collect();
            let is_chosen = chosen == Some(feature);
            rows.push((
                number,
                feature,
                branches,
                offer.impurity,
                offer.gain,
                offer.split_info,
                is_chosen,
            ));
        }
    }
    Objects(rows)
}

#[pyfunction]
pub fn survey_tree(
    tree: &Tree,
    rows: Rows<'_>,
    params: Params<'_>,
    node: Option<usize>,
    threads: usize,
) -> PyResult<Objects<Vec<Row>>> {
    let (settings, tuning) = (params.for_tree()?, read_tuning(&params.tuning)?);
    rows.lend((&params.categorical, &params.n_classes), threads, tuning, |data, runtime| {
        dtrs_core::survey_tree(tree.0.tree(), data, &settings, node, runtime).map(to_rows)
    })
}
