//! Finding each row's leaf in one tree, by whichever walk suits the tree and the table.

use super::keyed::{self, Keys};
use super::walker::{BLOCK_ROWS, Precision};
use super::{MIN_BATCH_ROWS, Predictor, TASK_ROWS};
use crate::Result;
use crate::data::{Dtype, Element, Features, Matrix};
use crate::runtime::Runtime;

impl Predictor {
    /// Calls `write` with each row's leaf and its `width` items of `out`.
    pub(crate) fn for_each_leaf<T: Send>(
        &self,
        features: &Features,
        out: &mut [T],
        width: usize,
        runtime: &Runtime,
        write: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<()> {
        self.check_columns(features)?;
        assert_eq!(out.len(), features.n_rows() * width);
        self.check_memory_for_layouts(features, runtime)?;
        let tasks = (0..).step_by(TASK_ROWS).zip(out.chunks_mut(TASK_ROWS * width));
        runtime.map(usize::MAX, tasks, |(start, out)| {
            let (mut leaves, mut room) = ([0; BLOCK_ROWS], Vec::new());
            let blocks = (start..).step_by(BLOCK_ROWS).zip(out.chunks_mut(BLOCK_ROWS * width));
            for (start, out) in blocks.take_while(|_| !runtime.stopped()) {
                let leaves = &mut leaves[..out.len() / width];
                if !self.find_by_keys(features, start, leaves, runtime) {
                    self.find_leaves(features, start, leaves, &mut room);
                }
                leaves
                    .iter()
                    .zip(out.chunks_exact_mut(width))
                    .for_each(|(&leaf, out)| write(leaf as usize, out));
            }
        });
        runtime.check()
    }

    /// Finds the leaves of a block of rows by their keys if that is quickest, and returns whether it is.
    fn find_by_keys(
        &self,
        features: &Features,
        start: usize,
        leaves: &mut [u32],
        runtime: &Runtime,
    ) -> bool {
        fn walk<T: Precision>(
            tree: &Predictor,
            features: &Features,
            start: usize,
            leaves: &mut [u32],
            runtime: &Runtime,
        ) -> bool {
            let keys = |rows: usize| Keys::new(features, start..start + rows, runtime.level);
            T::keyed(tree)
                .map(|keyed| keyed.walk(&keys(leaves.len()), leaves, runtime.level))
                .is_some()
        }
        let Features::Matrix(matrix) = features else { return false };
        let pays = matrix.n_rows() >= MIN_BATCH_ROWS
            && keyed::pays(1, matrix.n_columns())
            && !self.is_lopsided();
        match matrix.dtype() {
            Dtype::F32 if pays && matrix.copy_rows::<f32>(0..0, &mut []) => {
                walk::<f32>(self, features, start, leaves, runtime)
            }
            Dtype::F64 if pays && matrix.copy_rows::<f64>(0..0, &mut []) => {
                walk::<f64>(self, features, start, leaves, runtime)
            }
            _ => false,
        }
    }

    /// Finds the leaves of a block of rows. `room` is kept from block to block.
    fn find_leaves(
        &self,
        features: &Features,
        start: usize,
        leaves: &mut [u32],
        room: &mut Vec<f64>,
    ) {
        let tree = &self.tree;
        if let Some(blender) = &self.blender {
            for (row, leaf) in (start..).zip(leaves) {
                *leaf = blender.leaf(tree, |feature| features.get(feature, row)) as u32;
            }
            return;
        }
        match features {
            _ if features.n_rows() < MIN_BATCH_ROWS => {
                for (row, leaf) in (start..).zip(leaves) {
                    *leaf = tree.descend(0, |feature| features.get(feature, row)) as u32;
                }
            }
            Features::Sparse(_) => {
                for (row, leaf) in (start..).zip(leaves) {
                    *leaf = features
                        .with_row(row, room, |values| self.trail().leaf(tree, |at| values[at]));
                }
            }
            Features::Matrix(matrix) if matrix.dtype() == Dtype::F32 => {
                self.walk_matrix::<f32, f32>(leaves, (*matrix, start));
            }
            Features::Matrix(matrix) if matrix.dtype() == Dtype::F64 => {
                self.walk_matrix::<f64, f64>(leaves, (*matrix, start))
            }
            Features::Matrix(matrix) if matrix.dtype() == Dtype::I64 => {
                self.walk_matrix::<i64, f64>(leaves, (*matrix, start))
            }
            Features::Matrix(matrix) if matrix.dtype() == Dtype::U8 => {
                self.walk_matrix::<u8, f64>(leaves, (*matrix, start))
            }
            _ => {
                room.resize(tree.n_features() * BLOCK_ROWS, 0.0);
                for &feature in f64::walker(self).used_features() {
                    let column = &mut room[feature * BLOCK_ROWS..];
                    features.read(feature, start..start + leaves.len(), column);
                }
                self.walk(leaves, |row| {
                    let room = &room[row..];
                    move |feature| room[feature * BLOCK_ROWS]
                });
            }
        }
    }

    /// Reads values of one type where they are, and compares them in a precision that holds them.
    #[inline(always)]
    fn walk_matrix<T: Element, P: Precision>(
        &self,
        leaves: &mut [u32],
        (matrix, start): (Matrix, usize),
    ) {
        self.walk(leaves, |row| {
            let read = matrix.row::<T>(start + row);
            move |feature| P::nearest(read(feature).to_f64())
        });
    }

    #[inline(always)]
    fn walk<P: Precision, R: Fn(usize) -> P + Copy>(
        &self,
        leaves: &mut [u32],
        reader: impl Fn(usize) -> R,
    ) {
        if !self.is_lopsided() {
            return P::walker(self).walk(&self.tree, leaves, reader);
        }
        for (row, leaf) in leaves.iter_mut().enumerate() {
            let read = reader(row);
            *leaf = self.trail().leaf(&self.tree, |feature| read(feature).into());
        }
    }
}
