//! The two sides of every edge between a feature's bins.

use super::best::{Cut, Missing, Pick, Spot};
use super::judge::{Judge, Part};
use crate::criterion::Criterion;

/// Each side is summed from its own end, so that a light side is exact beside a heavy one.
#[derive(Default)]
pub struct Ladder {
    width: usize,
    before: Vec<f64>,
    after: Vec<f64>,
}

impl Ladder {
    /// Sums a histogram, whose last tally is of the missing rows.
    pub fn climb(&mut self, histogram: &[f64], width: usize, missing: Missing) {
        let (bins, absent) = histogram.split_at(histogram.len() - width);
        self.width = width;
        self.before.resize(histogram.len(), 0.0);
        self.after.resize(histogram.len(), 0.0);
        let (before, after) = (&mut self.before[..], &mut self.after[..]);
        for (channel, &absent) in absent.iter().enumerate() {
            let (mut left, mut right) =
                if missing == Missing::Left { (absent, 0.0) } else { (0.0, absent) };
            let (mut low, mut high) = (channel, bins.len() + channel);
            (before[low], after[high]) = (left, right);
            while high >= width {
                (left, right) = (left + bins[low], right + bins[high - width]);
                (low, high) = (low + width, high - width);
                (before[low], after[high]) = (left, right);
            }
        }
    }

    /// The tallies of the rows before the bin `start` and from the bin `end` on.
    pub fn around(&self, start: usize, end: usize) -> (&[f64], &[f64]) {
        let width = self.width;
        (&self.before[start * width..][..width], &self.after[end * width..][..width])
    }

    /// The cut after a bin. Its gain is minus infinity if it is not allowed.
    pub fn cut_after<C: Criterion>(
        &self,
        judge: &Judge<C>,
        side: &mut C::Side<'_>,
        pick: Pick,
        missing: Missing,
        bin: usize,
    ) -> Cut {
        let direction = judge.context.rules.direction(pick.feature);
        let (left, right) = self.around(bin + 1, bin + 1);
        let left_rows = judge.context.criterion.rows_in(left) as u32;
        let [left, right] = [left, right].map(|tally| Part::of_tally(side, tally, direction));
        let gain = judge.gain(left, right, left_rows, direction);
        Cut { gain, pick, missing, left_rows, spot: Spot::AfterBin(bin as u8) }
    }
}
