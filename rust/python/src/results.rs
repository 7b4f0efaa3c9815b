//! New Python objects for large results, made so that a lack of memory is a `MemoryError`.

use numpy::{Element, PyArray, PyArray2};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

/// Raises `MemoryError` where `PyBytes::new` would panic.
pub fn to_python_bytes<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, bytes.len(), |room| {
        room.copy_from_slice(bytes);
        Ok(())
    })
}

/// NumPy's own function raises `MemoryError`, where the quicker way for small arrays would panic.
pub fn zeros<T: Element>(py: Python<'_>, shape: [usize; 2]) -> PyResult<Bound<'_, PyArray2<T>>> {
    if shape[0].saturating_mul(shape[1]) < 1 << 12 {
        return Ok(PyArray::zeros(py, shape, false));
    }
    let array = py.import("numpy")?.call_method1("zeros", (shape, numpy::dtype::<T>(py)))?;
    Ok(array.cast_into()?)
}
