//! What a user can ask of a tree.

use super::pooling;
use crate::Result;
use crate::criterion::dispatch::{CriterionKind, TargetKind};
use crate::data::training_set::{Targets, TrainingSet, check_counts};
use crate::error::ensure;
use crate::split::layout::TreeSize;

/// The parameters of a CART tree. Those that scikit-learn has mean what they do there.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[expect(missing_docs, reason = "scikit-learn's names")]
pub struct TreeParams {
    pub criterion: CriterionKind,
    /// Whether each feature is tried at one random threshold instead of its best, as in extra trees.
    pub random_splits: bool,
    pub max_depth: Option<usize>,
    pub min_samples_split: usize,
    pub min_samples_leaf: usize,
    pub min_weight_fraction_leaf: f64,
    pub max_leaf_nodes: Option<usize>,
    pub min_impurity_decrease: f64,
    pub max_features: Option<usize>,
    /// Restricts cuts to the edges of this many bins.
    pub max_bins: Option<usize>,
    /// Per feature, 1, 0 or -1, for the target or the second class. May be empty.
    pub monotonic: Vec<i8>,
    /// Levels with fewer rows in a node are pooled there. `None` decides by column.
    pub min_samples_category: Option<usize>,
    pub seed: u64,
}

impl TreeParams {
    /// A tree without limits.
    pub fn new(criterion: CriterionKind) -> Self {
        Self {
            criterion,
            random_splits: false,
            max_depth: None,
            min_samples_split: 2,
            min_samples_leaf: 1,
            min_weight_fraction_leaf: 0.0,
            max_leaf_nodes: None,
            min_impurity_decrease: 0.0,
            max_features: None,
            max_bins: None,
            monotonic: Vec::new(),
            min_samples_category: None,
            seed: 0,
        }
    }

    pub(crate) fn tree_size(&self) -> TreeSize {
        TreeSize {
            max_depth: self.max_depth,
            max_leaves: self.max_leaf_nodes,
            max_bins: self.max_bins,
        }
    }

    pub(crate) fn check(&self, data: &TrainingSet) -> Result<()> {
        let for_classes = self.criterion.capabilities().targets == TargetKind::Classes;
        ensure!(
            for_classes == matches!(data.targets, Targets::Classes { .. }),
            "the criterion {:?} does not suit this kind of target",
            self.criterion
        );
        ensure!(self.max_bins.is_none_or(|bins| bins >= 2), "max_bins must be at least 2");
        ensure!(self.max_features != Some(0), "max_features must be at least 1");
        if self.monotonic.iter().any(|&direction| direction != 0) {
            let has_one_value = match data.targets {
                Targets::Classes { n_classes, .. } => matches!(n_classes, [1 | 2]),
                Targets::Numbers { n_outputs, .. } => n_outputs == 1,
            };
            ensure!(
                has_one_value,
                "monotonic constraints need one output, and at most two classes"
            );
            let mut constrained_levels = self.monotonic.iter().zip(data.n_levels);
            ensure!(
                constrained_levels.all(|(&direction, &levels)| direction == 0 || levels == 0),
                "a categorical feature has no order, so it cannot have a monotonic constraint"
            );
        }
        Ok(())
    }

    /// Checks the targets against what the criterion needs of them. The rows `ids` have weight.
    pub(crate) fn check_targets(&self, data: &TrainingSet, ids: &[u32]) -> Result<()> {
        data.check_labels()?;
        let Targets::Numbers { values, n_outputs } = data.targets else { return Ok(()) };
        if self.criterion.capabilities().targets == TargetKind::Counts {
            let with_weight =
                ids.iter().flat_map(|&id| &values[id as usize * n_outputs..][..n_outputs]);
            check_counts(values, with_weight)?;
        }
        Ok(())
    }

    /// By feature, the number of rows below which a level is pooled when fitting on the rows `ids`.
    pub(crate) fn min_level_rows(&self, data: &TrainingSet, ids: &[u32]) -> Vec<u32> {
        let of_feature = |feature| {
            self.min_samples_category
                .map_or_else(|| pooling::min_level_rows(data, feature, ids), saturate)
        };
        (0..data.n_levels.len()).map(of_feature).collect()
    }
}

/// A limit on rows or depth in 32 bits. No tree exceeds `u32::MAX` of either, so nothing is lost.
pub(crate) fn saturate(limit: usize) -> u32 {
    limit.try_into().unwrap_or(u32::MAX)
}
