//! The leader's end of the talk with the shards.

use super::answer::{Answer, merge_decoded};
use super::protocol::{Order, Question};
use crate::Result;
use crate::wire::encode;

/// What an answer takes besides its numbers, at most.
const ANSWER_OVERHEAD: usize = 128;

/// A message for every shard.
pub struct Parcel {
    /// For [`super::Shard::obey`] or [`super::Shard::answer`].
    pub bytes: Vec<u8>,
    /// Whether the shard needs its table at hand.
    pub reads_table: bool,
}

/// Carries messages.
pub trait Cluster: Sync {
    /// Has every shard obey the orders, and then answer each parcel of questions. `level` is the depth
    /// of the nodes in question, if any are.
    fn send(
        &self,
        orders: Option<Parcel>,
        questions: Vec<Parcel>,
        level: Option<u32>,
    ) -> Result<()>;

    /// The answers to the next parcel, in the order of the shards. Consecutive ones may be merged.
    fn receive(&self) -> Result<Vec<Vec<u8>>>;

    /// For each batch of nodes, brings their rows together and gives them to
    /// [`super::finish_subtrees`] with the batch's bytes. Returns what that does.
    fn finish(&self, batches: Vec<(Vec<u32>, Vec<u8>)>) -> Result<Vec<Vec<u8>>>;
}

/// A table that is spread over a cluster.
#[derive(Clone, Copy)]
pub struct Spread<'a> {
    /// Reaches the shards.
    pub cluster: &'a dyn Cluster,
    /// The number of shards.
    pub shards: usize,
    /// The number of columns.
    pub n_features: usize,
    /// Each feature's number of levels, or zero if it is numeric. May be empty.
    pub n_levels: &'a [u32],
    /// The number of classes; empty for regression.
    pub n_classes: &'a [u32],
    /// The size of a row's features.
    pub row_bytes: usize,
    /// No answer and no batch of moved rows is larger, unless what one feature has to say is.
    pub message_bytes: usize,
}

pub struct Link<'a> {
    pub spread: Spread<'a>,
    pub level: Option<u32>,
    /// They go with the next questions.
    orders: Vec<Order>,
}

impl<'a> Link<'a> {
    pub fn new(spread: Spread<'a>) -> Self {
        Self { spread, level: None, orders: Vec::new() }
    }

    pub fn order(&mut self, order: Order) {
        self.orders.push(order);
    }

    /// How many numbers one answer may hold.
    pub fn capacity(&self) -> usize {
        (self.spread.message_bytes.saturating_sub(ANSWER_OVERHEAD) / 65 * 8).max(1)
    }

    /// Asks in one trip, and in as few messages as the limit allows. With each question comes the most
    /// numbers that its answer can hold.
    pub fn ask(&mut self, questions: Vec<(Question, usize)>) -> Result<Vec<Answer>> {
        let mut answers = Vec::with_capacity(questions.len());
        if questions.is_empty() {
            return Ok(answers);
        }
        // Tallies take a bit for each number as well.
        let bytes = |(_, numbers): &(Question, usize)| numbers.div_ceil(8) * 65 + ANSWER_OVERHEAD;
        let parcels = batches(&questions, self.spread.message_bytes, bytes).map(|batch| Parcel {
            bytes: encode(&Vec::from_iter(batch.iter().map(|(question, _)| question))),
            reads_table: batch.iter().any(|(question, _)| question.reads_table()),
        });
        let orders = std::mem::take(&mut self.orders);
        let orders = (!orders.is_empty()).then(|| Parcel {
            bytes: encode(&orders),
            reads_table: orders.iter().any(Order::reads_table),
        });
        let (cluster, parcels) = (self.spread.cluster, Vec::from_iter(parcels));
        let n_parcels = parcels.len();
        cluster.send(orders, parcels, self.level)?;
        for _ in 0..n_parcels {
            let replies = cluster.receive()?;
            answers.extend(merge_decoded(&replies.iter().map(Vec::as_slice).collect::<Vec<_>>())?);
        }
        Ok(answers)
    }

    /// Asks a question that goes in one message whatever the size of its answer.
    pub fn ask_one(&mut self, question: Question) -> Result<Answer> {
        Ok(self.ask(vec![(question, 0)])?.remove(0))
    }
}

/// Cuts items into runs whose sizes add up to at most `limit`. A larger item is a run of its own.
pub fn batches<T>(
    mut items: &[T],
    limit: usize,
    size: impl Fn(&T) -> usize,
) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let totals = items.iter().scan(0, |total, item| {
            *total += size(item);
            Some(*total)
        });
        items.split_off(..totals.take_while(|&total| total <= limit).count().max(1))
    })
}
