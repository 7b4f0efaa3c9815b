//! The steps of a round of boosting, on rows in memory.
//!
//! An *id* is a row of the table. A *position* counts only the rows that have weight.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::leaves::{InBagRows, LeafUpdate, restore_monotonicity};
use super::newton::{GradientUnits, TrainingTotals};
use super::round::{BoostingRows, RoundLosses};
use super::scores::{Scores, expand_initial_scores, task_rows};
use super::smoothing::smooth_steps;
use super::{BoostingParams, Loss, NewtonParams};
use crate::criterion::Derivatives;
use crate::data::training_set::{Targets, TrainingSet};
use crate::data::weights::{WeightRange, WeightedRows};
use crate::kernel::Mask;
use crate::learn::TreeSpec;
use crate::learn::bootstrap::subsample;
use crate::learn::cart::fit_on_rows;
use crate::learn::memory_estimate::Workload;
use crate::learn::row_leaves::find_leaves;
use crate::learn::trainer::Trainer;
use crate::math::scaling::scaler;
use crate::model::Tree;
use crate::runtime::Runtime;
use crate::split::layout::suits_gradient_histograms;
use crate::split::node_context::NodeContext;
use crate::split::{
    BinnedColumn, BinnedTable, GradientHistogramSplitter, Growth, LeafRows, RootRows, Rows,
    Shortcuts,
};
use crate::{Error, Result};

pub struct Booster<'a> {
    trainer: Trainer<'a>,
    spec: &'a TreeSpec<'a>,
    params: &'a BoostingParams,
    rows: WeightedRows,
    /// By position.
    y: Vec<f64>,
    /// By position, and then by score.
    scores: Vec<f64>,
    /// Their mean loss over all rows, if that has been worked out.
    known_loss: Option<f64>,
    /// The scores with the round's trees added, once those have been tried.
    trial: Trial,
    units: GradientUnits,
    /// Set if the trees are grown by the gradient histogram splitter.
    binned: Option<BinnedRows>,
    round: CurrentRound,
    /// By score and then by position, the row's leaf in the latest tree.
    leaves: Vec<Vec<u32>>,
    /// By score and then by position. Kept from round to round, as clearing fresh memory is slow.
    derivatives: Vec<Vec<Derivatives>>,
}

/// What the gradient histogram splitter grows a round's trees on.
struct BinnedRows {
    table: BinnedTable,
    root: RootRows,
    /// Whether histograms may be had by subtraction.
    subtracts: bool,
}

/// The latest step of the line search, which is kept as it is usually the one taken.
#[derive(Default)]
struct Trial {
    /// Those of the trees that were tried; empty if none was in this round.
    values: Vec<f64>,
    scores: Vec<f64>,
    loss: f64,
}

struct CurrentRound {
    loss: Loss,
    huber_delta: f64,
    /// By position, whether the row was drawn; `None` if all rows take part.
    bag: Option<Mask>,
    /// The mean loss of the rows outside the bag before the round, or NaN.
    left_out_before: f64,
}

impl CurrentRound {
    fn new(loss: Loss) -> Self {
        Self { loss, huber_delta: f64::INFINITY, bag: None, left_out_before: f64::NAN }
    }
}

impl BoostingRows for Booster<'_> {
    fn weight_range(&self) -> WeightRange {
        self.rows.range
    }

    fn start_round(&mut self, loss: Loss, seed: u64) {
        let n_rows = self.y.len();
        self.round = CurrentRound::new(loss);
        let weights = (0..n_rows).map(|position| (position, self.scores().weight(position)));
        self.round.huber_delta = loss.huber_delta(self.scores().rows_at(0..n_rows), weights);
        if self.params.subsample < 1.0 {
            let n_drawn = ((self.params.subsample * n_rows as f64) as usize).max(1);
            let bag = subsample(n_rows, n_drawn, seed);
            if let Some(binned) = &mut self.binned {
                binned.root = RootRows::new(&bag, n_rows, self.trainer.runtime);
            }
            self.round.bag = Some(bag);
            if self.params.measure_losses && self.measured_bag().is_some() {
                self.round.left_out_before = self.scores().loss_sums(self.bag()).left_out.mean();
            }
        }
        let mut derivatives = std::mem::take(&mut self.derivatives);
        let packs_hessians = self.binned.is_some() && self.units.suit_packed_hessians();
        self.scores().write_derivatives(
            self.units.gradient_unit(),
            packs_hessians,
            &mut derivatives,
        );
        self.derivatives = derivatives;
    }

    fn grow_trees(&mut self, seeds: &[u64], leaf_update: LeafUpdate) -> Result<Vec<Tree>> {
        let mut leaves = std::mem::take(&mut self.leaves);
        let tasks: Vec<_> = seeds.iter().zip(&self.derivatives).zip(&mut leaves).collect();
        let (threads, n_unstarted) =
            (self.trainer.runtime.threads(), AtomicUsize::new(tasks.len()));
        let fit = |((&seed, derivatives), leaves): ((_, &Vec<_>), &mut Vec<_>)| {
            // Until the round's last trees, every thread has one of its own.
            let has_helpers = threads > 1 && n_unstarted.fetch_sub(1, Ordering::Relaxed) <= threads;
            let mut tree = self.fit_tree(derivatives, seed, leaf_update, has_helpers, leaves)?;
            let prior_rows =
                self.params.newton.as_ref().map_or(0.0, |newton| newton.smoothing_rows);
            if prior_rows > 0.0 {
                smooth_steps(&mut tree, prior_rows, leaf_update, &self.spec.params.monotonic);
            }
            Ok(tree)
        };
        let runtime = self.trainer.runtime;
        let trees = if self.binned.is_some() {
            runtime.map_brief(usize::MAX, tasks, fit).into_iter().collect()
        } else {
            runtime.map_large(tasks, fit)
        };
        self.leaves = leaves;
        trees
    }

    fn loss_with(&mut self, trees: &[Tree]) -> Result<f64> {
        if trees.is_empty() {
            let work_out = || self.scores().loss_sums(self.bag()).in_bag.mean();
            return Ok(self.known_loss.unwrap_or_else(work_out));
        }
        let mut scores = std::mem::take(&mut self.trial.scores);
        scores.resize(self.scores.len(), 0.0);
        self.add_trees(&mut scores, Some(&self.scores), trees);
        let loss = Scores { scores: &scores, ..self.scores() }.loss_sums(self.bag()).in_bag.mean();
        self.trial = Trial { values: all_values(trees).collect(), scores, loss };
        Ok(loss)
    }

    fn add_to_scores(&mut self, trees: &[Tree]) {
        let was_tried = std::mem::take(&mut self.trial.values).into_iter().eq(all_values(trees));
        self.known_loss = (was_tried && self.bag().is_none()).then_some(self.trial.loss);
        if was_tried {
            std::mem::swap(&mut self.scores, &mut self.trial.scores);
        } else {
            let mut scores = std::mem::take(&mut self.scores);
            self.add_trees(&mut scores, None, trees);
            self.scores = scores;
        }
    }

    fn measure_losses(&mut self) -> Result<RoundLosses> {
        if let Some(training) = self.known_loss {
            return Ok(RoundLosses { training, ..RoundLosses::NOT_MEASURED });
        }
        let sums = self.scores().loss_sums(self.measured_bag());
        self.known_loss = self.bag().is_none().then_some(sums.in_bag.mean());
        Ok(RoundLosses {
            training: sums.in_bag.mean(),
            left_out_before: self.round.left_out_before,
            left_out_after: sums.left_out.mean(),
        })
    }
}

impl<'a> Booster<'a> {
    pub fn new(
        data: &TrainingSet<'a>,
        spec: &'a TreeSpec<'a>,
        params: &'a BoostingParams,
        initial_scores: &[f64],
        runtime: &'a Runtime,
    ) -> Result<Self> {
        let Targets::Numbers { values: y_by_id, n_outputs: 1 } = data.targets else {
            return Err(Error::Invalid("boosting takes one number per row as its target".into()));
        };
        let (loss, n_scores) = (params.loss, params.loss.n_scores());
        let (mut trainer, rows) =
            Trainer::new(data, spec.params, Workload::Boosting { n_scores }, runtime)?;
        if let Some(newton) = &params.newton {
            newton.check(data.features.n_columns())?;
        }
        loss.check(y_by_id)?;
        let scores = expand_initial_scores(initial_scores, n_scores, y_by_id.len(), &rows.ids)?;
        let y: Vec<f64> = rows.ids.iter().map(|&id| y_by_id[id as usize]).collect();
        let n_positions = y.len();
        let training_totals = TrainingTotals::new(&y, rows.weights.as_deref());
        let units = GradientUnits::new(loss, y_by_id, rows.range, training_totals)?;

        let uses_gradient_histograms = params.newton.is_some()
            && units.are_moderate()
            && suits_gradient_histograms(&trainer.source, rows.range);
        let binned = if uses_gradient_histograms {
            Some(BinnedRows::new(&trainer, &rows, units))
        } else {
            trainer.share_columns(data.targets, &rows.ids);
            None
        };
        Ok(Self {
            trainer,
            spec,
            params,
            rows,
            y,
            scores,
            known_loss: None,
            trial: Trial::default(),
            units,
            binned,
            round: CurrentRound::new(loss),
            leaves: vec![vec![0; n_positions]; n_scores],
            derivatives: Vec::new(),
        })
    }

    fn scores(&self) -> Scores<'_> {
        Scores {
            loss: self.round.loss,
            y: &self.y,
            weights: self.rows.weights.as_deref(),
            scores: &self.scores,
            huber_delta: self.round.huber_delta,
            runtime: self.trainer.runtime,
        }
    }

    fn bag(&self) -> Option<&Mask> {
        self.round.bag.as_ref()
    }

    /// The bag, if losses are reported apart for the rows in and out of it. Newton boosting reports those of
    /// all rows, as early stopping may watch them.
    fn measured_bag(&self) -> Option<&Mask> {
        self.bag().filter(|_| self.params.newton.is_none())
    }

    /// Fits one score's tree, and writes each row's leaf.
    fn fit_tree(
        &self,
        derivatives: &[Derivatives],
        seed: u64,
        leaf_update: LeafUpdate,
        has_helpers: bool,
        leaves: &mut [u32],
    ) -> Result<Tree> {
        let bag = self.bag();
        let mut tree = match (&self.params.newton, &self.binned) {
            (Some(newton), Some(binned)) => {
                self.grow_on_bins(newton, binned, derivatives, seed, has_helpers, leaves)?
            }
            _ => self.grow_exactly(derivatives, seed, leaves)?,
        };

        let rows = InBagRows { scores: self.scores(), bag, leaves };
        let values = tree.values.dense_mut().expect("regression stores every value");
        match leaf_update {
            LeafUpdate::AsGrown => return Ok(tree),
            LeafUpdate::Quantile { level, interpolation } => {
                rows.set_quantiles(level, interpolation, values)
            }
            LeafUpdate::NewtonStep { factor } => {
                rows.set_newton_steps(
                    derivatives,
                    scaler(self.units.gradient_exponent)(factor),
                    values,
                );
            }
        }
        restore_monotonicity(&tree.nodes, &self.spec.params.monotonic, values);
        Ok(tree)
    }

    /// Fits the negative gradients by squared error.
    fn grow_on_gradients(
        &self,
        derivatives: &[Derivatives],
        bag: Option<&Mask>,
        seed: u64,
        leaves: Option<&LeafRows>,
    ) -> Result<Tree> {
        let (rows, unscaled) = (&self.rows, scaler(self.units.gradient_exponent));
        let mut values = vec![0.0; self.trainer.source.features.n_rows()];
        for ((id, weight), row) in rows.iter().zip(derivatives) {
            values[id as usize] = unscaled(-row.gradient / weight);
        }
        let weights = rows.weights.clone().map(|weights| in_bag(weights, bag));
        let rows = WeightedRows { ids: in_bag(rows.ids.clone(), bag), weights, ..*rows };
        fit_on_rows(
            &self.trainer,
            Targets::Numbers { values: &values, n_outputs: 1 },
            rows,
            seed,
            leaves,
        )
    }

    /// Grows a tree with the exact splitter, and writes each row's leaf.
    fn grow_exactly(
        &self,
        derivatives: &[Derivatives],
        seed: u64,
        leaves: &mut [u32],
    ) -> Result<Tree> {
        let (trainer, ids, bag) = (&self.trainer, &self.rows.ids, self.bag());
        // Growth notes the leaf of each row that it sees. With subsampling it misses some rows, so
        // `find_leaves` predicts them all instead.
        let groups = bag.is_none().then(LeafRows::default);
        let tree = if let Some(newton) = &self.params.newton {
            let (context, empty) =
                newton.context_and_empty_tree(trainer, self.units, groups.as_ref());
            let rows =
                Rows { ids: in_bag(ids.clone(), bag), samples: in_bag(derivatives.to_vec(), bag) };
            trainer.grow(context, rows, &empty, NodeContext::root(seed))?
        } else {
            self.grow_on_gradients(derivatives, bag, seed, groups.as_ref())?
        };
        let tree = self.spec.pruned(tree);

        let features = trainer.source.features;
        if ids.len() == features.n_rows() {
            find_leaves(&tree, features, groups, leaves, trainer.runtime)?;
        } else {
            let mut by_id = vec![0; features.n_rows()];
            find_leaves(&tree, features, groups, &mut by_id, trainer.runtime)?;
            leaves.iter_mut().zip(ids).for_each(|(leaf, &id)| *leaf = by_id[id as usize]);
        }
        Ok(tree)
    }

    /// Grows a tree with the gradient histogram splitter, and writes each row's leaf.
    fn grow_on_bins(
        &self,
        newton: &NewtonParams,
        BinnedRows { table, root, subtracts }: &BinnedRows,
        derivatives: &[Derivatives],
        seed: u64,
        has_helpers: bool,
        leaves: &mut [u32],
    ) -> Result<Tree> {
        let Trainer { source, params, runtime, .. } = &self.trainer;
        let (mut context, empty) = newton.context_and_empty_tree(&self.trainer, self.units, None);
        context.limits.subtractable = *subtracts;
        let (tree, leaf_sets) = GradientHistogramSplitter::grow(
            context,
            table,
            root,
            derivatives,
            &empty,
            Growth { max_leaves: params.max_leaf_nodes, has_helpers },
            seed,
        )?;
        let tree = self.spec.pruned(source.with_real_thresholds(tree));
        leaf_sets.write_leaves(&tree, leaves, runtime);
        Ok(tree)
    }

    /// Adds the latest trees to `scores`, which are first overwritten if there is a `start`.
    fn add_trees(&self, scores: &mut [f64], start: Option<&[f64]>, trees: &[Tree]) {
        let (rate, n_scores) = (self.params.learning_rate, self.leaves.len());
        let (runtime, tile_rows) = (self.trainer.runtime, task_rows(n_scores));
        let task_rows = runtime.brief_task_rows(self.y.len(), tile_rows);
        let cells = scores.len();
        let tasks =
            (0..self.y.len()).step_by(task_rows).zip(scores.chunks_mut(task_rows * n_scores));
        runtime.map_brief(cells, tasks, |(first, scores)| {
            let values = trees.iter().filter_map(|tree| tree.values.dense());
            let steps = Vec::from_iter(
                values.map(|values| Vec::from_iter(values.iter().map(|value| rate * value))),
            );
            for (first, scores) in
                (first..).step_by(tile_rows).zip(scores.chunks_mut(tile_rows * n_scores))
            {
                if let Some(start) = start {
                    scores.copy_from_slice(&start[first * n_scores..][..scores.len()]);
                }
                for (index, (steps, leaves)) in steps.iter().zip(&self.leaves).enumerate() {
                    let (scores, leaves) = (&mut scores[index..], &leaves[first..]);
                    if n_scores == 1 {
                        add_steps(scores.iter_mut(), steps, leaves);
                    } else {
                        add_steps(scores.iter_mut().step_by(n_scores), steps, leaves);
                    }
                }
            }
        });
    }
}

/// Adds to each score the step of its row's leaf.
#[inline(always)]
fn add_steps<'a>(scores: impl Iterator<Item = &'a mut f64>, steps: &[f64], leaves: &[u32]) {
    for (score, &leaf) in scores.zip(leaves) {
        *score += steps[leaf as usize];
    }
}

fn all_values(trees: &[Tree]) -> impl Iterator<Item = f64> {
    trees.iter().filter_map(|tree| tree.values.dense()).flatten().copied()
}

impl BinnedRows {
    fn new(trainer: &Trainer, rows: &WeightedRows, units: GradientUnits) -> Self {
        let Trainer { source, params, runtime, .. } = trainer;
        let (limits, n_rows) = (trainer.limits(), rows.ids.len());
        let columns = BinnedColumn::encode_all(source, &rows.ids, &limits.levels, runtime);
        // The table drops the features that cannot fill a leaf, but a draw of features counts every one that varies.
        let samples_features = limits.max_features < columns.len();
        let min_rows = if samples_features { 1 } else { params.min_samples_leaf };
        let subtracts = units.suit_subtraction(rows.weights.as_deref(), params.min_samples_leaf);
        let packs_hessians = units.suit_packed_hessians();
        let shortcuts = Shortcuts { min_rows, omits_defaults: subtracts, packs_hessians };
        Self {
            table: BinnedTable::new(columns, n_rows, shortcuts, runtime),
            root: RootRows::new(&Mask::from_words(n_rows, || u64::MAX), n_rows, runtime),
            subtracts,
        }
    }
}

/// The items of the rows in the bag, or all if there is none.
fn in_bag<T>(mut items: Vec<T>, bag: Option<&Mask>) -> Vec<T> {
    if let Some(bag) = bag {
        let mut positions = 0..;
        items.retain(|_| positions.next().is_some_and(|position| bag.get(position)));
    }
    items
}
