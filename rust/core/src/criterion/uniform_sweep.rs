//! The one-pass search of sorted rows. As in scikit-learn's `BestSplitter`, the right side's sums are the
//! node's minus the left side's. That subtraction is only precise where weights are even.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::bounds::max;
use crate::kernel::{Entry, unlikely};

/// A sweep of up to this many positions is faster without branches.
const MAX_BRANCHLESS_POSITIONS: usize = 48;

/// A request to find the best split among sorted rows.
pub struct SweepInput<'a> {
    pub entries: &'a [Entry],
    /// The bin stats of the node's rows that come before these, if any do.
    pub before: Option<&'a [f64]>,
    /// The splits to try, each as the number of entries on its left. There is at least one, and each
    /// leaves an entry on both sides.
    pub positions: Range<usize>,
    pub gain_to_beat: f64,
    /// How much a split must improve on an earlier one.
    pub tolerance: f64,
}

/// The best split that a sweep found.
#[derive(Clone, Copy)]
pub struct SweepResult {
    /// The number of entries on the left.
    pub position: usize,
    pub gain: f64,
}

/// A criterion's running sums for a split whose threshold rises a row at a time.
pub trait UniformSweep {
    /// Moves a row from the right side to the left.
    fn move_left(&mut self, row: usize);
    fn set_gain_to_beat(&mut self, gain_to_beat: f64);
    /// Whether the gain exceeds the gain to beat. Cheaper than [`Self::gain`], as it does not divide.
    fn is_better(&self) -> bool;
    fn gain(&self) -> f64;
}

impl SweepInput<'_> {
    /// The first of the best splits, if it exceeds the gain to beat.
    #[inline(never)]
    pub fn run(&self, mut sweep: impl UniformSweep) -> Option<SweepResult> {
        let Range { start, end } = self.positions;
        for entry in &self.entries[..start - 1] {
            sweep.move_left(entry.row());
        }
        if end - start <= MAX_BRANCHLESS_POSITIONS {
            return self.run_branchless(sweep);
        }
        sweep.set_gain_to_beat(self.gain_to_beat);
        let mut best = None;
        let mut last_left = self.entries[start - 1];
        for (index, &first_right) in self.entries[start..end].iter().enumerate() {
            sweep.move_left(last_left.row());
            // A split must be better and fall between different values. Either alone is often true, so
            // both are tested in one branch, which is rarely taken.
            let rank_difference = last_left.rank() ^ first_right.rank();
            let ones_if_better = u32::from(sweep.is_better()).wrapping_neg();
            if rank_difference & ones_if_better != 0 {
                unlikely();
                let gain = sweep.gain();
                sweep.set_gain_to_beat(gain + self.tolerance);
                best = Some(SweepResult { position: start + index, gain });
            }
            last_left = first_right;
        }
        best
    }

    /// Among few rows the best split changes too often for a branch to be predicted. Gains are not
    /// negative, so their bits order as integers do, and integers can be selected without a branch.
    #[inline(always)]
    fn run_branchless(&self, mut sweep: impl UniformSweep) -> Option<SweepResult> {
        const BELOW_ANY_GAIN: i64 = -1;
        let Range { start, end } = self.positions;

        let mut bits_to_beat = if self.gain_to_beat < 0.0 {
            BELOW_ANY_GAIN
        } else {
            // Minus zero has its sign bit set.
            self.gain_to_beat.abs().to_bits() as i64
        };
        let mut best_position = 0;
        let mut best_bits = 0;
        let mut last_left = self.entries[start - 1];
        for (position, &first_right) in (start..).zip(&self.entries[start..end]) {
            sweep.move_left(last_left.row());
            let gain = max(sweep.gain(), 0.0);
            let values_differ = last_left.rank() != first_right.rank();
            let bits = select_unpredictable(values_differ, gain.to_bits() as i64, BELOW_ANY_GAIN);
            let wins = bits > bits_to_beat;
            bits_to_beat =
                select_unpredictable(wins, (gain + self.tolerance).to_bits() as i64, bits_to_beat);
            best_bits = select_unpredictable(wins, bits, best_bits);
            best_position = select_unpredictable(wins, position, best_position);
            last_left = first_right;
        }
        if best_position == 0 {
            return None;
        }
        Some(SweepResult { position: best_position, gain: f64::from_bits(best_bits as u64) })
    }
}

/// The weighted deviation from the node's prediction, and the weight, of one row or of several. The two
/// are adjacent so that one vector addition updates both.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct WeightedDeviation {
    pub deviation: f64,
    pub weight: f64,
}

/// The sweep of squared error, and of two-class Gini, which is the squared error of an indicator.
///
/// With `D` the left side's weighted deviation, the gain is `scale D² / (left weight * right weight)`.
pub struct DeviationSweep<'a> {
    rows: &'a [WeightedDeviation],
    left: WeightedDeviation,
    total_weight: f64,
    scale: f64,
    inverse_scale: f64,
    /// The gain to beat, divided by `scale`.
    unscaled_gain_to_beat: f64,
}

impl<'a> DeviationSweep<'a> {
    #[inline(always)]
    pub fn new(
        rows: &'a [WeightedDeviation],
        left: WeightedDeviation,
        total_weight: f64,
        scale: f64,
    ) -> Self {
        let inverse_scale = 1.0 / scale;
        Self { rows, left, total_weight, scale, inverse_scale, unscaled_gain_to_beat: 0.0 }
    }
}

impl UniformSweep for DeviationSweep<'_> {
    #[inline(always)]
    fn move_left(&mut self, row: usize) {
        let moved = self.rows[row];
        self.left = WeightedDeviation {
            deviation: self.left.deviation + moved.deviation,
            weight: self.left.weight + moved.weight,
        };
    }

    #[inline(always)]
    fn set_gain_to_beat(&mut self, gain_to_beat: f64) {
        self.unscaled_gain_to_beat = gain_to_beat * self.inverse_scale;
    }

    #[inline(always)]
    fn is_better(&self) -> bool {
        let WeightedDeviation { deviation, weight } = self.left;
        deviation * deviation > self.unscaled_gain_to_beat * weight * (self.total_weight - weight)
    }

    #[inline(always)]
    fn gain(&self) -> f64 {
        let WeightedDeviation { deviation, weight } = self.left;
        self.scale * deviation * deviation / (weight * (self.total_weight - weight))
    }
}
