//! The one-pass search of sorted, unweighted rows, where counts are exact and the right side is
//! simply what the left has not taken.

use std::ops::Range;

use crate::kernel::{Entry, unlikely};

/// A request to find the best cut among sorted rows.
pub struct Slide<'a> {
    pub entries: &'a [Entry],
    /// The tally of the node's rows that come before these, if any do.
    pub before: Option<&'a [f64]>,
    /// The numbers of entries that may go left. Never empty, and never none or all of them.
    pub cuts: Range<usize>,
    /// The gain to exceed.
    pub bar: f64,
    /// How much a cut must improve on an earlier one.
    pub tolerance: f64,
}

/// A cut that moves to the right, a row at a time.
pub trait Slider {
    fn shift(&mut self, row: usize);
    fn set_bar(&mut self, bar: f64);
    /// Whether the gain exceeds the bar, found without dividing.
    fn beats_bar(&self) -> bool;
    fn gain(&self) -> f64;
}

impl Slide<'_> {
    /// Returns the number of entries left of the first best cut, and its gain.
    #[inline(always)]
    pub fn run(&self, mut slider: impl Slider) -> Option<(usize, f64)> {
        let Range { start, end } = self.cuts;
        self.entries[..start - 1].iter().for_each(|entry| slider.shift(entry.row()));
        slider.set_bar(self.bar);
        let mut best = None;
        for (cut, pair) in (start..).zip(self.entries[start - 1..end].windows(2)) {
            slider.shift(pair[0].row());
            if slider.beats_bar() & (pair[0].rank() != pair[1].rank()) {
                unlikely();
                let gain = slider.gain();
                slider.set_bar(gain + self.tolerance);
                best = Some((cut, gain));
            }
        }
        best
    }
}

/// Squared error, and two-class Gini as the squared error of an indicator. With `D` the left sum of
/// deviations from the node's mean, the gain is `scale * D² / (left rows * right rows)`.
pub struct Deviations<'a> {
    deviations: &'a [f64],
    sum: f64,
    /// Left rows times right rows, and what the next shift adds to that.
    product: f64,
    step: f64,
    scale: f64,
    scaled_bar: f64,
}

impl<'a> Deviations<'a> {
    #[inline(always)]
    pub fn new(deviations: &'a [f64], sum: f64, left: f64, rows: f64, scale: f64) -> Self {
        let (product, step) = (left * (rows - left), rows - 2.0 * left - 1.0);
        Self { deviations, sum, product, step, scale, scaled_bar: 0.0 }
    }
}

impl Slider for Deviations<'_> {
    #[inline(always)]
    fn shift(&mut self, row: usize) {
        self.sum += self.deviations[row];
        self.product += self.step;
        self.step -= 2.0;
    }

    #[inline(always)]
    fn set_bar(&mut self, bar: f64) {
        self.scaled_bar = bar / self.scale;
    }

    #[inline(always)]
    fn beats_bar(&self) -> bool {
        self.sum * self.sum > self.scaled_bar * self.product
    }

    #[inline(always)]
    fn gain(&self) -> f64 {
        self.scale * self.sum * self.sum / self.product
    }
}
