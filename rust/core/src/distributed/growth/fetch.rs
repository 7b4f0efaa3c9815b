//! Searching new nodes, and fetching from the shards whatever those searches need.

use std::collections::BTreeSet;

use super::PARTITION_CHANGED;
use super::frontier::{Frontier, Outcome};
use super::search::{Contents, FinerBins, search};
use crate::criterion::{Criterion, Mergeable, Summary};
use crate::distributed::answer::{Answer, Histograms};
use crate::distributed::connection::batches;
use crate::distributed::protocol::{Command, FINER_BINS, Place, Query};
use crate::error::ensure;
use crate::kernel::sort_values;
use crate::split::evaluator::SplitEvaluator;
use crate::split::histogram::LastBuild;
use crate::{Error, Result};

/// A place's rows are sent if there are at most this many, plus the next figure for each shard. Any more
/// take longer to send than a histogram of finer bins does.
const MAX_SENT_ROWS: usize = 4096;
const MAX_SENT_ROWS_PER_SHARD: usize = 256;
/// A row is sent as its value, target and weight.
const NUMBERS_PER_ROW: usize = 3;
/// The leader holds a node's rows until its search ends, so it asks for about this many messages at once.
const HELD_MESSAGES: usize = 16;
/// With fewer rows than this for each number in a histogram, subtraction saves less than keeping the
/// histograms costs.
const MIN_ROWS_PER_KEPT_NUMBER: f64 = 0.25;

/// Asks for a node's summary, and for the histograms of some features, in increasing order.
pub struct HistogramRequest {
    pub node: u32,
    pub features: Vec<u32>,
}

/// The answer to a [`HistogramRequest`].
pub struct FetchedHistograms<C: Criterion> {
    pub summary: Summary<C::NodeStats>,
    /// By feature; empty for those that were not asked for.
    pub histograms: Vec<Vec<f64>>,
    pub last_build: LastBuild,
}

/// Asks what is inside a place: a bin, or a range of values within one.
#[derive(Clone, Copy)]
struct ContentsRequest {
    node: u32,
    place: Place,
    rows: u32,
}

impl<C: Mergeable> Frontier<'_, '_, C> {
    /// Decides the outcome of the nodes from the id `first` on, in as many round trips as that takes.
    pub fn search_nodes_from(&mut self, first: usize) -> Result<()> {
        let context = self.plan.context;
        let mut undecided = Vec::new();
        for id in first as u32..self.nodes.len() as u32 {
            let node = self.node(id);
            let (rows, depth) = (node.summary.rows, node.node_context.depth);
            if node.summary.pure || !context.limits.allows_split(rows, depth) {
                continue;
            }
            if self.should_move(rows, depth) {
                self.nodes[id as usize].outcome = Outcome::Move;
            } else {
                undecided.push(id);
            }
        }

        let mut opened = BTreeSet::new();
        while !undecided.is_empty() {
            let mut histogram_requests = Vec::new();
            let mut contents_requests = Vec::new();
            for id in std::mem::take(&mut undecided) {
                let node = &mut self.nodes[id as usize];
                let evaluator = SplitEvaluator::new(context, &node.summary, &node.node_context);
                match search(&evaluator, self.plan.bins, &node.fetched) {
                    Ok(split) => {
                        node.outcome = split.map_or(Outcome::Leaf, Outcome::Split);
                        node.fetched.contents.clear();
                    }
                    Err(needs) => {
                        undecided.push(id);
                        if needs.histograms.is_empty() {
                            let request = |(place, rows)| ContentsRequest { node: id, place, rows };
                            contents_requests.extend(needs.places.into_iter().map(request));
                        } else {
                            histogram_requests
                                .push(HistogramRequest { node: id, features: needs.histograms });
                        }
                    }
                }
            }
            // Opening bins reads the whole table, so it waits until every node has its histograms.
            if histogram_requests.is_empty() {
                self.open_bins(&contents_requests, &mut opened);
                self.fetch_contents(&contents_requests)?;
            } else {
                self.add_histograms(&histogram_requests)?;
            }
        }
        self.drop_unneeded_histograms(first);
        Ok(())
    }

    /// Frees the histograms of the nodes from the id `first` on, but for those needed for subtraction.
    fn drop_unneeded_histograms(&mut self, first: usize) {
        let context = self.plan.context;
        let may_subtract = context.limits.subtractable && !context.builds_on_demand();
        let mean_length = self.numbers_per_node() as f64 / self.histogram_lengths.len() as f64;
        for node in &mut self.nodes[first..] {
            let is_large = f64::from(node.summary.rows) >= MIN_ROWS_PER_KEPT_NUMBER * mean_length;
            let keeps_histograms = may_subtract && is_large && node.split().is_some();
            if !keeps_histograms {
                node.fetched.histograms.fill_with(Vec::new);
            }
        }
    }

    /// Has the shards build some histograms of some nodes. Returns an answer for each request.
    pub fn fetch_histograms(
        &mut self,
        requests: &[HistogramRequest],
    ) -> Result<Vec<FetchedHistograms<C>>> {
        let lengths = &self.histogram_lengths;
        let length_of = |feature: &u32| lengths[*feature as usize];
        let summary_length = 2 * self.plan.context.criterion.width();
        let capacity = self.connection.capacity().saturating_sub(summary_length);

        // A request that would overflow a message becomes one query for each batch of features.
        let mut queries = Vec::new();
        let mut batches_by_request = Vec::with_capacity(requests.len());
        for HistogramRequest { node, features } in requests {
            let feature_batches: Vec<&[u32]> = if features.is_empty() {
                vec![&[]]
            } else {
                batches(features, capacity, length_of).collect()
            };
            for batch in &feature_batches {
                let answer_length = summary_length + batch.iter().map(length_of).sum::<usize>();
                queries.push(
                    Query::Histograms { node: *node, features: batch.to_vec() }
                        .sized(answer_length),
                );
            }
            batches_by_request.push(feature_batches);
        }

        let mut answers = self.connection.ask(queries)?.into_iter();
        let mut results = Vec::with_capacity(requests.len());
        for feature_batches in batches_by_request {
            let mut summary = None;
            let mut histograms = vec![Vec::new(); lengths.len()];
            for (batch, answer) in feature_batches.into_iter().zip(&mut answers) {
                let stats = expect_rows(answer)?;
                let mut unread = &stats.sums()[..];
                for feature in batch {
                    let bin_stats =
                        unread.split_off(..length_of(feature)).expect("it was asked for");
                    histograms[*feature as usize] = bin_stats.to_vec();
                }
                summary = Some(stats.summary::<C>()?);
            }
            let summary = summary.expect("every request has a query");
            results.push(FetchedHistograms {
                last_build: LastBuild::at(&summary),
                summary,
                histograms,
            });
        }
        Ok(results)
    }

    /// Fetches more histograms for nodes that exist already.
    fn add_histograms(&mut self, requests: &[HistogramRequest]) -> Result<()> {
        for (request, mut answer) in requests.iter().zip(self.fetch_histograms(requests)?) {
            let node = &mut self.nodes[request.node as usize];
            ensure!(answer.summary.rows == node.summary.rows, "{PARTITION_CHANGED}");
            // The node's summary may have come by subtraction, and this one is more precise.
            node.summary = answer.summary;
            node.last_build = answer.last_build;
            for &feature in &request.features {
                node.fetched.histograms[feature as usize] =
                    std::mem::take(&mut answer.histograms[feature as usize]);
            }
        }
        Ok(())
    }

    /// Has the shards read the values in the requested bins from their tables, unless a bin is in `opened`
    /// already. They keep those values, so a range within a bin needs no more reading.
    fn open_bins(&mut self, requests: &[ContentsRequest], opened: &mut BTreeSet<(u32, Place)>) {
        let mut to_open = requests.to_vec();
        to_open.retain(|request| {
            request.place.is_whole_bin() && opened.insert((request.node, request.place))
        });
        // By feature, so that a shard reads one column at a time.
        let feature_and_node = |request: &ContentsRequest| (request.place.feature, request.node);
        to_open.sort_by_key(feature_and_node);
        for group in to_open.chunk_by(|a, b| feature_and_node(a) == feature_and_node(b)) {
            let (feature, node) = feature_and_node(&group[0]);
            let bins = group.iter().map(|request| request.place.bin).collect();
            self.connection.queue(Command::Open { feature, node, bins });
        }
    }

    /// Fetches what is inside some places: the rows if they are few, and otherwise finer bins. The requests
    /// come node by node, and only as many nodes are served as the leader can hold the answers for.
    fn fetch_contents(&mut self, requests: &[ContentsRequest]) -> Result<()> {
        let context = self.plan.context;
        let criterion = &context.criterion;
        let capacity = self.connection.capacity();
        let break_even = MAX_SENT_ROWS + MAX_SENT_ROWS_PER_SHARD * self.connection.table.n_shards;
        let max_sent_rows = context
            .runtime
            .tuning
            .sorted_rows
            .unwrap_or(break_even)
            .min(capacity / NUMBERS_PER_ROW);
        let sends_rows = |request: &ContentsRequest| request.rows as usize <= max_sent_rows;
        let answer_length = |request: &ContentsRequest| {
            if sends_rows(request) {
                NUMBERS_PER_ROW * request.rows as usize
            } else {
                // Each finer bin has its stats and its least and greatest value. The summary takes two more.
                (FINER_BINS + 2) * (criterion.width() + 2)
            }
        };

        let by_node = Vec::from_iter(requests.chunk_by(|a, b| a.node == b.node));
        let node_length = |of_node: &&[ContentsRequest]| of_node.iter().map(answer_length).sum();
        let served_nodes =
            batches(&by_node, capacity.saturating_mul(HELD_MESSAGES), node_length).next();
        let served = served_nodes.unwrap_or_default().concat();

        let query = |request: &ContentsRequest| {
            let ContentsRequest { node, place, .. } = *request;
            let query = if sends_rows(request) {
                Query::Rows { node, place }
            } else {
                Query::FinerHistogram { node, place }
            };
            query.sized(answer_length(request))
        };
        let answers = self.connection.ask(served.iter().map(query).collect())?;
        for (request, answer) in served.iter().zip(answers) {
            let node = &mut self.nodes[request.node as usize];
            let contents = read_contents(criterion, &node.summary.stats, answer, request.rows)?;
            node.fetched.contents.insert(request.place, contents);
        }
        Ok(())
    }
}

/// Reads the answer about a place that should have `expected_rows` rows. `node_stats` are those of its node.
fn read_contents<C: Mergeable>(
    criterion: &C,
    node_stats: &C::NodeStats,
    answer: Answer,
    expected_rows: u32,
) -> Result<Contents<C::Sample>> {
    if let Answer::Histograms(_) = answer {
        let stats = expect_rows(answer)?;
        let mut bin_stats = Vec::new();
        stats.add_to(criterion, &mut bin_stats, node_stats)?;
        ensure!(stats.summary::<C>()?.rows == expected_rows, "{PARTITION_CHANGED}");
        return Ok(Contents::FinerHistogram(FinerBins { bin_stats, extremes: stats.extremes() }));
    }
    let [values, targets, weights] = answer.into_array();
    ensure!(values.len() == expected_rows as usize, "{PARTITION_CHANGED}");
    // No weights are sent if all are one.
    let weights = weights.iter().copied().chain(std::iter::repeat(1.0));
    let samples =
        targets.iter().zip(weights).map(|(&target, weight)| C::sample(target, weight)).collect();
    let mut sorted = bytemuck::zeroed_vec(values.len());
    sort_values(&values, &mut sorted);
    Ok(Contents::Rows { values, samples, sorted })
}

/// The stats in an answer about a node or a place that is known to have rows.
fn expect_rows(answer: Answer) -> Result<Histograms> {
    answer.into_histograms().ok_or_else(|| Error::Invalid(PARTITION_CHANGED.into()))
}
