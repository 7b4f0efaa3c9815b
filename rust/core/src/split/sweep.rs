//! The best cut among sorted rows.

use super::best::{Best, Cut, Missing, Pick, Spot};
use super::judge::{Judge, Part};
use crate::criterion::{Criterion, Side, Slide};
use crate::kernel::Entry;

/// Rows that entries refer to by index.
pub struct RowsRef<'a, S> {
    pub ids: &'a [u32],
    pub samples: &'a [S],
}

/// Some of a node's rows, consecutive in the order of one feature.
pub struct Segment<'a> {
    pub pick: Pick,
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
    judge: &Judge<C>,
    side: &mut C::Side<'_>,
    rows: &RowsRef<C::Sample>,
    segment: &Segment,
    best: &mut Best,
) {
    let Segment { pick, missing, entries, .. } = *segment;
    let (criterion, rules) = (&judge.context.criterion, &judge.context.rules);
    let before = segment.around.map(|(before, _)| before);
    let rows_before = before.map_or(0, |tally| criterion.rows_in(tally) as usize);
    let min_rows = rules.min_leaf_rows as usize;
    let last_cut = (judge.node.rows as usize - rows_before).saturating_sub(min_rows);
    let first_cut = segment.first_cut.max(min_rows.saturating_sub(rows_before));
    let cuts = first_cut..entries.len().min(last_cut + 1);
    if cuts.is_empty() {
        return;
    }
    let bar = best.bar(pick, missing, (rows_before + first_cut) as u32);
    let slide = Slide { entries, before, cuts, bar, tolerance: judge.tolerance() };
    let direction = rules.direction(pick.feature);
    let found = if C::SLIDES && rules.sliding && direction == 0 {
        side.slide(rows.samples, &slide)
    } else if C::SLIDES && is_ruled_out(judge, side, rows.samples, &slide) {
        None
    } else {
        from_both_ends(judge, side, rows.samples, segment, &slide, rows_before)
    };
    if let Some((cut, gain)) = found {
        let spot =
            Spot::BetweenRows(rows.ids[entries[cut - 1].row()], rows.ids[entries[cut].row()]);
        best.offer(Cut { gain, pick, missing, left_rows: (rows_before + cut) as u32, spot });
    }
}

/// Whether a slider finds no cut near the bar. It heeds no constraint, and rounds more the more uneven
/// the weights are, so it can only rule out.
#[inline(always)]
fn is_ruled_out<C: Criterion>(
    judge: &Judge<C>,
    side: &mut C::Side<'_>,
    samples: &[C::Sample],
    slide: &Slide,
) -> bool {
    const MAX_ERROR: f64 = 1.0 / 128.0;
    // A right side's weight is off by the rounding of the node's, and may be only that of the lightest row.
    let rows = f64::from(judge.node.rows);
    let error = 8.0 * f64::EPSILON * rows * rows * judge.context.rules.weight_ratio;
    let bar = slide.bar - error * judge.context.criterion.sliding_scale(judge.node);
    let lowered = Slide { bar, cuts: slide.cuts.clone(), ..*slide };
    error <= MAX_ERROR && bar > 0.0 && side.slide(samples, &lowered).is_none()
}

/// Measures every right side in a pass from the right, then every left side in a pass from the
/// left. Nothing is subtracted, so a light side is exact beside a heavy one.
#[inline(never)]
fn from_both_ends<C: Criterion>(
    judge: &Judge<C>,
    side: &mut C::Side<'_>,
    samples: &[C::Sample],
    segment: &Segment,
    slide: &Slide,
    rows_before: usize,
) -> Option<(usize, f64)> {
    let (entries, direction) = (slide.entries, judge.context.rules.direction(segment.pick.feature));
    let add = |side: &mut C::Side<'_>, entry: &Entry| side.add(entry.row(), samples[entry.row()]);

    side.clear();
    segment.around.inspect(|(_, after)| side.absorb(after));
    entries[slide.cuts.end..].iter().rev().for_each(|entry| add(side, entry));
    let mut rights = Vec::with_capacity(slide.cuts.len());
    for cut in slide.cuts.clone().rev() {
        add(side, &entries[cut]);
        if entries[cut - 1].rank() != entries[cut].rank() {
            rights.push((cut, Part::of(side, direction)));
        }
        if cut % (1 << 16) == 0 && judge.context.runtime.stopped() {
            return None;
        }
    }

    side.clear();
    slide.before.inspect(|before| side.absorb(before));
    let (mut bar, mut found, mut added) = (slide.bar, None, 0);
    for &(cut, right) in rights.iter().rev() {
        entries[added..cut].iter().for_each(|entry| add(side, entry));
        added = cut;
        let left = Part::of(side, direction);
        if left.merit + right.merit > bar {
            let gain = judge.gain(left, right, (rows_before + cut) as u32, direction);
            if gain > bar {
                (bar, found) = (gain + slide.tolerance, Some((cut, gain)));
            }
        }
        if cut % (1 << 16) == 0 && judge.context.runtime.stopped() {
            return None;
        }
    }
    found
}
