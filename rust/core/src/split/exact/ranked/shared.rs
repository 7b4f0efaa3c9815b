//! The ranks of a whole table, which the trees of a forest share.

use super::ranking::MAX_RANKS;
use super::table::RankTable;
use crate::binning::{Codes, Source};
use crate::runtime::Runtime;

const MAX_TASKS: usize = 16;

/// `codes` are those of every row. Returns `None` if a column has too many distinct values.
pub fn rank_whole_table(source: &Source, codes: &Codes, runtime: &Runtime) -> Option<RankTable> {
    let ids: Vec<u32> = (0..codes.n_rows() as u32).collect();
    let features: Vec<u32> = (0..source.features.n_columns() as u32).collect();
    let tasks = features.chunks(features.len().div_ceil(MAX_TASKS));
    let parts = runtime.map(source.features.n_cells(), tasks, |features| {
        let columns = features.iter().map(|&feature| (feature, codes.of(feature)));
        let part = RankTable::of_columns(source, columns, &ids, None, runtime);
        (part.max_ranks() <= MAX_RANKS).then_some(part)
    });
    let mut table = RankTable::new(source, ids.len(), features.len());
    for part in parts {
        table.append(&part?);
    }
    Some(table)
}
