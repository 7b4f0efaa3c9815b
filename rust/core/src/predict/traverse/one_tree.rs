//! Feeding a table to one tree. A row reads few of its columns, so they are read in place if possible.

use super::BLOCK_ROWS;
use super::integer_keys::KeyBlock;
use super::precision::Precision;
use crate::data::{Dtype, Element, Features, Matrix};
use crate::predict::Predictor;
use crate::runtime::Runtime;

/// How a block of rows goes through a tree that predicts alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TreeKernel {
    /// Row by row through the tree itself. The only kernel for a tree that is not binary.
    Descent,
    HotPath,
    AcrossRows,
    /// Integer keys of single precision.
    KeysF32,
    /// Integer keys of double precision.
    KeysF64,
}

impl TreeKernel {
    /// Finds the leaves of a block of rows. `scratch` is kept from block to block.
    pub fn find_leaves(
        self,
        predictor: &Predictor,
        features: &Features,
        first_row: usize,
        leaves: &mut [u32],
        scratch: &mut Vec<f64>,
        runtime: &Runtime,
    ) {
        let tree = &predictor.tree;
        let rows = first_row..first_row + leaves.len();
        match (self, features) {
            (Self::Descent, _) => {
                for (row, leaf) in rows.zip(leaves) {
                    let value = |feature| features.get(feature, row);
                    *leaf = match &predictor.blender {
                        Some(blender) => blender.leaf(tree, value),
                        None => tree.descend(0, value),
                    } as u32;
                }
            }
            (Self::KeysF32, _) => by_keys::<f32>(predictor, features, first_row, leaves, runtime),
            (Self::KeysF64, _) => by_keys::<f64>(predictor, features, first_row, leaves, runtime),
            (Self::HotPath, Features::Sparse(_)) => {
                let hot_path = predictor.hot_path();
                for (row, leaf) in rows.zip(leaves) {
                    let find = |values: &[f64]| hot_path.leaf(tree, |feature| values[feature]);
                    *leaf = features.with_row(row, scratch, find);
                }
            }
            (_, Features::Matrix(matrix)) if matrix.dtype() == Dtype::F32 => {
                self.in_place::<f32, f32>(predictor, *matrix, first_row, leaves);
            }
            (_, Features::Matrix(matrix)) if matrix.dtype() == Dtype::F64 => {
                self.in_place::<f64, f64>(predictor, *matrix, first_row, leaves);
            }
            (_, Features::Matrix(matrix)) if matrix.dtype() == Dtype::I64 => {
                self.in_place::<i64, f64>(predictor, *matrix, first_row, leaves);
            }
            (_, Features::Matrix(matrix)) if matrix.dtype() == Dtype::U8 => {
                self.in_place::<u8, f64>(predictor, *matrix, first_row, leaves);
            }
            _ => {
                // Rarer types, and columns of several types, are copied as doubles.
                scratch.resize(tree.n_features() * BLOCK_ROWS, 0.0);
                for &feature in predictor.compact::<f64>().used_features() {
                    features.read(feature, rows.clone(), &mut scratch[feature * BLOCK_ROWS..]);
                }
                self.with_readers(predictor, leaves, |row| {
                    let cells = &scratch[row..];
                    move |feature| cells[feature * BLOCK_ROWS]
                });
            }
        }
    }

    /// Reads values of type `T` where they are, and compares them in a precision that holds them.
    #[inline(always)]
    fn in_place<T: Element, P: Precision>(
        self,
        predictor: &Predictor,
        matrix: Matrix,
        first_row: usize,
        leaves: &mut [u32],
    ) {
        self.with_readers(predictor, leaves, |row| {
            let read = matrix.row::<T>(first_row + row);
            move |feature| P::nearest(read(feature).to_f64())
        });
    }

    /// Runs the hot path or [`Self::AcrossRows`]. `reader_of(row)(feature)` is a value of the block.
    #[inline(always)]
    fn with_readers<P: Precision, Reader: Fn(usize) -> P + Copy>(
        self,
        predictor: &Predictor,
        leaves: &mut [u32],
        reader_of: impl Fn(usize) -> Reader,
    ) {
        if self != Self::HotPath {
            return predictor.compact::<P>().find_leaves(&predictor.tree, leaves, reader_of);
        }
        let hot_path = predictor.hot_path();
        for (row, leaf) in leaves.iter_mut().enumerate() {
            let read = reader_of(row);
            *leaf = hot_path.leaf(&predictor.tree, |feature| read(feature).into());
        }
    }
}

fn by_keys<T: Precision>(
    predictor: &Predictor,
    features: &Features,
    first_row: usize,
    leaves: &mut [u32],
    runtime: &Runtime,
) {
    let keyed = predictor.keyed::<T>().expect("keys are only chosen for a tree that has them");
    let block = KeyBlock::new(features, first_row..first_row + leaves.len(), runtime.level);
    keyed.find_leaves(&block, leaves, runtime.level);
}
