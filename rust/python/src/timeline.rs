//! For benchmarks: how much of a call could run in parallel.

use pyo3::prelude::*;

/// When each strand of a call would start and end, in nanoseconds, given a thread for every task.
#[pyfunction]
pub fn record_strands(call: &Bound<'_, PyAny>) -> PyResult<Vec<[u64; 2]>> {
    let (outcome, strands) = dtrs_core::record_strands(|| call.call0());
    outcome.map(|_| strands.into_iter().map(|strand| [strand.start, strand.end]).collect())
}
