//! Permutation importance (Breiman, "Random forests", 2001), with a standard error.
//!
//! The rows are shuffled, and cut into groups of one row more than there are repeats. Each repeat
//! rotates a column's values within every group by another number of places. So each is a permutation
//! of the column in which no row keeps its own value, and a group needs no rows but its own. Groups
//! are independent, so their spread measures the chance in both the rows and the permutations.

use std::ops::Range;

use super::Ensemble;
use super::swapped_scores::SwappedScores;
use super::traverse::SwappedRows;
use crate::Result;
use crate::data::training_set::{Targets, TrainingSet};
use crate::error::ensure;
use crate::math::rng::Rng;
use crate::math::scaling::{check_finite_targets, scaler};
use crate::runtime::Runtime;

/// Rows go through the trees in tiles of about so many swaps, which stay in cache.
const TILE_SWAPS: usize = 1 << 15;
/// A thread takes at least so many rows at once.
const TASK_ROWS: usize = 1024;

/// How a column is permuted.
#[derive(Clone, Copy)]
pub struct Permutations {
    /// How many times. Fewer are made if there are not more rows than that.
    pub n_repeats: usize,
    /// Seeds the shuffle of the rows.
    pub seed: u64,
}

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
    n_repeats: usize,
    /// Errors are multiplied by this power of two, so that their fourth powers stay in range.
    error_scale: f64,
    runtime: &'a Runtime,
}

/// Measures each feature on the rows of `data`. A row's loss is its squared error or its Brier score,
/// averaged over outputs. With two classes, that is the squared error of one probability.
pub fn permutation_importances(
    model: &Ensemble,
    data: &TrainingSet,
    permutations: Permutations,
    runtime: &Runtime,
) -> Result<Importances> {
    let measurement = Measurement::new(model, data, permutations, runtime)?;
    let (n_groups, n_columns) = (measurement.n_groups(), data.features.n_columns());
    let tile_groups = measurement.tile_groups();
    let task_groups = (TASK_ROWS / measurement.group_rows()).max(1).next_multiple_of(tile_groups);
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
        Permutations { n_repeats, seed }: Permutations,
        runtime: &'a Runtime,
    ) -> Result<Self> {
        data.check_shapes()?;
        data.check_labels()?;
        let (width, exponent) = match data.targets {
            Targets::Classes { n_classes, .. } => (n_classes.iter().sum::<u32>() as usize, 0),
            Targets::Numbers { values, n_outputs } => {
                check_finite_targets(values)?;
                let greatest = values.iter().fold(0.0f64, |most, value| most.max(value.abs()));
                (n_outputs, if greatest.is_normal() { libm::ilogb(greatest) } else { 0 })
            }
        };
        ensure!(width == model.n_predictions(), "y does not have the model's outputs");
        runtime.check_memory(32 * data.features.n_rows(), 0)?;
        let weighted = data.weighted_rows()?;
        let mut rows: Vec<_> =
            weighted.iter().map(|(id, weight)| Row { id: id as usize, weight }).collect();
        ensure!(rows.len() > 1, "permuting a column takes at least two rows of positive weight");
        ensure!(n_repeats > 0, "a column must be permuted at least once");
        // The shuffle of Fisher and Yates.
        let mut rng = Rng::new(seed, 0);
        for last in (1..rows.len()).rev() {
            rows.swap(last, rng.below(last + 1));
        }
        let n_repeats = n_repeats.min(rows.len() - 1);
        let error_scale = scaler(-exponent)(1.0);
        let measurement = Self { model, data, rows, n_repeats, error_scale, runtime };
        let tile_rows = (measurement.tile_groups() + 1) * measurement.group_rows();
        let swaps = tile_rows.saturating_mul(n_repeats * data.features.n_columns());
        ensure!(swaps < u32::MAX as usize, "X has too many columns for {n_repeats} repeats");
        runtime.check_memory(24 * swaps * runtime.threads(), 0)?;
        Ok(measurement)
    }

    fn group_rows(&self) -> usize {
        self.n_repeats + 1
    }

    fn n_groups(&self) -> usize {
        self.rows.len() / self.group_rows()
    }

    fn tile_groups(&self) -> usize {
        let group_swaps = self.group_rows() * self.n_repeats * self.data.features.n_columns();
        (TILE_SWAPS / group_swaps).max(1)
    }

    /// Where some groups' rows are. The last group also has the rows that are left over.
    fn span(&self, groups: Range<usize>) -> Range<usize> {
        let is_last = groups.end == self.n_groups();
        let end = if is_last { self.rows.len() } else { groups.end * self.group_rows() };
        groups.start * self.group_rows()..end
    }

    fn group_weight(&self, group: usize) -> f64 {
        self.rows[self.span(group..group + 1)].iter().map(|row| row.weight).sum()
    }

    /// By feature, the sums over some groups.
    fn sums(&self, groups: Range<usize>) -> Result<Vec<RiseSums>> {
        let n_columns = self.data.features.n_columns();
        let mut sums = vec![RiseSums::default(); n_columns];
        let mut tile = SwappedRows { n_columns, n_repeats: self.n_repeats, ..Default::default() };
        let mut scores = SwappedScores::default();
        for first in groups.clone().step_by(self.tile_groups()) {
            let groups = first..groups.end.min(first + self.tile_groups());
            self.read_tile(groups.clone(), &mut tile);
            scores.compute(self.model, &tile, self.runtime)?;
            let rises = self.rises(groups.clone(), &scores);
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

    fn read_tile(&self, groups: Range<usize>, tile: &mut SwappedRows) {
        tile.values.clear();
        tile.donors.clear();
        let mut buffer = Vec::new();
        for group in groups {
            let (rows, first) = (&self.rows[self.span(group..group + 1)], tile.n_rows());
            for (place, row) in rows.iter().enumerate() {
                let append = |values: &[f64]| tile.values.extend_from_slice(values);
                self.data.features.with_row(row.id, &mut buffer, append);
                let donors = (1..=self.n_repeats).map(|shift| first + (place + shift) % rows.len());
                tile.donors.extend(donors.map(|donor| (donor * tile.n_columns) as u32));
            }
        }
    }

    /// By group and feature, the weighted sum of the rows' rises in loss, averaged over the repeats.
    fn rises(&self, groups: Range<usize>, scores: &SwappedScores) -> Vec<f64> {
        let (model, n_columns) = (self.model, self.data.features.n_columns());
        let rows = &self.rows[self.span(groups.clone())];
        let mut predictions = vec![0.0; model.n_predictions()];
        let mut loss = |row: Row, scores: &[f64]| {
            model.link().apply(scores, model.n_scores, &mut predictions);
            self.loss(row.id, &predictions)
        };
        let plain = rows.iter().zip(scores.plain.chunks_exact(model.n_scores));
        let plain_losses: Vec<f64> = plain.map(|(&row, scores)| loss(row, scores)).collect();
        let mut rises = vec![0.0; groups.len() * n_columns];
        for (&swap, scores) in scores.swaps.iter().zip(scores.swapped.chunks_exact(model.n_scores))
        {
            let cell = swap / self.n_repeats as u32;
            let (place, feature) = (cell / n_columns as u32, cell % n_columns as u32);
            let group = ((place / self.group_rows() as u32) as usize).min(groups.len() - 1);
            let row = rows[place as usize];
            rises[group * n_columns + feature as usize] +=
                row.weight * (loss(row, scores) - plain_losses[place as usize]);
        }
        rises.iter_mut().for_each(|rise| *rise /= self.n_repeats as f64);
        rises
    }

    fn loss(&self, id: usize, mut predictions: &[f64]) -> f64 {
        let square = |error: f64| error * error;
        let n_outputs = self.data.targets.n_outputs();
        let total: f64 = match self.data.targets {
            Targets::Numbers { values, .. } => {
                let pairs = predictions.iter().zip(&values[id * n_outputs..]);
                pairs.map(|(predicted, y)| square((predicted - y) * self.error_scale)).sum()
            }
            Targets::Classes { labels, n_classes } => {
                let brier_score = |(&count, &label): (&u32, &u32)| {
                    let chances = predictions.split_off(..count as usize).unwrap_or_default();
                    let errors = (0..).zip(chances).map(|(class, p)| p - f64::from(class == label));
                    errors.map(square).sum::<f64>() * if count == 2 { 0.5 } else { 1.0 }
                };
                n_classes.iter().zip(&labels[id * n_outputs..]).map(brier_score).sum()
            }
        };
        total / n_outputs as f64
    }
}
