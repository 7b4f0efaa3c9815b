//! Calling Python from within a fit.

use std::sync::OnceLock;

use dtrs_core::{Error, Round};
use pyo3::prelude::*;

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
    pub fn report(
        &self,
        on_round: &Py<PyAny>,
        Round { trees, losses }: Round,
    ) -> dtrs_core::Result<bool> {
        let trees: Vec<Tree> = trees.into_iter().map(Tree::from).collect();
        self.call(|py| on_round.call1(py, (trees, losses[0], losses[1], losses[2]))?.is_truthy(py))
    }

    /// What Python raised, if it did, or else the fit's outcome.
    pub fn pass_on<R>(self, outcome: PyResult<R>) -> PyResult<R> {
        self.0.into_inner().map_or(outcome, Err)
    }
}
