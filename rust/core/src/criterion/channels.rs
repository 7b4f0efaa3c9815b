//! A node's targets as plain numbers, for the criteria that are a squared error.
//!
//! Gini impurity is the squared error of one-hot targets. So for it as for a regression, a group of rows is
//! described by its weight `w` and by the weighted sum `s` of each of a few *target channels*. If the node's
//! are `W` and `S`, parting the group from the other rows gains, summed over the channels,
//!
//! ```text
//! multiplicity * (s W - S w)² / (W w (W - w))
//! ```
//!
//! The difference in that is exact for classes whose weights are whole numbers.

use super::mean::Mean;

/// A row's weight and target.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RowTarget {
    pub weight: f64,
    /// With one channel, what the row adds to it. With more, the channel that its weight is added to.
    pub target: f64,
}

/// The sums over a group of rows.
pub struct GroupSums<'a> {
    pub rows: f64,
    pub weight: f64,
    pub channels: &'a [f64],
}

/// The target channels of one node, which also serve the nodes below it. The buffers are reused.
#[derive(Default)]
pub struct TargetChannels {
    /// The rows that were last converted.
    pub rows: Vec<RowTarget>,
    /// By channel, the sum over the node.
    pub totals: Vec<f64>,
    /// How many times each channel counts. Two classes mirror each other, so one channel stands for both.
    pub multiplicity: f64,
    /// What a regression's one channel is the deviation from.
    pub(super) mean: Mean,
    /// By channel, its class. The class that one channel leaves out comes second.
    pub(super) classes: Vec<usize>,
    /// By class that has rows, its channel; or with one channel, what a unit of weight adds to that.
    pub(super) class_channels: Vec<f64>,
}

impl TargetChannels {
    /// Takes the rows that were last converted off the totals.
    #[inline]
    pub fn subtract_rows(&mut self) {
        match self.totals.as_mut_slice() {
            [total] => *total -= self.rows.iter().map(|row| row.target).sum::<f64>(),
            totals => self.rows.iter().for_each(|row| totals[row.channel()] -= row.weight),
        }
    }
}

impl RowTarget {
    /// The channel, if there are several.
    #[inline(always)]
    pub fn channel(self) -> usize {
        // Adding 2^52 leaves a whole number in the low bits, more cheaply than a cast.
        (self.target + (1u64 << 52) as f64).to_bits() as u16 as usize
    }
}
