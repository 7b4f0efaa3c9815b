//! `max_bins`: the search sees each value's bin in its place, and so can only cut between bins.
//!
//! Edges are quantiles of a sample, which alone would lose what is rare. So the whole column is
//! searched for values unlike the sample's, and some bins are kept for where values are far apart.

use super::edges::{Frequency, bin_starts, even_sample, frequencies, weighted_sample};
use crate::data::Features;
use crate::model::threshold_between;
use crate::runtime::Runtime;

const SAMPLE_ROWS_PER_BIN: usize = 128;
const MIN_SAMPLE_ROWS: usize = 1 << 14;
/// One bin in this many goes to parting the widest ones.
const BINS_PER_SPARE: usize = 8;
const MAX_SPARE_BINS: usize = 64;
/// Neighbouring columns share cache lines.
const SAMPLED_AT_ONCE: usize = 8;
const TILE_ROWS: usize = 256;
const TASK_ROWS: usize = 1 << 15;

/// The thresholds that one column may be cut at.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Quantiser {
    pub(super) edges: Vec<f64>,
    /// Bins are numbered from this one, so that a sparse column's zeros stay zeros.
    pub(super) origin: usize,
}

impl Quantiser {
    /// One for each feature, from the rows `ids`. Dense columns' bins are of equal weight.
    pub fn for_all(
        features: &Features,
        (ids, weights): (&[u32], Option<&[f64]>),
        bins: usize,
        runtime: &Runtime,
    ) -> Vec<Self> {
        let cells = features.n_cells();
        let Features::Sparse(sparse) = features else {
            return Self::for_dense(features, (ids, weights), bins, runtime);
        };
        runtime.map(cells, sparse.by_column(ids), |(_, stored)| {
            let zeros = (stored.len() < ids.len()).then_some((0.0, ids.len() - stored.len()));
            let quantiser = Self::new(&merged(frequencies(&stored), zeros), bins);
            Self { origin: quantiser.bin(0.0), ..quantiser }
        })
    }

    fn for_dense(
        features: &Features,
        (ids, weights): (&[u32], Option<&[f64]>),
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
        let known: Vec<_> = sampled.iter().map(|values| Known::new(values, bins)).collect();
        let known: Vec<_> = (0..).zip(&known).collect();
        let unsampled = if sample.len() < ids.len() || weights.is_some() { ids } else { &[] };
        let columns = sampled.into_iter().zip(Known::unlike(features, unsampled, &known, runtime));
        runtime.map(cells, columns, |(sampled, unlike)| Self::from_sample(sampled, &unlike, bins))
    }

    /// How many of so many rows to sample: by weight, or else evenly.
    pub fn sample_size(rows: usize, bins: usize, by_weight: bool) -> usize {
        let size = bins.saturating_mul(SAMPLE_ROWS_PER_BIN).max(MIN_SAMPLE_ROWS);
        if by_weight { size.min(16 * rows) } else { size }
    }

    /// From a sample's frequencies, and the values that are unlike them.
    pub fn from_sample(sampled: Vec<Frequency>, unlike: &[f64], bins: usize) -> Self {
        let once = frequencies(unlike).into_iter().map(|(value, _)| (value, 1));
        Self::new(&merged(sampled, once), bins)
    }

    fn new(values: &[Frequency], bins: usize) -> Self {
        let spare =
            if values.len() > bins { (bins / BINS_PER_SPARE).min(MAX_SPARE_BINS) } else { 0 };
        let mut starts = bin_starts(values, bins - spare, |share| share);
        part_widest(values, &mut starts, spare);
        let edge = |start: usize| threshold_between(values[start - 1].0, values[start].0);
        Self { edges: starts.into_iter().map(edge).collect(), origin: 0 }
    }

    pub(super) fn n_bins(&self) -> usize {
        self.edges.len() + 1
    }

    #[inline(always)]
    fn bin(&self, value: f64) -> usize {
        self.edges.partition_point(|&edge| edge < value)
    }

    #[inline(always)]
    fn number(&self, bin: usize, value: f64) -> f64 {
        if value.is_nan() { value } else { (bin as i64 - self.origin as i64) as f64 }
    }

    #[inline(always)]
    pub(super) fn quantise(&self, value: f64) -> f64 {
        self.number(self.bin(value), value)
    }

    /// Several binary searches run in step, as each one's loads wait for one another.
    pub(super) fn quantise_all(&self, values: &mut [f64]) {
        const IN_STEP: usize = 8;
        const BYTE_EDGES: std::ops::Range<usize> = 32..256;
        let is_long = values.len() >= 128;
        let (blocks, tail) = values.as_chunks_mut::<IN_STEP>();
        tail.iter_mut().for_each(|value| *value = self.quantise(*value));
        if is_long && BYTE_EDGES.contains(&self.edges.len()) {
            // With a length that is known, the searches unroll and need no checks.
            let mut padded = [f64::INFINITY; 255];
            padded[..self.edges.len()].copy_from_slice(&self.edges);
            return blocks.iter_mut().for_each(|block| self.search_in_step(&padded, block));
        }
        blocks.iter_mut().for_each(|block| self.search_in_step(&self.edges, block));
    }

    #[inline(always)]
    fn search_in_step<const N: usize>(&self, edges: &[f64], values: &mut [f64; N]) {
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
fn part_widest(values: &[Frequency], starts: &mut Vec<usize>, spare: usize) {
    for _ in 0..spare {
        let ends = starts.iter().copied().chain([values.len()]);
        let bins = [0].into_iter().chain(starts.iter().copied()).zip(ends).enumerate();
        let spread = |&(_, (start, end)): &(usize, (usize, usize))| {
            (values[end - 1].0 / 2.0 - values[start].0 / 2.0) * ((end - start) as f64).sqrt()
        };
        let divisible = bins.filter(|(_, (start, end))| end - start > 1);
        let Some((index, (start, end))) = divisible.max_by(|a, b| spread(a).total_cmp(&spread(b)))
        else {
            return;
        };
        let middle = values[start].0.midpoint(values[end - 1].0);
        let lower = values[start..end].partition_point(|value| value.0 <= middle);
        starts.insert(index, start + lower.clamp(1, end - start - 1));
    }
}

/// What a sample shows of a column, so that the values which it should not have missed can be found.
#[derive(serde::Serialize, serde::Deserialize)]
pub enum Known {
    /// So few values that each is to get a bin.
    Values(Vec<f64>),
    /// The least and the greatest of many.
    Range(f64, f64),
}

impl Known {
    pub fn new(sampled: &[Frequency], bins: usize) -> Self {
        match sampled {
            [(low, _), .., (high, _)] if sampled.len() > bins => Self::Range(*low, *high),
            _ => Self::Values(sampled.iter().map(|value| value.0).collect()),
        }
    }

    fn note_unlike(&self, values: &[f64], found: &mut Vec<f64>) {
        let values = values.iter().copied();
        match self {
            Self::Range(low, high) => {
                found.extend(values.filter(|value| (value < low) | (value > high)))
            }
            Self::Values(known) => {
                let is_known = |value: f64| {
                    known.get(known.partition_point(|&known| known < value)) == Some(&value)
                };
                found.extend(values.filter(|&value| !is_known(value) && !value.is_nan()));
            }
        }
    }

    /// For each of some features, the values of the rows `ids` that are unlike the known ones.
    pub fn unlike(
        features: &Features,
        ids: &[u32],
        known: &[(u32, &Self)],
        runtime: &Runtime,
    ) -> Vec<Vec<f64>> {
        let found = runtime.map(ids.len() * known.len(), ids.chunks(TASK_ROWS), |ids| {
            let (mut found, mut values) = (vec![Vec::new(); known.len()], [0.0; TILE_ROWS]);
            for tile in ids.chunks(TILE_ROWS).take_while(|_| !runtime.stopped()) {
                for ((feature, known), found) in known.iter().zip(&mut found) {
                    features.read(
                        *feature as usize,
                        tile.iter().map(|&id| id as usize),
                        &mut values,
                    );
                    known.note_unlike(&values[..tile.len()], found);
                }
            }
            found
        });
        let of = |column: usize| found.iter().flat_map(|found| &found[column]).copied().collect();
        (0..known.len()).map(of).collect()
    }
}

fn merged(mut values: Vec<Frequency>, more: impl IntoIterator<Item = Frequency>) -> Vec<Frequency> {
    values.extend(more);
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let runs = values.chunk_by(|a, b| a.0 == b.0);
    runs.map(|run| (run[0].0, run.iter().map(|value| value.1).sum())).collect()
}
