//! Some rows, with each value replaced by its rank among the distinct values of its column.

use super::ranking::ColumnRanks;
use crate::binning::Source;

/// The rank of the missing values in a column that has none.
const NO_RANK: u16 = u16::MAX;

/// One feature of a [`RankTable`].
#[derive(Clone, Copy, Default)]
pub struct RankedColumn {
    /// Its place in a row.
    pub offset: u32,
    /// The number of distinct values in the columns before it.
    pub first_value: u32,
    /// The number of distinct values. Missing counts as one, and is the last.
    pub n_ranks: u16,
    pub missing_rank: u16,
    pub is_categorical: bool,
}

impl RankedColumn {
    #[inline(always)]
    pub fn has_missing(self) -> bool {
        self.missing_rank != NO_RANK
    }
}

/// Ranks, and the values that they stand for. Columns that have one value are left out.
pub struct RankTable {
    /// Row by row, so that a small node's rows take few cache lines.
    ranks: Vec<u16>,
    /// The features that it has, in increasing order.
    features: Vec<u32>,
    /// By feature of the whole table.
    columns: Vec<RankedColumn>,
    /// Each column's distinct values in increasing order. A categorical feature's are level codes.
    values: Vec<f64>,
}

impl RankTable {
    pub fn new(source: &Source, n_rows: usize, mut ranked: Vec<ColumnRanks>) -> Self {
        ranked.retain(|column| column.values.len() > 1);
        ranked.sort_unstable_by_key(|column| column.feature);
        let row_length = ranked.len();
        let mut ranks = vec![0; n_rows * row_length];
        let mut columns = vec![RankedColumn::default(); source.features.n_columns()];
        let mut values = Vec::with_capacity(ranked.iter().map(|column| column.values.len()).sum());
        for (offset, column) in ranked.iter().enumerate() {
            let n_ranks = column.values.len() as u16;
            let has_missing = column.values.last().is_some_and(|value| value.is_nan());
            columns[column.feature as usize] = RankedColumn {
                offset: offset as u32,
                first_value: values.len() as u32,
                n_ranks,
                missing_rank: if has_missing { n_ranks - 1 } else { NO_RANK },
                is_categorical: source.is_categorical(column.feature),
            };
            values.extend_from_slice(&column.values);
        }
        // A block of rows at a time, which stays in cache while each column is written to it.
        const BLOCK_ROWS: usize = 256;
        for (first_row, block) in
            (0..).step_by(BLOCK_ROWS).zip(ranks.chunks_mut(BLOCK_ROWS * row_length.max(1)))
        {
            for (offset, column) in ranked.iter().enumerate() {
                for (row, &rank) in
                    block.chunks_exact_mut(row_length).zip(&column.ranks[first_row..])
                {
                    row[offset] = rank;
                }
            }
        }
        Self {
            ranks,
            features: ranked.iter().map(|column| column.feature).collect(),
            columns,
            values,
        }
    }

    /// All ranks, row by row, and the length of a row.
    #[inline(always)]
    pub fn ranks(&self) -> (&[u16], usize) {
        (&self.ranks, self.features.len())
    }

    pub fn features(&self) -> &[u32] {
        &self.features
    }

    #[inline(always)]
    pub fn column(&self, feature: u32) -> RankedColumn {
        self.columns[feature as usize]
    }

    /// NaN for the missing rank.
    #[inline(always)]
    pub fn value(&self, column: RankedColumn, rank: u16) -> f64 {
        self.values[column.first_value as usize + usize::from(rank)]
    }

    /// The number of distinct values in all columns.
    pub fn n_values(&self) -> usize {
        self.values.len()
    }

    /// The most distinct values in any column.
    pub fn max_ranks(&self) -> usize {
        self.features.iter().map(|&feature| self.column(feature).n_ranks).max().unwrap_or(0).into()
    }
}
