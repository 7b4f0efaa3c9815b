//! Ordering groups of levels by what they predict.

use super::groups::LevelGroups;
use crate::criterion::{Criterion, Side};

const POWER_ITERATIONS: usize = 12;

/// The groups in order of their prediction. With several classes or outputs that is a vector, and they go
/// by its first principal component (Coppersmith, Hong and Hosking, 1999).
pub fn by_prediction<C: Criterion>(groups: &LevelGroups<C>, side: &mut C::Side<'_>) -> Vec<usize> {
    let mut keys = Vec::with_capacity(groups.len());
    let mut weights = Vec::with_capacity(groups.len());
    for group in 0..groups.len() {
        side.clear();
        groups.add_to(side, group);
        side.append_sort_key(&mut keys);
        weights.push(side.weight());
    }
    if keys.len() > groups.len() {
        keys = principal_component(&mut keys, &weights);
    }
    let mut order: Vec<usize> = (0..groups.len()).collect();
    order.sort_by(|&a, &b| keys[a].total_cmp(&keys[b]));
    order
}

/// Each point's coordinate along the weighted points' first principal component.
fn principal_component(points: &mut [f64], weights: &[f64]) -> Vec<f64> {
    let dimensions = points.len() / weights.len();
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    // The sum of the points, each times a factor that depends on the point and its weight.
    let linear_combination = |points: &[f64], factor_of: &dyn Fn(&[f64], f64) -> f64| {
        let mut sum = vec![0.0; dimensions];
        for (point, &weight) in points.chunks_exact(dimensions).zip(weights) {
            let factor = factor_of(point, weight);
            for (sum, coordinate) in sum.iter_mut().zip(point) {
                *sum += factor * coordinate;
            }
        }
        sum
    };
    let total: f64 = weights.iter().sum();
    let mean = linear_combination(points, &|_, weight| weight / total);
    for (coordinate, mean) in points.iter_mut().zip(mean.iter().cycle()) {
        *coordinate -= mean;
    }

    // Power iteration on the covariance matrix, from the point that adds most to the variance.
    let weighted_points = points.chunks_exact(dimensions).zip(weights);
    let variances = weighted_points.map(|(point, weight)| (weight * dot(point, point), point));
    let farthest = variances.max_by(|(a, _), (b, _)| a.total_cmp(b));
    let mut axis = farthest.map_or(mean, |(_, point)| point.to_vec());
    for _ in 0..POWER_ITERATIONS {
        let norm =
            axis.iter().fold(f64::MIN_POSITIVE, |norm, coordinate| coordinate.abs().max(norm));
        for coordinate in &mut axis {
            *coordinate /= norm;
        }
        axis = linear_combination(points, &|point, weight| weight / total * dot(point, &axis));
    }
    points.chunks_exact(dimensions).map(|point| dot(point, &axis)).collect()
}
