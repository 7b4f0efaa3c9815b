//! The best way to send some of a categorical feature's levels left and the rest right.
//!
//! 1. Levels with few rows in the node are pooled into one group. Every other level is a group,
//!    and so are the missing values.
//! 2. The groups are put in order of what they predict, and each prefix of that order is tried.
//!    With two classes, or with squared error, no other subset can do better (Fisher, 1958; Breiman et
//!    al., 1984).
//! 3. Otherwise every subset is tried, if there are few. Under Gini, [`estimates`] rule out most of them.
//! 4. The best subset competes with other features by what it gains beyond [`chance`].

mod chance;
mod estimates;
mod groups;
mod order;
mod subsets;

use super::candidate::{BestSplit, Missing, SampledFeature, SplitCandidate, SplitPosition};
use super::evaluator::SplitEvaluator;
use crate::criterion::{ChannelCost, Criterion};
use crate::kernel::Entry;
use crate::math::rng::{Rng, feature_rng};
pub use groups::MergedGroups;
use groups::{LevelGroups, LevelSplit};
pub use order::by_key;
use subsets::{Subset, SubsetSearch};

/// The most groups whose subsets are all tried, if sides are measured from bin stats and if from rows.
const MAX_EXHAUSTIVE: usize = 10;
const MAX_EXHAUSTIVE_BY_ROWS: usize = 6;
/// The purpose of the node's random stream that chooses a side for levels that it never saw.
const UNSEEN_SIDE_STREAM: u64 = 1 << 41;

/// Searches a feature whose entries are ranked by level code.
#[inline(never)]
pub fn search_sorted<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    side: &mut C::Side<'_>,
    samples: &[C::Sample],
    sampled: SampledFeature,
    entries: &[Entry],
    best: &mut BestSplit,
) {
    let groups = LevelGroups::of_entries(evaluator, sampled, samples, entries);
    search_groups(evaluator, side, sampled, &groups, best);
}

/// Searches a feature from a histogram with a bin for each level and a last one for missing values. The
/// level `pooled_code` is pooled however many rows it has.
pub fn search_histogram<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    side: &mut C::Side<'_>,
    sampled: SampledFeature,
    histogram: &[f64],
    pooled_code: Option<u32>,
    best: &mut BestSplit,
) {
    let n_levels = histogram.len() / evaluator.context.criterion.width() - 1;
    let codes = (0..n_levels as u32).chain([Entry::MISSING]);
    search_pooled_levels(evaluator, side, sampled, codes, histogram, pooled_code, best);
}

/// Searches a feature from a histogram with a bin for each of the level `codes`, which increase.
pub fn search_levels<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    side: &mut C::Side<'_>,
    sampled: SampledFeature,
    codes: impl Iterator<Item = u32>,
    histogram: &[f64],
    best: &mut BestSplit,
) {
    search_pooled_levels(evaluator, side, sampled, codes, histogram, None, best);
}

/// [`search_levels`], where the level `pooled_code` is pooled however many rows it has.
pub fn search_pooled_levels<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    side: &mut C::Side<'_>,
    sampled: SampledFeature,
    codes: impl Iterator<Item = u32>,
    histogram: &[f64],
    pooled_code: Option<u32>,
    best: &mut BestSplit,
) {
    let groups = LevelGroups::of_histogram(evaluator, sampled, codes, histogram, pooled_code);
    search_groups(evaluator, side, sampled, &groups, best);
}

/// [`search_levels`], for a caller that has put the groups in order and merged some.
pub fn search_merged_groups<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    side: &mut C::Side<'_>,
    sampled: SampledFeature,
    codes: impl Iterator<Item = u32>,
    histogram: &[f64],
    merged: MergedGroups,
    best: &mut BestSplit,
) {
    let groups = LevelGroups::of_merged(evaluator, sampled, codes, histogram, merged);
    search_groups(evaluator, side, sampled, &groups, best);
}

/// The most that a subset of so many groups can gain beyond chance, given what they gain when all are kept
/// apart.
#[inline]
pub fn bound_net_gain<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    sampled: SampledFeature,
    n_groups: usize,
    gain_between: f64,
) -> f64 {
    // Where only some rare levels are pooled, the caller cannot tell the number of groups.
    if evaluator.context.limits.levels[sampled.feature as usize].pool_stride > 1 {
        return gain_between;
    }
    bound_net_gain_of_groups(evaluator, sampled, n_groups, gain_between)
}

/// [`bound_net_gain`] for a caller that has counted the groups as the search would.
#[inline]
pub fn bound_net_gain_of_groups<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    sampled: SampledFeature,
    n_groups: usize,
    gain_between: f64,
) -> f64 {
    let factor = evaluator.context.limits.levels[sampled.feature as usize].chance_factor;
    if factor == 0.0 && !C::HAS_IMPURITY {
        return gain_between - evaluator.subset_penalty(n_groups);
    }
    gain_between * (1.0 - chance::share(evaluator, n_groups, gain_between, factor)).max(0.0)
}

fn search_groups<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    side: &mut C::Side<'_>,
    sampled: SampledFeature,
    groups: &LevelGroups<C>,
    best: &mut BestSplit,
) {
    // A feature whose levels are all pooled counts as constant.
    if groups.len() < 2 {
        return;
    }
    best.any_feature_varies = true;
    let limits = evaluator.context.limits.levels[sampled.feature as usize];
    let (n_groups, gain_between) = groups.before_merging.unwrap_or_else(|| {
        let is_needed = groups.len() > 2 && limits.chance_factor != 0.0;
        (groups.len(), if is_needed { chance::gain_between(side, groups) } else { f64::INFINITY })
    });
    let chance_share = chance::share(evaluator, n_groups, gain_between, limits.chance_factor);

    // Subsets are compared by their whole gains, so the gain to beat is converted to a whole gain.
    let net_gain_to_beat = best.gain_to_beat(sampled, Missing::Right, 0);
    let gain_to_beat = if chance_share < 1.0 {
        net_gain_to_beat / (1.0 - chance_share)
    } else if C::HAS_IMPURITY && net_gain_to_beat < 0.0 {
        // Chance explains the whole gain, but the best split so far is no better. Boosting takes no such split,
        // and under `l2` a loss times a share below zero would pass for a gain.
        f64::NEG_INFINITY
    } else {
        return;
    };
    if C::HAS_IMPURITY && gain_between + evaluator.tolerance() < gain_to_beat {
        return;
    }
    let penalty =
        if limits.chance_factor == 0.0 { evaluator.subset_penalty(n_groups) } else { 0.0 };

    let mut search = SubsetSearch::new(evaluator, groups, penalty, gain_to_beat);
    let max_exhaustive = if C::ADDITIVE { MAX_EXHAUSTIVE } else { MAX_EXHAUSTIVE_BY_ROWS };
    let can_try_all = groups.len() <= max_exhaustive;
    let order_is_optimal = evaluator.context.criterion.has_optimal_level_order();
    if groups.before_merging.is_some() {
        search.try_prefixes(side, &Vec::from_iter(0..groups.len()));
    } else if evaluator.context.limits.random_splits {
        search.try_random_subset(side, &mut feature_rng(evaluator.seed, sampled.feature));
    } else if groups.len() == 2 || (can_try_all && !order_is_optimal) {
        if C::HAS_CLASSES && C::CHANNEL_COST == Some(ChannelCost::SquaredError) && groups.len() > 2
        {
            let estimates = estimates::of_all_subsets(evaluator, order::predictions(groups, side));
            search.try_promising_subsets(side, &estimates);
        } else {
            search.try_all_subsets(side);
        }
    } else {
        let order = order::by_prediction(groups, side);
        search.try_prefixes(side, &order);
        // If the limits on leaves refuse the best prefix, the best allowed subset need not be a prefix.
        if can_try_all && search.refused_a_better_subset() {
            search.try_all_subsets(side);
        }
    }

    let Some(Subset { gain, groups: chosen }) = search.best else { return };
    let unseen_is_chosen = limits.draws_unseen_side.then(|| {
        let chosen_weight = groups.score(side, chosen.iter().copied()).weight;
        let mut rng = Rng::new(evaluator.seed, UNSEEN_SIDE_STREAM);
        rng.uniform() * evaluator.node.weight < chosen_weight
    });
    let LevelSplit { missing, left_rows, rule } =
        groups.split(&chosen, evaluator.node.rows, unseen_is_chosen);
    best.update(SplitCandidate {
        gain: gain * (1.0 - chance_share),
        sampled,
        missing,
        left_rows,
        position: SplitPosition::Levels { rule, chance_share },
    });
}
