//! Feeding a table to many trees.
//!
//! A task's rows are copied once, a block at a time, into the form that the trees' kernels read: a
//! tile, which holds a block column by column, or integer keys. Then each tree takes all of the
//! task's blocks while it is in cache.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::dispatch;

use super::across_rows::CompactTree;
use super::integer_keys::{KeyBlock, KeyedTree};
use super::precision::Precision;
use super::quickscorer::QuickScorer;
use super::{BLOCK_ROWS, LeafBlock, blocks};
use crate::data::Features;
use crate::predict::Predictor;
use crate::runtime::Runtime;

/// How a block of rows goes through one of several trees.
pub enum TileKernel<'a, T: Precision> {
    QuickScorer(Box<QuickScorer<T>>),
    IntegerKeys(&'a KeyedTree<T>),
    AcrossRows(&'a CompactTree<T>),
}

impl<T: Precision> TileKernel<'_, T> {
    fn reads_keys(&self) -> bool {
        matches!(self, Self::IntegerKeys(_))
    }
}

/// Trees, each with its kernel.
pub struct Tiles<'a, T: Precision> {
    trees: &'a [Arc<Predictor>],
    kernels: Vec<TileKernel<'a, T>>,
    /// The columns that some kernel reads from the tiles.
    used_features: Vec<usize>,
}

impl<'a, T: Precision> Tiles<'a, T> {
    pub fn new(
        trees: &'a [Arc<Predictor>],
        runtime: &Runtime,
        kernel_of: impl Fn(&'a Predictor) -> TileKernel<'a, T> + Sync,
    ) -> Self {
        let prepare = |predictor: &'a Arc<Predictor>| {
            // A job that is stopped runs no task, so its kernels are not missed.
            if runtime.stopped() {
                return None;
            }
            let kernel = kernel_of(predictor);
            let features =
                if kernel.reads_keys() { &[] } else { predictor.compact::<T>().used_features() };
            Some((kernel, features))
        };
        let (kernels, features_by_tree): (Vec<_>, Vec<_>) =
            runtime.map(usize::MAX, trees, prepare).into_iter().flatten().unzip();
        let mut used_features = features_by_tree.concat();
        used_features.sort_unstable();
        used_features.dedup();
        Self { trees, kernels, used_features }
    }

    pub fn find_leaves(
        &self,
        features: &Features,
        rows: Range<usize>,
        runtime: &Runtime,
        visit: &mut dyn FnMut(LeafBlock),
    ) {
        let n_columns = features.n_columns();
        let cells = self.copy_tiles(features, rows.clone());
        let (columns, _) = cells.as_chunks::<BLOCK_ROWS>();
        let tile = |block_index: usize| &columns[block_index * n_columns..][..n_columns];
        let mut keys: Vec<KeyBlock<T>> = Vec::new();
        if self.kernels.iter().any(TileKernel::reads_keys) {
            keys.extend(
                blocks(rows.clone()).map(|rows| KeyBlock::new(features, rows, runtime.level)),
            );
        }

        let mut leaves = [0; BLOCK_ROWS];
        for (tree, (predictor, kernel)) in self.trees.iter().zip(&self.kernels).enumerate() {
            for (block_index, block) in blocks(rows.clone()).enumerate() {
                let leaves = &mut leaves[..block.len()];
                match kernel {
                    TileKernel::QuickScorer(scorer) => {
                        dispatch!(runtime.level, _ => scorer.find_leaves(tile(block_index), leaves))
                    }
                    TileKernel::IntegerKeys(keyed) => {
                        keys[block_index].prefetch();
                        keyed.find_leaves(&keys[block_index], leaves, runtime.level);
                    }
                    TileKernel::AcrossRows(compact) => {
                        let tile = tile(block_index);
                        // The remainder changes nothing, and spares a bounds check.
                        let reader_of =
                            |row: usize| move |feature: usize| tile[feature][row % BLOCK_ROWS];
                        compact.find_leaves(&predictor.tree, leaves, reader_of);
                    }
                }
                visit(LeafBlock { tree, first_row: block.start, leaves });
            }
            if runtime.stopped() {
                return;
            }
        }
    }

    /// The rows' values by block, column and row; nothing if every kernel reads keys.
    fn copy_tiles(&self, features: &Features, rows: Range<usize>) -> Vec<T> {
        if self.kernels.iter().all(TileKernel::reads_keys) {
            return Vec::new();
        }
        let n_columns = features.n_columns();
        // Zeroed memory costs nothing until it is written, and unused columns never are.
        let mut cells = vec![T::nearest(0.0); blocks(rows.clone()).len() * n_columns * BLOCK_ROWS];
        let (columns, _) = cells.as_chunks_mut::<BLOCK_ROWS>();
        let mut values = [0.0; BLOCK_ROWS];
        for (block, tile) in blocks(rows).zip(columns.chunks_exact_mut(n_columns)) {
            for &feature in &self.used_features {
                features.read(feature, block.clone(), &mut values);
                tile[feature] = values.map(T::nearest);
            }
        }
        cells
    }
}
