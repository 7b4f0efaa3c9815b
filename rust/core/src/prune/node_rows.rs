//! The rows that reach each node of a fitted tree.

use std::ops::Range;

use crate::Result;
use crate::data::training_set::TrainingSet;
use crate::data::weights::WeightedRows;
use crate::model::Tree;
use crate::predict::Predictor;
use crate::runtime::Runtime;

/// Rows in the order of their leaves, so that those under any node are consecutive. A blended row is
/// there once for each of its leaves.
pub struct RowsByNode {
    pub ids: Vec<u32>,
    pub weights: Vec<f64>,
    /// By node, where its rows are in `ids` and `weights`.
    pub spans: Vec<Range<usize>>,
}

impl RowsByNode {
    pub fn new(
        model: &Predictor,
        data: &TrainingSet,
        rows: &WeightedRows,
        runtime: &Runtime,
    ) -> Result<Self> {
        let (tree, features) = (model.tree(), data.features);
        if tree.is_binary() {
            let mut leaves = vec![0; features.n_rows()];
            model.for_each_leaf(features, &mut leaves, 1, runtime, |leaf, out| {
                out[0] = leaf as u32
            })?;
            let in_leaf = |(id, weight)| (leaves[id as usize] as usize, id, weight);
            return Ok(Self::sort(tree, rows.iter().map(in_leaf)));
        }
        model.check_columns(features)?;
        let (mut in_leaves, mut pending) = (Vec::new(), Vec::new());
        for (id, weight) in rows.iter() {
            runtime.check()?;
            pending.push((0, weight));
            while let Some((start, weight)) = pending.pop() {
                let index = tree.descend(start, |feature| features.get(feature, id as usize));
                let node = &tree.nodes[index];
                in_leaves.extend(node.test.is_none().then_some((index, id, weight)));
                pending.extend(tree.shares(node).map(|(child, share)| (child, weight * share)));
            }
        }
        Ok(Self::sort(tree, in_leaves.iter().copied()))
    }

    /// A counting sort of rows, each given as its leaf, id and weight.
    fn sort(tree: &Tree, in_leaves: impl Iterator<Item = (usize, u32, f64)> + Clone) -> Self {
        let mut sizes = vec![0; tree.nodes.len()];
        in_leaves.clone().for_each(|(leaf, ..)| sizes[leaf] += 1);
        for (index, node) in tree.nodes.iter().enumerate().rev() {
            sizes[index] += sizes[node.children()].iter().sum::<usize>();
        }
        let mut starts = vec![0; sizes.len()];
        for (index, node) in tree.nodes.iter().enumerate() {
            node.children().fold(starts[index], |start, child| {
                starts[child] = start;
                start + sizes[child]
            });
        }
        let spans = starts.iter().zip(&sizes).map(|(&start, size)| start..start + size).collect();
        let (mut ids, mut weights) = (vec![0; sizes[0]], vec![0.0; sizes[0]]);
        for (leaf, id, weight) in in_leaves {
            (ids[starts[leaf]], weights[starts[leaf]]) = (id, weight);
            starts[leaf] += 1;
        }
        Self { ids, weights, spans }
    }

    /// Converts and lists the `width` cells of each of these rows.
    pub fn gather<T: Copy>(&self, cells: &[T], width: usize, convert: impl Fn(T) -> T) -> Vec<T> {
        let mut gathered = Vec::with_capacity(self.ids.len() * width);
        for &id in &self.ids {
            gathered
                .extend(cells[id as usize * width..][..width].iter().map(|&cell| convert(cell)));
        }
        gathered
    }
}
