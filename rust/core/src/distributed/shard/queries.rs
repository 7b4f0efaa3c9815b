//! How a shard answers.

use super::{Shard, take};
use crate::binning::{Coverage, weighted_sample};
use crate::data::Features;
use crate::distributed::answer::{Answer, encode_answers};
use crate::distributed::compact::CompactNumbers;
use crate::distributed::protocol::{Place, Query, RowSample, with_shard_criterion};
use crate::distributed::wire::decode;
use crate::kernel::prefetch_all;
use crate::learn::boosting::newton::moments;
use crate::learn::pooling::first_rows;
use crate::math::rng::Rng;
use crate::runtime::Runtime;
use crate::{Error, Result};

impl Shard {
    /// Answers some queries. Its `table` is needed if their message says so.
    pub fn answer(
        &self,
        queries: &[u8],
        table: Option<&Features>,
        runtime: &Runtime,
    ) -> Result<Vec<u8>> {
        let table = || table.ok_or_else(|| Error::Invalid("these queries need the table".into()));
        let queries: Vec<Query> = decode(queries)?;
        // These two kinds share their passes over the rows.
        let (mut tallies, mut unlike) = (Vec::new(), Vec::new());
        for query in &queries {
            match query {
                Query::Histograms { node, features } => {
                    tallies.push((&self.nodes[node], &features[..]))
                }
                Query::Unlike { feature, known } => unlike.push((*feature, known)),
                _ => {}
            }
        }
        let mut tallies = match tallies.is_empty() {
            true => Vec::new(),
            false => {
                with_shard_criterion!(self.planted().measure, c => self.tally(&c, &tallies, runtime))
            }
        }
        .into_iter();
        let mut unlike = match unlike.is_empty() {
            true => Vec::new(),
            false => Coverage::find_uncovered(
                table()?,
                &self.ids_of(&self.all_positions()),
                &unlike,
                runtime,
            ),
        }
        .into_iter();

        // Many places' rows are scattered, and memory is far quicker to read in order.
        if queries.len() > self.y.len() / 512 {
            prefetch_all(&self.y);
        }
        let answer = |query: &Query| {
            Ok(match query {
                Query::Extremes => {
                    let counted = self.y.iter().copied().fold(f64::NEG_INFINITY, f64::max);
                    let (range, [low, high]) = (self.range, self.y_range);
                    one_row([self.y.len() as f64, range.least, range.greatest, low, high, counted])
                }
                Query::Moments => one_row(moments(&self.y, self.weights.as_deref())),
                Query::Values { rows, features } => {
                    let (table, ids) = (table()?, self.ids_of(&self.select(rows)));
                    Answer::Columns(
                        features
                            .clone()
                            .map(|feature| CompactNumbers::whole(table.gather(feature, &ids)))
                            .collect(),
                    )
                }
                Query::Targets(rows) => Answer::of([take(&self.y, &self.select(rows))]),
                Query::Unlike { .. } => Answer::of([unlike.next().unwrap_or_default()]),
                Query::Mixed { feature, bins } => {
                    let mixed = self.columns().numeric(*feature).0.mixed();
                    Answer::of([bins
                        .iter()
                        .filter(|&&bin| mixed[usize::from(bin)])
                        .map(|&bin| bin.into())
                        .collect()])
                }
                Query::FirstRows { feature, starts } => {
                    self.first_rows(*feature, starts[self.index])
                }
                Query::ClassWeights { classes } => {
                    let mut totals = vec![0.0; *classes.max(&1)];
                    for (y, weight) in
                        self.samples(0, &self.nodes[&0].positions, |y, weight| (y, weight))
                    {
                        totals[if *classes > 0 { y as usize } else { 0 }] += weight;
                    }
                    Answer::of([totals])
                }
                Query::Histograms { .. } => Answer::Histograms(tallies.next().flatten()),
                Query::FinerHistogram { node, place } => {
                    let rows = self.rows_in(*node, *place);
                    Answer::Histograms(
                        with_shard_criterion!(self.planted().measure, c => self.finer(&c, *place, rows)),
                    )
                }
                Query::Rows { node, place } => {
                    let (positions, values) = self.rows_in(*node, *place);
                    let weights = self.planted().weights.as_ref().map(|all| take(all, &positions));
                    Answer::of([
                        values,
                        self.samples(0, &positions, |y, _| y),
                        weights.unwrap_or_default(),
                    ])
                }
                Query::Loss { loss, step } => {
                    let advanced = (!step.is_empty()).then(|| self.advanced(step, runtime));
                    let scores = advanced.as_deref().unwrap_or(&self.scores);
                    one_row(self.scored(*loss, scores, runtime).total_losses(None)[0])
                }
                Query::Residuals { nodes, stride } => {
                    let positions = nodes.iter().flat_map(|node| self.nodes[node].positions.iter());
                    let row = |&position: &u32| {
                        let at = position as usize;
                        (
                            self.y[at] - self.scores[at],
                            self.weights.as_ref().map_or(1.0, |all| all[at]),
                        )
                    };
                    // One row at random from each run, since stored rows may repeat a pattern.
                    let (positions, mut rng) = (Vec::from_iter(positions), Rng::new(0, 0));
                    let sample = positions.chunks(*stride).map(|run| run[rng.below(run.len())]);
                    Answer::of(<(Vec<_>, Vec<_>)>::from_iter(sample.map(row)).into())
                }
            })
        };
        queries.iter().map(answer).collect::<Result<_>>().map(encode_answers)
    }

    fn select(&self, rows: &RowSample) -> Vec<u32> {
        match rows {
            RowSample::At(positions) => positions[self.index].clone(),
            RowSample::ByWeight { before, step } => {
                let weights = self.weights.as_deref().unwrap_or_default();
                weighted_sample(weights, before[self.index], *step)
                    .into_iter()
                    .map(|at| at as u32)
                    .collect()
            }
        }
    }

    fn first_rows(&self, feature: u32, start: u64) -> Answer {
        let column = self.columns().column(feature);
        let (codes, levels) = (column.levels(), column.n_codes() - 1);
        let first: Vec<u32> = first_rows(&codes, levels).map(|position| position as u32).collect();
        let positions =
            first.iter().map(|&position| (start + u64::from(position)) as f64).collect();
        let columns = [take(&codes, &first), positions, take(&self.y, &first)]
            .map(CompactNumbers::whole)
            .into();
        Answer::FirstRows { levels, columns }
    }

    /// The positions and values of a node's rows in a place that was opened.
    fn rows_in(&self, node: u32, place: Place) -> (Vec<u32>, Vec<f64>) {
        let opened = self.nodes[&node].opened.get(&(place.feature, place.bin));
        if let Some((positions, values)) = opened.filter(|_| place.is_whole_bin()) {
            return (positions.to_vec(), values.to_vec());
        }
        let rows = opened.iter().flat_map(|(positions, values)| positions.iter().zip(&**values));
        rows.filter(|&(_, &value)| place.finer_bin(value).is_some()).unzip()
    }
}

fn one_row<const N: usize>(numbers: [f64; N]) -> Answer {
    Answer::of(numbers.map(|number| vec![number]))
}
