//! What makes a tree safe to use. The file reader and [`super::TreeBuilder`] both check it.

use super::{Route, Rule, Test, Tree};
use crate::Result;
use crate::error::ensure;

impl<L: AsRef<[u32]>> Test<L> {
    /// Refuses unless the test reads one of `n_features` columns and sends every value to a child.
    pub(super) fn validate(&self, n_features: u32) -> Result<()> {
        let (feature, n_children) = (self.feature, self.branches());
        ensure!(
            feature < n_features,
            "a test reads feature {feature}, but the tree has {n_features} features"
        );
        let levels = self.rule.levels().map_or(&[][..], AsRef::as_ref);
        ensure!(
            levels.is_sorted_by(|a, b| a < b),
            "a test's levels must increase, without repeats"
        );
        let reaches_child = |route: Route| route.branch().is_none_or(|branch| branch < n_children);
        match &self.rule {
            Rule::Threshold(threshold) => {
                ensure!(!threshold.is_nan(), "a threshold cannot be NaN");
            }
            Rule::Levels(_) | Rule::LevelsWithMissing(_) => {
                ensure!(self.is_binary(), "a set of levels must send missing values left or right");
            }
            Rule::Multiway { others, .. } => {
                ensure!(
                    n_children >= levels.len().max(2),
                    "a multiway test needs a child for each level, and at least two"
                );
                ensure!(
                    reaches_child(*others),
                    "a test sends other levels to a child that it lacks"
                );
            }
        }
        ensure!(
            reaches_child(self.missing),
            "a test sends missing values to a child that it lacks"
        );
        Ok(())
    }
}

impl Tree {
    /// Refuses unless the nodes form a tree whose tests are all valid.
    ///
    /// Nodes share no child and no set of levels, so that no work on a tree outgrows its bytes.
    pub(super) fn validate(&self) -> Result<()> {
        ensure!(self.n_features > 0, "a tree needs at least one feature");
        ensure!(!self.nodes.is_empty(), "a tree needs a root");
        let mut has_parent = vec![false; self.nodes.len()];
        let mut set_is_used = vec![false; self.level_sets.len()];
        for (index, node) in self.nodes.iter().enumerate() {
            if let Some(set) = node.level_set() {
                ensure!(
                    claim(&mut set_is_used, set as usize),
                    "node {index} has no levels to itself"
                );
            }
            if let Some(test) = self.test(node) {
                test.validate(self.n_features)?;
            }
            ensure!(
                node.children().all(|child| child > index && claim(&mut has_parent, child)),
                "node {index} has no children to itself"
            );
        }
        ensure!(!has_parent[1..].contains(&false), "a node cannot be reached from the root");
        let is_split = |&index: &u32| self.nodes.get(index as usize).is_some_and(|n| !n.is_leaf());
        ensure!(self.forced.keys().all(is_split), "a node without a split cannot be forced");
        for (&set, share) in &self.chance_shares {
            ensure!(
                set_is_used.get(set as usize) == Some(&true) && (0.0..=1.0).contains(share),
                "a share of chance must belong to a test of levels, and lie between 0 and 1"
            );
        }
        Ok(())
    }

    /// Whether the tree can read a table whose columns have these numbers of levels.
    pub fn reads(&self, n_levels: &[u32]) -> bool {
        let knows_levels = |test: Test<&[u32]>| {
            let highest = test.rule.levels().and_then(|levels| levels.last());
            highest.is_none_or(|&level| level < n_levels[test.feature as usize])
        };
        n_levels.len() == self.n_features()
            && self.nodes.iter().filter_map(|node| self.test(node)).all(knows_levels)
    }
}

/// Marks an item as taken. Returns false if there is no such item, or it was taken before.
fn claim(is_taken: &mut [bool], index: usize) -> bool {
    is_taken.get_mut(index).is_some_and(|is_taken| !std::mem::replace(is_taken, true))
}
