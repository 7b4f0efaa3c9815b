//! Choosing where bins end, from a sample.

use std::ops::Range;

use crate::kernel::{Entry, sort_values};

/// A distinct value, and how often it occurs.
pub type Frequency = (f64, usize);

/// A stratified sample of about `size` positions in `0..rows`: one from each of `size` equal stretches.
/// The place within a stretch comes from Fibonacci hashing, so that the sample cannot fall in step with
/// a periodic pattern in the rows.
pub fn even_sample(rows: usize, size: usize) -> impl Iterator<Item = usize> {
    let stretch = (rows / size).max(1);
    (0..rows).step_by(stretch).zip(1u32..).map(move |(start, index)| {
        let len = stretch.min(rows - start) as u64;
        start + ((u64::from(index.wrapping_mul(0x9E37_79B9)) * len) >> 32) as usize
    })
}

/// A systematic sample: the positions found at equal steps of the running weight, which starts at
/// `before`. A heavy row may be found several times.
pub fn weighted_sample(weights: &[f64], before: f64, step: f64) -> Vec<usize> {
    let mut sample = Vec::new();
    let mut running = (before + step / 2.0) % step;
    for (position, weight) in weights.iter().enumerate() {
        running += weight;
        while running >= step {
            sample.push(position);
            running -= step;
        }
    }
    sample
}

/// The distinct values other than NaN, in increasing order.
pub fn frequencies(values: &[f64]) -> Vec<Frequency> {
    if let Some(frequencies) = at_most_two_values(values) {
        return frequencies;
    }
    let mut entries = vec![Entry::new(0, 0); values.len()];
    sort_values(values, &mut entries);
    let runs = entries.chunk_by(|a, b| a.rank() == b.rank()).filter(|run| !run[0].is_missing());
    runs.map(|run| (values[run[0].row()], run.len())).collect()
}

/// The frequencies of a flag or a constant, which need no sorting. `None` for any other column.
fn at_most_two_values(values: &[f64]) -> Option<Vec<Frequency>> {
    let first = *values.first()?;
    let second = values.iter().copied().find(|&value| value != first).unwrap_or(f64::NAN);
    let (mut n_first, mut n_second) = (0, 0);
    // Counting a block at a time vectorises, and still gives up early on a third value.
    for block in values.chunks(256) {
        let count = |wanted: f64| block.iter().filter(|&&value| value == wanted).count();
        let (firsts, seconds) = (count(first), count(second));
        if firsts + seconds < block.len() {
            return None;
        }
        n_first += firsts;
        n_second += seconds;
    }
    let mut found = vec![(first, n_first), (second, n_second)];
    if second < first {
        found.reverse();
    }
    found.retain(|&(_, count)| count > 0);
    Some(found)
}

/// Each bin's range of indices into `n_values` values, given what [`bin_starts`] returned.
pub fn bin_ranges(starts: &[usize], n_values: usize) -> impl Iterator<Item = Range<usize>> {
    let ends = starts.iter().copied().chain([n_values]);
    [0].into_iter().chain(starts.iter().copied()).zip(ends).map(|(start, end)| start..end)
}

/// Cuts the values into at most `bins` bins, and returns the index at which each bin but the first
/// starts. `spacing` maps a share of the bins to the share of the rows that they should hold.
///
/// Few values get a bin each. So does a frequent value among many, without using up the bins of its
/// rarer neighbours.
pub fn bin_starts(values: &[Frequency], bins: usize, spacing: impl Fn(f64) -> f64) -> Vec<usize> {
    if values.len() <= bins {
        return (1..values.len()).collect();
    }
    // Capped at three bins' worth, a frequent value still spans an edge on either side of it.
    // A bin's worth depends on the cap in turn, so a few rounds settle both.
    let capped_total = |cap: usize| values.iter().map(|&(_, count)| count.min(cap)).sum::<usize>();
    let mut cap = usize::MAX;
    for _ in 0..3 {
        cap = (3 * capped_total(cap)).div_ceil(bins);
    }
    let total = capped_total(cap) as f64;
    let capped_count = |index: usize| {
        let (_, count) = values[index];
        count.min(cap) as f64
    };

    let mut starts = Vec::with_capacity(bins);
    let (mut index, mut before) = (0, 0.0);
    for edge in 1..bins {
        let wanted = total * spacing(edge as f64 / bins as f64);
        while index + 1 < values.len() && before + capped_count(index) / 2.0 < wanted {
            before += capped_count(index);
            index += 1;
        }
        if index > starts.last().copied().unwrap_or(0) {
            starts.push(index);
        }
    }
    if starts.is_empty() {
        starts.push(1);
    }
    starts
}
