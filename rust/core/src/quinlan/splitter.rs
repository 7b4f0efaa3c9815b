//! The splitter of ID3 and C4.5: when to stop, and which feature to split on.

use super::columns::SortedColumns;
use super::search::{FeatureSplit, NodeSearch};
use super::{BranchCases, CasePartition, Cases, EPSILON, Learner};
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

pub struct MultiwayNode {
    branch_cases: BranchCases,
    columns: SortedColumns,
    depth: usize,
    may_split: bool,
}

impl<C: Criterion<Sample = WeightedLabel>> MultiwaySplitter<'_, C> {
    /// Grows `empty` on these rows.
    pub fn grow(&self, cases: Cases, empty: &Tree) -> Result<Tree> {
        let branch_cases = BranchCases::from(cases);
        let may_split = self.may_split(&branch_cases, 0);
        let root = MultiwayNode {
            branch_cases,
            columns: SortedColumns::all(self.source),
            depth: 0,
            may_split,
        };
        grow(self, root, empty, None, self.runtime)
    }

    /// Every feature's best split of these rows. For the feature of the test `taken`, that test instead.
    pub fn candidates(&self, cases: &Cases, taken: Option<&Test<Vec<u32>>>) -> Vec<Candidate> {
        let search = NodeSearch::new(self, cases);
        let columns = SortedColumns::all(self.source);
        let features = self.source.features.n_columns();
        self.runtime.map(features * cases.len(), 0..features as u32, |feature| {
            let entries = columns.get(feature as usize, self.source, &cases.ids);
            let taken = taken.filter(|test| test.feature == feature);
            let threshold = taken.and_then(|test| match test.rule {
                Rule::Threshold(threshold) => Some(threshold),
                _ => None,
            });
            let split = search.best_split(feature, &entries, threshold);
            Candidate {
                test: taken.cloned().or_else(|| Some(search.test(feature, &entries, &split?))),
                impurity: search.node.cost / search.node.weight,
                gain: split.map_or(0.0, |split| split.gain),
                split_info: split.map_or(0.0, |split| split.split_info),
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
        let mut class_shares = Vec::new();
        self.criterion.value(node, &mut class_shares);
        let majority_share = class_shares.into_iter().fold(0.0, f64::max);
        (1.0 - majority_share) * node.weight / self.row_weight
    }

    fn may_split(&self, branch_cases: &BranchCases, depth: usize) -> bool {
        if depth >= self.max_depth || branch_cases.rows() < 2 {
            return false;
        }
        let node = branch_cases.summarise(&self.criterion);
        if node.pure {
            return false;
        }
        match self.learner {
            Learner::Id3 { min_samples_split, .. } => branch_cases.rows() >= min_samples_split,
            Learner::C45 { min_samples_leaf, .. } => {
                node.weight / self.row_weight >= 2.0 * min_samples_leaf - EPSILON
                    && self.errors(&node) >= EPSILON
            }
        }
    }

    /// The index of the split that the learner takes, among the best `splits` of `features`.
    fn choose(
        &self,
        features: &[u32],
        splits: &[Option<FeatureSplit>],
        tolerance: f64,
    ) -> Option<usize> {
        let splits = splits.iter().enumerate().filter_map(|(slot, &split)| Some((slot, split?)));
        if let Learner::Id3 { min_gain, .. } = self.learner {
            return first_best(splits.map(|(slot, split)| (slot, split.gain)), min_gain, tolerance);
        }

        // C4.5 takes the greatest gain ratio among the splits of at least average gain.
        let has_many_levels = |feature: u32| {
            let levels = self.source.n_levels.get(feature as usize).copied().unwrap_or(0);
            levels > 0 && f64::from(levels) >= MANY_LEVELS * self.total_rows - EPSILON
        };
        let all_have_many = (0..self.source.features.n_columns() as u32).all(has_many_levels);
        let mut total_gain = 0.0;
        let mut n_averaged = 0;
        for (slot, split) in splits.clone() {
            if all_have_many || !has_many_levels(features[slot]) {
                total_gain += split.gain;
                n_averaged += 1;
            }
        }
        if n_averaged == 0 {
            return None;
        }
        let min_gain = total_gain / f64::from(n_averaged) - BELOW_AVERAGE;
        let eligible = splits.filter(|(_, split)| split.gain >= min_gain && split.split_info > 0.0);
        let gain_ratios = eligible.map(|(slot, split)| (slot, split.gain / split.split_info));
        first_best(gain_ratios, 0.0, tolerance)
    }
}

/// The slot with the greatest score above `score_to_beat`. The earlier one wins a tie within `tolerance`.
fn first_best(
    scores: impl Iterator<Item = (usize, f64)>,
    mut score_to_beat: f64,
    tolerance: f64,
) -> Option<usize> {
    let mut best = None;
    for (slot, score) in scores {
        if score > score_to_beat + tolerance {
            score_to_beat = score;
            best = Some(slot);
        }
    }
    best
}

impl<C: Criterion<Sample = WeightedLabel>> Splitter for MultiwaySplitter<'_, C> {
    type Node = MultiwayNode;
    type Plan = ();

    fn describe(&self, node: &MultiwayNode) -> Description {
        let Summary { rows, weight, cost, .. } = node.branch_cases.summarise(&self.criterion);
        Description { rows, weight, impurity: cost / weight }
    }

    fn value(&self, node: &MultiwayNode, out: &mut Vec<f64>) {
        self.criterion.value(&node.branch_cases.summarise(&self.criterion), out);
    }

    fn cells(&self, node: &MultiwayNode) -> usize {
        node.branch_cases.rows() * node.columns.features.len()
    }

    fn search(&self, node: &mut MultiwayNode) -> Option<Split<()>> {
        if !node.may_split || self.runtime.stopped() {
            return None;
        }
        let Self { source, runtime, .. } = *self;
        let cells = self.cells(node);
        let cases = node.branch_cases.materialise();
        if node.depth + 1 < self.max_depth {
            node.columns.sort(source, &cases.ids, runtime);
        }
        let search = NodeSearch::new(self, cases);
        let columns = &node.columns;
        let splits = runtime.map(cells, columns.features.iter().enumerate(), |(slot, &feature)| {
            if runtime.stopped() {
                return None;
            }
            search.best_split(feature, &columns.get(slot, source, &cases.ids), None)
        });
        let slot = self.choose(&columns.features, &splits, search.tolerance())?;
        let split = splits[slot]?;
        let entries = columns.get(slot, source, &cases.ids);
        let test = search.test(columns.features[slot], &entries, &split);
        Some(Split { gain: split.gain * search.node.weight, chance_share: 0.0, test, plan: () })
    }

    fn divide(
        &self,
        mut node: MultiwayNode,
        split: &Split<()>,
        children: &mut Vec<MultiwayNode>,
    ) -> Result<()> {
        let cases = node.branch_cases.materialise();
        let depth = node.depth + 1;
        let values = self.source.gather(split.test.feature, &cases.ids);
        let partition = CasePartition::new(cases, &split.test, &values);
        ensure!(
            partition.branch_cases.iter().all(|branch| branch.routed.len() > 0),
            "X was changed while the tree was being fitted"
        );
        let splittable: Vec<bool> =
            partition.branch_cases.iter().map(|branch| self.may_split(branch, depth)).collect();
        let columns = node.columns.divide(&partition, &splittable);
        let branches = partition.branch_cases.into_iter().zip(columns).zip(splittable);
        children.extend(branches.map(|((branch_cases, columns), may_split)| MultiwayNode {
            branch_cases,
            columns,
            depth,
            may_split,
        }));
        Ok(())
    }
}
