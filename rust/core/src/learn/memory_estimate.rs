//! How much memory a fit is sure to need, so that it can be refused before it starts.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::TreeParams;
use crate::Result;
use crate::data::Features;
use crate::data::training_set::TrainingSet;
use crate::runtime::Runtime;

/// A row's id, target and weight.
const ROW_BYTES: usize = 16;
/// A sorted cell, with room to partition it.
const SORTED_CELL_BYTES: usize = 12;
/// A stored value of a sparse table, while it is sorted into its column.
const SPARSE_CELL_BYTES: usize = 48;
/// A row's score, derivatives and leaf in one of a round's trees.
const SCORE_BYTES: usize = 28;

/// What a fit grows.
#[derive(Clone, Copy)]
pub enum Workload {
    OneTree,
    Forest {
        n_trees: usize,
    },
    AdaBoost,
    /// A round has a tree for each score.
    Boosting {
        n_scores: usize,
    },
}

pub fn check_memory_for_fit(
    data: &TrainingSet,
    params: &TreeParams,
    workload: Workload,
    runtime: &Runtime,
) -> Result<()> {
    let (rows, cells) = (data.features.n_rows(), data.features.n_cells());
    let n_outputs = data.targets.n_outputs();
    let (column_bytes, node_bytes) = if let Features::Sparse(_) = data.features {
        let bytes = cells.saturating_mul(SPARSE_CELL_BYTES);
        (bytes, bytes / 2)
    } else if params.criterion.can_use_histograms(data.targets) {
        (cells, cells / 4)
    } else {
        let bytes = cells.min(runtime.tuning.carried_cells) * SORTED_CELL_BYTES;
        (bytes, bytes / 2)
    };
    let row_bytes = rows.saturating_mul(ROW_BYTES * n_outputs);
    // An ensemble keeps the columns, and each tree that is growing has a copy.
    let (copies, score_bytes) = match workload {
        Workload::OneTree => (1, 0),
        Workload::Forest { n_trees } => (1 + n_trees.min(runtime.threads()), 0),
        Workload::AdaBoost => (2, 0),
        Workload::Boosting { n_scores } => (2, rows.saturating_mul(n_scores * SCORE_BYTES)),
    };
    let total =
        column_bytes.saturating_add(row_bytes).saturating_mul(copies).saturating_add(score_bytes);
    let copied_bytes = if copies > 1 { column_bytes } else { 0 };
    let largest_allocation = node_bytes.max(row_bytes).max(score_bytes / 2).max(copied_bytes);
    runtime.check_memory(total, largest_allocation)
}

/// For ID3 and C4.5, which sort every column.
pub fn check_memory_for_multiway(data: &TrainingSet, runtime: &Runtime) -> Result<()> {
    let sorted = data.features.n_cells().saturating_mul(SORTED_CELL_BYTES);
    runtime.check_memory(sorted, sorted)
}

/// The size of a forest is only known as it grows.
pub struct ForestMemory {
    trees_left: AtomicUsize,
    bytes: AtomicUsize,
}

impl ForestMemory {
    pub fn new(trees: usize) -> Self {
        Self { trees_left: trees.into(), bytes: 0.into() }
    }

    /// Counts a finished tree. Now and then, makes sure of the memory for those to come.
    pub fn add_tree(&self, bytes: usize, runtime: &Runtime) -> Result<()> {
        const CHECKED_EVERY: usize = 1 << 28;
        // A few trees are too little to refuse thousands on.
        const MAX_EXTRAPOLATION: usize = 16;
        let before = self.bytes.fetch_add(bytes, Ordering::Relaxed);
        let left =
            self.trees_left.fetch_sub(1, Ordering::Relaxed).saturating_sub(runtime.threads());
        if before / CHECKED_EVERY == (before + bytes) / CHECKED_EVERY {
            return Ok(());
        }
        runtime
            .check_memory(bytes.saturating_mul(left).min(MAX_EXTRAPOLATION * (before + bytes)), 0)
    }
}
