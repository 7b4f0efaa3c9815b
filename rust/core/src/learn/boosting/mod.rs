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
    runtime.with_threads_awake(|| {
        for (index, &seed) in spec.seeds.iter().enumerate() {
            if on_round(run_round(&mut booster, params, index, seed)?)? {
                break;
            }
        }
        Ok(())
    })
}
