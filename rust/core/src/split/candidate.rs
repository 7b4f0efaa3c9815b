//! The best cut so far, and how ties are settled.

use super::Siblings;
use crate::model::Rule;

/// A feature that a node has drawn.
#[derive(Clone, Copy)]
pub struct SampledFeature {
    pub feature: u32,
    /// Its place among the node's columns.
    pub slot: u32,
    /// Its place in the draw. The earlier feature wins a tie.
    pub order: u32,
}

/// Where a cut sends missing values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    /// The node has none, so they are to follow the larger child.
    Unseen,
    Right,
    Left,
}

impl Missing {
    /// The sides to try, in order of preference.
    pub fn sides(any_missing: bool) -> &'static [Self] {
        if any_missing { &[Self::Right, Self::Left] } else { &[Self::Unseen] }
    }

    pub fn goes_left(self, left_rows: u32, rows: u32) -> bool {
        self == Self::Left || (self == Self::Unseen && left_rows > rows - left_rows)
    }
}

/// Enough to find a cut's rule. Only the winner's is worked out, as that may mean reading the table.
#[derive(Clone)]
pub enum SplitPosition {
    /// Between the values of the rows with these ids.
    BetweenRows(u32, u32),
    /// Between this bin and the next that has rows.
    AfterBin(u8),
    Known(Rule<Vec<u32>>),
    /// A set of levels, and the share of its gain that chance explains, which the cut's gain omits.
    Levels {
        rule: Rule<Vec<u32>>,
        chance_share: f64,
    },
}

#[derive(Clone)]
pub struct SplitCandidate {
    pub gain: f64,
    pub sampled: SampledFeature,
    pub missing: Missing,
    pub left_rows: u32,
    pub position: SplitPosition,
}

impl SplitCandidate {
    /// Whether the left child has at least half of the node's `rows`.
    #[inline]
    pub fn larger_is_left(&self, rows: u32) -> bool {
        self.left_rows >= rows - self.left_rows
    }

    /// How many of the node's `rows` each child gets.
    #[inline]
    pub fn child_rows(&self, rows: u32) -> Siblings<usize> {
        let smaller = self.left_rows.min(rows - self.left_rows) as usize;
        Siblings { larger: rows as usize - smaller, smaller }
    }
}

/// Cuts may be offered in any order. Of those whose gains differ only by rounding, the winner is
/// the first by feature, then by sending missing values right, then by threshold.
pub struct BestSplit {
    pub candidate: Option<SplitCandidate>,
    /// Whether any feature searched takes more than one value in the node.
    pub any_feature_varies: bool,
    /// Features that were read only to find one value.
    pub constants: Vec<u32>,
    tolerance: f64,
}

impl BestSplit {
    pub fn new(tolerance: f64) -> Self {
        Self { candidate: None, any_feature_varies: false, constants: Vec::new(), tolerance }
    }

    /// A copy for a search whose findings are to be merged back.
    pub fn fork(&self) -> Self {
        Self { candidate: self.candidate.clone(), constants: Vec::new(), ..*self }
    }

    /// No cut that gains less than this can win.
    #[inline]
    pub fn gain_floor(&self) -> f64 {
        self.candidate.as_ref().map_or(f64::NEG_INFINITY, |cut| cut.gain - self.tolerance)
    }

    /// The gain that a cut must exceed if it has at least `left_rows` on its left.
    #[inline]
    pub fn gain_to_beat(&self, sampled: SampledFeature, missing: Missing, left_rows: u32) -> f64 {
        let place = |sampled: SampledFeature, missing, rows| {
            (sampled.order, missing == Missing::Left, rows)
        };
        match &self.candidate {
            Some(cut)
                if place(cut.sampled, cut.missing, cut.left_rows)
                    <= place(sampled, missing, left_rows) =>
            {
                cut.gain + self.tolerance
            }
            _ => self.gain_floor(),
        }
    }

    #[inline]
    pub fn offer(&mut self, cut: SplitCandidate) {
        if cut.gain > self.gain_to_beat(cut.sampled, cut.missing, cut.left_rows) {
            self.candidate = Some(cut);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.any_feature_varies |= other.any_feature_varies;
        self.constants.extend(other.constants);
        other.candidate.into_iter().for_each(|cut| self.offer(cut));
    }
}
