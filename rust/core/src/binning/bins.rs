//! One column's map from values to byte codes.

use std::ops::Range;

use fearless_simd::{f32x16, i32x16, prelude::*};
use serde::{Deserialize, Serialize};
use serde_big_array::BigArray;

use super::edges::{bin_ranges, bin_starts, frequencies};
use crate::kernel::unlikely;

/// Codes rise with values. The code after the last bin's is for NaN. A bin is *mixed* if it may hold
/// more than one value, so that a cut inside it is possible.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bins {
    n_bins: u8,
    coding: Coding,
    /// The value that each bin is expected to hold alone; NaN if none is.
    #[serde(with = "BigArray")]
    expected: [f64; 256],
    /// Whether each bin may hold more than one value.
    #[serde(with = "BigArray")]
    mixed: [bool; 256],
    /// Whether any bin was expected to hold one value.
    has_single_value_bins: bool,
}

/// How a value's code is found.
#[derive(Clone, Serialize, Deserialize)]
enum Coding {
    /// The values are their own codes.
    Identity,
    /// The bins stand for the whole numbers from `first` on, and a value takes the nearest.
    WholeNumbers {
        first: f64,
    },
    Edges(Box<EdgeSearch>),
}

/// Adding this leaves the nearest whole number in the low bits, and vectorises as a cast does not.
const TWO_TO_THE_52: f64 = (1u64 << 52) as f64;

/// [`TWO_TO_THE_52`] plus the code of a value other than NaN, among `n_bins` whole numbers from `first` on.
#[inline(always)]
fn nearest_whole_number(value: f64, first: f64, n_bins: u8) -> f64 {
    let (offset, last) = (value - first, f64::from(n_bins - 1));
    let offset = if offset > 0.0 { offset } else { 0.0 };
    (if offset < last { offset } else { last }) + TWO_TO_THE_52
}

/// A value's code is the number of edges below its key.
#[derive(Clone, Serialize, Deserialize)]
struct EdgeSearch {
    /// A key is `(value - origin) * scale` in single precision, centred on the column to keep the most
    /// digits. Values that share a key merely share a bin, so the rounding never changes a tree.
    origin: f64,
    scale: f64,
    /// In increasing order, padded with infinity.
    edges: [[f32; 16]; 16],
    /// The last edge of each group of sixteen.
    group_ends: [f32; 16],
}

impl EdgeSearch {
    #[inline(always)]
    fn key(&self, value: f64) -> f32 {
        ((value - self.origin) * self.scale) as f32
    }
}

impl Bins {
    /// Bins for a column that holds 0, 1, ... up to but not including `n_values`, and NaN.
    pub fn identity(n_values: u8) -> Self {
        let expected = std::array::from_fn(|code| code as f64);
        Self {
            n_bins: n_values,
            coding: Coding::Identity,
            expected,
            mixed: [false; 256],
            has_single_value_bins: true,
        }
    }

    /// A bin for each whole number in the sample's range and a little beyond, which are the quickest to find.
    /// `None` unless the sample is of whole numbers that fill much of a range of fewer than `limit`.
    pub fn of_whole_numbers(sample: &[f64], limit: usize) -> Option<Self> {
        // Comparisons are false of NaN, so it takes no part.
        let (mut least, mut greatest, mut has_fractions) =
            (f64::INFINITY, f64::NEG_INFINITY, false);
        for block in sample.chunks(32) {
            for &value in block {
                least = if value < least { value } else { least };
                greatest = if value > greatest { value } else { greatest };
                has_fractions |=
                    (value.abs() + TWO_TO_THE_52 - TWO_TO_THE_52 - value.abs()).abs() > 0.0;
            }
            if has_fractions || greatest - least + 3.0 > limit as f64 {
                return None;
            }
        }
        if !(least <= greatest && least >= i32::MIN.into() && greatest <= i32::MAX.into()) {
            return None;
        }
        let range = (greatest - least) as usize + 1;
        let mut is_seen = [false; 256];
        if range > 16 {
            for value in sample.iter().filter(|value| !value.is_nan()) {
                is_seen[usize::from((value - least + TWO_TO_THE_52).to_bits() as u8)] = true;
            }
        }
        if range > 16 + 2 * is_seen.iter().filter(|&&is_seen| is_seen).count() {
            return None;
        }
        // Values that the sample missed are mostly in the upper tail.
        let first = least - 1.0;
        Some(Self {
            n_bins: (range + 2 + range / 4).min(limit) as u8,
            coding: Coding::WholeNumbers { first },
            expected: std::array::from_fn(|code| first + code as f64),
            mixed: [false; 256],
            has_single_value_bins: true,
        })
    }

    /// At most `limit` bins that suit a sample. Rows outside the sample may make more bins mixed, so
    /// pass what [`Self::encode`] finds to [`Self::note_mixed`].
    pub fn from_sample(sample: &[f64], limit: usize) -> Self {
        let values = frequencies(sample);
        let finite = || values.iter().map(|&(value, _)| value).filter(|value| value.is_finite());
        let quartile = |which: usize| finite().nth(finite().count() * which / 4).unwrap_or(0.0);
        let spread = quartile(3) / 2.0 - quartile(1) / 2.0;
        let scale = if spread.is_normal() { 1.0 / spread } else { 1.0 };
        let unset = [f32::INFINITY; 16];
        let mut search =
            EdgeSearch { origin: quartile(2), scale, edges: [unset; 16], group_ends: unset };

        // Upper bounds on the gain are loosest at a column's two ends, so bins are narrowest there.
        // The curve is mostly a smoothstep.
        let spacing = |share: f64| 0.2 * share + 0.8 * share * share * (3.0 - 2.0 * share);
        let starts = bin_starts(&values, limit, spacing);
        let mut unused_edges = limit - 1 - starts.len();
        let mut edges = Vec::with_capacity(limit);
        let mut single_values = Vec::new();
        for Range { start, end } in bin_ranges(&starts, values.len()) {
            let Some(&(last, count)) = values[start..end].last() else { break };
            let key = search.key(last);
            let is_last_bin = end == values.len();
            if end - start == 1 && (count > 2 || values.len() <= limit) {
                single_values.push(last);
                // A frequent value gets an edge on each side. Otherwise one rare neighbour that the
                // sample missed would make its whole bin mixed.
                if count * 32 >= sample.len() && unused_edges >= 2 {
                    edges.push(key.next_down());
                    unused_edges -= 1;
                    if is_last_bin {
                        edges.push(key);
                        unused_edges -= 1;
                    }
                }
            }
            if !is_last_bin {
                edges.push(key);
            }
        }
        edges.sort_by(f32::total_cmp);
        edges.dedup();
        search.edges.as_flattened_mut()[..edges.len()].copy_from_slice(&edges);
        search.group_ends = search.edges.map(|group| group[15]);

        let mut bins = Self {
            n_bins: edges.len() as u8 + 1,
            coding: Coding::Edges(search.into()),
            expected: [f64::NAN; 256],
            mixed: [true; 256],
            has_single_value_bins: !single_values.is_empty(),
        };
        for value in single_values {
            let code = usize::from(bins.code(value));
            (bins.expected[code], bins.mixed[code]) = (value, false);
        }
        bins
    }

    /// The number of bins, which is also the code of NaN.
    pub fn n_bins(&self) -> u8 {
        self.n_bins
    }

    /// Whether each bin may hold more than one value.
    pub fn mixed(&self) -> &[bool; 256] {
        &self.mixed
    }

    /// Whether the column has so few values that most have a bin to themselves.
    pub fn has_few_values(&self) -> bool {
        let n_mixed = self.mixed[..self.n_bins.into()].iter().filter(|&&is_mixed| is_mixed).count();
        self.n_bins < 32 || 2 * n_mixed <= self.n_bins.into()
    }

    /// The value of all rows in a bin, if it is not mixed.
    pub fn single_value(&self, code: u8) -> Option<f64> {
        (!self.mixed[usize::from(code)]).then_some(self.expected[usize::from(code)])
    }

    /// The code of one value other than NaN.
    pub fn code(&self, value: f64) -> u8 {
        match &self.coding {
            Coding::Identity => (value as u8).min(self.n_bins - 1),
            Coding::WholeNumbers { first } => {
                nearest_whole_number(value, *first, self.n_bins).to_bits() as u8
            }
            Coding::Edges(search) => {
                search.edges.as_flattened().partition_point(|&edge| edge < search.key(value)) as u8
            }
        }
    }

    /// Writes the values' codes, and marks in `mixed` the bins that hold an unexpected value.
    #[inline(always)]
    pub fn encode<S: Simd>(
        &self,
        simd: S,
        values: &[f64],
        padded_keys: &mut [f32],
        codes: &mut [u8],
        mixed: &mut [bool; 256],
    ) {
        let missing = self.n_bins;
        let search = match &self.coding {
            Coding::Edges(search) => search,
            Coding::WholeNumbers { first } => {
                return self.encode_whole_numbers(*first, values, codes, mixed);
            }
            Coding::Identity => {
                for (code, &value) in codes.iter_mut().zip(values) {
                    let is_code = (0.0..=f64::from(missing)).contains(&value);
                    *code = (if is_code { value } else { missing.into() } + TWO_TO_THE_52).to_bits()
                        as u8;
                }
                return;
            }
        };
        padded_keys.iter_mut().zip(values).for_each(|(key, &value)| *key = search.key(value));
        // A first pass finds each key's group of sixteen bins, or its bin if there are no more.
        let n_edges = usize::from(self.n_bins) - 1;
        let coarse_edges = if self.n_bins <= 16 {
            &search.edges[0][..n_edges]
        } else {
            &search.group_ends[..n_edges / 16]
        };
        for (codes, keys) in codes.chunks_mut(16).zip(padded_keys.as_chunks::<16>().0) {
            let keys = f32x16::from_slice(simd, keys);
            let mut below = i32x16::splat(simd, 0);
            for &edge in coarse_edges {
                below = keys.simd_gt(edge).select(below + 1, below);
            }
            match codes.first_chunk_mut::<16>() {
                Some(codes) => *codes = below.to_array().map(|below| below as u8),
                None => {
                    codes.iter_mut().zip(below.to_array()).for_each(|(code, b)| *code = b as u8)
                }
            }
        }
        let keys = &padded_keys[..values.len()];
        // A second pass finds the bin within the group.
        if self.n_bins > 16 {
            for (code, &key) in codes.iter_mut().zip(keys) {
                let edges = f32x16::from_slice(simd, &search.edges[usize::from(*code % 16)]);
                *code = 16 * *code + edges.simd_lt(key).to_bitmask().count_ones() as u8;
            }
        }
        for (code, key) in codes.iter_mut().zip(keys) {
            *code = if key.is_nan() { missing } else { *code };
        }
        if self.has_single_value_bins {
            self.mark_unexpected(values, codes, mixed);
        }
    }

    #[inline(always)]
    fn encode_whole_numbers(
        &self,
        first: f64,
        values: &[f64],
        codes: &mut [u8],
        mixed: &mut [bool; 256],
    ) {
        let for_missing = f64::from(self.n_bins) + TWO_TO_THE_52;
        let mut differences = 0;
        for (code, &value) in codes.iter_mut().zip(values) {
            let nearest = nearest_whole_number(value, first, self.n_bins);
            *code = if value.is_nan() { for_missing } else { nearest }.to_bits() as u8;
            let difference = (nearest - TWO_TO_THE_52 + first - value).abs();
            differences |= if difference > 0.0 { difference.to_bits() } else { 0 };
        }
        if differences != 0 {
            self.mark_unexpected(values, codes, mixed);
        }
    }

    #[inline(always)]
    fn mark_unexpected(&self, values: &[f64], codes: &[u8], mixed: &mut [bool; 256]) {
        for (&code, &value) in codes.iter().zip(values) {
            let code = usize::from(code);
            // This is false of NaN, which is expected in the bins that are known to be mixed.
            if (value - self.expected[code]).abs() > 0.0 {
                unlikely();
                mixed[code] = true;
            }
        }
    }

    /// Marks these bins as mixed, beside those that already are.
    pub fn note_mixed(&mut self, mixed: &[bool; 256]) {
        for (is_mixed, found_mixed) in self.mixed.iter_mut().zip(mixed) {
            *is_mixed |= found_mixed;
        }
    }
}
