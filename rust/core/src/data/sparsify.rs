//! Copying a dense table that is nearly all zeros into compressed sparse rows.

use super::{Csr, Features};
use crate::Result;
use crate::runtime::Runtime;

/// A thread reads about this many cells at a time.
const TILE_CELLS: usize = 1 << 15;
/// What a value takes while it is copied, at most.
const BYTES_PER_VALUE: usize = 32;
/// The copy is given up if a tile is this many times as dense as was expected.
const MAX_DENSITY_EXCESS: usize = 4;

pub struct SparseCopy {
    values: Vec<f64>,
    columns: Vec<i32>,
    row_starts: Vec<i64>,
    n_columns: usize,
}

struct NonzeroCell {
    row: u32,
    column: u32,
    value: f64,
}

impl SparseCopy {
    /// Copies a table in which about one cell in `cells_per_value` is expected not to be zero; `None` if
    /// it turns out to be much denser.
    pub fn new(
        features: &Features,
        cells_per_value: usize,
        runtime: &Runtime,
    ) -> Result<Option<Self>> {
        let (n_rows, n_columns) = (features.n_rows(), features.n_columns());
        let bytes = BYTES_PER_VALUE * (features.n_cells() / cells_per_value);
        runtime.check_memory(bytes, bytes / 2)?;
        let (all_columns, ids) =
            (Vec::from_iter(0..n_columns as u32), Vec::from_iter(0..n_rows as u32));
        let tiles =
            runtime.map(features.n_cells(), ids.chunks(TILE_CELLS.div_ceil(n_columns)), |ids| {
                if runtime.stopped() {
                    return None;
                }
                let mut cells = nonzero_cells(features, &all_columns, ids);
                cells.sort_by_key(|cell| cell.row);
                let is_sparse =
                    cells.len() / MAX_DENSITY_EXCESS * cells_per_value <= ids.len() * n_columns;
                is_sparse.then_some(cells)
            });
        runtime.check()?;
        let Some(tiles) = tiles.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };
        let mut row_starts = vec![0; n_rows + 1];
        for cell in tiles.iter().flatten() {
            row_starts[cell.row as usize + 1] += 1;
        }
        for row in 0..n_rows {
            row_starts[row + 1] += row_starts[row];
        }
        let (columns, values) =
            tiles.into_iter().flatten().map(|cell| (cell.column as i32, cell.value)).unzip();
        Ok(Some(Self { values, columns, row_starts, n_columns }))
    }

    pub fn features(&self) -> Result<Features<'_>> {
        Csr::new(&self.values, &self.columns, &self.row_starts, self.n_columns)
            .map(Features::Sparse)
    }
}

/// The number of cells that are not zero, in some columns of the rows `ids`.
pub fn count_nonzero(features: &Features, columns: &[u32], ids: &[u32]) -> usize {
    nonzero_cells(features, columns, ids).len()
}

/// Column by column.
fn nonzero_cells(features: &Features, columns: &[u32], ids: &[u32]) -> Vec<NonzeroCell> {
    let mut values = vec![0.0; columns.len() * ids.len()];
    features.read_all(columns, ids, &mut values);
    let mut cells = Vec::new();
    for (&column, values) in columns.iter().zip(values.chunks_exact(ids.len())) {
        let column_cells =
            ids.iter().zip(values).map(|(&row, &value)| NonzeroCell { row, column, value });
        cells.extend(column_cells.filter(|cell| cell.value != 0.0));
    }
    cells
}
