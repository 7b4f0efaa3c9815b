//! Each feature's codes by row, from which the table is laid out and by which rows are routed.

use std::sync::Arc;

use fearless_simd::Level;

use super::sparse_bins::Unusual;
use crate::binning::{Codes, Source};
use crate::data::{Csr, Features};
use crate::kernel::Mask;
use crate::model::Test;
use crate::runtime::Runtime;

/// A feature's last code is for missing values.
pub enum Column {
    Bytes(Arc<Codes>, u32),
    Pooled(Pooled),
    /// The code of zero is the usual one. The search sees codes less that.
    Sparse(Unusual),
}

/// A feature with more levels than a byte holds. Those that are rare in the whole table are pooled in
/// every node, so they share the code that follows the others'.
pub struct Pooled {
    /// By code.
    levels: Vec<u32>,
    codes: Vec<u32>,
}

impl Column {
    /// Whether the search sees every feature as whole numbers, which are few or else dense levels.
    pub fn can_encode(source: &Source) -> bool {
        let is_dense = !matches!(source.features, Features::Sparse(_));
        let suits = |f: u32| {
            source.n_bins(f).is_some_and(|bins| bins <= 255)
                || (is_dense && source.is_categorical(f))
        };
        (0..source.features.n_columns() as u32).all(suits)
    }

    /// The columns of a source that suits. Levels with fewer than their `min_level_rows` are pooled.
    pub fn encode_all(
        source: &Source,
        ids: &[u32],
        min_level_rows: &[u32],
        runtime: &Runtime,
    ) -> Vec<Self> {
        if let Features::Sparse(sparse) = source.features {
            return sparse_columns(source, sparse, ids, runtime);
        }
        let (codes, features) =
            (Arc::new(Codes::new(source, ids, runtime)), 0..source.features.n_columns() as u32);
        runtime.map(ids.len(), features, |feature| match codes.of(feature) {
            Some(_) => Self::Bytes(codes.clone(), feature),
            None => {
                Self::Pooled(Pooled::new(source, feature, ids, min_level_rows[feature as usize]))
            }
        })
    }

    pub fn n_codes(&self) -> usize {
        match self {
            Self::Bytes(codes, feature) => {
                codes.of(*feature).map_or(0, |own| usize::from(own.0.n_bins())) + 1
            }
            Self::Pooled(pooled) => pooled.levels.len() + 2,
            Self::Sparse(sparse) => sparse.n_codes,
        }
    }

    /// Empty unless each row has a byte.
    pub fn bytes(&self) -> &[u8] {
        let Self::Bytes(codes, feature) = self else { return &[] };
        codes.of(*feature).map_or(&[], |own| own.1)
    }

    /// The code of levels that are pooled whatever their rows.
    pub fn pool(&self) -> Option<u32> {
        if let Self::Pooled(pooled) = self { Some(pooled.levels.len() as u32) } else { None }
    }

    /// The code that the search sees as zero.
    pub fn origin(&self) -> f64 {
        if let Self::Sparse(sparse) = self { sparse.usual as f64 } else { 0.0 }
    }

    /// The codes other than `usual`, or than those of a pool or of zero.
    pub fn unusual(&self, feature: u32, usual: u8) -> Unusual {
        fn other_than(codes: impl Iterator<Item = u32>, usual: u32) -> (usize, Vec<[u32; 2]>) {
            (
                usual as usize,
                (0..).zip(codes).filter(|cell| cell.1 != usual).map(Into::into).collect(),
            )
        }
        let (usual, cells) = match self {
            Self::Bytes(..) => {
                other_than(self.bytes().iter().map(|&code| code.into()), usual.into())
            }
            Self::Pooled(pooled) => {
                other_than(pooled.codes.iter().copied(), pooled.levels.len() as u32)
            }
            Self::Sparse(sparse) => (sparse.usual, sparse.cells.clone()),
        };
        Unusual { feature, n_codes: self.n_codes(), usual, cells }
    }

    /// By code, one if a test on the codes does not send it to the side `left`.
    pub fn departures(&self, test: &Test<Vec<u32>>, left: bool) -> Vec<u8> {
        let origin = self.origin();
        let seen = (0..self.n_codes() - 1).map(|code| code as f64 - origin).chain([f64::NAN]);
        let mut departures: Vec<u8> =
            seen.map(|value| u8::from(test.goes_left(value) != left)).collect();
        departures.resize(departures.len().max(256), 0);
        departures
    }

    /// Those of some increasing rows that do not depart.
    pub fn staying(&self, rows: &[u32], departures: &[u8], level: Level) -> Mask {
        let flags: Vec<u8> = match self {
            Self::Bytes(..) => {
                return Mask::by_code(level, self.bytes(), rows, |code| {
                    departures[usize::from(code)] == 0
                });
            }
            Self::Pooled(pooled) => {
                rows.iter().map(|&row| departures[pooled.codes[row as usize] as usize]).collect()
            }
            Self::Sparse(Unusual { usual, cells, .. }) => {
                let mut flags = vec![departures[*usual]; rows.len()];
                let first = cells.partition_point(|cell| cell[0] < rows[0]);
                let others =
                    cells[first..].iter().take_while(|cell| cell[0] <= rows[rows.len() - 1]);
                for [row, code] in
                    others.filter(|cell| departures[cell[1] as usize] != departures[*usual])
                {
                    rows.binary_search(row)
                        .into_iter()
                        .for_each(|at| flags[at] = departures[*code as usize]);
                }
                flags
            }
        };
        Mask::of_codes(level, &flags, 1, None)
    }
}

impl Pooled {
    fn new(source: &Source, feature: u32, ids: &[u32], min_rows: u32) -> Self {
        let (values, n_levels) = (source.gather(feature, ids), source.n_levels[feature as usize]);
        let level = |&value: &f64| if value >= 0.0 { n_levels.min(value as u32) } else { n_levels } as usize;
        let mut counts = vec![0; n_levels as usize + 1];
        values.iter().for_each(|value| counts[level(value)] += 1);
        let levels: Vec<u32> =
            (0..n_levels).filter(|&level| counts[level as usize] >= min_rows.max(1)).collect();
        let mut code_of = vec![levels.len() as u32; counts.len()];
        code_of[n_levels as usize] += 1;
        (0..).zip(&levels).for_each(|(code, &level)| code_of[level as usize] = code);
        Self { codes: values.iter().map(|value| code_of[level(value)]).collect(), levels }
    }

    /// The levels that a set's codes stand for. No set lists the pool.
    pub fn levels(&self, codes: &[u32]) -> Vec<u32> {
        codes.iter().map(|&code| self.levels[code as usize]).collect()
    }
}

fn sparse_columns(source: &Source, sparse: &Csr, ids: &[u32], runtime: &Runtime) -> Vec<Column> {
    runtime.map(
        sparse.n_stored(),
        (0..).zip(sparse.by_column(ids)),
        |(feature, (rows, mut values))| {
            source.see(feature, &mut values);
            let (usual, missing) = (source.origin(feature), source.n_bins(feature).unwrap_or(0));
            let code = |value: f64| {
                if value.is_nan() {
                    missing
                } else {
                    ((value + usual as f64) as usize).min(missing)
                }
            };
            let cells = rows.into_iter().zip(values).filter(|cell| cell.1 != 0.0);
            let cells = cells.map(|(row, value)| [row, code(value) as u32]).collect();
            Column::Sparse(Unusual { feature, n_codes: missing + 1, usual, cells })
        },
    )
}
