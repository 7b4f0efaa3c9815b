//! What is prepared once for a table, however many trees are grown on it.

use super::memory_estimate::{Work, check_memory_for_fit};
use super::params::saturate;
use super::weighing::Weighing;
use super::{Impurity, TrainingSet, TreeParams};
use crate::Result;
use crate::binning::{Quantiser, SharedCodes, Source};
use crate::criterion::Criterion;
use crate::data::Features;
use crate::model::{Numbering, Tree, Values};
use crate::runtime::Runtime;
use crate::split::node_context::NodeContext;
use crate::split::{
    ExactSplitter, GrowthLimits, LeafRows, Rows, SharedColumns, SparseTable, TreeContext,
};

pub struct Trainer<'a> {
    pub params: &'a TreeParams,
    pub runtime: &'a Runtime,
    pub source: Source<'a>,
    pub min_level_rows: Vec<u32>,
    pub in_ensemble: bool,
    /// Whether the ensemble averages its trees.
    pub in_forest: bool,
    shared: Option<SharedColumns>,
}

impl<'a> Trainer<'a> {
    /// Checks the table, the parameters and the memory, and returns the rows that count as well.
    pub(super) fn new(
        data: &TrainingSet<'a>,
        params: &'a TreeParams,
        work: Work,
        runtime: &'a Runtime,
    ) -> Result<(Self, Weighing)> {
        data.check_shapes()?;
        params.check(data)?;
        check_memory_for_fit(data, params, work, runtime)?;
        let (&TrainingSet { features, n_levels, .. }, rows) = (data, data.weigh()?);
        data.check_targets(params.criterion, &rows.ids)?;
        let quantise = |bins| {
            Quantiser::for_each_feature(features, &rows.ids, rows.weights.as_deref(), bins, runtime)
        };
        let source =
            Source { features, n_levels, quantisers: params.max_bins.map_or(Vec::new(), quantise) };
        let min_level_rows = params.min_level_rows(data, &rows.ids);
        Ok((Self::prepared(params, source, min_level_rows, runtime), rows))
    }

    /// For a table whose columns have been studied already.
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
            in_ensemble: false,
            in_forest: false,
            shared: None,
        }
    }

    /// As [`Self::new`], for many trees. They share their codes, and break ties by seed.
    pub fn for_ensemble(
        data: &TrainingSet<'a>,
        params: &'a TreeParams,
        at_once: usize,
        runtime: &'a Runtime,
    ) -> Result<(Self, Weighing)> {
        let (mut trainer, rows) = Self::new(data, params, Work::SideBySide(at_once), runtime)?;
        trainer.share_columns(data, &rows);
        Ok((trainer, rows))
    }

    /// Prepares the columns that many trees will share.
    pub fn share_columns(&mut self, data: &TrainingSet, rows: &Weighing) {
        let (params, runtime) = (self.params, self.runtime);
        let uses_codes = !matches!(params.criterion, Impurity::AbsoluteError | Impurity::Poisson)
            && data.targets.n_outputs() == 1
            && self.limits().suit_histograms(data.features.n_columns());
        self.shared = match data.features {
            Features::Sparse(_) => Some(SharedColumns::Sparse(
                SparseTable::new(&self.source, &rows.ids, runtime).into(),
            )),
            _ => uses_codes
                .then(|| SharedColumns::Codes(SharedCodes::new(&self.source, &rows.ids, runtime))),
        };
        self.in_ensemble = true;
    }

    /// The rules that do not depend on targets or weights.
    pub fn limits(&self) -> GrowthLimits {
        let params = self.params;
        GrowthLimits {
            max_depth: params.max_depth.map_or(u32::MAX, saturate),
            min_split_rows: saturate(params.min_samples_split),
            min_leaf_rows: saturate(params.min_samples_leaf).max(1),
            min_leaf_weight: 0.0,
            min_gain: 0.0,
            max_features: params.max_features.unwrap_or(usize::MAX),
            seeded_ties: self.in_ensemble,
            random_cuts: params.random_splits,
            monotonic: params.monotonic.clone(),
            interactions: Vec::new(),
            levels: self.level_rules(),
            subtractable: false,
            uniform_sweep: false,
            weight_ratio: f64::INFINITY,
        }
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
        }
    }

    /// Grows `empty` on the rows with these ids and samples.
    pub fn grow<C: Criterion>(
        &self,
        context: TreeContext<C>,
        (ids, samples): (Vec<u32>, Vec<C::Sample>),
        empty: &Tree,
        node_context: NodeContext,
    ) -> Result<Tree> {
        let tree = ExactSplitter::grow(
            context,
            Rows { ids, samples },
            self.shared.as_ref(),
            empty,
            self.params.max_leaf_nodes,
            node_context,
        )?;
        Ok(self.source.with_real_thresholds(tree))
    }
}
