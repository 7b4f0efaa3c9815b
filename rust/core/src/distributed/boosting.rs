//! The steps of a round of boosting, on a cluster. Scores and derivatives stay with the shards.

use super::connection::{Connection, DistributedTable};
use super::dataset_stats::DatasetStats;
use super::growth::{Grown, Leaf, Plan, grow_started_trees};
use super::protocol::{BoostingLayout, Command, Query, ScoreUpdate};
use crate::binning::Bins;
use crate::criterion::Newton;
use crate::data::weights::WeightRange;
use crate::error::ensure;
use crate::learn::boosting::leaves::{LeafUpdate, restore_monotonicity};
use crate::learn::boosting::newton::GradientUnits;
use crate::learn::boosting::round::{BoostingRows, run_round};
use crate::learn::trainer::TreeRole;
use crate::learn::{BoostingParams, Loss, Round, RoundLosses, TreeParams, TreeSpec};
use crate::math::quantile::{Interpolation, quantile};
use crate::model::Tree;
use crate::runtime::Runtime;
use crate::split::TreeContext;
use crate::split::layout::shards_suit_gradient_histograms;
use crate::{Error, Result};

/// A larger leaf's quantile is that of an even sample of about this many of its rows.
const QUANTILE_ROWS: usize = 1 << 14;

/// Runs a round per seed, from the shards' scores, until `on_round` returns true.
pub fn fit_boosting(
    table: DistributedTable,
    spec: &TreeSpec,
    params: &BoostingParams,
    runtime: &Runtime,
    mut on_round: impl FnMut(Round) -> Result<bool>,
) -> Result<()> {
    let Some(newton) = &params.newton else {
        return Err(Error::Invalid("boosting on gradients alone needs the rows in memory".into()));
    };
    ensure!(params.subsample >= 1.0, "subsampling needs the rows in memory");
    let mut connection = Connection::new(table);
    let stats = DatasetStats::new(&mut connection, spec.params)?;
    newton.check(table.n_features)?;
    params.loss.check(stats.extreme_targets())?;
    let (trainer, bins) = stats.encode(&mut connection, spec.params, TreeRole::Boosted, runtime)?;
    let units = GradientUnits::new(
        params.loss,
        stats.extreme_targets(),
        stats.range,
        stats.training_totals,
    )?;
    let (context, empty) = newton.context_and_empty_tree(&trainer, units, None);
    let uses_binned_table = shards_suit_gradient_histograms(&trainer.source, stats.range);
    let mut rows = ShardedRows {
        connection,
        params,
        tree_params: spec.params,
        context: &context,
        bins: &bins,
        empty,
        weight_range: stats.range,
        gradient_unit: units.gradient_unit(),
        layout: BoostingLayout {
            uses_binned_table,
            packs_hessians: uses_binned_table && units.suit_packed_hessians(),
        },
        leaves: Vec::new(),
        least_gains: Vec::new(),
    };
    for (index, &seed) in spec.seeds.iter().enumerate() {
        if on_round(run_round(&mut rows, params, index, seed)?)? {
            break;
        }
    }
    Ok(())
}

struct ShardedRows<'a, 'table> {
    connection: Connection<'table>,
    params: &'a BoostingParams,
    tree_params: &'a TreeParams,
    context: &'a TreeContext<'a, Newton>,
    bins: &'a [Option<Bins>],
    /// A tree without nodes.
    empty: Tree,
    weight_range: WeightRange,
    gradient_unit: f64,
    layout: BoostingLayout,
    /// Of each of the latest round's trees.
    leaves: Vec<Vec<Leaf>>,
    /// Of each of the latest round's trees that reached the limit on leaves, and else zero.
    least_gains: Vec<f64>,
}

impl BoostingRows for ShardedRows<'_, '_> {
    fn weight_range(&self) -> WeightRange {
        self.weight_range
    }

    fn start_round(&mut self, loss: Loss, _seed: u64) {
        self.connection.queue(Command::StartRound {
            criterion: self.context.criterion,
            loss,
            gradient_unit: self.gradient_unit,
            layout: self.layout,
        });
    }

    fn grow_trees(&mut self, seeds: &[u64], leaf_update: LeafUpdate) -> Result<Vec<Tree>> {
        let max_leaves = self.tree_params.max_leaf_nodes;
        let expected_least_gains = &std::mem::take(&mut self.least_gains);
        let (context, bins) = (self.context, self.bins);
        let plan = Plan { context, bins, max_leaves, may_move: false, expected_least_gains };
        let mut trees = Vec::with_capacity(seeds.len());
        self.leaves.clear();
        for Grown { tree, leaves, least_gain } in
            grow_started_trees(&mut self.connection, plan, seeds, &self.empty)?
        {
            let mut tree = self.context.source.with_real_thresholds(tree);
            // Trees that are grown by Newton's criterion never need a Newton step.
            if let LeafUpdate::Quantile { level, interpolation } = leaf_update {
                self.set_quantiles(&mut tree, &leaves, level, interpolation)?;
            }
            trees.push(tree);
            self.least_gains.push(if max_leaves == Some(leaves.len()) { least_gain } else { 0.0 });
            self.leaves.push(leaves);
        }
        Ok(trees)
    }

    fn loss_with(&mut self, trees: &[Tree]) -> Result<f64> {
        let query = Query::Loss { loss: self.params.loss, updates: self.score_updates(trees) };
        let [losses, weights] = self.connection.ask_one(query)?.into_array();
        Ok(losses.iter().sum::<f64>() / weights.iter().sum::<f64>())
    }

    fn add_to_scores(&mut self, trees: &[Tree]) {
        self.connection.queue(Command::AddToScores(self.score_updates(trees)));
    }

    fn measure_losses(&mut self) -> Result<RoundLosses> {
        Ok(RoundLosses { training: self.loss_with(&[])?, ..RoundLosses::NOT_MEASURED })
    }
}

impl ShardedRows<'_, '_> {
    fn score_updates(&self, trees: &[Tree]) -> Vec<ScoreUpdate> {
        let mut updates = Vec::new();
        for (tree, leaves) in trees.iter().zip(&self.leaves) {
            let values = tree.values.dense().expect("regression stores every value");
            for leaf in leaves {
                let amount = self.params.learning_rate * values[leaf.slot];
                updates.extend(leaf.nodes.iter().map(|&node| ScoreUpdate { node, amount }));
            }
        }
        updates
    }

    fn set_quantiles(
        &mut self,
        tree: &mut Tree,
        leaves: &[Leaf],
        level: f64,
        interpolation: Interpolation,
    ) -> Result<()> {
        // A sampled row takes two numbers, and the sample at most half of an answer.
        let sample_rows = QUANTILE_ROWS.min(self.connection.capacity().div_ceil(4));
        let query = |leaf: &Leaf| {
            let rows = tree.nodes[leaf.slot].rows as usize;
            let stride = rows.div_ceil(sample_rows);
            let max_sampled = rows / stride + self.connection.table.n_shards;
            Query::Residuals { nodes: leaf.nodes.clone(), stride }.sized(2 * max_sampled)
        };
        let queries = leaves.iter().map(query).collect();
        let values = tree.values.dense_mut().expect("regression stores every value");
        for (leaf, answer) in leaves.iter().zip(self.connection.ask(queries)?) {
            let [residuals, weights] = answer.into_array();
            let mut rows: Vec<_> = residuals.into_iter().zip(weights).collect();
            values[leaf.slot] = quantile(&mut rows, level, interpolation);
        }
        restore_monotonicity(&tree.nodes, &self.tree_params.monotonic, values);
        Ok(())
    }
}
