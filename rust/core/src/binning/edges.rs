//! Choosing where bins end, from a sample.

use crate::kernel::{Entry, sort_values};

/// A distinct value, and how often it occurs.
pub type Frequency = (f64, usize);

/// The positions of about `size` of so many rows, one from each of as many equal stretches. Its place
/// in the stretch varies, so that a pattern in the rows cannot fall in step with the sample.
pub fn even_sample(rows: usize, size: usize) -> impl Iterator<Item = usize> {
    let stretch = (rows / size).max(1);
    (0..rows).step_by(stretch).zip(1u32..).map(move |(start, index)| {
        let len = stretch.min(rows - start) as u64;
        start + ((u64::from(index.wrapping_mul(0x9E37_79B9)) * len) >> 32) as usize
    })
}

/// The positions of the rows found at equal steps of the running weight, which starts at `before`.
pub fn weighted_sample(weights: &[f64], before: f64, step: f64) -> Vec<usize> {
    let (mut sample, mut running) = (Vec::new(), (before + step / 2.0) % step);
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
    if let Some(few) = two_values(values) {
        return few;
    }
    let mut entries = vec![Entry::new(0, 0); values.len()];
    sort_values(values, &mut entries);
    let runs = entries.chunk_by(|a, b| a.rank() == b.rank()).filter(|run| !run[0].is_missing());
    runs.map(|run| (values[run[0].row()], run.len())).collect()
}

/// The frequencies of a flag or a constant, which need no sorting.
fn two_values(values: &[f64]) -> Option<Vec<Frequency>> {
    let first = *values.first()?;
    let second = values.iter().copied().find(|&value| value != first).unwrap_or(f64::NAN);
    let count =
        |values: &[f64], wanted: f64| values.iter().filter(|&&value| value == wanted).count();
    let mut found = [(first, 0), (second, 0)];
    for run in values.chunks(256) {
        let counts = found.map(|(value, _)| count(run, value));
        (counts[0] + counts[1] == run.len()).then_some(())?;
        (found[0].1, found[1].1) = (found[0].1 + counts[0], found[1].1 + counts[1]);
    }
    found.swap(0, usize::from(second < first));
    Some(found.into_iter().filter(|value| value.1 > 0).collect())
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
    let capped_total = |cap: usize| values.iter().map(|value| value.1.min(cap)).sum::<usize>();
    let cap = (0..3).fold(usize::MAX, |cap, _| (3 * capped_total(cap)).div_ceil(bins));
    let total = capped_total(cap) as f64;

    let mut starts = Vec::with_capacity(bins);
    let (mut index, mut before) = (0, 0.0);
    for edge in 1..bins {
        let wanted = total * spacing(edge as f64 / bins as f64);
        while index + 1 < values.len() && before + values[index].1.min(cap) as f64 / 2.0 < wanted {
            before += values[index].1.min(cap) as f64;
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
