//! The best way to send some of a categorical feature's levels left and the rest right.
//!
//! 1. Levels with few rows in the node are pooled into one group. Every other level is a group,
//!    and so are the missing values.
//! 2. The groups are put in order of what they predict, and each prefix of that order is tried.
//!    With two classes, or with squared error, no other subset can do better.
//! 3. Otherwise every subset is tried, if there are few.
//! 4. The best subset competes with other features by what it gains beyond [`chance`].

mod chance;
mod groups;
mod order;

use super::candidate::{BestSplit, Missing, SampledFeature, SplitCandidate, SplitPosition};
use super::evaluator::{SideScore, SplitEvaluator};
use crate::criterion::{Criterion, Side};
use crate::kernel::Entry;
use crate::math::rng::{Rng, feature_rng};
use groups::Groups;

/// The most groups whose subsets are all tried, where sides come from tallies and where from rows.
const MAX_EXHAUSTIVE: usize = 10;
const MAX_EXHAUSTIVE_BY_ROWS: usize = 6;
/// Tells the stream that draws a side for unseen levels from a node's others.
const UNSEEN_SIDE: u64 = 1 << 41;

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
    search(
        evaluator,
        side,
        sampled,
        &Groups::of_entries(evaluator, sampled, samples, entries),
        best,
    );
}

/// Searches a feature from a tally per level, followed by one of the missing rows. One code
/// may be given that is pooled however many rows it has.
pub fn search_histogram<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    side: &mut C::Side<'_>,
    sampled: SampledFeature,
    (histogram, pool): (&[f64], Option<u32>),
    best: &mut BestSplit,
) {
    search(
        evaluator,
        side,
        sampled,
        &Groups::of_histogram(evaluator, sampled, histogram, pool),
        best,
    );
}

fn search<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    side: &mut C::Side<'_>,
    sampled: SampledFeature,
    groups: &Groups<C>,
    best: &mut BestSplit,
) {
    if groups.len() < 2 {
        return;
    }
    // A feature whose levels are all pooled counts as constant.
    best.any_feature_varies = true;
    let limits = evaluator.context.limits.levels[sampled.feature as usize];
    let chance_share = chance::share(evaluator, side, groups, limits.chance_factor);
    // The search is by whole gains. A split that chance explains can only beat a worse one of its kind.
    let gain_to_beat = match best.gain_to_beat(sampled, Missing::Right, 0) {
        gain_to_beat if chance_share < 1.0 => gain_to_beat / (1.0 - chance_share),
        gain_to_beat if gain_to_beat < 0.0 => f64::NEG_INFINITY,
        _ => return,
    };
    let penalty =
        if limits.chance_factor == 0.0 { evaluator.subset_penalty(groups.len()) } else { 0.0 };
    let mut search = Search {
        evaluator,
        groups,
        penalty,
        gain_to_beat,
        found: None,
        unconstrained: f64::NEG_INFINITY,
    };
    let few = groups.len() <= if C::ADDITIVE { MAX_EXHAUSTIVE } else { MAX_EXHAUSTIVE_BY_ROWS };
    if evaluator.context.limits.random_cuts {
        let mut rng = feature_rng(evaluator.seed, sampled.feature);
        let mut order: Vec<usize> = (0..groups.len()).collect();
        (1..order.len()).for_each(|last| order.swap(last, rng.below(last + 1)));
        let (first, second) = order.split_at(1 + rng.below(order.len() - 1));
        search.try_subset(side, first.iter().copied(), second.iter().copied());
    } else if groups.len() == 2 || (few && !evaluator.context.criterion.orders_levels()) {
        search.try_all_subsets(side);
    } else {
        let order = order::by_prediction(groups, side);
        search.try_prefixes(side, &order);
        // The order is only sure to hold the best subset if the limits on leaves allow that one.
        if few && search.unconstrained > search.gain_to_beat {
            search.try_all_subsets(side);
        }
    }
    if let Some((gain, chosen)) = search.found {
        let unseen_is_chosen = limits.draws_unseen_side.then(|| {
            let chosen_weight = groups.part(side, chosen.iter().copied()).weight;
            Rng::new(evaluator.seed, UNSEEN_SIDE).uniform() * evaluator.node.weight < chosen_weight
        });
        let (missing, left_rows, rule) =
            groups.rule(&chosen, evaluator.node.rows, unseen_is_chosen);
        let position = SplitPosition::Levels { rule, chance_share };
        best.offer(SplitCandidate {
            gain: gain * (1.0 - chance_share),
            sampled,
            missing,
            left_rows,
            position,
        });
    }
}

struct Search<'a, C: Criterion> {
    evaluator: &'a SplitEvaluator<'a, C>,
    groups: &'a Groups<'a, C>,
    /// Taken off every gain.
    penalty: f64,
    gain_to_beat: f64,
    /// The best gain, and the groups on one side.
    found: Option<(f64, Vec<usize>)>,
    /// The best gain seen, allowed or not.
    unconstrained: f64,
}

impl<C: Criterion> Search<'_, C> {
    /// Returns the gain if it is the best so far.
    fn consider(&mut self, first: SideScore, second: SideScore, first_rows: u32) -> Option<f64> {
        self.unconstrained =
            self.unconstrained.max(first.gain_term + second.gain_term - self.penalty);
        let gain = Some(self.evaluator.gain(first, second, first_rows, 0) - self.penalty)
            .filter(|&gain| gain > self.gain_to_beat)?;
        self.gain_to_beat = gain + self.evaluator.tolerance();
        Some(gain)
    }

    fn try_prefixes(&mut self, side: &mut C::Side<'_>, order: &[usize]) {
        let groups = self.groups;
        let grown = |side: &mut C::Side<'_>, &group: &usize| {
            groups.add_to(side, group);
            SideScore::of(side, 0)
        };
        side.clear();
        let suffixes: Vec<SideScore> =
            order[1..].iter().rev().map(|group| grown(side, group)).collect();
        side.clear();
        let (mut rows, mut found) = (0, None);
        for ((index, group), &suffix) in order.iter().enumerate().zip(suffixes.iter().rev()) {
            rows += groups.rows(*group);
            if let Some(gain) = self.consider(grown(side, group), suffix, rows) {
                found = Some((gain, index));
            }
        }
        self.found = found.map(|(gain, index)| (gain, order[..=index].to_vec()));
    }

    fn try_all_subsets(&mut self, side: &mut C::Side<'_>) {
        let count = self.groups.len();
        // The last group is never in the subset, so no split is tried twice.
        for subset in 1..1usize << (count - 1) {
            let members = |bit: usize| (0..count).filter(move |group| subset >> group & 1 == bit);
            self.try_subset(side, members(1), members(0));
        }
    }

    fn try_subset(
        &mut self,
        side: &mut C::Side<'_>,
        first: impl Iterator<Item = usize> + Clone,
        second: impl Iterator<Item = usize>,
    ) {
        let rows = first.clone().map(|group| self.groups.rows(group)).sum();
        let parts = (self.groups.part(side, first.clone()), self.groups.part(side, second));
        if let Some(gain) = self.consider(parts.0, parts.1, rows) {
            self.found = Some((gain, first.collect()));
        }
    }
}
