//! `max_bins`: the search sees each value's bin in its place, and so can only cut between bins.

use super::edges::{Frequency, bin_starts, frequencies, sample_of};
use crate::data::Features;
use crate::model::{Rule, Tree, threshold_between};
use crate::runtime::Runtime;

const SAMPLE_ROWS_PER_BIN: usize = 64;
const MIN_SAMPLE_ROWS: usize = 1 << 14;

/// The thresholds that one column may be cut at.
pub struct Quantiser {
    edges: Vec<f64>,
    /// Bins are numbered from this one, so that a sparse column's zeros stay zeros.
    origin: usize,
}

impl Quantiser {
    /// One for each feature, from the rows `ids`.
    pub fn for_all(features: &Features, ids: &[u32], bins: usize, runtime: &Runtime) -> Vec<Self> {
        let cells = features.n_cells();
        let Features::Sparse(sparse) = features else {
            let size = bins.saturating_mul(SAMPLE_ROWS_PER_BIN).max(MIN_SAMPLE_ROWS);
            let sample = sample_of(ids, size);
            return runtime.map(cells, 0..features.n_columns() as u32, |feature| {
                let ids = if runtime.stopped() { &[] } else { ids };
                Self::new(&dense_frequencies(features, feature, ids, &sample, bins), bins)
            });
        };
        let mut columns = vec![Vec::new(); features.n_columns()];
        for (stored, values) in ids.iter().map(|&id| sparse.row(id as usize)) {
            stored.iter().zip(values).for_each(|(&column, &v)| columns[column as usize].push(v));
        }
        runtime.map(cells, columns, |stored| {
            let mut values = frequencies(&stored);
            if stored.len() < ids.len() {
                count(&mut values, 0.0, ids.len() - stored.len());
            }
            let quantiser = Self::new(&values, bins);
            Self { origin: quantiser.bin(0.0), ..quantiser }
        })
    }

    fn new(values: &[Frequency], bins: usize) -> Self {
        let edge = |start: usize| threshold_between(values[start - 1].0, values[start].0);
        let edges = bin_starts(values, bins, |share| share).into_iter().map(edge).collect();
        Self { edges, origin: 0 }
    }

    #[inline(always)]
    fn bin(&self, value: f64) -> usize {
        self.edges.partition_point(|&edge| edge < value)
    }

    #[inline(always)]
    fn quantise(&self, value: f64) -> f64 {
        if value.is_nan() { value } else { (self.bin(value) as i64 - self.origin as i64) as f64 }
    }
}

/// The frequencies in a sample. If that has few values, so may the column, and then each is to get
/// a bin however rare it is: the rest of the column is searched for them.
fn dense_frequencies(
    features: &Features,
    feature: u32,
    ids: &[u32],
    sample: &[u32],
    bins: usize,
) -> Vec<Frequency> {
    let mut values = frequencies(&features.gather(feature, sample));
    for ids in ids.chunks(4096).filter(|_| sample.len() < ids.len()) {
        if values.len() > bins {
            break;
        }
        for value in features.gather(feature, ids).into_iter().filter(|value| !value.is_nan()) {
            count(&mut values, value, 0);
        }
    }
    values
}

/// Adds to a value's frequency, which is at least one afterwards.
fn count(values: &mut Vec<Frequency>, value: f64, times: usize) {
    let index = values.partition_point(|known| known.0 < value);
    match values.get_mut(index) {
        Some(known) if known.0 == value => known.1 += times,
        _ => values.insert(index, (value, times.max(1))),
    }
}

/// The features as the search sees them.
pub struct Source<'a> {
    pub features: &'a Features<'a>,
    /// Each feature's number of levels, or zero if it is numeric. May be empty.
    pub n_levels: &'a [u32],
    /// One for each feature, or empty.
    pub quantisers: Vec<Quantiser>,
}

impl Source<'_> {
    #[inline]
    pub fn is_categorical(&self, feature: u32) -> bool {
        self.n_levels.get(feature as usize).is_some_and(|&levels| levels > 0)
    }

    #[inline]
    fn quantiser(&self, feature: u32) -> Option<&Quantiser> {
        self.quantisers.get(feature as usize).filter(|_| !self.is_categorical(feature))
    }

    /// `n` if the feature is seen as the numbers from zero up to but not including `n`.
    pub fn n_codes(&self, feature: u32) -> Option<usize> {
        match self.quantiser(feature) {
            Some(quantiser) => (quantiser.origin == 0).then_some(quantiser.edges.len() + 1),
            None => self.is_categorical(feature).then(|| self.n_levels[feature as usize] as usize),
        }
    }

    /// What the search sees in place of a stored value.
    #[inline]
    pub fn seen(&self, feature: u32, value: f64) -> f64 {
        self.quantiser(feature).map_or(value, |quantiser| quantiser.quantise(value))
    }

    /// Reads one feature of the given rows into `out`.
    pub fn gather_into(&self, feature: u32, ids: &[u32], out: &mut [f64]) {
        self.features.read(feature as usize, ids.iter().map(|&id| id as usize), out);
        if let Some(quantiser) = self.quantiser(feature) {
            out.iter_mut().for_each(|value| *value = quantiser.quantise(*value));
        }
    }

    pub fn gather(&self, feature: u32, ids: &[u32]) -> Vec<f64> {
        let mut values = vec![0.0; ids.len()];
        self.gather_into(feature, ids, &mut values);
        values
    }

    /// Turns the thresholds of a tree grown on bin numbers into the edges that they stand for.
    pub fn restore_thresholds(&self, tree: &mut Tree) {
        if self.quantisers.is_empty() {
            return;
        }
        for test in tree.nodes.iter_mut().filter_map(|node| node.test.as_mut()) {
            if let (Rule::Threshold(threshold), Some(quantiser)) =
                (&mut test.rule, self.quantiser(test.feature))
            {
                let bin = (threshold.floor() + quantiser.origin as f64) as usize;
                *threshold = quantiser.edges.get(bin).copied().unwrap_or(f64::INFINITY);
            }
        }
    }
}
