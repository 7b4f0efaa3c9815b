//! Choosing the class with the least expected cost.
//!
//! Exports repeat this arithmetic step by step, so that they decide ties alike.

use crate::Result;
use crate::error::ensure;
use crate::math::exponential::exp;

/// Some SQL engines refuse an exponential that underflows, so no exponent is below this.
const LEAST_EXPONENT: f64 = -700.0;

/// What a model's scores are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ScoreKind {
    /// The classes' probabilities.
    Probabilities,
    /// Times `scale`, the probabilities' logarithms but for a common term; or, where two classes have
    /// a single score, the log odds of the second.
    Logarithms {
        /// Above zero.
        scale: f64,
    },
}

/// The second of two classes is chosen where `sign * score > threshold`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MarginCut {
    /// -1 only if both right answers cost more than the wrong ones.
    pub sign: f64,
    /// Infinite if one class is always chosen.
    pub threshold: f64,
}

impl MarginCut {
    /// The cut where every error costs the same.
    pub const EVEN: Self = Self { sign: 1.0, threshold: 0.0 };
}

/// What each answer costs, for each true class of a single output.
#[derive(Clone, Debug, PartialEq)]
pub struct Costs {
    /// A row for each true class, and a column for each answer.
    matrix: Vec<f64>,
    n_classes: usize,
    scores: ScoreKind,
    margin_cut: MarginCut,
}

impl Costs {
    /// Takes a square matrix, row by row.
    pub fn new(matrix: Vec<f64>, n_classes: usize, scores: ScoreKind) -> Result<Self> {
        let is_square = n_classes > 0 && n_classes.checked_mul(n_classes) == Some(matrix.len());
        ensure!(is_square, "costs need a row and a column for each class");
        let is_cost = |cost: &f64| (0.0..f64::INFINITY).contains(cost);
        ensure!(matrix.iter().all(is_cost), "costs must be finite and not negative");
        let margin_cut = match (scores, &matrix[..]) {
            (ScoreKind::Logarithms { scale }, &[right_first, wrong_second, wrong_first, right]) => {
                margin_cut(wrong_second - right_first, wrong_first - right, scale)
            }
            _ => MarginCut::EVEN,
        };
        Ok(Self { matrix, n_classes, scores, margin_cut })
    }

    /// The number of classes.
    pub fn n_classes(&self) -> usize {
        self.n_classes
    }

    /// The cost of an answer. A true class beyond the known ones makes any answer an error that costs 1.
    pub fn of(&self, actual: usize, predicted: usize) -> f64 {
        self.matrix.get(actual * self.n_classes + predicted).copied().unwrap_or(1.0)
    }

    pub(super) fn margin_cut(&self) -> MarginCut {
        self.margin_cut
    }

    /// The first class with the least expected cost, given a score for each class.
    pub(super) fn cheapest(&self, scores: &[f64]) -> u32 {
        let ScoreKind::Logarithms { scale } = self.scores else {
            if let &[first, second] = scores {
                let cost = |answer| first * self.matrix[answer] + second * self.matrix[2 + answer];
                return u32::from(cost(1) < cost(0));
            }
            return self.cheapest_among(scores.iter().copied().enumerate());
        };
        // Dividing the odds by their sum would change no choice.
        let greatest = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let odds = scores.iter().map(|score| exp(((score - greatest) * scale).max(LEAST_EXPONENT)));
        self.cheapest_among(odds.enumerate())
    }

    /// Does as [`Self::cheapest`], given classes in order with their probabilities. Zeros may lack.
    pub(super) fn cheapest_among(&self, chances: impl Iterator<Item = (usize, f64)>) -> u32 {
        let mut expected = vec![0.0; self.n_classes];
        for (actual, chance) in chances.filter(|&(_, chance)| chance != 0.0) {
            let costs = &self.matrix[actual * self.n_classes..];
            expected.iter_mut().zip(costs).for_each(|(sum, cost)| *sum += chance * cost);
        }
        let cheaper = |best: usize, class: usize| {
            if expected[class] < expected[best] { class } else { best }
        };
        (1..self.n_classes).fold(0, cheaper) as u32
    }
}

/// The cut for two classes, given what an error on each costs beyond the right answer. The second
/// class is cheaper where `odds * second_regret > first_regret` (Elkan, "The foundations of
/// cost-sensitive learning", 2001).
fn margin_cut(first_regret: f64, second_regret: f64, scale: f64) -> MarginCut {
    let log_ratio = (libm::log(first_regret.abs()) - libm::log(second_regret.abs())) / scale;
    if first_regret > 0.0 && second_regret > 0.0 {
        MarginCut { sign: 1.0, threshold: log_ratio }
    } else if first_regret < 0.0 && second_regret < 0.0 {
        MarginCut { sign: -1.0, threshold: -log_ratio }
    } else if second_regret > first_regret {
        MarginCut { sign: 1.0, threshold: f64::NEG_INFINITY }
    } else {
        MarginCut { sign: 1.0, threshold: f64::INFINITY }
    }
}
