//! What a fitted model answers for each row.
//!
//! Every model is an [`Ensemble`]; a single tree is an ensemble of one. A prediction takes three
//! steps: [`traverse`] finds the leaf that a row reaches in each tree, the ensemble combines the
//! leaves' values into scores, and a [`Link`] or a decision rule turns the scores into an answer.

mod blend;
mod combine;
mod dependence;
mod ensemble;
mod importance;
mod link;
mod predictor;
mod score_changes;
#[cfg(test)]
mod tests;
mod traverse;

pub use blend::{Blend, ChildShare};
pub use combine::{Combine, weighted_medians};
pub use dependence::Grid;
pub use ensemble::Ensemble;
pub use importance::{Importances, permutation_importances};
pub use link::{Link, LinkFunction};
pub use predictor::{DecisionPaths, Predictor};
