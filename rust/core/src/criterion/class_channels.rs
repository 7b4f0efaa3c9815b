//! The target channels of a classification: the indicators of the classes that a node has.

use super::{
    COUNT_FRACTION_BITS, ChannelCost, GroupSums, Label, ListedRows, MAX_CHANNELS, RowTarget,
    TargetChannels, TwoClassCounts,
};

impl TargetChannels {
    /// For the nodes below one that has these rows.
    pub(super) fn of_classes<L: Label>(
        cost: ChannelCost,
        rows: ListedRows<L>,
        n_classes: usize,
        weights_are_counts: bool,
    ) -> Self {
        let count_unit = if cost == ChannelCost::Entropy { count_unit(rows.iter()) } else { 1.0 };
        Self {
            class_channels: vec![0.0; n_classes],
            weights_are_counts,
            count_unit,
            ..Self::new(cost)
        }
    }

    /// Chooses channels for the listed classes, of which the one at `majority` is the heaviest.
    #[inline(always)]
    pub(super) fn give_classes_channels(&mut self, majority: usize) {
        if self.n_classes == 2 {
            // Sums that round lose fewer digits for the lighter class.
            let only_channel = if self.weights_are_counts { 1 } else { 1 - majority };
            (self.only_channel, self.totals[0]) = (only_channel, self.class_weights[only_channel]);
            self.class_channels[self.classes[0] as usize] = f64::from(1 - only_channel as u32);
            self.class_channels[self.classes[1] as usize] = f64::from(only_channel as u32);
            (self.n_channels, self.multiplicity) = (1, 2.0);
        } else {
            for channel in 0..self.n_classes {
                self.totals[channel] = self.class_weights[channel];
                self.class_channels[self.classes[channel] as usize] =
                    RowTarget::of_channel(channel);
            }
            (self.n_channels, self.multiplicity) = (self.n_classes, 1.0);
        }
    }

    #[inline(always)]
    pub(super) fn set_counts(&mut self, TwoClassCounts { classes, weights }: TwoClassCounts) {
        [self.classes[0], self.classes[1]] = classes;
        [self.class_weights[0], self.class_weights[1]] = weights;
        (self.n_classes, self.only_channel, self.totals[0]) = (2, 1, weights[1]);
        (self.n_channels, self.multiplicity) = (1, 2.0);
    }

    /// Writes the targets of some rows to `out`, which is by row of the table.
    #[inline(always)]
    pub(super) fn convert_labels<L: Label>(&self, rows: ListedRows<L>, out: &mut [RowTarget]) {
        let class_channels = &self.class_channels[..];
        let has_one_channel = self.n_channels == 1;
        for (&row, sample) in rows.rows.iter().zip(rows.iter()) {
            let (weight, channel) = (sample.weight(), class_channels[sample.class()]);
            out[row as usize] = RowTarget {
                weight,
                target: if has_one_channel { weight * channel } else { channel },
            };
        }
    }

    /// Writes a group's weights over the zeros in `by_class`.
    #[inline]
    pub(super) fn write_class_weights(&self, group: &GroupSums, by_class: &mut [f64]) {
        let class_at = |index: usize| self.classes[index] as usize;
        if let &[weight] = group.channels {
            by_class[class_at(self.only_channel)] = weight;
            by_class[class_at(1 - self.only_channel)] = group.weight - weight;
        } else {
            for (channel, &weight) in group.channels.iter().enumerate() {
                by_class[class_at(channel)] = weight;
            }
        }
    }
}

/// The greatest power of two that every weight is a multiple of. Weights must be counts.
pub(super) fn count_unit<L: Label>(samples: impl Iterator<Item = L>) -> f64 {
    const UNITS_IN_ONE: f64 = (1 << COUNT_FRACTION_BITS) as f64;
    let bits = samples.fold(0, |bits, sample| bits | (sample.weight() * UNITS_IN_ONE) as i32);
    f64::from(bits & -bits) / UNITS_IN_ONE
}

/// A counting sort, which keeps the order within each class.
pub(super) fn sorted_by_class<L: Label>(rows: ListedRows<L>, n_classes: usize) -> Vec<u32> {
    let mut next = vec![0; n_classes];
    rows.iter().for_each(|sample| next[sample.class()] += 1);
    next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    let mut sorted = vec![0; rows.rows.len()];
    for (&row, sample) in rows.rows.iter().zip(rows.iter()) {
        sorted[next[sample.class()]] = row;
        next[sample.class()] += 1;
    }
    sorted
}

/// Lists the classes of rows that are in order of class, and their weights, which must add up exactly.
/// Also writes their `targets`, as if each class had a channel.
#[inline(always)]
pub(super) fn list_sorted_classes<L: Label>(
    rows: ListedRows<L>,
    targets: &mut [RowTarget],
    out: &mut TargetChannels,
) {
    let (mut last, mut previous, mut weight_so_far) = (0, rows.sample(rows.rows[0]).class(), 0.0);
    for (&row, sample) in rows.rows.iter().zip(rows.iter()) {
        last += usize::from(sample.class() != previous);
        previous = sample.class();
        weight_so_far += sample.weight();
        targets[row as usize] =
            RowTarget { weight: sample.weight(), target: RowTarget::of_channel(last) };
        out.classes[last % MAX_CHANNELS] = previous as u32;
        out.class_weights[last % MAX_CHANNELS] = weight_so_far;
    }
    out.n_classes = last + 1;
    let mut before = 0.0;
    for weight in &mut out.class_weights[..=last] {
        (*weight, before) = (*weight - before, *weight);
    }
}
