//! Borrowed views of the caller's table.

mod column_scan;
mod dense;
mod factorize;
pub mod raw_bytes;
mod sparse;
pub mod sparsify;
mod strings;
pub mod training_set;
pub mod weights;

pub use column_scan::{ColumnScan, scan_columns};
pub(crate) use dense::Element;
pub use dense::{Dtype, Matrix};
pub use factorize::factorize;
pub use sparse::Csr;
pub use strings::{LevelCodes, StringEncoder, Text};

use crate::Result;
use crate::error::ensure;
use crate::kernel::LANES;

/// The feature values. NaN is missing; a categorical column holds level codes.
#[derive(Clone)]
pub enum Features<'a> {
    /// Values of one type.
    Matrix(Matrix<'a>),
    /// Equally long matrices of one column each.
    Columns(Vec<Matrix<'a>>),
    /// Mostly zeros.
    Sparse(Csr<'a>),
}

impl<'a> Features<'a> {
    /// Puts columns side by side.
    pub fn from_columns(columns: Vec<Matrix<'a>>) -> Result<Self> {
        ensure!(!columns.is_empty(), "X has no columns");
        let rows = columns[0].n_rows();
        ensure!(
            columns.iter().all(|column| column.n_rows() == rows && column.n_columns() == 1),
            "the columns of X differ in shape"
        );
        Ok(Self::Columns(columns))
    }

    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        match self {
            Self::Matrix(matrix) => matrix.n_rows(),
            Self::Columns(columns) => columns[0].n_rows(),
            Self::Sparse(sparse) => sparse.n_rows(),
        }
    }

    /// The number of columns.
    pub fn n_columns(&self) -> usize {
        match self {
            Self::Matrix(matrix) => matrix.n_columns(),
            Self::Columns(columns) => columns.len(),
            Self::Sparse(sparse) => sparse.n_columns(),
        }
    }

    /// The number of stored values, as a measure of work.
    pub fn n_cells(&self) -> usize {
        match self {
            Self::Sparse(sparse) => sparse.n_stored() + sparse.n_rows(),
            _ => self.n_rows().saturating_mul(self.n_columns()),
        }
    }

    /// Reads one feature of the given rows into `out`.
    #[inline]
    pub(crate) fn read<'o>(
        &self,
        feature: usize,
        rows: impl Iterator<Item = usize>,
        out: impl IntoIterator<Item = &'o mut f64>,
    ) {
        match self {
            Self::Matrix(matrix) => matrix.read(feature, rows, out),
            Self::Columns(columns) => columns[feature].read(0, rows, out),
            Self::Sparse(sparse) => {
                for (row, out) in rows.zip(out) {
                    *out = sparse.get(row, feature);
                }
            }
        }
    }

    /// Returns one feature of the given rows.
    pub(crate) fn gather(&self, feature: u32, ids: &[u32]) -> Vec<f64> {
        let mut values = vec![0.0; ids.len()];
        self.read(feature as usize, ids.iter().map(|&id| id as usize), &mut values);
        values
    }

    /// Reads several features of the given rows into `values`, their columns end to end.
    #[inline]
    pub(crate) fn read_all(&self, features: &[u32], ids: &[u32], values: &mut [f64]) {
        // A few rows at a time, so that a row's cache lines serve all of its features.
        const TILE_ROWS: usize = 128;
        for (start, tile) in (0..).step_by(TILE_ROWS).zip(ids.chunks(TILE_ROWS)) {
            for (column, &feature) in features.iter().enumerate() {
                let out = &mut values[column * ids.len() + start..][..tile.len()];
                self.read(feature as usize, tile.iter().map(|&id| id as usize), out);
            }
        }
    }

    /// Prefetches rows that are about to be read many times.
    pub(crate) fn prefetch_rows(&self, ids: &[u32]) {
        if let Self::Matrix(matrix) = self {
            matrix.prefetch_rows(ids);
        }
    }

    /// Reads up to [`LANES`] features of the given rows, row by row. Spare lanes may be written too.
    #[inline]
    pub(crate) fn read_tile(&self, features: &[u32], ids: &[u32], tile: &mut [[f64; LANES]]) {
        if let Self::Matrix(matrix) = self {
            return matrix.read_tile(features, ids, tile);
        }
        for (lane, &feature) in (0..LANES).zip(features) {
            let rows = ids.iter().map(|&id| id as usize);
            self.read(feature as usize, rows, tile.iter_mut().map(|row| &mut row[lane]));
        }
    }

    /// Calls `read` with all of a row's values. `buffer` starts empty and is kept from row to row.
    #[inline]
    pub(crate) fn with_row<R>(
        &self,
        row: usize,
        buffer: &mut Vec<f64>,
        read: impl FnOnce(&[f64]) -> R,
    ) -> R {
        buffer.resize(self.n_columns(), 0.0);
        let Self::Sparse(sparse) = self else {
            for (feature, value) in (0..).zip(&mut *buffer) {
                *value = self.get(feature, row);
            }
            return read(buffer);
        };
        let (columns, values) = sparse.row(row);
        for (&column, &value) in columns.iter().zip(values) {
            buffer[column as usize] = value;
        }
        let result = read(buffer);
        // The next row must find zeros, and only these cells have changed.
        for &column in columns {
            buffer[column as usize] = 0.0;
        }
        result
    }

    /// Returns one value.
    pub(crate) fn get(&self, feature: u32, row: usize) -> f64 {
        let mut value = [0.0];
        self.read(feature as usize, std::iter::once(row), &mut value);
        value[0]
    }
}
