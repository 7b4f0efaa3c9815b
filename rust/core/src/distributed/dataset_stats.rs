//! What the leader learns of the table before any tree is grown. Samples are the ones that would be
//! drawn from the same rows in memory, so bins and pooling do not depend on how the rows are table.

use super::connection::Connection;
use super::protocol::{Command, Query, RowSample};
use crate::Result;
use crate::binning::{
    Bins, Coverage, Quantiser, Source, binning_sample, choose_bins, even_sample, frequencies,
};
use crate::data::training_set::{Targets, TrainingSet};
use crate::data::weights::WeightRange;
use crate::data::{Features, Matrix};
use crate::error::ensure;
use crate::learn::params::saturate;
use crate::learn::trainer::{Trainer, TreeRole};
use crate::learn::{TreeParams, pooling};
use crate::math::scaling::{scaler, target_exponent};
use crate::runtime::Runtime;

/// A node's rows are counted in 32 bits.
const MAX_ROWS: usize = u32::MAX as usize;

pub struct DatasetStats {
    /// Each shard's first position, and then the number of all.
    starts: Vec<usize>,
    pub range: WeightRange,
    /// The least and the greatest target, and the greatest that has weight.
    pub y: [f64; 3],
    /// By shard, as [`Query::Moments`] gives them.
    moments: [Vec<f64>; 4],
    /// A table of the right width, without rows.
    blank: Features<'static>,
}

impl DatasetStats {
    /// Counts and weighs the rows, and checks the parameters against them.
    pub fn new(connection: &mut Connection, params: &TreeParams) -> Result<Self> {
        let [counts, least, greatest, low, high, counted] =
            connection.ask_one(Query::Extremes)?.into_array();
        let min = |column: Vec<f64>| column.iter().copied().fold(f64::INFINITY, f64::min);
        let max = |column: Vec<f64>| column.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let range = WeightRange { least: min(least), greatest: max(greatest) }.check()?;
        let starts: Vec<usize> = running(&counts).map(|start| start as usize).collect();
        let rows = starts[counts.len()];
        ensure!(rows <= MAX_ROWS, "X has {rows} rows, and the limit is {MAX_ROWS}");
        connection.queue(Command::Rescale(range));
        let stats = Self {
            starts,
            range,
            y: [min(low), max(high), max(counted)],
            moments: connection.ask_one(Query::Moments)?.into_array(),
            blank: Features::Matrix(Matrix::from_rows::<f64>(&[], connection.table.n_features)),
        };
        let (n_levels, targets) =
            (connection.table.n_levels, stats.targets(connection.table.n_classes));
        let data = TrainingSet { features: &stats.blank, n_levels, targets, weights: None };
        params.check(&data)?;
        params.check_targets(&data, &[2])?;
        Ok(stats)
    }

    /// Targets of the right kind and range.
    pub fn targets<'a>(&'a self, n_classes: &'a [u32]) -> Targets<'a> {
        match n_classes {
            [] => Targets::Numbers { values: &self.y, n_outputs: 1 },
            _ => Targets::Classes { labels: &[], n_classes },
        }
    }

    pub fn moments(&self) -> [f64; 4] {
        self.moments.each_ref().map(|column| column.iter().sum())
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
            Source { features: &self.blank, n_levels: connection.table.n_levels, quantisers };
        let mut bins = self.bins(connection, &source, runtime)?;
        connection.queue(Command::Encode {
            n_levels: source.n_levels.to_vec(),
            quantisers: source.quantisers.clone(),
            bins: (0..)
                .zip(&bins)
                .filter_map(|(feature, bins)| Some((feature, bins.clone()?)))
                .collect(),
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
    fn select(&self, positions: impl Iterator<Item = usize>) -> (RowSample, usize) {
        let mut own = vec![Vec::new(); self.starts.len() - 1];
        for position in positions {
            let shard = self.starts.partition_point(|&start| start <= position) - 1;
            own[shard].push((position - self.starts[shard]) as u32);
        }
        let count = own.iter().map(Vec::len).sum();
        (RowSample::At(own), count)
    }

    fn quantisers(&self, connection: &mut Connection, bins: usize) -> Result<Vec<Quantiser>> {
        let (rows, by_weight) = (self.rows(), !self.range.is_even());
        let size = Quantiser::sample_size(rows, bins, by_weight);
        let selection = if by_weight {
            let before: Vec<f64> = running(&self.moments[1]).collect();
            let step = before[before.len() - 1] / size as f64;
            (RowSample::ByWeight { before, step }, size + 1)
        } else {
            self.select(even_sample(rows, size))
        };
        let sampled: Vec<_> =
            values(connection, selection)?.iter().map(|column| frequencies(column)).collect();
        // Several times the rows that a sample of this size is likely to have missed.
        let query = |(feature, values): (u32, &Vec<_>)| {
            let once = values.iter().filter(|&&(_, count)| count == 1).count();
            let missed = 8 * rows.div_ceil(size) * if values.len() > bins { 2 } else { 1 + once };
            (Query::Unlike { feature, known: Coverage::new(values, bins) }, missed)
        };
        let unlike = connection.ask((0..).zip(&sampled).map(query).collect())?;
        let unlike = unlike.into_iter().map(|answer| answer.into_array());
        Ok(sampled
            .into_iter()
            .zip(unlike)
            .map(|(sampled, [unlike])| Quantiser::from_sample(sampled, &unlike, bins))
            .collect())
    }

    fn bins(
        &self,
        connection: &mut Connection,
        source: &Source,
        runtime: &Runtime,
    ) -> Result<Vec<Option<Bins>>> {
        let features = 0..source.features.n_columns() as u32;
        let (selection, count) = self.select(binning_sample(self.rows()));
        let choose = |source: &Source| {
            let sample: Vec<u32> = (0..count as u32).collect();
            features
                .clone()
                .map(|feature| choose_bins(source, feature, &sample, runtime.tuning.bins))
                .collect()
        };
        if features.clone().all(|feature| matches!(source.n_codes(feature), Some(..=255))) {
            return Ok(choose(source));
        }
        let columns = values(connection, (selection, count))?;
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
        let [codes, positions, own] =
            connection.ask_one(Query::FirstRows { feature, starts })?.into_array();
        let partner = |position: &f64| pooling::far_from(*position as usize, self.rows());
        let mut partners: Vec<(usize, usize)> = positions.iter().map(partner).zip(0..).collect();
        partners.sort_unstable();
        let (selection, _) = self.select(partners.iter().map(|partner| partner.0));
        let [far] = connection.ask_one(Query::Targets(selection))?.into_array();

        let (scaled, mut witnesses) =
            (scaler(-target_exponent(&self.y)?), vec![[0.0; 3]; codes.len()]);
        for (&(_, index), &far) in partners.iter().zip(&*far) {
            witnesses[index] = [codes[index], scaled(own[index]), scaled(far)];
        }
        Ok(pooling::min_rows(&witnesses, levels, !connection.table.n_classes.is_empty()))
    }
}

/// Zero, and then the sum so far after each term.
fn running(terms: &[f64]) -> impl Iterator<Item = f64> {
    [0.0].iter().chain(terms).scan(0.0, |sum, term| {
        *sum += term;
        Some(*sum)
    })
}

/// Every feature's values in so many selected rows.
fn values(connection: &mut Connection, (rows, count): (RowSample, usize)) -> Result<Vec<Vec<f64>>> {
    let (all, at_once) =
        (connection.table.n_features, (connection.capacity() / (count + 1)).max(1));
    let query = |first: usize| {
        let features = first as u32..all.min(first + at_once) as u32;
        let numbers = features.len() * (count + 1);
        (Query::Values { rows: rows.clone(), features }, numbers)
    };
    let answers = connection.ask((0..all).step_by(at_once).map(query).collect())?;
    Ok(answers.into_iter().flat_map(|answer| answer.into_columns()).collect())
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
        (Query::Mixed { feature: *feature, bins: single }, numbers)
    };
    let queries = columns.iter().map(query).collect();
    for ((_, bins), answer) in columns.into_iter().zip(connection.ask(queries)?) {
        let ([found], mut mixed) = (answer.into_array(), [false; 256]);
        found.iter().for_each(|&bin| mixed[bin as usize] = true);
        bins.note_mixed(&mixed);
    }
    Ok(())
}
