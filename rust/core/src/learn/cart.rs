//! Fitting one CART tree: packing each row's target and weight as its criterion wants them.

use super::TreeParams;
use super::memory_estimate::Workload;
use super::trainer::{Trainer, TreeUnits};
use crate::Result;
use crate::criterion::dispatch::{CriterionSpec, with_criterion};
use crate::criterion::{
    COUNT_FRACTION_BITS, Criterion, Label, MultiOutput, SquaredOutputs, Target, WeightedLabel,
    WeightedTarget,
};
use crate::data::training_set::{Targets, TrainingSet};
use crate::data::weights::WeightedRows;
use crate::math::scaling::{scaler, target_exponent};
use crate::model::Tree;
use crate::runtime::Runtime;
use crate::split::layout::with_fastest_table;
use crate::split::node_context::NodeContext;
use crate::split::{LeafRows, Rows};

/// The sweep in `criterion::uniform_sweep` finds the right side's weight by subtraction. Its rounding error
/// stays below the tolerance for tied gains if no weight is more than this many times another.
const MAX_UNIFORM_SWEEP_RATIO: f64 = 256.0;

/// On a table of up to this size, a thread that slept between steps would wake too late for most of them.
const MAX_AWAKE_CELLS: usize = 1 << 21;

/// Grows a tree. The runtime's threads must have no other work.
pub fn fit_tree(data: &TrainingSet, params: &TreeParams, runtime: &Runtime) -> Result<Tree> {
    if data.features.n_cells() <= MAX_AWAKE_CELLS {
        runtime.with_threads_awake(|| fit_tree_in_task(data, params, runtime))
    } else {
        fit_tree_in_task(data, params, runtime)
    }
}

/// [`fit_tree`], as one of several tasks.
pub(crate) fn fit_tree_in_task(
    data: &TrainingSet,
    params: &TreeParams,
    runtime: &Runtime,
) -> Result<Tree> {
    with_fastest_table(data, params.tree_size(), runtime, |data| {
        let (trainer, rows) = Trainer::new(data, params, Workload::OneTree, runtime)?;
        fit_on_rows(&trainer, data.targets, rows, params.seed, None)
    })
}

/// Grows a tree on some rows of the trainer's table. If `leaves` is given, notes there which rows share
/// a leaf.
pub fn fit_on_rows(
    trainer: &Trainer,
    targets: Targets,
    rows: WeightedRows,
    seed: u64,
    leaves: Option<&LeafRows>,
) -> Result<Tree> {
    let target_exponent = match targets {
        Targets::Classes { .. } => 0,
        Targets::Numbers { values, .. } => target_exponent(values)?,
    };
    let units = TreeUnits { range: rows.range, weight: rows.total(), target_exponent };
    fit_subtree(trainer, targets, rows, units, NodeContext::root(seed), leaves)
}

/// Grows what is below a node that has these rows.
pub fn fit_subtree(
    trainer: &Trainer,
    targets: Targets,
    rows: WeightedRows,
    units: TreeUnits,
    node_context: NodeContext,
    leaves: Option<&LeafRows>,
) -> Result<Tree> {
    // Several outputs always take weighted samples, so that they are compiled only once.
    let is_unweighted = rows.weights.is_none() && targets.n_outputs() == 1;
    let spec =
        CriterionSpec::in_memory(trainer.params.criterion, is_unweighted.then_some(rows.ids.len()));
    let fit = CartFit { trainer, targets, rows, units, node_context, leaves };
    if spec.kind.joins_outputs(targets) {
        let criterion =
            SquaredOutputs::new(targets, fit.rows.iter(), scaler(-units.target_exponent));
        return fit.grow_by_index(criterion);
    }
    with_criterion!(spec, new_criterion => fit.grow_outputs(new_criterion))
}

/// What one tree is grown from, until its criterion's type is known.
struct CartFit<'a> {
    trainer: &'a Trainer<'a>,
    targets: Targets<'a>,
    rows: WeightedRows,
    units: TreeUnits,
    node_context: NodeContext,
    leaves: Option<&'a LeafRows>,
}

impl CartFit<'_> {
    /// `new_criterion` makes one output's criterion from its number of classes.
    fn grow_outputs<C: Criterion<Sample: PackedSample>>(
        self,
        new_criterion: impl Fn(usize) -> C,
    ) -> Result<Tree> {
        let samples = C::Sample::pack(&self);
        let mut criteria: Vec<C> = match self.targets {
            Targets::Classes { n_classes, .. } => {
                n_classes.iter().map(|&count| new_criterion(count as usize)).collect()
            }
            Targets::Numbers { n_outputs, .. } => {
                (0..n_outputs).map(|_| new_criterion(0)).collect()
            }
        };
        if const { C::Sample::HAS_WEIGHT && !C::ALWAYS_JOINS_OUTPUTS } && criteria.len() > 1 {
            return self.grow_by_index(MultiOutput::new(criteria, samples));
        }
        self.grow(criteria.remove(0), samples)
    }

    /// For a criterion that keeps the targets itself, so that a row's sample is its index among them.
    fn grow_by_index(self, criterion: impl Criterion<Sample = u32>) -> Result<Tree> {
        let indices = (0..self.rows.ids.len() as u32).collect();
        self.grow(criterion, indices)
    }

    fn grow<C: Criterion>(self, criterion: C, samples: Vec<C::Sample>) -> Result<Tree> {
        let Self { trainer, targets, rows, units, .. } = self;
        let WeightedRows { ids, weights, range } = rows;
        let (mut limits, empty) = trainer.limits_and_empty_tree(targets, units);
        let all_weights = |holds: fn(f64) -> bool| {
            weights.iter().flatten().fold(true, |all, &weight| all & holds(weight))
        };
        // Weights are below two, so adding this rounds them to counts.
        const ROUNDER: f64 = (1u64 << (52 - COUNT_FRACTION_BITS)) as f64;
        limits.weights_are_counts = all_weights(|weight| weight + ROUNDER - ROUNDER == weight);
        // With many classes the sweep subtracts each class as well, which needs weights that add exactly.
        let adds_exactly =
            limits.weights_are_counts || all_weights(|weight| f64::from(weight as f32) == weight);
        drop(weights);
        let many_classes = matches!(targets, Targets::Classes { n_classes: [(3..)], .. });
        limits.uniform_sweep = range.ratio() <= MAX_UNIFORM_SWEEP_RATIO
            && limits.min_leaf_weight == 0.0
            && (adds_exactly || !many_classes);
        if limits.uniform_sweep {
            limits.max_ranked_rows =
                criterion.max_channel_rows(&samples, limits.weights_are_counts);
        }
        let context = trainer.context(criterion, limits, units.target_exponent, self.leaves);
        trainer.grow(context, Rows { ids, samples }, &empty, self.node_context)
    }

    fn label_samples<L: Label>(&self) -> Vec<L> {
        let Targets::Classes { labels, .. } = self.targets else {
            unreachable!("the criterion was checked against the targets")
        };
        self.samples(labels, L::new)
    }

    fn target_samples<S>(&self, new_sample: impl Fn(f64, f64) -> S) -> Vec<S> {
        let Targets::Numbers { values, .. } = self.targets else {
            unreachable!("the criterion was checked against the targets")
        };
        let scaled = scaler(-self.units.target_exponent);
        self.samples(values, |y, weight| new_sample(scaled(y), weight))
    }

    /// A sample for each output of each row that has weight.
    fn samples<Y: Copy, S>(&self, targets: &[Y], new_sample: impl Fn(Y, f64) -> S) -> Vec<S> {
        let n_outputs = self.targets.n_outputs();
        let has_every_row = self.rows.ids.len() * n_outputs == targets.len();
        if self.rows.weights.is_none() && has_every_row {
            return targets.iter().map(|&y| new_sample(y, 1.0)).collect();
        }
        let rows = self.rows.iter();
        if n_outputs == 1 {
            return rows.map(|(id, weight)| new_sample(targets[id as usize], weight)).collect();
        }
        let outputs = |id: u32| &targets[id as usize * n_outputs..][..n_outputs];
        let new_sample = &new_sample;
        rows.flat_map(|(id, weight)| outputs(id).iter().map(move |&y| new_sample(y, weight)))
            .collect()
    }
}

/// A sample that is made from a row's target and weight.
trait PackedSample: Sized {
    const HAS_WEIGHT: bool;
    fn pack(fit: &CartFit) -> Vec<Self>;
}

impl PackedSample for u32 {
    const HAS_WEIGHT: bool = false;
    fn pack(fit: &CartFit) -> Vec<Self> {
        fit.label_samples()
    }
}

impl PackedSample for WeightedLabel {
    const HAS_WEIGHT: bool = true;
    fn pack(fit: &CartFit) -> Vec<Self> {
        fit.label_samples()
    }
}

impl PackedSample for f64 {
    const HAS_WEIGHT: bool = false;
    fn pack(fit: &CartFit) -> Vec<Self> {
        fit.target_samples(|y, _| y)
    }
}

impl PackedSample for WeightedTarget {
    const HAS_WEIGHT: bool = true;
    fn pack(fit: &CartFit) -> Vec<Self> {
        fit.target_samples(Self::new)
    }
}
