//! Passes over a column's codes, which NumPy would first widen to 64 bits.

use dtrs_core::Error;
use numpy::{Element, IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::call::{run_here, run_within};

/// Evaluates `$body` with `$array` as a vector of whichever of the types it has.
macro_rules! typed {
    ($array:ident: $($type:ty)|+ => $body:expr) => {
        $(if let Ok($array) = $array.cast::<PyArray1<$type>>() {
            let $array = numpy::PyArrayMethods::try_readonly($array)?;
            $body
        } else)+ {
            Err(pyo3::exceptions::PyTypeError::new_err("expected a vector of integers"))
        }
    };
}

#[pyfunction]
pub fn take<'py>(
    values: &Bound<'py, PyAny>,
    codes: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    typed!(values: u8 | u16 | u32 | u64 => {
        typed!(codes: i8 | i16 | i32 | i64 | u8 | u16 | u32 => {
            take_from(values.py(), values.as_slice()?, codes.as_slice()?)
        })
    })
}

fn take_from<'py, T: Element + Copy>(
    py: Python<'py>,
    values: &[T],
    codes: &[impl Copy + Into<i64> + Sync],
) -> PyResult<Bound<'py, PyAny>> {
    let taken = run_within(py, codes.len(), size_of::<T>(), || {
        let last = values.len().checked_sub(1);
        let last = last.ok_or_else(|| Error::Invalid("there are no values to take".into()))?;
        Ok(Vec::from_iter(codes.iter().map(move |&code| values[clamped_index(code, last)])))
    })?;
    Ok(taken.into_pyarray(py).into_any())
}

#[pyfunction]
pub fn count_codes<'py>(
    codes: &Bound<'py, PyAny>,
    n_levels: usize,
) -> PyResult<Bound<'py, PyArray1<usize>>> {
    typed!(codes: i8 | i16 | i32 | i64 | u8 | u16 | u32 => {
        let (py, codes) = (codes.py(), codes.as_slice()?);
        Ok(run_here(py, codes.len(), || Ok(count(codes, n_levels)))?.into_pyarray(py))
    })
}

fn count(codes: &[impl Copy + Into<i64>], n_levels: usize) -> Vec<usize> {
    // An increment waits for the last one to the same count, so each level has several, taken in turn.
    const COPIES: usize = 4;
    // Missing and invalid codes are counted in an extra last place, which saves a branch.
    let mut counts = vec![[0; COPIES]; n_levels + 1];
    let (groups, rest) = codes.as_chunks::<COPIES>();
    for group in groups {
        for (copy, &code) in group.iter().enumerate() {
            counts[clamped_index(code, n_levels)][copy] += 1;
        }
    }
    for &code in rest {
        counts[clamped_index(code, n_levels)][0] += 1;
    }
    counts[..n_levels].iter().map(|copies| copies.iter().sum()).collect()
}

/// The code, or `last` if it is negative or larger.
fn clamped_index(code: impl Into<i64>, last: usize) -> usize {
    (code.into() as u64).min(last as u64) as usize
}
