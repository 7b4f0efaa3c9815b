//! The best cut among sorted rows.

use super::candidate::{BestSplit, Missing, SampledFeature, SplitCandidate, SplitPosition};
use super::evaluator::{SideScore, SplitEvaluator};
use crate::criterion::{Criterion, Side, SweepInput};
use crate::kernel::Entry;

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
    /// The tallies of the node's rows before and after these; `None` if these are all.
    pub around: Option<(&'a [f64], &'a [f64])>,
    /// The fewest entries that a cut may leave on its left; at least one.
    pub first_cut: usize,
}

/// Offers `best` the best cut between two of a segment's entries.
#[inline(always)]
pub fn sweep<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    side: &mut C::Side<'_>,
    rows: &RowsRef<C::Sample>,
    segment: &Segment,
    best: &mut BestSplit,
) {
    let Segment { sampled, missing, entries, .. } = *segment;
    let (criterion, limits) = (&evaluator.context.criterion, &evaluator.context.limits);
    let before = segment.around.map(|(before, _)| before);
    let rows_before = before.map_or(0, |tally| criterion.rows_in(tally) as usize);
    let min_rows = limits.min_leaf_rows as usize;
    let last_cut = (evaluator.node.rows as usize - rows_before).saturating_sub(min_rows);
    let first_cut = segment.first_cut.max(min_rows.saturating_sub(rows_before));
    let cuts = first_cut..entries.len().min(last_cut + 1);
    if cuts.is_empty() {
        return;
    }
    let gain_to_beat = best.gain_to_beat(sampled, missing, (rows_before + first_cut) as u32);
    let sweep_uniform =
        SweepInput { entries, before, cuts, gain_to_beat, tolerance: evaluator.tolerance() };
    let direction = limits.direction(sampled.feature);
    let found = if C::HAS_UNIFORM_SWEEP && limits.uniform_sweep && direction == 0 {
        side.sweep_uniform(rows.samples, &sweep_uniform)
    } else if C::HAS_UNIFORM_SWEEP && is_ruled_out(evaluator, side, rows.samples, &sweep_uniform) {
        None
    } else {
        from_both_ends(evaluator, side, rows.samples, segment, &sweep_uniform, rows_before)
    };
    if let Some((cut, gain)) = found {
        let position = SplitPosition::BetweenRows(
            rows.ids[entries[cut - 1].row()],
            rows.ids[entries[cut].row()],
        );
        best.offer(SplitCandidate {
            gain,
            sampled,
            missing,
            left_rows: (rows_before + cut) as u32,
            position,
        });
    }
}

/// Whether a slider finds no cut near the bar. It heeds no constraint, and rounds more the more uneven
/// the weights are, so it can only rule out.
#[inline(always)]
fn is_ruled_out<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    side: &mut C::Side<'_>,
    samples: &[C::Sample],
    sweep_uniform: &SweepInput,
) -> bool {
    const MAX_ERROR: f64 = 1.0 / 128.0;
    // A right side's weight is off by the rounding of the node's, and may be only that of the lightest row.
    let rows = f64::from(evaluator.node.rows);
    let error = 8.0 * f64::EPSILON * rows * rows * evaluator.context.limits.weight_ratio;
    let gain_to_beat = sweep_uniform.gain_to_beat
        - error * evaluator.context.criterion.uniform_sweep_scale(evaluator.node);
    let lowered = SweepInput { gain_to_beat, cuts: sweep_uniform.cuts.clone(), ..*sweep_uniform };
    error <= MAX_ERROR && gain_to_beat > 0.0 && side.sweep_uniform(samples, &lowered).is_none()
}

/// Measures every right side in a pass from the right, then every left side in a pass from the
/// left. Nothing is subtracted, so a light side is exact beside a heavy one.
#[inline(never)]
fn from_both_ends<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    side: &mut C::Side<'_>,
    samples: &[C::Sample],
    segment: &Segment,
    sweep_uniform: &SweepInput,
    rows_before: usize,
) -> Option<(usize, f64)> {
    let (entries, direction) =
        (sweep_uniform.entries, evaluator.context.limits.direction(segment.sampled.feature));
    let add = |side: &mut C::Side<'_>, entry: &Entry| side.add(entry.row(), samples[entry.row()]);

    side.clear();
    segment.around.inspect(|(_, after)| side.add_stats(after));
    entries[sweep_uniform.cuts.end..].iter().rev().for_each(|entry| add(side, entry));
    let mut rights = Vec::with_capacity(sweep_uniform.cuts.len());
    for cut in sweep_uniform.cuts.clone().rev() {
        add(side, &entries[cut]);
        if entries[cut - 1].rank() != entries[cut].rank() {
            rights.push((cut, SideScore::of(side, direction)));
        }
        if cut % (1 << 16) == 0 && evaluator.context.runtime.stopped() {
            return None;
        }
    }

    side.clear();
    sweep_uniform.before.inspect(|before| side.add_stats(before));
    let (mut gain_to_beat, mut found, mut added) = (sweep_uniform.gain_to_beat, None, 0);
    for &(cut, right) in rights.iter().rev() {
        entries[added..cut].iter().for_each(|entry| add(side, entry));
        added = cut;
        let left = SideScore::of(side, direction);
        if left.gain_term + right.gain_term > gain_to_beat {
            let gain = evaluator.gain(left, right, (rows_before + cut) as u32, direction);
            if gain > gain_to_beat {
                (gain_to_beat, found) = (gain + sweep_uniform.tolerance, Some((cut, gain)));
            }
        }
        if cut % (1 << 16) == 0 && evaluator.context.runtime.stopped() {
            return None;
        }
    }
    found
}
