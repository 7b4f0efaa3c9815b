//! One tree, or a forest, on a cluster.

use super::connection::{Connection, DistributedTable};
use super::dataset_stats::DatasetStats;
use super::growth::{Plan, grow_started_trees};
use super::protocol::{Command, PoissonBootstrap, Query, ShardCriterion, with_shard_criterion};
use super::subtrees::complete_tree;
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

/// No row's count in a draw is taken to exceed this many times the greatest mean count, or one.
const COUNT_HEADROOM: f64 = 32.0;

/// Which rows each tree of a forest sees.
#[derive(Clone, Copy)]
pub struct Resampling {
    /// How many rows a tree draws on average, in proportion to their weights; `None` gives it all.
    pub draws: Option<f64>,
    /// Whether the classes are made equally heavy in each draw.
    pub balances_classes: bool,
}

/// Grows a tree per seed, and calls `on_tree` after each. They are a forest's if there is a `resampling`.
pub fn fit_trees(
    table: DistributedTable,
    spec: &TreeSpec,
    resampling: Option<Resampling>,
    runtime: &Runtime,
    on_tree: impl Fn() -> Result<()>,
) -> Result<Vec<Tree>> {
    let params = spec.params;
    ensure!(!params.random_splits, "random cuts need the rows in memory");
    let connection = &mut Connection::new(table);
    let stats = DatasetStats::new(connection, params)?;
    let is_bootstrapped = resampling.is_some_and(|resampling| resampling.draws.is_some());
    let has_unit_weights = stats.range.is_all_ones() && !is_bootstrapped;
    let Some(criterion_spec) = CriterionSpec::mergeable(params.criterion, has_unit_weights) else {
        return Err(Error::Invalid(format!(
            "the criterion {:?} needs the rows in memory",
            params.criterion
        )));
    };
    let n_classes = table.n_classes.first().map_or(0, |&count| count as usize);
    let role = if resampling.is_some() { TreeRole::InForest } else { TreeRole::Alone };
    let (trainer, bins) = stats.encode(connection, params, role, runtime)?;
    let starter = TreeStarter {
        stats: &stats,
        criterion: ShardCriterion::Cart { spec: criterion_spec, n_classes },
        n_classes,
        target_exponent: target_exponent(stats.extreme_targets())?,
    };

    let fit = |&seed: &u64| {
        let units = starter.start(connection, resampling, seed)?;
        let (limits, empty) = trainer.limits_and_empty_tree(stats.targets(table.n_classes), units);
        let max_leaves = params.max_leaf_nodes;
        let mut grown = with_shard_criterion!(starter.criterion, criterion => {
            let context = &trainer.context(criterion, limits, units.target_exponent, None);
            // A limit on leaves makes all nodes compete, so none can be finished apart from the rest.
            let plan = Plan { context, bins: &bins, max_leaves, may_move: max_leaves.is_none(), expected_least_gains: &[] };
            grow_started_trees(connection, plan, &[seed], &empty)
        })?;
        let tree = spec.pruned(complete_tree(&table, &trainer, units, grown.remove(0))?);
        on_tree().map(|()| tree)
    };
    spec.seeds.iter().map(fit).collect()
}

/// Has the shards draw a tree's rows and put them in its root.
struct TreeStarter<'a> {
    stats: &'a DatasetStats,
    criterion: ShardCriterion,
    /// Zero for regression.
    n_classes: usize,
    target_exponent: i32,
}

impl TreeStarter<'_> {
    fn start(
        &self,
        connection: &mut Connection,
        resampling: Option<Resampling>,
        seed: u64,
    ) -> Result<TreeUnits> {
        let Self { stats, criterion, target_exponent, .. } = *self;
        let Some(Resampling { draws: Some(draws), balances_classes }) = resampling else {
            connection.queue(Command::StartTree { criterion, target_exponent, bootstrap: None });
            return Ok(TreeUnits {
                range: stats.range,
                weight: stats.training_totals.weight,
                target_exponent,
            });
        };
        let rate = draws / stats.training_totals.weight;
        // Weights have been scaled to less than two.
        let greatest_mean = 2.0 * rate;
        let count_range =
            WeightRange { least: 1.0, greatest: COUNT_HEADROOM * greatest_mean.max(1.0) };
        let mut bootstrap =
            PoissonBootstrap { seed, rate, class_factors: Vec::new(), range: count_range };
        let mut class_weights = self.start_on_draw(connection, &bootstrap)?;
        // A very small draw may come out empty.
        while class_weights.iter().all(|&weight| weight == 0.0) {
            bootstrap.seed = Rng::new(bootstrap.seed, 0).bits();
            class_weights = self.start_on_draw(connection, &bootstrap)?;
        }
        if balances_classes {
            let unscaled = |&weight: &f64| libm::scalbn(weight, count_range.exponent());
            bootstrap.class_factors =
                balancing_factors(&Vec::from_iter(class_weights.iter().map(unscaled)));
            let range = &mut bootstrap.range;
            for &factor in &bootstrap.class_factors {
                range.least = range.least.min(factor);
                range.greatest = range.greatest.max(factor * count_range.greatest);
            }
            class_weights = self.start_on_draw(connection, &bootstrap)?;
        }
        Ok(TreeUnits {
            range: bootstrap.range,
            weight: class_weights.iter().sum(),
            target_exponent,
        })
    }

    /// Returns the drawn weight of each class or, for regression, of all rows.
    fn start_on_draw(
        &self,
        connection: &mut Connection,
        bootstrap: &PoissonBootstrap,
    ) -> Result<Vec<f64>> {
        let Self { criterion, n_classes, target_exponent, .. } = *self;
        connection.queue(Command::StartTree {
            criterion,
            target_exponent,
            bootstrap: Some(bootstrap.clone()),
        });
        let [by_shard] = connection.ask_one(Query::ClassWeights { n_classes })?.into_array();
        let width = n_classes.max(1);
        Ok((0..width).map(|class| by_shard[class..].iter().step_by(width).sum()).collect())
    }
}
