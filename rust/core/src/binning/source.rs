//! The features as the search sees them: as stored, or as the numbers of their bins.

use super::Quantiser;
use crate::data::Features;
use crate::model::{Rule, Tree};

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
            quantiser.quantise_all(out);
        }
    }

    pub fn gather(&self, feature: u32, ids: &[u32]) -> Vec<f64> {
        let mut values = vec![0.0; ids.len()];
        self.gather_into(feature, ids, &mut values);
        values
    }

    /// Reads several features of the given rows, and returns their columns end to end.
    pub fn gather_all(&self, features: &[u32], ids: &[u32]) -> Vec<f64> {
        // A few rows at a time, so that a row's cache lines serve all of its features.
        const TILE_ROWS: usize = 128;
        let mut values = vec![0.0; features.len() * ids.len()];
        for (start, tile) in (0..).step_by(TILE_ROWS).zip(ids.chunks(TILE_ROWS)) {
            for (column, &feature) in features.iter().enumerate() {
                self.gather_into(
                    feature,
                    tile,
                    &mut values[column * ids.len() + start..][..tile.len()],
                );
            }
        }
        values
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
                let bin = (threshold.floor() + quantiser.origin as f64) as usize;
                *threshold = quantiser.edges.get(bin).copied().unwrap_or(f64::INFINITY);
            }
        }
        tree
    }
}
