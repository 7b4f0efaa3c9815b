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
        let cells =
            |column: &&mut Coded| (usize::from(column.bins.n_bins()) + 1) * criterion.width();
        let mut histograms: Vec<_> = group.iter().map(|column| vec![0.0; cells(column)]).collect();
        let codes: Vec<_> = group.iter().map(|column| &column.codes[rows.clone()]).collect();
        let samples = if runtime.stopped() { &[] } else { &samples[rows] };
        dispatch!(runtime.level, _ => match group.len() {
            1 => tally_rows::<C, 1>(criterion, frame, samples, &codes, &mut histograms),
            2 => tally_rows::<C, 2>(criterion, frame, samples, &codes, &mut histograms),
            3 => tally_rows::<C, 3>(criterion, frame, samples, &codes, &mut histograms),
            _ => tally_rows::<C, GROUP>(criterion, frame, samples, &codes, &mut histograms),
        });
        histograms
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

#[inline(always)]
fn tally_rows<C: Criterion, const N: usize>(
    criterion: &C,
    frame: &C::Frame,
    samples: &[C::Sample],
    codes: &[&[u8]],
    histograms: &mut [Vec<f64>],
) {
    let codes: [&[u8]; N] = std::array::from_fn(|column| &codes[column][..samples.len()]);
    let histograms: &mut [Vec<f64>; N] = histograms.try_into().expect("a histogram per column");
    let mut histograms = histograms.each_mut().map(Vec::as_mut_slice);
    let tally = criterion.tallier(frame);
    for (row, &sample) in samples.iter().enumerate() {
        for (histogram, codes) in histograms.iter_mut().zip(codes) {
            tally(histogram, usize::from(codes[row]), sample);
        }
    }
}

/// Takes `part` from `whole`. The frames are those of the whole, of the part and of the result.
pub fn subtract<C: Criterion>(
    criterion: &C,
    whole: &mut [f64],
    part: &[f64],
    [whole_frame, part_frame, frame]: [&C::Frame; 3],
) {
    let mut part = part.to_vec();
    criterion.reframe(&mut part, part_frame, whole_frame);
    whole.iter_mut().zip(part).for_each(|(sum, term)| *sum -= term);
    criterion.reframe(whole, whole_frame, frame);
}
