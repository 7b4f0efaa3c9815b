//! Where to put a threshold between two values.

/// A midpoint within rounding of a decimal of this many digits is replaced by that decimal.
const DIGITS: i32 = 14;

/// The powers of ten that a double holds exactly.
const POWERS_OF_TEN: [f64; 23] = {
    let (mut powers, mut exponent) = ([1.0; 23], 1);
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10.0;
        exponent += 1;
    }
    powers
};

/// A threshold that is at least `low` and below `high`: their midpoint, unless there is none. If
/// `high` is NaN, the threshold that separates all values from the missing ones.
#[inline]
pub fn threshold_between(low: f64, high: f64) -> f64 {
    if high.is_nan() {
        return f64::INFINITY;
    }
    let separates = |threshold: f64| (low <= threshold) & (threshold < high);
    let middle = low / 2.0 + high / 2.0;
    if !separates(middle) {
        // Adding zero turns -0.0 into 0.0, as splitters differ in which of the two they find.
        return low + 0.0;
    }
    let size = low.abs().max(high.abs());
    let short = round_to_digits(middle, size);
    let is_close = (short - middle).abs() <= size * f64::EPSILON;
    let bits = std::hint::select_unpredictable(
        separates(short) & is_close,
        short.to_bits(),
        middle.to_bits(),
    );
    f64::from_bits(bits)
}

/// Rounds `value` to the decimal place of the last of `DIGITS` digits of `size`, or one before it.
#[inline]
fn round_to_digits(value: f64, size: f64) -> f64 {
    let binary_exponent = (size.to_bits() >> 52) as i32 - 1022;
    // 1233 / 4096 is log10(2).
    let places = DIGITS - 1 - ((binary_exponent * 1233) >> 12);
    // Adding and removing 1.5 * 2^52 rounds to a whole number without a call into libm.
    let round = |scaled: f64| (scaled + 6_755_399_441_055_744.0) - 6_755_399_441_055_744.0;
    match POWERS_OF_TEN.get(places.unsigned_abs() as usize) {
        Some(power) if places >= 0 => round(value * power) / power,
        Some(power) => round(value / power) * power,
        None => format!("{value:.*e}", DIGITS as usize - 1).parse().unwrap_or(value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn midpoints_of_short_decimals_are_short() {
        let decimal = |digits: i64, exponent: i32| format!("{digits}e{exponent}").parse().unwrap();
        for exponent in [-40, -12, -3, -1, 0, 9, 25, 60] {
            for (low, gap) in (1..300).flat_map(|low| (1..12).map(move |gap| (low, gap))) {
                let threshold =
                    threshold_between(decimal(low, exponent), decimal(low + gap, exponent));
                assert_eq!(threshold, decimal(10 * low + 5 * gap, exponent - 1));
            }
        }
        assert_eq!(threshold_between(-0.1, 0.3), 0.1);
    }

    #[test]
    fn zero_has_no_sign() {
        assert_eq!(threshold_between(-0.0, f64::INFINITY).to_bits(), 0);
    }

    #[test]
    fn always_separates_the_two_values() {
        let (inf, max) = (f64::INFINITY, f64::MAX);
        let values =
            [-inf, -max, -1.0, 0.0, 5e-324, 1.0, 1.0f64.next_up(), max.next_down(), max, inf];
        for (index, &low) in values.iter().enumerate() {
            for &high in &values[index + 1..] {
                assert!((low..high).contains(&threshold_between(low, high)), "{low} and {high}");
            }
        }
    }
}
