//! How much of a categorical split's gain is chance.
//!
//! Parting a node into `k` groups at random gains `k - 1` times what one random binary split does, and the best
//! subset of the groups keeps much of that. So on noise a column of many levels beats honest features.
//! As in Mallows's Cp, the groups beyond the two that any split has are charged for.
//!
//! The charge is a share of what the groups gain when all are kept apart. The best subset loses the same
//! share, which makes the estimate hold for any number of classes or outputs, correlated or not.

use super::groups::LevelGroups;
use crate::criterion::{Criterion, Side};
use crate::split::evaluator::SplitEvaluator;

/// The noise within groups is estimated as if so many more rows had the node's whole variance. A few rows
/// a group would otherwise look free of noise by luck.
const PRIOR_ROWS: f64 = 10.0;

/// What the groups gain when all are kept apart.
pub fn gain_between<C: Criterion>(side: &mut C::Side<'_>, groups: &LevelGroups<C>) -> f64 {
    let mut gain = 0.0;
    for group in 0..groups.len() {
        side.clear();
        groups.add_to(side, group);
        gain += side.multiway_gain_term();
    }
    gain
}

/// The share to take off the gain of any subset of the groups: `factor` times the share that noise
/// explains. It is above one if the groups differ less than that.
pub fn share<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    n_groups: usize,
    gain_between: f64,
    factor: f64,
) -> f64 {
    if factor == 0.0 || n_groups == 2 {
        return 0.0;
    }
    let cost = evaluator.node.cost;
    let n_groups = n_groups as f64;
    let null_gain = evaluator.context.criterion.null_gain(evaluator.node);
    if gain_between <= evaluator.tolerance() || null_gain <= 0.0 {
        return 0.0;
    }
    // The null gain takes all of the node's variance for noise. As in an analysis of variance, only the
    // part within the groups is, so it is scaled down if that is less than pure noise would leave.
    let cost_within = (cost - gain_between).max(0.0) + PRIOR_ROWS * null_gain;
    let cost_within_on_noise =
        (cost - (n_groups - 1.0) * null_gain).max(0.0) + PRIOR_ROWS * null_gain;
    let noise_per_group = null_gain * (cost_within / cost_within_on_noise).min(1.0);
    factor * (n_groups - 2.0) * noise_per_group / gain_between
}
