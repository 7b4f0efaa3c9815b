//! Counting a node's rows by each feature that it searches, and having the counts read.
//!
//! A node that searches every feature leaves its counts to its larger child, less the smaller child's rows.
//! Most splits are lopsided, so that saves most of the counting.

use fearless_simd::{Level, dispatch, prelude::*};

use super::bin::{Block, blocks_per_bin};
use super::counts::{COLUMNS_PER_PASS, CountedRows, Lane, RankCounts};
use super::reader::{LaneReader, Levels};
use super::scorers::{EntropyScorer, PoissonScorer, Scorer, SquaredScorer};
use super::table::RankTable;
use crate::criterion::{ChannelCost, Criterion, RowTarget};
use crate::split::GrowthLimits;
use crate::split::candidate::{Missing, SampledFeature, SplitCandidate, SplitPosition};

/// What a scan needs to know of a node.
pub struct ScannedNode<'a> {
    pub rows: CountedRows<'a>,
    /// Whether its counts are those that [`Scan::keep`] made. If so, its rows' targets are not read.
    pub is_counted: bool,
    pub weight: f64,
    pub cost: f64,
    pub tolerance: f64,
    pub limits: &'a GrowthLimits,
}

/// The best split of the numeric features.
#[derive(Clone, Copy)]
pub struct Threshold {
    pub gain: f64,
    pub sampled: SampledFeature,
    pub missing: Missing,
    pub left_rows: u32,
    /// The left side's weight, and its sum if there is one channel. Only counts' are the same on any processor.
    pub left_sums: RowTarget,
    pub last_left_rank: u16,
    pub first_right_rank: u16,
}

impl From<Threshold> for SplitCandidate {
    #[inline(always)]
    fn from(found: Threshold) -> Self {
        let Threshold { gain, sampled, missing, left_rows, .. } = found;
        Self { gain, sampled, missing, left_rows, position: SplitPosition::BetweenRanks }
    }
}

/// The buffers of a scan, and what the last one found beside the best threshold.
pub struct Scan {
    counts: RankCounts,
    /// The lanes whose counts are kept, and the blocks in their bins.
    kept: Vec<Lane>,
    kept_blocks: usize,
    /// The sums of the rows on the left, or of the pooled levels.
    sums: Vec<Block>,
    /// By block of channels, the node's sums.
    totals: Vec<Block>,
    pub any_numeric_varies: bool,
    pub levels: Levels,
}

impl Scan {
    pub fn new(table: &RankTable) -> Self {
        Self {
            counts: RankCounts::new(table),
            kept: Vec::new(),
            kept_blocks: 0,
            sums: Vec::new(),
            totals: Vec::new(),
            any_numeric_varies: false,
            levels: Levels::default(),
        }
    }

    /// Counts a node's rows, and keeps the counts.
    pub fn keep(&mut self, level: Level, features: &[SampledFeature], rows: CountedRows) {
        self.release();
        let lane_of =
            |sampled: &SampledFeature| self.counts.own_lane(rows.table.column(sampled.feature));
        self.kept.extend(features.iter().map(lane_of));
        self.kept_blocks = blocks_per_bin(rows.channels);
        self.counts.reserve(self.kept_blocks, true);
        self.add_to_kept(level, rows, 1.0);
        for &lane in &self.kept {
            self.counts.note_filled(lane, self.kept_blocks, rows.table, rows.rows);
        }
    }

    /// Takes some rows off the kept counts.
    pub fn subtract(&mut self, level: Level, rows: CountedRows) {
        self.add_to_kept(level, rows, -1.0);
    }

    #[inline(never)]
    fn add_to_kept(&mut self, level: Level, rows: CountedRows, sign: f64) {
        let Self { counts, kept, .. } = self;
        if rows.channels.totals().len() == 1 {
            dispatch!(level, simd => counts.add_rows::<_, true>(simd, kept, rows, sign));
        } else {
            dispatch!(level, simd => counts.add_rows::<_, false>(simd, kept, rows, sign));
        }
    }

    /// Empties the kept counts.
    #[inline(always)]
    fn release(&mut self) {
        for lane in self.kept.drain(..) {
            self.counts.visit(lane, self.kept_blocks, false, |_, _| {});
        }
    }

    /// Scans `features`, which come in the order that settles ties. It stops early at a perfect split.
    /// Those that have one value are added to `constants`.
    #[inline(always)]
    pub fn run<C: Criterion>(
        &mut self,
        level: Level,
        node: &ScannedNode,
        features: &[SampledFeature],
        constants: &mut Vec<u32>,
    ) -> Option<Threshold> {
        let run = match (C::CHANNEL_COST, node.rows.channels.totals().len()) {
            (Some(ChannelCost::Poisson), _) => Self::run_at_level::<PoissonScorer, true>,
            (Some(ChannelCost::Entropy), 1) => Self::run_at_level::<EntropyScorer, true>,
            (Some(ChannelCost::Entropy), _) => Self::run_at_level::<EntropyScorer, false>,
            (_, 1) => Self::run_at_level::<SquaredScorer, true>,
            _ => Self::run_at_level::<SquaredScorer, false>,
        };
        run(self, level, node, features, constants)
    }

    #[inline(never)]
    fn run_at_level<G: Scorer, const ONE_CHANNEL: bool>(
        &mut self,
        level: Level,
        node: &ScannedNode,
        features: &[SampledFeature],
        constants: &mut Vec<u32>,
    ) -> Option<Threshold> {
        self.any_numeric_varies = false;
        self.levels.clear();
        dispatch!(level, simd => self.run_with::<_, G, ONE_CHANNEL>(simd, node, features, constants))
    }

    #[inline(always)]
    fn run_with<S: Simd, G: Scorer, const ONE_CHANNEL: bool>(
        &mut self,
        simd: S,
        node: &ScannedNode,
        features: &[SampledFeature],
        constants: &mut Vec<u32>,
    ) -> Option<Threshold> {
        let blocks = if ONE_CHANNEL { 1 } else { blocks_per_bin(node.rows.channels) };
        if !node.is_counted {
            self.release();
            self.counts.reserve(blocks, false);
        }
        if !ONE_CHANNEL {
            self.sums.resize(blocks - 1, Block::default());
            self.totals.resize(blocks - 1, Block::default());
            self.totals[blocks - 2] = Block::default();
            let totals: &mut [f64] = bytemuck::cast_slice_mut(&mut self.totals);
            totals[..node.rows.channels.totals().len()]
                .copy_from_slice(node.rows.channels.totals());
        }
        let mut reader =
            LaneReader::<S, G, ONE_CHANNEL>::new(simd, node, &self.totals, &mut self.sums);

        let mut unscanned = features;
        while !unscanned.is_empty() && !reader.has_perfect_split() {
            // Five columns go as three and two.
            let n_lanes =
                if unscanned.len() == 5 { 3 } else { unscanned.len().min(COLUMNS_PER_PASS) };
            let pass;
            (pass, unscanned) = unscanned.split_at(n_lanes);
            let mut lanes = [Lane::default(); COLUMNS_PER_PASS];
            for (index, (lane, sampled)) in lanes.iter_mut().zip(pass).enumerate() {
                let column = node.rows.table.column(sampled.feature);
                *lane = if node.is_counted {
                    self.counts.own_lane(column)
                } else {
                    self.counts.shared_lane(index, column)
                };
            }
            if !node.is_counted {
                let lanes = &lanes[..n_lanes];
                self.counts.count::<S, ONE_CHANNEL>(simd, lanes, node.rows);
            }

            for (&sampled, &lane) in pass.iter().zip(&lanes) {
                if self.counts.is_constant(lane) {
                    self.counts.visit(lane, blocks, false, |_, _| {});
                    constants.push(sampled.feature);
                    self.kept.retain(|kept| *kept != lane);
                } else if node.rows.table.column(sampled.feature).is_categorical() {
                    reader.list_levels(&mut self.counts, lane, sampled, &mut self.levels);
                } else {
                    self.any_numeric_varies = true;
                    reader.try_thresholds(&mut self.counts, lane, sampled);
                }
            }
        }

        let mut best = reader.best?;
        if node.is_counted {
            // Subtraction may have emptied the bins beside the threshold.
            let lane = self.counts.own_lane(node.rows.table.column(best.sampled.feature));
            while !self.counts.has_rows(lane, best.last_left_rank, blocks) {
                best.last_left_rank -= 1;
            }
            while !self.counts.has_rows(lane, best.first_right_rank, blocks) {
                best.first_right_rank += 1;
            }
        }
        Some(best)
    }
}
