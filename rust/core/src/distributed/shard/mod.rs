//! One block of rows.
//!
//! A shard never changes. Obeying commands makes a new one, which shares what the commands left alone. So
//! every step is a pure function, and can be run again anywhere.

mod columns;
mod commands;
mod histograms;
mod queries;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::protocol::ShardCriterion;
use crate::Result;
use crate::criterion::Derivatives;
use crate::data::training_set::MAX_ROWS;
use crate::data::weights::WeightRange;
use crate::distributed::wire::{SharedVec, decode, encode, encoded_size};
use crate::error::ensure;
use crate::learn::boosting::scores::initial_scores;
use crate::math::scaling::{scaler, target_exponent};
use crate::split::BinnedTable;
use columns::Columns;

/// The targets, weights and codes of some rows, and which nodes they are in. Their table is kept apart,
/// as few steps read it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shard {
    index: usize,
    /// The number of rows in earlier shards.
    first_row: u64,
    range: WeightRange,
    /// The least and the greatest target, whatever their weight.
    y_range: [f64; 2],
    /// By position, the row of the table; `None` if every row has weight.
    ids: Option<SharedVec<u32>>,
    y: SharedVec<f64>,
    weights: Option<SharedVec<f64>>,
    /// Position by position; empty unless boosting.
    scores: SharedVec<f64>,
    columns: Option<Arc<Columns>>,
    planted: Option<Planted>,
    /// The nodes that have not been divided.
    nodes: BTreeMap<u32, NodeRows>,
}

/// What the current trees are fitted to.
#[derive(Clone, Serialize, Deserialize)]
struct Planted {
    measure: ShardCriterion,
    target_exponent: i32,
    weights: Option<SharedVec<f64>>,
    /// For each tree of a round of boosting; else empty.
    derivatives: Vec<SharedVec<Derivatives>>,
    packs: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct NodeRows {
    tree: usize,
    /// In increasing order.
    positions: SharedVec<u32>,
    /// By feature and bin, the positions and values of the rows in it.
    opened: BTreeMap<(u32, u8), (SharedVec<u32>, SharedVec<f64>)>,
}

/// Rows that leave their shard.
pub struct MovedRows {
    /// Their rows in the table.
    pub ids: Vec<u32>,
    /// Each one's node, as an index among those asked for.
    pub owners: Vec<u32>,
    /// Their targets.
    pub y: Vec<f64>,
    /// Their weights in the tree, unless all are one.
    pub weights: Option<Vec<f64>>,
}

impl Shard {
    /// The shard at an index among all, whose rows follow `first_row` others. Classes are given as their
    /// indices. Boosting starts from `width` scores, of every row or of one for all.
    pub fn new(
        (index, first_row): (usize, u64),
        y: &[f64],
        weights: Option<&[f64]>,
        (start, width): (&[f64], usize),
    ) -> Result<Self> {
        let rows = y.len();
        ensure!(rows <= MAX_ROWS, "a partition has {rows} rows, and the limit is {MAX_ROWS}");
        ensure!(weights.is_none_or(|weights| weights.len() == rows), "every row needs a weight");
        target_exponent(y)?;
        let (ids, weights, range) =
            match weights.map(|given| WeightRange::scan(given, first_row)).transpose()? {
                Some((ids, weights, range)) => (ids, Some(weights.into()), range),
                None => ((0..rows as u32).collect(), None, WeightRange::ONES),
            };
        let widen = |[low, high]: [f64; 2], &y: &f64| [low.min(y), high.max(y)];
        Ok(Self {
            index,
            first_row,
            range,
            y_range: y.iter().fold([f64::INFINITY, f64::NEG_INFINITY], widen),
            y: ids.iter().map(|&id| y[id as usize]).collect(),
            weights,
            scores: initial_scores(start, width, (rows, &ids))?.into(),
            ids: (ids.len() < rows).then(|| ids.into()),
            columns: None,
            planted: None,
            nodes: BTreeMap::new(),
        })
    }

    /// About how much memory the shard takes.
    pub fn size(&self) -> usize {
        let indexed = self.planted.as_ref().filter(|planted| planted.packs);
        let per_row = indexed.map_or(0, |_| BinnedTable::bytes_per_row(self.columns().n_features));
        encoded_size(self) + per_row * self.y.len()
    }

    /// For another process of the same fit.
    pub fn to_bytes(&self) -> Vec<u8> {
        encode(self)
    }

    /// Undoes [`Self::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes)
    }

    /// The rows of some nodes, node by node.
    pub fn departure(&self, nodes: &[u32]) -> MovedRows {
        let node_rows = nodes.iter().map(|node| &*self.nodes[node].positions);
        let positions = node_rows.clone().collect::<Vec<_>>().concat();
        MovedRows {
            ids: self.ids_of(&positions),
            owners: (0..)
                .zip(node_rows)
                .flat_map(|(owner, own)| std::iter::repeat_n(owner, own.len()))
                .collect(),
            y: take(&self.y, &positions),
            weights: self.planted().weights.as_ref().map(|weights| take(weights, &positions)),
        }
    }

    fn columns(&self) -> &Columns {
        self.columns.as_ref().expect("the leader has the rows encoded first")
    }

    fn planted(&self) -> &Planted {
        self.planted.as_ref().expect("the leader has a tree planted first")
    }

    fn all_positions(&self) -> Vec<u32> {
        (0..self.y.len() as u32).collect()
    }

    fn ids_of(&self, positions: &[u32]) -> Vec<u32> {
        self.ids.as_ref().map_or_else(|| positions.to_vec(), |ids| take(ids, positions))
    }

    /// Makes something of each row's target and weight in a tree, or of its gradient and hessian.
    fn samples<S>(&self, tree: usize, positions: &[u32], sample: impl Fn(f64, f64) -> S) -> Vec<S> {
        let Planted { target_exponent, weights, derivatives, .. } = self.planted();
        let positions = positions.iter().map(|&position| position as usize);
        if let Some(rows) = derivatives.get(tree).map(|rows| &**rows) {
            return positions.map(|at| sample(rows[at].gradient, rows[at].hessian)).collect();
        }
        let (scaled, y, weights) = (scaler(-target_exponent), &*self.y, weights.as_deref());
        positions
            .map(|at| sample(scaled(y[at]), weights.map_or(1.0, |weights| weights[at])))
            .collect()
    }
}

fn take<T: Copy>(items: &[T], positions: &[u32]) -> Vec<T> {
    positions.iter().map(|&position| items[position as usize]).collect()
}
