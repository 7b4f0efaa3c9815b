//! What the search maximises, as a function of the sums over a leaf's rows.
//!
//! A group of rows is reduced to *stats*: a sum in each of a few channels. A leaf's *score* is its
//! loss negated, plus a constant for each row, so a split's gain is its children's scores less its own.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::SearchParams;
use crate::Result;
use crate::data::training_set::{Targets, TrainingSet};
use crate::data::weights::WeightedRows;
use crate::math::scaling::{scaler, target_exponent};

pub type Stats = SmallVec<[f64; 4]>;

/// Means that differ by less than this share of their size differ only by rounding.
const ROUNDING: f64 = 1e-13;

/// What each channel of the stats holds.
#[derive(Clone)]
pub struct Channels<'a> {
    /// The number of leading channels that hold a class's weight, or an output's weighted targets.
    pub n_targets: usize,
    /// Each output's classes; empty for regression.
    pub classes: &'a [Range<usize>],
    /// The channels that add up to the weight.
    pub weight: Range<usize>,
    /// The channels that add up to the number of rows.
    pub rows: Range<usize>,
}

/// The loss of a leaf: a mix of its errors and its squared error, which for classes is the Brier score.
#[derive(Clone, Copy)]
pub struct Mix {
    pub errors: f64,
    pub squared: f64,
}

/// The targets and weights of a table, and how groups of its rows are scored.
pub struct Objective<'a> {
    pub mix: Mix,
    /// By predicted class and then by actual class, the cost of a unit of weight, which is at most
    /// one. Empty if all errors cost the same.
    pub costs: Vec<f64>,
    targets: Targets<'a>,
    weights: Option<&'a [f64]>,
    /// Weights are divided by two to this power.
    weight_exponent: i32,
    /// What each class's weights are multiplied by, so that its dearest error costs one. May be empty.
    class_factors: Vec<f64>,
    /// Targets are divided by two to this power, and then taken relative to `centres` and multiplied
    /// by `spread_factor`. That leaves them between -2 and 2, where single precision can square them.
    target_exponent: i32,
    centres: Vec<f64>,
    spread_factor: f64,
    classes: Vec<Range<usize>>,
    n_targets: usize,
    /// Whether rows are counted in a channel of their own, because they do not all weigh one.
    counts_rows: bool,
}

impl<'a> Objective<'a> {
    pub fn new(data: &TrainingSet<'a>, rows: &WeightedRows, params: &SearchParams) -> Result<Self> {
        let mut objective = Self {
            mix: Mix { errors: 0.0, squared: 1.0 },
            costs: Vec::new(),
            targets: data.targets,
            weights: data.weights.filter(|_| rows.weights.is_some()),
            weight_exponent: rows.range.exponent(),
            class_factors: Vec::new(),
            target_exponent: 0,
            centres: Vec::new(),
            spread_factor: 1.0,
            classes: Vec::new(),
            n_targets: 0,
            counts_rows: rows.weights.is_some(),
        };
        match data.targets {
            Targets::Classes { n_classes, .. } => {
                for &count in n_classes {
                    let start = objective.n_targets;
                    objective.n_targets += count as usize;
                    objective.classes.push(start..objective.n_targets);
                }
                if params.counts_errors {
                    objective.mix = Mix { errors: 1.0, squared: params.brier_share };
                    objective.set_costs(params.costs);
                }
            }
            Targets::Numbers { values, n_outputs } => {
                objective.n_targets = n_outputs;
                objective.standardise(values, rows)?;
            }
        }
        Ok(objective)
    }

    /// Takes costs by actual class and then by predicted class. As much of them as possible goes into
    /// the classes' weights, which for two classes is all.
    fn set_costs(&mut self, costs: &[f64]) {
        if costs.is_empty() {
            return;
        }
        let n_classes = self.n_targets;
        let mut scaled = vec![0.0; costs.len()];
        for (actual, row) in costs.chunks_exact(n_classes).enumerate() {
            // What a row costs whatever is predicted has no bearing on the tree.
            let least = row.iter().copied().fold(f64::INFINITY, f64::min);
            let spread = row.iter().copied().fold(least, f64::max) - least;
            self.class_factors.push(spread);
            for (predicted, cost) in row.iter().enumerate().filter(|_| spread > 0.0) {
                scaled[predicted * n_classes + actual] = (cost - least) / spread;
            }
        }
        let greatest = self.class_factors.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        self.class_factors.iter_mut().for_each(|factor| *factor /= greatest);
        self.counts_rows = true;
        let is_plain =
            |(cell, &cost): (usize, &f64)| cost == f64::from(cell % (n_classes + 1) != 0);
        if !scaled.iter().enumerate().all(is_plain) {
            self.costs = scaled;
        }
    }

    fn standardise(&mut self, values: &[f64], rows: &WeightedRows) -> Result<()> {
        self.target_exponent = target_exponent(values)?;
        let (scaled, n_outputs) = (scaler(-self.target_exponent), self.n_targets);
        let (total, mut spread) = (rows.total(), 0.0f64);
        for output in 0..n_outputs {
            let target = |id: u32| scaled(values[id as usize * n_outputs + output]);
            let mean = rows.iter().map(|(id, weight)| weight * target(id)).sum::<f64>() / total;
            spread = rows.ids.iter().fold(spread, |most, &id| most.max((target(id) - mean).abs()));
            self.centres.push(mean);
        }
        if spread.is_normal() {
            self.spread_factor = libm::scalbn(1.0, -libm::ilogb(spread));
        }
        Ok(())
    }

    pub fn channels(&self) -> Channels<'_> {
        let n_targets = self.n_targets;
        let weight = self.classes.first().cloned().unwrap_or(n_targets..n_targets + 1);
        let rows = if self.counts_rows { self.width() - 1..self.width() } else { weight.clone() };
        Channels { n_targets, classes: &self.classes, weight, rows }
    }

    /// The number of channels.
    pub fn width(&self) -> usize {
        self.n_targets + usize::from(self.classes.is_empty()) + usize::from(self.counts_rows)
    }

    /// The number of channels that one row adds to.
    pub fn terms_per_row(&self) -> usize {
        self.targets.n_outputs() + self.width() - self.n_targets
    }

    pub fn zeros(&self) -> Stats {
        smallvec![0.0; self.width()]
    }

    /// Calls `visit` with each channel that a row of the table adds to, and with what it adds.
    #[inline]
    pub fn for_each_term(&self, id: u32, mut visit: impl FnMut(usize, f64)) {
        let row = id as usize;
        let mut weight =
            self.weights.map_or(1.0, |weights| libm::scalbn(weights[row], -self.weight_exponent));
        match self.targets {
            Targets::Classes { labels, .. } => {
                let labels = &labels[row * self.classes.len()..];
                weight *= self.class_factors.get(labels[0] as usize).unwrap_or(&1.0);
                for (classes, &label) in self.classes.iter().zip(labels) {
                    visit(classes.start + label as usize, weight);
                }
            }
            Targets::Numbers { values, n_outputs } => {
                for (output, centre) in self.centres.iter().enumerate() {
                    let target =
                        libm::scalbn(values[row * n_outputs + output], -self.target_exponent);
                    visit(output, weight * ((target - centre) * self.spread_factor));
                }
                visit(n_outputs, weight);
            }
        }
        if self.counts_rows {
            visit(self.width() - 1, 1.0);
        }
    }

    pub fn stats_of(&self, ids: &[u32]) -> Stats {
        let mut stats = self.zeros();
        let sums = &mut stats[..];
        for &id in ids {
            self.for_each_term(id, |channel, term| sums[channel] += term);
        }
        stats
    }

    #[inline]
    pub fn weight(&self, stats: &[f64]) -> f64 {
        stats[self.channels().weight].iter().sum()
    }

    #[inline]
    pub fn rows(&self, stats: &[f64]) -> f64 {
        stats[self.channels().rows].iter().sum()
    }

    /// The score of a leaf.
    pub fn score(&self, stats: &[f64]) -> f64 {
        self.mix.errors * self.error_score(stats) + self.mix.squared * self.squared_score(stats)
    }

    /// The weight of the rows that a leaf classifies correctly, or its expected cost negated.
    pub fn error_score(&self, stats: &[f64]) -> f64 {
        self.classes.iter().map(|classes| self.decide(&stats[classes.clone()]).score).sum()
    }

    /// The sum of the squares that a leaf's mean explains.
    pub fn squared_score(&self, stats: &[f64]) -> f64 {
        let weight = self.weight(stats);
        let squares: f64 = stats[..self.n_targets].iter().map(|sum| sum * sum).sum();
        if weight > 0.0 { squares / weight } else { 0.0 }
    }

    fn decide(&self, class_weights: &[f64]) -> Decision {
        let mut best = Decision { class: 0, score: f64::NEG_INFINITY };
        for (class, &weight) in class_weights.iter().enumerate() {
            let score = match self.costs_of_predicting(class) {
                Some(costs) => -costs.iter().zip(class_weights).map(|(c, w)| c * w).sum::<f64>(),
                None => weight,
            };
            if score > best.score {
                best = Decision { class, score };
            }
        }
        best
    }

    fn costs_of_predicting(&self, class: usize) -> Option<&[f64]> {
        self.costs.get(class * self.n_targets..(class + 1) * self.n_targets)
    }

    /// The gain of parting two groups of rows.
    pub fn gain(&self, left: &[f64], right: &[f64]) -> f64 {
        let both: Stats = left.iter().zip(right).map(|(left, right)| left + right).collect();
        let errors = self.error_score(left) + self.error_score(right) - self.error_score(&both);
        self.mix.errors * errors + self.mix.squared * self.squared_gain(left, right)
    }

    /// The squared error that parting two groups removes. It is found from the difference between
    /// their means, as a difference between scores would lose digits.
    pub fn squared_gain(&self, left: &[f64], right: &[f64]) -> f64 {
        let (left_weight, right_weight) = (self.weight(left), self.weight(right));
        if left_weight <= 0.0 || right_weight <= 0.0 {
            return 0.0;
        }
        let squared_distance = |(left, right): (&f64, &f64)| {
            let (left, right) = (left / left_weight, right / right_weight);
            let distance = left - right;
            if distance.abs() > ROUNDING * left.abs() { distance * distance } else { 0.0 }
        };
        let distances: f64 = left[..self.n_targets].iter().zip(right).map(squared_distance).sum();
        distances * left_weight * (right_weight / (left_weight + right_weight))
    }

    /// Appends what a unit in each channel adds to a leaf's score, if the leaf's prediction stays as it is.
    pub fn append_gradient(&self, stats: &[f64], out: &mut Vec<f64>) {
        let start = out.len();
        out.resize(start + stats.len(), 0.0);
        let (gradient, weight) = (&mut out[start..], self.weight(stats));
        if weight <= 0.0 {
            return;
        }
        for (slope, sum) in gradient[..self.n_targets].iter_mut().zip(stats) {
            *slope = 2.0 * self.mix.squared * sum / weight;
        }
        let squared_mean = self.mix.squared * self.squared_score(stats) / weight;
        gradient[self.channels().weight].iter_mut().for_each(|slope| *slope -= squared_mean);
        for classes in &self.classes {
            let class = self.decide(&stats[classes.clone()]).class;
            match self.costs_of_predicting(class) {
                Some(costs) => {
                    for (slope, cost) in gradient.iter_mut().zip(costs) {
                        *slope -= self.mix.errors * cost;
                    }
                }
                None => gradient[classes.start + class] += self.mix.errors,
            }
        }
    }

    /// The most that any tree can gain on a node. For numbers that is not known from the stats.
    pub fn max_gain(&self, stats: &[f64]) -> f64 {
        if self.classes.is_empty() {
            return f64::INFINITY;
        }
        let errors = if self.costs.is_empty() { self.mix.errors } else { 0.0 };
        (errors + self.mix.squared) * self.classes.len() as f64 * self.weight(stats)
            - self.score(stats)
    }

    /// The most that moving a unit of weight to another leaf can add to a tree's score. A number's
    /// squared error has no such bound.
    pub fn max_gain_per_weight(&self) -> f64 {
        match self.classes.len() {
            0 => f64::INFINITY,
            n_outputs => n_outputs as f64 * (self.mix.errors + 2.0 * self.mix.squared),
        }
    }

    /// The squared error that a split removes from pure noise, if the noise is what is left of these
    /// rows' targets by leaves whose [`Self::squared_score`]s add up to `explained`.
    pub fn noise(&self, ids: &[u32], explained: f64) -> f64 {
        let (mut squares, mut weights, mut squared_weights) = (0.0, 0.0, 0.0);
        let weight_channels = self.channels().weight;
        for &id in ids {
            let (mut squared_terms, mut weight) = (0.0, 0.0);
            self.for_each_term(id, |channel, term| {
                squared_terms += if channel < self.n_targets { term * term } else { 0.0 };
                weight += if weight_channels.contains(&channel) { term } else { 0.0 };
            });
            squares += if weight > 0.0 { squared_terms / weight } else { 0.0 };
            weights += weight;
            squared_weights += weight * weight;
        }
        let weights = weights.max(f64::MIN_POSITIVE);
        (squares - explained).max(0.0) / weights * (squared_weights / weights)
    }
}

/// The class that a leaf predicts.
struct Decision {
    class: usize,
    score: f64,
}
