//! Sending a block of rows through many small trees with one bit for each row: bit slicing.
//!
//! Boosting's trees repeat the same few tests, so each distinct test is answered once for a block, as a
//! mask of the rows that pass it. A node then parts all its rows with two vector operations, whether it
//! tests a threshold or a set. Last, the leaves' masks are transposed into a byte for each row.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use fearless_simd::dispatch;

use super::row_masks::{EMPTY, FeatureTests, RowMask, and, or, transpose, without};
use super::{BLOCK_ROWS, LeafBlock, blocks};
use crate::data::Features;
use crate::model::{Rule, Test};
use crate::predict::Predictor;
use crate::runtime::Runtime;

/// A node's index must fit in a byte.
const MAX_NODES: usize = 256;
/// The table of masks starts with one that has no rows.
const NO_ROWS: u32 = 0;

/// An inner node. A row *passes* if it is in either of two masks.
struct MaskedNode {
    present_mask: u32,
    missing_mask: u32,
    index: u8,
    passing_child: u8,
    failing_child: u8,
}

pub struct BitslicedTrees {
    features: Vec<FeatureTests>,
    n_masks: usize,
    /// Every tree's inner nodes, parents first.
    nodes: Vec<MaskedNode>,
    /// By tree, its part of `nodes`.
    trees: Vec<Range<usize>>,
}

impl BitslicedTrees {
    /// `None` unless all of the binary trees are small, and their sets are not of scattered, huge codes.
    pub fn new(trees: &[Arc<Predictor>]) -> Option<Self> {
        if trees.iter().any(|predictor| predictor.tree.nodes.len() > MAX_NODES) {
            return None;
        }
        let (mut nodes, mut ranges) = (Vec::new(), Vec::new());
        // By feature, each of its tests and that test's place in `nodes`.
        let mut uses: BTreeMap<u32, Vec<_>> = BTreeMap::new();
        for Predictor { tree, .. } in trees.iter().map(Arc::as_ref) {
            let first = nodes.len();
            for (index, node) in tree.nodes.iter().enumerate() {
                let Some(test) = tree.test(node) else { continue };
                let (left, right) = (node.first_child as u8, node.first_child as u8 + 1);
                let passes_left = passes_left(&test);
                uses.entry(test.feature).or_default().push((test, nodes.len()));
                nodes.push(MaskedNode {
                    present_mask: NO_ROWS,
                    missing_mask: NO_ROWS,
                    index: index as u8,
                    passing_child: if passes_left { left } else { right },
                    failing_child: if passes_left { right } else { left },
                });
            }
            ranges.push(first..nodes.len());
        }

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
        Some(Self { features, n_masks, nodes, trees: ranges })
    }

    pub fn find_leaves(
        &self,
        features: &Features,
        rows: Range<usize>,
        runtime: &Runtime,
        visit: &mut dyn FnMut(LeafBlock),
    ) {
        let mut masks = vec![EMPTY; self.n_masks];
        let (mut values, mut leaves) = ([0.0; BLOCK_ROWS], [0; BLOCK_ROWS]);
        let mut rows_by_node = [EMPTY; MAX_NODES];
        for block in blocks(rows).take_while(|_| !runtime.stopped()) {
            let mut unwritten = &mut masks[NO_ROWS as usize + 1..];
            for tests in &self.features {
                features.read(tests.feature, block.clone(), &mut values);
                let out = unwritten.split_off_mut(..tests.n_masks()).expect("they were counted");
                dispatch!(runtime.level, _ => tests.write_masks(&values, out));
            }
            for (tree, range) in self.trees.iter().enumerate() {
                let nodes = &self.nodes[range.clone()];
                dispatch!(runtime.level, _ => descend(nodes, &masks, &mut rows_by_node, &mut leaves));
                visit(LeafBlock { tree, first_row: block.start, leaves: &leaves[..block.len()] });
            }
        }
    }
}

/// Whether the rows that pass go left. To pass is to be at most a threshold, or listed in a set.
fn passes_left(test: &Test<&[u32]>) -> bool {
    matches!(test.rule, Rule::Threshold(_)) || test.listed_left()
}

/// Writes each row's leaf in the tree that has these inner nodes. `rows_by_node` is scratch.
#[inline(always)]
fn descend(
    nodes: &[MaskedNode],
    masks: &[RowMask],
    rows_by_node: &mut [RowMask; MAX_NODES],
    leaves: &mut [u32; BLOCK_ROWS],
) {
    rows_by_node[0] = RowMask([u64::MAX; 4]);
    for node in nodes {
        let passing = or(masks[node.present_mask as usize], masks[node.missing_mask as usize]);
        let rows = std::mem::replace(&mut rows_by_node[usize::from(node.index)], EMPTY);
        rows_by_node[usize::from(node.passing_child)] = and(rows, passing);
        rows_by_node[usize::from(node.failing_child)] = without(rows, passing);
    }

    // Only leaves have rows now. The lowest bit of a row's index is set if it is in an odd node. Merging
    // neighbours halves every index, and so brings down the next bit.
    let mut index_bits = [EMPTY; 8];
    let mut n_nodes = 2 * nodes.len() + 1;
    for bit in &mut index_bits {
        let n_pairs = n_nodes.min(MAX_NODES) / 2;
        let mut in_odd_nodes = EMPTY;
        for pair in 0..n_pairs {
            let (even, odd) = (rows_by_node[2 * pair], rows_by_node[2 * pair + 1]);
            in_odd_nodes = or(in_odd_nodes, odd);
            rows_by_node[pair] = or(even, odd);
        }
        if n_nodes % 2 == 1 {
            rows_by_node[n_pairs] = rows_by_node[n_nodes - 1];
        }
        *bit = in_odd_nodes;
        n_nodes = n_nodes.div_ceil(2);
    }
    for (leaf, index) in leaves.iter_mut().zip(transpose(index_bits)) {
        *leaf = index.into();
    }
}
