//! Putting a node's categories in order, so that they can be scanned as numbers are.

use smallvec::SmallVec;

use super::histogram::{Histogram, LevelSlots};
use super::objective::Objective;

/// Orders of three, four and five levels, whose cuts between them make every subset.
const COVERING_ORDERS: [&[&[u8]]; 3] = [
    &[&[0, 1, 2], &[1, 0, 2]],
    &[&[0, 1, 2, 3], &[2, 0, 3, 1], &[1, 2, 0, 3]],
    &[&[0, 1, 3, 2, 4], &[1, 2, 4, 3, 0], &[2, 3, 0, 4, 1], &[3, 4, 1, 0, 2], &[4, 0, 2, 1, 3]],
];
/// With many classes, levels are ordered by each of this many of the node's heaviest.
const ORDERING_CLASSES: usize = 3;

/// The levels of a feature that have rows in a node, as indices into [`LevelSlots::codes`].
pub struct LevelOrder<'a> {
    pub slots: &'a LevelSlots,
    pub levels: SmallVec<[u8; 32]>,
}

impl LevelOrder<'_> {
    pub fn slot(&self, position: usize) -> usize {
        self.slots.first_slot + usize::from(self.levels[position])
    }
}

/// The orders whose cuts are worth trying. With two classes or one target, the best single split is
/// a cut of the levels in order of their means. Otherwise, or if `tries_all`, a few levels get orders
/// that make every subset.
pub fn level_orders<'a>(
    features: &'a [LevelSlots],
    histogram: &Histogram,
    objective: &Objective,
    tries_all: bool,
) -> Vec<LevelOrder<'a>> {
    if features.is_empty() {
        return Vec::new();
    }
    let (channels, totals) = (objective.channels(), &histogram.totals);
    let n_slots = histogram.sums.len() / totals.len();
    let is_present = |&channel: &usize| channels.classes.is_empty() || totals[channel] > 0.0;
    let mut keys: SmallVec<[usize; 8]> = (0..channels.n_targets).filter(is_present).collect();
    keys.sort_by(|&a, &b| totals[b].total_cmp(&totals[a]));
    let has_best_order = keys.len() <= if channels.classes.len() == 1 { 2 } else { 1 };
    keys.truncate(if has_best_order { 1 } else { ORDERING_CLASSES });

    let mut orders = Vec::with_capacity(features.len());
    let (mut weights, mut rows, mut sorted) = (Vec::new(), Vec::new(), Vec::<u64>::new());
    for slots in features {
        let of_channel = |channel: usize| {
            &histogram.sums[channel * n_slots + slots.first_slot..][..slots.codes.len()]
        };
        for (sums, range) in [(&mut weights, &channels.weight), (&mut rows, &channels.rows)] {
            sums.clear();
            sums.resize(slots.codes.len(), 0.0f32);
            for channel in range.clone() {
                sums.iter_mut().zip(of_channel(channel)).for_each(|(sum, term)| *sum += term);
            }
        }
        let present: SmallVec<[u8; 32]> =
            (0..slots.codes.len() as u8).filter(|&level| rows[usize::from(level)] > 0.0).collect();
        match present.len() {
            0 | 1 => {}
            2 => orders.push(LevelOrder { slots, levels: present }),
            n_levels @ 3..=5 if tries_all || !has_best_order => {
                for order in COVERING_ORDERS[n_levels - 3] {
                    let levels = order.iter().map(|&index| present[usize::from(index)]).collect();
                    orders.push(LevelOrder { slots, levels });
                }
            }
            _ => {
                for sums in keys.iter().map(|&channel| of_channel(channel)) {
                    // The mean is in the high bits and the level in the low ones.
                    let entry = |&level: &u8| {
                        let weight = weights[usize::from(level)].max(f32::MIN_POSITIVE);
                        let mean = crate::kernel::sortable(sums[usize::from(level)] / weight);
                        u64::from(mean) << 8 | u64::from(level)
                    };
                    sorted.clear();
                    sorted.extend(present.iter().map(entry));
                    sorted.sort_unstable();
                    let levels = sorted.iter().map(|&entry| entry as u8).collect();
                    orders.push(LevelOrder { slots, levels });
                }
            }
        }
    }
    orders.sort_by_key(|order| std::cmp::Reverse(order.levels.len()));
    orders
}
