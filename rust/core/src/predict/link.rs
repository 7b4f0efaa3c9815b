//! From scores to predictions: the inverse of a generalised linear model's link function.

use crate::math::exponential::{exp, logistic, softmax};

/// How scores make predictions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    /// What is applied to the scores.
    pub function: LinkFunction,
    /// What the scores are multiplied by first.
    pub scale: f64,
}

/// What a [`Link`] applies to the scores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkFunction {
    /// The scores are the predictions.
    Identity,
    /// The scores are the predictions' logarithms.
    Exp,
    /// The one score is the log odds of the second of two classes.
    Logistic,
    /// The scores are the logarithms of the classes' probabilities, but for a common term.
    Softmax,
}

impl Link {
    /// Leaves scores as they are.
    pub const IDENTITY: Self = Self { function: LinkFunction::Identity, scale: 1.0 };

    /// The number of predictions that a row of `n_scores` scores makes.
    pub fn n_predictions(self, n_scores: usize) -> usize {
        if self.function == LinkFunction::Logistic { 2 } else { n_scores }
    }

    /// Writes the predictions for rows that have `n_scores` scores each.
    pub fn apply(self, scores: &[f64], n_scores: usize, out: &mut [f64]) {
        let scores = scores.iter().map(|score| score * self.scale);
        match self.function {
            LinkFunction::Logistic => {
                let (pairs, _) = out.as_chunks_mut();
                pairs.iter_mut().zip(scores).for_each(|(pair, score)| *pair = logistic(score));
            }
            LinkFunction::Exp => {
                out.iter_mut().zip(scores).for_each(|(out, score)| *out = exp(score));
            }
            LinkFunction::Identity | LinkFunction::Softmax => {
                out.iter_mut().zip(scores).for_each(|(out, score)| *out = score);
            }
        }
        if self.function == LinkFunction::Softmax {
            out.chunks_exact_mut(n_scores).for_each(softmax);
        }
    }
}
