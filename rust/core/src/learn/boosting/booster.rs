//! The rounds of boosting, on rows in memory.

use super::leaves::{Fitted, restore_monotonicity};
use super::newton::{GradientUnits, moments};
use super::scores::{Scores, initial_scores};
use super::step::shorten;
use super::{Boosting, Loss, NewtonParams, Round};
use crate::criterion::Derivatives;
use crate::data::training_set::{Targets, TrainingSet};
use crate::data::weights::WeightedRows;
use crate::learn::TreeSpec;
use crate::learn::bootstrap::subsample;
use crate::learn::cart::fit_on_rows;
use crate::learn::memory_estimate::Workload;
use crate::learn::row_leaves::find_leaves;
use crate::learn::trainer::Trainer;
use crate::math::quantile::Interpolation;
use crate::math::rng::Rng;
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
    boosting: &'a Boosting<'a>,
    rows: WeightedRows,
    /// By position among the rows that count.
    y: Vec<f64>,
    scores: Vec<f64>,
    huber_delta: f64,
    /// The number that have been run.
    rounds: usize,
    units: GradientUnits,
    /// Set if trees can be grown on it, which is fastest.
    table: Option<BinnedTable>,
    /// For each score, by row of the table, its leaf in the latest tree.
    leaves: Vec<Vec<u32>>,
    /// For each score. Kept from round to round, as clearing fresh memory would take one thread a while.
    derivatives: Vec<Vec<Derivatives>>,
}

impl<'a> Booster<'a> {
    pub fn new(
        data: &TrainingSet<'a>,
        spec: &'a TreeSpec<'a>,
        boosting: &'a Boosting<'a>,
        runtime: &'a Runtime,
    ) -> Result<Self> {
        let Targets::Numbers { values: all_y, n_outputs: 1 } = data.targets else {
            return Err(Error::Invalid("boosting takes one number per row as its target".into()));
        };
        let (mut trainer, rows) = Trainer::new(
            data,
            spec.params,
            Workload::Boosting { n_scores: boosting.loss.n_scores() },
            runtime,
        )?;
        boosting.newton.iter().try_for_each(|newton| newton.check(data.features.n_columns()))?;
        let (loss, width) = (boosting.loss, boosting.loss.n_scores());
        loss.check(all_y)?;
        let scores = initial_scores(boosting.start, width, (all_y.len(), &rows.ids))?;
        let y: Vec<f64> = rows.ids.iter().map(|&id| all_y[id as usize]).collect();
        let units =
            GradientUnits::new(loss, all_y, rows.range, moments(&y, rows.weights.as_deref()))?;

        let uses_gradient_histograms = boosting.newton.is_some()
            && suits_gradient_histograms(
                &trainer.source,
                units.suit_packed_hessians(),
                boosting.subsample < 1.0,
            );
        let table = if uses_gradient_histograms {
            Some(gradient_histogram_table(&trainer, &rows.ids))
        } else {
            trainer.share_columns(data.targets, &rows.ids);
            None
        };
        let (huber_delta, leaves) = (f64::INFINITY, vec![vec![0; all_y.len()]; width]);
        Ok(Self {
            trainer,
            spec,
            boosting,
            rows,
            y,
            scores,
            huber_delta,
            rounds: 0,
            units,
            table,
            leaves,
            derivatives: Vec::new(),
        })
    }

    fn scores(&self) -> Scores<'_> {
        Scores {
            loss: self.boosting.loss.after_rounds(self.rounds),
            y: &self.y,
            weights: self.rows.weights.as_deref(),
            scores: &self.scores,
            huber_delta: self.huber_delta,
            runtime: self.trainer.runtime,
        }
    }

    pub fn run_round(&mut self, seed: u64) -> Result<Round> {
        let (&Boosting { loss, measure, subsample: share, .. }, rows) =
            (self.boosting, self.y.len());
        let bag =
            (share < 1.0).then(|| subsample(rows, ((share * rows as f64) as usize).max(1), seed));
        let bag = bag.as_deref();
        let weighted = (0..rows).map(|position| (position, self.scores().weight(position)));
        self.huber_delta = loss.huber_delta(self.scores().scored(0..rows), weighted);
        let before = (measure && bag.is_some()).then(|| self.scores().mean_losses(bag));

        let mut leaves = std::mem::take(&mut self.leaves);
        let mut derivatives = std::mem::take(&mut self.derivatives);
        self.scores().write_derivatives(
            self.units.gradient_unit(),
            self.table.is_some(),
            &mut derivatives,
        );
        let tasks: Vec<_> = (0..).zip(&derivatives).zip(&mut leaves).collect();
        let mut trees =
            self.trainer.runtime.map_large(tasks, |((score, derivatives), leaves)| {
                self.fit_tree(derivatives, bag, Rng::new(seed, score).bits(), leaves)
            })?;
        (self.leaves, self.derivatives) = (leaves, derivatives);
        shorten(&mut trees, (loss, self.boosting.learning_rate), |trees| {
            let scores = &self.advanced(self.scores.clone(), trees);
            Ok(Scores { scores, ..self.scores() }.mean_losses(bag)[0])
        })?;
        let scores = std::mem::take(&mut self.scores);
        self.scores = self.advanced(scores, &trees);
        self.rounds += 1;

        let after = if measure { self.scores().mean_losses(bag) } else { [f64::NAN; 2] };
        Ok(Round {
            trees,
            losses: [after[0], before.map_or(f64::NAN, |before| before[1]), after[1]],
        })
    }

    /// Fits one score's tree, and writes each row's leaf.
    fn fit_tree(
        &self,
        derivatives: &[Derivatives],
        bag: Option<&[bool]>,
        seed: u64,
        leaves: &mut [u32],
    ) -> Result<Tree> {
        let (loss, groups) = (self.boosting.loss, bag.is_none().then(LeafRows::default));
        let tree = match &self.boosting.newton {
            Some(newton) => self.grow_by_newton(newton, derivatives, bag, seed, groups.as_ref())?,
            None => self.grow_on_gradients(derivatives, bag, seed, groups.as_ref())?,
        };
        let mut tree = self.spec.pruned(tree);
        find_leaves(&tree, self.trainer.source.features, groups, leaves, self.trainer.runtime)?;

        let fitted = Fitted { scores: self.scores(), ids: &self.rows.ids, bag, leaves };
        let values = tree.values.dense_mut().expect("regression stores every value");
        let by_newton = self.boosting.newton.is_some();
        match loss.leaf_quantile() {
            Some(share) => {
                let evenly = by_newton && self.rows.range.is_even();
                let between = if evenly { Interpolation::Linear } else { Interpolation::Lower };
                fitted.set_quantiles(share, between, values);
            }
            None if !by_newton && loss != Loss::SquaredError => {
                // One class's step changes the others' probabilities as well.
                let classes = loss.n_scores() as f64;
                let factor = if classes > 1.0 { (classes - 1.0) / classes } else { 1.0 };
                let factor = scaler(self.units.gradient_exponent)(factor);
                fitted.set_newton_steps(derivatives, factor, values);
            }
            _ => return Ok(tree),
        }
        restore_monotonicity(&tree.nodes, &self.spec.params.monotonic, values);
        Ok(tree)
    }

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
        let (context, empty) = newton.begin(trainer, self.units, leaves);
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
    fn advanced(&self, mut scores: Vec<f64>, trees: &[Tree]) -> Vec<f64> {
        let (rate, width, cells) =
            (self.boosting.learning_rate, self.leaves.len(), scores.len() / 4);
        let tasks = scores.chunks_mut(TASK_ROWS * width).zip(self.rows.ids.chunks(TASK_ROWS));
        self.trainer.runtime.map(cells, tasks, |(scores, ids)| {
            let values = trees.iter().filter_map(|tree| tree.values.dense());
            for (index, (values, leaves)) in values.zip(&self.leaves).enumerate() {
                for (scores, &id) in scores.chunks_exact_mut(width).zip(ids) {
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
