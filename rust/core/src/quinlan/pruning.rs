//! C4.5's error-based pruning.
//!
//! A leaf is expected to make as many errors as the upper confidence limit of its training errors.
//! From the leaves up, each node becomes whichever is expected to make fewest: a leaf, its largest
//! branch with all of the node's rows sent down it, or what it is.
//! The second of those is *subtree raising*. A raised branch is pruned again.

use std::ops::Range;
use std::sync::Arc;

use super::cases::FractionalCases;
use super::confidence::ConfidenceLimit;
use super::{BranchCases, CasePartition, Cases, EPSILON, MultiwaySplitter};
use crate::Result;
use crate::criterion::{Criterion, Label, Summary, WeightedLabel};
use crate::model::{Node, Rule, Test, Tree};

/// A subtree must save more training errors than this to be kept at all.
const MIN_SAVING: f64 = 1e-3;
/// The smaller tree is preferred even if it is expected to make this many more errors.
const SMALLER_TREE_MARGIN: f64 = 0.1 + EPSILON;

/// Removes the subtrees that classify their training rows no better than a leaf would.
pub fn collapse(tree: &Tree, row_weight: f64) -> Tree {
    let mut saved = vec![0.0; tree.nodes.len()];
    let mut errors = saved.clone();
    tree.for_each_value(|index, class_shares| {
        let node = &tree.nodes[index];
        let as_leaf = node.weight * (1.0 - class_shares.iter().copied().fold(0.0, f64::max));
        errors[index] = node.test.map_or(as_leaf, |_| errors[node.children()].iter().sum());
        saved[index] = as_leaf - errors[index];
    });
    tree.collapsed(|index| saved[index] <= MIN_SAVING * row_weight)
}

/// An inner node whose children are being pruned.
///
/// Each child hands its rows back when it is done, so a path of any length holds each row once.
struct Visit {
    index: usize,
    feature: u32,
    waiting: std::iter::Zip<Range<usize>, std::vec::IntoIter<BranchCases>>,
    fractional: Option<Arc<FractionalCases>>,
    /// The rows routed to the finished children, and the errors expected of them.
    cases: Cases,
    errors: f64,
    /// Of the finished children, the last of the heaviest.
    largest: Option<Branch>,
}

struct Branch {
    index: usize,
    errors: f64,
    /// Where the rows routed to it are among its parent's `cases`.
    cases: Range<usize>,
}

/// A node whose subtree is pruned.
struct Pruned {
    index: usize,
    expected_errors: f64,
    cases: Cases,
}

/// An inner node's test, extended to the rows that reach it now.
struct Retest {
    test: Test<Vec<u32>>,
    /// By branch, the child. A level that the node has not seen before has none yet.
    children: Vec<Option<usize>>,
    partition: CasePartition,
}

/// What the rows that are sent down a subtree do to the rows that it has.
#[derive(Clone, Copy, PartialEq)]
enum NewCases {
    Replace,
    Join,
}

pub struct Pruner<'a, C> {
    splitter: &'a MultiwaySplitter<'a, C>,
    limit: ConfidenceLimit,
    subtree_raising: bool,
    /// Edited in place, which leaves unreachable nodes behind.
    tree: Tree,
    /// By index, whether any test in the node's subtree meets a missing value, and so makes fractional rows.
    has_fractional: Vec<bool>,
}

impl<'a, C: Criterion<Sample = WeightedLabel>> Pruner<'a, C> {
    pub fn new(
        splitter: &'a MultiwaySplitter<'a, C>,
        tree: Tree,
        confidence: f64,
        subtree_raising: bool,
    ) -> Self {
        Self {
            splitter,
            limit: ConfidenceLimit::new(confidence),
            subtree_raising,
            tree,
            has_fractional: Vec::new(),
        }
    }

    /// Prunes the tree, which was grown on `cases`.
    pub fn prune(mut self, cases: Cases) -> Result<Tree> {
        // A depth-first walk with its own stack, as a tree may be too deep for recursion.
        let mut path: Vec<Visit> = Vec::new();
        let mut next = Some((0, BranchCases::from(cases)));
        loop {
            self.splitter.runtime.check()?;
            let pruned = match next.take() {
                Some((index, branch_cases)) if self.tree.nodes[index].test.is_none() => {
                    let summary = self.update_node(index, &branch_cases);
                    let expected_errors = self.leaf_errors(&summary);
                    Pruned { index, expected_errors, cases: branch_cases.routed }
                }
                Some((index, branch_cases)) => {
                    let mut visit = self.enter(index, branch_cases);
                    next = visit.waiting.next();
                    path.push(visit);
                    continue;
                }
                None => {
                    let mut visit = path.pop().expect("a child has just been finished");
                    if let Some(fractional) = visit.fractional.take() {
                        visit.cases.extend(&fractional.cases);
                    }
                    if self.try_to_simplify(&visit) {
                        // The node is now a leaf or a raised branch, and is visited again as that.
                        next = Some((visit.index, visit.cases.into()));
                        continue;
                    }
                    Pruned { index: visit.index, expected_errors: visit.errors, cases: visit.cases }
                }
            };
            let Some(parent) = path.last_mut() else { return Ok(self.tree.collapsed(|_| false)) };
            self.return_to_parent(parent, &pruned);
            next = parent.waiting.next();
        }
    }

    /// Describes a node by the rows that reach it now.
    fn update_node(&mut self, index: usize, branch_cases: &BranchCases) -> Summary<C::NodeStats> {
        let criterion = &self.splitter.criterion;
        let node = &mut self.tree.nodes[index];
        let summary = branch_cases.summarise(criterion);
        let Summary { rows, weight, cost, .. } = summary;
        *node = Node { rows, weight, impurity: cost / weight, ..*node };
        if self.tree.values.stores(node.test.is_none()) {
            let mut value = Vec::new();
            criterion.value(&summary, &mut value);
            self.tree.values.set(index, &value);
        }
        self.has_fractional.resize(self.tree.nodes.len(), false);
        self.has_fractional[index] = false;
        summary
    }

    fn enter(&mut self, index: usize, mut branch_cases: BranchCases) -> Visit {
        self.update_node(index, &branch_cases);
        let Retest { test, children, partition } = self.retest(index, branch_cases.materialise());
        let feature = test.feature;
        if children.contains(&None) {
            self.tree.rebranch(index, test, &children);
        }
        let CasePartition { branch_cases, fractional, .. } = partition;
        self.has_fractional[index] = fractional.is_some();
        let waiting = self.tree.nodes[index].children().zip(branch_cases);
        Visit {
            index,
            feature,
            waiting,
            fractional,
            cases: Cases::default(),
            errors: 0.0,
            largest: None,
        }
    }

    /// Divides rows at an inner node, to which subtree raising may have brought new levels.
    fn retest(&self, index: usize, cases: &Cases) -> Retest {
        let node = &self.tree.nodes[index];
        let old = self.tree.test(node).expect("the node is no leaf");
        let values = self.splitter.source.gather(old.feature, &cases.ids);
        let mut test = old.map_levels(<[u32]>::to_vec);
        let mut children: Vec<_> = node.children().map(Some).collect();
        if let Rule::Multiway { levels, branches, .. } = &mut test.rule {
            let child = |value| old.route(value).branch().map(|at| node.children().start + at);
            let unseen = values.iter().filter(|&&value| value >= 0.0 && child(value).is_none());
            levels.extend(unseen.map(|&value| value as u32));
            levels.sort_unstable();
            levels.dedup();
            *branches = levels.len() as u32;
            children = levels.iter().map(|&level| child(level.into())).collect();
        }
        let partition = CasePartition::new(cases, &test, &values);
        Retest { test, children, partition }
    }

    fn return_to_parent(&mut self, parent: &mut Visit, child: &Pruned) {
        let &Pruned { index, expected_errors: errors, ref cases } = child;
        let start = parent.cases.len();
        if parent.fractional.is_none() {
            parent.cases.extend(cases);
        } else {
            let values = self.splitter.source.gather(parent.feature, &cases.ids);
            // The parent still has its fractional rows whole, so it takes back only the others.
            for ((id, sample), value) in cases.iter().zip(values) {
                if !value.is_nan() {
                    parent.cases.push(id, sample);
                }
            }
        }
        parent.errors += errors;
        self.has_fractional[parent.index] |= self.has_fractional[index];
        let weight = |index: usize| self.tree.nodes[index].weight / self.splitter.row_weight;
        if parent.largest.as_ref().is_none_or(|old| weight(index) > weight(old.index) - EPSILON) {
            parent.largest = Some(Branch { index, errors, cases: start..parent.cases.len() });
        }
    }

    /// Replaces a node, whose children are pruned, with a leaf or with its largest branch if that is
    /// expected to do about as well. Returns whether it did.
    fn try_to_simplify(&mut self, visit: &Visit) -> bool {
        let as_subtree = visit.errors;
        let as_leaf = self.leaf_errors(&self.splitter.criterion.summarise(&visit.cases.samples));
        let raisable = visit.largest.as_ref().filter(|_| self.subtree_raising);
        let as_branch =
            raisable.map_or(f64::INFINITY, |branch| self.errors_if_raised(visit, branch));

        if as_leaf <= as_subtree.min(as_branch) + SMALLER_TREE_MARGIN {
            self.tree.nodes[visit.index].test = None;
            true
        } else if let Some(branch) = raisable
            && as_branch <= as_subtree + SMALLER_TREE_MARGIN
        {
            self.tree.nodes[visit.index] = self.tree.nodes[branch.index];
            true
        } else {
            false
        }
    }

    /// The errors expected of a branch if all of its parent's rows went down it. NaN after an interruption.
    fn errors_if_raised(&self, parent: &Visit, branch: &Branch) -> f64 {
        // Without fractional rows, whose shares would shift, the branch's rows stay where they are. Then
        // only the other branches' rows need to be sent down.
        if !self.has_fractional[parent.index] {
            let others =
                parent.cases.iter().enumerate().filter(|(row, _)| !branch.cases.contains(row));
            let others = others.map(|(_, case)| case).collect();
            if let Some(increase) = self.errors_of(branch.index, others, NewCases::Join) {
                return branch.errors + increase;
            }
        }
        self.errors_of(branch.index, parent.cases.clone(), NewCases::Replace).unwrap_or(f64::NAN)
    }

    /// The errors expected of a subtree if `cases` replaced its rows. If they join its rows, then the
    /// increase in its errors, or `None` if one of them would become fractional.
    fn errors_of(&self, root: usize, cases: Cases, mode: NewCases) -> Option<f64> {
        let criterion = &self.splitter.criterion;
        let mut errors = 0.0;
        let mut pending = vec![(Some(root), BranchCases::from(cases))];
        while let Some((child, mut branch_cases)) = pending.pop() {
            if self.splitter.runtime.stopped() {
                return None;
            }
            if branch_cases.rows() == 0 {
                continue;
            }
            match child {
                Some(index) if self.tree.nodes[index].test.is_some() => {
                    let Retest { children, partition, .. } =
                        self.retest(index, branch_cases.materialise());
                    if mode == NewCases::Join && partition.fractional.is_some() {
                        return None;
                    }
                    pending.extend(children.into_iter().zip(partition.branch_cases));
                }
                Some(leaf) if mode == NewCases::Join => {
                    let mut samples = self.samples_of(leaf);
                    errors -= self.leaf_errors(&criterion.summarise(&samples));
                    samples.append(&mut branch_cases.routed.samples);
                    errors += self.leaf_errors(&criterion.summarise(&samples));
                }
                _ => errors += self.leaf_errors(&branch_cases.summarise(criterion)),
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
        self.limit
            .expected_errors(self.splitter.errors(node), node.weight / self.splitter.row_weight)
    }
}
