//! A node's targets as plain numbers, from whose sums the gain of a split follows.
//!
//! Gini impurity is the squared error of one-hot targets. So for it as for a regression, a group of rows is
//! described by its weight `w` and by the weighted sum `s` of each of a few *target channels*. If the node's
//! are `W` and `S`, parting the group from the other rows gains, summed over the channels,
//!
//! ```text
//! multiplicity * (s W - S w)² / (W w (W - w))
//! ```
//!
//! The difference in that is exact for classes whose weights are whole numbers. Entropy and the Poisson
//! deviance take the same sums as Gini and squared error, and differ only in that last step.

use super::mean::Mean;
use crate::kernel::indicator;

/// The most channels that a node may have.
pub const MAX_CHANNELS: usize = 64;

/// Weights are *counts* if, scaled to below two, they have at most this many bits after the point.
pub const COUNT_FRACTION_BITS: u32 = 8;

/// How a cost follows from the sums of target channels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChannelCost {
    SquaredError,
    /// The channels are classes, and the weights are counts.
    Entropy,
    /// The one channel is the deviation from a mean.
    Poisson,
}

/// Some rows of a table, and the samples of all its rows.
#[derive(Clone, Copy)]
pub struct ListedRows<'a, S> {
    pub rows: &'a [u32],
    pub samples: &'a [S],
}

impl<S: Copy> ListedRows<'_, S> {
    #[inline(always)]
    pub fn sample(&self, row: u32) -> S {
        self.samples[row as usize]
    }

    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = S> + Clone {
        self.rows.iter().map(|&row| self.sample(row))
    }
}

/// A row's weight and target.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct RowTarget {
    pub weight: f64,
    /// With one channel, what the row adds to it. With several classes, it names the channel that gets its
    /// weight.
    pub target: f64,
}

/// The targets of a table's rows.
pub struct RowTargets {
    pub by_row: Vec<RowTarget>,
    /// With several outputs, what each row adds to the channels: by row, then four channels at a time.
    pub vectors: Vec<[f64; 4]>,
}

impl RowTargets {
    pub fn new(n_rows: usize, channels: &TargetChannels) -> Self {
        Self {
            by_row: vec![RowTarget::default(); n_rows],
            vectors: vec![[0.0; 4]; n_rows * channels.output_means.len().div_ceil(4)],
        }
    }
}

/// The weights of a node's only two classes, if they are counts.
///
/// Sums of counts are exact in any order. So the nodes below can get theirs from the search, without reading
/// their rows, and the second class stays the one channel throughout.
#[derive(Clone, Copy)]
pub struct TwoClassCounts {
    pub(super) classes: [u32; 2],
    pub(super) weights: [f64; 2],
}

impl TwoClassCounts {
    /// Those of a group of the node's rows, given its weight and the sum of its channel; or of the other rows.
    #[inline(always)]
    pub fn part(self, group: RowTarget, is_complement: bool) -> Self {
        let group = [group.weight - group.target, group.target];
        // Multiplying stands in for a branch, which would be mispredicted.
        let whole = indicator(is_complement);
        let sign = 1.0 - 2.0 * whole;
        Self {
            weights: [0, 1].map(|class| whole * self.weights[class] + sign * group[class]),
            ..self
        }
    }
}

/// The sums over a group of rows.
pub struct GroupSums<'a> {
    pub rows: f64,
    pub weight: f64,
    pub channels: &'a [f64],
}

/// The target channels of one node, which can also serve the nodes below it.
#[derive(Clone)]
pub struct TargetChannels {
    pub cost: ChannelCost,
    pub(super) n_channels: usize,
    /// By channel, the sum over the node.
    pub(super) totals: [f64; MAX_CHANNELS],
    /// How many times each channel counts. Two classes mirror each other, so one channel stands for both.
    pub multiplicity: f64,
    /// What a regression's one channel is the deviation from.
    pub(super) mean: Mean,
    /// With several outputs, the same for each channel; and what the node predicts.
    pub(super) output_means: Vec<Mean>,
    pub(super) predictions: Vec<f64>,
    /// Under Poisson, half the least weighted target above zero; and whether the node has two rows above zero,
    /// without which a side would predict zero.
    pub(super) least_observed: f64,
    pub(super) allows_split: bool,
    /// The classes that may have rows, in increasing order, and their weights. Each has a channel, or of two
    /// just the one at `only_channel`.
    pub(super) n_classes: usize,
    pub(super) classes: [u32; MAX_CHANNELS],
    pub(super) class_weights: [f64; MAX_CHANNELS],
    pub(super) only_channel: usize,
    /// By class, the target of its rows; or with one channel, what a unit of weight adds to that.
    pub(super) class_channels: Vec<f64>,
    pub(super) weights_are_counts: bool,
    /// Under entropy, the greatest power of two that every weight is a multiple of.
    pub(super) count_unit: f64,
}

impl TargetChannels {
    /// For one output that is a number.
    pub(super) fn new(cost: ChannelCost) -> Self {
        Self {
            cost,
            n_channels: 1,
            totals: [0.0; MAX_CHANNELS],
            multiplicity: 1.0,
            mean: Mean::default(),
            output_means: Vec::new(),
            predictions: Vec::new(),
            least_observed: 0.0,
            allows_split: true,
            n_classes: 0,
            classes: [0; MAX_CHANNELS],
            class_weights: [0.0; MAX_CHANNELS],
            only_channel: 0,
            class_channels: Vec::new(),
            weights_are_counts: false,
            count_unit: 1.0,
        }
    }

    /// By channel, the sum over the node.
    #[inline(always)]
    pub fn totals(&self) -> &[f64] {
        &self.totals[..self.n_channels]
    }

    #[inline(always)]
    pub fn are_class_counts(&self) -> bool {
        self.weights_are_counts && self.n_classes > 0
    }

    /// Whether the rows' targets are [`RowTargets::vectors`].
    #[inline(always)]
    pub fn are_outputs(&self) -> bool {
        !self.output_means.is_empty()
    }

    /// Whether choosing the channels has also converted the node's rows.
    #[inline(always)]
    pub fn have_converted_rows(&self) -> bool {
        self.n_classes > 2
    }

    #[inline(always)]
    pub fn allows_split(&self) -> bool {
        self.allows_split
    }

    #[inline(always)]
    pub fn least_observed(&self) -> f64 {
        self.least_observed
    }

    #[inline(always)]
    pub fn count_unit(&self) -> f64 {
        self.count_unit
    }

    #[inline(always)]
    pub fn two_class_counts(&self) -> Option<TwoClassCounts> {
        let ([first, second, ..], [first_weight, second_weight, ..]) =
            (&self.classes, &self.class_weights);
        (self.weights_are_counts && self.n_classes == 2).then_some(TwoClassCounts {
            classes: [*first, *second],
            weights: [*first_weight, *second_weight],
        })
    }

    /// What a regression's node predicts.
    #[inline(always)]
    pub fn mean(&self) -> f64 {
        self.mean.value
    }

    /// What a node of several outputs predicts.
    #[inline(always)]
    pub fn predictions(&self) -> &[f64] {
        &self.predictions
    }

    /// The classes that may have rows in the node, each with its share of the node's `weight`.
    #[inline(always)]
    pub fn class_shares(&self, weight: f64) -> impl Iterator<Item = (u32, f64)> {
        let classes = self.classes.iter().zip(&self.class_weights[..self.n_classes]);
        classes.map(move |(&class, class_weight)| (class, class_weight / weight))
    }

    /// Takes some rows off the totals.
    #[inline]
    pub fn subtract(&mut self, rows: &[u32], targets: &RowTargets) {
        let (are_outputs, listed) =
            (self.are_outputs(), ListedRows { rows, samples: &targets.by_row });
        match &mut self.totals[..self.n_channels] {
            [total] => *total -= listed.iter().map(|row| row.target).sum::<f64>(),
            totals if are_outputs => {
                let stride = totals.len().div_ceil(4);
                for &row in rows {
                    let terms = targets.vectors[row as usize * stride..].as_flattened();
                    totals.iter_mut().zip(terms).for_each(|(total, term)| *total -= term);
                }
            }
            totals => listed.iter().for_each(|row| totals[row.channel()] -= row.weight),
        }
    }
}

impl RowTarget {
    /// The target of a row in one of several channels: a double that has the number in its low bits, which is
    /// cheaper than converting it.
    #[inline(always)]
    pub(super) fn of_channel(channel: usize) -> f64 {
        f64::from_bits(1f64.to_bits() | channel as u64)
    }

    /// The channel, if there are several.
    #[inline(always)]
    pub fn channel(self) -> usize {
        self.target.to_bits() as u16 as usize
    }
}
