//! A matrix in compressed sparse row form.

use crate::Result;
use crate::error::ensure;

/// A borrowed CSR matrix whose rows list their columns in increasing order.
#[derive(Clone, Copy)]
pub struct Csr<'a> {
    values: &'a [f64],
    columns: &'a [i32],
    offsets: &'a [i64],
    n_columns: usize,
}

/// The values that some rows store in one column.
#[derive(Clone, Default)]
pub(crate) struct StoredColumn {
    /// Each value's row, as an index among those rows.
    pub rows: Vec<u32>,
    pub values: Vec<f64>,
}

impl<'a> Csr<'a> {
    /// Checks the arrays and views them as a matrix.
    pub fn new(
        values: &'a [f64],
        columns: &'a [i32],
        offsets: &'a [i64],
        n_columns: usize,
    ) -> Result<Self> {
        let stored = values.len().min(columns.len()) as i64;
        ensure!(
            offsets.first() == Some(&0) && offsets.is_sorted() && offsets.last() <= Some(&stored),
            "the sparse matrix X has inconsistent row offsets"
        );
        let matrix = Self { values, columns, offsets, n_columns };
        ensure!(
            columns[..matrix.n_stored()].iter().all(|&column| (column as usize) < n_columns),
            "the sparse matrix X has a column index out of range"
        );
        Ok(matrix)
    }

    pub(crate) fn n_rows(&self) -> usize {
        self.offsets.len() - 1
    }

    pub(crate) fn n_columns(&self) -> usize {
        self.n_columns
    }

    pub(crate) fn n_stored(&self) -> usize {
        self.offsets[self.n_rows()] as usize
    }

    /// A row's stored columns and their values.
    pub(crate) fn row(&self, row: usize) -> (&'a [i32], &'a [f64]) {
        let range = self.offsets[row] as usize..self.offsets[row + 1] as usize;
        (&self.columns[range.clone()], &self.values[range])
    }

    /// Transposes the rows `ids` to compressed sparse column form.
    pub(crate) fn by_column(&self, ids: &[u32]) -> Vec<StoredColumn> {
        let mut columns = vec![StoredColumn::default(); self.n_columns];
        for (position, &id) in (0..).zip(ids) {
            let (stored, values) = self.row(id as usize);
            for (&column, &value) in stored.iter().zip(values) {
                columns[column as usize].rows.push(position);
                columns[column as usize].values.push(value);
            }
        }
        columns
    }

    pub(crate) fn get(&self, row: usize, column: usize) -> f64 {
        let (columns, values) = self.row(row);
        columns.binary_search(&(column as i32)).map_or(0.0, |index| values[index])
    }
}
