//! `max_bins`: the search sees each value's bin in its place, and so can only cut between bins.
//!
//! Edges are quantiles of a sample, which alone would lose what is rare. So the whole column is
//! scanned for values that the sample does not cover, and some spare bins are kept for splitting the
//! bins whose values are far apart.

use std::ops::Range;

use super::edges::{Frequency, bin_ranges, bin_starts, even_sample, frequencies, weighted_sample};
use crate::data::Features;
use crate::model::threshold_between;
use crate::runtime::Runtime;

const SAMPLE_ROWS_PER_BIN: usize = 128;
const MIN_SAMPLE_ROWS: usize = 1 << 14;
/// One bin in this many is spare, and goes to splitting the widest bins.
const BINS_PER_SPARE: usize = 8;
const MAX_SPARE_BINS: usize = 64;
/// Columns that one task samples, since neighbouring columns share cache lines.
const SAMPLED_AT_ONCE: usize = 8;
const TILE_ROWS: usize = 256;
const TASK_ROWS: usize = 1 << 15;

/// The thresholds that one column may be cut at.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Quantiser {
    pub(super) edges: Vec<f64>,
    /// Bins are numbered from this one, so that a sparse column's zeros stay zeros.
    pub(super) zero_bin: usize,
}

impl Quantiser {
    /// One for each feature, from the rows `ids`. Dense columns' bins are of equal weight.
    pub fn for_each_feature(
        features: &Features,
        ids: &[u32],
        weights: Option<&[f64]>,
        bins: usize,
        runtime: &Runtime,
    ) -> Vec<Self> {
        let cells = features.n_cells();
        let Features::Sparse(sparse) = features else {
            return Self::for_dense(features, ids, weights, bins, runtime);
        };
        runtime.map(cells, sparse.by_column(ids), |column| {
            let stored = column.values;
            let zeros = (stored.len() < ids.len()).then_some((0.0, ids.len() - stored.len()));
            let quantiser = Self::new(&merged(frequencies(&stored), zeros), bins);
            Self { zero_bin: quantiser.bin(0.0), ..quantiser }
        })
    }

    fn for_dense(
        features: &Features,
        ids: &[u32],
        weights: Option<&[f64]>,
        bins: usize,
        runtime: &Runtime,
    ) -> Vec<Self> {
        let weights = weights.filter(|weights| weights.iter().any(|&weight| weight != weights[0]));
        let size = Self::sample_size(ids.len(), bins, weights.is_some());
        let positions = match weights {
            Some(weights) => {
                weighted_sample(weights, 0.0, weights.iter().sum::<f64>() / size as f64)
            }
            None => even_sample(ids.len(), size).collect(),
        };
        let sample: Vec<u32> = positions.into_iter().map(|position| ids[position]).collect();
        let (cells, columns) = (features.n_cells(), Vec::from_iter(0..features.n_columns() as u32));
        let sampled = runtime.map(
            cells,
            columns.chunks(columns.len().div_ceil(2).min(SAMPLED_AT_ONCE)),
            |columns| {
                let sample = if runtime.stopped() { &sample[..1] } else { &sample };
                let mut values = vec![0.0; columns.len() * sample.len()];
                features.read_all(columns, sample, &mut values);
                Vec::from_iter(values.chunks(sample.len()).map(frequencies))
            },
        );
        let sampled: Vec<_> = sampled.into_iter().flatten().collect();
        let coverages: Vec<_> = sampled.iter().map(|values| Coverage::new(values, bins)).collect();
        let coverages: Vec<_> = (0..).zip(&coverages).collect();
        let unsampled = if sample.len() < ids.len() || weights.is_some() { ids } else { &[] };
        let columns = sampled
            .into_iter()
            .zip(Coverage::find_uncovered(features, unsampled, &coverages, runtime));
        runtime.map(cells, columns, |(sampled, uncovered)| {
            Self::from_sample(sampled, &uncovered, bins)
        })
    }

    /// How many of `rows` rows to sample for `bins` bins.
    pub fn sample_size(rows: usize, bins: usize, by_weight: bool) -> usize {
        let size = bins.saturating_mul(SAMPLE_ROWS_PER_BIN).max(MIN_SAMPLE_ROWS);
        if by_weight { size.min(16 * rows) } else { size }
    }

    /// From a sample's frequencies, and the column's values that the sample does not cover.
    pub fn from_sample(sampled: Vec<Frequency>, uncovered: &[f64], bins: usize) -> Self {
        let once = frequencies(uncovered).into_iter().map(|(value, _)| (value, 1));
        Self::new(&merged(sampled, once), bins)
    }

    fn new(values: &[Frequency], bins: usize) -> Self {
        let spare =
            if values.len() > bins { (bins / BINS_PER_SPARE).min(MAX_SPARE_BINS) } else { 0 };
        let mut starts = bin_starts(values, bins - spare, |share| share);
        split_widest_bins(values, &mut starts, spare);
        let edge = |start: usize| {
            let ((below, _), (above, _)) = (values[start - 1], values[start]);
            threshold_between(below, above)
        };
        Self { edges: starts.into_iter().map(edge).collect(), zero_bin: 0 }
    }

    pub(super) fn n_bins(&self) -> usize {
        self.edges.len() + 1
    }

    #[inline(always)]
    fn bin(&self, value: f64) -> usize {
        self.edges.partition_point(|&edge| edge < value)
    }

    /// What the search sees in place of a value in this bin.
    #[inline(always)]
    fn number(&self, bin: usize, value: f64) -> f64 {
        if value.is_nan() { value } else { (bin as i64 - self.zero_bin as i64) as f64 }
    }

    #[inline(always)]
    pub(super) fn quantise(&self, value: f64) -> f64 {
        self.number(self.bin(value), value)
    }

    /// Quantises in place. Branchless binary searches are interleaved, which hides their loads' latency.
    pub(super) fn quantise_all(&self, values: &mut [f64]) {
        const INTERLEAVED: usize = 8;
        const BYTE_EDGES: Range<usize> = 32..256;
        let is_long = values.len() >= 128;
        let (blocks, tail) = values.as_chunks_mut::<INTERLEAVED>();
        tail.iter_mut().for_each(|value| *value = self.quantise(*value));
        if is_long && BYTE_EDGES.contains(&self.edges.len()) {
            // With a length that is known, the searches unroll and need no checks.
            let mut padded = [f64::INFINITY; 255];
            padded[..self.edges.len()].copy_from_slice(&self.edges);
            return blocks.iter_mut().for_each(|block| self.search_interleaved(&padded, block));
        }
        blocks.iter_mut().for_each(|block| self.search_interleaved(&self.edges, block));
    }

    #[inline(always)]
    fn search_interleaved<const N: usize>(&self, edges: &[f64], values: &mut [f64; N]) {
        let (mut bins, mut span) = ([0; N], edges.len() + 1);
        while span > 1 {
            let half = span / 2;
            for (bin, &value) in bins.iter_mut().zip(&*values) {
                let is_above = edges[*bin + half - 1] < value;
                *bin = std::hint::select_unpredictable(is_above, *bin + half, *bin);
            }
            span -= half;
        }
        for (value, bin) in values.iter_mut().zip(bins) {
            *value = self.number(bin, *value);
        }
    }
}

/// Adds up to `spare` bins, each time halving the range of the bin whose values are most spread out.
fn split_widest_bins(values: &[Frequency], starts: &mut Vec<usize>, spare: usize) {
    let extremes = |bin: &Range<usize>| {
        let ((lowest, _), (highest, _)) = (values[bin.start], values[bin.end - 1]);
        (lowest, highest)
    };
    let spread = |bin: &Range<usize>| {
        let (lowest, highest) = extremes(bin);
        // Halving first keeps the difference from overflowing.
        (highest / 2.0 - lowest / 2.0) * (bin.len() as f64).sqrt()
    };
    for _ in 0..spare {
        let divisible =
            bin_ranges(starts, values.len()).enumerate().filter(|(_, bin)| bin.len() > 1);
        let widest = divisible.max_by(|(_, a), (_, b)| spread(a).total_cmp(&spread(b)));
        let Some((index, bin)) = widest else { return };
        let (lowest, highest) = extremes(&bin);
        let middle = lowest.midpoint(highest);
        let n_below = values[bin.clone()].partition_point(|&(value, _)| value <= middle);
        starts.insert(index, bin.start + n_below.clamp(1, bin.len() - 1));
    }
}

/// The values of a column that a sample covers. Any other value must be added before bins are chosen.
#[derive(serde::Serialize, serde::Deserialize)]
pub enum Coverage {
    /// So few values that each is to get a bin.
    Values(Vec<f64>),
    /// The least and the greatest of many.
    Range(f64, f64),
}

impl Coverage {
    pub fn new(sampled: &[Frequency], bins: usize) -> Self {
        match sampled {
            [(low, _), .., (high, _)] if sampled.len() > bins => Self::Range(*low, *high),
            _ => Self::Values(sampled.iter().map(|&(value, _)| value).collect()),
        }
    }

    fn push_uncovered(&self, values: &[f64], found: &mut Vec<f64>) {
        let values = values.iter().copied();
        match self {
            Self::Range(low, high) => {
                found.extend(values.filter(|value| (value < low) | (value > high)))
            }
            Self::Values(covered) => {
                let is_covered = |value: f64| {
                    covered.get(covered.partition_point(|&other| other < value)) == Some(&value)
                };
                found.extend(values.filter(|&value| !is_covered(value) && !value.is_nan()));
            }
        }
    }

    /// For each of some features, the values of the rows `ids` that its sample does not cover.
    pub fn find_uncovered(
        features: &Features,
        ids: &[u32],
        coverages: &[(u32, &Self)],
        runtime: &Runtime,
    ) -> Vec<Vec<f64>> {
        let found = runtime.map(ids.len() * coverages.len(), ids.chunks(TASK_ROWS), |ids| {
            let mut found = vec![Vec::new(); coverages.len()];
            let mut values = [0.0; TILE_ROWS];
            for tile in ids.chunks(TILE_ROWS).take_while(|_| !runtime.stopped()) {
                for ((feature, coverage), found) in coverages.iter().zip(&mut found) {
                    features.read(
                        *feature as usize,
                        tile.iter().map(|&id| id as usize),
                        &mut values,
                    );
                    coverage.push_uncovered(&values[..tile.len()], found);
                }
            }
            found
        });
        let of = |column: usize| found.iter().flat_map(|found| &found[column]).copied().collect();
        (0..coverages.len()).map(of).collect()
    }
}

/// Adds more frequencies to some, summing the counts of equal values.
fn merged(mut values: Vec<Frequency>, more: impl IntoIterator<Item = Frequency>) -> Vec<Frequency> {
    values.extend(more);
    values.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    let total = |run: &[Frequency]| {
        let (value, _) = run[0];
        (value, run.iter().map(|&(_, count)| count).sum())
    };
    values.chunk_by(|(a, _), (b, _)| a == b).map(total).collect()
}
