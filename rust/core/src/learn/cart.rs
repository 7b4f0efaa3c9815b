//! Fitting one CART tree: the choice of criterion and of what is kept of each row.

use super::memory_estimate::Work;
use super::params::saturate;
use super::sparsify::with_best_layout;
use super::trainer::Trainer;
use super::training_set::{scaler, target_exponent};
use super::weighing::{Weighing, WeightRange};
use super::{Impurity, Targets, TrainingSet, TreeParams};
use crate::Result;
use crate::criterion::{
    AbsoluteError, Classes, Criterion, Entropy, Gini, Label, MultiOutput, Poisson, SquaredError,
    Target, WeightedLabel, WeightedTarget,
};
use crate::model::{Tree, Values};
use crate::runtime::Runtime;
use crate::split::node_context::NodeContext;
use crate::split::{GrowthLimits, LeafRows};

/// A slider finds the weight of the right side by subtraction, whose rounding stays below a tie
/// if no weight is more than this many times another.
const MAX_SLIDING_RATIO: f64 = 256.0;

/// Grows a tree.
pub fn fit_tree(data: &TrainingSet, params: &TreeParams, runtime: &Runtime) -> Result<Tree> {
    with_best_layout(data, params, runtime, |data| {
        let (trainer, rows) = Trainer::new(data, params, Work::One, runtime)?;
        trainer.fit(data.targets, rows, params.seed, None)
    })
}

/// The units of a whole tree, which its subtrees share wherever they are grown.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub struct Scale {
    pub range: WeightRange,
    /// The weight at the root, as the range scales it.
    pub weight: f64,
    /// Targets are divided by two to this power.
    pub target_exponent: i32,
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
        let target_exponent = match targets {
            Targets::Classes { .. } => 0,
            Targets::Numbers { values, .. } => target_exponent(values)?,
        };
        let scale = Scale { range: rows.range, weight: rows.total(), target_exponent };
        self.fit_subtree(targets, rows, (scale, NodeContext::root(seed)), leaves)
    }

    /// Grows what is below a node that has these rows.
    pub fn fit_subtree(
        &self,
        targets: Targets,
        rows: Weighing,
        (scale, node_context): (Scale, NodeContext),
        leaves: Option<&LeafRows>,
    ) -> Result<Tree> {
        let fit = Fit { trainer: self, targets, rows, scale, node_context, leaves };
        match targets {
            Targets::Classes { labels, n_classes } => {
                let sliding_rows = if fit.is_plain() { fit.rows.ids.len() } else { 0 };
                match self.params.criterion {
                    Impurity::Gini => fit.classify(|| Gini, labels, n_classes),
                    _ => fit.classify(|| Entropy::new(sliding_rows), labels, n_classes),
                }
            }
            Targets::Numbers { values, .. } => match self.params.criterion {
                Impurity::AbsoluteError => fit.regress(|| AbsoluteError, values),
                Impurity::Poisson => fit.regress(|| Poisson, values),
                _ if fit.is_plain() => {
                    let scaled = scaler(-scale.target_exponent);
                    let samples = fit.samples(values, |y, _| scaled(y));
                    fit.grow(SquaredError::<f64>::new(), samples)
                }
                _ => fit.regress(SquaredError::new, values),
            },
        }
    }

    /// The limits in the units of the samples, and a tree without nodes.
    pub fn begin(&self, targets: Targets, scale: Scale) -> (GrowthLimits, Tree) {
        let (params, limits, Scale { range, weight, .. }) = (self.params, self.limits(), scale);
        let values = match targets {
            Targets::Classes { n_classes, .. } => Values::for_classes(n_classes),
            Targets::Numbers { n_outputs, .. } => Values::for_regression(n_outputs),
        };
        let power = if params.criterion == Impurity::SquaredError { 2 } else { 1 };
        let empty = self.empty_tree(values, range.exponent(), power * scale.target_exponent);
        let min_leaf_weight = params.min_weight_fraction_leaf * weight;
        // Without weights, a limit on a leaf's weight is one on its rows.
        let (rows_by_weight, min_leaf_weight) = match range.is_plain() {
            true => (saturate(min_leaf_weight.ceil() as usize), 0.0),
            false => (0, min_leaf_weight),
        };
        let limits = GrowthLimits {
            min_leaf_rows: limits.min_leaf_rows.max(rows_by_weight),
            min_leaf_weight,
            min_gain: libm::scalbn(params.min_impurity_decrease, -empty.impurity_exponent) * weight,
            subtractable: range.is_subtractable(),
            weight_ratio: range.ratio(),
            ..limits
        };
        (limits, empty)
    }
}

struct Fit<'a> {
    trainer: &'a Trainer<'a>,
    targets: Targets<'a>,
    rows: Weighing,
    scale: Scale,
    node_context: NodeContext,
    leaves: Option<&'a LeafRows>,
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

    fn classify<I: crate::criterion::ClassImpurity>(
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
        let scaled = scaler(-self.scale.target_exponent);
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
        let Self { trainer, targets, rows: Weighing { ids, weights, range }, scale, .. } = self;
        let (mut limits, empty) = trainer.begin(targets, scale);
        // Many classes' sliders subtract each class as well, which needs weights that add exactly.
        let is_short = |weight: f64| f64::from(weight as f32) == weight;
        let adds_exactly = weights.into_iter().flatten().all(is_short);
        let many_classes = matches!(targets, Targets::Classes { n_classes: [(3..)], .. });
        limits.uniform_sweep = range.ratio() <= MAX_SLIDING_RATIO
            && limits.min_leaf_weight == 0.0
            && (adds_exactly || !many_classes);
        let context = trainer.context(criterion, limits, scale.target_exponent, self.leaves);
        trainer.grow(context, (ids, samples), &empty, self.node_context)
    }
}
