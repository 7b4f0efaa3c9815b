//! Reading a column of strings through Arrow's C stream interface.

use std::hint::select_unpredictable;

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::ArrayStreamReader;
use arrow_array::types::{ByteArrayType, ByteViewType};
use arrow_array::{Array, ArrayRef, GenericByteArray, GenericByteViewArray};
use dtrs_core::{Codes, Error, StringEncoder, Text};
use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCapsule, PyString};

use crate::call::run_within;

type Encoded<'py> = (Bound<'py, PyArray1<Py<PyAny>>>, Bound<'py, PyAny>);

#[pyfunction]
pub fn encode_strings<'py>(column: &Bound<'py, PyAny>) -> PyResult<Encoded<'py>> {
    let (py, chunks) = (column.py(), import(column)?);
    let rows = chunks.iter().map(Array::len).sum();
    let (levels, codes) = run_within(py, rows, 8, || {
        let mut encoder = StringEncoder::new(rows)?;
        for chunk in &chunks {
            read(chunk, &mut encoder).ok_or_else(|| {
                Error::Invalid(format!("expected strings, not {}", chunk.data_type()))
            })?;
        }
        Ok(encoder.finish())
    })?;
    let levels = levels.into_iter().map(|level| match str::from_utf8(level) {
        Ok(text) => Ok(PyString::new(py, text).into_any().unbind()),
        Err(_) => {
            let bytes = PyBytes::new(py, level);
            bytes.call_method1("decode", ("utf-8", "surrogateescape")).map(Bound::unbind)
        }
    });
    let codes = match codes {
        Codes::I8(codes) => codes.into_pyarray(py).into_any(),
        Codes::I16(codes) => codes.into_pyarray(py).into_any(),
        Codes::I32(codes) => codes.into_pyarray(py).into_any(),
    };
    Ok((levels.collect::<PyResult<Vec<_>>>()?.into_pyarray(py), codes))
}

fn import(column: &Bound<'_, PyAny>) -> PyResult<Vec<ArrayRef>> {
    let py = column.py();
    // Older versions of polars have no default for the requested schema.
    let capsule = column.call_method1(intern!(py, "__arrow_c_stream__"), (py.None(),))?;
    let stream = capsule.cast::<PyCapsule>()?.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: by Arrow's PyCapsule interface, a capsule of this name holds a valid stream, which
    // the consumer may move out. The capsule is alive, and is left holding a released stream.
    let reader = unsafe { ArrayStreamReader::from_raw(stream.as_ptr().cast()) };
    reader.and_then(Iterator::collect).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// Appends a chunk, if it holds strings or bytes.
fn read<'a>(chunk: &'a ArrayRef, encoder: &mut StringEncoder<'a>) -> Option<()> {
    (chunk.as_string_opt::<i32>().map(|array| read_offsets(array, encoder)))
        .or_else(|| chunk.as_string_opt::<i64>().map(|array| read_offsets(array, encoder)))
        .or_else(|| chunk.as_binary_opt::<i32>().map(|array| read_offsets(array, encoder)))
        .or_else(|| chunk.as_binary_opt::<i64>().map(|array| read_offsets(array, encoder)))
        .or_else(|| chunk.as_string_view_opt().map(|array| read_views(array, encoder)))
        .or_else(|| chunk.as_binary_view_opt().map(|array| read_views(array, encoder)))
}

fn read_offsets<'a, T: ByteArrayType<Offset: Into<i64>>>(
    array: &'a GenericByteArray<T>,
    encoder: &mut StringEncoder<'a>,
) {
    let (offsets, bytes) = (array.value_offsets(), array.value_data());
    extend(array, encoder, move |row, is_present| {
        let (end, start) = (offsets[row + 1].into() as usize, offsets[row].into() as usize);
        Text::new(&bytes[start..], end - start, is_present)
    });
}

/// A view is a length and up to 12 bytes; or a length, 4 bytes, a buffer and an offset into it.
fn read_views<'a, T: ByteViewType>(
    array: &'a GenericByteViewArray<T>,
    encoder: &mut StringEncoder<'a>,
) {
    // With the views as one more buffer, short and long strings are found without a branch.
    let views = array.views().inner().as_slice();
    let data = array.data_buffers().iter().map(|buffer| buffer.as_slice());
    let buffers = &Vec::from_iter([views].into_iter().chain(data))[..];
    let views = views.as_chunks::<4>().0.as_chunks::<4>().0;
    extend(array, encoder, move |row, is_present| {
        let field = |index: usize| u32::from_ne_bytes(views[row][index]) as usize;
        let (len, buffer, offset) = (field(0), field(2), field(3));
        // The view of a null may point anywhere.
        let is_apart = is_present & (len > 12);
        let buffer = select_unpredictable(is_apart, buffer + 1, 0);
        let offset = select_unpredictable(is_apart, offset, 16 * row + 4);
        Text::new(&buffers[buffer][offset..], len, is_present)
    });
}

/// Appends the text of each row, which is told whether the row is present.
fn extend<'a>(
    array: &impl Array,
    encoder: &mut StringEncoder<'a>,
    text: impl Fn(usize, bool) -> Text<'a> + Copy,
) {
    match array.nulls().filter(|nulls| nulls.null_count() > 0) {
        None => encoder.extend(array.len(), move |row| text(row, true)),
        Some(nulls) => encoder.extend(array.len(), move |row| text(row, nulls.is_valid(row))),
    }
}
