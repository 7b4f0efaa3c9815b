//! Which columns of a table have gaps, and which hold only whole numbers.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::{Csr, Dtype, Element, Features, Matrix};
use crate::runtime::Runtime;

const HAS_GAP: u32 = 1;
const HAS_FRACTION: u32 = 2;
/// Values are copied and tested this many at a time, which the first level of cache holds.
const TILE_CELLS: usize = 1024;
const TASK_CELLS: usize = 1 << 18;
/// Reading whole rows beats reading column by column if one column in this many is wanted.
const COLUMNS_PER_WANTED: usize = 8;

/// What all the values of one column have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ColumnScan {
    /// Whether any value is missing.
    pub has_gaps: bool,
    /// Whether every finite value is a whole number.
    pub is_whole: bool,
}

/// Scans the columns `wanted`, in one pass over the table.
pub fn scan_columns(features: &Features, wanted: &[u32], runtime: &Runtime) -> Vec<ColumnScan> {
    let (n_rows, n_columns) = (features.n_rows(), features.n_columns());
    let task_rows = match features {
        Features::Sparse(_) => n_rows.max(1),
        _ => TASK_CELLS.div_ceil(wanted.len().max(1)).max(TILE_CELLS),
    };
    let tasks = (0..n_rows).step_by(task_rows).map(|start| start..n_rows.min(start + task_rows));
    let by_task = runtime.map(n_rows * wanted.len(), tasks, |rows| -> Vec<u32> {
        let level = runtime.level;
        let of_all_columns = match features {
            _ if runtime.stopped() => return Vec::new(),
            Features::Sparse(sparse) => Some(flags_of_stored(sparse, rows.clone())),
            Features::Matrix(matrix) if wanted.len() * COLUMNS_PER_WANTED >= n_columns => {
                flags_of_rows(matrix, rows.clone(), level)
            }
            _ => None,
        };
        let of_column = |&feature: &u32| match (&of_all_columns, features) {
            (Some(flags), _) => flags[feature as usize],
            (None, Features::Columns(columns)) => {
                flags_of_column(&columns[feature as usize], 0, rows.clone(), level)
            }
            (None, Features::Matrix(matrix)) => {
                flags_of_column(matrix, feature as usize, rows.clone(), level)
            }
            (None, Features::Sparse(_)) => unreachable!("all stored values were scanned"),
        };
        wanted.iter().map(of_column).collect()
    });
    let of_position = |position: usize| {
        let parts = by_task.iter().filter_map(|flags| flags.get(position));
        let flags = parts.fold(0, |all, part| all | part);
        ColumnScan { has_gaps: flags & HAS_GAP != 0, is_whole: flags & HAS_FRACTION == 0 }
    };
    (0..wanted.len()).map(of_position).collect()
}

trait Float: Element {
    fn flags(self) -> u32;
}

macro_rules! impl_float {
    ($($type:ty),*) => {$(
        impl Float for $type {
            #[inline(always)]
            fn flags(self) -> u32 {
                // From this size on every number is whole. Adding and removing it rounds a smaller one.
                const ALL_WHOLE: $type = 1.0 / <$type>::EPSILON;
                let size = self.abs();
                let is_fraction = (size < ALL_WHOLE) & ((size + ALL_WHOLE) - ALL_WHOLE != size);
                (u32::from(self.is_nan()) * HAS_GAP) | (u32::from(is_fraction) * HAS_FRACTION)
            }
        }
    )*};
}

impl_float!(f32, f64);

/// Every column's flags; `None` if the rows do not lie end to end.
fn flags_of_rows(matrix: &Matrix, rows: Range<usize>, level: Level) -> Option<Vec<u32>> {
    match matrix.dtype() {
        Dtype::F32 => flags_of_tiles::<f32>(matrix, rows, level),
        Dtype::F64 => flags_of_tiles::<f64>(matrix, rows, level),
        _ => Some(vec![0; matrix.n_columns()]),
    }
}

fn flags_of_tiles<T: Float>(matrix: &Matrix, rows: Range<usize>, level: Level) -> Option<Vec<u32>> {
    let n_columns = matrix.n_columns();
    let tile_rows = TILE_CELLS.div_ceil(n_columns).min(rows.len());
    let mut tile = vec![T::zeroed(); tile_rows * n_columns];
    let mut by_cell = vec![0; tile.len()];
    for start in rows.clone().step_by(tile_rows) {
        let end = rows.end.min(start + tile_rows);
        let values = &mut tile[..(end - start) * n_columns];
        if !matrix.copy_rows(start..end, values) {
            return None;
        }
        dispatch!(level, _simd => add_flags(values, &mut by_cell));
    }
    let of_column = |column| by_cell[column..].iter().step_by(n_columns).fold(0, |a, b| a | b);
    Some((0..n_columns).map(of_column).collect())
}

#[inline(always)]
fn add_flags<T: Float>(values: &[T], flags: &mut [u32]) {
    for (flags, value) in flags.iter_mut().zip(values) {
        *flags |= value.flags();
    }
}

fn flags_of_column(matrix: &Matrix, column: usize, rows: Range<usize>, level: Level) -> u32 {
    if let Some(flags) = flags_of_rows(&matrix.column(column), rows.clone(), level) {
        return flags[0];
    }
    let mut values = vec![0.0; rows.len()];
    matrix.read(column, rows, &mut values);
    values.iter().fold(0, |flags, value| flags | value.flags())
}

fn flags_of_stored(sparse: &Csr, rows: Range<usize>) -> Vec<u32> {
    let mut flags = vec![0; sparse.n_columns()];
    for (columns, values) in rows.map(|row| sparse.row(row)) {
        for (&column, value) in columns.iter().zip(values) {
            flags[column as usize] |= value.flags();
        }
    }
    flags
}
