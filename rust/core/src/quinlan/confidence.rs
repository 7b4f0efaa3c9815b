//! C4.5's pessimistic estimate of a leaf's errors: the upper confidence limit of a binomial count.

use std::f64::consts::SQRT_2;

use super::EPSILON;

pub struct ConfidenceLimit {
    confidence: f64,
    /// The standard normal deviate that is exceeded with probability `confidence`.
    z: f64,
}

impl ConfidenceLimit {
    pub fn new(confidence: f64) -> Self {
        // Bisection on the normal distribution's upper tail.
        let mut low = 0.0f64;
        let mut high = 40.0;
        for _ in 0..64 {
            let middle = low.midpoint(high);
            if libm::erfc(middle / SQRT_2) / 2.0 > confidence {
                low = middle;
            } else {
                high = middle;
            }
        }
        Self { confidence, z: low }
    }

    /// The errors to expect of a leaf that makes `errors` on `rows` training rows.
    pub fn expected_errors(&self, errors: f64, rows: f64) -> f64 {
        if rows < EPSILON {
            0.0
        } else if errors < 1.0 {
            // The limit is exact for no errors, and a straight line from there to one.
            let with_none = -rows * libm::expm1(libm::log(self.confidence) / rows);
            with_none + errors * (self.expected_errors(1.0, rows) - with_none)
        } else if errors + 0.5 >= rows {
            rows.max(errors)
        } else {
            // The score interval of Wilson (1927), with a correction for continuity.
            let errors = errors + 0.5;
            let z_squared = self.z * self.z;
            let margin = self.z * (errors * (1.0 - errors / rows) + z_squared / 4.0).sqrt();
            (errors + z_squared / 2.0 + margin) / (1.0 + z_squared / rows)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_are_those_of_the_worked_example_on_votes() {
        let limit = ConfidenceLimit::new(0.25);
        assert!((limit.z - 0.674_489_750_196_08).abs() < 1e-12);
        for (rows, rate) in [(6.0, 0.206), (9.0, 0.143), (1.0, 0.750)] {
            assert!((limit.expected_errors(0.0, rows) / rows - rate).abs() < 5e-4);
        }
    }
}
