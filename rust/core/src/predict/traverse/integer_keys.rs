//! [`super::across_rows`], comparing integers.
//!
//! A step waits for a load and a comparison, and both are quicker for integers than for floats (as
//! in FLInt: Hakert, Chen and Chen, 2022). So a block of rows is first turned into keys that order as
//! the values do. NaN needs no test of its own: a block that has any holds each row twice, with NaN
//! as the greatest key and as the least, and each node reads the copy that suits it.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::BLOCK_ROWS;
use super::across_rows::{descend_in_step, first_round_steps};
use super::precision::Precision;
use crate::data::Features;
use crate::kernel::prefetch_all;
use crate::model::{Rule, Tree};

/// Eight bytes for single precision, as large trees wait for the cache more than anything.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct KeyedNode<Key> {
    threshold: Key,
    /// From the low bits up: the column, whether to read the copy in which NaN is least, and the first
    /// child. A leaf leads to itself.
    packed: u32,
}

/// A tree whose thresholds are keys.
pub struct KeyedTree<T: Precision> {
    nodes: Vec<KeyedNode<T::Key>>,
    first_round_steps: usize,
}

/// Where the second copy of a row starts. It is a power of two, so that one bit selects the copy.
fn second_copy_offset(n_columns: usize) -> usize {
    n_columns.next_power_of_two()
}

impl<T: Precision> KeyedTree<T> {
    /// `None` unless every test is a threshold with two children, and every node's fields fit their bits.
    pub fn new(tree: &Tree) -> Option<Self> {
        let second_copy = second_copy_offset(tree.n_features()) as u32;
        let child_unit = 2 * second_copy;
        (tree.nodes.len() as u32).checked_mul(child_unit)?;
        let mut nodes = Vec::with_capacity(tree.nodes.len());
        for (index, node) in (0..).zip(&tree.nodes) {
            let Some(test) = node.test else {
                nodes.push(KeyedNode { threshold: T::GREATEST_KEY, packed: index * child_unit });
                continue;
            };
            let threshold = match test.rule {
                Rule::Threshold(threshold) if test.is_binary() => T::round_down(threshold).key(),
                _ => return None,
            };
            let copy = u32::from(test.missing_left()) * second_copy;
            let packed = node.first_child * child_unit + copy + test.feature;
            nodes.push(KeyedNode { threshold, packed });
        }
        Some(Self { nodes, first_round_steps: first_round_steps(tree) })
    }

    /// Finds the leaves of a block's rows.
    #[inline(never)]
    pub fn find_leaves(&self, block: &KeyBlock<T>, leaves: &mut [u32], level: Level) {
        dispatch!(level, _ => self.descend(block, leaves));
    }

    #[inline(always)]
    fn descend(&self, block: &KeyBlock<T>, leaves: &mut [u32]) {
        // Half a block's keys and nodes fit in the nearest cache together.
        const HALF_BLOCK: usize = BLOCK_ROWS / 2;

        let (nodes, keys) = (&self.nodes[..], &block.keys[..]);
        let (row_stride, offset_mask) = (block.row_stride, block.offset_mask);
        let child_shift = block.child_shift % u32::BITS;
        let is_leaf = |node: u32| nodes[node as usize].packed >> child_shift == node;
        for (keys, leaves) in
            keys.chunks(HALF_BLOCK * row_stride).zip(leaves.chunks_mut(HALF_BLOCK))
        {
            let step = |node: u32, row_start: usize| {
                let KeyedNode { threshold, packed } = nodes[node as usize];
                let key = keys[row_start + (packed & offset_mask) as usize];
                (packed >> child_shift) + u32::from(key > threshold)
            };
            let first_steps = self.first_round_steps;
            descend_in_step(nodes, first_steps, leaves, row_stride, |start| start, step, is_leaf);
        }
    }
}

/// The keys of up to [`BLOCK_ROWS`] rows, row by row.
pub struct KeyBlock<T: Precision> {
    keys: Vec<T::Key>,
    row_stride: usize,
    /// The bits of a packed node that say where in a row to read. Without NaN there is one copy of
    /// each row, and the mask drops the bit that selects the second.
    offset_mask: u32,
    /// The lowest bit of a packed node's first child.
    child_shift: u32,
}

impl<T: Precision> KeyBlock<T> {
    pub fn new(features: &Features, rows: Range<usize>, level: Level) -> Self {
        let n_columns = features.n_columns();
        let mut keys: Vec<T::Key> = bytemuck::zeroed_vec(rows.len() * n_columns);
        copy_values::<T>(features, rows.clone(), bytemuck::cast_slice_mut(&mut keys));
        let any_missing = dispatch!(level, _ => to_keys::<T>(&mut keys));

        let second_copy = second_copy_offset(n_columns);
        let (column_mask, child_shift) = (second_copy as u32 - 1, second_copy.ilog2() + 1);
        if !any_missing {
            return Self { keys, row_stride: n_columns, offset_mask: column_mask, child_shift };
        }
        let row_stride = second_copy + n_columns;
        let least_key = bytemuck::Zeroable::zeroed();
        let mut doubled = bytemuck::zeroed_vec(rows.len() * row_stride);
        for (copies, row) in doubled.chunks_exact_mut(row_stride).zip(keys.chunks_exact(n_columns))
        {
            copies[..n_columns].copy_from_slice(row);
            for (copy, &key) in copies[second_copy..].iter_mut().zip(row) {
                *copy = if key == T::GREATEST_KEY { least_key } else { key };
            }
        }
        Self { keys: doubled, row_stride, offset_mask: 2 * column_mask + 1, child_shift }
    }

    /// Prefetches the whole block, as a tree reads it in no order that the processor could predict.
    pub fn prefetch(&self) {
        prefetch_all(&self.keys);
    }
}

/// Copies the values of `rows` to `out`, row by row.
fn copy_values<T: Precision>(features: &Features, rows: Range<usize>, out: &mut [T]) {
    if let Features::Matrix(matrix) = features
        && matrix.copy_rows(rows.clone(), out)
    {
        return;
    }
    let n_columns = features.n_columns();
    let mut column = [0.0; BLOCK_ROWS];
    for feature in 0..n_columns {
        features.read(feature, rows.clone(), &mut column);
        let cells = out[feature..].iter_mut().step_by(n_columns);
        cells.zip(column).for_each(|(cell, value)| *cell = T::nearest(value));
    }
}

/// Turns the bits of values into keys, and returns whether any was NaN.
#[inline(always)]
fn to_keys<T: Precision>(cells: &mut [T::Key]) -> bool {
    let mut any_missing = false;
    for cell in cells {
        *cell = bytemuck::cast::<_, T>(*cell).key();
        any_missing |= *cell == T::GREATEST_KEY;
    }
    any_missing
}
