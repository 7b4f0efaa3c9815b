//! What the leader learns of the table before any tree is grown. Samples are the ones that would be
//! drawn from the same rows in memory, so bins and pooling do not depend on how the rows are spread.

use super::link::Link;
use super::protocol::{Order, Question, Selection};
use crate::Result;
use crate::binning::{
    Bins, Coverage, Quantiser, Source, binning_sample, choose_bins, even_sample, frequencies,
};
use crate::data::{Features, Matrix};
use crate::error::ensure;
use crate::learn::params::saturate;
use crate::learn::trainer::Trainer;
use crate::learn::training_set::{scaler, target_exponent};
use crate::learn::weighing::WeightRange;
use crate::learn::{Targets, TrainingSet, TreeParams, pooling};
use crate::runtime::Runtime;

/// A node's rows are counted in 32 bits.
const MAX_ROWS: usize = u32::MAX as usize;

pub struct Survey {
    /// Each shard's first position, and then the number of all.
    starts: Vec<usize>,
    pub range: WeightRange,
    /// The least and the greatest target, and the greatest that has weight.
    pub y: [f64; 3],
    /// By shard, as [`Question::Moments`] gives them.
    moments: [Vec<f64>; 4],
    /// A table of the right width, without rows.
    blank: Features<'static>,
}

impl Survey {
    /// Counts and weighs the rows, and checks the parameters against them.
    pub fn new(link: &mut Link, params: &TreeParams) -> Result<Self> {
        let [counts, least, greatest, low, high, counted] =
            link.ask_one(Question::Extremes)?.into_array();
        let min = |column: Vec<f64>| column.iter().copied().fold(f64::INFINITY, f64::min);
        let max = |column: Vec<f64>| column.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let range = WeightRange { least: min(least), greatest: max(greatest) }.check()?;
        let starts: Vec<usize> = running(&counts).map(|start| start as usize).collect();
        let rows = starts[counts.len()];
        ensure!(rows <= MAX_ROWS, "X has {rows} rows, and the limit is {MAX_ROWS}");
        link.order(Order::Rescale(range));
        let survey = Self {
            starts,
            range,
            y: [min(low), max(high), max(counted)],
            moments: link.ask_one(Question::Moments)?.into_array(),
            blank: Features::Matrix(Matrix::from_rows::<f64>(&[], link.spread.n_features)),
        };
        let (n_levels, targets) = (link.spread.n_levels, survey.targets(link.spread.n_classes));
        let data = TrainingSet { features: &survey.blank, n_levels, targets, weights: None };
        params.check(&data)?;
        data.check_targets(params.criterion, &[2])?;
        Ok(survey)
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
        link: &mut Link<'a>,
        params: &'a TreeParams,
        runtime: &'a Runtime,
    ) -> Result<(Trainer<'a>, Vec<Option<Bins>>)> {
        let quantisers =
            params.max_bins.map_or(Ok(Vec::new()), |bins| self.quantisers(link, bins))?;
        let source = Source { features: &self.blank, n_levels: link.spread.n_levels, quantisers };
        let mut bins = self.bins(link, &source, runtime)?;
        link.order(Order::Encode {
            n_levels: source.n_levels.to_vec(),
            quantisers: source.quantisers.clone(),
            bins: (0..)
                .zip(&bins)
                .filter_map(|(feature, bins)| Some((feature, bins.clone()?)))
                .collect(),
        });
        note_mixed(link, &source, &mut bins)?;
        let min_level_rows = |feature| match params.min_samples_category {
            Some(rows) => Ok(saturate(rows)),
            None => self.min_level_rows(link, feature),
        };
        let min_level_rows =
            (0..source.n_levels.len() as u32).map(min_level_rows).collect::<Result<_>>()?;
        Ok((Trainer::prepared(params, source, min_level_rows, runtime), bins))
    }

    /// Takes positions in increasing order.
    fn select(&self, positions: impl Iterator<Item = usize>) -> (Selection, usize) {
        let mut own = vec![Vec::new(); self.starts.len() - 1];
        for position in positions {
            let shard = self.starts.partition_point(|&start| start <= position) - 1;
            own[shard].push((position - self.starts[shard]) as u32);
        }
        let count = own.iter().map(Vec::len).sum();
        (Selection::At(own), count)
    }

    fn quantisers(&self, link: &mut Link, bins: usize) -> Result<Vec<Quantiser>> {
        let (rows, by_weight) = (self.rows(), !self.range.is_even());
        let size = Quantiser::sample_size(rows, bins, by_weight);
        let selection = if by_weight {
            let before: Vec<f64> = running(&self.moments[1]).collect();
            let step = before[before.len() - 1] / size as f64;
            (Selection::ByWeight { before, step }, size + 1)
        } else {
            self.select(even_sample(rows, size))
        };
        let sampled: Vec<_> =
            values(link, selection)?.iter().map(|column| frequencies(column)).collect();
        // Several times the rows that a sample of this size is likely to have missed.
        let question = |(feature, values): (u32, &Vec<_>)| {
            let once = values.iter().filter(|&&(_, count)| count == 1).count();
            let missed = 8 * rows.div_ceil(size) * if values.len() > bins { 2 } else { 1 + once };
            (Question::Unlike { feature, known: Coverage::new(values, bins) }, missed)
        };
        let unlike = link.ask((0..).zip(&sampled).map(question).collect())?;
        let unlike = unlike.into_iter().map(|answer| answer.into_array());
        Ok(sampled
            .into_iter()
            .zip(unlike)
            .map(|(sampled, [unlike])| Quantiser::from_sample(sampled, &unlike, bins))
            .collect())
    }

    fn bins(
        &self,
        link: &mut Link,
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
        let columns = values(link, (selection, count))?;
        let sample =
            Features::Columns(columns.iter().map(|column| Matrix::from_rows(column, 1)).collect());
        Ok(choose(&Source {
            features: &sample,
            n_levels: source.n_levels,
            quantisers: source.quantisers.clone(),
        }))
    }

    fn min_level_rows(&self, link: &mut Link, feature: u32) -> Result<u32> {
        let levels = link.spread.n_levels[feature as usize] as usize;
        if pooling::has_few_levels(levels, self.rows()) {
            return Ok(1);
        }
        let starts = self.starts.iter().map(|&start| start as u64).collect();
        let [codes, positions, own] =
            link.ask_one(Question::FirstRows { feature, starts })?.into_array();
        let partner = |position: &f64| pooling::far_from(*position as usize, self.rows());
        let mut partners: Vec<(usize, usize)> = positions.iter().map(partner).zip(0..).collect();
        partners.sort_unstable();
        let (selection, _) = self.select(partners.iter().map(|partner| partner.0));
        let [far] = link.ask_one(Question::Targets(selection))?.into_array();

        let (scaled, mut witnesses) =
            (scaler(-target_exponent(&self.y)?), vec![[0.0; 3]; codes.len()]);
        for (&(_, index), &far) in partners.iter().zip(&*far) {
            witnesses[index] = [codes[index], scaled(own[index]), scaled(far)];
        }
        Ok(pooling::min_rows(&witnesses, levels, !link.spread.n_classes.is_empty()))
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
fn values(link: &mut Link, (rows, count): (Selection, usize)) -> Result<Vec<Vec<f64>>> {
    let (all, at_once) = (link.spread.n_features, (link.capacity() / (count + 1)).max(1));
    let question = |first: usize| {
        let features = first as u32..all.min(first + at_once) as u32;
        let numbers = features.len() * (count + 1);
        (Question::Values { rows: rows.clone(), features }, numbers)
    };
    let answers = link.ask((0..all).step_by(at_once).map(question).collect())?;
    Ok(answers.into_iter().flat_map(|answer| answer.into_columns()).collect())
}

/// A bin that should hold one value is mixed if any shard found another in it.
fn note_mixed(link: &mut Link, source: &Source, bins: &mut [Option<Bins>]) -> Result<()> {
    let columns =
        (0..).zip(bins).filter(|(feature, _)| !matches!(source.n_codes(*feature), Some(..=255)));
    let columns: Vec<_> =
        columns.filter_map(|(feature, bins)| Some((feature, bins.as_mut()?))).collect();
    let question = |(feature, bins): &(u32, &mut Bins)| {
        let single: Vec<u8> =
            (0..bins.n_bins()).filter(|&bin| bins.single_value(bin).is_some()).collect();
        let numbers = single.len() * link.spread.shards;
        (Question::Mixed { feature: *feature, bins: single }, numbers)
    };
    let questions = columns.iter().map(question).collect();
    for ((_, bins), answer) in columns.into_iter().zip(link.ask(questions)?) {
        let ([found], mut mixed) = (answer.into_array(), [false; 256]);
        found.iter().for_each(|&bin| mixed[bin as usize] = true);
        bins.note_mixed(&mixed);
    }
    Ok(())
}
