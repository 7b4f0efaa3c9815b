//! Fitting one ID3 or C4.5 tree.

use super::split_report::{NodeReport, report_nodes};
use crate::binning::Source;
use crate::criterion::{ClassImpurity, Classes, Entropy, Gini, Label, WeightedLabel};
use crate::data::training_set::{Targets, TrainingSet};
use crate::data::weights::WeightedRows;
use crate::error::ensure;
use crate::model::{Numbering, Tree, Values};
use crate::predict::Predictor;
use crate::prune::RowsByNode;
use crate::quinlan::{
    Cases, Learner, MultiwaySplitter, Pruner, collapse, lower_thresholds, with_empty_branches,
};
use crate::runtime::Runtime;
use crate::{Error, Result};

/// The parameters of an ID3 or C4.5 tree.
#[derive(Clone, Copy, Debug)]
pub struct MultiwayParams {
    /// Which of the two.
    pub learner: Learner,
    /// The most tests on any path.
    pub max_depth: Option<usize>,
}

/// Grows an ID3 or C4.5 tree, and prunes the latter.
pub fn fit_multiway(
    data: &TrainingSet,
    params: &MultiwayParams,
    runtime: &Runtime,
) -> Result<Tree> {
    let fit = MultiwayFit::new(data, params, runtime)?;
    Ok(fit.grow_each([fit.cases()].into_iter())?.remove(0))
}

/// Grows a subtree for each of the leaves at `indices`, in a tree that is counted on the rows of `data`.
/// `params.max_depth` is counted from the leaves.
pub fn grow_multiway_leaves(
    model: &Predictor,
    data: &TrainingSet,
    params: &MultiwayParams,
    indices: &[usize],
    runtime: &Runtime,
) -> Result<Vec<Tree>> {
    let fit = MultiwayFit::new(data, params, runtime)?;
    let RowsByNode { ids, weights, spans } = RowsByNode::new(model, data, &fit.rows, runtime)?;
    let is_reached_leaf = |&index: &usize| {
        spans.get(index).is_some_and(|span| !span.is_empty()) && model.tree().nodes[index].is_leaf()
    };
    ensure!(indices.iter().all(is_reached_leaf), "only a leaf that rows reach can be grown");
    let cases_of = |&index: &usize| {
        spans[index].clone().map(|position| fit.case(ids[position], weights[position])).collect()
    };
    fit.grow_each(indices.iter().map(cases_of))
}

/// Each feature's best split of the rows of `data` at a tree's inner nodes, or `only` at one node.
pub fn multiway_split_report(
    tree: &Tree,
    data: &TrainingSet,
    params: &MultiwayParams,
    only: Option<usize>,
    runtime: &Runtime,
) -> Result<Vec<NodeReport>> {
    let fit = MultiwayFit::new(data, params, runtime)?;
    match params.learner {
        Learner::Id3 { gini: true, .. } => fit.split_report(Gini, tree, only),
        _ => fit.split_report(Entropy::new(fit.rows.ids.len()), tree, only),
    }
}

struct MultiwayFit<'a> {
    source: Source<'a>,
    params: &'a MultiwayParams,
    runtime: &'a Runtime,
    rows: WeightedRows,
    labels: &'a [u32],
    n_classes: u32,
}

impl<'a> MultiwayFit<'a> {
    fn new(
        data: &TrainingSet<'a>,
        params: &'a MultiwayParams,
        runtime: &'a Runtime,
    ) -> Result<Self> {
        data.check_shapes()?;
        let Targets::Classes { labels, n_classes: &[n_classes] } = data.targets else {
            return Err(Error::Invalid("ID3 and C4.5 need one column of classes".into()));
        };
        data.check_labels()?;
        super::memory_estimate::check_memory_for_multiway(data, runtime)?;
        let rows = data.weighted_rows()?;
        if let Learner::C45 { confidence, .. } = params.learner {
            let in_range = confidence.is_none_or(|level| 0.0 < level && level <= 0.5);
            ensure!(in_range, "confidence_factor must be above 0 and at most 0.5");
            let total = libm::scalbn(rows.total(), rows.range.exponent());
            ensure!(total.is_finite(), "sample_weight adds up to infinity");
        }
        let TrainingSet { features, n_levels, .. } = *data;
        let source = Source { features, n_levels, quantisers: Vec::new() };
        Ok(Self { source, params, runtime, rows, labels, n_classes })
    }

    fn cases(&self) -> Cases {
        self.rows.iter().map(|(id, weight)| self.case(id, weight)).collect()
    }

    fn case(&self, id: u32, weight: f64) -> (u32, WeightedLabel) {
        (id, WeightedLabel::new(self.labels[id as usize], weight))
    }

    fn splitter<I>(&self, impurity: I) -> MultiwaySplitter<'_, Classes<I, WeightedLabel>> {
        MultiwaySplitter {
            criterion: Classes::new(impurity, self.n_classes as usize),
            source: &self.source,
            runtime: self.runtime,
            learner: self.params.learner,
            max_depth: self.params.max_depth.unwrap_or(usize::MAX),
            n_classes: self.n_classes as usize,
            row_weight: libm::scalbn(1.0, -self.rows.range.exponent()),
            total_rows: libm::scalbn(self.rows.total(), self.rows.range.exponent()),
        }
    }

    /// Grows a tree on each set of cases.
    fn grow_each(&self, roots: impl Iterator<Item = Cases>) -> Result<Vec<Tree>> {
        match self.params.learner {
            Learner::Id3 { gini: true, .. } => self.grow(Gini, roots),
            _ => self.grow(Entropy::new(self.rows.ids.len()), roots),
        }
    }

    fn grow(
        &self,
        impurity: impl ClassImpurity,
        roots: impl Iterator<Item = Cases>,
    ) -> Result<Vec<Tree>> {
        let empty = Tree {
            n_features: self.source.features.n_columns() as u32,
            numbering: Numbering::Preorder,
            weight_exponent: self.rows.range.exponent(),
            impurity_exponent: 0,
            nodes: Vec::new(),
            level_sets: Vec::new(),
            chance_shares: Default::default(),
            counts: None,
            forced: Default::default(),
            values: Values::for_classes(&[self.n_classes]),
        };
        let splitter = self.splitter(impurity);
        let grow_and_prune = |cases: Cases| {
            let Learner::C45 { confidence, subtree_raising, .. } = self.params.learner else {
                return splitter.grow(cases, &empty);
            };
            let tree = collapse(&splitter.grow(cases.clone(), &empty)?, splitter.row_weight);
            let Some(confidence) = confidence else { return Ok(tree) };
            Pruner::new(&splitter, tree, confidence, subtree_raising).prune(cases)
        };
        let mut trees = roots.map(grow_and_prune).collect::<Result<Vec<_>>>()?;
        if let Learner::C45 { .. } = self.params.learner {
            let nodes = trees.iter_mut().flat_map(|tree| &mut tree.nodes);
            let tests = nodes.filter_map(|node| node.test.as_mut());
            lower_thresholds(tests, &self.source, &self.rows.ids, self.runtime);
        }
        Ok(trees.into_iter().map(|tree| with_empty_branches(tree, self.source.n_levels)).collect())
    }

    fn split_report(
        &self,
        impurity: impl ClassImpurity,
        tree: &Tree,
        only: Option<usize>,
    ) -> Result<Vec<NodeReport>> {
        let splitter = self.splitter(impurity);
        let mut nodes = report_nodes(
            tree,
            self.source.features,
            self.cases(),
            only,
            self.runtime,
            |cases, test| Ok(splitter.candidates(cases, test)),
        )?;
        if let Learner::C45 { .. } = self.params.learner {
            let rivals = nodes.iter_mut().flat_map(|NodeReport { chosen, candidates, .. }| {
                let tests = candidates.iter_mut().filter_map(|candidate| candidate.test.as_mut());
                tests.filter(|test| Some(test.feature) != *chosen)
            });
            lower_thresholds(rivals, &self.source, &self.rows.ids, self.runtime);
        }
        Ok(nodes)
    }
}
