//! What makes a split good.
//!
//! A node's *cost* is its weight times its impurity, and a cut's *gain* is the cost that it
//! removes. Every criterion can measure a [`Side`] of a cut as rows join it, to within rounding of
//! the node's cost however uneven the weights. That is all that an exact search needs. The common
//! criteria add two shortcuts: a [`UniformSweep`] for evenly weighted rows, and a screen that bounds
//! the gain of every cut from a histogram alone.

mod absolute;
mod bounds;
mod classes;
pub mod dispatch;
mod entropy;
mod gini;
mod merge;
mod multi_output;
mod newton;
mod poisson;
mod sample;
mod squared;
mod uniform_sweep;

pub use absolute::AbsoluteError;
pub use bounds::{BinBounds, PrefixSums};
pub use classes::{ClassImpurity, Classes};
pub use entropy::Entropy;
pub use gini::Gini;
pub use merge::Mergeable;
pub use multi_output::MultiOutput;
pub use newton::{Derivatives, GradientSums, Newton, add_bin_stats};
pub use poisson::Poisson;
pub use sample::{Label, Target, WeightedLabel, WeightedTarget};
pub use squared::SquaredError;
pub use uniform_sweep::{SweepInput, UniformSweep};

/// With tallies no wider than this, it can pay to hold every row's and sum them by vectors.
pub const MAX_NARROW: usize = 4;

/// The rows of a node, as a criterion sees them.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Summary<F> {
    pub rows: u32,
    pub weight: f64,
    pub cost: f64,
    /// Whether all targets are equal.
    pub pure: bool,
    /// What sides and tallies are measured against, such as the node's mean.
    pub stats: F,
}

/// The nodes that the operands and the result of [`Criterion::accumulate`] are centred on.
pub struct Centres<'a, S> {
    pub sums: &'a S,
    pub part: &'a S,
    pub result: &'a S,
}

/// A measure of impurity.
///
/// A *tally* is a group of rows reduced to `width` sums, so that groups can be added.
pub trait Criterion: Sync + Sized {
    /// What is kept of a row: its target and weight, or a way to find them.
    type Sample: bytemuck::Pod + Send + Sync;
    type NodeStats: Clone + Send + Sync;
    type Side<'a>: Side<Self::Sample>
    where
        Self: 'a;

    /// Whether a side can be measured from tallies.
    const ADDITIVE: bool = true;
    /// Whether [`Self::bound_gains`] is there, and tight enough for histograms to beat sorting.
    const HAS_GAIN_BOUNDS: bool = false;
    /// Whether [`Side::sweep_uniform`] is there.
    const HAS_UNIFORM_SWEEP: bool = false;
    /// Whether the cost is a true impurity. Then no gain exceeds it, and a cut that gains nothing is
    /// still taken, as the cuts below it may gain.
    const HAS_IMPURITY: bool = true;

    fn summarise(&self, samples: &[Self::Sample]) -> Summary<Self::NodeStats>;

    /// The weight and the impurity that the tree records.
    fn recorded(&self, node: &Summary<Self::NodeStats>) -> (f64, f64) {
        (node.weight, node.cost / node.weight)
    }

    /// Appends the node's prediction.
    fn value(&self, node: &Summary<Self::NodeStats>, out: &mut Vec<f64>);

    /// An empty side, which the rows in `samples` may join.
    fn side<'a>(
        &'a self,
        node: &'a Summary<Self::NodeStats>,
        samples: &[Self::Sample],
    ) -> Self::Side<'a>;

    /// The size of the sums whose rounding a slider's gains carry.
    fn uniform_sweep_scale(&self, node: &Summary<Self::NodeStats>) -> f64 {
        node.cost
    }

    /// The size of the terms that may cancel in a prediction, and leave their rounding in it.
    fn spread(&self, _node: &Summary<Self::NodeStats>) -> f64 {
        0.0
    }

    /// The mean gain of one cut that is chosen without regard to the targets. Parting the node
    /// into `k` such groups gains `k - 1` times as much.
    fn null_gain(&self, node: &Summary<Self::NodeStats>) -> f64;

    /// Whether the best subset of levels is a prefix in the order of their profiles.
    fn orders_levels(&self) -> bool {
        false
    }

    fn width(&self) -> usize;

    /// Returns a function that adds a row to one of some consecutive tallies, given by its index.
    fn stats_accumulator(
        &self,
        stats: &Self::NodeStats,
    ) -> impl Fn(&mut [f64], usize, Self::Sample);

    /// One channel of a single row's tally, which is at most [`MAX_NARROW`] wide.
    #[inline(always)]
    fn term(&self, stats: &Self::NodeStats, sample: Self::Sample, channel: usize) -> f64 {
        let mut tally = [0.0; MAX_NARROW];
        self.stats_accumulator(stats)(&mut tally, 0, sample);
        tally[channel]
    }

    /// The number of rows in a tally.
    fn rows_in(&self, tally: &[f64]) -> f64 {
        tally[0]
    }

    /// Adds the tallies `part`, times a `sign` of one or minus one, to `sums`. The frames are those of
    /// the sums, of the part and of the result.
    #[inline(always)]
    fn accumulate(
        &self,
        sums: &mut [f64],
        sign: f64,
        part: &[f64],
        _centres: Centres<Self::NodeStats>,
    ) {
        for (sum, term) in sums.iter_mut().zip(part) {
            *sum += sign * term;
        }
    }

    /// The channels of a tally that the screen reads.
    fn bounded_channels(&self) -> std::ops::Range<usize> {
        0..self.width()
    }

    /// Bounds the gain at each edge between bins and inside each bin.
    fn bound_gains(
        &self,
        _node: &Summary<Self::NodeStats>,
        _prefix: &PrefixSums,
        _out: &mut BinBounds,
    ) {
        unreachable!("the criterion has no screen")
    }
}

/// The rows on one side of a cut.
pub trait Side<S> {
    /// Whether a prediction outside monotonic bounds is moved within them, at a squared cost, rather
    /// than refused.
    const CLAMPS: bool = false;
    fn clear(&mut self);

    /// Adds the sample at index `row` of those that the side was made for.
    fn add(&mut self, row: usize, sample: S);

    /// Adds the rows of a tally.
    fn add_stats(&mut self, tally: &[f64]);

    fn weight(&self) -> f64;

    /// The merits of a cut's two sides add up to its gain.
    fn gain_term(&self) -> f64;

    /// The separations of any number of groups that make up the node add up to the gain of parting them
    /// all, with no regularisation and no limit on leaves.
    fn separation(&self) -> f64;

    /// The prediction that monotonic constraints apply to.
    fn value(&self) -> f64;

    /// Appends coordinates in which sides that predict alike are close.
    fn profile(&self, out: &mut Vec<f64>);

    /// Finds the best cut of sorted, evenly weighted rows in one pass.
    fn sweep_uniform(&mut self, _samples: &[S], _slide: &SweepInput) -> Option<(usize, f64)> {
        unreachable!("the criterion has no slider")
    }
}
