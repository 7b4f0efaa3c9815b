//! Turning columns into byte codes, in one pass over the table.

use fearless_simd::dispatch;

use super::edges::even_sample;
use super::{Bins, Source};
use crate::runtime::Runtime;

/// Rows read at a time: few enough that a row-major table's cache lines serve every column.
const TILE_ROWS: usize = 256;
/// A small table is cut into this many tasks, and a large one into tasks of so many cells.
const MIN_TASKS: usize = 8;
const TASK_CELLS: usize = 1 << 18;

/// The positions of the rows that bins are chosen from.
pub fn binning_sample(rows: usize) -> impl Iterator<Item = usize> {
    even_sample(rows, (rows / 16).clamp(512, 4096))
}

/// Bins for a feature, from the rows `sample`; `None` if it has more levels than a byte holds.
pub fn choose_bins(source: &Source, feature: u32, sample: &[u32], limit: usize) -> Option<Bins> {
    match source.n_codes(feature) {
        Some(n_codes @ 1..=255) => Some(Bins::identity(n_codes as u8)),
        _ if source.is_categorical(feature) => None,
        _ => {
            let values = source.gather(feature, sample);
            Some(
                Bins::of_whole_numbers(&values, limit)
                    .unwrap_or_else(|| Bins::from_sample(&values, limit)),
            )
        }
    }
}

/// Writes the codes of the rows `ids` to each feature's slice, and tells its bins which are mixed.
pub fn encode_columns<'a>(
    source: &Source,
    ids: &[u32],
    bins: &mut [(u32, Bins)],
    columns: impl Iterator<Item = &'a mut [u8]>,
    runtime: &Runtime,
) {
    let cells = ids.len() * bins.len();
    let task_rows =
        (TASK_CELLS.min(cells / MIN_TASKS) / bins.len().max(1)).max(1).next_multiple_of(TILE_ROWS);
    let mut tasks: Vec<_> = ids.chunks(task_rows).map(|ids| (ids, Vec::new())).collect();
    for codes in columns {
        for ((_, task_columns), codes) in tasks.iter_mut().zip(codes.chunks_mut(task_rows)) {
            task_columns.push(codes);
        }
    }
    let mixed_by_task = runtime.map(cells, tasks, |(ids, mut codes)| {
        let mut mixed: Vec<_> = bins.iter().map(|(_, bins)| *bins.mixed()).collect();
        let (mut values, mut keys) = ([0.0; TILE_ROWS], [0.0; TILE_ROWS]);
        let tiles = (0..).step_by(TILE_ROWS).zip(ids.chunks(TILE_ROWS));
        for (start, ids) in tiles.take_while(|_| !runtime.stopped()) {
            for (column, (feature, bins)) in bins.iter().enumerate() {
                let values = &mut values[..ids.len()];
                let (codes, mixed) = (&mut codes[column][start..][..ids.len()], &mut mixed[column]);
                source.gather_into(*feature, ids, values);
                dispatch!(runtime.level, simd => bins.encode(simd, values, &mut keys, codes, mixed));
            }
        }
        mixed
    });
    for mixed in mixed_by_task {
        bins.iter_mut().zip(&mixed).for_each(|((_, bins), mixed)| bins.note_mixed(mixed));
    }
}
