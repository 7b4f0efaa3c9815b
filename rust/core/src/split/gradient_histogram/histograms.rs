//! How a node's histograms are stored: those of a group of features share one buffer.

use std::ops::Range;

use super::{BinStats, EMPTY_BIN};
use crate::criterion::add_bin_stats;

/// One feature in one node.
#[derive(Clone, Copy)]
pub struct FeatureHistogram {
    /// Where its bins start in the group's buffer.
    start: u32,
    /// The number of its bins, of which the last is for missing values. Zero if it is absent.
    n_codes: u32,
    /// No bin outside these has rows, but for that of missing values.
    filled_start: u32,
    filled_end: u32,
    /// The most that a split on the feature could gain, or NaN until that is worked out.
    pub max_gain: f64,
}

impl FeatureHistogram {
    /// For a feature that neither the node nor any below it can be split on. While histograms are built, for
    /// a sparse feature of which only the default code has been seen.
    pub const ABSENT: Self =
        Self { start: 0, n_codes: 0, filled_start: 0, filled_end: 0, max_gain: f64::NAN };

    pub fn new(start: usize, n_codes: usize) -> Self {
        let n_codes = n_codes as u32;
        Self { start: start as u32, n_codes, filled_end: n_codes - 1, ..Self::ABSENT }
    }

    #[inline(always)]
    pub fn is_present(self) -> bool {
        self.n_codes > 0
    }

    #[inline(always)]
    pub fn start(self) -> usize {
        self.start as usize
    }

    /// Its bins in the group's buffer.
    #[inline(always)]
    pub fn bins(self) -> Range<usize> {
        self.start()..self.start() + self.n_codes as usize
    }

    /// The codes that may have rows, but for that of missing values.
    #[inline(always)]
    pub fn filled(self) -> Range<usize> {
        self.filled_start as usize..self.filled_end as usize
    }

    #[inline(always)]
    pub fn set_filled(&mut self, codes: Range<usize>) {
        (self.filled_start, self.filled_end) = (codes.start as u32, codes.end as u32);
    }
}

/// A group of features in one node.
#[derive(Clone)]
pub struct GroupHistograms {
    pub bins: Vec<BinStats>,
    /// By slot, counted from the group's first.
    pub features: Vec<FeatureHistogram>,
}

impl GroupHistograms {
    /// Empty histograms of these lengths. Those of length zero are absent.
    pub fn empty(lengths: impl Iterator<Item = usize>) -> Self {
        let mut n_bins = 0;
        let place = |length: usize| {
            n_bins += length;
            if length == 0 {
                FeatureHistogram::ABSENT
            } else {
                FeatureHistogram::new(n_bins - length, length)
            }
        };
        let features = lengths.map(place).collect();
        Self { bins: bytemuck::zeroed_vec(n_bins), features }
    }

    /// Frees the bins of absent features, if they are most of many.
    pub fn shrink(&mut self) {
        const MIN_FREED_BINS: usize = 1 << 12;
        if self.bins.len() < MIN_FREED_BINS {
            return;
        }
        let n_kept: usize = self.features.iter().map(|feature| feature.bins().len()).sum();
        if self.bins.len() - n_kept >= n_kept.max(MIN_FREED_BINS) {
            let mut kept = Vec::with_capacity(n_kept);
            for feature in &mut self.features {
                let bins = &self.bins[feature.bins()];
                feature.start = kept.len() as u32;
                kept.extend_from_slice(bins);
            }
            self.bins = kept;
        }
    }

    /// A feature's bins, of which there are none if it is absent.
    #[inline(always)]
    pub fn bins_of(&self, index: usize) -> &[BinStats] {
        &self.bins[self.features[index].bins()]
    }

    #[inline(always)]
    pub fn bins_of_mut(&mut self, index: usize) -> &mut [BinStats] {
        &mut self.bins[self.features[index].bins()]
    }

    /// Gives an absent feature empty bins.
    fn insert(&mut self, index: usize, n_codes: usize) {
        self.features[index] = FeatureHistogram::new(self.bins.len(), n_codes);
        self.bins.resize(self.bins.len() + n_codes, EMPTY_BIN);
    }

    /// Adds the histograms of other rows.
    #[inline(always)]
    pub fn add(&mut self, other: &Self) {
        for index in 0..self.features.len() {
            let terms = other.bins_of(index);
            if !self.features[index].is_present() && !terms.is_empty() {
                self.insert(index, terms.len());
            }
            for (sum, &term) in self.bins_of_mut(index).iter_mut().zip(terms) {
                *sum = add_bin_stats(*sum, term);
            }
        }
    }
}

/// Four bins a step, which shortens the chain of additions that wait for one another.
#[inline(always)]
pub fn sum_of_bins(bins: &[BinStats]) -> BinStats {
    let (quads, rest) = bins.as_chunks::<4>();
    let mut total = EMPTY_BIN;
    for &[a, b, c, d] in quads {
        total = add_bin_stats(total, add_bin_stats(add_bin_stats(a, b), add_bin_stats(c, d)));
    }
    for &bin in rest {
        total = add_bin_stats(total, bin);
    }
    total
}
