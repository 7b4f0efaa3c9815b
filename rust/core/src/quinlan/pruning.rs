//! C4.5's error-based pruning.
//!
//! A leaf is expected to make as many errors as the upper confidence limit of its training errors.
//! From the leaves up, each node becomes whichever is expected to make fewest: a leaf, its largest
//! branch with all of the node's rows sent down it, or what it is. A raised branch is pruned again.

use std::f64::consts::SQRT_2;
use std::ops::Range;
use std::sync::Arc;

use super::cases::Blended;
use super::{BranchCases, CasePartition, Cases, MultiwaySplitter, SLACK};
use crate::Result;
use crate::criterion::{Criterion, Label, Summary, WeightedLabel};
use crate::model::{Node, Rule, Test, Tree};

/// A subtree must save more training errors than this to be kept at all.
const MIN_SAVING: f64 = 1e-3;
/// The smaller tree is preferred even if it is expected to make this many more errors.
const PREFERENCE: f64 = 0.1 + SLACK;

/// Removes the subtrees that classify their training rows no better than a leaf would.
pub fn collapse(tree: &Tree, row_weight: f64) -> Tree {
    let mut saved = vec![0.0; tree.nodes.len()];
    let mut errors = saved.clone();
    tree.for_each_value(|index, fractions| {
        let node = &tree.nodes[index];
        let as_leaf = node.weight * (1.0 - fractions.iter().copied().fold(0.0, f64::max));
        errors[index] = node.test.map_or(as_leaf, |_| errors[node.children()].iter().sum());
        saved[index] = as_leaf - errors[index];
    });
    tree.collapsed(|index| saved[index] <= MIN_SAVING * row_weight)
}

/// The upper confidence limit of a binomial count.
struct Limit {
    confidence: f64,
    /// The normal deviate that is exceeded with that probability.
    deviate: f64,
}

impl Limit {
    fn new(confidence: f64) -> Self {
        let (mut low, mut high) = (0.0f64, 40.0);
        for _ in 0..64 {
            let middle = low.midpoint(high);
            let is_below = libm::erfc(middle / SQRT_2) / 2.0 > confidence;
            (low, high) = if is_below { (middle, high) } else { (low, middle) };
        }
        Self { confidence, deviate: low }
    }

    /// The errors to expect of a leaf that makes `errors` on `rows` training rows.
    fn of(&self, errors: f64, rows: f64) -> f64 {
        if rows < SLACK {
            0.0
        } else if errors < 1.0 {
            // The limit is exact for no errors, and a straight line from there to one.
            let none = -rows * libm::expm1(libm::log(self.confidence) / rows);
            none + errors * (self.of(1.0, rows) - none)
        } else if errors + 0.5 >= rows {
            rows.max(errors)
        } else {
            // Wilson's interval, with a correction for continuity.
            let (errors, square) = (errors + 0.5, self.deviate * self.deviate);
            let spread = self.deviate * (errors * (1.0 - errors / rows) + square / 4.0).sqrt();
            (errors + square / 2.0 + spread) / (1.0 + square / rows)
        }
    }
}

/// An inner node whose children are being pruned.
///
/// Each child hands its rows back when it is done, so a path of any length holds each row once.
struct Visit {
    index: usize,
    feature: u32,
    waiting: std::iter::Zip<Range<usize>, std::vec::IntoIter<BranchCases>>,
    blended: Option<Arc<Blended>>,
    /// The finished children's own rows, and the errors expected of them.
    cases: Cases,
    errors: f64,
    /// Of the finished children, the last of the heaviest.
    largest: Option<Branch>,
}

struct Branch {
    index: usize,
    errors: f64,
    /// Where its own rows are among its parent's.
    cases: Range<usize>,
}

pub struct Pruner<'a, C> {
    splitter: &'a MultiwaySplitter<'a, C>,
    limit: Limit,
    subtree_raising: bool,
    /// Edited in place, which leaves unreachable nodes behind.
    tree: Tree,
    /// By index, whether any row is blended in the node's subtree.
    blends: Vec<bool>,
}

impl<'a, C: Criterion<Sample = WeightedLabel>> Pruner<'a, C> {
    pub fn new(
        splitter: &'a MultiwaySplitter<'a, C>,
        tree: Tree,
        confidence: f64,
        subtree_raising: bool,
    ) -> Self {
        Self { splitter, limit: Limit::new(confidence), subtree_raising, tree, blends: Vec::new() }
    }

    /// Prunes the tree, which was grown on `cases`.
    pub fn prune(mut self, cases: Cases) -> Result<Tree> {
        let mut path: Vec<Visit> = Vec::new();
        let mut next = Some((0, BranchCases::from(cases)));
        loop {
            self.splitter.runtime.check()?;
            let (index, errors, cases) = match next.take() {
                Some((index, portion)) if self.tree.nodes[index].test.is_none() => {
                    let summary = self.record(index, &portion);
                    (index, self.leaf_errors(&summary), portion.own)
                }
                Some((index, portion)) => {
                    let mut visit = self.enter(index, portion);
                    next = visit.waiting.next();
                    path.push(visit);
                    continue;
                }
                None => {
                    let visit = path.pop().expect("a child has just been finished");
                    let index = visit.index;
                    match self.decide(visit) {
                        (Some(errors), cases) => (index, errors, cases),
                        (None, cases) => {
                            next = Some((index, cases.into()));
                            continue;
                        }
                    }
                }
            };
            let Some(parent) = path.last_mut() else { return Ok(self.tree.collapsed(|_| false)) };
            self.hand_back(parent, index, errors, &cases);
            next = parent.waiting.next();
        }
    }

    /// Describes a node by the rows that reach it now.
    fn record(&mut self, index: usize, portion: &BranchCases) -> Summary<C::NodeStats> {
        let (criterion, node) = (&self.splitter.criterion, &mut self.tree.nodes[index]);
        let summary = portion.summarise(criterion);
        let Summary { rows, weight, cost, .. } = summary;
        *node = Node { rows, weight, impurity: cost / weight, ..*node };
        if self.tree.values.stores(node.test.is_none()) {
            let mut value = Vec::new();
            criterion.value(&summary, &mut value);
            self.tree.values.set(index, &value);
        }
        self.blends.resize(self.tree.nodes.len(), false);
        self.blends[index] = false;
        summary
    }

    fn enter(&mut self, index: usize, mut portion: BranchCases) -> Visit {
        self.record(index, &portion);
        let (test, children, division) = self.divide(index, portion.materialise());
        let feature = test.feature;
        if children.contains(&None) {
            self.tree.rebranch(index, test, &children);
        }
        let CasePartition { branch_cases, blended, .. } = division;
        self.blends[index] = blended.is_some();
        let waiting = self.tree.nodes[index].children().zip(branch_cases);
        Visit {
            index,
            feature,
            waiting,
            blended,
            cases: Cases::default(),
            errors: 0.0,
            largest: None,
        }
    }

    /// Divides rows at an inner node. Raising brings it rows of new levels, whose branches have no
    /// child yet.
    fn divide(
        &self,
        index: usize,
        cases: &Cases,
    ) -> (Test<Vec<u32>>, Vec<Option<usize>>, CasePartition) {
        let node = &self.tree.nodes[index];
        let old = self.tree.test(node).expect("the node is no leaf");
        let values = self.splitter.source.gather(old.feature, &cases.ids);
        let mut test = old.map_levels(<[u32]>::to_vec);
        let mut children: Vec<_> = node.children().map(Some).collect();
        if let Rule::Multiway { levels, branches, .. } = &mut test.rule {
            let child = |value| old.route(value).branch().map(|at| node.children().start + at);
            let new = values.iter().filter(|&&value| value >= 0.0 && child(value).is_none());
            levels.extend(new.map(|&value| value as u32));
            levels.sort_unstable();
            levels.dedup();
            *branches = levels.len() as u32;
            children = levels.iter().map(|&level| child(level.into())).collect();
        }
        let division = CasePartition::new(cases, &test, &values);
        (test, children, division)
    }

    fn hand_back(&mut self, parent: &mut Visit, index: usize, errors: f64, cases: &Cases) {
        let start = parent.cases.len();
        if parent.blended.is_none() {
            parent.cases.extend(cases);
        } else {
            let values = self.splitter.source.gather(parent.feature, &cases.ids);
            let own = cases.iter().zip(values).filter(|(_, value)| !value.is_nan());
            own.for_each(|((id, sample), _)| parent.cases.push(id, sample));
        }
        parent.errors += errors;
        self.blends[parent.index] |= self.blends[index];
        let weight = |index: usize| self.tree.nodes[index].weight / self.splitter.row_weight;
        if parent.largest.as_ref().is_none_or(|old| weight(index) > weight(old.index) - SLACK) {
            parent.largest = Some(Branch { index, errors, cases: start..parent.cases.len() });
        }
    }

    /// Settles a node whose children are pruned, and returns its rows. Also returns the errors
    /// expected of it, unless it has to be pruned again.
    fn decide(&mut self, visit: Visit) -> (Option<f64>, Cases) {
        let Visit { index, blended, mut cases, errors: as_tree, largest, .. } = visit;
        blended.inspect(|blended| cases.extend(&blended.cases));
        let as_leaf = self.leaf_errors(&self.splitter.criterion.summarise(&cases.samples));
        let largest = largest.filter(|_| self.subtree_raising);
        let as_branch = largest.as_ref().map_or(f64::INFINITY, |branch| {
            // Unless shares would shift, the branch's own rows stay put and need not be sent down.
            let others = cases.iter().enumerate().filter(|(row, _)| !branch.cases.contains(row));
            let added = (!self.blends[index]).then(|| {
                self.errors_of(branch.index, others.map(|(_, case)| case).collect(), true)
            });
            let errors = added.flatten().map(|added| branch.errors + added);
            errors
                .or_else(|| self.errors_of(branch.index, cases.clone(), false))
                .unwrap_or(f64::NAN)
        });

        if as_leaf <= as_tree.min(as_branch) + PREFERENCE {
            self.tree.nodes[index].test = None;
        } else if let Some(branch) = largest.filter(|_| as_branch <= as_tree + PREFERENCE) {
            self.tree.nodes[index] = self.tree.nodes[branch.index];
        } else {
            return (Some(as_tree), cases);
        }
        (None, cases)
    }

    /// The errors expected of a subtree if `cases` were its rows. If they are `extra` to those it
    /// has, then the increase in its errors, or `None` if one of them would be blended.
    fn errors_of(&self, root: usize, cases: Cases, extra: bool) -> Option<f64> {
        let criterion = &self.splitter.criterion;
        let (mut errors, mut pending) = (0.0, vec![(Some(root), BranchCases::from(cases))]);
        while let Some((child, mut portion)) = pending.pop() {
            match child {
                _ if self.splitter.runtime.stopped() => return None,
                _ if portion.rows() == 0 => {}
                Some(index) if self.tree.nodes[index].test.is_some() => {
                    let (_, children, division) = self.divide(index, portion.materialise());
                    if extra && division.blended.is_some() {
                        return None;
                    }
                    pending.extend(children.into_iter().zip(division.branch_cases));
                }
                Some(leaf) if extra => {
                    let mut samples = self.samples_of(leaf);
                    errors -= self.leaf_errors(&criterion.summarise(&samples));
                    samples.append(&mut portion.own.samples);
                    errors += self.leaf_errors(&criterion.summarise(&samples));
                }
                _ => errors += self.leaf_errors(&portion.summarise(criterion)),
            }
        }
        Some(errors)
    }

    /// A sample for each class, with that class's weight in a leaf.
    fn samples_of(&self, leaf: usize) -> Vec<WeightedLabel> {
        let mut weights = vec![0.0; self.tree.value_width()];
        self.tree.values.add_leaf(leaf, self.tree.nodes[leaf].weight, &mut weights);
        (0..).zip(weights).map(|(class, weight)| WeightedLabel::new(class, weight)).collect()
    }

    fn leaf_errors(&self, node: &Summary<C::NodeStats>) -> f64 {
        self.limit.of(self.splitter.errors(node), node.weight / self.splitter.row_weight)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_are_those_of_the_worked_example_on_votes() {
        let limit = Limit::new(0.25);
        assert!((limit.deviate - 0.674_489_750_196_08).abs() < 1e-12);
        for (rows, rate) in [(6.0, 0.206), (9.0, 0.143), (1.0, 0.750)] {
            assert!((limit.of(0.0, rows) / rows - rate).abs() < 5e-4);
        }
    }
}
