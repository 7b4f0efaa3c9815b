//! Scaling by powers of two, which keeps sums in range and changes no digit.

use crate::Result;
use crate::error::ensure;

/// Targets whose greatest size has a binary exponent outside this range are scaled into it, which
/// leaves room to square the sums of large ones and the differences between small ones.
const SAFE_EXPONENTS: std::ops::RangeInclusive<i32> = -60..=300;

/// Checks that no target is NaN or infinite.
pub fn check_finite_targets(values: &[f64]) -> Result<()> {
    target_exponent(values).map(drop)
}

/// Checks numeric targets, and returns the power of two to divide them by.
pub fn target_exponent(values: &[f64]) -> Result<i32> {
    // Sizes order as their bits do, with NaN above infinity.
    let greatest =
        values.iter().map(|value| value.abs().to_bits()).max().map_or(0.0, f64::from_bits);
    ensure!(!greatest.is_nan(), "Input y contains NaN. Drop the rows that have no target.");
    ensure!(greatest.is_finite(), "Input y contains infinity. Targets must be finite.");
    let exponent = if greatest > 0.0 { libm::ilogb(greatest) } else { 0 };
    Ok(if SAFE_EXPONENTS.contains(&exponent) { 0 } else { exponent - SAFE_EXPONENTS.end() })
}

/// Multiplies by a power of two, which may itself be more than a double holds.
pub fn scaler(exponent: i32) -> impl Fn(f64) -> f64 {
    let (first, second) =
        (libm::scalbn(1.0, exponent / 2), libm::scalbn(1.0, exponent - exponent / 2));
    move |value| value * first * second
}
