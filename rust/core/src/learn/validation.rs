//! Judging a tree's subtrees by their errors on given rows.
//!
//! Each node is scored once, as if it were a leaf, on the rows that reach it. Any subtree's error is
//! then a sum over its leaves, so a whole pruning sequence costs one pass.

use std::ops::Range;

use super::training_set::{scaler, target_exponent};
use super::weighing::Weighing;
use super::{Targets, TrainingSet};
use crate::Result;
use crate::error::ensure;
use crate::model::{Tree, likeliest};
use crate::predict::Predictor;
use crate::prune::WeakestLinks;
use crate::runtime::Runtime;

/// The errors of the subtree at each of some alphas.
pub struct PathErrors {
    /// The weighted mean of the rows' losses.
    pub means: Vec<f64>,
    /// The root of the weighted mean of their squares.
    pub root_mean_squares: Vec<f64>,
}

/// Scores the best subtree at each of some increasing `alphas` on the rows of `data`. A row's loss is
/// its squared error or its Brier score, averaged over outputs.
pub fn path_errors(
    model: &Predictor,
    data: &TrainingSet,
    alphas: &[f64],
    runtime: &Runtime,
) -> Result<PathErrors> {
    let losses = NodeLosses::new(model, data, ClassLoss::Brier, runtime)?;
    let sequence = WeakestLinks::new(model.tree()).sequence(alphas);
    let means = |power: usize| {
        let totals = sequence.totals(|index| losses.sums[index][power - 1]);
        totals.into_iter().map(|total| total.max(0.0) / losses.weight)
    };
    let unscaled = scaler(losses.exponent);
    Ok(PathErrors {
        means: means(1).map(|mean| unscaled(unscaled(mean))).collect(),
        root_mean_squares: means(2).map(|mean| unscaled(unscaled(mean.sqrt()))).collect(),
    })
}

/// Reduced-error pruning: the smallest subtree with the fewest misclassified rows of `data`, or the
/// least squared error on them. A class that the tree does not know may have any index beyond its own.
pub fn prune_on(model: &Predictor, data: &TrainingSet, runtime: &Runtime) -> Result<Tree> {
    const ROUNDING: f64 = 1.0 / (1u64 << 40) as f64;
    let (tree, losses) = (model.tree(), NodeLosses::new(model, data, ClassLoss::Errors, runtime)?);
    let mut least = Vec::from_iter(losses.sums.iter().map(|sums| sums[0]));
    let mut collapses = vec![false; least.len()];
    for (index, node) in tree.nodes.iter().enumerate().rev().filter(|(_, n)| n.test.is_some()) {
        let below: f64 = least[node.children()].iter().sum();
        collapses[index] = least[index] <= below * (1.0 + ROUNDING);
        least[index] = least[index].min(below);
    }
    Ok(tree.collapsed(|index| collapses[index]))
}

#[derive(Clone, Copy)]
enum ClassLoss {
    Brier,
    Errors,
}

struct NodeLosses {
    /// By node, the weighted sums of its rows' losses and of their squares.
    sums: Vec<[f64; 2]>,
    weight: f64,
    /// Targets were divided by two to this power, so that their fourth powers stay in range.
    exponent: i32,
}

impl NodeLosses {
    fn new(
        model: &Predictor,
        data: &TrainingSet,
        loss: ClassLoss,
        runtime: &Runtime,
    ) -> Result<Self> {
        data.check_shapes()?;
        let (tree, rows) = (model.tree(), data.weigh()?);
        let arrivals = Arrivals::new(model, data, &rows, runtime)?;
        let (outputs, mut exponent) = (tree.n_outputs(), 0);
        let mut sums = vec![[0.0; 2]; tree.nodes.len()];
        match data.targets {
            Targets::Classes { labels, n_classes } => {
                ensure!(n_classes == tree.values.n_classes(), "y does not have the tree's classes");
                let labels = arrivals.gather(labels, outputs, |label| label);
                // By output, the loss on each class and then on an unknown one.
                let mut losses = Vec::new();
                tree.for_each_value(|index, value| {
                    if !arrivals.spans[index].is_empty() && !runtime.stopped() {
                        class_losses(loss, value, n_classes, &mut losses);
                        sums[index] = arrivals.sum(index, &labels, &losses, |losses, &label| {
                            losses[(label as usize).min(losses.len() - 1)]
                        });
                    }
                });
            }
            Targets::Numbers { values, n_outputs } => {
                let fits = tree.values.n_classes().is_empty() && n_outputs == outputs;
                ensure!(fits, "y has {n_outputs} output(s), but the model was fitted on {outputs}");
                target_exponent(values)?;
                let greatest = values.iter().fold(0.0f64, |most, value| most.max(value.abs()));
                exponent = if greatest > 0.0 { libm::ilogb(greatest) } else { 0 };
                let scaled = scaler(-exponent);
                let (targets, mut means) = (arrivals.gather(values, outputs, &scaled), Vec::new());
                tree.for_each_value(|index, value| {
                    if !runtime.stopped() {
                        means.splice(.., value.iter().map(|&mean| scaled(mean)));
                        sums[index] =
                            arrivals.sum(index, &targets, &means, |m, y| (y - m) * (y - m));
                    }
                });
            }
        }
        Ok(Self { sums, weight: rows.total(), exponent })
    }
}

fn class_losses(loss: ClassLoss, mut value: &[f64], n_classes: &[u32], out: &mut Vec<Vec<f64>>) {
    out.resize(n_classes.len(), Vec::new());
    for ((losses, &count), best) in out.iter_mut().zip(n_classes).zip(likeliest(value, n_classes)) {
        let fractions = value.split_off(..count as usize).unwrap_or_default();
        let squares: f64 = fractions.iter().map(|fraction| fraction * fraction).sum();
        losses.clear();
        losses.extend((0..).zip(fractions.iter().chain(&[0.0])).map(|(class, p)| match loss {
            ClassLoss::Brier => (1.0 - p) * (1.0 - p) + (squares - p * p),
            ClassLoss::Errors => u8::from(class != best).into(),
        }));
    }
}

/// Rows in the order of their leaves, so that those under any node are consecutive. A blended row is
/// there once for each of its leaves.
struct Arrivals {
    ids: Vec<u32>,
    weights: Vec<f64>,
    /// By node.
    spans: Vec<Range<usize>>,
}

impl Arrivals {
    fn new(
        model: &Predictor,
        data: &TrainingSet,
        rows: &Weighing,
        runtime: &Runtime,
    ) -> Result<Self> {
        let (tree, features) = (model.tree(), data.features);
        if tree.is_binary() {
            let mut leaves = vec![0; features.n_rows()];
            model.for_each_leaf(features, &mut leaves, 1, runtime, |leaf, out| {
                out[0] = leaf as u32
            })?;
            let arrival = |(id, weight)| (leaves[id as usize] as usize, id, weight);
            return Ok(Self::sort(tree, rows.iter().map(arrival)));
        }
        model.check_columns(features)?;
        let (mut arrivals, mut pending) = (Vec::new(), Vec::new());
        for (id, weight) in rows.iter() {
            runtime.check()?;
            pending.push((0, weight));
            while let Some((start, weight)) = pending.pop() {
                let index = tree.descend(start, |feature| features.get(feature, id as usize));
                let node = &tree.nodes[index];
                arrivals.extend(node.test.is_none().then_some((index, id, weight)));
                pending.extend(tree.shares(node).map(|(child, share)| (child, weight * share)));
            }
        }
        Ok(Self::sort(tree, arrivals.iter().copied()))
    }

    fn sort(tree: &Tree, arrivals: impl Iterator<Item = (usize, u32, f64)> + Clone) -> Self {
        let mut sizes = vec![0; tree.nodes.len()];
        arrivals.clone().for_each(|(leaf, ..)| sizes[leaf] += 1);
        for (index, node) in tree.nodes.iter().enumerate().rev() {
            sizes[index] += sizes[node.children()].iter().sum::<usize>();
        }
        let mut starts = vec![0; sizes.len()];
        for (index, node) in tree.nodes.iter().enumerate() {
            node.children().fold(starts[index], |start, child| {
                starts[child] = start;
                start + sizes[child]
            });
        }
        let spans = starts.iter().zip(&sizes).map(|(&start, size)| start..start + size).collect();
        let (mut ids, mut weights) = (vec![0; sizes[0]], vec![0.0; sizes[0]]);
        for (leaf, id, weight) in arrivals {
            (ids[starts[leaf]], weights[starts[leaf]]) = (id, weight);
            starts[leaf] += 1;
        }
        Self { ids, weights, spans }
    }

    fn gather<T: Copy>(&self, cells: &[T], width: usize, convert: impl Fn(T) -> T) -> Vec<T> {
        let mut gathered = Vec::with_capacity(self.ids.len() * width);
        for &id in &self.ids {
            gathered
                .extend(cells[id as usize * width..][..width].iter().map(|&cell| convert(cell)));
        }
        gathered
    }

    /// The weighted sums of the losses of a node's rows, and of their squares, given what the node
    /// says of each output.
    fn sum<P, T>(
        &self,
        node: usize,
        targets: &[T],
        says: &[P],
        loss: impl Fn(&P, &T) -> f64,
    ) -> [f64; 2] {
        let (span, outputs) = (self.spans[node].clone(), says.len());
        let (targets, weights) = (&targets[span.start * outputs..], &self.weights[span]);
        let add = |[sum, squares]: [f64; 2], (loss, weight): (f64, &f64)| {
            [sum + weight * loss, squares + weight * loss * loss]
        };
        if let [said] = says {
            return targets
                .iter()
                .map(|target| loss(said, target))
                .zip(weights)
                .fold([0.0; 2], add);
        }
        let mean = |row: &[T]| {
            says.iter().zip(row).map(|(said, target)| loss(said, target)).sum::<f64>()
                / outputs as f64
        };
        targets.chunks_exact(outputs).map(mean).zip(weights).fold([0.0; 2], add)
    }
}
