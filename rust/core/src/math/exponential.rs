//! An exponential that vectorises, and that gives the same bits on every processor, as the
//! platform's does not.

use std::f64::consts::LOG2_E;

/// ln(2) in two parts, the first short enough to multiply exactly.
const LN_2_HIGH: f64 = 0.693_147_180_369_123_8;
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
/// Adding this rounds to a whole number, and leaves it in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// `e^x` to a few units in the last place, with `x` held within the range of normal results.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let x = x.clamp(-708.0, 709.0);
    // Cody and Waite's range reduction: x = twos ln(2) + r, with r small.
    let rounded = x * LOG2_E + ROUNDER;
    let twos = rounded - ROUNDER;
    let r = (x - twos * LN_2_HIGH) - twos * LN_2_LOW;
    // The Taylor series of e^r by Estrin's scheme, whose products do not wait for one another.
    let pair = |factorial: f64, next: f64| 1.0 / factorial + r * (1.0 / (factorial * next));
    let r2 = r * r;
    let r4 = r2 * r2;
    let low = pair(2.0, 3.0) + r2 * pair(24.0, 5.0);
    let middle = pair(720.0, 7.0) + r2 * pair(40_320.0, 9.0);
    let high = pair(3_628_800.0, 11.0) + r2 * pair(479_001_600.0, 13.0);
    let series = 1.0 + (r + r2 * (low + r4 * (middle + r4 * high)));
    let two_to_the_twos = f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52);
    series * two_to_the_twos
}

/// The probabilities of the first and the second class, given the log odds of the second.
#[inline(always)]
pub fn logistic(log_odds: f64) -> [f64; 2] {
    let odds = exp(-log_odds.abs());
    let likelier = 1.0 / (1.0 + odds);
    let rarer = odds * likelier;
    if log_odds > 0.0 { [rarer, likelier] } else { [likelier, rarer] }
}

/// Turns scores into probabilities.
pub fn softmax(scores: &mut [f64]) {
    let greatest = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    for score in scores.iter_mut() {
        *score = exp(*score - greatest);
    }
    let sum: f64 = scores.iter().sum();
    for score in scores {
        *score /= sum;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_standard_library() {
        for step in -50_000..50_000 {
            let x = f64::from(step) * 0.014_159;
            assert!((exp(x) - x.exp()).abs() <= 3.0 * f64::EPSILON * x.exp(), "exp of {x}");
        }
        assert_eq!(exp(0.0), 1.0);
    }
}
