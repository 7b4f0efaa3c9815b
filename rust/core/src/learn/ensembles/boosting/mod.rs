//! Gradient boosting. Each round:
//!
//! 1. takes the derivatives of the loss at every row's scores;
//! 2. grows a tree per score: on the gradients by squared error, or by Newton's criterion;
//! 3. sets the leaves to what lowers the loss, if growth has not;
//! 4. adds the trees to the scores, shortening a step that would overshoot.

mod leaves;
mod loss;
mod scores;

use super::Members;
use super::bootstrap::subsample;
use crate::criterion::{Derivatives, Newton};
use crate::data::Features;
use crate::error::ensure;
use crate::learn::trainer::Trainer;
use crate::learn::training_set::{Weighing, scaler, target_exponent};
use crate::learn::{Targets, TrainingSet};
use crate::model::{Tree, Values};
use crate::quantile::Between;
use crate::runtime::Runtime;
use crate::split::{Dice, IndexedSplitter, IndexedTable, LeafRows, Rules};
use crate::{Error, Result};
use leaves::{Fitted, restore_monotonicity};
pub use loss::Loss;
use scores::{Scores, Step};

/// Where scores are logarithms, no leaf moves them by more than this.
const MAX_STEP: f64 = 5.0;
/// A step up to this long cannot raise such a loss, so only longer ones are checked.
const SAFE_STEP: f64 = 1.0;
const MAX_HALVINGS: usize = 30;
const MAX_PACKED_RATIO: f64 = 256.0;
/// A leaf of a Newton tree needs this share of a typical row's hessian, or its step is all noise.
const MIN_HESSIAN: f64 = 4e-3;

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

/// The parameters of trees that split by Newton's criterion.
pub struct NewtonParams {
    /// Added to every leaf's hessian.
    pub l2: f64,
    /// The groups of features that one branch may combine; empty for no limit.
    pub interactions: Vec<Vec<u32>>,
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
    members: &Members,
    boosting: &Boosting,
    runtime: &Runtime,
    mut on_round: impl FnMut(Round) -> Result<bool>,
) -> Result<()> {
    let mut booster = Booster::new(data, members, boosting, runtime)?;
    for &seed in members.seeds {
        if on_round(booster.run_round(seed)?)? {
            break;
        }
    }
    Ok(())
}

struct Booster<'a> {
    trainer: Trainer<'a>,
    members: &'a Members<'a>,
    boosting: &'a Boosting<'a>,
    scores: Scores<'a>,
    /// Gradients are divided by two to this power, to keep their squares in range.
    gradient_exponent: i32,
    typical_hessian: f64,
    /// Set if trees can be grown on it, which is fastest.
    table: Option<IndexedTable>,
    /// For each score, by row of the table, its leaf in the latest tree.
    leaves: Vec<Vec<u32>>,
}

impl<'a> Booster<'a> {
    fn new(
        data: &TrainingSet<'a>,
        members: &'a Members<'a>,
        boosting: &'a Boosting<'a>,
        runtime: &'a Runtime,
    ) -> Result<Self> {
        let Targets::Numbers { values: y, n_outputs: 1 } = data.targets else {
            return Err(Error::Invalid("boosting takes one number per row as its target".into()));
        };
        let (mut trainer, rows) = Trainer::new(data, members.params, runtime)?;
        let groups = boosting.newton.iter().flat_map(|newton| &newton.interactions);
        ensure!(
            groups.flatten().all(|&f| (f as usize) < data.features.n_columns()),
            "an interaction names a feature that X does not have"
        );
        let (&Boosting { loss, start, .. }, width) = (boosting, boosting.loss.n_scores());
        loss.check(y)?;
        ensure!(
            [width, width * y.len()].contains(&start.len()),
            "every row needs its first scores"
        );
        ensure!(start.iter().all(|score| score.is_finite()), "the first scores must be finite");
        let start_of =
            |id: usize| if start.len() == width { start } else { &start[id * width..][..width] };
        let scores = rows.ids.iter().flat_map(|&id| start_of(id as usize)).copied().collect();

        // The table packs hessians, which must be neither large nor so small that rounding shows.
        let packs = !matches!(loss, Loss::Poisson | Loss::Gamma | Loss::Exponential)
            && rows.ratio <= MAX_PACKED_RATIO;
        let is_indexed = packs
            && boosting.newton.is_some()
            && boosting.subsample >= 1.0
            && !matches!(data.features, Features::Sparse(_));
        let table =
            is_indexed.then(|| IndexedTable::new(&trainer.source, &rows.ids, runtime)).flatten();
        match table {
            Some(_) => trainer.in_ensemble = true,
            None => trainer.share_columns(data, &rows),
        }

        let typical_hessian = loss.typical_hessian(y, &rows);
        let follows_targets = matches!(loss, Loss::SquaredError | Loss::Huber(_));
        let gradient_exponent =
            if follows_targets { target_exponent(y)?.clamp(-1000, 1000) } else { 0 };
        let leaves = vec![vec![0; y.len()]; width];
        let y = rows.ids.iter().map(|&id| y[id as usize]).collect();
        let scores = Scores { loss, rows, y, scores, knee: f64::INFINITY, runtime };
        Ok(Self {
            trainer,
            members,
            boosting,
            scores,
            gradient_exponent,
            typical_hessian,
            table,
            leaves,
        })
    }

    fn run_round(&mut self, seed: u64) -> Result<Round> {
        let (&Boosting { loss, measure, subsample: share, .. }, rows) =
            (self.boosting, self.scores.y.len());
        let bag =
            (share < 1.0).then(|| subsample(rows, ((share * rows as f64) as usize).max(1), seed));
        let bag = bag.as_deref();
        let weighted = (0..rows).map(|position| (position, self.scores.weight(position)));
        self.scores.knee = loss.knee(self.scores.scored(0..rows), weighted);
        let before = (measure && bag.is_some()).then(|| self.scores.mean_losses(bag));

        let mut leaves = std::mem::take(&mut self.leaves);
        let derivatives =
            self.scores.derivatives(scaler(-self.gradient_exponent)(1.0), self.table.is_some());
        let tasks: Vec<_> = (0..).zip(derivatives).zip(&mut leaves).collect();
        let mut trees =
            self.trainer.runtime.map_large(tasks, |((score, derivatives), leaves)| {
                self.fit_tree(derivatives, bag, Dice::new(seed, score).bits(), leaves)
            })?;
        self.advance(&mut trees, &leaves, bag);
        self.leaves = leaves;

        let after = if measure { self.scores.mean_losses(bag) } else { [f64::NAN; 2] };
        Ok(Round {
            trees,
            losses: [after[0], before.map_or(f64::NAN, |before| before[1]), after[1]],
        })
    }

    /// Fits one score's tree, and writes each row's leaf.
    fn fit_tree(
        &self,
        derivatives: Vec<Derivatives>,
        bag: Option<&[bool]>,
        seed: u64,
        leaves: &mut [u32],
    ) -> Result<Tree> {
        let (loss, groups) = (self.boosting.loss, bag.is_none().then(LeafRows::default));
        let (tree, derivatives) = match &self.boosting.newton {
            Some(newton) => {
                (self.grow_by_newton(newton, derivatives, bag, seed, groups.as_ref())?, None)
            }
            None => (
                self.grow_on_gradients(&derivatives, bag, seed, groups.as_ref())?,
                Some(derivatives),
            ),
        };
        let mut tree = self.members.pruned(tree);
        self.trainer.find_leaves(&tree, groups, leaves)?;

        let fitted = Fitted { scores: &self.scores, bag, leaves };
        let values = tree.values.dense_mut().expect("regression stores every value");
        match (loss, derivatives) {
            (Loss::SquaredError, _) => return Ok(tree),
            (Loss::AbsoluteError | Loss::Quantile(_) | Loss::Huber(_), derivatives) => {
                let evenly = derivatives.is_none() && self.scores.rows.ratio == 1.0;
                fitted.set_quantiles(
                    if evenly { Between::Interpolated } else { Between::Lower },
                    values,
                );
            }
            (_, None) => return Ok(tree),
            (_, Some(derivatives)) => {
                // One class's step changes the others' probabilities as well.
                let classes = loss.n_scores() as f64;
                let factor = if classes > 1.0 { (classes - 1.0) / classes } else { 1.0 };
                fitted.set_newton_steps(
                    &derivatives,
                    scaler(self.gradient_exponent)(factor),
                    values,
                );
            }
        }
        if self.members.params.monotonic.iter().any(|&direction| direction != 0) {
            restore_monotonicity(&tree.nodes, &self.members.params.monotonic, values);
        }
        Ok(tree)
    }

    fn grow_on_gradients(
        &self,
        derivatives: &[Derivatives],
        bag: Option<&[bool]>,
        seed: u64,
        leaves: Option<&LeafRows>,
    ) -> Result<Tree> {
        let (rows, unscaled) = (&self.scores.rows, scaler(self.gradient_exponent));
        let mut values = vec![0.0; self.trainer.source.features.n_rows()];
        for ((id, weight), row) in rows.iter().zip(derivatives) {
            values[id as usize] = unscaled(-row.gradient / weight);
        }
        let weights = rows.weights.clone().map(|weights| in_bag(weights, bag));
        let rows = Weighing { ids: in_bag(rows.ids.clone(), bag), weights, ..*rows };
        self.trainer.fit(Targets::Numbers { values: &values, n_outputs: 1 }, rows, seed, leaves)
    }

    fn grow_by_newton(
        &self,
        newton: &NewtonParams,
        derivatives: Vec<Derivatives>,
        bag: Option<&[bool]>,
        seed: u64,
        leaves: Option<&LeafRows>,
    ) -> Result<Tree> {
        let (trainer, rows, exponent) = (&self.trainer, &self.scores.rows, self.gradient_exponent);
        let rules = Rules {
            min_leaf_weight: f64::from(self.boosting.loss.has_link())
                * MIN_HESSIAN
                * self.typical_hessian,
            interactions: newton.interactions.clone(),
            subtractable: rows.is_subtractable(),
            ..trainer.rules()
        };
        let criterion =
            Newton { l2: scaler(-rows.exponent)(newton.l2), typical_hessian: self.typical_hessian };
        let context = trainer.context(criterion, rules, exponent, leaves);
        let empty = trainer.empty_tree(Values::for_regression(1), 0, 2 * exponent + rows.exponent);
        let Some(table) = &self.table else {
            return trainer.grow(
                context,
                (in_bag(rows.ids.clone(), bag), in_bag(derivatives, bag)),
                &empty,
                seed,
            );
        };
        let tree = IndexedSplitter::grow(
            context,
            (table, &derivatives),
            (&empty, trainer.params.max_leaf_nodes),
            seed,
        )?;
        Ok(trainer.source.with_real_thresholds(tree))
    }

    /// Adds the trees to the scores. If that raises the loss, their values are halved until it does not.
    fn advance(&mut self, trees: &mut [Tree], leaves: &[Vec<u32>], bag: Option<&[bool]>) {
        let rate = self.boosting.learning_rate;
        let mut values: Vec<_> =
            trees.iter_mut().filter_map(|tree| tree.values.dense_mut()).collect();
        let mut is_safe = true;
        for value in values.iter_mut().flat_map(|values| values.iter_mut()) {
            if self.boosting.loss.has_link() {
                *value = value.clamp(-MAX_STEP / rate, MAX_STEP / rate);
                is_safe &= value.abs() * rate <= SAFE_STEP;
            }
        }
        let start =
            (!is_safe).then(|| (self.scores.scores.clone(), self.scores.mean_losses(bag)[0]));
        for halvings_left in (0..=MAX_HALVINGS).rev() {
            let steps = values.iter().zip(leaves).map(|(values, leaves)| Step { leaves, values });
            self.scores.advance(&steps.collect::<Vec<_>>(), rate);
            let Some((scores, loss)) = &start else { break };
            if halvings_left == 0 || self.scores.mean_losses(bag)[0] <= *loss {
                break;
            }
            self.scores.scores.copy_from_slice(scores);
            values.iter_mut().flat_map(|values| values.iter_mut()).for_each(|value| *value /= 2.0);
        }
    }
}

/// The items of the rows in the bag, or all if there is none.
fn in_bag<T>(mut items: Vec<T>, bag: Option<&[bool]>) -> Vec<T> {
    if let Some(mut bag) = bag.map(<[bool]>::iter) {
        items.retain(|_| bag.next() == Some(&true));
    }
    items
}
