//! The ranks of a whole table, which the trees of a forest share.

use super::ranking::{ColumnRanks, MAX_RANKS};
use super::table::RankTable;
use crate::binning::{Codes, Source};
use crate::runtime::Runtime;

/// `codes` are those of every row. Returns `None` if a column has too many distinct values.
pub fn rank_whole_table(source: &Source, codes: &Codes, runtime: &Runtime) -> Option<RankTable> {
    let ids: Vec<u32> = (0..codes.n_rows() as u32).collect();
    let features = 0..source.features.n_columns() as u32;
    let ranked = runtime.map(source.features.n_cells(), features, |feature| {
        ColumnRanks::of_few_values(source, feature, codes.of(feature), &ids)
            .or_else(|| ColumnRanks::by_sorting(source, &[feature], &ids, runtime).pop())
            .filter(|column| column.values.len() <= MAX_RANKS)
    });
    Some(RankTable::new(source, ids.len(), ranked.into_iter().collect::<Option<_>>()?))
}
