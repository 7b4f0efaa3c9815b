//! The best split so far, and how ties are settled.

use super::Siblings;
use crate::model::Rule;

/// A feature that a node has sampled for its search.
#[derive(Clone, Copy)]
pub struct SampledFeature {
    pub feature: u32,
    /// Its place among the node's columns.
    pub slot: u32,
    /// Its place in the order of sampling. The earlier feature wins a tie.
    pub order: u32,
}

/// Where a split sends missing values.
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

/// Enough to find a split's rule. Only the winner's is worked out, as that may mean reading the table.
#[derive(Clone)]
pub enum SplitPosition {
    /// Between the values of the rows with these ids.
    BetweenRows(u32, u32),
    /// Between this bin and the next that has rows.
    AfterBin(u8),
    /// Between two ranks, which the search of a ranked node keeps for itself.
    BetweenRanks,
    Known(Rule<Vec<u32>>),
    /// A set of levels, and the share of its gain that chance explains, which the split's gain omits.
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

/// The best of the splits tried so far, which may come in any order.
///
/// Gains within `tolerance` of each other tie. A tie goes to the feature sampled first, then to the split
/// that sends missing values right, then to the lower threshold.
pub struct BestSplit {
    pub candidate: Option<SplitCandidate>,
    /// Whether any feature searched takes more than one value in the node.
    pub any_feature_varies: bool,
    /// The features that were found to have one value in the node.
    pub constants: Vec<u32>,
    tolerance: f64,
}

/// Of two splits that tie, the one with the lesser key wins. Fields compare in order.
#[derive(PartialEq, PartialOrd)]
struct TieKey {
    feature_order: u32,
    missing_left: bool,
    left_rows: u32,
}

impl TieKey {
    #[inline]
    fn new(sampled: SampledFeature, missing: Missing, left_rows: u32) -> Self {
        Self { feature_order: sampled.order, missing_left: missing == Missing::Left, left_rows }
    }
}

impl BestSplit {
    pub fn new(tolerance: f64) -> Self {
        Self { candidate: None, any_feature_varies: false, constants: Vec::new(), tolerance }
    }

    /// A copy for another thread's search, whose findings are to be merged back.
    pub fn fork(&self) -> Self {
        Self { candidate: self.candidate.clone(), constants: Vec::new(), ..*self }
    }

    /// No split that gains less than this can win, even by a tie.
    #[inline]
    pub fn gain_floor(&self) -> f64 {
        self.candidate.as_ref().map_or(f64::NEG_INFINITY, |best| best.gain - self.tolerance)
    }

    /// The gain that a split must exceed if it has at least `left_rows` on its left.
    #[inline]
    pub fn gain_to_beat(&self, sampled: SampledFeature, missing: Missing, left_rows: u32) -> f64 {
        let Some(best) = &self.candidate else { return f64::NEG_INFINITY };
        let best_wins_ties = TieKey::new(best.sampled, best.missing, best.left_rows)
            <= TieKey::new(sampled, missing, left_rows);
        if best_wins_ties { best.gain + self.tolerance } else { best.gain - self.tolerance }
    }

    /// Keeps `split` if it beats the best so far.
    #[inline]
    pub fn update(&mut self, split: SplitCandidate) {
        if split.gain > self.gain_to_beat(split.sampled, split.missing, split.left_rows) {
            self.candidate = Some(split);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.any_feature_varies |= other.any_feature_varies;
        self.constants.extend(other.constants);
        if let Some(split) = other.candidate {
            self.update(split);
        }
    }
}
