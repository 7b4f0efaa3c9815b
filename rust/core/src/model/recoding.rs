//! Which values of a feature a tree tests, and the same tree for a feature that is coded anew.

use std::collections::BTreeMap;

use super::{Route, Rule, Tree};
use crate::Result;
use crate::error::ensure;

/// The values of one feature that some trees test.
#[derive(Debug, Default)]
pub struct TestedValues {
    /// By level code, whether any test lists it. Levels past the end are not listed.
    pub is_listed: Vec<bool>,
    /// Every threshold, with repeats.
    pub thresholds: Vec<f64>,
    /// Whether some test has a branch for each level, and none for any other.
    pub is_exhaustive: bool,
}

/// The numbers that take the place of one feature's in a tree's tests.
#[derive(Debug)]
pub struct Recoding {
    /// The new code of each level.
    pub levels: Vec<u32>,
    /// In increasing order of their old values. Other thresholds stay as they are.
    pub thresholds: Vec<MovedThreshold>,
}

/// A threshold that a recoding changes.
#[derive(Debug)]
pub struct MovedThreshold {
    /// Its value before.
    pub old: f64,
    /// Its value after.
    pub new: f64,
}

impl Recoding {
    fn threshold(&self, old: f64) -> f64 {
        let found = self.thresholds.get(self.thresholds.partition_point(|moved| moved.old < old));
        found.filter(|moved| moved.old == old).map_or(old, |moved| moved.new)
    }

    fn changes(&self, rule: &Rule<&[u32]>) -> bool {
        let moves = |level: &u32| self.levels.get(*level as usize) != Some(level);
        match rule {
            Rule::Threshold(threshold) => self.threshold(*threshold) != *threshold,
            _ => rule.levels().is_some_and(|levels| levels.iter().any(moves)),
        }
    }
}

impl Tree {
    /// Adds the values that this tree tests of some `features`, which are in increasing order.
    pub fn collect_tested(&self, features: &[u32], found: &mut BTreeMap<u32, TestedValues>) {
        let tests = self.nodes.iter().filter_map(|node| self.test(node));
        for test in tests.filter(|test| features.binary_search(&test.feature).is_ok()) {
            let tested = found.entry(test.feature).or_default();
            for &level in test.rule.levels().copied().unwrap_or_default() {
                let level = level as usize;
                if level >= tested.is_listed.len() {
                    tested.is_listed.resize(level + 1, false);
                }
                tested.is_listed[level] = true;
            }
            match test.rule {
                Rule::Threshold(threshold) => tested.thresholds.push(threshold),
                Rule::Multiway { others: Route::BLEND, .. } => tested.is_exhaustive = true,
                _ => {}
            }
        }
    }

    /// A copy whose tests have the new numbers; `None` if it would be the same.
    pub fn recoded(&self, recodings: &BTreeMap<u32, Recoding>) -> Result<Option<Self>> {
        let changes = self.nodes.iter().filter_map(|node| self.test(node)).any(|test| {
            recodings.get(&test.feature).is_some_and(|recoding| recoding.changes(&test.rule))
        });
        if !changes {
            return Ok(None);
        }
        let mut tree = self.clone();
        for test in tree.nodes.iter_mut().filter_map(|node| node.test.as_mut()) {
            let Some(recoding) = recodings.get(&test.feature) else { continue };
            if let Rule::Threshold(threshold) = &mut test.rule {
                *threshold = recoding.threshold(*threshold);
            }
            let Some(&set) = test.rule.levels() else { continue };
            let levels = &mut tree.level_sets[set as usize];
            for level in levels.iter_mut() {
                ensure!((*level as usize) < recoding.levels.len(), "a level has no new code");
                *level = recoding.levels[*level as usize];
            }
            // A multiway test has its children in the order of its levels.
            if !matches!(test.rule, Rule::Multiway { .. }) {
                levels.sort_unstable();
            }
            ensure!(levels.is_sorted_by(|a, b| a < b), "the new codes change a test's meaning");
        }
        Ok(Some(tree))
    }
}
