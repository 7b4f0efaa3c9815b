//! The histogram of a categorical feature with many levels, at a cost that follows the rows.
//!
//! Such a feature may have more levels than a node has rows. So a smaller child has bins only for the levels
//! that it holds. The larger child takes over its parent's bins and changes just those. A [`LevelTally`] is
//! kept up with them, by which most nodes rule the feature out without a look at its bins.

use fearless_simd::dispatch;

use super::columns::PooledCodes;
use super::{BinStats, EMPTY_BIN, PREFETCH_DISTANCE, ROWS};
use crate::criterion::{Derivatives, GRADIENT, HESSIAN, add_bin_stats};
use crate::kernel::{prefetch, set_bits};
use crate::runtime::Runtime;
use crate::split::histogram::BOUND_MARGIN;

/// With this many rows for each code, nearly all codes occur, and it does not pay to find out which.
const ROWS_PER_CODE_TO_FILL: usize = 2;
/// A block of rows has bins of its own to clear and add up, so it has at least so many rows for each.
const BLOCK_ROWS_PER_CODE: usize = 16;
const MIN_BLOCK_ROWS: usize = 1 << 15;
const MAX_BLOCKS: usize = 32;
/// Adding a row to one of these histograms takes about as long as this many cells.
pub const CELLS_PER_ROW: usize = 6;

/// What bounds the gain of any set of a feature's levels: the groups that they form in a node.
#[derive(Clone, Copy, Default)]
pub struct LevelTally {
    /// The levels that are not pooled, and their leaf gains if each had a leaf and there were no `l2`.
    n_unpooled: f64,
    leaf_gains: f64,
    /// The leaf gains that were ever added or taken off, which gives the scale of their rounding.
    turnover: f64,
    pool: BinStats,
}

impl LevelTally {
    /// Adds a level, which is pooled if it has fewer rows than `min_rows`. That must be at least one.
    #[inline(always)]
    pub fn add(&mut self, bin: BinStats, min_rows: u32) {
        let is_unpooled = bin[ROWS] >= f64::from(min_rows);
        let unpooled = f64::from(u8::from(is_unpooled));
        self.n_unpooled += unpooled;
        self.leaf_gains += std::hint::select_unpredictable(is_unpooled, leaf_gain(&bin), 0.0);
        self.pool = add_bin_stats(self.pool, bin.map(|sum| sum * (1.0 - unpooled)));
    }

    /// Takes off the levels of one tally, and adds those of another.
    fn replace(&mut self, old: Self, new: Self) {
        self.n_unpooled += new.n_unpooled - old.n_unpooled;
        self.leaf_gains += new.leaf_gains - old.leaf_gains;
        self.turnover += old.leaf_gains + new.leaf_gains;
        self.pool = add_bin_stats(self.pool, difference(new.pool, old.pool));
    }

    pub fn n_groups(&self) -> usize {
        self.n_unpooled as usize + usize::from(self.pool[ROWS] > 0.0)
    }

    /// No two sets of the groups have greater leaf gains.
    pub fn max_leaf_gains(&self) -> f64 {
        let of_pool = if self.pool[ROWS] > 0.0 { leaf_gain(&self.pool) } else { 0.0 };
        let bound = self.leaf_gains + of_pool + BOUND_MARGIN * self.turnover;
        // A bin whose hessian has cancelled may have had an infinite gain.
        if bound.is_nan() { f64::INFINITY } else { bound }
    }
}

/// A bin's leaf gain without `l2`.
#[inline(always)]
pub fn leaf_gain(bin: &BinStats) -> f64 {
    let hessian = if bin[HESSIAN] > f64::MIN_POSITIVE { bin[HESSIAN] } else { f64::MIN_POSITIVE };
    bin[GRADIENT] * bin[GRADIENT] / hessian
}

#[inline(always)]
fn difference(first: BinStats, second: BinStats) -> BinStats {
    std::array::from_fn(|channel| first[channel] - second[channel])
}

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
    /// By rank in the set.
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
            dispatch!(runtime.level, _ => add_rows(&set, &column.codes, block, derivatives))
        });
        let mut by_block = by_block.into_iter();
        let mut bins = by_block.next().unwrap_or_default();
        let tally = dispatch!(runtime.level, _ => {
            for of_block in by_block {
                for (sum, term) in bins.iter_mut().zip(of_block) {
                    *sum = add_bin_stats(*sum, term);
                }
            }
            let mut tally = LevelTally::default();
            for (&bin, &code) in bins.iter().zip(&set.codes) {
                tally.add(bin, column.min_rows[code as usize]);
            }
            tally
        });
        Self { feature, set, bins, tally }
    }

    /// Takes off some of the node's rows, given their histogram.
    pub fn subtract(&mut self, part: &Self, column: &PooledCodes, runtime: &Runtime) {
        let Self { set, bins, tally, .. } = self;
        dispatch!(runtime.level, _ => {
            let (mut old, mut new) = (LevelTally::default(), LevelTally::default());
            for (&term, &code) in part.bins.iter().zip(&part.set.codes) {
                // A part has all the codes only if the whole does.
                let (bin, min_rows) = (&mut bins[set.rank(code)], column.min_rows[code as usize]);
                old.add(*bin, min_rows);
                *bin = if bin[ROWS] == term[ROWS] { EMPTY_BIN } else { difference(*bin, term) };
                new.add(*bin, min_rows);
            }
            tally.replace(old, new);
        });
    }

    /// The codes that have bins, in increasing order, and those bins. Some may be empty.
    pub fn bins(&self) -> (&[u32], &[BinStats]) {
        (&self.set.codes, &self.bins)
    }
}

/// The bins of the codes in `set`, given each row's code.
#[inline(always)]
fn add_rows(
    set: &CodeSet,
    codes: &[u32],
    rows: &[u32],
    derivatives: &[Derivatives],
) -> Vec<BinStats> {
    let mut bins: Vec<BinStats> = bytemuck::zeroed_vec(set.codes.len());
    for (index, &row) in rows.iter().enumerate() {
        if let Some(&coming) = rows.get(index + PREFETCH_DISTANCE) {
            prefetch(derivatives, coming as usize);
        }
        let bin = &mut bins[set.rank(codes[row as usize])];
        *bin = add_bin_stats(*bin, derivatives[row as usize].bin_stats());
    }
    bins
}
