//! Taking a block of rows down one tree in step, without branches.
//!
//! One row's steps each wait for the last, but different rows' do not, so the processor overlaps
//! them. This is VPred (Asadi, Lin and de Vries, "Runtime optimizations for tree-based machine
//! learning models", 2014). A leaf leads to itself, and after each round of a few steps the rows
//! that have arrived are set aside.

use super::BLOCK_ROWS;
use super::precision::Precision;
use crate::kernel::prefetch;
use crate::model::{Rule, Tree};

const STEPS_PER_ROUND: usize = 6;
/// A tree up to this size stays in the nearest cache.
const MAX_CACHED_BYTES: usize = 1 << 16;
/// In place of a bit set, marks a test with a level that does not fit in one.
const LARGE_SET: u64 = u64::MAX;
/// The bit of a set that stands for this level and all higher ones.
const LAST_LEVEL_BIT: u32 = 63;

#[derive(Clone, Copy)]
struct CompactNode<T> {
    /// Infinite in a leaf and in a test of levels.
    threshold: T,
    feature: u32,
    /// Twice the first child's index, plus one if missing values go right.
    next: u32,
}

/// A binary tree's nodes with only what routing needs.
pub struct CompactTree<T> {
    nodes: Vec<CompactNode<T>>,
    /// By node, a bit for each level that goes right. Empty if no node tests levels.
    right_levels: Vec<u64>,
    used_features: Vec<usize>,
    first_round_steps: usize,
}

impl<T: Precision> CompactTree<T> {
    pub fn new(tree: &Tree) -> Self {
        let infinity = T::round_down(f64::INFINITY);
        let mut is_used = vec![false; tree.n_features()];
        let mut right_levels =
            if tree.level_sets.is_empty() { Vec::new() } else { vec![0; tree.nodes.len()] };
        let nodes = tree.nodes.iter().enumerate().map(|(index, node)| {
            let Some(test) = tree.test(node) else {
                return CompactNode { threshold: infinity, feature: 0, next: 2 * index as u32 };
            };
            is_used[test.feature as usize] = true;
            let threshold = match test.rule {
                Rule::Threshold(threshold) => T::round_down(threshold),
                Rule::Levels(levels) | Rule::LevelsWithMissing(levels) => {
                    right_levels[index] = right_level_bits(levels, test.listed_left());
                    infinity
                }
                Rule::Multiway { .. } => unreachable!("only binary trees are made compact"),
            };
            let next = 2 * node.first_child + u32::from(!test.missing_left());
            CompactNode { threshold, feature: test.feature, next }
        });
        let nodes = nodes.collect();
        let used_features = (0..is_used.len()).filter(|&feature| is_used[feature]).collect();
        Self { nodes, right_levels, used_features, first_round_steps: first_round_steps(tree) }
    }

    /// The features that the tree tests, in increasing order.
    pub fn used_features(&self) -> &[usize] {
        &self.used_features
    }

    /// Finds the leaves of up to [`BLOCK_ROWS`] rows. `reader_of(row)(feature)` is a row's value.
    #[inline(never)]
    pub fn find_leaves<Reader: Fn(usize) -> T + Copy>(
        &self,
        tree: &Tree,
        leaves: &mut [u32],
        reader_of: impl Fn(usize) -> Reader,
    ) {
        let (nodes, first_steps) = (&self.nodes[..], self.first_round_steps);
        let value = |node: u32, read: Reader| read(self.nodes[node as usize].feature as usize);
        let is_leaf = |node: u32| self.is_leaf(node);
        if self.right_levels.is_empty() {
            let step = |node, read| self.by_threshold(node, value(node, read));
            descend_in_step(nodes, first_steps, leaves, 1, reader_of, step, is_leaf);
        } else {
            let step = |node, read| self.by_any_test(tree, node, value(node, read));
            descend_in_step(nodes, first_steps, leaves, 1, reader_of, step, is_leaf);
        }
    }

    /// Takes one row one step down. A leaf leads to itself.
    #[inline(always)]
    pub fn step(&self, tree: &Tree, node: u32, row: &[T]) -> u32 {
        self.child(tree, node, row[self.feature(node) as usize])
    }

    /// The feature that a node tests; 0 in a leaf.
    #[inline(always)]
    pub fn feature(&self, node: u32) -> u32 {
        self.nodes[node as usize].feature
    }

    #[inline(always)]
    pub fn is_leaf(&self, node: u32) -> bool {
        self.nodes[node as usize].next == 2 * node
    }

    #[inline(always)]
    pub fn prefetch(&self, node: u32) {
        prefetch(&self.nodes, node as usize);
    }

    /// The first child of an inner node. The second follows it.
    #[inline(always)]
    pub fn left_child(&self, node: u32) -> u32 {
        self.nodes[node as usize].next / 2
    }

    /// A bit for each of some values of its feature that an inner node sends right.
    #[inline(always)]
    pub fn lanes_going_right<const N: usize>(
        &self,
        tree: &Tree,
        node: u32,
        values: &[T; N],
    ) -> u16 {
        let bits =
            |is_set: [bool; N]| (0..N).fold(0, |bits, lane| bits | u16::from(is_set[lane]) << lane);
        let CompactNode { threshold, next, .. } = self.nodes[node as usize];
        if self.right_levels.get(node as usize).is_some_and(|&levels| levels != 0) {
            return bits(values.map(|value| self.by_any_test(tree, node, value) != next / 2));
        }
        let above = bits(values.map(|value| value > threshold));
        let at_most = bits(values.map(|value| value <= threshold));
        above | (!at_most & (next as u16 & 1).wrapping_neg())
    }

    /// Where a node sends this value of its feature. A leaf leads to itself.
    #[inline(always)]
    pub fn child(&self, tree: &Tree, node: u32, value: T) -> u32 {
        if self.right_levels.is_empty() {
            self.by_threshold(node, value)
        } else {
            self.by_any_test(tree, node, value)
        }
    }

    #[inline(always)]
    fn by_threshold(&self, node: u32, value: T) -> u32 {
        let CompactNode { threshold, next, .. } = self.nodes[node as usize];
        // Adds two above the threshold, and one for NaN, which so goes right only if `next` is odd.
        #[expect(clippy::neg_cmp_op_on_partial_ord, reason = "true for NaN on purpose")]
        let is_above_or_missing = !(value <= threshold);
        (next + u32::from(value > threshold) + u32::from(is_above_or_missing)) / 2
    }

    #[inline(always)]
    fn by_any_test(&self, tree: &Tree, node: u32, value: T) -> u32 {
        let right_levels = self.right_levels[node as usize];
        if right_levels == LARGE_SET {
            let node = &tree.nodes[node as usize];
            let goes_left = tree.test(node).is_some_and(|test| test.goes_left(value.into()));
            return node.first_child + u32::from(!goes_left);
        }
        // A threshold's bits are all zero and a set's threshold is infinite, so one sum serves both.
        let level: f64 = value.into();
        let bit = if level < 0.0 { LAST_LEVEL_BIT } else { (level as u32).min(LAST_LEVEL_BIT) };
        let level_goes_right = (right_levels >> bit) as u32 & u32::from(!level.is_nan());
        self.by_threshold(node, value) + level_goes_right
    }
}

/// A row of a block, and how far down it is.
#[derive(Clone, Copy)]
struct Cursor {
    node: u32,
    row: u32,
    /// The row times the stride, which spares each step a multiplication.
    offset: u32,
}

/// Takes every row from the root to a leaf. `step` is given a node, and what `reader_of` makes of a row's
/// index times `row_stride`.
#[inline(always)]
pub fn descend_in_step<Node, Reader: Copy>(
    nodes: &[Node],
    first_round_steps: usize,
    leaves: &mut [u32],
    row_stride: usize,
    reader_of: impl Fn(usize) -> Reader,
    step: impl Fn(u32, Reader) -> u32,
    is_leaf: impl Fn(u32) -> bool,
) {
    let mut active: [Cursor; BLOCK_ROWS] = std::array::from_fn(|row| Cursor {
        node: 0,
        row: row as u32,
        offset: (row * row_stride) as u32,
    });
    let (mut n_active, mut n_steps) = (leaves.len(), first_round_steps);
    while n_active > 0 {
        if size_of_val(nodes) > MAX_CACHED_BYTES {
            // Each row asks for its next node, which arrives while the others take their step.
            // The loop is bound by its number of instructions, so it is unrolled.
            let (groups, rest) = active[..n_active].as_chunks_mut::<4>();
            for _ in 0..n_steps {
                for group in &mut *groups {
                    for Cursor { node, offset, .. } in group {
                        *node = step(*node, reader_of(*offset as usize));
                        prefetch(nodes, *node as usize);
                    }
                }
                for Cursor { node, offset, .. } in &mut *rest {
                    *node = step(*node, reader_of(*offset as usize));
                }
            }
        } else {
            // Two steps at a time share the work of finding the row.
            for _ in 0..n_steps.div_ceil(2) {
                for Cursor { node, offset, .. } in &mut active[..n_active] {
                    let read = reader_of(*offset as usize);
                    *node = step(step(*node, read), read);
                }
            }
        }
        // Drops the rows that have arrived, without a branch.
        let mut n_kept = 0;
        for index in 0..n_active {
            let cursor = active[index];
            leaves[cursor.row as usize] = cursor.node;
            active[n_kept] = cursor;
            n_kept += usize::from(!is_leaf(cursor.node));
        }
        (n_active, n_steps) = (n_kept, STEPS_PER_ROUND);
    }
}

fn right_level_bits(levels: &[u32], listed_left: bool) -> u64 {
    if levels.last().is_none_or(|&level| level >= LAST_LEVEL_BIT) {
        return LARGE_SET;
    }
    let listed = levels.iter().fold(0, |bits, level| bits | 1 << level);
    if listed_left { !listed } else { listed }
}

/// How many steps to take before first looking for rows that have arrived: the depth by which a
/// third of the training rows had reached their leaves.
pub fn first_round_steps(tree: &Tree) -> usize {
    let mut rows_by_depth = Vec::new();
    for (leaf, depth) in tree.nodes.iter().zip(tree.depths()).filter(|(node, _)| node.is_leaf()) {
        rows_by_depth.resize(rows_by_depth.len().max(depth as usize + 1), 0);
        rows_by_depth[depth as usize] += u64::from(leaf.rows);
    }
    let mut arrived = 0;
    for (depth, rows) in rows_by_depth.into_iter().enumerate() {
        arrived += rows;
        if 3 * arrived >= u64::from(tree.nodes[0].rows) {
            return depth;
        }
    }
    0
}
