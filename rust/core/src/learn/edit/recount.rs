//! The same tests, with the counts, impurities and values of given rows.

use super::monotonic::node_bounds;
use crate::Result;
use crate::criterion::dispatch::{CriterionKind, CriterionSpec, with_criterion};
use crate::criterion::{Criterion, Label, Target, WeightedLabel, WeightedTarget};
use crate::data::training_set::{Targets, TrainingSet};
use crate::data::weights::WeightedRows;
use crate::error::ensure;
use crate::learn::TreeParams;
use crate::math::scaling::{scaler, target_exponent};
use crate::model::{NodeData, Tree, TreeBuilder};
use crate::predict::Predictor;
use crate::prune::RowsByNode;
use crate::quinlan::{BranchCases, CasePartition, Cases};
use crate::runtime::Runtime;
use crate::split::node_context::ValueBounds;

/// A copy of a tree whose nodes are what growth would have made of the rows of `data`.
///
/// A node that no row reaches predicts what its parent does.
pub fn recount(
    model: &Predictor,
    data: &TrainingSet,
    criterion: CriterionKind,
    monotonic: &[i8],
    runtime: &Runtime,
) -> Result<Tree> {
    let tree = model.tree();
    let params = TreeParams { monotonic: monotonic.to_vec(), ..TreeParams::new(criterion) };
    data.check_shapes()?;
    params.check(data)?;
    let rows = data.weighted_rows()?;
    params.check_targets(data, &rows.ids)?;
    ensure!(data.features.n_columns() == tree.n_features(), "X does not have the tree's columns");
    ensure!(data.targets.n_outputs() == tree.n_outputs(), "y does not have the tree's outputs");
    runtime
        .check_memory(rows.ids.len() * (16 + 16 * tree.n_outputs()) + 160 * tree.nodes.len(), 0)?;
    let target_exponent = match data.targets {
        Targets::Classes { .. } => 0,
        Targets::Numbers { values, .. } => target_exponent(values)?,
    };
    let impurity_exponent = criterion.capabilities().target_power * target_exponent;
    let mut builder =
        TreeBuilder::without_rows(tree.clone(), rows.range.exponent(), impurity_exponent);

    let spec = CriterionSpec::in_memory(criterion, None);
    with_criterion!(spec, new_criterion => {
        let n_classes = |output| tree.n_classes().get(output).map_or(0, |&count| count as usize);
        let criteria = (0..tree.n_outputs()).map(|output| new_criterion(n_classes(output)));
        let counter = Counter { criteria: criteria.collect(), data, target_exponent, runtime };
        if tree.is_binary() {
            counter.count_whole_rows(model, &rows, &mut builder)?;
        } else {
            counter.count_blended_rows(tree, &rows, &mut builder)?;
        }
    });
    builder.fill_empty_nodes();
    within_bounds(builder.build()?, monotonic)
}

/// Measures nodes by one criterion for each output.
struct Counter<'a, C> {
    criteria: Vec<C>,
    data: &'a TrainingSet<'a>,
    /// Targets are divided by two to this power.
    target_exponent: i32,
    runtime: &'a Runtime,
}

impl<C: Criterion<Sample: FromRow>> Counter<'_, C> {
    /// Sorts the rows by leaf once, which makes those of every node consecutive.
    fn count_whole_rows(
        &self,
        model: &Predictor,
        rows: &WeightedRows,
        builder: &mut TreeBuilder,
    ) -> Result<()> {
        let RowsByNode { ids, weights, spans } =
            RowsByNode::new(model, self.data, rows, self.runtime)?;
        let samples = self.samples(ids.iter().copied().zip(weights.iter().copied()));
        for (index, span) in spans.into_iter().enumerate().filter(|(_, span)| !span.is_empty()) {
            self.runtime.check()?;
            builder.set_rows(index, &self.measure(samples.iter().map(|all| &all[span.clone()])))?;
        }
        Ok(())
    }

    /// Works down from the root, because a branch's share of the blended rows follows from the others.
    fn count_blended_rows(
        &self,
        tree: &Tree,
        rows: &WeightedRows,
        builder: &mut TreeBuilder,
    ) -> Result<()> {
        let cases: Cases = rows.iter().map(|(id, weight)| (id, Label::new(0, weight))).collect();
        let mut pending = vec![(0, BranchCases::from(cases))];
        while let Some((index, mut branch_cases)) = pending.pop() {
            self.runtime.check()?;
            let (node, cases) = (&tree.nodes[index], branch_cases.materialise());
            let samples = self.samples(cases.iter().map(|(id, case)| (id, Label::weight(case))));
            builder.set_rows(index, &self.measure(samples.iter().map(Vec::as_slice)))?;
            let Some(test) = tree.test(node) else { continue };
            let values = self.data.features.gather(test.feature, &cases.ids);
            let mut branches = CasePartition::new(cases, &test, &values).branch_cases;
            // If every row is blended there are no shares to go by, and the rows must go somewhere.
            if branches.iter().all(|branch| branch.rows() == 0) {
                branches[0] = branch_cases;
            }
            pending.extend(node.children().zip(branches).filter(|(_, branch)| branch.rows() > 0));
        }
        Ok(())
    }

    /// By output, a sample for each id and weight.
    fn samples(&self, rows: impl Iterator<Item = (u32, f64)>) -> Vec<Vec<C::Sample>> {
        let (n_outputs, scaled) = (self.criteria.len(), scaler(-self.target_exponent));
        let mut by_output = vec![Vec::with_capacity(rows.size_hint().0); n_outputs];
        for (id, weight) in rows {
            for (cell, samples) in (id as usize * n_outputs..).zip(&mut by_output) {
                let target = match self.data.targets {
                    Targets::Classes { labels, .. } => labels[cell].into(),
                    Targets::Numbers { values, .. } => scaled(values[cell]),
                };
                samples.push(C::Sample::from_row(target, weight));
            }
        }
        by_output
    }

    fn measure<'s>(&self, by_output: impl Iterator<Item = &'s [C::Sample]>) -> NodeData {
        let mut node = NodeData { rows: 0, weight: 0.0, impurity: 0.0, value: Vec::new() };
        for (criterion, samples) in self.criteria.iter().zip(by_output) {
            let summary = criterion.summarise(samples);
            (node.rows, node.weight) = (summary.rows, criterion.recorded_weight(&summary));
            node.impurity += criterion.recorded_impurity(&summary) / self.criteria.len() as f64;
            criterion.value(&summary, &mut node.value);
        }
        node.value.iter_mut().for_each(|value| *value = libm::scalbn(*value, self.target_exponent));
        node
    }
}

/// A sample that is made from a weight, and a target or a class index.
trait FromRow {
    fn from_row(target: f64, weight: f64) -> Self;
}

macro_rules! impl_from_row {
    ($($sample:ty: $kind:ident),*) => {$(
        impl FromRow for $sample {
            fn from_row(target: f64, weight: f64) -> Self {
                $kind::new(target as _, weight)
            }
        }
    )*};
}

impl_from_row!(u32: Label, WeightedLabel: Label, f64: Target, WeightedTarget: Target);

/// Clamps each value to the range that monotonic constraints leave it.
fn within_bounds(tree: Tree, monotonic: &[i8]) -> Result<Tree> {
    let Some(values) = tree.values.dense() else { return Ok(tree) };
    let width = tree.value_width();
    let mut clamped = Vec::new();
    for (index, ValueBounds { lower, upper }) in
        node_bounds(&tree, monotonic).into_iter().enumerate()
    {
        let value = values[(index + 1) * width - 1];
        if !(lower..=upper).contains(&value) {
            clamped.push((index, value.clamp(lower, upper)));
        }
    }
    let mut builder = TreeBuilder::from_tree(tree);
    for (index, value) in clamped {
        builder.set_value(index, &[1.0 - value, value][2 - width..])?;
    }
    builder.build()
}
