//! A node's test, and where it sends each value. Every way of predicting agrees with [`Test::route`].

use serde::{Deserialize, Serialize};

/// Where a row goes from a node: to one child, or to all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Route(u32);

impl Route {
    /// To the first child.
    pub const LEFT: Self = Self(0);
    /// To the second child.
    const RIGHT: Self = Self(1);
    /// To a third child, which a threshold may have for missing values alone.
    const THIRD: Self = Self(2);
    /// To every child, in proportion to its training weight.
    pub const BLEND: Self = Self(u32::MAX);

    /// To the child at this position among the node's children.
    pub fn to(branch: usize) -> Self {
        Self(branch as u32)
    }

    /// The child's position; `None` for a blend.
    #[inline]
    pub fn branch(self) -> Option<usize> {
        (self != Self::BLEND).then_some(self.0 as usize)
    }
}

/// How a feature's value chooses a child. `L` holds or refers to levels in increasing order.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Rule<L> {
    /// A value goes left if it is at most this, and else right. Missing values may have a third
    /// child to themselves.
    Threshold(#[serde(with = "super::packing::reversed")] f64),
    /// These levels go to the one of two children where missing values do not. Every other level,
    /// known or not, goes with the missing values.
    Levels(L),
    /// A child for each level.
    Multiway {
        /// The levels of the first children.
        levels: L,
        /// The number of children. Those beyond the listed levels are for other or missing values.
        branches: u32,
        /// Where other levels go.
        others: Route,
    },
    /// These levels go with the missing values, and every other level to the other child.
    LevelsWithMissing(L),
}

impl<L> Rule<L> {
    /// The levels that the rule lists; `None` for a threshold.
    pub fn levels(&self) -> Option<&L> {
        match self {
            Self::Threshold(_) => None,
            Self::Levels(levels)
            | Self::LevelsWithMissing(levels)
            | Self::Multiway { levels, .. } => Some(levels),
        }
    }
}

/// How a node chooses a row's child.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Test<L> {
    /// The column that is read.
    pub feature: u32,
    /// Where NaN goes.
    pub missing: Route,
    /// Where other values go.
    pub rule: Rule<L>,
}

impl<L> Test<L> {
    /// A test with two children.
    #[inline]
    pub fn binary(feature: u32, missing_left: bool, rule: Rule<L>) -> Self {
        Self { feature, missing: Route(u32::from(!missing_left)), rule }
    }

    /// Whether NaN goes to the first child.
    #[inline]
    pub fn missing_left(&self) -> bool {
        self.missing == Route::LEFT
    }

    /// Whether every row goes either left or right, as in CART.
    pub fn is_binary(&self) -> bool {
        matches!(self.missing, Route::LEFT | Route::RIGHT)
            && !matches!(self.rule, Rule::Multiway { .. })
    }

    /// Whether the levels that a set lists go to the first child.
    #[inline]
    pub fn listed_left(&self) -> bool {
        self.missing_left() == matches!(self.rule, Rule::LevelsWithMissing(_))
    }

    /// The number of children.
    #[inline]
    pub fn branches(&self) -> usize {
        match self.rule {
            Rule::Multiway { branches, .. } => branches as usize,
            _ => 2 + usize::from(self.missing == Route::THIRD),
        }
    }

    /// The same test with its levels held in another way.
    pub(crate) fn map_levels<M>(self, convert: impl FnOnce(L) -> M) -> Test<M> {
        let rule = match self.rule {
            Rule::Threshold(threshold) => Rule::Threshold(threshold),
            Rule::Levels(levels) => Rule::Levels(convert(levels)),
            Rule::LevelsWithMissing(levels) => Rule::LevelsWithMissing(convert(levels)),
            Rule::Multiway { levels, branches, others } => {
                Rule::Multiway { levels: convert(levels), branches, others }
            }
        };
        Test { feature: self.feature, missing: self.missing, rule }
    }
}

impl<L: AsRef<[u32]>> Test<L> {
    /// Where a row with this value goes.
    #[inline]
    pub fn route(&self, value: f64) -> Route {
        if value.is_nan() {
            return self.missing;
        }
        match &self.rule {
            Rule::Multiway { levels, others, .. } => {
                position(levels.as_ref(), value).map_or(*others, Route::to)
            }
            _ => Route(u32::from(!self.goes_left(value))),
        }
    }

    /// Whether a row with this value goes to the first child.
    #[inline(always)]
    pub fn goes_left(&self, value: f64) -> bool {
        match &self.rule {
            Rule::Threshold(threshold) => {
                (value <= *threshold) | (value.is_nan() & self.missing_left())
            }
            Rule::Levels(levels) => {
                position(levels.as_ref(), value).is_some() != self.missing_left()
            }
            Rule::LevelsWithMissing(levels) => {
                let is_listed = position(levels.as_ref(), value).is_some();
                (is_listed || value.is_nan()) == self.missing_left()
            }
            Rule::Multiway { .. } => self.route(value) == Route::LEFT,
        }
    }

    /// Whether a level goes to the first child, where the code `missing` stands for NaN.
    #[inline]
    pub(crate) fn level_goes_left(&self, code: u32, missing: u32) -> bool {
        if code == missing { self.missing_left() } else { self.goes_left(code.into()) }
    }
}

/// Where the level whose code is `value` is in a list.
#[inline]
fn position(levels: &[u32], value: f64) -> Option<usize> {
    let level = (value >= 0.0).then_some(value as u32)?;
    // A list of all of a column's levels has level `i` at index `i`.
    match levels.get(level as usize) {
        Some(&listed) if listed == level => Some(level as usize),
        _ => levels.binary_search(&level).ok(),
    }
}
