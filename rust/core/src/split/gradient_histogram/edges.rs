//! Upper bounds on the gains at the edges between a feature's bins, four edges at a time.
//!
//! On a small table this scan is most of the work, so it does as little as it can:
//!
//! 1. The bins at either end that a leaf needs are taken off first, so no edge has to check the limits.
//! 2. The gain is symmetric in the two sides, so one half of a vector sums from the left and the other from the
//!    right, until they meet. That needs no prefix sum within a vector.
//! 3. The two leaf gains share one division.

use fearless_simd::{f64x2, f64x4, prelude::*};

use super::{BinStats, EMPTY_BIN};
use crate::criterion::{GRADIENT, GradientSums, HESSIAN, Newton, Summary};
use crate::split::TreeContext;
use crate::split::candidate::Missing;

/// A side that is this close to the least weight counts as having it, whatever the order of summation.
const WEIGHT_SLACK: f64 = 0.999;
/// Rounding may leave the far side of an edge without a hessian. It then gets this share of the node's.
const MIN_HESSIAN_SHARE: f64 = 1e-30;

/// What the scans of one node share.
pub struct EdgeScan {
    /// The least that each stat of a leaf may be.
    min_leaf_stats: BinStats,
    l2: f64,
    gradient: f64,
    /// A lower bound on the hessians of both sides together, each with `l2`.
    hessian_of_sides: f64,
    min_hessian: f64,
    /// What the children's leaf gains must exceed.
    pub node_gain: f64,
}

impl EdgeScan {
    pub fn new(context: &TreeContext<Newton>, node: &Summary<GradientSums>) -> Self {
        let TreeContext { criterion, limits, .. } = context;
        let min_weight = (WEIGHT_SLACK * limits.min_leaf_weight).max(f64::MIN_POSITIVE);
        let any = f64::NEG_INFINITY;
        Self {
            min_leaf_stats: [limits.min_leaf_rows.into(), min_weight, any, any],
            l2: criterion.l2,
            gradient: node.stats.bin_stats(0)[GRADIENT],
            hessian_of_sides: Newton::least_hessian(node) + 2.0 * criterion.l2,
            min_hessian: MIN_HESSIAN_SHARE * node.weight,
            node_gain: criterion.node_gain(node),
        }
    }

    /// The greatest sum of two leaf gains, but for rounding; minus infinity if no edge is allowed.
    #[inline(always)]
    pub fn max_leaf_gains<S: Simd>(
        &self,
        simd: S,
        bins: &[BinStats],
        missing_stats: BinStats,
        missing: Missing,
    ) -> f64 {
        let mut greatest = f64x4::splat(simd, f64::NEG_INFINITY);
        self.scan(
            simd,
            bins,
            missing_stats,
            missing,
            #[inline(always)]
            |_, leaf_gains| {
                greatest = leaf_gains.max(greatest);
            },
        );
        greatest.reduce_max()
    }

    /// Calls `visit` with four allowed edges at a time, and the sum of the two leaf gains at each. An edge is
    /// given as the number of bins before it, and may come more than once.
    #[inline(always)]
    pub fn scan<S: Simd>(
        &self,
        simd: S,
        bins: &[BinStats],
        missing_stats: BinStats,
        missing: Missing,
        mut visit: impl FnMut([usize; 4], f64x4<S>),
    ) {
        let Some((first_bin, later_bins)) = bins.split_first() else { return };
        let missing_on = |side| if missing == side { missing_stats } else { EMPTY_BIN };
        let mut left = f64x4::from_slice(simd, &missing_on(Missing::Left))
            + f64x4::from_slice(simd, first_bin);
        let mut right = f64x4::from_slice(simd, &missing_on(Missing::Right));
        let Some(n_left) = self.fill_leaf::<S, false>(&mut left, later_bins) else { return };
        let unused = &later_bins[n_left..];
        let Some(n_right) = self.fill_leaf::<S, true>(&mut right, unused) else { return };
        let between = &unused[..unused.len() - n_right];
        let (first_edge, last_edge) = (1 + n_left, bins.len() - n_right);

        // The hessian and the gradient on the left of one edge, and on the right of another.
        let mut sums = derivatives(simd, &left.to_array(), &right.to_array())
            + f64x4::from_slice(simd, &[self.l2, 0.0, self.l2, 0.0]);
        visit([first_edge, first_edge, last_edge, last_edge], self.leaf_gains(sums, sums));
        let steps = (between.len() + 2) / 4;
        let from_left = &between.as_chunks::<2>().0[..steps];
        let from_right = between.as_rchunks::<2>().1.iter().rev();
        for (step, (left_bins, right_bins)) in from_left.iter().zip(from_right).enumerate() {
            let outer = derivatives(simd, &left_bins[0], &right_bins[1]);
            let inner = derivatives(simd, &left_bins[1], &right_bins[0]);
            let after_outer = sums + outer;
            sums += outer + inner;
            let (before, after) = (first_edge + 2 * step, last_edge - 2 * step);
            visit(
                [before + 1, before + 2, after - 1, after - 2],
                self.leaf_gains(after_outer, sums),
            );
        }
    }

    /// Adds bins from one end to `side` until it can be a leaf. Returns how many, or `None` if all are too few.
    #[inline(always)]
    fn fill_leaf<S: Simd, const FROM_END: bool>(
        &self,
        side: &mut f64x4<S>,
        bins: &[BinStats],
    ) -> Option<usize> {
        let simd = side.simd;
        let least = f64x4::from_slice(simd, &self.min_leaf_stats);
        let bin = |index: usize| &bins[if FROM_END { bins.len() - 1 - index } else { index }];
        let mut taken = 0;
        while taken + 4 <= bins.len() {
            let with_four = *side
                + ((f64x4::from_slice(simd, bin(taken)) + f64x4::from_slice(simd, bin(taken + 1)))
                    + (f64x4::from_slice(simd, bin(taken + 2))
                        + f64x4::from_slice(simd, bin(taken + 3))));
            if with_four.simd_ge(least).all_true() {
                break;
            }
            *side = with_four;
            taken += 4;
        }
        while !side.simd_ge(least).all_true() {
            if taken == bins.len() {
                return None;
            }
            *side += f64x4::from_slice(simd, bin(taken));
            taken += 1;
        }
        Some(taken)
    }

    /// At the edges that `first` and `second` have one side of: their left halves', then their right halves'.
    #[inline(always)]
    fn leaf_gains<S: Simd>(&self, first: f64x4<S>, second: f64x4<S>) -> f64x4<S> {
        let simd = first.simd;
        let (a, b) = (first.to_array(), second.to_array());
        let hessian = f64x4::from_slice(simd, &[a[0], b[0], a[2], b[2]]);
        let gradient = f64x4::from_slice(simd, &[a[1], b[1], a[3], b[3]]);
        let far_hessian =
            (f64x4::splat(simd, self.hessian_of_sides) - hessian).max(self.min_hessian);
        let far_gradient = f64x4::splat(simd, self.gradient) - gradient;
        (gradient * gradient * far_hessian + far_gradient * far_gradient * hessian)
            / (hessian * far_hessian)
    }
}

/// The hessian and the gradient of one bin, and then of another.
#[inline(always)]
fn derivatives<S: Simd>(simd: S, first: &BinStats, second: &BinStats) -> f64x4<S> {
    f64x2::from_slice(simd, &first[HESSIAN..=GRADIENT])
        .combine(f64x2::from_slice(simd, &second[HESSIAN..=GRADIENT]))
}
