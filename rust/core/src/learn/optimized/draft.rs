//! A tree whose tests read the table's real values, before its nodes have their data.

use super::objective::{Objective, Stats};
use super::subtree::{Branch, Subtree};
use super::table::{CodedFeature, LevelCodes, Table};
use crate::Result;
use crate::data::Features;
use crate::model::{NodeData, Rule, Test, Tree, TreeBuilder};

/// A node that has a test. Its children are next to each other, after it.
#[derive(Clone)]
pub struct Inner {
    pub test: Test<Vec<u32>>,
    pub first_child: usize,
}

/// A binary tree's nodes, of which the leaves are `None`. Some may be out of the root's reach.
#[derive(Clone)]
pub struct Draft {
    pub nodes: Vec<Option<Inner>>,
}

/// A test, and whether its left side is the right side of the split that it was made from.
struct Oriented {
    test: Test<Vec<u32>>,
    is_mirrored: bool,
}

impl Draft {
    pub fn of_tree(tree: &Tree) -> Self {
        let inner = |node| {
            let test = tree.test(node)?.map_levels(<[u32]>::to_vec);
            Some(Inner { test, first_child: node.children().start })
        };
        Self { nodes: tree.nodes().iter().map(inner).collect() }
    }

    /// A tree that sends the table's rows where `tree` does.
    pub fn of_subtree(tree: &Subtree, table: &Table, features: &Features) -> Self {
        let mut nodes = vec![None];
        let mut pending = vec![(0, tree, Vec::from_iter(0..table.n_rows() as u32))];
        while let Some((index, tree, rows)) = pending.pop() {
            let Some(Branch { root, children, .. }) = tree.branch() else { continue };
            let coded = &table.features[root.split.feature];
            let sides = table.partition(&rows, &root.split);
            let values = sides.each_ref().map(|rows| {
                let ids: Vec<u32> = rows.iter().map(|&row| table.ids[row as usize]).collect();
                features.gather(coded.feature, &ids)
            });
            let Oriented { test, is_mirrored } = match &coded.levels {
                Some(levels) => level_test(coded, levels, &values),
                None => threshold_test(coded, &values),
            };
            let first_child = nodes.len();
            nodes[index] = Some(Inner { test, first_child });
            nodes.extend([None, None]);
            for (side, (child, rows)) in children.iter().zip(sides).enumerate() {
                pending.push((first_child + (side ^ usize::from(is_mirrored)), child, rows));
            }
        }
        Self { nodes }
    }

    /// A tree with these tests, and with the features and outputs of `like`. Its nodes are yet to be counted.
    pub fn to_tree(&self, like: &Tree) -> Result<Tree> {
        let uncounted = |weight| NodeData { rows: 0, weight, impurity: 0.0, value: like.value(0) };
        let mut builder = match like.n_classes() {
            [] => TreeBuilder::for_regression(like.n_features, uncounted(1.0)),
            n_classes => TreeBuilder::for_classes(like.n_features, n_classes, uncounted(1.0)),
        }?;
        let mut pending = vec![(0, 0, 1.0)];
        while let Some((index, leaf, weight)) = pending.pop() {
            let Some(Inner { test, first_child }) = &self.nodes[index] else { continue };
            let children =
                builder.split(leaf, test.clone(), &[0, 1].map(|_| uncounted(weight / 2.0)))?;
            pending.extend(
                [1, 0].map(|side| (first_child + side, children.start + side, weight / 2.0)),
            );
        }
        builder.build()
    }

    /// The leaf that a row reaches from a node.
    pub fn leaf_of(&self, mut index: usize, id: u32, features: &Features) -> usize {
        while let Some(Inner { test, first_child }) = &self.nodes[index] {
            let value = features.get(test.feature, id as usize);
            index = first_child + usize::from(!test.goes_left(value));
        }
        index
    }

    /// The nodes that the root reaches, parents first.
    pub fn reached(&self) -> Vec<usize> {
        let (mut reached, mut next) = (vec![0], 0);
        while let Some(&index) = reached.get(next) {
            reached.extend(
                self.nodes[index]
                    .iter()
                    .flat_map(|inner| [0, 1].map(|side| inner.first_child + side)),
            );
            next += 1;
        }
        reached
    }

    /// By node, the stats of a leaf's rows; zeros for the other nodes.
    pub fn leaf_stats(
        &self,
        ids: &[u32],
        features: &Features,
        objective: &Objective,
    ) -> Vec<Stats> {
        let mut stats = vec![objective.zeros(); self.nodes.len()];
        let mut pending = vec![(0, ids.to_vec())];
        while let Some((index, ids)) = pending.pop() {
            match &self.nodes[index] {
                Some(Inner { test, first_child }) => {
                    let values = features.gather(test.feature, &ids);
                    pending.extend((*first_child..).zip(partition(&ids, &values, test)));
                }
                None => stats[index] = objective.stats_of(&ids),
            }
        }
        stats
    }
}

/// The rows that a test sends left and those that it sends right, given their values.
pub fn partition(ids: &[u32], values: &[f64], test: &Test<Vec<u32>>) -> [Vec<u32>; 2] {
    let (mut left, mut right) = (vec![0; ids.len()], vec![0; ids.len()]);
    let mut n_left = 0;
    for (position, (&id, &value)) in ids.iter().zip(values).enumerate() {
        left[n_left] = id;
        right[position - n_left] = id;
        n_left += usize::from(test.goes_left(value));
    }
    left.truncate(n_left);
    right.truncate(ids.len() - n_left);
    [left, right]
}

/// The test that parts two sides' values. Its threshold is the greatest of the low side.
fn threshold_test(coded: &CodedFeature, sides: &[Vec<f64>; 2]) -> Oriented {
    // `max` passes over NaN, so this is NaN only for a side that has no other value.
    let greatest = sides.each_ref().map(|values| values.iter().copied().fold(f64::NAN, f64::max));
    let is_mirrored = greatest[0].is_nan() || greatest[1] < greatest[0];
    let low = usize::from(is_mirrored);
    let threshold = if greatest[1 - low].is_nan() { f64::INFINITY } else { greatest[low] };
    let missing_left = sides[low].iter().any(|value| value.is_nan());
    Oriented {
        test: Test::binary(coded.feature, missing_left, Rule::Threshold(threshold)),
        is_mirrored,
    }
}

/// The test that parts two sides' levels. As in a greedy tree, the lowest level goes left, and levels
/// that the node never saw go with its rare levels, or else with missing values, or else to the larger side.
fn level_test(coded: &CodedFeature, codes: &LevelCodes, sides: &[Vec<f64>; 2]) -> Oriented {
    let mut levels = sides.each_ref().map(|values| {
        let mut has_level = vec![false; codes.by_level.len()];
        values
            .iter()
            .filter(|&&value| value >= 0.0)
            .for_each(|&value| has_level[value as usize] = true);
        Vec::from_iter((0..).zip(has_level).filter_map(|(level, has)| has.then_some(level)))
    });
    let is_pooled = |level: &u32| codes.by_level[*level as usize] == codes.pooled;
    let larger = usize::from(sides[1].len() >= sides[0].len());
    let missing =
        sides.iter().position(|values| values.iter().any(|value| value.is_nan())).unwrap_or(larger);
    let unlisted = levels.iter().position(|levels| levels.iter().any(is_pooled)).unwrap_or(missing);
    let lowest = levels.each_ref().map(|levels| levels.first().copied().unwrap_or(u32::MAX));
    let is_mirrored = lowest[1] < lowest[0];
    let listed = std::mem::take(&mut levels[1 - unlisted]);
    let rule =
        if unlisted == missing { Rule::Levels(listed) } else { Rule::LevelsWithMissing(listed) };
    Oriented {
        test: Test::binary(coded.feature, missing == usize::from(is_mirrored), rule),
        is_mirrored,
    }
}
