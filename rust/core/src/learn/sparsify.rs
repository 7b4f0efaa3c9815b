//! A dense table that is nearly all zeros, as one-hot columns are, grows its trees faster as a sparse one.

use super::{TrainingSet, TreeParams};
use crate::Result;
use crate::binning::even_sample;
use crate::data::{Csr, Features};
use crate::runtime::Runtime;

/// At most one cell in this many is not zero.
const CELLS_PER_VALUE: usize = 25;
const MIN_COLUMNS: usize = 32;
const MIN_ROWS: usize = 512;
/// A smaller tree does not pay for the copy.
const MIN_DEPTH: usize = 16;
const SAMPLE_ROWS: usize = 32;
const TILE_CELLS: usize = 1 << 15;

/// Runs a job on the table, or on a sparse copy if that is better. The trees are the same, except
/// among cuts that gain no more than a few ties' worth.
pub fn with_best_layout<R>(
    data: &TrainingSet,
    params: &TreeParams,
    runtime: &Runtime,
    job: impl FnOnce(&TrainingSet) -> Result<R>,
) -> Result<R> {
    let (features, rows, width) =
        (data.features, data.features.n_rows(), data.features.n_columns());
    data.check_shapes()?;
    let is_shallow = params.max_depth.is_some_and(|depth| depth < MIN_DEPTH)
        || params.max_leaf_nodes.is_some_and(|leaves| leaves < MIN_DEPTH * MIN_DEPTH);
    if matches!(features, Features::Sparse(_))
        // A sparse table's bins have other edges.
        || params.max_bins.is_some()
        || is_shallow
        || width < MIN_COLUMNS
        || rows < MIN_ROWS
    {
        return job(data);
    }
    let is_sparse = |ids: &[u32], cells: usize| cells * CELLS_PER_VALUE <= ids.len() * width;
    // Enough columns to tell, however wide the table is.
    let probed: Vec<u32> = even_sample(width, 1024).map(|column| column as u32).collect();
    let sample: Vec<u32> = even_sample(rows, SAMPLE_ROWS).map(|row| row as u32).collect();
    if !is_sparse(&sample, nonzero(features, &probed, &sample).len() * width / probed.len()) {
        return job(data);
    }

    let expected = 32 * (features.n_cells() / CELLS_PER_VALUE);
    runtime.check_memory(expected, expected / 2)?;
    let (all, ids) = (Vec::from_iter(0..width as u32), Vec::from_iter(0..rows as u32));
    let tiles = runtime.map(features.n_cells(), ids.chunks(TILE_CELLS.div_ceil(width)), |ids| {
        let mut cells = if runtime.stopped() { Vec::new() } else { nonzero(features, &all, ids) };
        cells.sort_by_key(|cell| cell.0);
        // The sample may have misled.
        is_sparse(ids, cells.len() / 4).then_some(cells)
    });
    runtime.check()?;
    let Some(tiles) = tiles.into_iter().collect::<Option<Vec<_>>>() else { return job(data) };
    let mut offsets = vec![0; rows + 1];
    tiles.iter().flatten().for_each(|cell| offsets[cell.0 as usize + 1] += 1);
    (0..rows).for_each(|row| offsets[row + 1] += offsets[row]);
    let (columns, values): (Vec<i32>, Vec<f64>) =
        tiles.into_iter().flatten().map(|cell| (cell.1 as i32, cell.2)).unzip();
    job(&TrainingSet {
        features: &Features::Sparse(Csr::new(&values, &columns, &offsets, width)?),
        ..*data
    })
}

/// The row, column and value of each cell that is not zero, column by column.
fn nonzero(features: &Features, columns: &[u32], ids: &[u32]) -> Vec<(u32, u32, f64)> {
    let (mut values, mut cells) = (vec![0.0; columns.len() * ids.len()], Vec::new());
    features.read_all(columns, ids, &mut values);
    for (&column, values) in columns.iter().zip(values.chunks_exact(ids.len())) {
        cells.extend(
            ids.iter()
                .zip(values)
                .filter(|cell| *cell.1 != 0.0)
                .map(|(&id, &value)| (id, column, value)),
        );
    }
    cells
}
