//! Passes over a column's codes, which NumPy would first widen to 64 bits.

use dtrs_core::Error;
use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1};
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
        let counts = run_here(py, codes.len(), || {
            let mut counts = Counts::new(n_levels);
            counts.add(codes, |code| code);
            Ok(Vec::from_iter(counts.by_level()))
        })?;
        Ok(counts.into_pyarray(py))
    })
}

#[pyfunction]
pub fn common_codes(
    codes: &Bound<'_, PyAny>,
    n_levels: usize,
    rows: Option<PyReadonlyArray1<'_, i64>>,
) -> PyResult<Vec<usize>> {
    let rows = rows.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
    typed!(codes: i8 | i16 | i32 | i64 | u8 | u16 | u32 => {
        let codes = codes.as_slice()?;
        Ok(match rows {
            Some(rows) => common(rows, |row| codes[row as usize], n_levels),
            None => common(codes, |code| code, n_levels),
        })
    })
}

fn common<T: Copy, Code: Into<i64>>(
    items: &[T],
    code: impl Fn(T) -> Code,
    n_levels: usize,
) -> Vec<usize> {
    // A level is common if it has this many rows, or a tenth of a small table's.
    const COMMON_ROWS: usize = 5;
    let mut counts = Counts::new(n_levels);
    // In most columns, the first rows show that every level is common.
    for part in items.chunks(256.max(16 * n_levels)) {
        counts.add(part, &code);
        if counts.by_level().all(|count| count >= COMMON_ROWS) {
            break;
        }
    }
    let n_counted: usize = counts.by_level().sum();
    let least = n_counted.div_ceil(10).clamp(2, COMMON_ROWS);
    let common = || counts.by_level().enumerate().filter(|&(_, count)| count >= least);
    let are_most = 2 * common().map(|(_, count)| count).sum::<usize>() >= n_counted;
    if are_most { common().map(|(level, _)| level).collect() } else { Vec::new() }
}

/// An increment waits for the last one to the same count, so each level has several, taken in turn.
const COPIES: usize = 4;

/// Missing and invalid codes are counted in an extra last place, which saves a branch.
struct Counts(Vec<[usize; COPIES]>);

impl Counts {
    fn new(n_levels: usize) -> Self {
        Self(vec![[0; COPIES]; n_levels + 1])
    }

    fn add<T: Copy, Code: Into<i64>>(&mut self, items: &[T], code: impl Fn(T) -> Code) {
        let (n_levels, counts) = (self.0.len() - 1, &mut self.0[..]);
        let (groups, rest) = items.as_chunks::<COPIES>();
        for group in groups {
            for (copy, &item) in group.iter().enumerate() {
                counts[clamped_index(code(item), n_levels)][copy] += 1;
            }
        }
        for &item in rest {
            counts[clamped_index(code(item), n_levels)][0] += 1;
        }
    }

    fn by_level(&self) -> impl Iterator<Item = usize> {
        self.0[..self.0.len() - 1].iter().map(|copies| copies.iter().sum())
    }
}

/// The code, or `last` if it is negative or larger.
fn clamped_index(code: impl Into<i64>, last: usize) -> usize {
    (code.into() as u64).min(last as u64) as usize
}
