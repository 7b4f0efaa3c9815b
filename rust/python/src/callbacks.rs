//! Calling Python from within a fit.

use std::sync::OnceLock;

use dtrs_core::{Error, Round, RoundLosses};
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

use crate::tree::Tree;

/// Python's part in a fit. If it raises, the fit stops and passes that on.
#[derive(Default)]
pub struct Callbacks(OnceLock<PyErr>);

impl Callbacks {
    pub fn call<R>(&self, call: impl FnOnce(Python<'_>) -> PyResult<R>) -> dtrs_core::Result<R> {
        Python::attach(call).map_err(|raised| {
            self.0.get_or_init(|| raised);
            Error::Interrupted
        })
    }

    pub fn notify(&self, on_tree: &Option<Py<PyAny>>) -> dtrs_core::Result<()> {
        on_tree.iter().try_for_each(|on_tree| self.call(|py| on_tree.call0(py).map(drop)))
    }

    /// Reports a round, and returns whether it is to be the last.
    pub fn report(&self, on_round: &Py<PyAny>, round: Round) -> dtrs_core::Result<bool> {
        let trees: Vec<Tree> = round.trees.into_iter().map(Tree::from).collect();
        let RoundLosses { training, left_out_before, left_out_after } = round.losses;
        let losses = [
            ("training", training),
            ("left_out_before", left_out_before),
            ("left_out_after", left_out_after),
        ];
        self.call(|py| on_round.call(py, (trees,), Some(&losses.into_py_dict(py)?))?.is_truthy(py))
    }

    /// What Python raised, if it did, or else the fit's outcome.
    pub fn pass_on<R>(self, outcome: PyResult<R>) -> PyResult<R> {
        self.0.into_inner().map_or(outcome, Err)
    }
}
