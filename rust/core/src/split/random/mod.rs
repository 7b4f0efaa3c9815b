//! One random cut of a numeric feature.

mod extent;
mod sums;

use fearless_simd::dispatch;
use smallvec::SmallVec;

use super::candidate::{BestSplit, Missing, SampledFeature, SplitCandidate, SplitPosition};
use super::evaluator::{SideScore, SplitEvaluator};
use crate::criterion::{Criterion, MAX_NARROW, Side};
use crate::kernel::{LANES, Mask, with_zeros};
use crate::math::rng::feature_rng;
use crate::model::{Rule, Test};
pub use extent::Extent;
use sums::{channels, sum_sides, tally_lanes};

/// A feature's values, the rows that have them, and the tally of any other rows, which have zero.
pub struct Column<'a> {
    /// `None` if the values are those of all the node's rows, in order.
    pub rows: Option<&'a [usize]>,
    pub values: &'a [f64],
    pub zeros: Option<&'a [f64]>,
}

/// Tries random cuts in one node.
pub struct RandomCuts<'a, C: Criterion> {
    evaluator: &'a SplitEvaluator<'a, C>,
    samples: &'a [C::Sample],
    /// Each row's own tally, a channel at a time; made when first needed.
    terms: Vec<f64>,
    /// The left tally, then the right.
    tallies: SmallVec<[f64; 2 * MAX_NARROW]>,
}

impl<'a, C: Criterion> RandomCuts<'a, C> {
    pub fn new(evaluator: &'a SplitEvaluator<'a, C>, samples: &'a [C::Sample]) -> Self {
        Self { evaluator, samples, terms: Vec::new(), tallies: SmallVec::new() }
    }

    /// Offers `best` a threshold drawn evenly from the feature's range in the node.
    #[inline]
    pub fn search(
        &mut self,
        side: &mut C::Side<'_>,
        sampled: SampledFeature,
        column: &Column,
        best: &mut BestSplit,
    ) {
        let values = column.values.iter().copied().chain(column.zeros.map(|_| 0.0));
        if let Some((threshold, missing)) =
            self.draw(sampled, Extent::of(values.clone()), values, best)
        {
            let test =
                Test::<[u32; 0]>::binary(0, missing == Missing::Left, Rule::Threshold(threshold));
            let measured = self.measure(side, column, self.direction(sampled), &test);
            self.offer(sampled, (threshold, missing), measured, best);
        }
    }

    /// Does the same for the `wanted` ones of a tile's features, all in one pass. Tallies must add up.
    #[inline]
    pub fn search_tile(
        &mut self,
        side: &mut C::Side<'_>,
        (sampled_features, wanted): (&[SampledFeature], impl Fn(SampledFeature) -> bool),
        tile: &[[f64; LANES]],
        best: &mut BestSplit,
    ) {
        let (evaluator, level) = (self.evaluator, self.evaluator.context.runtime.level);
        let ranges = dispatch!(level, simd => Extent::by_lane(simd, tile));
        let mut cuts = [None; LANES];
        for (lane, &sampled) in (0..LANES).zip(sampled_features).filter(|own| wanted(*own.1)) {
            cuts[lane] = self.draw(sampled, ranges[lane], tile.iter().map(|row| row[lane]), best);
        }
        if cuts.iter().all(Option::is_none) {
            return;
        }
        let width = evaluator.context.criterion.width();
        with_zeros(2 * LANES * width, |tallies| {
            dispatch!(level, simd => tally_lanes(simd, evaluator, (tile, self.samples), &cuts[..sampled_features.len()], tallies));
            for ((&sampled, cut), tallies) in
                sampled_features.iter().zip(cuts).zip(tallies.chunks_exact(2 * width))
            {
                cut.inspect(|&cut| {
                    self.offer(
                        sampled,
                        cut,
                        self.sides(side, tallies, self.direction(sampled)),
                        best,
                    )
                });
            }
        });
    }

    /// Does the same, given the feature's finite range and a way to find the rows that a test sends left.
    pub fn search_routed(
        &mut self,
        side: &mut C::Side<'_>,
        (sampled, range): (SampledFeature, Extent),
        route: impl FnOnce(&Test<Vec<u32>>) -> Mask,
        best: &mut BestSplit,
    ) {
        let Some((threshold, missing)) = self.draw(sampled, range, std::iter::empty(), best) else {
            return;
        };
        let left = route(&Test::binary(
            sampled.feature,
            missing == Missing::Left,
            Rule::Threshold(threshold),
        ));
        let (evaluator, width) = (self.evaluator, self.clear_tallies());
        if width <= MAX_NARROW {
            dispatch!(evaluator.context.runtime.level, simd => {
                if self.terms.is_empty() {
                    self.terms = channels(evaluator, self.samples);
                }
                sum_sides(simd, &self.terms, &left, &mut self.tallies)
            });
        } else {
            let tally = evaluator.context.criterion.stats_accumulator(&evaluator.node.stats);
            (0..).zip(self.samples).for_each(|(row, &sample)| {
                tally(&mut self.tallies, usize::from(!left.get(row)), sample)
            });
        }
        self.offer(
            sampled,
            (threshold, missing),
            self.sides(side, &self.tallies, self.direction(sampled)),
            best,
        );
    }

    fn direction(&self, sampled: SampledFeature) -> i8 {
        self.evaluator.context.limits.direction(sampled.feature)
    }

    /// `None` if the feature is constant. `values` are only read if the range is infinite.
    #[inline(always)]
    fn draw(
        &self,
        sampled: SampledFeature,
        range: Extent,
        values: impl Iterator<Item = f64>,
        best: &mut BestSplit,
    ) -> Option<(f64, Missing)> {
        let (Extent { low, high, any_missing }, mut rng) =
            (range, feature_rng(self.evaluator.seed, sampled.feature));
        let cut = if low < high {
            let finite = || Extent::of(values.filter(|value| value.is_finite()));
            let (within, share) = (if range.is_finite() { range } else { finite() }, rng.uniform());
            let drawn = within.low * (1.0 - share) + within.high * share;
            let sides = Missing::sides(any_missing);
            let threshold = if (low..high).contains(&drawn) { drawn } else { low };
            // Layouts and processors differ in which of the two zeros they find least.
            (threshold + 0.0, sides[rng.below(sides.len())])
        } else if low == high && any_missing {
            (f64::INFINITY, Missing::Right)
        } else {
            best.constants.push(sampled.feature);
            return None;
        };
        best.any_feature_varies = true;
        Some(cut)
    }

    #[inline(always)]
    fn offer(
        &self,
        sampled: SampledFeature,
        (threshold, missing): (f64, Missing),
        ([left, right], left_rows): ([SideScore; 2], u32),
        best: &mut BestSplit,
    ) {
        let gain = self.evaluator.gain(left, right, left_rows, self.direction(sampled));
        if gain > best.gain_floor() {
            best.offer(SplitCandidate {
                gain,
                sampled,
                missing,
                left_rows,
                position: SplitPosition::Known(Rule::Threshold(threshold)),
            });
        }
    }

    /// Returns a tally's width.
    #[inline(always)]
    fn clear_tallies(&mut self) -> usize {
        let width = self.evaluator.context.criterion.width();
        match self.tallies.is_empty() {
            true if width <= MAX_NARROW => {
                self.tallies = SmallVec::from_buf_and_len([0.0; _], 2 * width)
            }
            true => self.tallies.resize(2 * width, 0.0),
            false => self.tallies.fill(0.0),
        }
        width
    }

    #[inline(always)]
    fn sides(
        &self,
        side: &mut C::Side<'_>,
        tallies: &[f64],
        direction: i8,
    ) -> ([SideScore; 2], u32) {
        let (left, right) = tallies.split_at(tallies.len() / 2);
        let parts = [
            SideScore::of_stats(side, left, direction),
            SideScore::of_stats(side, right, direction),
        ];
        (parts, self.evaluator.context.criterion.rows_in(left) as u32)
    }

    /// The two sides of a test, and the number of rows on the left.
    #[inline(always)]
    fn measure(
        &mut self,
        side: &mut C::Side<'_>,
        column: &Column,
        direction: i8,
        test: &Test<[u32; 0]>,
    ) -> ([SideScore; 2], u32) {
        let goes_left = |value: f64| test.goes_left(value);
        let (evaluator, samples, values) = (self.evaluator, self.samples, column.values);
        let criterion = &evaluator.context.criterion;
        let row_at = |index: usize| column.rows.map_or(index, |rows| rows[index]);
        let routed =
            values.iter().enumerate().map(|(index, &value)| (row_at(index), goes_left(value)));
        if !C::ADDITIVE {
            let parts = [true, false].map(|wanted| {
                side.clear();
                let rows = routed.clone().filter(|&(_, left)| left == wanted);
                rows.for_each(|(row, _)| side.add(row, samples[row]));
                SideScore::of(side, direction)
            });
            return (parts, routed.filter(|&(_, left)| left).count() as u32);
        }
        let (width, tally) =
            (self.clear_tallies(), criterion.stats_accumulator(&evaluator.node.stats));
        if let Some(zeros) = column.zeros {
            self.tallies[usize::from(!goes_left(0.0)) * width..][..width].copy_from_slice(zeros);
        }
        let tallies = &mut self.tallies[..];
        routed.for_each(|(row, left)| tally(tallies, usize::from(!left), samples[row]));
        self.sides(side, &self.tallies, direction)
    }
}
