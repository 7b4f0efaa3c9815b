//! The weighted mean of a node's targets, kept to more digits than one double holds.
//!
//! This is the shifted-data method for variances (Chan, Golub and LeVeque, 1983): sums are taken of the
//! targets' offsets from an *anchor* near the mean, so a large common offset costs no digits.

use super::Target;

const BLOCK_ROWS: usize = 512;

/// A node's mean as `anchor + shift`, so that deviations from it add up to zero even when the targets
/// share a large offset.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct Mean {
    pub(super) anchor: f64,
    pub(super) shift: f64,
    /// The mean as one number, which is the node's prediction.
    pub(super) value: f64,
    pub(super) squared_weight_sums: SquaredWeightSums,
}

impl Mean {
    /// `offset_squares` is the weighted sum of the targets' squared offsets from the anchor.
    #[inline(always)]
    pub(super) fn new(
        anchor: f64,
        shift: f64,
        weight: f64,
        target_sum: f64,
        offset_squares: f64,
    ) -> Self {
        // Of the two ways to the mean, this takes the one that rounds less.
        let is_clustered_at_anchor = weight * anchor * anchor >= 256.0 * offset_squares;
        let value = if is_clustered_at_anchor { anchor + shift } else { target_sum / weight };
        Self { anchor, shift, value, squared_weight_sums: SquaredWeightSums::default() }
    }

    #[inline(always)]
    pub(super) fn deviation(&self, y: f64) -> f64 {
        (y - self.anchor) - self.shift
    }

    #[inline(always)]
    pub(super) fn minus(&self, other: &Self) -> f64 {
        (self.anchor - other.anchor) + (self.shift - other.shift)
    }
}

/// Weighted sums over some rows. An *offset* is a target minus the anchor.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Moments {
    pub weight: f64,
    pub target_sum: f64,
    pub offset_sum: f64,
    pub offset_squares: f64,
}

impl Moments {
    #[inline(always)]
    pub fn of<R, T: Target>(rows: &[R], sample_of: impl Fn(&R) -> T, anchor: f64) -> Self {
        let of_row = |row: &R| {
            let sample = sample_of(row);
            let weight = sample.weight();
            let offset = sample.y() - anchor;
            Self {
                weight,
                target_sum: weight * sample.y(),
                offset_sum: weight * offset,
                offset_squares: weight * offset * offset,
            }
        };
        if rows.len() <= BLOCK_ROWS {
            return rows.iter().map(of_row).fold(Self::default(), Self::plus);
        }
        // Summing block by block keeps rounding from building up over millions of rows.
        let of_block = |block: &[R]| block.iter().map(of_row).fold(Self::default(), Self::plus);
        rows.chunks(BLOCK_ROWS).map(of_block).fold(Self::default(), Self::plus)
    }

    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self {
            weight: self.weight + other.weight,
            target_sum: self.target_sum + other.target_sum,
            offset_sum: self.offset_sum + other.offset_sum,
            offset_squares: self.offset_squares + other.offset_squares,
        }
    }
}

/// Sums in which each row counts by its *squared* weight. They give the gain of a split on noise.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct SquaredWeightSums {
    pub weight: f64,
    pub deviation_sum: f64,
    pub deviation_squares: f64,
}

impl SquaredWeightSums {
    #[inline(always)]
    pub fn of<T: Target>(samples: &[T], mean: &Mean) -> Self {
        let mut sums = Self::default();
        for sample in samples {
            let weight = sample.weight();
            let weighted_deviation = weight * mean.deviation(sample.y());
            sums.weight += weight * weight;
            sums.deviation_sum += weight * weighted_deviation;
            sums.deviation_squares += weighted_deviation * weighted_deviation;
        }
        sums
    }

    /// Adds the sums of some rows whose deviations are from a mean that is `offset` above this one's.
    pub fn add_recentred(&mut self, part: Self, offset: f64) {
        let recentred_sum = part.deviation_sum + part.weight * offset;
        self.weight += part.weight;
        self.deviation_sum += recentred_sum;
        self.deviation_squares +=
            part.deviation_squares + offset * (part.deviation_sum + recentred_sum);
    }
}
