//! The leader's connection to the shards.

use super::answer::{Answer, merge_decoded};
use super::protocol::{Command, Query, SizedQuery};
use crate::Result;
use crate::distributed::wire::encode;

/// What an answer takes besides its numbers, at most.
const ANSWER_OVERHEAD: usize = 128;
/// Eight doubles, and the bit that a histogram may take for each.
const BYTES_PER_EIGHT_NUMBERS: usize = 65;

/// Small nodes whose rows are to be brought together on one machine.
pub struct SubtreeBatch {
    /// For [`super::Shard::moved_rows`].
    pub nodes: Vec<u32>,
    /// For [`super::finish_subtrees`].
    pub job: Vec<u8>,
}

/// Commands or queries for every shard.
pub struct Message {
    /// For [`super::Shard::apply`] or [`super::Shard::answer`].
    pub bytes: Vec<u8>,
    /// Whether the shard needs its table at hand.
    pub reads_table: bool,
    /// The most bytes that one shard's answers to these queries take, as far as that is known.
    pub answer_bytes: usize,
}

/// Carries messages.
pub trait Cluster: Sync {
    /// Has every shard apply the commands, and then answer each message of queries. `level` is the depth
    /// of the nodes that they are about, if any, for the log.
    fn send(
        &self,
        commands: Option<Message>,
        queries: Vec<Message>,
        level: Option<u32>,
    ) -> Result<()>;

    /// The answers to the next message, in the order of the shards. Consecutive ones may be merged.
    fn receive(&self) -> Result<Vec<Vec<u8>>>;

    /// Brings each batch's rows together, and returns what [`super::finish_subtrees`] makes of them.
    fn finish(&self, batches: Vec<SubtreeBatch>) -> Result<Vec<Vec<u8>>>;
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
    /// No answer and no batch of moved rows is larger, unless one feature's part of it is.
    pub message_bytes: usize,
}

pub struct Connection<'a> {
    pub table: DistributedTable<'a>,
    /// The depth of the nodes that are being searched, if any are.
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
        (self.table.message_bytes.saturating_sub(ANSWER_OVERHEAD) / BYTES_PER_EIGHT_NUMBERS * 8)
            .max(1)
    }

    /// Asks in one round trip, and in as few messages as the limit on their size allows.
    pub fn ask(&mut self, queries: Vec<SizedQuery>) -> Result<Vec<Answer>> {
        let mut answers = Vec::with_capacity(queries.len());
        if queries.is_empty() {
            return Ok(answers);
        }
        let answer_bytes = |sized: &SizedQuery| {
            sized.max_numbers.div_ceil(8) * BYTES_PER_EIGHT_NUMBERS + ANSWER_OVERHEAD
        };
        let to_message = |batch: &[SizedQuery]| Message {
            bytes: encode(&Vec::from_iter(batch.iter().map(|sized| &sized.query))),
            reads_table: batch.iter().any(|sized| sized.query.reads_table()),
            answer_bytes: batch.iter().map(answer_bytes).sum(),
        };
        let messages: Vec<_> =
            batches(&queries, self.table.message_bytes, answer_bytes).map(to_message).collect();
        let commands = std::mem::take(&mut self.commands);
        let commands = (!commands.is_empty()).then(|| Message {
            bytes: encode(&commands),
            reads_table: commands.iter().any(Command::reads_table),
            answer_bytes: 0,
        });
        let n_messages = messages.len();
        self.table.cluster.send(commands, messages, self.level)?;
        for _ in 0..n_messages {
            let replies = self.table.cluster.receive()?;
            answers.extend(merge_decoded(&replies.iter().map(Vec::as_slice).collect::<Vec<_>>())?);
        }
        Ok(answers)
    }

    /// Asks a query that goes in one message whatever the size of its answer.
    pub fn ask_one(&mut self, query: Query) -> Result<Answer> {
        Ok(self.ask(vec![query.sized(0)])?.remove(0))
    }
}

/// Cuts items into runs whose sizes add up to at most `limit`. A larger item makes a run by itself.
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
