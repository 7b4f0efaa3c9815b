//! How a shard answers queries.

use super::histograms::HistogramTask;
use super::{OpenedBin, Shard, take};
use crate::binning::{Coverage, weighted_sample};
use crate::data::Features;
use crate::distributed::answer::{Answer, encode_answers};
use crate::distributed::compact::CompactNumbers;
use crate::distributed::protocol::{Place, Query, RowSample, ScoreUpdate, with_shard_criterion};
use crate::distributed::wire::decode;
use crate::kernel::prefetch_all;
use crate::learn::Loss;
use crate::learn::boosting::newton::TrainingTotals;
use crate::learn::pooling::first_rows;
use crate::math::rng::Rng;
use crate::runtime::Runtime;
use crate::{Error, Result};

/// With a query for every so many rows, all targets are read into cache first: the queries' rows are
/// scattered, and memory is far quicker to read in order.
const ROWS_PER_QUERY_TO_PREFETCH: usize = 512;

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

        // All queries of either of these kinds share one pass over the rows.
        let (mut histogram_requests, mut coverages) = (Vec::new(), Vec::new());
        for query in &queries {
            match query {
                Query::Histograms { node, features } => {
                    histogram_requests.push(HistogramTask { node: &self.nodes[node], features });
                }
                Query::Uncovered { feature, coverage } => coverages.push((*feature, coverage)),
                _ => {}
            }
        }
        let (mut histograms, mut uncovered) = (Vec::new(), Vec::new());
        if !histogram_requests.is_empty() {
            histograms = with_shard_criterion!(self.trees().criterion, criterion => {
                self.build_histograms(&criterion, &histogram_requests, runtime)
            });
        }
        if !coverages.is_empty() {
            let ids = self.ids_of(&self.all_positions());
            uncovered = Coverage::find_uncovered(table()?, &ids, &coverages, runtime);
        }
        let (mut histograms, mut uncovered) = (histograms.into_iter(), uncovered.into_iter());

        if queries.len() > self.y.len() / ROWS_PER_QUERY_TO_PREFETCH {
            prefetch_all(&self.y);
        }
        let answer = |query: &Query| {
            Ok(match query {
                Query::Extremes => self.extremes(),
                Query::TrainingTotals => {
                    let TrainingTotals { rows, weight, log_weights, weighted_targets } =
                        TrainingTotals::new(&self.y, self.weights.as_deref());
                    one_row([rows, weight, log_weights, weighted_targets])
                }
                Query::Values { rows, features } => {
                    let (table, ids) = (table()?, self.ids_of(&self.positions_in(rows)));
                    let column = |feature| CompactNumbers::uncompacted(table.gather(feature, &ids));
                    Answer::Columns(features.clone().map(column).collect())
                }
                Query::Targets(rows) => {
                    Answer::from_columns([take(&self.y, &self.positions_in(rows))])
                }
                Query::Uncovered { .. } => {
                    Answer::from_columns([uncovered.next().unwrap_or_default()])
                }
                Query::MixedBins { feature, bins } => self.mixed_bins(*feature, bins),
                Query::FirstRows { feature, starts } => {
                    self.first_rows(*feature, starts[self.index])
                }
                Query::ClassWeights { n_classes } => self.class_weights(*n_classes),
                Query::Histograms { .. } => Answer::Histograms(histograms.next().flatten()),
                Query::FinerHistogram { node, place } => {
                    let rows = self.rows_in(*node, *place);
                    Answer::Histograms(with_shard_criterion!(self.trees().criterion, criterion => {
                        self.build_finer_histogram(&criterion, *place, &rows)
                    }))
                }
                Query::Rows { node, place } => {
                    let OpenedBin { positions, values } = self.rows_in(*node, *place);
                    let targets = self.samples(0, &positions, |y, _| y);
                    let weights =
                        self.trees().weights.as_ref().map(|weights| take(weights, &positions));
                    Answer::from_columns([values.to_vec(), targets, weights.unwrap_or_default()])
                }
                Query::Loss { loss, updates } => self.loss(*loss, updates, runtime),
                Query::Residuals { nodes, stride } => {
                    self.sample_residuals(nodes, *stride, runtime)
                }
            })
        };
        queries.iter().map(answer).collect::<Result<_>>().map(encode_answers)
    }

    fn extremes(&self) -> Answer {
        let Self { range, least_y, greatest_y, .. } = *self;
        let greatest_weighted_y = self.y.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        one_row([
            self.y.len() as f64,
            range.least,
            range.greatest,
            least_y,
            greatest_y,
            greatest_weighted_y,
        ])
    }

    fn positions_in(&self, sample: &RowSample) -> Vec<u32> {
        match sample {
            RowSample::Positions(by_shard) => by_shard[self.index].clone(),
            RowSample::ByWeight { weight_before, step } => {
                let weights = self.weights.as_deref().unwrap_or_default();
                let positions = weighted_sample(weights, weight_before[self.index], *step);
                positions.into_iter().map(|position| position as u32).collect()
            }
        }
    }

    fn mixed_bins(&self, feature: u32, candidates: &[u8]) -> Answer {
        let (bins, _) = self.columns().numeric(feature);
        let is_mixed = bins.mixed();
        let mixed = candidates.iter().filter(|&&bin| is_mixed[usize::from(bin)]);
        Answer::from_columns([mixed.map(|&bin| bin.into()).collect()])
    }

    /// `start` is the shard's first position in the whole table.
    fn first_rows(&self, feature: u32, start: u64) -> Answer {
        let column = self.columns().column(feature);
        let (codes, levels) = (column.levels(), column.n_codes() - 1);
        let first: Vec<u32> = first_rows(&codes, levels).map(|position| position as u32).collect();
        let positions =
            first.iter().map(|&position| (start + u64::from(position)) as f64).collect();
        let columns = [take(&codes, &first), positions, take(&self.y, &first)];
        Answer::FirstRows { levels, columns: columns.map(CompactNumbers::uncompacted).into() }
    }

    fn class_weights(&self, n_classes: usize) -> Answer {
        let mut totals = vec![0.0; n_classes.max(1)];
        for (y, weight) in self.samples(0, self.nodes[&0].positions(), |y, weight| (y, weight)) {
            let class = if n_classes > 0 { y as usize } else { 0 };
            totals[class] += weight;
        }
        Answer::from_columns([totals])
    }

    /// A node's rows in a place whose bin was opened.
    fn rows_in(&self, node: u32, place: Place) -> OpenedBin {
        let Some(bin) = self.nodes[&node].opened.get(&(place.feature, place.bin)) else {
            return OpenedBin::default();
        };
        if place.is_whole_bin() {
            return bin.clone();
        }
        let (positions, values): (Vec<_>, Vec<_>) =
            bin.rows().filter(|&(_, value)| place.finer_bin(value).is_some()).unzip();
        OpenedBin { positions: positions.into(), values: values.into() }
    }

    fn loss(&self, loss: Loss, updates: &[ScoreUpdate], runtime: &Runtime) -> Answer {
        let updated = (!updates.is_empty()).then(|| self.updated_scores(updates, runtime));
        let scores = updated.as_deref().unwrap_or(&self.scores);
        let sum = self.with_scores(loss, scores, runtime).loss_sums(None).in_bag;
        one_row([sum.loss, sum.weight])
    }

    fn sample_residuals(&self, nodes: &[u32], stride: usize, runtime: &Runtime) -> Answer {
        let positions =
            Vec::from_iter(nodes.iter().map(|node| self.nodes[node].rows.list(runtime))).concat();
        let (mut residuals, mut weights) = (Vec::new(), Vec::new());
        // One row at random from each run, since stored rows may repeat a pattern.
        let mut rng = Rng::new(0, 0);
        for run in positions.chunks(stride) {
            let position = run[rng.below(run.len())] as usize;
            residuals.push(self.y[position] - self.scores[position]);
            weights.push(self.weights.as_ref().map_or(1.0, |weights| weights[position]));
        }
        Answer::from_columns([residuals, weights])
    }
}

fn one_row<const N: usize>(numbers: [f64; N]) -> Answer {
    Answer::from_columns(numbers.map(|number| vec![number]))
}
