//! Boosting by Newton's criterion. Scores and derivatives stay with the shards.

use super::connection::{Connection, DistributedTable};
use super::dataset_stats::DatasetStats;
use super::growth::{Grown, Leaf, Plan, grow_started_trees};
use super::protocol::{Command, Query, Step};
use crate::Result;
use crate::learn::boosting::leaves::restore_monotonicity;
use crate::learn::boosting::newton::GradientUnits;
use crate::learn::boosting::step::shorten;
use crate::learn::trainer::TreeRole;
use crate::learn::{Loss, NewtonParams, Round, TreeSpec};
use crate::math::quantile::{Interpolation, quantile};
use crate::math::rng::Rng;
use crate::model::Tree;
use crate::runtime::Runtime;
use crate::split::layout::shards_suit_gradient_histograms;

/// A larger leaf's quantile is that of an even sample of about this many of its rows.
const QUANTILE_ROWS: usize = 1 << 14;

/// Runs a round per seed, from the shards' scores, until `on_round` returns true. The rounds' losses
/// are measured if `measure`.
pub fn fit_boosting(
    table: DistributedTable,
    spec: &TreeSpec,
    (loss, rate, newton): (Loss, f64, &NewtonParams),
    measure: bool,
    runtime: &Runtime,
    mut on_round: impl FnMut(Round) -> Result<bool>,
) -> Result<()> {
    let (params, connection) = (spec.params, &mut Connection::new(table));
    let stats = DatasetStats::new(connection, params)?;
    newton.check(table.n_features)?;
    loss.check(&stats.y[..2])?;
    let (trainer, bins) = stats.encode(connection, params, TreeRole::Boosted, runtime)?;
    let units = GradientUnits::new(loss, &stats.y, stats.range, stats.moments())?;
    let (context, empty) = newton.begin(&trainer, units, None);
    let packs = shards_suit_gradient_histograms(&trainer.source, units.suit_packed_hessians());
    let gradient_unit = units.gradient_unit();

    for (round, &seed) in spec.seeds.iter().enumerate() {
        let loss = loss.after_rounds(round);
        connection.queue(Command::StartRound {
            criterion: context.criterion,
            loss,
            gradient_unit,
            packs,
        });
        let seeds: Vec<u64> =
            (0..loss.n_scores() as u64).map(|score| Rng::new(seed, score).bits()).collect();
        let plan = Plan {
            context: &context,
            bins: &bins,
            max_leaves: params.max_leaf_nodes,
            may_move: false,
        };
        let parted = |Grown { tree, leaves }| (trainer.source.with_real_thresholds(tree), leaves);
        let (mut trees, leaves): (Vec<_>, Vec<_>) =
            grow_started_trees(connection, plan, &seeds, &empty)?.into_iter().map(parted).unzip();
        if let Some(share) = loss.leaf_quantile() {
            let between =
                if stats.range.is_even() { Interpolation::Linear } else { Interpolation::Lower };
            set_quantiles(
                connection,
                (&mut trees[0], &leaves[0]),
                (share, between),
                &params.monotonic,
            )?;
        }
        shorten(&mut trees, (loss, rate), |trees| {
            mean_loss(connection, loss, step(trees, &leaves, rate))
        })?;
        connection.queue(Command::Advance(step(&trees, &leaves, rate)));
        let after = if measure { mean_loss(connection, loss, Step::new())? } else { f64::NAN };
        if on_round(Round { trees, losses: [after, f64::NAN, f64::NAN] })? {
            break;
        }
    }
    Ok(())
}

fn step(trees: &[Tree], leaves: &[Vec<Leaf>], rate: f64) -> Step {
    let trees = trees.iter().filter_map(|tree| tree.values.dense()).zip(leaves);
    let leaves = trees
        .flat_map(|(values, leaves)| leaves.iter().map(|leaf| (leaf, rate * values[leaf.slot])));
    leaves.flat_map(|(leaf, value)| leaf.nodes.iter().map(move |&node| (node, value))).collect()
}

fn mean_loss(connection: &mut Connection, loss: Loss, step: Step) -> Result<f64> {
    let [losses, weights] = connection.ask_one(Query::Loss { loss, step })?.into_array();
    Ok(losses.iter().sum::<f64>() / weights.iter().sum::<f64>())
}

fn set_quantiles(
    connection: &mut Connection,
    (tree, leaves): (&mut Tree, &[Leaf]),
    (share, between): (f64, Interpolation),
    monotonic: &[i8],
) -> Result<()> {
    let query = |leaf: &Leaf| {
        let rows = tree.nodes[leaf.slot].rows as usize;
        let stride = rows.div_ceil(QUANTILE_ROWS.min(connection.capacity().div_ceil(4)));
        (
            Query::Residuals { nodes: leaf.nodes.clone(), stride },
            2 * (rows / stride + connection.table.n_shards),
        )
    };
    let queries = leaves.iter().map(query).collect();
    let values = tree.values.dense_mut().expect("regression stores every value");
    for (leaf, answer) in leaves.iter().zip(connection.ask(queries)?) {
        let [residuals, weights] = answer.into_array();
        let mut rows: Vec<_> = residuals.iter().copied().zip(weights.iter().copied()).collect();
        values[leaf.slot] = quantile(&mut rows, share, between);
    }
    restore_monotonicity(&tree.nodes, monotonic, values);
    Ok(())
}
