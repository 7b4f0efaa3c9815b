//! Tallying the two sides of cuts by vectors. Sums run in the same lanes on every processor, so that
//! they round alike.

use fearless_simd::{f64x8, mask64x8, prelude::*};

use crate::criterion::{Criterion, MAX_NARROW};
use crate::kernel::{LANES, Mask};
use crate::split::candidate::Missing;
use crate::split::evaluator::SplitEvaluator;

/// Writes over zeros the left and the right tally of a cut in each of a tile's first lanes.
#[inline(always)]
pub fn tally_lanes<S: Simd, C: Criterion>(
    simd: S,
    evaluator: &SplitEvaluator<C>,
    (tile, samples): (&[[f64; LANES]], &[C::Sample]),
    cuts: &[Option<(f64, Missing)>],
    tallies: &mut [f64],
) {
    let (criterion, node_stats) = (&evaluator.context.criterion, &evaluator.node.stats);
    let (mut thresholds, mut missing_left) = ([0.0; LANES], 0);
    for (lane, cut) in (0..LANES).zip(cuts) {
        let (threshold, missing) = cut.unwrap_or((0.0, Missing::Unseen));
        thresholds[lane] = threshold;
        missing_left |= u64::from(missing == Missing::Left) << lane;
    }
    let (thresholds, missing_left) =
        (f64x8::from_slice(simd, &thresholds), mask64x8::from_bitmask(simd, missing_left));
    let (rows, test) = (tile.iter().zip(samples), (thresholds, missing_left));
    match criterion.width() {
        2 => sum_lanes::<2, _, _>(evaluator, rows, test, tallies),
        3 => sum_lanes::<3, _, _>(evaluator, rows, test, tallies),
        MAX_NARROW => sum_lanes::<MAX_NARROW, _, _>(evaluator, rows, test, tallies),
        _ => {
            let tally = criterion.stats_accumulator(node_stats);
            for (values, &sample) in rows {
                let right = !goes_left(values, test).to_bitmask() as usize;
                (0..cuts.len())
                    .for_each(|lane| tally(tallies, 2 * lane + (right >> lane & 1), sample));
            }
        }
    }
}

#[inline(always)]
fn sum_lanes<'a, const WIDTH: usize, S: Simd, C: Criterion<Sample: 'a>>(
    evaluator: &SplitEvaluator<C>,
    rows: impl Iterator<Item = (&'a [f64; LANES], &'a C::Sample)>,
    test: (f64x8<S>, mask64x8<S>),
    tallies: &mut [f64],
) {
    let zero = f64x8::splat(test.0.simd, 0.0);
    let mut sums = [[zero; 2]; WIDTH];
    for (values, &sample) in rows {
        let is_left = goes_left(values, test);
        for (channel, [left, right]) in sums.iter_mut().enumerate() {
            let term = evaluator.context.criterion.term(&evaluator.node.stats, sample, channel);
            (*left, *right) =
                (is_left.select(*left + term, *left), is_left.select(*right, *right + term));
        }
    }
    for (index, tally) in tallies.as_chunks_mut::<WIDTH>().0[..2 * LANES].iter_mut().enumerate() {
        for (sum, sides) in tally.iter_mut().zip(&sums) {
            *sum = sides[index % 2].as_array()[index / 2];
        }
    }
}

#[inline(always)]
fn goes_left<S: Simd>(
    values: &[f64; LANES],
    (thresholds, missing_left): (f64x8<S>, mask64x8<S>),
) -> mask64x8<S> {
    let values = f64x8::from_slice(thresholds.simd, values);
    values.simd_le(thresholds) | values.is_nan() & missing_left
}

/// Each row's own tally, a channel at a time, with each channel padded to whole vectors.
#[inline(always)]
pub fn channels<C: Criterion>(evaluator: &SplitEvaluator<C>, samples: &[C::Sample]) -> Vec<f64> {
    let (criterion, padded) = (&evaluator.context.criterion, samples.len().next_multiple_of(LANES));
    let mut channels = vec![0.0; padded * criterion.width()];
    for (channel, terms) in channels.chunks_exact_mut(padded).enumerate() {
        for (term, &sample) in terms.iter_mut().zip(samples) {
            *term = criterion.term(&evaluator.node.stats, sample, channel);
        }
    }
    channels
}

/// Writes the tally of the rows that go left and that of the others, from their [`channels`].
#[inline(always)]
pub fn sum_sides<S: Simd>(simd: S, terms: &[f64], goes_left: &Mask, tallies: &mut [f64]) {
    let (left, right) = tallies.split_at_mut(tallies.len() / 2);
    let (zero, channels) = (f64x8::splat(simd, 0.0), terms.chunks_exact(terms.len() / left.len()));
    for ((left, right), terms) in left.iter_mut().zip(right).zip(channels) {
        let (mut lefts, mut rights) = (zero, zero);
        for (index, terms) in terms.as_chunks::<LANES>().0.iter().enumerate() {
            let goes_left = mask64x8::from_bitmask(simd, goes_left.byte(index).into());
            let terms = f64x8::from_slice(simd, terms);
            lefts += goes_left.select(terms, zero);
            rights += goes_left.select(zero, terms);
        }
        let total =
            |[a, b, c, d, e, f, g, h]: [f64; LANES]| ((a + e) + (c + g)) + ((b + f) + (d + h));
        (*left, *right) = (total(lefts.to_array()), total(rights.to_array()));
    }
}
