//! What the leader learns of the table before any tree is grown. Samples are the ones that would be
//! drawn from the same rows in memory, so bins and pooling do not depend on how the rows are table.

use super::answer::Answer;
use super::connection::{Connection, DistributedTable};
use super::protocol::{Command, Query, RowSample};
use crate::Result;
use crate::binning::{
    Bins, Coverage, Quantiser, Source, binning_sample, choose_bins, even_sample, frequencies,
};
use crate::data::training_set::{Targets, TrainingSet};
use crate::data::weights::WeightRange;
use crate::data::{Features, Matrix};
use crate::error::ensure;
use crate::learn::boosting::newton::TrainingTotals;
use crate::learn::params::saturate;
use crate::learn::pooling::LevelRow;
use crate::learn::trainer::{Trainer, TreeRole};
use crate::learn::{TreeParams, pooling};
use crate::math::scaling::{scaler, target_exponent};
use crate::runtime::Runtime;

/// A node's rows are counted in 32 bits.
const MAX_CLUSTER_ROWS: usize = u32::MAX as usize;
/// An answer has room for this many times the rows that a sample is likely to have missed.
const MISSED_ROWS_MARGIN: usize = 8;

pub struct DatasetStats {
    /// Each shard's first position, and then the number of all.
    starts: Vec<usize>,
    pub range: WeightRange,
    pub training_totals: TrainingTotals,
    /// The weight of each shard.
    shard_weights: Vec<f64>,
    /// The least and the greatest target, and then the greatest that has weight.
    extreme_targets: [f64; 3],
    /// A table of the right width, without rows.
    no_rows: Features<'static>,
}

/// The rows of a sample, and how many they are at most.
struct SizedSample {
    rows: RowSample,
    size: usize,
}

impl DatasetStats {
    /// Counts and weighs the rows, and checks the parameters against them.
    pub fn new(connection: &mut Connection, params: &TreeParams) -> Result<Self> {
        let min = |column: &[f64]| column.iter().copied().fold(f64::INFINITY, f64::min);
        let max = |column: &[f64]| column.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let sum = |column: &[f64]| column.iter().sum();

        let [counts, least_weights, greatest_weights, least_y, greatest_y, greatest_weighted_y] =
            connection.ask_one(Query::Extremes)?.into_array();
        let range =
            WeightRange { least: min(&least_weights), greatest: max(&greatest_weights) }.check()?;
        let starts: Vec<usize> = prefix_sums(&counts).map(|start| start as usize).collect();
        let rows = starts[counts.len()];
        ensure!(rows <= MAX_CLUSTER_ROWS, "X has {rows} rows, and the limit is {MAX_CLUSTER_ROWS}");

        connection.queue(Command::ScaleWeights(range));
        let [counts, shard_weights, log_weights, weighted_targets] =
            connection.ask_one(Query::TrainingTotals)?.into_array();
        let stats = Self {
            starts,
            range,
            training_totals: TrainingTotals {
                rows: sum(&counts),
                weight: sum(&shard_weights),
                log_weights: sum(&log_weights),
                weighted_targets: sum(&weighted_targets),
            },
            shard_weights,
            extreme_targets: [min(&least_y), max(&greatest_y), max(&greatest_weighted_y)],
            no_rows: Features::Matrix(Matrix::from_rows::<f64>(&[], connection.table.n_features)),
        };

        // The extreme targets pass a check exactly if all targets do. The last stands for those with weight.
        let DistributedTable { n_levels, n_classes, .. } = connection.table;
        let data = TrainingSet {
            features: &stats.no_rows,
            n_levels,
            targets: stats.targets(n_classes),
            weights: None,
        };
        params.check(&data)?;
        params.check_targets(&data, &[2])?;
        Ok(stats)
    }

    /// A few targets that have the range of all.
    pub fn extreme_targets(&self) -> &[f64] {
        &self.extreme_targets
    }

    /// Targets of the right kind and range.
    pub fn targets<'a>(&'a self, n_classes: &'a [u32]) -> Targets<'a> {
        match n_classes {
            [] => Targets::Numbers { values: &self.extreme_targets, n_outputs: 1 },
            _ => Targets::Classes { labels: &[], n_classes },
        }
    }

    fn rows(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// Has the shards encode their rows. Returns a trainer, and the bins of each feature that has them.
    pub fn encode<'a>(
        &'a self,
        connection: &mut Connection<'a>,
        params: &'a TreeParams,
        role: TreeRole,
        runtime: &'a Runtime,
    ) -> Result<(Trainer<'a>, Vec<Option<Bins>>)> {
        let quantisers =
            params.max_bins.map_or(Ok(Vec::new()), |bins| self.quantisers(connection, bins))?;
        let source =
            Source { features: &self.no_rows, n_levels: connection.table.n_levels, quantisers };
        let mut bins = self.bins(connection, &source, runtime)?;
        connection.queue(Command::Encode {
            n_levels: source.n_levels.to_vec(),
            quantisers: source.quantisers.clone(),
            bins: bins.clone(),
        });
        note_mixed(connection, &source, &mut bins)?;
        let min_level_rows = |feature| match params.min_samples_category {
            Some(rows) => Ok(saturate(rows)),
            None => self.min_level_rows(connection, feature),
        };
        let min_level_rows =
            (0..source.n_levels.len() as u32).map(min_level_rows).collect::<Result<_>>()?;
        let mut trainer = Trainer::prepared(params, source, min_level_rows, runtime);
        trainer.role = role;
        Ok((trainer, bins))
    }

    /// Takes positions in increasing order.
    fn sample_at(&self, positions: impl Iterator<Item = usize>) -> SizedSample {
        let mut by_shard = vec![Vec::new(); self.starts.len() - 1];
        for position in positions {
            let shard = self.starts.partition_point(|&start| start <= position) - 1;
            by_shard[shard].push((position - self.starts[shard]) as u32);
        }
        SizedSample {
            size: by_shard.iter().map(Vec::len).sum(),
            rows: RowSample::Positions(by_shard),
        }
    }

    fn quantisers(&self, connection: &mut Connection, max_bins: usize) -> Result<Vec<Quantiser>> {
        let (rows, by_weight) = (self.rows(), !self.range.is_even());
        let size = Quantiser::sample_size(rows, max_bins, by_weight);
        let sample = if by_weight {
            let weight_before: Vec<f64> = prefix_sums(&self.shard_weights).collect();
            let step = weight_before[weight_before.len() - 1] / size as f64;
            SizedSample { rows: RowSample::ByWeight { weight_before, step }, size: size + 1 }
        } else {
            self.sample_at(even_sample(rows, size))
        };
        let sampled: Vec<_> =
            fetch_columns(connection, sample)?.iter().map(|column| frequencies(column)).collect();
        let query = |(feature, values): (u32, &Vec<_>)| {
            // By the Good-Turing estimate, the values seen once tell how many rows hold unseen ones. With
            // more values than bins, only those beyond either end matter.
            let seen_once = values.iter().filter(|&&(_, count)| count == 1).count();
            let missed_per_step = if values.len() > max_bins { 2 } else { 1 + seen_once };
            let max_missed = MISSED_ROWS_MARGIN * rows.div_ceil(size) * missed_per_step;
            Query::Uncovered { feature, coverage: Coverage::new(values, max_bins) }
                .sized(max_missed)
        };
        let answers = connection.ask((0..).zip(&sampled).map(query).collect())?;
        let quantiser = |(values, answer): (_, Answer)| {
            let [uncovered] = answer.into_array();
            Quantiser::from_sample(values, &uncovered, max_bins)
        };
        Ok(sampled.into_iter().zip(answers).map(quantiser).collect())
    }

    fn bins(
        &self,
        connection: &mut Connection,
        source: &Source,
        runtime: &Runtime,
    ) -> Result<Vec<Option<Bins>>> {
        let features = 0..source.features.n_columns() as u32;
        let sample = self.sample_at(binning_sample(self.rows()));
        let ids: Vec<u32> = (0..sample.size as u32).collect();
        let choose = |source: &Source| {
            features
                .clone()
                .map(|feature| choose_bins(source, feature, &ids, runtime.tuning.bins))
                .collect()
        };
        // Where every feature has byte codes already, its bins need no values.
        if features.clone().all(|feature| matches!(source.n_codes(feature), Some(..=255))) {
            return Ok(choose(source));
        }
        let columns = fetch_columns(connection, sample)?;
        let sample =
            Features::Columns(columns.iter().map(|column| Matrix::from_rows(column, 1)).collect());
        Ok(choose(&Source {
            features: &sample,
            n_levels: source.n_levels,
            quantisers: source.quantisers.clone(),
        }))
    }

    fn min_level_rows(&self, connection: &mut Connection, feature: u32) -> Result<u32> {
        let levels = connection.table.n_levels[feature as usize] as usize;
        if pooling::has_few_levels(levels, self.rows()) {
            return Ok(1);
        }
        let starts = self.starts.iter().map(|&start| start as u64).collect();
        let [codes, positions, targets] =
            connection.ask_one(Query::FirstRows { feature, starts })?.into_array();

        // The partners' targets are asked for in order of position.
        let partners: Vec<usize> = positions
            .iter()
            .map(|&position| pooling::partner_of(position as usize, self.rows()))
            .collect();
        let mut order: Vec<usize> = (0..partners.len()).collect();
        order.sort_by_key(|&index| partners[index]);
        let partner_rows = self.sample_at(order.iter().map(|&index| partners[index])).rows;
        let [partner_targets] = connection.ask_one(Query::Targets(partner_rows))?.into_array();

        let scaled = scaler(-target_exponent(&self.extreme_targets)?);
        let mut sample = vec![LevelRow::default(); codes.len()];
        for (index, partner_target) in order.into_iter().zip(partner_targets) {
            sample[index] = LevelRow {
                level: codes[index] as usize,
                target: scaled(targets[index]),
                partner_target: scaled(partner_target),
            };
        }
        Ok(pooling::min_rows_from_sample(&sample, levels, !connection.table.n_classes.is_empty()))
    }
}

/// Zero, and then the sum so far after each term.
fn prefix_sums(terms: &[f64]) -> impl Iterator<Item = f64> {
    [0.0].iter().chain(terms).scan(0.0, |sum, term| {
        *sum += term;
        Some(*sum)
    })
}

/// Every feature's values in the rows of a sample.
fn fetch_columns(connection: &mut Connection, sample: SizedSample) -> Result<Vec<Vec<f64>>> {
    let n_features = connection.table.n_features;
    let numbers_per_feature = sample.size + 1;
    let features_per_query = (connection.capacity() / numbers_per_feature).max(1);
    let query = |first: usize| {
        let features = first as u32..n_features.min(first + features_per_query) as u32;
        let numbers = features.len() * numbers_per_feature;
        Query::Values { rows: sample.rows.clone(), features }.sized(numbers)
    };
    let answers =
        connection.ask((0..n_features).step_by(features_per_query).map(query).collect())?;
    Ok(answers.into_iter().flat_map(Answer::into_columns).collect())
}

/// A bin that should hold one value is mixed if any shard found another in it.
fn note_mixed(
    connection: &mut Connection,
    source: &Source,
    bins: &mut [Option<Bins>],
) -> Result<()> {
    let columns =
        (0..).zip(bins).filter(|(feature, _)| !matches!(source.n_codes(*feature), Some(..=255)));
    let columns: Vec<_> =
        columns.filter_map(|(feature, bins)| Some((feature, bins.as_mut()?))).collect();
    let query = |(feature, bins): &(u32, &mut Bins)| {
        let single: Vec<u8> =
            (0..bins.n_bins()).filter(|&bin| bins.single_value(bin).is_some()).collect();
        let numbers = single.len() * connection.table.n_shards;
        Query::MixedBins { feature: *feature, bins: single }.sized(numbers)
    };
    let queries = columns.iter().map(query).collect();
    for ((_, bins), answer) in columns.into_iter().zip(connection.ask(queries)?) {
        let ([found], mut mixed) = (answer.into_array(), [false; 256]);
        found.iter().for_each(|&bin| mixed[bin as usize] = true);
        bins.note_mixed(&mixed);
    }
    Ok(())
}
