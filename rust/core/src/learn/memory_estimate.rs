//! How much memory a fit is sure to need, so that it can be refused before it starts.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Impurity, TrainingSet, TreeParams};
use crate::Result;
use crate::data::Features;
use crate::runtime::Runtime;

/// A row's id, target and weight; and a sorted cell, with room to partition it.
const ROW_BYTES: usize = 16;
const SORTED_CELL_BYTES: usize = 12;
/// A stored value of a sparse table, while it is sorted into its column.
const SPARSE_CELL_BYTES: usize = 48;
/// A row's score, derivatives and leaf in one of a round's trees.
const SCORE_BYTES: usize = 28;

/// How many trees are grown at once, and on what.
#[derive(Clone, Copy)]
pub enum Work {
    One,
    /// Each has a copy of the codes.
    SideBySide(usize),
    /// A round has a tree for each of so many scores.
    Boosting(usize),
}

pub fn check_memory_for_fit(
    data: &TrainingSet,
    params: &TreeParams,
    work: Work,
    runtime: &Runtime,
) -> Result<()> {
    let (rows, cells, outputs) =
        (data.features.n_rows(), data.features.n_cells(), data.targets.n_outputs());
    let sorts =
        outputs > 1 || matches!(params.criterion, Impurity::AbsoluteError | Impurity::Poisson);
    // With the most that one node's columns take.
    let (columns, of_a_node) = match data.features {
        Features::Sparse(_) => {
            (cells.saturating_mul(SPARSE_CELL_BYTES), cells.saturating_mul(SPARSE_CELL_BYTES / 2))
        }
        _ if sorts => {
            let sorted = cells.min(runtime.tuning.carried_cells) * SORTED_CELL_BYTES;
            (sorted, sorted / 2)
        }
        _ => (cells, cells / 4),
    };
    let of_rows = rows.saturating_mul(ROW_BYTES * outputs);
    let (copies, of_scores) = match work {
        Work::One => (1, 0),
        Work::SideBySide(trees) => (1 + trees.min(runtime.threads()), 0),
        Work::Boosting(scores) => (2, rows.saturating_mul(scores * SCORE_BYTES)),
    };
    let need = columns.saturating_add(of_rows).saturating_mul(copies).saturating_add(of_scores);
    runtime.check_memory(
        need,
        of_a_node.max(of_rows).max(of_scores / 2).max(if copies > 1 { columns } else { 0 }),
    )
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
    pub fn note(&self, bytes: usize, runtime: &Runtime) -> Result<()> {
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
