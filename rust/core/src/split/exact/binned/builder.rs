//! Building histograms from columns of codes.
//!
//! Adding a row to a bin has to wait for the last addition to that bin. Two things keep the processor busy
//! through a run of equal codes:
//!
//! 1. Several columns are built in one pass, which also shares the reading of each row's sample.
//! 2. A column with few bins has several copies of its histogram, which take its rows in turn and are added
//!    up at the end, as in the byte counting of zstd.

use std::borrow::Cow;
use std::ops::Range;

use fearless_simd::dispatch;
use smallvec::SmallVec;

use super::CodedColumn;
use crate::criterion::Criterion;
use crate::split::TreeContext;

const COLUMNS_PER_PASS: usize = 4;
const COPIES: usize = 4;
/// Copies have to be cleared and added up, which pays only with this many rows for each sum in a histogram.
const MIN_ROWS_PER_COPIED_SUM: usize = 8;
/// Rows are shared between tasks in blocks. Each block has separate histograms, which must stay small
/// beside its rows.
const MIN_BLOCK_ROWS: usize = 1 << 16;
const MIN_BLOCK_ROWS_PER_CHANNEL: usize = 4096;
const MAX_BLOCKS: usize = 32;

/// Sets the histogram of each of `columns`, whose rows have these samples.
pub fn build_histograms<C: Criterion>(
    context: &TreeContext<C>,
    node_stats: &C::NodeStats,
    samples: &[C::Sample],
    columns: &mut [&mut CodedColumn],
) {
    let n_rows = samples.len();
    let n_columns = columns.len();
    let block_rows = n_rows
        .div_ceil(MAX_BLOCKS)
        .max(MIN_BLOCK_ROWS)
        .max(MIN_BLOCK_ROWS_PER_CHANNEL * context.criterion.width());
    // Passes are made equally wide: five columns go as three and two.
    let n_passes = n_columns.div_ceil(COLUMNS_PER_PASS).max(1);
    let pass_columns = n_columns.div_ceil(n_passes).max(1);

    let block_starts = (0..n_rows).step_by(block_rows);
    let tasks = block_starts
        .flat_map(|start| columns.chunks(pass_columns).map(move |group| (start, group)));
    let by_task = context.runtime.map(n_rows * n_columns / 2, tasks, |(start, group)| {
        let rows = start..n_rows.min(start + block_rows);
        dispatch!(context.runtime.level, _ => build_block(context, node_stats, samples, rows, group))
    });

    // The results come block by block, and within a block column by column.
    for (index, block_stats) in by_task.into_iter().flatten().enumerate() {
        let bin_stats = &mut columns[index % n_columns].bin_stats;
        if index < n_columns {
            *bin_stats = block_stats;
        } else {
            add_to(bin_stats, &block_stats);
        }
    }
}

/// The histograms of up to [`COLUMNS_PER_PASS`] columns over one block of rows.
#[inline(always)]
fn build_block<C: Criterion>(
    context: &TreeContext<C>,
    node_stats: &C::NodeStats,
    samples: &[C::Sample],
    rows: Range<usize>,
    columns: &[&mut CodedColumn],
) -> Vec<Vec<f64>> {
    let criterion = &context.criterion;
    // Whatever is returned after a stop is discarded.
    let samples = if context.runtime.stopped() { &[] } else { &samples[rows.clone()] };
    let n_sums = |column: &CodedColumn| column.n_codes() * criterion.width();
    let n_copies = |column: &CodedColumn| {
        let fits_in_byte = column.n_codes() * COPIES <= 256;
        if fits_in_byte && rows.len() >= MIN_ROWS_PER_COPIED_SUM * n_sums(column) {
            COPIES
        } else {
            1
        }
    };

    let mut codes = SmallVec::<[_; COLUMNS_PER_PASS]>::new();
    for column in columns {
        let block_codes = &column.codes[rows.clone()];
        codes.push(if n_copies(column) > 1 {
            Cow::Owned(spread_over_copies(block_codes, column.n_codes() as u8))
        } else {
            Cow::Borrowed(block_codes)
        });
    }
    let pass = HistogramPass { criterion, node_stats, samples, codes: &codes };
    let mut histograms = pass.run(columns.iter().map(|column| n_copies(column) * n_sums(column)));

    for (histogram, column) in histograms.iter_mut().zip(columns) {
        let (first_copy, other_copies) = histogram.split_at_mut(n_sums(column));
        for copy in other_copies.chunks_exact(first_copy.len()) {
            add_to(first_copy, copy);
        }
        histogram.truncate(n_sums(column));
    }
    histograms
}

#[inline(always)]
fn add_to(sums: &mut [f64], terms: &[f64]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}

/// Shifts codes so that successive rows fall in successive ones of [`COPIES`] histograms laid end to end.
#[inline(always)]
fn spread_over_copies(codes: &[u8], n_codes: u8) -> Vec<u8> {
    let offsets: [u8; 64] = std::array::from_fn(|row| (row % COPIES) as u8 * n_codes);
    let mut codes = codes.to_vec();
    // The last few rows stay in the first copy.
    let (whole_vectors, _) = codes.as_chunks_mut::<64>();
    for vector in whole_vectors {
        vector.iter_mut().zip(offsets).for_each(|(code, offset)| *code += offset);
    }
    codes
}

/// One pass over some rows, which adds them to the histograms of up to [`COLUMNS_PER_PASS`] columns.
struct HistogramPass<'a, C: Criterion> {
    criterion: &'a C,
    node_stats: &'a C::NodeStats,
    samples: &'a [C::Sample],
    /// By column.
    codes: &'a [Cow<'a, [u8]>],
}

/// A histogram with a bin for every value of a byte, so that indexing it needs no bounds check.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct FullHistogram<const WIDTH: usize> {
    bin_stats: [[f64; WIDTH]; 256],
    /// One cache line, which keeps the same bin of neighbouring columns in different cache sets.
    _padding: [f64; 8],
}

/// In place of a width that is known at compile time.
const ANY_WIDTH: usize = 0;
/// The width whose bins are padded.
const PADDED_WIDTH: usize = 3;

impl<C: Criterion> HistogramPass<'_, C> {
    /// Returns the histograms, which hold `lengths` sums each.
    #[inline(always)]
    fn run(&self, lengths: impl Iterator<Item = usize>) -> Vec<Vec<f64>> {
        // With few channels, and their number known, the loop needs no multiplication or bounds check.
        match self.criterion.width() {
            2 => self.run_narrow::<2>(lengths),
            3 => self.run_padded(lengths),
            4 => self.run_narrow::<4>(lengths),
            _ => {
                let mut histograms: Vec<_> = lengths.map(|length| vec![0.0; length]).collect();
                let mut remaining = histograms.iter_mut();
                self.add_rows::<ANY_WIDTH>(std::array::from_fn(|_| {
                    remaining.next().map_or(&mut [][..], Vec::as_mut_slice)
                }));
                histograms
            }
        }
    }

    #[inline(always)]
    fn run_narrow<const WIDTH: usize>(
        &self,
        lengths: impl Iterator<Item = usize>,
    ) -> Vec<Vec<f64>> {
        let empty = FullHistogram { bin_stats: [[0.0; WIDTH]; 256], _padding: [0.0; 8] };
        let mut histograms = [empty; COLUMNS_PER_PASS];
        self.add_rows::<WIDTH>(
            histograms.each_mut().map(|histogram| histogram.bin_stats.as_flattened_mut()),
        );
        histograms
            .iter()
            .zip(lengths)
            .map(|(histogram, length)| histogram.bin_stats.as_flattened()[..length].to_vec())
            .collect()
    }

    /// Three channels are padded to four, which one vector addition updates.
    #[inline(always)]
    fn run_padded(&self, lengths: impl Iterator<Item = usize>) -> Vec<Vec<f64>> {
        let empty = FullHistogram { bin_stats: [[0.0; 4]; 256], _padding: [0.0; 8] };
        let mut histograms = [empty; COLUMNS_PER_PASS];
        self.add_rows::<PADDED_WIDTH>(
            histograms.each_mut().map(|histogram| histogram.bin_stats.as_flattened_mut()),
        );
        let unpadded = |(histogram, length): (&FullHistogram<4>, usize)| {
            let bins: Vec<_> =
                histogram.bin_stats[..length / 3].iter().map(|&[a, b, c, _]| [a, b, c]).collect();
            bins.into_flattened()
        };
        histograms.iter().zip(lengths).map(unpadded).collect()
    }

    /// Chooses the loop that is unrolled for the number of columns. Surplus histograms are ignored.
    #[inline(always)]
    fn add_rows<const WIDTH: usize>(&self, [a, b, c, d]: [&mut [f64]; COLUMNS_PER_PASS]) {
        match self.codes.len() {
            1 => self.add_rows_unrolled::<WIDTH, _>([a]),
            2 => self.add_rows_unrolled::<WIDTH, _>([a, b]),
            3 => self.add_rows_unrolled::<WIDTH, _>([a, b, c]),
            _ => self.add_rows_unrolled::<WIDTH, _>([a, b, c, d]),
        }
    }

    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "one index lets the bounds checks merge")]
    fn add_rows_unrolled<const WIDTH: usize, const COLUMNS: usize>(
        &self,
        histograms: [&mut [f64]; COLUMNS],
    ) {
        let mut codes = [&[][..]; COLUMNS];
        for column in 0..COLUMNS {
            codes[column] = &self.codes[column][..self.samples.len()];
        }
        // This tells the compiler the width that `add_row` multiplies by.
        assert!(WIDTH == ANY_WIDTH || self.criterion.width() == WIDTH);
        let add_row = self.criterion.stats_accumulator(self.node_stats);
        for row in 0..self.samples.len() {
            let sample = self.samples[row];
            if WIDTH == PADDED_WIDTH {
                let stat = |channel| self.criterion.row_stat(self.node_stats, sample, channel);
                let row_stats = [stat(0), stat(1), stat(2), 0.0];
                for column in 0..COLUMNS {
                    let bin = &mut histograms[column].as_chunks_mut::<4>().0
                        [usize::from(codes[column][row])];
                    *bin = std::array::from_fn(|channel| bin[channel] + row_stats[channel]);
                }
                continue;
            }
            for column in 0..COLUMNS {
                add_row(histograms[column], usize::from(codes[column][row]), sample);
            }
        }
    }
}
