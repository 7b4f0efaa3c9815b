//! The best split among sorted rows.

use super::candidate::{BestSplit, Missing, SampledFeature, SplitCandidate, SplitPosition};
use super::evaluator::{SideScore, SplitEvaluator};
use super::histogram::BOUND_MARGIN;
use crate::criterion::{Criterion, Side, SplitBounds, SweepInput, SweepResult};
use crate::kernel::{Entry, with_zeros};

/// A long sweep checks whether the job was interrupted once in this many positions.
const POSITIONS_PER_STOP_CHECK: usize = 1 << 16;

/// Rows that entries refer to by index.
pub struct RowsRef<'a, S> {
    pub ids: &'a [u32],
    pub samples: &'a [S],
}

/// Some of a node's rows, consecutive in the order of one feature.
pub struct Segment<'a> {
    pub sampled: SampledFeature,
    pub missing: Missing,
    pub entries: &'a [Entry],
    /// `None` if the segment has all of the node's rows.
    pub outside: Option<OutsideStats<'a>>,
    /// The fewest entries that a split may leave on its left; at least one.
    pub first_position: usize,
}

/// The bin stats of a node's rows on either side of a [`Segment`].
#[derive(Clone, Copy)]
pub struct OutsideStats<'a> {
    pub before: &'a [f64],
    pub after: &'a [f64],
}

/// Updates `best` with the best split between two of a segment's entries.
#[inline(always)]
pub fn sweep<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    side: &mut C::Side<'_>,
    rows: &RowsRef<C::Sample>,
    segment: &Segment,
    best: &mut BestSplit,
) {
    let Segment { sampled, missing, entries, .. } = *segment;
    let limits = &evaluator.context.limits;
    let before = segment.outside.map(|outside| outside.before);
    let rows_before = before.map_or(0, |stats| evaluator.context.criterion.rows_in(stats) as usize);
    let min_rows = limits.min_leaf_rows as usize;
    let first_position = segment.first_position.max(min_rows.saturating_sub(rows_before));
    let last_position = (evaluator.node.rows as usize - rows_before).saturating_sub(min_rows);
    let positions = first_position..entries.len().min(last_position + 1);
    if positions.is_empty() {
        return;
    }
    let gain_to_beat = best.gain_to_beat(sampled, missing, (rows_before + first_position) as u32);
    let tolerance = evaluator.tolerance();
    let input = SweepInput { entries, before, positions, gain_to_beat, tolerance };

    let is_unconstrained = limits.direction(sampled.feature) == 0;
    let found = if C::HAS_UNIFORM_SWEEP && limits.uniform_sweep && is_unconstrained {
        side.sweep_uniform(rows.samples, &input)
    } else if C::HAS_UNIFORM_SWEEP && is_ruled_out(evaluator, side, rows.samples, &input) {
        None
    } else if C::HAS_SPLIT_BOUNDS && segment.outside.is_none() {
        sweep_within_bounds(evaluator, side, rows.samples, segment, input)
    } else {
        sweep_from_both_ends(evaluator, side, rows.samples, segment, &input, rows_before)
    };
    if let Some(SweepResult { position, gain }) = found {
        let last_left = rows.ids[entries[position - 1].row()];
        let first_right = rows.ids[entries[position].row()];
        best.update(SplitCandidate {
            gain,
            sampled,
            missing,
            left_rows: (rows_before + position) as u32,
            position: SplitPosition::BetweenRows(last_left, first_right),
        });
    }
}

/// Whether the fast uniform sweep finds no split that comes near the gain to beat. It ignores constraints,
/// and rounds more the more uneven the weights are, so here it can rule splits out but not choose one.
#[inline(always)]
fn is_ruled_out<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    side: &mut C::Side<'_>,
    samples: &[C::Sample],
    input: &SweepInput,
) -> bool {
    const MAX_ERROR: f64 = 1.0 / 128.0;
    // A right side's weight carries the rounding error of the node's, yet may be just the lightest row's.
    let rows = f64::from(evaluator.node.rows);
    let error = 8.0 * f64::EPSILON * rows * rows * evaluator.context.limits.weight_ratio;
    let margin = error * evaluator.context.criterion.uniform_sweep_scale(evaluator.node);
    let gain_to_beat = input.gain_to_beat - margin;
    let lenient = SweepInput { gain_to_beat, positions: input.positions.clone(), ..*input };
    error <= MAX_ERROR && gain_to_beat > 0.0 && side.sweep_uniform(samples, &lenient).is_none()
}

/// Bounds every split of all the node's rows, and measures only the stretch in which one could win.
#[inline(always)]
fn sweep_within_bounds<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    side: &mut C::Side<'_>,
    samples: &[C::Sample],
    segment: &Segment,
    input: SweepInput,
) -> Option<SweepResult> {
    /// Measuring a split costs about as much as adding this many rows to a side.
    const ROWS_PER_SPLIT: usize = 8;
    const MIN_SPLITS_TO_NARROW: usize = 16;
    let measure = |side: &mut C::Side<'_>, positions| {
        sweep_from_both_ends(
            evaluator,
            side,
            samples,
            segment,
            &SweepInput { positions, ..input },
            0,
        )
    };
    with_zeros(input.positions.end, |zeros| {
        let mut bounds = SplitBounds::new(zeros, evaluator.node.cost * BOUND_MARGIN);
        if !side.bound_splits(samples, &input, evaluator.context.runtime.level, &mut bounds) {
            return measure(side, input.positions.clone());
        }
        let mut positions = bounds.could_beat(input.gain_to_beat)?;
        // The gain of the most promising split rules out most of the others.
        if positions.len() >= MIN_SPLITS_TO_NARROW.max(samples.len() / ROWS_PER_SPLIT)
            && let Some(position) = bounds.most_promising()
            && let Some(found) = measure(side, position..position + 1)
        {
            positions = bounds.could_beat(found.gain).unwrap_or(positions);
        }
        measure(side, positions)
    })
}

/// Measures every right side in a pass from the right, then every left side in a pass from the left.
/// Nothing is subtracted, so a light side is exact beside a heavy one.
#[inline(never)]
fn sweep_from_both_ends<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    side: &mut C::Side<'_>,
    samples: &[C::Sample],
    segment: &Segment,
    input: &SweepInput,
    rows_before: usize,
) -> Option<SweepResult> {
    let entries = input.entries;
    let direction = evaluator.context.limits.direction(segment.sampled.feature);
    let must_stop = |position: usize| {
        position.is_multiple_of(POSITIONS_PER_STOP_CHECK) && evaluator.context.runtime.stopped()
    };

    side.clear();
    if let Some(outside) = segment.outside {
        side.add_stats(outside.after);
    }
    for entry in entries[input.positions.end..].iter().rev() {
        side.add(entry.row(), samples[entry.row()]);
    }
    let mut right_scores = Vec::with_capacity(input.positions.len());
    for position in input.positions.clone().rev() {
        side.add(entries[position].row(), samples[entries[position].row()]);
        if entries[position - 1].rank() != entries[position].rank() {
            right_scores.push((position, SideScore::of(side, direction)));
        }
        if must_stop(position) {
            return None;
        }
    }

    side.clear();
    if let Some(before) = input.before {
        side.add_stats(before);
    }
    let mut gain_to_beat = input.gain_to_beat;
    let mut best = None;
    let mut n_added = 0;
    for &(position, right) in right_scores.iter().rev() {
        for entry in &entries[n_added..position] {
            side.add(entry.row(), samples[entry.row()]);
        }
        n_added = position;
        let left = SideScore::of(side, direction);
        // Limits can only lower a gain, so they are checked only for a split that could win.
        if left.gain_term + right.gain_term > gain_to_beat {
            let gain = evaluator.gain(left, right, (rows_before + position) as u32, direction);
            if gain > gain_to_beat {
                gain_to_beat = gain + input.tolerance;
                best = Some(SweepResult { position, gain });
            }
        }
        if must_stop(position) {
            return None;
        }
    }
    best
}
