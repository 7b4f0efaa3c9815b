//! Training on rows that are spread over many machines.
//!
//! Each block of rows is a [`Shard`], which stays where it is. One process leads: it sends every shard the
//! same commands and queries ([`protocol`]), and gets their answers merged. Messages are bytes
//! ([`wire`]), and carrying them is the business of a [`Cluster`].
//!
//! 1. [`dataset_stats`] agrees on units, bins and the pooling of levels, and has the shards encode.
//! 2. [`growth`] is a splitter for the grower. It searches many nodes at a time from summed histograms,
//!    and looks inside the bins that could hold the best cut.
//! 3. [`subtrees`] hands small nodes to the learner of rows in memory.
//!
//! [`trees`] and [`boosting`] put these together.

mod answer;
mod boosting;
mod compact;
mod connection;
mod dataset_stats;
mod growth;
mod protocol;
mod shard;
mod subtrees;
mod trees;
mod wire;

pub use answer::merge_answers;
pub use boosting::fit_boosting;
pub use connection::{Cluster, DistributedTable, Message, SubtreeBatch};
pub use shard::{MovedRows, Shard, ShardRows};
pub use subtrees::finish_subtrees;
pub use trees::{Resampling, fit_trees};
