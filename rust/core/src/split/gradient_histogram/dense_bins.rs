//! Up to 32 bytes of codes for each row, and the building of their histograms.
//!
//! The processor stores about one sum a cycle, so a row costs a cycle for each of its bytes. Three things
//! get close to that and keep the bytes few:
//!
//! 1. Row-major codes, as in LightGBM's `MultiValDenseBin`. Fetching a row takes one cache line, which is
//!    prefetched.
//! 2. Feature bundling. Features with few bins share a byte, a *bundle*, whose joint histogram is built and
//!    then summed down to each feature's. LightGBM's exclusive feature bundling needs features that are
//!    seldom non-zero together. Here the codes are the digits of a mixed-radix number, so any will do.
//! 3. Packed counts. A bin's number of rows is kept in the high bits of its hessian's double, so adding a
//!    row is one 128-bit addition.

use std::ops::Range;

use fearless_simd::{f64x4, prelude::*};

use super::{BinStats, BuiltHistograms, EMPTY_BIN, PREFETCH_DISTANCE};
use crate::criterion::{Derivatives, GradientSums, add_bin_stats};
use crate::kernel::prefetch;
use crate::runtime::Runtime;

/// Bundles are stored and read this many at a time, as a *word*.
pub const BUNDLES_PER_WORD: usize = 4;
pub const MAX_BUNDLES: usize = 32;
/// A packed bin is exact while it holds at most this many rows.
const MAX_PACKED_ROWS: usize = 1 << 13;
/// For no more rows than this, packing saves less than unpacking costs.
const MAX_UNPACKED_ROWS: usize = 256;
/// Columns of codes are transposed this many rows at a time.
const TILE_ROWS: usize = 1 << 10;
/// What a row adds to its hessian to count itself. Hessians are below two, so those in a packed bin add up
/// to less than half of this.
const ONE_ROW: f64 = (4 * MAX_PACKED_ROWS) as f64;
/// No packed sum reaches this.
const PACKED_LIMIT: f64 = 2.0 * ONE_ROW * MAX_PACKED_ROWS as f64;

/// Rounds a hessian below two to the places that a packed sum has left for it, about 1e-7, but not to zero.
#[inline(always)]
pub fn round_hessian(hessian: f64) -> f64 {
    let rounded = (hessian + PACKED_LIMIT / 2.0) - PACKED_LIMIT / 2.0;
    let least = PACKED_LIMIT / 2.0 * f64::EPSILON;
    if rounded > least { rounded } else { least }
}

/// One of the features that share a byte.
#[derive(Clone, Copy)]
pub struct BundledFeature {
    pub feature: u32,
    /// Every code that occurs is below this.
    pub radix: usize,
    /// The length of its histogram.
    pub n_codes: usize,
}

/// The features in one byte, the most significant first.
pub type Bundle = Vec<BundledFeature>;

/// [`ONE_ROW`] for each row add_bin_stats the sum of the hessians, and the sum of the gradients.
type PackedBin = [f64; 2];

#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(align(64))]
struct PackedHistogram {
    bins: [PackedBin; 256],
    /// One cache line, which keeps the same bin of neighbouring bundles in different cache sets.
    _padding: [f64; 8],
}

pub struct DenseBins {
    bundles: Vec<Bundle>,
    /// Row by row, each bundle's byte.
    words: Vec<[u8; BUNDLES_PER_WORD]>,
    /// A power of two, so that no row straddles cache lines.
    words_per_row: usize,
}

impl DenseBins {
    /// `codes_of` gives a feature's code in every row.
    pub fn new<'a>(
        bundles: Vec<Bundle>,
        n_rows: usize,
        codes_of: impl Fn(u32) -> &'a [u8] + Sync,
        runtime: &Runtime,
    ) -> Self {
        let words_per_row = bundles.len().div_ceil(BUNDLES_PER_WORD).next_power_of_two();
        let mut words = vec![[0; BUNDLES_PER_WORD]; n_rows * words_per_row];
        let tiles = (0..).step_by(TILE_ROWS).zip(words.chunks_mut(TILE_ROWS * words_per_row));
        runtime.map(n_rows * bundles.len(), tiles, |(first_row, tile)| {
            for (index, bundle) in bundles.iter().enumerate() {
                let mut bytes = [0u8; TILE_ROWS];
                for member in bundle {
                    for (byte, code) in bytes.iter_mut().zip(&codes_of(member.feature)[first_row..])
                    {
                        *byte = byte.wrapping_mul(member.radix as u8) + code;
                    }
                }
                for (row, byte) in tile.chunks_exact_mut(words_per_row).zip(bytes) {
                    row.as_flattened_mut()[index] = byte;
                }
            }
        });
        Self { bundles, words, words_per_row }
    }

    /// The histogram over `rows` of each feature in some `bundles`, the first of which must start a word.
    #[inline(always)]
    pub(super) fn build_histograms<S: Simd>(
        &self,
        simd: S,
        bundles: Range<usize>,
        rows: &[u32],
        derivatives: &[Derivatives],
    ) -> BuiltHistograms {
        let by_bundle = if rows.len() <= MAX_UNPACKED_ROWS {
            self.build_unpacked(bundles.clone(), rows, derivatives)
        } else {
            self.build_packed(simd, bundles.clone(), rows, derivatives)
        };
        let mut histograms = Vec::with_capacity(bundles.len());
        for (joint, bundle) in by_bundle.histograms.into_iter().zip(&self.bundles[bundles]) {
            if bundle.len() == 1 {
                histograms.push(joint);
            } else {
                push_marginals(bundle, joint, &mut histograms);
            }
        }
        BuiltHistograms { sums: by_bundle.sums, histograms }
    }

    /// Each bundle's joint histogram.
    #[inline(always)]
    fn build_unpacked(
        &self,
        bundles: Range<usize>,
        rows: &[u32],
        derivatives: &[Derivatives],
    ) -> BuiltHistograms {
        let bytes = self.words.as_flattened();
        let mut sums = GradientSums::default();
        let mut gathered = Vec::with_capacity(rows.len());
        for &row in rows {
            let sample = derivatives[row as usize];
            sums.add_row(sample);
            let row_start = row as usize * self.words_per_row * BUNDLES_PER_WORD;
            gathered.push((row_start, sample.bin_stats()));
        }
        let mut histograms = Vec::with_capacity(bundles.len());
        for bundle in bundles {
            let mut joint: Vec<BinStats> =
                bytemuck::zeroed_vec(joint_length(&self.bundles[bundle]));
            for &(row_start, row_stats) in &gathered {
                let bin = &mut joint[usize::from(bytes[row_start + bundle])];
                *bin = add_bin_stats(*bin, row_stats);
            }
            histograms.push(joint);
        }
        BuiltHistograms { sums, histograms }
    }

    /// Each bundle's joint histogram, by way of packed ones that are unpacked before they can overflow.
    #[inline(always)]
    fn build_packed<S: Simd>(
        &self,
        simd: S,
        bundles: Range<usize>,
        mut rows: &[u32],
        derivatives: &[Derivatives],
    ) -> BuiltHistograms {
        let first_word = bundles.start / BUNDLES_PER_WORD;
        let bundles = &self.bundles[bundles];
        let n_words = bundles.len().div_ceil(BUNDLES_PER_WORD);
        let mut packed = bytemuck::zeroed_vec::<[PackedHistogram; BUNDLES_PER_WORD]>(n_words);
        let mut sums = GradientSums::default();
        let mut histograms = vec![Vec::new(); bundles.len()];
        // With the number of words known at compile time, a row's additions are one straight run.
        let add_rows = match n_words {
            1 => Self::add_rows::<1>,
            2 => Self::add_rows::<2>,
            3 => Self::add_rows::<3>,
            4 => Self::add_rows::<4>,
            5 => Self::add_rows::<5>,
            6 => Self::add_rows::<6>,
            7 => Self::add_rows::<7>,
            _ => Self::add_rows::<{ MAX_BUNDLES / BUNDLES_PER_WORD }>,
        };
        // The number of rows that no packed bin can overflow on.
        let mut safe_rows = MAX_PACKED_ROWS;
        while !rows.is_empty() {
            sums = sums + add_rows(self, &mut packed, first_word, rows, safe_rows, derivatives);
            rows = rows.get(safe_rows..).unwrap_or_default();
            safe_rows = MAX_PACKED_ROWS;
            for ((joint, packed), bundle) in
                histograms.iter_mut().zip(packed.as_flattened_mut()).zip(bundles)
            {
                let bins = &mut packed.bins[..joint_length(bundle)];
                // Rows spread over many bins, so unpacking can usually wait. After the last row it cannot.
                let fullest = if rows.is_empty() { MAX_PACKED_ROWS } else { rows_in_fullest(bins) };
                if fullest <= MAX_PACKED_ROWS / 4 {
                    safe_rows = safe_rows.min(MAX_PACKED_ROWS - fullest);
                } else {
                    unpack(simd, bins, joint);
                }
            }
        }
        BuiltHistograms { sums, histograms }
    }

    /// Adds the first `count` of `rows`; the later ones are only prefetched. Never inlined, so that its
    /// few variables stay in registers.
    #[inline(never)]
    fn add_rows<const WORDS: usize>(
        &self,
        packed: &mut [[PackedHistogram; BUNDLES_PER_WORD]],
        first_word: usize,
        rows: &[u32],
        count: usize,
        derivatives: &[Derivatives],
    ) -> GradientSums {
        let words = &self.words[first_word..];
        let words_per_row = self.words_per_row;
        let packed = &mut packed[..WORDS];
        let mut sums = GradientSums::default();
        for (index, &row) in rows.iter().enumerate().take(count) {
            if let Some(&coming) = rows.get(index + PREFETCH_DISTANCE) {
                prefetch(words, coming as usize * words_per_row);
                prefetch(derivatives, coming as usize);
            }
            let sample = derivatives[row as usize];
            let row_words = &words[row as usize * words_per_row..][..WORDS];
            sums.add_row(sample);
            // Adding zero to the gradient makes the pair one vector operation.
            let terms = [sample.hessian + ONE_ROW, sample.gradient + 0.0];
            for (histograms, word) in packed.iter_mut().zip(row_words) {
                for (histogram, &byte) in histograms.iter_mut().zip(word) {
                    let bin = &mut histogram.bins[usize::from(byte)];
                    *bin = [bin[0] + terms[0], bin[1] + terms[1]];
                }
            }
        }
        sums
    }
}

/// The length of a bundle's joint histogram.
#[inline(always)]
fn joint_length(bundle: &[BundledFeature]) -> usize {
    match bundle {
        [only] => only.n_codes,
        _ => bundle.iter().map(|member| member.radix).product(),
    }
}

/// The number of rows in the fullest bin.
#[inline(always)]
fn rows_in_fullest(bins: &[PackedBin]) -> usize {
    // Positive doubles order as their bits do, and a maximum of integers vectorises.
    let greatest = bins.iter().fold(0, |greatest, bin| greatest.max(bin[0].to_bits() as i64));
    (f64::from_bits(greatest as u64) / ONE_ROW) as usize
}

/// Adds packed bins to a histogram, which may be empty, and clears them.
#[inline(always)]
fn unpack<S: Simd>(simd: S, packed: &mut [PackedBin], histogram: &mut Vec<BinStats>) {
    let vector = |lanes: [f64; 4]| f64x4::from_slice(simd, &lanes);
    // In vectors, this works out `[rows, rows_and_hessian - rows * ONE_ROW, gradient, 0]`.
    let rows_factors = vector([1.0, -ONE_ROW, 0.0, 0.0]);
    let packed_factors = vector([0.0, 1.0, 1.0, 0.0]);
    histogram.resize(packed.len(), EMPTY_BIN);
    for (bin, packed_bin) in histogram.iter_mut().zip(packed) {
        let [rows_and_hessian, gradient] = std::mem::take(packed_bin);
        let rows = (f64x4::splat(simd, rows_and_hessian) * (1.0 / ONE_ROW)).floor();
        let stats = rows * rows_factors
            + vector([rows_and_hessian, rows_and_hessian, gradient, gradient]) * packed_factors;
        *bin = (vector(*bin) + stats).to_array();
    }
}

/// Appends the histogram of each feature in a bundle, given their joint one.
#[inline(always)]
fn push_marginals(
    bundle: &[BundledFeature],
    mut joint: Vec<BinStats>,
    histograms: &mut Vec<Vec<BinStats>>,
) {
    for member in bundle {
        // The leading feature's code picks a slice of the joint histogram.
        let slice_length = joint.len() / member.radix;
        let mut histogram = vec![EMPTY_BIN; member.n_codes];
        for (bin, slice) in histogram.iter_mut().zip(joint.chunks_exact(slice_length)) {
            *bin = slice.iter().copied().fold(*bin, add_bin_stats);
        }
        histograms.push(histogram);

        // The sum of the slices is the joint histogram of the features that remain.
        let (first_slice, other_slices) = joint.split_at_mut(slice_length);
        for slice in other_slices.chunks_exact(slice_length) {
            first_slice
                .iter_mut()
                .zip(slice)
                .for_each(|(sum, term)| *sum = add_bin_stats(*sum, *term));
        }
        joint.truncate(slice_length);
    }
}
