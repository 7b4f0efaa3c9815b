//! The Gini gain of every subset of a few groups, at a few additions each.
//!
//! Let a group's *deviation* be its weight times the difference between its class shares and the node's. A
//! subset of weight `w`, whose deviations add up to `D`, gains `|D|² W / (w (W - w))` in a node of weight
//! `W`. Adding a group to a subset changes `|D|²` by dot products of the groups' deviations.

use super::order::{Predictions, centre, dot};
use crate::criterion::Criterion;
use crate::split::evaluator::SplitEvaluator;

pub struct SubsetEstimates {
    /// By subset of all groups but the last, which has a bit for each group. The empty one's means nothing.
    pub gains: Vec<f64>,
    /// The most that rounding has changed a gain by.
    pub error: f64,
}

pub fn of_all_subsets<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    Predictions { keys: mut deviations, weights }: Predictions,
) -> SubsetEstimates {
    let total = evaluator.node.weight;
    let shares: Vec<f64> = weights.iter().map(|weight| weight / total).collect();
    centre(&mut deviations, &shares);
    let n_classes = deviations.len() / weights.len();
    // Weights are taken as shares of the node's.
    let product = |first: usize, second: usize| {
        let of = |group: usize| &deviations[group * n_classes..][..n_classes];
        shares[first] * shares[second] * dot(of(first), of(second))
    };

    let n_subsets = 1 << (weights.len() - 1);
    let mut squares = vec![0.0; n_subsets];
    let mut subset_shares = vec![0.0; n_subsets];
    // Each group doubles the subsets: those without it, and then the same with it.
    for group in 0..weights.len() - 1 {
        let (without, with) = squares[..2 << group].split_at_mut(1 << group);
        with[0] = product(group, group);
        for earlier in 0..group {
            add_to_copy(&mut with[..2 << earlier], 2.0 * product(group, earlier));
        }
        with.iter_mut().zip(without).for_each(|(increase, square)| *increase += *square);
        add_to_copy(&mut subset_shares[..2 << group], shares[group]);
    }
    for (square, share) in squares.iter_mut().zip(subset_shares) {
        *square *= total / (share * (1.0 - share));
    }
    let least_share = shares.iter().copied().fold(1.0, f64::min);
    SubsetEstimates { gains: squares, error: 256.0 * f64::EPSILON * total / least_share }
}

/// Sets the second half of `values` to the first half plus `term`.
fn add_to_copy(values: &mut [f64], term: f64) {
    let (first_half, second_half) = values.split_at_mut(values.len() / 2);
    for (copy, value) in second_half.iter_mut().zip(first_half) {
        *copy = *value + term;
    }
}
