//! Reading a column of strings through Arrow's C stream interface.

use std::hint::select_unpredictable;

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::ArrayStreamReader;
use arrow_array::types::{ByteArrayType, ByteViewType};
use arrow_array::{Array, ArrayRef, GenericByteArray, GenericByteViewArray};
use dtrs_core::{Error, LevelCodes, StringEncoder, Text, Tuning};
use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCapsule, PyString};

use crate::call::run;

/// The distinct strings in the order of their bytes, each row's code, whether any row is null, and whether all
/// the strings are UTF-8. Only then is Python sure to sort them in that order.
type Encoded<'py> = (Bound<'py, PyArray1<Py<PyAny>>>, Bound<'py, PyAny>, bool, bool);

/// Encoding this many strings costs about as much as a cell of a fit.
const STRINGS_PER_CELL: usize = 4;

#[pyfunction]
pub fn encode_strings<'py>(
    py: Python<'py>,
    columns: Vec<Bound<'py, PyAny>>,
    threads: usize,
) -> PyResult<Vec<Encoded<'py>>> {
    let columns = columns.iter().map(import_chunks).collect::<PyResult<Vec<_>>>()?;
    let n_rows = |chunks: &Vec<ArrayRef>| chunks.iter().map(Array::len).sum::<usize>();
    let strings: usize = columns.iter().map(n_rows).sum();
    let longest = columns.iter().map(n_rows).max().unwrap_or(0);
    let threads = threads.min(columns.len());
    let tuning = if threads > 1 { Tuning::default() } else { Tuning::default().on_this_thread() };
    let encoded = run(py, threads, strings / STRINGS_PER_CELL, tuning, |runtime| {
        // Every code takes a byte at least, and those of a column that is being encoded take up to eight.
        runtime.check_memory(strings + 7 * longest * threads, 0)?;
        let encoded = runtime.map(usize::MAX, &columns, |chunks| {
            let mut encoder = StringEncoder::new(n_rows(chunks))?;
            for chunk in chunks {
                append_chunk(chunk, &mut encoder)?;
            }
            Ok(encoder.finish())
        });
        encoded.into_iter().collect::<Result<Vec<_>, Error>>()
    })?;
    let has_nulls = columns.iter().map(|chunks| chunks.iter().any(|chunk| chunk.null_count() > 0));
    let encoded = encoded.into_iter().zip(has_nulls);
    encoded.map(|((levels, codes), has_nulls)| to_python(py, levels, codes, has_nulls)).collect()
}

fn to_python<'py>(
    py: Python<'py>,
    levels: Vec<&[u8]>,
    codes: LevelCodes,
    has_nulls: bool,
) -> PyResult<Encoded<'py>> {
    let mut are_utf8 = true;
    let levels = levels.into_iter().map(|level| match PyString::from_bytes(py, level) {
        Ok(text) => Ok(text.into_any().unbind()),
        Err(_) => {
            are_utf8 = false;
            let bytes = PyBytes::new(py, level);
            bytes.call_method1("decode", ("utf-8", "surrogateescape")).map(Bound::unbind)
        }
    });
    let codes = match codes {
        LevelCodes::I8(codes) => codes.into_pyarray(py).into_any(),
        LevelCodes::I16(codes) => codes.into_pyarray(py).into_any(),
        LevelCodes::I32(codes) => codes.into_pyarray(py).into_any(),
    };
    Ok((levels.collect::<PyResult<Vec<_>>>()?.into_pyarray(py), codes, has_nulls, are_utf8))
}

fn import_chunks(column: &Bound<'_, PyAny>) -> PyResult<Vec<ArrayRef>> {
    let py = column.py();
    // Older versions of polars have no default for the requested schema.
    let capsule = column.call_method1(intern!(py, "__arrow_c_stream__"), (py.None(),))?;
    let stream = capsule.cast::<PyCapsule>()?.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: by Arrow's PyCapsule interface, a capsule of this name holds a valid stream, which
    // the consumer may move out. The capsule is alive, and is left holding a released stream.
    let reader = unsafe { ArrayStreamReader::from_raw(stream.as_ptr().cast()) };
    reader.and_then(Iterator::collect).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// Appends a chunk of strings or bytes, in any of Arrow's layouts for them.
fn append_chunk<'a>(chunk: &'a ArrayRef, encoder: &mut StringEncoder<'a>) -> Result<(), Error> {
    if let Some(array) = chunk.as_string_opt::<i32>() {
        read_offsets(array, encoder);
    } else if let Some(array) = chunk.as_string_opt::<i64>() {
        read_offsets(array, encoder);
    } else if let Some(array) = chunk.as_binary_opt::<i32>() {
        read_offsets(array, encoder);
    } else if let Some(array) = chunk.as_binary_opt::<i64>() {
        read_offsets(array, encoder);
    } else if let Some(array) = chunk.as_string_view_opt() {
        read_views(array, encoder);
    } else if let Some(array) = chunk.as_binary_view_opt() {
        read_views(array, encoder);
    } else {
        return Err(Error::Invalid(format!("expected strings, not {}", chunk.data_type())));
    }
    Ok(())
}

fn read_offsets<'a, T: ByteArrayType<Offset: Into<i64>>>(
    array: &'a GenericByteArray<T>,
    encoder: &mut StringEncoder<'a>,
) {
    let offsets = array.value_offsets();
    let bytes = array.value_data();
    let offset = move |row: usize| offsets[row].into() as usize;
    let lengths = offsets.iter().zip(&offsets[1..]).map(|(&start, &end)| end.into() - start.into());
    if are_single_bytes(array, lengths) {
        return encoder.extend_with_bytes(bytes[offset(0)..offset(array.len())].iter().copied());
    }
    extend(array, encoder, move |row, is_present| {
        // The end is read first, so that its bounds check covers the start too.
        let end = offset(row + 1);
        let start = offset(row);
        Text::new(&bytes[start..], end - start, is_present)
    });
}

/// Arrow's view layout. A view is a length and up to 12 bytes; or a length, 4 bytes, a buffer and an offset into it.
fn read_views<'a, T: ByteViewType>(
    array: &'a GenericByteViewArray<T>,
    encoder: &mut StringEncoder<'a>,
) {
    // With the views as one more buffer, short and long strings are found without a branch.
    let views = array.views().inner().as_slice();
    let data = array.data_buffers().iter().map(|buffer| buffer.as_slice());
    let buffers = &Vec::from_iter([views].into_iter().chain(data))[..];
    let (fields, _) = views.as_chunks::<4>();
    let (views, _) = fields.as_chunks::<4>();
    if are_single_bytes(array, views.iter().map(|view| u32::from_ne_bytes(view[0]).into())) {
        return encoder.extend_with_bytes(views.iter().map(|view| view[1][0]));
    }
    extend(array, encoder, move |row, is_present| {
        let field = |index: usize| u32::from_ne_bytes(views[row][index]) as usize;
        let len = field(0);
        let buffer = field(2);
        let offset = field(3);
        // The view of a null may point anywhere.
        let is_out_of_line = is_present & (len > 12);
        let buffer = select_unpredictable(is_out_of_line, buffer + 1, 0);
        let offset = select_unpredictable(is_out_of_line, offset, 16 * row + 4);
        Text::new(&buffers[buffer][offset..], len, is_present)
    });
}

fn are_single_bytes(array: &impl Array, lengths: impl Iterator<Item = i64> + Clone) -> bool {
    // The first rows rule most columns out. The pass over all of them has no branch.
    array.null_count() == 0
        && !array.is_empty()
        && lengths.clone().take(32).all(|length| length == 1)
        && lengths.fold(0, |others, length| others | (length ^ 1)) == 0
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
