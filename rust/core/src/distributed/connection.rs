//! The leader's end of the talk with the shards.

use super::answer::{Answer, merge_decoded};
use super::protocol::{Command, Query};
use crate::Result;
use crate::distributed::wire::encode;

/// What an answer takes besides its numbers, at most.
const ANSWER_OVERHEAD: usize = 128;

/// A message for every shard.
pub struct Message {
    /// For [`super::Shard::obey`] or [`super::Shard::answer`].
    pub bytes: Vec<u8>,
    /// Whether the shard needs its table at hand.
    pub reads_table: bool,
}

/// Carries messages.
pub trait Cluster: Sync {
    /// Has every shard obey the commands, and then answer each message of queries. `level` is the depth
    /// of the nodes in query, if any are.
    fn send(
        &self,
        commands: Option<Message>,
        queries: Vec<Message>,
        level: Option<u32>,
    ) -> Result<()>;

    /// The answers to the next message, in the order of the shards. Consecutive ones may be merged.
    fn receive(&self) -> Result<Vec<Vec<u8>>>;

    /// For each batch of nodes, brings their rows together and gives them to
    /// [`super::finish_subtrees`] with the batch's bytes. Returns what that does.
    fn finish(&self, batches: Vec<(Vec<u32>, Vec<u8>)>) -> Result<Vec<Vec<u8>>>;
}

/// A table that is spread over a cluster.
#[derive(Clone, Copy)]
pub struct DistributedTable<'a> {
    /// Reaches the shards.
    pub cluster: &'a dyn Cluster,
    /// The number of shards.
    pub n_shards: usize,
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

pub struct Connection<'a> {
    pub table: DistributedTable<'a>,
    pub level: Option<u32>,
    /// They go with the next queries.
    commands: Vec<Command>,
}

impl<'a> Connection<'a> {
    pub fn new(table: DistributedTable<'a>) -> Self {
        Self { table, level: None, commands: Vec::new() }
    }

    pub fn queue(&mut self, command: Command) {
        self.commands.push(command);
    }

    /// How many numbers one answer may hold.
    pub fn capacity(&self) -> usize {
        (self.table.message_bytes.saturating_sub(ANSWER_OVERHEAD) / 65 * 8).max(1)
    }

    /// Asks in one trip, and in as few messages as the limit allows. With each query comes the most
    /// numbers that its answer can hold.
    pub fn ask(&mut self, queries: Vec<(Query, usize)>) -> Result<Vec<Answer>> {
        let mut answers = Vec::with_capacity(queries.len());
        if queries.is_empty() {
            return Ok(answers);
        }
        // Histograms take a bit for each number as well.
        let bytes = |(_, numbers): &(Query, usize)| numbers.div_ceil(8) * 65 + ANSWER_OVERHEAD;
        let messages = batches(&queries, self.table.message_bytes, bytes).map(|batch| Message {
            bytes: encode(&Vec::from_iter(batch.iter().map(|(query, _)| query))),
            reads_table: batch.iter().any(|(query, _)| query.reads_table()),
        });
        let commands = std::mem::take(&mut self.commands);
        let commands = (!commands.is_empty()).then(|| Message {
            bytes: encode(&commands),
            reads_table: commands.iter().any(Command::reads_table),
        });
        let (cluster, messages) = (self.table.cluster, Vec::from_iter(messages));
        let n_messages = messages.len();
        cluster.send(commands, messages, self.level)?;
        for _ in 0..n_messages {
            let replies = cluster.receive()?;
            answers.extend(merge_decoded(&replies.iter().map(Vec::as_slice).collect::<Vec<_>>())?);
        }
        Ok(answers)
    }

    /// Asks a query that goes in one message whatever the size of its answer.
    pub fn ask_one(&mut self, query: Query) -> Result<Answer> {
        Ok(self.ask(vec![(query, 0)])?.remove(0))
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
