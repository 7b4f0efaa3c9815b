//! Carrying out the splits of a ranked subtree.

use std::hint::select_unpredictable;

use super::search::RankedSplit;
use super::table::RankTable;
use crate::binning::Source;
use crate::grow::GrowingTree;
use crate::model::{Test, threshold_between};

/// A threshold that is known only by the ranks on either side.
struct UnsetThreshold {
    slot: u32,
    feature: u32,
    ranks: [u16; 2],
    missing_left: bool,
}

pub struct Divider<'a> {
    table: &'a RankTable,
    unset: Vec<UnsetThreshold>,
    /// By rank, the side of a categorical split.
    goes_left: Vec<bool>,
}

impl<'a> Divider<'a> {
    pub fn new(table: &'a RankTable) -> Self {
        Self { table, unset: Vec::new(), goes_left: Vec::new() }
    }

    /// Writes the left child's rows to `out` and then the right child's, keeping their order, and returns the
    /// number on the left. The node in `slot` gets its test now, or in [`Self::set_thresholds`].
    #[inline(always)]
    pub fn divide(
        &mut self,
        split: RankedSplit,
        rows: &[u32],
        out: &mut [u32],
        growing: &mut GrowingTree,
        slot: usize,
    ) -> u32 {
        match split {
            RankedSplit::Threshold(found) => {
                let (feature, left_rows) = (found.sampled.feature, found.left_rows);
                let column = self.table.column(feature);
                let missing_left = found.missing.goes_left(left_rows, rows.len() as u32);
                // The missing rank is the last, so counting on from it puts it first.
                let first = select_unpredictable(missing_left, column.missing_rank, 0);
                let last_left = found.last_left_rank.wrapping_sub(first);
                let goes_left = move |rank: u16| rank.wrapping_sub(first) <= last_left;
                partition(rows, self.table.ranks(column.index), goes_left, left_rows, out);
                let ranks = [found.last_left_rank, found.first_right_rank];
                self.unset.push(UnsetThreshold { slot: slot as u32, feature, ranks, missing_left });
                left_rows
            }
            RankedSplit::Levels(split) => {
                self.divide_levels(&split.test, split.plan.left_rows, rows, out);
                growing.set_test(slot, split.test, split.chance_share);
                split.plan.left_rows
            }
        }
    }

    #[inline(never)]
    fn divide_levels(
        &mut self,
        test: &Test<Vec<u32>>,
        left_rows: u32,
        rows: &[u32],
        out: &mut [u32],
    ) {
        let column = self.table.column(test.feature);
        let ranks = self.table.ranks(column.index);
        let rank_goes_left = |rank: u16| test.goes_left(self.table.level(column, rank));
        if rows.len() < column.n_ranks.into() {
            return partition(rows, ranks, rank_goes_left, left_rows, out);
        }
        self.goes_left.clear();
        self.goes_left.extend((0..column.n_ranks).map(rank_goes_left));
        let by_rank = &self.goes_left[..];
        partition(rows, ranks, move |rank| by_rank[usize::from(rank)], left_rows, out);
    }

    /// Values are scattered in memory, and are read far faster together than between searches.
    pub fn set_thresholds(self, source: &Source, growing: &mut GrowingTree) {
        let values_of = |unset: &UnsetThreshold| {
            unset.ranks.map(|rank| self.table.number(source, unset.feature, rank))
        };
        let values: Vec<[f64; 2]> = self.unset.iter().map(values_of).collect();
        for (unset, [low, high]) in self.unset.iter().zip(values) {
            let threshold = threshold_between(low, high);
            growing.set_threshold(
                unset.slot as usize,
                unset.feature,
                unset.missing_left,
                threshold,
            );
        }
    }
}

/// Out of line, where the loop has registers enough.
#[inline(never)]
fn partition(
    rows: &[u32],
    ranks: &[u16],
    goes_left: impl Fn(u16) -> bool,
    n_left: u32,
    out: &mut [u32],
) {
    let (mut next_left, mut next_right) = (0, n_left as usize);
    for &row in rows {
        let is_left = goes_left(ranks[row as usize]);
        out[select_unpredictable(is_left, next_left, next_right)] = row;
        next_left += usize::from(is_left);
        next_right += usize::from(!is_left);
    }
    assert!(next_left == n_left as usize, "the search counted the same ranks");
}
