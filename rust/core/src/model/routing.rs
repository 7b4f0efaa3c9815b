//! The one meaning of a split.

use serde::{Deserialize, Serialize};

/// How a feature's value chooses a child. `L` holds or refers to a set of levels.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Rule<L> {
    /// A value goes left if it is at most this.
    Threshold(f64),
    /// These levels, in increasing order, go where missing values do not. Every other level, known
    /// or not, goes with the missing values.
    Levels(L),
}

/// The question that a node asks of a row.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Test<L> {
    /// The column that is read.
    pub feature: u32,
    /// Where NaN goes.
    pub missing_left: bool,
    /// Where other values go.
    pub rule: Rule<L>,
}

impl<L> Test<L> {
    /// The same test with its levels held in another way.
    pub(crate) fn map_levels<M>(self, convert: impl FnOnce(L) -> M) -> Test<M> {
        let rule = match self.rule {
            Rule::Threshold(threshold) => Rule::Threshold(threshold),
            Rule::Levels(levels) => Rule::Levels(convert(levels)),
        };
        Test { feature: self.feature, missing_left: self.missing_left, rule }
    }
}

impl<L: AsRef<[u32]>> Test<L> {
    /// Whether a row with this value goes to the first child.
    #[inline]
    pub fn goes_left(&self, value: f64) -> bool {
        match &self.rule {
            Rule::Threshold(threshold) => {
                (value <= *threshold) | (value.is_nan() & self.missing_left)
            }
            Rule::Levels(levels) => {
                let listed = value >= 0.0 && levels.as_ref().binary_search(&(value as u32)).is_ok();
                listed != self.missing_left
            }
        }
    }
}
