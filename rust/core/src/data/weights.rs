//! Sample weights: their checks, and their scaling into a safe range.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::ensure;
use crate::math::scaling::scaler;

/// Sums are subtracted from one another only if no weight is more than this many times another.
const MAX_SUBTRACTABLE_RATIO: f64 = (1 << 24) as f64;

/// The least and the greatest of the weights above zero.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct WeightRange {
    pub least: f64,
    pub greatest: f64,
}

impl WeightRange {
    pub const ONES: Self = Self { least: 1.0, greatest: 1.0 };

    /// Refuses weights that are all zero.
    pub fn check(self) -> Result<Self> {
        ensure!(
            self.greatest > 0.0,
            "sample_weight is zero in every row. Weights must be finite, and not all zero."
        );
        Ok(self)
    }

    /// Weights are divided by two to this power.
    pub fn exponent(self) -> i32 {
        libm::ilogb(self.greatest)
    }

    /// Whether every weight is one after that division.
    pub fn is_all_ones(self) -> bool {
        self.least == self.greatest && scaler(-self.exponent())(self.greatest) == 1.0
    }

    pub fn is_even(self) -> bool {
        self.least == self.greatest
    }

    /// How many times the greatest weight is the least.
    pub fn ratio(self) -> f64 {
        self.greatest / self.least
    }

    /// Whether a sum over some rows may be had by subtracting the others from the whole.
    pub fn is_subtractable(self) -> bool {
        self.ratio() <= MAX_SUBTRACTABLE_RATIO
    }

    /// Divides weights that are in this range; `None` if all are then one.
    pub fn scale(self, mut weights: Vec<f64>) -> Option<Vec<f64>> {
        let scaled = scaler(-self.exponent());
        weights.iter_mut().for_each(|weight| *weight = scaled(*weight).max(f64::MIN_POSITIVE));
        (!self.is_all_ones()).then_some(weights)
    }
}

/// The rows whose weight is above zero.
pub struct WeightedRows {
    pub ids: Vec<u32>,
    /// By position in `ids`; `None` if all are one.
    pub weights: Option<Vec<f64>>,
    pub range: WeightRange,
}

impl WeightedRows {
    /// Checks the weights of so many rows, and scales them.
    pub fn new(n_rows: usize, given: Option<&[f64]>) -> Result<Self> {
        let Self { ids, weights, range } = Self::unscaled(n_rows, given, 0)?;
        range.check()?;
        Ok(Self { ids, weights: weights.and_then(|weights| range.scale(weights)), range })
    }

    /// [`Self::new`] for whole weights, which are not all zero.
    pub fn of_counts(mut counts: Vec<u32>) -> Self {
        let (mut ids, mut kept) = (vec![0; counts.len()], 0);
        for id in 0..counts.len() {
            let count = counts[id];
            (ids[kept], counts[kept]) = (id as u32, count);
            kept += usize::from(count > 0);
        }
        ids.truncate(kept);
        let counts = counts[..kept].iter().copied();
        let [least, greatest] =
            [counts.clone().min(), counts.clone().max()].map(|count| count.map_or(0.0, f64::from));
        let range = WeightRange { least, greatest };
        Self { ids, weights: range.scale(counts.map(f64::from).collect()), range }
    }

    /// For a part of a table, whose weights may all be zero and are scaled by the range of the whole.
    /// Errors number the rows from `first_row`.
    pub fn unscaled(n_rows: usize, given: Option<&[f64]>, first_row: u64) -> Result<Self> {
        check_weight_count(n_rows, given)?;
        let Some(given) = given else {
            return Ok(Self {
                ids: (0..n_rows as u32).collect(),
                weights: None,
                range: WeightRange::ONES,
            });
        };
        check_each_weight(given, first_row)?;
        // Without branches, as a bootstrap's zeros cannot be guessed. Weights order as their bits do, and
        // subtracting one wraps a zero around to the greatest number, out of the way of the minimum.
        let (mut ids, mut weights) = (vec![0; n_rows], vec![0.0; n_rows]);
        let (mut kept, mut below_least, mut greatest) = (0, f64::INFINITY.to_bits() - 1, 0);
        for (id, &weight) in (0..).zip(given) {
            let bits = weight.abs().to_bits();
            (ids[kept], weights[kept]) = (id, weight);
            below_least = below_least.min(bits.wrapping_sub(1));
            greatest = greatest.max(bits);
            kept += usize::from(bits > 0);
        }
        ids.truncate(kept);
        weights.truncate(kept);
        let range = WeightRange {
            least: f64::from_bits(below_least + 1),
            greatest: f64::from_bits(greatest),
        };
        Ok(Self { ids, weights: Some(weights), range })
    }

    /// Each row's id and weight.
    pub fn iter(&self) -> impl Iterator<Item = (u32, f64)> + Clone {
        let weight = |index: usize| self.weights.as_ref().map_or(1.0, |weights| weights[index]);
        self.ids.iter().enumerate().map(move |(index, &id)| (id, weight(index)))
    }

    pub fn total(&self) -> f64 {
        self.weights.as_deref().map_or(self.ids.len() as f64, total)
    }
}

/// Checks that weights are finite, not negative and not all zero.
pub fn check_weights(weights: &[f64]) -> Result<()> {
    check_each_weight(weights, 0)?;
    let greatest = weights.iter().copied().fold(0.0, f64::max);
    WeightRange { least: greatest, greatest }.check().map(drop)
}

pub fn check_weight_count(n_rows: usize, weights: Option<&[f64]>) -> Result<()> {
    let n_weights = weights.map_or(n_rows, <[f64]>::len);
    ensure!(n_weights == n_rows, "sample_weight has {n_weights} rows, and X has {n_rows}");
    Ok(())
}

fn check_each_weight(weights: &[f64], first_row: u64) -> Result<()> {
    let is_valid = |weight: &f64| (0.0..f64::INFINITY).contains(weight);
    let Some(index) = weights.iter().position(|weight| !is_valid(weight)) else { return Ok(()) };
    let (row, weight) = (first_row + index as u64, weights[index]);
    ensure!(
        weight.is_finite(),
        "sample_weight must be finite, and contains NaN or infinity in row {row}."
    );
    // scikit-learn's tests match the first words.
    Err(crate::Error::Invalid(format!(
        "Negative values in data passed to `sample_weight`: row {row} has {weight}. Weights are not negative."
    )))
}

/// Summing block by block keeps rounding from building up.
pub fn total(weights: &[f64]) -> f64 {
    weights.chunks(1024).map(|block| block.iter().sum::<f64>()).sum()
}
