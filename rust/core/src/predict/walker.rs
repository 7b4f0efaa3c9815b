//! Walking a block of rows through a tree in step, without branches.
//!
//! One row's steps each wait for the last, but different rows' do not, so the processor overlaps
//! them. A leaf leads to itself, and every few steps the rows that have arrived are set aside.

use super::Predictor;
use super::keyed::Keyed;
use crate::data::Element;
use crate::kernel::prefetch;
use crate::model::{Rule, Tree};

pub const BLOCK_ROWS: usize = 256;
const STEPS_PER_ROUND: usize = 6;
/// A tree up to this size stays in the nearest cache.
const CACHED_BYTES: usize = 1 << 16;
/// Marks a set with a level that does not fit in a word's bits.
const LARGE_SET: u64 = u64::MAX;

/// The type in which values are compared with thresholds.
pub trait Precision: Element + PartialOrd + Into<f64> + Send + Sync {
    /// An integer of the same size.
    type Key: bytemuck::Pod + Ord + Send + Sync;
    const GREATEST_KEY: Self::Key;

    /// A key that orders as the value does, with both zeros equal and NaN greatest.
    fn key(self) -> Self::Key;

    fn keyed(predictor: &Predictor) -> Option<&Keyed<Self>>;
    fn nearest(value: f64) -> Self;

    /// The greatest number of this type that is at most `threshold`, which keeps every comparison.
    fn round_down(threshold: f64) -> Self;

    fn walker(predictor: &Predictor) -> &Walker<Self>;
}

impl Precision for f64 {
    type Key = u64;
    const GREATEST_KEY: u64 = u64::MAX;

    #[inline(always)]
    fn key(self) -> u64 {
        let bits = (self + 0.0).to_bits();
        let key = bits ^ ((bits as i64 >> 63) as u64 | 1 << 63);
        if self.is_nan() { u64::MAX } else { key }
    }

    fn keyed(predictor: &Predictor) -> Option<&Keyed<Self>> {
        predictor.keyed_double.get_or_init(|| Keyed::new(&predictor.tree)).as_ref()
    }
    fn nearest(value: f64) -> Self {
        value
    }

    fn round_down(threshold: f64) -> Self {
        threshold
    }

    fn walker(predictor: &Predictor) -> &Walker<Self> {
        predictor.double.get_or_init(|| Walker::new(&predictor.tree))
    }
}

impl Precision for f32 {
    type Key = u32;
    const GREATEST_KEY: u32 = u32::MAX;

    #[inline(always)]
    fn key(self) -> u32 {
        crate::kernel::sortable(self)
    }

    fn keyed(predictor: &Predictor) -> Option<&Keyed<Self>> {
        predictor.keyed_single.get_or_init(|| Keyed::new(&predictor.tree)).as_ref()
    }
    fn nearest(value: f64) -> Self {
        value as f32
    }

    fn round_down(threshold: f64) -> Self {
        let nearest = threshold as f32;
        if f64::from(nearest) > threshold { nearest.next_down() } else { nearest }
    }

    fn walker(predictor: &Predictor) -> &Walker<Self> {
        predictor.single.get_or_init(|| Walker::new(&predictor.tree))
    }
}

#[derive(Clone, Copy)]
struct Step<T> {
    threshold: T,
    feature: u32,
    /// Twice the first child's index, plus one if missing values go right.
    next: u32,
}

/// A tree's nodes with only what routing needs.
pub struct Walker<T> {
    steps: Vec<Step<T>>,
    /// By node, a bit for each level that goes right; the last bit stands for all higher levels.
    /// Empty if no node tests a set.
    right_levels: Vec<u64>,
    used_features: Vec<usize>,
    /// How many steps to take before first looking for rows that have arrived.
    first_round: usize,
}

impl<T: Precision> Walker<T> {
    pub fn new(tree: &Tree) -> Self {
        let mut used = vec![false; tree.n_features()];
        let mut right_levels =
            vec![0; if tree.level_sets.is_empty() { 0 } else { tree.nodes.len() }];
        let steps = tree.nodes.iter().enumerate().map(|(index, node)| {
            let never = T::round_down(f64::INFINITY);
            let Some(test) = tree.test(node) else {
                return Step { threshold: never, feature: 0, next: 2 * index as u32 };
            };
            used[test.feature as usize] = true;
            let threshold = match test.rule {
                Rule::Threshold(threshold) => T::round_down(threshold),
                Rule::Levels(levels) | Rule::LevelsWithMissing(levels) => {
                    right_levels[index] = level_bits(levels, test.listed_left());
                    never
                }
                Rule::Multiway { .. } => unreachable!("only binary trees are walked in step"),
            };
            let next = 2 * node.first_child + u32::from(!test.missing_left());
            Step { threshold, feature: test.feature, next }
        });
        let steps = steps.collect();
        let used_features = (0..used.len()).filter(|&feature| used[feature]).collect();
        Self { steps, right_levels, used_features, first_round: early_depth(tree) }
    }

    pub fn used_features(&self) -> &[usize] {
        &self.used_features
    }

    /// Finds the leaves of up to [`BLOCK_ROWS`] rows, given a way to make a reader of each.
    #[inline(never)]
    pub fn walk<R: Fn(usize) -> T + Copy>(
        &self,
        tree: &Tree,
        leaves: &mut [u32],
        row: impl Fn(usize) -> R,
    ) {
        let value = |node: u32, read: R| read(self.steps[node as usize].feature as usize);
        if self.right_levels.is_empty() {
            return self
                .walk_by(leaves, row, |node, read| self.by_threshold(node, value(node, read)));
        }
        self.walk_by(leaves, row, |node, read| self.by_any_test(tree, node, value(node, read)));
    }

    /// Takes one row one step down. A leaf leads to itself.
    #[inline(always)]
    pub fn step(&self, tree: &Tree, node: u32, row: &[T]) -> u32 {
        let value = row[self.steps[node as usize].feature as usize];
        match self.right_levels.is_empty() {
            true => self.by_threshold(node, value),
            false => self.by_any_test(tree, node, value),
        }
    }

    #[inline(always)]
    fn by_threshold(&self, node: u32, value: T) -> u32 {
        let Step { threshold, next, .. } = self.steps[node as usize];
        // Adds two above the threshold, and one for NaN.
        #[expect(clippy::neg_cmp_op_on_partial_ord, reason = "true for NaN on purpose")]
        let not_left = !(value <= threshold);
        (next + u32::from(value > threshold) + u32::from(not_left)) / 2
    }

    #[inline(always)]
    fn by_any_test(&self, tree: &Tree, node: u32, value: T) -> u32 {
        let right_levels = self.right_levels[node as usize];
        if right_levels == LARGE_SET {
            let node = &tree.nodes[node as usize];
            let left = tree.test(node).is_some_and(|test| test.goes_left(value.into()));
            return node.first_child + u32::from(!left);
        }
        let level: f64 = value.into();
        let bit = right_levels >> if level < 0.0 { 63 } else { (level as u32).min(63) };
        self.by_threshold(node, value) + (bit as u32 & u32::from(!level.is_nan()))
    }

    #[inline(always)]
    fn walk_by<R>(
        &self,
        leaves: &mut [u32],
        reader: impl Fn(usize) -> R,
        step: impl Fn(u32, R) -> u32,
    ) where
        R: Copy,
    {
        let is_leaf = |node: u32| self.steps[node as usize].next == 2 * node;
        walk_in_step(leaves, (&self.steps, self.first_round), reader, step, is_leaf);
    }
}

/// Takes every row from the root to a leaf. `step` is given a node and what `reader` makes of a row.
#[inline(always)]
pub fn walk_in_step<R: Copy, S>(
    leaves: &mut [u32],
    (steps, first_round): (&[S], usize),
    reader: impl Fn(usize) -> R,
    step: impl Fn(u32, R) -> u32,
    is_leaf: impl Fn(u32) -> bool,
) {
    let mut walking: [(u32, u32); BLOCK_ROWS] = std::array::from_fn(|row| (0, row as u32));
    let (mut count, mut round) = (leaves.len(), first_round);
    while count > 0 {
        if size_of_val(steps) > CACHED_BYTES {
            // Each row asks for its next node, which arrives while the others take their step.
            for _ in 0..round {
                for (node, row) in &mut walking[..count] {
                    *node = step(*node, reader(*row as usize));
                    prefetch(steps, *node as usize);
                }
            }
        } else {
            // Two steps at a time share the work of finding the row.
            for _ in 0..round.div_ceil(2) {
                for (node, row) in &mut walking[..count] {
                    let read = reader(*row as usize);
                    *node = step(step(*node, read), read);
                }
            }
        }
        let mut remaining = 0;
        for index in 0..count {
            let (node, row) = walking[index];
            leaves[row as usize] = node;
            walking[remaining] = (node, row);
            remaining += usize::from(!is_leaf(node));
        }
        (count, round) = (remaining, STEPS_PER_ROUND);
    }
}

fn level_bits(levels: &[u32], listed_left: bool) -> u64 {
    if levels.last().is_none_or(|&level| level >= 63) {
        return LARGE_SET;
    }
    let listed = levels.iter().fold(0, |bits, level| bits | 1 << level);
    if listed_left { !listed } else { listed }
}

/// The depth by which a third of the training rows had reached their leaves.
pub fn early_depth(tree: &Tree) -> usize {
    let mut rows_by_depth = Vec::new();
    for (node, depth) in
        tree.nodes.iter().zip(tree.depths()).filter(|(node, _)| node.test.is_none())
    {
        rows_by_depth.resize(rows_by_depth.len().max(depth as usize + 1), 0);
        rows_by_depth[depth as usize] += u64::from(node.rows);
    }
    let mut arrived = 0;
    let is_enough = |rows: &u64| {
        arrived += rows;
        3 * arrived >= u64::from(tree.nodes[0].rows)
    };
    rows_by_depth.iter().position(is_enough).unwrap_or(0)
}
