//! One tree, or a forest.

use super::growth::{Plan, grow_planted};
use super::link::{Link, Spread};
use super::protocol::{Draw, Measure, Order, Question, with_criterion};
use super::subtrees::complete;
use super::survey::Survey;
use crate::error::ensure;
use crate::learn::Impurity;
use crate::learn::cart::Scale;
use crate::learn::ensembles::Members;
use crate::learn::ensembles::forest::balancing_factors;
use crate::learn::training_set::target_exponent;
use crate::learn::weighing::WeightRange;
use crate::math::rng::Rng;
use crate::model::Tree;
use crate::runtime::Runtime;
use crate::{Error, Result};

/// No count is more than this many times the greatest mean, or one.
const COUNT_HEADROOM: f64 = 32.0;

/// How the trees of a forest differ.
#[derive(Clone, Copy)]
pub struct Resampling {
    /// How many rows a tree draws on average, in proportion to their weights; `None` gives it all.
    pub draws: Option<f64>,
    /// Whether the classes are made equally heavy in each draw.
    pub balances: bool,
}

/// Grows a tree per seed, and calls `on_tree` after each. They are a forest's if there is a `resampling`.
pub fn fit_trees(
    spread: Spread,
    members: &Members,
    resampling: Option<Resampling>,
    runtime: &Runtime,
    on_tree: impl Fn() -> Result<()>,
) -> Result<Vec<Tree>> {
    let (params, classes) =
        (members.params, spread.n_classes.first().map_or(0, |&count| count as usize));
    ensure!(!params.random_splits, "random cuts need the rows in memory");
    let link = &mut Link::new(spread);
    let survey = Survey::new(link, params)?;
    let is_plain = survey.range.is_plain() && resampling.is_none_or(|own| own.draws.is_none());
    let measure = match params.criterion {
        Impurity::AbsoluteError => {
            return Err(Error::Invalid("absolute error needs the rows in memory".into()));
        }
        Impurity::Gini if is_plain => Measure::Gini(classes),
        Impurity::Entropy if is_plain => Measure::Entropy(classes),
        Impurity::Gini => Measure::WeightedGini(classes),
        Impurity::Entropy => Measure::WeightedEntropy(classes),
        Impurity::SquaredError => Measure::SquaredError,
        Impurity::Poisson => Measure::Poisson,
    };
    let (mut trainer, bins) = survey.encode(link, params, runtime)?;
    trainer.in_ensemble = resampling.is_some();
    trainer.in_forest = resampling.is_some();
    let planter =
        Planter { survey: &survey, measure, classes, target_exponent: target_exponent(&survey.y)? };

    let fit = |&seed: &u64| {
        let scale = planter.plant(link, resampling, seed)?;
        let (limits, empty) = trainer.begin(survey.targets(spread.n_classes), scale);
        let (max_leaves, may_move) = (params.max_leaf_nodes, params.max_leaf_nodes.is_none());
        let mut grown = with_criterion!(measure, criterion => {
            let context = &trainer.context(criterion, limits, scale.target_exponent, None);
            grow_planted(link, Plan { context, bins: &bins, max_leaves, may_move }, &[seed], &empty)
        })?;
        let tree = members.pruned(complete(&spread, &trainer, scale, grown.remove(0))?);
        on_tree().map(|()| tree)
    };
    members.seeds.iter().map(fit).collect()
}

struct Planter<'a> {
    survey: &'a Survey,
    measure: Measure,
    classes: usize,
    target_exponent: i32,
}

impl Planter<'_> {
    fn plant(&self, link: &mut Link, resampling: Option<Resampling>, seed: u64) -> Result<Scale> {
        let (&Self { measure, target_exponent, .. }, [_, weight, ..]) =
            (self, self.survey.moments());
        let Some(Resampling { draws: Some(draws), balances }) = resampling else {
            link.order(Order::Plant { measure, target_exponent, draw: None });
            return Ok(Scale { range: self.survey.range, weight, target_exponent });
        };
        // Weights have been scaled to less than two.
        let rate = draws / weight;
        let range = WeightRange { least: 1.0, greatest: COUNT_HEADROOM * (2.0 * rate).max(1.0) };
        let mut draw = Draw { seed, rate, factors: Vec::new(), range };
        let mut totals = self.plant_draw(link, &draw)?;
        // A very small draw may come out empty.
        while totals.iter().all(|&total| total == 0.0) {
            draw.seed = Rng::new(draw.seed, 0).bits();
            totals = self.plant_draw(link, &draw)?;
        }
        if balances {
            let counts: Vec<f64> =
                totals.iter().map(|&total| libm::scalbn(total, range.exponent())).collect();
            draw.factors = balancing_factors(&counts);
            for &factor in &draw.factors {
                draw.range.least = draw.range.least.min(factor);
                draw.range.greatest = draw.range.greatest.max(factor * range.greatest);
            }
            totals = self.plant_draw(link, &draw)?;
        }
        Ok(Scale { range: draw.range, weight: totals.iter().sum(), target_exponent })
    }

    /// Returns the weight of each class, or of all rows.
    fn plant_draw(&self, link: &mut Link, draw: &Draw) -> Result<Vec<f64>> {
        let Self { measure, classes, target_exponent, .. } = *self;
        link.order(Order::Plant { measure, target_exponent, draw: Some(draw.clone()) });
        let ([by_shard], width) =
            (link.ask_one(Question::Planted { classes })?.into_array(), classes.max(1));
        Ok((0..width).map(|class| by_shard[class..].iter().step_by(width).sum()).collect())
    }
}
