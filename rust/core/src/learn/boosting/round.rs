//! One round of boosting, on rows in memory or on a cluster.

use super::leaves::LeafUpdate;
use super::{Loss, NewtonParams};
use crate::Result;
use crate::data::weights::WeightRange;
use crate::math::rng::Rng;
use crate::model::Tree;

/// Where scores are logarithms, no leaf moves them by more than this.
const MAX_STEP: f64 = 5.0;
/// A step up to this long cannot raise a loss on such scores, so only longer ones are checked.
const SAFE_STEP: f64 = 1.0;
const MAX_HALVINGS: usize = 30;

/// How to boost.
pub struct BoostingParams {
    /// What is minimised.
    pub loss: Loss,
    /// The share of each tree that is added.
    pub learning_rate: f64,
    /// The share of the rows that each round draws into its bag.
    pub subsample: f64,
    /// Set if splits are to use hessians as well as gradients.
    pub newton: Option<NewtonParams>,
    /// Whether each round's losses are wanted.
    pub measure_losses: bool,
}

/// What a round added.
pub struct Round {
    /// One for each score. Their values are yet to be multiplied by the learning rate.
    pub trees: Vec<Tree>,
    /// What they did to the loss.
    pub losses: RoundLosses,
}

/// A round's mean losses. Those that were not measured are NaN.
#[derive(Clone, Copy)]
pub struct RoundLosses {
    /// Of the rows in the bag, after the round.
    pub training: f64,
    /// Of the other rows, before the round.
    pub left_out_before: f64,
    /// Of the other rows, after the round.
    pub left_out_after: f64,
}

impl RoundLosses {
    pub(crate) const NOT_MEASURED: Self =
        Self { training: f64::NAN, left_out_before: f64::NAN, left_out_after: f64::NAN };
}

/// The training rows with their scores, wherever they are kept.
pub trait BoostingRows {
    fn weight_range(&self) -> WeightRange;

    /// Draws the round's bag, and takes the derivatives of `loss` at every row's scores.
    fn start_round(&mut self, loss: Loss, seed: u64);

    /// Grows a tree on each score's derivatives, given a seed for each, and sets its leaves.
    fn grow_trees(&mut self, seeds: &[u64], leaf_update: LeafUpdate) -> Result<Vec<Tree>>;

    /// The mean loss that the rows in the bag would have with `trees` added. Those are the round's
    /// trees, or none for the loss as it stands.
    fn loss_with(&mut self, trees: &[Tree]) -> Result<f64>;

    /// Adds the round's trees, times the learning rate, to the scores.
    fn add_to_scores(&mut self, trees: &[Tree]);

    fn measure_losses(&mut self) -> Result<RoundLosses>;
}

/// Runs the round that follows `index` others of this fit.
pub fn run_round(
    rows: &mut impl BoostingRows,
    params: &BoostingParams,
    index: usize,
    seed: u64,
) -> Result<Round> {
    let loss = params.loss.after_rounds(index);
    rows.start_round(loss, seed);

    let seeds: Vec<u64> =
        (0..loss.n_scores() as u64).map(|score| Rng::new(seed, score).bits()).collect();
    let leaf_update = LeafUpdate::choose(loss, params.newton.is_some(), rows.weight_range());
    let mut trees = rows.grow_trees(&seeds, leaf_update)?;
    if loss.has_link() {
        shorten_step(rows, &mut trees, params.learning_rate)?;
    }
    rows.add_to_scores(&trees);

    let losses =
        if params.measure_losses { rows.measure_losses()? } else { RoundLosses::NOT_MEASURED };
    Ok(Round { trees, losses })
}

/// Keeps a round from overshooting. It clips the values, as XGBoost's `max_delta_step` does, and then
/// halves them until they do not raise the loss: a backtracking line search.
fn shorten_step(
    rows: &mut impl BoostingRows,
    trees: &mut [Tree],
    learning_rate: f64,
) -> Result<()> {
    let limit = MAX_STEP / learning_rate;
    values(trees).for_each(|value| *value = value.clamp(-limit, limit));
    if values(trees).all(|value| value.abs() * learning_rate <= SAFE_STEP) {
        return Ok(());
    }
    let loss_before = rows.loss_with(&[])?;
    for _ in 0..MAX_HALVINGS {
        if rows.loss_with(trees)? <= loss_before {
            break;
        }
        values(trees).for_each(|value| *value /= 2.0);
    }
    Ok(())
}

fn values(trees: &mut [Tree]) -> impl Iterator<Item = &mut f64> {
    trees.iter_mut().filter_map(|tree| tree.values.dense_mut()).flatten()
}
