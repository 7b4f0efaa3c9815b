//! The one place that picks a traversal. The choice changes the speed, and never a leaf.

use std::sync::Arc;

use super::bitsliced::BitslicedSum;
use super::one_tree::TreeKernel;
use super::precision::Precision;
use super::quickscorer::{QuickScorer, suits_quickscorer};
use super::tiles::{TileKernel, Tiles};
use super::{BLOCK_ROWS, Method, ONE_TREE_TASK_ROWS, Traversal};
use crate::Result;
use crate::data::{Dtype, Features, Matrix};
use crate::predict::{Combine, Ensemble, Predictor};
use crate::runtime::Runtime;

/// Fewer rows than this do not repay any preparation.
const MIN_BATCH_ROWS: usize = 16;
/// Every column of a row is turned into a key, which only pays if the row's trees read about as many.
const KEYED_COLUMNS_PER_TREE: usize = 64;
const MAX_KEYED_COLUMNS: usize = 1024;
/// Trees with more nodes than this in all do not stay in cache together.
const MAX_CACHED_NODES: usize = 1 << 15;
/// The most values of the table that one task copies.
const MAX_TASK_CELLS: usize = 1 << 20;
/// Turning a column into masks of rows costs about as much as this many nodes do in other kernels.
const NODES_PER_MASKED_COLUMN: usize = 128;
/// The same in QuickScorer, which is the fastest of them.
const QUICKSCORER_NODES_PER_MASKED_COLUMN: usize = 512;
/// Bit slicing takes as long for a few rows as for a block.
const MIN_BITSLICED_ROWS: usize = 32;
/// What a layout of a tree takes for each node.
const LAYOUT_BYTES_PER_NODE: usize = 16;

impl<'a> Traversal<'a> {
    /// Prepares one tree of any kind for a table.
    pub fn of_tree(
        predictor: &'a Predictor,
        features: &'a Features<'a>,
        runtime: &'a Runtime,
    ) -> Result<Self> {
        check_table(predictor, features, runtime)?;
        let method = Method::OneTree { predictor, kernel: tree_kernel(predictor, features) };
        Ok(Self { method, features, runtime, task_rows: ONE_TREE_TASK_ROWS })
    }

    /// Prepares the binary trees of a forest or of boosting for a table.
    pub fn new(
        trees: &'a [Arc<Predictor>],
        features: &'a Features<'a>,
        runtime: &'a Runtime,
    ) -> Result<Self> {
        if let Some(first) = trees.first() {
            check_table(first, features, runtime)?;
        }
        let keys_pay = keys_pay(trees.len(), features.n_columns());
        let method = match features {
            Features::Sparse(_) => Method::AcrossTrees(trees),
            _ if features.n_rows() < MIN_BATCH_ROWS => Method::AcrossTrees(trees),
            Features::Matrix(matrix) if matrix.dtype() == Dtype::F32 => {
                Method::TilesF32(Tiles::new(trees, runtime, |tree| tile_kernel(tree, keys_pay)))
            }
            _ => Method::TilesF64(Tiles::new(trees, runtime, |tree| tile_kernel(tree, keys_pay))),
        };
        Ok(Self { method, features, runtime, task_rows: task_rows(trees, features, runtime) })
    }
}

/// The ensemble as a bit-sliced sum, if it can be one and that is the fastest for the table.
pub fn bitsliced_sum<'a>(
    ensemble: &'a Ensemble,
    features: &Features,
    runtime: &Runtime,
) -> Result<Option<&'a BitslicedSum>> {
    let Combine::Sum(base_scores) = ensemble.combine() else { return Ok(None) };
    if features.n_rows() < MIN_BITSLICED_ROWS || matches!(features, Features::Sparse(_)) {
        return Ok(None);
    }
    let trees = ensemble.trees();
    let n_nodes: usize = trees.iter().map(|predictor| predictor.tree.nodes.len()).sum();
    let nodes_per_column = if trees.iter().all(|predictor| suits_quickscorer(&predictor.tree)) {
        QUICKSCORER_NODES_PER_MASKED_COLUMN
    } else {
        NODES_PER_MASKED_COLUMN
    };
    if n_nodes < nodes_per_column * features.n_columns().max(8) {
        return Ok(None);
    }
    check_table(&trees[0], features, runtime)?;
    let make = || BitslicedSum::new(trees, ensemble.weights(), base_scores);
    Ok(ensemble.bitsliced.get_or_init(make).as_ref())
}

/// How many rows a thread takes at once through a bit-sliced sum. Each task clears a table of masks, so
/// tasks are few.
pub fn bitsliced_task_rows(features: &Features, runtime: &Runtime) -> usize {
    let rows_per_thread = features.n_rows().div_ceil(runtime.threads());
    rows_per_thread.next_multiple_of(BLOCK_ROWS).min(16 * BLOCK_ROWS)
}

/// Refuses a table with other columns than the tree's, or one that needs a layout for which there is
/// no memory.
fn check_table(predictor: &Predictor, features: &Features, runtime: &Runtime) -> Result<()> {
    predictor.check_columns(features)?;
    if features.n_rows() < MIN_BATCH_ROWS {
        return Ok(());
    }
    runtime.check_memory(0, LAYOUT_BYTES_PER_NODE * predictor.tree.nodes.len())
}

/// The kernel for a tree that predicts alone.
pub(super) fn tree_kernel(predictor: &Predictor, features: &Features) -> TreeKernel {
    if predictor.blender.is_some() || features.n_rows() < MIN_BATCH_ROWS {
        return TreeKernel::Descent;
    }
    match features {
        Features::Sparse(_) => TreeKernel::HotPath,
        _ if predictor.is_lopsided() => TreeKernel::HotPath,
        Features::Matrix(matrix) if suits_keys::<f32>(predictor, matrix) => TreeKernel::KeysF32,
        Features::Matrix(matrix) if suits_keys::<f64>(predictor, matrix) => TreeKernel::KeysF64,
        _ => TreeKernel::AcrossRows,
    }
}

/// Whether a single tree should read a matrix as keys. That takes rows of `T` that lie end to end,
/// which are converted in one pass.
fn suits_keys<T: Precision>(predictor: &Predictor, matrix: &Matrix) -> bool {
    let is_row_major = matrix.copy_rows::<T>(0..0, &mut []);
    is_row_major && keys_pay(1, matrix.n_columns()) && predictor.keyed::<T>().is_some()
}

/// The kernel for one of several trees.
fn tile_kernel<T: Precision>(predictor: &Predictor, keys_pay: bool) -> TileKernel<'_, T> {
    if let Some(scorer) = QuickScorer::new(&predictor.tree) {
        TileKernel::QuickScorer(Box::new(scorer))
    } else if keys_pay && let Some(keyed) = predictor.keyed() {
        TileKernel::IntegerKeys(keyed)
    } else {
        TileKernel::AcrossRows(predictor.compact())
    }
}

fn keys_pay(n_trees: usize, n_columns: usize) -> bool {
    n_columns <= (n_trees * KEYED_COLUMNS_PER_TREE).min(MAX_KEYED_COLUMNS)
}

/// How many rows a thread takes at once through several trees.
fn task_rows(trees: &[Arc<Predictor>], features: &Features, runtime: &Runtime) -> usize {
    let n_nodes: usize = trees.iter().map(|predictor| predictor.tree.nodes.len()).sum();
    if n_nodes <= MAX_CACHED_NODES {
        return 4 * BLOCK_ROWS;
    }
    // Each task has to fetch every tree again, so tasks are few, and shared evenly by the threads.
    let max_rows = (MAX_TASK_CELLS / features.n_columns().max(1)).max(1);
    let n_tasks = features.n_rows().div_ceil(max_rows).max(1).next_multiple_of(runtime.threads());
    features.n_rows().div_ceil(n_tasks).max(1).next_multiple_of(BLOCK_ROWS)
}
