//! Tallying rows by their codes.

use std::borrow::Cow;

use fearless_simd::dispatch;
use smallvec::SmallVec;

use super::Coded;
use crate::criterion::Criterion;
use crate::split::Context;

/// Columns are tallied this many at a time. That shares the reading of a row's sample, and keeps a
/// run of equal codes from making each addition wait for the last.
const GROUP: usize = 4;
/// A column of few bins has long runs, so its rows go to so many copies of its histogram in turn.
const COPIES: usize = 4;
const ROWS_PER_COPIED_SUM: usize = 8;
const MIN_BLOCK_ROWS: usize = 1 << 16;
const MAX_BLOCKS: usize = 32;

/// Sets each column's histogram.
pub fn fill<C: Criterion>(
    context: &Context<C>,
    frame: &C::Frame,
    samples: &[C::Sample],
    columns: &mut [&mut Coded],
) {
    let (criterion, runtime) = (&context.criterion, context.runtime);
    // Every block has histograms of its own, which must stay small beside its rows.
    let block_rows =
        samples.len().div_ceil(MAX_BLOCKS).max(MIN_BLOCK_ROWS).max(4096 * criterion.width());
    let per_group = columns.len().div_ceil(columns.len().div_ceil(GROUP).max(1)).max(1);
    let starts = (0..samples.len()).step_by(block_rows);
    let tasks = starts.flat_map(|start| columns.chunks(per_group).map(move |group| (start, group)));
    let histograms = runtime.map(samples.len() * columns.len() / 2, tasks, |(start, group)| {
        let rows = start..samples.len().min(start + block_rows);
        let samples = if runtime.stopped() { &[] } else { &samples[rows.clone()] };
        let copies = |column: &Coded| match column.n_tallies() {
            tallies if tallies * COPIES <= 256 && rows.len() >= ROWS_PER_COPIED_SUM * tallies * criterion.width() => COPIES,
            _ => 1,
        };
        let length = |column: &Coded| column.n_tallies() * criterion.width();
        dispatch!(runtime.level, _ => {
            let mut codes = SmallVec::<[_; GROUP]>::new();
            for column in group {
                let own = &column.codes[rows.clone()];
                codes.push(if copies(column) > 1 { Cow::Owned(in_turn(own, column.n_tallies() as u8)) } else { Cow::Borrowed(own) });
            }
            let tally = TallyRows { criterion, frame, samples, codes: &codes };
            let mut histograms = tally.run(group.iter().map(|column| copies(column) * length(column)));
            for (histogram, column) in histograms.iter_mut().zip(group) {
                let (sums, others) = histogram.split_at_mut(length(column));
                for copy in others.chunks_exact(sums.len()) {
                    sums.iter_mut().zip(copy).for_each(|(sum, term)| *sum += term);
                }
                histogram.truncate(length(column));
            }
            histograms
        })
    });
    for (index, histogram) in histograms.into_iter().flatten().enumerate() {
        let is_first = index < columns.len();
        let sums = &mut columns[index % columns.len()].histogram;
        if is_first {
            *sums = histogram;
        } else {
            sums.iter_mut().zip(histogram).for_each(|(sum, term)| *sum += term);
        }
    }
}

/// Codes for [`COPIES`] histograms end to end.
#[inline(always)]
fn in_turn(codes: &[u8], n_tallies: u8) -> Vec<u8> {
    let offsets: [u8; 64] = std::array::from_fn(|row| (row % COPIES) as u8 * n_tallies);
    let mut codes = codes.to_vec();
    for block in codes.as_chunks_mut::<64>().0 {
        block.iter_mut().zip(offsets).for_each(|(code, offset)| *code += offset);
    }
    codes
}

/// The rows of one task, and the codes of up to [`GROUP`] columns.
struct TallyRows<'a, C: Criterion> {
    criterion: &'a C,
    frame: &'a C::Frame,
    samples: &'a [C::Sample],
    codes: &'a [Cow<'a, [u8]>],
}

/// Room for every code that a byte holds. The extra line keeps columns in different cache sets.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Aligned<const WIDTH: usize> {
    cells: [[f64; WIDTH]; 256],
    _line: [f64; 8],
}

impl<C: Criterion> TallyRows<'_, C> {
    /// Returns histograms of these lengths.
    #[inline(always)]
    fn run(&self, lengths: impl Iterator<Item = usize>) -> Vec<Vec<f64>> {
        // With narrow tallies of a known width, the loop needs no multiplication or bounds check.
        match self.criterion.width() {
            2 => self.narrow::<2>(lengths),
            3 => self.narrow::<3>(lengths),
            4 => self.narrow::<4>(lengths),
            _ => {
                let mut histograms: Vec<_> = lengths.map(|length| vec![0.0; length]).collect();
                let mut sums = histograms.iter_mut();
                self.add_all::<0>(std::array::from_fn(|_| {
                    sums.next().map_or(&mut [][..], Vec::as_mut_slice)
                }));
                histograms
            }
        }
    }

    #[inline(always)]
    fn narrow<const WIDTH: usize>(&self, lengths: impl Iterator<Item = usize>) -> Vec<Vec<f64>> {
        let mut room = [Aligned { cells: [[0.0; WIDTH]; 256], _line: [0.0; 8] }; GROUP];
        self.add_all::<WIDTH>(room.each_mut().map(|histogram| histogram.cells.as_flattened_mut()));
        room.iter()
            .zip(lengths)
            .map(|(histogram, length)| histogram.cells.as_flattened()[..length].to_vec())
            .collect()
    }

    /// `WIDTH` is a tally's, or zero for any.
    #[inline(always)]
    fn add_all<const WIDTH: usize>(&self, [a, b, c, d]: [&mut [f64]; GROUP]) {
        match self.codes.len() {
            1 => self.add::<WIDTH, _>([a]),
            2 => self.add::<WIDTH, _>([a, b]),
            3 => self.add::<WIDTH, _>([a, b, c]),
            _ => self.add::<WIDTH, _>([a, b, c, d]),
        }
    }

    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "one index lets the bounds checks merge")]
    fn add<const WIDTH: usize, const N: usize>(&self, histograms: [&mut [f64]; N]) {
        let mut codes = [&[][..]; N];
        for column in 0..N {
            codes[column] = &self.codes[column][..self.samples.len()];
        }
        // Said again here, where the compiler can use it.
        assert!(WIDTH == 0 || self.criterion.width() == WIDTH);
        let tally = self.criterion.tallier(self.frame);
        for row in 0..self.samples.len() {
            let sample = self.samples[row];
            for column in 0..N {
                tally(histograms[column], usize::from(codes[column][row]), sample);
            }
        }
    }
}
