//! Getting from the shards what searches lack.

use std::collections::BTreeSet;

use super::frontier::{Fate, Frontier};
use super::search::{Detail, search};
use crate::criterion::{Mergeable, Summary};
use crate::distributed::answer::{Answer, Tallies};
use crate::distributed::link::batches;
use crate::distributed::protocol::{FINER_BINS, Order, Place, Question};
use crate::error::ensure;
use crate::kernel::sort_values;
use crate::split::histogram::subtract::Tallied;
use crate::split::judge::Judge;
use crate::{Error, Result};

pub const CHANGED: &str = "a partition changed during the fit: computing it again must give the same rows in the same order";

/// A place's rows are sent if there are no more than this many, and as many again for each shard. Any
/// more take longer to send than finer histograms do.
const SENT_ROWS: usize = 4096;
const SENT_ROWS_PER_SHARD: usize = 256;
/// The leader holds a node's rows until its search ends, so it asks for about this many messages at once.
const HELD_MESSAGES: usize = 16;
/// Below this many rows for each number in a histogram, subtracting saves less than keeping it costs.
const ROWS_PER_KEPT_NUMBER: f64 = 0.25;

/// A node's summary, and by feature its histogram or nothing.
type Tally<C> = (Summary<<C as crate::criterion::Criterion>::Frame>, Vec<Vec<f64>>);

impl<C: Mergeable> Frontier<'_, '_, C> {
    /// Has some features of some nodes tallied.
    pub fn tally(&mut self, asked: &[(u32, Vec<u32>)]) -> Result<Vec<Tally<C>>> {
        let (lengths, width) = (&self.lengths, self.plan.context.criterion.width());
        let length = |feature: &u32| lengths[*feature as usize];
        let capacity = self.link.capacity().saturating_sub(2 * width);
        let runs = asked.iter().map(|(_, features)| match features.as_slice() {
            [] => vec![&features[..]],
            _ => batches(features, capacity, length).collect(),
        });
        let runs: Vec<Vec<&[u32]>> = runs.collect();
        let questions = asked.iter().zip(&runs).flat_map(|(&(node, _), runs)| {
            runs.iter().map(move |run| {
                (
                    Question::Tally { node, features: run.to_vec() },
                    2 * width + run.iter().map(length).sum::<usize>(),
                )
            })
        });
        let mut answers = self.link.ask(questions.collect())?.into_iter();
        let collect = |runs: &Vec<&[u32]>| {
            let (mut summary, mut histograms) = (None, vec![Vec::new(); lengths.len()]);
            for (run, answer) in runs.iter().zip(&mut answers) {
                let tallies = of_some_rows(answer)?;
                let mut sums = &tallies.sums()[..];
                for feature in *run {
                    histograms[*feature as usize] =
                        sums.split_off(..length(feature)).expect("it was asked for").to_vec();
                }
                summary = Some(tallies.summary::<C>()?);
            }
            Ok((summary.expect("every node has a question"), histograms))
        };
        runs.iter().map(collect).collect()
    }

    /// Settles the fate of the nodes from `first` on.
    pub fn search_from(&mut self, first: usize) -> Result<()> {
        let context = self.plan.context;
        let mut pending = Vec::new();
        for id in first..self.nodes.len() {
            let (rows, depth) = (self.nodes[id].summary.rows, self.nodes[id].lineage.depth);
            if !self.nodes[id].summary.pure && context.rules.has_room(rows, depth) {
                match self.moves(rows, depth) {
                    true => self.nodes[id].fate = Fate::Moves,
                    false => pending.push(id),
                }
            }
        }
        let mut opened = BTreeSet::new();
        while !pending.is_empty() {
            let (mut tallies, mut places) = (Vec::new(), Vec::new());
            pending.retain(|&id| {
                let node = &mut self.nodes[id];
                let judge = Judge::new(context, &node.summary, &node.lineage);
                match search(&judge, self.plan.bins, &node.evidence) {
                    Ok(split) => {
                        node.fate = split.map_or(Fate::Leaf, |split| Fate::Splits {
                            gain: split.gain,
                            left_rows: split.plan.left_rows,
                            test: split.test,
                        });
                        node.evidence.details.clear();
                        return false;
                    }
                    Err(lacks) if !lacks.histograms.is_empty() => {
                        tallies.push((id as u32, lacks.histograms))
                    }
                    Err(lacks) => places.extend(
                        lacks.places.into_iter().map(|(place, rows)| (id as u32, place, rows)),
                    ),
                }
                true
            });
            // Opening reads the whole table, so it waits until every node is ready for it.
            if tallies.is_empty() {
                let fresh = places.iter().filter(|&&(id, place, _)| opened.insert((id, place)));
                self.open(fresh.map(|&(id, place, _)| (place, id)).collect());
                self.look_inside(places)?
            } else {
                self.add_histograms(&tallies)?
            }
        }

        let numbers = self.lengths.iter().sum::<usize>() as f64 / self.lengths.len() as f64;
        let subtracts = context.rules.subtractable && !context.tallies_on_demand();
        for node in &mut self.nodes[first..] {
            let is_large = f64::from(node.summary.rows) >= ROWS_PER_KEPT_NUMBER * numbers;
            if !(subtracts && is_large && matches!(node.fate, Fate::Splits { .. })) {
                node.evidence.histograms.fill_with(Vec::new);
            }
        }
        Ok(())
    }

    fn add_histograms(&mut self, asked: &[(u32, Vec<u32>)]) -> Result<()> {
        for ((id, features), (summary, mut histograms)) in asked.iter().zip(self.tally(asked)?) {
            let node = &mut self.nodes[*id as usize];
            ensure!(summary.rows == node.summary.rows, "{CHANGED}");
            (node.tallied_at, node.summary) = (Tallied::at(&summary), summary);
            for &feature in features {
                node.evidence.histograms[feature as usize] =
                    std::mem::take(&mut histograms[feature as usize]);
            }
        }
        Ok(())
    }

    /// Has the shards read the values in those places that are whole bins.
    fn open(&mut self, mut places: Vec<(Place, u32)>) {
        places.retain(|(place, _)| place.is_whole_bin());
        // By feature, so that a shard reads one column at a time.
        places.sort_by_key(|&(place, node)| (place.feature, node));
        for same in places.chunk_by(|a, b| (a.0.feature, a.1) == (b.0.feature, b.1)) {
            let bins = same.iter().map(|(place, _)| place.bin).collect();
            self.link.order(Order::Open { feature: same[0].0.feature, node: same[0].1, bins });
        }
    }

    /// Takes nodes, places and their numbers of rows, node by node. Looks inside as many nodes' places
    /// as the leader can hold.
    fn look_inside(&mut self, mut places: Vec<(u32, Place, u32)>) -> Result<()> {
        let (criterion, tuning) = (&self.plan.context.criterion, self.plan.context.runtime.tuning);
        let most_rows =
            tuning.sorted_rows.unwrap_or(SENT_ROWS + SENT_ROWS_PER_SHARD * self.link.spread.shards);
        let is_sent = |rows: u32| rows as usize <= most_rows.min(self.link.capacity() / 3);
        let question = |&(node, place, rows): &(u32, Place, u32)| match is_sent(rows) {
            true => (Question::Rows { node, place }, 3 * rows as usize),
            false => (Question::Finer { node, place }, (2 + FINER_BINS) * (2 + criterion.width())),
        };
        let by_node = Vec::from_iter(places.chunk_by(|a, b| a.0 == b.0));
        let numbers = |own: &&[_]| own.iter().map(|place| question(place).1).sum();
        let held =
            batches(&by_node, self.link.capacity().saturating_mul(HELD_MESSAGES), numbers).next();
        places.truncate(held.unwrap_or_default().iter().map(|own| own.len()).sum());
        let questions = places.iter().map(question).collect();
        for (&(id, place, rows), answer) in places.iter().zip(self.link.ask(questions)?) {
            let node = &mut self.nodes[id as usize];
            let (detail, found) = if let Answer::Tallies(_) = answer {
                let (finer, mut tallies) = (of_some_rows(answer)?, Vec::new());
                finer.add_to(criterion, &mut tallies, &node.summary.frame)?;
                (Detail::Finer { tallies, extremes: finer.extremes() }, finer.summary::<C>()?.rows)
            } else {
                let [values, y, weights] = answer.into_array();
                let weights = weights.iter().copied().chain(std::iter::repeat(1.0));
                let samples =
                    y.iter().zip(weights).map(|(&y, weight)| C::sample(y, weight)).collect();
                let mut entries = bytemuck::zeroed_vec(values.len());
                sort_values(&values, &mut entries);
                let found = values.len() as u32;
                (Detail::Rows { values, samples, entries }, found)
            };
            ensure!(found == rows, "{CHANGED}");
            node.evidence.details.insert(place, detail);
        }
        Ok(())
    }
}

fn of_some_rows(answer: Answer) -> Result<Tallies> {
    answer.into_tallies().ok_or_else(|| Error::Invalid(CHANGED.into()))
}
