//! Logarithms that vectorise, and that give the same bits on every processor, as the platform's
//! do not.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

/// The base-2 logarithm, to a few units in the last place. Anything below the smallest normal
/// number counts as that.
#[inline(always)]
pub fn log2(x: f64) -> f64 {
    let (exponent, mantissa) = exponent_and_mantissa(x);
    // The natural logarithm of the mantissa is twice the atanh of this.
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    exponent + 2.0 * (ratio + atanh_excess(ratio)) * LOG2_E
}

/// `x` as `mantissa * 2^exponent`, with the mantissa between `sqrt(1/2)` and `sqrt(2)`, as in fdlibm. Anything
/// below the smallest normal number counts as that.
#[inline(always)]
pub fn exponent_and_mantissa(x: f64) -> (f64, f64) {
    const TWO_52: f64 = (1u64 << 52) as f64;
    let x = if x > f64::MIN_POSITIVE { x } else { f64::MIN_POSITIVE };
    let shifted = x.to_bits() + (1.0f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let exponent = f64::from_bits(TWO_52.to_bits() | shifted >> 52) - (TWO_52 + 1023.0);
    (exponent, f64::from_bits((shifted & ((1 << 52) - 1)) + FRAC_1_SQRT_2.to_bits()))
}

/// `log2(1 + x)` for `x >= 0`, without losing a small `x`.
#[inline(always)]
pub fn log2_1p(x: f64) -> f64 {
    let sum = 1.0 + x;
    // The second term puts back, to first order, what the addition rounded away.
    log2(sum) + (x - (sum - 1.0)) / sum * LOG2_E
}

/// `x log2(x)`, which is zero at zero.
#[inline(always)]
pub fn x_log2_x(x: f64) -> f64 {
    x * log2(x)
}

/// `atanh(s) - s` by its series in Estrin's scheme, for `|s| <= 0.172`.
#[inline(always)]
pub fn atanh_excess(s: f64) -> f64 {
    let z = s * s;
    let pair = |odd: f64| 1.0 / odd + z * (1.0 / (odd + 2.0));
    let z2 = z * z;
    let z4 = z2 * z2;
    let tail = pair(11.0) + z2 * pair(15.0) + z4 * pair(19.0);
    s * z * (pair(3.0) + z2 * pair(7.0) + z4 * tail)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_standard_library() {
        let close = |a: f64, b: f64| (a - b).abs() <= 4.0 * f64::EPSILON * b.abs();
        for step in -20_000..20_000 {
            let x = 1.0337f64.powi(step);
            assert!(close(log2(x), x.log2()), "log2 of {x}");
            assert!(close(log2_1p(x), x.ln_1p() * LOG2_E), "log2_1p of {x}");
        }
        assert_eq!(x_log2_x(0.0), 0.0);
    }
}
