//! Some rows, with each value replaced by its rank among the distinct values of its column.

use crate::binning::Source;

/// The rank of the missing values in a column that has none.
const NO_RANK: u16 = u16::MAX;

/// What a column lists for each of its ranks.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Listed {
    #[default]
    Numbers,
    LevelCodes,
    /// The id of a row that has the number. Few numbers ever bound a threshold, so only those are read.
    RowIds,
}

/// One feature of a [`RankTable`].
#[derive(Clone, Copy, Default)]
pub struct RankedColumn {
    /// Its place among the table's columns.
    pub index: u32,
    /// The number of ranks in the columns before it.
    pub first_value: u32,
    /// Missing counts as one, and is the last. Some may have no rows.
    pub n_ranks: u16,
    pub missing_rank: u16,
    listed: Listed,
}

impl RankedColumn {
    #[inline(always)]
    pub fn has_missing(self) -> bool {
        self.missing_rank != NO_RANK
    }

    #[inline(always)]
    pub fn is_categorical(self) -> bool {
        self.listed == Listed::LevelCodes
    }
}

/// Ranks, and the values that they stand for. Columns that have one value are left out.
pub struct RankTable {
    n_rows: usize,
    /// Column by column.
    ranks: Vec<u16>,
    /// The features that it has, in increasing order.
    features: Vec<u32>,
    /// By feature of the whole table.
    columns: Vec<RankedColumn>,
    /// By column and then by rank, what is [`Listed`]. NaN for the missing rank.
    values: Vec<f64>,
}

impl RankTable {
    /// A table without columns, with room for `n_columns` of the source's.
    pub fn new(source: &Source, n_rows: usize, n_columns: usize) -> Self {
        Self {
            n_rows,
            ranks: Vec::with_capacity(n_rows * n_columns),
            features: Vec::with_capacity(n_columns),
            columns: vec![RankedColumn::default(); source.features.n_columns()],
            values: Vec::with_capacity(n_columns * n_rows.min(64)),
        }
    }

    /// Adds a column that has several values. `write` appends a rank for each row, and a value for each rank.
    #[inline(always)]
    pub(super) fn push(
        &mut self,
        feature: u32,
        listed: Listed,
        write: impl FnOnce(&mut Vec<u16>, &mut Vec<f64>),
    ) {
        let first_value = self.values.len();
        write(&mut self.ranks, &mut self.values);
        let n_ranks = (self.values.len() - first_value).min(NO_RANK.into()) as u16;
        let has_missing = self.values.last().is_some_and(|value| value.is_nan());
        self.columns[feature as usize] = RankedColumn {
            index: self.features.len() as u32,
            first_value: first_value as u32,
            n_ranks,
            missing_rank: if has_missing { n_ranks - 1 } else { NO_RANK },
            listed,
        };
        self.features.insert(self.features.partition_point(|&other| other < feature), feature);
    }

    /// Adds the columns of another table of the same rows.
    pub(super) fn append(&mut self, other: &Self) {
        for &feature in &other.features {
            let column = other.column(feature);
            self.push(feature, column.listed, |ranks, values| {
                ranks.extend(other.ranks(column.index));
                values
                    .extend(&other.values[column.first_value as usize..][..column.n_ranks.into()]);
            });
        }
    }

    #[inline(always)]
    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    /// By row, the ranks of the column at `index`.
    #[inline(always)]
    pub fn ranks(&self, index: u32) -> &[u16] {
        &self.ranks[index as usize * self.n_rows..][..self.n_rows]
    }

    pub fn features(&self) -> &[u32] {
        &self.features
    }

    #[inline(always)]
    pub fn column(&self, feature: u32) -> RankedColumn {
        self.columns[feature as usize]
    }

    /// A categorical column's level code; NaN for the missing rank.
    #[inline(always)]
    pub fn level(&self, column: RankedColumn, rank: u16) -> f64 {
        self.values[column.first_value as usize + usize::from(rank)]
    }

    /// A numeric feature's value; NaN for the missing rank.
    #[inline(always)]
    pub fn number(&self, source: &Source, feature: u32, rank: u16) -> f64 {
        let column = self.column(feature);
        let listed = self.values[column.first_value as usize + usize::from(rank)];
        if column.listed == Listed::RowIds && rank != column.missing_rank {
            source.quantised(feature, source.features.get(feature, listed as u32 as usize))
        } else {
            listed
        }
    }

    /// The number of ranks in all columns.
    pub fn n_values(&self) -> usize {
        self.values.len()
    }

    /// The most ranks in any column.
    pub fn max_ranks(&self) -> usize {
        self.features.iter().map(|&feature| self.column(feature).n_ranks).max().unwrap_or(0).into()
    }
}
