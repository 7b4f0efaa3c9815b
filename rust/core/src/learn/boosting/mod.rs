//! Gradient boosting. Each round:
//!
//! 1. takes the derivatives of the loss at every row's scores;
//! 2. grows a tree per score: on the gradients by squared error, or by Newton's criterion;
//! 3. sets the leaves to what lowers the loss, if growth has not;
//! 4. adds the trees to the scores, shortening a step that would overshoot.

mod booster;
pub mod leaves;
mod loss;
pub mod newton;
pub mod scores;
pub mod step;

use super::TreeSpec;
use crate::Result;
use crate::data::training_set::TrainingSet;
use crate::model::Tree;
use crate::runtime::Runtime;
use booster::Booster;
pub use loss::{Loss, Ties};
pub use newton::NewtonParams;

/// How to boost.
pub struct Boosting<'a> {
    /// What is minimised.
    pub loss: Loss,
    /// The scores to start from: those of every row, or one row's for all.
    pub start: &'a [f64],
    /// The share of each tree that is added.
    pub learning_rate: f64,
    /// The share of the rows that each round draws.
    pub subsample: f64,
    /// Set if splits are to use hessians as well as gradients.
    pub newton: Option<NewtonParams>,
    /// Whether each round's losses are wanted.
    pub measure: bool,
}

/// What a round added.
pub struct Round {
    /// One for each score. Their values are yet to be multiplied by the learning rate.
    pub trees: Vec<Tree>,
    /// The mean loss on the round's rows, and on the others before and after; NaN if not measured.
    pub losses: [f64; 3],
}

/// Runs a round per seed, until `on_round` returns true.
pub fn fit_boosting(
    data: &TrainingSet,
    spec: &TreeSpec,
    boosting: &Boosting,
    runtime: &Runtime,
    mut on_round: impl FnMut(Round) -> Result<bool>,
) -> Result<()> {
    let mut booster = Booster::new(data, spec, boosting, runtime)?;
    for &seed in spec.seeds {
        // Several trees of a round keep the threads busy by themselves.
        let round = match boosting.loss.n_scores() == 1 && runtime.is_large(data.features.n_cells())
        {
            true => runtime.with_threads_awake(|| booster.run_round(seed)),
            false => booster.run_round(seed),
        };
        if on_round(round?)? {
            break;
        }
    }
    Ok(())
}
