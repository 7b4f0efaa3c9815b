//! Walking a large tree by comparing integers.
//!
//! A step waits for a load and a comparison, and both are quicker for integers than for floats. So
//! a block of rows is first turned into keys that order as the values do. NaN needs no test of its
//! own: a block that has any is kept twice, with NaN as the greatest key and as the least, and each
//! node reads the copy that suits it.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::walker::{BLOCK_ROWS, Precision, early_depth, walk_in_step};
use crate::data::Features;
use crate::kernel::prefetch_all;
use crate::model::{Rule, Tree};

/// Every column of a row is converted, which only pays if a row's walks visit about as many.
const COLUMNS_PER_TREE: usize = 64;
const MAX_COLUMNS: usize = 1024;

/// Eight bytes for single precision, as large trees wait for the cache more than anything.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Step<K> {
    threshold: K,
    /// From the low bits up: the column, whether to read the copy in which NaN is least, and the first
    /// child. A leaf leads to itself.
    way: u32,
}

pub struct Keyed<T: Precision> {
    steps: Vec<Step<T::Key>>,
    first_round: usize,
}

/// Where the second copy of a row starts.
fn second_copy(columns: usize) -> usize {
    columns.next_power_of_two()
}

/// Whether so many trees of thresholds had better walk keys than values.
pub fn pays(trees: usize, columns: usize) -> bool {
    columns <= (trees * COLUMNS_PER_TREE).min(MAX_COLUMNS)
}

impl<T: Precision> Keyed<T> {
    /// `None` unless every test is a threshold with two children, and every way fits its bits.
    pub fn new(tree: &Tree) -> Option<Self> {
        let second_copy = second_copy(tree.n_features()) as u32;
        (tree.nodes.len() as u32).checked_mul(2 * second_copy)?;
        let mut steps = Vec::with_capacity(tree.nodes.len());
        for (index, node) in (0..).zip(&tree.nodes) {
            steps.push(match node.test {
                None => Step { threshold: T::GREATEST_KEY, way: index * 2 * second_copy },
                Some(test) => {
                    let (Rule::Threshold(threshold), true) = (test.rule, test.is_binary()) else {
                        return None;
                    };
                    let way = (2 * node.first_child + u32::from(test.missing_left())) * second_copy
                        + test.feature;
                    Step { threshold: T::round_down(threshold).key(), way }
                }
            });
        }
        Some(Self { steps, first_round: early_depth(tree) })
    }

    /// Finds the leaves of a block's rows.
    #[inline(never)]
    pub fn walk(&self, block: &Keys<T>, leaves: &mut [u32], level: Level) {
        dispatch!(level, _ => self.walk_here(block, leaves));
    }

    #[inline(always)]
    fn walk_here(&self, block: &Keys<T>, leaves: &mut [u32]) {
        let (steps, keys, stride, columns) =
            (&self.steps[..], &block.keys[..], block.stride, block.columns);
        let shift = block.child_shift % 32;
        let step = |node: u32, start: usize| {
            let Step { threshold, way } = steps[node as usize];
            (way >> shift) + u32::from(keys[start + (way & columns) as usize] > threshold)
        };
        let is_leaf = |node: u32| steps[node as usize].way >> shift == node;
        // Half a block's keys and nodes fit in the nearest cache together.
        for (first, leaves) in (0..).step_by(BLOCK_ROWS / 2).zip(leaves.chunks_mut(BLOCK_ROWS / 2))
        {
            let start = |row| (first + row) * stride;
            walk_in_step(leaves, (steps, self.first_round), start, step, is_leaf);
        }
    }
}

/// The keys of up to [`BLOCK_ROWS`] rows, row by row.
pub struct Keys<T: Precision> {
    keys: Vec<T::Key>,
    stride: usize,
    /// The bits of a way that say where in a row to read, and the place of its child.
    columns: u32,
    child_shift: u32,
}

impl<T: Precision> Keys<T> {
    pub fn new(features: &Features, rows: Range<usize>, level: Level) -> Self {
        let width = features.n_columns();
        let mut keys: Vec<T::Key> = bytemuck::zeroed_vec(rows.len() * width);
        let values: &mut [T] = bytemuck::cast_slice_mut(&mut keys);
        if !matches!(features, Features::Matrix(matrix) if matrix.copy_rows(rows.clone(), values)) {
            let mut column = [0.0; BLOCK_ROWS];
            for feature in 0..width {
                features.read(feature, rows.clone(), &mut column);
                let cells = values[feature..].iter_mut().step_by(width);
                cells.zip(column).for_each(|(cell, value)| *cell = T::nearest(value));
            }
        }
        let (second, any_missing) =
            (second_copy(width), dispatch!(level, _ => to_keys::<T>(&mut keys)));
        let (columns, child_shift) = (second as u32 - 1, second.ilog2() + 1);
        if !any_missing {
            return Self { keys, stride: width, columns, child_shift };
        }
        let (least, mut both) =
            (bytemuck::Zeroable::zeroed(), bytemuck::zeroed_vec(rows.len() * (second + width)));
        for (both, row) in both.chunks_exact_mut(second + width).zip(keys.chunks_exact(width)) {
            both[..width].copy_from_slice(row);
            both[second..]
                .iter_mut()
                .zip(row)
                .for_each(|(copy, &key)| *copy = if key == T::GREATEST_KEY { least } else { key });
        }
        Self { keys: both, stride: second + width, columns: 2 * columns + 1, child_shift }
    }

    /// Starts bringing the block near, as walks will read it in no order.
    pub fn prefetch(&self) {
        prefetch_all(&self.keys);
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
