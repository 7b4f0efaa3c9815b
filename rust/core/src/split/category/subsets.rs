//! The ways to try subsets of a node's groups of levels.

use super::estimates::SubsetEstimates;
use super::groups::LevelGroups;
use crate::criterion::{Criterion, Side};
use crate::math::rng::Rng;
use crate::split::evaluator::{SideScore, SplitEvaluator};

/// The groups on one side of a split.
pub struct Subset {
    pub gain: f64,
    pub groups: Vec<usize>,
}

pub struct SubsetSearch<'a, C: Criterion> {
    evaluator: &'a SplitEvaluator<'a, C>,
    groups: &'a LevelGroups<'a, C>,
    /// Taken off every gain.
    penalty: f64,
    gain_to_beat: f64,
    /// The best gain of any subset tried, whether the limits on leaves allow it or not.
    best_unconstrained_gain: f64,
    pub best: Option<Subset>,
}

impl<'a, C: Criterion> SubsetSearch<'a, C> {
    pub fn new(
        evaluator: &'a SplitEvaluator<'a, C>,
        groups: &'a LevelGroups<'a, C>,
        penalty: f64,
        gain_to_beat: f64,
    ) -> Self {
        let best_unconstrained_gain = f64::NEG_INFINITY;
        Self { evaluator, groups, penalty, gain_to_beat, best_unconstrained_gain, best: None }
    }

    pub fn refused_a_better_subset(&self) -> bool {
        self.best_unconstrained_gain > self.gain_to_beat
    }

    /// Tries each prefix of the groups in `order`. This must be the search's first step.
    pub fn try_prefixes(&mut self, side: &mut C::Side<'_>, order: &[usize]) {
        let groups = self.groups;
        let add_and_score = |side: &mut C::Side<'_>, group: usize| {
            groups.add_to(side, group);
            SideScore::of(side, 0)
        };
        side.clear();
        let suffixes: Vec<SideScore> =
            order[1..].iter().rev().map(|&group| add_and_score(side, group)).collect();

        side.clear();
        let mut prefix_rows = 0;
        let mut best_prefix = None;
        for (last, &suffix) in suffixes.iter().rev().enumerate() {
            prefix_rows += groups.rows(order[last]);
            let prefix = add_and_score(side, order[last]);
            if let Some(gain) = self.gain_if_best(prefix, suffix, prefix_rows) {
                best_prefix = Some((gain, &order[..=last]));
            }
        }
        self.best = best_prefix.map(|(gain, prefix)| Subset { gain, groups: prefix.to_vec() });
    }

    pub fn try_all_subsets(&mut self, side: &mut C::Side<'_>) {
        // The last group is never in a subset, so no split is tried twice.
        for subset in 1..1 << (self.groups.len() - 1) {
            self.try_bits(side, subset);
        }
    }

    /// Finds what [`Self::try_all_subsets`] would, but skips the subsets whose estimates are too low.
    pub fn try_promising_subsets(&mut self, side: &mut C::Side<'_>, estimates: &SubsetEstimates) {
        let SubsetEstimates { gains, error } = estimates;
        if *error > self.evaluator.node.cost {
            return self.try_all_subsets(side);
        }
        let greatest = gains[1..].iter().fold(0.0, |greatest: f64, &gain| greatest.max(gain));
        // If the limits on leaves allow one of the subsets that are close to the greatest, no other can win.
        let close = greatest - 2.0 * error - 4.0 * self.evaluator.tolerance();
        for floor in [close, f64::NEG_INFINITY] {
            for (subset, &gain) in gains.iter().enumerate().skip(1) {
                if gain + error > self.gain_to_beat.max(floor) {
                    self.try_bits(side, subset);
                }
            }
            if !self.refused_a_better_subset() {
                return;
            }
        }
    }

    /// Tries the subset of the groups whose bits are set.
    fn try_bits(&mut self, side: &mut C::Side<'_>, subset: usize) {
        let n_groups = self.groups.len();
        let with_bit = |bit: usize| (0..n_groups).filter(move |group| subset >> group & 1 == bit);
        self.try_subset(side, with_bit(1), with_bit(0));
    }

    /// Shuffles the groups, and tries a prefix of random length.
    pub fn try_random_subset(&mut self, side: &mut C::Side<'_>, rng: &mut Rng) {
        let mut order: Vec<usize> = (0..self.groups.len()).collect();
        for last in 1..order.len() {
            order.swap(last, rng.below(last + 1));
        }
        let (subset, rest) = order.split_at(1 + rng.below(order.len() - 1));
        self.try_subset(side, subset.iter().copied(), rest.iter().copied());
    }

    fn try_subset(
        &mut self,
        side: &mut C::Side<'_>,
        subset: impl Iterator<Item = usize> + Clone,
        rest: impl Iterator<Item = usize>,
    ) {
        let subset_rows = subset.clone().map(|group| self.groups.rows(group)).sum();
        let subset_score = self.groups.score(side, subset.clone());
        let rest_score = self.groups.score(side, rest);
        if let Some(gain) = self.gain_if_best(subset_score, rest_score, subset_rows) {
            self.best = Some(Subset { gain, groups: subset.collect() });
        }
    }

    /// A split's gain if it is the best so far. It then becomes the gain to beat.
    #[inline(always)]
    fn gain_if_best(
        &mut self,
        subset: SideScore,
        rest: SideScore,
        subset_rows: u32,
    ) -> Option<f64> {
        let unconstrained_gain = subset.gain_term + rest.gain_term - self.penalty;
        self.best_unconstrained_gain = self.best_unconstrained_gain.max(unconstrained_gain);
        let gain = self.evaluator.gain(subset, rest, subset_rows, 0) - self.penalty;
        if gain > self.gain_to_beat {
            self.gain_to_beat = gain + self.evaluator.tolerance();
            Some(gain)
        } else {
            None
        }
    }
}
