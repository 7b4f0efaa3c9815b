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

use super::best::{Best, Cut, Missing, Pick, Spot};
use super::dice::{Dice, feature_dice};
use super::judge::{Judge, Part};
use crate::criterion::{Criterion, Side};
use crate::kernel::Entry;
use groups::Groups;

/// The most groups whose subsets are all tried, where sides come from tallies and where from rows.
const MAX_EXHAUSTIVE: usize = 10;
const MAX_EXHAUSTIVE_BY_ROWS: usize = 6;
/// Tells the stream that draws a side for unseen levels from a node's others.
const UNSEEN_SIDE: u64 = 1 << 41;

/// Searches a feature whose entries are ranked by level code.
#[inline(never)]
pub fn search_sorted<C: Criterion>(
    judge: &Judge<C>,
    side: &mut C::Side<'_>,
    samples: &[C::Sample],
    pick: Pick,
    entries: &[Entry],
    best: &mut Best,
) {
    search(judge, side, pick, &Groups::of_entries(judge, pick, samples, entries), best);
}

/// Searches a feature from a tally per level, followed by one of the missing rows. One code
/// may be given that is pooled however many rows it has.
pub fn search_histogram<C: Criterion>(
    judge: &Judge<C>,
    side: &mut C::Side<'_>,
    pick: Pick,
    (histogram, pool): (&[f64], Option<u32>),
    best: &mut Best,
) {
    search(judge, side, pick, &Groups::of_histogram(judge, pick, histogram, pool), best);
}

fn search<C: Criterion>(
    judge: &Judge<C>,
    side: &mut C::Side<'_>,
    pick: Pick,
    groups: &Groups<C>,
    best: &mut Best,
) {
    if groups.len() < 2 {
        return;
    }
    // A feature whose levels are all pooled counts as constant.
    best.varied = true;
    let rules = judge.context.rules.levels[pick.feature as usize];
    let chance_share = chance::share(judge, side, groups, rules.chance_factor);
    // The search is by whole gains. A split that chance explains can only beat a worse one of its kind.
    let bar = match best.bar(pick, Missing::Right, 0) {
        bar if chance_share < 1.0 => bar / (1.0 - chance_share),
        bar if bar < 0.0 => f64::NEG_INFINITY,
        _ => return,
    };
    let penalty = if rules.chance_factor == 0.0 { judge.subset_penalty(groups.len()) } else { 0.0 };
    let mut search =
        Search { judge, groups, penalty, bar, found: None, unconstrained: f64::NEG_INFINITY };
    let few = groups.len() <= if C::ADDITIVE { MAX_EXHAUSTIVE } else { MAX_EXHAUSTIVE_BY_ROWS };
    if judge.context.rules.random_cuts {
        let mut dice = feature_dice(judge.seed, pick.feature);
        let mut order: Vec<usize> = (0..groups.len()).collect();
        (1..order.len()).for_each(|last| order.swap(last, dice.below(last + 1)));
        let (first, second) = order.split_at(1 + dice.below(order.len() - 1));
        search.try_subset(side, first.iter().copied(), second.iter().copied());
    } else if groups.len() == 2 || (few && !judge.context.criterion.orders_levels()) {
        search.try_all_subsets(side);
    } else {
        let order = order::by_prediction(groups, side);
        search.try_prefixes(side, &order);
        // The order is only sure to hold the best subset if the limits on leaves allow that one.
        if few && search.unconstrained > search.bar {
            search.try_all_subsets(side);
        }
    }
    if let Some((gain, chosen)) = search.found {
        let unseen_is_chosen = rules.draws_unseen_side.then(|| {
            let chosen_weight = groups.part(side, chosen.iter().copied()).weight;
            Dice::new(judge.seed, UNSEEN_SIDE).share() * judge.node.weight < chosen_weight
        });
        let (missing, left_rows, rule) = groups.rule(&chosen, judge.node.rows, unseen_is_chosen);
        let spot = Spot::Levels { rule, chance_share };
        best.offer(Cut { gain: gain * (1.0 - chance_share), pick, missing, left_rows, spot });
    }
}

struct Search<'a, C: Criterion> {
    judge: &'a Judge<'a, C>,
    groups: &'a Groups<'a, C>,
    /// Taken off every gain.
    penalty: f64,
    bar: f64,
    /// The best gain, and the groups on one side.
    found: Option<(f64, Vec<usize>)>,
    /// The best gain seen, allowed or not.
    unconstrained: f64,
}

impl<C: Criterion> Search<'_, C> {
    /// Returns the gain if it is the best so far.
    fn consider(&mut self, first: Part, second: Part, first_rows: u32) -> Option<f64> {
        self.unconstrained = self.unconstrained.max(first.merit + second.merit - self.penalty);
        let gain = Some(self.judge.gain(first, second, first_rows, 0) - self.penalty)
            .filter(|&gain| gain > self.bar)?;
        self.bar = gain + self.judge.tolerance();
        Some(gain)
    }

    fn try_prefixes(&mut self, side: &mut C::Side<'_>, order: &[usize]) {
        let groups = self.groups;
        let grown = |side: &mut C::Side<'_>, &group: &usize| {
            groups.add_to(side, group);
            Part::of(side, 0)
        };
        side.clear();
        let suffixes: Vec<Part> = order[1..].iter().rev().map(|group| grown(side, group)).collect();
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
