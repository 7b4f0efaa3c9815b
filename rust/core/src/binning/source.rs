//! The features as the search sees them: as stored, or as the numbers of their bins.

use super::Quantiser;
use crate::data::Features;
use crate::kernel::{LANES, with_scratch_tile};
use crate::model::{Rule, Tree};

/// The training table's features, read through the quantisers of `max_bins` if there are any.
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

    /// The number of a feature's bins or levels, if it has either.
    pub fn n_bins(&self, feature: u32) -> Option<usize> {
        let levels =
            || self.is_categorical(feature).then(|| self.n_levels[feature as usize] as usize);
        self.quantiser(feature).map(Quantiser::n_bins).or_else(levels)
    }

    /// The bin whose number is zero: the one that holds a sparse column's zeros, or else the first.
    pub fn zero_bin(&self, feature: u32) -> usize {
        self.quantiser(feature).map_or(0, |quantiser| quantiser.zero_bin)
    }

    /// `n` if the feature is seen as the numbers from zero up to but not including `n`.
    pub fn n_codes(&self, feature: u32) -> Option<usize> {
        self.n_bins(feature).filter(|_| self.zero_bin(feature) == 0)
    }

    /// Replaces stored values with what the search sees.
    #[inline]
    pub fn quantise_in_place(&self, feature: u32, values: &mut [f64]) {
        if let Some(quantiser) = self.quantiser(feature) {
            quantiser.quantise_all(values);
        }
    }

    /// What the search sees in place of a stored value.
    #[inline]
    pub fn quantised(&self, feature: u32, value: f64) -> f64 {
        self.quantiser(feature).map_or(value, |quantiser| quantiser.quantise(value))
    }

    /// Reads one feature of the given rows into `out`.
    pub fn gather_into(&self, feature: u32, ids: &[u32], out: &mut [f64]) {
        self.features.read(feature as usize, ids.iter().map(|&id| id as usize), &mut *out);
        self.quantise_in_place(feature, out);
    }

    pub fn gather(&self, feature: u32, ids: &[u32]) -> Vec<f64> {
        let mut values = vec![0.0; ids.len()];
        self.gather_into(feature, ids, &mut values);
        values
    }

    /// Calls `read` with up to [`LANES`] features of the given rows.
    #[inline(always)]
    pub fn with_tile<R>(
        &self,
        features: &[u32],
        ids: &[u32],
        read: impl FnOnce(&[[f64; LANES]]) -> R,
    ) -> R {
        with_scratch_tile(ids.len(), |tile| {
            self.features.read_tile(features, ids, tile);
            if !self.quantisers.is_empty() {
                for (lane, &feature) in features.iter().enumerate() {
                    tile.iter_mut().for_each(|row| row[lane] = self.quantised(feature, row[lane]));
                }
            }
            read(tile)
        })
    }

    /// Turns the thresholds of a tree grown on bin numbers into the edges that they stand for.
    pub fn with_real_thresholds(&self, mut tree: Tree) -> Tree {
        if self.quantisers.is_empty() {
            return tree;
        }
        for test in tree.nodes.iter_mut().filter_map(|node| node.test.as_mut()) {
            if let (Rule::Threshold(threshold), Some(quantiser)) =
                (&mut test.rule, self.quantiser(test.feature))
            {
                let bin = (threshold.floor() + quantiser.zero_bin as f64) as usize;
                *threshold = quantiser.edges.get(bin).copied().unwrap_or(f64::INFINITY);
            }
        }
        tree
    }
}
