//! The best split that one feature offers a node.

use std::ops::Range;

use super::columns::is_constant;
use super::{Cases, Learner, MultiwaySplitter, SLACK};
use crate::criterion::{Criterion, Label, Side, Summary, SweepInput, WeightedLabel};
use crate::kernel::Entry;
use crate::math::logarithm::x_log2_x;
use crate::model::{Route, Rule, Test, threshold_between};

/// ID3 takes gains that differ by less than this share of the node's cost to be equal.
const TIE: f64 = 1.0 / (1u64 << 42) as f64;
/// C4.5 wants on each side of a cut this share of an average class, but no more than so many rows.
const SIDE_SHARE: f64 = 0.1;
const MAX_SIDE_ROWS: f64 = 25.0;

#[derive(Clone, Copy)]
pub struct Offer {
    /// The fall in the node's impurity.
    pub gain: f64,
    /// The entropy of the branches' weights, with the missing rows as one more branch.
    pub split_info: f64,
    /// The number of entries on the left; `None` for a branch per level.
    cut: Option<usize>,
}

/// Everything that a search of one node needs besides its columns.
pub struct Search<'a, C: Criterion> {
    splitter: &'a MultiwaySplitter<'a, C>,
    cases: &'a Cases,
    pub node: Summary<C::NodeStats>,
    /// Whether every weight is one.
    unweighted: bool,
}

impl<'a, C: Criterion<Sample = WeightedLabel>> Search<'a, C> {
    pub fn new(splitter: &'a MultiwaySplitter<'a, C>, cases: &'a Cases) -> Self {
        let unweighted = cases.samples.iter().all(|sample| sample.weight() == 1.0);
        Self { splitter, cases, node: splitter.criterion.summarise(&cases.samples), unweighted }
    }

    /// How much a gain must exceed an earlier one.
    pub fn tolerance(&self) -> f64 {
        match self.splitter.learner {
            Learner::Id3 { .. } => TIE * self.node.cost / self.node.weight,
            Learner::C45 { .. } => SLACK,
        }
    }

    /// A feature's best split that the learner allows, or the one at `threshold` if that is given.
    pub fn offer(&self, feature: u32, entries: &[Entry], threshold: Option<f64>) -> Option<Offer> {
        if is_constant(entries) {
            return None;
        }
        let (present, absent) = part_missing(entries);
        let (criterion, samples) = (&self.splitter.criterion, &self.cases.samples);
        let summarise = |entries: &[Entry]| {
            criterion.summarise(&Vec::from_iter(entries.iter().map(|entry| samples[entry.row()])))
        };
        let parts = (!absent.is_empty()).then(|| (summarise(present), summarise(absent)));
        let known = parts.as_ref().map_or(&self.node, |(known, _)| known);
        let mut offer = match self.splitter.source.is_categorical(feature) {
            true => self.by_level(known, present)?,
            false => {
                let goes_left = |limit| move |entry: &Entry| self.value(feature, entry) <= limit;
                let cut = threshold.map(|limit| present.partition_point(goes_left(limit)));
                self.by_cut(known, present, cut)?
            }
        };
        if let Some((known, missing)) = &parts {
            offer.split_info += self.information(missing.weight);
            if let Learner::Id3 { .. } = self.splitter.learner {
                offer.gain += (self.node.cost - known.cost - missing.cost) / self.node.weight;
            }
        }
        Some(offer)
    }

    fn by_level(&self, known: &Summary<C::NodeStats>, present: &[Entry]) -> Option<Offer> {
        let (criterion, samples) = (&self.splitter.criterion, &self.cases.samples);
        let (mut side, add) =
            (criterion.side(known, samples), criterion.stats_accumulator(&known.stats));
        let mut tally = vec![0.0; criterion.width()];
        let (mut cost, mut split_info, mut heavy_branches) = (0.0, 0.0, 0);
        let min_weight = self.splitter.min_leaf_weight() - SLACK * self.splitter.row_weight;
        for level in branches(present, None) {
            tally.fill(0.0);
            level.iter().for_each(|entry| add(&mut tally, 0, samples[entry.row()]));
            side.clear();
            side.add_stats(&tally);
            cost += known.cost / 2.0 - side.gain_term();
            split_info += self.information(side.weight());
            heavy_branches += usize::from(side.weight() >= min_weight);
        }
        let allowed = heavy_branches >= 2 || matches!(self.splitter.learner, Learner::Id3 { .. });
        let gain = ((known.cost - cost) / self.node.weight).max(0.0);
        allowed.then_some(Offer { gain, split_info, cut: None })
    }

    fn by_cut(
        &self,
        known: &Summary<C::NodeStats>,
        present: &[Entry],
        given: Option<usize>,
    ) -> Option<Offer> {
        let (allowed, tolerance) = (self.allowed_cuts(known, present), self.tolerance());
        let is_c45 = matches!(self.splitter.learner, Learner::C45 { .. });
        let (cuts, gain_to_beat) = match given {
            Some(cut) => (cut.max(1)..present.len().min(cut + 1), f64::NEG_INFINITY),
            None => (allowed.clone(), tolerance),
        };
        let (gain_to_beat, tolerance) =
            (gain_to_beat * self.node.weight, tolerance * self.node.weight);
        let sweep_uniform =
            SweepInput { entries: present, before: None, positions: cuts, gain_to_beat, tolerance };
        // ID3 can still part the missing rows from all the rest.
        let uncut = (!is_c45 && known.rows < self.node.rows).then_some((present.len(), 0.0));
        let (cut, gain) = self.best_cut(known, &sweep_uniform).or(uncut)?;

        let mut gain = gain / self.node.weight;
        if is_c45 {
            // The best of many cuts has an edge by luck alone, so it pays the bits that name it.
            let choices = allowed.filter(|&cut| parts_values(present, cut)).count().max(1);
            let rows = self.node.weight / self.splitter.row_weight;
            gain -= libm::log2(choices as f64) / rows;
        }
        let left = self.weight(&present[..cut]);
        let split_info = self.information(left) + self.information((known.weight - left).max(0.0));
        let offer = Offer { gain, split_info, cut: Some(cut) };
        (!is_c45 || given.is_some() || gain >= SLACK).then_some(offer)
    }

    /// The numbers of entries that may go left.
    fn allowed_cuts(&self, known: &Summary<C::NodeStats>, present: &[Entry]) -> Range<usize> {
        let MultiwaySplitter { learner, row_weight, n_classes, .. } = *self.splitter;
        let Learner::C45 { declared_classes, .. } = learner else { return 1..present.len() };
        let n_classes = n_classes.max(declared_classes);
        let (share, least) =
            (SIDE_SHARE * known.weight / n_classes as f64, self.splitter.min_leaf_weight());
        let needed = if share <= least { least } else { share.min(MAX_SIDE_ROWS * row_weight) };
        let too_few = |entries: &mut dyn Iterator<Item = &Entry>| {
            let mut weight = 0.0;
            let is_light = |entry: &&Entry| {
                weight += self.cases.samples[entry.row()].weight();
                weight < needed - SLACK * row_weight
            };
            entries.take_while(is_light).count()
        };
        1 + too_few(&mut present.iter())..present.len() - too_few(&mut present.iter().rev())
    }

    /// The first best of the cuts that beat the bar, and the cost that it removes.
    fn best_cut(
        &self,
        known: &Summary<C::NodeStats>,
        sweep_uniform: &SweepInput,
    ) -> Option<(usize, f64)> {
        let (samples, entries) = (&self.cases.samples, sweep_uniform.entries);
        let mut side = self.splitter.criterion.side(known, samples);
        if sweep_uniform.positions.is_empty() {
            return None;
        } else if self.unweighted {
            return side
                .sweep_uniform(samples, sweep_uniform)
                .map(|best| (best.position, best.gain));
        }
        // Each side is summed from its own end, so that a light side is exact beside a heavy one.
        let mut rights = Vec::new();
        for cut in (sweep_uniform.positions.start..entries.len()).rev() {
            side.add(entries[cut].row(), samples[entries[cut].row()]);
            if cut < sweep_uniform.positions.end && parts_values(entries, cut) {
                rights.push((cut, side.gain_term()));
            }
        }
        side.clear();
        let (mut gain_to_beat, mut found, mut added) = (sweep_uniform.gain_to_beat, None, 0);
        for &(cut, right) in rights.iter().rev() {
            entries[added..cut]
                .iter()
                .for_each(|entry| side.add(entry.row(), samples[entry.row()]));
            added = cut;
            let gain = side.gain_term() + right;
            if gain > gain_to_beat {
                (gain_to_beat, found) = (gain + sweep_uniform.tolerance, Some((cut, gain)));
            }
        }
        found
    }

    /// The test that carries out an offer, with branches only for the levels in the node.
    pub fn test(&self, feature: u32, entries: &[Entry], offer: &Offer) -> Test<Vec<u32>> {
        let (present, absent) = part_missing(entries);
        let groups = branches(present, offer.cut);
        let (count, has_missing) = (groups.clone().count(), !absent.is_empty());
        let missing = match self.splitter.learner {
            Learner::C45 { .. } => Route::BLEND,
            Learner::Id3 { .. } if has_missing => Route::to(count),
            Learner::Id3 { .. } => Route::to(self.most_typical(groups.clone())),
        };
        let value = |index| present.get(index).map_or(f64::NAN, |entry| self.value(feature, entry));
        let rule = match offer.cut {
            Some(cut) => Rule::Threshold(threshold_between(value(cut - 1), value(cut))),
            None => Rule::Multiway {
                levels: groups.map(|level| self.value(feature, &level[0]) as u32).collect(),
                branches: (count + usize::from(missing == Route::to(count))) as u32,
                others: Route::BLEND,
            },
        };
        Test { feature, missing, rule }
    }

    /// The heaviest branch. Of several, as under a column of ids, the first of those that have most
    /// of the node's commonest class.
    fn most_typical<'e>(&self, branches: impl Iterator<Item = &'e [Entry]>) -> usize {
        let mut fractions = Vec::new();
        self.splitter.criterion.value(&self.node, &mut fractions);
        let commonest = first_greatest(fractions.into_iter());
        first_greatest(branches.map(|entries| {
            let samples = entries.iter().map(|entry| self.cases.samples[entry.row()]);
            let typical = samples.filter(|sample| sample.class() == commonest);
            (self.weight(entries), typical.map(Label::weight).sum::<f64>())
        }))
    }

    fn value(&self, feature: u32, entry: &Entry) -> f64 {
        self.splitter.source.features.get(feature, self.cases.ids[entry.row()] as usize)
    }

    fn weight(&self, entries: &[Entry]) -> f64 {
        match self.unweighted {
            true => entries.len() as f64,
            false => entries.iter().map(|entry| self.cases.samples[entry.row()].weight()).sum(),
        }
    }

    /// What a branch of this weight adds to the split information.
    fn information(&self, weight: f64) -> f64 {
        -x_log2_x(weight / self.node.weight)
    }
}

fn part_missing(entries: &[Entry]) -> (&[Entry], &[Entry]) {
    entries.split_at(entries.partition_point(|entry| !entry.is_missing()))
}

#[inline(always)]
fn parts_values(entries: &[Entry], cut: usize) -> bool {
    entries[cut - 1].rank() != entries[cut].rank()
}

/// The entries on each side of a cut, or of each level.
fn branches(mut present: &[Entry], cut: Option<usize>) -> impl Iterator<Item = &[Entry]> + Clone {
    let mut sizes = cut.into_iter().flat_map(|cut| [cut, usize::MAX]);
    std::iter::from_fn(move || {
        let level = present.first()?.rank();
        let size = sizes.next().unwrap_or_else(|| present.partition_point(|e| e.rank() == level));
        present.split_off(..size.min(present.len()))
    })
}

fn first_greatest<T: PartialOrd>(items: impl Iterator<Item = T>) -> usize {
    let best = items.enumerate().reduce(|best, next| if next.1 > best.1 { next } else { best });
    best.map_or(0, |(index, _)| index)
}
