//! What is prepared once for a table, however many trees are grown on it.

use serde::{Deserialize, Serialize};

use super::memory_estimate::{Workload, check_memory_for_fit};
use super::params::saturate;
use super::{TreeParams, pooling};
use crate::Result;
use crate::binning::{Quantiser, Source};
use crate::criterion::Criterion;
use crate::data::training_set::{Targets, TrainingSet};
use crate::data::weights::{WeightRange, WeightedRows};
use crate::model::{Numbering, Tree, Values};
use crate::runtime::Runtime;
use crate::split::layout::SharedColumns;
use crate::split::node_context::NodeContext;
use crate::split::{ExactSplitter, GrowthLimits, LeafRows, Rows, TreeContext};

/// What a tree is part of. Trees in an ensemble break ties by seed, and pool rare levels less.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum TreeRole {
    Alone,
    /// By AdaBoost or by gradient boosting.
    Boosted,
    InForest,
}

/// The units of a whole tree, which its subtrees share wherever they are grown.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct TreeUnits {
    /// The range of the rows' weights, which sets the power of two that they are scaled by.
    pub range: WeightRange,
    /// The root's weight, after that scaling.
    pub weight: f64,
    /// Targets are divided by two to this power.
    pub target_exponent: i32,
}

pub struct Trainer<'a> {
    pub params: &'a TreeParams,
    pub runtime: &'a Runtime,
    pub source: Source<'a>,
    /// By feature, the number of rows below which a level is pooled.
    pub min_level_rows: Vec<u32>,
    pub role: TreeRole,
    concurrent_trees: usize,
    shared: Option<SharedColumns>,
}

impl<'a> Trainer<'a> {
    /// Checks the table, the parameters and the memory. Also returns the rows that have weight.
    pub(super) fn new(
        data: &TrainingSet<'a>,
        params: &'a TreeParams,
        workload: Workload,
        runtime: &'a Runtime,
    ) -> Result<(Self, WeightedRows)> {
        data.check_shapes()?;
        params.check(data)?;
        check_memory_for_fit(data, params, workload, runtime)?;
        let rows = data.weighted_rows()?;
        params.check_targets(data, &rows.ids)?;
        let TrainingSet { features, n_levels, .. } = *data;
        let quantise = |bins| {
            Quantiser::for_each_feature(features, &rows.ids, rows.weights.as_deref(), bins, runtime)
        };
        let source =
            Source { features, n_levels, quantisers: params.max_bins.map_or(Vec::new(), quantise) };
        let min_level_rows = params.min_level_rows(data, &rows.ids);
        let (role, concurrent_trees) = match workload {
            Workload::OneTree => (TreeRole::Alone, 1),
            Workload::Forest { n_trees } => (TreeRole::InForest, n_trees.max(1)),
            Workload::AdaBoost | Workload::Boosting { .. } => (TreeRole::Boosted, 1),
        };
        let trainer = Self::prepared(params, source, min_level_rows, runtime);
        Ok((Self { role, concurrent_trees, ..trainer }, rows))
    }

    /// For a lone tree, on a table whose bins and pooling have been decided already.
    pub fn prepared(
        params: &'a TreeParams,
        source: Source<'a>,
        min_level_rows: Vec<u32>,
        runtime: &'a Runtime,
    ) -> Self {
        Self {
            params,
            runtime,
            source,
            min_level_rows,
            role: TreeRole::Alone,
            concurrent_trees: 1,
            shared: None,
        }
    }

    /// Prepares the columns of the rows `ids` once, for many trees to share.
    pub fn share_columns(&mut self, targets: Targets, ids: &[u32]) {
        let has_gain_bounds = self.params.criterion.can_use_histograms(targets);
        self.shared =
            SharedColumns::new(&self.source, ids, has_gain_bounds, &self.limits(), self.runtime);
    }

    /// Also ranks the shared columns, if that suits the forest.
    pub(super) fn share_ranks(&mut self, targets: Targets) {
        let limits = self.limits();
        if let Some(shared) = &mut self.shared
            && self.params.criterion.can_use_histograms(targets)
            && self.params.max_leaf_nodes.is_none()
        {
            shared.add_ranks(&self.source, &limits, self.runtime);
        }
    }

    /// The limits that do not depend on targets or weights.
    pub fn limits(&self) -> GrowthLimits {
        let params = self.params;
        GrowthLimits {
            max_depth: params.max_depth.map_or(u32::MAX, saturate),
            min_split_rows: saturate(params.min_samples_split),
            min_leaf_rows: saturate(params.min_samples_leaf).max(1),
            min_leaf_weight: 0.0,
            min_gain: 0.0,
            max_features: params.max_features.unwrap_or(usize::MAX),
            seeded_ties: self.role != TreeRole::Alone,
            concurrent_trees: self.concurrent_trees,
            random_splits: params.random_splits,
            monotonic: params.monotonic.clone(),
            interactions: Vec::new(),
            levels: pooling::level_limits(
                params,
                self.role,
                self.source.n_levels,
                &self.min_level_rows,
            ),
            has_categories: self.source.n_levels.iter().any(|&levels| levels > 0),
            subtractable: false,
            uniform_sweep: false,
            weights_are_counts: false,
            max_ranked_rows: 0,
            weight_ratio: f64::INFINITY,
        }
    }

    /// All the limits of a CART tree, in the units of its samples, and the tree without its nodes.
    pub fn limits_and_empty_tree(
        &self,
        targets: Targets,
        units: TreeUnits,
    ) -> (GrowthLimits, Tree) {
        let TreeUnits { range, weight, target_exponent } = units;
        let params = self.params;
        let values = match targets {
            Targets::Classes { n_classes, .. } => Values::for_classes(n_classes),
            Targets::Numbers { n_outputs, .. } => Values::for_regression(n_outputs),
        };
        let impurity_exponent = params.criterion.capabilities().target_power * target_exponent;
        let mut limits = GrowthLimits {
            min_gain: libm::scalbn(params.min_impurity_decrease, -impurity_exponent) * weight,
            subtractable: range.is_subtractable(),
            weight_ratio: range.ratio(),
            ..self.limits()
        };
        let min_leaf_weight = params.min_weight_fraction_leaf * weight;
        if range.is_all_ones() {
            // Without weights, a limit on a leaf's weight is one on its rows.
            limits.min_leaf_rows =
                limits.min_leaf_rows.max(saturate(min_leaf_weight.ceil() as usize));
        } else {
            limits.min_leaf_weight = min_leaf_weight;
        }
        (limits, self.empty_tree(values, range.exponent(), impurity_exponent))
    }

    /// A tree without nodes, whose weights and impurities are in units of these powers of two.
    pub fn empty_tree(&self, values: Values, weight_exponent: i32, impurity_exponent: i32) -> Tree {
        Tree {
            n_features: self.source.features.n_columns() as u32,
            numbering: Numbering::Preorder,
            weight_exponent,
            impurity_exponent,
            nodes: Vec::new(),
            level_sets: Vec::new(),
            chance_shares: Default::default(),
            counts: None,
            forced: Default::default(),
            values,
        }
    }

    /// What a tree's growth needs besides its rows. Predictions are multiplied by two to the power
    /// `value_exponent`.
    pub fn context<'c, C>(
        &'c self,
        criterion: C,
        limits: GrowthLimits,
        value_exponent: i32,
        leaves: Option<&'c LeafRows>,
    ) -> TreeContext<'c, C> {
        TreeContext {
            criterion,
            source: &self.source,
            limits,
            runtime: self.runtime,
            value_exponent,
            leaves,
            orders: self.shared.as_ref().and_then(SharedColumns::orders),
        }
    }

    /// Grows `empty`, a tree without nodes, by the exact splitter.
    pub fn grow<C: Criterion>(
        &self,
        context: TreeContext<C>,
        rows: Rows<C::Sample>,
        empty: &Tree,
        node_context: NodeContext,
    ) -> Result<Tree> {
        let tree = ExactSplitter::grow(
            context,
            rows,
            self.shared.as_ref(),
            empty,
            self.params.max_leaf_nodes,
            node_context,
        )?;
        Ok(self.source.with_real_thresholds(tree))
    }
}
