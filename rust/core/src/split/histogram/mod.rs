//! Finding a node's best split from its histograms: what the three histogram splitters share.
//!
//! A feature's *histogram* holds the *stats* of each of its bins: the criterion's sums over the bin's
//! rows, such as their number, gradient and hessian. Each of those sums is a *channel*.
//!
//! - [`subtract`]: the larger child's histogram is its parent's minus its sibling's.
//! - [`cumulative`]: the stats on either side of each edge between bins.
//! - [`bounds`]: the most that a split could gain, at each edge and inside each bin.
//! - [`random_edge`]: in place of a search, one edge drawn at random.
//! - [`search`]: branch and bound over features, edges and bins.
//!
//! Building a histogram and reading a bin's rows depend on where the rows are, so each splitter does
//! those itself.

mod bounds;
mod cumulative;
mod random_edge;
mod search;
mod subtract;
#[cfg(test)]
mod tests;

pub use bounds::BOUND_MARGIN;
pub use cumulative::CumulativeHistogram;
pub use random_edge::search_random_edge;
pub use search::{FeatureBound, HistogramSearch, OpenBins, search_promising_features};
pub use subtract::{LastBuild, Subtraction};

use super::candidate::Missing;
use crate::criterion::Criterion;

/// One feature's histogram in one node.
pub struct Histogram<'a, C> {
    pub criterion: &'a C,
    /// The stats of each bin end to end, followed by those of the rows whose value is missing.
    pub bin_stats: &'a [f64],
    /// Whether each bin may hold more than one value, so that a split could fall inside it.
    pub mixed: &'a [bool; 256],
}

/// Whether a feature takes more than one value in a node, as far as its histogram tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variation {
    Varies,
    Constant,
    /// All rows are in one mixed bin, so only their values can tell.
    Unknown,
}

impl<C: Criterion> Histogram<'_, C> {
    /// The number of bins, which is also the index of the missing rows' stats.
    #[inline]
    fn n_bins(&self) -> usize {
        self.bin_stats.len() / self.criterion.width() - 1
    }

    #[inline]
    pub fn rows_in(&self, bin: usize) -> u32 {
        let width = self.criterion.width();
        self.criterion.rows_in(&self.bin_stats[bin * width..][..width]) as u32
    }

    #[inline]
    pub fn missing_rows(&self) -> u32 {
        self.rows_in(self.n_bins())
    }

    /// The sides to try sending missing values to.
    fn missing_sides(&self) -> &'static [Missing] {
        Missing::sides(self.missing_rows() > 0)
    }

    /// Whether the feature varies in the node, which has `node_rows` rows. Missing counts as a value.
    pub fn variation(&self, node_rows: u32) -> Variation {
        let missing_bin = self.n_bins();
        let first_filled = (0..=missing_bin).find(|&bin| self.rows_in(bin) > 0).unwrap_or(0);
        if self.rows_in(first_filled) != node_rows {
            Variation::Varies
        } else if first_filled == missing_bin || !self.mixed[first_filled] {
            Variation::Constant
        } else {
            Variation::Unknown
        }
    }

    /// The first bin after `bin` that has rows.
    pub fn next_filled_bin(&self, bin: u8) -> Option<u8> {
        (bin + 1..self.n_bins() as u8).find(|&next| self.rows_in(next.into()) > 0)
    }
}
