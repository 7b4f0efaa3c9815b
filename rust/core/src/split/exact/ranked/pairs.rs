//! The best threshold in a node of a few rows, from comparing every row with every other.
//!
//! Most nodes of a full regression tree are that small, and counting would spend its time entering and
//! leaving loops. Here each lane of a vector is a feature, and each row's rank is tried as the last on the left.

use std::hint::select_unpredictable;

use fearless_simd::{Level, dispatch, f64x4, prelude::*};

use super::scan::{ScannedNode, Threshold};
use crate::split::candidate::{Missing, SampledFeature};

pub const MAX_ROWS: usize = 10;
const NO_SPLIT: f64 = -1.0;

/// By row, a number for each of four features.
type Tile = [[f64; 4]; MAX_ROWS];

/// The buffers of the search.
#[derive(Default)]
pub struct PairSearch {
    /// By four features, the rows' ranks.
    ranks: Vec<Tile>,
    /// Likewise the gains, times the node's weight over the multiplicity.
    gains: Vec<Tile>,
}

impl PairSearch {
    /// `features` must be numeric and have no missing values. The node must have one target channel, and
    /// allow leaves of one row. Returns `None` if all are constant.
    #[inline(never)]
    pub fn run(
        &mut self,
        level: Level,
        node: &ScannedNode,
        features: &[SampledFeature],
    ) -> Option<Threshold> {
        let n_tiles = features.len().div_ceil(4);
        if self.ranks.len() < n_tiles {
            self.ranks.resize(n_tiles, Tile::default());
            self.gains.resize(n_tiles, Tile::default());
        }
        dispatch!(level, simd => self.run_with(simd, node, features))
    }

    #[inline(always)]
    fn run_with<S: Simd>(
        &mut self,
        simd: S,
        node: &ScannedNode,
        features: &[SampledFeature],
    ) -> Option<Threshold> {
        let units_per_gain = node.weight / node.channels.multiplicity;
        let tolerance = node.tolerance * units_per_gain;
        let perfect_gain = node.cost * units_per_gain - tolerance;
        let (mut best_gain, mut gain_to_beat, mut best_index) = (NO_SPLIT, NO_SPLIT, 0);
        let tiles = self.ranks.iter_mut().zip(&mut self.gains);
        for (tile, (four, (ranks, gains))) in features.chunks(4).zip(tiles).enumerate() {
            let greatest = Self::try_all(simd, node, four, ranks, gains);
            for (lane, gain) in greatest.into_iter().enumerate() {
                let wins = gain > gain_to_beat;
                best_index = select_unpredictable(wins, 4 * tile + lane, best_index);
                best_gain = select_unpredictable(wins, gain, best_gain);
                gain_to_beat = select_unpredictable(wins, gain + tolerance, gain_to_beat);
            }
            if best_gain >= perfect_gain {
                break;
            }
        }
        if best_gain == NO_SPLIT {
            return None;
        }

        let (tile, lane) = (best_index / 4, best_index % 4);
        let ranks = self.ranks[tile][..node.rows.len()].iter().map(|ranks| ranks[lane] as i32);
        let mut last_left = i32::MAX;
        for (rank, gains) in ranks.clone().zip(&self.gains[tile]) {
            last_left = last_left.min(select_unpredictable(
                gains[lane] >= best_gain - tolerance,
                rank,
                i32::MAX,
            ));
        }
        let (mut left_rows, mut first_right) = (0, i32::MAX);
        for rank in ranks {
            left_rows += u32::from(rank <= last_left);
            first_right = first_right.min(select_unpredictable(rank > last_left, rank, i32::MAX));
        }
        Some(Threshold {
            gain: best_gain / units_per_gain,
            sampled: features[best_index],
            missing: Missing::Unseen,
            left_rows,
            last_left_rank: last_left as u16,
            first_right_rank: first_right as u16,
        })
    }

    /// Fills the tiles of up to four features, and returns each one's greatest gain. Spare lanes repeat the last.
    #[inline(always)]
    fn try_all<S: Simd>(
        simd: S,
        node: &ScannedNode,
        features: &[SampledFeature],
        ranks: &mut Tile,
        gains: &mut Tile,
    ) -> [f64; 4] {
        let splat = |value: f64| f64x4::splat(simd, value);
        let (table_ranks, row_length) = node.table.ranks();
        let offsets: [usize; 4] = std::array::from_fn(|lane| {
            node.table.column(features[lane.min(features.len() - 1)].feature).offset as usize
        });
        let ranks = &mut ranks[..node.rows.len()];
        let mut highest = splat(0.0);
        for (ranks, &row) in ranks.iter_mut().zip(node.rows) {
            let first_rank = row as usize * row_length;
            let read = |lane: usize| f64::from(table_ranks[first_rank + offsets[lane]]);
            let of_row = f64x4::from_slice(simd, &[read(0), read(1), read(2), read(3)]);
            of_row.store_slice(ranks);
            highest = highest.max(of_row);
        }

        let (node_weight, total) = (node.weight, node.channels.totals[0]);
        let targets = &node.channels.rows[..];
        let mut greatest = splat(NO_SPLIT);
        for (last_left, gains) in ranks.iter().zip(gains) {
            let last_left = f64x4::from_slice(simd, last_left);
            let (mut weight, mut sum) = (splat(0.0), splat(0.0));
            for (rank, target) in ranks.iter().zip(targets) {
                let is_left = f64x4::from_slice(simd, rank).simd_le(last_left);
                weight += is_left.select(splat(target.weight), splat(0.0));
                sum += is_left.select(splat(target.target), splat(0.0));
            }
            let difference = sum * node_weight - weight * total;
            let gain = difference * difference / (weight * (splat(node_weight) - weight));
            let gain = last_left.simd_lt(highest).select(gain, splat(NO_SPLIT));
            gain.store_slice(gains);
            greatest = greatest.max(gain);
        }
        greatest.to_array()
    }
}
