//! What makes a split good.
//!
//! - A node's *cost* is its weight times its impurity. A split's *gain* is the cost that it removes.
//! - *Bin stats* are a group of rows reduced to a few sums, such as their number, weight and gradient,
//!   so that groups can be added up. Each of the sums is a *channel*.
//!
//! Every criterion can measure a [`Side`] of a split as rows join it, to within rounding of the node's
//! cost however uneven the weights. That is all that an exact search needs. The common criteria add two
//! shortcuts: a [`UniformSweep`] for evenly weighted rows, and [`Criterion::bound_gains`], which bounds
//! the gain of every split from a histogram alone. Where gains are dear to work out, a third takes the
//! place of the first: [`Side::bound_splits`].

mod absolute;
mod bounds;
mod channels;
mod class_channels;
mod class_side;
mod classes;
mod count_logarithms;
pub mod dispatch;
mod entropy;
mod gini;
mod gradients;
mod mean;
mod median_bounds;
mod median_side;
mod merge;
mod multi_output;
mod newton;
mod poisson;
mod poisson_bounds;
mod sample;
mod squared;
mod squared_outputs;
mod uniform_sweep;

pub use absolute::AbsoluteError;
pub use bounds::{BinBounds, PrefixSums, SplitBounds};
pub use channels::{
    COUNT_FRACTION_BITS, ChannelCost, GroupSums, ListedRows, MAX_CHANNELS, RowTarget, RowTargets,
    TargetChannels, TwoClassCounts,
};
pub use classes::{ClassImpurity, Classes};
pub use count_logarithms::CountLogarithms;
pub use entropy::Entropy;
pub use gini::Gini;
pub use gradients::{Derivatives, GRADIENT, GradientSums, HESSIAN, RowSums, add_bin_stats};
pub use merge::Mergeable;
pub use multi_output::MultiOutput;
pub use newton::Newton;
pub use poisson::{Poisson, half_deviance};
pub use sample::{Label, Target, WeightedLabel, WeightedTarget};
pub use squared::SquaredError;
pub use squared_outputs::SquaredOutputs;
pub use uniform_sweep::{SweepInput, SweepResult, UniformSweep};

/// With this many channels or fewer, it can pay to store each row's stats and sum them with vectors.
pub const MAX_NARROW_WIDTH: usize = 4;

/// The rows of a node, as a criterion sees them.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Summary<S> {
    pub rows: u32,
    pub weight: f64,
    pub cost: f64,
    /// Whether all targets are equal.
    pub pure: bool,
    /// The criterion's [`Criterion::NodeStats`].
    pub stats: S,
}

impl<S> Summary<S> {
    #[inline(always)]
    fn without_stats(&self) -> Summary<()> {
        let Self { rows, weight, cost, pure, .. } = *self;
        Summary { rows, weight, cost, pure, stats: () }
    }
}

/// The nodes that the operands and the result of [`Criterion::accumulate`] are centred on.
pub struct Centres<'a, S> {
    pub sums: &'a S,
    pub part: &'a S,
    pub result: &'a S,
}

/// A measure of impurity.
pub trait Criterion: Sync + Sized {
    /// What is kept of a row: its target and weight, or a way to find them.
    type Sample: bytemuck::Pod + Send + Sync;
    /// What is kept of a node, such as its class weights or its mean. A regression's bin stats are
    /// *centred* on it: they sum deviations from the node's mean, which lose fewer digits than targets.
    type NodeStats: Clone + Send + Sync;
    type Side<'a>: Side<Self::Sample>
    where
        Self: 'a;

    /// Whether a side can be measured from bin stats. If not, it needs the rows themselves.
    const ADDITIVE: bool = true;
    /// Whether [`Self::bound_gains`] is implemented, and tight enough for histograms to beat sorting.
    const HAS_GAIN_BOUNDS: bool = false;
    /// Whether [`Side::sweep_uniform`] is implemented.
    const HAS_UNIFORM_SWEEP: bool = false;
    /// Whether [`Side::bound_splits`] is implemented.
    const HAS_SPLIT_BOUNDS: bool = false;
    /// Whether several outputs always take [`SquaredOutputs`], so that [`MultiOutput`] is not needed.
    const ALWAYS_JOINS_OUTPUTS: bool = false;
    /// Whether the cost is a true impurity. Then no gain exceeds it, and a split that gains nothing is
    /// still taken, as the splits below it may gain.
    const HAS_IMPURITY: bool = true;

    /// How the cost follows from the sums of some [`TargetChannels`], if it does.
    const CHANNEL_COST: Option<ChannelCost> = None;
    const HAS_CHANNELS: bool = Self::CHANNEL_COST.is_some();
    const HAS_CLASSES: bool = false;

    fn summarise(&self, samples: &[Self::Sample]) -> Summary<Self::NodeStats>;

    /// The summary of the rows in `whole` that are not in `part`, if that can be had without reading them.
    /// Weights must be counts.
    fn remainder_of_counts(
        &self,
        _whole: &Summary<Self::NodeStats>,
        _part: &Summary<Self::NodeStats>,
    ) -> Option<Summary<Self::NodeStats>> {
        None
    }

    /// The weight that the tree stores for the node.
    fn recorded_weight(&self, node: &Summary<Self::NodeStats>) -> f64 {
        node.weight
    }

    /// The impurity that the tree stores for the node.
    fn recorded_impurity(&self, node: &Summary<Self::NodeStats>) -> f64 {
        node.cost / node.weight
    }

    /// Appends the node's prediction.
    fn value(&self, node: &Summary<Self::NodeStats>, out: &mut Vec<f64>);

    /// An empty side, which the rows in `samples` may join.
    fn side<'a>(
        &'a self,
        node: &'a Summary<Self::NodeStats>,
        samples: &[Self::Sample],
    ) -> Self::Side<'a>;

    /// The magnitude of the sums in a [`UniformSweep`]. Its gains' rounding error is proportional to this.
    fn uniform_sweep_scale(&self, node: &Summary<Self::NodeStats>) -> f64 {
        node.cost
    }

    /// The magnitude of the terms that may cancel in a prediction. A prediction near zero still has a
    /// rounding error proportional to this.
    fn prediction_scale(&self, _node: &Summary<Self::NodeStats>) -> f64 {
        0.0
    }

    /// The expected gain of a binary split that is chosen without regard to the targets. Dividing the
    /// node into `k` groups in that way gains `k - 1` times as much.
    fn null_gain(&self, node: &Summary<Self::NodeStats>) -> f64;

    /// Whether the best subset of a categorical feature's levels is sure to be a prefix of the levels
    /// in order of [`Side::append_sort_key`].
    fn has_optimal_level_order(&self) -> bool {
        false
    }

    /// The number of channels in bin stats.
    fn width(&self) -> usize;

    /// Returns `add_row(histogram, bin, sample)`, which adds a row to the stats of one bin.
    fn stats_accumulator(
        &self,
        node_stats: &Self::NodeStats,
    ) -> impl Fn(&mut [f64], usize, Self::Sample);

    /// What one row adds to one channel. The width must be at most [`MAX_NARROW_WIDTH`].
    #[inline(always)]
    fn row_stat(&self, node_stats: &Self::NodeStats, sample: Self::Sample, channel: usize) -> f64 {
        let mut bin_stats = [0.0; MAX_NARROW_WIDTH];
        let add_row = self.stats_accumulator(node_stats);
        add_row(&mut bin_stats, 0, sample);
        bin_stats[channel]
    }

    /// The number of rows in one bin.
    fn rows_in(&self, bin_stats: &[f64]) -> f64 {
        bin_stats[0]
    }

    /// Adds the histogram `part` to the histogram `sums` if `sign` is one, and subtracts it if `sign` is
    /// minus one.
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

    /// The channels that [`Self::bound_gains`] reads.
    fn bounded_channels(&self) -> std::ops::Range<usize> {
        0..self.width()
    }

    /// The number of target channels in a node that is not pure.
    fn n_channels(&self, _node: &Summary<Self::NodeStats>) -> usize {
        1
    }

    /// The most of a tree's `samples` whose channels can be summed without losing what tells splits apart.
    fn max_channel_rows(&self, _samples: &[Self::Sample], _weights_are_counts: bool) -> usize {
        usize::MAX
    }

    /// Puts a subtree's rows in the order that [`Self::choose_channels`] needs, and makes room for channels.
    fn prepare_channels(
        &self,
        _rows: &mut Vec<u32>,
        _samples: &[Self::Sample],
        _weights_are_counts: bool,
    ) -> TargetChannels {
        TargetChannels::new(ChannelCost::SquaredError)
    }

    /// Chooses a node's target channels, and sets their totals. Returns exactly what [`Self::summarise`]
    /// would, but for the stats. If it chooses several classes, it does the work of [`Self::convert_rows`] too.
    fn choose_channels(
        &self,
        _rows: ListedRows<Self::Sample>,
        _targets: &mut [RowTarget],
        _out: &mut TargetChannels,
    ) -> Summary<()> {
        unreachable!("the criterion has no target channels")
    }

    /// [`Self::choose_channels`] for a node of so many rows, whose counts are known.
    fn choose_channel_of_counts(
        &self,
        _n_rows: u32,
        _counts: TwoClassCounts,
        _out: &mut TargetChannels,
    ) -> Summary<()> {
        unreachable!("the criterion has no classes")
    }

    /// Writes to `out` the targets of some rows of the node that `channels` are for.
    fn convert_rows(
        &self,
        _rows: ListedRows<Self::Sample>,
        _channels: &TargetChannels,
        _out: &mut RowTargets,
    ) {
        unreachable!("the criterion has no target channels")
    }

    /// Writes over zeros as much of a group's bin stats as [`Side::add_stats`] and [`Self::rows_in`] read.
    fn write_stats(
        &self,
        _node: &Summary<Self::NodeStats>,
        _channels: &TargetChannels,
        _group: GroupSums,
        _bin_stats: &mut [f64],
    ) {
        unreachable!("the criterion has no target channels")
    }

    /// Bounds the gain at each edge between bins and inside each bin.
    fn bound_gains(
        &self,
        _node: &Summary<Self::NodeStats>,
        _prefix: &PrefixSums,
        _out: &mut BinBounds,
    ) {
        unreachable!("the criterion has no gain bounds")
    }
}

/// The rows on one side of a split.
pub trait Side<S> {
    /// What becomes of a split whose prediction is outside the monotonic bounds. If true, the prediction
    /// is clamped and the gain lowered, as in LightGBM. If false, the split is refused, as in scikit-learn.
    const CLAMPS: bool = false;

    fn clear(&mut self);

    /// Adds the sample at index `row` of those that the side was made for.
    fn add(&mut self, row: usize, sample: S);

    /// Adds the rows of one bin.
    fn add_stats(&mut self, bin_stats: &[f64]);

    fn weight(&self) -> f64;

    /// The gain of a binary split is the sum of this over its two sides.
    fn gain_term(&self) -> f64;

    /// The gain of dividing the node into any number of groups is the sum of this over the groups. It
    /// ignores regularisation and the limits on leaves.
    fn multiway_gain_term(&self) -> f64;

    /// The prediction that monotonic constraints apply to.
    fn value(&self) -> f64;

    /// Appends the one or more numbers by which a categorical feature's levels are ordered. Sides that
    /// predict alike have keys that are close.
    fn append_sort_key(&self, out: &mut Vec<f64>);

    /// Finds the best split of sorted, evenly weighted rows in one pass.
    fn sweep_uniform(&mut self, _samples: &[S], _input: &SweepInput) -> Option<SweepResult> {
        unreachable!("the criterion has no uniform sweep")
    }

    /// Bounds the gain of each split in one cheap pass. The entries are all of the node's rows. Returns
    /// false if it cannot.
    fn bound_splits(
        &mut self,
        _samples: &[S],
        _input: &SweepInput,
        _level: fearless_simd::Level,
        _out: &mut SplitBounds,
    ) -> bool {
        unreachable!("the criterion cannot bound splits")
    }
}
