//! Numbering the distinct objects of a NumPy array.

use dtrs_core::{StringEncoder, Text};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyString};

use crate::call::{run_here, run_within};
use crate::fit::Numbered;

const CACHE_BITS: u32 = 12;

#[pyfunction]
pub fn factorize_objects(objects: PyReadonlyArray1<'_, Py<PyAny>>) -> PyResult<Numbered<'_>> {
    let py = objects.py();
    // Equal strings are often one object, which need not be spelled out again.
    let mut recent = vec![(0, 0); 1 << CACHE_BITS];
    let (mut bytes, mut offsets, mut rows) = (Vec::new(), vec![0], Vec::new());
    let objects = objects.as_slice()?;
    run_within(py, objects.len(), 8, || Ok(()))?;
    let mut numbers = vec![0; objects.len()];
    for (row, (object, spelling)) in objects.iter().zip(&mut numbers).enumerate() {
        let address = object.as_ptr().addr();
        let slot = (address as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - CACHE_BITS);
        let cached = &mut recent[slot as usize];
        if cached.0 != address {
            *cached = (address, rows.len() as u32);
            spell(object.bind(py), &mut bytes);
            offsets.push(bytes.len());
            rows.push(row as u32);
        }
        *spelling = cached.1;
    }
    let first_rows = run_here(py, numbers.len(), || {
        let (bytes, offsets) = (&bytes[..], &offsets[..]);
        let mut encoder = StringEncoder::new(rows.len())?;
        encoder.extend(rows.len(), move |index| {
            Text::new(&bytes[offsets[index]..], offsets[index + 1] - offsets[index], true)
        });
        let (of_spelling, mut first_rows) = (encoder.into_numbers(), Vec::new());
        for (&number, &row) in of_spelling.iter().zip(&rows) {
            if number as usize > first_rows.len() {
                first_rows.push(i64::from(row));
            }
        }
        numbers.iter_mut().for_each(|number| *number = of_spelling[*number as usize] - 1);
        Ok(first_rows)
    })?;
    Ok((numbers.into_pyarray(py), first_rows.into_pyarray(py)))
}

/// Appends a string's text, a float's bits or an address. No UTF-8 text starts like the latter two.
fn spell(object: &Bound<'_, PyAny>, bytes: &mut Vec<u8>) {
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
