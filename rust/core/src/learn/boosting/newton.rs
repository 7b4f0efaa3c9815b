//! The criterion, limits and units of trees that split by gradients and hessians.

use std::f64::consts::LN_2;

use super::Loss;
use crate::Result;
use crate::criterion::Newton;
use crate::data::weights::{WeightRange, total};
use crate::error::ensure;
use crate::learn::trainer::Trainer;
use crate::math::exponential::exp;
use crate::math::logarithm::log2;
use crate::math::scaling::{scaler, target_exponent};
use crate::model::{Tree, Values};
use crate::split::{GrowthLimits, LeafRows, TreeContext};

/// Hessians are packed only if no weight is more than this many times another.
const MAX_PACKED_RATIO: f64 = 256.0;
/// Beyond this ratio of weights, subtraction leaves too little of a light bin.
const MAX_SUBTRACTED_RATIO: f64 = (1u64 << 40) as f64;
/// How far from one a typical row's hessian, or a weight, may be for products of three sums to stay in range.
const MAX_MODERATE_RATIO: f64 = 1e30;
/// A leaf needs this share of a typical row's hessian, or its step is all noise.
const MIN_HESSIAN: f64 = 4e-3;

/// The parameters of trees that split by Newton's criterion.
pub struct NewtonParams {
    /// Added to every leaf's hessian.
    pub l2: f64,
    /// The groups of features that one branch may combine; empty for no limit.
    pub interactions: Vec<Vec<u32>>,
    /// Whether each feature tries one random split instead of all.
    pub random_splits: bool,
    /// A node's step is pulled towards its parent's as if by so many rows.
    pub smoothing_rows: f64,
}

/// Sums over rows, from which a typical hessian follows.
#[derive(Clone, Copy)]
pub struct TrainingTotals {
    pub rows: f64,
    pub weight: f64,
    pub log_weights: f64,
    pub weighted_targets: f64,
}

impl TrainingTotals {
    pub fn new(y: &[f64], weights: Option<&[f64]>) -> Self {
        let rows = y.len() as f64;
        let Some(weights) = weights else {
            return Self { rows, weight: rows, log_weights: 0.0, weighted_targets: y.iter().sum() };
        };
        Self {
            rows,
            weight: total(weights),
            log_weights: weights.iter().map(|&weight| log2(weight) * LN_2).sum(),
            weighted_targets: weights.iter().zip(y).map(|(weight, y)| weight * y).sum(),
        }
    }
}

/// The units of the derivatives.
#[derive(Clone, Copy)]
pub struct GradientUnits {
    loss: Loss,
    range: WeightRange,
    /// Gradients are divided by two to this power, to keep their squares in range.
    pub gradient_exponent: i32,
    typical_weight: f64,
    typical_hessian: f64,
}

impl GradientUnits {
    /// Of the targets, `y` need only include the one of the greatest size.
    pub fn new(
        loss: Loss,
        y: &[f64],
        range: WeightRange,
        training_totals: TrainingTotals,
    ) -> Result<Self> {
        let TrainingTotals { rows, weight, log_weights, weighted_targets } = training_totals;
        let unweighted_hessian = match loss {
            Loss::Poisson => weighted_targets / weight,
            Loss::Tweedie(power) => exp((2.0 - power) * log2(weighted_targets / weight) * LN_2),
            Loss::Binomial | Loss::Multinomial(_) => 0.25,
            _ => 1.0,
        };
        let gradient_exponent =
            if loss.follows_targets() { target_exponent(y)?.clamp(-1000, 1000) } else { 0 };
        // The weights' geometric mean is not swayed by a few.
        let typical_weight = exp(log_weights / rows);
        let typical_hessian = typical_weight * unweighted_hessian;
        Ok(Self { loss, range, gradient_exponent, typical_weight, typical_hessian })
    }

    /// What gradients are multiplied by.
    pub fn gradient_unit(self) -> f64 {
        scaler(-self.gradient_exponent)(1.0)
    }

    /// Whether hessians can be packed into few bits: none may be large, or so small that rounding
    /// shows.
    pub fn suit_packed_hessians(self) -> bool {
        !matches!(self.loss, Loss::Poisson | Loss::Gamma | Loss::Tweedie(_) | Loss::Exponential)
            && self.range.ratio() <= MAX_PACKED_RATIO
    }

    /// Whether histograms may be subtracted, given the rows' scaled weights. It is the lightest leaf that must
    /// not be lost beside the heaviest row, and a leaf weighs more than the lightest row does.
    pub fn suit_subtraction(self, weights: Option<&[f64]>, min_leaf_rows: usize) -> bool {
        let Some(weights) = weights.filter(|_| !self.range.is_subtractable()) else { return true };
        let mut weights = weights.to_vec();
        let last = min_leaf_rows.clamp(1, weights.len()) - 1;
        weights.select_nth_unstable_by(last, f64::total_cmp);
        // With a link, a leaf needs a share of a typical row's hessian, whatever the lightest rows weigh.
        let by_hessian = if self.loss.has_link() { self.typical_weight } else { 0.0 };
        let least = total(&weights[..=last]).max(by_hessian);
        let greatest = scaler(-self.range.exponent())(self.range.greatest);
        self.range.ratio() <= MAX_SUBTRACTED_RATIO
            && WeightRange { least, greatest }.is_subtractable()
    }

    /// Whether derivatives are of a size that the gradient histogram splitter can multiply together.
    pub fn are_moderate(self) -> bool {
        (1.0 / MAX_MODERATE_RATIO..MAX_MODERATE_RATIO).contains(&self.typical_hessian)
            && self.range.ratio() < MAX_MODERATE_RATIO
    }
}

impl NewtonParams {
    pub(crate) fn check(&self, n_features: usize) -> Result<()> {
        ensure!(
            self.interactions.iter().flatten().all(|&feature| (feature as usize) < n_features),
            "an interaction names a feature that X does not have"
        );
        Ok(())
    }

    /// What a tree's growth needs besides its rows, and a tree without nodes.
    pub(crate) fn context_and_empty_tree<'a>(
        &self,
        trainer: &'a Trainer,
        GradientUnits { loss, range, gradient_exponent, typical_hessian, .. }: GradientUnits,
        leaves: Option<&'a LeafRows>,
    ) -> (TreeContext<'a, Newton>, Tree) {
        let limits = GrowthLimits {
            min_leaf_weight: if loss.has_link() { MIN_HESSIAN * typical_hessian } else { 0.0 },
            interactions: self.interactions.clone(),
            random_splits: self.random_splits,
            subtractable: range.is_subtractable(),
            ..trainer.limits()
        };
        let criterion = Newton { l2: scaler(-range.exponent())(self.l2), typical_hessian };
        let impurity_exponent = 2 * gradient_exponent + range.exponent();
        (
            trainer.context(criterion, limits, gradient_exponent, leaves),
            trainer.empty_tree(Values::for_regression(1), 0, impurity_exponent),
        )
    }
}
