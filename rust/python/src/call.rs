//! The one way into the core: it releases the GIL, watches for Ctrl-C and maps failures.

use std::panic::{AssertUnwindSafe, catch_unwind};

use dtrs_core::{Error, Runtime, Tuning};
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::results::check_memory_for_objects;

/// Below this many cells, releasing the GIL would cost more than the work.
const BRIEF_CELLS: usize = 256;

/// Runs a job that touches about `cells` values.
pub fn run<R: Send>(
    py: Python<'_>,
    threads: usize,
    cells: usize,
    tuning: Tuning,
    job: impl FnOnce(&Runtime) -> dtrs_core::Result<R> + Send,
) -> PyResult<R> {
    let work = || {
        let mut raised = None;
        // Signal handlers only run on the main thread, so the caller polls while the pool works.
        let interrupted = || {
            raised = Python::attach(|py| py.check_signals()).err();
            raised.is_some()
        };
        let run = || Runtime::run(threads, cells, tuning, interrupted, job);
        match (catch_unwind(AssertUnwindSafe(run)), raised) {
            (_, Some(raised)) => Err(raised),
            (Ok(outcome), None) => outcome.map_err(to_exception),
            (Err(panic), None) => {
                let formatted = panic.downcast_ref::<String>().map(String::as_str);
                let literal = panic.downcast_ref::<&str>().copied();
                let text = formatted.or(literal).unwrap_or("unknown cause");
                Err(PyRuntimeError::new_err(format!("internal error in dtrs: {text}")))
            }
        }
    };
    if cells < BRIEF_CELLS.min(tuning.parallel_cells) {
        return work();
    }
    // The job may have taken the last of the memory, and its result is yet to be handed over.
    py.detach(work).and_then(|result| check_memory_for_objects(0).map(|()| result))
}

/// Runs a single quick pass over about `cells` values, on the calling thread.
pub fn run_here<R: Send>(
    py: Python<'_>,
    cells: usize,
    job: impl FnOnce() -> dtrs_core::Result<R> + Send,
) -> PyResult<R> {
    run(py, 1, cells, Tuning::default().on_this_thread(), |_| job())
}

/// Runs a pass over `items` items on the calling thread, if there is memory for `bytes_per_item` each.
pub fn run_within<R: Send>(
    py: Python<'_>,
    items: usize,
    bytes_per_item: usize,
    job: impl FnOnce() -> dtrs_core::Result<R> + Send,
) -> PyResult<R> {
    let tuning = Tuning::default().on_this_thread();
    run(py, 1, items, tuning, |runtime| {
        runtime.check_memory(items.saturating_mul(bytes_per_item), 0).and_then(|()| job())
    })
}

pub fn to_exception(error: Error) -> PyErr {
    match error {
        Error::Invalid(message) => PyValueError::new_err(message),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        Error::Memory(_) => PyMemoryError::new_err(error.to_string()),
        Error::Threads(_) => PyRuntimeError::new_err(error.to_string()),
    }
}
