//! Moving thresholds to their best places among the real values, with all rows and in double precision.

use super::draft::{Draft, Inner, partition};
use super::objective::{Objective, Stats};
use crate::data::Features;
use crate::model::{Rule, threshold_between};
use crate::runtime::Runtime;

/// A threshold may pass this many rows in either direction, or one in `ROWS_PER_PASSED` of its node's.
const MIN_PASSED_ROWS: usize = 96;
const ROWS_PER_PASSED: usize = 128;
const MAX_ROUNDS: usize = 3;
/// A score that is greater by less than this share is greater only by rounding.
pub const ROUNDING: f64 = 1e-12;

/// A draft with the stats of its leaves.
pub struct ScoredDraft {
    pub draft: Draft,
    pub leaf_stats: Vec<Stats>,
}

/// All training rows, and how a draft is judged on them.
pub struct Refiner<'a> {
    pub features: &'a Features<'a>,
    pub ids: &'a [u32],
    pub objective: &'a Objective<'a>,
    pub min_leaf_rows: usize,
    pub runtime: &'a Runtime,
}

/// A row that a threshold may pass.
struct NearRow {
    value: f64,
    id: u32,
    /// The leaves that it reaches from the left child and from the right one.
    leaves: [usize; 2],
}

impl Refiner<'_> {
    pub fn measure(&self, draft: Draft) -> ScoredDraft {
        ScoredDraft { leaf_stats: draft.leaf_stats(self.ids, self.features, self.objective), draft }
    }

    /// Moves each threshold in turn, from the top down, until none moves.
    pub fn refine(&self, tree: &mut ScoredDraft) {
        for _ in 0..MAX_ROUNDS {
            let (mut pending, mut any_moved) = (vec![(0, self.ids.to_vec())], false);
            while let Some((index, ids)) = pending.pop().filter(|_| !self.runtime.stopped()) {
                let Some(Inner { mut test, first_child }) = tree.draft.nodes[index].clone() else {
                    continue;
                };
                let values = self.features.gather(test.feature, &ids);
                if let Rule::Threshold(threshold) = &mut test.rule
                    && *threshold < f64::INFINITY
                {
                    let (near, bounds) =
                        self.near_rows(&tree.draft, first_child, &ids, &values, *threshold);
                    let n_left = near.partition_point(|row| row.value <= *threshold);
                    let best = self.best_cut(&near, n_left, &mut tree.leaf_stats);
                    any_moved |= best != n_left;
                    let low = best.checked_sub(1).map_or(bounds[0], |last| near[last].value);
                    *threshold =
                        threshold_between(low, near.get(best).map_or(bounds[1], |row| row.value));
                }
                let sides = partition(&ids, &values, &test);
                if matches!(test.rule, Rule::Threshold(_))
                    && !values.iter().any(|value| value.is_nan())
                {
                    test.missing =
                        crate::model::Route::to(usize::from(sides[0].len() <= sides[1].len()));
                }
                tree.draft.nodes[index] = Some(Inner { test, first_child });
                pending.extend((first_child..).zip(sides));
            }
            if !any_moved {
                break;
            }
        }
    }

    /// The rows nearest to a threshold in order of value, and the next value beyond them on either side.
    /// That is NaN above if there is none. The lowest value is never among the rows.
    fn near_rows(
        &self,
        draft: &Draft,
        first_child: usize,
        ids: &[u32],
        values: &[f64],
        threshold: f64,
    ) -> (Vec<NearRow>, [f64; 2]) {
        let reach = MIN_PASSED_ROWS.max(ids.len() / ROWS_PER_PASSED);
        let (mut below, mut above) = (vec![0.0; values.len()], vec![0.0; values.len()]);
        let (mut n_below, mut n_above) = (0, 0);
        for &value in values {
            (below[n_below], above[n_above]) = (value, value);
            n_below += usize::from(value <= threshold);
            n_above += usize::from(value > threshold);
        }
        let nth =
            |values: &mut [f64], n: usize| *values.select_nth_unstable_by(n, f64::total_cmp).1;
        let low = if n_below == 0 {
            threshold
        } else {
            nth(&mut below[..n_below], n_below.saturating_sub(reach + 1))
        };
        let high = if n_above == 0 {
            f64::NAN
        } else {
            nth(&mut above[..n_above], reach.min(n_above - 1))
        };
        let end = if n_above == 0 { f64::INFINITY } else { high };
        let mut near = Vec::new();
        for (&id, &value) in ids.iter().zip(values) {
            if (low < value) & (value < end) {
                let leaves =
                    [0, 1].map(|side| draft.leaf_of(first_child + side, id, self.features));
                near.push(NearRow { value, id, leaves });
            }
        }
        near.sort_by(|a, b| a.value.total_cmp(&b.value));
        (near, [low, high])
    }

    /// How many of the `near` rows are best sent left, of which `n_left` now are. Moves them in `leaf_stats`.
    fn best_cut(&self, near: &[NearRow], n_left: usize, leaf_stats: &mut [Stats]) -> usize {
        let objective = self.objective;
        let move_row = |stats: &mut [Stats], row: &NearRow, side: usize| {
            objective.for_each_term(row.id, |channel, term| {
                stats[row.leaves[side]][channel] += term;
                stats[row.leaves[1 - side]][channel] -= term;
            });
        };
        let is_small = |stats: &Stats| objective.rows(stats) < self.min_leaf_rows as f64;
        let tolerance =
            ROUNDING * leaf_stats.iter().map(|stats| objective.score(stats).abs()).sum::<f64>();
        let (mut best, mut best_gain) = (n_left, 0.0);
        for side in [0, 1] {
            // Rows cross to this side one by one, the nearest to the threshold first.
            let mut stats = leaf_stats.to_vec();
            let (mut cut, mut gain) = (n_left, 0.0);
            while let Some(row) = if side == 0 { near.get(cut) } else { near[..cut].last() } {
                let scores = |stats: &[Stats]| row.leaves.map(|leaf| objective.score(&stats[leaf]));
                let before = scores(&stats);
                move_row(&mut stats, row, side);
                if is_small(&stats[row.leaves[1 - side]]) {
                    break;
                }
                let after = scores(&stats);
                gain += (after[0] - before[0]) + (after[1] - before[1]);
                cut = if side == 0 { cut + 1 } else { cut - 1 };
                let is_between_values =
                    cut == 0 || near.get(cut).is_none_or(|next| next.value > near[cut - 1].value);
                if is_between_values && gain > best_gain + tolerance {
                    (best, best_gain) = (cut, gain);
                }
            }
        }
        near[best.min(n_left)..best.max(n_left)]
            .iter()
            .for_each(|row| move_row(leaf_stats, row, usize::from(best < n_left)));
        best
    }

    pub fn has_large_enough_leaves(&self, tree: &ScoredDraft) -> bool {
        let mut leaves =
            tree.draft.reached().into_iter().filter(|&index| tree.draft.nodes[index].is_none());
        leaves.all(|leaf| self.objective.rows(&tree.leaf_stats[leaf]) >= self.min_leaf_rows as f64)
    }

    /// Makes a leaf of each node whose two leaves predict the same.
    pub fn merge_equal_leaves(&self, tree: &mut ScoredDraft) {
        let ScoredDraft { draft, leaf_stats } = tree;
        for index in draft.reached().into_iter().rev() {
            let Some(Inner { first_child, .. }) = draft.nodes[index] else { continue };
            let (left, right) = (&leaf_stats[first_child], &leaf_stats[first_child + 1]);
            let has_two_leaves = draft.nodes[first_child..][..2].iter().all(Option::is_none);
            if has_two_leaves && self.objective.squared_gain(left, right) == 0.0 {
                leaf_stats[index] =
                    left.iter().zip(right).map(|(left, right)| left + right).collect();
                leaf_stats[first_child..][..2].fill(self.objective.zeros());
                draft.nodes[index] = None;
            }
        }
    }
}
