//! The groups that a categorical feature's levels form in a node, which bound the gain of any set of them.

use fearless_simd::{f64x8, prelude::*};

use super::{BinStats, EMPTY_BIN, ROWS};
use crate::criterion::{GRADIENT, HESSIAN};
use crate::split::histogram::BOUND_MARGIN;

/// The padding of a level's bin may hold the rows that it needs to stay out of the pool.
pub const MIN_ROWS: usize = 3;

#[derive(Clone, Copy, Default)]
pub struct LevelTally {
    /// The levels that are not pooled, and their leaf gains if each had a leaf and there were no `l2`.
    n_unpooled: f64,
    leaf_gains: f64,
    /// The leaf gains that were ever added or taken off, which gives the scale of their rounding.
    turnover: f64,
    pool: BinStats,
}

impl LevelTally {
    /// A level is pooled if it has fewer rows than `min_rows`, which is at least one, or than its bin says.
    #[inline(always)]
    pub fn of<S: Simd>(simd: S, bins: &[BinStats], min_rows: u32) -> Self {
        let zero = f64x8::splat(simd, 0.0);
        let [mut n_unpooled, mut leaf_gains] = [zero; 2];
        let mut pool = [zero; 3];
        let (eights, rest) = bins.as_chunks::<8>();
        let mut padded_rest = [EMPTY_BIN; 8];
        padded_rest[..rest.len()].copy_from_slice(rest);
        for eight in eights.iter().chain([&padded_rest]) {
            let channels = by_channel(simd, eight);
            let is_unpooled = channels[ROWS].simd_ge(channels[MIN_ROWS].max(f64::from(min_rows)));
            let hessians = channels[HESSIAN].max(f64::MIN_POSITIVE);
            let gains = channels[GRADIENT] * channels[GRADIENT] / hessians;
            n_unpooled += is_unpooled.select(zero + 1.0, zero);
            leaf_gains += is_unpooled.select(gains, zero);
            for channel in [ROWS, HESSIAN, GRADIENT] {
                pool[channel] += is_unpooled.select(zero, channels[channel]);
            }
        }
        Self {
            n_unpooled: total(n_unpooled),
            leaf_gains: total(leaf_gains),
            turnover: 0.0,
            pool: [total(pool[0]), total(pool[1]), total(pool[2]), 0.0],
        }
    }

    /// Takes off the levels of one tally, and adds those of another.
    #[inline(always)]
    pub fn replace(&mut self, old: Self, new: Self) {
        self.n_unpooled += new.n_unpooled - old.n_unpooled;
        self.leaf_gains += new.leaf_gains - old.leaf_gains;
        self.turnover += old.leaf_gains + new.leaf_gains;
        for channel in [ROWS, HESSIAN, GRADIENT] {
            self.pool[channel] += new.pool[channel] - old.pool[channel];
        }
    }

    pub fn n_groups(&self) -> usize {
        self.n_unpooled as usize + usize::from(self.pool[ROWS] > 0.0)
    }

    /// No two sets of the groups have greater leaf gains.
    pub fn max_leaf_gains(&self) -> f64 {
        let bound = self.leaf_gains + leaf_gain(&self.pool) + BOUND_MARGIN * self.turnover;
        // A bin whose hessian has cancelled may have had an infinite gain.
        if bound.is_nan() { f64::INFINITY } else { bound }
    }
}

/// A bin's leaf gain without `l2`.
#[inline(always)]
pub fn leaf_gain(bin: &BinStats) -> f64 {
    let gain = bin[GRADIENT] * bin[GRADIENT] / bin[HESSIAN].max(f64::MIN_POSITIVE);
    std::hint::select_unpredictable(bin[ROWS] > 0.0, gain, 0.0)
}

/// Transposes eight bins.
#[inline(always)]
fn by_channel<S: Simd>(simd: S, bins: &[BinStats; 8]) -> [f64x8<S>; 4] {
    let numbers = bins.as_flattened();
    let (first_even, first_odd) = f64x8::from_slice(simd, &numbers[..8])
        .deinterleave(f64x8::from_slice(simd, &numbers[8..16]));
    let (last_even, last_odd) = f64x8::from_slice(simd, &numbers[16..24])
        .deinterleave(f64x8::from_slice(simd, &numbers[24..]));
    let ((a, c), (b, d)) = (first_even.deinterleave(last_even), first_odd.deinterleave(last_odd));
    [a, b, c, d]
}

/// Adds the lanes in the same order on every processor.
#[inline(always)]
fn total<S: Simd>(lanes: f64x8<S>) -> f64 {
    let [a, b, c, d, e, f, g, h] = lanes.to_array();
    ((a + e) + (c + g)) + ((b + f) + (d + h))
}
