//! Numbering the distinct objects of a NumPy array.

use dtrs_core::{StringEncoder, Text};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyString};

use crate::call::{run_here, run_within};
use crate::fit::Numbered;

const CACHE_BITS: u32 = 12;

/// An object met lately, and the index of its key.
#[derive(Clone, Default)]
struct RecentObject {
    address: usize,
    key_index: u32,
}

#[pyfunction]
pub fn factorize_objects(objects: PyReadonlyArray1<'_, Py<PyAny>>) -> PyResult<Numbered<'_>> {
    let py = objects.py();
    // First each object gets a key of bytes, which needs the GIL. Equal strings are often one object, so a
    // cache by address spares most of the keys.
    let mut recent = vec![RecentObject::default(); 1 << CACHE_BITS];
    // The keys end to end, where each starts, and the row that each was made for.
    let mut bytes = Vec::new();
    let mut offsets = vec![0];
    let mut rows = Vec::new();
    let objects = objects.as_slice()?;
    // An empty job, only to check that there is memory for the rows.
    run_within(py, objects.len(), 8, || Ok(()))?;
    let mut numbers = vec![0; objects.len()];
    for (row, (object, key_index)) in objects.iter().zip(&mut numbers).enumerate() {
        let address = object.as_ptr().addr();
        let slot = (address as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - CACHE_BITS);
        let cached = &mut recent[slot as usize];
        if cached.address != address {
            *cached = RecentObject { address, key_index: rows.len() as u32 };
            append_key(object.bind(py), &mut bytes);
            offsets.push(bytes.len());
            rows.push(row as u32);
        }
        *key_index = cached.key_index;
    }
    // Then the distinct keys are numbered, and each row's key index becomes its key's number.
    let first_rows = run_here(py, numbers.len(), || {
        let bytes = &bytes[..];
        let offsets = &offsets[..];
        let mut encoder = StringEncoder::new(rows.len())?;
        encoder.extend(rows.len(), move |index| {
            Text::new(&bytes[offsets[index]..], offsets[index + 1] - offsets[index], true)
        });
        let number_of_key = encoder.into_numbers();
        let mut first_rows = Vec::new();
        for (&number, &row) in number_of_key.iter().zip(&rows) {
            if number as usize > first_rows.len() {
                first_rows.push(i64::from(row));
            }
        }
        for number in &mut numbers {
            *number = number_of_key[*number as usize] - 1;
        }
        Ok(first_rows)
    })?;
    Ok((numbers.into_pyarray(py), first_rows.into_pyarray(py)))
}

/// Appends a string's text, a float's bits or an address. No UTF-8 text starts like the latter two.
fn append_key(object: &Bound<'_, PyAny>, bytes: &mut Vec<u8>) {
    if let Some(text) = object.cast_exact::<PyString>().ok().and_then(|text| text.to_str().ok()) {
        bytes.extend_from_slice(text.as_bytes());
    } else if let Ok(float) = object.cast_exact::<PyFloat>() {
        bytes.push(0xFE);
        bytes.extend_from_slice(&float.value().to_ne_bytes());
    } else {
        bytes.push(0xFF);
        bytes.extend_from_slice(&object.as_ptr().addr().to_ne_bytes());
    }
}
