//! Gradient boosting: Friedman's (2001) on the gradients alone, or Newton boosting as in XGBoost and
//! LightGBM.
//!
//! [`round`] has the steps of a round, wherever the rows are. [`booster`] carries them out on rows in
//! memory, and `distributed::boosting` on a cluster.

mod booster;
pub mod leaves;
mod loss;
pub mod newton;
pub mod round;
pub mod scores;
mod smoothing;

use super::TreeSpec;
use crate::Result;
use crate::data::training_set::TrainingSet;
use crate::runtime::Runtime;
use booster::Booster;
pub use loss::{Loss, Ties};
pub use newton::NewtonParams;
use round::run_round;
pub use round::{BoostingParams, Round, RoundLosses};

/// Runs a round per seed, until `on_round` returns true. `initial_scores` holds those of every row, or
/// one row's for all.
pub fn fit_boosting(
    data: &TrainingSet,
    spec: &TreeSpec,
    params: &BoostingParams,
    initial_scores: &[f64],
    runtime: &Runtime,
    mut on_round: impl FnMut(Round) -> Result<bool>,
) -> Result<()> {
    let mut booster = Booster::new(data, spec, params, initial_scores, runtime)?;
    // Several trees of a round keep the threads busy by themselves.
    let keeps_threads_awake =
        params.loss.n_scores() == 1 && runtime.is_large(data.features.n_cells());
    for (index, &seed) in spec.seeds.iter().enumerate() {
        let mut run = || run_round(&mut booster, params, index, seed);
        let round = if keeps_threads_awake { runtime.with_threads_awake(run) } else { run() };
        if on_round(round?)? {
            break;
        }
    }
    Ok(())
}
