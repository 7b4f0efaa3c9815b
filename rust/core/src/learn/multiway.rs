//! Fitting one ID3 or C4.5 tree.

use super::split_report::{NodeReport, report_nodes};
use crate::binning::Source;
use crate::criterion::{ClassImpurity, Classes, Entropy, Gini, Label, WeightedLabel};
use crate::data::training_set::{Targets, TrainingSet};
use crate::data::weights::WeightedRows;
use crate::error::ensure;
use crate::model::{Numbering, Tree, Values};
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
    match params.learner {
        Learner::Id3 { gini: true, .. } => fit.grow(Gini),
        _ => fit.grow(Entropy::new(fit.rows.ids.len())),
    }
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
        let sample = |id: u32, weight| (id, WeightedLabel::new(self.labels[id as usize], weight));
        self.rows.iter().map(|(id, weight)| sample(id, weight)).collect()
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

    fn grow(&self, impurity: impl ClassImpurity) -> Result<Tree> {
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
        let mut tree = splitter.grow(self.cases(), &empty)?;
        if let Learner::C45 { confidence, subtree_raising, .. } = self.params.learner {
            tree = collapse(&tree, splitter.row_weight);
            if let Some(confidence) = confidence {
                tree = Pruner::new(&splitter, tree, confidence, subtree_raising)
                    .prune(self.cases())?;
            }
            let tests = tree.nodes.iter_mut().filter_map(|node| node.test.as_mut());
            lower_thresholds(tests, &self.source, &self.rows.ids, self.runtime);
        }
        Ok(with_empty_branches(tree, self.source.n_levels))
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
