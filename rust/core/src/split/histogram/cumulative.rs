//! The two sides of every edge between a feature's bins.

use crate::criterion::Criterion;
use crate::split::best::{Cut, Missing, Pick, Spot};
use crate::split::judge::{Judge, Part};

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
        self.width = width;
        self.before.resize(histogram.len(), 0.0);
        self.after.resize(histogram.len(), 0.0);
        // Several channels at a time, as each sum waits for the one before it.
        let fours = width - width % 4;
        (0..fours).step_by(4).for_each(|first| self.climb_channels::<4>(histogram, first, missing));
        match width % 4 {
            0 => {}
            1 => self.climb_channels::<1>(histogram, fours, missing),
            2 => self.climb_channels::<2>(histogram, fours, missing),
            _ => self.climb_channels::<3>(histogram, fours, missing),
        }
    }

    fn climb_channels<const N: usize>(
        &mut self,
        histogram: &[f64],
        first: usize,
        missing: Missing,
    ) {
        let (width, channels) = (self.width, first..first + N);
        let read =
            |tally: &[f64]| -> [f64; N] { tally[channels.clone()].try_into().expect("N long") };
        let (bins, absent) = histogram.split_at(histogram.len() - width);
        let mut ends = [read(absent), [0.0; N]];
        ends.swap(0, usize::from(missing != Missing::Left));
        let [mut left, mut right] = ends;
        let step = |sums: &mut [f64; N], bin: &[f64], out: &mut [f64]| {
            sums.iter_mut().zip(read(bin)).for_each(|(sum, term)| *sum += term);
            out[channels.clone()].copy_from_slice(sums);
        };
        self.before[channels.clone()].copy_from_slice(&left);
        self.after[bins.len()..][channels.clone()].copy_from_slice(&right);
        for (bin, out) in bins.chunks_exact(width).zip(self.before[width..].chunks_exact_mut(width))
        {
            step(&mut left, bin, out);
        }
        for (bin, out) in
            bins.rchunks_exact(width).zip(self.after[..bins.len()].rchunks_exact_mut(width))
        {
            step(&mut right, bin, out);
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
