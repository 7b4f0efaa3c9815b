//! The one-pass search of sorted rows, in which the right side is simply what the left has not
//! taken. That subtraction is only safe where weights are even.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::bounds::max;
use crate::kernel::{Entry, unlikely};

const MAX_SHORT_CUTS: usize = 48;

/// A request to find the best cut among sorted rows.
pub struct SweepInput<'a> {
    pub entries: &'a [Entry],
    /// The tally of the node's rows that come before these, if any do.
    pub before: Option<&'a [f64]>,
    /// The numbers of entries that may go left. Never empty, and never none or all of them.
    pub cuts: Range<usize>,
    /// The gain to exceed.
    pub gain_to_beat: f64,
    /// How much a cut must improve on an earlier one.
    pub tolerance: f64,
}

/// A cut that moves to the right, a row at a time.
pub trait UniformSweep {
    fn shift(&mut self, row: usize);
    fn set_bar(&mut self, gain_to_beat: f64);
    /// Whether the gain exceeds the bar, found without dividing.
    fn beats_bar(&self) -> bool;
    fn gain(&self) -> f64;
}

impl SweepInput<'_> {
    /// Returns the number of entries left of the first best cut, and its gain.
    #[inline(never)]
    pub fn run(&self, mut uniform_sweep: impl UniformSweep) -> Option<(usize, f64)> {
        let Range { start, end } = self.cuts;
        self.entries[..start - 1].iter().for_each(|entry| uniform_sweep.shift(entry.row()));
        if end - start <= MAX_SHORT_CUTS {
            return self.run_short(uniform_sweep);
        }
        uniform_sweep.set_bar(self.gain_to_beat);
        let mut best = None;
        let mut last = self.entries[start - 1];
        for (index, &next) in self.entries[start..end].iter().enumerate() {
            uniform_sweep.shift(last.row());
            // One branch for both conditions, as either alone is often true.
            if (last.rank() ^ next.rank()) & u32::from(uniform_sweep.beats_bar()).wrapping_neg()
                != 0
            {
                unlikely();
                let gain = uniform_sweep.gain();
                uniform_sweep.set_bar(gain + self.tolerance);
                best = Some((start + index, gain));
            }
            last = next;
        }
        best
    }

    /// Among few rows the best so far changes too often to predict, so this has no branches. Gains
    /// are not negative, so their bits order as integers do.
    #[inline(always)]
    fn run_short(&self, mut uniform_sweep: impl UniformSweep) -> Option<(usize, f64)> {
        let Range { start, end } = self.cuts;

        let mut gain_to_beat =
            if self.gain_to_beat < 0.0 { -1 } else { self.gain_to_beat.abs().to_bits() as i64 };
        let (mut best, mut best_gain, mut last) = (0, 0, self.entries[start - 1]);
        for (cut, &next) in (start..).zip(&self.entries[start..end]) {
            uniform_sweep.shift(last.row());
            let gain = max(uniform_sweep.gain(), 0.0);
            let offered =
                select_unpredictable(last.rank() != next.rank(), gain.to_bits() as i64, -1);
            let wins = offered > gain_to_beat;
            gain_to_beat =
                select_unpredictable(wins, (gain + self.tolerance).to_bits() as i64, gain_to_beat);
            best_gain = select_unpredictable(wins, offered, best_gain);
            (best, last) = (select_unpredictable(wins, cut, best), next);
        }
        (best > 0).then(|| (best, f64::from_bits(best_gain as u64)))
    }
}

/// Squared error, and two-class Gini as the squared error of an indicator. With `D` the left sum of
/// weighted deviations from the node's mean, the gain is `scale D² / (left weight * right weight)`.
pub struct Deviations<'a> {
    /// By row, its weighted deviation and its weight.
    terms: &'a [[f64; 2]],
    /// The sums of those on the left.
    left: [f64; 2],
    total_weight: f64,
    scale: f64,
    per_scale: f64,
    scaled_bar: f64,
}

impl<'a> Deviations<'a> {
    #[inline(always)]
    pub fn new(terms: &'a [[f64; 2]], left: [f64; 2], total_weight: f64, scale: f64) -> Self {
        Self { terms, left, total_weight, scale, per_scale: 1.0 / scale, scaled_bar: 0.0 }
    }
}

impl UniformSweep for Deviations<'_> {
    #[inline(always)]
    fn shift(&mut self, row: usize) {
        let terms = self.terms[row];
        self.left = [self.left[0] + terms[0], self.left[1] + terms[1]];
    }

    #[inline(always)]
    fn set_bar(&mut self, gain_to_beat: f64) {
        self.scaled_bar = gain_to_beat * self.per_scale;
    }

    #[inline(always)]
    fn beats_bar(&self) -> bool {
        let [sum, weight] = self.left;
        sum * sum > self.scaled_bar * weight * (self.total_weight - weight)
    }

    #[inline(always)]
    fn gain(&self) -> f64 {
        let [sum, weight] = self.left;
        self.scale * sum * sum / (weight * (self.total_weight - weight))
    }
}
