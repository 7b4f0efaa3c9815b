//! What is prepared once for a table, however many trees are grown on it.

use super::params::saturate;
use super::training_set::Weighing;
use super::{Impurity, TrainingSet, TreeParams};
use crate::Result;
use crate::binning::{Quantiser, SharedCodes, Source};
use crate::criterion::Criterion;
use crate::data::Features;
use crate::model::{Numbering, Tree, Values};
use crate::runtime::Runtime;
use crate::split::{Context, LeafRows, RowSplitter, Rules};

pub(super) struct Trainer<'a> {
    pub params: &'a TreeParams,
    pub runtime: &'a Runtime,
    pub source: Source<'a>,
    min_level_rows: Vec<u32>,
    in_ensemble: bool,
    codes: Option<SharedCodes>,
}

/// What sets one tree apart from others on the same table.
pub(super) struct Sowing<'a, C: Criterion> {
    pub criterion: C,
    pub ids: Vec<u32>,
    pub samples: Vec<C::Sample>,
    pub rules: Rules,
    /// The tree without nodes, and the power of two by which its predictions are multiplied.
    pub empty: (Tree, i32),
    pub seed: u64,
    /// Where to note the rows of each leaf, if anywhere.
    pub leaves: Option<&'a LeafRows>,
}

impl<'a> Trainer<'a> {
    /// Checks the table and the parameters, and returns the rows that count as well.
    pub fn new(
        data: &TrainingSet<'a>,
        params: &'a TreeParams,
        runtime: &'a Runtime,
    ) -> Result<(Self, Weighing)> {
        data.check_shapes()?;
        params.check(data)?;
        let (&TrainingSet { features, n_levels, .. }, rows) = (data, data.weigh()?);
        data.check_targets(params.criterion, &rows.ids)?;
        let quantise = |bins| Quantiser::for_all(features, &rows.ids, bins, runtime);
        let source =
            Source { features, n_levels, quantisers: params.max_bins.map_or(Vec::new(), quantise) };
        let level_rows = |&levels: &u32| params.min_level_rows(levels as usize, rows.ids.len());
        let min_level_rows = n_levels.iter().map(level_rows).collect();
        Ok((
            Self { params, runtime, source, min_level_rows, in_ensemble: false, codes: None },
            rows,
        ))
    }

    /// As [`Self::new`], for many trees. They share their codes, and break ties by seed.
    pub fn for_ensemble(
        data: &TrainingSet<'a>,
        params: &'a TreeParams,
        runtime: &'a Runtime,
    ) -> Result<(Self, Weighing)> {
        let (mut trainer, rows) = Self::new(data, params, runtime)?;
        let uses_codes = !matches!(params.criterion, Impurity::AbsoluteError | Impurity::Poisson)
            && data.targets.n_outputs() == 1
            && !matches!(data.features, Features::Sparse(_))
            && trainer.rules().suit_histograms(data.features.n_columns());
        trainer.codes = uses_codes.then(|| SharedCodes::new(&trainer.source, &rows.ids, runtime));
        trainer.in_ensemble = true;
        Ok((trainer, rows))
    }

    /// The rules that do not depend on targets or weights.
    pub fn rules(&self) -> Rules {
        let params = self.params;
        Rules {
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
            min_level_rows: self.min_level_rows.clone(),
            subtractable: false,
            sliding: false,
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
            values,
        }
    }

    pub fn grow<C: Criterion>(&self, sowing: Sowing<C>) -> Result<Tree> {
        let Sowing { criterion, ids, samples, rules, empty, seed, leaves } = sowing;
        let (source, runtime, codes) = (&self.source, self.runtime, self.codes.as_ref());
        let context = Context { criterion, source, rules: &rules, runtime, codes, leaves };
        let max_leaves = self.params.max_leaf_nodes;
        let mut tree =
            RowSplitter::grow(context, (ids, samples), (&empty.0, empty.1), max_leaves, seed)?;
        source.restore_thresholds(&mut tree);
        Ok(tree)
    }
}
