//! Gauss-Legendre quadrature between 0 and 1.

use std::borrow::Cow;
use std::f64::consts::PI;
use std::sync::OnceLock;

/// Newton's method doubles the digits with each step, and starts with two.
const NEWTON_STEPS: usize = 6;

/// A place where the integrand is read, and its weight.
#[derive(Clone, Copy)]
pub struct Point {
    pub at: f64,
    pub weight: f64,
}

/// Does as [`points`], but works out the short lists only once.
pub fn cached_points(n: usize) -> Cow<'static, [Point]> {
    static SHORT: [OnceLock<Vec<Point>>; 32] = [const { OnceLock::new() }; 32];
    SHORT.get(n).map_or_else(|| points(n).into(), |known| known.get_or_init(|| points(n)).into())
}

/// The `n` points that integrate every polynomial of degree below `2 * n` exactly.
fn points(n: usize) -> Vec<Point> {
    let point = |index: usize| {
        let mut root = libm::cos(PI * (index as f64 + 0.75) / (n as f64 + 0.5));
        for _ in 0..NEWTON_STEPS {
            let (value, slope) = legendre(n, root);
            root -= value / slope;
        }
        let (_, slope) = legendre(n, root);
        let weight = 1.0 / ((1.0 - root) * (1.0 + root) * slope * slope);
        Point { at: (1.0 - root) / 2.0, weight }
    };
    (0..n).map(point).collect()
}

/// The value and the slope of the Legendre polynomial of degree `n`, by Bonnet's recursion.
fn legendre(n: usize, x: f64) -> (f64, f64) {
    let (value, lower) = (1..n).map(|k| k as f64).fold((x, 1.0), |(value, lower), k| {
        (((2.0 * k + 1.0) * x * value - k * lower) / (k + 1.0), value)
    });
    (value, n as f64 * (lower - x * value) / ((1.0 - x) * (1.0 + x)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integrates_powers_exactly() {
        for n in [1, 2, 3, 8, 31, 200] {
            let points = points(n);
            for degree in 0..2 * n as i32 {
                let sum: f64 = points.iter().map(|p| p.weight * p.at.powi(degree)).sum();
                assert!((sum * f64::from(degree + 1) - 1.0).abs() < 1e-11, "{n} and {degree}");
            }
        }
    }
}
