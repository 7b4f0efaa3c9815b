//! One feature's best split of a node.

use std::ops::Range;

use super::columns::is_constant;
use super::{Cases, EPSILON, Learner, MultiwaySplitter};
use crate::criterion::{Criterion, Label, Side, Summary, SweepInput, SweepResult, WeightedLabel};
use crate::kernel::Entry;
use crate::math::logarithm::x_log2_x;
use crate::model::{Route, Rule, Test, threshold_between};

/// ID3 takes gains that differ by less than this share of the node's cost to be equal.
const TIE_TOLERANCE: f64 = 1.0 / (1u64 << 42) as f64;
/// C4.5 wants each side of a threshold to have this share of an average class's weight, but asks for no
/// more than `MAX_SIDE_ROWS`.
const SIDE_SHARE: f64 = 0.1;
const MAX_SIDE_ROWS: f64 = 25.0;

#[derive(Clone, Copy)]
pub struct FeatureSplit {
    /// The information gain: the fall in the node's impurity.
    pub gain: f64,
    /// The entropy of the branches' weights, with the missing rows as one more branch.
    pub split_info: f64,
    /// The number of entries on the left; `None` for a branch per level.
    position: Option<usize>,
}

/// Everything that a search of one node needs besides its columns.
pub struct NodeSearch<'a, C: Criterion> {
    splitter: &'a MultiwaySplitter<'a, C>,
    cases: &'a Cases,
    pub node: Summary<C::NodeStats>,
    /// Whether every weight is one.
    unweighted: bool,
}

impl<'a, C: Criterion<Sample = WeightedLabel>> NodeSearch<'a, C> {
    pub fn new(splitter: &'a MultiwaySplitter<'a, C>, cases: &'a Cases) -> Self {
        let unweighted = cases.samples.iter().all(|sample| sample.weight() == 1.0);
        Self { splitter, cases, node: splitter.criterion.summarise(&cases.samples), unweighted }
    }

    /// How much a gain must exceed an earlier one.
    pub fn tolerance(&self) -> f64 {
        match self.splitter.learner {
            Learner::Id3 { .. } => TIE_TOLERANCE * self.node.cost / self.node.weight,
            Learner::C45 { .. } => EPSILON,
        }
    }

    /// A feature's best split that the learner allows, or the one at `threshold` if that is given.
    /// `entries` is the feature's sorted column.
    pub fn best_split(
        &self,
        feature: u32,
        entries: &[Entry],
        threshold: Option<f64>,
    ) -> Option<FeatureSplit> {
        if is_constant(entries) {
            return None;
        }
        let (present, missing) = split_off_missing(entries);
        if missing.is_empty() {
            return self.split_present(feature, &self.node, present, threshold);
        }
        let summarise = |entries: &[Entry]| {
            let samples = Vec::from_iter(entries.iter().map(|entry| self.sample(entry)));
            self.splitter.criterion.summarise(&samples)
        };
        let known = summarise(present);
        let unknown = summarise(missing);
        let mut split = self.split_present(feature, &known, present, threshold)?;
        split.split_info += self.split_info_term(unknown.weight);
        if !self.is_c45() {
            // In ID3 the missing rows have a branch of their own, which adds to the gain.
            split.gain += (self.node.cost - known.cost - unknown.cost) / self.node.weight;
        }
        Some(split)
    }

    /// [`Self::best_split`] of the rows that have a value, whose summary is `known`.
    fn split_present(
        &self,
        feature: u32,
        known: &Summary<C::NodeStats>,
        present: &[Entry],
        threshold: Option<f64>,
    ) -> Option<FeatureSplit> {
        if self.splitter.source.is_categorical(feature) {
            return self.split_by_level(known, present);
        }
        let position = threshold.map(|threshold| {
            present.partition_point(|entry| self.value(feature, entry) <= threshold)
        });
        self.split_by_threshold(known, present, position)
    }

    fn split_by_level(
        &self,
        known: &Summary<C::NodeStats>,
        present: &[Entry],
    ) -> Option<FeatureSplit> {
        let criterion = &self.splitter.criterion;
        let mut side = criterion.side(known, &self.cases.samples);
        let add_row = criterion.stats_accumulator(&known.stats);
        let mut level_stats = vec![0.0; criterion.width()];
        let min_weight = self.splitter.min_leaf_weight() - EPSILON * self.splitter.row_weight;
        let mut children_cost = 0.0;
        let mut split_info = 0.0;
        let mut heavy_branches = 0;
        for level in branches(present, None) {
            level_stats.fill(0.0);
            for entry in level {
                add_row(&mut level_stats, 0, self.sample(entry));
            }
            side.clear();
            side.add_stats(&level_stats);
            // A class criterion's gain term is half the node's cost minus the side's.
            children_cost += known.cost / 2.0 - side.gain_term();
            split_info += self.split_info_term(side.weight());
            heavy_branches += usize::from(side.weight() >= min_weight);
        }
        if self.is_c45() && heavy_branches < 2 {
            return None;
        }
        let gain = ((known.cost - children_cost) / self.node.weight).max(0.0);
        Some(FeatureSplit { gain, split_info, position: None })
    }

    /// The best split in two, or the one with `given_position` entries on its left.
    fn split_by_threshold(
        &self,
        known: &Summary<C::NodeStats>,
        present: &[Entry],
        given_position: Option<usize>,
    ) -> Option<FeatureSplit> {
        let allowed = self.allowed_positions(known, present);
        let tolerance = self.tolerance() * self.node.weight;
        let (positions, gain_to_beat) = match given_position {
            Some(position) => (position.max(1)..present.len().min(position + 1), f64::NEG_INFINITY),
            None => (allowed.clone(), tolerance),
        };
        let input =
            SweepInput { entries: present, before: None, positions, gain_to_beat, tolerance };
        let has_missing = known.rows < self.node.rows;
        let SweepResult { position, gain } = match self.sweep(known, &input) {
            Some(best) => best,
            // ID3 can still split the missing rows from all the rest.
            None if has_missing && !self.is_c45() => {
                SweepResult { position: present.len(), gain: 0.0 }
            }
            None => return None,
        };

        let mut gain = gain / self.node.weight;
        if self.is_c45() {
            // The best of many thresholds gains something by luck alone, so it pays for the bits that
            // name it. This is the minimum-description-length correction of Quinlan (1996).
            let n_thresholds = allowed.filter(|&at| values_differ(present, at)).count().max(1);
            let rows = self.node.weight / self.splitter.row_weight;
            gain -= libm::log2(n_thresholds as f64) / rows;
            if given_position.is_none() && gain < EPSILON {
                return None;
            }
        }
        let left_weight = self.weight(&present[..position]);
        let right_weight = (known.weight - left_weight).max(0.0);
        let split_info = self.split_info_term(left_weight) + self.split_info_term(right_weight);
        Some(FeatureSplit { gain, split_info, position: Some(position) })
    }

    /// The numbers of entries that may go left.
    fn allowed_positions(&self, known: &Summary<C::NodeStats>, present: &[Entry]) -> Range<usize> {
        let MultiwaySplitter { learner, row_weight, n_classes, .. } = *self.splitter;
        let Learner::C45 { declared_classes, .. } = learner else { return 1..present.len() };
        let class_share = SIDE_SHARE * known.weight / n_classes.max(declared_classes) as f64;
        let min_leaf_weight = self.splitter.min_leaf_weight();
        let min_side_weight = if class_share <= min_leaf_weight {
            min_leaf_weight
        } else {
            class_share.min(MAX_SIDE_ROWS * row_weight)
        };
        // The most entries from one end that are still too light to be a side.
        let n_too_light = |entries: &mut dyn Iterator<Item = &Entry>| {
            let mut weight = 0.0;
            let is_too_light = |entry: &&Entry| {
                weight += self.sample(entry).weight();
                weight < min_side_weight - EPSILON * row_weight
            };
            entries.take_while(is_too_light).count()
        };
        let start = 1 + n_too_light(&mut present.iter());
        let end = present.len() - n_too_light(&mut present.iter().rev());
        start..end
    }

    /// The first of the best splits, if it exceeds the gain to beat. Gains here are falls in cost.
    fn sweep(&self, known: &Summary<C::NodeStats>, input: &SweepInput) -> Option<SweepResult> {
        if input.positions.is_empty() {
            return None;
        }
        let samples = &self.cases.samples;
        let entries = input.entries;
        let mut side = self.splitter.criterion.side(known, samples);
        if self.unweighted {
            return side.sweep_uniform(samples, input);
        }
        // Each side is summed from its own end, so that a light side is exact beside a heavy one.
        let mut right_terms = Vec::new();
        for position in (input.positions.start..entries.len()).rev() {
            side.add(entries[position].row(), self.sample(&entries[position]));
            if position < input.positions.end && values_differ(entries, position) {
                right_terms.push((position, side.gain_term()));
            }
        }
        side.clear();
        let mut gain_to_beat = input.gain_to_beat;
        let mut best = None;
        let mut n_added = 0;
        for &(position, right_term) in right_terms.iter().rev() {
            for entry in &entries[n_added..position] {
                side.add(entry.row(), self.sample(entry));
            }
            n_added = position;
            let gain = side.gain_term() + right_term;
            if gain > gain_to_beat {
                gain_to_beat = gain + input.tolerance;
                best = Some(SweepResult { position, gain });
            }
        }
        best
    }

    /// The test that carries out a split, with branches only for the levels in the node.
    pub fn test(&self, feature: u32, entries: &[Entry], split: &FeatureSplit) -> Test<Vec<u32>> {
        let (present, missing_entries) = split_off_missing(entries);
        let by_branch = branches(present, split.position);
        let n_branches = by_branch.clone().count();
        let missing = if self.is_c45() {
            Route::BLEND
        } else if missing_entries.is_empty() {
            Route::to(self.most_typical(by_branch.clone()))
        } else {
            Route::to(n_branches)
        };
        let value = |index| present.get(index).map_or(f64::NAN, |entry| self.value(feature, entry));
        let rule = match split.position {
            Some(position) => {
                Rule::Threshold(threshold_between(value(position - 1), value(position)))
            }
            None => Rule::Multiway {
                levels: by_branch.map(|level| self.value(feature, &level[0]) as u32).collect(),
                branches: (n_branches + usize::from(missing == Route::to(n_branches))) as u32,
                others: Route::BLEND,
            },
        };
        Test { feature, missing, rule }
    }

    /// The heaviest branch. If several tie, as under a column of ids, the first of those that have most of
    /// the node's majority class.
    fn most_typical<'e>(&self, branches: impl Iterator<Item = &'e [Entry]>) -> usize {
        let mut class_shares = Vec::new();
        self.splitter.criterion.value(&self.node, &mut class_shares);
        let majority_class = argmax(class_shares.into_iter());
        argmax(branches.map(|entries| {
            let samples = entries.iter().map(|entry| self.sample(entry));
            let of_majority = samples.filter(|sample| sample.class() == majority_class);
            (self.weight(entries), of_majority.map(Label::weight).sum::<f64>())
        }))
    }

    fn is_c45(&self) -> bool {
        matches!(self.splitter.learner, Learner::C45 { .. })
    }

    #[inline(always)]
    fn sample(&self, entry: &Entry) -> WeightedLabel {
        self.cases.samples[entry.row()]
    }

    fn value(&self, feature: u32, entry: &Entry) -> f64 {
        self.splitter.source.features.get(feature, self.cases.ids[entry.row()] as usize)
    }

    fn weight(&self, entries: &[Entry]) -> f64 {
        if self.unweighted {
            entries.len() as f64
        } else {
            entries.iter().map(|entry| self.sample(entry).weight()).sum()
        }
    }

    /// What a branch of this weight adds to the split information.
    fn split_info_term(&self, weight: f64) -> f64 {
        -x_log2_x(weight / self.node.weight)
    }
}

/// A sorted column's entries that have a value, and those that do not.
fn split_off_missing(entries: &[Entry]) -> (&[Entry], &[Entry]) {
    entries.split_at(entries.partition_point(|entry| !entry.is_missing()))
}

/// Whether a threshold can fall just before this position.
#[inline(always)]
fn values_differ(entries: &[Entry], position: usize) -> bool {
    entries[position - 1].rank() != entries[position].rank()
}

/// The entries on each side of `position` or, if there is none, those of each level.
fn branches(
    mut present: &[Entry],
    position: Option<usize>,
) -> impl Iterator<Item = &[Entry]> + Clone {
    const ALL_THE_REST: usize = usize::MAX;
    let mut side_sizes = position.into_iter().flat_map(|position| [position, ALL_THE_REST]);
    std::iter::from_fn(move || {
        let level = present.first()?.rank();
        let level_size = || present.partition_point(|entry| entry.rank() == level);
        let size = side_sizes.next().unwrap_or_else(level_size);
        present.split_off(..size.min(present.len()))
    })
}

/// The index of the first of the greatest items.
fn argmax<T: PartialOrd>(items: impl Iterator<Item = T>) -> usize {
    let mut best: Option<(usize, T)> = None;
    for (index, item) in items.enumerate() {
        if best.as_ref().is_none_or(|(_, greatest)| item > *greatest) {
            best = Some((index, item));
        }
    }
    best.map_or(0, |(index, _)| index)
}
