//! Fitting one CART tree.

use super::params::saturate;
use super::training_set::{Weighing, scaler, target_exponent};
use super::{Impurity, Targets, TrainingSet, TreeParams};
use crate::Result;
use crate::binning::{Quantiser, Source};
use crate::criterion::{
    AbsoluteError, Classes, Criterion, Entropy, Gini, Label, MultiOutput, Poisson, SquaredError,
    Target, WeightedLabel, WeightedTarget,
};
use crate::error::ensure;
use crate::model::{Numbering, Tree, Values};
use crate::runtime::Runtime;
use crate::split::{Context, RowSplitter, Rules};

/// Grows a tree.
pub fn fit_tree(data: &TrainingSet, params: &TreeParams, runtime: &Runtime) -> Result<Tree> {
    data.check_shapes()?;
    params.check(data)?;
    let mut fit = Fit { data, params, runtime, rows: data.weigh()?, target_exponent: 0 };
    match data.targets {
        Targets::Classes { labels, n_classes } => {
            let greatest = |output| labels[output..].iter().step_by(n_classes.len()).max();
            let in_range = match n_classes {
                [count] => labels.iter().fold(0, |greatest, &label| label.max(greatest)) < *count,
                _ => n_classes
                    .iter()
                    .enumerate()
                    .all(|(output, count)| greatest(output) < Some(count)),
            };
            ensure!(in_range, "y has a class index out of range");
            let sliding_rows = if fit.is_plain() { fit.rows.ids.len() } else { 0 };
            match params.criterion {
                Impurity::Gini => fit.classify(|| Gini, labels, n_classes),
                _ => fit.classify(|| Entropy::new(sliding_rows), labels, n_classes),
            }
        }
        Targets::Numbers { values, .. } => {
            fit.target_exponent = target_exponent(values)?;
            match params.criterion {
                Impurity::AbsoluteError => fit.regress(|| AbsoluteError, values),
                Impurity::Poisson => {
                    check_counts(values, fit.n_outputs(), &fit.rows.ids)?;
                    fit.regress(|| Poisson, values)
                }
                _ if fit.is_plain() => {
                    let scaled = scaler(-fit.target_exponent);
                    let samples = fit.samples(values, |y, _| scaled(y));
                    fit.grow(SquaredError::<f64>::new(), samples)
                }
                _ => fit.regress(SquaredError::new, values),
            }
        }
    }
}

fn check_counts(values: &[f64], n_outputs: usize, ids: &[u32]) -> Result<()> {
    ensure!(
        values.iter().all(|&y| y >= 0.0),
        "Some value(s) of y are negative, which Poisson regression does not allow."
    );
    let mut counted = ids.iter().flat_map(|&id| &values[id as usize * n_outputs..][..n_outputs]);
    ensure!(
        counted.any(|&y| y > 0.0),
        "The sum of y is not positive, as Poisson regression needs."
    );
    Ok(())
}

struct Fit<'a> {
    data: &'a TrainingSet<'a>,
    params: &'a TreeParams,
    runtime: &'a Runtime,
    rows: Weighing,
    /// Targets are divided by two to this power.
    target_exponent: i32,
}

impl<'a> Fit<'a> {
    fn n_outputs(&self) -> usize {
        match self.data.targets {
            Targets::Classes { n_classes, .. } => n_classes.len(),
            Targets::Numbers { n_outputs, .. } => n_outputs,
        }
    }

    /// Whether a sample need be no more than the target.
    fn is_plain(&self) -> bool {
        self.rows.weights.is_none() && self.n_outputs() == 1
    }

    /// A sample for each output of each row that counts.
    fn samples<Y: Copy, S>(&self, targets: &[Y], sample: impl Fn(Y, f64) -> S) -> Vec<S> {
        let (Weighing { ids, weights, .. }, n_outputs) = (&self.rows, self.n_outputs());
        if weights.is_none() && ids.len() * n_outputs == targets.len() {
            return targets.iter().map(|&y| sample(y, 1.0)).collect();
        }
        let mut samples = Vec::with_capacity(ids.len() * n_outputs);
        for (index, &id) in ids.iter().enumerate() {
            let weight = weights.as_ref().map_or(1.0, |weights| weights[index]);
            let row = &targets[id as usize * n_outputs..][..n_outputs];
            samples.extend(row.iter().map(|&y| sample(y, weight)));
        }
        samples
    }

    fn classify<I: crate::criterion::Impurity>(
        self,
        impurity: impl Fn() -> I,
        labels: &[u32],
        n_classes: &[u32],
    ) -> Result<Tree> {
        if self.is_plain() {
            let samples = self.samples(labels, u32::new);
            return self.grow(Classes::<I, u32>::new(impurity(), n_classes[0] as usize), samples);
        }
        let samples = self.samples(labels, WeightedLabel::new);
        let outputs = n_classes.iter().map(|&count| Classes::new(impurity(), count as usize));
        self.grow_outputs(outputs.collect(), samples)
    }

    fn regress<C: Criterion<Sample = WeightedTarget>>(
        self,
        criterion: impl Fn() -> C,
        values: &[f64],
    ) -> Result<Tree> {
        let scaled = scaler(-self.target_exponent);
        let samples = self.samples(values, |y, weight| WeightedTarget::new(scaled(y), weight));
        let outputs = (0..self.n_outputs()).map(|_| criterion()).collect();
        self.grow_outputs(outputs, samples)
    }

    fn grow_outputs<C: Criterion>(
        self,
        mut outputs: Vec<C>,
        samples: Vec<C::Sample>,
    ) -> Result<Tree> {
        if outputs.len() == 1 {
            return self.grow(outputs.remove(0), samples);
        }
        let indices = (0..self.rows.ids.len() as u32).collect();
        self.grow(MultiOutput::new(outputs, samples), indices)
    }

    fn grow<C: Criterion>(self, criterion: C, samples: Vec<C::Sample>) -> Result<Tree> {
        let Self { params, runtime, .. } = self;
        let (empty, source) = (self.empty_tree(), self.source());
        let rules = self.rules(&empty, self.is_plain());
        let ids = { self.rows }.ids;
        let context = Context { criterion, source: &source, rules: &rules, runtime };
        let model = (&empty, self.target_exponent);
        let mut tree =
            RowSplitter::grow(context, (ids, samples), model, params.max_leaf_nodes, params.seed)?;
        source.restore_thresholds(&mut tree);
        Ok(tree)
    }

    fn empty_tree(&self) -> Tree {
        let power = if self.params.criterion == Impurity::SquaredError { 2 } else { 1 };
        Tree {
            n_features: self.data.features.n_columns() as u32,
            numbering: Numbering::Preorder,
            weight_exponent: self.rows.exponent,
            impurity_exponent: power * self.target_exponent,
            nodes: Vec::new(),
            level_sets: Vec::new(),
            values: match self.data.targets {
                Targets::Classes { n_classes, .. } => Values::for_classes(n_classes),
                Targets::Numbers { n_outputs, .. } => Values::for_regression(n_outputs),
            },
        }
    }

    fn source(&self) -> Source<'a> {
        let TrainingSet { features, n_levels, .. } = *self.data;
        let quantise = |bins| Quantiser::for_all(features, &self.rows.ids, bins, self.runtime);
        Source { features, n_levels, quantisers: self.params.max_bins.map_or(Vec::new(), quantise) }
    }

    /// The limits in the units of the samples, which are `unweighted` or not.
    fn rules(&self, tree: &Tree, unweighted: bool) -> Rules {
        let (params, weight) = (self.params, self.rows.total());
        let min_leaf_weight = params.min_weight_fraction_leaf * weight;
        // Without weights, a limit on a leaf's weight is one on its rows.
        let rows_by_weight = if unweighted { min_leaf_weight.ceil() } else { 0.0 };
        let min_leaf_rows = saturate(params.min_samples_leaf.max(rows_by_weight as usize)).max(1);
        let level_rows =
            |&levels: &u32| params.min_level_rows(levels as usize, self.rows.ids.len());
        Rules {
            max_depth: params.max_depth.map_or(u32::MAX, saturate),
            min_split_rows: saturate(params.min_samples_split).max(min_leaf_rows.saturating_mul(2)),
            min_leaf_rows,
            min_leaf_weight,
            min_gain: libm::scalbn(params.min_impurity_decrease, -tree.impurity_exponent) * weight,
            max_features: params.max_features.unwrap_or(usize::MAX),
            random_cuts: params.random_splits,
            monotonic: params.monotonic.clone(),
            min_level_rows: self.data.n_levels.iter().map(level_rows).collect(),
            subtractable: self.rows.ratio <= 16777216.0,
            sliding: self.rows.ratio <= 256.0 && (unweighted || min_leaf_weight == 0.0),
        }
    }
}
