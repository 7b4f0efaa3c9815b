//! Up to 32 bytes of codes for each row, and the building of their histograms.
//!
//! The codes are stored row by row, as in LightGBM's `MultiValDenseBin`. Fetching a row takes one cache line,
//! which is prefetched, and each of its bytes then takes one vector addition.

use std::cell::Cell;
use std::ops::Range;

use fearless_simd::{Level, dispatch, f64x4, prelude::*};

use super::bundles::Bundle;
use super::histograms::{FeatureHistogram, GroupHistograms};
use super::{BinStats, BuiltHistograms, PREFETCH_DISTANCE, packed_bins};
use crate::criterion::{Derivatives, GradientSums, RowSums};
use crate::kernel::prefetch;
use crate::runtime::Runtime;

pub const MAX_BUNDLES: usize = 32;
/// For fewer rows than this, packing saves less than unpacking costs.
const MIN_PACKED_ROWS: usize = 1 << 11;
/// Columns of codes are transposed this many rows at a time.
const TILE_ROWS: usize = 1 << 10;

/// The bins that a bundle's byte can index. Those of different bundles may overlap where no code leads.
pub type Window<'a> = &'a [Cell<BinStats>; 256];

/// A function's versions for each number of bundles. With that number known at compile time, a row's additions
/// are one straight run.
macro_rules! by_bundle_count {
    ($function:ident) => {
        by_bundle_count!($function: 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32)
    };
    ($function:ident: $($count:literal)*) => { [$($function::<$count>),*] };
}
pub(super) use by_bundle_count;

/// Each row's bytes from some bundle on.
#[derive(Clone, Copy)]
pub struct RowBytes<'a> {
    bytes: &'a [u8],
    /// Its type shows the compiler that no offset overflows.
    stride: u8,
}

impl<'a> RowBytes<'a> {
    #[inline(always)]
    pub fn of<const BUNDLES: usize>(self, row: u32) -> &'a [u8; BUNDLES] {
        let start = row as usize * usize::from(self.stride);
        self.bytes[start..start + BUNDLES].try_into().expect("the lengths agree")
    }

    #[inline(always)]
    pub fn prefetch(self, row: u32) {
        prefetch(self.bytes, row as usize * usize::from(self.stride));
    }
}

pub struct DenseBins {
    /// Row by row, each bundle's byte.
    bytes: Vec<u8>,
    /// A power of two, so that no row straddles cache lines.
    bytes_per_row: usize,
    groups: Vec<GroupLayout>,
}

/// Where some consecutive bundles are in a buffer of bins. The features' histograms come first, and then the
/// joint ones of the bundles that have several features.
struct GroupLayout {
    first_bundle: usize,
    features: Vec<FeatureHistogram>,
    n_feature_bins: usize,
    /// By bundle, where the histogram starts that its bytes index.
    windows: Vec<usize>,
    /// By bundle, the number of codes that its bytes take.
    n_joint_codes: Vec<usize>,
    marginals: Vec<Marginal>,
    /// The joint bins of all the marginals.
    terms: Vec<u32>,
}

/// A bin of a bundled feature, which is a sum of joint bins.
struct Marginal {
    bin: usize,
    terms: Range<usize>,
}

impl GroupLayout {
    fn new(first_bundle: usize, bundles: &[Bundle], omits_defaults: bool) -> Self {
        let (mut features, mut n_bins) = (Vec::new(), 0);
        for member in bundles.iter().flat_map(|bundle| &bundle.members) {
            let n_codes = member.feature.n_codes;
            features.push(FeatureHistogram::new(n_bins, n_codes));
            // A cache line of padding keeps the same bin of neighbouring features in different cache sets.
            n_bins += n_codes + 2 * usize::from(n_codes >= 128);
        }
        let n_feature_bins = n_bins;

        let (mut windows, mut marginals, mut terms) = (Vec::new(), Vec::new(), Vec::new());
        let mut remaining = &features[..];
        for bundle in bundles {
            let histograms = remaining.split_off(..bundle.members.len()).expect("each has one");
            if let [only] = histograms {
                windows.push(only.start());
                continue;
            }
            for (member, histogram) in bundle.members.iter().zip(histograms) {
                let code_of = |joint: &usize| member.codes[*joint];
                let default_code = omits_defaults.then_some(member.feature.commonest_code);
                let mut joint_codes = Vec::from_iter(0..bundle.n_joint_codes());
                joint_codes.retain(|joint| Some(code_of(joint)) != default_code);
                joint_codes.sort_by_key(code_of);
                for run in joint_codes.chunk_by(|a, b| code_of(a) == code_of(b)) {
                    let bin = histogram.start() + usize::from(code_of(&run[0]));
                    marginals.push(Marginal { bin, terms: terms.len()..terms.len() + run.len() });
                    terms.extend(run.iter().map(|joint| (n_bins + joint) as u32));
                }
            }
            windows.push(n_bins);
            n_bins += bundle.n_joint_codes();
        }
        let n_joint_codes = bundles.iter().map(Bundle::n_joint_codes).collect();
        Self { first_bundle, features, n_feature_bins, windows, n_joint_codes, marginals, terms }
    }

    fn buffer_len(&self) -> usize {
        self.windows.iter().max().map_or(0, |last| last + 256)
    }

    /// Sums the joint histograms down to the features'.
    #[inline(always)]
    fn histograms<S: Simd>(&self, simd: S, mut bins: Vec<BinStats>) -> GroupHistograms {
        for Marginal { bin, terms } in &self.marginals {
            let mut sum = f64x4::splat(simd, 0.0);
            for &term in &self.terms[terms.clone()] {
                sum += f64x4::from_slice(simd, &bins[term as usize]);
            }
            bins[*bin] = sum.to_array();
        }
        bins.truncate(self.n_feature_bins);
        GroupHistograms { bins, features: self.features.clone() }
    }
}

impl DenseBins {
    /// `groups` are consecutive runs of bundles. With `omits_defaults`, the bin of a bundled feature's
    /// commonest code is left empty.
    pub fn new(
        groups: &[&[Bundle]],
        n_rows: usize,
        omits_defaults: bool,
        runtime: &Runtime,
    ) -> Self {
        let columns: Vec<&[u8]> =
            groups.iter().copied().flatten().map(|bundle| &*bundle.joint_codes).collect();
        let bytes_per_row = columns.len().next_power_of_two();
        let mut bytes = vec![0; n_rows * bytes_per_row];
        let tiles = (0..).step_by(TILE_ROWS).zip(bytes.chunks_mut(TILE_ROWS * bytes_per_row));
        runtime.map(n_rows * columns.len(), tiles, |(first_row, tile)| {
            for (index, codes) in columns.iter().enumerate() {
                for (row, &code) in tile.chunks_exact_mut(bytes_per_row).zip(&codes[first_row..]) {
                    row[index] = code;
                }
            }
        });
        let mut n_bundles = 0;
        let layout = |bundles: &&[Bundle]| {
            n_bundles += bundles.len();
            GroupLayout::new(n_bundles - bundles.len(), bundles, omits_defaults)
        };
        Self { bytes, bytes_per_row, groups: groups.iter().map(layout).collect() }
    }

    /// How many bins are visited to sum the joint histograms down.
    pub fn n_marginal_terms(&self) -> usize {
        self.groups.iter().map(|group| group.terms.len()).sum()
    }

    /// The histograms of some groups, in one pass over `rows`. Hessians must be rounded if it `may_pack` them.
    pub(super) fn build_histograms(
        &self,
        level: Level,
        groups: Range<usize>,
        may_pack: bool,
        rows: &[u32],
        derivatives: &[Derivatives],
    ) -> BuiltHistograms {
        let layouts = &self.groups[groups];
        let mut buffers: Vec<Vec<BinStats>> =
            layouts.iter().map(|layout| bytemuck::zeroed_vec(layout.buffer_len())).collect();
        let mut windows = Vec::<Window>::with_capacity(MAX_BUNDLES);
        for (layout, buffer) in layouts.iter().zip(&mut buffers) {
            let bins = Cell::from_mut(&mut buffer[..]).as_slice_of_cells();
            let window = |&start: &usize| bins[start..].first_chunk().expect("the buffer has room");
            windows.extend(layout.windows.iter().map(window));
        }

        let bytes = RowBytes {
            bytes: &self.bytes[layouts[0].first_bundle..],
            stride: self.bytes_per_row as u8,
        };
        let sums = if may_pack && rows.len() >= MIN_PACKED_ROWS {
            let n_codes =
                Vec::from_iter(layouts.iter().flat_map(|layout| &layout.n_joint_codes).copied());
            packed_bins::add_rows(level, bytes, &windows, &n_codes, rows, derivatives)
        } else {
            by_bundle_count!(add_rows)[windows.len() - 1](level, bytes, &windows, rows, derivatives)
        };

        let mut groups = Vec::with_capacity(layouts.len());
        dispatch!(level, simd => for (layout, bins) in layouts.iter().zip(buffers) {
            groups.push(layout.histograms(simd, bins));
        });
        BuiltHistograms { sums, groups }
    }
}

fn add_rows<const BUNDLES: usize>(
    level: Level,
    bytes: RowBytes,
    windows: &[Window],
    rows: &[u32],
    derivatives: &[Derivatives],
) -> GradientSums {
    let windows = windows.first_chunk::<BUNDLES>().expect("a window for each bundle");
    dispatch!(level, simd => add_rows_with(simd, bytes, *windows, rows, derivatives))
}

#[inline(always)]
fn add_rows_with<S: Simd, const BUNDLES: usize>(
    simd: S,
    bytes: RowBytes,
    windows: [Window; BUNDLES],
    rows: &[u32],
    derivatives: &[Derivatives],
) -> GradientSums {
    let mut sums = RowSums::new(simd);
    for (index, &row) in rows.iter().enumerate() {
        if let Some(&coming) = rows.get(index + PREFETCH_DISTANCE) {
            bytes.prefetch(coming);
            prefetch(derivatives, coming as usize);
        }
        let row_stats = sums.add(derivatives[row as usize]);
        let codes = bytes.of::<BUNDLES>(row);
        for bundle in 0..BUNDLES {
            let bin = &windows[bundle][usize::from(codes[bundle])];
            bin.set((f64x4::from_slice(simd, &bin.get()) + row_stats).to_array());
        }
    }
    sums.total()
}
