//! Walking a large tree by comparing integers.
//!
//! A step waits for a load and a comparison, and both are quicker for integers than for floats. So
//! a block of rows is first turned into keys that order as the values do. NaN needs no test of its
//! own: a block that has any is kept twice, with NaN as the greatest key and as the least, and each
//! node reads the copy that suits it.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::walker::{BLOCK_ROWS, Precision, median_depth, walk_in_step};
use crate::data::Features;
use crate::kernel::prefetch;
use crate::model::{Rule, Tree};

/// Every column of a row is converted, which only pays if a row's walks visit about as many.
const COLUMNS_PER_TREE: usize = 64;
const MAX_COLUMNS: usize = 1024;
/// In a step's column, this bit picks the copy in which NaN is least.
const SECOND_COPY: u32 = 1 << 31;

#[derive(Clone, Copy)]
struct Step<K> {
    threshold: K,
    column: u32,
    /// A leaf leads to itself.
    first_child: u32,
}

pub struct Keyed<T: Precision> {
    steps: Vec<Step<T::Key>>,
    first_round: usize,
}

/// Whether so many trees of thresholds had better walk keys than values.
pub fn pays(trees: usize, columns: usize) -> bool {
    columns <= (trees * COLUMNS_PER_TREE).min(MAX_COLUMNS)
}

impl<T: Precision> Keyed<T> {
    /// `None` unless every test is a threshold with two children.
    pub fn new(tree: &Tree) -> Option<Self> {
        let mut steps = Vec::with_capacity(tree.nodes.len());
        for (index, node) in (0..).zip(&tree.nodes) {
            steps.push(match node.test {
                None => Step { threshold: T::GREATEST_KEY, column: 0, first_child: index },
                Some(test) => {
                    let (Rule::Threshold(threshold), true) = (test.rule, test.is_binary()) else {
                        return None;
                    };
                    let column = test.feature | if test.missing_left() { SECOND_COPY } else { 0 };
                    Step {
                        threshold: T::round_down(threshold).key(),
                        column,
                        first_child: node.first_child,
                    }
                }
            });
        }
        Some(Self { steps, first_round: median_depth(tree) })
    }

    /// Finds the leaves of a block's rows.
    #[inline(never)]
    pub fn walk(&self, block: &Keys<T>, leaves: &mut [u32]) {
        let (steps, keys, width) = (self.steps.as_slice(), block.keys.as_slice(), block.width);
        let is_leaf = |node: u32| steps[node as usize].first_child == node;
        let step = |node: u32, start: usize, second_copy: usize| {
            let Step { threshold, column, first_child } = steps[node as usize];
            let index =
                start + (column & !SECOND_COPY) as usize + (column >> 31) as usize * second_copy;
            first_child + u32::from(keys[index] > threshold)
        };
        let start = |row: usize| row * width;
        match keys.len() - leaves.len() * width {
            0 => walk_in_step(
                leaves,
                self.first_round,
                start,
                |node, start| step(node, start, 0),
                is_leaf,
            ),
            half => walk_in_step(
                leaves,
                self.first_round,
                start,
                |node, start| step(node, start, half),
                is_leaf,
            ),
        }
    }
}

/// The keys of up to [`BLOCK_ROWS`] rows, row by row.
pub struct Keys<T: Precision> {
    keys: Vec<T::Key>,
    width: usize,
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
        if dispatch!(level, _ => to_keys::<T>(&mut keys)) {
            let least = |&key: &T::Key| {
                if key == T::GREATEST_KEY { bytemuck::Zeroable::zeroed() } else { key }
            };
            let second: Vec<T::Key> = keys.iter().map(least).collect();
            keys.extend(second);
        }
        Self { keys, width }
    }

    /// Starts bringing the block near, as walks will read it in no order.
    pub fn prefetch(&self) {
        self.keys.iter().step_by(64 / size_of::<T>()).for_each(prefetch);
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
