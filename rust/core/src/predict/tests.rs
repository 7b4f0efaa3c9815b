//! Whole models against answers that are worked out by hand.

use std::sync::Arc;

use super::*;
use crate::model::{DecisionRule, NodeData, Route, Rule, Test, TreeBuilder};
use crate::{Features, Matrix, Result, Runtime, Tuning};

const NAN: f64 = f64::NAN;

/// What `fill` writes over `len` zeros for a table of two columns.
fn run<T: Default + Clone + Send>(
    table: &[f64],
    len: usize,
    fill: impl FnOnce(&Features, &mut [T], &Runtime) -> Result<()> + Send,
) -> Vec<T> {
    let features = Features::Matrix(Matrix::from_rows(table, 2));
    let mut out = vec![T::default(); len];
    let job = |runtime: &Runtime| fill(&features, &mut out, runtime);
    Runtime::run(1, 0, Tuning::default(), || false, job).unwrap();
    out
}

/// Rows of which this fraction is of the second class.
fn data(rows: u32, second: f64) -> NodeData {
    NodeData { rows, weight: rows.into(), impurity: 0.0, value: vec![1.0 - second, second] }
}

/// Tests feature 0 at the root, and feature 1 in its right child. Both thresholds are zero.
fn tree(missing: Route) -> Arc<Predictor> {
    let test = |feature| Test { feature, missing, rule: Rule::Threshold(0.0) };
    let mut builder = TreeBuilder::for_classes(2, &[2], data(8, 0.46875)).unwrap();
    builder.split(0, test(0), &[data(2, 0.0), data(6, 0.625)]).unwrap();
    builder.split(2, test(1), &[data(3, 0.25), data(3, 1.0)]).unwrap();
    Predictor::new(builder.build().unwrap()).into()
}

fn alone(tree: Arc<Predictor>) -> Ensemble {
    Ensemble::new(vec![tree], vec![1.0], Combine::Tree, Link::IDENTITY).unwrap()
}

#[test]
fn a_blended_row_takes_every_branch_by_weight() {
    let (model, table) = (alone(tree(Route::BLEND)), [NAN, 1.0, 1.0, NAN, -1.0, NAN]);
    let scores = run(&table, 6, |rows, out, runtime| model.predict(rows, out, runtime));
    assert_eq!(scores, [0.25, 0.75, 0.375, 0.625, 1.0, 0.0]);
    let rule = DecisionRule::new(&[2]);
    assert_eq!(
        run(&table, 3, |rows, out, runtime| model.classes(rows, rule, out, runtime)),
        [1, 1, 0]
    );
    let tree = &model.trees()[0];
    assert_eq!(run(&table, 3, |rows, out, runtime| tree.end_nodes(rows, out, runtime)), [0, 2, 1]);
    assert_eq!(run(&table, 3, |rows, out, runtime| tree.leaves(rows, out, runtime)), [4, 3, 1]);
    assert_eq!(tree.node_classes(&[0, 2, 3], rule).unwrap(), [0, 1, 0]);
}

#[test]
fn only_a_single_tree_may_blend() {
    let trees = vec![tree(Route::BLEND); 2];
    assert!(Ensemble::new(trees.clone(), vec![1.0; 2], Combine::Mean, Link::IDENTITY).is_err());
    assert!(Ensemble::new(trees, vec![1.0; 2], Combine::Tree, Link::IDENTITY).is_err());
}

#[test]
fn trees_are_averaged_or_vote() {
    let trees = vec![tree(Route::LEFT), tree(Route::to(1))];
    for (combine, expected) in [(Combine::Mean, [0.8125, 0.1875]), (Combine::Vote, [1.0, 0.0])] {
        let model = Ensemble::new(trees.clone(), vec![1.0, 3.0], combine, Link::IDENTITY).unwrap();
        let scores = run(&[NAN, -1.0], 2, |rows, out, runtime| model.scores(rows, out, runtime));
        assert_eq!(scores, expected);
    }
}

#[test]
fn partial_dependence_averages_over_the_other_features() {
    let second_class = |missing, feature| {
        let grid = Grid { features: &[feature], values: &[1.0, NAN, -1.0, 2.0] };
        let model = alone(tree(missing));
        let out = run(&[], 8, |_, out, runtime| model.partial_dependence(grid, out, runtime));
        [out[1], out[3], out[5], out[7]]
    };
    assert_eq!(second_class(Route::LEFT, 0), [0.625, 0.0, 0.0, 0.625]);
    assert_eq!(second_class(Route::LEFT, 1), [0.75, 0.1875, 0.1875, 0.75]);
    assert_eq!(second_class(Route::BLEND, 1), [0.75, 0.46875, 0.1875, 0.75]);
}

#[test]
fn the_weighted_median_is_the_lowest_value_to_reach_half() {
    let medians = |weights: [f64; 2]| {
        run(&[5.0, 1.0, 2.0, 7.0], 2, |rows, out, runtime| {
            weighted_medians(rows, &weights, out, runtime)
        })
    };
    assert_eq!(medians([1.0, 1.0]), [1.0, 2.0]);
    assert_eq!(medians([1.0, 2.0]), [1.0, 7.0]);
}
