//! Ordering groups of levels by what they predict.

use super::groups::LevelGroups;
use crate::criterion::{Criterion, Side};
use crate::kernel::{Entry, sort_entries, sortable};

const POWER_ITERATIONS: usize = 12;
const MIN_RADIX_SORTED: usize = 256;
/// Keys tie if they differ by no more than this share of their mean deviation.
const KEY_TOLERANCE: f64 = 1.0 / (1u64 << 44) as f64;
/// Variances tie if they differ by no more than this share, so that rounding does not choose among them.
const VARIANCE_TOLERANCE: f64 = 1.0 / (1u64 << 36) as f64;

/// What the groups predict, and their weights.
pub struct Predictions {
    /// Each group's sort key, end to end.
    pub keys: Vec<f64>,
    pub weights: Vec<f64>,
}

pub fn predictions<C: Criterion>(groups: &LevelGroups<C>, side: &mut C::Side<'_>) -> Predictions {
    let mut keys = Vec::with_capacity(groups.len() * groups.width());
    let mut weights = Vec::with_capacity(groups.len());
    for group in 0..groups.len() {
        side.clear();
        groups.add_to(side, group);
        side.append_sort_key(&mut keys);
        weights.push(side.weight());
    }
    Predictions { keys, weights }
}

/// The groups in order of their prediction. With several classes or outputs that is a vector, and they go
/// by its first principal component (Coppersmith, Hong and Hosking, 1999).
pub fn by_prediction<C: Criterion>(groups: &LevelGroups<C>, side: &mut C::Side<'_>) -> Vec<usize> {
    let Predictions { mut keys, weights } = predictions(groups, side);
    if keys.len() > groups.len() {
        keys = principal_component(&mut keys, &weights);
    }
    by_key(&keys, mean_deviation(&keys, &weights))
}

/// The indices of `keys` in increasing order of key. `deviation` is how far they typically are from their mean.
pub fn by_key(keys: &[f64], deviation: f64) -> Vec<usize> {
    let compare = |&a: &usize, &b: &usize| keys[a].total_cmp(&keys[b]);
    let mut order: Vec<usize> = (0..keys.len()).collect();
    if keys.len() < MIN_RADIX_SORTED {
        order.sort_by(compare);
    } else {
        // A radix sort by the keys' leading bits leaves only short runs to compare.
        let entry = |(index, &key): (usize, &f64)| Entry::new(sortable(key as f32) >> 8, index);
        let mut entries: Vec<Entry> = keys.iter().enumerate().map(entry).collect();
        sort_entries(&mut entries);
        order.iter_mut().zip(&entries).for_each(|(index, entry)| *index = entry.row());
        let mut unsorted = &mut order[..];
        for run in entries.chunk_by(|a, b| a.rank() == b.rank()) {
            unsorted.split_off_mut(..run.len()).expect("the runs cover the order").sort_by(compare);
        }
    }
    // A limit on leaves can force a cut between equal keys, whose rounding depends on how rows are held.
    let tolerance = KEY_TOLERANCE * deviation;
    for tied in order.chunk_by_mut(|&a, &b| keys[b] - keys[a] <= tolerance) {
        tied.sort_unstable();
    }
    order
}

fn mean_deviation(keys: &[f64], weights: &[f64]) -> f64 {
    let total: f64 = weights.iter().sum();
    let mean = dot(keys, weights) / total;
    keys.iter().zip(weights).map(|(key, weight)| weight * (key - mean).abs()).sum::<f64>() / total
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Sets `sum` to the sum of the points, each times its factor.
fn combine(sum: &mut [f64], points: &[f64], factors: &[f64]) {
    sum.fill(0.0);
    for (point, factor) in points.chunks_exact(sum.len()).zip(factors) {
        for (sum, coordinate) in sum.iter_mut().zip(point) {
            *sum += factor * coordinate;
        }
    }
}

/// Subtracts the points' mean, given each one's share of the weight.
pub fn centre(points: &mut [f64], shares: &[f64]) {
    let mut mean = vec![0.0; points.len() / shares.len()];
    combine(&mut mean, points, shares);
    for point in points.chunks_exact_mut(mean.len()) {
        for (coordinate, mean) in point.iter_mut().zip(&mean) {
            *coordinate -= mean;
        }
    }
}

/// Each point's coordinate along the weighted points' first principal component.
fn principal_component(points: &mut [f64], weights: &[f64]) -> Vec<f64> {
    let dimensions = points.len() / weights.len();
    let total: f64 = weights.iter().sum();
    let shares: Vec<f64> = weights.iter().map(|weight| weight / total).collect();
    centre(points, &shares);

    // Power iteration on the covariance matrix, from the point that adds most to the variance.
    let weighted_points = points.chunks_exact(dimensions).zip(weights);
    let variances = weighted_points.map(|(point, weight)| (weight * dot(point, point), point));
    let greatest = variances.clone().map(|(variance, _)| variance).fold(0.0, f64::max);
    let least_tied = greatest * (1.0 - VARIANCE_TOLERANCE);
    let capped = variances.map(|(variance, point)| (variance.min(least_tied), point));
    let (_, farthest) = capped.max_by(|(a, _), (b, _)| a.total_cmp(b)).expect("there are groups");
    let mut axis = farthest.to_vec();
    // By dimension, so that all points are projected together, in vectors.
    let by_dimension: Vec<f64> = (0..dimensions)
        .flat_map(|dimension| points[dimension..].iter().step_by(dimensions).copied())
        .collect();
    let mut projections = vec![0.0; weights.len()];
    for _ in 0..POWER_ITERATIONS {
        let norm =
            axis.iter().fold(f64::MIN_POSITIVE, |norm, coordinate| coordinate.abs().max(norm));
        for coordinate in &mut axis {
            *coordinate /= norm;
        }
        combine(&mut projections, &by_dimension, &axis);
        for (projection, share) in projections.iter_mut().zip(&shares) {
            *projection *= share;
        }
        combine(&mut axis, points, &projections);
    }
    combine(&mut projections, &by_dimension, &axis);
    projections
}
