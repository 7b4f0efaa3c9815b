//! Boosting by Newton's criterion. Scores and derivatives stay with the shards.

use super::growth::{Grown, Leaf, Plan, grow_planted};
use super::link::{Link, Spread};
use super::protocol::{Order, Question, Step};
use super::survey::Survey;
use crate::Result;
use crate::learn::ensembles::boosting::leaves::restore_monotonicity;
use crate::learn::ensembles::boosting::newton::Units;
use crate::learn::ensembles::boosting::step::shorten;
use crate::learn::ensembles::{Loss, Members, NewtonParams, Round};
use crate::math::quantile::{Interpolation, quantile};
use crate::math::rng::Rng;
use crate::model::Tree;
use crate::runtime::Runtime;

/// A larger leaf's quantile is that of an even sample of about this many of its rows.
const QUANTILE_ROWS: usize = 1 << 14;

/// Runs a round per seed, from the shards' scores, until `on_round` returns true. The rounds' losses
/// are measured if `measure`.
pub fn fit_boosting(
    spread: Spread,
    members: &Members,
    (loss, rate, newton): (Loss, f64, &NewtonParams),
    measure: bool,
    runtime: &Runtime,
    mut on_round: impl FnMut(Round) -> Result<bool>,
) -> Result<()> {
    let (params, link) = (members.params, &mut Link::new(spread));
    let survey = Survey::new(link, params)?;
    newton.check(spread.n_features)?;
    loss.check(&survey.y[..2])?;
    let (mut trainer, bins) = survey.encode(link, params, runtime)?;
    trainer.in_ensemble = true;
    let units = Units::new(loss, &survey.y, survey.range, survey.moments())?;
    let (context, empty) = newton.begin(&trainer, units, None);
    let fit_bytes =
        (0..spread.n_features as u32).all(|f| matches!(trainer.source.n_codes(f), Some(..=255)));
    let (gradient_unit, packs) = (units.gradient_unit(), units.suit_packing() && fit_bytes);

    for (round, &seed) in members.seeds.iter().enumerate() {
        let loss = loss.after_rounds(round);
        link.order(Order::PlantRound { criterion: context.criterion, loss, gradient_unit, packs });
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
            grow_planted(link, plan, &seeds, &empty)?.into_iter().map(parted).unzip();
        if let Some(share) = loss.leaf_quantile() {
            let between =
                if survey.range.is_even() { Interpolation::Linear } else { Interpolation::Lower };
            set_quantiles(link, (&mut trees[0], &leaves[0]), (share, between), &params.monotonic)?;
        }
        shorten(&mut trees, (loss, rate), |trees| {
            mean_loss(link, loss, step(trees, &leaves, rate))
        })?;
        link.order(Order::Advance(step(&trees, &leaves, rate)));
        let after = if measure { mean_loss(link, loss, Step::new())? } else { f64::NAN };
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

fn mean_loss(link: &mut Link, loss: Loss, step: Step) -> Result<f64> {
    let [losses, weights] = link.ask_one(Question::Loss { loss, step })?.into_array();
    Ok(losses.iter().sum::<f64>() / weights.iter().sum::<f64>())
}

fn set_quantiles(
    link: &mut Link,
    (tree, leaves): (&mut Tree, &[Leaf]),
    (share, between): (f64, Interpolation),
    monotonic: &[i8],
) -> Result<()> {
    let question = |leaf: &Leaf| {
        let rows = tree.nodes[leaf.slot].rows as usize;
        let stride = rows.div_ceil(QUANTILE_ROWS.min(link.capacity().div_ceil(4)));
        (
            Question::Residuals { nodes: leaf.nodes.clone(), stride },
            2 * (rows / stride + link.spread.shards),
        )
    };
    let questions = leaves.iter().map(question).collect();
    let values = tree.values.dense_mut().expect("regression stores every value");
    for (leaf, answer) in leaves.iter().zip(link.ask(questions)?) {
        let [residuals, weights] = answer.into_array();
        let mut rows: Vec<_> = residuals.iter().copied().zip(weights.iter().copied()).collect();
        values[leaf.slot] = quantile(&mut rows, share, between);
    }
    restore_monotonicity(&tree.nodes, monotonic, values);
    Ok(())
}
