//! The splits that a learner weighs at each node of a fitted tree.

use super::TreeParams;
use super::cart::fit_tree_in_task;
use super::memory_estimate::Workload;
use super::trainer::Trainer;
use crate::Result;
use crate::binning::Source;
use crate::criterion::{Label, WeightedLabel};
use crate::data::training_set::{Targets, TrainingSet};
use crate::data::{Features, Matrix};
use crate::error::ensure;
use crate::math::logarithm::x_log2_x;
use crate::model::{Candidate, Test, Tree};
use crate::quinlan::{BranchCases, CasePartition, Cases};
use crate::runtime::Runtime;

/// Each feature's best split of one node.
pub struct NodeReport {
    /// The node's number as users see it.
    pub number: u32,
    /// The feature that the node tests, whose candidate is that very test.
    pub chosen: Option<u32>,
    /// By feature.
    pub candidates: Vec<Candidate>,
}

/// Sends rows down a tree, and finds the candidates of each inner node that any reach, or `only` of the
/// node with that number. The reports are in order of number.
pub(super) fn report_nodes(
    tree: &Tree,
    features: &Features,
    cases: Cases,
    only: Option<usize>,
    runtime: &Runtime,
    find_candidates: impl Fn(&Cases, Option<&Test<Vec<u32>>>) -> Result<Vec<Candidate>>,
) -> Result<Vec<NodeReport>> {
    ensure!(features.n_columns() == tree.n_features(), "X does not have the tree's columns");
    let numbers = tree.numbers();
    let is_reported = |index: usize| match only {
        Some(number) => numbers[index] as usize == number,
        None => tree.nodes[index].test.is_some(),
    };
    let mut leads_to_reported = vec![false; numbers.len()];
    for (index, node) in tree.nodes.iter().enumerate().rev() {
        leads_to_reported[index] =
            is_reported(index) || leads_to_reported[node.children()].contains(&true);
    }

    let (mut nodes, mut pending) = (Vec::new(), vec![(0, BranchCases::from(cases))]);
    while let Some((index, mut branch_cases)) = pending.pop() {
        runtime.check()?;
        if !leads_to_reported[index] || branch_cases.rows() == 0 {
            continue;
        }
        let (node, cases) = (&tree.nodes[index], branch_cases.materialise());
        let test = tree.test(node).map(|test| test.map_levels(<[u32]>::to_vec));
        if is_reported(index) {
            let (chosen, candidates) =
                (node.test.map(|test| test.feature), find_candidates(cases, test.as_ref())?);
            nodes.push(NodeReport { number: numbers[index], chosen, candidates });
        }
        if let Some(test) = test {
            let division =
                CasePartition::new(cases, &test, &features.gather(test.feature, &cases.ids));
            pending.extend(node.children().zip(division.branch_cases));
        }
    }
    nodes.sort_unstable_by_key(|node| node.number);
    Ok(nodes)
}

/// Each feature's best split of the rows of `data` at a CART tree's inner nodes, or `only` at one node.
///
/// A candidate is the tree of one split that the learner grows on that feature of the node's rows.
pub fn split_report(
    tree: &Tree,
    data: &TrainingSet,
    params: &TreeParams,
    only: Option<usize>,
    runtime: &Runtime,
) -> Result<Vec<NodeReport>> {
    let (Trainer { source, min_level_rows, .. }, rows) =
        Trainer::new(data, params, Workload::OneTree, runtime)?;
    let (TrainingSet { features, targets, .. }, weight) = (data, rows.total());
    let finder =
        CandidateFinder { source, targets: *targets, params, min_level_rows, weight, runtime };
    let cases = rows.iter().map(|(id, weight)| (id, WeightedLabel::new(0, weight))).collect();
    report_nodes(tree, features, cases, only, runtime, |cases, test| finder.candidates(cases, test))
}

struct CandidateFinder<'a> {
    source: Source<'a>,
    targets: Targets<'a>,
    params: &'a TreeParams,
    /// Of the whole table, to which some limits are relative.
    min_level_rows: Vec<u32>,
    weight: f64,
    runtime: &'a Runtime,
}

impl CandidateFinder<'_> {
    fn candidates(&self, cases: &Cases, taken: Option<&Test<Vec<u32>>>) -> Result<Vec<Candidate>> {
        let Self { source, params, runtime, .. } = self;
        let (labels, values);
        let (targets, is_all_zero) = match self.targets {
            Targets::Classes { labels: all, n_classes } => {
                labels = rows_of(all, n_classes.len(), &cases.ids);
                (Targets::Classes { labels: &labels, n_classes }, false)
            }
            Targets::Numbers { values: all, n_outputs } => {
                values = rows_of(all, n_outputs, &cases.ids);
                let is_all_zero = values.iter().all(|&value| value == 0.0);
                (Targets::Numbers { values: &values, n_outputs }, is_all_zero)
            }
        };
        let weights = Vec::from_iter(cases.samples.iter().map(|sample| sample.weight()));
        let grow_stump = |column: &[f64], levels: u32, params: &TreeParams| {
            let features = &Features::Matrix(Matrix::from_rows(column, 1));
            let data =
                TrainingSet { features, n_levels: &[levels], targets, weights: Some(&weights) };
            fit_tree_in_task(&data, params, runtime)
        };
        let unconstrained = TreeParams { max_depth: Some(1), ..TreeParams::new(params.criterion) };
        let min_weight_fraction_leaf =
            params.min_weight_fraction_leaf * self.weight / cases.weight();

        let features = source.features.n_columns();
        let candidates = runtime.map(features * cases.len(), 0..features as u32, |feature| {
            let taken = taken.filter(|test| test.feature == feature);
            if is_all_zero {
                // Poisson regression would refuse these targets.
                return Ok(Candidate { test: taken.cloned(), ..Candidate::default() });
            }
            if let Some(test) = taken {
                // The split that the tree took is measured on a column that holds each row's side.
                let mut sides = source.features.gather(feature, &cases.ids);
                sides.iter_mut().for_each(|value| *value = u8::from(test.goes_left(*value)).into());
                return Ok(Candidate {
                    test: taken.cloned(),
                    ..candidate_of(&grow_stump(&sides, 0, &unconstrained)?)
                });
            }
            let levels = source.n_levels.get(feature as usize).copied().unwrap_or(0);
            let limits = TreeParams {
                min_samples_leaf: params.min_samples_leaf,
                min_weight_fraction_leaf,
                monotonic: Vec::from_iter(params.monotonic.get(feature as usize).copied()),
                min_samples_category: Some(
                    self.min_level_rows.get(feature as usize).map_or(1, |&rows| rows as usize),
                ),
                ..unconstrained
            };
            let mut stump = grow_stump(&source.gather(feature, &cases.ids), levels, &limits)?;
            stump.nodes[0].test.iter_mut().for_each(|test| test.feature = feature);
            Ok(candidate_of(&source.with_real_thresholds(stump)))
        });
        candidates.into_iter().collect()
    }
}

fn rows_of<T: Copy>(cells: &[T], width: usize, ids: &[u32]) -> Vec<T> {
    ids.iter().flat_map(|&id| &cells[id as usize * width..][..width]).copied().collect()
}

fn candidate_of(stump: &Tree) -> Candidate {
    let root = &stump.nodes[0];
    Candidate {
        test: stump.test(root).map(|test| test.map_levels(<[u32]>::to_vec)),
        impurity: stump.impurity(root),
        gain: root.test.map_or(0.0, |_| stump.cost_to_impurity(stump.gain(root))),
        split_info: stump.shares(root).fold(0.0, |sum, (_, share)| sum - x_log2_x(share)),
    }
}
