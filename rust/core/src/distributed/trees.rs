//! One tree, or a forest.

use super::connection::{Connection, DistributedTable};
use super::dataset_stats::DatasetStats;
use super::growth::{Plan, grow_started_trees};
use super::protocol::{Command, PoissonBootstrap, Query, ShardCriterion, with_shard_criterion};
use super::subtrees::complete;
use crate::criterion::dispatch::CriterionSpec;
use crate::data::weights::WeightRange;
use crate::error::ensure;
use crate::learn::TreeSpec;
use crate::learn::forest::balancing_factors;
use crate::learn::trainer::{TreeRole, TreeUnits};
use crate::math::rng::Rng;
use crate::math::scaling::target_exponent;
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
    table: DistributedTable,
    spec: &TreeSpec,
    resampling: Option<Resampling>,
    runtime: &Runtime,
    on_tree: impl Fn() -> Result<()>,
) -> Result<Vec<Tree>> {
    let (params, classes) =
        (spec.params, table.n_classes.first().map_or(0, |&count| count as usize));
    ensure!(!params.random_splits, "random cuts need the rows in memory");
    let connection = &mut Connection::new(table);
    let stats = DatasetStats::new(connection, params)?;
    let is_resampled = resampling.is_some_and(|resampling| resampling.draws.is_some());
    let Some(criterion) =
        CriterionSpec::mergeable(params.criterion, stats.range.is_plain() && !is_resampled)
    else {
        return Err(Error::Invalid("absolute error needs the rows in memory".into()));
    };
    let measure = ShardCriterion::Cart { spec: criterion, n_classes: classes };
    let role = if resampling.is_some() { TreeRole::InForest } else { TreeRole::Alone };
    let (trainer, bins) = stats.encode(connection, params, role, runtime)?;
    let planter =
        Planter { stats: &stats, measure, classes, target_exponent: target_exponent(&stats.y)? };

    let fit = |&seed: &u64| {
        let scale = planter.plant(connection, resampling, seed)?;
        let (limits, empty) = trainer.limits_and_empty_tree(stats.targets(table.n_classes), scale);
        let (max_leaves, may_move) = (params.max_leaf_nodes, params.max_leaf_nodes.is_none());
        let mut grown = with_shard_criterion!(measure, criterion => {
            let context = &trainer.context(criterion, limits, scale.target_exponent, None);
            grow_started_trees(connection, Plan { context, bins: &bins, max_leaves, may_move }, &[seed], &empty)
        })?;
        let tree = spec.pruned(complete(&table, &trainer, scale, grown.remove(0))?);
        on_tree().map(|()| tree)
    };
    spec.seeds.iter().map(fit).collect()
}

struct Planter<'a> {
    stats: &'a DatasetStats,
    measure: ShardCriterion,
    classes: usize,
    target_exponent: i32,
}

impl Planter<'_> {
    fn plant(
        &self,
        connection: &mut Connection,
        resampling: Option<Resampling>,
        seed: u64,
    ) -> Result<TreeUnits> {
        let (&Self { measure, target_exponent, .. }, [_, weight, ..]) =
            (self, self.stats.moments());
        let Some(Resampling { draws: Some(draws), balances }) = resampling else {
            connection.queue(Command::StartTree { measure, target_exponent, draw: None });
            return Ok(TreeUnits { range: self.stats.range, weight, target_exponent });
        };
        // Weights have been scaled to less than two.
        let rate = draws / weight;
        let range = WeightRange { least: 1.0, greatest: COUNT_HEADROOM * (2.0 * rate).max(1.0) };
        let mut draw = PoissonBootstrap { seed, rate, factors: Vec::new(), range };
        let mut totals = self.plant_draw(connection, &draw)?;
        // A very small draw may come out empty.
        while totals.iter().all(|&total| total == 0.0) {
            draw.seed = Rng::new(draw.seed, 0).bits();
            totals = self.plant_draw(connection, &draw)?;
        }
        if balances {
            let counts: Vec<f64> =
                totals.iter().map(|&total| libm::scalbn(total, range.exponent())).collect();
            draw.factors = balancing_factors(&counts);
            for &factor in &draw.factors {
                draw.range.least = draw.range.least.min(factor);
                draw.range.greatest = draw.range.greatest.max(factor * range.greatest);
            }
            totals = self.plant_draw(connection, &draw)?;
        }
        Ok(TreeUnits { range: draw.range, weight: totals.iter().sum(), target_exponent })
    }

    /// Returns the weight of each class, or of all rows.
    fn plant_draw(&self, connection: &mut Connection, draw: &PoissonBootstrap) -> Result<Vec<f64>> {
        let Self { measure, classes, target_exponent, .. } = *self;
        connection.queue(Command::StartTree { measure, target_exponent, draw: Some(draw.clone()) });
        let ([by_shard], width) =
            (connection.ask_one(Query::ClassWeights { classes })?.into_array(), classes.max(1));
        Ok((0..width).map(|class| by_shard[class..].iter().step_by(width).sum()).collect())
    }
}
