//! Fitting one CART tree: the choice of criterion and of what is kept of each row.

use super::params::saturate;
use super::trainer::Trainer;
use super::training_set::{Weighing, scaler, target_exponent};
use super::{Impurity, Targets, TrainingSet, TreeParams};
use crate::Result;
use crate::criterion::{
    AbsoluteError, Classes, Criterion, Entropy, Gini, Label, MultiOutput, Poisson, SquaredError,
    Target, WeightedLabel, WeightedTarget,
};
use crate::model::{Tree, Values};
use crate::runtime::Runtime;
use crate::split::{LeafRows, Rules};

/// A slider finds the weight of the right side by subtraction, whose rounding stays below a tie
/// if no weight is more than this many times another.
const MAX_SLIDING_RATIO: f64 = 256.0;

/// Grows a tree.
pub fn fit_tree(data: &TrainingSet, params: &TreeParams, runtime: &Runtime) -> Result<Tree> {
    let (trainer, rows) = Trainer::new(data, params, runtime)?;
    trainer.fit(data.targets, rows, params.seed, None)
}

impl Trainer<'_> {
    /// Grows a tree on some of the table's rows.
    pub fn fit(
        &self,
        targets: Targets,
        rows: Weighing,
        seed: u64,
        leaves: Option<&LeafRows>,
    ) -> Result<Tree> {
        let mut fit = Fit { trainer: self, targets, rows, seed, leaves, target_exponent: 0 };
        match targets {
            Targets::Classes { labels, n_classes } => {
                let sliding_rows = if fit.is_plain() { fit.rows.ids.len() } else { 0 };
                match self.params.criterion {
                    Impurity::Gini => fit.classify(|| Gini, labels, n_classes),
                    _ => fit.classify(|| Entropy::new(sliding_rows), labels, n_classes),
                }
            }
            Targets::Numbers { values, .. } => {
                fit.target_exponent = target_exponent(values)?;
                match self.params.criterion {
                    Impurity::AbsoluteError => fit.regress(|| AbsoluteError, values),
                    Impurity::Poisson => fit.regress(|| Poisson, values),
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
}

struct Fit<'a> {
    trainer: &'a Trainer<'a>,
    targets: Targets<'a>,
    rows: Weighing,
    seed: u64,
    leaves: Option<&'a LeafRows>,
    /// Targets are divided by two to this power.
    target_exponent: i32,
}

impl Fit<'_> {
    /// Whether a sample need be no more than the target.
    fn is_plain(&self) -> bool {
        self.rows.weights.is_none() && self.targets.n_outputs() == 1
    }

    /// A sample for each output of each row that counts.
    fn samples<Y: Copy, S>(&self, targets: &[Y], sample: impl Fn(Y, f64) -> S) -> Vec<S> {
        let (Weighing { ids, weights, .. }, n_outputs) = (&self.rows, self.targets.n_outputs());
        if weights.is_none() && ids.len() * n_outputs == targets.len() {
            return targets.iter().map(|&y| sample(y, 1.0)).collect();
        }
        let weight = |index: usize| weights.as_ref().map_or(1.0, |weights| weights[index]);
        let rows = ids.iter().enumerate().map(|(index, &id)| (id as usize, weight(index)));
        if n_outputs == 1 {
            return rows.map(|(id, weight)| sample(targets[id], weight)).collect();
        }
        let outputs = |id: usize| &targets[id * n_outputs..][..n_outputs];
        let sample = &sample;
        rows.flat_map(|(id, weight)| outputs(id).iter().map(move |&y| sample(y, weight))).collect()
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
        let outputs = (0..self.targets.n_outputs()).map(|_| criterion()).collect();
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
        let Self { trainer, seed, leaves, target_exponent, .. } = self;
        let values = match self.targets {
            Targets::Classes { n_classes, .. } => Values::for_classes(n_classes),
            Targets::Numbers { n_outputs, .. } => Values::for_regression(n_outputs),
        };
        let power = if trainer.params.criterion == Impurity::SquaredError { 2 } else { 1 };
        let empty = trainer.empty_tree(values, self.rows.exponent, power * target_exponent);
        let (rules, ids) = (self.rules(empty.impurity_exponent), { self.rows }.ids);
        trainer.grow(
            trainer.context(criterion, rules, target_exponent, leaves),
            (ids, samples),
            &empty,
            seed,
        )
    }

    /// The limits in the units of the samples.
    fn rules(&self, impurity_exponent: i32) -> Rules {
        let (params, rules, rows) = (self.trainer.params, self.trainer.rules(), &self.rows);
        let weight = rows.total();
        let min_leaf_weight = params.min_weight_fraction_leaf * weight;
        // Without weights, a limit on a leaf's weight is one on its rows.
        let (rows_by_weight, min_leaf_weight) = match rows.weights {
            None => (saturate(min_leaf_weight.ceil() as usize), 0.0),
            Some(_) => (0, min_leaf_weight),
        };
        // Many classes' sliders subtract each class as well, which needs weights that add exactly.
        let is_short = |&weight: &f64| f64::from(weight as f32) == weight;
        let adds_exactly = || rows.weights.iter().flatten().all(is_short);
        let many_classes = matches!(self.targets, Targets::Classes { n_classes: [(3..)], .. });
        Rules {
            min_leaf_rows: rules.min_leaf_rows.max(rows_by_weight),
            min_leaf_weight,
            min_gain: libm::scalbn(params.min_impurity_decrease, -impurity_exponent) * weight,
            subtractable: rows.is_subtractable(),
            sliding: rows.ratio <= MAX_SLIDING_RATIO
                && min_leaf_weight == 0.0
                && (!many_classes || adds_exactly()),
            ..rules
        }
    }
}
