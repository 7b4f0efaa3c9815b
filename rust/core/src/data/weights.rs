//! The rows that count, and their weights in a safe range.

use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::math::scaling::scaler;
use crate::{Error, Result};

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

    /// Checks weights, and returns the ids and weights of the rows that have any, and their range.
    /// Errors number the rows from `first_row`.
    pub fn scan(given: &[f64], first_row: u64) -> Result<(Vec<u32>, Vec<f64>, Self)> {
        if let Some((id, weight)) =
            (0..).zip(given).find(|(_, weight)| !(0.0..f64::INFINITY).contains(*weight))
        {
            let row: u64 = first_row + id;
            ensure!(weight.is_finite(), "sample_weight contains NaN or infinity, in row {row}");
            return Err(Error::Invalid(format!(
                "sample_weight is negative in row {row}: {weight}"
            )));
        }
        // Without branches, as a bootstrap's zeros cannot be guessed. Weights order as their bits do.
        let (mut ids, mut weights) = (vec![0; given.len()], vec![0.0; given.len()]);
        let (mut kept, mut below_least, mut greatest) = (0, f64::INFINITY.to_bits() - 1, 0);
        for (id, &weight) in (0..).zip(given) {
            let bits = weight.abs().to_bits();
            (ids[kept], weights[kept]) = (id, weight);
            (below_least, greatest) = (below_least.min(bits.wrapping_sub(1)), greatest.max(bits));
            kept += usize::from(bits > 0);
        }
        ids.truncate(kept);
        weights.truncate(kept);
        Ok((
            ids,
            weights,
            Self { least: f64::from_bits(below_least + 1), greatest: f64::from_bits(greatest) },
        ))
    }

    pub fn check(self) -> Result<Self> {
        ensure!(self.greatest > 0.0, "every sample weight is zero, so there is nothing to fit");
        Ok(self)
    }

    /// Weights are divided by two to this power.
    pub fn exponent(self) -> i32 {
        libm::ilogb(self.greatest)
    }

    /// Whether all weights are then one.
    pub fn is_plain(self) -> bool {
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
        (!self.is_plain()).then_some(weights)
    }
}

pub struct WeightedRows {
    pub ids: Vec<u32>,
    /// By position in `ids`, as the range scales them.
    pub weights: Option<Vec<f64>>,
    pub range: WeightRange,
}

impl WeightedRows {
    /// Checks the weights of so many rows.
    pub fn new(rows: usize, given: Option<&[f64]>) -> Result<Self> {
        let Some(given) = given else {
            return Ok(Self {
                ids: (0..rows as u32).collect(),
                weights: None,
                range: WeightRange::ONES,
            });
        };
        let (ids, weights, range) = WeightRange::scan(given, 0)?;
        Ok(Self { ids, weights: range.check()?.scale(weights), range })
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

/// Summing block by block keeps rounding from building up.
pub fn total(weights: &[f64]) -> f64 {
    weights.chunks(1024).map(|block| block.iter().sum::<f64>()).sum()
}
