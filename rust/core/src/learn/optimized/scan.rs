//! The best cut of each of eight lanes, found with vectors.
//!
//! Only additions, products and quotients are used, each rounded alone, so every instruction set gives
//! the same result.

use std::ops::Range;

use fearless_simd::{Level, dispatch, f32x8, prelude::*};
use smallvec::SmallVec;

use super::objective::{Channels, Objective};
use crate::kernel::LANES;

/// A side's weight is found by subtraction, so less than this share of the node's is only rounding.
const MIN_WEIGHT_SHARE: f32 = 1e-7;

/// Each lane's best cut by one measure. The gain is minus infinity if no cut is allowed.
#[derive(Clone, Copy)]
pub struct BestCuts {
    pub gains: [f32; LANES],
    pub cuts: [f32; LANES],
}

/// The best cuts of a group of lanes.
#[derive(Clone, Copy)]
pub struct GroupCuts {
    /// As the last split of a branch.
    pub by_objective: BestCuts,
    /// As a split that others follow. The number of errors is a poor guide to that, so this is by the
    /// twoing rule (Breiman et al., 1984), which for two classes or one target is the squared error.
    pub by_guide: BestCuts,
}

#[derive(Clone, Copy)]
struct ChannelTotal {
    channel: usize,
    total: f32,
    /// The total over the node's weight.
    mean: f32,
}

/// What a scan needs to know of a node.
pub struct Scanner<'a> {
    objective: &'a Objective<'a>,
    /// The channels that are read. If `drops_classes`, that leaves out the classes that have no rows.
    totals: SmallVec<[ChannelTotal; 8]>,
    drops_classes: bool,
    n_targets: usize,
    weight: f32,
    error_score: f32,
    min_left_rows: f32,
    max_left_rows: f32,
    level: Level,
}

impl<'a> Scanner<'a> {
    /// `None` if the node is too small to split, or has one class.
    pub fn new(
        objective: &'a Objective<'a>,
        stats: &[f64],
        min_leaf_rows: usize,
        level: Level,
    ) -> Option<Self> {
        let (weight, rows) = (objective.weight(stats), objective.rows(stats));
        let channels = objective.channels();
        let drops_classes = channels.classes.len() == 1 && objective.costs.is_empty();
        let mut totals = SmallVec::<[_; 8]>::new();
        for (channel, &total) in stats.iter().enumerate() {
            if !drops_classes || total > 0.0 {
                totals.push(ChannelTotal {
                    channel,
                    total: total as f32,
                    mean: (total / weight) as f32,
                });
            }
        }
        let n_targets = totals.iter().filter(|total| total.channel < channels.n_targets).count();
        let can_split = weight > 0.0 && rows >= 2.0 * min_leaf_rows as f64;
        (can_split && (n_targets > 1 || !drops_classes)).then(|| Self {
            objective,
            totals,
            drops_classes,
            n_targets,
            weight: weight as f32,
            error_score: objective.error_score(stats) as f32,
            min_left_rows: min_leaf_rows as f32,
            max_left_rows: (rows - min_leaf_rows as f64) as f32,
            level,
        })
    }

    /// The channels that a scan reads.
    pub fn channels(&self) -> impl Iterator<Item = usize> {
        self.totals.iter().map(|total| total.channel)
    }

    /// Scans the group of lanes that has these `slots`, in a histogram with `n_slots` per channel.
    /// Without `needs_guide`, the cuts by the guide may be left out.
    pub fn scan(
        &self,
        sums: &[f32],
        n_slots: usize,
        slots: Range<usize>,
        needs_guide: bool,
    ) -> GroupCuts {
        let group = Group { sums, n_slots, slots };
        if needs_guide || self.objective.mix.squared > 0.0 {
            dispatch!(self.level, simd => self.scan_any::<_, true>(simd, group))
        } else {
            dispatch!(self.level, simd => self.scan_any::<_, false>(simd, group))
        }
    }

    /// The common cases get their channels as constants, which keeps their sums in registers.
    #[inline(always)]
    #[expect(clippy::single_range_in_vec_init, reason = "one output's classes")]
    fn scan_any<S: Simd, const SQUARES: bool>(&self, simd: S, group: Group) -> GroupCuts {
        let zero = f32x8::splat(simd, 0.0);
        let (n_targets, width) = (self.n_targets, self.totals.len());
        if self.drops_classes && n_targets == 2 && width == 2 {
            let channels = Channels { n_targets: 2, classes: &[0..2], weight: 0..2, rows: 0..2 };
            return self.scan_cuts::<S, SQUARES>(simd, group, channels, &[], &mut [zero; 2]);
        }
        if width == 2 && self.objective.channels().classes.is_empty() {
            let channels = Channels { n_targets: 1, classes: &[], weight: 1..2, rows: 1..2 };
            return self.scan_cuts::<S, SQUARES>(simd, group, channels, &[], &mut [zero; 2]);
        }
        let left = &mut SmallVec::<[_; 32]>::from_elem(zero, width)[..];
        if self.drops_classes {
            let rows = if width > n_targets { n_targets..width } else { 0..n_targets };
            let channels =
                Channels { n_targets, classes: &[0..n_targets], weight: 0..n_targets, rows };
            return self.scan_cuts::<S, SQUARES>(simd, group, channels, &[], left);
        }
        let objective = self.objective;
        self.scan_cuts::<S, SQUARES>(simd, group, objective.channels(), &objective.costs, left)
    }

    /// `left` has zeros, and is for the running sums of the channels.
    #[inline(always)]
    fn scan_cuts<S: Simd, const SQUARES: bool>(
        &self,
        simd: S,
        group: Group,
        channels: Channels,
        costs: &[f64],
        left: &mut [f32x8<S>],
    ) -> GroupCuts {
        let totals = &self.totals[..left.len()];
        let (zero, never) = (f32x8::splat(simd, 0.0), f32x8::splat(simd, f32::NEG_INFINITY));
        let (node_weight, mix) = (f32x8::splat(simd, self.weight), self.objective.mix);
        let (errors_factor, squared_factor) = (mix.errors as f32, mix.squared as f32);
        let min_weight = (node_weight * MIN_WEIGHT_SHARE).max(f32x8::splat(simd, 1e-18));
        let (mut best_gain, mut best_cut, mut best_guide, mut best_guide_cut) =
            (never, zero, never, zero);
        let mut cut = zero;
        for slot in group.slots.step_by(LANES) {
            let mut weight = zero;
            for (channel, (sum, total)) in left.iter_mut().zip(totals).enumerate() {
                let start = total.channel * group.n_slots + slot;
                *sum += f32x8::from_slice(simd, &group.sums[start..start + LANES]);
                if channels.weight.contains(&channel) {
                    weight += *sum;
                }
            }
            let rows =
                if channels.rows == channels.weight { weight } else { left[channels.rows.start] };
            let is_allowed = rows.simd_ge(self.min_left_rows) & rows.simd_le(self.max_left_rows);

            let mut gain = zero;
            if !channels.classes.is_empty() {
                for classes in channels.classes {
                    gain +=
                        error_scores(simd, &left[classes.clone()], &totals[classes.clone()], costs);
                }
                gain = (gain - self.error_score) * errors_factor;
            }
            if SQUARES {
                let (mut squares, mut distances) = (zero, zero);
                for (sum, total) in left[..channels.n_targets].iter().zip(totals) {
                    let surplus = *sum - weight * total.mean;
                    squares += surplus * surplus;
                    distances += surplus.abs();
                }
                let factor =
                    node_weight / (weight.max(min_weight) * (node_weight - weight).max(min_weight));
                gain += squares * factor * squared_factor;
                let guide = distances * distances * factor;
                let is_better = is_allowed & guide.simd_gt(best_guide);
                best_guide = is_better.select(guide, best_guide);
                best_guide_cut = is_better.select(cut, best_guide_cut);
            }
            let gain = is_allowed.select(gain, never);
            best_cut = gain.simd_gt(best_gain).select(cut, best_cut);
            best_gain = gain.max(best_gain);
            cut += 1.0;
        }
        GroupCuts {
            by_objective: BestCuts { gains: best_gain.to_array(), cuts: best_cut.to_array() },
            by_guide: BestCuts { gains: best_guide.to_array(), cuts: best_guide_cut.to_array() },
        }
    }
}

/// The part of a histogram that holds eight lanes.
struct Group<'a> {
    sums: &'a [f32],
    n_slots: usize,
    slots: Range<usize>,
}

/// The sum of both sides' [`Objective::error_score`]s, for one output.
#[inline(always)]
fn error_scores<S: Simd>(
    simd: S,
    left: &[f32x8<S>],
    totals: &[ChannelTotal],
    costs: &[f64],
) -> f32x8<S> {
    if costs.is_empty() {
        let mut left_best = f32x8::splat(simd, f32::MIN);
        let mut right_best = left_best;
        for (&weight, total) in left.iter().zip(totals) {
            left_best = left_best.max(weight);
            right_best = right_best.max(f32x8::splat(simd, total.total) - weight);
        }
        return left_best + right_best;
    }
    let mut left_least = f32x8::splat(simd, f32::INFINITY);
    let mut right_least = left_least;
    for costs in costs.chunks_exact(left.len()) {
        let (mut left_cost, mut node_cost) = (f32x8::splat(simd, 0.0), 0.0);
        for ((&weight, total), &cost) in left.iter().zip(totals).zip(costs) {
            left_cost += weight * cost as f32;
            node_cost += total.total * cost as f32;
        }
        left_least = left_least.min(left_cost);
        right_least = right_least.min(f32x8::splat(simd, node_cost) - left_cost);
    }
    -(left_least + right_least)
}
