//! Tallying rows by their codes.

use fearless_simd::dispatch;

use super::Coded;
use crate::criterion::Criterion;
use crate::split::Context;

/// Columns are tallied this many at a time. That shares the reading of a row's sample, and keeps a
/// run of equal codes from making each addition wait for the last.
const GROUP: usize = 4;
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
    let starts = (0..samples.len()).step_by(block_rows);
    let tasks = starts.flat_map(|start| columns.chunks(GROUP).map(move |group| (start, group)));
    let histograms = runtime.map(samples.len() * columns.len() / 2, tasks, |(start, group)| {
        let rows = start..samples.len().min(start + block_rows);
        let codes: Vec<_> = group.iter().map(|column| &column.codes[rows.clone()]).collect();
        let samples = if runtime.stopped() { &[] } else { &samples[rows] };
        let lengths = group.iter().map(|column| column.n_tallies() * criterion.width());
        let tally = TallyRows { criterion, frame, samples, codes: &codes };
        dispatch!(runtime.level, _ => tally.run(lengths))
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

/// The rows of one task, and the codes of up to [`GROUP`] columns.
struct TallyRows<'a, C: Criterion> {
    criterion: &'a C,
    frame: &'a C::Frame,
    samples: &'a [C::Sample],
    codes: &'a [&'a [u8]],
}

/// Room for every code that a byte holds. The extra line keeps columns in different cache sets.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Aligned<const CELLS: usize> {
    cells: [f64; CELLS],
    _line: [f64; 8],
}

impl<C: Criterion> TallyRows<'_, C> {
    /// Returns histograms of these lengths.
    #[inline(always)]
    fn run(&self, lengths: impl Iterator<Item = usize>) -> Vec<Vec<f64>> {
        // With narrow tallies of a known width, the loop needs no multiplication or bounds check.
        match self.criterion.width() {
            2 => self.narrow::<{ 2 * 256 }>(lengths),
            3 => self.narrow::<{ 3 * 256 }>(lengths),
            4 => self.narrow::<{ 4 * 256 }>(lengths),
            _ => {
                let mut histograms: Vec<_> = lengths.map(|length| vec![0.0; length]).collect();
                match histograms.as_mut_slice() {
                    [a, b, c, d] => self.add([a, b, c, d], 0),
                    few => (0..few.len()).for_each(|column| self.add([&mut few[column]], column)),
                }
                histograms
            }
        }
    }

    #[inline(always)]
    fn narrow<const CELLS: usize>(&self, lengths: impl Iterator<Item = usize>) -> Vec<Vec<f64>> {
        let mut room = [Aligned { cells: [0.0; CELLS], _line: [0.0; 8] }; GROUP];
        let [a, b, c, d] = room.each_mut().map(|histogram| histogram.cells.as_mut_slice());
        match self.codes.len() {
            1 => self.add([a], 0),
            2 => self.add([a, b], 0),
            3 => self.add([a, b, c], 0),
            _ => self.add([a, b, c, d], 0),
        }
        room.iter()
            .zip(lengths)
            .map(|(histogram, length)| histogram.cells[..length].to_vec())
            .collect()
    }

    /// Tallies `N` columns, starting with the column `first`.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "one index lets the bounds checks merge")]
    fn add<const N: usize>(&self, histograms: [&mut [f64]; N], first: usize) {
        let mut codes = [&[][..]; N];
        for column in 0..N {
            codes[column] = &self.codes[first + column][..self.samples.len()];
        }
        let tally = self.criterion.tallier(self.frame);
        for row in 0..self.samples.len() {
            let sample = self.samples[row];
            for column in 0..N {
                tally(histograms[column], usize::from(codes[column][row]), sample);
            }
        }
    }
}
