//! What the grower asks about: when to stop, and which feature's offer to take.

use super::columns::Columns;
use super::offer::{Offer, Search};
use super::{BranchCases, CasePartition, Cases, Learner, SLACK};
use crate::Result;
use crate::binning::Source;
use crate::criterion::{Criterion, Summary, WeightedLabel};
use crate::error::ensure;
use crate::grow::{Description, Split, Splitter, grow};
use crate::model::{Candidate, Rule, Test, Tree};
use crate::runtime::Runtime;

/// C4.5 lets a split compete if its gain is no further than this below the average.
const BELOW_AVERAGE: f64 = 1e-3;
/// A feature with at least this many levels per row is left out of that average.
const MANY_LEVELS: f64 = 0.3;

/// What stays the same throughout the growth of a tree.
pub struct MultiwaySplitter<'a, C> {
    pub criterion: C,
    pub source: &'a Source<'a>,
    pub runtime: &'a Runtime,
    pub learner: Learner,
    pub max_depth: usize,
    pub n_classes: usize,
    /// The weight, in the units of the samples, that counts as one row.
    pub row_weight: f64,
    /// The training set's weight, in rows.
    pub total_rows: f64,
}

pub struct Node {
    portion: BranchCases,
    columns: Columns,
    depth: usize,
    may_split: bool,
}

impl<C: Criterion<Sample = WeightedLabel>> MultiwaySplitter<'_, C> {
    /// Grows `empty` on these rows.
    pub fn grow(&self, cases: Cases, empty: &Tree) -> Result<Tree> {
        let portion = BranchCases::from(cases);
        let may_split = self.may_split(&portion, 0);
        let root = Node { portion, columns: Columns::all(self.source), depth: 0, may_split };
        grow(self, root, empty, None, self.runtime)
    }

    /// Every feature's offer to these rows, but for the feature of `taken`, which is that test.
    pub fn candidates(&self, cases: &Cases, taken: Option<&Test<Vec<u32>>>) -> Vec<Candidate> {
        let (search, columns) = (Search::new(self, cases), Columns::all(self.source));
        let features = self.source.features.n_columns();
        self.runtime.map(features * cases.len(), 0..features as u32, |feature| {
            let entries = columns.get(feature as usize, self.source, &cases.ids);
            let taken = taken.filter(|test| test.feature == feature);
            let threshold = taken.and_then(|test| match test.rule {
                Rule::Threshold(threshold) => Some(threshold),
                _ => None,
            });
            let offer = search.offer(feature, &entries, threshold);
            Candidate {
                test: taken.cloned().or_else(|| Some(search.test(feature, &entries, &offer?))),
                impurity: search.node.cost / search.node.weight,
                gain: offer.map_or(0.0, |offer| offer.gain),
                split_info: offer.map_or(0.0, |offer| offer.split_info),
            }
        })
    }

    pub(super) fn min_leaf_weight(&self) -> f64 {
        match self.learner {
            Learner::Id3 { .. } => 0.0,
            Learner::C45 { min_samples_leaf, .. } => min_samples_leaf * self.row_weight,
        }
    }

    /// A node's weight outside its heaviest class, in rows.
    pub(super) fn errors(&self, node: &Summary<C::NodeStats>) -> f64 {
        let mut fractions = Vec::new();
        self.criterion.value(node, &mut fractions);
        (1.0 - fractions.into_iter().fold(0.0, f64::max)) * node.weight / self.row_weight
    }

    fn may_split(&self, portion: &BranchCases, depth: usize) -> bool {
        if depth >= self.max_depth || portion.rows() < 2 {
            return false;
        }
        let node = portion.summarise(&self.criterion);
        match self.learner {
            _ if node.pure => false,
            Learner::Id3 { min_samples_split, .. } => portion.rows() >= min_samples_split,
            Learner::C45 { min_samples_leaf, .. } => {
                node.weight / self.row_weight >= 2.0 * min_samples_leaf - SLACK
                    && self.errors(&node) >= SLACK
            }
        }
    }

    /// The position of the offer that the learner takes. The earlier one wins a tie.
    fn choose(&self, features: &[u32], offers: &[Option<Offer>], tolerance: f64) -> Option<usize> {
        let offers = offers.iter().enumerate().filter_map(|(slot, offer)| Some((slot, (*offer)?)));
        let first_best = |mut gain_to_beat: f64, scores: &mut dyn Iterator<Item = (usize, f64)>| {
            let mut best = None;
            for (slot, score) in scores {
                if score > gain_to_beat + tolerance {
                    (gain_to_beat, best) = (score, Some(slot));
                }
            }
            best
        };
        if let Learner::Id3 { min_gain, .. } = self.learner {
            return first_best(min_gain, &mut offers.map(|(slot, offer)| (slot, offer.gain)));
        }
        let has_many_levels = |feature: u32| {
            let levels = self.source.n_levels.get(feature as usize).copied().unwrap_or(0);
            levels > 0 && f64::from(levels) >= MANY_LEVELS * self.total_rows - SLACK
        };
        let all_many = (0..self.source.features.n_columns() as u32).all(has_many_levels);
        let counted =
            offers.clone().filter(|&(slot, _)| all_many || !has_many_levels(features[slot]));
        let (sum, count) = counted.fold((0.0, 0), |(sum, count), (_, o)| (sum + o.gain, count + 1));
        let least = (count > 0).then(|| sum / f64::from(count) - BELOW_AVERAGE)?;
        let rivals = offers.filter(|(_, offer)| offer.gain >= least && offer.split_info > 0.0);
        first_best(0.0, &mut rivals.map(|(slot, offer)| (slot, offer.gain / offer.split_info)))
    }
}

impl<C: Criterion<Sample = WeightedLabel>> Splitter for MultiwaySplitter<'_, C> {
    type Node = Node;
    type Plan = ();

    fn describe(&self, node: &Node) -> Description {
        let Summary { rows, weight, cost, .. } = node.portion.summarise(&self.criterion);
        Description { rows, weight, impurity: cost / weight }
    }

    fn value(&self, node: &Node, out: &mut Vec<f64>) {
        self.criterion.value(&node.portion.summarise(&self.criterion), out);
    }

    fn cells(&self, node: &Node) -> usize {
        node.portion.rows() * node.columns.features.len()
    }

    fn search(&self, node: &mut Node) -> Option<Split<()>> {
        if !node.may_split || self.runtime.stopped() {
            return None;
        }
        let Self { source, runtime, .. } = *self;
        let cells = self.cells(node);
        let cases = node.portion.materialise();
        if node.depth + 1 < self.max_depth {
            node.columns.sort(source, &cases.ids, runtime);
        }
        let (search, columns) = (Search::new(self, cases), &node.columns);
        let offers = runtime.map(cells, columns.features.iter().enumerate(), |(slot, &feature)| {
            let entries = (!runtime.stopped()).then(|| columns.get(slot, source, &cases.ids))?;
            search.offer(feature, &entries, None)
        });
        let slot = self.choose(&columns.features, &offers, search.tolerance())?;
        let (offer, entries) = (offers[slot]?, columns.get(slot, source, &cases.ids));
        let test = search.test(columns.features[slot], &entries, &offer);
        Some(Split { gain: offer.gain * search.node.weight, chance_share: 0.0, test, plan: () })
    }

    fn divide(&self, mut node: Node, split: &Split<()>, children: &mut Vec<Node>) -> Result<()> {
        let (cases, depth) = (node.portion.materialise(), node.depth + 1);
        let values = self.source.gather(split.test.feature, &cases.ids);
        let division = CasePartition::new(cases, &split.test, &values);
        ensure!(
            division.branch_cases.iter().all(|portion| portion.own.len() > 0),
            "X was changed while the tree was being fitted"
        );
        let wanted = Vec::from_iter(division.branch_cases.iter().map(|p| self.may_split(p, depth)));
        let columns = node.columns.divide(&division, &wanted);
        let parts = division.branch_cases.into_iter().zip(columns).zip(wanted);
        children.extend(parts.map(|((portion, columns), may_split)| Node {
            portion,
            columns,
            depth,
            may_split,
        }));
        Ok(())
    }
}
