//! One tree's part in a model that is a sum.

use std::ops::Range;
use std::sync::OnceLock;

use foldhash::{HashMap, HashMapExt};

use crate::model::{Node, Route, Rule, Test, Tree};
use crate::{Error, Result};

/// How a row is shared among a node's children when the tested feature is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cover {
    /// By their training weights.
    Weight,
    /// By their numbers of training rows, for trees whose weights are hessians.
    Rows,
}

/// A tree, times a weight, added to some of the model's scores.
pub struct Term<'a> {
    pub tree: &'a Tree,
    /// Where [`Self::repeats`] is kept.
    pub memo: &'a OnceLock<Option<(Vec<u32>, usize)>>,
    pub weight: f64,
    pub first_score: usize,
    /// Whether a leaf gives one to its likeliest class, in place of its fractions.
    pub votes: bool,
    pub cover: Cover,
}

impl Term<'_> {
    pub fn scores(&self) -> Range<usize> {
        self.first_score..self.first_score + self.tree.value_width()
    }

    /// The part of a node's cover that is a child's.
    #[inline]
    pub fn share(&self, node: &Node, child: &Node) -> f64 {
        let (part, whole) = match self.cover {
            Cover::Weight => (child.weight, node.weight),
            Cover::Rows => (child.rows.into(), node.rows.into()),
        };
        if whole > 0.0 { part / whole } else { 1.0 / node.children().len() as f64 }
    }

    /// Writes a leaf's value, before the tree's weight.
    #[inline(always)]
    pub fn write_leaf(&self, leaf: usize, value: &mut [f64]) {
        if let (Some(values), [single], false) = (self.tree.values.dense(), &mut *value, self.votes)
        {
            *single = values[leaf];
            return;
        }
        value.fill(0.0);
        self.tree.values.write_leaf(leaf, value);
        if self.votes {
            let class =
                self.tree.decision_rule().decide(value).next().expect("a voter has classes");
            value.fill(0.0);
            value[class as usize] = 1.0;
        }
    }

    /// The tree's value when no feature is known, before its weight.
    pub fn mean(&self) -> Vec<f64> {
        let (nodes, width) = (self.tree.nodes(), self.tree.value_width());
        let (mut mean, mut value) = (vec![0.0; width], vec![0.0; width]);
        let mut reach = vec![1.0; nodes.len()];
        for (index, node) in nodes.iter().enumerate() {
            for child in node.children() {
                reach[child] = reach[index] * self.share(node, &nodes[child]);
            }
            if node.test.is_none() {
                self.write_leaf(index, &mut value);
                mean.iter_mut().zip(&value).for_each(|(mean, value)| *mean += reach[index] * value);
            }
        }
        mean
    }

    /// For each inner node, the depth of the nearest node above it that tests the same feature,
    /// plus one, or else zero. Also the greatest number of different features on a path.
    pub fn repeats(&self) -> Result<&(Vec<u32>, usize)> {
        let refusal = || {
            Error::Invalid(
                "SHAP values need a tree that never routes a value which it has blended".into(),
            )
        };
        self.memo.get_or_init(|| self.find_repeats()).as_ref().ok_or_else(refusal)
    }

    fn find_repeats(&self) -> Option<(Vec<u32>, usize)> {
        let nodes = self.tree.nodes();
        let (mut repeats, mut most) = (vec![0; nodes.len()], 0);
        let mut latest = HashMap::with_capacity(self.tree.n_features().min(nodes.len() / 2));
        // The tests above the current node, each with what it replaced in `latest`.
        let mut path: Vec<(Test<u32>, u32)> = Vec::new();
        let mut pending = vec![(0, 0, 0)];
        while let Some((index, depth, distinct)) = pending.pop() {
            let Some(test) = nodes[index].test else { continue };
            latest.extend(path.drain(depth..).rev().map(|(test, before)| (test.feature, before)));
            let before = latest.insert(test.feature, depth as u32 + 1).unwrap_or(0);
            (before == 0 || keeps_blending(&path[before as usize - 1].0, &test)).then_some(())?;
            path.push((test, before));
            let distinct = distinct + usize::from(before == 0);
            (repeats[index], most) = (before, most.max(distinct));
            pending.extend(nodes[index].children().map(|child| (child, depth + 1, distinct)));
        }
        Some((repeats, most))
    }
}

/// Whether the lower test blends every value that the upper one does, as in all fitted trees.
fn keeps_blending(upper: &Test<u32>, lower: &Test<u32>) -> bool {
    !matches!(upper.rule, Rule::Multiway { others: Route::BLEND, .. })
        && (upper.missing != Route::BLEND || lower.missing == Route::BLEND)
}
