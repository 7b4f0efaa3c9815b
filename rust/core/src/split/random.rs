//! One random cut of a numeric feature.

use fearless_simd::{dispatch, f64x8, prelude::*};

use super::best::{Best, Cut, Missing, Pick, Spot};
use super::draw::feature_dice;
use super::judge::{Judge, Part};
use crate::criterion::{Criterion, MAX_NARROW, Side};
use crate::model::{Rule, Test};

/// Sums run in this many lanes on every processor, so that they round alike.
const LANES: usize = 8;
const MIN_VECTOR_ROWS: usize = 16;

/// A feature's values, the rows that have them, and the tally of any other rows, which have zero.
pub struct Column<'a> {
    /// `None` if the values are those of all the node's rows, in order.
    pub rows: Option<&'a [usize]>,
    pub values: &'a [f64],
    pub zeros: Option<&'a [f64]>,
}

/// Tries random cuts in one node.
pub struct RandomCuts<'a, C: Criterion> {
    judge: &'a Judge<'a, C>,
    samples: &'a [C::Sample],
    /// Each row's own tally, a channel at a time; made when first needed.
    terms: Vec<f64>,
    /// The left tally, then the right.
    tallies: Vec<f64>,
}

impl<'a, C: Criterion> RandomCuts<'a, C> {
    pub fn new(judge: &'a Judge<'a, C>, samples: &'a [C::Sample]) -> Self {
        Self { judge, samples, terms: Vec::new(), tallies: Vec::new() }
    }

    /// Offers `best` a threshold drawn evenly from the feature's range in the node.
    pub fn search(&mut self, side: &mut C::Side<'_>, pick: Pick, column: &Column, best: &mut Best) {
        let judge = self.judge;
        let mut range = match column.values.len() {
            ..MIN_VECTOR_ROWS => Extent::of_few(column.values.iter().copied()),
            _ => dispatch!(judge.context.runtime.level, _ => Extent::of_many(column.values)),
        };
        column.zeros.inspect(|_| range.widen(0.0));
        let Extent { low, high, any_missing } = range;
        let mut dice = feature_dice(judge.seed, pick.feature);
        let (threshold, missing) = if low < high {
            if low.is_infinite() || high.is_infinite() {
                let values = column.values.iter().copied().chain(column.zeros.map(|_| 0.0));
                range = Extent::of_few(values.filter(|value| value.is_finite()));
            }
            let share = dice.share();
            let drawn = range.low * (1.0 - share) + range.high * share;
            let sides = Missing::sides(any_missing);
            (if (low..high).contains(&drawn) { drawn } else { low }, sides[dice.below(sides.len())])
        } else if low == high && any_missing {
            (f64::INFINITY, Missing::Right)
        } else {
            return best.constants.push(pick.feature);
        };
        best.varied = true;

        let test = Test::<[u32; 0]>::binary(
            pick.feature,
            missing == Missing::Left,
            Rule::Threshold(threshold),
        );
        let direction = judge.context.rules.direction(pick.feature);
        let ([left, right], left_rows) = self.measure(side, column, direction, &test);
        let gain = judge.gain(left, right, left_rows, direction);
        if gain > best.floor() {
            best.offer(Cut {
                gain,
                pick,
                missing,
                left_rows,
                spot: Spot::Known(Rule::Threshold(threshold)),
            });
        }
    }

    /// The two sides of a test, and the number of rows on the left.
    #[inline(always)]
    fn measure(
        &mut self,
        side: &mut C::Side<'_>,
        column: &Column,
        direction: i8,
        test: &Test<[u32; 0]>,
    ) -> ([Part; 2], u32) {
        let goes_left = |value: f64| test.goes_left(value);
        let (judge, samples, values) = (self.judge, self.samples, column.values);
        let criterion = &judge.context.criterion;
        let row_at = |index: usize| column.rows.map_or(index, |rows| rows[index]);
        let routed =
            values.iter().enumerate().map(|(index, &value)| (row_at(index), goes_left(value)));
        if !C::ADDITIVE {
            let parts = [true, false].map(|wanted| {
                side.clear();
                let rows = routed.clone().filter(|&(_, left)| left == wanted);
                rows.for_each(|(row, _)| side.add(row, samples[row]));
                Part::of(side, direction)
            });
            return (parts, routed.filter(|&(_, left)| left).count() as u32);
        }
        let (width, tally) = (criterion.width(), criterion.tallier(&judge.node.frame));
        self.tallies.clear();
        self.tallies.resize(2 * width, 0.0);
        if let (None, ..=MAX_NARROW, Rule::Threshold(threshold)) = (column.rows, width, test.rule) {
            if self.terms.is_empty() {
                self.terms = dispatch!(judge.context.runtime.level, _ => channels(judge, samples));
            }
            let (left, right) = self.tallies.split_at_mut(width);
            let (terms, cut) = (&self.terms, (threshold, test.missing_left()));
            dispatch!(judge.context.runtime.level, simd => sum_sides(simd, values, terms, cut, left, right));
        } else {
            if let Some(zeros) = column.zeros {
                self.tallies[usize::from(!goes_left(0.0)) * width..][..width]
                    .copy_from_slice(zeros);
            }
            routed
                .for_each(|(row, left)| tally(&mut self.tallies, usize::from(!left), samples[row]));
        }
        let (left, right) = self.tallies.split_at(width);
        let parts = [Part::of_tally(side, left, direction), Part::of_tally(side, right, direction)];
        (parts, criterion.rows_in(left) as u32)
    }
}

/// Each row's own tally, a channel at a time, with each channel padded to whole vectors.
#[inline(always)]
fn channels<C: Criterion>(judge: &Judge<C>, samples: &[C::Sample]) -> Vec<f64> {
    let (criterion, padded) = (&judge.context.criterion, samples.len().next_multiple_of(LANES));
    let mut channels = vec![0.0; padded * criterion.width()];
    for (channel, terms) in channels.chunks_exact_mut(padded).enumerate() {
        for (term, &sample) in terms.iter_mut().zip(samples) {
            *term = criterion.term(&judge.node.frame, sample, channel);
        }
    }
    channels
}

#[inline(always)]
fn sum_sides<S: Simd>(
    simd: S,
    values: &[f64],
    terms: &[f64],
    (threshold, missing_left): (f64, bool),
    left: &mut [f64],
    right: &mut [f64],
) {
    let (blocks, tail) = values.as_chunks::<LANES>();
    let mut last = [0.0; LANES];
    last.iter_mut().zip(tail).for_each(|(lane, value)| *lane = *value);
    let zero = f64x8::splat(simd, 0.0);
    let channels = terms.chunks_exact(values.len().next_multiple_of(LANES));
    for ((left, right), terms) in left.iter_mut().zip(right).zip(channels) {
        let (mut lefts, mut rights) = (zero, zero);
        for (index, terms) in terms.as_chunks::<LANES>().0.iter().enumerate() {
            let values = f64x8::from_slice(simd, blocks.get(index).unwrap_or(&last));
            let goes_left =
                if missing_left { !values.simd_gt(threshold) } else { values.simd_le(threshold) };
            let terms = f64x8::from_slice(simd, terms);
            lefts += goes_left.select(terms, zero);
            rights += goes_left.select(zero, terms);
        }
        let total =
            |[a, b, c, d, e, f, g, h]: [f64; LANES]| ((a + e) + (c + g)) + ((b + f) + (d + h));
        (*left, *right) = (total(lefts.to_array()), total(rights.to_array()));
    }
}

/// The least and the greatest value other than NaN, and whether there is NaN.
#[derive(Clone, Copy)]
struct Extent {
    low: f64,
    high: f64,
    any_missing: bool,
}

impl Extent {
    #[inline(always)]
    fn widen(&mut self, value: f64) {
        self.low = if value < self.low { value } else { self.low };
        self.high = if value > self.high { value } else { self.high };
        self.any_missing |= value.is_nan();
    }

    #[inline(always)]
    fn of_few(values: impl Iterator<Item = f64>) -> Self {
        let mut extent = Self { low: f64::INFINITY, high: f64::NEG_INFINITY, any_missing: false };
        values.for_each(|value| extent.widen(value));
        extent
    }

    #[inline(always)]
    fn of_many(values: &[f64]) -> Self {
        // Sortable integers, whose extremes vectorise. NaN is made to lose both contests.
        let flip = |bits: i64| bits ^ ((bits >> 63) as u64 >> 1) as i64;
        let (mut low, mut high) =
            (flip(f64::INFINITY.to_bits() as i64), flip(f64::NEG_INFINITY.to_bits() as i64));
        let mut any_missing = false;
        for value in values {
            let key = flip(value.to_bits() as i64);
            low = low.min(if value.is_nan() { i64::MAX } else { key });
            high = high.max(if value.is_nan() { i64::MIN } else { key });
            any_missing |= value.is_nan();
        }
        let value = |key: i64| f64::from_bits(flip(key) as u64);
        Self { low: value(low), high: value(high), any_missing }
    }
}
