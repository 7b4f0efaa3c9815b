//! Turning columns into byte codes, in one pass over the table.

use fearless_simd::dispatch;

use super::edges::sample_of;
use super::{Bins, Source};
use crate::runtime::Runtime;

/// Rows read at a time: few enough that a row-major table's cache lines serve every column.
const TILE_ROWS: usize = 256;
const TASK_CELLS: usize = 1 << 18;

/// Chooses bins for each feature from the rows `ids`, and writes those rows' codes to its slice.
pub fn encode_columns(
    source: &Source,
    ids: &[u32],
    columns: &mut [(u32, &mut [u8])],
    runtime: &Runtime,
) -> Vec<Bins> {
    let cells = ids.len() * columns.len();
    let sample = sample_of(ids, (ids.len() / 16).clamp(512, 4096));
    let features: Vec<u32> = columns.iter().map(|column| column.0).collect();
    let mut bins = runtime.map(cells, &features, |&feature| match source.n_codes(feature) {
        Some(n_codes @ 1..=255) => Bins::identity(n_codes as u8),
        _ => Bins::from_sample(&source.gather(feature, &sample), runtime.tuning.bins),
    });

    let task_rows = (TASK_CELLS / columns.len().max(1)).max(1).next_multiple_of(TILE_ROWS);
    let mut tasks: Vec<_> = ids.chunks(task_rows).map(|ids| (ids, Vec::new())).collect();
    for (_, codes) in columns {
        tasks
            .iter_mut()
            .zip(codes.chunks_mut(task_rows))
            .for_each(|(task, codes)| task.1.push(codes));
    }
    let found = runtime.map(cells, tasks, |(ids, mut codes)| {
        let mut mixed: Vec<_> = bins.iter().map(|bins| *bins.mixed()).collect();
        let (mut values, mut keys) = ([0.0; TILE_ROWS], [0.0; TILE_ROWS]);
        let tiles = (0..).step_by(TILE_ROWS).zip(ids.chunks(TILE_ROWS));
        for (start, ids) in tiles.take_while(|_| !runtime.stopped()) {
            for (column, &feature) in features.iter().enumerate() {
                let values = &mut values[..ids.len()];
                let (codes, mixed) = (&mut codes[column][start..][..ids.len()], &mut mixed[column]);
                source.gather_into(feature, ids, values);
                let bins = &bins[column];
                dispatch!(runtime.level, simd => bins.encode(simd, values, &mut keys, codes, mixed));
            }
        }
        mixed
    });
    for mixed in found {
        bins.iter_mut().zip(&mixed).for_each(|(bins, mixed)| bins.note_mixed(mixed));
    }
    bins
}
