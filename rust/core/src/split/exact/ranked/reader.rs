//! Reading one feature's counts: the best of its thresholds, or a bound on what its levels can gain.

use std::ops::Range;

use fearless_simd::Simd;

use super::bin::{Block, ONLY_CHANNEL, ROWS, WEIGHT, empty};
use super::counts::{Lane, RankCounts};
use super::scan::{ScannedNode, Threshold};
use super::scorers::{Group, REFUSED, Scorer};
use crate::criterion::RowTarget;
use crate::split::candidate::{Missing, SampledFeature};

/// The levels of a node's categorical features.
#[derive(Default)]
pub struct Levels {
    /// Those that could be split.
    pub features: Vec<CountedLevels>,
    pub ranks: Vec<u16>,
    /// A bin for each of `ranks`.
    pub bins: Vec<Block>,
}

impl Levels {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.features.clear();
        self.ranks.clear();
        self.bins.clear();
    }
}

/// One categorical feature in a node.
pub struct CountedLevels {
    pub sampled: SampledFeature,
    /// Its part of [`Levels::ranks`].
    pub levels: Range<usize>,
    /// The number of groups that are left when rare levels are pooled.
    pub n_groups: usize,
    /// No subset of the groups gains more. It starts as the gain of keeping them all apart.
    pub max_gain: f64,
}

/// With several channels, their sums over the whole node.
#[derive(Clone, Copy)]
struct Totals<'a, S, const ONE_CHANNEL: bool> {
    simd: S,
    channels: &'a [Block],
}

impl<'a, S: Simd, const ONE_CHANNEL: bool> Totals<'a, S, ONE_CHANNEL> {
    /// A group whose sums are `only_sum` if there is one channel, and else `sums`.
    #[inline(always)]
    fn group(self, weight: f64, only_sum: f64, sums: &'a [Block]) -> Group<'a, S, ONE_CHANNEL> {
        Group { simd: self.simd, weight, only_sum, sums, totals: self.channels }
    }

    #[inline(always)]
    fn add_channels(self, sums: &mut [Block], bin: &[Block]) {
        if !ONE_CHANNEL {
            for (sum, term) in sums.iter_mut().zip(&bin[1..]) {
                sum.add(self.simd, term.load(self.simd));
            }
        }
    }
}

/// Reads the features of one node, in the order that settles ties. Unless the node's counts are kept, it
/// leaves their lanes empty.
pub struct LaneReader<'a, S, G, const ONE_CHANNEL: bool> {
    node: &'a ScannedNode<'a>,
    totals: Totals<'a, S, ONE_CHANNEL>,
    /// With several channels, the sums of the rows on the left, or of the pooled levels.
    sums: &'a mut [Block],
    scorer: G,
    score_to_beat: f64,
    pub best: Option<Threshold>,
}

impl<'a, S: Simd, G: Scorer, const ONE_CHANNEL: bool> LaneReader<'a, S, G, ONE_CHANNEL> {
    /// With several channels, `totals` has the node's sums, and `sums` is as long.
    #[inline(always)]
    pub fn new(simd: S, node: &'a ScannedNode, totals: &'a [Block], sums: &'a mut [Block]) -> Self {
        let totals = Totals { simd, channels: totals };
        Self { node, totals, sums, scorer: G::new(node), score_to_beat: REFUSED, best: None }
    }

    #[inline(always)]
    pub fn has_perfect_split(&self) -> bool {
        self.score_to_beat >= self.node.cost * self.scorer.score_per_gain()
    }

    #[inline(always)]
    fn blocks(&self) -> usize {
        if ONE_CHANNEL { 1 } else { 1 + self.sums.len() }
    }

    /// Missing values are tried on the right and then on the left.
    #[inline(always)]
    pub fn try_thresholds(&mut self, counts: &mut RankCounts, lane: Lane, sampled: SampledFeature) {
        let column = self.node.rows.table.column(sampled.feature);
        if !ONE_CHANNEL {
            empty(self.sums);
        }
        let mut left = Block::default();
        let mut missing = Missing::Unseen;
        if counts.missing_bin(lane, column, self.blocks()).is_some() {
            self.sweep(counts, lane, sampled, Missing::Right, left);
            let bin = counts.missing_bin(lane, column, self.blocks()).expect("it was kept");
            (left, missing) = (bin[0], Missing::Left);
            if !ONE_CHANNEL {
                self.sums.copy_from_slice(&bin[1..]);
            }
        }
        self.sweep(counts, lane, sampled, missing, left);
    }

    /// Tries the threshold before each filled bin. `left` and `self.sums` start with the rows on the left.
    #[inline(always)]
    fn sweep(
        &mut self,
        counts: &mut RankCounts,
        lane: Lane,
        sampled: SampledFeature,
        missing: Missing,
        left: Block,
    ) {
        let blocks = self.blocks();
        let Self { node, totals, scorer, mut score_to_beat, .. } = *self;
        let score_per_gain = scorer.score_per_gain();
        let sums = &mut *self.sums;
        let [mut weight, mut sum, mut rows] = [left.0[WEIGHT], left.0[ONLY_CHANNEL], left.0[ROWS]];
        let min_leaf_rows = f64::from(node.limits.min_leaf_rows);
        // Missing rows are split from all others with the missing on the right.
        let allowed_rows =
            min_leaf_rows.max(rows + 1.0)..=node.rows.rows.len() as f64 - min_leaf_rows;
        let tolerance = node.tolerance * score_per_gain;
        let mut last_left_rank = 0;
        let mut best = None;
        counts.visit(
            lane,
            blocks,
            node.is_counted || missing == Missing::Right,
            #[inline(always)]
            |rank, bin| {
                let (left, is_allowed) =
                    (totals.group(weight, sum, sums), || allowed_rows.contains(&rows));
                if let Some(score) = scorer.score_above(left, score_to_beat, is_allowed) {
                    score_to_beat = score + tolerance;
                    best = Some((rows, RowTarget { weight, target: sum }, last_left_rank, rank));
                }
                last_left_rank = rank;
                weight += bin[0].0[WEIGHT];
                sum += bin[0].0[ONLY_CHANNEL];
                rows += bin[0].0[ROWS];
                totals.add_channels(sums, bin);
            },
        );
        if let Some((left_rows, left_sums, last_left_rank, first_right_rank)) = best {
            let gain = (score_to_beat - tolerance) / score_per_gain;
            let left_rows = left_rows as u32;
            self.score_to_beat = score_to_beat;
            self.best = Some(Threshold {
                gain,
                sampled,
                missing,
                left_rows,
                left_sums,
                last_left_rank,
                first_right_rank,
            });
        }
    }

    /// Copies a categorical feature's bins to `out`, and bounds what they can gain.
    #[inline(always)]
    pub fn list_levels(
        &mut self,
        counts: &mut RankCounts,
        lane: Lane,
        sampled: SampledFeature,
        out: &mut Levels,
    ) {
        let blocks = self.blocks();
        let Self { node, totals, scorer, .. } = *self;
        let pooled_sums = &mut *self.sums;
        let limits = node.limits.levels[sampled.feature as usize];
        let missing_rank = node.rows.table.column(sampled.feature).missing_rank;
        // Where only some rare levels are pooled, the bound keeps them all apart.
        let min_rows = if limits.pool_stride == 1 { f64::from(limits.min_rows) } else { 0.0 };

        let first_level = out.ranks.len();
        let mut pooled = Block::default();
        if !ONE_CHANNEL {
            empty(pooled_sums);
        }
        let (mut n_groups, mut terms) = (0, 0.0);
        counts.visit(
            lane,
            blocks,
            node.is_counted,
            #[inline(always)]
            |rank, bin| {
                let Block(first) = bin[0];
                if first[ROWS] == 0.0 {
                    return;
                }
                out.ranks.push(rank);
                for &block in bin {
                    out.bins.push(block);
                }
                if first[ROWS] < min_rows && rank != missing_rank {
                    pooled.add(totals.simd, bin[0].load(totals.simd));
                    totals.add_channels(pooled_sums, bin);
                } else {
                    n_groups += 1;
                    terms += scorer.multiway_term(totals.group(
                        first[WEIGHT],
                        first[ONLY_CHANNEL],
                        &bin[1..],
                    ));
                }
            },
        );
        let Block(pooled) = pooled;
        if pooled[ROWS] > 0.0 {
            n_groups += 1;
            terms += scorer.multiway_term(totals.group(
                pooled[WEIGHT],
                pooled[ONLY_CHANNEL],
                pooled_sums,
            ));
        }
        if n_groups > 1 {
            let max_gain = scorer.multiway_gain(terms);
            out.features.push(CountedLevels {
                sampled,
                levels: first_level..out.ranks.len(),
                n_groups,
                max_gain,
            });
        }
    }
}
