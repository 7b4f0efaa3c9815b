//! One random cut of a numeric feature.

use fearless_simd::{dispatch, f64x8, mask64x8, prelude::*};
use smallvec::SmallVec;

use super::best::{Best, Cut, Missing, Pick, Spot};
use super::draw::feature_dice;
use super::judge::{Judge, Part};
use crate::criterion::{Criterion, MAX_NARROW, Side};
use crate::kernel::Mask;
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
    tallies: SmallVec<[f64; 2 * MAX_NARROW]>,
}

impl<'a, C: Criterion> RandomCuts<'a, C> {
    pub fn new(judge: &'a Judge<'a, C>, samples: &'a [C::Sample]) -> Self {
        Self { judge, samples, terms: Vec::new(), tallies: SmallVec::new() }
    }

    /// Offers `best` a threshold drawn evenly from the feature's range in the node.
    #[inline]
    pub fn search(&mut self, side: &mut C::Side<'_>, pick: Pick, column: &Column, best: &mut Best) {
        let mut range = match column.values.len() {
            ..MIN_VECTOR_ROWS => Extent::of_few(column.values.iter().copied()),
            _ => dispatch!(self.judge.context.runtime.level, _ => Extent::of_many(column.values)),
        };
        column.zeros.inspect(|_| range.widen(0.0));
        let values = column.values.iter().copied().chain(column.zeros.map(|_| 0.0));
        let finite = || Extent::of_few(values.filter(|value| value.is_finite()));
        if let Some((threshold, missing)) = self.draw(pick, range, finite, best) {
            let test =
                Test::<[u32; 0]>::binary(0, missing == Missing::Left, Rule::Threshold(threshold));
            let measured = self.measure(side, column, self.direction(pick), &test);
            self.offer(pick, (threshold, missing), measured, best);
        }
    }

    /// Does the same, given the feature's finite range and a way to find the rows that a test sends left.
    pub fn search_routed(
        &mut self,
        side: &mut C::Side<'_>,
        (pick, range): (Pick, Extent),
        route: impl FnOnce(&Test<Vec<u32>>) -> Mask,
        best: &mut Best,
    ) {
        let Some((threshold, missing)) = self.draw(pick, range, || range, best) else { return };
        let left = route(&Test::binary(
            pick.feature,
            missing == Missing::Left,
            Rule::Threshold(threshold),
        ));
        let (judge, width) = (self.judge, self.clear_tallies());
        if width <= MAX_NARROW {
            self.make_terms();
            dispatch!(judge.context.runtime.level, simd => {
                sum_sides(simd, &self.terms, &mut self.tallies, #[inline(always)] |index| {
                    mask64x8::from_bitmask(simd, left.byte(index).into())
                })
            });
        } else {
            let tally = judge.context.criterion.tallier(&judge.node.frame);
            (0..).zip(self.samples).for_each(|(row, &sample)| {
                tally(&mut self.tallies, usize::from(!left.get(row)), sample)
            });
        }
        self.offer(pick, (threshold, missing), self.sides(side, self.direction(pick)), best);
    }

    fn direction(&self, pick: Pick) -> i8 {
        self.judge.context.rules.direction(pick.feature)
    }

    /// `None` if the feature is constant. `finite` gives the range without infinities.
    #[inline(always)]
    fn draw(
        &self,
        pick: Pick,
        range: Extent,
        finite: impl FnOnce() -> Extent,
        best: &mut Best,
    ) -> Option<(f64, Missing)> {
        let (Extent { low, high, any_missing }, mut dice) =
            (range, feature_dice(self.judge.seed, pick.feature));
        let cut = if low < high {
            let (within, share) = (if range.is_finite() { range } else { finite() }, dice.share());
            let drawn = within.low * (1.0 - share) + within.high * share;
            let sides = Missing::sides(any_missing);
            (if (low..high).contains(&drawn) { drawn } else { low }, sides[dice.below(sides.len())])
        } else if low == high && any_missing {
            (f64::INFINITY, Missing::Right)
        } else {
            best.constants.push(pick.feature);
            return None;
        };
        best.varied = true;
        Some(cut)
    }

    #[inline(always)]
    fn offer(
        &self,
        pick: Pick,
        (threshold, missing): (f64, Missing),
        ([left, right], left_rows): ([Part; 2], u32),
        best: &mut Best,
    ) {
        let gain = self.judge.gain(left, right, left_rows, self.direction(pick));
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

    /// Returns a tally's width.
    #[inline(always)]
    fn clear_tallies(&mut self) -> usize {
        let width = self.judge.context.criterion.width();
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
    fn make_terms(&mut self) {
        if self.terms.is_empty() {
            self.terms = dispatch!(self.judge.context.runtime.level, _ => channels(self.judge, self.samples));
        }
    }

    #[inline(always)]
    fn sides(&self, side: &mut C::Side<'_>, direction: i8) -> ([Part; 2], u32) {
        let (left, right) = self.tallies.split_at(self.tallies.len() / 2);
        let parts = [Part::of_tally(side, left, direction), Part::of_tally(side, right, direction)];
        (parts, self.judge.context.criterion.rows_in(left) as u32)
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
        let (width, tally) = (self.clear_tallies(), criterion.tallier(&judge.node.frame));
        if let (None, ..=MAX_NARROW, MIN_VECTOR_ROWS.., Rule::Threshold(threshold)) =
            (column.rows, width, values.len(), test.rule)
        {
            self.make_terms();
            let ((blocks, tail), missing_left) = (values.as_chunks::<LANES>(), test.missing_left());
            let last: [f64; LANES] = std::array::from_fn(|lane| *tail.get(lane).unwrap_or(&0.0));
            dispatch!(judge.context.runtime.level, simd => {
                sum_sides(simd, &self.terms, &mut self.tallies, #[inline(always)] |index| {
                    let values = f64x8::from_slice(simd, blocks.get(index).unwrap_or(&last));
                    if missing_left { !values.simd_gt(threshold) } else { values.simd_le(threshold) }
                })
            });
        } else {
            if let Some(zeros) = column.zeros {
                self.tallies[usize::from(!goes_left(0.0)) * width..][..width]
                    .copy_from_slice(zeros);
            }
            let tallies = &mut self.tallies[..];
            routed.for_each(|(row, left)| tally(tallies, usize::from(!left), samples[row]));
        }
        self.sides(side, direction)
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

/// Writes the left and the right tally. `goes_left` gives the rows that do, by the index of their vector.
#[inline(always)]
fn sum_sides<S: Simd>(
    simd: S,
    terms: &[f64],
    tallies: &mut [f64],
    goes_left: impl Fn(usize) -> mask64x8<S>,
) {
    let (left, right) = tallies.split_at_mut(tallies.len() / 2);
    let (zero, channels) = (f64x8::splat(simd, 0.0), terms.chunks_exact(terms.len() / left.len()));
    for ((left, right), terms) in left.iter_mut().zip(right).zip(channels) {
        let (mut lefts, mut rights) = (zero, zero);
        for (index, terms) in terms.as_chunks::<LANES>().0.iter().enumerate() {
            let goes_left = goes_left(index);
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
pub struct Extent {
    pub low: f64,
    pub high: f64,
    pub any_missing: bool,
}

impl Extent {
    #[inline(always)]
    pub fn is_finite(self) -> bool {
        self.low.is_finite() && self.high.is_finite()
    }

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
