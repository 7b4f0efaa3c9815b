//! What a user can ask of a tree.

use super::{Targets, TrainingSet, pooling};
use crate::Result;
use crate::error::ensure;

/// What splits are to reduce.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Impurity {
    /// For classes: the chance that two rows differ.
    Gini,
    /// For classes: entropy in bits.
    Entropy,
    /// The variance.
    SquaredError,
    /// The mean distance from the median.
    AbsoluteError,
    /// Half the mean Poisson deviance.
    Poisson,
}

/// The parameters of a CART tree. Those that scikit-learn has mean what they do there.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
#[expect(missing_docs, reason = "scikit-learn's names")]
pub struct TreeParams {
    pub criterion: Impurity,
    /// Whether each feature offers one random cut instead of its best.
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
    pub fn new(criterion: Impurity) -> Self {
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

    pub(crate) fn check(&self, data: &TrainingSet) -> Result<()> {
        let for_classes = matches!(self.criterion, Impurity::Gini | Impurity::Entropy);
        ensure!(
            for_classes == matches!(data.targets, Targets::Classes { .. }),
            "the criterion {:?} does not suit this kind of target",
            self.criterion
        );
        ensure!(self.max_bins.is_none_or(|bins| bins >= 2), "max_bins must be at least 2");
        ensure!(self.max_features != Some(0), "max_features must be at least 1");
        if self.monotonic.iter().any(|&direction| direction != 0) {
            let single = match data.targets {
                Targets::Classes { n_classes, .. } => matches!(n_classes, [1 | 2]),
                Targets::Numbers { n_outputs, .. } => n_outputs == 1,
            };
            ensure!(single, "monotonic constraints need one output, and at most two classes");
            let mut constrained_levels = self.monotonic.iter().zip(data.n_levels);
            ensure!(
                constrained_levels.all(|(&direction, &levels)| direction == 0 || levels == 0),
                "a categorical feature has no order, so it cannot have a monotonic constraint"
            );
        }
        Ok(())
    }

    /// By feature, the number of rows below which a level is pooled when fitting on the rows `ids`.
    pub(crate) fn min_level_rows(&self, data: &TrainingSet, ids: &[u32]) -> Vec<u32> {
        let of = |feature| {
            self.min_samples_category
                .map_or_else(|| pooling::min_level_rows(data, feature, ids), saturate)
        };
        (0..data.n_levels.len()).map(of).collect()
    }
}

/// A limit in rows or levels. No tree has more of either than fits.
pub(crate) fn saturate(limit: usize) -> u32 {
    limit.try_into().unwrap_or(u32::MAX)
}
