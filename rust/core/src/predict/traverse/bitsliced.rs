//! Summing many small trees over a block of rows, with one bit for each row: bit slicing.
//!
//! Boosting's trees repeat the same few tests, so each distinct test is answered once for a block, as a
//! mask of the rows that pass it. Then, for each tree:
//!
//! 1. Leaves are numbered so that the rows which pass a test have the higher numbers. Each node gives one
//!    mask, in three vector operations: the rows whose leaf has at least some number `j`.
//! 2. Counting up to `j` flips one bit of a Gray code: the lowest that is set in `j`. So each bit of the
//!    leaves' Gray codes is the exclusive or of some of those masks.
//! 3. The bits are transposed into a byte for each row, which indexes the tree's values.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use fearless_simd::dispatch;

use super::row_masks::{EMPTY, FULL, FeatureTests, RowMask, and, or, transpose, xor};
use super::{BLOCK_ROWS, blocks};
use crate::data::Features;
use crate::model::{Rule, Test, Tree};
use crate::predict::Predictor;
use crate::runtime::Runtime;

/// The number of leaves must fit in a byte.
const MAX_LEAVES: usize = 255;
const N_CODES: usize = 256;
/// The table of masks starts with one that has no rows.
const NO_ROWS: u32 = 0;

/// By leaf number, the rows whose leaf has at least that number. There is room to pad to a group of eight.
type RowsFrom = [RowMask; N_CODES + 8];

/// An inner node. A row *passes* if it is in either of two masks.
struct MaskedNode {
    present_mask: u32,
    missing_mask: u32,
    /// The leaves below are numbered from `first` up to `end`, and those of rows that pass from `middle`.
    first: u8,
    middle: u8,
    end: u8,
}

struct SlicedTree {
    nodes: Range<usize>,
    first_step: usize,
}

/// Trees with one number to a leaf, which add to the scores in turn.
pub struct BitslicedSum {
    features: Vec<FeatureTests>,
    n_masks: usize,
    trees: Vec<SlicedTree>,
    /// Every tree's inner nodes, parents first.
    nodes: Vec<MaskedNode>,
    /// For each tree, by a leaf's Gray code, its value times the tree's weight.
    steps: Vec<f64>,
    base_scores: Vec<f64>,
}

impl BitslicedSum {
    /// `None` unless all of the binary trees are small, and their sets are not of scattered, huge codes.
    pub fn new(
        predictors: &[Arc<Predictor>],
        weights: &[f64],
        base_scores: &[f64],
    ) -> Option<Self> {
        let (mut trees, mut nodes, mut steps) = (Vec::new(), Vec::new(), Vec::new());
        // By feature, each of its tests and that test's place in `nodes`.
        let mut uses: BTreeMap<u32, Vec<_>> = BTreeMap::new();
        for (Predictor { tree, .. }, weight) in predictors.iter().map(Arc::as_ref).zip(weights) {
            if tree.nodes.len() >= 2 * MAX_LEAVES || tree.value_width() != 1 {
                return None;
            }
            let (values, leaves) = (tree.values.dense()?, leaf_numbers(tree));
            let (first_node, first_step) = (nodes.len(), steps.len());
            steps.resize(first_step + leaves[0].len().next_power_of_two(), 0.0);
            for (index, node) in tree.nodes.iter().enumerate() {
                let Range { start: first, end } = leaves[index];
                let Some(test) = tree.test(node) else {
                    steps[first_step + usize::from(first ^ (first >> 1))] = weight * values[index];
                    continue;
                };
                uses.entry(test.feature).or_default().push((test, nodes.len()));
                let middle = leaves[node.children().start + usize::from(!passes_left(&test))].start;
                let (present_mask, missing_mask) = (NO_ROWS, NO_ROWS);
                nodes.push(MaskedNode { present_mask, missing_mask, first, middle, end });
            }
            trees.push(SlicedTree { nodes: first_node..nodes.len(), first_step });
        }
        // Any byte can then index any tree's steps.
        steps.resize(steps.len() + N_CODES, 0.0);

        let (mut features, mut n_masks) = (Vec::new(), NO_ROWS as usize + 1);
        for (feature, uses) in uses {
            let rules = Vec::from_iter(uses.iter().map(|(test, _)| test.rule));
            let (tests, offsets) = FeatureTests::new(feature as usize, &rules)?;
            for ((test, place), offset) in uses.iter().zip(offsets) {
                nodes[*place].present_mask = (n_masks + offset) as u32;
                if test.missing_left() == passes_left(test) {
                    nodes[*place].missing_mask = (n_masks + FeatureTests::MISSING) as u32;
                }
            }
            n_masks += tests.n_masks();
            features.push(tests);
        }
        Some(Self { features, n_masks, trees, nodes, steps, base_scores: base_scores.to_vec() })
    }

    /// Writes the scores of `rows`. Each row meets the trees in order, so its sum rounds as in any kernel.
    pub fn write_scores(
        &self,
        features: &Features,
        rows: Range<usize>,
        runtime: &Runtime,
        out: &mut [f64],
    ) {
        let n_scores = self.base_scores.len();
        let mut masks = vec![EMPTY; self.n_masks];
        let (mut values, mut sums) = ([0.0; BLOCK_ROWS], [0.0; BLOCK_ROWS]);
        let mut rows_from: RowsFrom = [FULL; _];
        let blocks = blocks(rows).take_while(|_| !runtime.stopped());
        for (block, out) in blocks.zip(out.chunks_mut(BLOCK_ROWS * n_scores)) {
            let mut unwritten = &mut masks[NO_ROWS as usize + 1..];
            for tests in &self.features {
                features.read(tests.feature, block.clone(), &mut values);
                let out = unwritten.split_off_mut(..tests.n_masks()).expect("they were counted");
                dispatch!(runtime.level, _ => tests.write_masks(&values, out));
            }
            for (score, &base) in self.base_scores.iter().enumerate() {
                sums.fill(base);
                dispatch!(runtime.level, _ => for tree in self.trees.iter().skip(score).step_by(n_scores) {
                    let codes = leaf_codes(&self.nodes[tree.nodes.clone()], &masks, &mut rows_from);
                    let steps = self.steps[tree.first_step..].first_chunk().expect("steps are padded");
                    add_steps(steps, &codes, &mut sums);
                });
                for (scores, &sum) in out.chunks_exact_mut(n_scores).zip(&sums) {
                    scores[score] = sum;
                }
            }
        }
    }
}

/// Whether the rows that pass go left. To pass is to be at most a threshold, or listed in a set.
fn passes_left(test: &Test<&[u32]>) -> bool {
    matches!(test.rule, Rule::Threshold(_)) || test.listed_left()
}

/// By node, the numbers of the leaves below it.
fn leaf_numbers(tree: &Tree) -> Vec<Range<u8>> {
    let mut counts = vec![1; tree.nodes.len()];
    for (index, node) in tree.nodes.iter().enumerate().rev() {
        counts[index] = counts[node.children()].iter().sum::<u8>().max(1);
    }
    let mut numbers = vec![0..counts[0]; tree.nodes.len()];
    for (index, node) in tree.nodes.iter().enumerate() {
        let Some(test) = tree.test(node) else { continue };
        let (left, passes_left) = (node.children().start, passes_left(&test));
        let (failing, passing) = if passes_left { (left + 1, left) } else { (left, left + 1) };
        let Range { start, end } = numbers[index];
        numbers[failing] = start..start + counts[failing];
        numbers[passing] = start + counts[failing]..end;
    }
    numbers
}

/// The Gray code of each row's leaf, in the tree that has these inner nodes. The first of `rows_from`
/// must be full.
#[inline(always)]
fn leaf_codes(
    nodes: &[MaskedNode],
    masks: &[RowMask],
    rows_from: &mut RowsFrom,
) -> [u8; BLOCK_ROWS] {
    rows_from[nodes.len() + 1..][..8].fill(EMPTY);
    for node in nodes {
        let passing = or(masks[node.present_mask as usize], masks[node.missing_mask as usize]);
        let (from_first, from_end) = (rows_from[node.first as usize], rows_from[node.end as usize]);
        rows_from[node.middle as usize] = or(from_end, and(from_first, passing));
    }

    let (mut bit_0, mut bit_1, mut bit_2, mut bits) = (EMPTY, EMPTY, EMPTY, [EMPTY; 8]);
    let (groups, _) = rows_from[1..].as_chunks::<8>();
    for (index, group) in groups[..nodes.len().div_ceil(8)].iter().enumerate() {
        bit_0 = xor(bit_0, xor(xor(group[0], group[2]), xor(group[4], group[6])));
        bit_1 = xor(bit_1, xor(group[1], group[5]));
        bit_2 = xor(bit_2, group[3]);
        // The 256th mask is padding, so it may go to any bit.
        let bit = (8 * (index + 1)).trailing_zeros() as usize % 8;
        bits[bit] = xor(bits[bit], group[7]);
    }
    let codes = transpose([bit_0, bit_1, bit_2, bits[3], bits[4], bits[5], bits[6], bits[7]]);
    bytemuck::cast(codes.map(|codes| codes.0))
}

#[inline(always)]
fn add_steps(steps: &[f64; N_CODES], codes: &[u8; BLOCK_ROWS], sums: &mut [f64; BLOCK_ROWS]) {
    for (sum, &code) in sums.iter_mut().zip(codes) {
        *sum += steps[usize::from(code)];
    }
}
