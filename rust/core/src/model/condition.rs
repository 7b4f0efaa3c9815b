//! A test spelt out branch by branch, so that whatever shows a tree need not interpret a split.

use super::{Route, Rule, Test};

/// The values, other than missing ones, that take a branch.
#[derive(Clone, Debug, PartialEq)]
pub enum Admits {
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
pub enum Gaps {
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
    pub admits: Admits,
    /// What becomes of missing values.
    pub gaps: Gaps,
}

/// A split that a feature offers a node.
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
        let here = Route::to(branch);
        let admits = match (&self.rule, branch) {
            (Rule::Threshold(f64::INFINITY), 0) => Admits::Any,
            (Rule::Threshold(f64::INFINITY), _) | (Rule::Threshold(_), 2..) => Admits::Nothing,
            (Rule::Threshold(threshold), 0) => Admits::AtMost(*threshold),
            (Rule::Threshold(threshold), _) => Admits::Above(*threshold),
            (Rule::Levels(levels) | Rule::LevelsWithMissing(levels), _) => {
                let is_listed = self.listed_left() == (branch == 0);
                match levels.as_ref() {
                    [] if is_listed => Admits::Nothing,
                    [] => Admits::Any,
                    levels if is_listed => Admits::In(levels.to_vec()),
                    levels => Admits::NotIn(levels.to_vec()),
                }
            }
            (Rule::Multiway { levels, others, .. }, _) => match levels.as_ref().get(branch) {
                Some(&level) => Admits::In(vec![level]),
                None if *others == here => Admits::NotIn(levels.as_ref().to_vec()),
                None => Admits::Nothing,
            },
        };
        let gaps = match self.missing {
            Route::BLEND => Gaps::Blended,
            route if route == here => Gaps::Included,
            _ => Gaps::Excluded,
        };
        Condition { feature: self.feature, admits, gaps }
    }
}
