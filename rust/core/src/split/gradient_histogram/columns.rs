//! Each feature's codes by row, from which the table is laid out and by which rows are routed.

use std::sync::Arc;

use super::sparse_bins::{RowCode, SparseCodes};
use crate::binning::{Codes, Source};
use crate::data::{Csr, Features};
use crate::runtime::Runtime;
use crate::split::LevelLimits;

/// One feature's codes. The last code is always that of missing values.
pub enum BinnedColumn {
    /// A byte for each row, in one column of `codes`.
    Bytes {
        codes: Arc<Codes>,
        feature: u32,
    },
    Pooled(PooledCodes),
    /// A column of a sparse table, whose default code is that of zero.
    Sparse(SparseCodes),
}

/// A categorical feature with more levels than a byte holds. Levels that are rare in the whole table are
/// pooled in every node, so they share one code, which follows those of the common levels.
pub struct PooledCodes {
    /// By code.
    common_levels: Vec<u32>,
    /// By row.
    pub(super) codes: Vec<u32>,
    /// By code, the rows that it needs in a node to stay out of the pool.
    pub(super) min_rows: Vec<u32>,
}

impl BinnedColumn {
    /// Whether every feature either has at most 255 bins or levels, or is categorical in a dense table.
    pub fn can_encode(source: &Source) -> bool {
        let is_dense = !matches!(source.features, Features::Sparse(_));
        (0..source.features.n_columns() as u32).all(|feature| {
            let fits_in_byte = source.n_bins(feature).is_some_and(|n_bins| n_bins <= 255);
            fits_in_byte || (is_dense && source.is_categorical(feature))
        })
    }

    /// Every feature's codes for the rows `ids`, given [`Self::can_encode`]. `levels` is by feature.
    pub fn encode_all(
        source: &Source,
        ids: &[u32],
        levels: &[LevelLimits],
        runtime: &Runtime,
    ) -> Vec<Self> {
        if let Features::Sparse(sparse) = source.features {
            return encode_sparse(source, sparse, ids, runtime);
        }
        let codes = Arc::new(Codes::new(source, ids, runtime));
        let features = 0..source.features.n_columns() as u32;
        runtime.map(ids.len(), features, |feature| match codes.of(feature) {
            Some(_) => Self::Bytes { codes: codes.clone(), feature },
            None => Self::Pooled(PooledCodes::new(source, feature, ids, levels[feature as usize])),
        })
    }

    /// The length of the feature's histogram.
    pub(super) fn n_codes(&self) -> usize {
        match self {
            Self::Bytes { codes, feature } => {
                codes.of(*feature).map_or(0, |(bins, _)| usize::from(bins.n_bins())) + 1
            }
            Self::Pooled(pooled) => pooled.n_codes(),
            Self::Sparse(sparse) => sparse.n_codes,
        }
    }

    /// Each row's code if that is a byte, and otherwise nothing.
    pub(super) fn bytes(&self) -> &[u8] {
        let Self::Bytes { codes, feature } = self else { return &[] };
        codes.of(*feature).map_or(&[], |(_, bytes)| bytes)
    }

    pub(super) fn pooled(&self) -> Option<&PooledCodes> {
        if let Self::Pooled(pooled) = self { Some(pooled) } else { None }
    }

    /// Thresholds are stated in codes minus this, so that a sparse table's zeros stay zero.
    pub(super) fn zero_bin(&self) -> f64 {
        match self {
            Self::Sparse(sparse) => sparse.default_code as f64,
            _ => 0.0,
        }
    }

    /// The column without its default code. That is `commonest_byte` for a column of bytes, and that of
    /// zero for a sparse one.
    pub(super) fn to_sparse(&self, feature: u32, commonest_byte: u8) -> SparseCodes {
        let (default_code, stored) = match self {
            Self::Bytes { .. } => {
                let default_code = u32::from(commonest_byte);
                let all =
                    (0..).zip(self.bytes()).map(|(row, &code)| RowCode { row, code: code.into() });
                (commonest_byte.into(), all.filter(|stored| stored.code != default_code).collect())
            }
            Self::Pooled(_) => unreachable!("a pooled column has histograms of its own"),
            Self::Sparse(sparse) => (sparse.default_code, sparse.stored.clone()),
        };
        SparseCodes { feature, n_codes: self.n_codes(), default_code, stored }
    }
}

impl PooledCodes {
    fn new(source: &Source, feature: u32, ids: &[u32], limits: LevelLimits) -> Self {
        let values = source.gather(feature, ids);
        let n_levels = source.n_levels[feature as usize];
        // Any value that is not a level's code counts as missing, which comes after the levels.
        let missing = n_levels as usize;
        let level_of =
            |value: f64| if value >= 0.0 { n_levels.min(value as u32) as usize } else { missing };

        let mut counts = vec![0; missing + 1];
        for &value in &values {
            counts[level_of(value)] += 1;
        }
        // A stride picks levels by their codes, so all must keep theirs.
        let min_rows = if limits.pool_stride > 1 { 0 } else { limits.min_rows.max(1) };
        let common_levels: Vec<u32> =
            (0..n_levels).filter(|&level| counts[level as usize] >= min_rows).collect();

        let pooled_code = common_levels.len() as u32;
        let mut code_of_level = vec![pooled_code; missing + 1];
        code_of_level[missing] = pooled_code + 1;
        for (code, &level) in (0..).zip(&common_levels) {
            code_of_level[level as usize] = code;
        }
        let codes = values.iter().map(|&value| code_of_level[level_of(value)]).collect();
        let is_poolable = |code: u32| code.is_multiple_of(limits.pool_stride);
        let of_common = |code| if is_poolable(code) { limits.min_rows.max(1) } else { 1 };
        let min_rows = (0..pooled_code).map(of_common).chain([u32::MAX, 1]).collect();
        Self { common_levels, codes, min_rows }
    }

    pub(super) fn n_codes(&self) -> usize {
        self.min_rows.len()
    }

    pub(super) fn pooled_code(&self) -> u32 {
        self.common_levels.len() as u32
    }

    /// The levels that a set's codes stand for. No set lists the pooled code.
    pub(super) fn levels(&self, codes: &[u32]) -> Vec<u32> {
        codes.iter().map(|&code| self.common_levels[code as usize]).collect()
    }
}

fn encode_sparse(
    source: &Source,
    sparse: &Csr,
    ids: &[u32],
    runtime: &Runtime,
) -> Vec<BinnedColumn> {
    let columns = (0..).zip(sparse.by_column(ids));
    runtime.map(sparse.n_stored(), columns, |(feature, column)| {
        let mut values = column.values;
        // Each value becomes the number of its bin, counted from the bin of zero.
        source.quantise_in_place(feature, &mut values);
        let default_code = source.zero_bin(feature);
        let missing_code = source.n_bins(feature).unwrap_or(0);
        let code_of = |value: f64| {
            if value.is_nan() {
                missing_code
            } else {
                ((value + default_code as f64) as usize).min(missing_code)
            }
        };
        let non_zero = column.rows.into_iter().zip(values).filter(|&(_, value)| value != 0.0);
        let stored =
            non_zero.map(|(row, value)| RowCode { row, code: code_of(value) as u32 }).collect();
        BinnedColumn::Sparse(SparseCodes {
            feature,
            n_codes: missing_code + 1,
            default_code,
            stored,
        })
    })
}
