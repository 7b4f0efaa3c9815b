//! Moving a tree's thresholds, knowing how many rows each move sends the other way.

use std::ops::Range;

use crate::Result;
use crate::data::training_set::TrainingSet;
use crate::error::ensure;
use crate::model::{Forced, Rule, Test, Tree, TreeBuilder};
use crate::runtime::Runtime;

/// A move is small if at most one in this many of the node's rows changes sides, and at most one in
/// `SMALLER_SIDE_PER_MOVED` of as many as the smaller side has.
const ROWS_PER_MOVED: usize = 50;
const SMALLER_SIDE_PER_MOVED: usize = 10;

/// How far one node's threshold can move.
pub struct Leeway {
    /// The node's number as users see it.
    pub number: u32,
    /// The column that it tests.
    pub feature: u32,
    /// Its threshold now, which is finite.
    pub threshold: f64,
    /// The thresholds that send few rows the other way. Empty unless both sides have values.
    pub small_moves: Range<f64>,
    /// The thresholds that leave values on both sides.
    pub dividing: Range<f64>,
    /// Whether the user chose this very threshold.
    pub is_given: bool,
    /// Whether the split must stay, because it is forced or leads to one that is.
    pub is_kept: bool,
}

/// Asks `choose` for each node's new threshold, from the root down, so that a node's rows are those
/// that the new thresholds above send it. A split that then sends all of its rows one way is removed.
///
/// What the nodes know of their training rows is out of date afterwards.
pub fn move_thresholds(
    tree: &Tree,
    data: &TrainingSet,
    mut choose: impl FnMut(Leeway) -> Result<f64>,
    runtime: &Runtime,
) -> Result<Tree> {
    data.check_shapes()?;
    ensure!(data.features.n_columns() == tree.n_features(), "X does not have the tree's columns");
    runtime.check_memory(32 * data.features.n_rows() + 160 * tree.nodes.len(), 0)?;
    let (numbers, is_kept) = (tree.numbers(), tree.kept_splits());
    let mut builder = TreeBuilder::from_tree(tree.clone());
    let mut one_sided = Vec::new();
    let mut pending = vec![(0, data.weighted_rows()?.ids)];
    while let Some((index, ids)) = pending.pop() {
        runtime.check()?;
        let node = &tree.nodes[index];
        let Some(mut test) = tree.test(node) else { continue };
        let values = data.features.gather(test.feature, &ids);
        let mut was_dividing = false;
        if let Rule::Threshold(threshold) = test.rule
            && threshold.is_finite()
        {
            let (small_moves, dividing) = ranges_around(threshold, &values);
            was_dividing = dividing.contains(&threshold);
            let moved = choose(Leeway {
                number: numbers[index],
                feature: test.feature,
                threshold,
                small_moves,
                dividing,
                is_given: tree.forced(index) == Some(Forced::Test),
                is_kept: is_kept[index],
            })?;
            builder.set_threshold(index, moved)?;
            test.rule = Rule::Threshold(moved);
        }
        let branches = divide(&test, &ids, &values);
        let mut taken = (0..branches.len()).filter(|&branch| !branches[branch].is_empty());
        match (taken.next(), taken.next()) {
            (Some(branch), None) if was_dividing && !is_kept[index] => {
                one_sided.push((index, branch));
                pending.push((node.children().start + branch, ids));
            }
            _ => pending.extend(node.children().zip(branches)),
        }
    }
    // Children go first, because each takes its parent's place.
    for (index, branch) in one_sided.into_iter().rev() {
        builder.replace_by_child(index, branch)?;
    }
    builder.build()
}

/// [`Leeway::small_moves`] and [`Leeway::dividing`].
fn ranges_around(threshold: f64, values: &[f64]) -> (Range<f64>, Range<f64>) {
    // Values are written to both ends, so that no branch depends on them. NaN stays at neither.
    let mut sides = vec![0.0; values.len() + 1];
    let (mut n_left, mut right_start) = (0, sides.len());
    let (mut least, mut greatest) = (f64::INFINITY, f64::NEG_INFINITY);
    for &value in values {
        (sides[n_left], sides[right_start - 1]) = (value, value);
        n_left += usize::from(value <= threshold);
        right_start -= usize::from(value > threshold);
        (least, greatest) = (least.min(value), greatest.max(value));
    }
    let (left, right) = sides.split_at_mut(right_start);
    let left = &mut left[..n_left];
    if left.is_empty() || right.is_empty() {
        return (threshold..threshold, least..greatest);
    }
    let smaller_side = left.len().min(right.len());
    let movable = (values.len() / ROWS_PER_MOVED).min(smaller_side / SMALLER_SIDE_PER_MOVED);
    let low = *left.select_nth_unstable_by(n_left - 1 - movable, f64::total_cmp).1;
    let high = *right.select_nth_unstable_by(movable, f64::total_cmp).1;
    (low..high, least..greatest)
}

/// Each branch's rows. A blended row is in none.
fn divide(test: &Test<&[u32]>, ids: &[u32], values: &[f64]) -> Vec<Vec<u32>> {
    let mut branches = vec![Vec::new(); test.branches()];
    for (&id, &value) in ids.iter().zip(values) {
        if let Some(branch) = test.route(value).branch() {
            branches[branch].push(id);
        }
    }
    branches
}
