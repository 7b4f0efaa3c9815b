//! Judging a tree's subtrees by their errors on given rows.
//!
//! Each node is scored once, as if it were a leaf, on the rows that reach it. Any subtree's error is
//! then a sum over its leaves, so a whole pruning sequence costs one pass.

use std::ops::Range;

use super::training_set::{scaler, target_exponent};
use super::weighing::Weighing;
use super::{Targets, TrainingSet};
use crate::error::ensure;
use crate::model::{DecisionRule, Tree};
use crate::predict::Predictor;
use crate::prune::WeakestLinks;
use crate::runtime::Runtime;
use crate::{Error, Result};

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
    let losses = RowLosses::new(model, data, ClassLoss::Brier, runtime)?;
    let sums = losses.node_sums(|_, weight, loss| [weight * loss, weight * loss * loss]);
    let sequence = WeakestLinks::new(model.tree()).sequence(alphas);
    let means = |column: usize| {
        let totals = sequence.totals(|index| sums[index][column]);
        totals.into_iter().map(|total| total.max(0.0) / losses.weight)
    };
    Ok(PathErrors {
        means: means(0).map(|mean| losses.unscaled(mean)).collect(),
        root_mean_squares: means(1).map(|mean| losses.unscaled(mean.sqrt())).collect(),
    })
}

/// How the subtree at each of some alphas compares with another, row by row.
pub struct PathDifferences {
    /// The weighted mean of each row's loss less its loss in the other subtree.
    pub means: Vec<f64>,
    /// The standard error of that mean, if the two subtrees are in truth equally good.
    pub standard_errors: Vec<f64>,
}

/// Compares the best subtree at each of some increasing `alphas` with the one at `reference_alpha`,
/// by the losses of [`path_errors`]. The tree must send each row to one leaf.
pub fn path_differences(
    model: &Predictor,
    data: &TrainingSet,
    alphas: &[f64],
    reference_alpha: f64,
    runtime: &Runtime,
) -> Result<PathDifferences> {
    let losses = RowLosses::new(model, data, ClassLoss::Brier, runtime)?;
    let links = WeakestLinks::new(model.tree());
    let is_reference_leaf = links.sequence(&[reference_alpha]).first_leaves();
    let mut reference = vec![0.0; losses.arrivals.ids.len()];
    losses.for_each_node(
        |node| is_reference_leaf[node],
        |_, span, losses| reference[span].copy_from_slice(losses),
    );
    let sums = losses.node_sums(|position, weight, loss| {
        let difference = weight * (loss - reference[position]);
        [difference, difference * difference]
    });
    let sequence = links.sequence(alphas);
    let totals = |column: usize| sequence.totals(|index| sums[index][column]).into_iter();
    let mean = |total: f64| losses.unscaled(total / losses.weight);
    Ok(PathDifferences {
        means: totals(0).map(mean).collect(),
        standard_errors: totals(1).map(|squares| mean(squares.max(0.0).sqrt())).collect(),
    })
}

/// A copy of a regression tree in which each node predicts the mean of the rows of `data` that reach
/// it. Its splits and its pruning sequence stay as they are.
pub fn with_means_of(model: &Predictor, data: &TrainingSet, runtime: &Runtime) -> Result<Tree> {
    let losses = RowLosses::new(model, data, ClassLoss::Brier, runtime)?;
    let (mut tree, outputs) = (model.tree().clone(), model.tree().n_outputs());
    let (Observed::Numbers(targets), Some(values)) = (&losses.observed, tree.values.dense_mut())
    else {
        return Err(Error::Invalid("only a regression tree predicts means".into()));
    };
    let Arrivals { spans, weights, .. } = &losses.arrivals;
    let unscaled = scaler(losses.exponent);
    for (means, span) in values.chunks_exact_mut(outputs).zip(spans) {
        let weights = &weights[span.clone()];
        let total: f64 = weights.iter().sum();
        for (output, mean) in means.iter_mut().enumerate().filter(|_| total > 0.0) {
            let column = targets[span.start * outputs + output..].iter().step_by(outputs);
            *mean = unscaled(weights.iter().zip(column).map(|(w, y)| w * y).sum::<f64>() / total);
        }
    }
    Ok(tree)
}

/// Reduced-error pruning: the smallest subtree with the fewest misclassified rows of `data`, or the
/// least squared error on them. A class that the tree does not know may have any index beyond its own.
pub fn prune_on(model: &Predictor, data: &TrainingSet, runtime: &Runtime) -> Result<Tree> {
    const ROUNDING: f64 = 1.0 / (1u64 << 40) as f64;
    let (tree, losses) = (model.tree(), RowLosses::new(model, data, ClassLoss::Errors, runtime)?);
    let mut least = losses.node_sums(|_, weight, loss| [weight * loss]).into_flattened();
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

/// The targets of the arrivals, row by row.
enum Observed {
    Classes(Vec<u32>, ClassLoss),
    Numbers(Vec<f64>),
}

/// Each row's loss at each node that it passes, were that node a leaf.
struct RowLosses<'a> {
    tree: &'a Tree,
    arrivals: Arrivals,
    observed: Observed,
    /// Of all rows.
    weight: f64,
    /// Targets were divided by two to this power, so that their fourth powers stay in range.
    exponent: i32,
    runtime: &'a Runtime,
}

impl<'a> RowLosses<'a> {
    fn new(
        model: &'a Predictor,
        data: &TrainingSet,
        loss: ClassLoss,
        runtime: &'a Runtime,
    ) -> Result<Self> {
        data.check_shapes()?;
        let (tree, rows) = (model.tree(), data.weigh()?);
        let arrivals = Arrivals::new(model, data, &rows, runtime)?;
        let outputs = tree.n_outputs();
        let (observed, exponent) = match data.targets {
            Targets::Classes { labels, n_classes } => {
                ensure!(n_classes == tree.values.n_classes(), "y does not have the tree's classes");
                (Observed::Classes(arrivals.gather(labels, outputs, |label| label), loss), 0)
            }
            Targets::Numbers { values, n_outputs } => {
                let fits = tree.values.n_classes().is_empty() && n_outputs == outputs;
                ensure!(fits, "y has {n_outputs} output(s), but the model was fitted on {outputs}");
                target_exponent(values)?;
                let greatest = values.iter().fold(0.0f64, |most, value| most.max(value.abs()));
                let exponent = if greatest > 0.0 { libm::ilogb(greatest) } else { 0 };
                (Observed::Numbers(arrivals.gather(values, outputs, scaler(-exponent))), exponent)
            }
        };
        Ok(Self { tree, arrivals, observed, weight: rows.total(), exponent, runtime })
    }

    /// A loss in the user's units.
    fn unscaled(&self, loss: f64) -> f64 {
        let unscaled = scaler(self.exponent);
        unscaled(unscaled(loss))
    }

    /// Gives `visit` each wanted node that rows reach, their span of the arrivals, and their losses.
    fn for_each_node(
        &self,
        is_wanted: impl Fn(usize) -> bool,
        mut visit: impl FnMut(usize, Range<usize>, &[f64]),
    ) {
        let (outputs, scaled) = (self.tree.n_outputs(), scaler(-self.exponent));
        // `by_class` has, for each output, the loss on each class and then on an unknown one.
        let (mut by_class, mut means, mut losses) = (Vec::new(), Vec::new(), Vec::new());
        self.tree.for_each_value(|node, value| {
            let span = self.arrivals.spans[node].clone();
            if span.is_empty() || !is_wanted(node) || self.runtime.stopped() {
                return;
            }
            let cells = span.start * outputs..span.end * outputs;
            match &self.observed {
                Observed::Classes(labels, loss) => {
                    class_losses(*loss, value, self.tree.values.n_classes(), &mut by_class);
                    write_losses(&labels[cells], &by_class, &mut losses, |by_class, &label| {
                        by_class[(label as usize).min(by_class.len() - 1)]
                    });
                }
                Observed::Numbers(targets) => {
                    means.splice(.., value.iter().map(|&mean| scaled(mean)));
                    write_losses(&targets[cells], &means, &mut losses, |m, y| (y - m) * (y - m));
                }
            }
            visit(node, span, &losses);
        });
    }

    /// By node, the sums over its rows of `terms`, which is given a row's position among the
    /// arrivals, its weight and its loss.
    fn node_sums<const N: usize>(
        &self,
        terms: impl Fn(usize, f64, f64) -> [f64; N],
    ) -> Vec<[f64; N]> {
        let mut sums = vec![[0.0; N]; self.tree.nodes.len()];
        let add_up = |node: usize, span: Range<usize>, losses: &[f64]| {
            let rows = span.clone().zip(&self.arrivals.weights[span]).zip(losses);
            sums[node] = rows.fold([0.0; N], |sums, ((position, &weight), &loss)| {
                let terms = terms(position, weight, loss);
                std::array::from_fn(|column| sums[column] + terms[column])
            });
        };
        self.for_each_node(|_| true, add_up);
        sums
    }
}

/// Replaces `out` with each row's mean loss over the outputs, given a prediction for each output.
fn write_losses<P, T>(
    targets: &[T],
    predictions: &[P],
    out: &mut Vec<f64>,
    loss: impl Fn(&P, &T) -> f64,
) {
    out.clear();
    if let [prediction] = predictions {
        return out.extend(targets.iter().map(|target| loss(prediction, target)));
    }
    out.extend(targets.chunks_exact(predictions.len()).map(|row| {
        let losses = predictions.iter().zip(row).map(|(prediction, y)| loss(prediction, y));
        losses.sum::<f64>() / predictions.len() as f64
    }));
}

fn class_losses(loss: ClassLoss, mut value: &[f64], n_classes: &[u32], out: &mut Vec<Vec<f64>>) {
    out.resize(n_classes.len(), Vec::new());
    for ((losses, &count), best) in
        out.iter_mut().zip(n_classes).zip(DecisionRule::new(n_classes).decide(value))
    {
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
}
