//! New Python objects for large results, made so that a lack of memory is a `MemoryError`.

use std::panic::{AssertUnwindSafe, catch_unwind};

use dtrs_core::Runtime;
use numpy::{Element, PyArray, PyArray2};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::call::to_exception;

/// Python takes the memory for its small objects from the system in pieces of a megabyte.
const SMALL_OBJECTS_BYTES: usize = 2 << 20;

/// Refuses unless Python can make objects of so many bytes, and a few small ones.
pub fn check_memory_for_objects(bytes: usize) -> PyResult<()> {
    Runtime::check_system_memory(bytes.saturating_add(SMALL_OBJECTS_BYTES)).map_err(to_exception)
}

/// PyO3 and the `numpy` crate panic where Python has no memory for a new object.
fn or_memory_error<T>(make: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(make)).unwrap_or_else(|_| Err(PyMemoryError::new_err(())))
}

/// A result that becomes Python's lists, tuples or numbers.
pub struct Objects<T>(pub T);

impl<'py, T: IntoPyObject<'py>> IntoPyObject<'py> for Objects<T> {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        or_memory_error(|| self.0.into_bound_py_any(py))
    }
}

/// Raises `MemoryError` where `PyBytes::new` would panic.
pub fn to_python_bytes<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, bytes.len(), |buffer| {
        buffer.copy_from_slice(bytes);
        Ok(())
    })
}

/// A new matrix of zeros. A large one comes from `numpy.zeros`, which raises `MemoryError` where the
/// quicker `PyArray::zeros` would panic.
pub fn zeros<T: Element>(py: Python<'_>, shape: [usize; 2]) -> PyResult<Bound<'_, PyArray2<T>>> {
    if shape[0].saturating_mul(shape[1]) < 1 << 12 {
        return or_memory_error(|| Ok(PyArray::zeros(py, shape, false)));
    }
    let array = py.import("numpy")?.call_method1("zeros", (shape, numpy::dtype::<T>(py)))?;
    Ok(array.cast_into()?)
}
