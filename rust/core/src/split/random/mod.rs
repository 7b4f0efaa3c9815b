//! One random threshold for each numeric feature, as in extra trees (Geurts, Ernst and Wehenkel, 2006).

mod extent;
mod sums;

use fearless_simd::dispatch;
use smallvec::SmallVec;

use super::candidate::{BestSplit, Missing, SampledFeature, SplitCandidate, SplitPosition};
use super::evaluator::{SideScore, SplitEvaluator};
use crate::criterion::{Criterion, MAX_NARROW_WIDTH, Side};
use crate::kernel::{LANES, Mask, with_zeros};
use crate::math::rng::feature_rng;
use crate::model::{Rule, Test};
pub use extent::Extent;
use sums::{row_stats_by_channel, sum_masked_sides, sum_tile_sides};

/// One feature in a node.
pub struct FeatureValues<'a> {
    /// The rows that `values` belong to. `None` if they are all the node's rows, in order.
    pub rows: Option<&'a [usize]>,
    pub values: &'a [f64],
    /// The bin stats of any other rows, whose value is zero.
    pub zeros: Option<&'a [f64]>,
}

#[derive(Clone, Copy)]
struct RandomSplit {
    threshold: f64,
    missing: Missing,
}

impl RandomSplit {
    #[inline(always)]
    fn test<L: AsRef<[u32]>>(self, feature: u32) -> Test<L> {
        Test::binary(feature, self.missing == Missing::Left, Rule::Threshold(self.threshold))
    }
}

struct ScoredSides {
    left: SideScore,
    right: SideScore,
    left_rows: u32,
}

/// Tries random splits in one node.
pub struct RandomSplitter<'a, C: Criterion> {
    evaluator: &'a SplitEvaluator<'a, C>,
    samples: &'a [C::Sample],
    /// The result of [`row_stats_by_channel`], once it has been needed.
    row_stats: Vec<f64>,
    /// A histogram of two bins: the left side, then the right.
    side_stats: SmallVec<[f64; 2 * MAX_NARROW_WIDTH]>,
}

impl<'a, C: Criterion> RandomSplitter<'a, C> {
    pub fn new(evaluator: &'a SplitEvaluator<'a, C>, samples: &'a [C::Sample]) -> Self {
        Self { evaluator, samples, row_stats: Vec::new(), side_stats: SmallVec::new() }
    }

    /// Updates `best` with a threshold drawn uniformly from the feature's range in the node.
    #[inline]
    pub fn search(
        &mut self,
        side: &mut C::Side<'_>,
        sampled: SampledFeature,
        column: &FeatureValues,
        best: &mut BestSplit,
    ) {
        let values = column.values.iter().copied().chain(column.zeros.map(|_| 0.0));
        if let Some(split) = self.draw(sampled, Extent::of(values.clone()), values, best) {
            let sides = self.score_column(side, column, self.direction(sampled), &split.test(0));
            self.update_best(sampled, split, sides, best);
        }
    }

    /// [`Self::search`] for the `wanted` ones of a tile's features, all in one pass over the rows. The
    /// criterion must be additive.
    #[inline]
    pub fn search_tile(
        &mut self,
        side: &mut C::Side<'_>,
        features: &[SampledFeature],
        wanted: impl Fn(SampledFeature) -> bool,
        tile: &[[f64; LANES]],
        best: &mut BestSplit,
    ) {
        let evaluator = self.evaluator;
        let level = evaluator.context.runtime.level;
        let extents = dispatch!(level, simd => Extent::by_lane(simd, tile));
        let mut splits = [None; LANES];
        for (lane, &sampled) in (0..LANES).zip(features) {
            if wanted(sampled) {
                let values = tile.iter().map(|row| row[lane]);
                splits[lane] = self.draw(sampled, extents[lane], values, best);
            }
        }
        if splits.iter().all(Option::is_none) {
            return;
        }
        let splits = &splits[..features.len()];
        let width = evaluator.context.criterion.width();
        with_zeros(2 * LANES * width, |stats| {
            dispatch!(level, simd => sum_tile_sides(simd, evaluator, tile, self.samples, splits, stats));
            let by_lane = stats.chunks_exact(2 * width);
            for ((&sampled, &split), side_stats) in features.iter().zip(splits).zip(by_lane) {
                if let Some(split) = split {
                    let sides = self.score_stats(side, side_stats, self.direction(sampled));
                    self.update_best(sampled, split, sides, best);
                }
            }
        });
    }

    /// [`Self::search`] without the values. It takes their finite `extent`, and a way to find the rows
    /// that a test sends left.
    pub fn search_with_router(
        &mut self,
        side: &mut C::Side<'_>,
        sampled: SampledFeature,
        extent: Extent,
        rows_going_left: impl FnOnce(&Test<Vec<u32>>) -> Mask,
        best: &mut BestSplit,
    ) {
        let Some(split) = self.draw(sampled, extent, std::iter::empty(), best) else { return };
        let goes_left = rows_going_left(&split.test(sampled.feature));
        let evaluator = self.evaluator;
        let width = evaluator.context.criterion.width();
        self.clear_side_stats(width);
        if width <= MAX_NARROW_WIDTH {
            dispatch!(evaluator.context.runtime.level, simd => {
                if self.row_stats.is_empty() {
                    self.row_stats = row_stats_by_channel(evaluator, self.samples);
                }
                sum_masked_sides(simd, &self.row_stats, &goes_left, &mut self.side_stats)
            });
        } else {
            let add_row = evaluator.context.criterion.stats_accumulator(&evaluator.node.stats);
            for (row, &sample) in self.samples.iter().enumerate() {
                add_row(&mut self.side_stats, usize::from(!goes_left.get(row)), sample);
            }
        }
        let sides = self.score_stats(side, &self.side_stats, self.direction(sampled));
        self.update_best(sampled, split, sides, best);
    }

    fn direction(&self, sampled: SampledFeature) -> i8 {
        self.evaluator.context.limits.direction(sampled.feature)
    }

    /// `None` if the feature is constant. `values` are only read if the extent is infinite.
    #[inline(always)]
    fn draw(
        &self,
        sampled: SampledFeature,
        extent: Extent,
        values: impl Iterator<Item = f64>,
        best: &mut BestSplit,
    ) -> Option<RandomSplit> {
        let Extent { low, high, any_missing } = extent;
        let mut rng = feature_rng(self.evaluator.seed, sampled.feature);
        let split = if low < high {
            let finite = if extent.is_finite() {
                extent
            } else {
                Extent::of(values.filter(|value| value.is_finite()))
            };
            let fraction = rng.uniform();
            let drawn = finite.low * (1.0 - fraction) + finite.high * fraction;
            let threshold = if (low..high).contains(&drawn) { drawn } else { low };
            let sides = Missing::sides(any_missing);
            // Layouts and processors differ in whether minus zero is less than zero. Adding zero removes it.
            RandomSplit { threshold: threshold + 0.0, missing: sides[rng.below(sides.len())] }
        } else if low == high && any_missing {
            RandomSplit { threshold: f64::INFINITY, missing: Missing::Right }
        } else {
            best.constants.push(sampled.feature);
            return None;
        };
        best.any_feature_varies = true;
        Some(split)
    }

    #[inline(always)]
    fn update_best(
        &self,
        sampled: SampledFeature,
        split: RandomSplit,
        sides: ScoredSides,
        best: &mut BestSplit,
    ) {
        let ScoredSides { left, right, left_rows } = sides;
        let gain = self.evaluator.gain(left, right, left_rows, self.direction(sampled));
        if gain > best.gain_floor() {
            let position = SplitPosition::Known(Rule::Threshold(split.threshold));
            best.update(SplitCandidate {
                gain,
                sampled,
                missing: split.missing,
                left_rows,
                position,
            });
        }
    }

    #[inline(always)]
    fn clear_side_stats(&mut self, width: usize) {
        if !self.side_stats.is_empty() {
            self.side_stats.fill(0.0);
        } else if width <= MAX_NARROW_WIDTH {
            self.side_stats = SmallVec::from_buf_and_len([0.0; _], 2 * width);
        } else {
            self.side_stats.resize(2 * width, 0.0);
        }
    }

    /// Scores a split from a histogram of two bins: the left side, then the right.
    #[inline(always)]
    fn score_stats(
        &self,
        side: &mut C::Side<'_>,
        side_stats: &[f64],
        direction: i8,
    ) -> ScoredSides {
        let (left, right) = side_stats.split_at(side_stats.len() / 2);
        ScoredSides {
            left: SideScore::of_stats(side, left, direction),
            right: SideScore::of_stats(side, right, direction),
            left_rows: self.evaluator.context.criterion.rows_in(left) as u32,
        }
    }

    /// Scores a split by sending each of a column's rows through `test`.
    #[inline(always)]
    fn score_column(
        &mut self,
        side: &mut C::Side<'_>,
        column: &FeatureValues,
        direction: i8,
        test: &Test<[u32; 0]>,
    ) -> ScoredSides {
        let Self { evaluator, samples, .. } = *self;
        let criterion = &evaluator.context.criterion;
        let row_at = |index: usize| column.rows.map_or(index, |rows| rows[index]);
        let values = column.values.iter().enumerate();
        let routed = values.map(|(index, &value)| (row_at(index), test.goes_left(value)));
        if !C::ADDITIVE {
            let [left, right] = [true, false].map(|is_left_side| {
                side.clear();
                for (row, goes_left) in routed.clone() {
                    if goes_left == is_left_side {
                        side.add(row, samples[row]);
                    }
                }
                SideScore::of(side, direction)
            });
            let left_rows = routed.filter(|&(_, goes_left)| goes_left).count() as u32;
            return ScoredSides { left, right, left_rows };
        }
        let width = criterion.width();
        self.clear_side_stats(width);
        let side_stats = &mut self.side_stats[..];
        if let Some(zeros) = column.zeros {
            side_stats[usize::from(!test.goes_left(0.0)) * width..][..width].copy_from_slice(zeros);
        }
        let add_row = criterion.stats_accumulator(&evaluator.node.stats);
        for (row, goes_left) in routed {
            add_row(side_stats, usize::from(!goes_left), samples[row]);
        }
        self.score_stats(side, &self.side_stats, direction)
    }
}
