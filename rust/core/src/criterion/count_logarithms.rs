//! The entropy of classes whose weights are counts, from a table of `n log2(n)`.
//!
//! The table is in fixed point, and each entry is the last plus an increment. So a difference of entries keeps
//! its digits however large they are, and sums of them are the same in any order.

use std::sync::LazyLock;

use super::entropy::increment;

/// The table holds the counts below this.
pub const TABULATED_COUNTS: usize = 1 << 15;
/// The entries overflow, but a cost does not: it is below 2¹⁵ rows times 6 bits.
const UNITS_PER_BIT: f64 = (1u64 << 45) as f64;

static TABLE: LazyLock<Box<[i64; TABULATED_COUNTS]>> = LazyLock::new(|| {
    let mut table = vec![0i64; TABULATED_COUNTS];
    for count in 1..TABULATED_COUNTS {
        let step = (increment(count as u32 - 1) * UNITS_PER_BIT + 0.5) as i64;
        table[count] = table[count - 1].wrapping_add(step);
    }
    table.try_into().expect("it has that length")
});

/// Costs of weights that are whole multiples of one unit.
#[derive(Clone, Copy)]
pub struct CountLogarithms {
    table: &'static [i64; TABULATED_COUNTS],
    unit: f64,
    /// The last bit of this double stands for the unit, so adding a weight leaves its count in the low bits.
    zero: f64,
}

impl CountLogarithms {
    /// `unit` is a power of two.
    #[inline(always)]
    pub fn new(unit: f64) -> Self {
        Self { table: &TABLE, unit, zero: unit * (1u64 << 52) as f64 }
    }

    /// What a cost of one comes to here.
    #[inline(always)]
    pub fn units_per_bit(self) -> f64 {
        UNITS_PER_BIT / self.unit
    }

    #[inline(always)]
    fn entry(self, weight: f64) -> i64 {
        self.table[(weight + self.zero).to_bits() as usize % TABULATED_COUNTS]
    }

    /// The cost of a group of this `weight`, given its classes' weights a few at a time.
    #[inline(always)]
    pub fn cost<const N: usize>(self, weight: f64, classes: impl Iterator<Item = [f64; N]>) -> i64 {
        let mut cost = self.entry(weight);
        for weights in classes {
            for weight in weights {
                cost = cost.wrapping_sub(self.entry(weight));
            }
        }
        cost
    }

    /// The cost of a group of two classes, given the weight of one.
    #[inline(always)]
    pub fn cost_of_two(self, weight: f64, class_weight: f64) -> i64 {
        self.cost(weight, std::iter::once([class_weight, weight - class_weight]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn costs_keep_their_digits_up_to_the_last_count() {
        let logarithms = CountLogarithms::new(0.25);
        for (rows, few) in [(2.0, 1.0), (100.0, 37.0), (32767.0, 1.0), (32767.0, 16000.0)] {
            let (weight, few): (f64, f64) = (rows * 0.25, few * 0.25);
            let of_many = -(weight - few) * (-few / weight).ln_1p() * std::f64::consts::LOG2_E;
            let expected = few * (weight / few).log2() + of_many;
            let cost = logarithms.cost_of_two(weight, few) as f64 / logarithms.units_per_bit();
            assert!((cost / expected - 1.0).abs() < 1e-14, "{cost} is not {expected}");
        }
    }
}
