//! The steps of a round of boosting, on rows in memory.
//!
//! An *id* is a row of the table. A *position* counts only the rows that have weight.

use super::leaves::{InBagRows, LeafUpdate, restore_monotonicity};
use super::newton::{GradientUnits, TrainingTotals};
use super::round::{BoostingRows, RoundLosses};
use super::scores::{Scores, expand_initial_scores};
use super::smoothing::smooth_steps;
use super::{BoostingParams, Loss, NewtonParams};
use crate::criterion::Derivatives;
use crate::data::training_set::{Targets, TrainingSet};
use crate::data::weights::{WeightRange, WeightedRows};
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
use crate::split::{BinnedColumn, BinnedTable, GradientHistogramSplitter, LeafRows, Rows};
use crate::{Error, Result};

const TASK_ROWS: usize = 1 << 13;

pub struct Booster<'a> {
    trainer: Trainer<'a>,
    spec: &'a TreeSpec<'a>,
    params: &'a BoostingParams,
    rows: WeightedRows,
    /// By position.
    y: Vec<f64>,
    /// By position, and then by score.
    scores: Vec<f64>,
    units: GradientUnits,
    /// Set if the trees are grown by the gradient histogram splitter.
    table: Option<BinnedTable>,
    round: CurrentRound,
    /// By score and then by id, the row's leaf in the latest tree.
    leaves: Vec<Vec<u32>>,
    /// By score and then by position. Kept from round to round, as clearing fresh memory is slow.
    derivatives: Vec<Vec<Derivatives>>,
}

struct CurrentRound {
    loss: Loss,
    huber_delta: f64,
    /// By position, whether the row was drawn; `None` if all rows take part.
    bag: Option<Vec<bool>>,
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
            self.round.bag = Some(subsample(n_rows, n_drawn, seed));
            if self.params.measure_losses {
                self.round.left_out_before = self.scores().loss_sums(self.bag()).left_out.mean();
            }
        }
        let packs_hessians = self.table.is_some();
        let mut derivatives = std::mem::take(&mut self.derivatives);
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
        let trees = self.trainer.runtime.map_large(tasks, |((&seed, derivatives), leaves)| {
            let mut tree = self.fit_tree(derivatives, seed, leaf_update, leaves)?;
            let prior_rows =
                self.params.newton.as_ref().map_or(0.0, |newton| newton.smoothing_rows);
            if prior_rows > 0.0 {
                smooth_steps(&mut tree, prior_rows, leaf_update, &self.spec.params.monotonic);
            }
            Ok(tree)
        });
        self.leaves = leaves;
        trees
    }

    fn loss_with(&mut self, trees: &[Tree]) -> Result<f64> {
        let scores = &self.with_trees_added(self.scores.clone(), trees);
        Ok(Scores { scores, ..self.scores() }.loss_sums(self.bag()).in_bag.mean())
    }

    fn add_to_scores(&mut self, trees: &[Tree]) {
        let scores = std::mem::take(&mut self.scores);
        self.scores = self.with_trees_added(scores, trees);
    }

    fn measure_losses(&mut self) -> Result<RoundLosses> {
        let sums = self.scores().loss_sums(self.bag());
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
        let training_totals = TrainingTotals::new(&y, rows.weights.as_deref());
        let units = GradientUnits::new(loss, y_by_id, rows.range, training_totals)?;

        let uses_gradient_histograms = params.newton.is_some()
            && suits_gradient_histograms(
                &trainer.source,
                units.suit_packed_hessians(),
                params.subsample < 1.0,
            );
        let table = if uses_gradient_histograms {
            Some(gradient_histogram_table(&trainer, &rows.ids))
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
            units,
            table,
            round: CurrentRound::new(loss),
            leaves: vec![vec![0; y_by_id.len()]; n_scores],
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

    fn bag(&self) -> Option<&[bool]> {
        self.round.bag.as_deref()
    }

    /// Fits one score's tree, and writes each row's leaf.
    fn fit_tree(
        &self,
        derivatives: &[Derivatives],
        seed: u64,
        leaf_update: LeafUpdate,
        leaves: &mut [u32],
    ) -> Result<Tree> {
        let bag = self.bag();
        // Growth notes the leaf of each row that it sees. With subsampling it misses some rows, so
        // `find_leaves` predicts them all instead.
        let groups = bag.is_none().then(LeafRows::default);
        let tree = match &self.params.newton {
            Some(newton) => self.grow_by_newton(newton, derivatives, bag, seed, groups.as_ref())?,
            None => self.grow_on_gradients(derivatives, bag, seed, groups.as_ref())?,
        };
        let mut tree = self.spec.pruned(tree);
        find_leaves(&tree, self.trainer.source.features, groups, leaves, self.trainer.runtime)?;

        let rows = InBagRows { scores: self.scores(), ids: &self.rows.ids, bag, leaves };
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
        bag: Option<&[bool]>,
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

    fn grow_by_newton(
        &self,
        newton: &NewtonParams,
        derivatives: &[Derivatives],
        bag: Option<&[bool]>,
        seed: u64,
        leaves: Option<&LeafRows>,
    ) -> Result<Tree> {
        let (trainer, ids) = (&self.trainer, &self.rows.ids);
        let (context, empty) = newton.context_and_empty_tree(trainer, self.units, leaves);
        let Some(table) = &self.table else {
            let rows =
                Rows { ids: in_bag(ids.clone(), bag), samples: in_bag(derivatives.to_vec(), bag) };
            return trainer.grow(context, rows, &empty, NodeContext::root(seed));
        };
        let max_leaves = trainer.params.max_leaf_nodes;
        let tree = GradientHistogramSplitter::grow(
            context,
            table,
            ids,
            derivatives,
            &empty,
            max_leaves,
            seed,
        )?;
        Ok(trainer.source.with_real_thresholds(tree))
    }

    /// Adds the latest trees, or none, to `scores`.
    fn with_trees_added(&self, mut scores: Vec<f64>, trees: &[Tree]) -> Vec<f64> {
        let (rate, n_scores) = (self.params.learning_rate, self.leaves.len());
        // Adding to a score is much less work than searching a cell.
        let cells = scores.len() / 4;
        let tasks = scores.chunks_mut(TASK_ROWS * n_scores).zip(self.rows.ids.chunks(TASK_ROWS));
        self.trainer.runtime.map(cells, tasks, |(scores, ids)| {
            let values = trees.iter().filter_map(|tree| tree.values.dense());
            for (index, (values, leaves)) in values.zip(&self.leaves).enumerate() {
                for (scores, &id) in scores.chunks_exact_mut(n_scores).zip(ids) {
                    scores[index] += rate * values[leaves[id as usize] as usize];
                }
            }
        });
        scores
    }
}

fn gradient_histogram_table(trainer: &Trainer, ids: &[u32]) -> BinnedTable {
    let Trainer { source, params, runtime, .. } = trainer;
    let limits = trainer.limits();
    let columns = BinnedColumn::encode_all(source, ids, &limits.levels, runtime);
    // The table drops the features that cannot fill a leaf, but a draw of features counts every one that varies.
    let samples_features = limits.max_features < columns.len();
    let min_leaf_rows = if samples_features { 1 } else { params.min_samples_leaf };
    BinnedTable::new(columns, ids.len(), min_leaf_rows, runtime)
}

/// The items of the rows in the bag, or all if there is none.
fn in_bag<T>(mut items: Vec<T>, bag: Option<&[bool]>) -> Vec<T> {
    if let Some(mut bag) = bag.map(<[bool]>::iter) {
        items.retain(|_| bag.next() == Some(&true));
    }
    items
}
