//! Bins of half the size, for adding up many rows.
//!
//! Histograms that take half the cache are built up to half again as fast. So a bin's number of rows is
//! kept in the high bits of its hessian's double, and adding a row is one 128-bit addition. That is exact for
//! hessians that have been through [`round_hessian`].

use std::cell::Cell;

use fearless_simd::{Level, dispatch, f64x4, prelude::*};

use super::dense_bins::{RowBytes, Window, by_bundle_count};
use super::{BinStats, PREFETCH_DISTANCE};
use crate::criterion::{Derivatives, GradientSums};
use crate::kernel::prefetch;

/// A packed bin is exact while it holds at most this many rows.
const MAX_PACKED_ROWS: usize = 1 << 13;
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

/// [`ONE_ROW`] for each row plus the sum of the hessians, and the sum of the gradients.
type PackedBin = [f64; 2];

#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(align(64))]
struct PackedHistogram {
    bins: [PackedBin; 256],
    /// One cache line, which keeps the same bin of neighbouring bundles in different cache sets.
    _padding: [f64; 8],
}

/// Adds `rows` to the bundles' histograms, whose lengths are `n_codes`. Packed bins are unpacked before they
/// can overflow.
pub(super) fn add_rows(
    level: Level,
    bytes: RowBytes,
    windows: &[Window],
    n_codes: &[usize],
    mut rows: &[u32],
    derivatives: &[Derivatives],
) -> GradientSums {
    let mut packed = bytemuck::zeroed_vec::<PackedHistogram>(windows.len());
    let add_packed = by_bundle_count!(add_packed)[windows.len() - 1];
    let mut sums = GradientSums::default();
    // The number of rows that no packed bin can overflow on.
    let mut safe_rows = MAX_PACKED_ROWS;
    while !rows.is_empty() {
        sums = sums + add_packed(bytes, &mut packed, rows, safe_rows, derivatives);
        rows = rows.get(safe_rows..).unwrap_or_default();
        safe_rows = MAX_PACKED_ROWS;
        dispatch!(level, simd => for ((packed, window), &n_codes) in packed.iter_mut().zip(windows).zip(n_codes) {
            let bins = &mut packed.bins[..n_codes];
            // Rows spread over many bins, so unpacking can usually wait. After the last row it cannot.
            let fullest = if rows.is_empty() { MAX_PACKED_ROWS } else { rows_in_fullest(bins) };
            if fullest <= MAX_PACKED_ROWS / 4 {
                safe_rows = safe_rows.min(MAX_PACKED_ROWS - fullest);
            } else {
                unpack(simd, bins, *window);
            }
        });
    }
    sums
}

/// Adds the first `count` of `rows`; the later ones are only prefetched.
fn add_packed<const BUNDLES: usize>(
    bytes: RowBytes,
    packed: &mut [PackedHistogram],
    rows: &[u32],
    count: usize,
    derivatives: &[Derivatives],
) -> GradientSums {
    let packed = &mut packed[..BUNDLES];
    let mut sums = GradientSums::default();
    let to_add = &rows[..count.min(rows.len())];
    let coming = rows.get(PREFETCH_DISTANCE..).unwrap_or_default();
    // The last rows have none to prefetch. They prefetch themselves, which keeps a test out of the loop.
    let last = &to_add[coming.len().min(to_add.len())..];
    for (rows, coming) in [(to_add, coming), (last, last)] {
        for (&row, &coming) in rows.iter().zip(coming) {
            bytes.prefetch(coming);
            prefetch(derivatives, coming as usize);
            let sample = derivatives[row as usize];
            sums.add_row(sample);
            // Adding zero to the gradient makes the pair one vector operation.
            let terms = [sample.hessian + ONE_ROW, sample.gradient + 0.0];
            for (histogram, &code) in packed.iter_mut().zip(bytes.of::<BUNDLES>(row)) {
                let bin = &mut histogram.bins[usize::from(code)];
                *bin = [bin[0] + terms[0], bin[1] + terms[1]];
            }
        }
    }
    sums
}

/// The number of rows in the fullest bin.
#[inline(always)]
fn rows_in_fullest(bins: &[PackedBin]) -> usize {
    // Positive doubles order as their bits do, and a maximum of integers vectorises.
    let greatest = bins.iter().fold(0, |greatest, bin| greatest.max(bin[0].to_bits() as i64));
    (f64::from_bits(greatest as u64) / ONE_ROW) as usize
}

/// Adds packed bins to a histogram, and clears them.
#[inline(always)]
fn unpack<S: Simd>(simd: S, packed: &mut [PackedBin], histogram: &[Cell<BinStats>]) {
    let vector = |lanes: [f64; 4]| f64x4::from_slice(simd, &lanes);
    // In vectors, this works out `[rows, rows_and_hessian - rows * ONE_ROW, gradient, 0]`.
    let rows_factors = vector([1.0, -ONE_ROW, 0.0, 0.0]);
    let packed_factors = vector([0.0, 1.0, 1.0, 0.0]);
    for (bin, packed_bin) in histogram.iter().zip(packed) {
        let [rows_and_hessian, gradient] = std::mem::take(packed_bin);
        let rows = (f64x4::splat(simd, rows_and_hessian) * (1.0 / ONE_ROW)).floor();
        let stats = rows * rows_factors
            + vector([rows_and_hessian, rows_and_hessian, gradient, gradient]) * packed_factors;
        bin.set((vector(bin.get()) + stats).to_array());
    }
}
