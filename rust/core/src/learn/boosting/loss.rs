//! What boosting minimises.

use std::f64::consts::LN_2;

use crate::Result;
use crate::criterion::{Criterion, Derivatives, SquaredError, Target, WeightedTarget};
use crate::data::weights::WeightedRows;
use crate::error::ensure;
use crate::math::exponential::{exp, logistic};
use crate::math::logarithm::{log2, log2_1p};
use crate::math::quantile::{Interpolation, quantile};
use crate::math::scaling::{check_finite_targets, scaler, target_exponent};

/// A class without rows starts from this probability, so that its score is finite.
const MIN_PRIOR: f64 = f64::EPSILON;
/// The last share of the way to a tied target, over which a row's gradient fades to zero.
const FADE: f64 = 0.1;
/// A row whose score equals its target may take any subgradient. Rounds cycle through these shares of
/// the gradient of a score over (positive) or under (negative) the target. With zero alone, the same
/// splits could win for ever and move no leaf. With a whole share, a round could have nothing to split.
const SUBGRADIENT_SHARES: [f64; 4] = [0.0, -0.875, 0.0, 0.875];
// scikit-learn's tests match these two fragments.
const POISSON_RULE: &str = "loss='poisson' requires non-negative y and sum(y) > 0";
const TWEEDIE_RULE: &str = "loss='tweedie' requires non-negative y and sum(y) > 0";
const GAMMA_RULE: &str = "loss='gamma' requires strictly positive y";

/// A loss of one row, given its target `y` and its score.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Loss {
    /// Half the squared residual.
    SquaredError,
    /// The size of the residual.
    AbsoluteError(Ties),
    /// Squared up to this quantile of the residuals' sizes, and linear beyond.
    Huber(f64),
    /// The pinball loss, whose minimum is at this quantile.
    Quantile(f64, Ties),
    /// Half the Poisson deviance. The score is the logarithm of the prediction.
    Poisson,
    /// Half the gamma deviance. The score is the logarithm of the prediction.
    Gamma,
    /// The negative log likelihood of two classes. The score is the log odds.
    Binomial,
    /// The negative log likelihood of so many classes, each with a score.
    Multinomial(usize),
    /// AdaBoost's loss of two classes. The score is half the log odds.
    Exponential,
    /// Half the Tweedie deviance, whose variance goes with this power of the mean, strictly between
    /// Poisson's 1 and gamma's 2. The score is the logarithm of the prediction.
    Tweedie(f64),
}

/// How a loss with a kink at the target treats the rows that have reached it.
///
/// Its gradient is only a sign, and a leaf moves by a quantile of its residuals. If that quantile is
/// a target that many rows share, they sit on it, or approach it for ever, with the sign of the rows
/// that have further to go. No split then parts the two, and boosting stalls.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Ties {
    /// No target is common. A row on its target counts as above its score, as in scikit-learn.
    Rare,
    /// A row's gradient fades out as it nears its target.
    Common {
        /// The score that rows set out from, which gives "near" its scale.
        start: f64,
        /// The number of rounds before this one.
        round: usize,
    },
}

impl Ties {
    /// A row's gradient, given that of a score `over` its target and that of one `under` it.
    #[inline(always)]
    fn gradient(self, y: f64, score: f64, over: f64, under: f64) -> f64 {
        let full = if score > y { over } else { under };
        match self {
            Self::Rare => full,
            Self::Common { round, .. } if score == y => {
                let share = SUBGRADIENT_SHARES[round % SUBGRADIENT_SHARES.len()];
                share.abs() * if share > 0.0 { over } else { under }
            }
            Self::Common { start, .. } => {
                full * ((score - y) / (FADE * (start - y))).abs().min(1.0)
            }
        }
    }
}

/// Consecutive rows: their targets, and their scores row by row.
#[derive(Clone, Copy)]
pub(crate) struct ScoredRows<'a> {
    pub y: &'a [f64],
    pub scores: &'a [f64],
}

impl Loss {
    /// The number of scores per row.
    pub fn n_scores(self) -> usize {
        if let Self::Multinomial(classes) = self { classes } else { 1 }
    }

    /// The loss as it is so many rounds later.
    pub(crate) fn after_rounds(mut self, rounds: usize) -> Self {
        if let Self::AbsoluteError(Ties::Common { round, .. })
        | Self::Quantile(_, Ties::Common { round, .. }) = &mut self
        {
            *round += rounds;
        }
        self
    }

    /// Whether scores are logarithms, so that a long step can overshoot by any amount.
    pub(crate) fn has_link(self) -> bool {
        !matches!(
            self,
            Self::SquaredError | Self::AbsoluteError(_) | Self::Huber(_) | Self::Quantile(..)
        )
    }

    /// Checks that every target is one that the loss takes.
    pub fn check(self, y: &[f64]) -> Result<()> {
        check_finite_targets(y)?;
        let all = |holds: &dyn Fn(f64) -> bool| y.iter().all(|&y| holds(y));
        let classes = self.n_scores().max(2) as f64;
        if let Some(rule) = self.non_negative_rule() {
            ensure!(all(&|y| y >= 0.0), "A target is negative, but {rule}.");
        }
        match self {
            Self::Gamma => {
                ensure!(all(&|y| y > 0.0), "A target is zero or negative, but {GAMMA_RULE}.");
            }
            Self::Binomial | Self::Multinomial(_) | Self::Exponential => {
                let is_class = |y: f64| y < classes && f64::from(y as u32) == y;
                ensure!(all(&is_class), "y has a class index out of range");
            }
            _ => {}
        }
        Ok(())
    }

    /// The rule to quote, if the loss takes zeros but needs a positive mean.
    fn non_negative_rule(self) -> Option<&'static str> {
        match self {
            Self::Poisson => Some(POISSON_RULE),
            Self::Tweedie(_) => Some(TWEEDIE_RULE),
            _ => None,
        }
    }

    /// Whether gradients are in the units of the targets.
    pub(crate) fn follows_targets(self) -> bool {
        matches!(self, Self::SquaredError | Self::Huber(_))
    }

    /// The quantile of its residuals that a leaf starts from, if it does.
    pub(crate) fn leaf_quantile(self) -> Option<f64> {
        match self {
            Self::AbsoluteError(_) | Self::Huber(_) => Some(0.5),
            Self::Quantile(level, _) => Some(level),
            _ => None,
        }
    }

    /// The best constant scores; for the Huber loss, the median.
    pub fn baseline(self, y: &[f64], weights: Option<&[f64]>) -> Result<Vec<f64>> {
        let rows = weighted_rows(y, weights)?;
        self.check(y)?;
        let weighted = || rows.iter().map(|(id, weight)| (y[id as usize], weight));
        if let Some(rule) = self.non_negative_rule() {
            ensure!(
                weighted().any(|(y, _)| y > 0.0),
                "Every row that has weight has a target of zero, but {rule}."
            );
        }
        let mean = || {
            let exponent = target_exponent(y).unwrap_or(0);
            let sample = |(y, weight)| WeightedTarget::new(scaler(-exponent)(y), weight);
            let (criterion, mut mean) = (SquaredError::new(), Vec::new());
            criterion.value(
                &criterion.summarise(&weighted().map(sample).collect::<Vec<_>>()),
                &mut mean,
            );
            libm::scalbn(mean[0], exponent)
        };
        let interpolation =
            if rows.range.ratio() > 1.0 { Interpolation::Lower } else { Interpolation::Linear };
        let quantile = |level| quantile(&mut weighted().collect::<Vec<_>>(), level, interpolation);
        let log_priors = |classes: usize| {
            let mut totals = vec![0.0; classes];
            weighted().for_each(|(y, weight)| totals[y as usize] += weight);
            let total = rows.total();
            totals
                .into_iter()
                .map(|weight| libm::log((weight / total).max(MIN_PRIOR)))
                .collect::<Vec<_>>()
        };
        let log_odds = || {
            let logs = log_priors(2);
            logs[1] - logs[0]
        };
        Ok(match self {
            Self::SquaredError => vec![mean()],
            Self::AbsoluteError(_) | Self::Huber(_) => vec![quantile(0.5)],
            Self::Quantile(level, _) => vec![quantile(level)],
            Self::Poisson | Self::Gamma | Self::Tweedie(_) => vec![libm::log(mean())],
            Self::Binomial => vec![log_odds()],
            Self::Exponential => vec![log_odds() / 2.0],
            Self::Multinomial(classes) => {
                let logs = log_priors(classes);
                let centre = logs.iter().sum::<f64>() / classes as f64;
                logs.into_iter().map(|log| log - centre).collect()
            }
        })
    }

    /// The weighted mean loss of rows whose scores are given row by row.
    pub fn mean(self, y: &[f64], scores: &[f64], weights: Option<&[f64]>) -> Result<f64> {
        ensure!(scores.len() == y.len() * self.n_scores(), "every row needs its scores");
        let (rows, scored) = (weighted_rows(y, weights)?, ScoredRows { y, scores });
        self.check(y)?;
        let weighted = rows.iter().map(|(id, weight)| (id as usize, weight));
        let mut losses = vec![0.0; y.len()];
        self.write_losses(scored, self.huber_delta(scored, weighted.clone()), &mut losses);
        Ok(weighted.map(|(row, weight)| weight * losses[row]).sum::<f64>() / rows.total())
    }

    /// The size of residual at which the Huber loss turns linear, given rows and their weights.
    pub(crate) fn huber_delta(
        self,
        scored: ScoredRows,
        rows: impl Iterator<Item = (usize, f64)>,
    ) -> f64 {
        let Self::Huber(level) = self else { return f64::INFINITY };
        let size =
            |(row, weight): (usize, f64)| ((scored.y[row] - scored.scores[row]).abs(), weight);
        let mut sizes: Vec<_> = rows.map(size).collect();
        let huber_delta = quantile(&mut sizes, level, Interpolation::Lower);
        if huber_delta > 0.0 {
            return huber_delta;
        }
        // At zero the loss would be flat, so only the rows that are not fitted exactly count.
        sizes.retain(|&(size, _)| size > 0.0);
        if sizes.is_empty() { 0.0 } else { quantile(&mut sizes, level, Interpolation::Lower) }
    }

    #[inline(always)]
    pub(crate) fn write_losses(self, scored: ScoredRows, huber_delta: f64, out: &mut [f64]) {
        let ln = |x: f64| log2(x) * LN_2;
        match self {
            Self::SquaredError | Self::Huber(_) => scored.map(out, |y, score| {
                let (size, quadratic) = ((y - score).abs(), (y - score).abs().min(huber_delta));
                quadratic * (size - quadratic / 2.0)
            }),
            Self::AbsoluteError(_) => scored.map(out, |y, score| (y - score).abs()),
            Self::Quantile(level, _) => {
                scored.map(out, |y, score| (level * (y - score)).max((1.0 - level) * (score - y)))
            }
            Self::Poisson => scored.map(out, |y, score| exp(score) - y + y * (ln(y) - score)),
            Self::Gamma => scored.map(out, |y, score| y * exp(-score) - 1.0 + (score - ln(y))),
            Self::Tweedie(power) => scored.map(out, |y, score| {
                let (falling, rising) = (1.0 - power, 2.0 - power);
                let at_target =
                    if y > 0.0 { exp(rising * ln(y)) / (falling * rising) } else { 0.0 };
                at_target - y * exp(falling * score) / falling + exp(rising * score) / rising
            }),
            Self::Binomial => scored.map(out, |y, score| {
                let wrong_way = score * (1.0 - 2.0 * y);
                wrong_way.max(0.0) + log2_1p(exp(-score.abs())) * LN_2
            }),
            Self::Exponential => scored.map(out, |y, score| exp(score * (1.0 - 2.0 * y))),
            Self::Multinomial(classes) => {
                let Odds { totals, greatest, .. } = scored.odds(classes);
                for (row, loss) in out.iter_mut().enumerate() {
                    let true_score = scored.scores[row * classes + scored.y[row] as usize];
                    *loss = greatest[row] - true_score;
                }
                // Apart from the indexing, so that it vectorises.
                for (loss, total) in out.iter_mut().zip(totals) {
                    *loss += ln(total);
                }
            }
        }
    }

    /// Writes each row's derivatives, into a slice for each score. Where the loss has no curvature
    /// to speak of, the hessian is one.
    #[inline(always)]
    pub(crate) fn write_derivatives(
        self,
        scored: ScoredRows,
        huber_delta: f64,
        out: &mut [&mut [Derivatives]],
    ) {
        let flat = |gradient: f64| Derivatives { gradient, hessian: 1.0 };
        let curved = |gradient: f64, hessian: f64| Derivatives { gradient, hessian };
        let first = &mut *out[0];
        match self {
            Self::SquaredError => scored.map(first, |y, score| flat(score - y)),
            Self::Huber(_) => {
                scored.map(first, |y, score| flat((score - y).min(huber_delta).max(-huber_delta)))
            }
            Self::AbsoluteError(ties) => {
                scored.map(first, |y, score| flat(ties.gradient(y, score, 1.0, -1.0)))
            }
            Self::Quantile(level, ties) => {
                scored.map(first, |y, score| flat(ties.gradient(y, score, 1.0 - level, -level)))
            }
            Self::Poisson => scored.map(first, |y, score| curved(exp(score) - y, exp(score))),
            Self::Gamma => {
                scored.map(first, |y, score| curved(1.0 - y * exp(-score), y * exp(-score)))
            }
            Self::Tweedie(power) => scored.map(first, |y, score| {
                let (up, down) = (y * exp((1.0 - power) * score), exp((2.0 - power) * score));
                curved(down - up, (power - 1.0) * up + (2.0 - power) * down)
            }),
            Self::Binomial => scored.map(first, |y, score| {
                let [no, yes] = logistic(score);
                curved((1.0 - y) * yes - y * no, yes * no)
            }),
            Self::Exponential => scored.map(first, |y, score| {
                let sign = 1.0 - 2.0 * y;
                curved(sign * exp(sign * score), exp(sign * score))
            }),
            Self::Multinomial(classes) => {
                let Odds { by_class, totals, .. } = scored.odds(classes);
                for ((class, out), odds) in
                    (0u32..).zip(out).zip(by_class.chunks_exact(totals.len().max(1)))
                {
                    for (((out, odds), total), &y) in
                        out.iter_mut().zip(odds).zip(&totals).zip(scored.y)
                    {
                        let probability = odds / total;
                        *out = curved(
                            if y == class.into() { probability - 1.0 } else { probability },
                            probability * (1.0 - probability),
                        );
                    }
                }
            }
        }
    }
}

fn weighted_rows(y: &[f64], weights: Option<&[f64]>) -> Result<WeightedRows> {
    ensure!(!y.is_empty(), "y is empty");
    WeightedRows::new(y.len(), weights)
}

/// The numerators of a softmax: the exponential of each score less its row's greatest, so that none
/// overflows.
struct Odds {
    /// A class at a time, so that loops over them vectorise.
    by_class: Vec<f64>,
    /// By row.
    totals: Vec<f64>,
    greatest: Vec<f64>,
}

impl ScoredRows<'_> {
    #[inline(always)]
    fn odds(self, classes: usize) -> Odds {
        let rows = self.y.len();
        let (mut by_class, mut totals, mut greatest) =
            (vec![0.0; rows * classes], vec![0.0; rows], vec![f64::MIN; rows]);
        for (class, column) in by_class.chunks_exact_mut(rows.max(1)).enumerate() {
            for (odds, scores) in column.iter_mut().zip(self.scores.chunks_exact(classes)) {
                *odds = scores[class];
            }
            for (odds, greatest) in column.iter().zip(&mut greatest) {
                *greatest = if *odds > *greatest { *odds } else { *greatest };
            }
        }
        for column in by_class.chunks_exact_mut(rows.max(1)) {
            for ((odds, greatest), total) in column.iter_mut().zip(&greatest).zip(&mut totals) {
                *odds = exp(*odds - greatest);
                *total += *odds;
            }
        }
        Odds { by_class, totals, greatest }
    }

    #[inline(always)]
    fn map<T>(self, out: &mut [T], of_row: impl Fn(f64, f64) -> T) {
        for ((out, &y), &score) in out.iter_mut().zip(self.y).zip(self.scores) {
            *out = of_row(y, score);
        }
    }
}
