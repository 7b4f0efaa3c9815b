//! Borrowing NumPy arrays as the core's features.

use dtrs_core::{Csr, Dtype, Features, Matrix};
use numpy::npyffi::_PyArray_GET_ITEM_DATA;
use numpy::{
    PyArrayDescrMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::call::to_exception;

/// A CSR matrix as Python passes it: values, column indices, row offsets and the number of columns.
type SparseArrays<'py> =
    (PyReadonlyArray1<'py, f64>, PyReadonlyArray1<'py, i32>, PyReadonlyArray1<'py, i64>, usize);

/// Keeps the caller's arrays alive while the core reads them.
pub enum Arrays<'py> {
    Matrix(Bound<'py, PyUntypedArray>),
    Columns(Vec<Bound<'py, PyUntypedArray>>),
    Sparse(SparseArrays<'py>),
}

impl<'py> Arrays<'py> {
    pub fn new(table: &Bound<'py, PyAny>) -> PyResult<Self> {
        if let Ok(matrix) = table.cast::<PyUntypedArray>() {
            Ok(Self::Matrix(matrix.clone()))
        } else if table.is_instance_of::<PyList>() {
            Ok(Self::Columns(table.extract()?))
        } else {
            Ok(Self::Sparse(table.extract()?))
        }
    }

    pub fn features(&self) -> PyResult<Features<'_>> {
        match self {
            Self::Matrix(matrix) => Ok(Features::Matrix(view(matrix)?)),
            Self::Columns(columns) => {
                let columns = columns.iter().map(view).collect::<PyResult<_>>()?;
                Features::from_columns(columns).map_err(to_exception)
            }
            Self::Sparse((values, columns, offsets, n_columns)) => {
                Csr::new(values.as_slice()?, columns.as_slice()?, offsets.as_slice()?, *n_columns)
                    .map(Features::Sparse)
                    .map_err(to_exception)
            }
        }
    }
}

/// Views a matrix, or a vector as a matrix of one column.
fn view<'a>(array: &'a Bound<'_, PyUntypedArray>) -> PyResult<Matrix<'a>> {
    let descr = array.dtype();
    let dtype = match (descr.is_native_byteorder(), descr.kind(), descr.itemsize()) {
        (Some(false), ..) => None,
        (_, b'f', 4) => Some(Dtype::F32),
        (_, b'f', 8) => Some(Dtype::F64),
        (_, b'i', 1) => Some(Dtype::I8),
        (_, b'i', 2) => Some(Dtype::I16),
        (_, b'i', 4) => Some(Dtype::I32),
        (_, b'i', 8) => Some(Dtype::I64),
        (_, b'u' | b'b', 1) => Some(Dtype::U8),
        (_, b'u', 2) => Some(Dtype::U16),
        (_, b'u', 4) => Some(Dtype::U32),
        (_, b'u', 8) => Some(Dtype::U64),
        _ => None,
    };
    let dtype = dtype.ok_or_else(|| PyTypeError::new_err(format!("cannot read dtype {descr}")))?;
    let (shape, strides) = match (array.shape(), array.strides()) {
        (&[rows], &[stride]) => ([rows, 1], [stride, 0]),
        (&[rows, columns], &[row_stride, column_stride]) => {
            ([rows, columns], [row_stride, column_stride])
        }
        _ => return Err(PyValueError::new_err("X must have one or two dimensions")),
    };
    // SAFETY: the pointer, shape, strides and type are NumPy's own for an array that the borrow
    // keeps alive, and NumPy does not resize an array that is referenced from elsewhere.
    Ok(unsafe {
        let data = (*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data;
        Matrix::from_raw(data.cast(), shape, strides, dtype)
    })
}

/// Views a matrix's numbers row by row.
pub fn row_major<'a>(matrix: &'a PyReadonlyArray2<'_, f64>) -> PyResult<&'a [f64]> {
    // `as_slice` would also take a matrix that is stored column by column.
    if !matrix.is_c_contiguous() {
        return Err(PyValueError::new_err("the matrix must be C-contiguous"));
    }
    Ok(matrix.as_slice()?)
}
