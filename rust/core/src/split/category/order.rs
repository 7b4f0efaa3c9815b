//! Putting groups of levels in a line.

use super::groups::Groups;
use crate::criterion::{Criterion, Side};

const POWER_ITERATIONS: usize = 12;

/// The groups in order of their prediction or, where that is a vector, of its projection on the
/// direction in which the groups differ most.
pub fn by_prediction<C: Criterion>(groups: &Groups<C>, side: &mut C::Side<'_>) -> Vec<usize> {
    let mut keys = Vec::with_capacity(groups.len());
    let mut weights = Vec::with_capacity(groups.len());
    for group in 0..groups.len() {
        side.clear();
        groups.add_to(side, group);
        side.profile(&mut keys);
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
    let combine = |points: &[f64], factor: &dyn Fn(&[f64], f64) -> f64| {
        let mut sum = vec![0.0; dimensions];
        for (point, &weight) in points.chunks_exact(dimensions).zip(weights) {
            let factor = factor(point, weight);
            sum.iter_mut().zip(point).for_each(|(sum, coordinate)| *sum += factor * coordinate);
        }
        sum
    };
    let total: f64 = weights.iter().sum();
    let mean = combine(points, &|_, weight| weight / total);
    points.iter_mut().zip(mean.iter().cycle()).for_each(|(coordinate, mean)| *coordinate -= mean);

    let spreads = points.chunks_exact(dimensions).zip(weights).map(|(p, w)| (w * dot(p, p), p));
    let mut axis = spreads.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(mean, |(_, p)| p.to_vec());
    for _ in 0..POWER_ITERATIONS {
        let size =
            axis.iter().fold(f64::MIN_POSITIVE, |size, coordinate| coordinate.abs().max(size));
        axis.iter_mut().for_each(|coordinate| *coordinate /= size);
        axis = combine(points, &|point, weight| weight / total * dot(point, &axis));
    }
    points.chunks_exact(dimensions).map(|point| dot(point, &axis)).collect()
}
