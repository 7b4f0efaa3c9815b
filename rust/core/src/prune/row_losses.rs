//! The loss of each row at each node of a fitted tree.

use std::ops::Range;

use super::node_rows::RowsByNode;
use crate::Result;
use crate::data::training_set::{Targets, TrainingSet};
use crate::error::ensure;
use crate::math::scaling::{scaler, target_exponent};
use crate::model::{Costs, DecisionRule, Tree};
use crate::predict::Predictor;
use crate::runtime::Runtime;

#[derive(Clone, Copy)]
pub enum ClassLoss<'a> {
    Brier,
    Errors,
    /// What the cheapest answer of the node costs.
    Costs(&'a Costs),
}

impl<'a> ClassLoss<'a> {
    /// The loss by these costs, or this one if there are none.
    pub fn unless_costs(self, costs: Option<&'a Costs>) -> Self {
        costs.map_or(self, Self::Costs)
    }

    fn rule(self, n_classes: &'a [u32]) -> DecisionRule<'a> {
        let costs = if let Self::Costs(costs) = self { Some(costs) } else { None };
        DecisionRule::new(n_classes).with_costs(costs)
    }
}

/// The targets, in the order of [`RowsByNode`].
pub enum Observed<'a> {
    Classes(Vec<u32>, ClassLoss<'a>),
    Numbers(Vec<f64>),
}

/// Each row's loss at each node that it passes, were that node a leaf.
pub struct RowLosses<'a> {
    tree: &'a Tree,
    pub by_node: RowsByNode,
    pub observed: Observed<'a>,
    /// Of all rows.
    pub weight: f64,
    /// Targets were divided by two to this power, so that their fourth powers stay in range.
    pub exponent: i32,
    runtime: &'a Runtime,
}

impl<'a> RowLosses<'a> {
    pub fn new(
        model: &'a Predictor,
        data: &TrainingSet,
        loss: ClassLoss<'a>,
        runtime: &'a Runtime,
    ) -> Result<Self> {
        data.check_shapes()?;
        let (tree, rows) = (model.tree(), data.weighted_rows()?);
        let by_node = RowsByNode::new(model, data, &rows, runtime)?;
        let outputs = tree.n_outputs();
        let (observed, exponent) = match data.targets {
            Targets::Classes { labels, n_classes } => {
                ensure!(n_classes == tree.values.n_classes(), "y does not have the tree's classes");
                loss.rule(n_classes).check_scores(tree.value_width())?;
                (Observed::Classes(by_node.gather(labels, outputs, |label| label), loss), 0)
            }
            Targets::Numbers { values, n_outputs } => {
                let fits = tree.values.n_classes().is_empty() && n_outputs == outputs;
                ensure!(fits, "y has {n_outputs} output(s), but the model was fitted on {outputs}");
                target_exponent(values)?;
                let greatest = values.iter().fold(0.0f64, |most, value| most.max(value.abs()));
                let exponent = if greatest > 0.0 { libm::ilogb(greatest) } else { 0 };
                (Observed::Numbers(by_node.gather(values, outputs, scaler(-exponent))), exponent)
            }
        };
        Ok(Self { tree, by_node, observed, weight: rows.total(), exponent, runtime })
    }

    /// A loss in the user's units.
    pub fn unscaled(&self, loss: f64) -> f64 {
        let unscaled = scaler(self.exponent);
        unscaled(unscaled(loss))
    }

    /// Gives `visit` each wanted node that rows reach, their span in `by_node`, and their losses.
    pub fn for_each_node(
        &self,
        is_wanted: impl Fn(usize) -> bool,
        mut visit: impl FnMut(usize, Range<usize>, &[f64]),
    ) {
        let (outputs, scaled) = (self.tree.n_outputs(), scaler(-self.exponent));
        // `by_class` has, for each output, the loss on each class and then on an unknown one.
        let (mut by_class, mut means, mut losses) = (Vec::new(), Vec::new(), Vec::new());
        self.tree.for_each_value(|node, value| {
            let span = self.by_node.spans[node].clone();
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

    /// By node, the sums over its rows of `terms`, which is given a row's position in
    /// `by_node`, its weight and its loss.
    pub fn node_sums<const N: usize>(
        &self,
        terms: impl Fn(usize, f64, f64) -> [f64; N],
    ) -> Vec<[f64; N]> {
        let mut sums = vec![[0.0; N]; self.tree.nodes.len()];
        let add_up = |node: usize, span: Range<usize>, losses: &[f64]| {
            let rows = span.clone().zip(&self.by_node.weights[span]).zip(losses);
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
        out.iter_mut().zip(n_classes).zip(loss.rule(n_classes).decide(value))
    {
        let fractions = value.split_off(..count as usize).unwrap_or_default();
        let squares: f64 = fractions.iter().map(|fraction| fraction * fraction).sum();
        losses.clear();
        losses.extend((0..).zip(fractions.iter().chain(&[0.0])).map(|(class, p)| match loss {
            ClassLoss::Brier => (1.0 - p) * (1.0 - p) + (squares - p * p),
            ClassLoss::Errors => u8::from(class != best).into(),
            ClassLoss::Costs(costs) => costs.of(class as usize, best as usize),
        }));
    }
}
