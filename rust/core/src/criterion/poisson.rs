//! Half the Poisson deviance.

use std::f64::consts::LN_2;

use super::logarithm::{atanh_excess, log2};
use super::squared::Mean;
use super::{Criterion, Side, SquaredError, Summary, Target, WeightedTarget};

/// The tally is rows, weight, the weighted sums of deviations and of targets, and the number of
/// targets above zero, which stays exact when tallies are subtracted.
const WIDTH: usize = 5;

pub struct Poisson;

/// `observed ln(observed / expected) - excess`, where `excess = observed - expected` is known to
/// more digits than the subtraction would give.
#[inline(always)]
fn half_deviance(observed: f64, expected: f64, excess: f64) -> f64 {
    let s = excess / (observed + expected);
    if s.abs() < 0.17 {
        // The logarithm is 2 atanh(s), whose first term all but cancels the excess.
        excess * s + 2.0 * observed * atanh_excess(s)
    } else {
        observed * log2(observed / expected) * LN_2 - (observed - expected)
    }
}

impl Criterion for Poisson {
    type Sample = WeightedTarget;
    type Frame = Mean;
    type Side<'a> = PoissonSide;

    fn summarise(&self, samples: &[WeightedTarget]) -> Summary<Mean> {
        let node = SquaredError::new().summarise(samples);
        let mean = node.frame;
        let cost = |sample: &WeightedTarget| {
            sample.weight() * half_deviance(sample.y(), mean.value, mean.deviation(sample.y()))
        };
        Summary { cost: if node.pure { 0.0 } else { samples.iter().map(cost).sum() }, ..node }
    }

    fn value(&self, node: &Summary<Mean>, out: &mut Vec<f64>) {
        out.push(node.frame.value);
    }

    fn side(&self, node: &Summary<Mean>, _samples: &[WeightedTarget]) -> PoissonSide {
        PoissonSide { mean: node.frame, weight: 0.0, excess: 0.0, observed: 0.0 }
    }

    fn width(&self) -> usize {
        WIDTH
    }

    fn tallier(&self, &mean: &Mean) -> impl Fn(&mut [f64], usize, WeightedTarget) {
        move |tallies, index, sample| {
            let (weight, y) = (sample.weight(), sample.y());
            let terms = [1.0, weight, weight * mean.deviation(y), weight * y, f64::from(y > 0.0)];
            let tally = &mut tallies[index * WIDTH..][..WIDTH];
            tally.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
    }
}

pub struct PoissonSide {
    mean: Mean,
    weight: f64,
    excess: f64,
    observed: f64,
}

impl Side<WeightedTarget> for PoissonSide {
    fn clear(&mut self) {
        (self.weight, self.excess, self.observed) = (0.0, 0.0, 0.0);
    }

    #[inline(always)]
    fn add(&mut self, _row: usize, sample: WeightedTarget) {
        self.weight += sample.weight();
        self.excess += sample.weight() * self.mean.deviation(sample.y());
        self.observed += sample.weight() * sample.y();
    }

    fn absorb(&mut self, tally: &[f64]) {
        self.weight += tally[1];
        self.excess += tally[2];
        if tally[4] > 0.0 {
            self.observed += tally[3].max(f64::MIN_POSITIVE);
        }
    }

    fn weight(&self) -> f64 {
        self.weight
    }

    /// A leaf may not predict zero, which has no finite deviance from any other count.
    #[inline(always)]
    fn merit(&self) -> f64 {
        if self.observed > 0.0 {
            half_deviance(self.observed, self.weight * self.mean.value, self.excess)
        } else {
            f64::NEG_INFINITY
        }
    }

    fn value(&self) -> f64 {
        self.observed / self.weight
    }

    fn profile(&self, out: &mut Vec<f64>) {
        out.push(self.excess / self.weight);
    }
}
