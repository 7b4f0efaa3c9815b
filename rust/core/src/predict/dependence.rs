//! Partial dependence by weighted tree traversal (Friedman, "Greedy function approximation", 2001,
//! section 8.2), which needs no data beyond the trees.
//!
//! A grid point follows the tests on the grid's features. At any other test it takes every branch,
//! in proportion to their training weights. Points that reach a node with the same share travel
//! together, so a test on another feature costs the same however many points there are.

use std::ops::Range;

use super::{Combine, Ensemble};
use crate::Result;
use crate::error::ensure;
use crate::model::Tree;
use crate::runtime::Runtime;

/// The points at which partial dependence is wanted.
#[derive(Clone, Copy)]
pub struct Grid<'a> {
    /// The features whose values are fixed.
    pub features: &'a [u32],
    /// Their values, point by point.
    pub values: &'a [f64],
}

/// Points that reach a node together.
struct PointsAtNode {
    node: usize,
    /// The part of each point that reaches the node.
    share: f64,
    /// The points' positions in the list that the traversal reorders.
    positions: Range<usize>,
}

impl Ensemble {
    /// Writes the mean scores at each grid point, without the base scores. `out` must hold zeros.
    pub fn partial_dependence(&self, grid: Grid, out: &mut [f64], runtime: &Runtime) -> Result<()> {
        ensure!(
            !matches!(self.combine, Combine::Vote | Combine::Median),
            "partial dependence by traversal needs a model that adds up its trees' values"
        );
        let n_points = out.len() / self.n_scores;
        ensure!(
            grid.values.len() == n_points * grid.features.len(),
            "each grid point needs a value for each of the grid's features"
        );
        for (index, (predictor, &weight)) in self.trees.iter().zip(&self.weights).enumerate() {
            let (tree, scores) = (&predictor.tree, self.scores_of(index));
            for &feature in grid.features {
                ensure!(feature < tree.n_features, "the model has no feature {feature}");
            }
            for_each_leaf(tree, grid, n_points, runtime, |leaf, share, points| {
                tree.for_each_in_leaf(leaf, |position, number| {
                    let (score, term) = (scores.start + position as usize, weight * share * number);
                    for &point in points {
                        out[point * self.n_scores + score] += term;
                    }
                });
            })?;
        }
        let divisor = self.divisor();
        out.iter_mut().for_each(|sum| *sum /= divisor);
        Ok(())
    }
}

/// Calls `visit` with a leaf, a share, and the points of which that share reaches the leaf.
fn for_each_leaf(
    tree: &Tree,
    grid: Grid,
    n_points: usize,
    runtime: &Runtime,
    mut visit: impl FnMut(usize, f64, &[usize]),
) -> Result<()> {
    let mut order: Vec<usize> = (0..n_points).collect();
    let mut pending = vec![PointsAtNode { node: 0, share: 1.0, positions: 0..n_points }];
    while let Some(PointsAtNode { node: index, share, positions }) = pending.pop() {
        runtime.check()?;
        let node = &tree.nodes[index];
        let points = &mut order[positions.clone()];
        let Some(test) = tree.test(node) else {
            visit(index, share, points);
            continue;
        };
        let to_all_children = |positions: Range<usize>| {
            tree.shares(node).map(move |(child, child_share)| PointsAtNode {
                node: child,
                share: share * child_share,
                positions: positions.clone(),
            })
        };
        let Some(column) = grid.features.iter().rposition(|&feature| feature == test.feature)
        else {
            pending.extend(to_all_children(positions));
            continue;
        };
        // Every pending visit holds all of these positions or none, so they may be reordered.
        let branch =
            |point: usize| test.route(grid.values[point * grid.features.len() + column]).branch();
        points.sort_unstable_by_key(|&point| branch(point));
        let mut start = positions.start;
        for group in points.chunk_by(|&one, &other| branch(one) == branch(other)) {
            let positions = start..start + group.len();
            start = positions.end;
            match branch(group[0]) {
                Some(branch) => {
                    pending.push(PointsAtNode {
                        node: node.children().start + branch,
                        share,
                        positions,
                    });
                }
                None => pending.extend(to_all_children(positions)),
            }
        }
    }
    Ok(())
}
