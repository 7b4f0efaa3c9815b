//! Whether a split is allowed, and what it gains.

use super::TreeContext;
use super::candidate::{BestSplit, SampledFeature, SplitCandidate, SplitPosition};
use super::node_context::{NodeContext, ValueBounds};
use crate::criterion::{Criterion, Side, Summary};
use crate::grow::Split;
use crate::model::{Rule, Test};

/// Gains that differ by less than this share of the node's cost are equal.
pub const TIE_TOLERANCE: f64 = 1.0 / (1u64 << 42) as f64;
/// Weights and predictions this close to a limit, relative to their size, are on it.
const LIMIT_TOLERANCE: f64 = 1.0 / (1u64 << 46) as f64;
/// A node's features are searched in at most this many tasks.
const MAX_TASKS: usize = 32;
/// The sizes of the rounds in [`SplitEvaluator::search_all`].
const FIRST_ROUND_FEATURES: usize = 2;
const ROUND_GROWTH: usize = 4;

/// What is needed of one side of a split to evaluate the split.
#[derive(Clone, Copy)]
pub struct SideScore {
    pub gain_term: f64,
    pub weight: f64,
    /// Only measured under a monotonic constraint.
    pub value: f64,
}

impl SideScore {
    /// `direction` is that of the feature's monotonic constraint, or zero.
    #[inline(always)]
    pub fn of<S, T: Side<S>>(side: &T, direction: i8) -> Self {
        let value = if direction == 0 && !T::CLAMPS { 0.0 } else { side.value() };
        Self { gain_term: side.gain_term(), weight: side.weight(), value }
    }

    pub fn of_stats<S>(side: &mut impl Side<S>, bin_stats: &[f64], direction: i8) -> Self {
        side.clear();
        side.add_stats(bin_stats);
        Self::of(side, direction)
    }
}

/// Everything that a search of one node needs besides its rows.
pub struct SplitEvaluator<'a, C: Criterion> {
    pub context: &'a TreeContext<'a, C>,
    pub node: &'a Summary<C::NodeStats>,
    bounds: ValueBounds,
    pub seed: u64,
    /// Whether each feature may be used; empty if all may.
    pub allowed: Vec<bool>,
}

impl<'a, C: Criterion> SplitEvaluator<'a, C> {
    #[inline]
    pub fn new(
        context: &'a TreeContext<'a, C>,
        node: &'a Summary<C::NodeStats>,
        node_context: &NodeContext,
    ) -> Self {
        let allowed =
            context.limits.allowed_after(&node_context.path, context.source.features.n_columns());
        Self { context, node, bounds: node_context.bounds, seed: node_context.seed, allowed }
    }

    /// The best split as a split, if it gains enough. `locate` finds a rule that is not known yet.
    #[inline]
    pub fn split(
        &self,
        best: BestSplit,
        locate: impl FnOnce(&SplitCandidate) -> Rule<Vec<u32>>,
    ) -> Option<Split<SplitCandidate>> {
        let mut candidate = best.candidate?;
        let gains_enough = if C::HAS_IMPURITY {
            self.context.limits.allows_gain(candidate.gain, self.tolerance())
        } else {
            candidate.gain > self.tolerance()
        };
        if !gains_enough {
            return None;
        }
        let take = |rule: &mut _| std::mem::replace(rule, Rule::Threshold(f64::NAN));
        let (rule, chance_share) = match &mut candidate.position {
            SplitPosition::Known(rule) => (take(rule), 0.0),
            SplitPosition::Levels { rule, chance_share } => (take(rule), *chance_share),
            _ => (locate(&candidate), 0.0),
        };
        let missing_left = candidate.missing.goes_left(candidate.left_rows, self.node.rows);
        Some(Split {
            gain: candidate.gain,
            chance_share,
            test: Test::binary(candidate.sampled.feature, missing_left, rule),
            plan: candidate,
        })
    }

    /// Gains that differ by less than this are equal.
    #[inline]
    pub fn tolerance(&self) -> f64 {
        self.node.cost * TIE_TOLERANCE
    }

    pub fn side(&self, samples: &[C::Sample]) -> C::Side<'a> {
        self.context.criterion.side(self.node, samples)
    }

    /// The gain of a split, or minus infinity if it is not allowed.
    #[inline(always)]
    pub fn gain(&self, left: SideScore, right: SideScore, left_rows: u32, direction: i8) -> f64 {
        let limits = &self.context.limits;
        let allowed = left_rows.min(self.node.rows - left_rows) >= limits.min_leaf_rows
            && left.weight.min(right.weight) >= limits.min_leaf_weight * (1.0 - LIMIT_TOLERANCE)
            && (direction == 0 || self.is_monotonic(left.value, right.value, direction));
        let lost = if <C::Side<'a>>::CLAMPS { self.lost_to_bounds(left, right) } else { 0.0 };
        if allowed { left.gain_term + right.gain_term - lost } else { f64::NEG_INFINITY }
    }

    /// What histogram boosting takes off the gain of a categorical split among `groups` groups of levels,
    /// if the feature has no other correction for chance. Without it, boosting would fit the noise in even a
    /// few levels, round after round.
    #[inline(always)]
    pub fn subset_penalty(&self, groups: usize) -> f64 {
        let per_group = self.node.cost / f64::from(self.node.rows);
        if C::HAS_IMPURITY { 0.0 } else { 0.5 * per_group * (groups - 2) as f64 }
    }

    /// How much less a split gains because its predictions are held within the bounds.
    fn lost_to_bounds(&self, left: SideScore, right: SideScore) -> f64 {
        let lost = |value: f64, weight: f64| {
            weight * (value - value.clamp(self.bounds.lower, self.bounds.upper)).powi(2)
        };
        let whole = (left.value * left.weight + right.value * right.weight) / self.node.weight;
        (lost(left.value, left.weight) + lost(right.value, right.weight)
            - lost(whole, self.node.weight))
        .max(0.0)
    }

    fn is_monotonic(&self, left: f64, right: f64, direction: i8) -> bool {
        let (low, high) = if direction > 0 { (left, right) } else { (right, left) };
        let slack = LIMIT_TOLERANCE
            * low.abs().max(high.abs()).max(self.context.criterion.prediction_scale(self.node));
        let is_within = self.bounds.lower <= low + slack && high <= self.bounds.upper + slack;
        low <= high + slack && (is_within || <C::Side<'a>>::CLAMPS)
    }

    /// Has `search` search all of `sampled_features`, which hold `cells` values in all. If that is enough
    /// work, it is shared between threads, each of which starts from a copy of `best`.
    pub fn search_all(
        &self,
        sampled_features: &[SampledFeature],
        cells: usize,
        best: &mut BestSplit,
        search: impl Fn(&[SampledFeature], &mut BestSplit) + Sync,
    ) {
        if !self.context.runtime.is_large(cells) || sampled_features.len() < 2 {
            return search(sampled_features, best);
        }
        // Bounds rule nothing out until there is a gain to beat. So a criterion that depends on them takes the
        // features in rounds, each of which starts from the best split of those before.
        let mut round_size = if C::HAS_SPLIT_BOUNDS { FIRST_ROUND_FEATURES } else { usize::MAX };
        let mut remaining = sampled_features;
        while !remaining.is_empty() {
            let (round, later) = remaining.split_at(round_size.min(remaining.len()));
            let tasks = round.chunks(round.len().div_ceil(MAX_TASKS));
            let found = self.context.runtime.map(cells, tasks, |sampled_features| {
                let mut task_best = best.fork();
                search(sampled_features, &mut task_best);
                task_best
            });
            for task_best in found {
                best.merge(task_best);
            }
            (remaining, round_size) = (later, round_size.saturating_mul(ROUND_GROWTH));
        }
    }

    /// Whether features sampled later need not be searched.
    #[inline]
    pub fn is_settled(&self, best: &BestSplit) -> bool {
        let is_perfect = |candidate: &SplitCandidate| {
            C::HAS_IMPURITY && candidate.gain + self.tolerance() >= self.node.cost
        };
        best.candidate.as_ref().is_some_and(is_perfect) || self.context.runtime.stopped()
    }
}
