//! Quinlan's ID3 and C4.5, which give each level of a categorical feature a branch of its own.
//!
//! The sources are Quinlan's "Induction of Decision Trees" (1986) and *C4.5: Programs for Machine Learning*
//! (1993), which calls a row a *case*.
//!
//! 1. Each feature's best split is found, and the learner chooses among those.
//! 2. C4.5 sends a row whose value is missing down every branch, with a share of its weight.
//! 3. C4.5 then prunes by its estimate of the errors on new rows.
//! 4. Until here a node has branches only for the levels that reached it. The others are added
//!    last, so that a column of ids costs no more than its rows.

mod cases;
mod columns;
mod confidence;
mod finish;
mod pruning;
mod search;
mod splitter;

pub use cases::{BranchCases, CasePartition, Cases};
pub use finish::{lower_thresholds, with_empty_branches};
pub use pruning::{Pruner, collapse};
pub use splitter::MultiwaySplitter;

/// C4.5 takes gains, gain ratios and numbers of rows that are this close to be equal.
const EPSILON: f64 = 1e-6;

/// A learner and its own parameters.
#[derive(Clone, Copy, Debug)]
pub enum Learner {
    /// Takes the greatest gain. Missing values have a branch of their own.
    Id3 {
        /// Whether the impurity is Gini rather than entropy.
        gini: bool,
        /// The fewest rows in a node that may be split.
        min_samples_split: usize,
        /// The fall in a node's impurity that a split must exceed.
        min_gain: f64,
    },
    /// Takes the greatest gain ratio among the splits of at least average gain. A weight counts as
    /// so many rows.
    C45 {
        /// The weight that at least two branches must have.
        min_samples_leaf: f64,
        /// The confidence of the error estimates, up to one half; `None` not to prune by them.
        confidence: Option<f64>,
        /// Whether pruning may put a node's largest branch in its place.
        subtree_raising: bool,
        /// The number of classes, if more are declared than occur.
        declared_classes: usize,
    },
}
