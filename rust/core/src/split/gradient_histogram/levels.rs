//! The histogram of a categorical feature with many levels, at a cost that follows the rows.
//!
//! Such a feature may have more levels than a node has rows. So a smaller child has bins only for the levels
//! that it holds. The larger child takes over its parent's bins and changes just those. A [`LevelTally`] is
//! kept up with them, by which most nodes rule the feature out without a look at its bins.

use fearless_simd::{dispatch, f64x4, prelude::*};

use super::columns::PooledCodes;
use super::level_tally::{LevelTally, MIN_ROWS};
use super::{BinStats, PREFETCH_DISTANCE, ROWS};
use crate::criterion::{Derivatives, add_bin_stats};
use crate::kernel::{prefetch, set_bits};
use crate::runtime::Runtime;

/// With this many rows for each code, nearly all codes occur, and it does not pay to find out which.
const ROWS_PER_CODE_TO_FILL: usize = 2;
/// A block of rows has bins of its own to clear and add up, so it has at least so many rows for each.
const BLOCK_ROWS_PER_CODE: usize = 16;
const MIN_BLOCK_ROWS: usize = 1 << 15;
const MAX_BLOCKS: usize = 32;
/// Bins are subtracted and tallied this many at a time, while they are in cache.
const TILE_BINS: usize = 256;
/// Adding a row to one of these histograms takes about as long as this many cells.
pub const CELLS_PER_ROW: usize = 6;

/// A set of codes that tells each one's rank in constant time (Jacobson, 1989).
struct CodeSet {
    /// A bit for each code. Empty if the set has them all.
    words: Vec<u64>,
    /// By word, how many bits are set in those before it.
    ranks: Vec<u32>,
    /// In increasing order.
    codes: Vec<u32>,
}

impl CodeSet {
    /// Has at least the codes of `rows`.
    #[inline(always)]
    fn new(column: &PooledCodes, rows: &[u32]) -> Self {
        let n_codes = column.n_codes();
        if rows.len() >= ROWS_PER_CODE_TO_FILL * n_codes || rows.len() == column.codes.len() {
            let codes = (0..n_codes as u32).collect();
            return Self { words: Vec::new(), ranks: Vec::new(), codes };
        }
        let mut words = vec![0u64; n_codes.div_ceil(64)];
        for &row in rows {
            let code = column.codes[row as usize];
            words[code as usize / 64] |= 1 << (code % 64);
        }
        let (mut ranks, mut count) = (vec![0; words.len()], 0);
        for (rank, word) in ranks.iter_mut().zip(&words) {
            *rank = count;
            count += word.count_ones();
        }
        Self { codes: set_bits(&words), words, ranks }
    }

    /// How many of the set's codes are less than `code`.
    #[inline(always)]
    fn rank(&self, code: u32) -> usize {
        let index = code as usize / 64;
        let Some(word) = self.words.get(index) else { return code as usize };
        (self.ranks[index] + (word & ((1 << (code % 64)) - 1)).count_ones()) as usize
    }
}

/// One feature in one node.
pub struct LevelHistogram {
    pub feature: u32,
    set: CodeSet,
    /// By rank in the set, each with its [`MIN_ROWS`].
    bins: Vec<BinStats>,
    pub tally: LevelTally,
}

impl LevelHistogram {
    pub fn build(
        feature: u32,
        column: &PooledCodes,
        rows: &[u32],
        derivatives: &[Derivatives],
        runtime: &Runtime,
    ) -> Self {
        let set = dispatch!(runtime.level, _ => CodeSet::new(column, rows));
        let min_block_rows = MIN_BLOCK_ROWS.max(BLOCK_ROWS_PER_CODE * set.codes.len());
        let n_blocks = (rows.len() / min_block_rows).clamp(1, MAX_BLOCKS);
        let blocks = rows.chunks(rows.len().div_ceil(n_blocks).max(1));
        let by_block = runtime.map_brief(CELLS_PER_ROW * rows.len(), blocks, |block| {
            dispatch!(runtime.level, simd => add_rows(simd, &set, column, block, derivatives))
        });
        let mut by_block = by_block.into_iter();
        let mut bins = by_block.next().unwrap_or_default();
        let tally = dispatch!(runtime.level, simd => {
            for of_block in by_block {
                for (sum, mut term) in bins.iter_mut().zip(of_block) {
                    term[MIN_ROWS] = 0.0;
                    *sum = add_bin_stats(*sum, term);
                }
            }
            LevelTally::of(simd, &bins, 1)
        });
        Self { feature, set, bins, tally }
    }

    /// Takes off some of the node's rows, given their histogram.
    pub fn subtract(&mut self, part: &Self, runtime: &Runtime) {
        let Self { set, bins, tally, .. } = self;
        let tile_bins = TILE_BINS.min(part.bins.len());
        let [mut old, mut new] = [(); 2].map(|()| bytemuck::zeroed_vec::<BinStats>(tile_bins));
        dispatch!(runtime.level, simd => {
            let stats_only = f64x4::from_slice(simd, &[1.0, 1.0, 1.0, 0.0]);
            let limit_only = f64x4::splat(simd, 1.0) - stats_only;
            for (terms, codes) in part.bins.chunks(TILE_BINS).zip(part.set.codes.chunks(TILE_BINS)) {
                for (((term, &code), old), new) in terms.iter().zip(codes).zip(&mut old).zip(&mut new) {
                    // A part has all the codes only if the whole does.
                    let bin = &mut bins[set.rank(code)];
                    *old = *bin;
                    let rest = f64x4::from_slice(simd, bin) - f64x4::from_slice(simd, term) * stats_only;
                    // A bin that is left without rows is cleared of rounding errors too.
                    let has_rows = f64x4::splat(simd, bin[ROWS]).simd_gt(term[ROWS]);
                    *new = has_rows.select(rest, rest * limit_only).to_array();
                    *bin = *new;
                }
                let len = terms.len();
                tally.replace(LevelTally::of(simd, &old[..len], 1), LevelTally::of(simd, &new[..len], 1));
            }
        });
    }

    /// The codes that have bins, in increasing order, and those bins. Some may be empty.
    pub fn bins(&self) -> (&[u32], &[BinStats]) {
        (&self.set.codes, &self.bins)
    }
}

/// The bins of the codes in `set`.
#[inline(always)]
fn add_rows<S: Simd>(
    simd: S,
    set: &CodeSet,
    column: &PooledCodes,
    rows: &[u32],
    derivatives: &[Derivatives],
) -> Vec<BinStats> {
    let mut bins: Vec<BinStats> = bytemuck::zeroed_vec(set.codes.len());
    for (bin, &code) in bins.iter_mut().zip(&set.codes) {
        *bin = [0.0, 0.0, 0.0, column.min_rows[code as usize].into()];
    }
    let codes = &column.codes[..];
    for (index, &row) in rows.iter().enumerate() {
        if let Some(&coming) = rows.get(index + PREFETCH_DISTANCE) {
            prefetch(derivatives, coming as usize);
        }
        let bin = &mut bins[set.rank(codes[row as usize])];
        let row_stats = f64x4::from_slice(simd, &derivatives[row as usize].bin_stats());
        *bin = (f64x4::from_slice(simd, bin) + row_stats).to_array();
    }
    bins
}
