//! Permutation importance (Breiman, "Random forests", 2001), with a standard error.
//!
//! The rows are shuffled, and cut into groups of six. In a group, each row takes each other row's value
//! of a column in turn. That makes five permutations of the column in which no row keeps its own value,
//! and a group needs no rows but its own. Groups are independent, so their spread measures the chance in
//! both the rows and the permutations.

use std::ops::Range;

use super::score_changes::{Lanes, ScoreChanges};
use super::traverse::{GROUP_ROWS, RowGroups};
use super::{Ensemble, Link};
use crate::Result;
use crate::data::training_set::{Targets, TrainingSet};
use crate::error::ensure;
use crate::math::rng::Rng;
use crate::math::scaling::{check_finite_targets, scaler};
use crate::runtime::Runtime;

/// Rows go through the trees in tiles of about so many cells, which stay in cache.
const TILE_CELLS: usize = 1 << 13;
/// A tile has no more groups than this, and a thread takes about so many at once.
const TASK_GROUPS: usize = 64;

/// By feature, how much a row's loss rises when the feature is permuted.
pub struct Importances {
    /// The weighted mean of the rise.
    pub means: Vec<f64>,
    /// Its standard error; NaN if the rows make a single group.
    pub standard_errors: Vec<f64>,
}

/// A row that has weight.
#[derive(Clone, Copy)]
struct Row {
    id: usize,
    weight: f64,
}

/// Sums over groups, of one feature's weighted rise in a group.
#[derive(Clone, Copy, Default)]
struct RiseSums {
    rise: f64,
    squared: f64,
    times_weight: f64,
}

struct Measurement<'a> {
    model: &'a Ensemble,
    data: &'a TrainingSet<'a>,
    /// Shuffled.
    rows: Vec<Row>,
    /// By prediction, what its squared error counts for in a row's loss.
    error_weights: Vec<f64>,
    /// Errors are multiplied by this power of two, so that their fourth powers stay in range.
    error_scale: f64,
    runtime: &'a Runtime,
}

/// Measures each feature on the rows of `data`. A row's loss is its squared error or its Brier score,
/// averaged over outputs. With two classes, that is the squared error of one probability.
pub fn permutation_importances(
    model: &Ensemble,
    data: &TrainingSet,
    seed: u64,
    runtime: &Runtime,
) -> Result<Importances> {
    let measurement = Measurement::new(model, data, seed, runtime)?;
    let (n_groups, n_columns) = (measurement.n_groups(), data.features.n_columns());
    let task_groups = TASK_GROUPS.next_multiple_of(measurement.tile_groups());
    let tasks = (0..n_groups).step_by(task_groups);
    runtime.check_memory(tasks.len() * n_columns * size_of::<RiseSums>(), 0)?;
    let parts = runtime
        .map_large(tasks, |first| measurement.sums(first..n_groups.min(first + task_groups)))?;
    let mut totals = vec![RiseSums::default(); n_columns];
    for part in &parts {
        for (total, part) in totals.iter_mut().zip(part) {
            total.rise += part.rise;
            total.squared += part.squared;
            total.times_weight += part.times_weight;
        }
    }

    let weights = || (0..n_groups).map(|group| measurement.group_weight(group));
    let (weight, squared_weights) = (weights().sum::<f64>(), weights().map(|w| w * w).sum::<f64>());
    let unscaled = |loss: f64| loss / measurement.error_scale / measurement.error_scale;
    // The mean is a ratio of two sums over groups, and this is the usual error of such a ratio.
    let standard_error = |sums: &RiseSums| {
        let mean = sums.rise / weight;
        let squares = sums.squared - 2.0 * mean * sums.times_weight + mean * mean * squared_weights;
        let variance = squares.max(0.0) * n_groups as f64 / (n_groups - 1) as f64;
        if n_groups > 1 { unscaled(variance.sqrt() / weight) } else { f64::NAN }
    };
    Ok(Importances {
        means: totals.iter().map(|sums| unscaled(sums.rise / weight)).collect(),
        standard_errors: totals.iter().map(standard_error).collect(),
    })
}

impl<'a> Measurement<'a> {
    fn new(
        model: &'a Ensemble,
        data: &'a TrainingSet<'a>,
        seed: u64,
        runtime: &'a Runtime,
    ) -> Result<Self> {
        data.check_shapes()?;
        data.check_labels()?;
        let output_weight = 1.0 / data.targets.n_outputs() as f64;
        let (error_weights, exponent): (Vec<f64>, i32) = match data.targets {
            Targets::Classes { n_classes, .. } => {
                let of_output = |&count: &u32| {
                    vec![output_weight * if count == 2 { 0.5 } else { 1.0 }; count as usize]
                };
                (n_classes.iter().flat_map(of_output).collect(), 0)
            }
            Targets::Numbers { values, n_outputs } => {
                check_finite_targets(values)?;
                let greatest = values.iter().fold(0.0f64, |most, value| most.max(value.abs()));
                let exponent = if greatest.is_normal() { libm::ilogb(greatest) } else { 0 };
                (vec![output_weight; n_outputs], exponent)
            }
        };
        ensure!(
            error_weights.len() == model.n_predictions(),
            "y does not have the model's outputs"
        );
        let tile_cells = TILE_CELLS.max(GROUP_ROWS * data.features.n_columns());
        ensure!(tile_cells < u32::MAX as usize, "X has too many columns to be permuted");
        runtime.check_memory(128 * tile_cells * runtime.threads(), 0)?;
        runtime.check_memory(32 * data.features.n_rows(), 0)?;
        let weighted = data.weighted_rows()?;
        let mut rows: Vec<_> =
            weighted.iter().map(|(id, weight)| Row { id: id as usize, weight }).collect();
        ensure!(rows.len() > 1, "permuting a column takes at least two rows of positive weight");
        // The shuffle of Fisher and Yates.
        let mut rng = Rng::new(seed, 0);
        for last in (1..rows.len()).rev() {
            rows.swap(last, rng.below(last + 1));
        }
        let error_scale = scaler(-exponent)(1.0);
        Ok(Self { model, data, rows, error_weights, error_scale, runtime })
    }

    fn n_groups(&self) -> usize {
        self.rows.len().div_ceil(GROUP_ROWS)
    }

    fn tile_groups(&self) -> usize {
        (TILE_CELLS / (GROUP_ROWS * self.data.features.n_columns())).clamp(1, TASK_GROUPS)
    }

    /// Groups differ in size by one row at most.
    fn group(&self, group: usize) -> &[Row] {
        let start = |group: usize| {
            (group as u64 * self.rows.len() as u64 / self.n_groups() as u64) as usize
        };
        &self.rows[start(group)..start(group + 1)]
    }

    fn group_weight(&self, group: usize) -> f64 {
        self.group(group).iter().map(|row| row.weight).sum()
    }

    /// By feature, the sums over some groups.
    fn sums(&self, groups: Range<usize>) -> Result<Vec<RiseSums>> {
        let n_columns = self.data.features.n_columns();
        let mut sums = vec![RiseSums::default(); n_columns];
        let mut tile = RowGroups { n_columns, ..Default::default() };
        let mut changes = ScoreChanges::default();
        for first in groups.clone().step_by(self.tile_groups()) {
            let groups = first..groups.end.min(first + self.tile_groups());
            self.read_tile(groups.clone(), &mut tile);
            changes.compute(self.model, &tile, self.runtime)?;
            let rises = self.rises(groups.clone(), &changes);
            for (group, rises) in groups.zip(rises.chunks_exact(n_columns)) {
                let weight = self.group_weight(group);
                for (sums, rise) in sums.iter_mut().zip(rises) {
                    sums.rise += rise;
                    sums.squared += rise * rise;
                    sums.times_weight += rise * weight;
                }
            }
        }
        Ok(sums)
    }

    fn read_tile(&self, groups: Range<usize>, tile: &mut RowGroups) {
        tile.values.clear();
        tile.values.resize(groups.len() * tile.n_columns, [0.0; GROUP_ROWS]);
        tile.sizes.clear();
        let mut buffer = Vec::new();
        for (group, columns) in groups.zip(tile.values.chunks_exact_mut(tile.n_columns)) {
            tile.sizes.push(self.group(group).len());
            for (lane, row) in self.group(group).iter().enumerate() {
                self.data.features.with_row(row.id, &mut buffer, |values| {
                    columns.iter_mut().zip(values).for_each(|(lanes, &value)| lanes[lane] = value);
                });
            }
        }
    }

    /// By group and feature, the weighted sum of the rows' rises in loss, averaged over their donors.
    fn rises(&self, groups: Range<usize>, changes: &ScoreChanges) -> Vec<f64> {
        let (n_columns, n_scores) = (self.data.features.n_columns(), self.model.n_scores);
        let groups: Vec<&[Row]> = groups.map(|group| self.group(group)).collect();
        let width = self.error_weights.len();
        let mut truths = vec![0.0; groups.len() * GROUP_ROWS * width];
        for (rows, truths) in groups.iter().zip(truths.chunks_exact_mut(GROUP_ROWS * width)) {
            for (row, truth) in rows.iter().zip(truths.chunks_exact_mut(width)) {
                self.write_truth(row.id, truth);
            }
        }
        let mut rises = vec![0.0; groups.len() * n_columns];
        let mut predictions = LanePredictions::new(self.model);
        for (cell, by_score) in changes.cells.iter().zip(changes.changes.chunks_exact(n_scores)) {
            let predicted = predictions.after(&changes.scores[cell.row * n_scores..], by_score);
            let losses = self.losses(predicted, &truths[cell.row * width..]);
            // The row's own lane changes nothing, and neither does one without a row.
            let (group, lane) = (cell.row / GROUP_ROWS, cell.row % GROUP_ROWS);
            let rise: f64 = losses.iter().map(|loss| loss - losses[lane]).sum();
            let n_donors = (groups[group].len() - 1) as f64;
            rises[group * n_columns + cell.feature] += groups[group][lane].weight * rise / n_donors;
        }
        rises
    }

    /// Writes over zeros what a perfect model would predict for a row.
    fn write_truth(&self, id: usize, truth: &mut [f64]) {
        match self.data.targets {
            Targets::Numbers { values, n_outputs } => {
                truth.copy_from_slice(&values[id * n_outputs..][..n_outputs]);
            }
            Targets::Classes { labels, n_classes } => {
                let mut first = 0;
                for (count, label) in n_classes.iter().zip(&labels[id * n_classes.len()..]) {
                    truth[(first + label) as usize] = 1.0;
                    first += count;
                }
            }
        }
    }

    fn losses(&self, predicted: &[Lanes], truth: &[f64]) -> Lanes {
        let mut losses = [0.0; GROUP_ROWS];
        for ((lanes, truth), weight) in predicted.iter().zip(truth).zip(&self.error_weights) {
            for (loss, prediction) in losses.iter_mut().zip(lanes) {
                let error = (prediction - truth) * self.error_scale;
                *loss += weight * error * error;
            }
        }
        losses
    }
}

/// Room for one row's predictions with each donor's value.
struct LanePredictions {
    link: Link,
    by_prediction: Vec<Lanes>,
    /// One lane's, where there is a link.
    scores: Vec<f64>,
    predictions: Vec<f64>,
}

impl LanePredictions {
    fn new(model: &Ensemble) -> Self {
        Self {
            link: model.link(),
            by_prediction: vec![[0.0; GROUP_ROWS]; model.n_predictions()],
            scores: vec![0.0; model.n_scores],
            predictions: vec![0.0; model.n_predictions()],
        }
    }

    /// The predictions after these changes to a row's scores.
    fn after(&mut self, scores: &[f64], changes: &[Lanes]) -> &[Lanes] {
        for ((lanes, score), changes) in self.by_prediction.iter_mut().zip(scores).zip(changes) {
            *lanes = changes.map(|change| score + change);
        }
        if self.link != Link::IDENTITY {
            for lane in 0..GROUP_ROWS {
                let in_lane = self.by_prediction.iter().map(|lanes| lanes[lane]);
                self.scores.iter_mut().zip(in_lane).for_each(|(slot, score)| *slot = score);
                self.link.apply(&self.scores, self.scores.len(), &mut self.predictions);
                for (lanes, &prediction) in self.by_prediction.iter_mut().zip(&self.predictions) {
                    lanes[lane] = prediction;
                }
            }
        }
        &self.by_prediction
    }
}
