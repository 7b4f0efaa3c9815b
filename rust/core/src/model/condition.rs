//! A test spelt out branch by branch, so that whatever shows a tree need not interpret a split.

use super::{Route, Rule, Test};

/// The values, other than missing ones, that take a branch.
#[derive(Clone, Debug, PartialEq)]
pub enum Comparison {
    /// All of them.
    Any,
    /// None of them.
    Nothing,
    /// Those up to and including this.
    AtMost(f64),
    /// Those above this.
    Above(f64),
    /// These levels.
    In(Vec<u32>),
    /// Every level but these.
    NotIn(Vec<u32>),
}

/// Whether a missing value takes a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MissingValues {
    /// It does not.
    Excluded,
    /// It does.
    Included,
    /// It takes every branch, in proportion to their training weights.
    Blended,
}

/// What a row must satisfy to take a branch.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    /// The column that is read.
    pub feature: u32,
    /// The values that pass.
    pub comparison: Comparison,
    /// What becomes of missing values.
    pub missing: MissingValues,
}

/// A split that a node could make on one feature.
#[derive(Clone, Debug, Default)]
pub struct Candidate {
    /// `None` if the learner allows no split of the node on this feature.
    pub test: Option<Test<Vec<u32>>>,
    /// The node's impurity.
    pub impurity: f64,
    /// How much the split lowers it.
    pub gain: f64,
    /// The entropy of the branches' weights, in bits.
    pub split_info: f64,
}

impl<L: AsRef<[u32]>> Test<L> {
    /// The condition of each child.
    pub fn conditions(&self) -> impl Iterator<Item = Condition> {
        (0..self.branches()).map(|branch| self.condition(branch))
    }

    fn condition(&self, branch: usize) -> Condition {
        let this_branch = Route::to(branch);
        let comparison = match (&self.rule, branch) {
            (Rule::Threshold(f64::INFINITY), 0) => Comparison::Any,
            (Rule::Threshold(f64::INFINITY), _) | (Rule::Threshold(_), 2..) => Comparison::Nothing,
            (Rule::Threshold(threshold), 0) => Comparison::AtMost(*threshold),
            (Rule::Threshold(threshold), _) => Comparison::Above(*threshold),
            (Rule::Levels(levels) | Rule::LevelsWithMissing(levels), _) => {
                let is_listed = self.listed_left() == (branch == 0);
                match levels.as_ref() {
                    [] if is_listed => Comparison::Nothing,
                    [] => Comparison::Any,
                    levels if is_listed => Comparison::In(levels.to_vec()),
                    levels => Comparison::NotIn(levels.to_vec()),
                }
            }
            (Rule::Multiway { levels, others, .. }, _) => match levels.as_ref().get(branch) {
                Some(&level) => Comparison::In(vec![level]),
                None if *others == this_branch => Comparison::NotIn(levels.as_ref().to_vec()),
                None => Comparison::Nothing,
            },
        };
        let missing = match self.missing {
            Route::BLEND => MissingValues::Blended,
            route if route == this_branch => MissingValues::Included,
            _ => MissingValues::Excluded,
        };
        Condition { feature: self.feature, comparison, missing }
    }
}
