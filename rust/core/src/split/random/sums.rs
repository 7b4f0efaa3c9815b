//! Summing the bin stats of both sides of a split with vector instructions. Sums run in the same lanes on
//! every processor, so that they round alike.

use fearless_simd::{f64x8, mask64x8, prelude::*};

use super::RandomSplit;
use crate::criterion::{Criterion, MAX_NARROW_WIDTH};
use crate::kernel::{LANES, Mask};
use crate::split::candidate::Missing;
use crate::split::evaluator::SplitEvaluator;

/// A split of each of a tile's features, one in each lane.
#[derive(Clone, Copy)]
struct LaneTests<S: Simd> {
    thresholds: f64x8<S>,
    missing_left: mask64x8<S>,
}

impl<S: Simd> LaneTests<S> {
    #[inline(always)]
    fn new(simd: S, splits: &[Option<RandomSplit>]) -> Self {
        let mut thresholds = [0.0; LANES];
        let mut missing_left = 0;
        for (lane, split) in (0..LANES).zip(splits) {
            let split = split.unwrap_or(RandomSplit { threshold: 0.0, missing: Missing::Unseen });
            thresholds[lane] = split.threshold;
            missing_left |= u64::from(split.missing == Missing::Left) << lane;
        }
        Self {
            thresholds: f64x8::from_slice(simd, &thresholds),
            missing_left: mask64x8::from_bitmask(simd, missing_left),
        }
    }

    #[inline(always)]
    fn goes_left(self, values: &[f64; LANES]) -> mask64x8<S> {
        let values = f64x8::from_slice(self.thresholds.simd, values);
        values.simd_le(self.thresholds) | values.is_nan() & self.missing_left
    }
}

/// For the split in each lane of a tile, writes the left and then the right side's bin stats over the zeros
/// in `out`.
#[inline(always)]
pub(super) fn sum_tile_sides<S: Simd, C: Criterion>(
    simd: S,
    evaluator: &SplitEvaluator<C>,
    tile: &[[f64; LANES]],
    samples: &[C::Sample],
    splits: &[Option<RandomSplit>],
    out: &mut [f64],
) {
    let criterion = &evaluator.context.criterion;
    let tests = LaneTests::new(simd, splits);
    let rows = tile.iter().zip(samples);
    match criterion.width() {
        2 => sum_in_registers::<2, _, _>(evaluator, rows, tests, out),
        3 => sum_in_registers::<3, _, _>(evaluator, rows, tests, out),
        MAX_NARROW_WIDTH => sum_in_registers::<MAX_NARROW_WIDTH, _, _>(evaluator, rows, tests, out),
        _ => {
            let add_row = criterion.stats_accumulator(&evaluator.node.stats);
            for (values, &sample) in rows {
                let lanes_going_right = !tests.goes_left(values).to_bitmask() as usize;
                for lane in 0..splits.len() {
                    add_row(out, 2 * lane + (lanes_going_right >> lane & 1), sample);
                }
            }
        }
    }
}

/// [`sum_tile_sides`] for few channels, with a vector for each channel of each side.
#[inline(always)]
fn sum_in_registers<'a, const WIDTH: usize, S: Simd, C: Criterion<Sample: 'a>>(
    evaluator: &SplitEvaluator<C>,
    rows: impl Iterator<Item = (&'a [f64; LANES], &'a C::Sample)>,
    tests: LaneTests<S>,
    out: &mut [f64],
) {
    let zero = f64x8::splat(tests.thresholds.simd, 0.0);
    let mut sums = [[zero; 2]; WIDTH];
    for (values, &sample) in rows {
        let is_left = tests.goes_left(values);
        for (channel, [left, right]) in sums.iter_mut().enumerate() {
            let term = evaluator.context.criterion.row_stat(&evaluator.node.stats, sample, channel);
            *left = is_left.select(*left + term, *left);
            *right = is_left.select(*right, *right + term);
        }
    }
    let (bins, _) = out.as_chunks_mut::<WIDTH>();
    for (bin, bin_stats) in bins[..2 * LANES].iter_mut().enumerate() {
        let lane = bin / 2;
        let side = bin % 2;
        for (stat, by_side) in bin_stats.iter_mut().zip(&sums) {
            *stat = by_side[side].as_array()[lane];
        }
    }
}

/// What each row adds to bin stats: by channel, then by row. Each channel is padded to whole vectors.
#[inline(always)]
pub fn row_stats_by_channel<C: Criterion>(
    evaluator: &SplitEvaluator<C>,
    samples: &[C::Sample],
) -> Vec<f64> {
    let criterion = &evaluator.context.criterion;
    let padded = samples.len().next_multiple_of(LANES);
    let mut channels = vec![0.0; padded * criterion.width()];
    for (channel, terms) in channels.chunks_exact_mut(padded).enumerate() {
        for (term, &sample) in terms.iter_mut().zip(samples) {
            *term = criterion.row_stat(&evaluator.node.stats, sample, channel);
        }
    }
    channels
}

/// Writes the bin stats of the rows that go left and then of the others, from [`row_stats_by_channel`].
#[inline(always)]
pub fn sum_masked_sides<S: Simd>(simd: S, row_stats: &[f64], goes_left: &Mask, out: &mut [f64]) {
    let (left, right) = out.split_at_mut(out.len() / 2);
    let zero = f64x8::splat(simd, 0.0);
    let channels = row_stats.chunks_exact(row_stats.len() / left.len());
    for ((left, right), terms) in left.iter_mut().zip(right).zip(channels) {
        let mut lefts = zero;
        let mut rights = zero;
        let (vectors, _) = terms.as_chunks::<LANES>();
        for (index, terms) in vectors.iter().enumerate() {
            let goes_left = mask64x8::from_bitmask(simd, goes_left.byte(index).into());
            let terms = f64x8::from_slice(simd, terms);
            lefts += goes_left.select(terms, zero);
            rights += goes_left.select(zero, terms);
        }
        let total =
            |[a, b, c, d, e, f, g, h]: [f64; LANES]| ((a + e) + (c + g)) + ((b + f) + (d + h));
        *left = total(lefts.to_array());
        *right = total(rights.to_array());
    }
}
